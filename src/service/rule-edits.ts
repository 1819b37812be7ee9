/** Adds, edits and deletes rules. The changes of one call are stored together or not at all. */
import { assertOneMetastoreEach } from "../check/one-metastore.ts";
import { insertOrder } from "../cluster/orders.ts";
import type { Supervisor } from "../cluster/supervisor.ts";
import { notFound, Rejection } from "../model/fault.ts";
import { nameProblem, ruleLabel } from "../model/rule-name.ts";
import { parseRule } from "../rules/parse.ts";
import {
  changeRules,
  etagOf,
  insertRule,
  markDeleted,
  type RuleRecord,
  replaceText,
  ruleAddedWith,
  setRuleName,
  setRuleState,
} from "../state/rules.ts";
import type { Sql } from "../state/sql/database.ts";
import { definitionOf } from "./definition.ts";
import {
  assertNoLoop,
  assertNotToItself,
  assertSameRoute,
  type Candidate,
  candidateOf,
  identify,
  type RunningRule,
  runningAmong,
  type Uuids,
} from "./rule-checks.ts";
import { ANSWER_TIMEOUT_MS, assertNotRunBySync, COURTESY_MS, timeout } from "./rule-control.ts";
import { ChangeRefused, type RuleChange } from "./rule-service.ts";
import type { ServiceParts } from "./service-parts.ts";

type Existing = Exclude<RuleChange, { action: "add" }>;

/** A change with its new text, if it has one, as the service would run it. */
type Step =
  | (Extract<RuleChange, { action: "add" }> & { readonly candidate: Candidate })
  | (Existing & { readonly candidate?: Candidate });

/** One after the other, and a failure says whose it is. */
async function eachChange<Change, Result>(
  changes: readonly Change[],
  work: (change: Change) => Result | Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  try {
    for (const change of changes) results.push(await work(change));
    return results;
  } catch (error) {
    throw new ChangeRefused(results.length, error);
  }
}

function assertGoodName(name: string | null | undefined): void {
  const problem = typeof name === "string" && nameProblem(name);
  if (problem) throw new Rejection("invalid", `${problem}.`);
}

type OrderedStop = { readonly record: RuleRecord; readonly order: number };

function recordFor({ id, ifMatch }: Existing, records: readonly RuleRecord[]): RuleRecord {
  const record = records.find((each) => each.id === id && each.state !== "DELETED");
  if (!record) throw notFound(id);
  if (!ifMatch || ifMatch.includes(etagOf(record))) return record;
  throw new Rejection(
    "stale",
    `rule ${ruleLabel(record)} has been edited since it was read. Read it again, and repeat your change if it still applies.`,
  );
}

export class RuleEdits {
  readonly #parts: ServiceParts;
  readonly #supervisor: Supervisor;

  constructor(parts: ServiceParts, supervisor: Supervisor) {
    this.#parts = parts;
    this.#supervisor = supervisor;
  }

  /** Gives each change's rule. A dry run gives null for one that it would add. */
  async apply(changes: readonly RuleChange[], { dryRun = false } = {}): Promise<(number | null)[]> {
    const { steps, uuids } = await this.#prepare(changes);
    const stored = await changeRules(this.#parts.database, async (db) => {
      const records = await this.#supervisor.records.read(db);
      await this.#assertFit(db, steps, records, uuids);
      return dryRun ? [] : eachChange(steps, (step) => this.#store(db, step, records));
    });
    if (dryRun) return changes.map((change) => (change.action === "add" ? null : change.id));
    this.#supervisor.wake();
    const { mailbox } = this.#supervisor;
    await Promise.all([
      ...stored.map(({ stop }) => stop && this.#stopped(stop)),
      ...stored.map(({ restart }) => restart && mailbox.collect(restart, COURTESY_MS).catch(() => {})),
    ]);
    return stored.map(({ id }) => id);
  }

  async applyOne(change: RuleChange): Promise<number> {
    const [id] = await this.apply([change]).catch((error: unknown) => {
      throw error instanceof ChangeRefused ? error.cause : error;
    });
    return Number(id);
  }

  /** All that asks the metastores, which must not happen within a transaction. */
  async #prepare(changes: readonly RuleChange[]): Promise<{ steps: Step[]; uuids: Uuids }> {
    const parts = this.#parts;
    const records = await this.#supervisor.records.read(parts.database.reader);
    const routeChecks = new Map<string, Promise<void>>();
    const checked = async (change: RuleChange): Promise<Step> => {
      const step = await this.#stepOf(change, records);
      if (!step.candidate) return step;
      const route = JSON.stringify([step.candidate.source, step.candidate.dest]);
      if (!routeChecks.has(route)) routeChecks.set(route, assertOneMetastoreEach(parts, step.candidate));
      await routeChecks.get(route);
      return step;
    };
    // All at once, so that a server that does not answer is waited for once, and not for each rule.
    const pending = changes.map(checked);
    await Promise.allSettled(pending);
    const steps = await eachChange(pending, (step) => step);
    const mayRun = steps.some((step) => (step.action === "add" ? step.start : step.candidate));
    const running = mayRun ? await runningAmong(parts.database, records) : [];
    const uuids = await identify(parts, [...steps.flatMap((step) => step.candidate ?? []), ...running]);
    await eachChange(steps, ({ candidate }) => candidate && assertNotToItself(candidate, uuids));
    return { steps, uuids };
  }

