/** What the planner knows of each kind of entity. */

import type { Table } from "../model/entities.ts";
import { diffPlain, diffStored, type StatisticsDifference, sameJson } from "../model/equality.ts";
import { CHILD_KINDS, CONTENT_KINDS, type EntityKind } from "../model/kinds.ts";
import { qualified, sameTable, tableKey } from "../model/names.ts";
import { AWAITING_STATUSES, type RowFilter } from "../model/rows.ts";
import { columnsOf, isKey, isTransactional } from "../model/table-traits.ts";
import { sourceKey } from "../rules/selection.ts";
import type { Capabilities } from "./capabilities.ts";
import * as fit from "./fit.ts";
import type { Entity, Kind } from "./kind.ts";
import { belongsTo, isStoredAsSent } from "./partitions.ts";
import { ACCESS_PLANNERS } from "./rights.ts";
import type { Need } from "./steps.ts";
import { writeIds } from "./write-ids.ts";

/** Of every create of a function or table. */
const needs: readonly Need[] = [{ what: "parent" }];

/** Only a drop gets rid of these on a target that deletes no statistics of a transactional table. */
const hasStuckStatistics = ({ toDelete }: StatisticsDifference, table: Table, can: Capabilities): boolean =>
  toDelete.length > 0 && !can.deletesTransactionalStatistics && isTransactional(table);

/** A retry that is refused again must not raise the same work each time. */
function spoiling({ row }: Entity<"table">, filters: readonly RowFilter[]) {
  const statuses = ["clean", "blocked", "skipped", "waiting", ...AWAITING_STATUSES] as const;
  const spoils = filters.map((filter) => ({ ...filter, statuses }));
  return row?.status === "blocked" ? { spoilsAfter: spoils } : { spoils };
}

/** A materialized view needs the tables that it does not use yet. */
function newlyUsed(view: Table, actual?: Table): Need[] {
  const had = actual?.materialization?.tablesUsed ?? [];
  return (view.materialization?.tablesUsed ?? [])
    .filter((used) => !had.some((each) => sameTable(each, used)))
    .map((used) => ({ what: "used table", table: used }));
}

const IN_DATABASE: readonly EntityKind[] = [...CONTENT_KINDS, "database_grant"];

const database: Kind<"database"> = {
  // An alter sets what a create leaves out.
  rounds: 2,
  fit(desired, actual, { can }) {
    const { value, warnings } = fit.fitDatabase(desired.database, actual?.database, can);
    return { value: { ...desired, database: value }, warnings };
  },
  diff: (wanted, actual) => diffPlain(wanted.database, actual.database),
  create({ key }, intent) {
    // Whatever was applied in it is gone.
    const spoils = [
      { db: key.db, kinds: IN_DATABASE, statuses: ["clean", "blocked", "skipped", ...AWAITING_STATUSES] },
    ] as const;
    return { action: "create-db", key, database: intent.database, intent, spoils };
  },
  alter: ({ key }, { database }) => ({ action: "alter-db", key, database }),
  drop: (key, { database }) => ({ action: "drop-db", key, database, needs: [{ what: "contents" }] }),
  unblocks: ({ db }) => ({ db, kinds: IN_DATABASE }),
};

const hiveFunction: Kind<"function"> = {
  rounds: 1,
  fit: (desired, actual) => ({
    value: { ...desired, function: fit.fitOwner(desired.function, actual?.function) },
    warnings: [],
  }),
  diff: (wanted, actual) => diffPlain(wanted.function, actual.function),
  // An alter ignores a function's resources.
  needsReplacing: ({ fields }) => fields.some(({ field }) => field.startsWith("resources")),
  create: ({ key }, intent) => ({ action: "create-function", key, function: intent.function, intent, needs }),
  alter: ({ key }, wanted) => ({ action: "alter-function", key, function: wanted.function }),
  drop: (key) => ({ action: "drop-function", key }),
};

