/** The calls that start and stop a rule, or ask something of whichever process runs it. */

import { assertOneMetastoreEach } from "../check/one-metastore.ts";
import { dropResync, insertOrder } from "../cluster/orders.ts";
import type { Supervisor } from "../cluster/supervisor.ts";
import { isPromoted, notRunning, Rejection, runsElsewhere } from "../model/fault.ts";
import { type Promotion, SPARE_IDS } from "../model/promotion.ts";
import type { Restore, RestoreOrder } from "../model/restore.ts";
import { ruleLabel } from "../model/rule-name.ts";
import type { Comparison, RuleStatus } from "../model/status.ts";
import { formatDuration } from "../rules/duration.ts";
import { parseRule } from "../rules/parse.ts";
import { changeRules, insertRule, type RuleRecord, setPromotion, setRuleState } from "../state/rules.ts";
import type { Sql } from "../state/sql/database.ts";
import type { OrderKind } from "../state/sql/tables.ts";
import { definitionOf } from "./definition.ts";
import { readPromotion } from "./promotion-report.ts";
import {
  assertNoLoop,
  assertNotToItself,
  type Candidate,
  candidateOf,
  identify,
  runningAmong,
  sameRule,
} from "./rule-checks.ts";
import type { RuleViews } from "./rule-views.ts";
import type { ServiceParts } from "./service-parts.ts";

/** Long enough for a takeover. */
export const ANSWER_TIMEOUT_MS = 30_000;
/** A start, an edit or a resync is on record at once. The caller waits this long so that the status shows it too. */
export const COURTESY_MS = 5_000;
const NO_REPLICA = "Check that a replica is running, and ask again.";

function assertNotFinished(record: RuleRecord): void {
  if (record.state !== "FINISHED") return;
  throw new Rejection(
    "bad_transition",
    `rule ${ruleLabel(record)} has finished: it runs once, or its schedule has ended. Edit it, or add a new rule.`,
  );
}

function assertNotPromoted(record: RuleRecord): void {
  if (record.promotion) throw isPromoted(record);
}

/** Users may have taken the ids above the spare ones since. */
function assertSameSpareIds(record: RuleRecord, spareIds: number | undefined): void {
  const { promotion } = record;
  if (!promotion || spareIds === undefined || spareIds === promotion.spareIds) return;
  throw new Rejection(
    "bad_transition",
    `rule ${ruleLabel(record)} was promoted with ${promotion.spareIds} spare ids, which cannot become ${spareIds}. Leave the number out.`,
  );
}

export function assertNotRunBySync(record: RuleRecord, replicaId: string): void {
  const { owner } = record;
  if (!owner || owner.serving || owner.id === replicaId) return;
  throw new Rejection(
    "bad_transition",
    `"hms-replicator sync" is running rule ${ruleLabel(record)} in ${owner.name}. End it there.`,
  );
}

export function timeout(record: RuleRecord, what: string, timeoutMs: number, advice: string): Rejection {
  return new Rejection(
    "timeout",
    `rule ${ruleLabel(record)} has not ${what} within ${formatDuration(timeoutMs)}. ${advice}`,
  );
}

export class RuleControl {
  readonly #parts: ServiceParts;
  readonly #supervisor: Supervisor;
  readonly #views: RuleViews;

  constructor(parts: ServiceParts, supervisor: Supervisor, views: RuleViews) {
    this.#parts = parts;
    this.#supervisor = supervisor;
    this.#views = views;
  }

