import { OF_DROPPED_TABLE } from "../../../src/model/awaited.ts";
import { type EntityKey, keyId } from "../../../src/model/names.ts";
import type {
  Claim,
  OpenCall,
  Progress,
  ReadRequest,
  Row,
  RowStatus,
  Since,
} from "../../../src/model/rows.ts";
import type { TargetAction } from "../../../src/model/status.ts";
import type { ReadKey } from "../../../src/model/stream-events.ts";
import type {
  ProblemOrigin,
  RowAwaited,
  RowFilter,
  RowSeen,
  RowWrite,
  Settlement,
  StateWriter,
  StoredProblem,
} from "../../../src/state/rule-state.ts";
import type { SharedLayouts } from "./shared-layouts.ts";
import { claimId, MemoryStateReader, type StateView } from "./state-reader.ts";

const UNAPPLIED: readonly RowStatus[] = ["dirty", "blocked", "waiting", "unlisted", "unconfirmed", "counted"];

/** One transaction. It writes to `draft`, and copies each map before its first change. */
export class MemoryStateWriter extends MemoryStateReader implements StateWriter {
  private readonly draft: StateView;
  private readonly layouts: SharedLayouts;
  private readonly copies = new Set<unknown>();

  constructor(ruleId: number, draft: StateView, layouts: SharedLayouts) {
    super(ruleId, () => draft);
    this.draft = draft;
    this.layouts = layouts;
  }

  private edit<Value, Field extends string>(
    holder: Record<Field, ReadonlyMap<string, Value>>,
    field: Field,
  ): Map<string, Value> {
    if (!this.copies.has(holder[field])) {
      holder[field] = new Map(holder[field]);
      this.copies.add(holder[field]);
    }
    return holder[field] as Map<string, Value>;
  }

  private putRow(row: Row): void {
    this.edit<Row, "rows">(this.draft.rule, "rows").set(keyId(row.key), row);
  }

  private putFiles(key: EntityKey, change: Partial<RowSeen & RowAwaited>): void {
    const { rows, files } = this.draft.rule;
    if (rows.has(keyId(key)))
      this.edit(this.draft.rule, "files").set(keyId(key), { ...files.get(keyId(key)), ...change });
  }

  private erase(key: EntityKey): void {
    this.edit(this.draft.rule, "rows").delete(keyId(key));
    if (this.draft.rule.files.has(keyId(key))) this.edit(this.draft.rule, "files").delete(keyId(key));
  }

  private change(
    { key, desired, renamedTo, changedAt }: Pick<Row, "key" | "desired" | "renamedTo" | "changedAt">,
    status: RowStatus,
    since: Since,
  ): void {
    const old = this.draft.rule.rows.get(keyId(key));
    const keepsSince = old && UNAPPLIED.includes(old.status) && old.since.position < since.position;
    this.putRow({
      key,
      desired,
      ...(renamedTo && { renamedTo }),
      status,
      version: (old?.version ?? 0) + 1,
      since: keepsSince ? old.since : since,
      attempts: old?.attempts ?? 0,
      retryAt: null,
      changedAt,
    });
  }

  async saveProgress(progress: Progress) {
    this.draft.rule.progress = progress;
  }

  async writeRows(rows: readonly RowWrite[]) {
    if (new Set(rows.map((row) => keyId(row.key))).size < rows.length)
      throw new Error("two writes to one row");
    for (const { key, desired, renamedTo, status, since, changedAt, isNew } of rows) {
      if (isNew && (await this.getRows([key])).length > 0)
        throw new Error("a row that exists was called new");
      const shared =
        desired?.kind === "partition"
          ? { ...desired, partition: this.layouts.share(desired.partition) }
          : desired;
      this.change({ key, desired: shared, renamedTo, changedAt }, status, since);
    }
  }

  async markRows(filter: RowFilter, mark: { status: RowStatus; since: Since; remove?: true }) {
    for (const row of this.select(filter)) {
      const files = mark.remove && this.draft.rule.files.get(keyId(row.key));
      if (files) this.putFiles(row.key, { seen: undefined, awaited: files.awaited && OF_DROPPED_TABLE });
      this.change(mark.remove ? { key: row.key, desired: null } : row, mark.status, mark.since);
    }
  }

