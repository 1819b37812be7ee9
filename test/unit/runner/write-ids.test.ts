import { describe, expect, it, vi } from "vitest";
import { NoAnswer, Refusal } from "../../../src/hive/metastore.ts";
import { parseRule } from "../../../src/rules/parse.ts";
import { compareMetastores } from "../../../src/verify/compare.ts";
import { aMaterializedView, aPartition, aPartitionedTable, aTable } from "../../support/builders.ts";
import type { MemoryMetastore } from "../../support/memory/metastore.ts";
import { slowDown } from "../../support/slow-down.ts";
import { newScene, newSceneOf } from "./scene.ts";

const acid = (name: string, db = "db") =>
  aTable(db, name, {
    tableType: "MANAGED_TABLE",
    parameters: { transactional: "true", transactional_properties: "insert_only" },
  });
const [t, u] = [acid("t"), acid("u")];
const live = ({ hive }: MemoryMetastore) => [...hive.transactions.live.values()];

async function withTable(letters: string, generations = {}) {
  const scene = await newSceneOf(generations, "db");
  await scene.source.createTable(t);
  return {
    ...scene,
    writes: scene.source.writes.play(t, letters),
    seen: (of = t) => scene.target.writes.seen(of),
  };
}

async function differences({ source, target }: Awaited<ReturnType<typeof newScene>>) {
  const rule = parseRule(
    'hms : name matches "db.*" | hms-sync -dest thrift://adh2 -nameservice_rename "adh1 adh2"',
  );
  const result = await compareMetastores({ rule, source, target, signal: new AbortController().signal });
  return result.differences.map(({ kind, name, fields }) => `${kind} ${name} ${fields}`);
}

/** Counts the calls of the port from now on. */
function countCalls(metastore: any): string[] {
  const calls: string[] = [];
  for (const name of Object.getOwnPropertyNames(Object.getPrototypeOf(metastore))) {
    const original = metastore[name];
    if (name !== "constructor")
      metastore[name] = (...args: unknown[]) => calls.push(name) && original.apply(metastore, args);
  }
  return calls;
}
const aboutIds = (calls: string[]) => calls.filter((name) => /WriteId|Transaction|Allocation/.test(name));

describe.each([
  { source: 4, target: 4 },
  { source: 3, target: 4 },
  { source: 3, target: 3 },
] as const)("write ids from Hive $source to $target", (generations) => {
  it("arrive with the snapshot, and follow each commit and abort without a wait", async () => {
    const scene = await withTable("cacoco", generations);
    const { source, clock, writes, seen } = scene;
    await scene.follow("db.*");
    expect(seen()).toBe("1,3,5");
    expect(await differences(scene)).toEqual([]);
    writes[3]!.commit();
    writes[5]!.abort();
    await clock.runUntil(() => seen() === "1,3-5", 5_000);
    const [write] = source.writes.play(t, "o");
    await clock.complete(clock.delay(5_000));
    expect(seen()).toBe("1,3-5");
    write!.commit();
    await clock.complete(clock.delay(5_000));
    expect(seen()).toBe("1,3-5,7");
    expect(scene.problems()).toEqual([]);
    expect(live(scene.target).filter(({ isOpen }) => isOpen)).toEqual([]);
  });

  it("follow a rename, and a drop and a create, whether or not the rule sees the time between", async () => {
    const scene = await withTable("ccac", generations);
    const { source, seen } = scene;
    const runner = await scene.follow("db.*");
    await source.ddl.renameTable(t, u);
    await scene.wait(runner);
    expect(seen(u)).toBe("1-2,4");
    await source.createTable({ ...t, location: `${t.location}2` });
    source.writes.play(t, "ac");
    await scene.wait(runner);
    expect(seen()).toBe("2");
    await scene.clock.complete(runner.stop());
    source.writes.dropWithData(u);
    await source.createTable(u);
    source.writes.play(u, "accc");
    await scene.sync("db.*");
    expect(seen(u)).toBe("2-4");
    expect(await differences(scene)).toEqual([]);
    expect(scene.problems()).toEqual([]);
  });

  it("leave no open transaction behind a dropped table", async () => {
    const scene = await withTable("oc", generations);
    const runner = await scene.follow("db.*");
    scene.source.writes.dropWithData(t);
    await scene.wait(runner);
    scene.target.writes.keepHouse();
    expect(live(scene.target)).toEqual([]);
    expect(await scene.store.ruleState(1).read.ownClaimKeys()).toMatchObject([{ kind: "database" }]);
  });

  it("leave none open behind a materialized view that is dropped to make way", async () => {
    const scene = await withTable("c", generations);
    const { source, target, clock } = scene;
    const view = aMaterializedView(u, t);
    await source.createTable(view);
    source.writes.play(view, "oc");
    const runner = await scene.follow("db.*");
    expect(live(target).filter(({ isOpen }) => isOpen)).toHaveLength(1);
    await clock.complete(runner.stop());
    source.writes.dropWithData(view);
    source.writes.dropWithData(t);
    // So that the table's visit comes first.
    vi.spyOn(target, "getTables").mockImplementation(async (db, names) => {
      if (names.includes("u")) await clock.delay(1_000);
      return Object.getPrototypeOf(target).getTables.call(target, db, names);
    });
    await scene.sync("db.*");
    expect([await differences(scene), live(target).filter(({ isOpen }) => isOpen)]).toEqual([[], []]);
  });
});

