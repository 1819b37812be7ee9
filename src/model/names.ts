import type { Column, TableName } from "./entities.ts";
import type { Named } from "./key-map.ts";
import { type EntityKind, isRightKind, objectKindOf } from "./kinds.ts";

export { CHILD_KINDS, type EntityKind, OBJECT_KINDS } from "./kinds.ts";

/**
 * Names one entity. A database has only `db`; a function `db` and `name`; a table or its write ids `db` and `table`; a
 * partition or constraint all three. Unused parts are empty. A role is named in `table`, and a grant or a member has its
 * description in `name`.
 */
export interface EntityKey {
  readonly kind: EntityKind;
  readonly db: string;
  readonly table: string;
  readonly name: string;
}

export const databaseKey = (db: string): EntityKey => ({ kind: "database", db, table: "", name: "" });
export const functionKey = (db: string, name: string): EntityKey => ({
  kind: "function",
  db,
  table: "",
  name,
});
export const tableKey = ({ db, table }: TableName): EntityKey => ({ kind: "table", db, table, name: "" });

export function partitionKey({ db, table }: TableName, name: string): EntityKey {
  return { kind: "partition", db, table, name };
}

export function constraintKey({ db, table }: TableName, name: string): EntityKey {
  return { kind: "constraint", db, table, name };
}

export const writeIdsKey = ({ db, table }: TableName): EntityKey => ({
  kind: "write_ids",
  db,
  table,
  name: "",
});

export const roleKey = (role: string): EntityKey => ({ kind: "role", db: "", table: role, name: "" });

/** The database, function, table or role that an entity is applied with. */
export function objectOf(key: EntityKey): EntityKey {
  const kind = objectKindOf(key.kind);
  return kind === key.kind ? key : { kind, db: key.db, table: key.table, name: "" };
}

/** A key for maps. No Hive name holds a NUL. */
export function keyId(key: Named): string {
  return `${key.kind}\0${key.db}\0${key.table}\0${key.name}`;
}

export const qualified = ({ db, table }: TableName): string => `${db}.${table}`;
export const sameTable = (a: TableName, b: TableName): boolean => a.db === b.db && a.table === b.table;

/** As operators read it: `db`, `db.function`, `db.table`, `db.table/k=v`, `db.table.constraint`. */
export function displayName(key: EntityKey): string {
  if (key.kind === "partition") return `${qualified(key)}/${key.name}`;
  if (isRightKind(key.kind) && key.name) return `${displayName(objectOf(key))}: ${key.name}`;
  return [key.db, key.table, key.name].filter((part) => part !== "").join(".");
}

export const DEFAULT_PARTITION_VALUE = "__HIVE_DEFAULT_PARTITION__";

// biome-ignore lint/suspicious/noControlCharactersInRegex: Hive escapes exactly these.
const ESCAPED = /[\x00-\x1f"#%'*/:=?\\\x7f{[\]^]/g;

function escapePathName(text: string): string {
  // Far quicker than a `replace` that finds nothing.
  if (text.search(ESCAPED) < 0) return text;
  return text.replace(
    ESCAPED,
    (char) => `%${char.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0")}`,
  );
}

export const unescapePathName = (text: string): string =>
  text.replace(/%([0-9A-F]{2})/g, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)));

/** The name under which Hive stores a partition. */
export function partitionName(keys: readonly Pick<Column, "name">[], values: readonly string[]): string {
  return keys
    .map((key, i) => `${escapePathName(key.name)}=${escapePathName(values[i] || DEFAULT_PARTITION_VALUE)}`)
    .join("/");
}

export const partitionValues = (name: string): string[] =>
  name.split("/").map((part) => unescapePathName(part.slice(part.indexOf("=") + 1)));
