/** A restore is not complete where the rule had not read the source. */
import { expect, it, vi } from "vitest";
import { limitsOf } from "../../../src/history/restore/limits.ts";
import { Refusal } from "../../../src/hive/metastore.ts";
import { momentOf } from "../../../src/model/history.ts";
import type { Restore } from "../../../src/model/restore.ts";
import {
  aConstraint,
  aDatabase,
  aForeignKey,
  aLayout,
  aPartition,
  aPartitionedTable,
  aTable,
  columns,
} from "../../support/builders.ts";
import { slowDown } from "../../support/slow-down.ts";
import { newScene, ruleWith } from "./scene.ts";

const orders = aPartitionedTable("sales", "orders");
const refusal = new Refusal("MetaException", "not today");
const leftBy = ({ steps }: Restore) =>
  steps.filter(({ action }) => action === "leave").map(({ name }) => name);

async function withSales() {
  const scene = await newScene();
  const { source, restore, metastore } = scene;
  await source.createDatabase(aDatabase("sales"));
  await source.createTable(aTable("sales", "customers"));
  await source.createTable(orders);
  await source.addPartitions(orders, [aPartition(orders, "1")]);
  const plan = (name: string, at: string) =>
    restore({ name, at, dest: metastore("new").address, dryRun: true });
  /** The scene's own takes a dump, which the source would refuse. */
  const moment = async () => {
    await scene.clock.advance(1_001);
    const at = new Date(scene.clock.wallTime()).toISOString();
    await scene.clock.advance(1_001);
    return { at };
  };
  return { ...scene, plan, moment };
}

it.each([
  ["getPartitions", "sales.orders/day=1"],
  ["listPartitionNames", "sales.orders"],
] as const)("lists what the source refused in %s, also once that is read", async (method, name) => {
  const { source, start, moment, plan, restore, metastore, clock, wait } = await withSales();
  const read = source[method].bind(source);
  const refusing = vi
    .spyOn(source, method)
    .mockImplementation((table, ...rest) =>
      table.table === "orders" ? Promise.reject(refusal) : read(table, ...rest),
    );
  await start();
  const { at } = await moment();
  const result = await restore({ name: "sales", at, dest: metastore("fresh").address });
  expect([result.complete, leftBy(result)]).toEqual([false, [name]]);
  expect((await plan("sales.customers", at)).complete).toBe(true);

  await source.createTable(aTable("sales", "later"));
  await moment();
  refusing.mockRestore();
  await clock.advance(120_000);
  await wait();
  expect(leftBy(await plan("sales", at))).toEqual([name]);
  expect((await plan("sales", (await moment()).at)).complete).toBe(true);
});

it("remembers a refusal when an edit has everything read again", async () => {
  const { source, start, moment, plan, call, wait, clock } = await withSales();
  const refusing = vi.spyOn(source, "getPartitions").mockRejectedValue(refusal);
  await start();
  const { at } = await moment();
  await call((it) => it.editRule(1, ruleWith("", undefined, "sales.*")));
  await clock.advance(2_000);
  refusing.mockRestore();
  await wait();
  expect(leftBy(await plan("sales", at))).toEqual(["sales.orders/day=1"]);
});

it.each([
  ["adds", "sales.customers", ruleWith()],
  ["releases", "*", ruleWith('-db_rename "sales shop"')],
])("is not complete between an edit that %s a table and its read", async (_, condition, edited) => {
  const { source, start, moment, plan, call, wait, clock } = await withSales();
  await start(ruleWith("", undefined, condition));
  const before = await moment();
  const slow = slowDown(clock, source, "listPartitionNames", 15_000);
  await call((it) => it.editRule(1, edited));
  await clock.runUntil(() => slow.mock.calls.length > 0, 60_000);
  const { at } = await moment();
  expect((await plan("sales", at)).complete).toBe(false);
  await source.createTable(aTable("sales", "later"));
  await wait();
  expect(leftBy(await plan("sales", at))).toEqual(["*"]);
  for (const whole of [before, await moment()]) expect((await plan("sales", whole.at)).complete).toBe(true);
});

