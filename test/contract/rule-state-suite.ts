/** What every implementation of the RuleState port must do. */
import { afterAll, beforeAll, beforeEach, describe, expect, it } from "vitest";
import {
  constraintKey,
  databaseKey,
  type EntityKey,
  functionKey,
  keyId,
  partitionKey,
  tableKey,
} from "../../src/model/names.ts";
import type { Progress, ReadRequest, Row } from "../../src/model/rows.ts";
import type {
  RowFilter,
  RowWrite,
  RuleState,
  Settlement,
  StoredProblem,
} from "../../src/state/rule-state.ts";
import { seenFilesOf } from "../../src/state/seen-files.ts";
import {
  aDatabase,
  aForeignKey,
  aFunction,
  aLayout,
  aPartition,
  aPartitionedTable,
  columns,
} from "../support/builders.ts";

export interface RuleStatesUnderTest {
  /** Each call gives the state of a new rule in the same store. */
  newRule(): Promise<RuleState> | RuleState;
  close?(): Promise<unknown>;
}

export const at = (position: number, time = position * 1000) => ({ position, time });
export const sorted = (keys: readonly EntityKey[]) => keys.map(keyId).sort();

export function partitionWrite(
  table: string,
  day: string,
  position = 1,
  layout = aLayout(),
  db = "d",
): RowWrite {
  const partition = aPartition(aPartitionedTable(db, table), day, { layout });
  const desired = { kind: "partition", partition, statistics: [] } as const;
  return { key: partitionKey({ db, table }, partition.name), desired, status: "dirty", since: at(position) };
}

export function tableWrite(table: string, position = 1, db = "d"): RowWrite {
  const desired = {
    kind: "table",
    table: aPartitionedTable(db, table),
    statistics: [],
    warnings: [],
  } as const;
  return { key: tableKey({ db, table }), desired, status: "dirty", since: at(position) };
}

export function foreignKeyWrite(
  table: string,
  name: string,
  parent: string,
  position = 1,
  db = "d",
): RowWrite {
  const desired = { kind: "constraint", constraint: aForeignKey(name, { db, table: parent }) } as const;
  return { key: constraintKey({ db, table }, name), desired, status: "dirty", since: at(position) };
}

export function databaseWrite(db: string, position = 1): RowWrite {
  const desired = { kind: "database", database: aDatabase(db) } as const;
  return { key: databaseKey(db), desired, status: "dirty", since: at(position) };
}

export function functionWrite(name: string, position = 1, db = "d"): RowWrite {
  const desired = { kind: "function", function: aFunction(db, name) } as const;
  return { key: functionKey(db, name), desired, status: "dirty", since: at(position) };
}

export function aProblem(key: EntityKey, overrides: Partial<StoredProblem> = {}): StoredProblem {
  const problem = { name: key.table, cause: "refused", reason: "no", remedy: "mend it", since: 1 };
  return { key, kind: key.kind, severity: "blocked", ...problem, ...overrides };
}

export function aRead(table: string, position: number, overrides: Partial<ReadRequest> = {}): ReadRequest {
  return { key: { kind: "table", db: "d", table, name: "" }, since: at(position), bulk: false, ...overrides };
}

export const SOME_PROGRESS: Progress = {
  revision: 4,
  position: 5,
  horizonEventId: 0,
  snapshots: 1,
  cursor: { eventId: 9, fingerprints: ["a"] },
  totals: { eventsFetched: 3, eventsUnknown: 0, eventsUndecodable: 0, logGaps: 0, entitiesApplied: 2 },
};

/** Too long for an index of PostgreSQL even when compressed, or holding what SQL and our keys cannot. */
const LONG = Array.from({ length: 3000 }, (_, i) => String.fromCodePoint(0x4e00 + ((i * 7919) % 20000))).join(
  "",
);
const ODD_NAMES = [
  `${LONG}a`,
  `${LONG}b`,
  LONG.slice(0, 128),
  "a\x1fb",
  "\x1e",
  "😀'\"\\%_{},",
  "\ud800",
  "\ud801",
  "NULL",
];

