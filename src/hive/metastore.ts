/**
 * A metastore as the rest of the service sees it: the default catalog, in the model's normal form, the same
 * on every Hive version. Every method rejects only with Refusal or NoAnswer, and has a deadline.
 */

import type {
  Constraint,
  Database,
  Grant,
  HiveFunction,
  Membership,
  ObjectGrant,
  Partition,
  Principal,
  Securable,
  Table,
  TableName,
} from "../model/entities.ts";
import type { ColumnStatistics } from "../model/statistics.ts";
import type { TransactionReader, TransactionWriter } from "./transactions.ts";

/** Hive 2.3, 3.1 or 4.x, told by the methods that the server has. */
export type Generation = 2 | 3 | 4;

export interface MetastoreInfo {
  readonly generation: Generation;
  /** For people only: 2.3 and 3.1 both call themselves 3.0. */
  readonly version: string;
  /** Identifies the backing database. Hive 2.3 has none. */
  readonly uuid?: string;
}

/** One row of the notification log, not yet decoded. */
export interface Notification {
  readonly eventId: number;
  /** Epoch seconds. */
  readonly eventTime: number;
  readonly eventType: string;
  readonly dbName?: string;
  readonly tableName?: string;
  readonly catName?: string;
  readonly message: string;
  readonly messageFormat?: string;
  /** Why the event could not be fetched. This then stands in for it, and tells nothing but its place. */
  readonly unread?: string;
}

export const EXCLUDED_PARAMETERS = "hive.metastore.notification.parameters.exclude.patterns";

export interface LogSettings {
  /** Which setting holds DbNotificationListener; `unknown` where the server will not say. */
  readonly listener: "transactional" | "plain" | "none" | "unknown";
  readonly ttlSeconds?: number;
  /** The setting that decides it, if that is not the usual one. */
  readonly ttlSetting?: string;
  /** The patterns of the parameters that the server leaves out of events, if it has any. */
  readonly excludedParameters?: string;
}

/** Where Hive 4 wants a new table. */
export interface Warehouse {
  /** The folder of managed tables. It may lack a scheme. */
  readonly managed: string;
  /** External tables have a folder of their own. */
  readonly hasExternal: boolean;
}

/**
 * Lists are in no fixed order. A missing name is left out, and a missing parent reads as an empty list. A filter
 * hook can shorten any list or batch of databases, tables or partitions, so none of those proves absence.
 */
export interface MetastoreReader extends TransactionReader {
  /** The configured servers, for messages. */
  readonly address: string;
  /** Asks the server each time. */
  describe(): Promise<MetastoreInfo>;
  /** Whether the server passes what it returns through a filter hook. */
  hasFilterHook(): Promise<boolean>;
  /** Hive 4. Undefined if the server does not tell, or does not check where tables lie. */
  getWarehouse(): Promise<Warehouse | undefined>;
  listDatabases(): Promise<string[]>;
  getDatabase(db: string): Promise<Database | undefined>;
  /** A short cut, which may leave out any of them: before Hive 4.2 it gives none. */
  getDatabases(names: readonly string[]): Promise<Database[]>;
  /** Of all databases. */
  listFunctions(): Promise<HiveFunction[]>;
  getFunction(db: string, name: string): Promise<HiveFunction | undefined>;
  listTables(db: string): Promise<string[]>;
  /** With `maxBytes`, a larger reply for several names is a BatchTooLarge. */
  getTables(db: string, names: readonly string[], maxBytes?: number): Promise<Table[]>;
  /** No filter hook sees this call. Undefined is the server's own "no such object". */
  getTable(table: TableName): Promise<Table | undefined>;
  /** Of all databases. */
  listMaterializedViews(): Promise<Table[]>;
  /** As they are stored, which need not be the `name` that their values give. The other calls take these. */
  listPartitionNames(table: TableName): Promise<string[]>;
  /** With those that a filter hook hides. */
  countPartitions(table: TableName): Promise<number>;
  /**
   * Partitions with equal layouts share one Layout object. `likelyAll` says that the table probably has no
   * others. It makes the read cheaper, and never changes the answer. With `maxBytes`, a larger reply for several
   * names is a BatchTooLarge.
   */
  getPartitions(
    table: Table,
    names: readonly string[],
    likelyAll?: boolean,
    maxBytes?: number,
  ): Promise<Partition[]>;
  /** The table's own constraints, its foreign keys included. */
  getConstraints(table: TableName): Promise<Constraint[]>;
  /** The foreign keys that point at a table, each with the table that owns it. */
  getReferrers(parent: TableName): Promise<{ table: TableName; constraint: Constraint }[]>;
  /** On the table and on its columns. */
  getGrants(table: TableName): Promise<Grant[]>;
  /** On all databases and on all that is in them, in one reply. Global grants are left out. */
  listGrants(): Promise<ObjectGrant[]>;
  /** One principal's, on just this and not on its parts. */
  getGrantsOn(place: Securable & Principal): Promise<ObjectGrant[]>;
  listRoles(): Promise<string[]>;
  /** Both give direct memberships only. */
  getMembers(role: string): Promise<Membership[]>;
  getMemberships(principal: Principal): Promise<Membership[]>;
  /** For the table's columns, and for `engines` beside the `usual` ones, TABLE_STATISTICS_ENGINES by default. */
  getTableStatistics(
    table: Table,
    engines?: readonly string[],
    usual?: readonly string[],
  ): Promise<ColumnStatistics[]>;
  /** By partition name, for the table's columns, and for PARTITION_STATISTICS_ENGINES and `engines`. */
  getPartitionStatistics(
    table: Table,
    names: readonly string[],
    engines?: readonly string[],
    maxBytes?: number,
  ): Promise<Map<string, ColumnStatistics[]>>;
}

