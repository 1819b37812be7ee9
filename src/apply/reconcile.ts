/** The one loop, for every kind: read the target, plan, admit, execute, read back. */

import { whyUnread } from "../hive/absence.ts";
import { Refusal } from "../hive/metastore.ts";
import { isolateRefusals } from "../hive/refusals.ts";
import { sameJson } from "../model/equality.ts";
import type { Restored } from "../model/history.ts";
import { KeyMap } from "../model/key-map.ts";
import { CHILD_KINDS, type EntityKind, isChildKind, isRightKind, OBJECT_KINDS } from "../model/kinds.ts";
import { isOfKind, type Row } from "../model/rows.ts";
import {
  type Admission,
  admit,
  type Circumstances,
  couldUndoRestore,
  type Owner,
  ownerOf,
} from "../plan/admit.ts";
import type { Unlanded } from "../plan/awaited.ts";
import type { Entity, Kind, Setting } from "../plan/kind.ts";
import { PLANNERS } from "../plan/kinds.ts";
import { type Change, planChange } from "../plan/planner.ts";
import { isBatched, rankOf, reachesOtherTables, type Step, writesStatistics } from "../plan/steps.ts";
import type { OtherWriter } from "../plan/write-id-ownership.ts";
import { groupBy } from "../runtime/batches.ts";
import { READERS } from "./actual.ts";
import { claimedWith, execute, markDirty, NameTaken } from "./execute.ts";
import { Waits } from "./files/waits.ts";
import { findParent, firstUnmet, hasChanged } from "./needs.ts";
import { refusedBy, storedOtherwise } from "./outcomes.ts";
import { claimsOn, otherWriterOf, readAround, restoredOn, withWayMade } from "./surroundings.ts";
import type { Visit } from "./visit.ts";

const MOST_REREADS = 3;

/** A row on its way through the loop. */
export interface Item<K extends EntityKind = EntityKind> extends Entity<K> {
  readonly row: Row;
  /** The newest state that has landed, while `unlanded` is set. */
  desired: Entity<K>["desired"];
  actual: Entity<K>["actual"];
  unlanded?: Unlanded;
  isNew?: boolean;
  owner: Owner;
  otherWriter?: OtherWriter;
  restored?: Restored;
  /** Refused statistics block the row only once the rest of it is right. */
  refusal?: Refusal;
}

interface Task {
  readonly item: Item;
  readonly change: Change;
  readonly step: Step;
}
type Planned = Omit<Task, "step">;

