import type { Table, TableName } from "../src/model/entities.ts";
import { sameJson } from "../src/model/equality.ts";
import { constraintKey, type EntityKey, sameTable, tableKey } from "../src/model/names.ts";
import type { Desired } from "../src/model/rows.ts";
import { type ColumnStatistics, mergeStatistics } from "../src/model/statistics.ts";
import type { EventOf } from "../src/model/stream-events.ts";
import { columnsOf, isTransactional, samePartitionKeys } from "../src/model/table-traits.ts";
import { selectsTable, targetTable } from "../src/rules/selection.ts";
import { constraintsRead } from "./constraint.ts";
import { needDatabase } from "./database.ts";
import { desireTable } from "./desire.ts";
import { type Change, type Known, knownTable, put, putIfChanged, read, readRelated } from "./projection.ts";
import { afterTableRead, needWriteIds } from "./write-ids.ts";

const keyOf = (known: Known, table: TableName): EntityKey => tableKey(targetTable(known.rule, table));
const clear = (known: Known, table: TableName): Change => ({
  type: "clear",
  table: targetTable(known.rule, table),
});

function desire(
  known: Known,
  source: Table,
  statistics: readonly ColumnStatistics[],
  formerName: TableName = source,
): Desired {
  return desireTable(known.rule, source, statistics, knownTable(known, formerName)?.engines);
}

/** An event holds no statistics, so those that are known stay. So does their write id, unless it names one. */
function putTable(known: Known, table: Table, formerName?: TableName): Change[] {
  const before = knownTable(known, table);
  const writeId = table.writeId ?? before?.table.writeId;
  const desired = desire(known, { ...table, writeId }, before?.statistics ?? [], formerName);
  return [put(keyOf(known, table), desired), ...needDatabase(known, table.db)];
}

/** The copies under its former names, which may still be waiting for it, go the same way. */
function removeTable(known: Known, table: TableName, successor?: TableName): Change[] {
  if (!selectsTable(known.rule, table)) return [];
  const target = successor && targetTable(known.rule, successor);
  const renamedTo = target ? { db: target.db, table: target.table } : null;
  const former = known.related.filter((row) => row.renamedTo);
  const keys = [keyOf(known, table), ...former.map(({ key }) => key)];
  return [
    ...keys.map((key): Change => ({ type: "put", key, desired: null, renamedTo })),
    clear(known, table),
  ];
}

/** Whether Hive may have changed partitions, statistics or constraints too, with no event for them. */
export function hasSideEffects({ before, after }: EventOf<"TableAltered">["data"]): boolean {
  return (
    !sameTable(before, after) ||
    !sameJson(columnsOf(before), columnsOf(after)) ||
    !sameJson(before.partitionKeys, after.partitionKeys)
  );
}

export function tableCreated({ definition }: EventOf<"TableCreated">["data"], known: Known): Change[] {
  // A drop that was not logged leaves the children's rows in place until it is confirmed.
  const wasDropped = known.row(keyOf(known, definition))?.desired === null;
  return [
    ...(wasDropped ? [clear(known, definition)] : []),
    ...putTable(known, definition),
    ...needWriteIds(definition, known),
  ];
}

export function tableDropped(table: EventOf<"TableDropped">["data"], known: Known): Change[] {
  return [...removeTable(known, table), ...readRelated(known)];
}

/** A rename is a create and then a drop, which can move no directory. */
function tableRenamed({ before, after }: EventOf<"TableAltered">["data"], known: Known): Change[] {
  if (!selectsTable(known.rule, after)) return removeTable(known, before);
  const arrival: Change[] = [...putTable(known, after, before), { ...read("table", after), rename: "new" }];
  if (!selectsTable(known.rule, before)) return arrival;
  const departure: Change[] = [
    ...removeTable(known, before, after),
    { ...read("table", before), rename: "old" },
  ];
  // If it is dropped before it is read, these names tell which namesakes Hive has dropped with it.
  const constraints = known.constraints.flatMap(({ key, desired }) =>
    desired ? [put(constraintKey(targetTable(known.rule, after), key.name), desired)] : [],
  );
  return [...departure, ...arrival, ...constraints];
}

export function tableAltered(data: EventOf<"TableAltered">["data"], known: Known): Change[] {
  const { before, after } = data;
  if (!sameTable(before, after)) return [...tableRenamed(data, known), ...readRelated(known)];
  if (!selectsTable(known.rule, after)) return readRelated(known);
  if (!knownTable(known, after)) return [read("table", after), ...readRelated(known)];
  const writeIds = isTransactional(before) ? [] : needWriteIds(after, known);
  if (!hasSideEffects(data)) return [...putTable(known, after), ...writeIds];
  return [...putTable(known, after), read("table", after), ...readRelated(known)];
}

export function tableRead({ data, metadata }: EventOf<"TableRead">, known: Known): Change[] {
  const key = keyOf(known, data);
  const { definition } = data;
  if (!definition) return putIfChanged(known, key, null);
  const previous = knownTable(known, data)?.table;
  const partitionsUnknown = !previous || !samePartitionKeys(previous, definition);
  return [
    ...putIfChanged(known, key, desire(known, definition, mergeStatistics([], data.statistics))),
    ...constraintsRead(definition, data.constraints, known),
    ...readRelated(known),
    ...afterTableRead(definition, known),
    ...needDatabase(known, data.db),
    ...(partitionsUnknown && metadata.answers?.kind === "definition" ? [read("table", data)] : []),
  ];
}
