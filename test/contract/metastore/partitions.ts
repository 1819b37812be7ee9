import { expect } from "vitest";
import { aLayout, aPartition, aView, columns } from "../../support/builders.ts";
import { byName, refusalOf, type Test, timeless } from "./scene.ts";
import { richLayout } from "./tables.ts";

export function partitionCases(test: Test): void {
  test("names partitions as we do, whatever their values", async ({
    metastore,
    createPartitioned,
    readPartitions,
  }) => {
    const values = ["01", "1", "a/b:c=d %é", "it's #1?", "Up+[x]{y}^", "__HIVE_DEFAULT_PARTITION__"];
    const { table, partitions, names } = await createPartitioned("t", values);
    expect((await metastore.listPartitionNames(table)).sort()).toEqual(names.toSorted());
    expect((await readPartitions(table)).map(timeless)).toEqual(byName(partitions));
    await metastore.dropPartitions(table, [...names, "day=missing"]);
    expect(await metastore.listPartitionNames(table)).toEqual([]);
  });

  test("keeps each partition's own layout, and shares equal ones", async ({
    metastore,
    home,
    createPartitioned,
    readPartitions,
  }) => {
    const { table } = await createPartitioned("t", []);
    const layouts = [
      aLayout(),
      aLayout({ parameters: { own: "1" } }),
      aLayout({ sortColumns: [{ column: "id", order: 0 }], bucketColumns: ["name"] }),
      aLayout({ compressed: true }),
      richLayout(`${home}/t/day=4`),
      aLayout(),
    ];
    const partitions = layouts.map((layout, i) => aPartition(table, String(i), { layout }));
    partitions.push(aPartition(table, "far", { location: `${home}/elsewhere` }));
    await metastore.addPartitions(table, partitions);
    const found = await readPartitions(table);
    expect(found.map(timeless)).toEqual(partitions);
    expect(found[5]!.layout).toBe(found[0]!.layout);
    expect(await metastore.getPartitions(table, ["day=0", "day=missing"])).toHaveLength(1);
    expect(await metastore.getPartitions(table, [])).toEqual([]);

    const all = partitions.map(({ name }) => name);
    for (const names of [all, [...all, "day=missing"], ["day=5", "day=far"], ["day=missing"], []]) {
      const hinted = await metastore.getPartitions(table, names, true);
      expect(hinted.toSorted((a, b) => a.name.localeCompare(b.name))).toEqual(
        found.filter(({ name }) => names.includes(name)),
      );
    }
  });

  test("leaves existing partitions alone in an add, and stores all of an alter", async (scene) => {
    const { metastore, home, readPartitions } = scene;
    const { table, partitions } = await scene.createPartitioned("t", ["1"]);
    const changed = aPartition(table, "1", {
      createTime: 9,
      location: `${home}/new`,
      parameters: { numFiles: "3" },
    });
    await metastore.addPartitions(table, [changed, aPartition(table, "2")]);
    expect((await readPartitions(table)).map(timeless)).toEqual([partitions[0], aPartition(table, "2")]);
    await metastore.alterPartitions(table, [changed]);
    expect((await readPartitions(table))[0]).toEqual(changed);
  });

  test("counts the files of a new partition whose directory exists, until an alter", async (scene) => {
    const { metastore, readPartitions } = scene;
    const { table, partitions, names } = await scene.createPartitioned("t", ["1"]);
    await metastore.dropPartitions(table, names);
    await metastore.addPartitions(table, partitions);
    expect((await readPartitions(table))[0]!.parameters).toMatchObject({ numFiles: "0", totalSize: "0" });
    await metastore.alterPartitions(table, partitions);
    expect(await readPartitions(table)).toEqual(partitions);
  });

  test("refuses a whole batch for one bad partition", async ({
    metastore,
    createPartitioned,
    readPartitions,
  }) => {
    const { table, partitions } = await createPartitioned("t", ["1"]);
    const [changed, other] = ["1", "2"].map((value) => aPartition(table, value, { parameters: { k: "v" } }));
    expect(await refusalOf(metastore.alterPartitions(table, [changed!, other!]))).toBe(
      "InvalidOperationException",
    );
    expect(await refusalOf(metastore.addPartitions(table, [other!, other!]))).toBe("MetaException");
    expect((await readPartitions(table)).map(timeless)).toEqual(partitions);

    const gone = { ...table, table: "gone" };
    expect(await refusalOf(metastore.addPartitions(gone, partitions))).toBe("InvalidObjectException");
    await refusalOf(metastore.dropPartitions(gone, ["day=1"]));
  });

  test("leaves partitions alone when the columns change, unless a user cascades", async (scene) => {
    const { table } = await scene.createPartitioned("t", ["1"]);
    const columnsOfPartition = async () => (await scene.readPartitions(table))[0]!.layout!.columns;
    await scene.metastore.alterTable({
      ...table,
      layout: aLayout({ columns: columns("id:int", "name", "a") }),
    });
    expect(await columnsOfPartition()).toEqual(table.layout!.columns);
    const wider = columns("id:int", "name", "a", "b");
    await scene.ddl.alterTableCascade({ ...table, layout: aLayout({ columns: wider }) });
    expect(await columnsOfPartition()).toEqual(wider);
  });

  test("stores a view's partitions", async ({ metastore, db, readPartitions }) => {
    const view = aView(db, "v", { partitionKeys: columns("day") });
    const partition = aPartition(view, "1", { layout: undefined });
    await metastore.createTable(view);
    await metastore.addPartitions(view, [partition]);
    expect((await readPartitions(view)).map(timeless)).toEqual([partition]);
    const altered = { ...partition, parameters: { ...partition.parameters, k: "v" } };
    await metastore.alterPartitions(view, [altered]);
    expect(await readPartitions(view)).toEqual([altered]);
    await metastore.dropPartitions(view, [partition.name]);
    expect(await metastore.listPartitionNames(view)).toEqual([]);
  });
}
