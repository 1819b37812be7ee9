import type { Refusal } from "../hive/metastore.ts";
import { blocked, type KeyedProblem, warning } from "../model/problems.ts";
import type { Row, Since, Warning } from "../model/rows.ts";
import type { FieldDifference, ProblemKind } from "../model/status.ts";
import { groupBy } from "../runtime/batches.ts";
import type { Tuning } from "../runtime/tuning.ts";
import type { Settlement, StateWriter } from "../state/rule-state.ts";

/** Why a row is blocked. `kind` is set where it is the row's statistics that are. */
export type Obstacle = Warning & { readonly kind?: ProblemKind };

export function refusedBy(refusal: Refusal, kind?: ProblemKind): Obstacle {
  return { cause: "refused", reason: `the target refuses it: ${refusal.message}`, kind };
}

export function storedOtherwise(fields: readonly FieldDifference[], kind?: ProblemKind): Obstacle {
  const shown = fields
    .slice(0, 3)
    .map(({ field, source, target }) => `${field} as ${target ?? "unset"}, not ${source ?? "unset"}`);
  return { cause: "not_stored", reason: `the target keeps ${shown.join("; ")}`, kind };
}

export const VANISHED: Obstacle = {
  cause: "not_stored",
  reason: "the target accepted it, but does not return it",
};

interface Verdict {
  readonly row: Row;
  readonly status: Settlement["status"];
  readonly retryAt?: number;
  readonly problems: readonly KeyedProblem[];
}

/** What a visit found for each row, which it loads once. A row with no verdict stays dirty. */
export class Verdicts {
  readonly #loadedAt: Since;
  readonly #tuning: Tuning;
  readonly #byRow = new Map<Row, Verdict>();
  readonly #steps: ((writer: StateWriter) => Promise<void>)[] = [];

  /** `now` is taken before any row is loaded. */
  constructor(now: Since, tuning: Tuning) {
    this.#loadedAt = { position: now.position + 1, time: now.time };
    this.#tuning = tuning;
  }

  get isEmpty(): boolean {
    return this.#byRow.size === 0 && this.#steps.length === 0;
  }

  /** Whether a row that was due has its verdict. Only that can make other work ready. */
  get movedOn(): boolean {
    const { time } = this.#loadedAt;
    return [...this.#byRow.values()].some(
      ({ row }) => row.status === "dirty" || (row.retryAt ?? Infinity) <= time,
    );
  }

  get applied(): number {
    return [...this.#byRow.values()].filter(({ status }) => status === "clean" || status === "gone").length;
  }

  has(row: Row): boolean {
    return this.#byRow.has(row);
  }

  /** The target is as the row says, or as near as it may be brought. */
  done(row: Row, warnings: readonly Warning[] = []): void {
    this.#set({
      row,
      status: row.desired ? "clean" : "gone",
      problems: row.desired ? this.#warn(row, warnings) : [],
    });
  }

  skipped(row: Row, why: Warning): void {
    this.#set({ row, status: "skipped", problems: this.#warn(row, [why]) });
  }

  blocked(row: Row, why: Obstacle): void {
    const { firstRetryMs, longestRetryMs } = this.#tuning;
    const { time } = this.#loadedAt;
    const retryAt = time + Math.min(longestRetryMs, firstRetryMs * 2 ** Math.min(row.attempts, 30));
    const problem = blocked(row.key, why.cause, why.reason, time);
    this.#set({
      row,
      status: "blocked",
      retryAt,
      problems: [{ ...problem, kind: why.kind ?? problem.kind }],
    });
  }

  /** More to save in the same transaction, before the verdicts. */
  also(step: (writer: StateWriter) => Promise<void>): void {
    this.#steps.push(step);
  }

  get lastRetryAt(): number {
    return [...this.#byRow.values()].reduce((last, { retryAt = 0 }) => Math.max(last, retryAt), 0);
  }

  async save(writer: StateWriter): Promise<void> {
    for (const step of this.#steps) await step(writer);
    const all = [...this.#byRow.values()];
    const settlements: (Settlement & { readonly rows: Row[] })[] = [];
    for (const { row, status, retryAt } of all) {
      const alike = settlements.find(
        (each) =>
          each.status === status && each.retryAt === retryAt && each.rows[0]?.key.kind === row.key.kind,
      );
      if (alike) alike.rows.push(row);
      else settlements.push({ rows: [row], status, retryAt, loadedAt: this.#loadedAt });
    }
    for (const settlement of settlements) await writer.settleRows(settlement);
    if (all.length === 0) return;
    await writer.replaceProblems(
      "target",
      all.map(({ row }) => row.key),
      all.flatMap(({ problems }) => problems),
    );
  }

  #set(verdict: Verdict): void {
    this.#byRow.set(verdict.row, verdict);
  }

  /** One problem per cause. */
  #warn({ key }: Row, warnings: readonly Warning[]): KeyedProblem[] {
    if (warnings.length === 0) return [];
    return [...groupBy(warnings, ({ cause }) => cause).values()].flatMap((same) =>
      same[0]
        ? [warning(key, same[0].cause, same.map(({ reason }) => reason).join("; "), this.#loadedAt.time)]
        : [],
    );
  }
}
