import { type RawBuilder, sql } from "kysely";
import { OF_DROPPED_TABLE } from "../../model/awaited.ts";
import type { Layout } from "../../model/entities.ts";
import { areSiblings, distinctKeys } from "../../model/key-map.ts";
import { type EntityKey, objectOf } from "../../model/names.ts";
import { PENDING_STATUSES, parentOf, type RowStatus } from "../../model/rows.ts";
import { groupBy } from "../../runtime/batches.ts";
import type { RowFilter, RowWrite, Settlement, StateWriter } from "../rule-state.ts";
import { batchesOf, insertAll } from "../sql/batches.ts";
import type { Cell } from "../sql/database.ts";
import type { EntityRow } from "../sql/tables.ts";
import { bodyOf } from "./bodies.ts";
import { isShortened, keyText, laneOf, part, ruleKey, rulePrefix } from "./keys.ts";
import { layoutHash, saveLayoutUses } from "./layouts.ts";
import { deleteProblems, problemKey } from "./problems.ts";
import { selectByKeys } from "./row-lookups.ts";
import { pagesOf, scansFor, withoutEmptyKinds } from "./row-scans.ts";
import { Changes, rowsTally, type WriteSession } from "./tallies.ts";

const COUNTED = ["key", "kind", "status", "layout"] as const;
type Counted = Pick<EntityRow, (typeof COUNTED)[number]>;

const WRITTEN = {
  key: "text",
  kind: "text",
  object: "text",
  status: "text",
  lane: "text",
  pending_for: "bigint",
  since_position: "bigint",
  since_time: "double precision",
  parent: "text",
  constraint_name: "text",
  layout: "text",
  full_key: "text",
  body: "text",
  renamed_to: "text",
  changed_at: "bigint",
} as const;

const UNAPPLIED = "entities.status in ('dirty', 'blocked', 'waiting', 'unlisted', 'unconfirmed', 'counted')";
const KEEPS_SINCE = `${UNAPPLIED} and entities.since_position < excluded.since_position`;
const REPLACE = `on conflict (key) do update set
  status = excluded.status, lane = excluded.lane, pending_for = excluded.pending_for,
  version = entities.version + 1, retry_at = null,
  since_position = case when ${KEEPS_SINCE} then entities.since_position else excluded.since_position end,
  since_time = case when ${KEEPS_SINCE} then entities.since_time else excluded.since_time end,
  parent = excluded.parent, layout = excluded.layout, body = excluded.body, renamed_to = excluded.renamed_to,
  changed_at = excluded.changed_at`;

function layoutOf({ desired }: RowWrite): Layout | undefined {
  return desired?.kind === "partition" ? desired.partition.layout : undefined;
}

/** The cells of rows of one kind and status, in the order of WRITTEN. */
function cellsOf(ruleId: number, lane: string, writes: readonly RowWrite[]): Cell[][] {
  let shared: { readonly key: EntityKey; readonly object: string } | undefined;
  return writes.map((write) => {
    const { key, desired, status, since } = write;
    if (!shared || key.kind !== "partition" || !areSiblings(shared.key, key))
      shared = { key, object: keyText(objectOf(key)) };
    const text = ruleKey(ruleId, key);
    const layout = layoutOf(write);
    const parent = parentOf(write);
    return [
      text,
      key.kind,
      shared.object,
      status,
      lane,
      ruleId,
      since.position,
      since.time,
      parent === null ? null : rulePrefix(ruleId) + part(parent),
      key.kind === "constraint" ? rulePrefix(ruleId) + part(key.name) : null,
      layout ? layoutHash(layout) : null,
      isShortened(text) ? JSON.stringify(key) : null,
      desired && bodyOf(desired),
      write.renamedTo ? JSON.stringify(write.renamedTo) : null,
      write.changedAt ?? null,
    ];
  });
}

export async function writeRows(session: WriteSession, writes: readonly RowWrite[]): Promise<void> {
  const { ruleId, tallies } = session;
  if (distinctKeys(writes.map(({ key }) => key)).length < writes.length)
    throw new Error("two writes to one row would be counted twice");
  const [uses, layouts] = [new Changes(), new Map<string, Layout>()];
  const replacing = writes.filter(({ isNew }) => !isNew).map(({ key }) => ruleKey(ruleId, key));
  for (const old of await selectByKeys(session, replacing, COUNTED)) {
    tallies.add(rowsTally(old.status, old.kind), -1);
    uses.add(old.layout, -1);
  }
  for (const write of writes) {
    const layout = layoutOf(write);
    if (!layout) continue;
    layouts.set(layoutHash(layout), layout);
    uses.add(layoutHash(layout), 1);
  }
  // Rows that are alike share most of their cells, and those are sent once.
  for (const [kind, ofKind] of groupBy(writes, ({ key }) => key.kind)) {
    for (const [status, alike] of groupBy(ofKind, (write) => write.status)) {
      tallies.add(rowsTally(status, kind), alike.length);
      for (const batch of batchesOf(alike))
        await insertAll(
          session,
          "entities",
          WRITTEN,
          cellsOf(ruleId, laneOf(ruleId, status, kind), batch),
          REPLACE,
        );
    }
  }
  await saveLayoutUses(session, uses, layouts);
}

