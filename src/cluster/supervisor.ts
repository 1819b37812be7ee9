/** Decides which rules this process leases. It is the same on the embedded store, where it has no rivals. */
import { hostname } from "node:os";
import { Fault, messageOf, notFound, runsElsewhere, toFault } from "../model/fault.ts";
import type { Runner } from "../runner/runner.ts";
import { Bell } from "../runtime/bell.ts";
import { sleep } from "../runtime/clock.ts";
import { Mutex } from "../runtime/mutex.ts";
import { type RuleRecord, RuleRecords } from "../state/rules.ts";
import { fencedFault } from "../state/sql-rule-state.ts";
import { eraseRule, tidy, tidyEveryMs, withStreamHere } from "./housekeeping.ts";
import { Lease } from "./lease.ts";
import { LeasedRule, type LeaseOwner } from "./leased-rule.ts";
import {
  expelReplicas,
  listReplicas,
  type ReplicaSighting,
  releaseLease,
  removeReplicas,
  takeLease,
} from "./leases.ts";
import { type Answer, Mailbox, refusal } from "./mailbox.ts";
import { EXCLUSIVE_TIMING, type LeaseTiming, Membership, SHARED_TIMING } from "./membership.ts";
import { sweepOrders } from "./orders.ts";
import type { ReplicaParts } from "./parts.ts";
import { placeRules } from "./placement.ts";
import { Publisher } from "./publisher.ts";
import { isOfRecord, readReports } from "./reports.ts";
import { router } from "./routes.ts";

/** A replica that has missed this many heartbeats is given no more rules. */
const MISSED_HEARTBEATS = 3;

export interface LoneRun {
  readonly id: number;
  readonly runner: Runner;
  /** Aborted, with a Fault, when another process has taken the rule. The runner then stops for good. */
  readonly lost: AbortSignal;
}

export class Supervisor implements LeaseOwner {
  readonly parts: ReplicaParts;
  readonly routeOf: ReturnType<typeof router>;
  readonly mailbox: Mailbox;
  readonly records = new RuleRecords();
  /** As last read: what there is to show while the store is down. */
  lastRecords: readonly RuleRecord[] = [];
  eventStoreFailure: Fault | undefined;
  /** Of the serving replicas, one reports the rules that nobody has leased. */
  reportsUnleased = true;
  readonly #timing: LeaseTiming;
  readonly #membership: Membership;
  readonly #publisher: Publisher;
  readonly #leased = new Map<number, LeasedRule>();
  /** Rules that are being stopped and released. */
  readonly #leaving = new Map<number, Promise<void>>();
  readonly #bells: { readonly heartbeat: Bell; readonly poll: Bell };
  readonly #polls = new Mutex();
  readonly #closing = new AbortController();
  readonly #closed = new AbortController();
  readonly #aloneLost = new AbortController();
  readonly #loops: Promise<void>[] = [];
  #heartbeats: Promise<void> | undefined;
  #aloneId: number | undefined;
  #pollFailure: Fault | undefined;
  #wasDown = false;
  /** The last poll read the rules' records. */
  #hasPolled = false;

  constructor(parts: ReplicaParts) {
    this.parts = parts;
    this.routeOf = router(parts);
    this.#bells = { heartbeat: new Bell(parts.clock), poll: new Bell(parts.clock) };
    this.#timing = parts.timing ?? (parts.database.exclusive ? EXCLUSIVE_TIMING : SHARED_TIMING);
    const replica = { id: parts.replicaId, name: `${hostname()}:${process.pid}`, serving: false };
    this.#membership = new Membership(parts.database, parts.clock, replica, this.#timing);
    this.#publisher = new Publisher(parts);
    this.mailbox = new Mailbox(parts.database, parts.clock, this.wake);
  }

  readonly wake = (): void => this.#bells.poll.ring();

  /** Why the SQL store cannot be used at present. */
  get failure(): Fault | undefined {
    return this.#membership.failure ?? this.#pollFailure;
  }

  leased(id: number): LeasedRule | undefined {
    const rule = this.#leased.get(id);
    return rule?.lease.lost ? undefined : rule;
  }

