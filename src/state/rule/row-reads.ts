import { type RawBuilder, sql } from "kysely";
import type { Layout } from "../../model/entities.ts";
import { Fault } from "../../model/fault.ts";
import { distinctKeys } from "../../model/key-map.ts";
import { ENTITY_KINDS } from "../../model/kinds.ts";
import { displayName, type EntityKey, objectOf } from "../../model/names.ts";
import {
  type Row,
  type RowStatus,
  type Successor,
  TIMED_STATUSES,
  VISITED_STATUSES,
} from "../../model/rows.ts";
import type { RowFilter } from "../rule-state.ts";
import { fromJson } from "../sql/database.ts";
import type { EntityRow } from "../sql/tables.ts";
import { type Body, desiredOf } from "./bodies.ts";
import { entityKeyOf, keyText, laneOf, ruleKey } from "./keys.ts";
import { loadLayouts } from "./layouts.ts";
import { possiblyStored, selectByKeys } from "./row-lookups.ts";
import { pagesOf, scansFor } from "./row-scans.ts";
import { countsRows, type RuleSession, readTallies } from "./tallies.ts";

const BESIDE_BODY = [
  "key",
  "full_key",
  "status",
  "version",
  "since_position",
  "since_time",
  "attempts",
  "retry_at",
  "layout",
  "renamed_to",
  "changed_at",
] as const;
const COLUMNS = [...BESIDE_BODY, "body"] as const;
type Stored = Pick<EntityRow, (typeof COLUMNS)[number]>;
type Parsed = Omit<Stored, "body"> & { body: Body | null };
type Sized = Parsed & { bytes: number };
const LOAD_ATTEMPTS = 5;
/** Several times what one call to a target carries, so that a shortened page is still more than a batch. */
const PAGE_BYTES = 16 * 1024 * 1024;

const columnsIn = ({ isFormat1 }: RuleSession): readonly (keyof Stored)[] =>
  isFormat1 ? COLUMNS.filter((column) => column !== "renamed_to" && column !== "changed_at") : COLUMNS;

const parsed = (rows: readonly Stored[]): Parsed[] =>
  rows.map((row) => ({ ...row, body: row.body === null ? null : fromJson<Body>(row.body) }));

function rowOf(stored: Parsed, layout: Layout | undefined): Row {
  const row = {
    key: entityKeyOf(stored.key, stored.full_key),
    desired: stored.body === null ? null : desiredOf(stored.body, layout),
    status: stored.status,
    version: stored.version,
    since: { position: stored.since_position, time: stored.since_time },
    attempts: stored.attempts,
    retryAt: stored.retry_at,
    changedAt: stored.changed_at ?? undefined,
  };
  return stored.renamed_to ? { ...row, renamedTo: fromJson<Successor>(stored.renamed_to) } : row;
}

/** Outside a transaction, a layout can lose its last row between the two queries. Then both run again. */
async function load(session: RuleSession, select: () => Promise<Parsed[]>): Promise<Row[]> {
  for (let attempt = 1; ; attempt++) {
    const stored = await select();
    const layouts = await loadLayouts(
      session,
      new Set(stored.map((row) => row.layout).filter((hash) => hash !== null)),
    );
    const orphan = stored.find((row) => row.layout !== null && !layouts.has(row.layout));
    if (!orphan) return stored.map((row) => rowOf(row, layouts.get(row.layout ?? "")));
    if (attempt < LOAD_ATTEMPTS) continue;
    const name = displayName(entityKeyOf(orphan.key, orphan.full_key));
    throw new Fault(
      "store_unavailable",
      `the stored layout of ${name} is missing. Restore the store from a backup.`,
    );
  }
}

export async function getRows(session: RuleSession, keys: readonly EntityKey[]): Promise<Row[]> {
  const texts = distinctKeys(await possiblyStored(session, keys)).map((key) => ruleKey(session.ruleId, key));
  return load(session, () => selectByKeys(session, texts, columnsIn(session)).then(parsed));
}

/** By key, since outside a transaction a row can move from one scan into the next. */
async function selectAll<Column extends keyof EntityRow>(
  session: RuleSession,
  filter: RowFilter,
  columns: readonly Column[],
): Promise<Pick<EntityRow, Column>[]> {
  const found = new Map<string, Pick<EntityRow, Column>>();
  for await (const page of pagesOf(session, scansFor(session, filter), columns)) {
    for (const row of page) found.set(row.key, row);
  }
  return [...found.values()];
}

/** A row in a page: its cells in the order of SIZED_COLUMNS, and its body. */
type Listed = readonly [CellsOf<typeof SIZED_COLUMNS>, Body | null];
type CellsOf<Columns extends readonly (keyof Sized)[]> = { [I in keyof Columns]: Sized[Columns[I]] };

const SIZED_COLUMNS = [...BESIDE_BODY, "bytes"] as const;

const sizedOf = ([
  [
    key,
    full_key,
    status,
    version,
    since_position,
    since_time,
    attempts,
    retry_at,
    layout,
    renamed_to,
    changed_at,
    bytes,
  ],
  body,
]: Listed): Sized => ({
  key,
  full_key,
  status,
  version,
  since_position,
  since_time,
  attempts,
  retry_at,
  layout,
  renamed_to,
  changed_at,
  bytes,
  body,
});

