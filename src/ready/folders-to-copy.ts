/** Finds the folders that a copier must bring over for a rule's scope. */
import { type Copy, copyOf, fewest, includes, type NoCopy, sharingTargets } from "../files/copy/copies.ts";
import { keptApart } from "../files/kept-apart.ts";
import { type Listing, landingOf, listingOf } from "../files/landed.ts";
import { isWithin, placeOf } from "../files/place.ts";
import { type Storage, StorageFailure } from "../files/storage.ts";
import { blame } from "../hive/faults.ts";
import type { MetastoreReader } from "../hive/metastore.ts";
import type { Table } from "../model/entities.ts";
import { foldersOf } from "../model/folders.ts";
import { qualified } from "../model/names.ts";
import { withoutSecrets } from "../model/secrets.ts";
import { folderOf, isIceberg, relocatedPattern } from "../rules/iceberg-pointer.ts";
import type { Rule } from "../rules/rule.ts";
import { selectsObject } from "../rules/selection.ts";
import { groupBy, mapConcurrently } from "../runtime/batches.ts";
import { findOnlyCopies, LISTINGS_AT_ONCE, NO_ONLY_COPIES, type OnlyCopies } from "./only-copies.ts";
import { scopeFolders } from "./scope-folders.ts";

/** With more partitions to copy than this, one job for their table is quicker than one for each. */
const MOST_PARTITION_COPIES = 20;
const ICEBERG_FOLDERS = ["data", "metadata", "object-storage", "folder-storage"].map(
  (name) => `write.${name}.path`,
);

export interface CopyRequest {
  readonly rule: Rule;
  readonly source: MetastoreReader;
  readonly storage: Storage;
  /** Only what has not landed is given. */
  readonly onlyMissing: boolean;
  /** The copies will delete what the source lacks, so none may be wider than a table's folder. */
  readonly deleting: boolean;
  /** They must not delete all the files of a table or partition. */
  readonly guarding: boolean;
  readonly signal?: AbortSignal;
  readonly onProgress?: (folders: number, stage: "found" | "checked") => void;
}

export interface CopyList extends OnlyCopies {
  readonly copies: readonly Copy[];
  /** Those whose target may hold files of others, so that they must not delete. */
  readonly shared: ReadonlySet<Copy>;
  readonly leftOut: readonly { readonly table: string; readonly source: string; readonly reason: NoCopy }[];
  readonly unchecked: readonly { readonly source: string; readonly reason: string }[];
}

/** A folder that no other of its table includes. */
interface Top {
  readonly db: string;
  readonly copy: Copy;
  /** Those in it that a reader takes whole. They are kept only to be checked. */
  readonly read: Copy[];
}

export async function foldersToCopy(request: CopyRequest): Promise<CopyList> {
  const { tops, leftOut } = await findTops(request);
  const all = fewest(tops.map(({ copy }) => copy));
  const { onlyMissing, deleting, guarding, signal, onProgress } = request;
  const storage = keptApart(request.storage, request.rule.mapping);
  const { copies, unchecked } = onlyMissing
    ? await notLanded(tops, storage, request)
    : { copies: deleting ? all : fewest([...all, ...(await databaseFolders(tops, request))]), unchecked: [] };
  if (!deleting) return { copies, shared: new Set(), leftOut, unchecked, ...NO_ONLY_COPIES };
  const wide = [...sharingTargets(all), ...(await holdingDatabases(all, request))];
  const shared = new Set(copies.filter((copy) => wide.some((each) => includes(each, copy))));
  if (!guarding) return { copies, shared, leftOut, unchecked, ...NO_ONLY_COPIES };
  const onlyCopies = await findOnlyCopies(
    copies.filter((copy) => !copy.isFile && !shared.has(copy)),
    tops.flatMap(({ copy, read }) => [...new Set([copy, ...read])]).filter(({ isFile }) => !isFile),
    storage,
    { signal, onChecked: (count) => onProgress?.(count, "checked") },
  );
  return { copies, shared, leftOut, unchecked, ...onlyCopies };
}

/** Iceberg can be told to write outside the table's folder. */
function icebergFolders(table: Table): string[] {
  if (!isIceberg(table)) return [];
  const { parameters } = table;
  return [
    folderOf(parameters.metadata_location ?? ""),
    ...ICEBERG_FOLDERS.flatMap((key) => parameters[key] ?? []),
  ];
}

