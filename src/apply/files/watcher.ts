/** Looks at the files of the rows that wait for some. It works beside the visits, so that no storage can hold up one. */
import { IcebergCommits } from "../../files/iceberg/commits.ts";
import { keptApart } from "../../files/kept-apart.ts";
import type { Storage } from "../../files/storage.ts";
import { KeyMap } from "../../model/key-map.ts";
import { type EntityKey, keyId, writeIdsKey } from "../../model/names.ts";
import {
  type Desired,
  isOfKind,
  oldestOf,
  type Row,
  type RowFilter,
  type RowStatus,
} from "../../model/rows.ts";
import { awaitsCommits, copiedFolders, subjectOf } from "../../plan/awaited.ts";
import { groupBy, mapConcurrently } from "../../runtime/batches.ts";
import { Bell } from "../../runtime/bell.ts";
import { sleep } from "../../runtime/clock.ts";
import { Agenda } from "../agenda.ts";
import { Listings } from "./listings.ts";
import {
  type Look,
  type LookContext,
  lookAtPartitions,
  lookAtTable,
  lookAtWriteIds,
  type Waiting,
  type Within,
} from "./look.ts";
import { release, saveLooks } from "./save-looks.ts";

const ROWS_PER_BATCH = 100;
/** Tables looked at side by side, in each lane. One that takes longer than `SLOW_MS` leaves its place to the next. */
const PLACES = 4;
const MOST_PLACES = 32;
const SLOW_MS = 1_000;
/** Rows that are looked at again take turns, so that any number of them costs little. */
const PAUSE_PER_ROW_MS = 2;
/** Each commit has its whole table listed. That may take a quarter of the time, with a pause of at most this. */
const LONGEST_REST_MS = 10_000;
const IDLE_MS = 3_600_000;

export interface WatcherOptions extends Omit<LookContext, "listings" | "commits" | "signal" | "silence"> {
  readonly storage: Storage;
  /** `frees`: a visit may have something to do now. */
  readonly onLooked: (frees: boolean) => void;
}

interface Lane {
  readonly statuses: readonly RowStatus[];
  readonly agenda: Agenda;
  readonly running: Map<string, { readonly startedAt: number; readonly done: Promise<void> }>;
  /** Those that have come due again while they ran. */
  readonly passedOver: Set<string>;
}

export class FileWatcher {
  readonly #options: WatcherOptions;
  readonly #listings: Listings;
  readonly #commits: IcebergCommits;
  readonly #bell: Bell;
  /** Rows that nobody has looked at do not queue behind those that are looked at again. */
  readonly #first: Lane;
  readonly #again: Lane;
  readonly #restsUntil = new Map<string, number>();
  #asked = 0;
  #served = 0;
  /** Until then the first looks that the last order caused may go on, or frequent orders would starve the last rows. */
  #nextOrderAt = 0;
  #nextBatchAt = 0;
  #dueUntil = 0;
  #sweptAt = 0;
  #idle = false;

  constructor(options: WatcherOptions) {
    const { rule, state, clock } = options;
    const storage = keptApart(options.storage, rule.mapping);
    const laneOf = (...statuses: RowStatus[]): Lane => ({
      statuses,
      agenda: new Agenda((now, after, limit) => state.read.dueObjects(now, after, limit, statuses)),
      running: new Map(),
      passedOver: new Set(),
    });
    this.#options = options;
    this.#listings = new Listings(storage, clock);
    this.#commits = new IcebergCommits(storage, rule.mapping, { relocates: rule.relocatesIceberg });
    this.#bell = new Bell(clock);
    this.#first = laneOf("unlisted");
    this.#again = laneOf("deferred", "overdue");
  }

  /** Every row has had its first look. */
  get idle(): boolean {
    return this.#idle;
  }

  /** Rows have begun to wait. */
  wake(): void {
    this.#idle = false;
    this.#first.agenda.sweepAgain();
    this.#bell.ring();
  }

