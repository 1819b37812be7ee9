import { Fault } from "../model/fault.ts";
import type { OpenCall, Progress } from "../model/rows.ts";
import { Mutex } from "../runtime/mutex.ts";
import { addActions } from "./actions.ts";
import { GroupCommit } from "./group-commit.ts";
import { addDrops } from "./history/drops.ts";
import {
  deleteRestored,
  deleteRestoredWithin,
  finishRestored,
  getRestored,
  listRestored,
  putRestored,
} from "./history/restored.ts";
import { addUnread, findLackingReads } from "./history/unread.ts";
import { addVersions } from "./history/versions.ts";
import { readBacklog } from "./rule/backlog.ts";
import { deleteClaims, getClaims, ownClaimKeys, putClaim } from "./rule/claims.ts";
import { layoutCacheOf } from "./rule/layout-cache.ts";
import { replaceProblems } from "./rule/problems.ts";
import { clearReads, deleteReads, dueReads, getReads, putReads } from "./rule/read-requests.ts";
import { getAwaited, getSeen, putAwaited, putSeen } from "./rule/row-files.ts";
import { countRows, dueObjects, findKeys, findRows, getRows } from "./rule/row-reads.ts";
import { withoutEmptyKinds } from "./rule/row-scans.ts";
import { deleteRows, markRows, settleRows, writeRows } from "./rule/row-writes.ts";
import { type RuleSession, Tallies, type WriteSession } from "./rule/tallies.ts";
import type { RowFilter, RuleState, StateReader, StateWriter } from "./rule-state.ts";
import { insertAll } from "./sql/batches.ts";
import { type Database, fromJson } from "./sql/database.ts";

/** What each write must show, so that a process that has lost its lease changes nothing. */
export interface Fence {
  readonly ruleId: number;
  /** Grows each time that the rule is taken. */
  readonly epoch: number;
  /** The host that has the lease, for the actions. */
  readonly host: string;
  assertLeased(): void;
}

export function readSession(database: Database, ruleId: number): RuleSession {
  return { db: database.reader, phrases: database.phrases, ruleId, layouts: layoutCacheOf(database) };
}

export function stateReader(session: RuleSession): StateReader {
  const { db, ruleId } = session;
  return {
    progress: async () => {
      const row = await db
        .selectFrom("progress")
        .select("body")
        .where("rule_id", "=", ruleId)
        .executeTakeFirst();
      return row && fromJson<Progress>(row.body);
    },
    backlog: () => readBacklog(session),
    getRows: (keys) => getRows(session, keys),
    findRows: (filter, limit) => findRows(session, filter, limit),
    findKeys: (filter) => findKeys(session, filter),
    countRows: (filter) => countRows(session, filter),
    dueObjects: (now, after, limit, statuses) => dueObjects(session, now, after, limit, statuses),
    getSeen: (keys) => getSeen(session, keys),
    getAwaited: (keys) => getAwaited(session, keys),
    getReads: (keys) => getReads(session, keys),
    dueReads: (now, limit) => dueReads(session, now, limit),
    lackingReads: () => findLackingReads(session),
    getClaims: (targetId, keys) => getClaims(session, targetId, keys),
    ownClaimKeys: () => ownClaimKeys(session),
    getRestored: (targetId, keys) => getRestored(session, targetId, keys),
    openCalls: async () => {
      const rows = await db.selectFrom("open_calls").select("body").where("rule_id", "=", ruleId).execute();
      return rows.map((row) => fromJson<OpenCall>(row.body));
    },
  };
}

