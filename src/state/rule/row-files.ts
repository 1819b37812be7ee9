/** What is known of a row's files. It is stored in the row, so it needs no cleaning up, but is read only on request. */
import type { StoredSeen } from "../../files/seen-files.ts";
import type { Awaited } from "../../model/awaited.ts";
import { distinctKeys } from "../../model/key-map.ts";
import type { EntityKey } from "../../model/names.ts";
import type { RowAwaited, RowSeen } from "../rule-state.ts";
import { runWithRows } from "../sql/batches.ts";
import { fromJson } from "../sql/database.ts";
import { entityKeyOf, ruleKey } from "./keys.ts";
import { selectByKeys } from "./row-lookups.ts";
import type { RuleSession } from "./tallies.ts";

const keyTexts = ({ ruleId }: RuleSession, keys: readonly EntityKey[]): string[] =>
  distinctKeys(keys).map((key) => ruleKey(ruleId, key));

async function setColumn(
  session: RuleSession,
  column: "seen" | "awaited",
  values: readonly (readonly [EntityKey, object | undefined])[],
): Promise<void> {
  await runWithRows(
    session,
    "with given (key, value) as (",
    ["text", "text"],
    values.map(([key, value]) => [ruleKey(session.ruleId, key), value ? JSON.stringify(value) : null]),
    `) update entities set ${column} = given.value from given where entities.key = given.key`,
  );
}

export async function getSeen(session: RuleSession, keys: readonly EntityKey[]): Promise<RowSeen[]> {
  const columns = ["key", "full_key", "seen"] as const;
  return (await selectByKeys(session, keyTexts(session, keys), columns)).map((row) => ({
    key: entityKeyOf(row.key, row.full_key),
    seen: row.seen === null ? undefined : fromJson<StoredSeen>(row.seen),
  }));
}

export const putSeen = (session: RuleSession, rows: readonly RowSeen[]): Promise<void> =>
  setColumn(
    session,
    "seen",
    rows.map(({ key, seen }) => [key, seen]),
  );

export async function getAwaited(session: RuleSession, keys: readonly EntityKey[]): Promise<RowAwaited[]> {
  const columns = ["key", "full_key", "status", "awaited"] as const;
  return (await selectByKeys(session, keyTexts(session, keys), columns)).map((row) => ({
    key: entityKeyOf(row.key, row.full_key),
    status: row.status,
    awaited: row.awaited === null ? undefined : fromJson<Awaited>(row.awaited),
  }));
}

export const putAwaited = (
  session: RuleSession,
  rows: readonly Omit<RowAwaited, "status">[],
): Promise<void> =>
  setColumn(
    session,
    "awaited",
    rows.map(({ key, awaited }) => [key, awaited]),
  );
