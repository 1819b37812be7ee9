import { asMappedNow, datesOf, historyAfter, totalsAfter, unmapperOf } from "../../projections/history.ts";
import { progressAfter } from "../../projections/progress.ts";
import { project } from "../../projections/project.ts";
import type { Change, KnownRow } from "../../projections/projection.ts";
import {
  answeredBy,
  answerRead,
  entityOfRead,
  questionOf,
  raiseRead,
  readsBeside,
} from "../../projections/read-request.ts";
import { type Searches, searchesFor } from "../../projections/touches.ts";
import {
  lackingFrom,
  readOfArrival,
  unreadAfterEdit,
  unreadFrom,
  unreadUntil,
} from "../../projections/unread.ts";
import type { TableName } from "../model/entities.ts";
import type { Moment } from "../model/history.ts";
import { distinctKeys, KeyMap } from "../model/key-map.ts";
import { isAccessKind, isRightKind } from "../model/kinds.ts";
import {
  CHILD_KINDS,
  type EntityKey,
  keyId,
  OBJECT_KINDS,
  objectOf,
  qualified,
  sameTable,
} from "../model/names.ts";
import { ANY_PARENT, type Progress, parentOf, type ReadRequest, type Since } from "../model/rows.ts";
import type { ReadKey, StreamEvent } from "../model/stream-events.ts";
import type { Selector } from "../rules/selection.ts";
import type { RowFilter, RowWrite, StateWriter } from "../state/rule-state.ts";
import { knownFrom, type LoadedRows, loadInto, loadTouched, type SearchedRows } from "./loaded-rows.ts";
import { PastVersions } from "./past-versions.ts";

export interface Projected {
  readonly progress: Progress;
  /** The objects that changed through something other than a snapshot or repair. */
  readonly live: readonly EntityKey[];
  /** The rows of the databases, functions and tables that were written, as they are now. */
  readonly objects: readonly KnownRow[];
  /** The source has answered a read that it had refused. */
  readonly answersRefused: boolean;
}

type ReadStep = { readonly key: ReadKey } & (
  | { readonly raise: ReadRequest; readonly inherit: ReadKey | undefined }
  | { readonly resumeAfter: string | undefined }
  | { readonly unreadFrom: Moment }
);

/** Runs the projections over a batch of events inside one transaction, reading and writing rows in bulk. */
export class Projector {
  readonly #state: StateWriter;
  readonly #rule: Selector;
  #rows: LoadedRows = new KeyMap();
  #unwritten = new KeyMap<RowWrite>();
  readonly #readSteps: ReadStep[] = [];
  readonly #live = new KeyMap<EntityKey>();
  readonly #objects = new KeyMap<KnownRow>();
  #searchesAreStale = false;

  constructor(state: StateWriter, rule: Selector) {
    this.#state = state;
    this.#rule = rule;
  }