/** Enough to see every event under one id, which Hive 2.3 can give to several. */
export const LEAST_PAGE_EVENTS = 4;

export interface NotificationLog {
  logSettings(): Promise<LogSettings>;
  /** The last id issued: 0 on a new log, and unchanged by expiry. */
  currentEventId(): Promise<number>;
  /** Up to `limit` events above `afterId`, ascending and unfiltered. Large ones make a page short: that is not the end. */
  nextEvents(afterId: number, limit: number): Promise<Notification[]>;
}

/**
 * No method can delete or move a file: drops keep the data, nothing renames, and alters never cascade.
 * Each asks the target to keep the statistics that it is sent. None is retried here.
 */
export interface MetastoreWriter extends TransactionWriter {
  /** Leaves out `managedLocationUri`, which Hive 4 refuses if the directory exists: an alter sets it. */
  createDatabase(database: Database): Promise<void>;
  alterDatabase(database: Database): Promise<void>;
  /** Never cascades. */
  dropDatabase(db: string): Promise<void>;
  createFunction(hiveFunction: HiveFunction): Promise<void>;
  /** Hive ignores changed resources. */
  alterFunction(hiveFunction: HiveFunction): Promise<void>;
  dropFunction(db: string, name: string): Promise<void>;
  /** `keys` are its primary key and foreign keys. One that points at the table itself can be added in no other way. */
  createTable(table: Table, keys?: readonly Constraint[]): Promise<void>;
  /** Accepts any change of column type. Also updates a materialized view's creation metadata. */
  alterTable(table: Table): Promise<void>;
  dropTable(table: TableName): Promise<void>;
  /** All or nothing: one that is there from the same grantor makes it fail. On what is missing, it may do nothing. */
  grant(on: TableName, grants: readonly Grant[]): Promise<void>;
  /** Fails if the right is not there. If it is there from several grantors, Hive takes any one of them. */
  revoke(grant: ObjectGrant): Promise<void>;
  /** The first two fail if they are repeated. No method drops a role. */
  createRole(role: string): Promise<void>;
  addMember(member: Membership): Promise<void>;
  dropMember(member: Membership): Promise<void>;
  /** All or nothing. Those that exist are left as they are, unless they come with a write id: that takes an alter. */
  addPartitions(table: Table, partitions: readonly Partition[]): Promise<void>;
  alterPartitions(table: Table, partitions: readonly Partition[]): Promise<void>;
  /** Those that are missing are ignored. */
  dropPartitions(table: TableName, names: readonly string[]): Promise<void>;
  addConstraint(table: TableName, constraint: Constraint): Promise<void>;
  dropConstraint(table: TableName, name: string): Promise<void>;
  /** Upserts per column. Hive adds the columns to COLUMN_STATS_ACCURATE. */
  setTableStatistics(table: Table, statistics: readonly ColumnStatistics[]): Promise<void>;
  setPartitionStatistics(
    table: Table,
    byName: ReadonlyMap<string, readonly ColumnStatistics[]>,
  ): Promise<void>;
  /** Of the table if `partition` is undefined. Absent statistics are ignored. */
  deleteStatistics(
    table: Table,
    partition: string | undefined,
    column: string,
    engine: string,
  ): Promise<void>;
}

/** The source's type has no writing method, so the compiler keeps writes away from it. */
export type SourceMetastore = MetastoreReader & NotificationLog;
export interface TargetMetastore extends MetastoreReader, MetastoreWriter {
  /**
   * A write may wait long for a connection, and the right to make it can lapse meanwhile. This writer calls
   * `assertMayWrite` just before each request goes out, and rejects with what that throws. It calls `onWritten`
   * for each that succeeds. A metastore whose writes take one request and never wait has no need of it.
   */
  guarded?(assertMayWrite: () => void, onWritten?: () => void): MetastoreWriter;
}
export type Metastore = SourceMetastore & TargetMetastore & { close(): Promise<void> };

/** The server answered, and said no; or its answer was beyond a stated limit. */
export class Refusal extends Error {
  override readonly name = "Refusal";
  /** Such as `AlreadyExistsException`, `MetaException` or `TApplicationException`. */
  readonly exception: string;

  constructor(exception: string, message: string) {
    super(`${exception}: ${message}`);
    this.exception = exception;
  }
}

/** Only for a caller that gave `maxBytes` and several names: it is to ask for fewer. */
export class BatchTooLarge extends Error {
  override readonly name = "BatchTooLarge";
}

/** No usable answer. The message names the address, the cause and the cure. */
export class NoAnswer extends Error {
  override readonly name = "NoAnswer";
  /** The request went out, so the call may have run, or may still be running. */
  readonly sent: boolean;

  constructor(message: string, options: ErrorOptions & { sent: boolean }) {
    super(message, options);
    this.sent = options.sent;
  }
}
