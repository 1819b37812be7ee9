/** The desired state of the target, and the bookkeeping around it. These are stored formats. */
import type {
  Constraint,
  Database,
  HiveFunction,
  Membership,
  ObjectGrant,
  Partition,
  Table,
  TableName,
} from "./entities.ts";
import type { HistoryProgress, Moment } from "./history.ts";
import { type EntityKey, type EntityKind, qualified } from "./names.ts";
import type { Cause } from "./problems.ts";
import type { ColumnStatistics } from "./statistics.ts";
import type { RuleTotals } from "./status.ts";
import type { Cursor, ReadKey, SnapshotReason } from "./stream-events.ts";
import type { Allocation, WriteIds, Writer } from "./write-ids.ts";

export interface Warning {
  readonly cause: Cause;
  readonly reason: string;
}

/** `isShared` is only in what a target has: it holds the same right from a further grantor. */
type Held<Right> = { readonly right: Right; readonly isShared?: true };

/** Where the source has the files. It is set only where the rule's mapping, read backwards, would not tell. */
type Placed = { readonly sourceFolder?: string };

/** The same for whole fields of the entity, so that its history has the source's own. */
type Mapped<Entity> = { readonly onSource?: Partial<Entity> };

interface Bodies {
  readonly database: Mapped<Database> & { readonly database: Database };
  readonly function: Mapped<HiveFunction> & { readonly function: HiveFunction };
  readonly table: Placed &
    Mapped<Table> & {
      readonly table: Table;
      readonly statistics: readonly ColumnStatistics[];
      readonly warnings: readonly Warning[];
      /** Those that events about its statistics, or its partitions', have named, and that are not read anyway. */
      readonly engines?: readonly string[];
    };
  readonly partition: Placed &
    Mapped<Partition> & {
      readonly partition: Partition;
      readonly statistics: readonly ColumnStatistics[];
    };
  readonly constraint: Mapped<Constraint> & { readonly constraint: Constraint };
  readonly write_ids: {
    readonly ids: WriteIds;
    /** The source's generation of Hive, and the `createTime` of its table. */
    readonly sourceHive: 2 | 3 | 4;
    readonly tableCreated: number;
    /** The source's newest transaction, as of the first read, the last compaction, or a poll that found it far ahead. */
    readonly sourceTransaction?: number;
    /** Those that the log has named, until a read shows their end. */
    readonly writers?: readonly Writer[];
    /** The last id that the source had given out, where Hive 4 has cut its list off below that. */
    readonly lastGiven?: number;
    /** The rule is promoted. Once these ids are laid out, the table is left to its users. */
    readonly final?: { readonly wereOpen: readonly number[] };
    /** Only in what a target has. */
    readonly allocation?: Allocation;
  };
  readonly role: { readonly role: string };
  readonly role_member: Held<Membership>;
  readonly database_grant: Held<ObjectGrant>;
  readonly table_grant: Held<ObjectGrant>;
}

/** An entity as the target should have it: names and locations are mapped. What the target has takes this shape too. */
export type Desired<K extends EntityKind = EntityKind> = { [P in K]: { readonly kind: P } & Bodies[P] }[K];

export const isOfKind = <K extends EntityKind>(
  kind: K,
  desired: Desired | null | undefined,
): desired is Desired & Desired<K> => desired?.kind === kind;

export type RowStatus =
  | "clean"
  /** To be compared with the target and applied. */
  | "dirty"
  /** Refused; tried again at `retryAt`. */
  | "blocked"
  /** Goes with its table or database, which is blocked, skipped or about to be dropped. */
  | "waiting"
  /** It needs files, and those are to be looked at now. */
  | "unlisted"
  /** Its files, or those of something that it needs, have not landed. Looked at again at `retryAt`. */
  | "deferred"
  /** The same, past the time limit of `-await_files`, so that its problem is a blocked one. */
  | "overdue"
  /** Suppressed by `-include` or `-exclude`. */
  | "skipped"
  /** A drop that the source did not log. It waits until all of its kind have been counted. */
  | "unconfirmed"
  /** Such a drop of a table, which the target has been seen to have. */
  | "counted"
  /** Such a drop, held back by `-max_drops`. */
  | "withheld";

