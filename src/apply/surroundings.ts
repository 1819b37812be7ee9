/** Reads what is around a step, so that the planner can say what must make way. The dry run uses this too. */

import { type MetastoreReader, NoAnswer } from "../hive/metastore.ts";
import type { ObjectGrant, TableName } from "../model/entities.ts";
import { KeyMap } from "../model/key-map.ts";
import { CONTENT_KINDS } from "../model/kinds.ts";
import {
  type EntityKey,
  functionKey,
  keyId,
  objectOf,
  qualified,
  sameTable,
  tableKey,
  writeIdsKey,
} from "../model/names.ts";
import { rightKey } from "../model/rights.ts";
import { type Claim, type Desired, isOfKind } from "../model/rows.ts";
import { isKey, isTransactional } from "../model/table-traits.ts";
import type { Allocation } from "../model/write-ids.ts";
import { admit, type Circumstances, ownerOf } from "../plan/admit.ts";
import type { Entity } from "../plan/kind.ts";
import type { Gap } from "../plan/planner.ts";
import { isClaimed } from "../plan/rights.ts";
import { planAround, type Surroundings } from "../plan/side-effects.ts";
import type { Step } from "../plan/steps.ts";
import { type OtherWriter, otherWriter } from "../plan/write-id-ownership.ts";
import type { Rule } from "../rules/rule.ts";
import type { StateReader, StoredRule } from "../state/rule-state.ts";
import type { StructureLock } from "./structure-lock.ts";
import type { TargetFacts } from "./target.ts";

export interface Lookups {
  readonly rule: Rule;
  readonly target: MetastoreReader;
  readonly facts: TargetFacts;
  /** A dry run of a new rule has none. */
  readonly state?: StoredRule;
  readonly structureLock?: StructureLock;
  readonly lateWrites?: { intentsFor(key: EntityKey): readonly Desired[] };
}

/** The names of the constraints that the rows tie to a table: its own, and those that point at it. */
export async function namesTiedTo(state: StateReader, { db, table }: TableName): Promise<string[]> {
  const own = await state.findKeys({ db, table, kinds: ["constraint"] });
  return [...own, ...(await state.findKeys({ kinds: ["constraint"], parent: qualified({ db, table }) }))].map(
    ({ name }) => name,
  );
}

const hasWriteIds = ({ rule, facts }: Lookups): boolean => rule.writeIds !== "off" && facts.can.holdsWriteIds;

/** Not in a turn: Hive 4 does not answer while another visit raises its transaction counter, which that does in its own. */
export function readAllocation(
  { target, facts, structureLock }: Lookups,
  table: TableName,
): Promise<Allocation> {
  const read = (): Promise<Allocation> => target.getAllocation(table);
  return read().catch((error: unknown) => {
    if (structureLock && error instanceof NoAnswer && error.sent && facts.can.setsWriteIds)
      return structureLock.run(read);
    throw error;
  });
}

async function grantsOfOthers(from: Lookups, grants: readonly ObjectGrant[]): Promise<ObjectGrant[]> {
  // One that has landed late may have no claim. Asked first, since the last look puts the claim back.
  const unsent = grants.filter(
    (grant) => !from.lateWrites?.intentsFor(rightKey(grant)).some((intent) => isClaimed(grant, { intent })),
  );
  const claims = KeyMap.byKey(await claimsOn(from, unsent.map(rightKey)));
  return unsent.filter((grant) => !isClaimed(grant, claims.get(rightKey(grant))));
}

/** A database's tables and functions on the target. */
async function contentsOf({ target, state }: Lookups, db: string): Promise<EntityKey[]> {
  const tables = new Set(await target.listTables(db));
  // A filter hook may hide a table from that list, so those that the rule has not got rid of are asked for.
  for (const { table } of (await state?.read.findKeys({ db, kinds: CONTENT_KINDS })) ?? [])
    if (table && !tables.has(table) && (await target.getTable({ db, table }))) tables.add(table);
  const functions = (await target.listFunctions()).filter((each) => each.db === db);
  return [
    ...[...tables].map((table) => tableKey({ db, table })),
    ...functions.map(({ name }) => functionKey(db, name)),
  ];
}

async function grantsOfRename(
  from: Lookups,
  table: TableName,
  to: TableName,
): Promise<Surroundings["grants"]> {
  const [claim] = await claimsOn(from, [tableKey(to)]);
  // A table of that name may be somebody else's.
  if (!claim || claim.ruleId !== from.state?.ruleId) return undefined;
  const all = (await from.target.getGrants(table)).map((grant) => ({ ...grant, ...table }));
  // Those of the rule come with the new name's rows, and under a claim, so that it can revoke them.
  const old = from.rule.grants ? await grantsOfOthers(from, all) : all;
  return { old, successor: old.length > 0 ? await from.target.getGrants(to) : [] };
}

