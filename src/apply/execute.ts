/** The one place that writes to the target. */

import { type MetastoreWriter, Refusal } from "../hive/metastore.ts";
import { refusalOf } from "../hive/refusals.ts";
import type { TableName } from "../model/entities.ts";
import { isRightKind } from "../model/kinds.ts";
import { constraintKey, type EntityKey, keyId, objectOf, sameTable, writeIdsKey } from "../model/names.ts";
import type { Row, RowFilter, Since } from "../model/rows.ts";
import { isKey } from "../model/table-traits.ts";
import type { Step } from "../plan/steps.ts";
import { sleep } from "../runtime/clock.ts";
import type { StateReader, StateWriter } from "../state/rule-state.ts";
import { claimsOn } from "./surroundings.ts";
import type { ApplyContext, Visit } from "./visit.ts";
import { makeMove, OutOfTurn } from "./write-id-calls.ts";

/** Another rule has claimed the name since this one looked. */
export class NameTaken extends Error {}

async function claimUpTo(
  writer: StateWriter,
  { facts }: ApplyContext,
  key: EntityKey,
  reach: number,
): Promise<void> {
  if (!(await writer.putClaim(facts.id, { key, state: "created", reach }))) throw new NameTaken();
}

/** An id that is claimed and not taken could be taken by a stranger, whose write would then pass for the rule's. */
async function makeMoves(
  apply: ApplyContext,
  writer: MetastoreWriter,
  { key: table, moves, tableCreated, reach: had = 0 }: Step & { action: "alter-write-ids" },
): Promise<void> {
  const { target: reader, state, facts, structureLock, clock, signal } = apply;
  const claim = (last: number) => state.transaction((to) => claimUpTo(to, apply, table, last));
  let reach = had;
  async function claiming<T>(last: number, call: () => Promise<T>): Promise<T> {
    const before = reach;
    reach = Math.max(reach, last);
    if (reach > before) await claim(reach);
    try {
      return await call();
    } catch (error) {
      if (error instanceof Refusal) await claim(error instanceof OutOfTurn ? error.expected - 1 : before);
      throw error;
    }
  }
  const pause = (delayMs: number) => sleep(clock, delayMs, signal);
  const context = {
    writer,
    reader,
    can: facts.can,
    table,
    tableCreated,
    inTurn: structureLock.run,
    claiming,
    pause,
  };
  for (const move of moves) await makeMove(context, move);
}

/** `batch` has `step`, and more of its kind if it `isBatched`. */
async function send(
  context: ApplyContext,
  target: MetastoreWriter,
  step: Step,
  batch: readonly Step[],
): Promise<void> {
  const { db, table, name } = step.key;
  const partitions = () => batch.filter((each) => "partition" in each).map(({ partition }) => partition);
  switch (step.action) {
    case "create-db":
      return target.createDatabase(step.database);
    case "alter-db":
      return target.alterDatabase(step.database);
    case "drop-db":
      return target.dropDatabase(db);
    case "create-function":
      return target.createFunction(step.function);
    case "alter-function":
      return target.alterFunction(step.function);
    case "drop-function":
      return target.dropFunction(db, name);
    case "create-table":
      // Keys that are refused must not keep the table from arriving. They are then blocked by themselves.
      if (step.keys.length > 0 && !(await refusalOf(target.createTable(step.table, step.keys)))) return;
      return target.createTable(step.table);
    case "alter-table":
      return target.alterTable(step.table);
    case "drop-table":
      return target.dropTable({ db, table });
    case "copy-table-grants":
      return target.grant(step.to, step.grants);
    case "create-role":
      return target.createRole(step.role);
    case "create-role-member":
      return target.addMember(step.member);
    case "drop-role-member":
      return target.dropMember(step.member);
    case "create-grant":
      return target.grant({ db, table }, [step.grant]);
    case "drop-grant":
      return target.revoke(step.grant);
    case "create-partition":
      return target.addPartitions(step.table, partitions());
    case "alter-partition":
      return target.alterPartitions(step.table, partitions());
    case "drop-partition":
      return target.dropPartitions(
        { db, table },
        batch.map(({ key }) => key.name),
      );
    case "create-constraint":
      return target.addConstraint({ db, table }, step.constraint);
    case "drop-constraint":
      return target.dropConstraint({ db, table }, name);
    case "alter-table-column-stats":
      return target.setTableStatistics(step.table, step.statistics);
    case "alter-partition-column-stats":
      return target.setPartitionStatistics(
        step.table,
        new Map(batch.map((each) => [each.key.name, "statistics" in each ? each.statistics : []])),
      );
    case "drop-table-column-stats":
    case "drop-partition-column-stats":
      return target.deleteStatistics(step.table, name || undefined, step.column, step.engine);
    case "alter-write-ids":
      return makeMoves(context, target, step);
    default:
      return step satisfies never;
  }
}

/** The claims that go with an object's. */
export const claimedWith = (key: EntityKey): EntityKey[] =>
  key.kind === "table" ? [key, writeIdsKey(key)] : [key];

export async function markDirty(writer: StateWriter, filters: readonly RowFilter[], since: Since) {
  for (const filter of filters) await writer.markRows(filter, { status: "dirty", since });
}

type SideEffects = Required<Pick<Step, "spoils" | "spoilsAfter">> & { readonly alsoAffects: EntityKey[] };

