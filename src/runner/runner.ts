/** Turns calls into events of a rule's chart, and its states into answers. It keeps no state of the rule's life. */
import { type Actor, createActor, type SnapshotFrom, waitFor } from "xstate";
import {
  type ComparisonOrder,
  errorOf,
  type RuleContext,
  type RuleEvent,
} from "../../machines/rule-context.ts";
import type { ruleMachine } from "../../machines/rule-machine.ts";
import { needsRepair } from "../../projections/progress.ts";
import { Fault, isPromoted, Rejection } from "../model/fault.ts";
import { type HealthFacts, silenceOf } from "../model/health.ts";
import type { PromotionOrder } from "../model/promotion.ts";
import { anyToMend } from "../model/rows.ts";
import { timingOf } from "../model/schedule.ts";
import type { Comparison, MachineView, Phase, RuleStatus } from "../model/status.ts";
import { wallTimeOf } from "../runtime/clock.ts";
import { alwaysRepairs } from "../verify/repair.ts";
import { type ActorHost, provideActors } from "./actors.ts";
import { Comparer } from "./comparer.ts";
import { History } from "./history.ts";
import { newRun, type Route, type Run, type Surroundings } from "./run.ts";
import { NO_SUMMARY, type Summary, statusOf, storedSummary } from "./status.ts";
import { untilApplied } from "./wait.ts";

type ChartSnapshot = SnapshotFrom<typeof ruleMachine>;

/** A rule that can be edited gives `route`, which is asked at each start and throws if the rule may not run. */
export type RunnerOptions = Surroundings & (Route | { readonly route: () => Route });

export const createRunner = (options: RunnerOptions): Runner => new Runner(options);

/** `status.phase` is older than `draining` and `promoting`, and scripts know only its five values. */
function phaseOf({ value, context }: ChartSnapshot): Phase {
  if (errorOf(context)) return "error";
  if (typeof value === "string") return "stopped";
  const { phase } = value.running;
  return phase === "draining" || phase === "promoting" ? "applying" : phase;
}

function lifeOf(snapshot: ChartSnapshot): HealthFacts["life"] {
  const { active, finished, timing } = snapshot.context;
  if (snapshot.matches("running")) return "running";
  if (finished) return "finished";
  return active && timing === "early" ? "waiting" : "stopped";
}

function comparisonDueTime({ rule: { verifyEveryMs }, monitor, clock }: Run): number | undefined {
  const { comparedAt } = monitor.latest.progress;
  if (comparedAt === undefined || verifyEveryMs === null) return undefined;
  return wallTimeOf(clock, comparedAt + verifyEveryMs);
}

/** One rule in this process. Each method that changes something sends its chart an event. It begins stopped. */
export class Runner implements ActorHost {
  readonly surroundings: RunnerOptions;
  readonly comparer: Comparer;
  readonly #actor: Actor<typeof ruleMachine>;
  readonly #history = new History();
  lastRun: Run | undefined;
  /** For a rule that could not be started. */
  #stored = NO_SUMMARY;
  /** From earlier runs, until the source answers this one. */
  #heard: Pick<RuleStatus, "lastPollTime" | "logTtlSeconds"> | undefined;

  constructor(options: RunnerOptions) {
    const { clock, onChange } = options;
    let last: ChartSnapshot | undefined;
    this.surroundings = options;
    this.#heard = options.lastStatus;
    this.comparer = new Comparer(options);
    this.#actor = createActor(provideActors(this), {
      clock,
      inspect: (seen) => {
        if (seen.type !== "@xstate.snapshot" || seen.actorRef !== this.#actor) return;
        const [before, snapshot] = [last, this.#actor.getSnapshot()];
        last = snapshot;
        if (!before || before === snapshot) return;
        const { comparison, nextComparison } = snapshot.context;
        this.#history.note(snapshot, seen.event, clock.wallTime());
        if (!comparison && !nextComparison) this.comparer.end("the rule was stopped");
        onChange?.();
      },
    });
    this.#actor.start();
  }

  get run(): Run {
    if (!this.lastRun) throw new Error("the rule's chart has used its parts before making them");
    return this.lastRun;
  }

  get context(): RuleContext {
    return this.#actor.getSnapshot().context;
  }