async function aroundCreate(
  { rule, target, state, facts }: Lookups,
  step: Step & { action: "create-table" },
): Promise<Partial<Surroundings>> {
  const table = { db: step.key.db, table: step.key.table };
  const rows = (await state?.read.findRows({ ...table, kinds: ["constraint"] })) ?? [];
  const wanted = rows.flatMap(({ desired }) => (isOfKind("constraint", desired) ? [desired.constraint] : []));
  const formerConstraints = [];
  if (state && wanted.some(({ references }) => references && sameTable(references, table)))
    for (const former of await state.read.findKeys({ kinds: ["table"], parent: qualified(table) }))
      for (const constraint of await target.getConstraints(former))
        formerConstraints.push({ table: former, constraint });
  const around = { wanted, formerConstraints };
  if (!isTransactional(step.table) || rule.writeIds === "off" || !facts.can.setsWriteIds) return around;
  const [ids] = await target.getWriteIds([table]);
  // A filter hook may have hidden a table that has them.
  if (ids?.high === 0 || (await target.getTable(table))) return around;
  return { ...around, leftIds: await target.getAllocation(table) };
}

export async function readAround(from: Lookups, step: Step): Promise<Partial<Surroundings>> {
  const { target, state } = from;
  const table = { db: step.key.db, table: step.key.table };
  switch (step.action) {
    case "drop-db":
      return step.database.remote ? {} : { contents: await contentsOf(from, table.db) };
    case "drop-table":
      return {
        views: await target.listMaterializedViews(),
        constraints: await target.getConstraints(table),
        referrers: await target.getReferrers(table),
        tiedNames: state ? await namesTiedTo(state.read, table) : [],
        grants: step.renamedTo && (await grantsOfRename(from, table, step.renamedTo)),
        allocation: step.isTransactional && hasWriteIds(from) ? await target.getAllocation(table) : undefined,
      };
    case "create-table":
      return aroundCreate(from, step);
    case "alter-table":
      return step.columnsLost ? { constraints: await target.getConstraints(table) } : {};
    case "drop-constraint":
      return isKey(step.constraint) ? { referrers: await target.getReferrers(table) } : {};
    default:
      return {};
  }
}

export const claimsOn = async ({ state, facts }: Lookups, keys: readonly EntityKey[]) =>
  state && keys.length > 0 ? state.read.getClaims(facts.id, keys) : [];

/** Of those keys, the ones that a restore has put on the target. */
export const restoredOn = async (
  { state, facts }: Pick<Lookups, "state" | "facts">,
  keys: readonly EntityKey[],
) => (state && keys.length > 0 ? state.read.getRestored(facts.id, keys) : []);

/** The same for one entity, which may also have come with its table. */
export async function restoredWith(from: Pick<Lookups, "state" | "facts">, key: EntityKey) {
  const found = await restoredOn(from, [key, objectOf(key)]);
  return found.find((each) => each.key.kind === key.kind) ?? found.find(({ isWhole }) => isWhole);
}

/** The write ids on the target that a change would replace, or that would go with their table. */
async function idsAtStake(from: Lookups, { key, actual }: Entity, gap: Gap): Promise<Allocation | undefined> {
  if (isOfKind("write_ids", actual)) return actual.allocation;
  const isDropped = (gap === "extra" || gap === "unalterable") && from.rule.operations.has("DROP");
  if (!isDropped || !isOfKind("table", actual) || !isTransactional(actual.table)) return undefined;
  return hasWriteIds(from) ? readAllocation(from, key) : undefined;
}

/** Who else has used a table's write ids on the target, and the rule's claim to those. */
async function usersOf(
  from: Lookups,
  { key, desired }: Pick<Entity, "key" | "desired">,
  has: Allocation | undefined,
): Promise<{ own?: Claim; otherWriter?: OtherWriter }> {
  if (!has) return {};
  const claims = (await claimsOn(from, [writeIdsKey(key), tableKey(key)])).filter(
    ({ ruleId }) => ruleId === from.state?.ruleId,
  );
  const [own, table] = ["write_ids", "table"].map((kind) => claims.find((claim) => claim.key.kind === kind));
  const ids = isOfKind("write_ids", desired) ? desired : undefined;
  return { own, otherWriter: otherWriter(ids, has, { own, table }) };
}

export const otherWriterOf = async (from: Lookups, entity: Entity, gap: Gap): ReturnType<typeof usersOf> =>
  usersOf(from, entity, await idsAtStake(from, entity, gap));

/** The steps that make way for a step and that `admit` lets through, each once; and last the step itself. */
export async function withWayMade(
  from: Lookups,
  first: Step,
  around: Partial<Surroundings>,
): Promise<readonly Step[]> {
  const seen = new Set<string>();
  const steps: Step[] = [];
  async function add(planned: Step, found: Partial<Surroundings>): Promise<void> {
    const [before, step] = planAround(planned, found, from.facts);
    const objects = before.map(({ key }) => objectOf(key));
    const claims = KeyMap.byKey(await claimsOn(from, objects));
    for (const each of before) {
      const { key } = each;
      // Only Hive 4 allows namesakes, and one drop takes them all.
      const id = key.kind === "constraint" ? key.name : keyId(key);
      if (seen.has(id)) continue;
      const object = objectOf(key);
      const near = await readAround(from, each);
      const given: Circumstances = {
        rule: from.rule,
        owner:
          keyId(object) === keyId(objectOf(first.key))
            ? "us"
            : ownerOf(claims.get(object), from.state?.ruleId, undefined),
        makesWayFor: first.action === "drop-db" && key.db === first.key.db ? "its database" : "another",
        otherWriter: (await usersOf(from, { key, desired: undefined }, near.allocation)).otherWriter,
      };
      if (admit({ key, gap: "extra", fields: [] }, given).answer !== "go") continue;
      seen.add(id);
      await add(each, near);
    }
    steps.push(step);
  }
  await add(first, around);
  return steps;
}
