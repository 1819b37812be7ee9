/** A restore brings back metadata. These say what may have become of the files. Pure. */
import type { Table } from "../../model/entities.ts";
import { type Drop, timeOf } from "../../model/history.ts";
import { qualified } from "../../model/names.ts";
import type { RestoreWarning } from "../../model/restore.ts";
import { folderOf, ownsFiles } from "../../model/table-traits.ts";
import type { Mapping } from "../../rules/rule.ts";
import { formatTime } from "../moments.ts";

export type FileWarning = Omit<RestoreWarning, "name">;

/** What happened on the source after the moment that is restored. */
export interface Fate {
  /** The first drop or rename of the table, and of its database. */
  readonly ofTable: Drop | undefined;
  readonly ofDatabase: Drop | undefined;
  /** Of a renamed table: its drop under a later name. */
  readonly end: Drop | undefined;
  readonly databaseFolders: readonly string[];
}

const when = ({ at }: Drop): string => formatTime(timeOf(at));

/** `mapping` is the rule's. */
function whereElse(folder: string, mapping: Mapping): string {
  const copy = mapping.location(folder);
  const elsewhere =
    "the trash of the user who dropped it, a snapshot of the file system, or a bucket's old versions";
  return copy === folder
    ? `A copy may be in ${elsewhere}`
    : `The rule deletes no file, so a copy may still be in ${copy}: stop any copier that mirrors deletions. ` +
        `Otherwise look in ${elsewhere}`;
}

/** `table` is as the source had it. */
export function lostFiles(
  table: Table,
  { ofTable, end, ofDatabase, databaseFolders }: Fate,
  mapping: Mapping,
): FileWarning[] {
  const folder = folderOf(table);
  if (!folder || !ofTable) return [];
  const drop = ofTable.renamedTo ? end : ofTable;
  if (ofTable.renamedTo && !drop) {
    const renamed = `it was renamed to ${qualified(ofTable.renamedTo)} at ${when(ofTable)}`;
    return ownsFiles(table)
      ? [
          {
            cause: "files_moved",
            reason: `${renamed}, so Hive may have moved its files out of ${folder}. If it has not, a DROP of either table deletes them`,
          },
        ]
      : [{ cause: "files_shared", reason: `${renamed}, and that table may still use ${folder}` }];
  }
  const kind = table.tableType === "EXTERNAL_TABLE" ? "a table with external.table.purge" : "a managed table";
  const as = ofTable.renamedTo && end ? `, when it was dropped as ${qualified(end.key)}` : "";
  const deleted = drop?.ownsFiles
    ? `Hive deletes the files of ${kind} with it, so ${folder} was lost on the source at ${when(drop)}${as}`
    : ofDatabase &&
      databaseFolders.some((each) => folder.startsWith(`${each}/`)) &&
      `Hive can delete a database's folder with it, so ${folder} may have been lost on the source at ${when(ofDatabase)}`;
  return deleted ? [{ cause: "files_deleted", reason: `${deleted}. ${whereElse(folder, mapping)}` }] : [];
}

/** For partitions that the source has dropped from a table that owns its files. */
export function lostPartitionFiles(count: number, firstFolder: string, mapping: Mapping): FileWarning {
  const reason = `Hive deletes the files of its partitions with them, so those of ${count} were lost on the source, such as ${firstFolder}`;
  return { cause: "files_deleted", reason: `${reason}. ${whereElse(firstFolder, mapping)}` };
}

/** `copy` is as it is restored, beside the name that the table has otherwise. */
export function sharedFiles(copy: Table, usualName: string): FileWarning[] {
  const folder = folderOf(copy);
  if (!folder) return [];
  const danger = ownsFiles(copy) ? "A write, a compaction or a DROP TABLE" : "A write";
  return [
    {
      cause: "files_shared",
      reason: `it has the folder of ${usualName}, ${folder}. ${danger} here changes those files`,
    },
  ];
}

export const sharedDatabaseFolder = (folder: string, usualName: string): FileWarning => ({
  cause: "files_shared",
  reason: `it has the folder of ${usualName}, ${folder}. DROP DATABASE here can delete all that is in that folder`,
});

export const laterWrites = (high: number, lastHigh: number): FileWarning => ({
  cause: "write_ids",
  reason:
    `it had the write ids up to ${high} then, and up to ${lastHigh} later. The later rows are hidden, and if a ` +
    "compaction has merged them with earlier ones, those are missing too. Its last moment has all of them",
});

export const revivedRows: FileWarning = {
  cause: "write_ids",
  reason:
    "it exists, so it keeps its write ids, and those would show rows that were aborted, open or unwritten then. " +
    "Do not copy the old files into its folder",
};

export const hiddenRows: FileWarning = {
  cause: "write_ids",
  reason: "it exists, so it keeps its write ids, and those hide rows that it had then",
};
