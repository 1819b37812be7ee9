/** Gives the chart its actors and actions: each is a piece of work on the current run. */
import { fromPromise } from "xstate";
import { type ComparisonKind, comparisonMachine } from "../../machines/comparison-machine.ts";
import { isDue, type RuleContext, type RuleEvent } from "../../machines/rule-context.ts";
import { ruleMachine } from "../../machines/rule-machine.ts";
import { noteUnread } from "../fetch/unread.ts";
import { Fault, ruleErrorOf } from "../model/fault.ts";
import { msUntilChange } from "../model/schedule.ts";
import { sleep } from "../runtime/clock.ts";
import { Mutex } from "../runtime/mutex.ts";
import type { Comparer } from "./comparer.ts";
import { endWriteIds } from "./end-write-ids.ts";
import { countedOf } from "./monitor.ts";
import type { Run, Surroundings } from "./run.ts";
import { untilApplied } from "./wait.ts";

/** The wall clock can step, and a timer holds only 24 days. */
const LONGEST_SLEEP_MS = 60_000;

/** What the actors need of the runner that runs their chart. */
export interface ActorHost {
  readonly surroundings: Surroundings;
  readonly comparer: Comparer;
  readonly lastRun: Run | undefined;
  /** For the states in which there is one. */
  readonly run: Run;
  readonly context: RuleContext;
  openRun(): Promise<Run>;
  send(event: RuleEvent): void;
  tellTime(): void;
  until(holds: (context: RuleContext) => boolean, signal: AbortSignal): Promise<void>;
  catchUp(signal: AbortSignal, options: { awaitsFiles: boolean }): Promise<unknown>;
}

/** Withheld drops hold nothing else up, and a comparison's own failure is what it is about to mend. */
function holdUpOf({ failures, counted }: RuleContext): Fault | undefined {
  const ofStore = counted.error?.code === "too_many_drops" ? null : counted.error;
  const error = failures.fetcher?.error ?? failures.applier?.error ?? ofStore;
  return error ? new Fault(error.code, error.message) : undefined;
}

/** A rule in error does not catch up, so a comparison does not wait for that. */
async function catchUpOrFail(host: ActorHost, run: Run, signal: AbortSignal): Promise<void> {
  const over = new AbortController();
  const either = AbortSignal.any([signal, over.signal]);
  const heldUp = host
    .until((context) => holdUpOf(context) !== undefined, either)
    .then(() => Promise.reject(holdUpOf(host.context)));
  await Promise.race([untilApplied(run, either), heldUp]).finally(() => over.abort());
}

