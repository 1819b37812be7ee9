/**
 * What a rule's stream holds. This is a stored format: add to it, and change nothing that is there.
 * Names and locations are the source's; the projections map them.
 */
import type {
  Constraint,
  Database,
  HiveFunction,
  Int64,
  Membership,
  ObjectGrant,
  Parameters,
  Table,
  TableName,
} from "./entities.ts";
import type { EntityKey, EntityKind } from "./names.ts";
import type { PartitionPack } from "./partition-pack.ts";
import type { ColumnStatistics } from "./statistics.ts";
import type { WriteIds, Writer } from "./write-ids.ts";

export const STREAM_FORMAT_VERSION = 1;

type Fact<Type extends string, Data> = { readonly type: Type; readonly data: Readonly<Data> };

/** One of Hive's notification events, decoded. */
export type HiveChange =
  /** Hive 2.3 logs the name alone. */
  | Fact<"DatabaseCreated", { db: string; database?: Database }>
  | Fact<"DatabaseAltered", { db: string; before: Database; after: Database }>
  | Fact<"DatabaseDropped", { db: string }>
  | Fact<"FunctionCreated", { db: string; function: HiveFunction }>
  | Fact<"FunctionDropped", { db: string; name: string }>
  | Fact<"TableCreated", TableName & { definition: Table }>
  /** Also a rename or a truncate. `db` and `table` are the name afterwards. */
  | Fact<"TableAltered", TableName & { before: Table; after: Table }>
  | Fact<"TableDropped", TableName>
  | Fact<"PartitionsAdded", TableName & { partitions: PartitionPack }>
  /** Also a rename, where `before` has another name. Hive 4's bulk alter logs no `before`. */
  | Fact<"PartitionsAltered", TableName & { partitions: PartitionPack; before?: PartitionPack }>
  | Fact<"PartitionsDropped", TableName & { names: readonly string[] }>
  /** Names the table that owns the constraints: for a foreign key the child, unlike Hive's envelope. */
  | Fact<"ConstraintsAdded", TableName & { constraints: readonly Constraint[] }>
  | Fact<"ConstraintDropped", TableName & { name: string }>
  /** Only the columns that were sent. Of a partition's new parameters, Hive may log COLUMN_STATS_ACCURATE alone. */
  | Fact<
      "StatisticsUpdated",
      TableName & {
        partition?: string;
        statistics: readonly ColumnStatistics[];
        parameters?: Parameters;
        writeId?: Int64;
      }
    >
  | Fact<"StatisticsDeleted", TableName & { partition?: string; column?: string }>
  | Fact<"WriteIdsAllocated", TableName & { writers: readonly Writer[] }>
  /** Hive names no table. The stream has one for each table that the transaction may have written to. */
  | Fact<"TransactionEnded", Partial<TableName> & { transaction: number; aborted: boolean }>
  | Fact<"CompactionCommitted", TableName & { transaction: number }>
  | Fact<"EventUndecodable", { db?: string; table?: string; hiveType: string; reason: string }>;

export type ReadKind =
  /** The list of databases. */
  | "catalog"
  /** A database, its functions and the list of its tables. */
  | "database"
  /** A database and its functions alone. */
  | "properties"
  /** A table with everything under it. */
  | "table"
  /** A table with its statistics and constraints, but no partitions. */
  | "definition"
  | "partition"
  /** The tables whose foreign keys point at a table. */
  | "referrers"
  | "write_ids";

/** Something to read from the source, under the source's names. Unused parts are empty. */
export interface ReadKey {
  readonly kind: ReadKind;
  readonly db: string;
  readonly table: string;
  readonly name: string;
}

