import type { ComparisonKind } from "../../machines/comparison-machine.ts";
import type { ComparisonOrder } from "../../machines/rule-context.ts";
import { needsRepair, progressAfterRepair } from "../../projections/progress.ts";
import { type EntityKey, keyId, objectOf } from "../model/names.ts";
import { withoutSecrets } from "../model/secrets.ts";
import type { Comparison, ComparisonResult, Difference } from "../model/status.ts";
import { narrowedTo } from "../rules/selection.ts";
import { type CompareOptions, compareMetastores, differenceOf } from "../verify/compare.ts";
import { openingEvidence } from "../verify/evidence.ts";
import { Repair } from "../verify/repair.ts";
import { NOTHING_CHECKED } from "../verify/sides.ts";
import {
  type Deferred,
  type Differences,
  identityOf,
  type Outcome,
  Outcomes,
  outcomeOf,
  withOneMore,
} from "./outcomes.ts";
import type { Run, Surroundings } from "./run.ts";

/** Differences in more objects than these are rechecked by a whole comparison. */
const MOST_OBJECTS_KEPT = 100;
/** As many as a report lists. */
const MOST_DEFERRED_KEPT = 1_000;
const FIRST_RECHECK_MS = 2_000;
const LONGEST_RECHECK_MS = 60_000;
/** However much differs, rechecks take a twentieth of the time at most. */
const PAUSE_PER_RECHECK_MS = 20;
/** A recheck that took longer than this for each entity was held up, and the next need not wait for that too. */
const LONGEST_MS_PER_ENTITY = 100;

const noneDeferred = (): Deferred => ({ count: 0, listed: new Set() });

type Walk = Omit<CompareOptions, "source" | "target"> & {
  readonly onOutcome?: (difference: Difference, outcome: Outcome) => void;
};

/** Does the steps of the comparison's chart, and keeps the latest report. */
export class Comparer {
  readonly #surroundings: Surroundings;
  #snapshotsAtWalk = 0;
  /** A snapshot may have mended anything, so one that has ended since makes a recheck due. */
  #recheck = { at: 0, pauseMs: 0, snapshots: 0 };
  /** What the last walk found to be waiting for files. No recheck looks at those. Unknown of an earlier owner's walk. */
  #deferred: Deferred | undefined;
  latest: Comparison | undefined;
  /** Of the last walk or recheck that has ended. */
  lastBeganAt = 0;

  constructor(surroundings: Surroundings) {
    this.#surroundings = surroundings;
    this.latest = surroundings.lastComparison;
  }

  /** Replaces the report, unless it is of this comparison already. */
  begin(repair: boolean): Comparison {
    if (this.latest?.state === "running" && this.latest.repair === repair) return this.latest;
    const startTime = this.#surroundings.clock.wallTime();
    const found = { equal: false, checked: NOTHING_CHECKED, differences: [], differenceCount: 0 };
    this.latest = {
      state: "running",
      repair,
      startTime,
      startedAt: startTime,
      endTime: null,
      error: null,
      ...found,
    };
    this.#surroundings.onChange?.();
    return this.latest;
  }