  async settleRows({ rows, status, retryAt, loadedAt }: Settlement) {
    for (const { key, version } of rows) {
      const row = this.draft.rule.rows.get(keyId(key));
      if (!row) continue;
      if (row.version !== version) {
        if (row.since.position < loadedAt.position) this.putRow({ ...row, since: loadedAt });
      } else if (status === "gone") {
        this.erase(key);
      } else {
        const attempts = status === "blocked" ? row.attempts + 1 : 0;
        this.putRow({ ...row, status, attempts, retryAt: retryAt ?? null });
      }
    }
  }

  async deleteRows(filter: RowFilter) {
    const keys = this.select(filter).map((row) => row.key);
    for (const key of keys) this.erase(key);
    await this.replaceProblems("target", keys, []);
  }

  async putSeen(rows: readonly RowSeen[]) {
    for (const { key, seen } of rows) this.putFiles(key, { seen });
  }

  async putAwaited(rows: readonly Omit<RowAwaited, "status">[]) {
    for (const { key, awaited } of rows) this.putFiles(key, { awaited });
  }

  async putReads(requests: readonly ReadRequest[]) {
    for (const request of requests) this.edit(this.draft.rule, "reads").set(keyId(request.key), request);
  }

  async deleteReads(keys: readonly ReadKey[]) {
    for (const key of keys) this.edit(this.draft.rule, "reads").delete(keyId(key));
  }

  async clearReads() {
    this.draft.rule.reads = new Map();
    this.draft.rule.problems = this.draft.rule.problems.filter((problem) => problem.origin !== "source");
  }

  async replaceProblems(
    origin: ProblemOrigin,
    keys: readonly EntityKey[],
    problems: readonly StoredProblem[],
  ) {
    const stored = this.draft.rule.problems;
    if (stored.length + problems.length === 0) return;
    const ids = new Set([...keys, ...problems.map((problem) => problem.key)].map(keyId));
    const replaced = stored.filter((each) => each.origin === origin && ids.has(keyId(each.key)));
    const fresh = problems.map((problem) => {
      const before = replaced.filter((each) => keyId(each.key) === keyId(problem.key));
      const old = before.find((each) => each.cause === problem.cause);
      const position =
        problem.position && Math.min(problem.position, ...before.flatMap((each) => each.position ?? []));
      return { ...problem, ...(position && { position }), origin, since: old?.since ?? problem.since };
    });
    this.draft.rule.problems = [...stored.filter((each) => !replaced.includes(each)), ...fresh];
  }

  async putClaim(targetId: string, claim: Omit<Claim, "ruleId">) {
    const id = claimId(targetId, claim.key);
    if ((this.draft.claims.get(id)?.ruleId ?? this.ruleId) !== this.ruleId) return false;
    this.edit(this.draft, "claims").set(id, { ...claim, ruleId: this.ruleId });
    return true;
  }

  async deleteClaims(keys: readonly EntityKey[]) {
    const ids = new Set(keys.map(keyId));
    for (const [id, claim] of this.draft.claims) {
      if (claim.ruleId === this.ruleId && ids.has(keyId(claim.key)))
        this.edit(this.draft, "claims").delete(id);
    }
  }

  async putOpenCall(call: OpenCall) {
    this.edit(this.draft.rule, "calls").set(call.id, call);
  }

  async deleteOpenCall(id: string) {
    this.edit(this.draft.rule, "calls").delete(id);
  }

  async addActions(actions: readonly TargetAction[]) {
    this.draft.rule.actions = [...this.draft.rule.actions, ...actions];
  }

  // History is read, and restored from, only through the SQL store.
  async addVersions() {}
  async addUnread() {}
  async addDrops() {}
  async listRestored() {
    return [];
  }
  async deleteRestored() {}
  async deleteRestoredWithin() {}
}