  async openRun(): Promise<Run> {
    const isRepairWalking = (): boolean => {
      const child = this.#actor.getSnapshot().children.comparison?.getSnapshot();
      return !!child && "value" in child && child.value === "walking" && child.context.kind === "repair";
    };
    this.#heard = this.status();
    try {
      this.lastRun = newRun({ ...this.surroundings, ...this.route() }, this.send, isRepairWalking);
      return this.lastRun;
    } catch (error) {
      this.#stored = await storedSummary(this.surroundings.state.read).catch(() => this.#stored);
      throw error;
    }
  }

  readonly send = (event: RuleEvent): void => this.#actor.send(event);

  until(holds: (context: RuleContext) => boolean, signal: AbortSignal): Promise<void> {
    return this.#until(({ context }) => holds(context), signal);
  }

  tellTime(): void {
    const { schedule, clock } = this.surroundings;
    const timing = timingOf(schedule?.(), clock.wallTime());
    if (timing !== this.context.timing) this.send({ type: "TIME", timing });
  }

  start(): void {
    this.tellTime();
    this.send({ type: "START" });
  }

  /** Its route or its schedule has changed. */
  edit(): void {
    this.tellTime();
    this.send({ type: "EDIT" });
  }

  /** Stops it if it was started, but lets a drain or a comparison of a stopped rule go on. */
  disable = (): void => this.send({ type: "DISABLE" });
  retry = (): void => this.send({ type: "RETRY" });

  /** Starts it, and resolves once it runs or has failed to. */
  started(signal: AbortSignal): Promise<void> {
    this.start();
    return this.#until((now) => !now.matches("starting") && !now.matches("stopping"), signal);
  }

  /** Resolves when no write to the target or the store is left running. */
  stop(): Promise<void> {
    this.send({ type: "STOP" });
    return this.#until((now) => !now.matches("stopping"));
  }

  untilFinished(signal: AbortSignal): Promise<void> {
    return this.#until((now) => now.matches("finished"), signal);
  }

  /** Stops fetching, applies all that can be applied without the source, and stops. */
  async drain(signal: AbortSignal): Promise<void> {
    if (this.context.promotion) throw isPromoted({ id: this.surroundings.state.ruleId });
    await this.#drain({ type: "DRAIN" }, "it had drained. Drain it again.", signal);
  }

  /** Drains, ends the write ids, and stops until a resync. */
  promote(order: PromotionOrder, signal: AbortSignal): Promise<void> {
    return this.#drain({ type: "PROMOTE", order }, "its target was safe to write. Promote it again.", signal);
  }

  /** Resolves once the new snapshot is on record, for which the rule must run. */
  resync(signal: AbortSignal): Promise<void> {
    this.send({ type: "RESYNC" });
    this.retry();
    return this.until(({ resyncDue }) => !resyncDue, signal);
  }

  /** Starts a comparison, after the one that is under way, and gives it as it stands. */
  compare({ repair }: { repair: boolean }): Comparison {
    this.route();
    const { latest } = this.comparer;
    const report = latest?.state === "running" ? latest : undefined;
    this.send({ type: "COMPARE", order: { kind: repair ? "repair" : "verify" } });
    return report ?? this.comparer.begin(repair);
  }

