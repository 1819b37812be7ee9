import { readKey } from "../../projections/projection.ts";
import type { Table } from "../model/entities.ts";
import { sameJson } from "../model/equality.ts";
import { CHILD_KINDS, type ChildKind, type EntityKind, isChildKind, type RightKind } from "../model/kinds.ts";
import { databaseKey, tableKey, writeIdsKey } from "../model/names.ts";
import { AWAITING_STATUSES, isOfKind, isUnloggedDrop, type Row } from "../model/rows.ts";
import { columnsOf, isTransactional, samePartitionKeys } from "../model/table-traits.ts";
import { isUnalterable, movesWriteIds } from "../plan/fit.ts";
import { withinBytes } from "../plan/partitions.ts";
import { sourceKey } from "../rules/selection.ts";
import type { StateWriter } from "../state/rule-state.ts";
import { countDrop } from "./count-drop.ts";
import { markDirty } from "./execute.ts";
import { wakeDependents } from "./files/waits.ts";
import { awaitsNewMapping, hasChanged, readsOf } from "./needs.ts";
import { reconcile } from "./reconcile.ts";
import type { Visit } from "./visit.ts";

/** The table as the target has it, once what is within it may be written. */
interface Within {
  readonly table: Table;
  readonly engines: readonly string[] | undefined;
  readonly isEmpty: boolean;
}

/** Each takes a call of its own. */
const RIGHTS_PER_VISIT = 100;

function dueRows(
  { context, object: { db, table } }: Visit,
  kind: EntityKind,
  limit?: number,
): Promise<Row[]> {
  return context.state.read.findRows({ db, table, kinds: [kind], dueAt: context.clock.now() }, limit);
}

const dueRights = async (visit: Visit, kind: RightKind): Promise<Row[]> =>
  visit.context.rule.grants ? dueRows(visit, kind, RIGHTS_PER_VISIT) : [];

/** Once a table's `row` has changed, rows that were loaded since may be those of another table of this name. */
async function isOutdated(visit: Visit, row: Row): Promise<boolean> {
  const isSo = await hasChanged(visit.context.state.read, row);
  visit.again ||= isSo;
  return isSo;
}

/** The source's answer may show what is in a constraint's way, so the table's blocked ones are tried again after it. */
async function rereadAndRetry({ context, outcomes }: Visit, { db, table }: Table): Promise<void> {
  const { rule, ledger, isRestore } = context;
  const source = sourceKey(rule, tableKey({ db, table }));
  if (isRestore || !source) return;
  await ledger.requestReads([readKey("definition", source.db, source.table)]);
  // A drain reads nothing, and would leave the constraints pending.
  if (ledger.draining) return;
  const refused = { db, table, kinds: ["constraint"], statuses: ["blocked"] } as const;
  outcomes.afterwards((writer) => markDirty(writer, [refused], ledger.since()));
}

/** In this order, after the definition. `row` is the table's. */
const WITHIN_TABLE: Readonly<
  Record<ChildKind, (visit: Visit, within: Within, row: Row, partitions: readonly Row[]) => Promise<unknown>>
> = {
  partition: (visit, within, _, partitions) => reconcile(visit, "partition", partitions, within),
  async constraint(visit, { table }, row) {
    const { state, clock, structureLock } = visit.context;
    const filter = { db: table.db, table: table.table, kinds: ["constraint"], dueAt: clock.now() } as const;
    if ((await state.read.countRows(filter)) === 0) return;
    await structureLock.run(async () => {
      const rows = await state.read.findRows(filter);
      const [current] = await state.read.getRows([row.key]);
      if (current?.desired?.kind !== "table") return;
      // The rows may be meant for columns that the target does not have yet.
      if (current.version === row.version || sameJson(columnsOf(current.desired.table), columnsOf(table)))
        await reconcile(visit, "constraint", rows, { table: current.desired.table });
    });
    // Not under the lock, which other rules need too.
    if (visit.rereadsSource) await rereadAndRetry(visit, table);
  },
  async write_ids(visit, { table }, row) {
    if (!visit.atStart.some(({ key }) => key.kind === "write_ids")) return;
    const rows = await dueRows(visit, "write_ids");
    if (rows.length === 0 || (await isOutdated(visit, row))) return;
    await reconcile(visit, "write_ids", rows, { table });
  },
  async table_grant(visit, { table }, row) {
    const rows = await dueRights(visit, "table_grant");
    if (rows.length === 0) return;
    visit.foreseen = [];
    if (!(await isOutdated(visit, row))) await reconcile(visit, "table_grant", rows, { table });
  },
};