it("is not complete between a change that Hive logs in part and its read", async () => {
  const { source, start, stop, moment, plan, call, wait, restore, metastore } = await withSales();
  await start();
  await stop();
  const before = await moment();
  await source.ddl.alterTableCascade({ ...orders, layout: aLayout({ columns: columns("id:int", "extra") }) });
  const { at } = await moment();
  await source.createTable(aTable("sales", "later"));
  const after = await moment();
  await call((it) => it.startRule(1));
  await wait();
  const result = await restore({ name: "sales", at, dest: metastore("fresh").address });
  const [restored] = await metastore("fresh").getPartitions(orders, ["day=1"]);
  expect(restored.layout.columns).toEqual(orders.layout.columns);
  expect([result.complete, leftBy(result)]).toEqual([false, ["sales.orders"]]);
  expect((await plan("sales.customers", at)).complete).toBe(true);
  for (const whole of [before, after]) expect((await plan("sales", whole.at)).complete).toBe(true);
});

it("is not complete before the read that a commit asks for, and takes a read that nothing overtook as in time", async () => {
  const { source, start, stop, moment, plan, call, wait } = await withSales();
  const parameters = { transactional: "true" };
  const acid = aTable("sales", "acid", { tableType: "MANAGED_TABLE", parameters });
  await source.createTable(acid);
  await start();
  for (const isOvertaken of [false, true]) {
    await stop();
    source.writes.play(acid, "c");
    const { at } = await moment();
    if (isOvertaken) await source.createTable(aTable("sales", "later"));
    await call((it) => it.startRule(1));
    await wait();
    expect((await plan("sales.acid", at)).complete).toBe(!isOvertaken);
  }
});

it.each([
  ["renamed", aTable],
  ["renamed", aPartitionedTable],
  ["found", aTable],
  ["found", aPartitionedTable],
])("is not complete before the write ids of a table that is %s (%#)", async (how, build) => {
  const { source, start, moment, restore, metastore, wait, clock, call } = await withSales();
  const fresh = metastore("fresh");
  const isComplete = async (at: string) =>
    (await restore({ name: "sales.new", at, dest: fresh.address })).complete;
  const acid = (name: string) =>
    build("sales", name, { tableType: "MANAGED_TABLE", parameters: { transactional: "true" } });
  await source.createTable(acid("old"));
  if (build === aPartitionedTable) await source.addPartitions(acid("old"), [aPartition(acid("old"), "1")]);
  source.writes.play(acid("old"), "cc");
  await start();
  const slow = slowDown(clock, source, "getWriteIds", 15_000);
  const { log } = source.backUp();
  const renaming = source.ddl.renameTable(acid("old"), acid("new"));
  if (how === "found") source.restore({ ...source.backUp(), log });
  await renaming;
  if (how === "found") await call((it) => it.resyncRule(1));
  await clock.runUntil(() => slow.mock.calls.flat(2).some(({ table }) => table === "new"), 60_000);
  const { at } = await moment();
  expect([await isComplete(at), await isComplete(at)]).toEqual([false, false]);
  expect(await fresh.getTable(acid("new"))).toBeUndefined();
  slow.mockRestore();
  await wait();
  expect(await isComplete((await moment()).at)).toBe(true);
  expect(fresh.writes.seen(acid("new"))).toBe("1-2");
});

it("restores a table whose write ids the source refuses only once the rule does without them", async () => {
  const { source, start, moment, plan, call, wait } = await withSales();
  await source.createTable(
    aTable("sales", "acid", { tableType: "MANAGED_TABLE", parameters: { transactional: "true" } }),
  );
  vi.spyOn(source, "getWriteIds").mockRejectedValue(refusal);
  await start();
  const { at } = await moment();
  const { steps } = await plan("sales.acid", at);
  expect(steps).toContainEqual(
    expect.objectContaining({
      kind: "table",
      action: "leave",
      reason: expect.stringContaining("-write_ids off"),
    }),
  );
  await call((it) => it.editRule(1, ruleWith("-write_ids off")));
  await wait();
  expect((await plan("sales.acid", at)).steps).toContainEqual(
    expect.objectContaining({ kind: "table", action: "create" }),
  );
});

