/** Orders to a rule's owner. They go through the store even when the owner is this process. */

import { unlessAborted } from "../hive/abandon.ts";
import { Fault, type FaultCode, Rejection, toFault } from "../model/fault.ts";
import type { Restore } from "../model/restore.ts";
import type { Comparison, RuleStatus } from "../model/status.ts";
import { Bell } from "../runtime/bell.ts";
import { type Clock, settlesWithin } from "../runtime/clock.ts";
import { type Database, fromJson } from "../state/sql/database.ts";
import { answerOrder, readAnswer, withdrawOrder } from "./orders.ts";

const FIRST_POLL_MS = 50;
const LONGEST_POLL_MS = 250;
/** However many callers wait, together they ask the store no more often than this. */
const LEAST_POLL_GAP_MS = 10;

/** A stored format. */
export interface Answer {
  readonly status?: RuleStatus;
  readonly comparison?: Comparison;
  readonly restore?: Restore;
  readonly rejection?: { readonly kind: Rejection["kind"]; readonly message: string };
  readonly fault?: { readonly code: FaultCode; readonly message: string };
}

export function refusal(error: unknown): Answer {
  if (error instanceof Rejection) return { rejection: { kind: error.kind, message: error.message } };
  const { code, message } = toFault(error);
  return { fault: { code, message } };
}

export class Mailbox {
  readonly #database: Database;
  readonly #clock: Clock;
  readonly #onChange: () => void;
  /** Of the callers in this process, with the order that each waits for. */
  readonly #bells = new Map<Bell, number>();
  readonly #closing = new AbortController();

  constructor(database: Database, clock: Clock, onChange: () => void) {
    this.#clock = clock;
    this.#database = database;
    this.#onChange = onChange;
  }

  async answer(orderId: number, answer: Answer): Promise<void> {
    await answerOrder(this.#database, orderId, JSON.stringify(answer));
    for (const [bell, id] of this.#bells) if (id === orderId) bell.ring();
  }

  /** For an order that is stored. Undefined at the timeout; rejects with the owner's refusal. */
  async collect(orderId: number, timeoutMs: number, signal?: AbortSignal): Promise<Answer | undefined> {
    const bell = new Bell(this.#clock);
    const over = new AbortController();
    this.#bells.set(bell, orderId);
    this.#onChange();
    try {
      const polled = unlessAborted(signal ?? over.signal, () => this.#poll(orderId, bell, over.signal));
      const answer = (await settlesWithin(this.#clock, timeoutMs, polled)) ? await polled : undefined;
      if (answer?.rejection) throw new Rejection(answer.rejection.kind, answer.rejection.message);
      if (answer?.fault) throw new Fault(answer.fault.code, answer.fault.message);
      return answer;
    } finally {
      over.abort();
      this.#bells.delete(bell);
      // If this fails, the order expires by itself.
      withdrawOrder(this.#database, orderId).then(this.#onChange, () => {});
    }
  }

  close(): void {
    this.#closing.abort(
      new Fault("store_unavailable", "this process is shutting down. Ask again, or ask another replica."),
    );
    for (const bell of this.#bells.keys()) bell.ring();
  }

  async #poll(orderId: number, bell: Bell, over: AbortSignal): Promise<Answer | undefined> {
    for (let delayMs = FIRST_POLL_MS; !over.aborted; delayMs = Math.min(2 * delayMs, LONGEST_POLL_MS)) {
      await bell.wait(Math.max(delayMs, LEAST_POLL_GAP_MS * this.#bells.size), over);
      this.#closing.signal.throwIfAborted();
      // The store may be back before the timeout.
      const text = await readAnswer(this.#database, orderId).catch(() => undefined);
      if (text !== undefined) return fromJson<Answer>(text);
    }
    return undefined;
  }
}