/** `isEmpty`: the table that the rows are within has just been created. Each row ends with an outcome. */
export async function reconcile<K extends EntityKind>(
  visit: Visit,
  kind: K,
  rows: readonly Row[],
  within: Pick<Setting<K>, "table" | "engines"> & { readonly isEmpty?: boolean },
): Promise<readonly Item<K>[]> {
  const { rule, facts } = visit.context;
  const { outcomes } = visit;
  const planner: Kind<K> = PLANNERS[kind];
  const items = rows.map((row): Item<K> => {
    const desired = isOfKind(kind, row.desired) ? row.desired : undefined;
    return { row, key: row.key, desired, actual: undefined, owner: "us" };
  });
  const waits = await Waits.of(visit, rows);
  let open = items;
  try {
    for (let round = 0; open.length > 0; round++) {
      const at: Setting<K> = { ...facts, ...within, rule, mending: round > 0 };
      const found =
        round === 0 && within.isEmpty
          ? []
          : await readSteadily(visit, () => READERS[kind](visit.context, open, at));
      const plans: Planned[] = [];
      open.forEach((item, index) => {
        const actual = found[index];
        if (actual instanceof Refusal) outcomes.blocked(item.row, whyUnread("target", actual));
        else item.actual = actual;
        if (!outcomes.has(item.row)) plans.push(planLanded(kind, item, at, round === 0 ? waits : undefined));
      });
      if (round === 0) await findRestored(visit, plans);
      if (round === 0 && waits && kind === "partition")
        for (const plan of plans) await awaitNewName(visit, plan);
      if (round === 0 && (OBJECT_KINDS.includes(kind) || isRightKind(kind)))
        for (const plan of plans) await findOwner(visit, plan);
      if (kind === "write_ids" || kind === "table")
        for (const plan of plans) await findOtherWriter(visit, plan);
      const tasks: Task[] = [];
      for (const plan of plans)
        if (!outcomes.has(plan.item.row)) tasks.push(...tasksOf(visit, plan, round, planner.rounds));
      await carryOut(visit, tasks);
      for (const { item, change } of plans) {
        const isSure = change.gap === "extra" || change.steps.at(-1)?.isExact;
        if (isSure && !outcomes.has(item.row)) finish(visit, item, change.warnings);
      }
      open = open.filter(({ row }) => !outcomes.has(row));
    }
  } catch (error) {
    // A refusal that no step expected, such as that of a read, blocks the rows that it was for.
    if (!(error instanceof Refusal)) throw error;
    for (const { row } of open) if (!outcomes.has(row)) outcomes.blocked(row, refusedBy(error));
  }
  waits?.save();
  for (const { key, row, desired, actual } of planner.unblocks ? items : []) {
    const filter = desired && actual && planner.unblocks?.(key, desired);
    if (filter)
      outcomes.also((writer) => markDirty(writer, [{ ...filter, statuses: ["blocked"] }], row.since));
  }
  return items;
}

/** A read can take several calls. A late write that lands between two of them shows a state that never was. */
async function readSteadily<T>({ context, object }: Visit, read: () => Promise<T>): Promise<T> {
  let found = await read();
  for (let again = 0; again < MOST_REREADS && context.lateWrites.concerns(object); again++) {
    const before = found;
    found = await read();
    if (sameJson(before, found)) break;
  }
  return found;
}

/** Plans the newest state whose files have landed. If there is none, `admit` will defer the whole change. */
function planLanded<K extends EntityKind>(kind: K, item: Item<K>, at: Setting<K>, waits?: Waits): Planned {
  const planned: Planned = { item, change: planChange(kind, item, at) };
  if (!waits) return planned;
  item.unlanded = waits.unlandedOf(planned.item, planned.change);
  const landed = item.unlanded?.landed;
  if (!isOfKind(kind, landed)) return planned;
  item.desired = landed;
  return { item, change: planChange(kind, item, at) };
}

const ask = (
  visit: Visit,
  { item: { owner, otherWriter, restored, row, unlanded }, change }: Planned,
  more?: Partial<Circumstances>,
): Admission =>
  admit(change, {
    rule: visit.context.rule,
    owner,
    otherWriter,
    restored,
    row,
    isUnlanded: unlanded && !unlanded.landed,
    now: visit.outcomes.startedAt,
    ...more,
  });

/** Also where the target lacks the old name, since an older one may be waiting for it in turn. */
async function awaitNewName(visit: Visit, planned: Planned): Promise<void> {
  const { row } = planned.item;
  const unmet =
    row.renamedTo && (await firstUnmet(visit, row, [{ what: "successor", table: row.renamedTo }]));
  if (unmet) goes(visit, planned, { unmet });
}

async function findRestored({ context }: Visit, plans: readonly Planned[]): Promise<void> {
  const atStake = plans.filter(({ change }) => couldUndoRestore(change.gap)).map(({ item }) => item);
  const keys = atStake.map(({ key }) => key);
  const found = KeyMap.byKey(await restoredOn(context, keys));
  for (const item of atStake) item.restored = found.get(item.key);
}

