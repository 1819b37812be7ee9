/** Whether something that an entity depends on is still coming. Then the entity stays dirty, and is not blocked. */
import { readKey } from "../../projections/projection.ts";
import type { TableName } from "../model/entities.ts";
import { type EntityKey, type EntityKind, tableKey } from "../model/names.ts";
import type { ReadRequest } from "../model/rows.ts";
import { sourceKey } from "../rules/selection.ts";
import type { ApplyContext } from "./visit.ts";

/** The requests, not refused, that will read a target table's definition from the source. */
export async function readsOf({ rule, state }: ApplyContext, table: TableName): Promise<ReadRequest[]> {
  const source = sourceKey(rule, tableKey(table));
  if (!source) return [];
  const keys = [readKey("table", source.db, source.table), readKey("definition", source.db, source.table)];
  return (await state.read.getReads(keys)).filter(({ retryAt }) => retryAt === undefined);
}

export async function isBeingRead(context: ApplyContext, table: TableName): Promise<boolean> {
  return (await readsOf(context, table)).some(({ resumeAfter, again }) => resumeAfter === undefined || again);
}

async function isBeingListed({ state }: ApplyContext, sourceDb: string): Promise<boolean> {
  // In the order in which work moves, so that it cannot slip between two of the questions.
  for (const listing of [readKey("catalog"), readKey("database", sourceDb)]) {
    if ((await state.read.getReads([listing])).some(({ retryAt }) => retryAt === undefined)) return true;
  }
  return false;
}

/** After an edit of the rule, an object's rows have the old mapping until it is read again. */
export async function awaitsNewMapping(context: ApplyContext, object: EntityKey): Promise<boolean> {
  const { progress, draining } = context.ledger;
  const source = sourceKey(context.rule, object);
  if (draining || !source || !progress.remapping) return false;
  if (progress.snapshotDue) return true;
  return (
    (await isBeingListed(context, source.db)) ||
    (object.kind === "table" && (await readsOf(context, object)).length > 0)
  );
}

/** Whether a table in scope has yet to be read or listed, or has dirty rows of these kinds. */
export async function isOnItsWay(
  context: ApplyContext,
  { db, table }: TableName,
  kinds: readonly EntityKind[],
): Promise<boolean> {
  const { rule, state } = context;
  const source = sourceKey(rule, tableKey({ db, table }));
  if (!source) return false;
  if ((await isBeingListed(context, source.db)) || (await isBeingRead(context, { db, table }))) return true;
  const dirty = await state.read.findRows({ db, table, kinds, statuses: ["dirty"] });
  // Two tables whose foreign keys point at each other must not wait for each other.
  return dirty.some(({ desired }) => desired?.kind !== "constraint" || !desired.constraint.references);
}

export async function askForDefinition({ rule, ledger }: ApplyContext, table: TableName): Promise<void> {
  const source = sourceKey(rule, tableKey(table));
  if (source) await ledger.requestRead(readKey("definition", source.db, source.table));
}