const table: Kind<"table"> = {
  // Writing statistics changes the table's parameters, and altering its columns changes its statistics.
  rounds: 4,
  fit(desired, actual, { can, rule }) {
    const definition = fit.fitTable(desired.table, actual?.table, can, fit.carriesWriteId({ rule, can }));
    const statistics = fit.fitStatistics(desired.statistics, desired.table, can);
    return {
      value: { ...desired, table: definition.value, statistics: statistics.value },
      warnings: [
        // Format 1 stored this one in the row.
        ...desired.warnings.filter(({ cause }) => cause !== "transactional"),
        ...fit.withoutWriteIds(desired.table, rule, can),
        ...definition.warnings,
        ...statistics.warnings,
      ],
    };
  },
  diff: (wanted, actual) => diffStored(wanted.table, actual.table),
  needsReplacing({ wanted, actual, statistics }, { can, rule }) {
    // At another place it is another table's files, of which the ids that it has would show uncommitted ones.
    const hasMoved =
      rule.writeIds !== "off" && can.holdsWriteIds && fit.movesWriteIds(wanted.table, actual.table);
    const mayReplace = rule.operations.has("DROP") && rule.operations.has("CREATE");
    return (
      fit.isUnalterable(wanted.table, actual.table) ||
      (mayReplace && (hasMoved || hasStuckStatistics(statistics, actual.table, can)))
    );
  },
  create(entity, wanted) {
    const [{ key, row }, { table }] = [entity, wanted];
    // Nothing is applied under a table before its own row has been.
    const children = isFirstTry(row) ? [] : [{ db: key.db, table: key.table, kinds: CHILD_KINDS }];
    return {
      action: "create-table",
      key,
      table,
      keys: [],
      intent: { ...wanted, statistics: [], warnings: [] },
      needs: [...needs, ...newlyUsed(table)],
      ...spoiling(entity, [...children, { parent: qualified(key), kinds: ["constraint"] }]),
    };
  },
  alter(entity, { table }, actual) {
    const { key } = entity;
    const [before, after] = [actual.table, table].map((each) => [...columnsOf(each), ...each.partitionKeys]);
    const columnsLost = before
      ?.filter(({ name, type }) => !after?.some((each) => each.name === name && each.type === type))
      .map(({ name }) => name);
    // Hive deletes the partitions' statistics of a column that is removed or retyped.
    const kinds = columnsLost?.length ? CHILD_KINDS : (["constraint"] as const);
    const used = newlyUsed(table, actual.table);
    const step = { action: "alter-table", key, table, ...(used.length > 0 && { needs: used }) } as const;
    if (sameJson(before, after)) return step;
    return { ...step, columnsLost, ...spoiling(entity, [{ db: key.db, table: key.table, kinds }]) };
  },
  drop(key, actual, row) {
    const renamedTo = row?.renamedTo;
    return {
      action: "drop-table",
      key,
      isTransactional: isTransactional(actual.table),
      ...(renamedTo && { renamedTo, needs: [{ what: "successor", table: renamedTo }] }),
    };
  },
};

export const isFirstTry = (row: Entity["row"]): boolean => row?.version === 1 && row.status === "dirty";

const partition: Kind<"partition"> = {
  // An add with statistics, then an alter for the parameters that those changed.
  rounds: 3,
  fit(desired, actual, { table, can, rule }) {
    if (!belongsTo(table, desired.partition)) return { value: undefined, warnings: [] };
    const partition = fit.fitPartition(
      desired.partition,
      actual?.partition,
      can,
      fit.carriesWriteId({ rule, can }),
    );
    const statistics = fit.fitStatistics(desired.statistics, table, can).value;
    return { value: { kind: "partition", partition, statistics }, warnings: [] };
  },
  diff: (wanted, actual) => diffStored(wanted.partition, actual.partition),
  needsReplacing: ({ statistics }, { table, can }) => hasStuckStatistics(statistics, table, can),
  create({ key, row }, { partition }, { table, can, rule }) {
    const isExact = isStoredAsSent(partition, can);
    const step = { action: "create-partition", key, table, partition, isExact } as const;
    if (!rule.grants || isFirstTry(row)) return step;
    // If it was there before, its grants went with it.
    return {
      ...step,
      spoils: [{ db: key.db, table: key.table, kinds: ["table_grant"], statuses: ["clean"] }],
    };
  },
  alter: ({ key }, { partition }, _, { table }) => ({ action: "alter-partition", key, table, partition }),
  drop: (key) => ({ action: "drop-partition", key }),
};

const constraint: Kind<"constraint"> = {
  rounds: 1,
  fit(desired, actual, at) {
    const unfit = fit.whyConstraintCannotFit(desired.constraint, at.table, at);
    if (unfit) return { value: actual, warnings: [unfit] };
    const { references } = desired.constraint;
    const isOutside = references && !sourceKey(at.rule, tableKey(references));
    return { value: desired, warnings: isOutside ? [fit.foreignKeyOutOfScope(references)] : [] };
  },
  diff: (wanted, actual) => diffPlain(wanted.constraint, actual.constraint),
  create({ key }, { constraint }) {
    const { name, kind, references } = constraint;
    const needs: Need[] = [{ what: "definition" }, { what: "free name", name }];
    if (references) needs.push({ what: "referenced key", references });
    return { action: "create-constraint", key, constraint, detail: kind, needs };
  },
  drop: (key, { constraint }) => ({ action: "drop-constraint", key, constraint }),
  unblocks: (key, { constraint }) => (isKey(constraint) ? { parent: qualified(key) } : undefined),
};

export const PLANNERS: { readonly [K in EntityKind]: Kind<K> } = {
  database,
  function: hiveFunction,
  table,
  partition,
  constraint,
  write_ids: writeIds,
  ...ACCESS_PLANNERS,
};
