/** When the history cannot vouch for the source, because a read is still to be made. */
import { type HistoryProgress, type Moment, momentOf, type Unread } from "../src/model/history.ts";
import { type Desired, isOfKind, type ReadRequest } from "../src/model/rows.ts";
import type { ReadKey, StreamEvent } from "../src/model/stream-events.ts";
import { type Change, readKey } from "./projection.ts";

/** The reads of a snapshot or repair mostly confirm the rows. One that is refused is lacking since it was asked for. */
export function unreadFrom({ unreadFrom, retryAt, since }: ReadRequest): Moment | undefined {
  return unreadFrom ?? (retryAt === undefined ? undefined : momentOf(since.time));
}

/** What the history must keep of a request that ends. Nothing, if its answer is dated back to the question. */
export function unreadUntil(request: ReadRequest, until: Moment): Unread[] {
  const from = unreadFrom(request);
  return from !== undefined && from < until ? [{ key: request.key, from, until }] : [];
}

/** The same for the snapshot that follows an edit. Until it has read all, nobody knows which rows are lacking. */
export function unreadAfterEdit(history: HistoryProgress | undefined, until: Moment): Unread[] {
  const from = history?.editedAt;
  return from !== undefined && from < until ? [{ key: readKey("catalog"), from, until }] : [];
}

/**
 * An event raises a read for what it does not tell. Those of a dropped table or a rename's old name only show what has
 * gone with it, such as another table's foreign key, which a restore is meant to bring back.
 */
export const lackingFrom = (
  { rename }: Change & { type: "read" },
  { type }: StreamEvent,
  loggedAt: Moment | undefined,
): Moment | undefined => (rename === "old" || type === "TableDropped" ? undefined : loggedAt);

/** A table that a read finds gets its row before its partitions. This read brings them. */
export function readOfArrival(
  event: StreamEvent,
  before: Desired | null | undefined,
  after: Desired | null,
): ReadKey | undefined {
  if (before || !isOfKind("table", after) || after.table.partitionKeys.length === 0) return undefined;
  return event.type === "TableRead" ? readKey("table", event.data.db, event.data.table) : undefined;
}
