import type { ReadRequest } from "../../model/rows.ts";
import type { ReadKey } from "../../model/stream-events.ts";
import { batchesOf, deleteInSteps, insertAll } from "../sql/batches.ts";
import { fromJson } from "../sql/database.ts";
import { ruleKey, rulePrefix, startsWith } from "./keys.ts";
import { clearProblems } from "./problems.ts";
import { type RuleSession, readsTally, type WriteSession } from "./tallies.ts";

export async function getReads(session: RuleSession, keys: readonly ReadKey[]): Promise<ReadRequest[]> {
  const { db, phrases, ruleId } = session;
  const found: ReadRequest[] = [];
  for (const batch of batchesOf([...new Set(keys.map((key) => ruleKey(ruleId, key)))])) {
    const rows = await db.selectFrom("reads").select("body").where(phrases.among("key", batch)).execute();
    found.push(...rows.map((row) => fromJson<ReadRequest>(row.body)));
  }
  return found;
}

export async function dueReads(
  { db, ruleId }: RuleSession,
  now: number,
  limit: number,
): Promise<ReadRequest[]> {
  const rows = await db
    .selectFrom("reads")
    .select("body")
    .where("rule_id", "=", ruleId)
    .where((eb) => eb("retry_at", "is", null).or("retry_at", "<=", now))
    .orderBy("bulk")
    .orderBy("since_position")
    .orderBy("key")
    .limit(limit)
    .execute();
  return rows.map((row) => fromJson<ReadRequest>(row.body));
}

async function remove(session: WriteSession, keys: readonly string[]): Promise<void> {
  for (const batch of batchesOf(keys)) {
    const rows = await session.db
      .deleteFrom("reads")
      .where(session.phrases.among("key", batch))
      .returning(["bulk", "retry_at"])
      .execute();
    for (const row of rows) if (row.retry_at === null) session.tallies.add(readsTally(row.bulk === 1), -1);
  }
}

export async function deleteReads(session: WriteSession, keys: readonly ReadKey[]): Promise<void> {
  await remove(
    session,
    keys.map((key) => ruleKey(session.ruleId, key)),
  );
}

export async function putReads(session: WriteSession, requests: readonly ReadRequest[]): Promise<void> {
  const { ruleId } = session;
  const byKey = new Map(requests.map((request) => [ruleKey(ruleId, request.key), request]));
  await remove(session, [...byKey.keys()]);
  const rows = [...byKey].map(([key, request]) => {
    const { bulk, since, retryAt = null } = request;
    if (retryAt === null) session.tallies.add(readsTally(bulk), 1);
    const pendingFor = retryAt === null ? ruleId : null;
    return [
      key,
      ruleId,
      pendingFor,
      Number(bulk),
      since.position,
      since.time,
      retryAt,
      JSON.stringify(request),
    ];
  });
  await insertAll(
    session,
    "reads",
    {
      key: "text",
      rule_id: "bigint",
      pending_for: "bigint",
      bulk: "bigint",
      since_position: "bigint",
      since_time: "double precision",
      retry_at: "double precision",
      body: "text",
    },
    rows,
  );
}

export async function clearReads(session: WriteSession): Promise<void> {
  const { db, ruleId } = session;
  await deleteInSteps(db, "reads", "key", startsWith("key", rulePrefix(ruleId)));
  for (const [name, amount] of await session.tallies.current())
    if (name === readsTally(true) || name === readsTally(false)) session.tallies.add(name, -amount);
  await clearProblems(session, "source");
}
