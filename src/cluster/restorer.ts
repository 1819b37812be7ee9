/** Runs a leased rule's restore. It has rows and an applier of its own, so it needs no place in the chart. */

import { formatMoment } from "../history/moments.ts";
import { Past } from "../history/past.ts";
import { NOTHING_RESTORED } from "../history/restore/report.ts";
import { restore } from "../history/restore/restore.ts";
import { messageOf, Rejection } from "../model/fault.ts";
import type { Restore, RestoreOrder, RestoreResult } from "../model/restore.ts";
import { ruleLabel } from "../model/rule-name.ts";
import { parseRule } from "../rules/parse.ts";
import type { RuleRecord } from "../state/rules.ts";
import { readRestoreOrder } from "./orders.ts";
import type { RuleParts } from "./parts.ts";

export const RESTORE_CUT_SHORT =
  "it was cut short, because the rule was stopped or edited, or its process ended. Run it again: it goes on from what is there.";

export class Restorer {
  readonly #parts: RuleParts;
  #running: { readonly control: AbortController; readonly done: Promise<void> } | undefined;
  latest: Restore | undefined;

  constructor(parts: RuleParts) {
    this.#parts = parts;
  }

  get isRunning(): boolean {
    return this.#running !== undefined;
  }

  /** Undefined if the order has been withdrawn. */
  async take(record: RuleRecord, orderId: number, signal: AbortSignal): Promise<Restore | undefined> {
    const order = await readRestoreOrder(this.#parts.database, orderId);
    signal.throwIfAborted();
    return order && this.#begin(record, order);
  }

  /** An order that is taken up twice begins once. */
  #begin(record: RuleRecord, order: RestoreOrder): Restore {
    const { clock, log } = this.#parts;
    const { id, name, dryRun, overwrite } = order;
    if (this.latest?.id === id) return this.latest;
    if (this.#running)
      throw new Rejection(
        "busy",
        `rule ${ruleLabel(record)} is restoring "${this.latest?.name}". Ask again once that has ended.`,
      );
    const asked = {
      id,
      name,
      at: formatMoment(order.at),
      dest: (order.dest ?? record.dest).join(),
      dryRun,
      overwrite,
    };
    const times = { startedAt: clock.wallTime(), finishedAt: null };
    this.latest = {
      state: "running",
      error: null,
      complete: false,
      ...asked,
      ...times,
      applied: 0,
      ...NOTHING_RESTORED,
    };
    const control = new AbortController();
    const end = (change: Partial<Restore>): void => {
      const { complete = false, counts, error } = change;
      this.#running = undefined;
      this.#update({ ...change, finishedAt: clock.wallTime() });
      if (!dryRun)
        log[complete ? "info" : "warn"]({ ...asked, complete, ...counts, error }, "a restore has ended");
    };
    const done = this.#restore(record, order, control.signal).then(
      (result) => {
        const { counts, problems } = result;
        end({ state: "done", complete: counts.leave + counts.defer + problems.total === 0, ...result });
      },
      (error: unknown) =>
        end({ state: "failed", error: control.signal.aborted ? RESTORE_CUT_SHORT : messageOf(error) }),
    );
    this.#running = { control, done };
    this.#parts.onChange();
    return this.latest;
  }

  /** Resolves when no write is left running. */
  async cancel(): Promise<void> {
    this.#running?.control.abort();
    await this.#running?.done;
  }

  async #restore(record: RuleRecord, order: RestoreOrder, signal: AbortSignal): Promise<RestoreResult> {
    const { connector, state, storage, clock, log, tuning, status } = this.#parts;
    const rule = parseRule(record.text);
    return restore({
      ...{ order, rule, state, storage, clock, log, tuning, signal },
      past: await Past.of(this.#parts, record),
      sourceUris: record.source,
      target: connector.connect(order.dest ?? rule.dest, "target"),
      lastPollTime: status().lastPollTime,
      isApplying: () => status().phase !== "stopped",
      onProgress: (progress) => this.#update(progress),
    });
  }

  #update(change: Partial<Restore>): void {
    this.latest = this.latest && { ...this.latest, ...change };
    this.#parts.onChange();
  }
}
