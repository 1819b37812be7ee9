import { type EntityKey, keyId, objectOf } from "../../../src/model/names.ts";
import {
  type Claim,
  type OpenCall,
  type Progress,
  parentOf,
  type ReadRequest,
  type Row,
  type RowStatus,
  type Since,
} from "../../../src/model/rows.ts";
import type { TargetAction } from "../../../src/model/status.ts";
import type { ReadKey } from "../../../src/model/stream-events.ts";
import type {
  Backlog,
  ProblemOrigin,
  RowAwaited,
  RowFilter,
  RowSeen,
  StateReader,
  StoredProblem,
} from "../../../src/state/rule-state.ts";

/** One rule's part of the store. A transaction replaces what it changes, and alters nothing in place. */
export interface RuleData {
  progress?: Progress;
  rows: ReadonlyMap<string, Row>;
  files: ReadonlyMap<string, Partial<RowSeen & RowAwaited>>;
  reads: ReadonlyMap<string, ReadRequest>;
  calls: ReadonlyMap<string, OpenCall>;
  problems: readonly (StoredProblem & { origin: ProblemOrigin })[];
  actions: readonly TargetAction[];
}

export interface StateView {
  rule: RuleData;
  /** Of all rules, by `claimId`. */
  claims: ReadonlyMap<string, Claim>;
}

export const claimId = (targetId: string, key: EntityKey): string => `${targetId}\0${keyId(key)}`;
const byText = (a: string, b: string): number => (a < b ? -1 : a > b ? 1 : 0);

function isDue(row: Row, { dueAt, statuses }: RowFilter): boolean {
  if (dueAt === undefined) return true;
  if (!statuses && row.status !== "dirty" && row.status !== "blocked") return false;
  const isTimed = ["blocked", "deferred", "overdue"].includes(row.status);
  return !isTimed || (row.retryAt !== null && row.retryAt <= dueAt);
}

function matches(row: Row, filter: RowFilter): boolean {
  return (
    (filter.db === undefined || row.key.db === filter.db) &&
    (filter.table === undefined || row.key.table === filter.table) &&
    (filter.kinds?.includes(row.key.kind) ?? true) &&
    (filter.names?.includes(row.key.name) ?? true) &&
    (filter.statuses?.includes(row.status) ?? true) &&
    (filter.present === undefined || filter.present === (row.desired !== null)) &&
    isDue(row, filter) &&
    (filter.parent === undefined || parentOf(row) === filter.parent)
  );
}

function oldest(items: readonly { since: Since }[]): Since | undefined {
  if (items.length === 0) return undefined;
  return {
    position: items.reduce((least, each) => Math.min(least, each.since.position), Infinity),
    time: items.reduce((least, each) => Math.min(least, each.since.time), Infinity),
  };
}

export class MemoryStateReader implements StateReader {
  protected readonly ruleId: number;
  protected readonly view: () => StateView;

  constructor(ruleId: number, view: () => StateView) {
    this.ruleId = ruleId;
    this.view = view;
  }

  protected select(filter: RowFilter): Row[] {
    const found = [];
    for (const row of this.view().rule.rows.values()) if (matches(row, filter)) found.push(row);
    return found;
  }

  async progress() {
    return this.view().rule.progress;
  }

  async backlog(): Promise<Backlog> {
    const { reads, problems, calls } = this.view().rule;
    const late = [...calls.values()].flatMap(({ since }) => (since ? { since } : []));
    const rows = [...this.select({ statuses: ["dirty", "unlisted", "unconfirmed", "counted"] }), ...late];
    const waiting = [...reads.values()].filter((read) => read.retryAt === undefined);
    const blocked = problems.filter((problem) => problem.severity === "blocked").length;
    const deferred = problems.filter((problem) => problem.severity === "deferred");
    return {
      rows: rows.length,
      oldestRow: oldest(rows),
      reads: waiting.length,
      oldestRead: oldest(waiting),
      bulkReads: waiting.filter((read) => read.bulk).length,
      blocked,
      deferred: deferred.length,
      warnings: problems.length - blocked - deferred.length,
      oldestDeferred: deferred
        .map(({ position = 0 }) => ({ position }))
        .sort((a, b) => a.position - b.position)[0],
    };
  }

  async getRows(keys: readonly EntityKey[]) {
    return pick(this.view().rule.rows, keys.map(keyId));
  }

  async findRows(filter: RowFilter, limit?: number) {
    const rows = this.select(filter);
    return limit === undefined
      ? rows
      : rows.sort((a, b) => a.since.position - b.since.position).slice(0, limit);
  }

  async findKeys(filter: RowFilter) {
    return this.select(filter).map((row) => row.key);
  }

  async countRows(filter: RowFilter) {
    return this.select(filter).length;
  }

  async dueObjects(
    now: number,
    after: EntityKey | undefined,
    limit: number,
    statuses?: readonly RowStatus[],
  ) {
    const objects = [
      ...this.select({ dueAt: now, statuses }),
      ...(statuses ? [] : this.select({ kinds: ["table"], statuses: ["unconfirmed"] })),
    ].map((row) => objectOf(row.key));
    return [...new Map(objects.map((key) => [keyId(key), key]))]
      .filter(([id]) => !after || id > keyId(after))
      .sort(([a], [b]) => byText(a, b))
      .slice(0, limit)
      .map(([, key]) => key);
  }

  async getSeen(keys: readonly EntityKey[]) {
    const { files } = this.view().rule;
    return (await this.getRows(keys)).map(({ key }) => ({ key, seen: files.get(keyId(key))?.seen }));
  }

  async getAwaited(keys: readonly EntityKey[]) {
    const { files } = this.view().rule;
    const rows = pick(this.view().rule.rows, keys.map(keyId));
    return rows.map(({ key, status }) => ({ key, status, awaited: files.get(keyId(key))?.awaited }));
  }

  async getReads(keys: readonly ReadKey[]) {
    return pick(this.view().rule.reads, keys.map(keyId));
  }

  async dueReads(now: number, limit: number) {
    return [...this.view().rule.reads.values()]
      .filter((read) => (read.retryAt ?? now) <= now)
      .sort(
        (a, b) =>
          Number(a.bulk) - Number(b.bulk) ||
          a.since.position - b.since.position ||
          byText(keyId(a.key), keyId(b.key)),
      )
      .slice(0, limit);
  }

  async lackingReads() {
    return [...this.view().rule.reads.values()].filter(
      (read) => (read.unreadFrom ?? read.retryAt) !== undefined,
    );
  }

  async getClaims(targetId: string, keys: readonly EntityKey[]) {
    const ids = keys.map((key) => claimId(targetId, key));
    return pick(this.view().claims, ids);
  }

  async ownClaimKeys() {
    return [...this.view().claims.values()]
      .filter((each) => each.ruleId === this.ruleId)
      .map((each) => each.key);
  }

  async openCalls() {
    return [...this.view().rule.calls.values()];
  }

  async getRestored() {
    return [];
  }
}

function pick<Value>(map: ReadonlyMap<string, Value>, ids: readonly string[]): Value[] {
  return [...new Set(ids)].flatMap((id) => map.get(id) ?? []);
}
