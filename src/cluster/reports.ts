/** What a rule's owner publishes, so that any replica can show it. */
import type { ReadinessCheck, ReadinessReport, ReadinessSummary } from "../model/readiness.ts";
import type { Restore } from "../model/restore.ts";
import { withoutSecrets } from "../model/secrets.ts";
import type { Comparison, MachineView, RuleStatus, Sample } from "../model/status.ts";
import type { RuleReport } from "../ready/rule-check.ts";
import type { RuleRecord } from "../state/rules.ts";
import { insertAll } from "../state/sql/batches.ts";
import { type Database, fromJson } from "../state/sql/database.ts";

export interface CheckState extends Pick<ReadinessCheck, "state" | "error" | "checked" | "startedAt"> {
  /** Of the rule's record. An edit and a promotion each make a new one. */
  readonly edition: number;
}

/** Of the record that was checked. Earlier versions stored none. */
type OfEdition = Partial<Pick<CheckState, "edition">>;

export type StoredReadiness = RuleReport & OfEdition;

/** Without what is kept only for the next check. */
export function shownOf({ edition, unread, lookedAt, ...report }: StoredReadiness): ReadinessReport {
  return report;
}

/** The text alone would not tell of an edit that was taken back, or of a promotion. */
export const isOfRecord = (
  { rule, edition }: Pick<StoredReadiness, "rule" | "edition">,
  record: Pick<RuleRecord, "text" | "edition">,
): boolean => rule === withoutSecrets(record.text) && (edition ?? record.edition) === record.edition;

export interface ReportParts {
  readonly status: RuleStatus;
  readonly machine: MachineView;
  readonly comparison: Comparison;
  /** The latest check of readiness, and the last one's report. A scrape reads only its summary. */
  readonly readinessCheck: CheckState;
  readonly readinessReport: StoredReadiness;
  readonly readinessSummary: ReadinessSummary & OfEdition;
  readonly restore: Restore;
}

export interface Report<Part extends keyof ReportParts = keyof ReportParts> {
  readonly ruleId: number;
  /** Of the lease under which it was made. */
  readonly epoch: number;
  readonly part: Part;
  readonly value: ReportParts[Part];
}

/** Whether its maker still has the lease. It can be newer than a `record` that was read before it. */
export const isCurrent = (report: Report | undefined, { owner, epoch }: RuleRecord): boolean =>
  report !== undefined && (report.epoch > epoch || (report.epoch === epoch && owner !== null));

/** A report from an earlier owner never replaces a later one's. */
export async function saveReports({ writer, phrases }: Database, reports: readonly Report[]): Promise<void> {
  await insertAll(
    { db: writer, phrases },
    "reports",
    { rule_id: "bigint", part: "text", epoch: "bigint", body: "text" },
    reports.map(({ ruleId, part, epoch, value }) => [ruleId, part, epoch, JSON.stringify(value)]),
    `on conflict (rule_id, part) do update set epoch = excluded.epoch, body = excluded.body
      where reports.epoch <= excluded.epoch`,
  );
}

export async function readReports<Part extends keyof ReportParts>(
  { reader }: Database,
  part: Part,
  ruleId?: number,
): Promise<Report<Part>[]> {
  const all = reader.selectFrom("reports").selectAll().where("part", "=", part);
  const rows = await (ruleId === undefined ? all : all.where("rule_id", "=", ruleId)).execute();
  return rows.map((row) => ({ ruleId: row.rule_id, epoch: row.epoch, part, value: fromJson(row.body) }));
}

export async function addSamples(
  { writer, phrases }: Database,
  samples: readonly (readonly [ruleId: number, sample: Sample])[],
): Promise<void> {
  await insertAll(
    { db: writer, phrases },
    "samples",
    { rule_id: "bigint", time: "double precision", body: "text" },
    samples.map(([ruleId, sample]) => [ruleId, sample.time, JSON.stringify(sample)]),
    "on conflict do nothing",
  );
}

export async function readSamples({ reader }: Database, ruleId: number, from: number): Promise<Sample[]> {
  const rows = await reader
    .selectFrom("samples")
    .select("body")
    .where("rule_id", "=", ruleId)
    .where("time", ">=", from)
    .orderBy("time")
    .execute();
  return rows.map((row) => fromJson<Sample>(row.body));
}

export async function trimSamples({ writer }: Database, ruleId: number, before: number): Promise<void> {
  await writer.deleteFrom("samples").where("rule_id", "=", ruleId).where("time", "<", before).execute();
}
