/** Small model objects in normal form, which a real metastore stores as they are. Override any field. */
import type {
  Column,
  Constraint,
  Database,
  HiveFunction,
  Layout,
  Partition,
  Table,
  TableName,
} from "../../src/model/entities.ts";
import { partitionName } from "../../src/model/names.ts";
import type { ColumnStatistics } from "../../src/model/statistics.ts";

export const WAREHOUSE = "hdfs://adh1/apps/hive/warehouse";
/** Hive adds this parameter when it is missing, so the builders set it. */
export const DDL_TIME = { transient_lastDdlTime: "1700000000" };

/** `columns("id:int", "name")`: the type is `string` unless given. */
export function columns(...specs: string[]): Column[] {
  return specs.map((spec) => {
    const [name = "", ...type] = spec.split(":");
    return { name, type: type.join(":") || "string" };
  });
}

export function aDatabase(name: string, overrides: Partial<Database> = {}): Database {
  return {
    name,
    locationUri: `${WAREHOUSE}/${name}.db`,
    parameters: {},
    ownerName: "alice",
    ownerType: 1,
    ...overrides,
  };
}

export function aLayout(overrides: Partial<Layout> = {}): Layout {
  return {
    columns: columns("id:int", "name"),
    inputFormat: "org.apache.hadoop.mapred.TextInputFormat",
    outputFormat: "org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat",
    compressed: false,
    numBuckets: -1,
    serde: { serializationLib: "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe", parameters: {} },
    bucketColumns: [],
    sortColumns: [],
    parameters: {},
    storedAsSubDirectories: false,
    ...overrides,
  };
}

/** An external table (id int, name string). `parameters` are added to the usual ones. */
export function aTable(db: string, table: string, overrides: Partial<Table> = {}): Table {
  const tableType = overrides.tableType ?? "EXTERNAL_TABLE";
  const external: Record<string, string> = tableType === "EXTERNAL_TABLE" ? { EXTERNAL: "TRUE" } : {};
  return {
    db,
    table,
    tableType,
    owner: "alice",
    ownerType: 1,
    createTime: 0,
    lastAccessTime: 0,
    retention: 0,
    location: `${WAREHOUSE}/${db}.db/${table}`,
    layout: aLayout(),
    partitionKeys: [],
    rewriteEnabled: false,
    ...overrides,
    parameters: { ...external, ...DDL_TIME, ...overrides.parameters },
  };
}

/** The same, partitioned by `day`. */
export function aPartitionedTable(db: string, table: string, overrides: Partial<Table> = {}): Table {
  return aTable(db, table, { partitionKeys: columns("day"), ...overrides });
}

export function aView(db: string, table: string, overrides: Partial<Table> = {}): Table {
  return aTable(db, table, {
    tableType: "VIRTUAL_VIEW",
    location: undefined,
    layout: aLayout({ serde: { parameters: {} } }),
    viewOriginalText: "select 1, 'a'",
    viewExpandedText: "select 1 as `id`, 'a' as `name`",
    ...overrides,
  });
}

/** Makes `table` a materialized view of `used`. */
export function aMaterializedView(table: Table, used: Table): Table {
  const materialization = { tablesUsed: [{ db: used.db, table: used.table }] };
  return { ...table, tableType: "MATERIALIZED_VIEW", materialization };
}

/** Under the table's location, with the table's layout. `parameters` are added to the usual ones. */
export function aPartition(
  table: Table,
  value: string | readonly string[],
  overrides: Partial<Partition> = {},
): Partition {
  const values = typeof value === "string" ? [value] : value;
  const name = partitionName(table.partitionKeys, values);
  return {
    name,
    values,
    createTime: 0,
    lastAccessTime: 0,
    location: table.location && `${table.location}/${name}`,
    layout: table.layout,
    ...overrides,
    parameters: { ...DDL_TIME, ...overrides.parameters },
  };
}

export function aFunction(db: string, name: string, overrides: Partial<HiveFunction> = {}): HiveFunction {
  return {
    db,
    name,
    className: "com.example.Udf",
    ownerName: "alice",
    ownerType: 1,
    functionType: 1,
    resources: [],
    ...overrides,
  };
}

/** A primary key on `id`, unless overridden. */
export function aConstraint(name: string, overrides: Partial<Constraint> = {}): Constraint {
  return {
    name,
    kind: "primaryKey",
    columns: ["id"],
    enable: false,
    validate: false,
    rely: true,
    ...overrides,
  };
}

export function aForeignKey(
  name: string,
  { db, table }: TableName,
  ownColumns: readonly string[] = ["id"],
  parentColumns: readonly string[] = ownColumns,
): Constraint {
  return aConstraint(name, {
    kind: "foreignKey",
    columns: ownColumns,
    references: { db, table, columns: parentColumns, updateRule: 0, deleteRule: 0 },
  });
}

/** For an `int` column whose values run from 1 to `highValue`. */
export function longStatistics(
  column: string,
  highValue: number | string = 100,
  overrides: Partial<ColumnStatistics> = {},
): ColumnStatistics {
  const longStats = { lowValue: "1", highValue: String(highValue), numNulls: "0", numDVs: "10" };
  return { engine: "hive", column, type: "int", data: { longStats }, ...overrides };
}

export function stringStatistics(
  column: string,
  maxColLen = 20,
  overrides: Partial<ColumnStatistics> = {},
): ColumnStatistics {
  const stringStats = { maxColLen: String(maxColLen), avgColLen: 7.5, numNulls: "0", numDVs: "10" };
  return { engine: "hive", column, type: "string", data: { stringStats }, ...overrides };
}
