import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { aConstraint, aForeignKey, aPartition, aPartitionedTable, aTable } from "../../support/builders.ts";
import { DdlGenerator } from "../../support/ddl/generator.ts";
import { MemoryMetastore } from "../../support/memory/metastore.ts";
import { newScene } from "./scene.ts";

const DATABASES = ["d1", "d2"];
const orders = aPartitionedTable("d", "orders");

/** The writes that reach a metastore from now on, told from the calls themselves. */
function watchWrites(target: MemoryMetastore): string[] {
  const of = ({ db, table }: any) => `${db}.${table}`;
  const each = (action: string, table: any, names: string[]) =>
    names.map((name) => `${action} ${of(table)}/${name}`);
  const namesOf = (partitions: any[]) => partitions.map(({ name }) => name);
  const told: Record<string, (...args: any[]) => string | string[]> = {
    createDatabase: ({ name }) => `create-db ${name}`,
    alterDatabase: ({ name }) => `alter-db ${name}`,
    dropDatabase: (db) => `drop-db ${db}`,
    createFunction: ({ db, name }) => `create-function ${db}.${name}`,
    alterFunction: ({ db, name }) => `alter-function ${db}.${name}`,
    dropFunction: (db, name) => `drop-function ${db}.${name}`,
    createTable: (table, keys = []) => [
      `create-table ${of(table)}`,
      ...namesOf(keys).map((name) => `create-constraint ${of(table)}.${name}`),
    ],
    alterTable: (table) => `alter-table ${of(table)}`,
    dropTable: (table) => `drop-table ${of(table)}`,
    addPartitions: (table, partitions) => each("create-partition", table, namesOf(partitions)),
    alterPartitions: (table, partitions) => each("alter-partition", table, namesOf(partitions)),
    dropPartitions: (table, names) => each("drop-partition", table, names),
    addConstraint: (table, { name }) => `create-constraint ${of(table)}.${name}`,
    dropConstraint: (table, name) => `drop-constraint ${of(table)}.${name}`,
    setTableStatistics: (table) => `alter-table-column-stats ${of(table)}`,
    setPartitionStatistics: (table, byName) =>
      each("alter-partition-column-stats", table, [...byName.keys()]),
    deleteStatistics: (table, partition) =>
      partition
        ? each("drop-partition-column-stats", table, [partition])
        : `drop-table-column-stats ${of(table)}`,
  };
  const writes: string[] = [];
  for (const [method, tell] of Object.entries(told)) {
    const call = (target as any)[method].bind(target);
    (target as any)[method] = (...args: any[]) => {
      writes.push(...[tell(...args)].flat());
      return call(...args);
    };
  }
  return writes;
}

const histories = fc.record({
  seed: fc.nat(),
  synced: fc.nat(60),
  since: fc.integer({ min: 1, max: 40 }),
  options: fc.constantFrom("", "", "-cascade", "-exclude DROP", "-exclude ALTER", "-include ALTER", "-prune"),
});

const actionOf = (write: string) => write.slice(0, write.indexOf(" "));
const entityOf = (write: string) => write.slice(write.indexOf(" ") + 1);

/** What Hive may drop or change by itself along with other writes, and the writes that it does so with. */
async function sideEffectsOn(source: MemoryMetastore, target: MemoryMetastore) {
  const views = [...(await source.listMaterializedViews()), ...(await target.listMaterializedViews())];
  const analyzed = [...target.hive.tables].flatMap(([table, { partitions }]) =>
    [...partitions].filter(([, { statistics }]) => statistics.length > 0).map(([name]) => `${table}/${name}`),
  );
  return (entity: string, executed: string[]): boolean => {
    const has = (pattern: RegExp) => executed.some((write) => pattern.test(write));
    const [table = ""] = entity.split("/");
    const [db, name, constraint] = table.split(".");
    if (views.some((view) => view.db === db && view.table === name) && has(/^drop-table /)) return true;
    if (constraint) return has(/^(drop-table|alter-table|drop-constraint) /);
    return analyzed.includes(entity) && executed.includes(`alter-table ${table}`);
  };
}

