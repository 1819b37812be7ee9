import { unlessAborted } from "../hive/abandon.ts";
import {
  type MetastoreReader,
  type MetastoreWriter,
  NoAnswer,
  Refusal,
  type TargetMetastore,
} from "../hive/metastore.ts";
import type { UnansweredCalls } from "../hive/unanswered.ts";
import { sameJson } from "../model/equality.ts";
import { messageOf } from "../model/fault.ts";
import { displayName, type EntityKey, keyId } from "../model/names.ts";
import type { OpenCall, ReadRequest, Row, SentWrite } from "../model/rows.ts";
import type { TargetAction } from "../model/status.ts";
import type { Step } from "../plan/steps.ts";
import { sleep } from "../runtime/clock.ts";
import type { Pace } from "../runtime/pace.ts";
import type { StateWriter } from "../state/rule-state.ts";
import type { ReadJointly } from "./actual.ts";
import type { CallsUnderWay } from "./calls-under-way.ts";
import type { LateWrites } from "./late-writes.ts";
import { recheckConstraints, settleMsAfter } from "./open-calls.ts";
import { Outcomes } from "./outcomes.ts";
import type { RuleBasics } from "./rule-basics.ts";
import type { StructureLock } from "./structure-lock.ts";
import type { TargetFacts } from "./target.ts";

export interface ApplyContext extends RuleBasics {
  /** Its reads are abandoned when `signal` is aborted. */
  readonly target: MetastoreReader;
  /** Only for `Visit.write`. */
  readonly writable: TargetMetastore;
  readonly structureLock: StructureLock;
  readonly facts: TargetFacts;
  readonly pace: Pace;
  readonly unansweredCalls: UnansweredCalls;
  readonly signal: AbortSignal;
  readonly calls: CallsUnderWay;
  readonly lateWrites: LateWrites;
  readonly readJointly?: ReadJointly;
  /** Its rows come from the history, so nobody serves a read request. */
  readonly isRestore?: boolean;
  /** Before and after a write that may take these along. */
  readonly onAffected: (keys: readonly EntityKey[]) => void;
  /** After each write that may have changed the target. */
  readonly onWritten?: (keys: readonly EntityKey[]) => void;
}

export interface Write extends Pick<Step, "action" | "intent" | "detail"> {
  /** What it changes. The first one names the action. */
  readonly keys: readonly EntityKey[];
  /** The rows that it works towards, as they were loaded: one for each key. */
  readonly rows: readonly Row[];
  /** What Hive may change along with it. */
  readonly alsoAffects: readonly EntityKey[];
  /** What must be stored before it is sent. If this throws, nothing is stored or sent. */
  readonly first?: (writer: StateWriter) => Promise<void>;
}

const NAMES_IN_LOG = 10;

/** The rest of a batch comes last, where a log that is too long is cut. */
function describe(
  { action, keys, detail }: Write,
  dest: string,
  outcome: string,
): Pick<TargetAction, "text" | "log"> {
  const names = keys.slice(0, NAMES_IN_LOG).map(displayName);
  const others = keys.slice(NAMES_IN_LOG).map(({ name }) => name);
  const more = others.length > 0 ? ` and ${others.length} more` : "";
  const count = keys.length > 1 ? ` -count ${keys.length}` : "";
  return {
    text: `hms-${action} -entityName ${names[0]}${count} -dest ${dest}`,
    log: [
      `${action.replaceAll("-", " ")}: ${names.join(", ")}${more}${detail ? ` (${detail})` : ""}`,
      outcome,
      ...(others.length > 0 ? [`the others: ${others.join(", ")}`] : []),
    ].join("\n"),
  };
}

function sentOf({ action, keys, rows }: Pick<Write, "action" | "keys" | "rows">): SentWrite {
  return { action, keys, versions: rows.map(({ version }) => version) };
}

const changedNothing = (error: unknown): boolean =>
  error instanceof Refusal || (error instanceof NoAnswer && !error.sent);

const isSameWrite = (a: SentWrite, b: SentWrite): boolean =>
  a.action === b.action &&
  a.keys.length === b.keys.length &&
  a.keys.every((key, i) => sameJson(key, b.keys[i]));

/** One bounded piece of work on one database, function or table: its writes, and what becomes of its rows. */
export class Visit {
  readonly context: ApplyContext;
  readonly object: EntityKey;
  readonly outcomes: Outcomes;
  /** Set when it has left work that can be done at once. */
  again = false;
  /** An object that must be applied first. */
  needs: EntityKey | undefined;
  /** Set when its table should be read from the source again. */
  rereadsSource = false;
  /** The partitions that it will add if it creates its table. They go on record with that, which saves a commit. */
  foreseen: readonly Row[] = [];
  /** The rows of its object, its database and its write ids when it began. One query for all spares most visits two. */
  atStart: readonly Row[] = [];
  /** The requests to read its table, from before it loaded any constraint. */
  readsAtStart: readonly ReadRequest[] = [];
  readonly #actions: TargetAction[] = [];
  readonly #startedAt: number;
  /** What its writes may have taken along. */
  readonly #affected: EntityKey[] = [];
  readonly #savedAnyway: ((writer: StateWriter) => Promise<unknown>)[] = [];
  #call: OpenCall | undefined;
  #writing = false;
  #leftBehind = false;
  #unanswered = false;

  constructor(context: ApplyContext, object: EntityKey) {
    this.context = context;
    this.object = object;
    this.outcomes = new Outcomes(context.ledger.since(), context.clock.now(), context.tuning);
    this.#startedAt = context.clock.now();
  }

  /** The id of its record among the open calls. */
  get callId(): string | undefined {
    return this.#call?.id;
  }

