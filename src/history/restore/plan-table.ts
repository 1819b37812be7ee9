/** The part of a restore's plan that is about one table. */
import type { Original } from "../../../projections/history.ts";
import { ended } from "../../../projections/promotion.ts";
import { restoredOn } from "../../apply/surroundings.ts";
import type { Table } from "../../model/entities.ts";
import { distinctKeys } from "../../model/key-map.ts";
import type { AccessKind, ChildKind } from "../../model/kinds.ts";
import { databaseKey, keyId, qualified, sameTable, tableKey, writeIdsKey } from "../../model/names.ts";
import { SPARE_IDS } from "../../model/promotion.ts";
import { isOfKind } from "../../model/rows.ts";
import { folderOf, isTransactional, ownsFiles, samePartitionKeys } from "../../model/table-traits.ts";
import { showsMore } from "../../model/write-ids.ts";
import type { Mapping } from "../../rules/rule.ts";
import { chunksOf } from "../../runtime/batches.ts";
import type { Tuning } from "../../runtime/tuning.ts";
import { type Past, PRESENT } from "../past.ts";
import { type Pattern, partitionsOf } from "../selection.ts";
import { type Deciding, type Decision, decide, type Place } from "./decide.ts";
import type { Fates } from "./fates.ts";
import * as files from "./file-warnings.ts";
import type { PlanReport, Within } from "./report.ts";
import type { RestoreRows } from "./rows.ts";

export interface Planning extends Deciding {
  readonly past: Past;
  readonly pattern: Pattern;
  /** The rule's own, and the one that gives the names which objects usually have where they are restored. */
  readonly mappings: { readonly ofRule: Mapping; readonly usual: Mapping };
  readonly isAtSource: boolean;
  readonly tuning: Tuning;
  readonly signal: AbortSignal;
  readonly report: PlanReport;
  /** A dry run has none. */
  readonly rows: RestoreRows | undefined;
}

/** What the tables of one database have in common. */
export interface InDatabase extends Fates {
  readonly isEmpty: boolean;
  readonly folders: readonly string[];
}

const NO_WRITE_IDS =
  "it is transactional, and the rule had not read its write ids at that moment. Without them it shows no rows, and a write can make Hive delete its files. Choose another time, or give the rule -write_ids off to restore it all the same";

const isWritten = ({ admission, change }: Decision): boolean =>
  admission.answer === "go" && change.gap !== "none";

/** `within`: the counts of a table that is created, which stand in for the steps of what it holds. */
export function tell({ report, mappings }: Planning, decision: Decision, within?: Within): void {
  const { key, change, admission } = decision;
  const isUnmapped = mappings.usual !== mappings.ofRule;
  report.warn(
    key,
    change.warnings.filter(({ cause }) => !isUnmapped || cause !== "source_storage"),
  );
  if (change.gap === "none" && admission.answer === "go") report.counts.equal += 1;
  else if (admission.answer === "defer") report.step(change, "defer", admission.reason);
  else if (admission.answer !== "go") report.step(change, "leave", admission.why?.reason);
  else if (!within || key.kind === "table")
    report.step(change, change.gap === "missing" ? "create" : "alter", undefined, within);
  else {
    report.counts.create += 1;
    if (key.kind !== "write_ids") within[key.kind === "partition" ? "partitions" : "constraints"] += 1;
  }
}

