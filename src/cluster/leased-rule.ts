/** A rule whose lease this replica has: it passes the rule's record and orders on to its chart, and the answers back. */
import { NO_STORAGE } from "../files/storage.ts";
import { Fault, isPromoted, notRunning } from "../model/fault.ts";
import { comparisonSummaryOf } from "../model/report-summary.ts";
import type { RuleStatus } from "../model/status.ts";
import type { Route, Surroundings } from "../runner/run.ts";
import { createRunner, type Runner } from "../runner/runner.ts";
import { inError } from "../runner/status.ts";
import { DEFAULT_TUNING } from "../runtime/tuning.ts";
import { finishRule, type RuleRecord, type StoredOrder } from "../state/rules.ts";
import type { OrderKind } from "../state/sql/tables.ts";
import { sqlRuleState } from "../state/sql-rule-state.ts";
import type { Lease } from "./lease.ts";
import { type Answer, refusal } from "./mailbox.ts";
import type { ReplicaParts } from "./parts.ts";
import { ReadinessChecker } from "./readiness-checker.ts";
import type { Report } from "./reports.ts";
import { Restorer } from "./restorer.ts";
import { logWith, StatusLog } from "./status-log.ts";
import { SummaryQueue } from "./summaries.ts";

export interface LeaseOwner {
  readonly parts: ReplicaParts;
  /** Why EventStoreDB cannot be used at present. */
  readonly eventStoreFailure: Fault | undefined;
  routeOf(record: RuleRecord): Route;
  /** Has the rules' records read again. */
  wake(): void;
  answer(rule: LeasedRule, orderId: number, answer: Answer): Promise<void>;
}

type CarryOut = (rule: LeasedRule, signal: AbortSignal, orderId: number) => Promise<Answer> | Promise<void>;

/** The answer says that nothing writes any more, which must hold of a restore too. */
const lastWrite =
  (carryOut: (rule: LeasedRule, signal: AbortSignal) => Promise<void>): CarryOut =>
  async (rule, signal) => {
    await carryOut(rule, signal);
    await rule.restorer.cancel();
  };

const ORDERS: Readonly<Record<OrderKind, CarryOut>> = {
  start: ({ runner }, signal) => runner.started(signal),
  stop: lastWrite(({ runner }) => runner.stop()),
  drain: lastWrite(({ runner }, signal) => runner.drain(signal)),
  promote: lastWrite(
    async ({ runner, record }, signal) => record.promotion && runner.promote(record.promotion, signal),
  ),
  resync: ({ runner }, signal) => runner.resync(signal),
  async retry({ runner }) {
    runner.route();
    runner.retry();
  },
  verify: async ({ runner }) => ({ comparison: runner.compare({ repair: false }) }),
  repair: async ({ runner }) => ({ comparison: runner.compare({ repair: true }) }),
  ready: async (rule) => rule.checkReadiness(),
  restore: async ({ restorer, record }, signal, id) => ({ restore: await restorer.take(record, id, signal) }),
  wait: async ({ runner }, signal) => ({ status: await runner.waitUntilApplied(signal) }),
};

/** For a rule that is not active, these are refused. */
const NEED_ACTIVE: readonly OrderKind[] = ["start", "retry", "wait"];

/** These run a stopped rule. One can outlast a promotion, of which a new owner's chart knows nothing. */
const NEED_UNPROMOTED: readonly OrderKind[] = ["drain", "repair"];

const AT_REST = ["stopped", "finished", "promoted"] as const;

/** During a snapshot the answer is known, and the source has enough to do. */
const hasSettled = ({ snapshots, snapshot }: RuleStatus): boolean => snapshots > 0 && !snapshot;

const isPassing = (error: unknown): boolean =>
  error instanceof Fault && (error.code === "store_unavailable" || error.code === "fenced");

export class LeasedRule {
  readonly lease: Lease;
  readonly runner: Runner;
  readonly readiness: ReadinessChecker;
  readonly restorer: Restorer;
  readonly summaries = new SummaryQueue();
  /** By part of its reports, what tells the stored version from the next. */
  readonly published = new Map<Report["part"], string>();
  lastSample: { readonly time: number; readonly applied: number } | undefined;
  record: RuleRecord;
  /** Set when the runner reports a change; whoever publishes it clears it. */
  changed = true;
  readonly #owner: LeaseOwner;
  /** For `sync`: it runs whatever its state, and takes no edits. */
  readonly #alone: boolean;
  /** The orders that are taken up, by id. One that is forgotten unanswered is taken up again. */
  readonly #taken = new Map<number, AbortController>();