it("is not complete while the rule does not know which foreign keys came back with a primary key", async () => {
  const { source, start, moment, plan, wait, clock } = await withSales();
  const customers = aTable("sales", "customers");
  await source.addConstraint(customers, aConstraint("pk"));
  await source.addConstraint(orders, aForeignKey("fk", customers));
  await start();
  await source.dropConstraint(customers, "pk");
  await wait();
  const refusing = vi.spyOn(source, "getReferrers").mockRejectedValue(refusal);
  await source.addConstraint(customers, aConstraint("pk"));
  await clock.advance(10_000);
  const { at } = await moment();
  await source.createTable(aTable("sales", "later"));
  await wait();
  expect(leftBy(await plan("sales.orders", at))).toEqual(["sales.customers"]);
  expect((await plan("sales.orders/day=1", at)).complete).toBe(true);
  refusing.mockRestore();
  await clock.advance(120_000);
  await wait();
  expect(leftBy(await plan("sales.orders", at))).toEqual(["sales.orders"]);
  expect((await plan("sales.customers", at)).complete).toBe(true);
});

it("is complete though another table was created with a primary key while the rule was stopped", async () => {
  const { source, start, wait, stop, call, clock, dropped, restore } = await withSales();
  await start();
  await stop();
  await clock.advance(60_000);
  await source.createTable(aTable("sales", "new"), [aConstraint("pk")]);
  await clock.advance(60_000);
  await source.dropTable(orders);
  await clock.advance(60_000);
  await call((it) => it.startRule(1));
  await wait();
  expect((await restore((await dropped()).items[0].restore)).complete).toBe(true);
});

it("is complete at the listed moment of a table that was dropped just after the one that it points at", async () => {
  const { source, start, wait, dropped, restore } = await withSales();
  const customers = aTable("sales", "customers");
  await source.addConstraint(customers, aConstraint("pk"));
  await source.addConstraint(orders, aForeignKey("fk", customers));
  await start();
  await Promise.all([source.dropTable(customers), source.dropTable(orders)]);
  await wait();
  const results = [];
  for (const drop of (await dropped()).items.toReversed())
    results.push([drop.name, (await restore(drop.restore)).complete]);
  expect(results).toEqual([
    ["sales.customers", true],
    ["sales.orders", true],
  ]);
});

it("is not complete before the reads that an event's read leads to", async () => {
  const { source, start, moment, plan, wait, clock } = await withSales();
  await start();
  const slow = slowDown(clock, source, "listPartitionNames", 15_000);
  const fetch = source.nextEvents.bind(source);
  vi.spyOn(source, "nextEvents").mockImplementation(async (...args) =>
    (await fetch(...args)).map((each) =>
      each.eventType === "ALTER_DATABASE" ? { ...each, message: "?" } : each,
    ),
  );
  await source.alterDatabase({ ...aDatabase("sales"), parameters: { note: "new" } });
  await clock.runUntil(() => slow.mock.calls.length > 0, 60_000);
  const { at } = await moment();
  expect(leftBy(await plan("sales.orders", at))).toEqual(["sales.orders"]);
  await wait();
  expect((await plan("sales", (await moment()).at)).complete).toBe(true);
});

it.each([
  [5, ["unread"]],
  [9, []],
])("warns by the log, and not by the last poll, at event %i of 9", (eventId, causes) => {
  const now = 3_600_000;
  const progress = { cursor: { eventId, fingerprints: [] }, sourceEventId: 9, lastEventTime: 1_000 };
  const situation = {
    at: momentOf(now),
    now,
    progress,
    lastPollTime: now,
    isResting: false,
    isRulesTarget: true,
    grants: false,
  };
  expect(limitsOf(situation).map(({ cause }) => cause)).toEqual(causes);
});
