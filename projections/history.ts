/** When each change happened, and what a row was on the source. */
import { sameJson } from "../src/model/equality.ts";
import { type Drop, type HistoryProgress, type Moment, momentOf } from "../src/model/history.ts";
import type { EntityKey } from "../src/model/names.ts";
import type { Desired, Progress } from "../src/model/rows.ts";
import type { RuleTotals } from "../src/model/status.ts";
import type { StreamEvent } from "../src/model/stream-events.ts";
import { parseRule } from "../src/rules/parse.ts";
import type { Mapping } from "../src/rules/rule.ts";
import { desire } from "./desire.ts";
import { isAheadOfLog } from "./progress.ts";
import type { Known, KnownRow } from "./projection.ts";
import { unmap } from "./unmapping.ts";

/** These can tell of changes that the source did not log. Any other read belongs to whatever asked for it. */
const UNLOGGED_NEWS: readonly StreamEvent["type"][] = ["SnapshotStarted", "RepairRequested", "DatabaseRead"];

export interface Dates {
  /** For each event that Hive logged. */
  readonly logged: ReadonlyMap<StreamEvent, Moment>;
  /** For the others: a read may show what the events beside it have yet to tell. */
  readonly end: Moment;
}

/** Hive rounds its times down to the second. Rounding them up dates no change before it happened. */
const noEarlierThan = (loggedAt: number | undefined, now: number): Moment =>
  momentOf(loggedAt === undefined ? now : Math.min(now, loggedAt + 999));

/** `after` is the rule's progress once the events are recorded. */
export function datesOf(
  events: readonly StreamEvent[],
  before: Progress,
  after: Progress,
  now: number,
): Dates {
  const logged = new Map<StreamEvent, Moment>();
  let latest = before.history?.latest ?? 0;
  let lastId: number | undefined;
  let foundAt: number | undefined;
  for (const event of events) {
    const { hiveEventId, sourceTime, observedAtEventId = 0 } = event.metadata;
    if (hiveEventId === undefined) {
      const isAhead = observedAtEventId > (before.cursor?.eventId ?? 0);
      if (isAhead || UNLOGGED_NEWS.includes(event.type)) foundAt = Math.min(now, sourceTime ?? now);
      continue;
    }
    if (hiveEventId !== lastId) latest = Math.max(latest + 1, noEarlierThan(sourceTime, now));
    lastId = hiveEventId;
    logged.set(event, latest);
  }
  if (foundAt === undefined) return { logged, end: latest };
  // The rest of a backlog must keep its own times.
  const found = isAheadOfLog(after) ? noEarlierThan(after.lastEventTime ?? 0, now) : momentOf(foundAt);
  return { logged, end: Math.max(latest + 1, found) };
}

export function historyAfter(
  events: readonly StreamEvent[],
  after: Progress,
  { end }: Dates,
): HistoryProgress {
  const { from, formerRules, editedAt } = after.history ?? {};
  const isFirstRead = after.snapshots === 0 && events.some(({ type }) => type === "SnapshotRead");
  return {
    from: isFirstRead ? end : from,
    latest: end,
    formerRules: after.remapping ? formerRules : undefined,
    editedAt: after.remapping ? editedAt : undefined,
  };
}

export function totalsAfter(totals: RuleTotals, drops: readonly Drop[]): RuleTotals {
  if (drops.length === 0) return totals;
  const dropped = { ...totals.dropped };
  for (const { key, partitions = 0, renamedTo } of drops)
    if (!renamedTo)
      dropped[key.kind] = (dropped[key.kind] ?? 0) + (key.kind === "partition" ? partitions : 1);
  return { ...totals, dropped };
}

/** Undefined until the first snapshot has read everything. */
export const historyFrom = ({ history, snapshots, snapshot }: Progress): Moment | undefined =>
  snapshots > 0 || snapshot?.readAtPosition !== undefined ? history?.from : undefined;

/** Later changes get later moments, which tells the rows of the new text from those of the old. */
export function historyAfterEdit(
  history: HistoryProgress | undefined,
  formerText: string,
  at: Moment,
): HistoryProgress {
  const { latest = 0, formerRules = [], editedAt = at } = history ?? {};
  return {
    ...history,
    latest: latest + 1,
    editedAt,
    formerRules: [...formerRules, { text: formerText, until: latest }],
  };
}

/** Who has open writes is of no use once they have ended. */
export function isSameVersion(a: Desired | null, b: Desired | null): boolean {
  if (a?.kind !== "write_ids" || b?.kind !== "write_ids") return sameJson(a, b);
  return a.tableCreated === b.tableCreated && sameJson(a.ids, b.ids);
}

/** An entity as the source had it, from the moment `from` on. */
export interface Original {
  readonly key: EntityKey;
  readonly desired: Desired;
  readonly from: Moment;
}

export type Unmapper = (key: EntityKey, desired: Desired, changedAt: Moment | undefined) => Original;

/** Reads each row backwards through the mapping that made it. */
export function unmapperOf(current: Mapping, history: HistoryProgress | undefined): Unmapper {
  const former = history?.formerRules?.map(({ text, until }) => ({
    until,
    mapping: parseRule(text).mapping,
  }));
  return (key, desired, from = 0) => {
    const mapping = former?.find(({ until }) => from <= until)?.mapping ?? current;
    const db = mapping.sourceDatabase(key.db) ?? key.db;
    return { key: db === key.db ? key : { ...key, db }, desired: unmap(mapping, desired), from };
  };
}

/**
 * For a logged event, while rows may still have a former mapping. What it takes over from such a row gets a new date,
 * and so is read backwards through the present mapping.
 */
export function asMappedNow(known: Known, original: Unmapper): Known {
  const remap = (row: KnownRow): KnownRow => {
    const { key, desired, changedAt } = row;
    // They have nothing to map, and would lose their writers.
    if (!desired || desired.kind === "write_ids") return row;
    return { ...row, desired: desire(known.rule, original(key, desired, changedAt).desired) };
  };
  // Getters, since asking for what was not loaded for the event throws.
  return {
    rule: known.rule,
    row(key) {
      const row = known.row(key);
      return row && remap(row);
    },
    get constraints() {
      return known.constraints.map(remap);
    },
    get grants() {
      return known.grants;
    },
    get related() {
      return known.related;
    },
  };
}