/** As one text, which is read in one go with the bodies in it. A body of more than `mostBytes` is left out. */
async function selectSized(
  session: RuleSession,
  filter: RowFilter,
  limit: number,
  mostBytes: number,
): Promise<Sized[]> {
  const columns = sql`${sql.raw(BESIDE_BODY.join(", "))}, coalesce(octet_length(body), 0) as bytes,
    case when octet_length(body) <= cast(${mostBytes} as bigint) then body else 'null' end as body`;
  const selects = scansFor(session, filter).map(
    (scan) => sql`select * from (select ${columns} from entities
      where ${scan.range()} and ${scan.rest} order by since_position, key limit ${limit}) as scan`,
  );
  if (selects.length === 0) return [];
  const listed = sql`'[' || ${session.phrases.jsonList(SIZED_COLUMNS)} || ',' || body || ']'`;
  const found = await sql<{ page: string | null }>`select '[' || string_agg(${listed}, ',') || ']' as page
    from (${sql.join(selects, sql` union all `)}) as scans`.execute(session.db);
  const rows = fromJson<Listed[]>(found.rows[0]?.page ?? "[]").map(sizedOf);
  return rows.sort((a, b) => a.since_position - b.since_position).slice(0, limit);
}

/** Takes one query where no row has more than its share of a page. Otherwise that one tells which rows fit. */
async function selectOldest(session: RuleSession, filter: RowFilter, limit: number): Promise<Parsed[]> {
  const share = Math.floor(PAGE_BYTES / Math.max(limit, 1));
  const rows = await selectSized(session, filter, limit, share);
  if (rows.every((row) => row.bytes <= share)) return rows;
  const fitting: Sized[] = [];
  let bytes = 0;
  for (const row of rows) {
    if (bytes >= PAGE_BYTES) break;
    bytes += row.bytes;
    fitting.push(row);
  }
  const keys = fitting.map(({ key }) => key);
  const whole = parsed(await selectByKeys(session, keys, COLUMNS));
  // Outside a transaction, a row can be settled or deleted between the two queries.
  return fitting.flatMap(
    ({ key, status }) => whole.find((row) => row.key === key && row.status === status) ?? [],
  );
}

export function findRows(session: RuleSession, filter: RowFilter, limit?: number): Promise<Row[]> {
  return load(session, () =>
    limit === undefined
      ? selectAll(session, filter, columnsIn(session)).then(parsed)
      : selectOldest(session, filter, limit),
  );
}

export async function findKeys(session: RuleSession, filter: RowFilter): Promise<EntityKey[]> {
  const rows = await selectAll(session, filter, ["key", "full_key"]);
  return rows.map((row) => entityKeyOf(row.key, row.full_key));
}

export async function countRows(session: RuleSession, filter: RowFilter): Promise<number> {
  const { kinds = ENTITY_KINDS, statuses, ...narrower } = filter;
  if (Object.values(narrower).every((value) => value === undefined)) {
    return (await readTallies(session))
      .filter(({ name }) => kinds.some((kind) => countsRows(name, kind, statuses)))
      .reduce((total, { amount }) => total + amount, 0);
  }
  const selects = scansFor(session, filter).map(
    (scan) => sql`select count(*) as amount from entities where ${scan.range()} and ${scan.rest}`,
  );
  if (selects.length === 0) return 0;
  const { rows } = await sql<{ amount: number }>`${sql.join(selects, sql` union all `)}`.execute(session.db);
  return rows.reduce((total, { amount }) => total + amount, 0);
}

/** Hops from object to object in each lane that can hold due rows, so a table costs the same at any size. */
export async function dueObjects(
  { db, ruleId }: RuleSession,
  now: number,
  after: EntityKey | undefined,
  limit: number,
  statuses?: readonly RowStatus[],
): Promise<EntityKey[]> {
  const starts = ENTITY_KINDS.flatMap((kind) =>
    (statuses ?? VISITED_STATUSES).map(
      (status) => sql`(${laneOf(ruleId, status, kind)}, ${sql.lit(Number(TIMED_STATUSES.includes(status)))})`,
    ),
  );
  if (!statuses) starts.push(sql`(${laneOf(ruleId, "unconfirmed", "table")}, 0)`);
  const next = (previous: unknown): RawBuilder<string> => sql`(select e.object from entities e
    where e.lane = hop.lane and e.object > ${previous} and (hop.timed = 0 or e.retry_at <= ${now})
    order by e.object limit 1)`;
  const { rows } = await sql<Pick<EntityRow, "object" | "full_key">>`
    with recursive lanes (lane, timed) as (values ${sql.join(starts)}),
    hops (lane, timed, object, depth) as (
      select lane, timed, ${next(after ? keyText(after) : "")}, 1 from lanes hop
      union all
      select lane, timed, ${next(sql`hop.object`)}, depth + 1 from hops hop
      where object is not null and depth < ${limit})
    select object, (select e.full_key from entities e
      where e.lane = due.lane and e.object = due.object limit 1) as full_key
    from (select object, min(lane) as lane from hops where object is not null
      group by object order by object limit ${limit}) as due
    order by object`.execute(db);
  // Where an object's name is shortened, each of its rows has the whole key.
  return rows.map(({ object, full_key }) => objectOf(entityKeyOf(object, full_key)));
}
