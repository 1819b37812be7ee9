import type { Counted } from "../../machines/rule-context.ts";
import { ruleOnDrops, UNLOGGED_DROPS } from "../apply/drop-guard.ts";
import type { RuleBasics } from "../apply/rule-basics.ts";
import { ruleErrorOf } from "../model/fault.ts";
import type { Since } from "../model/rows.ts";
import type { RuleError } from "../model/status.ts";
import { Bell } from "../runtime/bell.ts";
import { sleep } from "../runtime/clock.ts";
import { Waiters } from "../runtime/waiters.ts";
import type { Backlog } from "../state/rule-state.ts";
import { isSnapshotting, NO_SUMMARY, type Summary, storedSummary } from "./status.ts";

const SHORTEST_PAUSE_MS = 20;
const LONGEST_PAUSE_MS = 1_000;
/** Counting a large backlog may take no more than about a tenth of the time. */
const PAUSE_PER_COUNT_MS = 10;
const IDLE_MS = 3_600_000;

export interface MonitorOptions extends RuleBasics {
  /** Whether a refresh or a repair may yet find more that is gone from the source. */
  readonly isCountingDrops: () => boolean;
  readonly onCount: (counted: Counted) => void;
}

export const isPast = (oldest: Pick<Since, "position"> | undefined, position: number): boolean =>
  !oldest || oldest.position > position;

export const countedOf = ({ progress, backlog }: Summary, error: RuleError | null): Counted => ({
  snapshotting: isSnapshotting(progress),
  pending: backlog.rows + backlog.reads > 0,
  error,
});

/** Looks at a rule's stored state as a whole: counts the backlog, ends snapshots, and rules on mass drops. */
export class Monitor {
  readonly #options: MonitorOptions;
  readonly #bell: Bell;
  readonly #counted: Bell;
  readonly #waiters = new Waiters<{ holds: (summary: Summary) => boolean }>();
  #rowsChanged = true;
  #dropsError: RuleError | null = null;
  latest: Summary = NO_SUMMARY;

  constructor(options: MonitorOptions) {
    this.#options = options;
    this.#bell = new Bell(options.clock);
    this.#counted = new Bell(options.clock);
  }

  /** For the times when it does not run. If the store is down, the parts that run say so. */
  async readStored(): Promise<void> {
    this.latest = await storedSummary(this.#options.state.read).catch(() => this.latest);
  }

  /** Without `rows`, only the rule's progress has moved, and nothing needs counting. */
  changed({ rows }: { rows: boolean }): void {
    this.#rowsChanged ||= rows;
    this.#bell.ring();
  }

  /** Resolves at the first count, begun after this call, for which `holds` does. */
  until(holds: (summary: Summary) => boolean, signal: AbortSignal): Promise<void> {
    this.changed({ rows: true });
    return this.#waiters.wait({ holds }, signal);
  }

  /** Resolves after the next count, or when that time has passed. */
  async nextCount(mostMs: number, signal: AbortSignal): Promise<void> {
    await this.#counted.wait(Math.min(IDLE_MS, mostMs), signal);
    signal.throwIfAborted();
  }

  /** Resolves when `signal` is aborted. */
  async run(signal: AbortSignal): Promise<void> {
    const { clock, onCount } = this.#options;
    this.#rowsChanged = true;
    while (!signal.aborted) {
      const startedAt = clock.now();
      const waiters = this.#waiters.notes();
      const failure = await this.#count().then(() => null, ruleErrorOf);
      if (failure) this.changed({ rows: true });
      onCount(countedOf(this.latest, failure ?? this.#dropsError));
      this.#counted.ring();
      if (!failure) this.#waiters.release(waiters.filter(({ holds }) => holds(this.latest)));
      const pauseMs = failure
        ? LONGEST_PAUSE_MS
        : Math.max(SHORTEST_PAUSE_MS, PAUSE_PER_COUNT_MS * (clock.now() - startedAt));
      await sleep(clock, Math.min(LONGEST_PAUSE_MS, pauseMs), signal).catch(() => {});
      // A caller may also wait for something that no row tells, such as an answer.
      await this.#bell.wait(this.#waiters.notes().length > 0 ? LONGEST_PAUSE_MS : IDLE_MS, signal);
    }
  }

  async #count(): Promise<void> {
    const { state, ledger } = this.#options;
    await ledger.ready();
    const { progress } = ledger;
    if (!this.#rowsChanged) {
      this.latest = { progress, backlog: this.latest.backlog };
      return;
    }
    this.#rowsChanged = false;
    let backlog = await state.read.backlog();
    if (await this.#ruleOnDrops(backlog)) backlog = await state.read.backlog();
    // The backlog may show a commit whose position the ledger has yet to hear of.
    await ledger.ready();
    this.latest = { progress, backlog };
    await this.#endSnapshot(this.latest);
  }

  /** Says whether it changed any row. */
  async #ruleOnDrops(backlog: Backlog): Promise<boolean> {
    const { rule, state, ledger, isCountingDrops } = this.#options;
    if (backlog.rows + backlog.blocked === 0) this.#dropsError = null;
    if (backlog.rows + backlog.blocked === 0 || backlog.bulkReads > 0 || isCountingDrops()) return false;
    const [held] = await state.read.findRows(UNLOGGED_DROPS, 1);
    if (!held) {
      this.#dropsError = null;
      return false;
    }
    await ledger.recordDecision(() =>
      state.transaction(async (writer) => {
        if ((await writer.backlog()).bulkReads > 0 || isCountingDrops() || ledger.isAheadOfLog) return [];
        const { confirmations, error } = await ruleOnDrops(writer, rule, ledger.since());
        this.#dropsError = error;
        return confirmations;
      }),
    );
    return true;
  }

  /** A snapshot is read when its requests are served, and over when all that they found is applied or blocked. */
  async #endSnapshot({ progress, backlog }: Summary): Promise<void> {
    const { ledger, clock } = this.#options;
    const { snapshot } = progress;
    if (!snapshot) return;
    const isCurrent = (): boolean =>
      ledger.progress.snapshot?.startedAtPosition === snapshot.startedAtPosition;
    if (snapshot.readAtPosition === undefined) {
      if (!isPast(backlog.oldestRead, snapshot.startedAtPosition) || backlog.bulkReads > 0) return;
      const { tablesTotal: tables, entitiesRead: entities } = ledger.progress.snapshot ?? snapshot;
      const metadata = { sourceTime: clock.wallTime() };
      await ledger.recordDecision(async () =>
        isCurrent() ? [{ type: "SnapshotRead", data: { tables, entities }, metadata }] : [],
      );
    } else if (isPast(backlog.oldestRow, snapshot.readAtPosition)) {
      await ledger.save((current) =>
        isCurrent()
          ? {
              ...current,
              snapshot: undefined,
              snapshots: current.snapshots + 1,
              comparedAt: current.comparedAt ?? clock.now(),
            }
          : current,
      );
      this.changed({ rows: true });
    }
  }
}
