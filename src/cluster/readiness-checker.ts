/** Checks a leased rule's readiness, on order and on schedule. It only reads the metastores, so it needs no place in the chart. */
import { messageOf } from "../model/fault.ts";
import { countNotReady, NOTHING_CHECKED, summaryOf } from "../model/readiness.ts";
import { failedCheckSummaryOf, readinessSummaryOf } from "../model/report-summary.ts";
import { withoutSecrets } from "../model/secrets.ts";
import { checkRule, type RuleReport } from "../ready/rule-check.ts";
import type { Route } from "../runner/run.ts";
import type { RuleRecord } from "../state/rules.ts";
import type { RuleParts } from "./parts.ts";
import { type CheckState, type ReportParts, readReports, type StoredReadiness, shownOf } from "./reports.ts";
import type { SummaryQueue } from "./summaries.ts";

const RETRY_AFTER_MS = 300_000;

export const CUT_SHORT = "it was cut short, because the rule was edited or its process ended. Start another.";

export class ReadinessChecker {
  readonly #parts: RuleParts;
  readonly #summaries: SummaryQueue;
  #running: { readonly control: AbortController; readonly rule: string } | undefined;
  /** In steady time. */
  #dueAt: number;
  latest: CheckState | undefined;
  /** Of the last check that this process has finished. */
  report: StoredReadiness | undefined;

  /** `lastFinishedAt` is of the last report that any replica has stored. */
  constructor(parts: RuleParts, summaries: SummaryQueue, lastFinishedAt = 0) {
    const { clock, readyEveryMs = 0 } = parts;
    this.#parts = parts;
    this.#summaries = summaries;
    this.#dueAt = clock.now() + Math.min(0, lastFinishedAt - clock.wallTime()) + readyEveryMs;
  }

  get isRunning(): boolean {
    return this.#running !== undefined;
  }

  get isDue(): boolean {
    const { clock, readyEveryMs } = this.#parts;
    return readyEveryMs !== undefined && !this.isRunning && clock.now() >= this.#dueAt;
  }

  /** One that is under way gives way, since it may have passed what the caller has just mended. */
  begin(record: RuleRecord, route: () => Route): void {
    const { clock, log, readyEveryMs = 0 } = this.#parts;
    const control = new AbortController();
    this.#running?.control.abort();
    this.#running = { control, rule: withoutSecrets(record.text) };
    this.latest = {
      state: "running",
      error: null,
      checked: NOTHING_CHECKED,
      startedAt: clock.wallTime(),
      edition: record.edition,
    };
    this.#parts.onChange();
    this.#check(record, route, control.signal).then(
      (report) => {
        if (control.signal.aborted) return;
        this.report = { ...report, edition: record.edition };
        this.#summaries.add(readinessSummaryOf(shownOf(report)));
        const { ready, checked } = report;
        log[ready ? "info" : "warn"](
          { ready, tables: checked.tables, notReady: countNotReady(report) },
          "checked the target's readiness",
        );
        this.#end({ state: "done", checked }, readyEveryMs);
      },
      (error: unknown) => {
        if (control.signal.aborted) return;
        log.warn({ error: messageOf(error) }, "the check of readiness failed");
        this.#end(
          { state: "failed", error: withoutSecrets(messageOf(error)) },
          Math.min(readyEveryMs, RETRY_AFTER_MS),
        );
      },
    );
  }

  /** The next is due at once, since the last report is of another rule or of none. */
  cancel(): void {
    this.#running?.control.abort();
    this.#end({ state: "failed", error: CUT_SHORT }, 0);
  }

  /** In the order in which they are to be stored, each with what tells one version of it from the next. */
  published(): { part: keyof ReportParts; value: ReportParts[keyof ReportParts]; version: unknown }[] {
    const { report, latest } = this;
    const version = [report?.startedAt, report?.finishedAt];
    return [
      ...(report
        ? [
            { part: "readinessReport", value: report, version } as const,
            {
              part: "readinessSummary",
              value: { ...summaryOf(report), edition: report.edition },
              version,
            } as const,
          ]
        : []),
      ...(latest ? [{ part: "readinessCheck", value: latest, version: latest } as const] : []),
    ];
  }

  async #check({ id, promotion }: RuleRecord, route: () => Route, signal: AbortSignal): Promise<RuleReport> {
    const { database, state, clock, storage, tuning, status } = this.#parts;
    return checkRule({
      ...{ ...route(), state, storage, clock, signal, isPromoted: promotion !== undefined },
      patienceMs: tuning.hungCallMs,
      lastPollTime: () => status().lastPollTime,
      previous: async () => this.report ?? (await readReports(database, "readinessReport", id))[0]?.value,
      onProgress: (checked) => {
        if (!signal.aborted && this.latest) this.latest = { ...this.latest, checked };
      },
    });
  }

  #end(change: Partial<CheckState>, nextInMs: number): void {
    const { clock, onChange } = this.#parts;
    this.#dueAt = clock.now() + nextInMs;
    if (!this.#running || !this.latest) return;
    this.latest = { ...this.latest, ...change };
    if (this.latest.state === "failed")
      this.#summaries.add(failedCheckSummaryOf(this.latest, this.#running.rule, clock.wallTime()));
    this.#running = undefined;
    onChange();
  }
}