  /**
   * Gives up waiting for the write that is under way, and says whether there is one. Somebody else may run the rule
   * by the time that it ends, so it counts as unanswered however it does.
   */
  leaveBehind(): boolean {
    this.#leftBehind ||= this.#writing;
    return this.#leftBehind;
  }

  /** Makes one call, with its names on record first, since a call that gets no answer may still be running. */
  async write(write: Write, call: (target: MetastoreWriter) => Promise<void>): Promise<void> {
    const { writable, state, clock, pace, signal, calls, lateWrites } = this.context;
    signal.throwIfAborted();
    const sent = sentOf(write);
    this.context.onAffected(write.alsoAffects);
    await this.#putOnRecord(write, sent);
    signal.throwIfAborted();
    state.assertLeased();
    lateWrites.sending(sent);
    this.#affected.push(...write.alsoAffects);
    const [startedAt, startTime] = [clock.now(), clock.wallTime()];
    // A write can take several requests, and an error tells only of the last.
    let isPartlyMade = false;
    const writer = writable.guarded?.(
      () => state.assertLeased(),
      () => {
        isPartlyMade = true;
      },
    );
    this.#writing = true;
    const failure = await calls
      .watch(() => call(writer ?? writable))
      .then(
        () => undefined,
        (error: unknown) => ({ error }),
      );
    this.#writing = false;
    this.context.onAffected(write.alsoAffects);
    if (isPartlyMade || !changedNothing(failure?.error)) this.context.onWritten?.(write.keys);
    const durationMs = clock.now() - startedAt;
    this.#actions.push({
      ...describe(write, writable.address, failure ? `failed: ${messageOf(failure.error)}` : "done"),
      startTime,
      completionTime: startTime + durationMs,
      state: failure ? "FAILED" : "SUCCESSFUL",
    });
    if (this.#leftBehind) {
      this.#lose(sent, failure?.error instanceof NoAnswer ? durationMs : 0);
      throw signal.reason;
    }
    if (!failure) return pace.answered(durationMs);
    const { error } = failure;
    throw error instanceof NoAnswer && error.sent ? await this.#noAnswer(sent, error, durationMs) : error;
  }

  /** For what a write has brought about, which holds even if the visit then fails. */
  saveAnyway(work: (writer: StateWriter) => Promise<unknown>): void {
    this.outcomes.also(work);
    this.#savedAnyway.push(work);
  }

  /** Saves the outcomes and the actions together. Says whether there was anything to save. */
  async finish(): Promise<boolean> {
    const { ledger, unansweredCalls, lateWrites } = this.context;
    if (this.outcomes.isEmpty && !this.#call && this.#actions.length === 0) return false;
    await lateWrites.settle(this.object, this.#unanswered, async (writer) => {
      await this.outcomes.save(writer);
      await this.#saveWrites(writer);
    });
    if (!this.#unanswered) unansweredCalls.reset(keyId(this.object));
    ledger.countApplied(this.outcomes.applied);
    return true;
  }

  /** After a failure: the rows stay as they are, but what was done is still saved if the store allows. */
  async abandon(): Promise<void> {
    if (!this.#call && this.#actions.length === 0) return;
    const save = async (writer: StateWriter): Promise<void> => {
      for (const work of this.#savedAnyway) await work(writer);
      await this.#saveWrites(writer);
    };
    await this.context.state.transaction(save).catch(() => {});
  }

  async #saveWrites(writer: StateWriter): Promise<void> {
    const { clock, tuning } = this.context;
    if (this.#actions.length > 0) await writer.addActions(this.#actions);
    if (this.#call) await writer.deleteOpenCall(this.#call.id);
    // It may have lost its turn at the structure lock.
    if (this.#affected.length > 0 && clock.now() - this.#startedAt >= tuning.hungCallMs) {
      await recheckConstraints(writer, { keys: this.#affected }, { position: 0, time: clock.wallTime() });
      this.again = true;
    }
  }

  async #putOnRecord({ alsoAffects, intent, first }: Write, sent: SentWrite): Promise<void> {
    const { state, ledger, clock } = this.context;
    const isOnRecord = this.#call?.writes?.some((write) => isSameWrite(write, sent));
    if (isOnRecord && !intent && !first && alsoAffects.length === 0) return;
    const rows = intent ? this.foreseen.filter(({ desired }) => desired) : [];
    const next = sentOf({ action: "create-partition", keys: rows.map(({ key }) => key), rows });
    const call: OpenCall = {
      id:
        this.#call?.id ??
        `${clock.now()}.${ledger.progress.position}.${this.object.kind}.${displayName(this.object)}`,
      sender: this.object,
      writes: rows.length > 0 ? [sent, next] : [sent],
      keys: alsoAffects,
      intent: intent && { key: sent.keys[0] ?? this.object, desired: intent },
    };
    // Known from before the commit, so that nobody who reads the record meanwhile takes it for lost.
    this.#call ??= { id: call.id, keys: [] };
    await state.transaction(async (writer) => {
      await first?.(writer);
      await writer.putOpenCall(call);
    });
    this.#call = call;
  }

  /** Hands the record over, with only the write that was sent. */
  #lose(sent: SentWrite, durationMs: number): void {
    if (this.#call) this.context.lateWrites.add({ ...this.#call, writes: [sent] }, durationMs);
    this.#call = undefined;
    this.#unanswered = true;
  }

  async #noAnswer(sent: SentWrite, error: NoAnswer, durationMs: number): Promise<unknown> {
    const { clock, pace, unansweredCalls, tuning, signal } = this.context;
    this.#lose(sent, durationMs);
    pace.strained();
    const judged = await unlessAborted(signal, () => unansweredCalls.judge(keyId(this.object), error));
    if (judged instanceof Refusal) await sleep(clock, settleMsAfter(durationMs, tuning), signal);
    return judged;
  }
}