  /** `amend` adds what the events do not tell, such as how far the log has been read. */
  async project(
    before: Progress,
    events: readonly StreamEvent[],
    now: number,
    amend = (progress: Progress): Progress => progress,
  ): Promise<Projected> {
    this.#rows = await loadTouched(this.#state, this.#rule, events);
    const after = amend(events.reduce(progressAfter, before));
    const dates = datesOf(events, before, after, now);
    const original = unmapperOf(this.#rule.mapping, before.history);
    const past = new PastVersions(this.#state, {
      original,
      dates,
      targetId: before.targetId,
      rows: this.#rows,
    });
    for (const [index, event] of events.entries()) {
      const position = before.position + index + 1;
      const since = { position, time: Math.min(now, event.metadata.sourceTime ?? now) };
      const searches = searchesFor(this.#rule, event);
      const known = knownFrom(this.#rule, this.#rows, searches && (await this.#search(searches)));
      // A read must see a row as it is stored, in order to replace it.
      const remaps = before.history?.formerRules !== undefined && dates.logged.has(event);
      const changes = project(event, remaps ? asMappedNow(known, original) : known);
      const unloaded = this.#unloaded(changes);
      if (unloaded.length > 0) await loadInto(this.#rows, this.#state, unloaded);
      const arrivals = this.#arrivals(changes, event);
      for (const change of changes) {
        if (change.type === "clear") await this.#clear(change.table, event, since, past);
        else if (change.type === "read") this.#raise(change, event, since, dates.logged.get(event));
        else this.#put(change, event, since, past);
      }
      for (const key of arrivals) this.#readSteps.push({ key, unreadFrom: dates.end });
      for (const key of answeredBy(event))
        this.#readSteps.push({ key, resumeAfter: event.metadata.resumeAfter });
    }
    await this.#flush();
    const totals = totalsAfter(after.totals, await past.save());
    const progress = { ...after, totals, history: historyAfter(events, after, dates) };
    const { answersRefused, ended } = await this.#saveReads();
    const unread = ended.flatMap((request) => unreadUntil(request, dates.end));
    if (!after.remapping) unread.push(...unreadAfterEdit(before.history, dates.end));
    if (unread.length > 0) await this.#state.addUnread(unread);
    return { progress, live: this.#live.values(), objects: this.#objects.values(), answersRefused };
  }

  /** The rows that a projection replaces without having looked at them. The history needs what they were. */
  #unloaded(changes: readonly Change[]): EntityKey[] {
    const keys: EntityKey[] = [];
    for (const change of changes)
      if (change.type === "put" && !isAccessKind(change.key.kind) && this.#rows.get(change.key) === undefined)
        keys.push(change.key);
    return keys;
  }

  #arrivals(changes: readonly Change[], event: StreamEvent): ReadKey[] {
    const keys: ReadKey[] = [];
    for (const change of changes) {
      if (change.type !== "put" || change.key.kind !== "table") continue;
      const key = readOfArrival(event, this.#rows.get(change.key)?.desired, change.desired);
      if (key) keys.push(key);
    }
    return keys;
  }

  #raise(change: Change & { type: "read" }, event: StreamEvent, since: Since, loggedAt?: Moment): void {
    const { key, bulk = false, rename } = change;
    const raise = { key, since, bulk, rename, unreadFrom: lackingFrom(change, event, loggedAt) };
    this.#readSteps.push({ key, raise, inherit: questionOf(event) });
  }

  #put(change: Change & { type: "put" }, event: StreamEvent, since: Since, past: PastVersions): void {
    const { metadata } = event;
    const { key, desired } = change;
    const status = change.unconfirmed ? "unconfirmed" : "dirty";
    const earlier = this.#unwritten.get(key);
    const isNew = earlier?.isNew ?? this.#rows.get(key) === null;
    const { renamedTo: successor = this.#rows.get(key)?.renamedTo } = change;
    const renamedTo = (!desired && successor) || undefined;
    const changedAt = past.put(key, this.#rows.get(key), desired, event);
    const write: RowWrite = {
      key,
      desired,
      renamedTo,
      status,
      since: earlier?.since ?? since,
      changedAt,
      isNew,
    };
    this.#unwritten.set(key, write);
    this.#rows.set(key, write);
    if (OBJECT_KINDS.includes(key.kind)) this.#objects.set(key, write);
    if (
      key.kind === "constraint" ||
      isRightKind(key.kind) ||
      parentOf(write) !== null ||
      successor !== undefined
    ) {
      this.#searchesAreStale = true;
    }
    // A commit is known only by the read that it raises.
    const isCommit = metadata.answers?.kind === "write_ids" && metadata.answers.name === "";
    if (metadata.hiveEventId !== undefined || isCommit) this.#live.set(objectOf(key), objectOf(key));
  }

  async #clear(table: TableName, event: StreamEvent, since: Since, past: PastVersions): Promise<void> {
    await this.#flush();
    await past.clear(table, event);
    await this.#state.markRows({ ...table, kinds: CHILD_KINDS }, { status: "waiting", since, remove: true });
    for (const row of this.#rows.values()) {
      if (row && CHILD_KINDS.includes(row.key.kind) && sameTable(row.key, table)) {
        this.#rows.set(row.key, { key: row.key, desired: null, status: "waiting" });
      }
    }
  }

  async #search(searches: Searches): Promise<SearchedRows> {
    const { constraintsOf, grantsOf, foreignKeysTo, namesakesOf, materializedViews } = searches;
    if (this.#searchesAreStale && Object.keys(searches).length > 0) await this.#flush();
    const constraints = constraintsOf
      ? await this.#state.findRows({ ...constraintsOf, kinds: ["constraint"] })
      : [];
    const related = foreignKeysTo ? await this.#state.findRows({ parent: qualified(foreignKeysTo) }) : [];
    const names = namesakesOf?.([...constraints, ...related]) ?? [];
    const filters: RowFilter[] = [
      ...(materializedViews ? [{ parent: ANY_PARENT }] : []),
      ...(names.length > 0 ? [{ kinds: ["constraint"], names, present: true } as const] : []),
    ];
    for (const filter of filters) related.push(...(await this.#state.findRows(filter)));
    // A table that is dropped is not read again for its own constraints.
    return {
      constraints: constraintsOf && constraints,
      grants:
        grantsOf && (await this.#state.findRows({ ...grantsOf, kinds: ["database_grant", "table_grant"] })),
      related: related.filter(({ key }) => !constraintsOf || !sameTable(key, constraintsOf)),
    };
  }

  async #flush(): Promise<void> {
    const writes = this.#unwritten.values();
    if (writes.length > 0) await this.#state.writeRows(writes);
    this.#unwritten = new KeyMap();
    this.#searchesAreStale = false;
  }

  async #saveReads(): Promise<{ answersRefused: boolean; ended: readonly ReadRequest[] }> {
    const ended: ReadRequest[] = [];
    const keys = distinctKeys(this.#readSteps.map(({ key }) => key));
    if (keys.length === 0) return { answersRefused: false, ended };
    const stored = await this.#state.getReads(keys);
    const requests = new Map(stored.map((request) => [keyId(request.key), request]));
    for (const step of this.#readSteps) {
      const id = keyId(step.key);
      const existing = requests.get(id);
      let next: ReadRequest | undefined;
      if ("raise" in step) {
        // What an answer asks for in turn is as old as the question, so that `wait` and the history cover it.
        const question = (step.inherit && requests.get(keyId(step.inherit))) ?? step.raise;
        next = raiseRead(existing, {
          ...step.raise,
          since: question.since,
          unreadFrom: unreadFrom(question),
        });
      } else if ("unreadFrom" in step) {
        next = existing && { ...existing, unreadFrom: step.unreadFrom };
      } else {
        next = existing && answerRead(existing, step.resumeAfter);
      }
      // What was lacking is so until the request ends, however often it is raised again.
      const from = existing && unreadFrom(existing);
      if (next) requests.set(id, from === undefined ? next : { ...next, unreadFrom: from });
      else requests.delete(id);
      if (existing && !next) ended.push(existing);
    }
    const done = keys.filter((key) => !requests.has(keyId(key)));
    if (done.length > 0) await this.#state.deleteReads(done);
    if (requests.size > 0) await this.#state.putReads([...requests.values()]);
    const unblocked = stored.filter(
      ({ key, retryAt }) => retryAt !== undefined && requests.get(keyId(key))?.retryAt === undefined,
    );
    if (unblocked.length === 0) return { answersRefused: false, ended };
    await this.#unblock(unblocked.map(({ key }) => key));
    const answered = new Set(
      this.#readSteps.flatMap((step) => ("resumeAfter" in step ? keyId(step.key) : [])),
    );
    return { answersRefused: unblocked.some(({ key }) => answered.has(keyId(key))), ended };
  }

  /** An entity stays blocked while another read of it is still refused. */
  async #unblock(keys: readonly ReadKey[]): Promise<void> {
    const others = await this.#state.getReads(keys.flatMap(readsBeside));
    const refused = KeyMap.of(
      others.filter(({ retryAt }) => retryAt !== undefined),
      ({ key }) => entityOfRead(key),
    );
    const free = keys.map(entityOfRead).filter((entity) => !refused.get(entity));
    await this.#state.replaceProblems("source", free, []);
  }
}