describe("write ids", () => {
  it.each(["in the snapshot", "renamed"])("of a partitioned table that is %s hold a wait up", async (how) => {
    const scene = await newScene("db");
    const { source, target, clock } = scene;
    const [first, second] = ["p", "q"].map((name) =>
      aPartitionedTable("db", name, { tableType: t.tableType, parameters: t.parameters }),
    );
    await source.createTable(first);
    await source.addPartitions(first, [aPartition(first, "1")]);
    source.writes.play(first, "cc");
    slowDown(clock, source, "getWriteIds", 3_000);
    const runner = await scene.follow("db.*");
    if (how === "renamed") {
      await source.ddl.renameTable(first, second);
      await scene.wait(runner);
    }
    expect(target.writes.seen(how === "renamed" ? second : first)).toBe("1-2");
  });

  it("of a dropped table are hidden before the next one of its name is created", async () => {
    const scene = await withTable("ccc");
    const { source, target, seen } = scene;
    const runner = await scene.follow("db.*");
    source.writes.dropWithData(t);
    await scene.wait(runner);
    const create = target.createTable.bind(target);
    const seenAtCreate: string[] = [];
    target.createTable = (table) => create(table).then(() => void seenAtCreate.push(seen()));
    await source.createTable(t);
    const [write] = source.writes.play(t, "o");
    await scene.wait(runner);
    expect(seenAtCreate).toEqual([""]);
    write!.commit();
    await scene.wait(runner);
    expect([seen(), scene.problems()]).toEqual(["1", []]);
  });

  it("let the target forget an abort once the source has, which no event tells", async () => {
    const scene = await withTable("cac");
    await scene.follow("db.*");
    scene.source.writes.cleanAborts();
    scene.source.writes.keepHouse();
    await scene.clock.runUntil(() => scene.seen() === "1-3", 130_000);
    await scene.clock.complete(scene.clock.delay(1_000));
    scene.target.writes.keepHouse();
    expect([scene.seen(), live(scene.target)]).toEqual(["1-3", []]);
  });

  it("on Hive 3.1 keep an abort that the source has forgotten, and with it the table", async () => {
    const scene = await withTable("cac", { source: 3, target: 3 });
    const runner = await scene.follow("db.*");
    const calls = countCalls(scene.target);
    scene.source.writes.cleanAborts();
    scene.source.writes.keepHouse();
    scene.source.writes.play(t, "c");
    await scene.wait(runner);
    expect([scene.seen(), await differences(scene)]).toEqual(["1,3-4", []]);
    expect(calls).not.toContain("dropTable");
  });

  it("keep the target's transactions ahead of the source's, and clear of those that name its folders", async () => {
    const scene = await withTable("cac");
    const { source, target } = scene;
    source.writes.skipTransactions(450_000);
    const runner = await scene.follow("db.*");
    const [pinned] = live(target);
    expect(pinned!.id).toBeGreaterThan(source.hive.transactions.highest);
    source.writes.skipTransactions(pinned!.id - source.hive.transactions.next - 1);
    expect(source.writes.compact(t)).toBe(pinned!.id);
    source.writes.skipTransactions(10);
    expect(await differences(scene)).toEqual(["write_ids db.t transactionCounter"]);
    await scene.wait(runner);
    target.writes.keepHouse();
    expect(live(target).map(({ id }) => id > source.hive.transactions.highest)).toEqual([true]);
    expect([scene.seen(), await differences(scene)]).toEqual(["1,3", []]);
  });

  it("stay when the source's table vanishes unlogged and -max_drops keeps its copy", async () => {
    const scene = await withTable("ccc");
    const runner = await scene.follow("db.*", "-max_drops 0");
    scene.source.hive.tables.clear();
    scene.source.hive.transactions.names.clear();
    await scene.wait(runner);
    expect([scene.seen(), scene.problems()]).toEqual(["1-3", ["too_many_drops db.t"]]);
  });

  it("that a dropped table has left on the source are not taken for its copy's", async () => {
    const scene = await withTable("cac");
    const { source, seen } = scene;
    const runner = await scene.follow("db.*");
    const read = source.getWriteIds.bind(source);
    vi.spyOn(source, "getWriteIds").mockImplementationOnce(async (tables) => {
      // With no event, as when the log has expired.
      const stored = source.hive.tables.get("db.t");
      stored.table = { ...stored.table, createTime: stored.table.createTime + 1, parameters: {} };
      return (await read(tables)).map(({ high }) => ({ high, open: [], aborted: [] }));
    });
    const shown = new Set();
    source.writes.play(t, "c");
    await scene.clock.runUntil(() => !shown.add(seen()), 5_000);
    await scene.wait(runner);
    expect([...shown]).toEqual(["1,3"]);
  });

  it("are in the dry run, in a comparison and in a repair", async () => {
    const scene = await withTable("cac");
    expect(await scene.plan("db.*")).toEqual(["create db", "create db.t", "create db.t"]);
    const runner = await scene.follow("db.*");
    scene.target.hive.transactions.names.clear();
    expect(await differences(scene)).toEqual(["write_ids db.t writeIds"]);
    const { steps } = await scene.dryRun("db.*", "", true);
    expect(steps).toMatchObject([{ action: "alter", kind: "write_ids", writes: ["alter-write-ids db.t"] }]);
    await scene.repair(runner);
    expect([scene.seen(), await differences(scene)]).toEqual(["1,3", []]);
  });

  it("are left out, with a warning, under -write_ids off, and follow when that is removed", async () => {
    const scene = await withTable("cc");
    const calls = [countCalls(scene.source), countCalls(scene.target)];
    await scene.sync("db.*", "-write_ids off");
    expect([scene.seen(), scene.problems(), aboutIds(calls.flat())]).toEqual([
      "",
      ["transactional db.t"],
      [],
    ]);
    await scene.sync("db.*");
    expect([scene.seen(), scene.problems()]).toEqual(["1-2", []]);
    scene.source.writes.play(t, "c");
    await scene.sync("db.*", "-write_ids off");
    expect([scene.seen(), scene.problems()]).toEqual(["1-2", ["transactional db.t"]]);
    expect(scene.store.committed(1).progress?.snapshots).toBe(1);
  });

  it.each(["source", "target"] as const)("give a warning with Hive 2.3 as the %s", async (side) => {
    const scene = await withTable("c");
    const { describe } = scene[side];
    scene[side].describe = async () => ({ ...(await describe.call(scene[side])), generation: 2 as any });
    const calls = countCalls(scene[side]);
    const status = await scene.sync("db.*");
    expect([status.inSync, scene.problems(), aboutIds(calls)]).toEqual([true, ["transactional db.t"], []]);
  });

  it.each([
    ["target", "allocateWriteIds", "refused"],
    ["source", "getWriteIds", "unreadable"],
  ] as const)("that the %s refuses block nothing else", async (side, method, cause) => {
    const scene = await withTable("c");
    await scene.source.createTable(u);
    scene.source.writes.play(u, "c");
    const refusing: any = scene[side];
    const original = refusing[method].bind(refusing);
    refusing[method] = async (tables: any, ...rest: unknown[]) => {
      if ([tables].flat().some(({ table }) => table === "t")) throw new Refusal("MetaException", "no");
      return original(tables, ...rest);
    };
    const runner = await scene.follow("db.*");
    expect(scene.store.committed(1).problems).toMatchObject([{ kind: "write_ids", name: "db.t", cause }]);
    expect([await scene.target.listTables("db"), scene.seen(), scene.seen(u)]).toEqual([["t", "u"], "", "1"]);
    refusing[method] = original;
    await scene.clock.runUntil(() => scene.seen() === "1", 120_000);
    await scene.wait(runner);
    expect(scene.problems()).toEqual([]);
  });
});