  async join(): Promise<void> {
    // Whoever had the data directory before is gone, since we have its lock.
    if (this.parts.database.exclusive) await removeReplicas(this.parts.database);
    await this.#membership.beat();
    if (this.#membership.failure) throw this.#membership.failure;
    this.lastRecords = await this.records.read(this.parts.database.reader);
    const { heartbeatMs } = this.#timing;
    this.#heartbeats = this.#repeat(
      () => this.#beat(),
      heartbeatMs,
      this.#closed.signal,
      this.#bells.heartbeat,
    );
  }

  /** Takes its share of the active rules from now on. */
  serve(): void {
    this.#membership.replica = { ...this.#membership.replica, serving: true };
    this.#bells.heartbeat.ring();
    this.#beginWork();
  }

  /** Runs this rule and no other. `prepare` runs once it is ours, since a killed process may keep its lease for a while. */
  async runAlone(id: number, prepare: () => Promise<void>): Promise<LoneRun> {
    const { database } = this.parts;
    const { leaseMs, heartbeatMs, pollMs } = this.#timing;
    const deadline = this.parts.clock.now() + (database.exclusive ? 0 : leaseMs + 2 * heartbeatMs);
    for (;;) {
      await this.#livingReplicas();
      const [record] = await this.records.read(database.reader, id);
      if (record && (await this.#acquire(record))) break;
      if (this.parts.clock.now() >= deadline) throw runsElsewhere(record ?? { id }, record?.owner?.name);
      await sleep(this.parts.clock, pollMs, this.#closing.signal);
    }
    await prepare();
    this.#aloneId = id;
    await this.#polls.run(() => this.#poll());
    const rule = this.leased(id);
    if (!rule) throw this.failure ?? runsElsewhere({ id });
    this.#beginWork();
    return { id, runner: rule.runner, lost: this.#aloneLost.signal };
  }

  async answer(rule: LeasedRule, orderId: number, answer: Answer): Promise<void> {
    // So that what the asker reads next is no older than the answer.
    await this.#publisher.publish([rule]);
    await this.mailbox.answer(orderId, answer);
    this.wake();
  }

  /** The heartbeat goes on until the last runner has stopped, so that no rule is taken while it still writes. */
  async close(): Promise<void> {
    this.#closing.abort();
    this.mailbox.close();
    await this.#polls.run(async () => {});
    for (const rule of this.#leased.values()) this.#leave(rule);
    await Promise.all([...this.#leaving.values(), ...this.#loops]);
    this.#closed.abort();
    await this.#heartbeats;
    // If the store is down, the lease ends by itself.
    await removeReplicas(this.parts.database, this.parts.replicaId).catch(() => {});
  }

  #beginWork(): void {
    if (this.#loops.length > 0) return;
    const { signal } = this.#closing;
    const { pollMs, heartbeatMs } = this.#timing;
    const publish = (): Promise<void> => this.#publisher.publishIfDue([...this.#leased.values()]);
    // `sync` has a --retain of its own, which is not meant for other rules.
    const toTidy = (): RuleRecord[] =>
      this.lastRecords.filter(
        (each) => this.#leased.has(each.id) || (!each.owner && this.#membership.replica.serving),
      );
    this.#loops.push(
      this.#repeat(() => this.#pollAndNote(), pollMs, signal, this.#bells.poll),
      this.#repeat(publish, pollMs, signal),
      this.#repeat(() => tidy(this.parts, toTidy(), signal), tidyEveryMs(this.parts.retainMs), signal),
    );
    // Not among the loops that closing waits for: a silent server would hold that up, and this writes nothing.
    if (this.parts.hasEventStore) void this.#repeat(() => this.#pingEventStore(), heartbeatMs, signal);
  }

  async #repeat(
    work: () => Promise<void>,
    everyMs: number,
    signal: AbortSignal,
    bell = new Bell(this.parts.clock),
  ): Promise<void> {
    while (!signal.aborted) {
      await work().catch((error: unknown) => {
        // An outage of a store is logged once, by the heartbeat or by the rules that it holds up.
        const level = error instanceof Fault || signal.aborted ? "debug" : "error";
        this.parts.log[level]({ err: error }, "background work failed, and will be tried again");
      });
      await bell.wait(everyMs, signal);
    }
  }

  async #beat(): Promise<void> {
    const { term, current } = this.#membership;
    await this.#membership.beat();
    const { failure } = this.#membership;
    if (failure && !this.#wasDown) this.parts.log.warn({ code: failure.code }, failure.message);
    if (!failure && this.#wasDown) this.parts.log.info({}, `${this.parts.database.name} answers again`);
    if (!failure && (this.#wasDown || !current || term !== this.#membership.term)) {
      this.#retryAll();
      this.wake();
    }
    this.#wasDown = failure !== undefined;
  }

  /** A rule with nothing to append would not notice an outage until the source next changes. */
  async #pingEventStore(): Promise<void> {
    const wasDown = this.eventStoreFailure !== undefined;
    this.eventStoreFailure = await this.parts.streams.ping().then(() => undefined, toFault);
    if (this.#closing.signal.aborted || wasDown === (this.eventStoreFailure !== undefined)) return;
    if (this.eventStoreFailure)
      return this.parts.log.warn({ code: this.eventStoreFailure.code }, this.eventStoreFailure.message);
    this.parts.log.info({}, "EventStoreDB answers again");
    this.#retryAll();
  }

  #retryAll(): void {
    for (const rule of this.#leased.values()) if (rule.lease.certain) rule.runner.retry();
  }

  async #pollAndNote(): Promise<void> {
    try {
      await this.#polls.run(() => this.#poll());
      this.#pollFailure = undefined;
    } catch (error) {
      this.#pollFailure = toFault(error);
      throw error;
    }
  }

  async #poll(): Promise<void> {
    const { database } = this.parts;
    const isAfterGap = !this.#hasPolled;
    this.#hasPolled = false;
    if (this.#closing.signal.aborted || this.#membership.failure) return;
    const replicas = await this.#livingReplicas();
    // An asker who was told of a timeout meanwhile could not withdraw the order.
    if (isAfterGap) await sweepOrders(database);
    const records = await this.records.read(database.exclusive ? database.reader : database.control);
    this.lastRecords = records;
    this.#hasPolled = true;
    const active = records.filter((record) => record.state === "ACTIVE");
    const takers = this.#takers(replicas);
    this.reportsUnleased = takers.toSorted()[0] === this.parts.replicaId;
    const places = placeRules(
      active.map(({ id, owner }) => ({ id, owner: owner?.id ?? null })),
      takers,
    );

    const ids = new Set(records.map((record) => record.id));
    for (const [id, rule] of this.#leased) if (!ids.has(id)) this.#lose(rule);
    for (const record of records) {
      if (this.#leaving.has(record.id) || this.#closing.signal.aborted) continue;
      const wanted = this.#wants(record, places.get(record.id));
      const rule = this.#leased.get(record.id);
      if (rule) await this.#keep(rule, record, wanted);
      else if (record.owner === null ? wanted : record.owner.id === this.parts.replicaId)
        await this.#take(record, wanted);
    }
  }

  async #livingReplicas(): Promise<ReplicaSighting[]> {
    const { database, replicaId, log } = this.parts;
    if (database.exclusive) return [];
    const others = (await listReplicas(database)).filter((replica) => replica.id !== replicaId);
    const expired = others.filter((replica) => replica.expired).map((replica) => replica.id);
    if (expired.length > 0 && this.#membership.mayExpel) {
      for (const replica of await expelReplicas(database, expired)) {
        log.warn({ replica }, "a replica has stopped answering, and its rules are taken over");
      }
    }
    return others;
  }

  #takers(others: readonly ReplicaSighting[]): string[] {
    const responsive = others.filter((each) => each.silentMs < MISSED_HEARTBEATS * this.#timing.heartbeatMs);
    return [this.#membership.replica, ...responsive].filter((each) => each.serving).map((each) => each.id);
  }

  #wants(record: RuleRecord, place: string | undefined): boolean {
    if (!this.#membership.replica.serving) return record.id === this.#aloneId;
    if (record.state === "ACTIVE") return place === this.parts.replicaId;
    return record.state === "DELETED" || record.orders.some((order) => order.kind !== "resync");
  }

  async #acquire(record: RuleRecord): Promise<{ ruleId: number; epoch: number; term: number } | undefined> {
    const { database, replicaId } = this.parts;
    const { term } = this.#membership;
    const epoch = await takeLease(database, replicaId, record.id, record.epoch);
    if (epoch !== undefined) return { ruleId: record.id, epoch, term };
    // A replica that froze inside a transaction still has the lease locked.
    if (record.owner === null && record.leasedTo !== null) await database.evict([record.leasedTo]);
    return undefined;
  }

  /** An unwanted one is ours without our knowing, since an answer was lost. It is taken only to be released. */
  async #take(found: RuleRecord, wanted: boolean): Promise<void> {
    const taken = await this.#acquire(found);
    if (!taken) return;
    const record = await withStreamHere(this.parts, this.records, found);
    const [status] = await readReports(this.parts.database, "status", record.id);
    const [compared] = await readReports(this.parts.database, "comparison", record.id);
    const [checked] = await readReports(this.parts.database, "readinessSummary", record.id);
    const rule = new LeasedRule(this, new Lease(this.#membership, hostname(), taken), record, {
      alone: record.id === this.#aloneId,
      lastStatus: status?.value,
      lastComparison: compared?.value.state === "done" ? compared.value : undefined,
      lastCheckedAt: checked && isOfRecord(checked.value, record) ? checked.value.finishedAt : undefined,
    });
    this.#leased.set(record.id, rule);
    await this.#keep(rule, { ...record, epoch: taken.epoch }, wanted);
  }

  async #keep(rule: LeasedRule, record: RuleRecord, wanted: boolean): Promise<void> {
    if (record.epoch !== rule.lease.epoch) return this.#lose(rule);
    if (rule.lease.term !== this.#membership.term) {
      // We had been given up, but nobody has taken this rule. A new epoch beats anybody who is about to.
      const taken = await this.#acquire(record);
      if (!taken) return;
      Object.assign(rule.lease, taken);
      rule.runner.retry();
    }
    if (record.state === "DELETED") {
      rule.record = record;
      this.#leave(rule);
    } else if (wanted || rule.isBusy()) rule.update(record);
    else this.#leave(rule);
  }

  #lose(rule: LeasedRule): void {
    if (this.#leaving.has(rule.lease.ruleId)) return;
    this.parts.log.warn({ rule: rule.lease.ruleId }, "another replica has taken the rule over");
    rule.lease.lost = true;
    if (rule.lease.ruleId === this.#aloneId) this.#aloneLost.abort(fencedFault(this.#aloneId));
    this.#leave(rule);
  }

  #leave(rule: LeasedRule): void {
    const { ruleId } = rule.lease;
    if (this.#leaving.has(ruleId)) return;
    const leaving = this.#release(rule)
      .then(this.wake)
      .catch((error: unknown) =>
        this.parts.log.debug({ rule: ruleId, error: messageOf(error) }, "not released yet"),
      )
      .finally(() => {
        rule.lease.lost = true;
        this.#leased.delete(ruleId);
        this.#leaving.delete(ruleId);
      });
    this.#leaving.set(ruleId, leaving);
  }

  async #release(rule: LeasedRule): Promise<void> {
    const { record, lease } = rule;
    await rule.close();
    if (!lease.certain) return;
    if (record.state !== "DELETED") {
      await this.#publisher.publish([rule]);
      return releaseLease(this.parts.database, record.id, lease.epoch);
    }
    const answerAll = async (): Promise<void> => {
      for (const { id, kind } of record.orders) {
        await this.mailbox.answer(id, kind === "stop" ? {} : refusal(notFound(record.id)));
      }
    };
    await eraseRule(this.parts, record, answerAll, this.#closing.signal);
  }
}
