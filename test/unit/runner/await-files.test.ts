import { describe, expect, it } from "vitest";
import type { Table } from "../../../src/model/entities.ts";
import { parseRule } from "../../../src/rules/parse.ts";
import { createRunner } from "../../../src/runner/runner.ts";
import { aPartition, aPartitionedTable, aTable, columns } from "../../support/builders.ts";
import { AWAIT, HOUR, MINUTE, newCopyScene, signal } from "./copy-scene.ts";

const orders = aPartitionedTable("db", "orders");
const plain = aTable("db", "plain");
const day = (value: string, table: Table = orders) => aPartition(table, value);

async function withOrders(options = AWAIT) {
  const scene = await newCopyScene();
  await scene.source.createTable(orders);
  const runner = await scene.start(options);
  async function add(value: string, ...files: string[]) {
    scene.write(day(value), ...files);
    await scene.source.addPartitions(orders, [day(value)]);
  }
  return { ...scene, runner, add, days: (table = orders) => scene.target.listPartitionNames(table) };
}

describe("-await_files", () => {
  it("takes a time above 0", () => {
    const parse = (text: string) => parseRule(`hms : name matches "a.*" | hms-sync -dest thrift://b ${text}`);
    expect(parse("").awaitFilesMs).toBeNull();
    expect(parse("-await_files 6h").awaitFilesMs).toBe(6 * HOUR);
    expect(() => parse("-await_files")).toThrow("such as -await_files 6h");
    expect(() => parse("-await_files 0s")).toThrow("remove -await_files");
  });

  it("defers a partition until each file is there at its length, and then publishes it within a minute", async () => {
    const { add, days, runner, clock, copy, storage, problems, store } = await withOrders();
    await add("1", "a", "b", "_SUCCESS");
    const addedAt = clock.wallTime();
    copy("day=1/a");
    storage.files.set(`${day("1").location!.replace("adh1", "adh2")}/b`, new Uint8Array(0));
    await clock.advance(5 * MINUTE);

    expect(await days()).toEqual([]);
    expect(problems()).toEqual(["deferred files_missing db.orders/day=1"]);
    expect(store.committed().problems[0]!.reason).toMatch(/1 file has not landed: hdfs:\/\/adh2.*day=1\/b/);
    expect(store.committed().problems[0]!.since - addedAt).toBeLessThan(5_000);
    expect(runner.status()).toMatchObject({
      health: { state: "catching_up", reason: "1 object waits for files." },
      inSync: false,
      deferred: 1,
      pending: 0,
      blocked: 0,
    });

    copy("day=1/b");
    await clock.advance(MINUTE);
    expect(await days()).toEqual(["day=1"]);
    expect(runner.status()).toMatchObject({ health: { state: "in_sync" }, deferred: 0 });
  });

  it("blocks it after the time limit, which ends a wait, and still heals", async () => {
    const { add, days, runner, clock, copy, problems } = await withOrders("-await_files 1h");
    await add("1", "a");
    const startedAt = clock.now();
    expect(await clock.complete(runner.waitUntilApplied(signal), 2 * HOUR)).toMatchObject({
      blocked: 1,
      deferred: 0,
    });
    expect(Math.round((clock.now() - startedAt) / MINUTE)).toBe(60);
    expect(problems()).toEqual(["blocked files_missing db.orders/day=1"]);

    copy();
    await clock.advance(6 * MINUTE);
    expect([await days(), problems()]).toEqual([["day=1"], []]);
  });

  it.each(["retry", "wait"])("looks again at once on %s", async (order) => {
    const { add, days, runner, clock, copy } = await withOrders();
    await add("1", "a");
    await clock.advance(HOUR + 7_000);
    copy();
    if (order === "retry") runner.retry();
    else void runner.waitUntilApplied(signal);
    await clock.advance(1_500);
    expect(await days()).toEqual(["day=1"]);
  });

  it("publishes a folder that keeps growing or is overwritten, in a state that has landed", async () => {
    const { add, days, clock, copy, write, remove } = await withOrders();
    await add("1", "a");
    await add("2", "a");
    await clock.advance(MINUTE);
    remove("day=2/a");
    write(day("2"), "b");
    await clock.advance(MINUTE);
    expect(await days()).toEqual([]);

    copy();
    for (const each of ["1", "2"]) write(day(each), "later");
    await clock.advance(MINUTE);
    expect(await days()).toEqual(["day=1", "day=2"]);
  });

  it.each(["hdfs://adh1", "hdfs://adh2"])(
    "calls nothing landed or missing while %s is down",
    async (side) => {
      const { add, days, clock, copy, storage, problems } = await withOrders();
      storage.down.add(side);
      await add("1", "a");
      await add("2");
      copy();
      await clock.advance(MINUTE);
      expect(await days()).toEqual([]);
      expect(problems()).toEqual(["1", "2"].map((each) => `deferred files_unchecked db.orders/day=${each}`));

      storage.down.clear();
      await clock.advance(MINUTE);
      expect(await days()).toEqual(["day=1", "day=2"]);
    },
  );

  it("blocks at once what no storage covers, and does not wait for what both sides share", async () => {
    const { source, start, problems, target } = await newCopyScene();
    await source.createTable(aTable("db", "far", { location: "s3a://a/far" }));
    await source.createTable(aTable("db", "shared", { location: "s3a://both/shared" }));
    await start(`${AWAIT} -location_map "s3a://a s3a://b"`);
    expect(problems()).toContain("blocked files_unchecked db.far");
    expect(await target.listTables("db")).toEqual(["shared"]);
  });

  it("looks in the right folder where two of the source's map to one", async () => {
    const { source, start, problems, write } = await newCopyScene();
    const table = aTable("db", "t", { location: "hdfs://adh1/old/t" });
    write(table, "a");
    await source.createTable(table);
    await start(
      `${AWAIT} -location_map "hdfs://adh1/new hdfs://adh2/x" -location_map "hdfs://adh1/old hdfs://adh2/x"`,
    );
    expect(problems()).toEqual(["deferred files_missing db.t"]);
  });

  it("does not take the empty folder of a table that has just moved for one that has landed", async () => {
    const { source, start, target, storage, write, remove, clock } = await newCopyScene();
    await start();
    const list = storage.list.bind(storage);
    const moved = { ...plain, location: "hdfs://adh1/moved" };
    storage.list = (folder) => {
      storage.list = list;
      remove("plain/a");
      write(moved, "a");
      void source.alterTable(moved);
      return list(folder);
    };
    write(plain, "a");
    await source.createTable(plain);
    await clock.advance(MINUTE);
    expect(await target.listTables("db")).toEqual([]);
  });

  it("keeps the old location, and the table that is to be replaced, until the new files are there", async () => {
    const { add, source, target, days, clock, copy, write, wait, runner } = await withOrders();
    await add("1");
    await source.createTable(plain);
    await wait(runner);
    const moved = { ...plain, location: "hdfs://adh1/moved" };
    const byHour = aTable("db", "orders", { partitionKeys: columns("hour") });
    write(moved, "a");
    write(day("9", byHour), "a");
    await source.alterTable(moved);
    await source.dropTable(orders);
    await source.createTable(byHour);
    await source.addPartitions(byHour, [day("9", byHour)]);
    await clock.advance(5 * MINUTE);
    expect((await target.getTable(plain))?.location).toMatch(/plain$/);
    expect(await days()).toEqual(["day=1"]);
    expect(runner.status()).toMatchObject({ deferred: 2, pending: 0 });

    copy();
    await wait(runner);
    expect((await target.getTable(plain))?.location).toBe("hdfs://adh2/moved");
    expect(await days()).toEqual(["hour=9"]);
  });

  it("keeps a renamed table until the new name has all its partitions, but not until it has later ones", async () => {
    const { add, source, target, clock, copy, write, wait, runner } = await withOrders();
    await add("1");
    await wait(runner);
    write(day("1"), "a");
    const renamed = { ...orders, table: "renamed" };
    await source.ddl.renameTable(orders, renamed);
    write(day("2"), "a");
    await source.addPartitions(renamed, [day("2")]);
    await clock.advance(5 * MINUTE);
    expect(await target.listTables("db")).toEqual(["orders", "renamed"]);
    expect(runner.status()).toMatchObject({ deferred: 3, pending: 0, blocked: 0 });

    copy("day=1");
    runner.retry();
    await clock.advance(2_000);
    expect(await target.listTables("db")).toEqual(["renamed"]);
  });

  it("keeps a partition that was renamed twice until its last name has landed", async () => {
    const { add, source, days, clock, copy, write, wait, runner } = await withOrders();
    await add("1");
    await wait(runner);
    for (const [from, to] of ["12", "23"]) {
      write(day(to!), "a");
      await source.ddl.renamePartition(orders, [from!], day(to!));
      await clock.advance(5 * MINUTE);
      expect(await days()).toEqual(["day=1"]);
    }
    copy();
    await wait(runner);
    expect(await days()).toEqual(["day=3"]);
  });

  it("publishes the last of many deferred partitions as soon as it lands, and visits none of the others again", async () => {
    const scene = await newCopyScene();
    const all = Array.from({ length: 40 }, (_, i) => day(String(100 + i)));
    for (const each of all) scene.write(each, "a");
    await scene.source.createTable(orders);
    await scene.source.addPartitions(orders, all);
    await scene.start(AWAIT, { partitionBatchSize: 3 });
    const asked: string[] = [];
    const read = scene.target.getPartitions.bind(scene.target);
    scene.target.getPartitions = (table, names) => {
      asked.push(...names);
      return read(table, names);
    };
    await scene.clock.advance(5 * MINUTE);
    scene.copy("day=139");
    await scene.clock.advance(MINUTE);
    expect(await scene.target.listPartitionNames(orders)).toEqual(["day=139"]);
    expect(new Set(asked)).toEqual(new Set(["day=139"]));
  });

  it("goes on with the tables of other storages while one hangs, and stops at once", async () => {
    const { source, target, storage, start, clock, write, copy } = await newCopyScene();
    const runner = await start(`${AWAIT} -location_map "hdfs://adh1/hung s3a://hung"`);
    storage.prefixes = [...storage.prefixes, "s3a://hung"];
    const list = storage.list.bind(storage);
    storage.list = async function* (folder) {
      if (folder.startsWith("s3a://hung")) await new Promise(() => {});
      yield* list(folder);
    };
    for (let i = 0; i < 60; i++)
      await source.createTable(aTable("db", `a${i}`, { location: `hdfs://adh1/hung/${i}` }));
    write(plain, "a");
    copy();
    await source.createTable(plain);
    await clock.advance(15_000);
    expect(await target.listTables("db")).toEqual(["plain"]);
    await clock.complete(runner.stop(), 100);
  });

  it("drains with the source's storage dead, and publishes what was last seen and has landed", async () => {
    const { add, days, clock, copy, storage, runner, problems } = await withOrders();
    await add("1", "a");
    await add("2", "a");
    await clock.advance(HOUR);
    copy("day=1");
    storage.down.add("hdfs://adh1");
    await clock.complete(runner.drain(signal), 10_000);
    expect(await days()).toEqual(["day=1"]);
    expect(problems()).toEqual(["deferred files_unchecked db.orders/day=2"]);
  });

  it("says in a repair and in a dry run what is deferred, and does not call it a failure", async () => {
    const { add, runner, repair, clock, plan, copy } = await withOrders();
    await add("1", "a");
    await add("2", "a");
    await clock.advance(MINUTE);
    expect(await repair(runner)).toMatchObject({
      equal: false,
      differences: [{ outcome: "deferred" }, { outcome: "deferred" }],
      outcomes: { mended: 0, failed: 0, deferred: 2 },
    });
    expect(runner.status().health.state).toBe("catching_up");
    copy("day=2");
    expect(await plan("db.*", AWAIT)).toEqual(["create db.orders/day=2", "defer db.orders/day=1"]);
  });

  it("does not call mended what has begun to wait during the repair", async () => {
    const { add, runner, repair, clock, target, copy, storage } = await withOrders();
    await add("1", "a");
    copy();
    await clock.advance(MINUTE);
    await target.createTable(plain);
    await target.dropPartitions(orders, ["day=1"]);
    storage.files.delete(`${day("1").location!.replace("adh1", "adh2")}/a`);
    const outcomes = { mended: 0, left: 1, failed: 0, deferred: 1 };
    expect((await repair(runner))?.outcomes).toEqual(outcomes);
    await clock.advance(5 * MINUTE);
    expect(runner.comparison()?.outcomes).toEqual(outcomes);
  });

  it("does not call mended what an earlier owner found to be deferred", async () => {
    const scene = await withOrders();
    const { add, runner, repair, clock, target, store, ruleOf } = scene;
    await add("1", "a");
    await target.createTable(plain);
    await clock.advance(MINUTE);
    const lastComparison = await repair(runner);
    expect(lastComparison?.outcomes).toEqual({ mended: 0, left: 1, failed: 0, deferred: 1 });
    await clock.complete(runner.stop());
    const rule = ruleOf("db.*", AWAIT);
    const next = createRunner({
      ...scene,
      rule,
      state: store.ruleState(1),
      stream: "rule-1",
      lastComparison,
    });
    next.start();
    await clock.advance(MINUTE);
    expect(next.comparison()).toEqual(lastComparison);
  });

  it("publishes what waits once the option is removed, and then asks no storage", async () => {
    const { add, days, clock, runner, sync, storage, problems } = await withOrders();
    await add("1", "a");
    await clock.advance(MINUTE);
    await clock.complete(runner.stop());
    storage.down.add("hdfs://adh1").add("hdfs://adh2");
    expect(await sync("db.*")).toMatchObject({ inSync: true });
    expect([await days(), problems()]).toEqual([["day=1"], []]);
  });
});
