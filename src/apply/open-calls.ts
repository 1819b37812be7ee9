/** The rows to compare again after a write that got no answer. `LateWrites` decides when. */
import { sameJson } from "../model/equality.ts";
import { distinctKeys, KeyMap } from "../model/key-map.ts";
import {
  CHILD_KINDS,
  type EntityKey,
  keyId,
  objectOf,
  partitionName,
  partitionValues,
} from "../model/names.ts";
import { intentsOf, isUnloggedDrop, type OpenCall, type Row, type Since } from "../model/rows.ts";
import { tiedTo } from "../plan/side-effects.ts";
import { type Selector, sourceKey } from "../rules/selection.ts";
import type { Tuning } from "../runtime/tuning.ts";
import type { RowWrite, StateWriter } from "../state/rule-state.ts";
import { keysOf } from "./sent-writes.ts";
import { namesTiedTo } from "./surroundings.ts";

export const MOST_OTHER_INTENTS = 8;

/** Another visit may have found these in place just before the call took them. */
export async function recheckConstraints(
  state: StateWriter,
  { keys }: Pick<OpenCall, "keys">,
  since: Since,
): Promise<void> {
  const names = keys.filter(({ kind }) => kind === "constraint").map(({ name }) => name);
  if (names.length === 0) return;
  await state.markRows(
    { kinds: ["constraint"], names, statuses: ["clean", "dirty"] },
    { status: "dirty", since },
  );
}

/** Hive names a partition by its table's keys, and the table may have been replaced before a late add arrived. */
function asLanded(key: EntityKey, owner: Row | undefined): EntityKey {
  if (key.kind !== "partition" || owner?.desired?.kind !== "table") return key;
  const values = partitionValues(key.name);
  const { partitionKeys } = owner.desired.table;
  return partitionKeys.length === values.length
    ? { ...key, name: partitionName(partitionKeys, values) }
    : key;
}

/** Marks a call's entities to be compared with the target once more, in case it ran after we last looked. */
export async function lookAgain(
  state: StateWriter,
  call: OpenCall,
  rule: Selector,
  targetId: string,
  since: Since,
): Promise<void> {
  const named = keysOf(call).filter((key) => sourceKey(rule, key));
  const [owner] = await state.getRows(
    named
      .filter(({ kind }) => kind === "partition")
      .slice(0, 1)
      .map(objectOf),
  );
  const keys = distinctKeys(named.flatMap((key) => [key, asLanded(key, owner)]));
  const rows = KeyMap.byKey(await state.getRows([...keys, ...keys.map(objectOf)]));
  const writes = keys.flatMap((key): RowWrite[] => {
    const row = rows.get(key);
    if (row && (isUnloggedDrop(row) || row.status === "waiting")) return [];
    // It has its own time to be tried again. Otherwise each write that is never answered would cause two more.
    if (row?.status === "blocked" && !call.since) return [];
    if (!row && CHILD_KINDS.includes(key.kind) && !rows.get(objectOf(key))?.desired) return [];
    // Of the objects that have no row, only one that the call created can be ours.
    if (!row && !CHILD_KINDS.includes(key.kind) && (!call.intent || keyId(call.intent.key) !== keyId(key)))
      return [];
    const { desired = null, renamedTo, changedAt } = row ?? {};
    return [{ key, desired, renamedTo, changedAt, status: "dirty", since }];
  });
  if (writes.length > 0) await state.writeRows(writes);
  // A late drop or change of columns spoils what was written under the table since, and constraints elsewhere.
  for (const { db, table } of writes.map(({ key }) => key).filter(({ kind }) => kind === "table")) {
    for (const filter of [
      { db, table, kinds: CHILD_KINDS },
      ...tiedTo({ db, table }, await namesTiedTo(state, { db, table })),
    ])
      await state.markRows({ ...filter, statuses: ["clean"] }, { status: "dirty", since });
  }
  await recheckConstraints(state, { keys: named }, since);
  if (call.intent && sourceKey(rule, call.intent.key)) {
    const { key, desired } = call.intent;
    const [claim] = await state.getClaims(targetId, [key]);
    const otherIntents = intentsOf(claim)
      .filter((each) => !sameJson(each, desired))
      .slice(0, MOST_OTHER_INTENTS);
    if (!claim || claim.state === "intended")
      await state.putClaim(targetId, { key, state: "intended", intent: desired, otherIntents });
  }
}

const LONGEST_SETTLE_MS = 60_000;

/** How long to let a write end that ran this long without an answer. Two creates of one object delete its directory. */
export const settleMsAfter = (durationMs: number, { settleMs }: Tuning): number =>
  Math.min(LONGEST_SETTLE_MS, settleMs + 2 * durationMs);