export function describeRuleState(
  name: string,
  open: () => Promise<RuleStatesUnderTest> | RuleStatesUnderTest,
) {
  describe(`a rule's state in ${name}`, { timeout: 120_000 }, () => {
    let store: RuleStatesUnderTest;
    let state: RuleState;

    beforeAll(async () => {
      store = await open();
    }, 180_000);
    afterAll(async () => void (await store?.close?.()));
    beforeEach(async () => {
      state = await store.newRule();
    });

    const write = (...rows: RowWrite[]) => state.transaction((tx) => tx.writeRows(rows));
    const row = async ({ key }: { key: EntityKey }): Promise<Row> => (await state.read.getRows([key]))[0]!;
    const settle = async (writes: RowWrite[], status: Settlement["status"], retryAt?: number) => {
      const rows = await state.read.getRows(writes.map((each) => each.key));
      await state.transaction((tx) => tx.settleRows({ rows, status, retryAt, loadedAt: at(50) }));
    };

    it("starts empty", async () => {
      expect(await state.read.progress()).toBeUndefined();
      expect(await state.read.backlog()).toEqual({
        rows: 0,
        reads: 0,
        bulkReads: 0,
        blocked: 0,
        deferred: 0,
        warnings: 0,
      });
      expect(await state.read.dueObjects(0, undefined, 10)).toEqual([]);
      expect(await state.read.getRows([])).toEqual([]);
    });

    it("gets the few rows that are stored among many that are not", async () => {
      const tables = ["t", "t_", "T", "é".repeat(200), ...Array.from({ length: 30 }, (_, i) => `t${i}`)];
      const all = tables.flatMap((table) =>
        Array.from({ length: 40 }, (_, day) => partitionWrite(table, `${day}`)),
      );
      const stored = [all[39]!, all[3 * 40]!, all.at(-1)!, partitionWrite("alone", "1")];
      const names = (rows: readonly { key: EntityKey }[]) =>
        rows.map(({ key }) => `${key.table}/${key.name}`).sort();
      const keys = [...all, ...stored].map(({ key }) => key);
      await state.transaction(async (tx) => {
        expect(await tx.getRows(keys)).toEqual([]);
        await tx.writeRows(stored);
        expect(names(await tx.getRows(keys))).toEqual(names(stored));
      });
      expect(names(await state.read.getRows(keys))).toEqual(names(stored));
    });

    it("gives a row in a page just as by its key, with no two of its fields mixed up", async () => {
      const renamedTo = { db: "d", table: "u" };
      const gone = { ...partitionWrite("t", "x".repeat(300)), desired: null, renamedTo, changedAt: 77 };
      const writes = [gone, partitionWrite("t", "1")].map((each) => ({
        ...each,
        since: { position: 5, time: 66 },
      }));
      for (let version = 1; version <= 3; version++) await write(...writes);
      await settle(writes, "blocked", 88);
      const page = await state.read.findRows({ kinds: ["partition"], statuses: ["blocked"] }, 10);
      expect(page).toHaveLength(2);
      expect(page).toContainEqual(await row(writes[1]!));
      expect(page).toContainEqual({
        ...gone,
        status: "blocked",
        version: 3,
        attempts: 1,
        retryAt: 88,
        since: { position: 5, time: 66 },
      });
    });

    it("finds a transaction's own rows after it has counted them", async () => {
      await state.transaction(async (tx) => {
        await tx.writeRows([partitionWrite("t", "1")]);
        expect(await tx.countRows({})).toBe(1);
        expect(await tx.findRows({})).toHaveLength(1);
      });
    });

    it("keeps all of a transaction or nothing, and sees its own writes meanwhile", async () => {
      const failing = state.transaction(async (tx) => {
        await tx.saveProgress(SOME_PROGRESS);
        await tx.writeRows([partitionWrite("t", "1")]);
        expect(await tx.findRows({})).toMatchObject([{ desired: partitionWrite("t", "1").desired }]);
        expect(await tx.backlog()).toMatchObject({ rows: 1 });
        throw new RangeError("given up");
      });
      await expect(failing).rejects.toThrow(RangeError);
      expect(await state.read.progress()).toBeUndefined();
      expect(await state.read.countRows({})).toBe(0);

      expect(await state.transaction((tx) => tx.saveProgress(SOME_PROGRESS).then(() => 7))).toBe(7);
      expect(await state.read.progress()).toEqual(SOME_PROGRESS);
    });

    it("refuses two writes to one row in one call", async () => {
      await expect(write(tableWrite("t"), tableWrite("t"))).rejects.toThrow("two writes to one row");
      expect(await state.read.countRows({})).toBe(0);
    });

    it("runs transactions one at a time", async () => {
      const increment = () =>
        state.transaction(async (tx) =>
          tx.saveProgress({ ...SOME_PROGRESS, position: ((await tx.progress())?.position ?? 0) + 1 }),
        );
      await Promise.all(Array.from({ length: 20 }, increment));
      expect(await state.read.progress()).toMatchObject({ position: 20 });
    });

    it("gives rows back as they were written, with one object for equal layouts", async () => {
      const other = aLayout({ columns: columns("x") });
      const writes = [partitionWrite("t", "1"), partitionWrite("u", "2"), partitionWrite("t", "3", 1, other)];
      await write(...writes, tableWrite("t"));
      expect(await row(writes[2]!)).toEqual({ ...writes[2], version: 1, attempts: 0, retryAt: null });
      const rows = await state.read.findRows({ kinds: ["partition"] });
      expect(new Set(rows.map((each: any) => each.desired.partition.layout)).size).toBe(2);
    });

    it("holds any name and any text", async () => {
      const writes = ODD_NAMES.flatMap((odd) => [
        databaseWrite(odd),
        functionWrite(odd, 1, odd),
        {
          ...partitionWrite(odd, "\0", 1, aLayout({ parameters: { [odd]: "\0" } }), odd),
          key: partitionKey({ db: odd, table: odd }, odd),
        },
        foreignKeyWrite(odd, odd, odd, 1, odd),
      ]);
      await write(...writes);
      for (const each of writes) expect(await row(each)).toMatchObject(each);
      expect(await state.read.dueObjects(0, undefined, 100)).toHaveLength(ODD_NAMES.length * 3);
      for (const odd of ODD_NAMES) {
        const key = constraintKey({ db: odd, table: odd }, odd);
        expect(await state.read.dueObjects(0, undefined, 100)).toContainEqual(tableKey(key));
        expect(await state.read.countRows({ db: odd })).toBe(4);
        expect(await state.read.findKeys({ parent: `${odd}.${odd}` })).toEqual([key]);
        expect(await state.read.findKeys({ kinds: ["constraint"], names: [odd] })).toEqual([key]);
        await state.transaction(async (tx) => {
          await tx.putReads([aRead(odd, 1)]);
          await tx.putClaim(`${odd}${state.ruleId}`, { key, state: "adopted" });
          await tx.replaceProblems("target", [key], [aProblem(key, { reason: "\0" })]);
        });
        expect(await state.read.getReads([aRead(odd, 1).key])).toEqual([aRead(odd, 1)]);
        expect(await state.read.getClaims(`${odd}${state.ruleId}`, [key])).toMatchObject([{ key }]);
      }
    });

    it("keeps the oldest unapplied change of a row, and forgets it once the row is clean", async () => {
      await write(tableWrite("t", 3));
      await write(tableWrite("t", 5));
      expect(await row(tableWrite("t"))).toMatchObject({ version: 2, since: at(3) });
      await settle([tableWrite("t")], "blocked", 99.5);
      await settle([tableWrite("t")], "blocked", 99.5);
      expect(await row(tableWrite("t"))).toMatchObject({ version: 2, attempts: 2, retryAt: 99.5 });
      await state.transaction((tx) => tx.markRows({}, { status: "dirty", since: at(6) }));
      expect(await row(tableWrite("t"))).toMatchObject({ version: 3, since: at(3), retryAt: null });
      await settle([tableWrite("t")], "clean");
      await write(tableWrite("t", 8));
      expect(await row(tableWrite("t"))).toMatchObject({ version: 4, since: at(8), attempts: 0 });
    });

    it.each(["clean", "gone"] as const)(
      "does not settle as %s a row that has changed since",
      async (status) => {
        await write(tableWrite("t", 1), tableWrite("u", 1));
        const rows = await state.read.findRows({});
        await write(tableWrite("t", 7));
        await state.transaction((tx) => tx.settleRows({ rows, status, loadedAt: at(6) }));
        expect(await state.read.findRows({ dueAt: 0 })).toMatchObject([
          { key: { table: "t" }, since: at(6) },
        ]);
        expect(await state.read.countRows({})).toBe(status === "gone" ? 1 : 2);
      },
    );

    it("filters by every part", async () => {
      const all = {
        d: databaseWrite("d"),
        f: functionWrite("f"),
        t: tableWrite("t"),
        p: partitionWrite("t", "1"),
        fk: foreignKeyWrite("t2", "fk", "t"),
        gone: { ...tableWrite("t", 1, "d2"), desired: null, status: "unconfirmed" } as const,
      };
      await write(...Object.values(all));
      await settle([all.d], "clean");
      await settle([all.t], "blocked", 100);
      const cases: [RowFilter, (keyof typeof all)[]][] = [
        [{ db: "d" }, ["d", "f", "t", "p", "fk"]],
        [{ db: "d", table: "t" }, ["t", "p"]],
        [{ db: "d", table: "t", names: ["day=1", "day=2"] }, ["p"]],
        [{ kinds: ["table"] }, ["t", "gone"]],
        [{ kinds: ["constraint"], names: ["fk"] }, ["fk"]],
        [{ kinds: ["constraint"], names: ["fk"], db: "d2" }, []],
        [{ parent: "d.t" }, ["fk"]],
        [{ statuses: ["clean", "unconfirmed"] }, ["d", "gone"]],
        [{ present: false }, ["gone"]],
        [{ dueAt: 99 }, ["f", "p", "fk"]],
        [{ dueAt: 100, db: "d", table: "t" }, ["t", "p"]],
        [{ kinds: [] }, []],
        [{ statuses: [] }, []],
        [{ db: "d", table: "t", names: [] }, []],
      ];
      for (const [filter, names] of cases) {
        const expected = sorted(names.map((each) => all[each].key));
        const label = JSON.stringify(filter);
        expect(sorted(await state.read.findKeys(filter)), label).toEqual(expected);
        expect(sorted((await state.read.findRows(filter, 9)).map((each) => each.key)), label).toEqual(
          expected,
        );
        expect(await state.read.countRows(filter), label).toBe(expected.length);
      }
    });

    it("handles more rows than fit in one statement, and marks each once", async () => {
      const writes = Array.from({ length: 2500 }, (_, i) => partitionWrite("t", String(i), 2500 - i));
      await write(...writes);
      const oldest = await state.read.findRows({ db: "d", table: "t", kinds: ["partition"], dueAt: 0 }, 3);
      expect(oldest.map((each) => each.since.position).sort()).toEqual([1, 2, 3]);
      await settle(writes, "waiting");
      await state.transaction(async (tx) => {
        await tx.markRows({ statuses: ["waiting", "skipped"] }, { status: "skipped", since: at(3000) });
        await tx.markRows(
          { statuses: ["skipped"] },
          { status: "unconfirmed", since: at(3001), remove: true },
        );
      });
      const rows = await state.read.findRows({ statuses: ["unconfirmed"] });
      expect(rows.filter((each) => each.version === 3 && each.desired === null)).toHaveLength(2500);
      await state.transaction((tx) => tx.deleteRows({ db: "d" }));
      expect(await state.read.backlog()).toMatchObject({ rows: 0, oldestRow: undefined });
    });

    it("pages through the objects that are due, each once", async () => {
      const tables = ["a", "b", "c", "later", "clean"].map((each) => tableWrite(each));
      const members = [partitionWrite("a", "1"), partitionWrite("p", "1"), foreignKeyWrite("k", "fk", "a")];
      await write(databaseWrite("d"), functionWrite("f"), functionWrite("g"), ...tables, ...members);
      await settle([tableWrite("c")], "blocked", 10);
      await settle([tableWrite("later")], "blocked", 11);
      await settle([tableWrite("clean")], "clean");
      const seen: EntityKey[] = [];
      for (let page = await state.read.dueObjects(10, undefined, 2); page.length > 0; ) {
        expect(page.length).toBeLessThanOrEqual(2);
        seen.push(...page);
        page = await state.read.dueObjects(10, page.at(-1), 2);
      }
      const due = [
        databaseWrite("d"),
        functionWrite("f"),
        functionWrite("g"),
        ...[..."abcpk"].map((each) => tableWrite(each)),
      ];
      expect(sorted(seen)).toEqual(sorted(due.map((each) => each.key)));
    });

    it("reports the least position and the least time of the backlog, which may be two rows'", async () => {
      await write(
        { ...tableWrite("a"), since: at(2, 900) },
        { ...tableWrite("b"), since: at(3, 800) },
        tableWrite("c", 0),
      );
      await settle([tableWrite("c")], "blocked", 0);
      await state.transaction((tx) =>
        tx.putReads([aRead("a", 1, { retryAt: 5 }), aRead("b", 4, { bulk: true }), aRead("c", 6)]),
      );
      expect(await state.read.backlog()).toMatchObject({
        rows: 2,
        oldestRow: at(2, 800),
        reads: 2,
        oldestRead: at(4),
        bulkReads: 1,
      });
    });

    it("serves live reads before bulk ones, then by position and key", async () => {
      const reads = [
        aRead("z", 2),
        aRead("a", 3, { retryAt: 5 }),
        aRead("b", 3),
        aRead("c", 1, { bulk: true }),
      ];
      await state.transaction(async (tx) => {
        await tx.putReads([aRead("c", 9), aRead("late", 1, { retryAt: 6 }), aRead("deleted", 1)]);
        await tx.putReads(reads.toReversed());
        await tx.deleteReads([aRead("deleted", 1).key]);
      });
      expect(await state.read.dueReads(5, 10)).toEqual(reads);
      expect(await state.read.dueReads(5, 1)).toEqual([reads[0]]);
    });

    it("finds the reads that the history lacks, without those of a snapshot", async () => {
      const lacking = [aRead("refused", 1, { retryAt: 5 }), aRead("renamed", 2, { unreadFrom: 7 })];
      const found = await state.transaction(async (tx) => {
        await tx.putReads([...lacking, aRead("usual", 3), aRead("bulk", 4, { bulk: true })]);
        return tx.lackingReads();
      });
      expect(found.toSorted((a, b) => a.since.position - b.since.position)).toEqual(lacking);
    });

    it("keeps the age of what stays deferred, whatever it waits for", async () => {
      const { key } = tableWrite("t");
      const defer = async (position: number, cause = "files_missing") => {
        const problem = aProblem(key, { severity: "deferred", cause, position });
        await state.transaction((tx) => tx.replaceProblems("target", [key], [problem]));
        return (await state.read.backlog()).oldestDeferred?.position;
      };
      expect([await defer(5), await defer(9, "files_unchecked"), await defer(3)]).toEqual([5, 5, 3]);
      await state.transaction((tx) => tx.replaceProblems("target", [key], []));
      expect(await defer(9)).toBe(9);
    });

    it("keeps the age of a row that waits for its table", async () => {
      await state.transaction(async (tx) => {
        await tx.writeRows([partitionWrite("t", "1", 2)]);
        await tx.markRows({ db: "d" }, { status: "waiting", since: at(5) });
        await tx.markRows({ db: "d" }, { status: "dirty", since: at(9) });
      });
      expect((await state.read.backlog()).oldestRow).toEqual(at(2));
    });

    it("keeps the problems of the two origins apart", async () => {
      const { key } = tableWrite("t");
      const warnings = [
        aProblem(key, { severity: "warning" }),
        aProblem(key, { severity: "warning", cause: "x" }),
      ];
      const fill = () =>
        state.transaction(async (tx) => {
          await tx.writeRows([tableWrite("t")]);
          await tx.putReads([aRead("t", 1)]);
          await tx.replaceProblems("source", [key], [aProblem(key)]);
          await tx.replaceProblems("target", [key], warnings);
        });
      await fill();
      await state.transaction((tx) => tx.clearReads());
      expect(await state.read.backlog()).toMatchObject({ reads: 0, blocked: 0, warnings: 2 });
      await fill();
      await state.transaction((tx) => tx.deleteRows({ db: "d" }));
      expect(await state.read.backlog()).toMatchObject({ reads: 1, blocked: 1, warnings: 0 });
    });

    it("gives a name on a target to one rule, and keeps rules' rows apart", async () => {
      const other = await store.newRule();
      const { key, desired } = tableWrite("claimed");
      const claim = (who: RuleState, target: string) =>
        who.transaction((tx) => tx.putClaim(target, { key, state: "created" }));
      await state.transaction((tx) => tx.putClaim("one", { key, state: "intended", intent: desired! }));
      expect(await claim(other, "one")).toBe(false);
      expect(await other.read.getClaims("one", [key])).toEqual([
        { key, ruleId: state.ruleId, state: "intended", intent: desired },
      ]);
      expect(await claim(state, "one")).toBe(true);
      expect(await claim(other, "two")).toBe(true);
      expect(await state.read.getClaims("one", [key])).toEqual([
        { key, ruleId: state.ruleId, state: "created" },
      ]);
      await state.transaction((tx) => tx.deleteClaims([key]));
      expect([await state.read.ownClaimKeys(), await other.read.ownClaimKeys()]).toEqual([[], [key]]);
      expect(await claim(other, "one")).toBe(true);

      await write(tableWrite("t"));
      await other.transaction((tx) => tx.deleteRows({}));
      expect([await state.read.countRows({ db: "d" }), await other.read.countRows({ db: "d" })]).toEqual([
        1, 0,
      ]);
    });

    it("keeps a table's new name with its drop, and finds it by that", async () => {
      const renamedTo = { db: "d", table: "new" };
      await write({ ...tableWrite("t"), desired: null, renamedTo });
      expect(await state.read.findRows({ parent: "d.new" })).toMatchObject([
        { key: { table: "t" }, renamedTo },
      ]);

      await write(tableWrite("t"));
      expect(await state.read.findRows({ parent: "d.new" })).toEqual([]);
      expect((await state.read.findRows({}))[0]).not.toHaveProperty("renamedTo");
    });

    it("keeps what was seen of a row's files for as long as the row", async () => {
      const [small, large] = [partitionWrite("t", ODD_NAMES[0]!, 3), tableWrite("u", 4)];
      const listingOf = (count: number) => new Map(Array.from({ length: count }, (_, i) => [`\0é/${i}`, i]));
      const seen = (count: number) => ({
        folder: "hdfs://a/t",
        listing: listingOf(count),
        at: 9,
        stamp: "s",
      });
      const files = seenFilesOf(state);
      await write(small, large);
      await files.put([
        { key: small.key, seen: seen(2) },
        { key: large.key, seen: seen(5_000) },
        { key: tableWrite("none").key, seen: seen(1) },
      ]);
      await write({ ...large, since: at(6) });

      const found = await files.get([small.key, large.key, tableWrite("none").key]);
      expect(found.values()).toHaveLength(2);
      expect(found.get(small.key)).toEqual(seen(2));
      expect(found.get(large.key)).toEqual(seen(5_000));

      await settle([small], "gone");
      await write(small);
      expect((await files.get([small.key])).get(small.key)).toBeUndefined();
    });

    it("keeps the source's folder of a partition", async () => {
      const plain = partitionWrite("t", "1");
      const desired = { ...plain.desired!, sourceFolder: "hdfs://a/t/1" };
      await write({ ...plain, desired });
      expect((await row(plain)).desired).toEqual(desired);
    });

    it("remembers open calls", async () => {
      const call = { id: "a", keys: [databaseKey("d")], recheckAt: 5 };
      await state.transaction(async (tx) => {
        await tx.putOpenCall({ id: "a", keys: [] });
        await tx.putOpenCall({ id: "b", keys: [] });
        await tx.putOpenCall(call);
        await tx.deleteOpenCall("b");
      });
      expect(await state.read.openCalls()).toEqual([call]);
    });

    it("counts an open call as backlog while it could undo a change", async () => {
      const put = (since?: { position: number; time: number }) =>
        state.transaction((tx) => tx.putOpenCall({ id: "a", keys: [], since }));
      await put({ position: 7, time: 1_800_000_000_000 });
      expect(await state.read.backlog()).toMatchObject({
        rows: 1,
        oldestRow: { position: 7, time: 1_800_000_000_000 },
      });

      await write({ ...tableWrite("t"), since: { position: 9, time: 5 } });
      expect(await state.read.backlog()).toMatchObject({ rows: 2, oldestRow: { position: 7, time: 5 } });

      await put(undefined);
      expect(await state.read.backlog()).toMatchObject({ rows: 1, oldestRow: { position: 9, time: 5 } });
    });
  });
}
