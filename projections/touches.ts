/** Which rows an event's projection looks at, so that they are loaded beforehand, in bulk. Any other is an error. */

import type { Constraint, TableName } from "../src/model/entities.ts";
import {
  constraintKey,
  databaseKey,
  type EntityKey,
  functionKey,
  objectOf,
  partitionKey,
  roleKey,
  sameTable,
  tableKey,
  writeIdsKey,
} from "../src/model/names.ts";
import type { StreamEvent } from "../src/model/stream-events.ts";
import { type Selector, targetTable } from "../src/rules/selection.ts";
import { objectLosingGrants } from "./grants.ts";
import type { KnownRow } from "./projection.ts";
import { hasSideEffects } from "./table.ts";
import { isAboutWriteIds } from "./write-ids.ts";

function partitionNames({ data }: StreamEvent): string[] {
  return [
    ...("partitions" in data ? data.partitions.items.map(({ name }) => name) : []),
    ...("before" in data && data.before && "items" in data.before
      ? data.before.items.map(({ name }) => name)
      : []),
    ...("table" in data && "names" in data ? data.names : []),
    ...("gone" in data ? data.gone : []),
    ...("partition" in data && data.partition !== undefined ? [data.partition] : []),
  ];
}

export function touchedKeys(rule: Selector, event: StreamEvent): EntityKey[] {
  if (event.type === "RepairRequested") return event.data.entities.flatMap((each) => [each, objectOf(each)]);
  if (event.type === "DropsConfirmed") return [...event.data.entities];
  if (event.type === "RoleRead") return [roleKey(event.data.role)];
  const { data } = event;
  if (!("db" in data) || data.db === undefined) return [];
  const db = rule.mapping.targetDatabase(data.db);
  if (event.type === "DatabaseRead") {
    const names = [...event.data.functions.map(({ name }) => name), ...event.data.goneFunctions];
    return [databaseKey(db), ...names.map((name) => functionKey(db, name))];
  }
  if (!("table" in data) || data.table === undefined) return [databaseKey(db)];
  const table = { db, table: data.table };
  return [
    databaseKey(db),
    tableKey(table),
    ...(event.type === "TableAltered" ? [tableKey(targetTable(rule, event.data.before))] : []),
    ...(event.type === "TableRead" || isAboutWriteIds(event) ? [writeIdsKey(table)] : []),
    ...partitionNames(event).map((name) => partitionKey(table, name)),
    ...(event.type === "TableRead"
      ? event.data.constraints.map(({ name }) => constraintKey(table, name))
      : []),
  ];
}

/** The rows that can be found only by a search. Names are the target's. */
export interface Searches {
  readonly constraintsOf?: TableName;
  readonly grantsOf?: TableName;
  readonly foreignKeysTo?: TableName;
  /** Hive 4 drops a constraint's namesakes with it. These names, given the table's constraints and what points at it. */
  readonly namesakesOf?: (tied: readonly KnownRow[]) => string[];
  /** Their lists of tables follow a rename. */
  readonly materializedViews?: boolean;
}

const constraintNames = (rows: readonly KnownRow[]): string[] =>
  rows.flatMap(({ key }) => (key.kind === "constraint" ? key.name : []));

/** A read that is ahead of the log can find one gone before its parent's drop, which then no longer knows its name. */
const foreignKeysGone =
  (found: readonly Constraint[]) =>
  (rows: readonly KnownRow[]): string[] =>
    constraintNames(
      rows.filter(({ desired }) => desired?.kind === "constraint" && desired.constraint.references),
    ).filter((name) => !found.some((each) => each.name === name));

export function searchesFor(rule: Selector, event: StreamEvent): Searches | undefined {
  const losing = rule.grants && objectLosingGrants(event);
  const searches = searchesForObjects(rule, event);
  return losing ? { ...searches, grantsOf: targetTable(rule, losing) } : searches;
}

function searchesForObjects(rule: Selector, event: StreamEvent): Searches | undefined {
  switch (event.type) {
    case "TableRead":
      return {
        constraintsOf: targetTable(rule, event.data),
        namesakesOf: foreignKeysGone(event.data.constraints),
      };
    case "TableDropped": {
      const table = targetTable(rule, event.data);
      return { constraintsOf: table, foreignKeysTo: table, namesakesOf: constraintNames };
    }
    case "ConstraintDropped":
      return { foreignKeysTo: targetTable(rule, event.data), namesakesOf: () => [event.data.name] };
    case "TableAltered": {
      const { before, after } = event.data;
      if (!hasSideEffects(event.data)) return {};
      const table = targetTable(rule, before);
      if (sameTable(before, after)) return { foreignKeysTo: table };
      return { foreignKeysTo: table, constraintsOf: table, materializedViews: true };
    }
    default:
      return undefined;
  }
}
