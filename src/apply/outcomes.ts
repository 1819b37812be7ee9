import type { Refusal } from "../hive/metastore.ts";
import { blocked, deferred, type KeyedProblem, warning } from "../model/problems.ts";
import type { Row, Since, Warning } from "../model/rows.ts";
import type { ProblemKind } from "../model/status.ts";
import type { Change } from "../plan/planner.ts";
import { groupBy } from "../runtime/batches.ts";
import type { Tuning } from "../runtime/tuning.ts";
import type { Settlement, StateWriter } from "../state/rule-state.ts";
import { pauseAfter } from "./files/pause.ts";

/** Why a row is blocked. `kind` is set where it is the row's statistics that are. */
type Obstacle = Warning & { readonly kind?: ProblemKind };

export function refusedBy(refusal: Refusal, kind?: ProblemKind): Obstacle {
  return { cause: "refused", reason: `the target refuses it: ${refusal.message}`, kind };
}

export function storedOtherwise({ gap, fields, statistics }: Change): Obstacle {
  if (gap !== "different")
    return { cause: "not_stored", reason: "the target accepted it, but does not return it" };
  const shown = (fields.length > 0 ? fields : statistics)
    .slice(0, 3)
    .map(({ field, source, target }) => `${field} as ${target ?? "unset"}, not ${source ?? "unset"}`);
  const kind = fields.length > 0 ? undefined : "statistics";
  return { cause: "not_stored", reason: `the target keeps ${shown.join("; ")}`, kind };
}

interface Outcome {
  readonly row: Row;
  /** A postponed row stays as it is in the store. */
  readonly status: Settlement["status"] | "postponed";
  readonly retryAt?: number;
  readonly problems?: readonly KeyedProblem[];
}

/** What became of each row of a visit, which loads it once. */
export class Outcomes {
  /** On the steady clock. */
  readonly startedAt: number;
  /** A write's side effect may have undone what the visit found, so a row that has changed since is as old as it was. */
  mayBeUndone = false;
  readonly #loadedAt: Since;
  readonly #tuning: Tuning;
  readonly #byRow = new Map<Row, Outcome>();
  readonly #extras: ((writer: StateWriter) => Promise<unknown>)[] = [];
  readonly #sequels: ((writer: StateWriter) => Promise<unknown>)[] = [];

  /** `now` is taken before any row is loaded. */
  constructor(now: Since, startedAt: number, tuning: Tuning) {
    this.startedAt = startedAt;
    this.#loadedAt = { position: now.position + 1, time: now.time };
    this.#tuning = tuning;
  }

  get isEmpty(): boolean {
    return this.#extras.length === 0 && this.#settled.length === 0;
  }

  /** Whether a row that was due is settled. Only that can make other work ready. */
  get movedOn(): boolean {
    return this.#settled.some(({ row }) => this.wasDue(row));
  }

  get applied(): number {
    return this.rowsThatAre("clean", "gone").length;
  }

  lastRetryAt(...statuses: Outcome["status"][]): number {
    const timed = [...this.#byRow.values()].filter(({ status }) => statuses.includes(status));
    return timed.reduce((last, { retryAt = 0 }) => Math.max(last, retryAt), 0);
  }

  get #settled(): Outcome[] {
    return [...this.#byRow.values()].filter(({ status }) => status !== "postponed");
  }

  rowsThatAre(...statuses: Outcome["status"][]): Row[] {
    return [...this.#byRow.values()].filter(({ status }) => statuses.includes(status)).map(({ row }) => row);
  }

  has(row: Row): boolean {
    return this.#byRow.has(row);
  }

  wasDue({ status, retryAt }: Row): boolean {
    return status === "dirty" || (retryAt ?? Number.POSITIVE_INFINITY) <= this.startedAt;
  }

  statusOf(row: Row): Outcome["status"] | undefined {
    return this.#byRow.get(row)?.status;
  }

  postponed(row: Row, retryAt?: number): void {
    this.#byRow.set(row, { row, status: "postponed", retryAt });
  }

  /** It goes to the watcher, which gives it its problem. */
  awaitsItsFiles(row: Row): void {
    this.#byRow.set(row, { row, status: "unlisted" });
  }

  awaitsOtherFiles(row: Row, reason: string): void {
    const pauseMs = pauseAfter(this.#loadedAt.time - row.since.time, this.#tuning);
    const since = { position: row.since.position, time: this.#loadedAt.time };
    const problems = [deferred(row.key, "files_missing", reason, since)];
    this.#byRow.set(row, { row, status: "deferred", retryAt: this.startedAt + pauseMs, problems });
  }

  /** The target is as the row says, or as near as it may be brought. There is one problem per cause. */
  done(
    row: Row,
    warnings: readonly Warning[],
    status: Outcome["status"] = row.desired ? "clean" : "gone",
  ): void {
    const byCause =
      status === "gone" || warnings.length === 0 ? [] : [...groupBy(warnings, ({ cause }) => cause)];
    const problems = byCause.map(([cause, same]) =>
      warning(row.key, cause, same.map(({ reason }) => reason).join("; "), this.#loadedAt.time),
    );
    this.#byRow.set(row, { row, status, problems });
  }

  blocked(row: Row, why: Obstacle): void {
    const { firstRetryMs, longestRetryMs } = this.#tuning;
    const retryAt = this.startedAt + Math.min(longestRetryMs, firstRetryMs * 2 ** Math.min(row.attempts, 30));
    const problem = {
      ...blocked(row.key, why.cause, why.reason, this.#loadedAt.time),
      kind: why.kind ?? row.key.kind,
    };
    this.#byRow.set(row, { row, status: "blocked", retryAt, problems: [problem] });
  }

  /** More to save in the same transaction, before the outcomes. */
  also(extra: (writer: StateWriter) => Promise<unknown>): void {
    this.#extras.push(extra);
  }

  /** The same, after them. */
  afterwards(sequel: (writer: StateWriter) => Promise<unknown>): void {
    this.#sequels.push(sequel);
  }

  async save(writer: StateWriter): Promise<void> {
    for (const extra of this.#extras) await extra(writer);
    const all = this.#settled;
    // The store is quickest with rows of one kind.
    const alike = [...groupBy(all, ({ row }) => row.key.kind).values()].flatMap((ofKind) => [
      ...groupBy(ofKind, ({ status, retryAt }) =>
        retryAt === undefined ? status : status + retryAt,
      ).values(),
    ]);
    for (const group of alike) {
      const [{ status = "postponed", retryAt } = {}] = group;
      const rows = group.map(({ row }) => row);
      // A change that has only been handed on is as old as it was.
      const loadedAt = status === "unlisted" || this.mayBeUndone ? { position: 0, time: 0 } : this.#loadedAt;
      if (status !== "postponed") await writer.settleRows({ rows, status, retryAt, loadedAt });
    }
    const keys = all.filter(({ status }) => status !== "unlisted").map(({ row }) => row.key);
    const problems = all.filter((each) => each.problems?.length).flatMap((each) => each.problems ?? []);
    if (keys.length > 0) await writer.replaceProblems("target", keys, problems);
    for (const sequel of this.#sequels) await sequel(writer);
  }
}
