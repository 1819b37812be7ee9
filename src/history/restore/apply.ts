/** Has the applier write a restore's rows, and tells what it has left. */
import { NO_PROGRESS } from "../../../projections/progress.ts";
import { Applier, type ApplierOptions } from "../../apply/applier.ts";
import { Ledger } from "../../ledger/ledger.ts";
import { messageOf } from "../../model/fault.ts";
import type { EntityKey } from "../../model/names.ts";
import { blocked, cureOf, isCause } from "../../model/problems.ts";
import type { RestoreResult } from "../../model/restore.ts";
import { AWAITING_STATUSES } from "../../model/rows.ts";
import type { Problem, TargetAction } from "../../model/status.ts";
import { storedSource } from "../../ready/stored-source.ts";
import { Bell } from "../../runtime/bell.ts";
import { sleep } from "../../runtime/clock.ts";
import type { Log } from "../../runtime/log.ts";
import { problemGroups, problemsOf } from "../../state/rule/problems.ts";
import type { RuleState } from "../../state/rule-state.ts";
import type { Scratch } from "../../state/scratch.ts";
import { readSession } from "../../state/sql-rule-state.ts";
import { SqlStreams } from "../../stream/sql-streams.ts";

/** In a row, with nothing written in between. */
const MOST_FAILURES = 4;
const REPORT_EVERY_MS = 500;
const PROBLEMS_PER_CAUSE = 200;

export interface Applying
  extends Pick<ApplierOptions, "rule" | "target" | "storage" | "clock" | "tuning" | "onWritten"> {
  /** The rule's own, for its log of actions. */
  readonly state: RuleState;
  readonly scratch: Scratch;
  readonly log: Log;
  readonly signal: AbortSignal;
  onProgress(applied: number): void;
}

/** A set, since a transaction's work may run twice. */
function collectingActions(state: RuleState, actions: Set<TargetAction>): RuleState {
  const addActions = async (some: readonly TargetAction[]): Promise<void> => {
    for (const action of some) actions.add(action);
  };
  return { ...state, transaction: (work) => state.transaction((writer) => work({ ...writer, addActions })) };
}

async function runWithRetries(
  applier: Applier,
  { clock, tuning }: Applying,
  signal: AbortSignal,
): Promise<void> {
  let failures = 0;
  while (!signal.aborted) {
    try {
      await applier.run(signal, () => {
        failures = 0;
      });
    } catch (error) {
      if (++failures >= MOST_FAILURES) throw error;
      await sleep(clock, tuning.firstRetryMs * failures, signal);
    }
  }
}

/** Ends once all is written that can be now. As in `sync`, files are looked at once. */
export async function applyRows(options: Applying): Promise<void> {
  const { rule, scratch, clock, signal, onProgress } = options;
  const actions = new Set<TargetAction>();
  const state = collectingActions(scratch.state, actions);
  // Otherwise the ledger takes these rows for an older store's, and asks for reads that nobody answers.
  const progress = { ...NO_PROGRESS, hasWriteIds: rule.writeIds !== "off" };
  await state.transaction((writer) => writer.saveProgress(progress));
  const streams = new SqlStreams(scratch.database);
  const bell = new Bell(clock);
  const ledger = new Ledger({ ...options, state, streams, stream: "restore", onCommit: () => {} });
  // The rows stand in for the source, which no longer has these objects.
  const source = storedSource(rule, state.read, "the rule's history");
  const applier = new Applier({ ...options, state, ledger, source, isRestore: true, onProgress: bell.ring });
  let reportedAt = clock.now();
  const report = async (): Promise<void> => {
    reportedAt = clock.now();
    onProgress(ledger.progress.totals.entitiesApplied);
    const some = [...actions];
    if (some.length === 0) return;
    const named = some.map((action) => ({ ...action, log: `restore: ${action.log}` }));
    try {
      await options.state.transaction((writer) => writer.addActions(named));
      for (const action of some) actions.delete(action);
    } catch (error) {
      // The writes are made all the same, and the next report takes these along.
      options.log.warn(
        { error: messageOf(error) },
        "a restore could not add its writes to the list of actions",
      );
    }
  };
  const end = new AbortController();
  const either = AbortSignal.any([signal, end.signal]);
  let failure: { readonly error: unknown } | undefined;
  const running = runWithRetries(applier, options, either).catch((error: unknown) => {
    if (!either.aborted) failure = { error };
    end.abort();
  });
  try {
    while (!applier.idle && !either.aborted) {
      await bell.wait(REPORT_EVERY_MS, either);
      if (clock.now() - reportedAt >= REPORT_EVERY_MS) await report();
    }
  } finally {
    end.abort();
    await running;
    await applier.writesEnded();
    await report();
  }
  signal.throwIfAborted();
  if (failure) throw failure.error;
}

/** The rows that the applier has not brought to an end. */
export const keysLeft = ({ state }: Scratch): Promise<EntityKey[]> =>
  state.read.findKeys({ statuses: ["dirty", "blocked", "skipped", ...AWAITING_STATUSES], present: true });

/** The problems of what is not written. */
export async function problemsLeft(
  { database, state }: Scratch,
  now: number,
): Promise<RestoreResult["problems"]> {
  const session = readSession(database, state.ruleId);
  const items: Problem[] = [];
  let total = 0;
  for (const group of await problemGroups(session)) {
    if (group.severity === "warning" && group.cause !== "skipped") continue;
    total += group.count;
    const some = await problemsOf(session, group, { offset: 0, limit: PROBLEMS_PER_CAUSE });
    items.push(...some.map(withOwnRemedy));
  }
  const postponed = await state.read.findKeys({ statuses: ["dirty"], present: true });
  for (const key of postponed.slice(0, PROBLEMS_PER_CAUSE)) {
    const { key: _, ...problem } = blocked(key, "refused", "something that it needs is not written", now);
    items.push({ ...problem, remedy: "Mend the other problems. Then restore again." });
  }
  return { total: total + postponed.length, items };
}

/** A rule's remedies go on to say that it tries again by itself. A restore does not. */
function withOwnRemedy(problem: Problem): Problem {
  const { kind, cause, reason, remedy } = problem;
  return {
    ...problem,
    remedy: `${isCause(cause) ? cureOf(kind, cause, reason) : remedy} Then restore again.`,
  };
}
