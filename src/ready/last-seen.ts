/** What a rule keeps of its source's files, and how a check goes by that once the source is dead. */
import { mapPartition, mapTable } from "../../projections/mapping.ts";
import { entityOfRead } from "../../projections/read-request.ts";
import type { Listing } from "../files/landed.ts";
import { type Seen, type SeenFiles, stampOf } from "../files/seen-files.ts";
import type { EntityKey } from "../model/names.ts";
import type { Progress } from "../model/rows.ts";
import { folderOf } from "../model/table-traits.ts";
import { parseRule } from "../rules/parse.ts";
import type { Rule } from "../rules/rule.ts";
import type { Clock } from "../runtime/clock.ts";
import type { StateReader } from "../state/rule-state.ts";
import { type Findings, subjectOf, WHOLE_SCOPE } from "./findings.ts";
import type { Original, SourceFolder } from "./original.ts";
import { because } from "./reasons.ts";
import { storedSource, storedWriteIds } from "./stored-source.ts";

/** Folders and files, of one transaction. */
const MOST_UNSAVED = 5_000;
const MOST_UNREAD = 10_000;

function stampOfFolder({ mapping }: Rule, { entity, writes }: SourceFolder): string {
  return stampOf("values" in entity ? mapPartition(mapping, entity) : mapTable(mapping, entity), writes?.ids);
}

/** A row keeps one folder. */
const isKept = ({ entity, location }: SourceFolder): boolean =>
  folderOf(entity)?.replace(/\/+$/, "") === location;

export class SeenRecorder {
  readonly #rule: Rule;
  readonly #seenFiles: SeenFiles;
  readonly #clock: Clock;
  #unsaved: { key: EntityKey; seen: Seen }[] = [];
  #size = 0;

  constructor(rule: Rule, seenFiles: SeenFiles, clock: Clock) {
    this.#rule = rule;
    this.#seenFiles = seenFiles;
    this.#clock = clock;
  }

  readonly note = async (folder: SourceFolder, listing: Listing): Promise<void> => {
    if (!isKept(folder)) return;
    const seen = {
      folder: folder.location,
      listing,
      at: this.#clock.wallTime(),
      stamp: stampOfFolder(this.#rule, folder),
    };
    this.#unsaved.push({ key: folder.key, seen });
    this.#size += 10 + listing.size;
    if (this.#size >= MOST_UNSAVED) await this.save();
  };

  save(): Promise<void> {
    const rows = this.#unsaved;
    [this.#unsaved, this.#size] = [[], 0];
    return this.#seenFiles.put(rows);
  }
}

export function lastSeenOriginal(
  from: { rule: Rule; state: StateReader; seenFiles: SeenFiles; address: string },
  onUsed: (seen: Seen) => void,
): Original {
  const { rule, state, seenFiles, address } = from;
  return {
    metastore: storedSource(rule, state, address),
    lastEventId: async () => (await state.progress())?.cursor?.eventId ?? null,
    async writesOf(table) {
      const { ids, sourceTransaction = 0 } = await storedWriteIds(rule, state, table);
      // The rule reads that counter again whenever a compaction commits.
      return { ids, isUnfinished: (transaction) => transaction > sourceTransaction };
    },
    async filesIn(folder) {
      const seen = isKept(folder) ? (await seenFiles.get([folder.key])).get(folder.key) : undefined;
      if (!seen) return because("not_seen", `the rule has no record of the files in ${folder.location}`);
      if (seen.stamp !== stampOfFolder(rule, folder))
        return because(
          "not_seen",
          `${folder.location} has changed since the rule listed it, at ${new Date(seen.at).toISOString()}`,
        );
      onUsed(seen);
      return seen.listing;
    },
    hasFiles: async () => false,
    lengthOf: async () => null,
  };
}

/** Why the rows as a whole are not the source's last state. */
function doubtOf(rule: Rule, progress: Progress | undefined, loggedEventId: number): string | undefined {
  if (!progress?.cursor || progress.snapshots === 0) return "the rule has never completed a snapshot";
  const { snapshot, snapshotDue, remapping, ruleText, sourceChanged, sourceEventId = 0, cursor } = progress;
  if (snapshot && snapshot.readAtPosition === undefined) return "the rule's snapshot is unfinished";
  if (
    snapshotDue ||
    remapping ||
    (ruleText !== undefined && parseRule(ruleText).selection !== rule.selection)
  )
    return "the rule has not read the source again since it was edited, or lost its place in the log";
  if (sourceChanged !== undefined) return `the rule had stopped following the source: ${sourceChanged}`;
  const newest = Math.max(sourceEventId, loggedEventId);
  return newest > cursor.eventId
    ? `the source had logged event ${newest}, and the rule has fetched up to ${cursor.eventId}`
    : undefined;
}

/**
 * Notes what the rule knows that its rows lack, and says whether they are behind as a whole.
 * The source is known to have reached `loggedEventId`.
 */
export async function noteUnknown(
  { rule, state, progress }: { rule: Rule; state: StateReader; progress: Progress | undefined },
  findings: Findings,
  loggedEventId: number,
): Promise<boolean> {
  const doubt = doubtOf(rule, progress, loggedEventId);
  if (doubt) findings.add(WHOLE_SCOPE, because("unread", doubt));
  const reads = await state.dueReads(Number.MAX_SAFE_INTEGER, MOST_UNREAD);
  if (reads.length === MOST_UNREAD)
    findings.add(WHOLE_SCOPE, because("unread", `${MOST_UNREAD} or more reads of the source are not made`));
  for (const { key } of reads) {
    const entity = entityOfRead(key);
    const subject = subjectOf({ ...entity, db: rule.mapping.targetDatabase(entity.db) });
    findings.add(
      subject,
      because("unread", "it has changed on the source, and the rule could not read it any more"),
    );
  }
  return doubt !== undefined;
}
