import type { Storage } from "../files/storage.ts";
import { abandonable, unlessAborted } from "../hive/abandon.ts";
import { asFault } from "../hive/faults.ts";
import type { MetastoreReader, TargetMetastore } from "../hive/metastore.ts";
import { recentInfo } from "../hive/shared-reads.ts";
import { UnansweredCalls } from "../hive/unanswered.ts";
import { type EntityKey, keyId, objectOf } from "../model/names.ts";
import { AWAITING_STATUSES } from "../model/rows.ts";
import { Bell } from "../runtime/bell.ts";
import { ageOfTick, nextTick } from "../runtime/clock.ts";
import { Pace } from "../runtime/pace.ts";
import type { ReadJointly } from "./actual.ts";
import { Agenda, MOST_URGENT } from "./agenda.ts";
import { CallsUnderWay } from "./calls-under-way.ts";
import { FileWatcher } from "./files/watcher.ts";
import { JointReads } from "./joint-reads.ts";
import { LateWrites } from "./late-writes.ts";
import type { RuleBasics } from "./rule-basics.ts";
import { structureLock } from "./structure-lock.ts";
import { asKnownTo, assertNoSelfCopy, type TargetFacts, targetFacts } from "./target.ts";
import { type ApplyContext, Visit } from "./visit.ts";
import { visitObject } from "./visit-object.ts";

const RETRY_TICK_MS = 1_000;
/** So many visits may hang without taking up a place. */
const MOST_HUNG = 32;
/** For each place, so many visits may wait for a joint read. */
const WAITING_PER_PLACE = 5;
/** A table with more partitions would save little by waiting, and hold much. */
const MOST_PARTITIONS_WAITING = 20;

export interface ApplierOptions extends RuleBasics, Pick<ApplyContext, "onWritten" | "isRestore"> {
  readonly target: TargetMetastore;
  readonly source: MetastoreReader;
  readonly storage: Storage;
  /** After rows were settled or marked. */
  readonly onProgress: () => void;
}

/** What belongs to one call of `Applier.run`. */
interface Run {
  readonly context: Omit<ApplyContext, "facts">;
  readonly reads: JointReads;
  readonly failures: unknown[];
  readonly onHealthy: () => void;
}

interface Running {
  readonly urgent: boolean;
  readonly visit: Visit;
  readonly done: Promise<void>;
}

const goesOn = ({ context, failures }: Run): boolean => !context.signal.aborted && failures.length === 0;

/** Works the target towards the desired state: tables side by side, one writer each, live changes first. */
export class Applier {
  readonly #options: ApplierOptions;
  readonly #agenda: Agenda;
  readonly #bell: Bell;
  readonly #pace: Pace;
  readonly #unansweredCalls: UnansweredCalls;
  readonly #calls: CallsUnderWay;
  readonly #lateWrites: LateWrites;
  /** Only where changes wait for files. */
  readonly files: FileWatcher | undefined;
  /** A visit whose write hangs stays here after the run that began it has failed. */
  readonly #running = new Map<string, Running>();
  /** Of those, the ones that are done with the target. They leave their place to the next while they save. */
  readonly #saving = new Set<string>();
  #retryBlocked = true;
  /** When the last blocked row comes due, and when a sweep last looked for such rows. */
  #retriesUntil = 0;
  #retriedAt = 0;
  #idle = false;
  #heardAt: number | undefined;