/**
 * The rows that a drop reaches. One that is refused must not make itself or another refused drop due again. So its own
 * row is left alone, and blocked ones are marked only once it has succeeded. That mark is for every status, since a
 * retry may have made them clean meanwhile.
 */
async function takenAlong(state: StateReader, step: Step, own: Row): Promise<SideEffects> {
  const alsoAffects: EntityKey[] = [];
  const reached: RowFilter[] = [];
  for (const filter of step.spoils ?? []) {
    const found = await state.findKeys(filter);
    alsoAffects.push(...found);
    const others = found.filter((key) => keyId(key) !== keyId(own.key));
    if (others.length < found.length)
      reached.push(...others.map(({ db, table }) => ({ ...filter, db, table })));
    else if (found.length > 0) reached.push(filter);
  }
  return {
    alsoAffects,
    spoils: reached.map((each) => ({ ...each, statuses: each.statuses?.filter((one) => one !== "blocked") })),
    spoilsAfter: [...reached, ...(step.spoilsAfter ?? [])],
  };
}

/** Makes one call for steps that `admit` has let through, and undoes its side effects. `rows` are what they serve. */
export async function execute(visit: Visit, batch: readonly Step[], rows: readonly Row[]): Promise<void> {
  const { rule, state, facts, target, lateWrites } = visit.context;
  const [[step], [row]] = [batch, rows];
  if (!step || !row) return;
  const { action, key, detail, intent, reach } = step;
  // A materialized view may have gone with its table while this waited for its turn.
  if (action === "drop-table" && !(await target.getTable(key))) return;
  // What a drop takes from other objects goes on record with the call.
  const { alsoAffects, spoils, spoilsAfter }: SideEffects = action.startsWith("drop-")
    ? await takenAlong(state.read, step, row)
    : {
        alsoAffects: [],
        spoils: batch.find((each) => each.spoils)?.spoils ?? [],
        spoilsAfter: step.spoilsAfter ?? [],
      };
  visit.again ||= alsoAffects.length > 0;
  // If it lands late, it also takes the namesakes that have come since.
  const names = new Set(action === "drop-table" ? step.spoils?.flatMap((each) => each.names ?? []) : []);
  for (const name of names) alsoAffects.push(constraintKey(key, name));
  // An earlier create whose answer was lost may land just now, and be the reason why this one is refused.
  const earlier = intent ? lateWrites.intentsFor(key) : [];
  const otherIntents = earlier.length > 0 ? earlier : undefined;
  const first = async (writer: StateWriter): Promise<void> => {
    const isTaken =
      intent && !(await writer.putClaim(facts.id, { key, state: "intended", intent, otherIntents }));
    // Rules share roles and databases. A missing right is granted under the claim of whichever had it first.
    if (isTaken && !isRightKind(key.kind)) throw new NameTaken();
    if (reach !== undefined) await claimUpTo(writer, visit.context, key, reach);
    // What had landed may have gone with an earlier table of this name.
    if (action === "create-table" && rule.awaitFilesMs !== null)
      await writer.putAwaited([{ key: writeIdsKey(key), awaited: undefined }]);
    await markDirty(writer, spoils, row.since);
  };
  const keys = batch.map((each) => each.key);
  const write = { action, keys, rows, alsoAffects, intent, detail };
  const marks = intent || reach !== undefined || spoils.length > 0 ? { first } : {};
  try {
    await visit.write({ ...write, ...marks }, (to) => send(visit.context, to, step, batch));
  } catch (error) {
    // This one may have been lost too: what keeps getting no answer counts as refused.
    if (intent && error instanceof Refusal && lateWrites.intentsFor(key).length === 0)
      await state.transaction((writer) => writer.deleteClaims(claimedWith(key)));
    throw error;
  }
  const created = { key, state: "created", ...(isRightKind(key.kind) && { intent }) } as const;
  if (intent) visit.saveAnyway((writer) => writer.putClaim(facts.id, created));
  if (spoilsAfter.length > 0) await state.transaction((writer) => markDirty(writer, spoilsAfter, row.since));
  if (step.action === "create-constraint" && isKey(step.constraint)) await dropRevived(visit, key, row.since);
}

/** A new key brings back the foreign keys that Hive hid when the last one went, though the source may have lost them. */
async function dropRevived(visit: Visit, { db, table }: TableName, since: Since): Promise<void> {
  const { target, state } = visit.context;
  const referrers = await target.getReferrers({ db, table });
  const keys = referrers.map((each) => constraintKey(each.table, each.constraint.name));
  const claims = await claimsOn(visit.context, keys.map(objectOf));
  const created = claims.filter((claim) => claim.ruleId === state.ruleId && claim.state === "created");
  const ours = keys.filter((key) => created.some((claim) => sameTable(claim.key, key)));
  if (ours.length === 0) return;
  visit.again = true;
  await state.transaction(async (writer) => {
    // A row that is about to be settled as gone is written too, so that its version moves on.
    const kept = (await writer.getRows(ours)).filter(
      ({ desired, status }) => desired || status === "waiting",
    );
    const unwanted = ours.filter((key) => !kept.some((row) => keyId(row.key) === keyId(key)));
    await writer.writeRows(
      unwanted.map((key) => ({ key, desired: null, changedAt: undefined, status: "dirty", since })),
    );
  });
}
