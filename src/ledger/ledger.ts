import { isAheadOfLog, NO_PROGRESS } from "../../projections/progress.ts";
import { Fault } from "../model/fault.ts";
import { KeyMap } from "../model/key-map.ts";
import type { EntityKey } from "../model/names.ts";
import type { Progress, Since } from "../model/rows.ts";
import type { ReadKey, StreamEvent } from "../model/stream-events.ts";
import type { Rule } from "../rules/rule.ts";
import type { Clock } from "../runtime/clock.ts";
import type { Log } from "../runtime/log.ts";
import { Mutex } from "../runtime/mutex.ts";
import type { RuleState, StateWriter } from "../state/rule-state.ts";
import { type EventStreams, WrongRevision } from "../stream/event-streams.ts";
import { adoptWriteIds } from "./adopt-write-ids.ts";
import { hasReadAll, type Matches, updateMatches } from "./matches.ts";
import { endOutdatedRestores } from "./outdated-restores.ts";
import { Projector } from "./projector.ts";
import { adoptRuleText } from "./rule-edit.ts";

const REPLAY_PAGE_SIZE = 32;

export interface LedgerOptions {
  readonly rule: Rule;
  readonly state: RuleState;
  readonly streams: EventStreams;
  readonly stream: string;
  readonly clock: Clock;
  readonly log: Log;
  /** After rows or read requests have changed, with the objects that live events touched. */
  readonly onCommit: (live: readonly EntityKey[]) => void;
}

type Amendment = (progress: Progress) => Progress;
const unchanged: Amendment = (progress) => progress;

/**
 * The one way in which facts become desired state: append them to the stream, then project them and save rows
 * and position in one transaction. After a crash or a failure between the two, it projects the stream's tail.
 */
export class Ledger {
  readonly #options: LedgerOptions;
  readonly #turn = new Mutex();
  #progress = NO_PROGRESS;
  /** Readers see a commit before its answer comes, and with it the new `#progress`. */
  #committing: Progress | undefined;
  /** Undefined until they are worked out from the rows. */
  #matches: Matches | undefined;
  #open = false;
  #unsaved = false;
  #entitiesApplied = 0;
  /** No more events will come, so the rows are as good as they will get. */
  draining = false;
  /** The position at which the source last answered a read that it had refused. */
  refusalEndedAt = 0;

  constructor(options: LedgerOptions) {
    this.#options = options;
  }

  get progress(): Progress {
    const { totals } = this.#progress;
    if (totals.entitiesApplied >= this.#entitiesApplied) return this.#progress;
    return { ...this.#progress, totals: { ...totals, entitiesApplied: this.#entitiesApplied } };
  }

  /** Whether `progress` holds something that only `save` would store. */
  get unsaved(): boolean {
    return this.#open && (this.#unsaved || this.#progress.totals.entitiesApplied < this.#entitiesApplied);
  }

  /** Whether the rows must not be applied yet. */
  get isAheadOfLog(): boolean {
    return !this.draining && [this.#progress, this.#committing].some((each) => each && isAheadOfLog(each));
  }

  /** The place of a change that is made now. */
  since(): Since {
    return { position: this.#progress.position, time: this.#options.clock.wallTime() };
  }

  countApplied(entities: number): void {
    this.#entitiesApplied += entities;
  }

  /** Resolves once `progress` is the stored one and the stream is projected to its end. */
  ready(): Promise<void> {
    return this.#inTurn(async () => {});
  }

  record(events: readonly StreamEvent[], amend: Amendment = unchanged): Promise<void> {
    return this.#inTurn(async () => this.#commit(events, await this.#append(events), amend));
  }

  /** Records what `decide` gives, if anything. Nothing else is projected in between. */
  recordDecision(decide: () => Promise<readonly StreamEvent[]>): Promise<void> {
    return this.#inTurn(async () => {
      const events = await decide();
      if (events.length > 0) await this.#commit(events, await this.#append(events), unchanged);
    });
  }

  /** Has things read from the source, unless that is asked for already. No event says why. */
  async requestReads(keys: readonly ReadKey[], since = this.since()): Promise<void> {
    const { state, onCommit } = this.#options;
    if (keys.length === 0) return;
    await this.#inTurn(async () => {
      const isNews = await state.transaction(async (writer) => {
        const asked = KeyMap.byKey(await writer.getReads(keys));
        const fresh = keys.filter((key) => !asked.get(key));
        if (fresh.length > 0) await writer.putReads(fresh.map((key) => ({ key, since, bulk: false })));
        return fresh.length > 0;
      });
      if (isNews) onCommit([]);
    });
  }

