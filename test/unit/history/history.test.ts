import { describe, expect, it, vi } from "vitest";
import { formatMoment, parseMoment } from "../../../src/history/moments.ts";
import { NoAnswer } from "../../../src/hive/metastore.ts";
import {
  aConstraint,
  aDatabase,
  aLayout,
  aPartition,
  aPartitionedTable,
  aTable,
  columns,
} from "../../support/builders.ts";
import { newScene, ruleWith, SOURCE } from "./scene.ts";

const MINUTE = 60_000;
const orders = aPartitionedTable("sales", "orders");
const withNote = (note: string) => ({ ...orders, parameters: { ...orders.parameters, note } });

async function withOrders(parts = {}) {
  const scene = await newScene(parts);
  await scene.source.createDatabase(aDatabase("sales"));
  await scene.source.createTable(orders);
  await scene.source.addPartitions(
    orders,
    ["1", "2"].map((day) => aPartition(orders, day)),
  );
  await scene.start();
  return scene;
}

describe("a time", () => {
  const now = Date.UTC(2027, 0, 31, 12);

  it.each([
    ["2027-01-31T09:30:00Z", "2027-01-31T09:30:00.000Z"],
    ["2027-01-31 12:30+03:00", "2027-01-31T09:30:00.000Z"],
    [" 2027-01-31t04:00:00,5-0530 ", "2027-01-31T09:30:00.500Z"],
    ["2027-01-31T09:30:00.123004567Z", "2027-01-31T09:30:00.123004Z"],
    ["1h30m", "2027-01-31T10:30:00.000Z"],
    ["2h ago", "2027-01-31T10:00:00.000Z"],
    [String(now - 1), "2027-01-31T11:59:59.999Z"],
  ])("can be written %j", (text, meant) => expect(formatMoment(parseMoment(text, now))).toBe(meant));

  it.each([
    ["2027-01-31T09:30:00", "has no time zone"],
    ["2027-01-31", "has no time zone"],
    ["2027-02-30T00:00:00Z", "not a time that the calendar has"],
    ["2027-01-31T25:00:00Z", "not a time that the calendar has"],
    ["31.01.2027", "is not a time"],
    ["-2h", "is not a time"],
    ["", "is not a time"],
  ])("cannot be written %j", (text, why) => expect(() => parseMoment(text, now)).toThrow(why));
});

