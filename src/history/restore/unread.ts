/** What the rule had not read at the moment cannot be restored, so a restore that names it is not complete. */
import { entityOfRead } from "../../../projections/read-request.ts";
import type { Drop, Moment, Unread } from "../../model/history.ts";
import { KeyMap } from "../../model/key-map.ts";
import { databaseKey, displayName, sameTable, tableKey } from "../../model/names.ts";
import type { ReadKind } from "../../model/stream-events.ts";
import { RENAMED } from "../../state/history/drops.ts";
import { allDrops } from "../dropped.ts";
import { formatMoment } from "../moments.ts";
import { type Past, PRESENT } from "../past.ts";
import type { Pattern } from "../selection.ts";
import type { Planning } from "./plan-table.ts";

const UNREAD: Partial<Record<ReadKind, string>> = {
  catalog: "all its objects again",
  referrers: "which foreign keys point at it",
};

function concerns(pattern: Pattern, { key, until }: Unread): boolean {
  switch (key.kind) {
    case "catalog":
      return true;
    case "database":
      return pattern.mayMatchIn(key.db);
    case "properties":
      return pattern.matches(databaseKey(key.db));
    case "partition":
      return pattern.matches(tableKey(key)) && (pattern.matchesPartition?.(key.name) ?? true);
    case "table":
    case "definition":
    case "write_ids":
      return pattern.matches(tableKey(key));
    // Until it ends, any table may lack a foreign key. Then the reads that it has led to tell which.
    case "referrers":
      return until === PRESENT && pattern.matchesPartition === undefined;
  }
}

/** If it was unread because of a rename: the last of its former names under which it had partitions. */
async function formerName(past: Past, { key, from }: Unread): Promise<Drop | undefined> {
  let later: Drop | undefined;
  for await (const drop of allDrops(past, { after: 0, upTo: from, kinds: [RENAMED] })) {
    if (!later && drop.at < from) break;
    if (!drop.renamedTo || !sameTable(drop.renamedTo, later?.key ?? key)) continue;
    if (drop.partitions) return drop;
    later = drop;
  }
  return undefined;
}

async function reasonFor(past: Past, unread: Unread): Promise<string> {
  const { key, from, until } = unread;
  const rename = key.kind === "table" ? await formerName(past, unread) : undefined;
  if (rename) {
    const had = `${displayName(rename.key)} had ${rename.partitions} at ${formatMoment(rename.at - 1)}`;
    return `the table had just been renamed, and its partitions were not read yet. ${had}: restore that`;
  }
  const what = UNREAD[key.kind] ?? "it from the source";
  const lacks = "so the history may have gaps";
  return until === PRESENT
    ? `the rule has been waiting to read ${what} since ${formatMoment(from)}, ${lacks}. Choose an earlier time, or mend the rule's problems and let it read`
    : `the rule had yet to read ${what}, ${lacks}. Choose a time before ${formatMoment(from)}, or from ${formatMoment(until)} on`;
}

export async function tellOfUnread({ past, pattern, rule, report }: Planning, at: Moment): Promise<void> {
  const named = (await past.unread(at)).filter((unread) => concerns(pattern, unread));
  for (const unread of KeyMap.of(named, ({ key }) => entityOfRead(key)).values()) {
    const entity = entityOfRead(unread.key);
    const key = unread.key.db ? { ...entity, db: rule.mapping.targetDatabase(entity.db) } : entity;
    report.step({ key, fields: [], statistics: [] }, "leave", await reasonFor(past, unread));
  }
}
