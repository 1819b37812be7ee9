/** What was pending when a wait began stays as old as that, whatever happens to it meanwhile. */
import { expect, it, vi } from "vitest";
import { exitStatusAfterWait } from "../../../src/cli/exit.ts";
import { NoAnswer, Refusal } from "../../../src/hive/metastore.ts";
import type { Table } from "../../../src/model/entities.ts";
import { aMaterializedView, aPartition, aPartitionedTable, aTable, columns } from "../../support/builders.ts";
import { slowDown } from "../../support/slow-down.ts";
import { HOUR, MINUTE, newCopyScene, signal } from "./copy-scene.ts";
import { newScene } from "./scene.ts";

const viewOf = (used: Table): Table => aMaterializedView(aTable(used.db, "mv"), used);

it("a wait covers a partition that is renamed while it waits for files", async () => {
  const { source, target, start, clock, write, copy } = await newCopyScene();
  const old = aPartitionedTable("db", "old");
  await source.createTable(old);
  const runner = await start();
  const day = aPartition(old, "1");
  write(day, "a");
  await source.addPartitions(old, [day]);
  const waiting = runner.waitUntilApplied(signal).then(async (status) => {
    const tables = await target.listTables("db");
    const names = await Promise.all(tables.map((table) => target.listPartitionNames({ db: "db", table })));
    return [exitStatusAfterWait(status), names.flat().length];
  });
  await clock.advance(MINUTE);
  await source.ddl.renamePartition(old, day.values, { ...aPartition(old, "2"), location: day.location });
  await clock.advance(10 * MINUTE);
  copy();
  expect(await clock.complete(waiting, HOUR)).toEqual([0, 1]);
});

it("a wait covers a target that is replaced meanwhile", async () => {
  const { source, target, follow, clock } = await newScene("d", "e");
  const empty = target.backUp();
  for (const name of "abc") await source.createTable(aTable("d", name));
  const runner = await follow("*.*");
  const down = vi.spyOn(target, "getTables").mockRejectedValue(new NoAnswer("down", { sent: false }));
  await source.createTable(aTable("e", "before"));
  const waiting = runner.waitUntilApplied(signal);
  await clock.advance(5_000);
  await source.createTable(aTable("e", "later"));
  await clock.advance(5_000);
  target.restore(empty);
  target.uuid = "another";
  down.mockRestore();
  slowDown(clock, target, "createTable", ({ db }) => (db === "d" ? 3_000 : 0));
  const status = await clock.complete(waiting, 300_000);
  expect([exitStatusAfterWait(status), (await target.listTables("d")).sort()]).toEqual([0, ["a", "b", "c"]]);
});

it("a wait covers a view that another visit drops while its own is under way", async () => {
  const { source, target, follow, clock, wait } = await newScene("d");
  const base = aTable("d", "base");
  await source.createTable(base);
  await source.createTable(viewOf(base));
  const runner = await follow("d.*");
  await clock.complete(runner.stop());
  await source.dropTable(viewOf(base));
  await source.dropTable(base);
  await source.createTable({ ...base, partitionKeys: columns("day") });
  await source.createTable(viewOf(base));
  const get = target.getTables.bind(target);
  vi.spyOn(target, "getTables").mockImplementation(async (db, names) => {
    const found = await get(db, names);
    if (names.join() === "mv") await clock.delay(1_000);
    return found;
  });
  slowDown(clock, target, "dropTable", 100);
  slowDown(clock, target, "createTable", 100);
  runner.start();
  const status = await wait(runner);
  expect([exitStatusAfterWait(status), (await target.listTables("d")).sort()]).toEqual([0, ["base", "mv"]]);
});

it("a wait covers a view that waits for its table's files, though a second wait has come", async () => {
  const { source, target, start, clock, write, copy } = await newCopyScene();
  const runner = await start();
  const base = aTable("db", "base");
  write(base, "a");
  await source.createTable(base);
  await source.createTable(viewOf(base));
  const waiting = runner
    .waitUntilApplied(signal)
    .then(async (status) => [exitStatusAfterWait(status), (await target.listTables("db")).sort()]);
  await clock.advance(MINUTE);
  await source.createTable(aTable("db", "other"));
  await clock.advance(MINUTE);
  void runner.waitUntilApplied(signal);
  await clock.advance(MINUTE);
  copy();
  expect(await clock.complete(waiting, HOUR)).toEqual([0, ["base", "mv", "other"]]);
});

it("a wait covers the partitions of a table that changes during its refused create", async () => {
  const { source, target, follow, clock } = await newScene("d");
  const runner = await follow("d.*", "", { tuning: { partitionBatchSize: 1 } });
  const table = aPartitionedTable("d", "t");
  const create = target.createTable.bind(target);
  let refuses = true;
  vi.spyOn(target, "createTable").mockImplementation(async (...args) => {
    if (args[0].table === "slow") await clock.delay(9_000);
    else if (refuses) {
      refuses = false;
      await clock.delay(5_000);
      throw new Refusal("MetaException", "no");
    }
    return create(...args);
  });
  slowDown(clock, target, "addPartitions", 2_000);
  await source.createTable(aTable("d", "slow"));
  await source.createTable(table);
  await source.addPartitions(
    table,
    [..."12345678"].map((day) => aPartition(table, day)),
  );
  const waiting = runner.waitUntilApplied(signal);
  await clock.advance(1_000);
  await source.alterTable({ ...(await source.getTable(table))!, owner: "bob" });
  const status = await clock.complete(waiting, 300_000);
  expect([exitStatusAfterWait(status), (await target.listPartitionNames(table)).length]).toEqual([0, 8]);
});