/** Hive has one set of constraint names: 3.1 refuses a second, and 4 drops both with either. */
async function withoutNamesakes(
  { mappings: { usual }, isAtSource, target, report }: Planning,
  table: Decision<"table">,
  constraints: readonly Original[],
  { drops }: InDatabase,
) {
  const { key: original } = table.original;
  const onSource = [original, drops.get(keyId(original))?.renamedTo ?? original];
  const mapped = onSource.map(({ db, table }) => ({ db: usual.targetDatabase(db), table }));
  const others = distinctKeys([...mapped, ...(isAtSource ? onSource : [])].map(tableKey));
  let kept = constraints;
  for (const { db, table: name } of constraints.length > 0 ? others : []) {
    const other = { db, table: name };
    if (sameTable(other, table.key) || !(await target.getTable(other))) continue;
    const taken = new Set((await target.getConstraints(other)).map((each) => each.name));
    const reason = `it is left out, since ${qualified(other)} has a constraint of that name, which would be dropped with it`;
    for (const { key } of kept.filter((each) => taken.has(each.key.name)))
      report.warn({ ...key, db: table.key.db }, [{ cause: "target_cannot_hold", reason }]);
    kept = kept.filter(({ key }) => !taken.has(key.name));
  }
  return kept;
}

/** A table that was there keeps its own, unless a restore has left them unfinished. */
async function getsWriteIds(plan: Planning, table: Decision<"table">, isOurs: boolean): Promise<boolean> {
  return isOurs || (await restoredOn(plan, [writeIdsKey(table.key)]))[0]?.unfinished !== undefined;
}

/** As at a promotion, open and spare ids are aborted, so that no later write takes the id of a folder that is there. */
async function endedWriteIds(
  plan: Planning,
  table: Decision<"table">,
  then: Original | undefined,
  { drops }: InDatabase,
): Promise<Original[]> {
  const { past, report } = plan;
  const key = writeIdsKey(table.original.key);
  if (!isOfKind("write_ids", then?.desired)) return [];
  const { ids, tableCreated } = then.desired;
  const droppedAt = drops.get(keyId(table.original.key))?.at;
  const [{ desired: last } = then] = await past.get([key], droppedAt === undefined ? PRESENT : droppedAt - 1);
  const lastHigh =
    isOfKind("write_ids", last) && last.tableCreated === tableCreated ? last.ids.high : ids.high;
  if (lastHigh > ids.high) report.warn(table.key, [files.laterWrites(ids.high, lastHigh)]);
  const spareIds = Math.min(SPARE_IDS.most, SPARE_IDS.standard + Math.max(0, lastHigh - ids.high));
  return [{ ...then, desired: ended(then.desired, spareIds) }];
}

/** A table that was there keeps its own, since its users or its rule give them out. */
async function warnOfOtherRows(
  plan: Planning,
  table: Decision<"table">,
  then: Original | undefined,
  { drops }: InDatabase,
) {
  const { target, facts, report } = plan;
  if (!isOfKind("write_ids", then?.desired) || !facts.can.holdsWriteIds) return;
  const [has] = await target.getWriteIds([table.desired.table]);
  if (!has) return;
  if (showsMore(then.desired.ids, has)) report.warn(table.key, [files.hiddenRows]);
  if (drops.has(keyId(table.original.key)) && showsMore(has, then.desired.ids))
    report.warn(table.key, [files.revivedRows]);
}

async function planPartitions(
  plan: Planning,
  table: Decision<"table">,
  place: Place<"partition">,
  within?: Within,
) {
  const { past, pattern, order, tuning, signal, rows } = plan;
  const { original, desired, actual } = table;
  const keys =
    desired.table.partitionKeys.length > 0 ? await partitionsOf(past, pattern, original.key, order.at) : [];
  const deletesFiles = actual && [actual.table, desired.table].some(ownsFiles);
  const lost = { count: 0, folder: "" };
  for (const some of chunksOf(keys, tuning.partitionBatchSize)) {
    signal.throwIfAborted();
    const decisions = await decide(plan, "partition", await past.get(some, order.at), place);
    for (const decision of decisions) tell(plan, decision, within);
    await rows?.add(decisions, { isCovered: place.isEmpty || place.isUnfinished === true });
    if (!deletesFiles) continue;
    const stillThere = new Set((await past.get(some, PRESENT)).map(({ key }) => key.name));
    for (const { original, change } of decisions) {
      if (change.gap !== "missing" || stillThere.has(original.key.name)) continue;
      lost.count += 1;
      lost.folder ||= (isOfKind("partition", original.desired) && folderOf(original.desired.partition)) || "";
    }
  }
  if (lost.folder)
    plan.report.warn(table.key, [files.lostPartitionFiles(lost.count, lost.folder, plan.mappings.ofRule)]);
}