  /** Resolves once both sides have answered, and all that the source had logged is applied or blocked. */
  waitUntilApplied(signal: AbortSignal): Promise<RuleStatus> {
    return this.#whileRunning(signal, async (run, either) => {
      const askedAt = run.clock.now();
      await this.#proof(run, either, true);
      // What has just been applied may have mended them.
      const isKnown = () =>
        !anyToMend(run.ledger.progress.differences) || this.comparer.lastBeganAt > askedAt;
      if (isKnown()) return this.status();
      this.send({ type: "COMPARE", order: { kind: "recheck" } });
      await run.monitor.until(isKnown, either);
      return this.#proof(run, either, true);
    });
  }

  /** The same, plus a repair if asked, before Hive 4, and under `-prune`. Unless told, it looks for files once. */
  catchUp(signal: AbortSignal, { repair = false, awaitsFiles = false } = {}): Promise<RuleStatus> {
    return this.#whileRunning(signal, async (run, either) => {
      const { rule, fetcher, ledger, monitor } = run;
      await monitor.until(() => fetcher.head !== undefined, either);
      const repairs = repair || alwaysRepairs(rule, fetcher.head?.info.generation);
      if (repairs || ledger.progress.differences) {
        const order: ComparisonOrder = { kind: repairs ? "repair" : "recheck", needed: true };
        this.send({ type: "COMPARE", order });
        await this.until(({ comparison, nextComparison }) => !comparison && !nextComparison, either);
      }
      return this.#proof(run, either, awaitsFiles);
    });
  }

  /** As last counted: cheap, and at most about a second old. */
  status(): RuleStatus {
    const { clock } = this.surroundings;
    const [snapshot, run] = [this.#actor.getSnapshot(), this.lastRun];
    const draining = this.isIn("draining");
    const polledAt = run?.fetcher.polledAt;
    const live = {
      phase: phaseOf(snapshot),
      error: errorOf(snapshot.context),
      life: draining ? "draining" : lifeOf(snapshot),
      schedule: this.surroundings.schedule?.(),
      trigger: run?.rule.trigger,
      comparisonDueTime: run && snapshot.matches("running") ? comparisonDueTime(run) : undefined,
      silence: silenceOf(
        { source: draining ? clock.now() : run?.fetcher.answerDueAt, target: run?.applier.answerDueAt },
        clock.now(),
      ),
      sourceEventId: run?.fetcher.head?.eventId,
      lastPollTime: polledAt === undefined ? this.#heard?.lastPollTime : wallTimeOf(clock, polledAt),
      logTtlSeconds: run?.fetcher.logTtlSeconds ?? this.#heard?.logTtlSeconds,
      differences: run?.ledger.progress.differences,
      repairDue: run && needsRepair(run.rule, run.monitor.latest.progress),
    } as const;
    return statusOf(run?.monitor.latest ?? this.#stored, live, clock.wallTime());
  }

  machine = (): MachineView => this.#history.view();
  comparison = (): Comparison | undefined => this.comparer.latest;

  /** A promotion counts as draining. */
  isIn(state: "draining" | "stopped" | "finished" | "promoted"): boolean {
    const now = this.#actor.getSnapshot();
    if (state !== "draining") return now.matches(state);
    return now.matches({ running: { phase: state } }) || now.matches({ running: { phase: "promoting" } });
  }

  /** Moving the rule to another replica now would cut a drain or a comparison short. */
  isBusy(): boolean {
    return this.context.drains > 0 || this.comparer.latest?.state === "running";
  }

  /** Throws if the rule may not run here. */
  route(): Route {
    return "route" in this.surroundings ? this.surroundings.route() : this.surroundings;
  }

  async #until(holds: (snapshot: ChartSnapshot) => boolean, signal?: AbortSignal): Promise<void> {
    await waitFor(this.#actor, holds, { signal });
  }

  async #drain(order: RuleEvent, unmet: string, signal: AbortSignal): Promise<void> {
    this.route();
    this.send(order);
    await this.until(({ drains }) => drains === 0, signal).catch(() => this.send({ type: "WITHDRAW_DRAIN" }));
    const { drained } = this.context;
    await this.#until((now) => !now.matches("stopping"));
    signal.throwIfAborted();
    if (!drained) throw new Rejection("bad_transition", `the rule was stopped before ${unmet}`);
    if (drained.error) throw new Fault(drained.error.code, drained.error.message);
  }

  async #proof(run: Run, signal: AbortSignal, awaitsFiles: boolean): Promise<RuleStatus> {
    const isSettled = ({ progress }: Summary): boolean => {
      const { fetcher, applier } = this.context.failures;
      const answers = !fetcher && !applier && this.status().health.state !== "unknown";
      return answers && !needsRepair(run.rule, progress);
    };
    await untilApplied(run, signal, { isSettled, awaitsFiles });
    return this.status();
  }

  /** Work that a stop or an edit cuts short begins again with the next run. */
  async #whileRunning<T>(
    signal: AbortSignal,
    work: (run: Run, either: AbortSignal) => Promise<T>,
  ): Promise<T> {
    for (;;) {
      if (!this.#actor.getSnapshot().matches("running")) this.route();
      await this.#until((now) => now.matches("running"), signal);
      const { run } = this;
      try {
        return await work(run, AbortSignal.any([signal, run.end.signal]));
      } catch (error) {
        if (signal.aborted || !run.end.signal.aborted) throw error;
      }
    }
  }
}