async function findTops({
  rule,
  source,
  onlyMissing,
  guarding,
  onProgress,
}: CopyRequest): Promise<Pick<CopyList, "leftOut"> & { tops: Top[] }> {
  const tops: Top[] = [];
  const leftOut = new Map<string, CopyList["leftOut"][number]>();
  let current: Table | undefined;
  let homes: Top[] = [];
  let count = 0;
  const copyFor = (name: string, location: string, isFile: boolean): Copy | undefined => {
    const copy = copyOf(location, rule.mapping.location(location), isFile);
    if (typeof copy !== "string") return copy;
    if (!leftOut.has(name + copy))
      leftOut.set(name + copy, { table: name, source: withoutSecrets(location), reason: copy });
    return undefined;
  };
  for await (const { table, of, source: folder } of scopeFolders(source, rule)) {
    onProgress?.(++count, "found");
    if (table !== current) [current, homes] = [table, []];
    for (const location of [folder, ...(of === "table" ? icebergFolders(table) : [])]) {
      const copy = copyFor(qualified(table), location, of === "schema");
      if (!copy) continue;
      const home = homes.find((each) => includes(each.copy, copy));
      const top = home ?? { db: table.db, copy, read: [] };
      if (!home) tops.push(top);
      if (!home && of === "table") homes.push(top);
      if ((onlyMissing || guarding) && (of !== "table" || foldersOf(table).length > 0)) top.read.push(copy);
    }
  }
  for (const { db, name, resources } of await blame("source", source.listFunctions()))
    for (const { uri } of selectsObject(rule, db, name) ? resources : []) {
      const copy = copyFor(`${db}.${name}`, uri, true);
      if (copy) tops.push({ db, copy, read: [copy] });
    }
  return { tops, leftOut: [...leftOut.values()] };
}

/** Hive names a database's own folder `NAME.db`. Any other, such as the warehouse of `default`, may hold anything. */
async function databaseFolders(tops: readonly Top[], { rule, source }: CopyRequest): Promise<Copy[]> {
  const found: Copy[] = [];
  for (const [db, own] of groupBy(tops, (top) => top.db)) {
    const tables = await blame("source", source.listTables(db));
    if (!tables.every((table) => selectsObject(rule, db, table))) continue;
    for (const folder of await foldersOfDatabase(source, db)) {
      const copy = copyOf(folder, rule.mapping.location(folder));
      if (typeof copy === "string" || copy.from.names.at(-1) !== `${db}.db`) continue;
      if (own.filter((top) => includes(copy, top.copy)).length > 1) found.push(copy);
    }
  }
  return found;
}

async function foldersOfDatabase(source: MetastoreReader, db: string): Promise<string[]> {
  const database = await blame("source", source.getDatabase(db));
  return [database?.locationUri, database?.managedLocationUri].flatMap((folder) => folder || []);
}

/** A table can lie at a storage's root, or over a whole database. Other tables then lie in its folder. */
async function holdingDatabases(copies: readonly Copy[], { source }: CopyRequest): Promise<Copy[]> {
  const names = await blame("source", source.listDatabases());
  const folders = await mapConcurrently(names, 4, (db) => foldersOfDatabase(source, db));
  const places = folders.flat().flatMap((folder) => placeOf(folder) ?? []);
  return copies.filter(
    ({ from, to }) => to.names.length === 0 || places.some((place) => isWithin(from, place)),
  );
}

async function notLanded(
  tops: readonly Top[],
  storage: Storage,
  { rule, deleting, signal, onProgress }: CopyRequest,
): Promise<Pick<CopyList, "copies" | "unchecked">> {
  const relocated = new RegExp(`^${relocatedPattern(rule.mapping)}$`);
  const copied = (listing: Listing): Listing =>
    new Map([...listing].filter(([path]) => !relocated.test(`/${path}`)));
  const unchecked: CopyList["unchecked"][number][] = [];
  const behind = new Set<Copy>();
  const folders = tops.flatMap(({ read }) => fewest(read));
  let count = 0;
  await mapConcurrently(folders, LISTINGS_AT_ONCE, async (copy) => {
    try {
      const [source, target] = await Promise.all([
        listingOf(storage, copy.source, { signal, ofSource: true }),
        listingOf(storage, copy.target, { signal }),
      ]);
      const lacks = (from: Listing, to: Listing): boolean => landingOf(from, to).state !== "landed";
      if (lacks(source, target) || (deleting && lacks(copied(target), source))) behind.add(copy);
    } catch (error) {
      if (!(error instanceof StorageFailure)) throw error;
      unchecked.push({ source: copy.source, reason: error.message });
    }
    onProgress?.(++count, "checked");
  });
  const copies = tops.flatMap(({ copy, read }) => {
    const missing = read.filter((each) => behind.has(each));
    const isMost =
      missing.length > MOST_PARTITION_COPIES || (missing.length > 1 && missing.length === read.length);
    return isMost ? [copy] : missing;
  });
  return { copies: fewest(copies), unchecked };
}
