import { describe, expect, it, vi } from "vitest";
import { Refusal } from "../../../src/hive/metastore.ts";
import { aDatabase, aPartition, aPartitionedTable, aTable } from "../../support/builders.ts";
import { slowDown } from "../../support/slow-down.ts";
import { newScene } from "./scene.ts";

async function withUnreadablePartition() {
  const scene = await newScene("d");
  const { source } = scene;
  const table = aPartitionedTable("d", "t");
  await source.createTable(table);
  await source.createTable(aTable("d", "u"));
  await source.addPartitions(
    table,
    [..."0123456789"].map((day) => aPartition(table, day)),
  );
  const read = source.getPartitions.bind(source);
  const reads = vi.spyOn(source, "getPartitions").mockImplementation(async (of, names) => {
    if (names.includes("day=4")) throw new Refusal("MetaException", "corrupt row");
    return read(of, names);
  });
  const runner = await scene.follow("d.*", "", { tuning: { partitionBatchSize: 3 } });
  return { ...scene, table, reads, runner };
}

describe("a partition that the source refuses to read", () => {
  it("holds back no other, adds nothing to the stream while it is retried, and arrives later", async () => {
    const { target, table, problems, streams, clock, reads, runner } = await withUnreadablePartition();
    expect(await target.listPartitionNames(table)).toHaveLength(9);
    expect(problems()).toEqual(["unreadable d.t/day=4"]);

    const revision = await streams.lastRevision("rule-1");
    await clock.advance(300_000);
    expect(await streams.lastRevision("rule-1")).toBe(revision);

    reads.mockRestore();
    await clock.advance(60_000);
    expect(await target.listPartitionNames(table)).toHaveLength(10);
    expect(runner.status()).toMatchObject({ inSync: true });
  });

  it("is a difference, and keeps nothing else from being repaired", async () => {
    const { target, repair, runner } = await withUnreadablePartition();
    await target.dropTable({ db: "d", table: "u" });

    const comparison = await repair(runner);

    expect(comparison).toMatchObject({ state: "done", equal: false });
    expect(comparison?.differences).toContainEqual(
      expect.objectContaining({ name: "d.t", fields: ["(unreadable)"] }),
    );
    expect(await target.listTables("d")).toContain("u");
  });
});

it("lists the functions once for a refresh of many databases", async () => {
  const { source, follow, wait } = await newScene(...Array.from({ length: 50 }, (_, i) => `db${i}`));
  const runner = await follow("db*");
  const listings = vi.spyOn(source, "listFunctions");

  await wait(runner);

  expect(listings).toHaveBeenCalledTimes(1);
});

it("keeps a database listed as unreadable until every refused read of it has succeeded", async () => {
  const { source, follow, wait, problems, clock } = await newScene("d");
  await source.createTable(aTable("d", "t"));
  const refusal = new Refusal("MetaException", "could not serialize access");
  vi.spyOn(source, "listTables").mockRejectedValue(refusal);
  const runner = await follow("d.*");
  // A refresh that is refused leaves a second request for the same database, which then succeeds.
  vi.spyOn(source, "getDatabase").mockRejectedValueOnce(refusal).mockRejectedValueOnce(refusal);
  await wait(runner);

  for (let second = 0; second < 20; second++) {
    await clock.advance(1_000);
    expect(problems()).toEqual(["unreadable d"]);
  }
});

it("waits for a refused read that has succeeded, though another was refused in its place", async () => {
  const { source, target, clock, runnerOf, problems } = await newScene("d");
  for (const name of ["slow", "t", "u"]) await source.createTable(aTable("d", name));
  const refused = new Set(["t"]);
  const read = source.getConstraints.bind(source);
  vi.spyOn(source, "getConstraints").mockImplementation(async (table) => {
    if (refused.has(table.table)) throw new Refusal("MetaException", "could not serialize access");
    return read(table);
  });
  const create = target.createTable.bind(target);
  vi.spyOn(target, "createTable").mockImplementation(async (table, ...rest) => {
    if (table.table === "u") throw new Refusal("MetaException", "no space left");
    await clock.delay(10_000);
    return create(table, ...rest);
  });
  const runner = runnerOf("d*");
  runner.start();
  await clock.runUntil(() => problems().length === 2, 5_000);
  const waited = runner.waitUntilApplied(new AbortController().signal);
  await clock.advance(3_000);

  refused.clear();
  vi.spyOn(target, "createDatabase").mockRejectedValue(new Refusal("MetaException", "no space left"));
  await source.createDatabase(aDatabase("d2"));
  runner.retry();
  await clock.complete(waited, 60_000);

  expect((await target.listTables("d")).sort()).toEqual(["slow", "t"]);
});

it("a wait covers every page of a refused read that a later event has made due", async () => {
  const { source, target, follow, clock } = await newScene("d");
  const table = aPartitionedTable("d", "t");
  await source.createTable(table);
  await source.addPartitions(
    table,
    [..."12345678"].map((day) => aPartition(table, day)),
  );
  const list = vi.spyOn(source, "listPartitionNames").mockRejectedValue(new Refusal("MetaException", "no"));
  const runner = await follow("d.*", "", { tuning: { partitionBatchSize: 1 } });
  slowDown(clock, source, "getPartitions", 3_000);
  const create = target.createTable.bind(target);
  vi.spyOn(target, "createTable").mockImplementation(async (...args) => {
    if (args[0].table === "slow") await clock.delay(10_000);
    return create(...args);
  });
  await source.createTable(aTable("d", "slow"));
  const waiting = runner.waitUntilApplied(new AbortController().signal);
  await clock.advance(500);
  list.mockRestore();
  await source.alterTable({ ...(await source.getTable(table)), owner: "bob" });
  const { blocked } = await clock.complete(waiting, 300_000);
  expect([blocked, (await target.listPartitionNames(table)).length]).toEqual([0, 8]);
});
