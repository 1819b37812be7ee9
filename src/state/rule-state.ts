/** One rule's stored state. Calls reject with the Fault `store_unavailable` or `fenced`. */
import type { StoredSeen } from "../files/seen-files.ts";
import type { Awaited } from "../model/awaited.ts";
import type { TableName } from "../model/entities.ts";
import type { Drop, Restored, Unread } from "../model/history.ts";
import type { EntityKey } from "../model/names.ts";
import type { KeyedProblem } from "../model/problems.ts";
import type {
  Claim,
  Desired,
  OpenCall,
  Progress,
  ReadRequest,
  Row,
  RowFilter,
  RowStatus,
  Since,
  Version,
} from "../model/rows.ts";
import type { TargetAction } from "../model/status.ts";
import type { ReadKey } from "../model/stream-events.ts";

export type { RowFilter };

export interface RowWrite {
  readonly key: EntityKey;
  readonly desired: Desired | null;
  readonly renamedTo?: Row["renamedTo"];
  readonly status: "dirty" | "unconfirmed";
  readonly since: Since;
  /** Whoever writes a row again passes its own on, or the history would date it before all else. */
  readonly changedAt: Row["changedAt"];
  /** This transaction has seen that there is no such row, which saves looking again. */
  readonly isNew?: boolean;
}

/** The outcome of rows as the applier loaded them. */
export interface Settlement {
  readonly rows: readonly Pick<Row, "key" | "version">[];
  /** `gone` deletes the rows. `blocked` adds one to `attempts`, and the others reset it. */
  readonly status: Exclude<RowStatus, "dirty" | "unconfirmed" | "withheld"> | "gone";
  readonly retryAt?: number;
  /** A row whose version has moved on keeps its status, and its `since` moves up to this. */
  readonly loadedAt: Since;
}

/** `origin` keeps the fetcher's problems with an entity apart from the applier's. */
export type ProblemOrigin = "source" | "target";
export type StoredProblem = KeyedProblem;

/** What is stored with a row about the source's files. It goes when the row does. */
export interface RowSeen {
  readonly key: EntityKey;
  readonly seen: StoredSeen | undefined;
}

export interface RowAwaited {
  readonly key: EntityKey;
  readonly status: RowStatus;
  readonly awaited: Awaited | undefined;
}

export interface Backlog {
  /** Rows with PENDING_STATUSES and open calls with a `since`, and the least position and time among them. */
  readonly rows: number;
  readonly oldestRow: Since | undefined;
  /** The same for read requests without a `retryAt`. */
  readonly reads: number;
  readonly oldestRead: Since | undefined;
  /** How many of those requests are bulk. */
  readonly bulkReads: number;
  /** Problems, by severity. */
  readonly blocked: number;
  readonly deferred: number;
  readonly warnings: number;
  /** The least position among the deferred ones. */
  readonly oldestDeferred: Pick<Since, "position"> | undefined;
}

export interface StateReader {
  progress(): Promise<Progress | undefined>;
  backlog(): Promise<Backlog>;

  /** Those that exist, in any order. Partitions with equal layouts share one Layout object. */
  getRows(keys: readonly EntityKey[]): Promise<Row[]>;
  /** With a limit, the rows with the least `since.position`, and fewer once they hold many megabytes. */
  findRows(filter: RowFilter, limit?: number): Promise<Row[]>;
  findKeys(filter: RowFilter): Promise<EntityKey[]>;
  countRows(filter: RowFilter): Promise<number>;
  /**
   * The next objects (see `objectOf`) that have a row due at `now` or an unconfirmed table, in the store's own order, after
   * the object `after`. Only an empty page is the end. Its cost does not grow with the number of clean rows.
   * With `statuses`, only rows that have one of those count.
   */
  dueObjects(
    now: number,
    after: EntityKey | undefined,
    limit: number,
    statuses?: readonly RowStatus[],
  ): Promise<EntityKey[]>;

  /** Of the rows that exist, in any order. */
  getSeen(keys: readonly EntityKey[]): Promise<RowSeen[]>;
  getAwaited(keys: readonly EntityKey[]): Promise<RowAwaited[]>;

