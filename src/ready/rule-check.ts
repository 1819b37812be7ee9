/** A service's check of one of its rules: against the source while that answers, and else against what the rule last saw. */
import { NoAnswer, type SourceMetastore } from "../hive/metastore.ts";
import { Fault } from "../model/fault.ts";
import { ACCESS_KINDS } from "../model/kinds.ts";
import { tableKey } from "../model/names.ts";
import type { ReadinessReport } from "../model/readiness.ts";
import { type Clock, settlesWithin } from "../runtime/clock.ts";
import type { RuleState } from "../state/rule-state.ts";
import { seenFilesOf } from "../state/seen-files.ts";
import { type CheckOptions, checkReadiness } from "./check.ts";
import { Findings, subjectOf } from "./findings.ts";
import { lastSeenOriginal, noteUnknown, SeenRecorder } from "./last-seen.ts";
import { liveOriginal } from "./original.ts";
import { because, withoutSource } from "./reasons.ts";
import { unendedWriteIds } from "./unended-write-ids.ts";
import {
  noteDifferences,
  noteUnreadChanges,
  stampOfDifferences,
  type UnreadChange,
  UnreadChanges,
} from "./unread-changes.ts";

/** The report is stored, and takes up to 1 kB for each. */
const MOST_LISTED = 10_000;
const NOT_COMPARED = "What the source did after it was last seen, and the lengths of jars and schema files.";
const GRANTS_NOT_COMPARED =
  "Grants: the rule has no record of any, and keeps none without -grants. Those that the check before missed are listed again.";

export interface RuleReport extends ReadinessReport {
  /** For the next check, which may find the source dead. It is no part of the API. */
  readonly unread?: readonly UnreadChange[];
  /** The same. It stamps the open differences when the last check began that the source saw through. */
  readonly lookedAt?: string;
}

export interface RuleCheckOptions extends Omit<CheckOptions, "original" | "findings" | "onDifference"> {
  readonly source: SourceMetastore;
  readonly state: RuleState;
  readonly isPromoted: boolean;
  /** After this long without an answer, the source is taken for dead. */
  readonly patienceMs: number;
  lastPollTime(): number | null;
  previous(): Promise<RuleReport | undefined>;
}

/** `isHurried` chooses the calls that get only this long. */
function impatient(
  source: SourceMetastore,
  clock: Clock,
  limitMs: number,
  isHurried: (method: string | symbol) => boolean,
): SourceMetastore {
  return new Proxy(source, {
    get(_, name) {
      const member: unknown = Reflect.get(source, name);
      if (typeof member !== "function") return member;
      return async (...args: unknown[]) => {
        const answer = Promise.resolve(Reflect.apply(member, source, args));
        if (!isHurried(name) || (await settlesWithin(clock, limitMs, answer))) return answer;
        throw new NoAnswer(`${source.address} gave no answer within ${limitMs / 1_000} s.`, { sent: false });
      };
    },
  });
}

/** Before a promotion, ids that are not ended are no fault: it is the promotion that ends them. */
async function findingsOf({ state, isPromoted }: RuleCheckOptions): Promise<Findings> {
  const findings = new Findings(MOST_LISTED);
  if (!isPromoted) return findings;
  const rows = await state.read.findRows({ kinds: ["write_ids"], present: true });
  for (const { table, reason } of await unendedWriteIds(state.read, rows))
    findings.add(
      subjectOf(tableKey(table)),
      because("ids_not_ended", `its write ids are not ended: ${reason}`),
    );
  return findings;
}

/** What the source has told a check. It holds even if the source then falls silent. */
interface Heard {
  eventId: number | null;
  readonly changes: UnreadChanges;
}

async function againstSource(options: RuleCheckOptions, heard: Heard): Promise<RuleReport> {
  const { rule, state, storage, clock, patienceMs, isPromoted } = options;
  // A large table may take minutes to read, but a failover cannot wait for that.
  const source = impatient(
    options.source,
    clock,
    patienceMs,
    (method) => isPromoted || method === "describe",
  );
  const recorder = new SeenRecorder(rule, seenFilesOf(state), clock);
  const live = liveOriginal(source, storage, recorder.note);
  const original = {
    ...live,
    async lastEventId() {
      heard.eventId = await live.lastEventId();
      return heard.eventId;
    },
  };
  try {
    const lookedAt = stampOfDifferences(await state.read.progress());
    const findings = await findingsOf(options);
    const report = await checkReadiness({ ...options, original, findings, onDifference: heard.changes.note });
    return { ...report, lookedAt, unread: await heard.changes.found() };
  } finally {
    if (!options.signal.aborted) await recorder.save();
  }
}

async function againstRows(options: RuleCheckOptions, heard: Heard, reason: string): Promise<RuleReport> {
  const { rule, state, source } = options;
  const findings = await findingsOf(options);
  const [previous, lastPollTime] = [await options.previous(), options.lastPollTime()];
  // A check may have seen more of the source than a rule that was stopped.
  const isLater = previous && !previous.ready && previous.startedAt >= (lastPollTime ?? 0);
  const loggedEventId = Math.max((isLater && previous.sourceEventId) || 0, heard.eventId ?? 0);
  const progress = await state.read.progress();
  const isBehind = await noteUnknown({ rule, state: state.read, progress }, findings, loggedEventId);
  noteDifferences(rule, progress, previous?.lookedAt, findings);
  const changes = [...(previous?.unread ?? []), ...(await heard.changes.found())];
  const unread = await noteUnreadChanges({ rule, state: state.read, isBehind }, changes, findings);
  // An edit can have added the option when the source was dead already.
  const hasGrants = rule.grants && (await state.read.findRows({ kinds: ACCESS_KINDS }, 1)).length > 0;
  for (const { reasons, ...subject } of hasGrants ? [] : (previous?.tables ?? []))
    for (const each of reasons) if (each.code === "grants_missing") findings.add(subject, each);
  let files: number | null = null;
  const from = { rule, state: state.read, seenFiles: seenFilesOf(state), address: source.address };
  const original = lastSeenOriginal(from, ({ at }) => {
    files = Math.min(at, files ?? at);
  });
  const report = await checkReadiness({ ...options, original, findings });
  return {
    ...report,
    unread,
    lookedAt: previous?.lookedAt,
    tables: report.tables.map((table) => ({ ...table, reasons: table.reasons.map(withoutSource) })),
    source: { ...report.source, version: previous?.source.version ?? null },
    asOf: { reason, metadata: lastPollTime, files },
    sourceEventId: Math.max(report.sourceEventId ?? 0, loggedEventId) || null,
    notCompared: [NOT_COMPARED, ...(hasGrants ? [] : [GRANTS_NOT_COMPARED]), ...report.notCompared],
  };
}

export async function checkRule(options: RuleCheckOptions): Promise<RuleReport> {
  const startedAt = options.clock.wallTime();
  const heard: Heard = { eventId: null, changes: new UnreadChanges(options.rule, options.state.read) };
  try {
    return await againstSource(options, heard);
  } catch (error) {
    if (!(error instanceof Fault && error.code === "source_unreachable")) throw error;
    return { ...(await againstRows(options, heard, error.message)), startedAt };
  }
}
