/** The source as it was at any moment: the rows that have not changed since, and the versions of those that have. */
import { historyFrom, type Original, type Unmapper, unmapperOf } from "../../projections/history.ts";
import { unreadAfterEdit, unreadUntil } from "../../projections/unread.ts";
import { messageOf, Rejection } from "../model/fault.ts";
import { type Moment, momentOf, timeOf, type Unread } from "../model/history.ts";
import { distinctKeys, KeyMap } from "../model/key-map.ts";
import type { EntityKey } from "../model/names.ts";
import type { HistoryRange } from "../model/restore.ts";
import type { Progress } from "../model/rows.ts";
import { parseRule } from "../rules/parse.ts";
import type { Mapping } from "../rules/rule.ts";
import type { Clock } from "../runtime/clock.ts";
import { trimmedUntil } from "../state/history/trim.ts";
import { findLackingReads, findUnread } from "../state/history/unread.ts";
import { findUnchangedKeys, findVersionKeys, getVersions, type Place } from "../state/history/versions.ts";
import { getRows } from "../state/rule/row-reads.ts";
import type { RuleSession } from "../state/rule/tallies.ts";
import type { Database } from "../state/sql/database.ts";
import { readSession, stateReader } from "../state/sql-rule-state.ts";
import { endOf, formatMoment, formatTime, parseMoment } from "./moments.ts";

export interface PastParts {
  readonly database: Database;
  readonly clock: Clock;
  readonly retainMs: number;
}

/** Later than any change. */
export const PRESENT: Moment = Number.MAX_SAFE_INTEGER;

/** Keys and entities have the source's names. The rule may run meanwhile. */
export class Past {
  readonly session: RuleSession;
  readonly progress: Progress | undefined;
  /** Undefined while there is no history. */
  readonly from: Moment | undefined;
  readonly to: Moment;
  readonly #nowMs: number;
  /** That of the rows, which lags behind an edit until the rule runs. */
  readonly #mapping: Mapping;
  readonly #original: Unmapper;

  private constructor(
    session: RuleSession,
    text: string,
    progress: Progress | undefined,
    earliest: Moment,
    nowMs: number,
  ) {
    const whole = progress && historyFrom(progress);
    this.session = session;
    this.progress = progress;
    this.from = whole === undefined ? undefined : Math.max(whole, earliest);
    this.to = Math.max(endOf(nowMs), progress?.history?.latest ?? 0);
    this.#nowMs = nowMs;
    this.#mapping = parseRule(progress?.ruleText ?? text).mapping;
    this.#original = unmapperOf(this.#mapping, progress?.history);
  }

  static async of(
    { database, clock, retainMs }: PastParts,
    rule: { id: number; text: string },
  ): Promise<Past> {
    const session = readSession(database, rule.id);
    const progress = await stateReader(session).progress();
    const nowMs = clock.wallTime();
    const earliest = Math.max(await trimmedUntil(session), momentOf(Math.max(0, nowMs - retainMs)));
    return new Past(session, rule.text, progress, earliest, nowMs);
  }

  get range(): HistoryRange {
    return this.from === undefined ? null : { from: timeOf(this.from), to: timeOf(this.to) };
  }

  /** Rejects, with the range that exists, what is no moment of it. */
  momentOf(text: string): Moment {
    const { range, from = 0 } = this;
    const rule = `rule ${this.session.ruleId}`;
    if (!range)
      throw new Rejection(
        "invalid",
        `${rule} has no history yet. That begins once it has read its first snapshot.`,
      );
    const refuse = (why: string): Rejection =>
      new Rejection(
        "invalid",
        `${why}. The history of ${rule} goes from ${formatTime(range.from)} to ${formatTime(range.to)}.`,
      );
    let at: Moment;
    try {
      at = parseMoment(text, this.#nowMs);
    } catch (error) {
      throw refuse(messageOf(error));
    }
    if (at < from) throw refuse(`${formatMoment(Math.max(0, at))} is before the history begins`);
    if (at > this.to) throw refuse(`${formatTime(timeOf(at))} is in the future`);
    return at;
  }

  /** For after a long read, during which the moment may have been trimmed away. */
  async assertStillWhole(at: Moment): Promise<void> {
    if ((await trimmedUntil(this.session)) <= at) return;
    throw new Rejection(
      "invalid",
      `${formatMoment(at)} has just become older than --retain. Choose a later time.`,
    );
  }

  /** Sorted by name. Here and below the rows come first, since one that changes meanwhile becomes a version. */
  async keys(place: Place, at: Moment): Promise<EntityKey[]> {
    const db = place.db === undefined ? undefined : this.#targetDatabase(place.db);
    const rows = db === null ? [] : await findUnchangedKeys(this.session, { ...place, db }, at);
    const unchanged = rows.map((key) => ({ ...key, db: this.#mapping.sourceDatabase(key.db) ?? key.db }));
    const nameOf = ({ db, table, name }: EntityKey): string => name || table || db;
    return distinctKeys([...unchanged, ...(await findVersionKeys(this.session, place, at))]).toSorted(
      (a, b) => (nameOf(a) < nameOf(b) ? -1 : 1),
    );
  }

  /** Those that existed, in the order of the keys. */
  async get(keys: readonly EntityKey[], at: Moment): Promise<Original[]> {
    const mapped = keys.flatMap((key) => {
      const db = this.#targetDatabase(key.db);
      return db === null ? [] : { ...key, db };
    });
    const unchanged = (await getRows(this.session, mapped)).flatMap(({ key, desired, changedAt = 0 }) =>
      desired && changedAt <= at ? this.#original(key, desired, changedAt) : [],
    );
    const found = KeyMap.byKey(unchanged);
    const others = at === PRESENT ? [] : keys.filter((key) => !found.get(key));
    for (const version of await getVersions(this.session, others, at)) found.set(version.key, version);
    return keys.flatMap((key) => found.get(key) ?? []);
  }

  /** What the rule had not read at the moment. If it still has not, that lasts until `PRESENT`. */
  async unread(at: Moment): Promise<Unread[]> {
    const open = (await findLackingReads(this.session)).flatMap((request) => unreadUntil(request, PRESENT));
    open.push(...unreadAfterEdit((await stateReader(this.session).progress())?.history, PRESENT));
    return [...open.filter(({ from }) => from <= at), ...(await findUnread(this.session, at))];
  }

  /** Null where the rows of that name are another database's. */
  #targetDatabase(db: string): string | null {
    const target = this.#mapping.targetDatabase(db);
    return this.#mapping.sourceDatabase(target) === db ? target : null;
  }
}