function stateWriter(session: WriteSession, host: string, turns: Mutex): StateWriter {
  const { db, ruleId } = session;
  // A write reads what it replaces in order to keep the tallies, so two must not interleave.
  const inTurn =
    <Args extends unknown[], Result>(write: (session: WriteSession, ...args: Args) => Promise<Result>) =>
    (...args: Args): Promise<Result> =>
      turns.run(() => write(session, ...args));
  return {
    ...stateReader(session),
    backlog: inTurn(async () => {
      await session.tallies.save();
      return readBacklog(session);
    }),
    countRows: inTurn(async (_, filter) => {
      await session.tallies.save();
      return countRows(session, filter);
    }),
    findRows: inTurn(async (_, filter: RowFilter, limit?: number) =>
      findRows(session, await withoutEmptyKinds(session, filter), limit),
    ),
    writeRows: inTurn(writeRows),
    markRows: inTurn(markRows),
    settleRows: inTurn(settleRows),
    deleteRows: inTurn(deleteRows),
    putSeen: inTurn(putSeen),
    putAwaited: inTurn(putAwaited),
    putReads: inTurn(putReads),
    deleteReads: inTurn(deleteReads),
    clearReads: inTurn(clearReads),
    replaceProblems: inTurn(replaceProblems),
    putClaim: inTurn(putClaim),
    deleteClaims: inTurn(deleteClaims),
    addVersions: inTurn(addVersions),
    addUnread: inTurn(addUnread),
    addDrops: inTurn(addDrops),
    putRestored: inTurn(putRestored),
    finishRestored: inTurn(finishRestored),
    listRestored: inTurn(listRestored),
    deleteRestored: inTurn(deleteRestored),
    deleteRestoredWithin: inTurn(deleteRestoredWithin),
    addActions: inTurn((_, actions) => addActions(session, host, actions)),
    saveProgress: inTurn(async (_, progress) => {
      await insertAll(
        session,
        "progress",
        { rule_id: "bigint", body: "text" },
        [[ruleId, JSON.stringify(progress)]],
        "on conflict (rule_id) do update set body = excluded.body",
      );
    }),
    putOpenCall: inTurn(async (_, call) => {
      await insertAll(
        session,
        "open_calls",
        {
          rule_id: "bigint",
          id: "text",
          since_position: "bigint",
          since_time: "double precision",
          body: "text",
        },
        [[ruleId, call.id, call.since?.position ?? null, call.since?.time ?? null, JSON.stringify(call)]],
        `on conflict (rule_id, id) do update set body = excluded.body,
           since_position = excluded.since_position, since_time = excluded.since_time`,
      );
    }),
    deleteOpenCall: inTurn(async (_, id) => {
      await db.deleteFrom("open_calls").where("rule_id", "=", ruleId).where("id", "=", id).execute();
    }),
  };
}

export function fencedFault(ruleId: number): Fault {
  return new Fault(
    "fenced",
    `this process no longer holds rule ${ruleId}, and another replica may be running it`,
  );
}

/** Locks the lease until the transaction ends, so that nobody can take the rule in the middle of it. */
async function fence({ db, phrases }: RuleSession, { ruleId, epoch }: Fence): Promise<void> {
  const held = await db
    .selectFrom("leases")
    .select("epoch")
    .where("rule_id", "=", ruleId)
    .where("epoch", "=", epoch)
    .where("owner", "is not", null)
    .modifyEnd(phrases.forUpdate)
    .executeTakeFirst();
  if (!held) throw fencedFault(ruleId);
}

export function sqlRuleState(database: Database, lease: Fence): RuleState {
  const { ruleId } = lease;
  const transact = (work: (writer: StateWriter) => Promise<void>): Promise<void> =>
    database.writer.transaction().execute(async (db) => {
      const plain = { ...readSession(database, ruleId), db };
      const atStart = { ...plain, db: database.besideWriter ?? db };
      const session = { ...plain, tallies: new Tallies(plain, atStart) };
      const writes = new Mutex();
      await fence(atStart, lease);
      try {
        await work(stateWriter(session, lease.host, writes));
      } finally {
        // A write that is still under way must not run on after the rollback.
        await writes.run(async () => {});
      }
      await session.tallies.save();
    });
  const transactions = new GroupCommit(transact, { isEmbedded: database.exclusive });
  return {
    ruleId,
    read: stateReader(readSession(database, ruleId)),
    assertLeased: () => lease.assertLeased(),
    transaction: (work) => transactions.run(work),
  };
}
