/** `--dry-run`: the planner's steps for what the walk finds, and what `admit` says to them. */

import { warnOfDrops } from "../apply/drop-guard.ts";
import { claimsOn, type Lookups, otherWriterOf, readAround, withWayMade } from "../apply/surroundings.ts";
import { asKnownTo, type TargetFacts } from "../apply/target.ts";
import type { Storage } from "../files/storage.ts";
import { blame } from "../hive/faults.ts";
import type { SourceMetastore } from "../hive/metastore.ts";
import { isAccessKind, isChildKind } from "../model/kinds.ts";
import { displayName, type EntityKey, keyId, objectOf } from "../model/names.ts";
import type { Row, Warning } from "../model/rows.ts";
import type { CheckedCounts, Difference } from "../model/status.ts";
import { type Admission, admit, type Circumstances, ownerOf, STAYS_RESTORED } from "../plan/admit.ts";
import { type CompareOptions, differenceOf } from "./compare.ts";
import { ForeseenFiles } from "./foreseen-files.ts";
import { repairsUnasked } from "./foreseen-repair.ts";
import { ForeseenRestores, isAsDesired } from "./foreseen-restores.ts";
import { repairDrops } from "./repair.ts";
import type { FoundDifference, Onward, WalkOptions } from "./sides.ts";
import { walkMetastores } from "./walk.ts";

const DEFAULT_MAX_STEPS = 1_000;
const ACTIONS = { missing: "create", different: "alter", unalterable: "replace", extra: "drop" } as const;
const REPLACED = "it is dropped and created again: no alter can make this change";
const FOREIGN = "the rule did not put it there; -prune would drop it";
const CHANGED_ON_TARGET: Warning = {
  cause: "skipped",
  reason: "it was changed on the target, or with no event; --repair would mend it",
};

export type PlanAction = "create" | "alter" | "replace" | "drop" | "defer" | "skip" | "blocked" | "leave";
/** `writes` are the planner's steps, such as `drop-table sales.orders`, with those that make way for them. */
export type PlanStep = Difference & Readonly<{ action: PlanAction; reason?: string; writes: string[] }>;

export interface Plan {
  readonly checked: CheckedCounts;
  readonly counts: Readonly<Record<PlanAction, number>>;
  /** The first ones; `counts` counts all. */
  readonly steps: readonly PlanStep[];
  readonly warnings: readonly string[];
}

export interface PlanOptions
  extends Omit<CompareOptions, "onFound" | "onDifference">,
    Pick<WalkOptions, "observer" | "onEntityWarning"> {
  readonly source: SourceMetastore;
  /** The run is asked to repair too. */
  readonly repair?: boolean;
  /** For `-await_files`. */
  readonly storage?: Storage;
  readonly onAdmission?: (differing: FoundDifference, admission: Admission) => void;
  readonly onStep?: (step: PlanStep) => void;
}

type Foreseeing = Lookups & { readonly restores: ForeseenRestores };

/** Whether the source still has what a row desires, so that the log will bring no news of it. */
function isUpToDate({ desired, status }: Row, { original }: FoundDifference): boolean {
  return status === "clean" && !!desired && !!original && isAsDesired(desired, original);
}

/** What a database will still hold when the rule has dropped what it drops in any case. */
async function leftIn(from: Foreseeing, contents: readonly EntityKey[]): Promise<Circumstances["contents"]> {
  const claims = await claimsOn(from, contents);
  const claimed = new Set(claims.map(({ key }) => keyId(key)));
  const keys = from.rule.prune ? [] : contents.filter((key) => !claimed.has(keyId(key)));
  const others = claims.filter(({ ruleId }) => ruleId !== from.state?.ruleId);
  return { keys, claims: others, restored: await from.restores.within(from, contents) };
}

