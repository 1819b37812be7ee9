/** Finds stored rows by their keys. */
import { sql } from "kysely";
import type { EntityKey } from "../../model/names.ts";
import { chunksOf, groupBy } from "../../runtime/batches.ts";
import { batchesOf } from "../sql/batches.ts";
import type { EntityRow } from "../sql/tables.ts";
import { siblingsPrefix, startsWith } from "./keys.ts";
import type { RuleSession } from "./tallies.ts";

const SIBLINGS_WORTH_A_LOOK = 32;
/** Each number of them is a statement of its own to prepare and keep. */
const LOOKS_AT_ONCE = 16;

export async function selectByKeys<Column extends keyof EntityRow>(
  { db, phrases }: RuleSession,
  keys: readonly string[],
  columns: readonly Column[],
): Promise<Pick<EntityRow, Column>[]> {
  const found: Pick<EntityRow, Column>[] = [];
  for (const batch of batchesOf(keys)) {
    const { rows } = await sql<Pick<EntityRow, Column>>`
      select ${sql.raw(columns.join(", "))} from entities where ${phrases.among("key", batch)}`.execute(db);
    found.push(...rows);
  }
  return found;
}

/** A snapshot asks for a table's partitions before any is stored. One look at the index tells that of them all. */
export async function possiblyStored(
  { db, ruleId }: RuleSession,
  keys: readonly EntityKey[],
): Promise<readonly EntityKey[]> {
  if (keys.length < SIBLINGS_WORTH_A_LOOK) return keys;
  const siblings = groupBy(keys, (key) => siblingsPrefix(ruleId, key));
  const many = [...siblings]
    .filter(([, each]) => each.length >= SIBLINGS_WORTH_A_LOOK)
    .map(([prefix]) => prefix);
  for (const prefixes of chunksOf(many, LOOKS_AT_ONCE)) {
    const looks = prefixes.map(
      (prefix) => sql`select cast(${prefix} as text) as prefix
        where not exists (select 1 from entities where ${startsWith("key", prefix)})`,
    );
    const empty = await sql<{ prefix: string }>`${sql.join(looks, sql` union all `)}`.execute(db);
    for (const { prefix } of empty.rows) siblings.delete(prefix);
  }
  return [...siblings.values()].flat();
}