describe("a table that somebody has written to on the target", () => {
  it("is left alone, though the source reaches the same id, until -write_ids overwrite", async () => {
    const scene = await withTable("cc");
    await scene.sync("db.*");
    scene.target.writes.play(t, "c");
    scene.source.writes.play(t, "c");
    await scene.sync("db.*", "-overwrite");
    expect(scene.problems()).toEqual(["written_on_target db.t"]);
    scene.source.writes.play(t, "ac");
    await scene.sync("db.*");
    expect([scene.seen(), await scene.plan("db.*")]).toEqual(["1-3", ["blocked db.t"]]);
    await scene.sync("db.*", "-write_ids overwrite");
    scene.source.writes.play(t, "c");
    await scene.sync("db.*");
    expect([scene.seen(), scene.problems()]).toEqual(["1-3,5-6", []]);
  });

  it("is left alone while that write is open, whatever the rule says", async () => {
    const scene = await withTable("cc");
    await scene.sync("db.*");
    const [write] = scene.target.writes.play(t, "o");
    scene.source.writes.play(t, "ccc");
    await scene.sync("db.*", "-write_ids overwrite");
    expect([scene.seen(), scene.problems()]).toEqual(["1-2", ["written_on_target db.t"]]);
    write!.commit();
  });

  it.each([
    { when: "the write slips in between the rule's calls", theirs: "c", ours: "acc", seen: "1-3" },
    { when: "an open write slips in before a jump", theirs: "o", ours: "ccc", seen: "1-2" },
  ])("is left alone if $when", async ({ theirs, ours, seen }) => {
    const scene = await withTable("cc");
    const { target } = scene;
    const runner = await scene.follow("db.*");
    const open = target.openTransactions;
    target.openTransactions = (...args) => {
      target.openTransactions = open;
      target.writes.play(t, theirs);
      return target.openTransactions(...args);
    };
    scene.source.writes.play(t, ours);
    await scene.clock.complete(scene.clock.delay(200_000));
    await scene.wait(runner);
    expect([scene.seen(), scene.problems()]).toEqual([seen, ["written_on_target db.t"]]);
  });

  it.each(["openTransactions", "allocateWriteIds"])(
    "is left alone if the target had refused %s",
    async (method) => {
      const scene = await withTable("cc");
      const runner = await scene.follow("db.*");
      const refusing = vi.spyOn(scene.target, method).mockRejectedValue(new Refusal("MetaException", "no"));
      scene.source.writes.play(t, "ac");
      await scene.wait(runner);
      refusing.mockRestore();
      scene.target.writes.play(t, "c");
      await scene.clock.complete(scene.clock.delay(200_000));
      await scene.wait(runner);
      expect([scene.seen(), scene.problems()]).toEqual(["1-3", ["written_on_target db.t"]]);
    },
  );

  describe.each(["c", "o"])("by a write %s", (write) => {
    it.each([
      ["moves", (source) => source.alterTable({ ...t, location: `${t.location}_2` })],
      ["renames", (source) => source.ddl.renameTable(t, u)],
      ["drops", (source) => source.writes.dropWithData(t)],
    ])("stays as it is when the source %s it", async (_, change) => {
      const scene = await withTable("cac");
      await scene.sync("db.*");
      const [stranger] = scene.target.writes.play(t, write);
      const before = [await scene.target.getTable(t), scene.seen()];
      await change(scene.source);
      expect(await scene.plan("db.*")).toContain("blocked db.t");
      await scene.sync("db.*");
      scene.target.writes.keepHouse();
      expect([await scene.target.getTable(t), scene.seen()]).toEqual(before);
      expect(scene.problems()).toContain("written_on_target db.t");
      if (write === "o") stranger.commit();
      await scene.sync("db.*", "-write_ids overwrite");
      expect([await differences(scene), scene.problems()]).toEqual([[], []]);
    });
  });

  it.each(["c", "o"])("by a write %s is not dropped to make way, as a materialized view", async (write) => {
    const scene = await withTable("c");
    const { source, target, clock } = scene;
    const view = aMaterializedView(u, t);
    await source.createTable(view);
    source.writes.play(view, "c");
    await scene.sync("db.*");
    const [stranger] = target.writes.play(view, write);
    source.writes.dropWithData(view);
    source.writes.dropWithData(t);
    // So that the table's visit comes first.
    vi.spyOn(target, "getTables").mockImplementation(async (db, names) => {
      if (names.includes("u")) await clock.delay(1_000);
      return Object.getPrototypeOf(target).getTables.call(target, db, names);
    });
    await scene.sync("db.*");
    expect(await target.getTable(u)).toBeDefined();
    expect(scene.problems()).toContain("written_on_target db.u");
    if (write === "o") stranger.commit();
    await scene.sync("db.*", "-write_ids overwrite");
    expect([await differences(scene), scene.problems()]).toEqual([[], []]);
  });

  it("before the rule came is extended if it fits, and otherwise needs -overwrite", async () => {
    const scene = await withTable("cac");
    const { source, target } = scene;
    await source.createTable(u);
    source.writes.play(u, "cac");
    await scene.sync("db.*", "-write_ids off");
    await scene.store
      .ruleState(1)
      .transaction(async (writer) => writer.deleteClaims(await writer.ownClaimKeys()));
    target.writes.play(t, "c");
    target.writes.play(u, "cc");
    await scene.sync("db.*");
    expect([scene.seen(), scene.seen(u), scene.problems()]).toEqual([
      "1,3",
      "1-2",
      ["written_on_target db.u"],
    ]);
    await scene.sync("db.*", "-overwrite");
    expect([scene.seen(u), scene.problems()]).toEqual(["1,3", []]);
  });
});