  constructor(
    owner: LeaseOwner,
    lease: Lease,
    record: RuleRecord,
    options: { alone: boolean; lastCheckedAt?: number } & Pick<Surroundings, "lastStatus" | "lastComparison">,
  ) {
    const { database, streams, clock, storage = NO_STORAGE } = owner.parts;
    const tuning = { ...DEFAULT_TUNING, ...owner.parts.tuning };
    const log = logWith(owner.parts.log, { rule: record.id });
    const statusLog = new StatusLog(log);
    let isAtWork = false;
    this.#owner = owner;
    this.#alone = options.alone;
    this.lease = lease;
    this.record = record;
    const state = sqlRuleState(database, lease);
    const onChange = (): void => {
      this.changed = true;
      owner.wake();
    };
    const parts = { ...owner.parts, storage, tuning, log, state, onChange, status: () => this.status() };
    this.readiness = new ReadinessChecker(parts, this.summaries, options.lastCheckedAt);
    this.restorer = new Restorer(parts);
    this.runner = createRunner({
      ...{ streams, storage, clock, tuning, log },
      lastStatus: options.lastStatus,
      lastComparison: options.lastComparison,
      state,
      route: () => owner.routeOf(this.record),
      schedule: () => this.record.schedule,
      finishes: !options.alone,
      onComparison: (comparison) => {
        const summary = comparisonSummaryOf(comparison);
        if (summary) this.summaries.add(summary);
      },
      onChange: () => {
        const status = this.status();
        this.changed = true;
        statusLog.note(status, this.runner.isIn("draining"), clock.now());
        const wasAtWork = isAtWork;
        isAtWork = !AT_REST.some((state) => this.runner.isIn(state));
        // Its lease may no longer be needed.
        if (wasAtWork && !isAtWork) owner.wake();
      },
    });
  }

  status(): RuleStatus {
    const status = this.runner.status();
    const failure = this.#owner.eventStoreFailure;
    return failure && status.phase !== "stopped" ? inError(status, failure) : status;
  }

  /** Releasing it now would cut something short. */
  isBusy(): boolean {
    return this.runner.isBusy() || this.readiness.isRunning || this.restorer.isRunning;
  }

  checkReadiness(): void {
    const { record } = this;
    this.readiness.begin(record, () => this.#owner.routeOf(record));
  }

  update(record: RuleRecord): void {
    if (!this.lease.certain) return;
    const { runner } = this;
    const edited = record.edition !== this.record.edition && !this.#alone;
    const active = this.#alone || record.state === "ACTIVE";
    this.record = record;
    if (edited) {
      runner.edit();
      this.readiness.cancel();
      void this.restorer.cancel();
    }
    const open = new Set(record.orders.map(({ id }) => id));
    for (const id of this.#taken.keys()) if (!open.has(id)) this.#forget(id);
    for (const order of record.orders) {
      if (!active && NEED_ACTIVE.includes(order.kind)) {
        // There is nothing left to wait for in a rule that has finished.
        const answer =
          order.kind === "wait" && record.state === "FINISHED" ? {} : refusal(notRunning(record));
        this.#forget(order.id);
        this.#owner.answer(this, order.id, answer).catch(() => {});
      } else if (!this.#taken.has(order.id)) void this.#carryOut(order);
    }
    if (active) runner.start();
    else runner.disable();
    if (active && this.readiness.isDue && hasSettled(runner.status())) this.checkReadiness();
    // If the store is down, the next update tries again.
    if (active && runner.isIn("finished"))
      finishRule(this.#owner.parts.database, record).then(this.#owner.wake, () => {});
  }

  /** Unanswered orders stay for the next owner. */
  async close(): Promise<void> {
    for (const id of this.#taken.keys()) this.#forget(id);
    this.readiness.cancel();
    await Promise.all([this.runner.stop(), this.restorer.cancel()]);
  }

  #forget(id: number): void {
    this.#taken.get(id)?.abort();
    this.#taken.delete(id);
  }

  async #carryOut({ id, kind }: StoredOrder): Promise<void> {
    const control = new AbortController();
    this.#taken.set(id, control);
    let answer: Answer;
    try {
      if (this.record.promotion && NEED_UNPROMOTED.includes(kind)) throw isPromoted(this.record);
      answer = (await ORDERS[kind](this, control.signal, id)) ?? {};
    } catch (error) {
      if (control.signal.aborted) return;
      if (isPassing(error)) return this.#forget(id);
      answer = refusal(error);
    }
    await this.#owner.answer(this, id, answer).catch(() => this.#forget(id));
  }
}
