/** Finds the copies whose deletions could take the last files of a table or partition. */
import { type Copy, includerAmong } from "../files/copy/copies.ts";
import { isBaseFolder } from "../files/landed.ts";
import { isScratch } from "../files/scratch.ts";
import { type Limits, type Storage, StorageFailure } from "../files/storage.ts";
import { isRelocated } from "../rules/iceberg-pointer.ts";
import { mapConcurrently } from "../runtime/batches.ts";

export const LISTINGS_AT_ONCE = 16;

/** Why a copy must not delete: a folder in it is empty on the source only, or a storage would not tell. */
export type Risk = { readonly emptied: string } | { readonly failure: string };

export interface OnlyCopies {
  readonly atRisk: ReadonlyMap<Copy, Risk>;
  /** Those of which nothing is known, since no storage covers their source. */
  readonly unguarded: readonly Copy[];
}

export const NO_ONLY_COPIES: OnlyCopies = { atRisk: new Map(), unguarded: [] };

/** An empty base folder on the source counts, since it shows that the table was emptied on purpose. */
async function hasData(storage: Storage, folder: string, limits: Limits): Promise<boolean> {
  for await (const { path } of storage.list(folder, { ...limits, withFolders: limits.ofSource })) {
    if (isScratch(path) || isRelocated(`/${path}`)) continue;
    if (!path.endsWith("/") || isBaseFolder(path)) return true;
  }
  return false;
}

async function riskIn(storage: Storage, folder: Copy, signal?: AbortSignal): Promise<Risk | undefined> {
  try {
    if (await hasData(storage, folder.source, { signal, ofSource: true })) return undefined;
    return (await hasData(storage, folder.target, { signal })) ? { emptied: folder.source } : undefined;
  } catch (error) {
    if (!(error instanceof StorageFailure)) throw error;
    return { failure: error.message };
  }
}

/** `folders` are those of tables and partitions. One copy can include many, and one of them is enough to put it at risk. */
export async function findOnlyCopies(
  copies: readonly Copy[],
  folders: readonly Copy[],
  storage: Storage,
  { signal, onChecked }: { signal?: AbortSignal; onChecked(count: number): void },
): Promise<OnlyCopies> {
  const includerOf = includerAmong(copies);
  const atRisk = new Map<Copy, Risk>();
  const unguarded = new Set<Copy>();
  let count = 0;
  await mapConcurrently(folders, LISTINGS_AT_ONCE, async (folder) => {
    const copy = includerOf(folder);
    if (!copy || atRisk.has(copy)) return;
    if (!storage.covers(folder.source)) {
      unguarded.add(copy);
      return;
    }
    const risk = await riskIn(storage, folder, signal);
    if (risk && !atRisk.has(copy)) atRisk.set(copy, risk);
    onChecked(++count);
  });
  return { atRisk, unguarded: [...unguarded].filter((copy) => !atRisk.has(copy)) };
}