describe("the cost of write ids", () => {
  it("is nothing for a catalog without transactional tables, whatever other tables commit", async () => {
    const scene = await newScene("db", "other");
    await scene.source.createTable(aTable("db", "plain"));
    const calls = [countCalls(scene.source), countCalls(scene.target)];
    const runner = await scene.follow("db.*");
    const { position } = scene.store.committed(1).progress!;
    scene.source.writes.play(acid("t", "other"), "cac");
    await scene.source.dropTable({ db: "db", table: "plain" });
    await scene.repair(runner);
    await scene.wait(runner);
    expect(aboutIds(calls.flat())).toEqual([]);
    expect(scene.store.committed(1).progress!.position).toBe(position + 1);
  });

  it("is two reads of the source a minute for 300 idle tables", async () => {
    const scene = await newScene("db");
    for (let index = 0; index < 300; index++) {
      await scene.source.createTable(acid(`t${index}`));
      scene.source.writes.play(acid(`t${index}`), "cac");
    }
    await scene.follow("db.*");
    const calls = [countCalls(scene.source), countCalls(scene.target)];
    await scene.clock.complete(scene.clock.delay(600_000));
    expect(calls.map((each) => aboutIds(each).length)).toEqual([20, 0]);
  });
});

it.each([4, 3])("a table that is made again elsewhere never has the old ids on Hive %i", async (hive) => {
  const { source, target, follow, wait, seen } = await withTable("ccc", { source: hive, target: hive });
  const runner = await follow("db.*");
  const moved = { ...t, location: `${t.location}_2` };
  const atNewPlace = [];
  for (const method of ["createTable", "alterTable"]) {
    const write = target[method].bind(target);
    target[method] = (...args) => write(...args).then(() => void atNewPlace.push(seen()));
  }
  source.writes.dropWithData(t);
  await source.createTable(moved);
  await wait(runner);
  expect(atNewPlace.length).toBeGreaterThan(0);
  expect(new Set(atNewPlace.map(String))).toEqual(new Set([""]));
});

