/** Every way not to be ready, with its code and its cure. */
import type { Reason, ReasonCode } from "../model/readiness.ts";
import { withoutSecrets } from "../model/secrets.ts";

const MIRROR_DELETIONS =
  "If the source has lost these files, as after a DROP and a restore, the target may have the only copy: copy them back. " +
  "If it deleted them on purpose, let the copy mirror deletions: hms-replicator files @FILE --delete prints the commands, " +
  "with --format distcp or rclone.";

const CAUSES = {
  differs: [
    "metadata_differs",
    "Let the rule catch up: rules wait, or sync. If it stays, rules problems says why, and a repair mends what was changed on the target.",
  ],
  only_on_target: [
    "metadata_differs",
    "Let the rule catch up. If the rule did not put it there, drop it on the target, or add -prune to the rule.",
  ],
  unreadable: [
    "metadata_differs",
    "Let the replicator's user read it on both metastores, and see their logs.",
  ],
  unread: [
    "metadata_differs",
    "Let the rule catch up if the source comes back. Otherwise check it against its files, such as with MSCK REPAIR TABLE.",
  ],
  view_out_of_scope: [
    "metadata_differs",
    "Add what the view reads to the rule, or accept this if another rule copies that.",
  ],
  not_landed: ["files_missing", "Copy the files. hms-replicator files @FILE --missing prints the folders."],
  left_behind: ["files_missing", MIRROR_DELETIONS],
  unfinished_copy: ["files_missing", "Let that copy end. If it has been cut off, delete the file."],
  uncovered: [
    "files_unchecked",
    "Give --storage PREFIX=ENDPOINT for the source's storage and for the target's. For a rule in a service, restart serve with it.",
  ],
  storage_failed: ["files_unchecked", "Mend what the storage says, and check again."],
  undecodable: [
    "files_unchecked",
    "Copy that file again. If it is the same on the source, query the table on the standby yourself.",
  ],
  nothing_found: [
    "files_unchecked",
    "Check that --storage leads to the source's files. If the table is really empty, correct its statistics with ANALYZE TABLE.",
  ],
  not_seen: [
    "files_unchecked",
    "Go by your copier's own log, and accept this. While the source lives, serve --ready-every keeps a record of its files.",
  ],
  elsewhere: [
    "files_unchecked",
    "See to it yourself that the standby reaches a copy of those rows, and accept this.",
  ],
  unqualified: [
    "files_unchecked",
    "Write it as a whole location on the source, and map it. Or copy it to that path yourself, and accept this.",
  ],
  unmapped: [
    "source_storage",
    "Add -nameservice_rename or -location_map to the rule. If both sides are meant to share this storage, accept this.",
  ],
  view_text: [
    "source_storage",
    "A view's text is copied as it is. Accept this, and create the view anew on the standby after a failover.",
  ],
  shallow_clone: [
    "source_storage",
    "Replace the shallow clone on the source with a table that has its own files.",
  ],
  stream_log: [
    "source_storage",
    "Accept this. After a failover, delete on the standby the files that the log does not list, and then the log.",
  ],
  symlinks: [
    "source_storage",
    "Accept this, and generate the manifests anew on the standby after a failover.",
  ],
  no_write_ids: ["write_ids", "Remove -write_ids off from the rule, or upgrade the older Hive."],
  other_write_ids: ["write_ids", "Let the rule catch up. If it stays, rules problems says why."],
  ids_not_ended: ["write_ids", "Do not write to it. Mend what rules problems says, and promote again."],
  unknown_write: [
    "write_ids",
    "Let that write end on the source, and the rule catch up. In a failover, rules promote aborts it, if --spare-ids reaches that far.",
  ],
  unfinished_compaction: [
    "write_ids",
    "Let the compaction end, and copy again with deletions. If the source is dead, delete that folder on the standby.",
  ],
  revived: ["write_ids", MIRROR_DELETIONS],
  not_relocated: [
    "iceberg_not_relocated",
    "Add -relocate_iceberg to the rule. Until then, neither write to the table on the standby nor expire its snapshots.",
  ],
  iceberg_view: [
    "iceberg_not_relocated",
    "Accept this. After a failover, drop the view in the standby's metastore only, such as through Hive, and create it anew.",
  ],
  no_pointer: [
    "iceberg_not_relocated",
    "Register the table in the Hive catalog, or rewrite its paths with Iceberg's rewrite_table_path.",
  ],
  not_granted: [
    "grants_missing",
    "Add -grants to the rule and let it catch up, or grant it on the target. If the standby goes by Ranger's policies, accept this.",
  ],
  grants_unread: [
    "grants_missing",
    "Let the replicator's user list the grants and roles of both metastores, or accept this.",
  ],
} as const satisfies Record<string, readonly [ReasonCode, string]>;