/** Some DDL, a sync unless there was none, and more DDL. Then a dry run and a real one. */
async function planThenRun({ seed, synced, since, options }: any) {
  const { source, target, clock, sync, dryRun } = await newScene(...DATABASES);
  const ddl = new DdlGenerator({ seed, metastore: source, ddl: source.ddl, databases: DATABASES });
  await ddl.run(synced);
  if (synced > 0) await sync("d?.*");
  await ddl.run(since);
  const isReached = await sideEffectsOn(source, target);
  const executed = watchWrites(target);
  const printed = (await dryRun("d?.*", options)).steps.flatMap(({ writes }) => writes);
  expect(executed).toEqual([]);
  // The target is slow to answer, so that the run has read the source to its end, as the dry run has.
  const describe = target.describe.bind(target);
  const awake = new Promise<void>((resolve) => clock.setTimeout(resolve, 10_000));
  target.describe = () => awake.then(describe);
  await sync("d?.*", options);
  return [printed, executed].map((writes) => writes.filter((write) => !isReached(entityOf(write), executed)));
}

/** Where the target stores something other than it was sent, an alter follows. Only reading back shows that. */
const isMending = (write: string, index: number, all: string[]) =>
  /^alter-(db|table|partition) /.test(write) &&
  all.slice(0, index).some((each) => entityOf(each) === entityOf(write));

/** Entities are applied side by side, so only the order of one entity's writes is fixed. */
const byEntity = (writes: string[]) => writes.toSorted((a, b) => entityOf(a).localeCompare(entityOf(b)));

describe("the dry run", () => {
  it("prints exactly the steps that the run executes, but for mending what Hive did", {
    timeout: 180_000,
  }, async () => {
    const seen = new Set<string>();
    const property = fc.asyncProperty(histories, async (history) => {
      const [printed = [], executed = []] = await planThenRun(history);
      expect(byEntity(executed.filter((...each) => !isMending(...each)))).toEqual(byEntity(printed));
      for (const write of printed) seen.add(actionOf(write));
    });
    await fc.assert(property, { numRuns: 120, seed: 1 });
    for (const verb of ["create", "alter", "drop"])
      for (const kind of ["db", "function", "table", "partition"]) expect(seen).toContain(`${verb}-${kind}`);
  });

  it.each(
    Object.entries({
      "the target is a new one": async ({ target }) => {
        target.restore(new MemoryMetastore({ name: "adh2" }).backUp());
        target.uuid = "new";
      },
      "the log has a gap": async ({ source, target }) => {
        await target.dropPartitions(orders, ["day=1"]);
        for (const name of ["a", "b"]) await source.createTable(aTable("d", name));
        source.expireLog((await source.currentEventId()) - 1);
      },
    }),
  )("prints what the run puts back unasked when %s", async (_, happen) => {
    const scene = await newScene("d");
    await scene.source.createTable(orders);
    await scene.source.addPartitions(orders, [aPartition(orders, "1")]);
    await scene.sync("d.*");
    await happen(scene);
    const printed = (await scene.dryRun("d.*")).steps.flatMap(({ writes }) => writes);
    const executed = watchWrites(scene.target);
    await scene.sync("d.*");
    expect(printed).toContain("create-partition d.orders/day=1");
    expect(byEntity(executed.filter((...each) => !isMending(...each)))).toEqual(byEntity(printed));
  });

  it("prints the steps that make way for another", async () => {
    const { source, target, sync, dryRun } = await newScene("d");
    const [parent, child] = [aTable("d", "parent"), aTable("d", "child")];
    await source.ddl.createTableWithConstraints(parent, [aConstraint("pk")]);
    await source.ddl.createTableWithConstraints(child, [aForeignKey("fk", parent)]);
    await sync("d.*");
    await source.dropConstraint(parent, "pk");
    const executed = watchWrites(target);

    const { steps } = await dryRun("d.*");
    await sync("d.*");

    const both = ["drop-constraint d.child.fk", "drop-constraint d.parent.pk"];
    expect(steps.find(({ name }) => name === "d.parent.pk")?.writes).toEqual(both);
    expect(executed).toEqual(both);
  });
});
