/** Names as indexed text. A key is its parts, each ended by a separator, so that a prefix is a range. */
import { createHash } from "node:crypto";
import { type RawBuilder, type SqlBool, sql } from "kysely";
import { areSiblings, type Named } from "../../model/key-map.ts";
import { isKind } from "../../model/kinds.ts";
import type { EntityKey, EntityKind } from "../../model/names.ts";
import type { RowStatus } from "../../model/rows.ts";
import { fromJson } from "../sql/database.ts";

const END = "\x1f";
const AFTER_END = "\x20";
const DIGEST = "\x1e";
/** PostgreSQL indexes at most 2,704 bytes. The longest entry has four short parts and a long one. */
const SHORT_CHARACTERS = 128;
const LONG_CHARACTERS = 256;
// biome-ignore lint/suspicious/noControlCharactersInRegex: they would be taken for our own marks.
const UNFIT = /[\x00-\x1f\p{Cs}]/u;

export function digest(text: string): string {
  return createHash("sha256").update(text, "utf16le").digest("base64url").slice(0, 27);
}

export function part(text: string, maxCharacters = SHORT_CHARACTERS): string {
  return text.length <= maxCharacters && !UNFIT.test(text) ? text + END : DIGEST + digest(text) + END;
}

export const rulePrefix = (ruleId: number): string => ruleId + END;

const familyText = ({ kind, db, table }: Named): string => [kind, END, part(db), part(table)].join("");

export const keyText = (key: Named): string => familyText(key) + part(key.name, LONG_CHARACTERS);

/** Keys come a table at a time, so the start of the last one nearly always serves again. */
let last: { readonly ruleId: number; readonly key: Named; readonly start: string } | undefined;

/** What the `ruleKey` of each of its siblings starts with. */
export function siblingsPrefix(ruleId: number, key: Named): string {
  if (last?.ruleId !== ruleId || !areSiblings(last.key, key))
    last = { ruleId, key, start: [rulePrefix(ruleId), familyText(key)].join("") };
  return last.start;
}

export const ruleKey = (ruleId: number, key: Named): string =>
  siblingsPrefix(ruleId, key) + part(key.name, LONG_CHARACTERS);

/** Without the kind, it is the start of all lanes of that status. */
export function laneOf(ruleId: number, status: RowStatus, kind: EntityKind | ""): string {
  return rulePrefix(ruleId) + status + END + kind;
}

export const isShortened = (text: string): boolean => text.includes(DIGEST);

/** Siblings that share the strings of their key are quicker to make, and to compare. */
let lastRead: { readonly start: string; readonly key: EntityKey } | undefined;

/** The inverse of `keyText` and `ruleKey`. A shortened key needs `fullKey`. */
export function entityKeyOf(text: string, fullKey: string | null): EntityKey {
  if (fullKey !== null) return fromJson(fullKey);
  const start = text.slice(0, text.lastIndexOf(END, text.length - 2) + 1);
  if (lastRead?.start !== start) {
    const [kind = "", db = "", table = ""] = start.split(END).slice(-4);
    if (!isKind(kind)) throw new Error(`the stored key ${JSON.stringify(text)} has no kind`);
    lastRead = { start, key: { kind, db, table, name: "" } };
  }
  return { ...lastRead.key, name: text.slice(start.length, -1) };
}

/** `prefix` is made of whole parts. With `after`, which is in the range, only what follows it. */
export function startsWith(column: string, prefix: string, after?: string): RawBuilder<SqlBool> {
  const ref = sql.ref(column);
  const from = after === undefined ? sql`${ref} >= ${prefix}` : sql`${ref} > ${after}`;
  return sql`${from} and ${ref} < ${prefix.slice(0, -1) + AFTER_END}`;
}
