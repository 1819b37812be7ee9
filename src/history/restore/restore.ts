/** A restore: plan from the past, put on record what will be written, and let the applier write it. */
import { keysOf } from "../../apply/sent-writes.ts";
import { asKnownTo, targetFacts } from "../../apply/target.ts";
import type { Storage } from "../../files/storage.ts";
import { abandonable } from "../../hive/abandon.ts";
import { blame } from "../../hive/faults.ts";
import type { MetastoreInfo, TargetMetastore } from "../../hive/metastore.ts";
import type { Table, TableName } from "../../model/entities.ts";
import { messageOf } from "../../model/fault.ts";
import { KeyMap } from "../../model/key-map.ts";
import { databaseKey, objectOf, tableKey } from "../../model/names.ts";
import type { RestoreOrder, RestoreResult } from "../../model/restore.ts";
import { isOfKind, type OpenCall } from "../../model/rows.ts";
import type { Rule } from "../../rules/rule.ts";
import { type Clock, sleep } from "../../runtime/clock.ts";
import type { Log } from "../../runtime/log.ts";
import type { Tuning } from "../../runtime/tuning.ts";
import { isTargetOfRule } from "../../state/history/restored.ts";
import type { RuleState } from "../../state/rule-state.ts";
import { openScratch } from "../../state/scratch.ts";
import { ForeseenFiles } from "../../verify/foreseen-files.ts";
import type { Past } from "../past.ts";
import { parsePattern, type Selected, select } from "../selection.ts";
import { applyRows, keysLeft, problemsLeft } from "./apply.ts";
import { limitsOf } from "./limits.ts";
import { ruleOfRestore, UNMAPPED } from "./order.ts";
import { planDatabase } from "./plan.ts";
import type { Planning } from "./plan-table.ts";
import { NOTHING_RESTORED, PlanReport } from "./report.ts";
import { RestoreRows } from "./rows.ts";
import { tellOfUnread } from "./unread.ts";

const LOOK_EVERY_MS = 100;

export interface RestoreOptions {
  readonly order: RestoreOrder;
  readonly past: Past;
  readonly rule: Rule;
  readonly state: RuleState;
  readonly sourceUris: readonly string[];
  /** Where it writes. */
  readonly target: TargetMetastore;
  readonly storage: Storage;
  readonly clock: Clock;
  readonly tuning: Tuning;
  readonly log: Log;
  readonly signal: AbortSignal;
  readonly lastPollTime: number | null;
  /** Whether the rule is writing to its target. */
  isApplying(): boolean;
  onProgress(progress: Pick<RestoreResult, "counts"> & { readonly applied: number }): void;
}

/** By a server in common, or by its UUID. */
function whereIs({ order, rule, past, sourceUris }: RestoreOptions, { uuid }: MetastoreInfo) {
  const uris = order.dest ?? rule.dest;
  const is = (known: readonly string[], id: string | undefined): boolean =>
    uris.some((uri) => known.includes(uri)) || (uuid !== undefined && uuid === id);
  const isAtSource = is(sourceUris, past.progress?.sourceUuid);
  return {
    isAtSource,
    toSource: isAtSource && order.dest !== undefined,
    isRulesTarget: is(rule.dest, past.progress?.targetId),
  };
}

/** A drop that the rule has admitted already would take what the restore has just found to be there. */
async function letDropsEnd({ state, clock, tuning, signal, isApplying }: RestoreOptions): Promise<void> {
  const deadline = clock.now() + tuning.hungCallMs;
  const due = { statuses: ["dirty"], present: false } as const;
  while (isApplying() && clock.now() < deadline && (await state.read.findRows(due, 1)).length > 0)
    await sleep(clock, LOOK_EVERY_MS, signal);
}

