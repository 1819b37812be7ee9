/** The times in which something was unread. They are kept among the versions, and so are trimmed with them. */
import { sql } from "kysely";
import type { Moment, Unread } from "../../model/history.ts";
import type { ReadRequest } from "../../model/rows.ts";
import { keyText, part, rulePrefix, startsWith } from "../rule/keys.ts";
import type { RuleSession } from "../rule/tallies.ts";
import { insertAll } from "../sql/batches.ts";
import { fromJson } from "../sql/database.ts";

/** No entity has this kind. */
const prefixOf = (ruleId: number): string => rulePrefix(ruleId) + part("unread");

export async function addUnread(session: RuleSession, all: readonly Unread[]): Promise<void> {
  const { ruleId } = session;
  await insertAll(
    session,
    "versions",
    { key: "text", rule_id: "bigint", since: "bigint", until: "bigint", body: "text" },
    all.map((each) => [
      prefixOf(ruleId) + keyText(each.key),
      ruleId,
      each.from,
      each.until,
      JSON.stringify(each),
    ]),
  );
}

/** Those that held at the moment, and have ended since. */
export async function findUnread({ db, ruleId }: RuleSession, at: Moment): Promise<Unread[]> {
  const { rows } = await sql<{ body: string }>`select body from versions
    where ${startsWith("key", prefixOf(ruleId))} and until > ${at} and since <= ${at}`.execute(db);
  return rows.map(({ body }) => fromJson<Unread>(body));
}

/** The open requests that have an `unreadFrom`, without the many that a snapshot has. */
export async function findLackingReads({ db, ruleId }: RuleSession): Promise<ReadRequest[]> {
  const { rows } = await sql<{ body: string }>`select body from reads
    where rule_id = ${ruleId} and (retry_at is not null or body like '%"unreadFrom":%')`.execute(db);
  return rows.map(({ body }) => fromJson<ReadRequest>(body));
}
