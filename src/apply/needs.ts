/** Looks up whether what a step needs is there, or still coming. `admit` decides what follows. */

import { readKey } from "../../projections/projection.ts";
import type { MetastoreReader } from "../hive/metastore.ts";
import type { Constraint, TableName } from "../model/entities.ts";
import { sameJson } from "../model/equality.ts";
import { CONTENT_KINDS, KINDS } from "../model/kinds.ts";
import {
  databaseKey,
  type EntityKey,
  type EntityKind,
  partitionKey,
  roleKey,
  sameTable,
  tableKey,
} from "../model/names.ts";
import { isOfKind, PENDING_STATUSES, type ReadRequest, type Row, type RowFilter } from "../model/rows.ts";
import { isKey } from "../model/table-traits.ts";
import type { Unmet } from "../plan/admit.ts";
import type { Need } from "../plan/steps.ts";
import { sourceKey } from "../rules/selection.ts";
import type { StateReader } from "../state/rule-state.ts";
import { markDirty } from "./execute.ts";
import { stateOfSuccessor } from "./successor.ts";
import type { ApplyContext, Visit } from "./visit.ts";

/** The requests, not refused, that will read a target table's definition from the source. */
export async function readsOf({ rule, state }: ApplyContext, table: TableName): Promise<ReadRequest[]> {
  const source = sourceKey(rule, tableKey(table));
  if (!source) return [];
  const keys = [readKey("table", source.db, source.table), readKey("definition", source.db, source.table)];
  return (await state.read.getReads(keys)).filter(({ retryAt }) => retryAt === undefined);
}

/** Since it was loaded. */
export async function hasChanged(state: StateReader, { key, version }: Row): Promise<boolean> {
  return (await state.getRows([key]))[0]?.version !== version;
}

const awaitsDefinition = ({ resumeAfter, again }: ReadRequest): boolean =>
  resumeAfter === undefined || again !== undefined;

async function isBeingRead(context: ApplyContext, table: TableName): Promise<boolean> {
  return (await readsOf(context, table)).some(awaitsDefinition);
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
  // A drain applies them as they are, unless it must look for their files, which only the mapping can find.
  if ((draining && context.rule.awaitFilesMs === null) || !source || !progress.remapping) return false;
  if (progress.snapshotDue) return true;
  return (
    (await isBeingListed(context, source.db)) ||
    (object.kind === "table" && (await readsOf(context, object)).length > 0)
  );
}

/** Two tables whose foreign keys point at each other must not wait for each other. */
const isWaitedFor = ({ desired }: Row): boolean =>
  desired?.kind !== "constraint" || !desired.constraint.references;

/** Whether a table in scope has yet to be read or listed, or has dirty rows of these kinds. */
async function isOnItsWay(
  context: ApplyContext,
  { db, table }: TableName,
  kinds: readonly EntityKind[],
): Promise<boolean> {
  const { rule, state } = context;
  const source = sourceKey(rule, tableKey({ db, table }));
  if (!source) return false;
  if ((await isBeingListed(context, source.db)) || (await isBeingRead(context, { db, table }))) return true;
  return (await state.read.findRows({ db, table, kinds, statuses: ["dirty"] })).some(isWaitedFor);
}

export async function hasReferencedKey(
  metastore: MetastoreReader,
  references: NonNullable<Constraint["references"]>,
): Promise<boolean> {
  const wanted = [...references.columns].sort();
  const constraints = await metastore.getConstraints({ db: references.db, table: references.table });
  return constraints.some((each) => isKey(each) && sameJson([...each.columns].sort(), wanted));
}

/** Looks on the target for the database or table that a row is within. */
export async function findParent(visit: Visit, row: Row): Promise<Unmet | undefined> {
  const { key, since } = row;
  const { target, state } = visit.context;
  const { within } = KINDS[key.kind];
  if (within === "catalog" || within === "role") return undefined;
  const parentKey = within === "table" ? tableKey(key) : databaseKey(key.db);
  const [parent] = await state.read.getRows([parentKey]);
  if (await (within === "table" ? target.getTable(parentKey) : target.getDatabase(key.db))) return undefined;
  const isWanted = parent?.status === "clean" || (parent?.status === "dirty" && parent.desired !== null);
  const coming = within === "table" || isWanted;
  if (parent?.status === "clean") {
    // Someone dropped it on the target.
    const filter = { kinds: [within], db: key.db, table: parentKey.table, statuses: ["clean"] } as const;
    await state.transaction((writer) => markDirty(writer, [filter], since));
  }
  if (coming) visit.needs = parentKey;
  return { need: { what: "parent" }, is: coming ? "coming" : "stuck" };
}

/** Undefined where the need holds. */
type Outlook = Unmet["is"] | undefined;

