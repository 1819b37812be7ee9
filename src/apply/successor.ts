/** Whether the new name of a renamed table or partition is whole on the target, so that the old copy can go. */
import { readKey } from "../../projections/projection.ts";
import { WITH_COUNTER } from "../../projections/write-ids.ts";
import type { TableName } from "../model/entities.ts";
import { type EntityKey, partitionKey, tableKey, writeIdsKey } from "../model/names.ts";
import { AWAITING_STATUSES, type ReadRequest, type RowStatus, type Successor } from "../model/rows.ts";
import { showsMore } from "../model/write-ids.ts";
import type { Unmet } from "../plan/admit.ts";
import { sourceKey } from "../rules/selection.ts";
import type { ApplyContext } from "./visit.ts";

type State = "whole" | Unmet["is"];

const SUCCESSOR_READS = [
  ["table", ""],
  ["write_ids", WITH_COUNTER],
] as const;
const MOST_RENAMES = 32;

/** A table that is being written to always has something that waits. Only what the old copy has counts. */
async function lacksOldRows(
  { state, target }: ApplyContext,
  old: TableName,
  table: TableName,
  statuses: readonly RowStatus[],
): Promise<boolean> {
  const keys = await state.read.findKeys({ ...table, kinds: ["partition"], present: true, statuses });
  const names = new Set(keys.length > 0 ? await target.listPartitionNames(old) : []);
  if (keys.some(({ name }) => names.has(name))) return true;
  const [row] = await state.read.getAwaited([writeIdsKey(table)]);
  if (!row || !statuses.includes(row.status)) return false;
  const [had, has] = await target.getWriteIds([old, table]);
  return had !== undefined && (has === undefined || showsMore(had, has));
}

async function stateOfTable(context: ApplyContext, old: TableName, table: TableName): Promise<State> {
  const { rule, state } = context;
  const source = sourceKey(rule, tableKey(table));
  // In the order in which work moves, so that it cannot slip between two of the questions.
  const reads: ReadRequest[] = [];
  for (const [kind, name] of source ? SUCCESSOR_READS : [])
    reads.push(...(await state.read.getReads([readKey(kind, source?.db, source?.table, name)])));
  const [row] = await state.read.getRows([tableKey(table)]);
  if (!row?.desired) return "whole";
  const has = async (status: RowStatus): Promise<boolean> => {
    const within = {
      ...table,
      kinds: ["partition", "write_ids"],
      present: true,
      statuses: [status],
    } as const;
    return row.status === status || (await state.read.findRows(within, 1)).length > 0;
  };
  if (reads.some(({ retryAt }) => retryAt === undefined) || (await has("dirty"))) return "coming";
  if (rule.awaitFilesMs !== null) {
    const lacks = async (statuses: readonly RowStatus[]): Promise<boolean> =>
      statuses.includes(row.status) || lacksOldRows(context, old, table, statuses);
    if (await lacks(AWAITING_STATUSES)) return (await lacks(["overdue"])) ? "stuck" : "deferred";
    // The watcher moves rows the other way.
    if (await has("dirty")) return "coming";
  }
  const isLeftOut = row.status === "skipped" && !rule.operations.has("CREATE");
  return reads.length > 0 || isLeftOut || (await has("blocked")) ? "stuck" : "whole";
}

/** It never stays dirty for its new name, or such rows could fill every batch before that has its turn. */
async function stateOfPartition({ rule, state }: ApplyContext, first: Successor): Promise<State> {
  let successor: Successor | undefined = first;
  for (let renames = 0; successor?.partition !== undefined && renames < MOST_RENAMES; renames++) {
    const key: EntityKey = partitionKey(successor, successor.partition);
    const [row] = await state.read.getRows([key]);
    successor = row?.renamedTo;
    if (!row?.desired) continue;
    const isLeftOut = row.status === "skipped" && !rule.operations.has("CREATE");
    if (row.status === "blocked" || row.status === "overdue" || isLeftOut) return "stuck";
    return row.status === "clean" || row.status === "skipped" ? "whole" : "deferred";
  }
  return "whole";
}

/** One that the source has dropped since is not waited for. */
export function stateOfSuccessor(
  context: ApplyContext,
  { db, table }: TableName,
  successor: Successor,
): Promise<State> {
  return successor.partition === undefined
    ? stateOfTable(context, { db, table }, successor)
    : stateOfPartition(context, successor);
}