/** Finds whose an object is, and claims it if the rule takes it over or has turned out to have created it. */
async function findOwner(visit: Visit, { item, change }: Planned): Promise<void> {
  const { state, facts } = visit.context;
  const { key, desired, actual } = item;
  const [claim] = await claimsOn(visit.context, [key]);
  item.owner = desired || actual ? ownerOf(claim, state.ruleId, actual) : "nobody";
  // A right that was there before is never adopted, and so never revoked.
  if (isRightKind(key.kind)) return;
  const { answer } = ask(visit, { item, change });
  const isWelcome = answer === "go" || (answer === "skip" && change.fields.length === 0);
  const adopts = item.owner === "nobody" && desired && actual && isWelcome;
  if (!adopts && item.owner !== "creating") return;
  const taken = { key, state: adopts ? "adopted" : "created" } as const;
  if (!(await state.transaction((writer) => writer.putClaim(facts.id, taken))))
    return findOwner(visit, { item, change });
  if (adopts) item.owner = "us";
}

/** In each round, since one may come at any time. Ids that are equal are claimed just as far as they go. */
async function findOtherWriter(visit: Visit, { item, change }: Planned): Promise<void> {
  const { key, desired, actual } = item;
  const { own, otherWriter } = await otherWriterOf(visit.context, item, change.gap);
  item.otherWriter = otherWriter;
  if (!isOfKind("write_ids", actual) || change.gap !== "none" || ask(visit, { item, change }).answer !== "go")
    return;
  const isFinal = isOfKind("write_ids", desired) && desired.final;
  const claim = isFinal ? { intent: desired } : { reach: actual.allocation?.counter };
  if (isFinal || own?.reach !== claim.reach)
    visit.outcomes.also((writer) =>
      writer.putClaim(visit.context.facts.id, { key, state: "created", ...claim }),
    );
}

/** The steps that are to be tried. A row that has none gets its outcome. */
function tasksOf(visit: Visit, { item, change }: Planned, round: number, rounds: number): Task[] {
  const { row, refusal } = item;
  if (!goes(visit, { item, change })) return [];
  const steps = refusal ? change.steps.filter((step) => !writesStatistics(step)) : change.steps;
  if (change.gap === "none") finish(visit, item, change.warnings);
  else if (refusal && steps.length === 0) visit.outcomes.blocked(row, refusedBy(refusal, "statistics"));
  else if (round === 0 || (round < rounds && change.gap === "different"))
    return steps.map((step) => ({ item, change, step }));
  else visit.outcomes.blocked(row, storedOtherwise(change));
  return [];
}

/** Any answer but "go" is the row's outcome. */
function goes(visit: Visit, planned: Planned, more?: Partial<Circumstances>): boolean {
  const { outcomes } = visit;
  const { item } = planned;
  const admission = ask(visit, planned, more);
  if (admission.answer === "block") outcomes.blocked(item.row, admission.why);
  if (admission.answer === "skip") outcomes.done(item.row, [admission.why], "skipped");
  if (admission.answer === "defer") {
    if (admission.awaits === "its files") outcomes.awaitsItsFiles(item.row);
    else if (admission.awaits) outcomes.awaitsOtherFiles(item.row, admission.reason);
    else outcomes.postponed(item.row, admission.until);
  }
  if (admission.answer === "leave") finish(visit, item, admission.why ? [admission.why] : []);
  return admission.answer === "go";
}

function finish(
  { outcomes, context }: Visit,
  { row, key, unlanded }: Item,
  warnings: Change["warnings"],
): void {
  if (unlanded?.landed) outcomes.awaitsItsFiles(row);
  else outcomes.done(row, warnings);
  if (row.desired || (isChildKind(key.kind) && !isRightKind(key.kind))) return;
  outcomes.also(async (writer) => {
    // Hive 4 keeps the write ids under the name, and a create that lands late would have them.
    await writer.deleteClaims(context.lateWrites.intentsFor(key).length > 0 ? [key] : claimedWith(key));
    // The rows under a table go with it, unless it has come back in the meantime.
    if (key.kind !== "table" || (await hasChanged(writer, row))) return;
    const { db, table } = key;
    if (context.rule.grants)
      await writer.deleteClaims(await writer.findKeys({ db, table, kinds: ["table_grant"] }));
    await writer.deleteRows({ db, table, kinds: CHILD_KINDS });
  });
}