const keysOf = (rows: readonly Counted[]): string[] => rows.map((row) => row.key);

async function setStatus(
  session: WriteSession,
  rows: readonly Counted[],
  status: RowStatus,
  alsoSet: RawBuilder<unknown>,
): Promise<void> {
  if (rows.length === 0) return;
  const { db, phrases, ruleId } = session;
  const lane = status === "clean" ? null : sql`${laneOf(ruleId, status, "")} || kind`;
  const pendingFor = PENDING_STATUSES.includes(status) ? ruleId : null;
  await sql`update entities set status = ${status}, lane = ${lane}, pending_for = ${pendingFor}, ${alsoSet}
    where ${phrases.among("key", keysOf(rows))}`.execute(db);
  for (const row of rows) {
    session.tallies.add(rowsTally(row.status, row.kind), -1);
    session.tallies.add(rowsTally(status, row.kind), 1);
  }
}

async function releaseLayouts(session: WriteSession, rows: readonly Counted[]): Promise<void> {
  const uses = new Changes();
  for (const row of rows) uses.add(row.layout, -1);
  await saveLayoutUses(session, uses);
}

async function erase(session: WriteSession, rows: readonly Counted[]): Promise<void> {
  if (rows.length === 0) return;
  await session.db
    .deleteFrom("entities")
    .where(session.phrases.among("key", keysOf(rows)))
    .execute();
  for (const row of rows) session.tallies.add(rowsTally(row.status, row.kind), -1);
  await releaseLayouts(session, rows);
}

const REMOVE = sql`, body = null, layout = null, parent = null, renamed_to = null, seen = null,
  awaited = case when awaited is not null then ${sql.lit(JSON.stringify(OF_DROPPED_TABLE))} end`;

export async function markRows(
  session: WriteSession,
  filter: RowFilter,
  { status, since, remove }: Parameters<StateWriter["markRows"]>[1],
): Promise<void> {
  const scans = scansFor(session, await withoutEmptyKinds(session, filter), status);
  if (scans.length === 0) return;
  const keepsSince = sql`${sql.raw(UNAPPLIED)} and since_position < ${since.position}`;
  const changes = sql`version = version + 1, retry_at = null,
    since_position = case when ${keepsSince} then since_position else ${since.position} end,
    since_time = case when ${keepsSince} then since_time else ${since.time} end
    ${remove ? REMOVE : sql``}`;
  for await (const page of pagesOf(session, scans, COUNTED)) {
    await setStatus(session, page, status, changes);
    if (remove) await releaseLayouts(session, page);
  }
}

/**
 * The usual case, without reading the rows first: dirty ones of one kind and version become clean. False if
 * some were otherwise. Settling them all again then does no harm.
 */
async function cleanAlike(session: WriteSession, rows: Settlement["rows"]): Promise<boolean> {
  const { db, phrases } = session;
  const [first] = rows;
  if (!first || rows.some((row) => row.version !== first.version || row.key.kind !== first.key.kind))
    return false;
  const keys = rows.map((row) => ruleKey(session.ruleId, row.key));
  const result = await sql`update ${sql.raw(phrases.orFail)} entities
    set status = 'clean', lane = null, pending_for = null, attempts = 0
    where ${phrases.among("key", keys)} and version = ${first.version} and status = 'dirty'`.execute(db);
  const cleaned = Number(result.numAffectedRows);
  session.tallies.add(rowsTally("dirty", first.key.kind), -cleaned);
  session.tallies.add(rowsTally("clean", first.key.kind), cleaned);
  return cleaned === rows.length;
}

export async function settleRows(session: WriteSession, settlement: Settlement): Promise<void> {
  const { status, loadedAt, retryAt = null } = settlement;
  for (const batch of batchesOf(settlement.rows)) {
    if (status === "clean" && retryAt === null && (await cleanAlike(session, batch))) continue;
    const versions = new Map(batch.map((row) => [ruleKey(session.ruleId, row.key), row.version]));
    const stored = await selectByKeys(session, [...versions.keys()], [...COUNTED, "version"]);
    const current = stored.filter((row) => row.version === versions.get(row.key));
    const movedOn = stored.filter((row) => row.version !== versions.get(row.key));
    const attempts = sql.raw(status === "blocked" ? "attempts + 1" : "0");
    if (status === "gone") await erase(session, current);
    else await setStatus(session, current, status, sql`retry_at = ${retryAt}, attempts = ${attempts}`);
    if (movedOn.length === 0) continue;
    await session.db
      .updateTable("entities")
      .set({ since_position: loadedAt.position, since_time: loadedAt.time })
      .where(session.phrases.among("key", keysOf(movedOn)))
      .where("since_position", "<", loadedAt.position)
      .execute();
  }
}

export async function deleteRows(session: WriteSession, filter: RowFilter): Promise<void> {
  for await (const page of pagesOf(session, scansFor(session, filter), COUNTED)) {
    await erase(session, page);
    await deleteProblems(
      session,
      page.map((row) => problemKey("target", row.key)),
    );
  }
}