export function provideActors(host: ActorHost) {
  const { comparer, surroundings } = host;
  /** The chart does not wait for an actor that it has stopped, so the next one of the same part does. */
  const turns = { fetcher: new Mutex(), applier: new Mutex(), monitor: new Mutex(), comparison: new Mutex() };
  const inTurn = <Output = void, Input = unknown>(
    part: keyof typeof turns,
    work: (run: Run, signal: AbortSignal, input: Input) => Promise<Output>,
  ) =>
    fromPromise<Output, Input>(({ signal, input }) => {
      const { run } = host;
      const done = turns[part].run(() =>
        signal.aborted ? Promise.reject(signal.reason) : work(run, signal, input),
      );
      done.catch((error: unknown) => {
        if (signal.aborted || error instanceof Fault) return;
        surroundings.log.error({ worker: part, err: error }, ruleErrorOf(error).message);
      });
      return done;
    });
  const worker = (part: "fetcher" | "applier") =>
    inTurn(part, (run, signal) =>
      run[part].run(signal, () => {
        if (!signal.aborted && host.context.failures[part]) host.send({ type: "RECOVERED", part });
      }),
    );

  const comparison = comparisonMachine.provide({
    actors: {
      catchUp: inTurn("comparison", (run, signal) => catchUpOrFail(host, run, signal)),
      walk: inTurn("comparison", (run, signal, kind: ComparisonKind) => comparer.walk(run, kind, signal)),
      recheck: inTurn("comparison", (run, signal, kind: ComparisonKind) =>
        comparer.recheck(run, kind, signal),
      ),
    },
    actions: {
      announce: ({ context: { kind } }) => void (kind !== "recheck" && comparer.begin(kind === "repair")),
      report: ({ context: { kind, error } }) => {
        if (kind !== "recheck") comparer.end(error?.message ?? null);
        // Whoever ordered the next one must not take this one for it, while a stopped rule is between the two.
        const next = host.context.nextComparison;
        if (!error && next && next.kind !== "recheck") comparer.begin(next.kind === "repair");
        host.run.monitor.changed({ rows: true });
      },
    },
  });

  return ruleMachine.provide({
    actors: {
      open: fromPromise(async () => {
        const { monitor, applier } = await host.openRun();
        applier.retryBlocked();
        comparer.recheckSoon();
        await monitor.readStored();
        return countedOf(monitor.latest, null);
      }),
      fetcher: worker("fetcher"),
      applier: worker("applier"),
      monitor: inTurn("monitor", ({ monitor }, signal) => monitor.run(signal)),
      resync: inTurn("fetcher", async ({ ledger, monitor }) => {
        await ledger.save((progress) => ({ ...progress, snapshotDue: "resync" }));
        monitor.changed({ rows: false });
      }),
      // In the fetcher's turn, so that it begins once the last event is recorded.
      drain: inTurn("fetcher", async (run, signal) => {
        run.ledger.draining = true;
        host.send({ type: "RETRY" });
        await run.monitor.until(() => run.applier.idle, signal);
        await noteUnread(run, true);
      }),
      promote: inTurn("fetcher", async (run, signal) => {
        const { promotion } = host.context;
        if (promotion) await endWriteIds(run, promotion, signal);
        await run.monitor.until(() => run.applier.idle, signal);
        await run.ledger.save((progress) => ({ ...progress, promoted: true }));
      }),
      once: fromPromise(async ({ signal }) => {
        const runsOnce = surroundings.finishes === true && host.run.rule.trigger.kind === "once";
        await host.until((context) => runsOnce && isDue(context), signal);
        await host.catchUp(signal, { awaitsFiles: true });
      }),
      timer: fromPromise(async ({ signal }) => {
        const { clock, schedule } = surroundings;
        while (schedule?.() && !signal.aborted) {
          const dueInMs = msUntilChange(schedule(), clock.wallTime());
          host.tellTime();
          await sleep(clock, Math.min(LONGEST_SLEEP_MS, dueInMs), signal);
        }
      }),
      schedule: inTurn("comparison", async (run, signal) => {
        for (;;) {
          const due = comparer.scheduled(run);
          const inMs = (due?.at ?? Number.POSITIVE_INFINITY) - run.clock.now();
          if (due && inMs <= 0) return due.order;
          await run.monitor.nextCount(inMs, signal);
        }
      }),
      comparison,
      close: fromPromise(async () => {
        const run = host.lastRun;
        run?.end.abort();
        await Promise.all(Object.values(turns).map((turn) => turn.run(async () => {})));
        // What is unsaved is harmless to lose, and the store may be the reason for stopping.
        if (run?.ledger.unsaved) await run.ledger.save().catch(() => {});
        await run?.monitor.readStored();
      }),
    },
    actions: {
      wakeFetcher: () => host.run.fetcher.wake(),
      wakeApplier: ({ event }) => host.run.applier.wake(event.type === "COMMITTED" ? event.live : []),
      recount: ({ event }) => host.run.monitor.changed({ rows: event.type !== "FETCHED" || event.read }),
      retryBlocked: () => {
        const { applier, fetcher, monitor } = host.run;
        applier.retryBlocked();
        fetcher.retryRefused();
        comparer.recheckSoon();
        monitor.changed({ rows: false });
      },
    },
  });
}