/** A table of that name that is there now does not have the files that were lost, even if it is equal. */
function warnOfFiles(plan: Planning, table: Decision<"table">, source: Table, database: InDatabase): void {
  const { report, mappings } = plan;
  const { key, desired, original } = table;
  const fate = {
    ofTable: database.drops.get(keyId(original.key)),
    end: database.ends.get(keyId(original.key)),
    ofDatabase: database.drops.get(keyId(databaseKey(source.db))),
    databaseFolders: database.folders,
  };
  const usual = { db: mappings.usual.targetDatabase(source.db), table: source.table };
  report.warn(key, files.lostFiles(source, fate, mappings.ofRule));
  if (usual.db !== key.db && (!table.actual || isWritten(table)))
    report.warn(key, files.sharedFiles(desired.table, qualified(usual)));
}

/** Undefined if nothing within it may be written. */
function definitionToBe(plan: Planning, table: Decision<"table">): Table | undefined {
  const { desired, actual, change, admission } = table;
  if (!actual) return admission.answer === "go" ? desired.table : undefined;
  if (!samePartitionKeys(desired.table, actual.table)) return undefined;
  if (plan.pattern.matchesPartition) return actual.table;
  // Statistics alone do not make it another table.
  return admission.answer === "go" ? desired.table : change.fields.length === 0 ? actual.table : undefined;
}

export async function planTable(plan: Planning, original: Original, database: InDatabase): Promise<void> {
  const { past, order, rows, pattern } = plan;
  const [table] = await decide(plan, "table", [original], { table: undefined, isEmpty: database.isEmpty });
  if (!table || !isOfKind("table", original.desired)) return;
  const { actual, restored } = table;
  const definition = definitionToBe(plan, table);
  const isHolder = actual !== undefined && definition !== undefined && pattern.matchesPartition !== undefined;
  const isUnfinished = restored?.isWhole === true && restored.unfinished !== undefined;
  const isOurs = !actual || isUnfinished;
  const hasIds = definition !== undefined && isTransactional(definition);
  const [ids] = hasIds ? await past.get([writeIdsKey(original.key)], order.at) : [];
  const getsIds = hasIds && (await getsWriteIds(plan, table, isOurs));
  if (getsIds && plan.rule.writeIds !== "off" && !isOfKind("write_ids", ids?.desired))
    return plan.report.step(table.change, "leave", NO_WRITE_IDS);
  const within = actual ? undefined : { partitions: 0, constraints: 0 };
  if (!isHolder || isUnfinished) tell(plan, table, within);
  warnOfFiles(plan, table, original.desired.table, database);
  if (!definition) return;
  await rows?.addTable(table, { isWritten: (!isHolder || isUnfinished) && isWritten(table) });

  const place = { table: definition, engines: table.desired.engines, isEmpty: !actual, isUnfinished };
  const add = async (decisions: readonly Decision[]): Promise<void> => {
    for (const decision of decisions) tell(plan, decision, within);
    await rows?.add(decisions, { isCovered: isOurs });
  };
  const children: Record<Exclude<ChildKind, AccessKind>, () => Promise<void>> = {
    partition: () => planPartitions(plan, table, place, within),
    async constraint() {
      if (isHolder && !isOurs) return;
      const { db, table: name } = original.key;
      const keys = await past.keys({ kind: "constraint", db, table: name }, order.at);
      const constraints = await withoutNamesakes(plan, table, await past.get(keys, order.at), database);
      await add(await decide(plan, "constraint", constraints, place));
    },
    async write_ids() {
      if (getsIds)
        await add(await decide(plan, "write_ids", await endedWriteIds(plan, table, ids, database), place));
      else await warnOfOtherRows(plan, table, ids, database);
    },
  };
  for (const planKind of Object.values(children)) await planKind();
}
