import { describe, expect, it, vi } from "vitest";
import { NoAnswer, Refusal } from "../../../src/hive/metastore.ts";
import type { Restore } from "../../../src/model/restore.ts";
import { parseRule } from "../../../src/rules/parse.ts";
import { readSession, stateReader } from "../../../src/state/sql-rule-state.ts";
import { planRule } from "../../../src/verify/plan.ts";
import {
  aConstraint,
  aDatabase,
  aForeignKey,
  aFunction,
  aLayout,
  aPartition,
  aPartitionedTable,
  aTable,
  columns,
  longStatistics,
} from "../../support/builders.ts";
import { compareDumps, type Dump, dumpMetastore, expectedDump } from "../../support/equality.ts";
import { fixture } from "../../support/iceberg/lake.ts";
import { followTable } from "../../support/iceberg/reader.ts";
import { MemoryStorage } from "../../support/memory/storage.ts";
import { fakeServer, refuse } from "../hive/fake-server.ts";
import { MAPPED, newScene, ruleWith, type Scene, SOURCE } from "./scene.ts";

const orders = aPartitionedTable("sales", "orders");
const customers = aTable("sales", "customers");
const acid = aTable("sales", "acid", { tableType: "MANAGED_TABLE", parameters: { transactional: "true" } });
const days = (...values: string[]) => values.map((value) => aPartition(orders, value));

async function withSales(options = "", parts = {}) {
  const scene = await newScene(parts);
  const { source } = scene;
  await source.createDatabase(aDatabase("sales"));
  await source.createFunction(aFunction("sales", "mask"));
  await source.ddl.createTableWithConstraints(customers, [aConstraint("pk")]);
  await source.createTable(orders);
  await source.addConstraint(orders, aForeignKey("fk", customers));
  await source.addPartitions(orders, days("1", "2", "3"));
  await source.setPartitionStatistics(orders, new Map([["day=1", [longStatistics("id")]]]));
  await scene.start(ruleWith(options));
  return { ...scene, before: await scene.moment() };
}

const differences = async (expected: Dump, metastore: Scene["source"]) =>
  compareDumps(expected, await dumpMetastore(metastore)).map(({ text }) => text);
const stepsOf = ({ steps }: Restore) => steps.map(({ action, name }) => `${action} ${name}`).sort();
const causesOf = ({ warnings }: Restore) =>
  warnings.items.map(({ name, cause }) => `${name} ${cause}`).sort();