/** `goesWithDatabase`: its database will be dropped with all that it holds. `isNewTarget`: every row is applied again. */
async function foresee(
  from: Foreseeing,
  differing: FoundDifference,
  { repairs, goesWithDatabase, isNewTarget }: Record<"repairs" | "goesWithDatabase" | "isNewTarget", boolean>,
): Promise<[Admission, isOurs: boolean]> {
  const { key, change, actual, contents, unreadable = "" } = differing;
  if (!change) return [{ answer: "block", why: { cause: "unreadable", reason: unreadable } }, false];
  const { rule, state } = from;
  const [row] = (await state?.read.getRows([key])) ?? [];
  const [claim] = await claimsOn(from, [isAccessKind(key.kind) ? key : objectOf(key)]);
  const isChild = isChildKind(key.kind) && !isAccessKind(key.kind);
  const owner = isChild && !claim ? "us" : ownerOf(claim, state?.ruleId, isChild ? undefined : actual);
  const isOurs = owner === "us" || owner === "creating" || (isAccessKind(key.kind) && !actual);
  const restored = change.gap === "missing" ? undefined : await from.restores.of(from, differing, row);
  if (restored) return [{ answer: "leave", why: STAYS_RESTORED }, isOurs];
  // The applier looks only at rows, and these two get none that is dirty.
  const isUnknown = change.gap === "extra" && !row && !goesWithDatabase;
  if (isUnknown && !repairDrops(key, claim, state?.ruleId, rule)) return [{ answer: "leave" }, isOurs];
  if (!repairs && isOurs && (row ? !isNewTarget && isUpToDate(row, differing) : isUnknown))
    return [{ answer: "leave", why: CHANGED_ON_TARGET }, isOurs];
  const makesWayFor = goesWithDatabase ? "its database" : undefined;
  const left = contents && (await leftIn(from, contents));
  const { otherWriter } = await otherWriterOf(from, { key, desired: differing.original, actual }, change.gap);
  return [admit(change, { rule, owner, otherWriter, makesWayFor, contents: left }), isOurs];
}

async function stepOf(from: Lookups, differing: FoundDifference, admission: Admission): Promise<PlanStep> {
  const step = { ...differenceOf(differing), writes: [] as string[] };
  if (admission.answer === "defer") return { ...step, action: "defer", reason: admission.reason };
  if (admission.answer !== "go") {
    const action = admission.answer === "block" ? "blocked" : admission.answer;
    return { ...step, action, reason: admission.why?.reason ?? FOREIGN };
  }
  for (const planned of differing.steps ?? []) {
    // What a database holds has lines of its own.
    const around = planned.action === "drop-db" ? {} : await readAround(from, planned);
    for (const { action, key } of await withWayMade(from, planned, around))
      step.writes.push(`${action} ${displayName(key)}`);
  }
  const gap = differing.change?.gap === "unalterable" ? "unalterable" : differing.gap;
  const action = differing.statistics && gap !== "unalterable" ? "alter" : ACTIONS[gap];
  return { ...step, action, ...(action === "replace" && { reason: REPLACED }) };
}

/** What a run of the rule would do now. It writes nothing. */
export async function planRule(options: PlanOptions): Promise<Plan> {
  const { rule, source, target, state, repair, maxDifferences = DEFAULT_MAX_STEPS } = options;
  const progress = await state?.read.progress();
  const repairs = repair || (await blame("source", repairsUnasked(rule, source, progress)));
  const counts = { create: 0, alter: 0, replace: 0, drop: 0, defer: 0, skip: 0, blocked: 0, leave: 0 };
  const steps: PlanStep[] = [];
  const drops = { table: 0, partition: 0 };
  const files = rule.awaitFilesMs === null ? undefined : new ForeseenFiles(options);
  const restores = new ForeseenRestores(source);
  let droppedDatabase: string | undefined;
  const onFound = async (differing: FoundDifference, facts: TargetFacts): Promise<Onward> => {
    const from = { rule, target, state, restores, facts: asKnownTo(progress ?? {}, facts) };
    const goesWithDatabase = differing.key.db === droppedDatabase;
    const isNewTarget = (progress?.targetId ?? from.facts.id) !== from.facts.id;
    const [admitted, isOurs] = await foresee(from, differing, { repairs, goesWithDatabase, isNewTarget });
    const admission = (admitted.answer === "go" && (await files?.admit(differing))) || admitted;
    options.onAdmission?.(differing, admission);
    const step = await blame("target", stepOf(from, differing, admission));
    counts[step.action] += 1;
    if (step.action === "drop" && (step.kind === "table" || step.kind === "partition")) drops[step.kind] += 1;
    if (step.action === "drop" && step.kind === "database") droppedDatabase = differing.key.db;
    if (steps.length < maxDifferences) steps.push(step);
    options.onStep?.(step);
    if (step.action === "create" || step.action === "replace") return "anew";
    if (step.action === "alter" || differing.statistics) return undefined;
    return isOurs && step.action !== "defer" ? "unaltered" : "no further";
  };
  const checked = await walkMetastores({ ...options, intoMissingTables: true, onFound });
  return { checked, counts, steps, warnings: warnOfDrops(drops, rule) };
}