export const UNLOGGED_DROP_STATUSES: readonly RowStatus[] = ["unconfirmed", "counted", "withheld"];
/** Those that count as backlog. */
export const PENDING_STATUSES: readonly RowStatus[] = ["dirty", "unlisted", "unconfirmed", "counted"];
/** Those that the applier has handed to the watcher of files. */
export const AWAITING_STATUSES: readonly RowStatus[] = ["unlisted", "deferred", "overdue"];
/** Those that come due at their `retryAt`. */
export const TIMED_STATUSES: readonly RowStatus[] = ["blocked", "deferred", "overdue"];
/** Those that get a visit once they are due. */
export const VISITED_STATUSES: readonly RowStatus[] = ["dirty", "blocked"];

export const isUnloggedDrop = ({ status }: { readonly status: RowStatus }): boolean =>
  UNLOGGED_DROP_STATUSES.includes(status);

/** A point in a rule's history: how many events it had projected, and when the change happened. */
export interface Since {
  readonly position: number;
  readonly time: number;
}

export const oldestOf = (all: readonly Since[]): Since =>
  all.reduce((oldest, each) => (each.position < oldest.position ? each : oldest));

/** Only under `-await_files` can a partition's new name be late. */
export type Successor = TableName & { readonly partition?: string };

export interface Row {
  /** Under the target's names. */
  readonly key: EntityKey;
  /** Null: the target should not have it. */
  readonly desired: Desired | null;
  /** Of a table or partition that is to go: the one that takes its place, and must be whole first. */
  readonly renamedTo?: Successor;
  readonly status: RowStatus;
  /** Grows with every change or mark, so that the applier can tell whether it applied the latest. */
  readonly version: number;
  /** The oldest change that is not applied. Meaningless on a clean row. */
  readonly since: Since;
  /** Refusals in a row. */
  readonly attempts: number;
  readonly retryAt: number | null;
  /** Since when the source has had it so. Absent if that is from before the history begins. */
  readonly changedAt?: Moment;
}

/** What a row was, under the source's names and locations, from one moment until just before another. */
export interface Version {
  readonly key: EntityKey;
  readonly desired: Desired;
  readonly from: Moment;
  readonly until: Moment;
}

/** Every given part must hold. */
export interface RowFilter {
  readonly kinds?: readonly EntityKind[];
  readonly db?: string;
  readonly table?: string;
  /** Only used together with the kind `constraint`, or with `db` and `table`. */
  readonly names?: readonly string[];
  /** See `parentOf`. */
  readonly parent?: string;
  readonly statuses?: readonly RowStatus[];
  /** Whether the row has a desired entity. */
  readonly present?: boolean;
  /** A timed status needs a `retryAt` at or before this time. Without `statuses`, only the visited ones match. */
  readonly dueAt?: number;
}

/** Materialized views can use many tables, so they are all indexed under this one parent. */
export const ANY_PARENT = "*";
/** The write ids that a commit or an abort can change are indexed under this one. */
export const OPEN_WRITES = "open";

/** The table that an entity depends on besides its own, as `db.table`. Rows are indexed by it. */
export function parentOf({ desired, renamedTo }: Pick<Row, "desired" | "renamedTo">): string | null {
  if (renamedTo) return renamedTo.partition === undefined ? qualified(renamedTo) : null;
  if (desired?.kind === "table") return desired.table.materialization ? ANY_PARENT : null;
  if (desired?.kind === "write_ids")
    return desired.writers || desired.ids.open.length > 0 ? OPEN_WRITES : null;
  const references = desired?.kind === "constraint" ? desired.constraint.references : undefined;
  return references ? qualified(references) : null;
}

/** A durable request to read something from the source again. */
export interface ReadRequest {
  readonly key: ReadKey;
  readonly since: Since;
  /** Part of a snapshot or a repair. Requests that an event raised go first. */
  readonly bulk: boolean;
  /** For the two names of a rename: neither is applied until it is read, and the old one is read last. */
  readonly rename?: "new" | "old";
  /** The last partition read, while pages remain. */
  readonly resumeAfter?: string;
  /** Raised again while its pages were being read, so it starts over once they are done. */
  readonly again?: Since;
  /** Set while the source refuses the read. */
  readonly retryAt?: number;
  /** Since when the rows lack what it is to bring. Read it through `unreadFrom`. */
  readonly unreadFrom?: Moment;
}

