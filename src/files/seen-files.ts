/** What a rule last saw in the source's folders, so that it can tell what has landed when the source is dead. */
import { deflateRawSync, inflateRawSync } from "node:zlib";
import type { PackedListing } from "../model/awaited.ts";
import type { Partition, Table } from "../model/entities.ts";
import type { KeyMap } from "../model/key-map.ts";
import type { EntityKey } from "../model/names.ts";
import { folderOf } from "../model/table-traits.ts";
import { invalidOf, visible, type WriteIds } from "../model/write-ids.ts";
import { stampOfValue } from "../runtime/stamp.ts";
import type { Listing } from "./landed.ts";

export interface Seen {
  /** The source's. */
  readonly folder: string;
  readonly listing: Listing;
  readonly at: number;
  /** See `stampOf`. A row that has another by now may have other files. */
  readonly stamp: string;
}

/** Changes with each write that the metastore tells of. `entity` is mapped, and `ids` are those of its table. */
export function stampOf(entity: Table | Partition, ids?: WriteIds): string {
  const parameters = Object.entries(entity.parameters).sort(([a], [b]) => (a < b ? -1 : 1));
  const valid = ids && [visible(ids).high, invalidOf(visible(ids))];
  return stampOfValue([folderOf(entity), entity.createTime, parameters, valid]);
}

/** By the key of a table's or a partition's row. What was seen goes when the row does. */
export interface SeenFiles {
  /** Each listing is unpacked when it is read. */
  get(keys: readonly EntityKey[]): Promise<KeyMap<Seen>>;
  /** A row that does not exist is passed over. A listing that is too large leaves its row with none. */
  put(rows: readonly { readonly key: EntityKey; readonly seen: Seen }[]): Promise<void>;
}

/** A stored format. */
export type StoredSeen = Omit<Seen, "listing"> & { readonly files: PackedListing };

/** Fewer gain less from deflating than base64 costs. */
const FEWEST_DEFLATED = 8;
/** Of one row. Names with a random part take about 30 bytes each. */
export const MOST_PACKED_BYTES = 4 * 2 ** 20;

/** Undefined if it is too large to keep. */
export function packListing(listing: Listing): PackedListing | undefined {
  const pairs = [...listing].sort(([a], [b]) => (a < b ? -1 : 1));
  if (pairs.length < FEWEST_DEFLATED) return pairs;
  const packed = deflateRawSync(JSON.stringify(pairs)).toString("base64");
  return packed.length <= MOST_PACKED_BYTES ? packed : undefined;
}

export function unpackListing(packed: PackedListing): Listing {
  return new Map(
    typeof packed === "string"
      ? JSON.parse(inflateRawSync(Buffer.from(packed, "base64")).toString())
      : packed,
  );
}

export function packSeen({ listing, ...rest }: Seen): StoredSeen | undefined {
  const files = packListing(listing);
  return files === undefined ? undefined : { ...rest, files };
}

export function unpackSeen({ files, ...rest }: StoredSeen): Seen {
  let listing: Listing | undefined;
  return {
    ...rest,
    get listing() {
      listing ??= unpackListing(files);
      return listing;
    },
  };
}
