/** A rule's readiness as the API and the metrics show it, wherever it was checked. */
import { CUT_SHORT } from "../cluster/readiness-checker.ts";
import {
  type CheckState,
  isCurrent,
  isOfRecord,
  readReports,
  type StoredReadiness,
  shownOf,
} from "../cluster/reports.ts";
import type { Supervisor } from "../cluster/supervisor.ts";
import { Fault } from "../model/fault.ts";
import type { FinishedCheck, ReadinessCheck } from "../model/readiness.ts";
import { type Acceptance, withAccepted } from "../ready/accept.ts";
import type { RuleRecord } from "../state/rules.ts";
import type { RuleReadiness } from "./metrics.ts";
import type { RuleView } from "./rule-views.ts";
import type { ServiceParts } from "./service-parts.ts";

/** Of a report in a service without `--ready-every`. With it, one check may be missed. */
const FRESH_FOR_MS = 3_600_000;

export class ReadinessViews {
  readonly #parts: ServiceParts;
  readonly #supervisor: Supervisor;

  constructor(parts: ServiceParts, supervisor: Supervisor) {
    this.#parts = parts;
    this.#supervisor = supervisor;
  }

  async state(record: RuleRecord): Promise<CheckState | undefined> {
    const leased = this.#supervisor.leased(record.id);
    if (leased?.readiness.latest) return leased.readiness.latest;
    const [stored] = await readReports(this.#parts.database, "readinessCheck", record.id);
    if (stored?.value.state !== "running" || (!leased && isCurrent(stored, record))) return stored?.value;
    return { ...stored.value, state: "failed", error: CUT_SHORT };
  }

  async latest(record: RuleRecord, accept: readonly Acceptance[]): Promise<ReadinessCheck | undefined> {
    const latest = await this.state(record);
    if (!latest || latest.state === "done") return this.finished(record, accept);
    const { state, error, checked, startedAt } = latest;
    return { state, error, ready: false, checked, tables: [], startedAt };
  }

  async finished(record: RuleRecord, accept: readonly Acceptance[]): Promise<FinishedCheck | undefined> {
    const { id } = record;
    const stored =
      this.#supervisor.leased(id)?.readiness.report ??
      (await readReports(this.#parts.database, "readinessReport", id))[0]?.value;
    if (!stored) return undefined;
    return {
      state: "done",
      error: null,
      stale: this.#isStale(stored, record),
      ...withAccepted(shownOf(stored), accept),
    };
  }

  /** While the store is down, no rule has a report. */
  async ofRules(rules: readonly RuleView[]): Promise<Map<number, RuleReadiness>> {
    const { database, readyEveryMs } = this.#parts;
    const stored = this.#supervisor.failure
      ? []
      : await readReports(database, "readinessSummary").catch((error: unknown) => {
          if (error instanceof Fault) return [];
          throw error;
        });
    const summaries = new Map(stored.map(({ ruleId, value }) => [ruleId, value]));
    const withoutProof = readyEveryMs === undefined ? "unchecked" : "stale";
    return new Map(
      rules.map(({ info: { id, textRepresentation: text }, edition }) => {
        const summary = summaries.get(id);
        const isFresh = summary && !this.#isStale(summary, { text, edition });
        return [id, { summary, state: !isFresh ? withoutProof : summary.ready ? "ready" : "not_ready" }];
      }),
    );
  }

  #isStale(
    report: Pick<StoredReadiness, "rule" | "edition" | "finishedAt">,
    record: Pick<RuleRecord, "text" | "edition">,
  ): boolean {
    const { clock, readyEveryMs } = this.#parts;
    return (
      !isOfRecord(report, record) ||
      clock.wallTime() - report.finishedAt > Math.max(FRESH_FOR_MS, 2 * (readyEveryMs ?? 0))
    );
  }
}
