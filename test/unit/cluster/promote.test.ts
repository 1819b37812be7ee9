import { describe, expect, it, vi } from "vitest";
import { insertOrder, readAnswer } from "../../../src/cluster/orders.ts";
import { Fault } from "../../../src/model/fault.ts";
import { systemClock } from "../../../src/runtime/clock.ts";
import { aDatabase, aTable } from "../../support/builders.ts";
import { MemoryStorage } from "../../support/memory/storage.ts";
import { addAndStart, ruleFor, waitFor } from "../../support/memory-service.ts";
import { silence } from "../runner/silence.ts";
import { newCluster, newGate, TIMING } from "./cluster.ts";

const soon = <T>(read: () => T) => expect.poll(read, { timeout: 10_000, interval: 10 });
const IN_TIME = { timeoutMs: 20_000 };
const ORDERS = { db: "sales", table: "orders" };
const PROMOTED = { kind: "bad_transition", message: expect.stringContaining("rules resync 1") };
const BACKWARD =
  'hms : name matches "sales.*" | hms-sync -source thrift://adh2:9083 -dest thrift://adh1:9083' +
  ' -nameservice_rename "adh2 adh1" -overwrite';

/** A rule that has caught up with one transactional table. `writes` is as for `play`. */
async function following(writes = "cc", text = ruleFor("sales"), generation = 4) {
  const cluster = await newCluster();
  const { source, target } = cluster.pair;
  for (const { hive } of [source, target]) hive.generation = generation;
  await source.createDatabase(aDatabase("sales"));
  await source.createTable(
    aTable("sales", "orders", { tableType: "MANAGED_TABLE", parameters: { transactional: "true" } }),
  );
  source.writes.play(ORDERS, writes);
  const service = await cluster.join("a", {
    storage: new MemoryStorage("hdfs://adh1", "hdfs://adh2"),
    tuning: { hungCallMs: 2_000 },
  });
  const id = await addAndStart(service, text);
  await waitFor(service, id);
  const promote = (options = {}) => service.promoteRule(id, { ...IN_TIME, ...options });
  const killSource = () =>
    vi.spyOn(source, "currentEventId").mockRejectedValue(new Fault("source_unreachable", "it is dead"));
  const openOnTarget = async () =>
    (await target.getAllocation(ORDERS)).transactions.filter(({ isOpen }) => isOpen);
  return { ...cluster, source, target, service, id, promote, killSource, openOnTarget };
}