describe("a rule's history", () => {
  it("begins with its first snapshot, and refuses what is not in it", async () => {
    const { call, source, clock, wait, moment, dropped } = await newScene();
    const refusal = (request: object) =>
      call((it) => it.startRestore(1, { name: "sales.*", at: "0s", ...request })).then(
        () => "accepted",
        (error) => `${error.kind ?? error.name}: ${error.message}`,
      );
    await call((it) => it.createRule(ruleWith()));
    expect([await dropped(), await refusal({})]).toEqual([
      { total: 0, items: [], history: null },
      expect.stringContaining("invalid: rule 1 has no history yet"),
    ]);
    await source.createDatabase(aDatabase("sales"));
    for (const table of [orders, aTable("sales", "customers")]) await source.createTable(table);
    await source.addPartitions(orders, [aPartition(orders, "1")]);
    await clock.advance(MINUTE);
    await call((it) => it.startRule(1));
    await wait();
    const { at } = await moment();
    await source.dropTable(orders);
    await wait();

    const range = "The history of rule 1 goes from 2025-01-01T00:01:00";
    for (const [request, words] of [
      [{ at: "2025-01-01T00:00:59Z" }, `is before the history begins. ${range}`],
      [{ at: "36500d" }, `is before the history begins. ${range}`],
      [{ at: "2025-01-01T01:00:00Z" }, `is in the future. ${range}`],
      [{ at: "2025-01-01T00:01:01" }, range],
      [{ name: "slaes.*" }, "The nearest names then were sales, default."],
      [{ name: "sales.odrers", at }, "The nearest names then were sales.orders, sales.customers."],
      [{ name: "orders", at }, "The nearest names then were sales.orders."],
      [{ name: "sales.orders/day=2", at }, "sales.orders/day=1"],
      [{ name: "sales.orders" }, "sales.orders was dropped at 2025-01-01T00:01:0"],
      [{ name: " " }, "is no pattern"],
      [{ dbRename: ["sales"] }, "is no renaming"],
      [{ dbRename: ["hr old"] }, "hr is to be renamed, but"],
      [{ dbRename: ["sales a", "sales b"] }, "cannot become both"],
      [{ name: "*", dbRename: ["sales default"] }, "would both become default"],
    ] as const)
      expect(await refusal(request)).toMatch(new RegExp(`^invalid: .*${words.replace(/[.*]/g, "\\$&")}`));
    expect(await refusal({ dest: "adh1" })).toContain("is not a metastore's address");
  });

  it("grows with changes, not with snapshots or time, and ends at --retain", async () => {
    const { source, call, wait, clock, count, compare, moment, restore, restart, dropped } = await withOrders(
      {
        retainMs: 5 * MINUTE,
      },
    );
    const sizes = async () => [await count("versions"), await count("drops"), await count("layouts")];
    await call((it) => it.resyncRule(1));
    await compare({ repair: true });
    await source.alterTable(orders);
    await clock.advance(2 * MINUTE);
    expect(await sizes()).toEqual([0, 0, 1]);

    const { at } = await moment();
    await source.dropTable(orders);
    await wait();
    await call((it) => it.resyncRule(1));
    await clock.advance(4.5 * MINUTE);
    expect(await sizes()).toEqual([3, 1, 1]);
    const { items } = await call((it) => it.listEvents(1, { direction: "forwards", limit: 1 }));
    expect(items[0]!.revision).toBeGreaterThan(0);
    expect((await restore({ name: "sales.orders", at, dryRun: true })).steps).toMatchObject([
      { partitions: 2 },
    ]);

    await clock.advance(2 * MINUTE);
    expect([await sizes(), (await dropped()).total]).toEqual([[0, 0, 0], 0]);
    await restart({ retainMs: 60 * MINUTE });
    await expect(restore({ name: "sales.*", at })).rejects.toThrow("before the history begins");
  });

  it("dates by the source's times what it fetches later, and says if it has not heard of a moment", async () => {
    const { source, target, call, wait, clock, moment, restore, stop, dropped } = await withOrders();
    await stop();
    await source.alterTable(withNote("meanwhile"));
    await clock.advance(MINUTE);
    const { at } = await moment();
    const droppedAt = clock.wallTime();
    await source.dropTable(orders);
    await clock.advance(MINUTE);
    expect((await restore({ name: "sales.orders", at, dryRun: true })).warnings.items).toMatchObject([
      { cause: "unread" },
    ]);
    await call((it) => it.startRule(1));
    await wait();
    expect((await dropped()).items[0]!.time - droppedAt).toSatisfy(
      (lateMs: number) => lateMs >= 0 && lateMs < 1_000,
    );
    await restore({ name: "sales.orders", at });
    expect((await target.getTable(orders))?.parameters.note).toBe("meanwhile");
  });

  it("keeps apart what happened in one second, and has what a gap or an edit of the rule took away", async () => {
    const { source, call, wait, clock, restore, stop, dropped, moment } = await withOrders();
    await stop();
    await source.createTable(aTable("sales", "brief"));
    await source.dropTable({ db: "sales", table: "brief" });
    await call((it) => it.startRule(1));
    await wait();
    await stop();
    await source.dropTable(orders);
    source.expireLog();
    await call((it) => it.startRule(1));
    await wait();
    const { items } = await dropped();
    expect(items.map(({ name }) => name)).toEqual(["sales.orders", "sales.brief"]);
    for (const each of items) await restore({ ...each.restore, dest: SOURCE });
    expect([(await source.listTables("sales")).sort(), await source.countPartitions(orders)]).toEqual([
      ["brief", "orders"],
      2,
    ]);

    await wait();
    const { at } = await moment();
    await call((it) => it.editRule(1, ruleWith("", "", "hr.*")));
    await clock.advance(5_000);
    await source.dropTable(orders);
    await restore({ name: "sales.orders", at, dest: SOURCE });
    expect((await source.getTable(orders))?.location).toBe(orders.location);
  });

  it("counts drops for the metrics, but no rename", async () => {
    const { source, call, wait, dropped } = await withOrders();
    await source.dropPartitions(orders, ["day=1", "day=2"]);
    await source.ddl.renameTable(orders, { ...orders, table: "orders2" });
    await wait();
    await source.ddl.dropDatabaseCascade("sales");
    await wait();
    expect(
      (await dropped()).items.map(({ kind, renamedTo, partitions }) => [kind, renamedTo, partitions]),
    ).toEqual([
      ["database", null, null],
      ["table", null, 0],
      ["table", "sales.orders2", 0],
      ["partition", null, 2],
    ]);
    const counts = [
      ...(await call((it) => it.metrics())).matchAll(/_dropped_total\{rule="1",kind="(\w+)"\} (\d+)/g),
    ];
    expect(counts.map(([, kind, count]) => `${kind} ${count}`).join()).toBe(
      "database 1,table 1,partition 2,function 0,constraint 0",
    );
  });

  it("lists a table's versions, and what changed between any two", async () => {
    const { source, call, wait, clock } = await withOrders();
    const wider = { ...withNote("b"), layout: aLayout({ columns: columns("id:int", "name", "extra") }) };
    for (const change of [
      () => source.alterTable(withNote("a")),
      () => source.addConstraint(orders, aConstraint("pk")),
      () => source.dropPartitions(orders, ["day=1"]),
      () => source.alterTable(wider),
      () => source.addPartitions(wider, [aPartition(wider, "3")]),
    ]) {
      await clock.advance(2_000);
      await change();
      await wait();
    }
    const list = (query = {}) =>
      call((it) => it.listTableVersions(1, { name: "Sales.Orders", limit: 2, ...query }));
    const {
      items: [newest, middle],
      next,
    } = await list();
    const {
      items: [oldest],
      next: end,
    } = await list({ before: next });
    expect([newest, middle, oldest, end]).toMatchObject([
      { until: null, changed: ["storage.columns[2]", "parameters.note"] },
      { until: newest!.from, changed: ["parameters.note"] },
      { from: null, changed: null },
      null,
    ]);
    expect(
      await call((it) => it.tableChanges(1, { name: "sales.orders", from: oldest!.at, to: newest!.at })),
    ).toMatchObject({
      fields: {
        items: [{ field: "storage.columns[2]" }, { source: null, target: "b" }, { field: "constraints.pk" }],
      },
      partitions: { added: { items: ["day=3"] }, dropped: { items: ["day=1"] }, changed: { total: 0 } },
    });
    await expect(list({ name: "sales.order" })).rejects.toThrow("sales.orders");
    await expect(list({ name: "sales" })).rejects.toThrow("not a table's name");
  });

  it("keep their times when a write gets no answer, and the rule looks again", async () => {
    const { source, target, call, wait, clock } = await withOrders();
    const versions = async () =>
      (await call((it) => it.listTableVersions(1, { name: "sales.orders", limit: 5 }))).items;
    await clock.advance(MINUTE);
    const changedAt = clock.wallTime();
    const alter = vi.spyOn(target, "alterTable").mockRejectedValueOnce(new NoAnswer("cut", { sent: true }));
    await source.alterTable(withNote("a"));
    await clock.advance(30 * MINUTE);
    await wait();
    expect(alter).toHaveBeenCalledTimes(2);
    const [newest, oldest] = await versions();
    expect(newest).toMatchObject({ until: null, changed: ["parameters.note"] });
    expect(Math.abs(new Date(newest!.from!).getTime() - changedAt)).toBeLessThan(2_000);
    expect(oldest!.until).toBe(newest!.from);
  });
});
