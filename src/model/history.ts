/** A rule's past, under the source's names and locations. These are stored formats. */
import type { TableName } from "./entities.ts";
import type { EntityKey } from "./names.ts";
import type { ReadKey } from "./stream-events.ts";

/** Epoch microseconds. Hive's times are whole seconds, so the last digits only keep its events apart. */
export type Moment = number;

export const momentOf = (timeMs: number): Moment => Math.floor(timeMs) * 1000;
export const timeOf = (moment: Moment): number => Math.floor(moment / 1000);

/** The part of a rule's progress that dates its rows. */
export interface HistoryProgress {
  /** From when the rows have been whole. Absent until the first snapshot is read. */
  readonly from?: Moment;
  /** Of the latest change. It never goes back, so any moment cuts the log in two. */
  readonly latest: Moment;
  /** After edits of the rule, until all is read again: rows changed up to `until` were mapped by that text. */
  readonly formerRules?: readonly { readonly text: string; readonly until: Moment }[];
  /** For just as long: the moment of the first such edit. What it released or added may have no rows yet. */
  readonly editedAt?: Moment;
}

/** A database, table, function or constraint that the source lost at one moment, or some partitions of a table. */
export interface Drop {
  /** For partitions, that of the first. */
  readonly key: EntityKey;
  readonly at: Moment;
  /** When it, or anything within it, had last changed. */
  readonly changedAt: Moment;
  /** How many went. Of a table it is absent, if the source did not log the drop. */
  readonly partitions?: number;
  readonly renamedTo?: TableName;
  /** Hive deletes the files of such a table, and of its partitions, with them. */
  readonly ownsFiles?: true;
}

/** A time in which the rows lacked what this read was to bring, so that the history does too. */
export interface Unread {
  readonly key: ReadKey;
  readonly from: Moment;
  readonly until: Moment;
}

/** That a restore wrote an entity to a metastore, or found it there when the source no longer had it. */
export interface Restored {
  /** Under that metastore's names. */
  readonly key: EntityKey;
  readonly at: Moment;
  /** When the restore began, in epoch milliseconds. */
  readonly time: number;
  /** It covers all that is within the table. */
  readonly isWhole?: true;
  /** The restore that is writing it, or was cut short. Another may finish the work. */
  readonly unfinished?: string;
}