  async #stepOf(change: RuleChange, records: readonly RuleRecord[]): Promise<Step> {
    if (change.action !== "delete") assertGoodName(change.name);
    if (change.action === "add")
      return { ...change, candidate: candidateOf(this.#parts, parseRule(change.rule)) };
    const record = recordFor(change, records);
    if (change.action === "delete" || change.rule === undefined) return change;
    const rule = parseRule(change.rule);
    const candidate = candidateOf(this.#parts, rule, rule.source ?? record.source);
    await assertSameRoute(this.#parts, record, candidate);
    return { ...change, candidate };
  }

  /** With the other rules, and with each other. */
  async #assertFit(
    db: Sql,
    steps: readonly Step[],
    records: readonly RuleRecord[],
    uuids: Uuids,
  ): Promise<void> {
    const holders = new Map(records.map(({ id, name }) => [name, `rule ${id}`]));
    const touched = new Set<number>();
    await eachChange(steps, async (step) => {
      if (step.action === "add" && (await this.#earlierTry(db, step, records))) return;
      if (step.action !== "add") {
        const record = recordFor(step, records);
        if (touched.has(record.id))
          throw new Rejection("invalid", `rule ${ruleLabel(record)} is changed twice.`);
        touched.add(record.id);
        if (step.action === "delete" || step.candidate) assertNotRunBySync(record, this.#parts.replicaId);
        if (step.action === "delete" || step.name !== undefined) holders.delete(record.name);
      }
      if (step.action === "delete" || !step.name) return;
      const holder = holders.get(step.name);
      if (holder)
        throw new Rejection("conflict", `the name "${step.name}" is taken by ${holder}. Choose another.`);
      holders.set(step.name, "an earlier change");
    });
    await this.#assertNoLoop(db, steps, records, uuids);
  }

  /** Among the rules that run once the changes are made. */
  async #assertNoLoop(
    db: Sql,
    steps: readonly Step[],
    records: readonly RuleRecord[],
    uuids: Uuids,
  ): Promise<void> {
    const now = await runningAmong({ ...this.#parts.database, reader: db }, records);
    const running = new Map<number | Step, RunningRule>(now.map((record) => [record.id, record]));
    const keyOf = (step: Step) => (step.action === "add" ? step : step.id);
    for (const step of steps) {
      const before = running.get(keyOf(step));
      if (!step.candidate || !(step.action === "add" ? step.start : before)) continue;
      const name = ("name" in step && step.name) || null;
      running.set(keyOf(step), { name, ...before, ...step.candidate, text: step.candidate.rule.text });
    }
    await eachChange(steps, (step) => {
      const own = running.get(keyOf(step));
      if (step.candidate && own)
        assertNoLoop(
          step.candidate,
          [...running.values()].filter((other) => other !== own),
          uuids,
        );
    });
  }

  /** The rule that the same request has made already. */
  async #earlierTry(
    db: Sql,
    { idempotencyKey, rule, name = null }: Extract<Step, { action: "add" }>,
    records: readonly RuleRecord[],
  ): Promise<RuleRecord | undefined> {
    const id = idempotencyKey === undefined ? undefined : await ruleAddedWith(db, idempotencyKey);
    const earlier = records.find((each) => each.id === id);
    if (!earlier || (earlier.text === rule && earlier.name === name)) return earlier;
    throw new Rejection(
      "conflict",
      `an earlier request with this Idempotency-Key has added rule ${ruleLabel(earlier)}, with another text or name. Edit that rule.`,
    );
  }

  async #store(
    db: Sql,
    step: Step,
    records: readonly RuleRecord[],
  ): Promise<{ id: number; stop?: OrderedStop; restart?: number }> {
    const { clock, hasEventStore, database } = this.#parts;
    const now = clock.wallTime();
    if (step.action === "add") {
      const { name, idempotencyKey, candidate } = step;
      const earlier = await this.#earlierTry(db, step, records);
      if (earlier) return { id: earlier.id };
      const rule = { ...definitionOf(candidate, now), name, idempotencyKey };
      const id = await insertRule(db, rule, now, hasEventStore);
      if (step.start) await setRuleState(db, id, "ACTIVE");
      return { id };
    }
    const record = recordFor(step, records);
    const { id } = record;
    if (step.action === "delete") {
      await markDeleted(db, id);
      const order = await insertOrder({ db, phrases: database.phrases }, id, "stop", ANSWER_TIMEOUT_MS);
      return { id, stop: { record, order } };
    }
    if (step.candidate) await replaceText(db, record, definitionOf(step.candidate, now, record));
    if (step.name !== undefined) await setRuleName(db, id, step.name);
    if (!step.candidate || record.state !== "ACTIVE") return { id };
    // Until its owner has taken the new text, its health is that of the old one.
    return { id, restart: await insertOrder({ db, phrases: database.phrases }, id, "start", COURTESY_MS) };
  }

  async #stopped({ record, order }: OrderedStop): Promise<void> {
    if (await this.#supervisor.mailbox.collect(order, ANSWER_TIMEOUT_MS)) return;
    throw timeout(
      record,
      "stopped",
      ANSWER_TIMEOUT_MS,
      "It is deleted as soon as its last calls have ended.",
    );
  }
}