  end(error: string | null): void {
    const { clock, log } = this.#surroundings;
    if (this.latest?.state !== "running") return;
    const { repair, differenceCount: differences, outcomes } = this.latest;
    if (error) log.warn({ repair, error }, "the comparison failed");
    else
      log[differences > 0 ? "warn" : "info"](
        { repair, differences, ...outcomes },
        "compared source and target",
      );
    const endTime = clock.wallTime();
    this.#update({
      state: error ? "failed" : "done",
      error: error && withoutSecrets(error),
      endTime,
      finishedAt: endTime,
    });
  }

  recheckSoon(): void {
    this.#recheck = { ...this.#recheck, at: 0, pauseMs: 0 };
  }

  /** The comparison that the rule makes next if nobody asks, and when. */
  scheduled({
    rule,
    ledger,
    clock,
  }: Run): { readonly order: ComparisonOrder; readonly at: number } | undefined {
    const { snapshot, snapshotDue, snapshots, comparedAt, sourceChanged, differences } = ledger.progress;
    if (snapshot || snapshotDue || comparedAt === undefined || sourceChanged !== undefined) return undefined;
    if (needsRepair(rule, ledger.progress)) return { order: { kind: "repair", needed: true }, at: 0 };
    // A time ahead of ours is from a process whose clock was wrong.
    const lastAt = comparedAt > clock.now() + LONGEST_RECHECK_MS ? 0 : comparedAt;
    const repairAt = lastAt + (rule.verifyEveryMs ?? Number.POSITIVE_INFINITY);
    const recheckAt = snapshots === this.#recheck.snapshots ? this.#recheck.at : 0;
    return differences && Math.max(recheckAt, clock.now()) < repairAt
      ? { order: { kind: "recheck" }, at: recheckAt }
      : { order: { kind: "repair" }, at: repairAt };
  }

  async walk(run: Run, kind: ComparisonKind, signal: AbortSignal): Promise<void> {
    const repair = kind === "repair" ? new Repair(run.rule, run.state, run.ledger) : undefined;
    this.#snapshotsAtWalk = run.ledger.progress.snapshots;
    this.#recheck.pauseMs = 0;
    const deferred = noneDeferred();
    this.#deferred = deferred;
    this.#update({ rule: withoutSecrets(run.rule.text) });
    this.#update(await openingEvidence(run, signal));
    const result = await this.#compare(run, {
      rule: run.rule,
      signal,
      onProgress: (checked) => this.#update({ checked }),
      onFound: repair?.note,
      onOutcome: (difference, { outcome }) => {
        if (outcome !== "deferred") return;
        deferred.count += 1;
        if (deferred.listed.size < MOST_DEFERRED_KEPT) deferred.listed.add(identityOf(difference));
      },
    });
    await repair?.flush();
    this.#update(result);
  }

  async recheck(run: Run, kind: ComparisonKind, signal: AbortSignal): Promise<void> {
    const { rule, ledger, clock } = run;
    const report = this.latest;
    const deferred = this.#deferred ?? (rule.awaitFilesMs === null ? noneDeferred() : undefined);
    // What a recheck does not find counts as mended, which holds only of what it looks for.
    const outcomes =
      deferred && report?.rule === withoutSecrets(rule.text) ? new Outcomes(report, deferred) : undefined;
    const known = ledger.progress.differences;
    if (known) {
      // A recheck under another text has forgotten what was out of its scope.
      const objects = (outcomes?.unsettled ?? 0) > known.count ? undefined : known.objects;
      await this.#compare(run, {
        rule: objects ? narrowedTo(rule, objects) : rule,
        signal,
        onOutcome: (difference, outcome) => outcomes?.stillThere(difference, outcome),
      });
    }
    if (kind === "repair") {
      const comparedAt = clock.now();
      await ledger.save((progress) => ({
        ...progressAfterRepair(progress, this.#snapshotsAtWalk),
        comparedAt,
      }));
    }
    if (outcomes && this.latest === report) this.#update(outcomes.result());
  }

  /** Compares, stores what differs in place of what was known to, and sets the time of the next recheck. */
  async #compare(run: Run, { onOutcome, ...options }: Walk): Promise<ComparisonResult> {
    const { rule, source, target, state, ledger, clock } = run;
    const [startedAt, { snapshots }] = [clock.now(), ledger.progress];
    const found = new Map<string, EntityKey>();
    const repaired = this.latest?.repair === true;
    let [count, left] = [0, 0];
    const result = await compareMetastores({
      ...options,
      source,
      target,
      state,
      onFound: async (differing, facts) => {
        const { kind, db, table, name } = objectOf(differing.key);
        const object = { kind, db, table, name };
        const [claim] = await state.read.getClaims(facts.id, [object]);
        const stored = {
          ruleId: state.ruleId,
          claim,
          rows: await state.read.getRows([differing.key, object]),
        };
        const difference = differenceOf(differing);
        const outcome = outcomeOf(differing.key, difference, stored, rule, repaired);
        onOutcome?.(difference, outcome);
        // One that began to wait after the walk must be looked for again, or it would pass for mended.
        const wasDeferred =
          outcome.outcome === "deferred" && this.#deferred?.listed.has(identityOf(difference));
        if (!wasDeferred && found.size <= MOST_OBJECTS_KEPT) found.set(keyId(object), object);
        // The rule knows of it, and its problem tells. No repair could do more.
        if (outcome.outcome === "deferred") return;
        const isLeft = outcome.outcome === "left";
        // At once, since the walk may be long, or be cut short.
        if (count === 0 || (!isLeft && count === left))
          await this.#store(run, (known) => withOneMore(known, isLeft));
        count += 1;
        if (isLeft) left += 1;
        await options.onFound?.(differing, facts);
      },
    });
    const objects = found.size <= MOST_OBJECTS_KEPT ? [...found.values()] : undefined;
    await this.#store(run, () => (count === 0 ? undefined : { count, left, objects }));
    this.lastBeganAt = startedAt;
    const pauseMs = Math.min(LONGEST_RECHECK_MS, Math.max(FIRST_RECHECK_MS, 2 * this.#recheck.pauseMs));
    // The next one covers less than this one did, if this one has narrowed it down.
    const entities =
      objects && options.rule === rule ? 0 : Object.values(result.checked).reduce((a, b) => a + b, 0);
    const tookMs = Math.min(clock.now() - startedAt, LONGEST_MS_PER_ENTITY * entities);
    // A recheck catches up first, which a rule with an interval is to do no more often than that.
    const intervalMs = rule.trigger.kind === "every" ? rule.trigger.intervalMs : 0;
    this.#recheck = {
      at: clock.now() + Math.max(pauseMs, intervalMs, PAUSE_PER_RECHECK_MS * tookMs),
      pauseMs,
      snapshots,
    };
    return result;
  }

  /** A rule that has never run has all still to copy, and a promoted one's target is its users' to change. */
  async #store({ state, ledger, monitor }: Run, change: (known: Differences) => Differences): Promise<void> {
    const stored = await state.read.progress();
    if (!stored?.cursor || (!stored.differences && (stored.promoted || !change(undefined)))) return;
    await ledger.save((progress) => ({ ...progress, differences: change(progress.differences) }));
    monitor.changed({ rows: false });
  }

  #update(change: Partial<Comparison>): void {
    this.latest = this.latest && { ...this.latest, ...change };
    if (this.latest) this.#surroundings.onComparison?.(this.latest);
    this.#surroundings.onChange?.();
  }
}