const tableOf = ({ db, table }: TableName): TableName => ({ db, table });

/** Whether such a row waits for files, within the time limit. */
async function awaiting({ rule, state }: ApplyContext, filter: RowFilter): Promise<Outlook> {
  if (rule.awaitFilesMs === null) return undefined;
  const rows = await state.read.findRows({ ...filter, statuses: ["unlisted", "deferred"] });
  return rows.some(isWaitedFor) ? "deferred" : undefined;
}

/** Of another table that still has a constraint of this name, and is about to lose it. */
async function namesakeOf({ state, target }: ApplyContext, own: TableName, name: string): Promise<Outlook> {
  const { read } = state;
  for (const other of await read.findRows({ kinds: ["constraint"], names: [name], present: false })) {
    if (sameTable(other.key, own)) continue;
    const [table] = other.status === "dirty" ? [other] : await read.getRows([tableKey(other.key)]);
    if (table?.status !== "dirty" && table?.status !== "unlisted" && table?.status !== "deferred") continue;
    const stored = await target.getConstraints({ db: other.key.db, table: other.key.table });
    if (stored.some((each) => each.name === name)) return table.status === "dirty" ? "coming" : "deferred";
  }
  return undefined;
}

async function lookUp(visit: Visit, row: Row, need: Need): Promise<Outlook> {
  const { context, outcomes } = visit;
  const { key } = row;
  switch (need.what) {
    case "parent": {
      // One that was applied is taken for granted, since asking would cost each table a round trip.
      const parent = visit.atStart.find((each) => each.key.kind === KINDS[key.kind].within);
      return parent?.status === "clean" ? undefined : (await findParent(visit, row))?.is;
    }
    case "contents": {
      const contents = { db: key.db, kinds: CONTENT_KINDS };
      const pending = await context.state.read.countRows({ ...contents, statuses: PENDING_STATUSES });
      return pending > 0 ? "coming" : awaiting(context, contents);
    }
    case "definition":
      // An answer that has come during the visit may not be in the rows that it has loaded.
      return visit.readsAtStart.some(awaitsDefinition) || (await isBeingRead(context, key))
        ? "coming"
        : undefined;
    case "successor": {
      const state = await stateOfSuccessor(context, key, need.table);
      if (state !== "whole") return state;
      // The new name may be gone only because it was renamed in turn, since this row was loaded.
      return (await hasChanged(context.state.read, row)) ? "coming" : undefined;
    }
    case "role": {
      const [role] = await context.state.read.getRows([roleKey(need.role)]);
      if (role?.status !== "dirty") return undefined;
      visit.needs = role.key;
      return "coming";
    }
    case "partition": {
      // In the order in which work moves, so that it cannot slip between the two questions.
      if ((await readsOf(context, key)).length > 0) return "coming";
      const [partition] = await context.state.read.getRows([partitionKey(key, need.name)]);
      if (partition?.status === "dirty") return "coming";
      return awaiting(context, { ...tableOf(key), kinds: ["partition"], names: [need.name] });
    }
    case "free name":
      return namesakeOf(context, key, need.name);
    case "used table":
      // The view may have been dropped to make way while it waited for its turn.
      if (await hasChanged(context.state.read, row)) return "coming";
      if ((await context.target.getTables(need.table.db, [need.table.table])).length > 0) return undefined;
      if ((await isOnItsWay(context, need.table, ["table"])) || (await isBeingRead(context, key)))
        return "coming";
      return awaiting(context, { ...tableOf(need.table), kinds: ["table"] });
    case "referenced key": {
      const { references } = need;
      const isOwn = sameTable(references, key);
      // Asked first, so that the key cannot arrive between the two questions.
      const coming = isOwn
        ? outcomes
            .rowsThatAre("postponed", "deferred")
            .some(({ desired }) => isOfKind("constraint", desired) && isKey(desired.constraint))
        : await isOnItsWay(context, references, ["table", "constraint"]);
      if (await hasReferencedKey(context.target, references)) return undefined;
      const waits = isOwn && outcomes.rowsThatAre("deferred").some(({ key }) => key.kind === "constraint");
      if (coming) return waits ? "deferred" : "coming";
      if (await awaiting(context, { ...tableOf(references), kinds: ["table", "constraint"] }))
        return "deferred";
      // The source may have hidden this key along with its parent's, unseen.
      if (row.attempts === 0 && sourceKey(context.rule, tableKey(references))) visit.rereadsSource = true;
      return "stuck";
    }
  }
}

export async function firstUnmet(visit: Visit, row: Row, needs: readonly Need[]): Promise<Unmet | undefined> {
  for (const need of needs) {
    const is = await lookUp(visit, row, need);
    if (is) return { need, is };
  }
  return undefined;
}