it("a copy that cannot be replaced does not get the ids of the next table of its name", async () => {
  const { source, target, follow, wait, seen, clock } = await withTable("cac");
  const runner = await follow("db.*");
  const drop = vi.spyOn(target, "dropTable").mockRejectedValue(new Refusal("MetaException", "not now"));
  const next = { ...t, location: `${t.location}_2` };
  source.writes.dropWithData(t);
  await source.createTable(next);
  source.writes.play(next, "cccc");
  await wait(runner);
  expect(seen()).toBe("1,3");
  drop.mockRestore();
  await clock.advance(61_000);
  expect([seen(), (await target.getTable(t))?.location]).toEqual(["1-4", expect.stringMatching(/_2$/)]);
});

it("the ids that a late create inherits do not pass for somebody else's", async () => {
  const { source, target, follow, clock, problems } = await newScene("db");
  await follow("db.*");
  const create = target.createTable.bind(target);
  vi.spyOn(target, "createTable").mockImplementationOnce(async (table) => {
    clock.setTimeout(() => create(table), 40_000);
    throw new NoAnswer("cut", { sent: true });
  });
  await source.createTable(t);
  source.writes.play(t, "cc");
  await clock.advance(20_000);
  expect(target.writes.seen(t)).toBe("1-2");
  await source.dropTable(t);
  await clock.advance(120_000);
  expect([await target.listTables("db"), problems()]).toEqual([[], []]);
});
