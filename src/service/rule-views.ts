/** A rule as the API shows it, wherever it runs: from its runner, its owner's report, or its stored state. */

import { CUT_SHORT } from "../cluster/readiness-checker.ts";
import { isCurrent, type Report, readReports } from "../cluster/reports.ts";
import { readSummaries } from "../cluster/summaries.ts";
import type { Supervisor } from "../cluster/supervisor.ts";
import { type Fault, notFound, toFault } from "../model/fault.ts";
import type { HealthFacts } from "../model/health.ts";
import type { ReportSummary } from "../model/report-summary.ts";
import { timingOf } from "../model/schedule.ts";
import type { Comparison, MachineView, RuleStatus } from "../model/status.ts";
import { parseRule } from "../rules/parse.ts";
import { inError, NO_SUMMARY, statusOf, storedSummary } from "../runner/status.ts";
import { etagOf, type RuleRecord, ruleNamed } from "../state/rules.ts";
import { readSession, stateReader } from "../state/sql-rule-state.ts";
import type { RuleInfo } from "./rule-service.ts";
import type { ServiceParts } from "./service-parts.ts";

/** For a rule whose state could never be read. */
const UNKNOWN_STATUS: RuleStatus = {
  ...statusOf(NO_SUMMARY, { phase: "stopped", error: null, life: "stopped" }, 0),
  health: { state: "unknown", reason: "The rule's state could not be read." },
};

function lifeWithoutRunner({ state, promotion, schedule }: RuleRecord, now: number): HealthFacts["life"] {
  if (promotion) return "promoted";
  if (state === "ACTIVE") return timingOf(schedule, now) === "early" ? "waiting" : "unplaced";
  return state === "FINISHED" ? "finished" : "stopped";
}

export interface RuleView {
  readonly info: RuleInfo;
  readonly edition: number;
  /** True in one replica at a time, so that sums over replicas count nothing twice. */
  readonly reportedHere: boolean;
}

export class RuleViews {
  readonly #parts: ServiceParts;
  readonly #supervisor: Supervisor;
  readonly #lastShown = new Map<number, RuleInfo>();

  constructor(parts: ServiceParts, supervisor: Supervisor) {
    this.#parts = parts;
    this.#supervisor = supervisor;
  }

  async record(id: number, db = this.#parts.database.reader): Promise<RuleRecord> {
    const [record] = Number.isSafeInteger(id) ? await this.#supervisor.records.read(db, id) : [];
    if (!record || record.state === "DELETED") throw notFound(id);
    return record;
  }