  getReads(keys: readonly ReadKey[]): Promise<ReadRequest[]>;
  /** Those with no `retryAt`, or one at or before `now`: live before bulk, then by `since.position`, then by key. */
  dueReads(now: number, limit: number): Promise<ReadRequest[]>;
  /** Those with an `unreadFrom` or a `retryAt`, in any order. The many of a snapshot have neither. */
  lackingReads(): Promise<ReadRequest[]>;

  /** Whichever rule has them. */
  getClaims(targetId: string, keys: readonly EntityKey[]): Promise<Claim[]>;
  /** This rule's, on any target. */
  ownClaimKeys(): Promise<EntityKey[]>;
  openCalls(): Promise<OpenCall[]>;
  /** By whichever rule. */
  getRestored(targetId: string, keys: readonly EntityKey[]): Promise<Restored[]>;
}

export interface StateWriter extends StateReader {
  saveProgress(progress: Progress): Promise<void>;

  /**
   * Inserts or replaces rows, at most one per key. As in `markRows`, the version grows by one, `retryAt` is
   * cleared, and a row that was pending, blocked or waiting keeps its `since` if that has the lesser position.
   */
  writeRows(rows: readonly RowWrite[]): Promise<void>;
  /** Gives the matching rows this status. With `remove`, it also clears what they desire, and voids what they await. */
  markRows(filter: RowFilter, mark: { status: RowStatus; since: Since; remove?: true }): Promise<void>;
  settleRows(settlement: Settlement): Promise<void>;
  /** Also deletes their problems of the origin `target`. */
  deleteRows(filter: RowFilter): Promise<void>;

  /** It changes no version, and passes over a row that does not exist. */
  putSeen(rows: readonly RowSeen[]): Promise<void>;
  putAwaited(rows: readonly Omit<RowAwaited, "status">[]): Promise<void>;

  putReads(requests: readonly ReadRequest[]): Promise<void>;
  deleteReads(keys: readonly ReadKey[]): Promise<void>;
  /** Deletes all requests, and all problems of the origin `source`. */
  clearReads(): Promise<void>;

  /**
   * Replaces these entities' problems. One with the same key and cause as before keeps its `since`, and an entity that
   * stays deferred keeps the lesser `position`.
   */
  replaceProblems(
    origin: ProblemOrigin,
    keys: readonly EntityKey[],
    problems: readonly StoredProblem[],
  ): Promise<void>;

  /** Takes or updates a claim for this rule. False, and no change, if another rule has claimed the name. */
  putClaim(targetId: string, claim: Omit<Claim, "ruleId">): Promise<boolean>;
  /** Gives up this rule's claims to these names, on any target. */
  deleteClaims(keys: readonly EntityKey[]): Promise<void>;

  putOpenCall(call: OpenCall): Promise<void>;
  deleteOpenCall(id: string): Promise<void>;
  addActions(actions: readonly TargetAction[]): Promise<void>;

  addVersions(versions: readonly Version[]): Promise<void>;
  addUnread(unread: readonly Unread[]): Promise<void>;
  addDrops(drops: readonly Drop[]): Promise<void>;
  /** Inserts or replaces, at most one per key. */
  putRestored(targetId: string, restored: readonly Restored[]): Promise<void>;
  /** What that restore has written is finished, but for what is within these objects. `forget` deletes it instead. */
  finishRestored(restoreId: string, how: { except: readonly EntityKey[]; forget: boolean }): Promise<void>;
  /** A page, in the store's own order, and without `unfinished`. */
  listRestored(targetId: string, after: EntityKey | undefined, limit: number): Promise<Restored[]>;
  deleteRestored(targetId: string, keys: readonly EntityKey[]): Promise<void>;
  deleteRestoredWithin(targetId: string, table: TableName): Promise<void>;
}

export interface RuleState {
  readonly ruleId: number;
  /** Sees only what is committed. Never use it inside `transaction`. */
  readonly read: StateReader;
  /** All or nothing, one at a time per rule, and only while this process has the rule's lease. `work` may run twice. */
  transaction<T>(work: (state: StateWriter) => Promise<T>): Promise<T>;
  /** Throws `fenced` unless this process is sure to have the rule's lease now. It does no I/O. */
  assertLeased(): void;
}

/** A rule's state, for those who only look. */
export type StoredRule = Pick<RuleState, "ruleId" | "read">;