  constructor(options: ApplierOptions) {
    this.#options = options;
    this.#agenda = new Agenda((now, after, limit) => options.state.read.dueObjects(now, after, limit));
    this.#bell = new Bell(options.clock);
    this.#pace = new Pace({
      batchSize: options.tuning.partitionBatchSize,
      concurrency: options.tuning.applyConcurrency,
    });
    this.#unansweredCalls = new UnansweredCalls(options.target);
    this.#calls = new CallsUnderWay(options.clock, options.tuning.hungCallMs);
    this.#lateWrites = new LateWrites(options);
    const onLooked = (frees: boolean): void => {
      if (frees) this.wake();
      options.onProgress();
    };
    this.files = options.rule.awaitFilesMs === null ? undefined : new FileWatcher({ ...options, onLooked });
  }

  /** It has done all that it can, and no late write can undo that. What is still dirty waits for the source. */
  get idle(): boolean {
    return this.#idle && (this.files?.idle ?? true);
  }

  /** When the answer to the next heartbeat or to the oldest call is due, or was. Undefined until the first answer. */
  get answerDueAt(): number | undefined {
    if (this.#heardAt === undefined) return undefined;
    return Math.min(this.#heardAt + this.#options.tuning.heartbeatEveryMs, this.#calls.dueAt);
  }

  wake(live: readonly EntityKey[] = []): void {
    this.#idle = false;
    this.#agenda.hurry(live);
    this.#agenda.sweepAgain();
    this.#bell.ring();
  }

  retryBlocked(): void {
    this.#retryBlocked = true;
    this.files?.lookAgain();
    this.wake();
  }

  /**
   * Ends only by rejecting, or when `signal` is aborted. An abort abandons reads at once, and waits for every write.
   * A failure does not wait for a write that hangs, so that the next run can serve the other objects.
   */
  async run(signal: AbortSignal, onHealthy: () => void): Promise<void> {
    const ending = new AbortController();
    const context = this.#contextOf(AbortSignal.any([signal, ending.signal]));
    const reads = new JointReads(context.target, context.clock, this.#bell.ring);
    const run: Run = { context, reads, failures: [], onHealthy };
    const watching = this.files?.run(context.signal).catch((error: unknown) => {
      run.failures.push(error);
      this.#bell.ring();
    });
    await this.#work(run).catch((error: unknown) => signal.aborted || run.failures.push(error));
    reads.end();
    this.#idle = false;
    while (this.#running.size > 0 && !signal.aborted && !this.#calls.allHang)
      await this.#bell.wait(RETRY_TICK_MS, signal);
    ending.abort();
    const awaited = [...this.#running.values()].filter(({ visit }) => signal.aborted || !visit.leaveBehind());
    await Promise.all([watching, ...awaited.map(({ done }) => done)]);
    if (run.failures.length > 0) throw asFault("target", run.failures[0]);
  }

  /** For when no run will follow: waits for the writes that failed runs have left behind. */
  async writesEnded(): Promise<void> {
    await Promise.all([...this.#running.values()].map(({ done }) => done));
  }

  #contextOf(signal: AbortSignal): Run["context"] {
    const { target, clock, tuning } = this.#options;
    return {
      ...this.#options,
      signal,
      target: this.#calls.watching(abandonable(target, () => signal)),
      writable: target,
      structureLock: structureLock(target, clock, tuning.hungCallMs, signal),
      pace: this.#pace,
      unansweredCalls: this.#unansweredCalls,
      calls: this.#calls,
      lateWrites: this.#lateWrites,
      onAffected: (keys) => {
        for (const key of keys) {
          const running = this.#running.get(keyId(objectOf(key)));
          if (running) running.visit.outcomes.mayBeUndone = true;
        }
      },
    };
  }

  async #work(run: Run): Promise<void> {
    const { ledger, clock, tuning, onProgress } = this.#options;
    const { signal } = run.context;
    this.wake();
    await ledger.ready();
    await this.#lateWrites.load((id) => [...this.#running.values()].some(({ visit }) => visit.callId === id));
    if (this.#lateWrites.pending) onProgress();
    await this.#facts(0, signal);
    while (goesOn(run)) {
      const facts = await this.#facts(ageOfTick(clock.now(), tuning.heartbeatEveryMs), signal);
      await this.#keepHouse(facts);
      await this.#startVisits(run, facts);
      // Half of those who may wait, so that the others keep the target busy meanwhile.
      run.reads.send(this.#calling(run).length > 0 ? this.#mostWaiting / 2 : 1);
      if (this.#running.size === 0 && this.#agenda.isEmpty && goesOn(run) && !this.#idle) {
        this.#idle = !this.#lateWrites.pending;
        if (!this.#lateWrites.settling) run.onHealthy();
        if (this.#idle) onProgress();
      }
      const retrying = this.#retriedAt < this.#retriesUntil;
      const tickAt = retrying ? clock.now() + RETRY_TICK_MS : nextTick(clock.now(), tuning.heartbeatEveryMs);
      await this.#bell.wait(Math.min(tickAt, this.#lateWrites.dueAt, run.reads.dueAt) - clock.now(), signal);
      if (retrying && clock.now() >= this.#retriedAt + RETRY_TICK_MS) {
        this.#retriedAt = clock.now();
        this.#agenda.sweepAgain();
      }
    }
  }

  async #facts(maxAgeMs: number, signal: AbortSignal): Promise<TargetFacts> {
    const { rule, target, state, ledger, clock } = this.#options;
    const info = await unlessAborted(signal, () => recentInfo(target, clock, maxAgeMs));
    this.#heardAt = clock.now();
    const source = { address: this.#options.source.address, uuid: ledger.progress.sourceUuid };
    const facts = asKnownTo(ledger.progress, targetFacts(target, info, source));
    assertNoSelfCopy(rule, facts, target.address);
    if (ledger.progress.targetId !== facts.id) {
      // Another metastore answers at the target's address: nothing that was applied can be taken for granted,
      // also by a wait that has begun.
      const mark = { status: "dirty", since: { ...ledger.since(), position: 0 } } as const;
      if (ledger.progress.targetId !== undefined) {
        await state.transaction((writer) =>
          writer.markRows({ statuses: ["clean", "skipped", ...AWAITING_STATUSES] }, mark),
        );
      }
      await ledger.adoptTarget(facts.id);
      this.wake();
    }
    return facts;
  }

  async #keepHouse(facts: TargetFacts): Promise<void> {
    const { state, ledger, onProgress } = this.#options;
    const retryBlocked = this.#retryBlocked;
    if (retryBlocked) {
      this.#retryBlocked = false;
      const mark = { status: "dirty", since: ledger.since() } as const;
      await state.transaction((writer) => writer.markRows({ statuses: ["blocked"] }, mark));
      // An operator may have dropped some of them by hand.
      const withheld = await state.read.findRows({ kinds: ["table"], statuses: ["withheld"] }, MOST_URGENT);
      this.#agenda.hurry(withheld.map(({ key }) => key));
    }
    if (!(await this.#lateWrites.keepUp(facts.id)) && !retryBlocked) return;
    this.wake();
    onProgress();
  }

  get #mostWaiting(): number {
    return WAITING_PER_PLACE * this.#pace.concurrency;
  }

  /** The visits that take up a place. */
  #calling({ reads }: Run): Running[] {
    return [...this.#running].flatMap(([id, each]) => (this.#saving.has(id) || reads.has(id) ? [] : each));
  }

  async #startVisits(run: Run, facts: TargetFacts): Promise<void> {
    const isBusy = (object: EntityKey): boolean =>
      this.#running.has(keyId(object)) || this.#lateWrites.isSettling(object);
    while (goesOn(run) && this.#saving.size <= this.#pace.concurrency) {
      const places = this.#pace.concurrency + Math.min(this.#calls.hung, MOST_HUNG);
      const calling = this.#calling(run);
      if (calling.length > places) return;
      const sweeping = calling.filter(({ urgent }) => !urgent).length;
      // Live changes and the sweep each leave the other one place.
      const urgent = calling.length - sweeping < places ? this.#agenda.nextUrgent(isBusy) : undefined;
      const maySweep = !urgent && sweeping < places;
      if (maySweep && run.reads.resume()) continue;
      const hasRoom = maySweep && run.reads.size < this.#mostWaiting;
      const object =
        urgent ?? (hasRoom ? await this.#agenda.nextInSweep(this.#options.clock.now()) : undefined);
      if (!object || !goesOn(run)) return;
      if (isBusy(object)) continue;
      const mayWait = (): boolean => !urgent && visit.foreseen.length <= MOST_PARTITIONS_WAITING;
      const readJointly: ReadJointly = (table) => (mayWait() ? run.reads.read(table) : undefined);
      const visit = new Visit({ ...run.context, facts, readJointly }, object);
      this.#running.set(keyId(object), {
        urgent: urgent !== undefined,
        visit,
        done: this.#visit(run, visit),
      });
    }
  }

  async #visit({ context, failures, onHealthy }: Run, visit: Visit): Promise<void> {
    const { clock, onProgress } = this.#options;
    const id = keyId(visit.object);
    await clock.breathe();
    const changesSeen = this.#agenda.changes;
    try {
      await visitObject(visit);
      this.#saving.add(id);
      this.#bell.ring();
      const changed = await visit.finish();
      this.#retriesUntil = Math.max(this.#retriesUntil, visit.outcomes.lastRetryAt("blocked", "postponed"));
      if (changed) this.files?.wake();
      this.files?.dueAt(visit.outcomes.lastRetryAt("deferred"));
      if (visit.needs) this.#agenda.hurry([visit.needs]);
      if (visit.outcomes.movedOn || visit.again) this.#agenda.sweepAgain();
      // A sweep passes over a busy object, though it may have become ready since its rows were loaded.
      else if (this.#agenda.changes !== changesSeen) this.#agenda.revisit();
      if (changed) onHealthy();
      if (changed || visit.again) onProgress();
    } catch (error) {
      if (!context.signal.aborted) failures.push(error);
      await visit.abandon();
      this.#agenda.revisit();
    }
    this.#saving.delete(id);
    this.#running.delete(id);
    this.#bell.ring();
  }
}
