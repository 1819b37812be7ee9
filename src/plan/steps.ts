/** A step is one planned write to the target, as plain data. */

import type {
  Constraint,
  Database,
  Grant,
  HiveFunction,
  Membership,
  ObjectGrant,
  Partition,
  Table,
  TableName,
} from "../model/entities.ts";
import type { EntityKey } from "../model/names.ts";
import type { Desired, RowFilter, Successor } from "../model/rows.ts";
import type { ColumnStatistics } from "../model/statistics.ts";
import type { Move } from "./write-id-moves.ts";

type OfTable<Action, Rest = unknown> = { action: Action; table: Table } & Rest;

/** The actions have SSM's names, less their `hms-`. */
type Call =
  | { action: "create-db" | "alter-db" | "drop-db"; database: Database }
  | { action: "create-function" | "alter-function"; function: HiveFunction }
  | { action: "drop-function" | "drop-partition" }
  | { action: "drop-table"; renamedTo?: TableName; isTransactional?: boolean }
  | { action: "alter-write-ids"; moves: readonly Move[]; tableCreated: number }
  | { action: "copy-table-grants"; to: TableName; grants: readonly Grant[] }
  | { action: "create-role"; role: string }
  | { action: "create-role-member" | "drop-role-member"; member: Membership }
  | { action: "create-grant" | "drop-grant"; grant: ObjectGrant }
  | OfTable<"create-table", { keys: readonly Constraint[] }>
  | OfTable<"alter-table", { columnsLost?: readonly string[] }>
  | OfTable<"create-partition" | "alter-partition", { partition: Partition }>
  | OfTable<`alter-${"table" | "partition"}-column-stats`, { statistics: readonly ColumnStatistics[] }>
  | OfTable<`drop-${"table" | "partition"}-column-stats`, { column: string; engine: string }>
  | { action: "create-constraint" | "drop-constraint"; constraint: Constraint };

/** What must hold before a step is sent. `admit` says what follows if it does not. */
export type Need =
  /** The database or table that the entity is within. */
  | { readonly what: "parent" }
  /** The tables and functions of a database are dropped before it. */
  | { readonly what: "contents" }
  | { readonly what: "definition" }
  /** A renamed table's definition, partitions and write ids. Its constraints come later, since the old copy has their names. */
  | { readonly what: "successor"; readonly table: Successor }
  | { readonly what: "role"; readonly role: string }
  | { readonly what: "partition"; readonly name: string }
  | { readonly what: "used table"; readonly table: TableName }
  | { readonly what: "referenced key"; readonly references: NonNullable<Constraint["references"]> }
  /** Hive 3 and older allow a constraint's name once per metastore, and Hive 4 would drop the new one with the old. */
  | { readonly what: "free name"; readonly name: string };

export type Step = Readonly<Call> & {
  readonly key: EntityKey;
  /** For the log of actions. */
  readonly detail?: string;
  /** What the create of an object sends. The rule claims the name with it first. */
  readonly intent?: Desired;
  readonly needs?: readonly Need[];
  /** Rows that Hive's side effects make untrue. They are marked dirty before the call, in case of a crash. */
  readonly spoils?: readonly RowFilter[];
  /** The same, marked once the call has succeeded. */
  readonly spoilsAfter?: readonly RowFilter[];
  /** The target stores it just as it is sent, so it is not read back. */
  readonly isExact?: boolean;
  /** It does a bounded part of the work, and the next visit goes on. */
  readonly isPartial?: boolean;
  /** The write ids that it builds on or replaces. The rule claims those first, and each further one just before it takes it. */
  readonly reach?: number;
  /** A drop that a create of the same name follows. */
  readonly makesRoom?: boolean;
};

/** Drops, creates, alters, then statistics. A foreign key is dropped before other constraints, and created after. */
export function rankOf(step: Step): number {
  // It may have been renamed, and its new name is to arrive first.
  if (step.action === "drop-partition" && !step.makesRoom) return 20;
  const verb = ["drop", "create", "alter"].findIndex((each) => step.action.startsWith(each));
  const isLate =
    "constraint" in step && Boolean(step.constraint.references) === (step.action !== "drop-constraint");
  return (writesStatistics(step) ? 10 : 0) + 2 * verb + Number(isLate);
}

/** Whether one call can carry it together with others of its rank. */
export const isBatched = ({ key, action }: Step): boolean =>
  key.kind === "partition" && action !== "drop-partition-column-stats";

/** A drop or a change of columns takes other tables' constraints along, and a view keeps its tables from being dropped. */
export const reachesOtherTables = (step: Step): boolean =>
  step.action === "drop-table" ||
  "columnsLost" in step ||
  (step.needs?.some(({ what }) => what === "used table") ?? false);

export const writesStatistics = ({ action }: Step): boolean => action.endsWith("-column-stats");