/** One rule's claim to a database, function or table name on a target, or to a table's write ids. */
export interface Claim {
  readonly key: EntityKey;
  readonly ruleId: number;
  /** `intended`: about to be created, or created without our having seen the answer. */
  readonly state: "intended" | "created" | "adopted";
  /** While intended: what was sent, to recognise it on the target. A grant or a member keeps it. Of write ids: as a promotion left them. */
  readonly intent?: Desired;
  /** What other creates sent, whose answers were lost too. */
  readonly otherIntents?: readonly Desired[];
  /** Of write ids: the rule has given out none above this. Promotion removes it. */
  readonly reach?: number;
}

export const intentsOf = (claim: Claim | undefined): Desired[] =>
  claim?.intent ? [claim.intent, ...(claim.otherIntents ?? [])] : [];

/** One call to the target, as far as it matters once its answer is lost. */
export interface SentWrite {
  readonly action: string;
  readonly keys: readonly EntityKey[];
  /** Of each key's row, as the write was made from it. */
  readonly versions?: readonly number[];
}

/** A visit's latest write, from just before it is sent until it is known to have ended. */
export interface OpenCall {
  readonly id: string;
  /** The visit's object. */
  readonly sender?: EntityKey;
  /** The write, and perhaps the one that will follow it. Format 1 has none, and names all in `keys`. */
  readonly writes?: readonly SentWrite[];
  /** What Hive may change along with it. */
  readonly keys: readonly EntityKey[];
  /** What a create sent, so that an object that turns up late is recognised. */
  readonly intent?: { readonly key: EntityKey; readonly desired: Desired };
  /** Set once the call is known to have gone unanswered: when to look at its entities again. */
  readonly recheckAt?: number;
  /** The oldest change that it could undo. While it has one, it counts as a row of the backlog. */
  readonly since?: Since;
  /** The second look is done, and `recheckAt` is for the last. */
  readonly lookedAgain?: boolean;
}

export interface SnapshotState {
  readonly reason: SnapshotReason;
  readonly startedAt: number;
  readonly startedAtPosition: number;
  readonly tablesTotal: number;
  readonly entitiesRead: number;
  /** The position at which the last read was projected. The snapshot ends when that much is applied. */
  readonly readAtPosition?: number;
}

/** How far a rule has come. Saved in one transaction with the rows. */
export interface Progress {
  /** The last stream revision projected. */
  readonly revision: number;
  /** How many events were projected. Unlike a revision, it goes on if the stream is lost or replaced. */
  readonly position: number;
  readonly cursor?: Cursor;
  /** Nothing is applied while the cursor is below this id, which reads have already seen. */
  readonly horizonEventId: number;
  readonly lastEventTime?: number;
  readonly snapshot?: SnapshotState;
  readonly snapshots: number;
  /** A snapshot that was asked for and has not started. */
  readonly snapshotDue?: SnapshotReason;
  /** From an edit of the rule until a snapshot has read everything again: rows may have the old mapping. */
  readonly remapping?: boolean;
  /** Each transactional table has a row for its write ids, or a read that will make one. Format 1 has none. */
  readonly hasWriteIds?: boolean;
  /** The rule that the rows were made for. */
  readonly ruleText?: string;
  /** The source's newest id at the last poll. */
  readonly sourceEventId?: number;
  readonly sourceUuid?: string;
  /** Why the source is not the one that the cursor belongs to. Only a resync clears it. */
  readonly sourceChanged?: string;
  /** The target's UUID, or its first address if it has none. */
  readonly targetId?: string;
  readonly comparedAt?: number;
  /** From a snapshot's start until a repair has looked for what the source lacks. It matters under `-prune`. */
  readonly pruneDue?: boolean;
  /** The same after a gap, with or without `-prune`: the rows no longer tell what the target was sent. */
  readonly repairDue?: boolean;
  /** What comparisons have found and nothing has shown to be gone. Without `objects`, they can be anywhere. */
  readonly differences?: {
    readonly count: number;
    readonly left: number;
    readonly objects?: readonly EntityKey[];
  };
  /** A promotion has run to its end, and no snapshot has begun since. */
  readonly promoted?: boolean;
  /** The condition selects nothing that the source has. */
  readonly matchesNothing?: boolean;
  readonly history?: HistoryProgress;
  readonly totals: RuleTotals;
}

export const anyToMend = (known: Progress["differences"]): boolean =>
  known !== undefined && known.count > known.left;
