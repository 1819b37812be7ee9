import { NO_PROGRESS } from "../../projections/progress.ts";
import { type HealthFacts, healthOf, type Silence } from "../model/health.ts";
import type { Progress } from "../model/rows.ts";
import type { Phase, RuleError, RuleStatus, SnapshotProgress } from "../model/status.ts";
import type { Trigger } from "../rules/rule.ts";
import { missedLastPoll } from "../rules/schedule.ts";
import type { Backlog, StateReader } from "../state/rule-state.ts";

/** A rule's stored state at one moment. `progress` is never newer than `backlog`. */
export interface Summary {
  readonly progress: Progress;
  readonly backlog: Backlog;
}

export interface LiveFacts extends Pick<HealthFacts, "error" | "life" | "schedule"> {
  readonly phase: Phase;
  /** Needed only once the schedule has ended. */
  readonly trigger?: Trigger;
  readonly comparisonDueTime?: number;
  readonly sourceEventId?: number;
  readonly lastPollTime?: number | null;
  readonly logTtlSeconds?: number | null;
  readonly silence?: Silence;
  /** Newer than the summary's. */
  readonly differences?: Progress["differences"];
  readonly repairDue?: boolean;
}

export const NO_SUMMARY: Summary = {
  progress: NO_PROGRESS,
  backlog: {
    rows: 0,
    oldestRow: undefined,
    reads: 0,
    oldestRead: undefined,
    bulkReads: 0,
    blocked: 0,
    deferred: 0,
    warnings: 0,
    oldestDeferred: undefined,
  },
};

/** Before this share or this time, the pace of a snapshot tells of its start and not of the rest. */
const ESTIMATE_AFTER = { share: 0.1, ms: 60_000 };

function snapshotProgress(
  { progress: { snapshot }, backlog }: Summary,
  advancing: boolean,
  now: number,
): SnapshotProgress | null {
  if (!snapshot) return null;
  const { reason, startedAt, tablesTotal, entitiesRead } = snapshot;
  const tablesRead = Math.max(0, tablesTotal - backlog.bulkReads);
  const entitiesEstimated = Math.round(entitiesRead * Math.max(1, tablesTotal / Math.max(1, tablesRead)));
  const entitiesApplied = Math.max(0, entitiesRead - backlog.rows);
  const secondsEach = (now - startedAt) / 1000 / entitiesApplied;
  const hasPace =
    entitiesApplied >= ESTIMATE_AFTER.share * entitiesEstimated || now - startedAt >= ESTIMATE_AFTER.ms;
  const secondsLeft =
    advancing && hasPace && entitiesApplied > 0 && tablesRead > 0
      ? Math.ceil(secondsEach * (entitiesEstimated - entitiesApplied))
      : null;
  return { reason, startedAt, tablesTotal, tablesRead, entitiesApplied, entitiesEstimated, secondsLeft };
}

export function statusOf(summary: Summary, live: LiveFacts, now: number): RuleStatus {
  const { progress, backlog } = summary;
  const { phase, error, schedule, trigger, lastPollTime = null } = live;
  const fetchedEventId = progress.cursor?.eventId ?? null;
  // A poll counts once its first page is recorded, or events out of scope would make `inSync` flicker.
  const sourceEventId = (error && live.sourceEventId) || (progress.sourceEventId ?? null);
  // A snapshot that has not begun stands for the read that it begins with.
  const pending = backlog.rows + backlog.reads + Number(progress.snapshotDue !== undefined);
  const behind = (sourceEventId ?? 0) > (fetchedEventId ?? 0);
  // The first event not fetched is no older than the last one that was; but that may be from a quiet week ago.
  const unfetchedSince =
    (progress.sourceEventId ?? 0) > (fetchedEventId ?? 0) ? progress.lastEventTime : undefined;
  const oldest = Math.min(
    now,
    backlog.oldestRow?.time ?? now,
    backlog.oldestRead?.time ?? now,
    unfetchedSince ?? now,
  );
  // An outage of either side does not unsay what was applied up to the last poll.
  const trusted =
    error === null || error.code === "source_unreachable" || error.code === "target_unreachable";
  const settled = progress.snapshots > 0 && !isSnapshotting(progress) && progress.sourceChanged === undefined;
  const { count: differences = 0, left: differencesLeft = 0 } =
    live.differences ?? progress.differences ?? {};
  const health = healthOf({
    error,
    life: live.life,
    schedule,
    missedLastPoll: schedule && trigger && missedLastPoll(trigger, schedule, lastPollTime),
    silence: live.silence,
    sourceChanged: progress.sourceChanged,
    snapshotting: isSnapshotting(progress),
    blocked: backlog.blocked,
    differences,
    repairDue: live.repairDue === true,
    pending,
    deferred: backlog.deferred,
    unfetched: Math.max(0, (sourceEventId ?? 0) - (fetchedEventId ?? 0)),
    matchesNothing: progress.matchesNothing === true,
  });
  const applied = trusted && settled && !behind && pending + backlog.blocked + backlog.deferred === 0;
  return {
    phase,
    health,
    inSync: applied && health.state !== "unknown" && health.state !== "blocked" && live.life !== "waiting",
    sourceEventId,
    fetchedEventId,
    lastEventTime: progress.lastEventTime ?? null,
    pending,
    blocked: backlog.blocked,
    deferred: backlog.deferred,
    differences,
    differencesLeft,
    lagSeconds: (now - oldest) / 1000,
    snapshots: progress.snapshots,
    error,
    ...(progress.sourceChanged !== undefined && { sourceChanged: true }),
    warnings: backlog.warnings,
    snapshot: snapshotProgress(summary, health.state === "snapshot", now),
    lastPollTime,
    logTtlSeconds: live.logTtlSeconds ?? null,
    totals: progress.totals,
    comparisonDueTime: live.comparisonDueTime,
    schedule: schedule && { ...schedule, waiting: live.life === "waiting" },
  };
}

export function isSnapshotting({ cursor, snapshot, snapshotDue }: Progress): boolean {
  return cursor === undefined || snapshot !== undefined || snapshotDue !== undefined;
}

export async function storedSummary(state: StateReader): Promise<Summary> {
  return { progress: (await state.progress()) ?? NO_PROGRESS, backlog: await state.backlog() };
}

export function inError(status: RuleStatus, { code, message }: RuleError): RuleStatus {
  const health = { state: "error", reason: message } as const;
  return { ...status, phase: "error", health, inSync: false, error: { code, message } };
}