type Cause = keyof typeof CAUSES;

const NEEDS_SOURCE = "The cure needs the source back.";
const DELETE_BY_HAND =
  "The target may have the only copy of these files. If the source had deleted them on purpose, move them out of the folder on the standby. Otherwise accept this.";

/** Null where the usual cure needs no source. A dead metastore's storage may be alive, but `files` asks the metastore. */
const CURES_WITHOUT_SOURCE: Readonly<Record<Cause, string | null>> = {
  differs:
    "See rules problems. Mend what it says of the target or its files, and promote. A repair needs the source back, so make any other change on the standby yourself, or accept this.",
  only_on_target: "Drop it on the standby, keeping its files, or accept this.",
  unreadable: "Let the replicator's user read it on the target, and see that metastore's log.",
  unread: null,
  view_out_of_scope:
    "Create what the view reads on the standby, or accept this. The rule can copy that only with the source back.",
  not_landed:
    "If the source's storage still answers, or has a backup, copy the files from there, without deletions. Otherwise they need the source back: accept this to go on without them.",
  left_behind: DELETE_BY_HAND,
  unfinished_copy: null,
  uncovered: "Restart serve with --storage PREFIX=ENDPOINT for the target's storage.",
  storage_failed: null,
  undecodable:
    "Query the table on the standby yourself, and accept this if that works. Copying the file again needs the source's storage.",
  nothing_found:
    "The rule saw no files on the source either. Accept this if the table was empty. Otherwise its files need the source's storage, or a backup.",
  not_seen: null,
  elsewhere: null,
  unqualified: "Put a copy at that path on the standby, and accept this. Mapping it needs the source back.",
  unmapped:
    "If both sides are meant to share this storage, accept this. Otherwise set the location on the standby to a copy of the files. Mapping it in the rule needs the source back.",
  view_text: null,
  shallow_clone: `${NEEDS_SOURCE} Until then, the table can be read only while the source's storage answers.`,
  stream_log: null,
  symlinks: null,
  no_write_ids: `${NEEDS_SOURCE} Until then, do not write to the table, and do not rely on its rows.`,
  other_write_ids:
    "See rules problems. Mend what it says of the target or its files, and promote. If this stays, the cure needs the source back: do not write to the table.",
  ids_not_ended: null,
  unknown_write:
    "The first rules promote aborts that write, if --spare-ids reaches that far. After that, move its folder out of the table on the standby.",
  unfinished_compaction:
    "Delete that folder on the standby, since its compaction is not known to have ended.",
  revived: DELETE_BY_HAND,
  not_relocated:
    "Relocating it needs the source back. Until then, neither write to the table on the standby nor expire its snapshots.",
  iceberg_view: null,
  no_pointer:
    "Rewrite its paths with Iceberg's rewrite_table_path, which needs the source's storage. Until then, do not write to the table on the standby.",
  not_granted: "Grant it on the target. If the standby goes by Ranger's policies, accept this.",
  grants_unread:
    "Check the standby's grants yourself, and accept this. Comparing them needs the source back.",
};

const isCause = (name: string): name is Cause => Object.hasOwn(CAUSES, name);

/** By the usual cure, since a stored reason does not name its cause. */
const INSTEAD = new Map<string, string | null>(
  Object.keys(CAUSES)
    .filter(isCause)
    .map((cause) => [CAUSES[cause][1], CURES_WITHOUT_SOURCE[cause]]),
);

/** With a cure that can be followed while the source is dead, or that says that it cannot. */
export const withoutSource = (reason: Reason): Reason => ({
  ...reason,
  remedy: INSTEAD.get(reason.remedy) ?? reason.remedy,
});

export function because(cause: Cause, detail: string): Reason {
  const [code, remedy] = CAUSES[cause];
  return { code, detail: withoutSecrets(detail), remedy };
}