describe("a promotion", () => {
  it("aborts open writes and spare ids for good, and leaves no file to the Cleaner", async () => {
    const { target, promote, killSource, openOnTarget } = await following("caocoo");
    killSource();
    expect(await promote({ spareIds: 2 })).toMatchObject({
      complete: true,
      writeIds: { ended: 1, notEnded: { total: 0 } },
      lost: { openWrites: { items: [{ name: "sales.orders", writeIds: [3, 5, 6] }] } },
      status: { phase: "stopped", health: { state: "stopped" } },
    });
    expect(await openOnTarget()).toEqual([]);
    expect(target.writes.cleanAborts()).toEqual([]);
    target.writes.keepHouse({ plain: 0, replicated: 0 });
    target.writes.play(ORDERS, "c");
    expect(target.writes.seen(ORDERS)).toBe("1,4,9");
  });

  it("counts the writes that only the log has named", async () => {
    const { source, target, service, id, promote } = await following("cc");
    source.writes.play(ORDERS, "ooo");
    await waitFor(service, id);
    expect((await promote({ spareIds: 0 })).lost.openWrites.items[0]?.writeIds).toEqual([3, 4, 5]);
    expect(target.writes.begin(ORDERS).writeId).toBe(6);
  });

  it("counts the aborted ids that Hive 4 cuts off its list", async () => {
    const { source, target, service, id, promote } = await following("cc");
    await service.stopRule(id, { drain: false, ...IN_TIME });
    source.writes.keepHouse();
    source.writes.play(ORDERS, "aaa");
    await service.resyncRule(id);
    await service.startRule(id);
    await waitFor(service, id);
    await promote({ spareIds: 0 });
    expect(target.writes.begin(ORDERS).writeId).toBe(6);
  });

  it("hides nothing that a Hive 3.1 source commits later, once the rule follows it again", async () => {
    const { source, target, service, id, promote } = await following("cc", ruleFor("sales"), 3);
    await promote();
    source.writes.play(ORDERS, "cccccc");
    await service.resyncRule(id);
    await service.startRule(id);
    await waitFor(service, id);
    expect(target.writes.seen(ORDERS)).toBe("1-8");
  });

  it("is not complete, nor is a drain, while a wider scope is still to be read", async () => {
    const { source, service, id, promote } = await following(
      "cc",
      ruleFor("sales").replace("sales.*", "sales.o*"),
    );
    await source.createTable(aTable("sales", "returns"));
    await service.stopRule(id, { drain: false, ...IN_TIME });
    await service.editRule(id, ruleFor("sales"));
    expect((await service.stopRule(id, { drain: true, ...IN_TIME })).pending).toBe(1);
    expect((await promote()).complete).toBe(false);
  });

  it("stays complete when a comparison later finds what the target's users have done", async () => {
    const { target, service, id, promote } = await following("cc");
    expect((await promote()).complete).toBe(true);
    await target.dropTable(ORDERS);
    await service.startComparison(id, { repair: false });
    await soon(() => service.latestComparison(id)).toMatchObject({ state: "done", equal: false });
    expect((await promote()).complete).toBe(true);
    expect(await target.listTables("sales")).toEqual([]);
  });

  it("does not take an earlier promotion for its own", async () => {
    const { source, target, service, id, promote } = await following("cc");
    await promote({ spareIds: 0 });
    target.writes.play(ORDERS, "c");
    source.writes.play(ORDERS, "accc");
    await service.resyncRule(id);
    await service.startRule(id);
    await waitFor(service, id);
    expect(await promote()).toMatchObject({
      complete: false,
      writeIds: { ended: 0, notEnded: { total: 1 } },
    });
  });

  it("does not wait for a silent source, and lists what it has not read", async () => {
    const { source, target, promote } = await following("cc");
    const asked = vi.spyOn(source, "getWriteIds").mockImplementation(() => new Promise(() => {}));
    source.writes.play(ORDERS, "c");
    await soon(() => asked.mock.calls.length).toBeGreaterThan(0);
    expect(await promote({ spareIds: 0 })).toMatchObject({
      complete: false,
      writeIds: { ended: 1 },
      lost: { unread: { items: [{ name: "sales.orders" }] }, lastPollTime: expect.any(Number) },
    });
    target.writes.play(ORDERS, "c");
    expect(target.writes.seen(ORDERS)).toBe("1-2,4");
  });

  it("has the time of the source's last answer, also after runs under later leases that got none", async () => {
    const { service, id, promote, killSource } = await following("cc");
    killSource();
    const stop = async () => {
      const status = await service.stopRule(id, { drain: false, ...IN_TIME });
      await soon(async () => (await service.getRule(id)).replica).toBeNull();
      return status;
    };
    const { lastPollTime } = await stop();
    expect(lastPollTime).toEqual(expect.any(Number));
    await service.startRule(id);
    await stop();
    expect((await promote()).lost.lastPollTime).toBe(lastPollTime);
  });

  it("lists a table whose ids were never read, and the old copy of a renamed one", async () => {
    const { source, promote } = await following("cc");
    const orders = (await source.getTable(ORDERS))!;
    const asked = vi.spyOn(source, "getWriteIds").mockImplementation(() => new Promise(() => {}));
    await source.ddl.renameTable(orders, { ...orders, table: "renamed" });
    await source.createTable({ ...orders, table: "added" });
    await soon(() => asked.mock.calls.flatMap(([tables]) => tables.map(({ table }) => table))).toContain(
      "added",
    );
    const { writeIds, tables } = await promote();
    const hasWriteIds = tables.filter(({ reasons }) => reasons.some(({ code }) => code === "write_ids"));
    expect(writeIds.notEnded.items.map(({ name }) => name)).toEqual([
      "sales.added",
      "sales.orders",
      "sales.renamed",
    ]);
    expect(hasWriteIds.map(({ name }) => name)).toEqual(["sales.added", "sales.orders", "sales.renamed"]);
  });

  it("is repeated with the same report and no write, also while the backward rule runs", async () => {
    const { target, service, id, promote } = await following("coc");
    const first = await promote();
    target.writes.play(ORDERS, "cc");
    await addAndStart(service, BACKWARD);
    const calls = (await service.getRule(id)).cmdletsGenerated;
    expect(await promote()).toEqual(first);
    expect((await service.getRule(id)).cmdletsGenerated).toBe(calls);
    await expect(promote({ spareIds: 6 })).rejects.toThrow("was promoted with 5 spare ids");
  });

  it("goes on after a timeout, in another replica", async () => {
    const { target, service, id, promote, join, openOnTarget } = await following("coc");
    const down = vi
      .spyOn(target, "abortTransaction")
      .mockRejectedValue(new Fault("target_unreachable", "down"));
    await expect(promote({ timeoutMs: 300 })).rejects.toMatchObject({ kind: "timeout" });
    await expect(service.startRule(id)).rejects.toMatchObject(PROMOTED);
    await service.close();
    down.mockRestore();
    expect(await (await join("b")).promoteRule(id, IN_TIME)).toMatchObject({ complete: true });
    expect(await openOnTarget()).toEqual([]);
    target.writes.play(ORDERS, "c");
    expect(target.writes.seen(ORDERS)).toBe("1,3,9");
  });

  it("applies what was blocked when it is repeated, and leaves the tables in use alone", async () => {
    const { source, target, service, id, promote } = await following("cc");
    await target.createTable(aTable("sales", "taken", { location: "hdfs://adh2/theirs" }));
    await source.createTable(aTable("sales", "taken"));
    await waitFor(service, id);
    expect(await promote()).toMatchObject({
      complete: false,
      lost: { blocked: { items: [{ name: "sales.taken" }] } },
    });
    target.writes.play(ORDERS, "co");
    await target.dropTable({ db: "sales", table: "taken" });
    expect(await promote()).toMatchObject({ complete: true, lost: { blocked: { total: 0 } } });
    expect(target.writes.seen(ORDERS)).toBe("1-2,8");
  });

  it("does not end the ids of a table that somebody has written to on the target", async () => {
    const { target, promote } = await following("cc");
    target.writes.play(ORDERS, "c");
    expect(await promote()).toMatchObject({
      complete: false,
      writeIds: {
        ended: 0,
        notEnded: { items: [{ name: "sales.orders", reason: expect.stringContaining("written") }] },
      },
    });
    expect(target.writes.seen(ORDERS)).toBe("1-3");
  });

  it("is incomplete for a transactional table under -write_ids off", async () => {
    const { promote } = await following("cc", `${ruleFor("sales")} -write_ids off`);
    expect(await promote()).toMatchObject({
      complete: false,
      writeIds: { notEnded: { items: [{ name: "sales.orders" }] } },
    });
  });

  it("takes a rule that ran once", async () => {
    const { service, id, promote } = await following("cc", ruleFor("sales").replace("hms :", "hms : once |"));
    await soon(() => service.getRule(id)).toMatchObject({ finished: true });
    expect(await promote()).toMatchObject({ complete: true, writeIds: { ended: 1 } });
  });

  it("is refused while the opposite rule runs", async () => {
    const { service } = await following();
    const { id } = await service.createRule(BACKWARD);
    await expect(service.promoteRule(id, IN_TIME)).rejects.toMatchObject({ code: "rule_loop" });
    expect((await service.getRule(id)).promoted).toBe(false);
  });
});