async function applyDefinition(visit: Visit, row: Row): Promise<Within | "unusable" | "postponed"> {
  if (row.status === "clean" && isOfKind("table", row.desired))
    return { table: row.desired.table, engines: row.desired.engines, isEmpty: false };
  const [item] = await reconcile(visit, "table", [row], { table: undefined });
  if (visit.outcomes.wasDue(row) && visit.outcomes.statusOf(row) === "postponed") return "postponed";
  // Its ids and partitions are those of the table that is still to come.
  const old = item?.unlanded && !item.unlanded.landed ? item.actual?.table : undefined;
  if (old && item?.desired && (isTransactional(item.desired.table) || isUnalterable(item.desired.table, old)))
    return "unusable";
  // The same where the old one could not be replaced: the new ids would show its uncommitted rows.
  const hasMoved = item?.desired && item.actual && movesWriteIds(item.desired.table, item.actual.table);
  if (hasMoved && visit.context.rule.writeIds !== "off") return "unusable";
  const isOurs = item?.owner === "us" || item?.owner === "creating";
  return isOurs && item.actual && item.desired && samePartitionKeys(item.actual.table, item.desired.table)
    ? { table: item.actual.table, engines: item.desired.engines, isEmpty: item.isNew === true }
    : "unusable";
}

/** What is within a table that cannot be written to goes with it, and so no longer waits for files of its own. */
async function leaveWaiting({ context }: Visit, writer: StateWriter, { key, since }: Row): Promise<void> {
  const children = { db: key.db, table: key.table, kinds: CHILD_KINDS };
  const statuses = ["dirty", "blocked", ...AWAITING_STATUSES] as const;
  await writer.markRows({ ...children, statuses }, { status: "waiting", since });
  if (context.rule.awaitFilesMs === null) return;
  await writer.replaceProblems("target", await writer.findKeys({ ...children, statuses: ["waiting"] }), []);
}

/** The definition, then one batch of partitions, the constraints, and the write ids. */
async function visitTable(visit: Visit, row: Row): Promise<void> {
  const { ledger, pace, tuning } = visit.context;
  const children = { db: row.key.db, table: row.key.table, kinds: CHILD_KINDS };
  const due = await dueRows(visit, "partition", pace.batchSize);
  visit.readsAtStart = await readsOf(visit.context, row.key);
  if (visit.readsAtStart.some(({ rename }) => rename !== undefined)) return;
  if (due.length > 0 && (await isOutdated(visit, row))) return;
  if (ledger.isAheadOfLog) return;
  const batch = withinBytes(due, tuning.partitionBatchBytes);
  if (row.status === "dirty") visit.foreseen = batch;
  const within = await applyDefinition(visit, row);
  if (within === "postponed") return;
  if (within === "unusable") return visit.outcomes.also((writer) => leaveWaiting(visit, writer, row));
  if (row.status !== "clean")
    visit.outcomes.also((writer) => markDirty(writer, [{ ...children, statuses: ["waiting"] }], row.since));
  visit.again ||= batch.length < due.length || due.length >= pace.batchSize;
  for (const apply of Object.values(WITHIN_TABLE)) await apply(visit, within, row, batch);
  wakeDependents(visit);
}

/** Does what can be done now for one object. What is postponed stays dirty, and is visited again. */
export async function visitObject(visit: Visit): Promise<void> {
  const { state, ledger, structureLock } = visit.context;
  const { object } = visit;
  const { kind } = object;
  if (await awaitsNewMapping(visit.context, object)) return;
  visit.atStart = await state.read.getRows([object, databaseKey(object.db), writeIdsKey(object)]);
  const row = visit.atStart.find(({ key }) => key.kind === kind);
  if (kind === "table" && row && !ledger.isAheadOfLog)
    return isUnloggedDrop(row) ? countDrop(visit, row) : visitTable(visit, row);
  const rightKind = kind === "role" ? "role_member" : "database_grant";
  const rights = kind === "role" || kind === "database" ? await dueRights(visit, rightKind) : [];
  const own = row && row.status !== "clean" ? [row] : [];
  if (ledger.isAheadOfLog || kind === "table" || isChildKind(kind) || own.length + rights.length === 0)
    return;
  const work = async (): Promise<void> => {
    await reconcile(visit, kind, own, { table: undefined });
    await reconcile(visit, rightKind, rights, { table: undefined });
  };
  // Rules share databases and roles.
  await (kind === "function" ? work() : structureLock.run(work));
}