  async start(id: number): Promise<void> {
    const record = await this.#views.record(id);
    if (record.state === "ACTIVE") return;
    assertNotFinished(record);
    const assertMayRun = await this.#admitRun(record);
    const order = await this.#change(id, async (db, current) => {
      assertNotFinished(current);
      await assertMayRun(db);
      await setRuleState(db, id, "ACTIVE");
      return this.#post(db, id, "start", COURTESY_MS);
    });
    // Whatever keeps it from running shows in its status.
    await this.#supervisor.mailbox.collect(order, COURTESY_MS).catch(() => {});
  }

  async stop(id: number, { drain, timeoutMs }: { drain: boolean; timeoutMs: number }): Promise<RuleStatus> {
    const record = await this.#views.record(id);
    const assertMayRun = drain ? await this.#admitRun(record) : undefined;
    const order = await this.#change(id, async (db, current) => {
      assertNotFinished(current);
      await assertMayRun?.(db);
      await setRuleState(db, id, "DISABLED");
      return this.#post(db, id, drain ? "drain" : "stop", timeoutMs);
    });
    if (await this.#supervisor.mailbox.collect(order, timeoutMs)) return (await this.#views.info(id)).status;
    throw drain
      ? timeout(
          record,
          "drained",
          timeoutMs,
          "It stops now, and keeps what is pending. Drain it again to go on.",
        )
      : timeout(record, "stopped", timeoutMs, "It stops as soon as its last calls have ended.");
  }

  async promote(
    id: number,
    { spareIds, timeoutMs }: { spareIds?: number; timeoutMs: number },
  ): Promise<Promotion> {
    const record = await this.#views.record(id);
    assertSameSpareIds(record, spareIds);
    // By now the rule that goes the other way may run.
    const earlier = record.promotion && (await this.#promotion(id));
    if (earlier?.complete) return earlier;
    const assertLoopFree = record.state === "ACTIVE" ? undefined : await this.#checkStored(record);
    const order = await this.#change(id, async (db, current) => {
      assertSameSpareIds(current, spareIds);
      await assertLoopFree?.(db);
      if (!current.promotion) await setPromotion(db, current, { spareIds: spareIds ?? SPARE_IDS.standard });
      await setRuleState(db, id, "DISABLED");
      await dropResync(db, id);
      return this.#post(db, id, "promote", timeoutMs);
    });
    if (await this.#supervisor.mailbox.collect(order, timeoutMs)) return this.#promotion(id);
    const advice =
      "It stops now, and its target is not yet safe to write. Check that the target answers, and promote it again.";
    throw timeout(record, "completed its promotion", timeoutMs, advice);
  }

  async wait(id: number, timeoutMs: number, signal: AbortSignal): Promise<RuleStatus> {
    const record = await this.#views.record(id);
    assertNotPromoted(record);
    if (record.state === "DISABLED" && record.owner?.serving !== false) throw notRunning(record);
    const order = await this.#post(this.#parts.database.writer, id, "wait", timeoutMs);
    const answer = await this.#supervisor.mailbox.collect(order, timeoutMs, signal);
    if (answer?.status) return answer.status;
    const { status } = await this.#views.info(id);
    if (answer) return status;
    if (status.schedule?.waiting) throw timeout(record, "caught up", timeoutMs, status.health.reason);
    const waiting =
      status.deferred > 0 ? ` and ${status.deferred} waiting for files, which its problems name` : "";
    const phase = `Its phase is ${status.phase}, with ${status.pending} pending${waiting}.`;
    const why =
      status.error?.message ??
      (status.health.state === "unknown" ? `${phase} ${status.health.reason}` : phase);
    throw timeout(record, "caught up", timeoutMs, why);
  }

  async resync(id: number): Promise<void> {
    const order = await changeRules(this.#parts.database, async (db) => {
      const record = await this.#views.record(id, db);
      assertNotFinished(record);
      const orderId = await this.#orderResync(db, record);
      return record.state === "ACTIVE" ? orderId : undefined;
    });
    if (order !== undefined) await this.#supervisor.mailbox.collect(order, COURTESY_MS);
  }

  async retry(id: number): Promise<void> {
    const record = await this.#views.record(id);
    if (!record.owner) assertNotPromoted(record);
    if (record.state !== "ACTIVE" && !record.owner) throw notRunning(record);
    const order = await this.#post(this.#parts.database.writer, id, "retry", ANSWER_TIMEOUT_MS);
    if (await this.#supervisor.mailbox.collect(order, ANSWER_TIMEOUT_MS)) return;
    throw timeout(record, "begun to retry", ANSWER_TIMEOUT_MS, NO_REPLICA);
  }

  async compare(id: number, { repair }: { repair: boolean }): Promise<Comparison> {
    const record = await this.#views.record(id);
    const assertMayRun = repair ? await this.#admitRun(record) : undefined;
    const order = await changeRules(this.#parts.database, async (db) => {
      await assertMayRun?.(db);
      return this.#post(db, id, repair ? "repair" : "verify", ANSWER_TIMEOUT_MS);
    });
    const answer = await this.#supervisor.mailbox.collect(order, ANSWER_TIMEOUT_MS);
    if (answer?.comparison) return answer.comparison;
    throw timeout(record, "begun to compare", ANSWER_TIMEOUT_MS, NO_REPLICA);
  }

  async checkReadiness(id: number): Promise<void> {
    const record = await this.#views.record(id);
    const order = await this.#post(this.#parts.database.writer, id, "ready", ANSWER_TIMEOUT_MS);
    if (await this.#supervisor.mailbox.collect(order, ANSWER_TIMEOUT_MS)) return;
    throw timeout(record, "begun its check of readiness", ANSWER_TIMEOUT_MS, NO_REPLICA);
  }

  async restore(record: RuleRecord, asked: RestoreOrder): Promise<Restore> {
    const { writer: db, phrases } = this.#parts.database;
    const order = await insertOrder({ db, phrases }, record.id, "restore", ANSWER_TIMEOUT_MS, asked);
    const answer = await this.#supervisor.mailbox.collect(order, ANSWER_TIMEOUT_MS);
    if (answer?.restore) return answer.restore;
    throw timeout(record, "begun the restore", ANSWER_TIMEOUT_MS, NO_REPLICA);
  }

  /** For `sync`. It leaves the rule's state as it is, so a later `serve` starts nothing unasked. */
  async findOrCreate(candidate: Candidate, { resync }: { resync: boolean }): Promise<number> {
    await assertOneMetastoreEach(this.#parts, candidate);
    const assertMayRun = await this.#check(candidate, (await this.#findSame(candidate))?.id);
    return changeRules(this.#parts.database, async (db) => {
      await assertMayRun(db);
      const same = await this.#findSame(candidate, db);
      if (same?.state === "ACTIVE" && same.owner?.serving) throw runsElsewhere(same, same.owner.name);
      if (same?.promotion && resync) await this.#orderResync(db, same);
      else if (same) assertNotPromoted(same);
      const now = this.#parts.clock.wallTime();
      return same?.id ?? insertRule(db, definitionOf(candidate, now), now, this.#parts.hasEventStore);
    });
  }

  async #promotion(id: number): Promise<Promotion> {
    const record = await this.#views.record(id);
    const { promotion } = record;
    if (promotion) return readPromotion(this.#parts.database, await this.#views.info(id), promotion);
    throw new Rejection(
      "bad_transition",
      `rule ${ruleLabel(record)} was resynced during its promotion. Promote it again.`,
    );
  }

  /** It stays on record until the rule has run and taken it up. */
  async #orderResync(db: Sql, record: RuleRecord): Promise<number> {
    const { id, orders, promotion } = record;
    if (orders.some(({ kind }) => kind === "promote"))
      throw new Rejection(
        "bad_transition",
        `rule ${ruleLabel(record)} is being promoted. Wait for that, or stop it first.`,
      );
    if (promotion) await setPromotion(db, record, undefined);
    return orders.find(({ kind }) => kind === "resync")?.id ?? this.#post(db, id, "resync");
  }

  async #findSame(candidate: Candidate, db = this.#parts.database.reader): Promise<RuleRecord | undefined> {
    return sameRule(await this.#supervisor.records.read(db), candidate);
  }

  /** A drain or a repair runs a stopped rule, which after a failover would fight the rule that goes the other way. */
  async #admitRun(record: RuleRecord): Promise<(db: Sql) => Promise<void>> {
    assertNotPromoted(record);
    const assertLoopFree = record.state === "ACTIVE" ? undefined : await this.#checkStored(record);
    return async (db) => {
      assertNotPromoted(await this.#views.record(record.id, db));
      await assertLoopFree?.(db);
    };
  }

  #checkStored(record: RuleRecord): Promise<(db: Sql) => Promise<void>> {
    return this.#check(candidateOf(this.#parts, parseRule(record.text), record.source), record.id);
  }

  /** Asks the metastores who they are, and gives the check for loops, which can then run in a transaction. */
  async #check(candidate: Candidate, id = 0): Promise<(db: Sql) => Promise<void>> {
    const running = async (reader: Sql): Promise<RuleRecord[]> => {
      const records = await this.#supervisor.records.read(reader);
      return (await runningAmong({ ...this.#parts.database, reader }, records)).filter(
        (each) => each.id !== id,
      );
    };
    const uuids = await identify(this.#parts, [candidate, ...(await running(this.#parts.database.reader))]);
    assertNotToItself(candidate, uuids);
    return async (db) => assertNoLoop(candidate, await running(db), uuids);
  }

  #change<T>(id: number, change: (db: Sql, current: RuleRecord) => Promise<T>): Promise<T> {
    return changeRules(this.#parts.database, async (db) => {
      const current = await this.#views.record(id, db);
      assertNotRunBySync(current, this.#parts.replicaId);
      return change(db, current);
    });
  }

  #post(db: Sql, id: number, kind: OrderKind, timeoutMs?: number): Promise<number> {
    return insertOrder({ db, phrases: this.#parts.database.phrases }, id, kind, timeoutMs);
  }
}
