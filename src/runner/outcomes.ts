/** What became of the differences that a comparison found. Pure. */
import { isAccessKind, isRightKind } from "../model/kinds.ts";
import type { EntityKey } from "../model/names.ts";
import { AWAITING_STATUSES, anyToMend, type Claim, type Progress, type Row } from "../model/rows.ts";
import type { Comparison, Difference } from "../model/status.ts";
import type { Rule } from "../rules/rule.ts";
import { repairDrops } from "../verify/repair.ts";

export type Outcome = Pick<Difference, "outcome" | "remedy">;

/** What the rule has stored about a difference: its own row and its object's, and the claim to that object. */
export interface Stored {
  readonly ruleId: number;
  readonly rows: readonly Pick<Row, "status">[];
  readonly claim: Claim | undefined;
}

export type Differences = Progress["differences"];

/** What is known in the middle of a walk, which may only be finding the same again. It changes no count needlessly. */
export function withOneMore(known: Differences, isLeft: boolean): Differences {
  if (!known) return { count: 1, left: Number(isLeft) };
  return isLeft || anyToMend(known) ? known : { count: known.count + 1, left: known.left };
}

/** `listed` has the `identityOf` of the first ones. */
export type Deferred = { count: number; readonly listed: Set<string> };

const DEFERRED: Outcome = {
  outcome: "deferred",
  remedy: "It waits for files. The rule's problems say which.",
};
const left = (remedy: string): Outcome => ({ outcome: "left", remedy });

/** For a difference that is still there. Unless a repair has tried, one that the rule may mend has no outcome yet. */
export function outcomeOf(
  key: EntityKey,
  { problem, restored }: Difference,
  { ruleId, rows, claim }: Stored,
  rule: Rule,
  repaired: boolean,
): Outcome {
  if (restored) return left("What is restored stays. Restore it on the source too, or undo it yourself.");
  if (rows.some(({ status }) => status === "skipped"))
    return left(
      "The rule's -include or -exclude forbids the change. Edit that, or change the target yourself.",
    );
  if (rows.some(({ status }) => AWAITING_STATUSES.includes(status))) return DEFERRED;
  if (problem === "extra" && !isAccessKind(key.kind) && claim && claim.ruleId !== ruleId)
    return left(`Rule ${claim.ruleId} put it there. Narrow one of the two rules.`);
  if (problem === "extra" && !repairDrops(key, claim, ruleId, rule))
    return left("The rule did not put it there. Add -prune to the rule to drop it, or drop it yourself.");
  if (problem === "different" && key.kind === "database" && claim?.ruleId !== ruleId)
    return left(
      "The database was on the target before the rule. Add -overwrite to the rule to take it over.",
    );
  if (!repaired) return {};
  if (problem === "different" && isRightKind(key.kind) && rows.every(({ status }) => status === "clean"))
    return left("Somebody else granted it on the target. Revoke it there, and repair again.");
  return {
    outcome: "failed",
    remedy: "The repair did not mend it. See the rule's problems and its actions.",
  };
}

/** With its values, since an object that the source keeps changing can differ anew without any repair having failed. */
export const identityOf = ({ kind, name, problem, values }: Difference): string =>
  JSON.stringify([kind, name, problem, values]);

/** Collects what a recheck still finds, and gives the comparison its outcomes. All else is mended. */
export class Outcomes {
  readonly #comparison: Comparison;
  readonly #listed: Map<string, Outcome>;
  readonly #counts = { left: 0, failed: 0, deferred: 0, open: 0 };

  readonly #deferred: Deferred;

  constructor(comparison: Comparison, deferred: Deferred) {
    this.#deferred = deferred;
    this.#counts.deferred = deferred.count;
    this.#comparison = comparison;
    this.#listed = new Map(
      comparison.differences
        .map(identityOf)
        .map((id) => [id, deferred.listed.has(id) ? DEFERRED : { outcome: "mended" }]),
    );
  }

  /** How many differences were neither mended nor deferred when the report last said. */
  get unsettled(): number {
    const { differenceCount, outcomes } = this.#comparison;
    return differenceCount - (outcomes?.mended ?? 0) - (outcomes?.deferred ?? this.#deferred.count);
  }

  stillThere(difference: Difference, outcome: Outcome): void {
    const { differences, differenceCount } = this.#comparison;
    const id = identityOf(difference);
    const wasCounted = this.#deferred.listed.has(id) || (outcome === DEFERRED && !this.#listed.has(id));
    if (wasCounted) return;
    if (this.#listed.has(id)) this.#listed.set(id, outcome);
    else if (differences.length === differenceCount) return;
    this.#counts[outcome.outcome && outcome.outcome !== "mended" ? outcome.outcome : "open"] += 1;
  }

  result(): Pick<Comparison, "differences" | "outcomes"> {
    const { differences, differenceCount } = this.#comparison;
    const { left, failed, deferred, open } = this.#counts;
    return {
      differences: differences.map(({ outcome: _, remedy: __, ...each }) => ({
        ...each,
        ...this.#listed.get(identityOf(each)),
      })),
      outcomes: {
        mended: Math.max(0, differenceCount - left - failed - deferred - open),
        left,
        failed,
        ...(deferred > 0 && { deferred }),
      },
    };
  }
}