describe("a promoted rule", () => {
  it("is not run by any order until a resync, not even one that was given before", async () => {
    const { source, target, service, id, promote, join } = await following();
    await service.stopRule(id, { ...IN_TIME, drain: false });
    await service.resyncRule(id);
    await promote({ spareIds: 0 });
    await service.stopRule(id, { ...IN_TIME, drain: false });
    await service.editRule(id, `${ruleFor("sales")} -max_drops 7`);
    await expect(service.startRule(id)).rejects.toMatchObject(PROMOTED);
    await expect(service.stopRule(id, { ...IN_TIME, drain: true })).rejects.toMatchObject(PROMOTED);
    await expect(service.startComparison(id, { repair: true })).rejects.toMatchObject(PROMOTED);
    await expect((await join("b", { serving: false })).runAlone(ruleFor("sales"))).rejects.toMatchObject(
      PROMOTED,
    );
    expect(await service.getRule(id)).toMatchObject({ promoted: true, state: "DISABLED" });
    await soon(async () => (await service.machineOf(id)).active).toContain("rule.promoted");
    expect(await service.metrics()).toContain('expected_to_run{rule="1"} 0');

    source.writes.play(ORDERS, "c");
    await service.resyncRule(id);
    await service.startRule(id);
    expect(await waitFor(service, id)).toMatchObject({ blocked: 0, snapshots: 2 });
    expect((await service.getRule(id)).promoted).toBe(false);
    expect(target.writes.seen(ORDERS)).toBe("1-3");
  });

  it.each(["repair", "drain"])("is not run by a %s that an earlier owner left unanswered", async (kind) => {
    const { store, target, service, id, promote, join } = await following();
    await promote();
    await service.close();
    await target.dropTable(ORDERS);
    const order = await insertOrder({ db: store.writer, phrases: store.phrases }, id, kind, 30_000);
    await join("b");
    await soon(() => readAnswer(store, order)).toContain("is promoted");
    expect(await target.listTables("sales")).toEqual([]);
  });

  it("is not run by a sync that was waiting for its lease", async () => {
    const { source, service, id, promote, join } = await following();
    await service.stopRule(id, { ...IN_TIME, drain: false });
    const held = silence(source, "listTables");
    await service.startComparison(id, { repair: false });
    const [polls, clock] = [newGate(), { ...systemClock }];
    const b = await join("b", { serving: false, clock, timing: { ...TIMING, pollMs: 11 } });
    const waits = vi.fn((callback: () => void) => void polls.promise.then(callback));
    clock.setTimeout = (callback, ms) => (ms === 11 ? waits(callback) : systemClock.setTimeout(callback, ms));
    const sync = b.runAlone(ruleFor("sales"));
    await soon(() => waits).toHaveBeenCalled();
    held.answer();
    await promote();
    clock.setTimeout = systemClock.setTimeout;
    polls.resolve();
    await expect(sync.then(() => "it runs")).rejects.toMatchObject(PROMOTED);
  });

  it("is taken up by sync with its consent", async () => {
    const { service, promote, join } = await following();
    await promote();
    await service.close();
    const { runner } = await (await join("b", { serving: false })).runAlone(ruleFor("sales"), {
      resync: true,
    });
    await soon(() => runner.status()).toMatchObject({ snapshots: 2, blocked: 0, pending: 0 });
  });

  it("gets its work back through the backward rule, without the writes that were lost", async () => {
    const { source, target, service, id, promote } = await following("cc");
    await promote({ spareIds: 1 });
    source.writes.play(ORDERS, "c");
    target.writes.play(ORDERS, "c");
    const backward = await addAndStart(service, BACKWARD);
    expect(await waitFor(service, backward)).toMatchObject({ blocked: 0 });
    expect(source.writes.seen(ORDERS)).toBe("1-2,4");

    await service.promoteRule(backward, { ...IN_TIME, spareIds: 0 });
    await service.resyncRule(id);
    await service.startRule(id);
    await waitFor(service, id);
    source.writes.play(ORDERS, "c");
    expect(await waitFor(service, id)).toMatchObject({ blocked: 0 });
    expect(target.writes.seen(ORDERS)).toBe("1-2,4-5");
  });
});