describe("a restore", () => {
  it.each([
    ["stop", (it) => it.stopRule(1, { drain: false, timeoutMs: 60_000 })],
    ["drain", (it) => it.stopRule(1, { drain: true, timeoutMs: 60_000 })],
    ["promotion", (it) => it.promoteRule(1, { timeoutMs: 60_000 })],
  ])("writes nothing once a %s has answered", async (_, order) => {
    const { source, target, before, wait, call, clock, ended } = await withSales();
    await source.ddl.dropDatabaseCascade("sales");
    await wait();
    const createTable = target.createTable.bind(target);
    const slow = vi.spyOn(target, "createTable").mockImplementation(async (...args) => {
      await new Promise<void>((resolve) => clock.setTimeout(resolve, 5_000));
      return createTable(...args);
    });
    await call((it) => it.startRestore(1, { name: "sales", at: before.at }));
    while (slow.mock.calls.length === 0) await clock.advance(100);
    await call(order);
    const answered = await dumpMetastore(target);
    await clock.advance(60_000);
    expect(await differences(answered, target)).toEqual([]);
    expect(await ended()).toMatchObject({ state: "failed", complete: false });
  });

  it("brings a dropped database back from the moment that the list of drops gives, as its dry run says", async () => {
    const { source, target, before, wait, dropped, restore, clock, call } = await withSales();
    await source.dropTable(customers);
    await clock.advance(2_000);
    await source.createTable(aTable("sales", "later"));
    await wait();
    const last = await dumpMetastore(source);
    await source.dropFunction("sales", "mask");
    await clock.advance(30_000);
    await source.ddl.dropDatabaseCascade("sales");
    await wait();

    const { items, total } = await dropped();
    expect(items.map(({ kind, name }) => `${kind} ${name}`)[0]).toBe("database sales");
    expect([total, items.find(({ name }) => name === "sales.orders")?.partitions]).toEqual([6, 3]);
    expect((await dropped("CUSTOMERS")).items).toMatchObject([{ name: "sales.customers" }]);
    const plan = await restore({ ...items[0]!.restore, dryRun: true });
    expect(await target.listDatabases()).toEqual(["default"]);
    expect(stepsOf(plan)).toEqual([
      "create sales",
      "create sales.later",
      "create sales.mask",
      "create sales.orders",
    ]);
    expect(await restore(items[0]!.restore)).toMatchObject({
      complete: true,
      counts: plan.counts,
      applied: 7,
    });
    expect(await differences(expectedDump(last, MAPPED), target)).toEqual([]);
    const { items: actions } = await call((it) => it.listActions({ limit: 100, offset: 0, sort: [] }));
    expect(actions.map(({ log }) => log)).toContain("restore: create db: sales\ndone");

    // An earlier moment adds what is missing, and drops nothing.
    const again = await restore({ name: "sales", at: before.at });
    expect(stepsOf(again)).toEqual(["create sales.customers", "create sales.orders.fk"]);
    expect(await differences(expectedDump(before.dump, MAPPED), target)).toEqual([
      "table sales.later is extra",
    ]);
  });

  it("leaves what exists and differs alone, and alters it only when told to", async () => {
    const { source, before, wait, restore } = await withSales();
    await source.alterTable({ ...orders, parameters: { ...orders.parameters, note: "new" } });
    await source.dropPartitions(orders, ["day=1", "day=2"]);
    await source.addPartitions(orders, days("4"));
    await wait();
    const changed = await dumpMetastore(source);
    const request = { name: "sales.orders", at: before.at, dest: SOURCE };

    expect(await restore(request)).toMatchObject({
      complete: false,
      steps: [{ action: "leave", values: [{ field: "parameters.note", source: null, target: "new" }] }],
    });
    expect(await differences(changed, source)).toEqual([]);
    const some = await restore({ ...request, name: "sales.orders/day=2*" });
    expect([some.complete, stepsOf(some)]).toEqual([true, ["create sales.orders/day=2"]]);
    expect((await source.getTable(orders))?.parameters.note).toBe("new");
    expect(await restore({ ...request, overwrite: true })).toMatchObject({ complete: true });
    expect(await differences(before.dump, source)).toEqual(["partition sales.orders/day=4 is extra"]);
  });

  it.each<[string, (source: Scene["source"]) => Promise<unknown>]>([
    [
      "other partition keys",
      (source) =>
        source
          .dropTable(orders)
          .then(() => source.createTable({ ...orders, partitionKeys: columns("month") })),
    ],
    [
      "a new column with a constraint",
      async (source) => {
        await source.alterTable({
          ...orders,
          layout: aLayout({ columns: columns("id:int", "name", "extra") }),
        });
        await source.addConstraint(orders, aConstraint("extra_key", { columns: ["extra"] }));
      },
    ],
    [
      "another constraint of that name",
      (source) =>
        source.dropConstraint(orders, "fk").then(() => source.addConstraint(orders, aConstraint("fk"))),
    ],
  ])("drops nothing under --overwrite, for a table with %s", async (_, change) => {
    const { source, before, wait, restore } = await withSales();
    await change(source);
    await wait();
    const changed = await dumpMetastore(source);
    expect(
      await restore({ name: "sales.orders", at: before.at, dest: SOURCE, overwrite: true }),
    ).toMatchObject({
      complete: false,
      steps: [
        { action: "leave", reason: expect.stringContaining("must be dropped, which a restore never does") },
      ],
    });
    expect(await differences(changed, source)).toEqual([]);
  });

  it("puts a copy beside the live database, without the constraints whose names that has", async () => {
    const { source, before, restore } = await withSales();
    const result = await restore({ name: "sales.*", at: before.at, dest: SOURCE, dbRename: ["sales old"] });
    expect(result.complete).toBe(true);
    expect(causesOf(result)).toEqual([
      "old files_shared",
      "old.customers files_shared",
      "old.customers.pk target_cannot_hold",
      "old.orders files_shared",
      "old.orders.fk target_cannot_hold",
    ]);
    const copy = expectedDump(before.dump, { renamedDatabases: { sales: "old" } });
    expect(await differences(new Map([...before.dump, ...copy]), source)).toEqual([
      "constraint old.customers/pk is missing",
      "constraint old.orders/fk is missing",
    ]);
  });

  it.each(["createTable", "addPartitions", "setPartitionStatistics", "addConstraint"] as const)(
    "can be repeated after its process ended in %s",
    async (method) => {
      const { source, target, before, wait, restore, call, clock, restart, ended, count } = await withSales();
      await source.ddl.dropDatabaseCascade("sales");
      await wait();
      const request = { name: "sales.*", at: before.at, dest: SOURCE };
      const hung = vi.spyOn(source, method).mockImplementation(async () => {
        await clock.delay(5_000);
        throw new NoAnswer("it is gone", { sent: true });
      });
      await call((it) => it.startRestore(1, request));
      await clock.runUntil(() => hung.mock.calls.length > 0, 60_000);
      await expect(call((it) => it.startRestore(1, request))).rejects.toMatchObject({ kind: "busy" });
      await restart();
      hung.mockRestore();
      expect(await ended()).toMatchObject({
        state: "failed",
        error: expect.stringContaining("Run it again"),
      });

      expect(await restore(request)).toMatchObject({ complete: true });
      expect(await differences(before.dump, source)).toEqual([]);
      await wait();
      expect(await differences(expectedDump(before.dump, MAPPED), target)).toEqual([]);
      expect(await count("restored")).toBe(0);
      expect((await restore(request)).counts).toEqual({ create: 0, alter: 0, leave: 0, defer: 0, equal: 9 });
    },
  );

  it("takes no leave to alter a table from an earlier restore that left only a part of it", async () => {
    const { source, before, wait, restore } = await withSales();
    await source.dropTable(orders);
    await wait();
    const request = { name: "sales.orders", at: before.at, dest: SOURCE };
    vi.spyOn(source, "addConstraint").mockRejectedValueOnce(new Refusal("MetaException", "not today"));
    expect((await restore(request)).complete).toBe(false);
    const [first] = await source.getPartitions(orders, ["day=1"]);
    await source.alterPartitions(orders, [{ ...first, parameters: { ...first.parameters, note: "new" } }]);
    await source.alterTable({ ...(await source.getTable(orders)), owner: "bob" });
    const inUse = await dumpMetastore(source);
    for (const name of ["sales.orders/day=1", "sales.orders"]) {
      expect((await restore({ ...request, name })).complete).toBe(false);
      expect(await differences(inUse, source)).toEqual([]);
    }
  });

  it("lists a refused constraint once, with the target's words", async () => {
    const { source, before, wait, restore } = await withSales();
    await source.dropTable(orders);
    await wait();
    vi.spyOn(source, "addConstraint").mockRejectedValue(new Refusal("MetaException", "not today"));
    const { problems } = await restore({ name: "sales.orders", at: before.at, dest: SOURCE });
    expect(problems).toMatchObject({
      total: 1,
      items: [{ reason: expect.stringContaining("not today") }],
    });
  });

  it("gives a table the write ids that were refused, when it is run again", async () => {
    const { source, target, wait, restore, moment } = await withSales();
    await source.createTable(acid);
    source.writes.play(acid, "cac");
    await wait();
    const { at } = await moment();
    source.writes.dropWithData(acid);
    await wait();
    const refused = (["allocateWriteIds", "jumpToWriteId", "startWriteIds"] as const).map((method) =>
      vi.spyOn(target, method).mockRejectedValue(new Refusal("MetaException", "not today")),
    );
    expect((await restore({ name: "sales.acid", at })).complete).toBe(false);
    for (const spy of refused) spy.mockRestore();
    expect((await restore({ name: "sales.acid", at })).complete).toBe(true);
    expect(target.writes.seen(acid)).toBe("1,3");
  });

  it("leaves a partition alone that somebody adds after the plan", async () => {
    const { source, before, wait, stop, restore } = await withSales();
    await source.dropPartitions(orders, ["day=1", "day=2"]);
    await wait();
    await stop();
    const read = source.getPartitions.bind(source);
    const theirs = { ...aPartition(orders, "1"), location: "hdfs://adh1/data/new" };
    vi.spyOn(source, "getPartitions").mockImplementationOnce((...args) =>
      read(...args).finally(() => source.addPartitions(orders, [theirs])),
    );
    for (const _run of ["first", "second"]) {
      const { complete } = await restore({ name: "sales.orders", at: before.at, dest: SOURCE });
      expect([complete, await source.countPartitions(orders)]).toEqual([false, 3]);
      expect(await read(orders, ["day=1"])).toMatchObject([{ location: theirs.location }]);
    }
  });

  it("brings back the constraints of a transactional table with its database", async () => {
    const { source, wait, moment, restore } = await withSales();
    await source.ddl.createTableWithConstraints(acid, [aConstraint("acid_pk")]);
    await wait();
    const { at } = await moment();
    await source.ddl.dropDatabaseCascade("sales");
    await wait();
    expect(await restore({ name: "sales.*", at, dest: SOURCE })).toMatchObject({ complete: true });
    expect(await source.getConstraints(acid)).toMatchObject([{ name: "acid_pk" }]);
  });

  it("has the source's locations for what got statistics before an edited mapping was read", async () => {
    const { source, wait, stop, call, moment, restore } = await withSales();
    await stop();
    await source.setTableStatistics(await source.getTable(customers), [longStatistics("id")]);
    await source.setPartitionStatistics(orders, new Map([["day=2", [longStatistics("id")]]]));
    const { at, dump } = await moment();
    await call((it) => it.editRule(1, ruleWith("", '-nameservice_rename "adh1 adh3"')));
    await call((it) => it.startRule(1));
    await wait();
    await source.ddl.dropDatabaseCascade("sales");
    await wait();
    await restore({ name: "sales.*", at, dest: SOURCE });
    expect(await differences(dump, source)).toEqual([]);
  });

  it("gives a renamed table's old name no constraint that the new one has", async () => {
    const { source, before, wait, restore } = await withSales();
    await source.ddl.renameTable(orders, { ...orders, table: "orders2" });
    await wait();
    const result = await restore({ name: "sales.orders", at: before.at, dest: SOURCE });
    expect(causesOf(result)).toEqual(["sales.orders files_shared", "sales.orders.fk target_cannot_hold"]);
    expect([await source.countPartitions(orders), await source.getConstraints(orders)]).toEqual([3, []]);
  });

  it("goes on past a table that cannot be read", async () => {
    const { source, target, before, wait, restore } = await withSales();
    await source.dropFunction("sales", "mask");
    await wait();
    vi.spyOn(target, "getPartitions").mockRejectedValue(new Refusal("MetaException", "not today"));
    const result = await restore({ name: "sales.*", at: before.at });
    expect([result.complete, stepsOf(result)]).toEqual([false, ["create sales.mask", "leave sales.orders"]]);
    expect(await target.getFunction("sales", "mask")).toBeDefined();
  });

  it("goes on, and tells its own error, while the store refuses its list of actions", async () => {
    const { source, target, before, wait, stop, restore, store, clock } = await withSales();
    await source.ddl.dropDatabaseCascade("sales");
    await wait();
    await stop();
    await clock.complete(store.writer.schema.alterTable("actions").renameTo("elsewhere").execute());
    const down = vi
      .spyOn(target, "createTable")
      .mockRejectedValue(new NoAnswer("it is down", { sent: false }));
    const request = { name: "sales", at: before.at };
    expect((await restore(request)).error).toContain("it is down");
    down.mockRestore();
    expect(await restore(request)).toMatchObject({ complete: true });
  });

  it("does not end under a write that hangs, when it fails for another reason", async () => {
    const { source, target, before, wait, restore, clock } = await withSales();
    await source.ddl.dropDatabaseCascade("sales");
    await wait();
    let isHanging = false;
    vi.spyOn(target, "createFunction").mockImplementationOnce(async () => {
      isHanging = true;
      await clock.delay(200_000);
      isHanging = false;
    });
    vi.spyOn(target, "createTable").mockRejectedValue(new NoAnswer("it is down", { sent: false }));
    const { state } = await restore({ name: "sales", at: before.at });
    expect([state, isHanging]).toEqual(["failed", false]);
  });

  it("lists what the metastore refuses, and fails if that is gone", async () => {
    const { source, target, before, wait, restore } = await withSales();
    await source.ddl.dropDatabaseCascade("sales");
    await wait();
    vi.spyOn(target, "createFunction").mockRejectedValueOnce(new Refusal("MetaException", "not today"));
    expect(await restore({ name: "sales.mask", at: before.at })).toMatchObject({
      state: "done",
      complete: false,
      problems: { total: 1, items: [{ name: "sales.mask", reason: expect.stringContaining("not today") }] },
    });
    vi.spyOn(target, "createTable").mockRejectedValue(new NoAnswer("the target is down", { sent: false }));
    expect(await restore({ name: "sales.*", at: before.at })).toMatchObject({
      state: "failed",
      error: expect.stringContaining("the target is down"),
    });
  });
});

