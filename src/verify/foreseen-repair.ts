/** Whether a run would repair though nobody asks it to. The dry run then shows what that mends. */
import { newestSeen } from "../../projections/progress.ts";
import { checkContinuity } from "../fetch/continuity.ts";
import { LEAST_PAGE_EVENTS, type SourceMetastore } from "../hive/metastore.ts";
import type { Progress } from "../model/rows.ts";
import type { Rule } from "../rules/rule.ts";
import { alwaysRepairs } from "./repair.ts";

export async function repairsUnasked(
  rule: Rule,
  source: SourceMetastore,
  progress: Progress | undefined,
): Promise<boolean> {
  if (alwaysRepairs(rule, (await source.describe()).generation) || progress?.repairDue) return true;
  if (!progress?.cursor) return false;
  // A snapshot after a gap in the log ends with a repair.
  const headId = await source.currentEventId();
  const page = await source.nextEvents(progress.cursor.eventId, LEAST_PAGE_EVENTS);
  return checkContinuity(progress.cursor, headId, page, newestSeen(progress)).kind !== "follows";
}