  /** A visit has deferred a row until then. */
  dueAt(time: number): void {
    if (time <= this.#dueUntil) return;
    this.#dueUntil = time;
    this.#bell.ring();
  }

  /** Has all that waits looked at once more. */
  lookAgain(): void {
    this.#asked += 1;
    this.wake();
  }

  /** Gives whether the rows of every `lookAgain` so far have become backlog. */
  ordersSoFar(): () => boolean {
    const asked = this.#asked;
    return () => this.#served >= asked;
  }

  /** Ends when `signal` is aborted, or by rejecting. It leaves no look running. */
  async run(outer: AbortSignal): Promise<void> {
    const { clock, ledger, onLooked } = this.#options;
    const ending = new AbortController();
    const signal = AbortSignal.any([outer, ending.signal]);
    const context = {
      ...this.#options,
      listings: this.#listings,
      commits: this.#commits,
      signal,
      silence: { until: 0 },
    };
    const fail = (error: unknown): void => ending.abort(error);
    this.wake();
    this.#again.agenda.sweepAgain();
    try {
      await ledger.ready();
      while (!signal.aborted) {
        await this.#serveOrder();
        for (const lane of [this.#first, this.#again]) await this.#startLooks(context, lane, fail);
        const { agenda, running } = this.#first;
        if (agenda.isEmpty && this.#busy(this.#first, this.#options.tuning.slowReadMs) === 0)
          this.#nextOrderAt = 0;
        if (this.#served < this.#asked && this.#nextOrderAt === 0) continue;
        if (!this.#idle && agenda.isEmpty && running.size === 0 && this.#served === this.#asked) {
          this.#idle = true;
          onLooked(false);
        }
        const isDue = this.#sweptAt < this.#dueUntil;
        await this.#bell.wait(
          isDue || running.size + this.#again.running.size > 0 ? SLOW_MS : IDLE_MS,
          signal,
        );
        if (!isDue || clock.now() < this.#sweptAt + SLOW_MS) continue;
        this.#sweptAt = clock.now();
        this.#again.agenda.sweepAgain();
      }
    } catch (error) {
      fail(error);
    }
    await Promise.all(
      [...this.#first.running.values(), ...this.#again.running.values()].map(({ done }) => done),
    );
    this.#idle = false;
    if (!outer.aborted) throw ending.signal.reason;
  }

  async #serveOrder(): Promise<void> {
    const { state, ledger, clock, tuning, onLooked } = this.#options;
    const asked = this.#asked;
    if (this.#served === asked || clock.now() < this.#nextOrderAt) return;
    const mark = { status: "unlisted", since: ledger.since() } as const;
    await state.transaction((writer) => writer.markRows({ statuses: this.#again.statuses }, mark));
    this.#listings.forgetFailures();
    this.#restsUntil.clear();
    this.#served = asked;
    this.#nextOrderAt = clock.now() + tuning.longestRetryMs;
    this.wake();
    onLooked(false);
  }

  #busy({ running }: Lane, slowMs: number): number {
    const now = this.#options.clock.now();
    return [...running.values()].filter(({ startedAt }) => now - startedAt < slowMs).length;
  }

  async #startLooks(context: LookContext, lane: Lane, fail: (error: unknown) => void): Promise<void> {
    const { agenda, running, passedOver } = lane;
    while (!context.signal.aborted && this.#busy(lane, SLOW_MS) < PLACES && running.size < MOST_PLACES) {
      const object = await agenda.nextInSweep(context.clock.now());
      if (!object) return;
      const id = keyId(object);
      if (running.has(id)) {
        passedOver.add(id);
        continue;
      }
      const done = this.#lookAtObject(context, lane, object)
        .catch(fail)
        .then(() => {
          running.delete(id);
          if (passedOver.delete(id)) agenda.revisit();
          this.#bell.ring();
        });
      running.set(id, { startedAt: context.clock.now(), done });
    }
  }

  /** At all its rows that are due now, so that those which come due again cannot keep it from the last. */
  async #lookAtObject(context: LookContext, lane: Lane, object: EntityKey): Promise<void> {
    const { state, ledger, clock, signal, tuning } = context;
    const { db, table } = object;
    const kinds = object.kind === "table" ? undefined : [object.kind];
    const filter: RowFilter = { db, table, kinds, statuses: lane.statuses, dueAt: clock.now() };
    const limit = Math.min(ROWS_PER_BATCH, tuning.partitionBatchSize);
    for (;;) {
      await clock.breathe();
      const loadedAt = { ...ledger.since(), position: ledger.progress.position + 1 };
      const rows = await state.read.findRows(filter, limit);
      if (rows.length === 0 || signal.aborted) return;
      if (lane === this.#again) {
        const startAt = Math.max(clock.now(), this.#nextBatchAt);
        this.#nextBatchAt = startAt + PAUSE_PER_ROW_MS * rows.length;
        await sleep(clock, startAt - clock.now(), signal);
      }
      await this.#lookAtRows(context, object, rows, async (looks) => {
        this.dueAt(await saveLooks(context, looks, loadedAt));
        const isNews = lane === this.#first || looks.some(({ obstacle }) => !obstacle);
        this.#options.onLooked(isNews);
      });
    }
  }

  async #lookAtRows(
    context: LookContext,
    object: EntityKey,
    rows: readonly Row[],
    save: (looks: readonly Look[]) => Promise<void>,
  ): Promise<void> {
    const { rule, state } = context;
    const { within, waiting, others } = await loadWaits(context, object, rows);
    if (others.length > 0) {
      await state.transaction((writer) =>
        release(writer, others, oldestOf(others.map(({ since }) => since))),
      );
      this.#options.onLooked(true);
    }
    if (!within) return;
    const partitions = waiting.filter(
      (each): each is Waiting<Desired<"partition">> => each.desired.kind === "partition",
    );
    // Those on a storage that hangs do not hold the others.
    const byStorage = groupBy(partitions, ({ desired }) =>
      copiedFolders(rule.mapping, desired)
        .flatMap(({ source, target }) => [source, target].map((folder) => this.#listings.storageOf(folder)))
        .join(),
    );
    await mapConcurrently([...byStorage.values()], PLACES, async (some) => {
      await save(await lookAtPartitions(context, within, some));
    });
    for (const of of waiting) {
      const { desired, awaited } = of;
      if (desired.kind === "table") await save([await lookAtTable(context, within, of)]);
      if (desired.kind !== "write_ids" || !awaited.ids) continue;
      const { ids } = awaited;
      await save([
        await this.#afterRest(context, object, () =>
          lookAtWriteIds(context, within, { ...of, desired }, ids),
        ),
      ]);
    }
  }

  async #afterRest(
    { clock, ledger, signal }: LookContext,
    object: EntityKey,
    look: () => Promise<Look>,
  ): Promise<Look> {
    const restMs = (this.#restsUntil.get(keyId(object)) ?? 0) - clock.now();
    if (restMs > 0 && !ledger.draining) await sleep(clock, restMs, signal);
    const startedAt = clock.now();
    const found = await look();
    const now = clock.now();
    for (const [id, until] of this.#restsUntil) if (until <= now) this.#restsUntil.delete(id);
    this.#restsUntil.set(keyId(object), now + Math.min(LONGEST_REST_MS, 3 * (now - startedAt)));
    return found;
  }
}

/** `others` have no files of their own to wait for, or no longer those. A visit finds out what they need now. */
async function loadWaits({ rule, state }: LookContext, object: EntityKey, rows: readonly Row[]) {
  const around = await state.read.getRows([object, writeIdsKey(object)]);
  const [table, writeIds] = ["table", "write_ids"].map(
    (kind) => [...rows, ...around].find(({ key }) => key.kind === kind)?.desired,
  );
  const ids = isOfKind("write_ids", writeIds) ? writeIds.ids : undefined;
  const within: Within | undefined = isOfKind("table", table)
    ? { key: object, desired: table, ids }
    : undefined;
  const records = KeyMap.byKey(await state.read.getAwaited(rows.map(({ key }) => key)));
  const [waiting, others]: [Waiting[], Row[]] = [[], []];
  for (const row of rows) {
    const { desired } = row;
    const awaited = records.get(row.key)?.awaited;
    const isAwaited =
      within &&
      awaited &&
      awaited.subject === subjectOf(desired, within.desired.table) &&
      (awaited.iceberg !== undefined) === awaitsCommits(rule, desired ?? undefined);
    if (desired && isAwaited && !awaited.hasLanded) waiting.push({ row, desired, awaited });
    else others.push(row);
  }
  return { within, waiting, others };
}