/** The actions of the rule's dry run. */
async function foreseen({ store, clock, source, target }: Scene) {
  const state = { ruleId: 1, read: stateReader(readSession(store, 1)) };
  const { signal } = new AbortController();
  const { steps } = await clock.complete(
    planRule({ rule: parseRule(ruleWith()), source, target, state, signal }),
  );
  return steps.map(({ action, name }) => `${action} ${name}`);
}

describe("what is restored on the target", () => {
  it("keeps what --overwrite gave a database through an edit of the rule", async () => {
    const { source, target, before, wait, restore, call, clock } = await withSales();
    await source.alterDatabase({ ...aDatabase("sales"), parameters: { note: "new" } });
    await wait();
    await restore({ name: "sales", at: before.at, overwrite: true });
    await call((it) => it.editRule(1, ruleWith("-cascade")));
    await clock.advance(3_000);
    await wait();
    expect((await target.getDatabase("sales"))?.parameters.note).toBeUndefined();
  });

  it("keeps what --overwrite gave a table whose row is still due, as the dry run says", async () => {
    const scene = await withSales();
    const { source, target, before, wait, restore, call, clock, stop } = scene;
    const alter = target.alterTable.bind(target);
    const lost = vi.spyOn(target, "alterTable").mockImplementation(async (...args) => {
      await alter(...args);
      throw new NoAnswer("down", { sent: false });
    });
    await source.alterTable({ ...customers, owner: "bob" });
    await clock.runUntil(() => lost.mock.calls.length > 0, 60_000);
    await stop();
    lost.mockRestore();
    await restore({ name: "sales.customers", at: before.at, overwrite: true });
    expect(await foreseen(scene)).toEqual(["leave sales.customers"]);
    await call((it) => it.startRule(1));
    await wait();
    expect(await differences(expectedDump(before.dump, MAPPED), target)).toEqual([]);
  });

  it("follows the source in a partition that came with its table, as the dry run says", async () => {
    const scene = await withSales();
    const { source, target, before, wait, restore, call, stop } = scene;
    await stop();
    await target.dropTable(orders);
    await restore({ name: "sales.orders", at: before.at });
    await source.dropPartitions(orders, ["day=2"]);
    expect(await foreseen(scene)).toEqual(["drop sales.orders/day=2"]);
    await call((it) => it.startRule(1));
    await wait();
    expect(await target.listPartitionNames(orders)).toEqual(["day=1", "day=3"]);
  });

  it("outlasts -prune, -cascade, a repair and a resync, and a comparison says what it is", async () => {
    const { source, target, before, wait, restore, compare, call } = await withSales("-prune -cascade");
    await source.dropPartitions(orders, ["day=1"]);
    await source.dropFunction("sales", "mask");
    await source.dropTable(customers);
    await wait();
    expect(await restore({ name: "sales.*", at: before.at })).toMatchObject({ complete: true });
    await target.createTable(aTable("sales", "stranger"));
    await compare({ repair: true });
    await call((it) => it.resyncRule(1));
    await wait();
    expect(await differences(expectedDump(before.dump, MAPPED), target)).toEqual([]);
    const restored = { restored: { at: Date.parse(before.at) } };
    expect((await compare()).differences).toMatchObject(Array(4).fill(restored));
    const left = { ...restored, outcome: "left", remedy: expect.stringContaining("restored stays") };
    expect((await compare({ repair: true })).differences).toMatchObject(Array(4).fill(left));

    await source.ddl.dropDatabaseCascade("sales");
    expect(await wait()).toMatchObject({ blocked: 1 });
    expect(await target.listTables("sales")).toEqual(["customers"]);
  });

  it("outlasts a drop that the rule has fetched and not applied", async () => {
    const { source, target, before, wait, restore, clock, stop, call } = await withSales();
    const down = vi.spyOn(target, "getTables").mockRejectedValue(new NoAnswer("down", { sent: false }));
    await source.dropPartitions(orders, ["day=1"]);
    await source.dropTable(customers);
    const partitions = vi
      .spyOn(target, "getPartitions")
      .mockRejectedValue(new NoAnswer("down", { sent: false }));
    const constraints = vi
      .spyOn(target, "getConstraints")
      .mockRejectedValue(new NoAnswer("down", { sent: false }));
    await clock.advance(5_000);
    await stop();
    for (const spy of [down, partitions, constraints]) spy.mockRestore();
    expect((await restore({ name: "sales.*", at: before.at })).counts).toMatchObject({ create: 0, equal: 9 });
    await call((it) => it.startRule(1));
    await wait();
    expect(await differences(expectedDump(before.dump, MAPPED), target)).toEqual([]);
  });

  it("comes with a warning while the rule has yet to fetch a drop, which takes it", async () => {
    const { source, target, before, wait, restore, clock, stop, call } = await withSales();
    await stop();
    await source.dropTable(orders);
    await clock.advance(60_000);
    const request = { name: "sales.orders", at: before.at };
    expect(causesOf(await restore(request))).toEqual(["sales behind"]);
    await call((it) => it.startRule(1));
    await wait();
    expect(await target.listTables("sales")).toEqual(["customers"]);
    expect(causesOf(await restore(request))).toEqual([]);
  });

  it("comes with that warning also just after a stop, and after a restart", async () => {
    const { source, before, restore, stop, restart } = await withSales();
    await stop();
    await source.dropTable(orders);
    const request = { name: "sales.orders", at: before.at };
    expect(causesOf(await restore(request))).toEqual(["sales behind"]);
    await restart();
    expect(causesOf(await restore(request))).toEqual(["sales behind"]);
  });

  it("comes with that warning between the polls of a rule with an interval", async () => {
    const { source, before, wait, restore, call } = await withSales();
    await call((it) => it.editRule(1, ruleWith().replace(":", ": every 1h |")));
    await wait();
    await source.dropTable(orders);
    expect(causesOf(await restore({ name: "sales.orders", at: before.at }))).toEqual(["sales behind"]);
  });

  it("outlasts a drop of the rule's that got no answer and lands late", async () => {
    const { source, target, before, restore, clock } = await withSales();
    const drop = target.dropTable.bind(target);
    vi.spyOn(target, "dropTable").mockImplementationOnce(async (table) => {
      // Hive refuses it if the table is gone by then.
      void clock.delay(60_000).then(() => drop(table).catch(() => {}));
      throw new NoAnswer("it is held up", { sent: true });
    });
    await source.dropTable(orders);
    await clock.advance(15_000);
    expect(await restore({ name: "sales.orders", at: before.at })).toMatchObject({ complete: true });
    await clock.advance(120_000);
    expect(await differences(expectedDump(before.dump, MAPPED), target)).toEqual([]);
  });

  it("follows only the source's later drops on a replaced target that the rule has yet to meet", async () => {
    const { source, target, before, wait, restore, call, clock, stop, count } = await withSales("-prune");
    await source.dropFunction("sales", "mask");
    await wait();
    await stop();
    await target.ddl.dropDatabaseCascade("sales");
    target.uuid = "another";
    await restore({ name: "sales", at: before.at });
    const marks = await count("restored");
    await source.dropTable(orders);
    const down = vi.spyOn(target, "describe").mockRejectedValue(new NoAnswer("down", { sent: false }));
    await clock.advance(60_000);
    await call((it) => it.startRule(1));
    await clock.advance(5_000);
    down.mockRestore();
    await wait();
    expect(await target.listTables("sales")).toEqual(["customers"]);
    expect(await count("restored")).toBe(marks - 1);
    expect(await target.getFunction("sales", "mask")).toBeDefined();
  });

  it("is the rule's again once the source has it", async () => {
    const { source, target, before, wait, restore, compare, count } = await withSales();
    await source.ddl.dropDatabaseCascade("sales");
    await wait();
    for (const dest of [undefined, SOURCE]) await restore({ name: "sales.*", at: before.at, dest });
    expect(await wait()).toMatchObject({ blocked: 0 });
    expect([(await compare()).equal, await count("restored")]).toEqual([true, 0]);
    await source.ddl.dropDatabaseCascade("sales");
    await wait();
    expect(await target.listDatabases()).toEqual(["default"]);
  });

  it.each([
    ["nothing", ["day=1", "day=2", "day=3", "day=4"]],
    ["an alter", ["day=1", "day=2", "day=3"]],
    ["new statistics", ["day=1", "day=2", "day=3"]],
    ["a drop and an equal create", ["day=1", "day=2", "day=3"]],
  ])("ends as the rule's dry run says, after %s on the source", async (change, left) => {
    const { source, target, before, wait, restore, compare, stop, call, store, clock } =
      await withSales("-prune");
    await stop();
    await target.dropTable(orders);
    await restore({ name: "sales.orders", at: before.at });
    const copy = await target.getTable(orders);
    await target.addPartitions(copy, [aPartition(copy, "4", { location: `${copy.location}/day=4` })]);
    const table = await source.getTable(orders);
    if (change === "an alter") await source.alterTable({ ...table, owner: "bob" });
    if (change === "new statistics") await source.setTableStatistics(table, [longStatistics("id")]);
    if (change === "a drop and an equal create") {
      await source.dropTable(orders);
      await source.createTable(table);
      await source.addPartitions(orders, days("1", "2", "3"));
    }
    const state = { ruleId: 1, read: stateReader(readSession(store, 1)) };
    const { signal } = new AbortController();
    const rule = parseRule(ruleWith("-prune"));
    const { steps } = await clock.complete(planRule({ rule, source, target, state, signal }));
    const { action } = steps.find(({ name }) => name === "sales.orders/day=4");
    await call((it) => it.resyncRule(1));
    await call((it) => it.startRule(1));
    await wait();
    await compare({ repair: true });
    expect(await target.listPartitionNames(orders)).toEqual(left);
    expect(action).toBe(left.includes("day=4") ? "leave" : "drop");
  });

  it.each([
    ["refuses", new Refusal("MetaException", "not today")],
    ["is down", new NoAnswer("it is down", { sent: false })],
  ])("is not what --overwrite could not write because the target %s", async (_, error) => {
    const { source, target, before, wait, restore, compare, count } = await withSales();
    const [first] = await source.getPartitions(orders, ["day=1"]);
    await source.alterTable({ ...customers, owner: "bob" });
    await source.alterPartitions(orders, [{ ...first, parameters: { ...first.parameters, note: "new" } }]);
    await wait();
    const failing = (["alterTable", "alterPartitions"] as const).map((method) =>
      vi.spyOn(target, method).mockRejectedValue(error),
    );
    expect((await restore({ name: "sales.*", at: before.at, overwrite: true })).complete).toBe(false);
    for (const spy of failing) spy.mockRestore();
    await target.alterTable({ ...(await target.getTable(customers)), owner: "eve" });
    await compare({ repair: true });
    expect([(await target.getTable(customers))?.owner, await count("restored")]).toEqual(["bob", 0]);
  });

  it.each([
    ["is refused", new Refusal("MetaException", "not today")],
    ["cannot be sent", new NoAnswer("it is down", { sent: false })],
  ])("includes what a write's first request has made, though its second %s", async (_, error) => {
    const { source, target, before, wait, restore, count } = await withSales();
    await source.dropPartitions(orders, ["day=1"]);
    await wait();
    const reads = vi.spyOn(target, "getPartitions");
    target.guarded = (_, onWritten) => ({
      async addPartitions(table, partitions) {
        await target.addPartitions(table, partitions);
        onWritten();
        if (error instanceof NoAnswer) reads.mockRejectedValue(error);
        throw error;
      },
    });
    expect((await restore({ name: "sales.orders/day=1", at: before.at })).complete).toBe(false);
    expect(await target.listPartitionNames(orders)).toContain("day=1");
    expect(await count("restored")).toBe(1);
  });

  it.each(["alter_table_req", "alter_table_with_environment_context"])(
    "is not what a Hive with %s refused to overwrite, however many requests that took",
    async (method) => {
      const { source, target, before, wait, restore, count } = await withSales();
      await source.alterTable({ ...customers, owner: "bob" });
      await wait();
      target.guarded = fakeServer({ [method]: () => refuse("MetaException") }).metastore.guarded;
      const { problems } = await restore({ name: "sales.customers", at: before.at, overwrite: true });
      expect([problems.items.map(({ cause }) => cause), await count("restored")]).toEqual([["refused"], 0]);
    },
  );

  it("includes what another rule's restore has written while this one waited for a refusal and was stopped", async () => {
    const { source, target, wait, moment, stop, call, clock, ended, count } = await withSales();
    await stop();
    await call((it) => it.createRule(ruleWith("", undefined, "sales.*")));
    await call((it) => it.startRule(2));
    await call((it) => it.waitForRule(2, 600_000, new AbortController().signal));
    await call((it) => it.stopRule(2, { drain: false, timeoutMs: 60_000 }));
    const { at } = await moment();
    await call((it) => it.startRule(1));
    await source.dropTable(customers);
    await wait();
    const slow = vi.spyOn(target, "createTable").mockImplementationOnce(async () => {
      await clock.delay(20_000);
      throw new Refusal("MetaException", "not today");
    });
    const request = { name: "sales.customers", at };
    await call((it) => it.startRestore(1, request));
    await clock.runUntil(() => slow.mock.calls.length > 0, 60_000);
    await call((it) => it.startRestore(2, request));
    await clock.advance(5_000);
    await stop();
    await clock.advance(30_000);
    expect((await ended()).complete).toBe(false);
    expect((await call((it) => it.latestRestore(2)))?.complete).toBe(true);
    expect(await count("restored")).toBe(1);
  });

  it("is not a table whose create was refused, nor what is within it", async () => {
    const { target, before, restore, count } = await withSales();
    await target.dropTable(orders);
    vi.spyOn(target, "createTable").mockRejectedValue(new Refusal("MetaException", "not today"));
    expect((await restore({ name: "sales.orders", at: before.at })).complete).toBe(false);
    expect(await count("restored")).toBe(0);
  });

  it("includes a table that --overwrite has altered, though its statistics were refused", async () => {
    const { source, target, wait, moment, restore, compare } = await withSales();
    await source.setTableStatistics(await source.getTable(customers), [longStatistics("id")]);
    const { at } = await moment();
    await source.dropTable(customers);
    await source.createTable({ ...customers, owner: "bob" });
    await wait();
    vi.spyOn(target, "setTableStatistics").mockRejectedValue(new Refusal("MetaException", "not today"));
    expect((await restore({ name: "sales.customers", at, overwrite: true })).complete).toBe(false);
    await compare({ repair: true });
    expect((await target.getTable(customers))?.owner).toBe(customers.owner);
  });

  it("includes a table that the rule is about to drop, though --overwrite was refused", async () => {
    const { source, target, before, wait, restore, clock, stop, call } = await withSales();
    await source.alterTable({ ...customers, owner: "bob" });
    await wait();
    const down = vi.spyOn(target, "dropTable").mockRejectedValue(new NoAnswer("down", { sent: false }));
    await source.dropTable(customers);
    await clock.advance(5_000);
    await stop();
    down.mockRestore();
    vi.spyOn(target, "alterTable").mockRejectedValue(new Refusal("MetaException", "not today"));
    expect((await restore({ name: "sales.customers", at: before.at, overwrite: true })).complete).toBe(false);
    await call((it) => it.startRule(1));
    await wait();
    expect(await target.getTable(customers)).toBeDefined();
  });

  it("keeps what --overwrite gave it until the source changes that", async () => {
    const { source, target, before, wait, restore, compare } = await withSales();
    const note = async (text: string) => {
      await source.alterTable({ ...customers, parameters: { ...customers.parameters, note: text } });
      await wait();
    };
    await note("first");
    await restore({ name: "sales.customers", at: before.at, overwrite: true });
    await compare({ repair: true });
    expect((await target.getTable(customers))?.parameters.note).toBeUndefined();
    await note("second");
    expect((await compare()).equal).toBe(true);
  });
});

