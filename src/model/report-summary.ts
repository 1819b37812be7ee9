/** What a service keeps of each comparison and each check of readiness that has ended. */
import type { Evidence } from "./evidence.ts";
import {
  type AsOf,
  countNotReady,
  type ReadinessCheck,
  type ReadinessCounts,
  type ReadinessReport,
} from "./readiness.ts";
import type { CheckedCounts, Comparison } from "./status.ts";

export const REPORT_KINDS = ["verify", "ready"] as const;
export type ReportKind = (typeof REPORT_KINDS)[number];

/** Of each kind, for each rule. */
export const SUMMARIES_KEPT = 100;

/** One that has failed lacks the evidence that it did not get to. */
export interface ReportSummary extends Partial<Evidence>, Pick<Comparison, "error" | "outcomes"> {
  readonly kind: ReportKind;
  readonly state: "done" | "failed";
  readonly startedAt: number;
  /** Equal as it was found, before any repair. Or ready, with no reason accepted. */
  readonly passed: boolean;
  /** Differences, or objects that are not ready. */
  readonly found: number;
  readonly checked: CheckedCounts | ReadinessCounts;
  readonly repair?: boolean;
  readonly asOf?: AsOf | null;
}

/** Undefined while it runs. */
export function comparisonSummaryOf(comparison: Comparison): ReportSummary | undefined {
  const { state, equal, differences, differenceCount, startTime, endTime, ...rest } = comparison;
  if (state === "running") return undefined;
  const passed = state === "done" && equal;
  return { kind: "verify", state, passed, found: differenceCount, ...rest, startedAt: startTime };
}

export function readinessSummaryOf(report: ReadinessReport): ReportSummary {
  const { ready, tables, unlisted, accepted, ...rest } = report;
  return { kind: "ready", state: "done", error: null, passed: ready, found: countNotReady(report), ...rest };
}

export function failedCheckSummaryOf(
  { error, checked, startedAt }: Pick<ReadinessCheck, "error" | "checked" | "startedAt">,
  rule: string,
  finishedAt: number,
): ReportSummary {
  return {
    kind: "ready",
    state: "failed",
    error,
    passed: false,
    found: 0,
    checked,
    rule,
    startedAt,
    finishedAt,
  };
}
