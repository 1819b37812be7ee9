import { historyAfterEdit, unmapperOf } from "../../projections/history.ts";
import { unreadUntil } from "../../projections/unread.ts";
import { momentOf } from "../model/history.ts";
import { ACCESS_KINDS, isAccessKind } from "../model/kinds.ts";
import { CHILD_KINDS, type EntityKey, OBJECT_KINDS } from "../model/names.ts";
import { ALL_GRANTS } from "../model/rights.ts";
import { AWAITING_STATUSES, type Progress, type Since } from "../model/rows.ts";
import { parseRule } from "../rules/parse.ts";
import type { Rule } from "../rules/rule.ts";
import { sourceKey } from "../rules/selection.ts";
import type { StateWriter } from "../state/rule-state.ts";
import { releaseRows } from "./past-versions.ts";

/** What leaves the scope, or now comes from another database, is let go of and never dropped. */
async function release(
  state: StateWriter,
  before: Rule,
  after: Rule,
  { history }: Progress,
  since: Since,
): Promise<void> {
  const original = unmapperOf(before.mapping, history);
  const leaves = (key: EntityKey): boolean => {
    const source = sourceKey(after, key);
    return source === undefined || source.db !== sourceKey(before, key)?.db;
  };
  for (const key of (await state.findKeys({ kinds: OBJECT_KINDS })).filter(leaves)) {
    const { kind, db, table, name } = key;
    const own = kind === "table" ? { kinds: [kind, ...CHILD_KINDS] } : { kinds: [kind], names: [name] };
    await releaseRows(state, { db, table, ...own }, original, momentOf(since.time));
    if (kind === "database") await state.deleteRows({ db, kinds: ["database_grant"] });
  }
  await state.deleteClaims((await state.ownClaimKeys()).filter(leaves));
  const lacking = await state.lackingReads();
  await state.addUnread(lacking.flatMap((request) => unreadUntil(request, momentOf(since.time))));
  await state.clearReads();
}

/**
 * Without `-grants`, what the rule granted stays, and so do its claims. Says whether the option is back with such
 * claims: only a repair can then find what the source has revoked in between.
 */
async function switchGrants(state: StateWriter, before: Rule, after: Rule): Promise<boolean> {
  if (before.grants === after.grants) return false;
  await state.deleteRows({ kinds: ACCESS_KINDS });
  await state.replaceProblems("source", [ALL_GRANTS], []);
  return after.grants && (await state.ownClaimKeys()).some(({ kind }) => isAccessKind(kind));
}

/** What waits is judged anew. Write ids that were published with no look at their files are not taken back. */
async function switchAwaiting(state: StateWriter, before: Rule, after: Rule, since: Since): Promise<void> {
  if (before.awaitFilesMs !== null)
    await state.markRows({ statuses: AWAITING_STATUSES }, { status: "dirty", since });
  const kinds = [
    ...(before.awaitsAllFiles && !after.awaitsAllFiles ? (["write_ids"] as const) : []),
    // A commit that has landed as it was copied is not yet relocated.
    ...(before.awaitFilesMs !== null && before.selection !== after.selection ? (["table"] as const) : []),
  ];
  const keys = kinds.length > 0 ? await state.findKeys({ kinds }) : [];
  await state.putAwaited(keys.map((key) => ({ key, awaited: undefined })));
}

/** Brings the stored state in line with the rule's text, if that has changed since the last run. */
export async function adoptRuleText(
  state: StateWriter,
  progress: Progress,
  rule: Rule,
  since: Since,
): Promise<Progress> {
  if (progress.ruleText === rule.text) return progress;
  if (progress.ruleText === undefined) return { ...progress, ruleText: rule.text };
  const before = parseRule(progress.ruleText);
  const reselected = before.selection !== rule.selection;
  if (reselected) await release(state, before, rule, progress, since);
  const resumesGrants = await switchGrants(state, before, rule);
  await switchAwaiting(state, before, rule, since);
  // The options decide about these: what may be skipped, and whether a differing database is taken over.
  // Drops that were skipped have never been counted against -max_drops.
  const skippedDrops = {
    kinds: [...OBJECT_KINDS, "partition"],
    statuses: ["skipped"],
    present: false,
  } as const;
  await state.markRows(skippedDrops, { status: "unconfirmed", since });
  await state.markRows({ statuses: ["skipped"] }, { status: "dirty", since });
  await state.markRows({ kinds: ["database"], statuses: ["clean"] }, { status: "dirty", since });
  return {
    ...progress,
    ruleText: rule.text,
    snapshotDue: progress.snapshotDue ?? (reselected ? "rule_edited" : undefined),
    history: reselected
      ? historyAfterEdit(progress.history, before.text, momentOf(since.time))
      : progress.history,
    remapping: progress.remapping || reselected,
    repairDue: resumesGrants || progress.repairDue,
    pruneDue: progress.pruneDue || !before.prune,
  };
}