describe("a restore and the files", () => {
  it("says which were deleted, and where a copy may be", async () => {
    const { source, wait, restore, moment, dropped } = await withSales();
    const away = aTable("sales", "away", { location: "hdfs://adh1/data/away" });
    const purged = aPartitionedTable("sales", "purged", { location: "hdfs://adh1/data/purged" });
    const purge = { parameters: { ...purged.parameters, "external.table.purge": "true" } };
    for (const table of [away, purged]) await source.createTable(table);
    await source.addPartitions(purged, [aPartition(purged, "1")]);
    await wait();
    const { at } = await moment();
    await source.alterTable({ ...purged, ...purge });
    await source.dropPartitions(purged, ["day=1"]);
    await wait();
    const ofPartitions = await restore({ name: "sales.purged/*", at, dryRun: true });
    expect(ofPartitions.warnings.items).toMatchObject([
      {
        cause: "files_deleted",
        reason: expect.stringContaining("may still be in hdfs://adh2/data/purged/day=1"),
      },
    ]);
    await source.ddl.dropDatabaseCascade("sales");
    await wait();
    expect((await dropped()).items.filter((each) => each.filesDeleted)).toMatchObject([
      { name: "sales.purged" },
      { name: "sales.purged/day=1" },
    ]);
    expect(causesOf(await restore({ name: "sales.*", at, dest: SOURCE }))).toEqual(
      ["customers", "orders", "purged"].map((name) => `sales.${name} files_deleted`),
    );
  });

  it.each([undefined, SOURCE])(
    "gives a transactional table the write ids that it had, on %s",
    async (dest) => {
      const { source, target, wait, restore, moment } = await withSales();
      await source.createTable(acid);
      const [, , open] = source.writes.play(acid, "caoc");
      await wait();
      const { at } = await moment();
      open!.commit();
      source.writes.play(acid, "cc");
      await wait();
      source.writes.dropWithData(acid);
      await wait();
      const result = await restore({ name: "sales.acid", at, dest });
      expect([result.complete, causesOf(result)]).toEqual([
        true,
        ["sales.acid files_deleted", "sales.acid write_ids"],
      ]);
      const { writes } = dest ? source : target;
      expect([writes.seen(acid), writes.cleanAborts()]).toEqual(["1,4", []]);
      // No folder that the table has ever had can belong to the next write.
      expect(writes.play(acid, "c")[0]!.writeId).toBeGreaterThan(6);
      expect((await restore({ name: "sales.acid", at, dest })).complete).toBe(true);
      await wait();
      expect(target.writes.seen(acid)).toBe("1,4,12");
    },
  );

  it("warns of a transactional table whose write ids it does not have", async () => {
    const { source, wait, restore, moment } = await withSales("-write_ids off");
    await source.createTable(acid);
    await wait();
    const { at } = await moment();
    source.writes.dropWithData(acid);
    await wait();
    expect(causesOf(await restore({ name: "sales.acid", at }))).toContain("sales.acid transactional");
  });

  it("publishes under -await_files only what has landed, and the rest when it is run again", async () => {
    const storage = new MemoryStorage("hdfs://adh1", "hdfs://adh2");
    const { source, target, before, wait, restore } = await withSales("-await_files 6h", { storage });
    await source.dropTable(orders);
    await wait();
    const file = `${orders.location}/day=2/000000_0`;
    storage.files.set(file, new Uint8Array(1));
    const request = { name: "sales.orders", at: before.at };
    expect(stepsOf(await restore({ ...request, dryRun: true }))).toEqual([
      "create sales.orders",
      "defer sales.orders/day=2",
    ]);
    expect(await restore(request)).toMatchObject({
      complete: false,
      problems: { items: [{ name: "sales.orders/day=2", severity: "deferred" }] },
    });
    expect((await target.listPartitionNames(orders)).sort()).toEqual(["day=1", "day=3"]);
    storage.files.set(file.replace("adh1", "adh2"), new Uint8Array(1));
    expect((await restore(request)).complete).toBe(true);
    expect(await differences(expectedDump(before.dump, MAPPED), target)).toEqual([]);
  });

  it("relocates the Iceberg commit of that moment, and gives the source its own", async () => {
    await import("../../../src/files/iceberg/formats.ts");
    const storage = new MemoryStorage("hdfs://east", "hdfs://west");
    const { source, target, start, clock, moment, restore, dropped } = await newScene({ storage });
    const pointer = fixture.tables.appends!.pointers[1]!;
    const parameters = { table_type: "ICEBERG", metadata_location: pointer };
    const table = aTable("sales", "appends", { location: "hdfs://east/lake/appends", parameters });
    await source.createDatabase(aDatabase("sales"));
    await start(ruleWith("-relocate_iceberg", '-nameservice_rename "east west"'));
    await source.createTable(table);
    const { at } = await moment();
    await source.dropTable(table);
    await expect
      .poll(() => clock.advance(1_000).then(() => dropped()), { interval: 1 })
      .toMatchObject({ total: 1 });
    expect((await restore({ name: "sales.appends", at })).complete).toBe(false);
    expect(await target.getTable(table)).toBeUndefined();

    for (const [path, bytes] of fixture.files) storage.files.set(path.replace("east", "west"), bytes);
    expect((await restore({ name: "sales.appends", at })).complete).toBe(true);
    const { paths } = await followTable(
      storage.files,
      (await target.getTable(table))!.parameters.metadata_location!,
    );
    expect([...paths].filter((path) => !path.startsWith("hdfs://west/"))).toEqual([]);
    await restore({ name: "sales.appends", at, dest: SOURCE });
    expect((await source.getTable(table))?.parameters.metadata_location).toBe(pointer);
  });
});
