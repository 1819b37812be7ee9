/** Files have landed when the target has the source's, by name and length. Nothing else proves it. */
import { isScratch } from "./scratch.ts";
import { type Limits, type Storage, StorageFailure, type StoredFile } from "./storage.ts";

/** Lengths by path. */
export type Listing = ReadonlyMap<string, number>;

export type Landing =
  | { readonly state: "landed" }
  | { readonly state: "missing"; readonly count: number; readonly first: StoredFile }
  | { readonly state: "unchecked"; readonly reason: string };

/** The paths of one listing. This is about 300,000 files. */
const MOST_BYTES = 32 * 2 ** 20;
const BYTES_PER_FILE = 48;
/** An empty one is how a transactional table says that it was overwritten with no rows. */
const BASE_FOLDER = /^(?:.*\/)?base_\d+(?:_v\d+)?\//;

const baseOf = (path: string): string | undefined => BASE_FOLDER.exec(path)?.[0];

export const isBaseFolder = (path: string): boolean => baseOf(path) === path;

/** Throws StorageFailure. */
export async function hasFiles(storage: Storage, folder: string, limits?: Limits): Promise<boolean> {
  for await (const _ of storage.list(folder, limits)) return true;
  return false;
}

/** Without scratch files, but for those that `keeps` wants. An empty base folder counts as a file. Throws StorageFailure. */
export async function listingOf(
  storage: Storage,
  folder: string,
  limits?: Limits,
  keeps?: (path: string) => boolean,
): Promise<Listing> {
  const listing = new Map<string, number>();
  let bytes = 0;
  let hasBase = false;
  for await (const { path, length } of storage.list(folder, { ...limits, withFolders: true })) {
    const isFolder = path.endsWith("/");
    if ((isFolder && !isBaseFolder(path)) || (isScratch(path) && !keeps?.(path))) continue;
    hasBase ||= isFolder;
    listing.set(path, isFolder ? 0 : length);
    bytes += path.length + BYTES_PER_FILE;
    if (bytes > MOST_BYTES)
      throw new StorageFailure(
        "too_large",
        `${folder} has more than ${listing.size} files, which is too many to check. Compact it, or compare it with your copier.`,
      );
  }
  for (const path of hasBase ? listing.keys() : []) {
    const base = baseOf(path);
    if (base !== undefined && base !== path) listing.delete(base);
  }
  return listing;
}

export function landingOf(source: Listing, target: Listing): Landing {
  let first: StoredFile | undefined;
  let count = 0;
  for (const [path, length] of source) {
    if (target.get(path) === length) continue;
    count++;
    if (!first || path < first.path) first = { path, length };
  }
  return first ? { state: "missing", count, first } : { state: "landed" };
}
