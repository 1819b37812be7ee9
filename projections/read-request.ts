/** The life of a request to read the source: raised, served in pages, and perhaps raised again meanwhile. */
import { databaseKey, type EntityKey, partitionKey, tableKey, writeIdsKey } from "../src/model/names.ts";
import { oldestOf, type ReadRequest } from "../src/model/rows.ts";
import type { ReadKey, ReadKind, StreamEvent } from "../src/model/stream-events.ts";
import { readKey } from "./projection.ts";

/** What to list as blocked while the source refuses a read. */
export function entityOfRead(key: ReadKey): EntityKey {
  if (key.table === "") return databaseKey(key.db || "*");
  if (key.kind === "write_ids") return writeIdsKey(key);
  return key.kind === "partition" ? partitionKey(key, key.name) : tableKey(key);
}

const ONE_ENTITY: readonly (readonly ReadKind[])[] = [
  ["database", "properties"],
  ["table", "definition", "referrers"],
];

/** The other reads that are listed under the same entity. */
export function readsBeside(key: ReadKey): ReadKey[] {
  const kinds = ONE_ENTITY.find((each) => each.includes(key.kind)) ?? [];
  return kinds.filter((kind) => kind !== key.kind).map((kind) => ({ ...key, kind }));
}

export function raiseRead(existing: ReadRequest | undefined, raised: ReadRequest): ReadRequest {
  if (!existing) return raised;
  const merged = {
    ...existing,
    since: oldestOf([existing.since, raised.since]),
    bulk: existing.bulk && raised.bulk,
    rename: raised.rename ?? existing.rename,
    unreadFrom: existing.unreadFrom ?? raised.unreadFrom,
  };
  // A refused one is due again at once: the cause may have gone.
  if (existing.retryAt !== undefined)
    return { ...raised, since: merged.since, rename: merged.rename, retryAt: 0 };
  if (existing.resumeAfter === undefined) return merged;
  // Starting over at once would let a table that keeps changing never be read to its end.
  return { ...merged, again: oldestOf([existing.again ?? raised.since, raised.since]) };
}

/** What is left of a request after an answer; undefined when it is done. */
export function answerRead(request: ReadRequest, resumeAfter: string | undefined): ReadRequest | undefined {
  if (resumeAfter !== undefined) return { ...request, resumeAfter, retryAt: undefined };
  return (
    request.again && { key: request.key, since: request.again, bulk: request.bulk, rename: request.rename }
  );
}

/** The request that an observation is made for. Of a table with partitions, only the last of those answers it. */
export function questionOf({ type, data, metadata }: StreamEvent): ReadKey | undefined {
  return metadata.answers ?? (type === "TableRead" ? readKey("table", data.db, data.table) : undefined);
}

/** The requests that an observation answers. One read of named partitions answers a request for each. */
export function answeredBy(event: StreamEvent): ReadKey[] {
  const { answers } = event.metadata;
  if (answers?.kind !== "partition" || event.type !== "PartitionsRead") return answers ? [answers] : [];
  const names = [...event.data.partitions.items.map(({ name }) => name), ...event.data.gone];
  return names.map((name) => ({ ...answers, name }));
}