async function carryOut(visit: Visit, tasks: readonly Task[]): Promise<void> {
  const isOpen = ({ item, step }: Task): boolean =>
    !visit.outcomes.has(item.row) && !(item.refusal && writesStatistics(step));
  for (const [, alike] of [...groupBy(tasks, ({ step }) => rankOf(step))].sort(([a], [b]) => a - b)) {
    const batch: Task[] = [];
    for (const task of alike) {
      if (!isOpen(task) || (task.step.needs && !(await isAdmitted(visit, task)))) continue;
      if (isBatched(task.step)) batch.push(task);
      else await orRefused(visit, [task], () => executeAlone(visit, task));
    }
    await orRefused(visit, batch, async (some) => {
      const [steps, rows] = [some.map(({ step }) => step), some.map(({ item }) => item.row)];
      await execute(visit, steps, rows);
      for (const task of some) noteExecuted(task);
    });
  }
}

async function isAdmitted(visit: Visit, task: Task, more?: Partial<Circumstances>): Promise<boolean> {
  return goes(visit, task, { unmet: await firstUnmet(visit, task.item.row, task.step.needs ?? []), ...more });
}

/** With the steps that make way for it. A table's write that reaches other tables waits for its turn. */
async function executeAlone(visit: Visit, task: Task): Promise<void> {
  const { context } = visit;
  const { item, step: planned } = task;
  const work = async (hasTurn: boolean): Promise<void> => {
    const around = await readAround(context, planned);
    const contents = around.contents && {
      keys: around.contents,
      claims: await claimsOn(context, around.contents),
      restored: await restoredOn(context, around.contents),
    };
    if (contents && !(await isAdmitted(visit, task, { contents }))) return;
    const steps = await withWayMade(context, planned, around);
    if (!hasTurn && planned.key.kind === "table" && steps.length > 1) return inTurn();
    const step = steps.at(-1) ?? planned;
    // What it needs may have gone while it waited for its turn.
    const asksAgain = step.needs !== planned.needs || (hasTurn && step.needs);
    if (asksAgain && !(await isAdmitted(visit, { ...task, step }))) return;
    for (const each of steps) await execute(visit, [each], [item.row]);
    noteExecuted(task);
    if (!step.isPartial) return;
    visit.outcomes.postponed(item.row);
    visit.again = true;
  };
  const inTurn = (): Promise<void> => context.structureLock.run(() => work(true));
  await (reachesOtherTables(planned) ? inTurn() : work(false));
}

function noteExecuted({ item, step }: Task): void {
  item.owner = "creating";
  item.isNew ||= step.intent !== undefined;
  if (step.action === "drop-table") item.actual = undefined;
}

/** A refused batch is halved, so that only the culprits are blocked. But first: is what they are within still there? */
async function orRefused(
  visit: Visit,
  tasks: readonly Task[],
  call: (some: readonly Task[]) => Promise<void>,
): Promise<void> {
  const refusals = await isolateRefusals(tasks, async (some) => {
    try {
      await call(some);
    } catch (error) {
      const row = some === tasks ? tasks[0]?.item.row : undefined;
      // The next visit finds whose it is, and says so.
      visit.again ||= error instanceof NameTaken;
      if (row && error instanceof NameTaken) return visit.outcomes.postponed(row);
      const unmet = row && error instanceof Refusal && (await findParent(visit, row));
      if (!unmet) throw error;
      for (const task of some) goes(visit, task, { unmet });
    }
  });
  for (const [{ item, step }, refusal] of refusals) {
    // The source may have lost it with a namesake, unseen, and have another in its place.
    visit.rereadsSource ||= step.action === "create-constraint" && item.row.attempts === 0;
    if (writesStatistics(step)) item.refusal = refusal;
    else visit.outcomes.blocked(item.row, refusedBy(refusal));
  }
}
