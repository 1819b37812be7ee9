/** What restores have put on each metastore. Every rule with that target respects it, so it is filed under no rule. */
import { sql } from "kysely";
import type { TableName } from "../../model/entities.ts";
import type { Restored } from "../../model/history.ts";
import { distinctKeys } from "../../model/key-map.ts";
import { CHILD_KINDS } from "../../model/kinds.ts";
import { type EntityKey, objectOf } from "../../model/names.ts";
import { keyText, part, startsWith } from "../rule/keys.ts";
import type { RuleSession } from "../rule/tallies.ts";
import { batchesOf, insertAll } from "../sql/batches.ts";
import { fromJson } from "../sql/database.ts";

const textsOf = (targetId: string, keys: readonly EntityKey[]): string[] =>
  distinctKeys(keys).map((key) => part(targetId) + keyText(key));

/** Most targets have none, and their batches then need no keys. */
async function hasAny({ db }: RuleSession, targetId: string): Promise<boolean> {
  const first = sql`select 1 from restored where ${startsWith("key", part(targetId))} limit 1`;
  return (await first.execute(db)).rows.length > 0;
}

export async function getRestored(
  { db, phrases, isFormat1 }: RuleSession,
  targetId: string,
  keys: readonly EntityKey[],
): Promise<Restored[]> {
  if (isFormat1) return [];
  const found: Restored[] = [];
  for (const batch of batchesOf(textsOf(targetId, keys))) {
    const rows = await db.selectFrom("restored").selectAll().where(phrases.among("key", batch)).execute();
    for (const { body, unfinished } of rows)
      found.push({ ...fromJson<Restored>(body), ...(unfinished !== null && { unfinished }) });
  }
  return found;
}

export async function listRestored(
  { db }: RuleSession,
  targetId: string,
  after: EntityKey | undefined,
  limit: number,
): Promise<Restored[]> {
  const range = startsWith("key", part(targetId), after && part(targetId) + keyText(after));
  const rows = await db
    .selectFrom("restored")
    .select("body")
    .where(range)
    .orderBy("key")
    .limit(limit)
    .execute();
  return rows.map(({ body }) => fromJson<Restored>(body));
}

/** Whether any rule has put something on that metastore, and so might drop what a restore puts there. */
export async function isTargetOfRule({ db }: RuleSession, targetId: string): Promise<boolean> {
  const first = sql`select 1 from claims where ${startsWith("key", part(targetId))} limit 1`;
  return (await first.execute(db)).rows.length > 0;
}

export async function putRestored(session: RuleSession, targetId: string, all: readonly Restored[]) {
  await insertAll(
    session,
    "restored",
    { key: "text", object: "text", unfinished: "text", body: "text" },
    all.map(({ unfinished = null, ...restored }) => [
      part(targetId) + keyText(restored.key),
      keyText(objectOf(restored.key)),
      unfinished,
      JSON.stringify(restored),
    ]),
    "on conflict (key) do update set unfinished = excluded.unfinished, body = excluded.body",
  );
}

export async function finishRestored(
  { db, phrases }: RuleSession,
  restoreId: string,
  { except, forget }: { readonly except: readonly EntityKey[]; readonly forget: boolean },
): Promise<void> {
  const finished = sql`unfinished = ${restoreId} and not ${phrases.among("object", except.map(keyText))}`;
  const change = forget ? sql`delete from restored` : sql`update restored set unfinished = null`;
  await sql`${change} where ${finished}`.execute(db);
}

export async function deleteRestored(session: RuleSession, targetId: string, keys: readonly EntityKey[]) {
  const { db, phrases } = session;
  if (!(await hasAny(session, targetId))) return;
  for (const batch of batchesOf(textsOf(targetId, keys)))
    await db.deleteFrom("restored").where(phrases.among("key", batch)).execute();
}

export async function deleteRestoredWithin(session: RuleSession, targetId: string, { db, table }: TableName) {
  if (!(await hasAny(session, targetId))) return;
  for (const kind of CHILD_KINDS) {
    const prefix = [targetId, kind, db, table].map((each) => part(each)).join("");
    await session.db.deleteFrom("restored").where(startsWith("key", prefix)).execute();
  }
}