  save(amend: Amendment = unchanged): Promise<void> {
    return this.#inTurn(() => this.#save(amend(this.progress)));
  }

  /** In one turn, so that no change of the source falls between the two targets. */
  adoptTarget(targetId: string): Promise<void> {
    return this.#inTurn(() =>
      this.#save({ ...this.progress, targetId }, (writer) => endOutdatedRestores(writer, targetId)),
    );
  }

  /** For progress that is harmless to lose, such as the cursor's passing events out of scope. */
  note(amend: Amendment): Promise<void> {
    return this.#inTurn(async () => {
      this.#progress = amend(this.#progress);
      this.#unsaved = true;
    });
  }

  #inTurn(work: () => Promise<void>): Promise<void> {
    return this.#turn.run(async () => {
      try {
        if (!this.#open) await this.#recover();
        await work();
      } catch (error) {
        this.#open = false;
        if (!(error instanceof WrongRevision)) throw error;
        throw new Fault("store_unavailable", `${error.message}; the rule reads it again and goes on`, {
          cause: error,
        });
      }
    });
  }

  async #save(progress: Progress, first?: (writer: StateWriter) => Promise<void>): Promise<void> {
    await this.#options.state.transaction(async (writer) => {
      await first?.(writer);
      await writer.saveProgress(progress);
    });
    this.#progress = progress;
    this.#unsaved = false;
  }

  #append(events: readonly StreamEvent[]): Promise<number> {
    const { state, streams, stream } = this.#options;
    state.assertLeased();
    return streams.append(stream, this.#progress.revision, events);
  }

  async #commit(events: readonly StreamEvent[], revision: number, amend: Amendment): Promise<void> {
    const { state, rule, clock, onCommit } = this.#options;
    const { progress, projected, matches } = await state.transaction(async (writer) => {
      const projected = await new Projector(writer, rule).project(
        this.progress,
        events,
        clock.wallTime(),
        amend,
      );
      const matches = hasReadAll(projected.progress)
        ? await updateMatches(writer, rule, this.#matches, projected.objects, clock.wallTime())
        : undefined;
      const matchesNothing = matches && !matches.has(rule.whole) ? true : undefined;
      const progress = { ...projected.progress, revision, matchesNothing };
      await writer.saveProgress(progress);
      this.#committing = progress;
      return { progress, projected, matches };
    });
    this.#matches = matches;
    this.#progress = progress;
    this.#committing = undefined;
    this.#unsaved = false;
    if (projected.answersRefused) this.refusalEndedAt = progress.position;
    onCommit(projected.live);
  }

  async #recover(): Promise<void> {
    const { state, rule, clock } = this.#options;
    this.#progress = await state.transaction(async (writer) => {
      const stored = (await writer.progress()) ?? NO_PROGRESS;
      const since = { position: stored.position, time: clock.wallTime() };
      const progress = await adoptWriteIds(
        writer,
        await adoptRuleText(writer, stored, rule, since),
        rule,
        since,
      );
      if (progress !== stored) await writer.saveProgress(progress);
      return progress;
    });
    this.#entitiesApplied = Math.max(this.#entitiesApplied, this.#progress.totals.entitiesApplied);
    this.#matches = undefined;
    await this.#replayTail();
    const started: StreamEvent[] = [
      { type: "RuleStarted", data: { rule: rule.text }, metadata: { sourceTime: clock.wallTime() } },
    ];
    await this.#commit(started, await this.#append(started), unchanged);
    this.#open = true;
  }

  async #replayTail(): Promise<void> {
    const { streams, stream, log } = this.#options;
    const saved = this.#progress.revision;
    const last = await streams.lastRevision(stream);
    if (last < saved) {
      // The rows are whole without it: only the history is gone.
      log.warn({ stream, saved, last }, "the rule's stream is shorter than its state; going on from its end");
      this.#progress = { ...this.#progress, revision: last };
      return;
    }
    if (last === saved) return;
    // State from an old backup can be behind all that the stream still holds.
    const [first] = await streams.read(stream, { direction: "forwards", limit: 1 });
    if (first && first.revision > saved + 1)
      this.#progress = { ...this.#progress, snapshotDue: "stream_gap" };
    for (;;) {
      const from = this.#progress.revision + 1;
      const page = await streams.read(stream, { from, direction: "forwards", limit: REPLAY_PAGE_SIZE });
      const end = page.at(-1);
      if (!end) break;
      await this.#commit(
        page.map(({ event }) => event),
        end.revision,
        unchanged,
      );
    }
    // A torn append can leave revisions that hold no whole event.
    this.#progress = { ...this.#progress, revision: Math.max(last, this.#progress.revision) };
  }
}
