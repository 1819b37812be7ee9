import { describe, expect, it, vi } from "vitest";
import { aConstraint, aForeignKey, aTable, columns } from "../../support/builders.ts";
import { newScene } from "./scene.ts";

describe("a foreign key", () => {
  it("to another rule's table arrives with the next repair", async () => {
    const { source, target, follow, repair } = await newScene("a", "b");
    const [parent, child] = [aTable("a", "parent"), aTable("b", "child")];
    await source.createTable(parent, [aConstraint("pk")]);
    await source.createTable(child, [aForeignKey("fk", parent)]);
    const runner = await follow("b.*");
    expect(await repair(runner)).toMatchObject({ equal: true });
    await follow("a.*", "", { id: 2 });

    expect(await repair(runner)).toMatchObject({ equal: false });
    expect(await target.getConstraints(child)).toMatchObject([{ name: "fk" }]);
  });

  it("to its own table arrives with the table, also under a new name", async () => {
    const { source, target, follow, wait } = await newScene("d");
    const [staff, people] = [aTable("d", "staff"), aTable("d", "people")];
    const runner = await follow("d.*");

    await source.createTable(staff, [aConstraint("pk"), aForeignKey("boss", staff)]);
    expect(await wait(runner)).toMatchObject({ inSync: true });
    expect(await target.getConstraints(staff)).toEqual(await source.getConstraints(staff));

    await source.ddl.renameTable(staff, { ...staff, table: "people" });
    expect(await wait(runner)).toMatchObject({ inSync: true });
    expect(await target.getConstraints(people)).toHaveLength(2);
  });

  it("to its own table survives a swap of two such tables", async () => {
    const { source, target, follow, wait, clock } = await newScene("d");
    const [a, b] = [aTable("d", "a"), aTable("d", "b", { partitionKeys: columns("day") })];
    for (const table of [a, b])
      await source.createTable(table, [
        aConstraint(`${table.table}_pk`),
        aForeignKey(`${table.table}_fk`, table),
      ]);
    const runner = await follow("d.*");
    await clock.complete(runner.stop());
    await source.ddl.renameTable(a, { ...a, table: "tmp" });
    await source.ddl.renameTable(b, { ...b, table: "a" });
    await source.ddl.renameTable({ db: "d", table: "tmp" }, { ...a, table: "b" });
    runner.start();

    expect(await wait(runner)).toMatchObject({ inSync: true });
    expect(await target.getConstraints(a)).toEqual(await source.getConstraints(a));
  });

  it("to a unique key, which Hive hides, blocks nothing", async () => {
    const { source, follow, wait, clock } = await newScene("d");
    const [parent, child] = [aTable("d", "parent"), aTable("d", "child")];
    await source.createTable(parent, [aConstraint("uq", { kind: "unique" })]);
    await source.createTable(child);
    const runner = await follow("d.*");

    await source.addConstraint(child, aForeignKey("fk", parent));
    await clock.advance(5_000);

    expect(await wait(runner)).toMatchObject({ inSync: true, blocked: 0 });
  });
});

it("drops the namesake of a foreign key that a read finds gone before the log tells of its parent's drop", async () => {
  const { source, target, sync } = await newScene("d");
  const [parent, child, other] = [aTable("d", "parent"), aTable("d", "child"), aTable("d", "other")];
  await source.createTable(parent, [aConstraint("pk")]);
  await source.createTable(child, [aForeignKey("same", parent)]);
  await source.createTable(other, [aConstraint("same")]);
  await sync("d.*");
  const wider = [...child.layout.columns, ...columns("more:int")];
  await source.alterTable({ ...child, layout: { ...child.layout, columns: wider } });
  const read = source.getConstraints.bind(source);
  vi.spyOn(source, "getConstraints").mockImplementationOnce((table) =>
    source.dropTable(parent).then(() => read(table)),
  );
  await sync("d.*");

  expect(await sync("d.*")).toMatchObject({ inSync: true });

  expect([await source.getConstraints(other), await target.getConstraints(other)]).toEqual([[], []]);
});