  /** All rules, or one. While the store is down they are shown as last known, the running ones in error. */
  list(id?: number): Promise<RuleView[]> {
    return this.#unlessStoreIsDown(
      () => this.#read(id),
      (failure) => this.#lastKnown(failure, id),
    );
  }

  async idOf(name: string): Promise<number> {
    const id = await this.#unlessStoreIsDown(
      () => ruleNamed(this.#parts.database.reader, name),
      () => this.#supervisor.lastRecords.find((record) => record.name === name)?.id,
    );
    if (id === undefined) throw this.#supervisor.failure ?? notFound(`named "${name}"`);
    return id;
  }

  async info(id: number): Promise<RuleInfo> {
    const [view] = Number.isSafeInteger(id) ? await this.list(id) : [];
    if (!view) throw this.#supervisor.failure ?? notFound(id);
    return view.info;
  }

  async machine(id: number): Promise<MachineView> {
    const local = this.#supervisor.leased(id)?.runner.machine();
    if (local && local.transitions.length > 0) return local;
    const record = await this.record(id);
    const [report] = await readReports(this.#parts.database, "machine", id);
    if (report && isCurrent(report, record)) return report.value;
    const life = lifeWithoutRunner(record, this.#parts.clock.wallTime());
    const active = ["rule", `rule.${life === "unplaced" ? "stopped" : life}`];
    return { active, transitions: report?.value.transitions ?? [], nextRetryTime: null };
  }

  async comparison(id: number): Promise<Comparison | undefined> {
    const record = await this.record(id);
    const leased = this.#supervisor.leased(id);
    const local = leased?.runner.comparison();
    if (local) return local;
    const [report] = await readReports(this.#parts.database, "comparison", id);
    if (report?.value.state !== "running" || (!leased && isCurrent(report, record))) return report?.value;
    return { ...report.value, state: "failed", equal: false, error: CUT_SHORT };
  }

  async summaries(id: number): Promise<ReportSummary[]> {
    await this.record(id);
    return readSummaries(this.#parts.database, id, this.#supervisor.leased(id)?.summaries);
  }

  async #unlessStoreIsDown<Result>(
    read: () => Promise<Result>,
    lastKnown: (failure: Fault) => Result,
  ): Promise<Result> {
    const { failure } = this.#supervisor;
    // The embedded store cannot hang, and with a full disk it can still be read.
    if (failure && !this.#parts.database.exclusive) return lastKnown(failure);
    try {
      return await read();
    } catch (error) {
      const fault = toFault(error);
      if (fault.code === "internal") throw error;
      return lastKnown(fault);
    }
  }

  async #read(id: number | undefined): Promise<RuleView[]> {
    const { database } = this.#parts;
    // In this order, a report is never newer than the lease that it is checked against.
    const reports = new Map((await readReports(database, "status", id)).map((each) => [each.ruleId, each]));
    const records = (await this.#supervisor.records.read(database.reader, id)).filter(
      (each) => each.state !== "DELETED",
    );
    const views: RuleView[] = [];
    for (const record of records)
      views.push(this.#view(record, await this.#status(record, reports.get(record.id))));
    if (id === undefined) this.#lastShown.clear();
    for (const { info } of views) this.#lastShown.set(info.id, info);
    return views;
  }

  async #status(record: RuleRecord, report: Report<"status"> | undefined): Promise<RuleStatus> {
    const { database, clock, replicaId } = this.#parts;
    // A replica of an earlier release reports no health.
    const reported = isCurrent(report, record) && report?.value.health ? report.value : undefined;
    const live = record.owner?.id === replicaId ? this.#supervisor.leased(record.id)?.status() : reported;
    if (live && live.phase !== "stopped") return live;
    // The report of a rule that has just stopped here may be older.
    const last = live ?? report?.value;
    return statusOf(
      await storedSummary(stateReader(readSession(database, record.id))),
      {
        phase: "stopped",
        error: null,
        life: lifeWithoutRunner(record, clock.wallTime()),
        schedule: record.schedule,
        trigger: record.schedule && parseRule(record.text).trigger,
        lastPollTime: last?.lastPollTime,
        logTtlSeconds: last?.logTtlSeconds,
      },
      clock.wallTime(),
    );
  }

  #lastKnown(failure: Fault, id: number | undefined): RuleView[] {
    return this.#supervisor.lastRecords
      .filter((record) => record.state !== "DELETED" && (id === undefined || record.id === id))
      .map((record) => {
        const status = this.#supervisor.leased(record.id)?.status() ?? this.#lastShown.get(record.id)?.status;
        return this.#view(record, status ?? UNKNOWN_STATUS, failure);
      });
  }

  #view(record: RuleRecord, known: RuleStatus, failure = this.#supervisor.failure): RuleView {
    // `sync`, a drain and a repair run a rule that is not active.
    const runs = record.state === "ACTIVE" || known.phase !== "stopped";
    const status = failure && runs ? inError(known, failure) : known;
    const shown = this.#lastShown.get(record.id);
    const info: RuleInfo = {
      id: record.id,
      name: record.name,
      etag: etagOf(record),
      submitTime: record.submitTime,
      textRepresentation: record.text,
      state: record.state === "ACTIVE" ? "ACTIVE" : "DISABLED",
      activationCount: status.totals.eventsFetched,
      cmdletsGenerated: record.actionCount,
      lastActivationTime: status.lastPollTime,
      source: record.source.join(),
      dest: record.dest.join(),
      warnings: shown?.textRepresentation === record.text ? shown.warnings : parseRule(record.text).warnings,
      replica: status.phase === "stopped" ? null : (record.owner?.name ?? null),
      finished: record.state === "FINISHED",
      promoted: record.promotion !== undefined,
      status,
    };
    const { owner } = record;
    return {
      info,
      edition: record.edition,
      reportedHere: owner ? owner.id === this.#parts.replicaId : this.#supervisor.reportsUnleased,
    };
  }
}