/** A write of the rule's that has no answer yet could undo the restore. As in `wait`, it has until its second look. */
async function letLateWritesLand(
  { rule, state, clock, tuning, signal }: RestoreOptions,
  selected: readonly Selected[],
): Promise<void> {
  const objects = KeyMap.of(
    selected.flatMap(({ db, contents }) => [databaseKey(db), ...Object.values(contents).flat()]),
    (key) => ({ ...key, db: rule.mapping.targetDatabase(key.db) }),
  );
  const deadline = clock.now() + tuning.secondLookMs;
  const mayLand = (call: OpenCall): boolean =>
    !call.lookedAgain &&
    (call.recheckAt ?? deadline) > clock.now() &&
    keysOf(call).some((key) => objects.get(objectOf(key)));
  const open = async () => (await state.read.openCalls()).filter(mayLand).map(({ id }) => id);
  // Only those that are open now, or a busy rule would always have one.
  const awaited = new Set(await open());
  while (clock.now() < deadline && (await open()).some((id) => awaited.has(id)))
    await sleep(clock, LOOK_EVERY_MS, signal);
}

export async function restore(options: RestoreOptions): Promise<RestoreResult> {
  const { order, past, state, target, clock, tuning, signal, onProgress } = options;
  const startedAt = clock.wallTime();
  const reader = abandonable(target, () => signal);
  const info = await blame("target", reader.describe());
  const { isAtSource, toSource, isRulesTarget } = whereIs(options, info);
  const pattern = parsePattern(order.name);
  const selected = await select(past, pattern, order.at);
  const rule = ruleOfRestore(
    options.rule,
    order,
    selected.map(({ db }) => db),
    toSource,
  );
  const ownFacts = targetFacts(target, info, { address: "" });
  const facts = isRulesTarget ? asKnownTo(past.progress ?? {}, ownFacts) : ownFacts;
  const limits = limitsOf({
    at: order.at,
    now: startedAt,
    progress: past.progress,
    lastPollTime: options.lastPollTime,
    isResting: !options.isApplying() || options.rule.trigger.kind === "every",
    isRulesTarget,
    grants: options.rule.grants,
  });
  const report = new PlanReport();
  const plan = async (more: Pick<Planning, "rows" | "files">): Promise<void> => {
    const mappings = { ofRule: options.rule.mapping, usual: toSource ? UNMAPPED : options.rule.mapping };
    const planning = {
      ...options,
      ...more,
      rule,
      target: reader,
      facts,
      pattern,
      mappings,
      isAtSource,
      report,
    };
    report.warn(databaseKey(rule.mapping.targetDatabase(selected[0]?.db ?? "")), limits);
    onProgress({ counts: report.counts, applied: 0 });
    for (const database of selected) await blame("target", planDatabase(planning, database));
    await tellOfUnread(planning, order.at);
    await past.assertStillWhole(order.at);
  };

  if (order.dryRun) {
    const getTable = async (name: TableName): Promise<Table | undefined> => {
      const [{ desired } = { desired: undefined }] = await past.get([tableKey(name)], order.at);
      return isOfKind("table", desired) ? desired.table : undefined;
    };
    const files = new ForeseenFiles({ rule, source: { getTable }, storage: options.storage, signal });
    await plan({ rows: undefined, files: rule.awaitFilesMs === null ? undefined : files });
    return { ...NOTHING_RESTORED, ...report.result() };
  }

  if (isRulesTarget) {
    await letDropsEnd(options);
    await letLateWritesLand(options, selected);
  }
  const scratch = await openScratch(state);
  try {
    const ids = { state: facts.id, scratch: ownFacts.id };
    const rows = new RestoreRows({ order, startedAt, state, scratch: scratch.state, ids, isRulesTarget });
    try {
      await plan({ rows, files: undefined });
      await rows.flush();
      // Two overlapping creates can delete a folder.
      if (rows.followsUnfinished) await sleep(clock, tuning.settleMs, signal);
      await applyRows({
        ...options,
        rule,
        scratch,
        target: rows.latecomers.sparedOn(target),
        onProgress: (applied) => onProgress({ counts: report.counts, applied }),
        onWritten: (keys) => rows.noteWritten(keys),
      });
    } catch (error) {
      // The first error is the one to tell.
      await keysLeft(scratch)
        .then((left) => rows.abandon(left))
        .catch((next) =>
          options.log.warn({ error: messageOf(next) }, "a failed restore could not take back its marks"),
        );
      throw error;
    }
    const forget = !isRulesTarget && !(await isTargetOfRule(past.session, facts.id));
    await rows.finish(await keysLeft(scratch), { forget });
    return { ...report.result(), problems: await problemsLeft(scratch, clock.wallTime()) };
  } finally {
    await scratch.database.close();
  }
}