/** Hive does not log every kind, but each has a read. Null means that the source has no such object. */
interface ReadOf {
  /** `goneFunctions` and `tables` also cover what the rule had stored and the source no longer lists. */
  database: Fact<
    "DatabaseRead",
    {
      db: string;
      database: Database | null;
      functions: readonly HiveFunction[];
      goneFunctions: readonly string[];
      tables: readonly string[];
    }
  >;
  function: ReadOf["database"];
  table: Fact<
    "TableRead",
    TableName & {
      definition: Table | null;
      statistics: readonly ColumnStatistics[];
      constraints: readonly Constraint[];
    }
  >;
  constraint: ReadOf["table"];
  partition: Fact<"PartitionsRead", TableName & { partitions: PartitionPack; gone: readonly string[] }>;
  write_ids: Fact<
    "WriteIdsRead",
    TableName & {
      ids: WriteIds | null;
      tableCreated?: number;
      sourceHive: 2 | 3 | 4;
      highestTransaction?: number;
      lastGiven?: number;
    }
  >;
  /** Only the news, of a database or one of its tables. The source has been asked for each of the `revoked`. */
  database_grant: Fact<
    "GrantsRead",
    { db: string; table?: string; granted: readonly ObjectGrant[]; revoked: readonly ObjectGrant[] }
  >;
  table_grant: ReadOf["database_grant"];
  /** The same of a role's members. An `unused` role is named by no grant, and has no member that the rule follows. */
  role: Fact<
    "RoleRead",
    { role: string; granted: readonly Membership[]; revoked: readonly Membership[]; unused?: true }
  >;
  role_member: ReadOf["role"];
}

/** With a plain `ReadOf[EntityKind]`, a missing kind would also fail in each file that takes an event. */
type OfEveryKind<Parts extends Record<EntityKind, unknown>> = Parts[keyof Parts];

/** What a read of the source returned. */
export type Observation =
  | OfEveryKind<ReadOf>
  | Fact<"DatabasesListed", { names: readonly string[] }>
  | Fact<"ReferrersListed", TableName & { referrers: readonly TableName[] }>;

export type SnapshotReason = "first" | "log_expired" | "resync" | "rule_edited" | "stream_gap";

/** An entity that a comparison found to differ, under the target's names. */
export interface DifferingKey extends EntityKey {
  /** `extra` is one that the rule may drop, and `foreign` an extra one that it may not. */
  readonly problem: "missing" | "different" | "extra" | "foreign";
}

/** What the replicator itself decided. */
export type Milestone =
  /** Also moves the stream's revision on, which fences out an earlier process. */
  | Fact<"RuleStarted", { rule: string }>
  | Fact<"SnapshotStarted", { reason: SnapshotReason; detail?: string }>
  | Fact<"SnapshotRead", { tables: number; entities: number }>
  /** The rule is promoted. */
  | Fact<"WriteIdsEnded", TableName & { spareIds: number }>
  | Fact<"RepairRequested", { entities: readonly DifferingKey[] }>
  /** Objects that are gone from the source with no event for it, and few enough to drop. The target's names. */
  | Fact<"DropsConfirmed", { entities: readonly EntityKey[] }>;

/** A place in the source's notification log. */
export interface Cursor {
  readonly eventId: number;
  /** Of the events seen under that id: Hive 2.3 can give one id twice, and a restored source reuses ids. */
  readonly fingerprints: readonly string[];
}

export interface EventMetadata {
  /** Hive's event id and type. */
  readonly hiveEventId?: number;
  readonly hiveEventType?: string;
  /** The source was set to leave some parameters of tables and partitions out of its events. */
  readonly partial?: true;
  /** When it happened on the source, or was read from it, in epoch milliseconds. */
  readonly sourceTime?: number;
  /** Where the log resumes after this event. Of one Hive event's several parts, only the last has it. */
  readonly cursor?: Cursor;
  /** The source's newest event id after a read: the observation may be that far ahead of the cursor. */
  readonly observedAtEventId?: number;
  /** The metastore that a snapshot is taken of. */
  readonly sourceUuid?: string;
  /** The request that an observation answers, and the last partition read if pages remain. */
  readonly answers?: ReadKey;
  readonly resumeAfter?: string;
}

export type StreamEvent = (HiveChange | Observation | Milestone) & { readonly metadata: EventMetadata };
export type EventOf<Type extends StreamEvent["type"]> = Extract<StreamEvent, { type: Type }>;
