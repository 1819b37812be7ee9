/** A visit's part in `-await_files`. It reads only what the watcher has stored, and never a storage. */
import type { Awaited } from "../../model/awaited.ts";
import type { Table } from "../../model/entities.ts";
import { KeyMap } from "../../model/key-map.ts";
import { type EntityKey, qualified } from "../../model/names.ts";
import { AWAITING_STATUSES, isOfKind, oldestOf, type Row, type RowFilter } from "../../model/rows.ts";
import { copiedFolders, mayWait, subjectOf, type Unlanded, unlandedOf, waitOf } from "../../plan/awaited.ts";
import type { Entity } from "../../plan/kind.ts";
import type { Change } from "../../plan/planner.ts";
import type { RowAwaited } from "../../state/rule-state.ts";
import type { Visit } from "../visit.ts";

const KINDS_WITH_FILES: readonly EntityKey["kind"][] = ["table", "partition", "write_ids"];

/** The waits of one batch of rows. */
export class Waits {
  readonly #visit: Visit;
  readonly #stored: KeyMap<RowAwaited>;
  readonly #begun: { readonly row: Row; readonly awaited: Awaited }[] = [];

  private constructor(visit: Visit, stored: readonly RowAwaited[]) {
    this.#visit = visit;
    this.#stored = KeyMap.byKey(stored);
  }

  /** Undefined where nothing waits. */
  static async of(visit: Visit, rows: readonly Row[]): Promise<Waits | undefined> {
    const { rule, state } = visit.context;
    const keys = rule.awaitFilesMs === null ? [] : rows.map(({ key }) => key);
    const kinds = rule.awaitsAllFiles ? KINDS_WITH_FILES : ["table"];
    if (!keys.some(({ kind }) => kinds.includes(kind))) return undefined;
    return new Waits(visit, await state.read.getAwaited(keys));
  }

  unlandedOf(item: Entity & { readonly row: Row }, change: Change): Unlanded | undefined {
    const { rule, clock } = this.#visit.context;
    const { row, desired, actual } = item;
    const table = this.#tableWithCopiedFiles();
    const subject = subjectOf(desired, table);
    if (subject === undefined || !mayWait(rule, desired) || (desired?.kind === "write_ids" && !actual))
      return undefined;
    const stored = this.#stored.get(row.key)?.awaited;
    const began = { position: row.since.position, time: clock.wallTime() };
    const awaited = waitOf(rule, item, subject, began, stored);
    const unlanded = unlandedOf(item, change, awaited, rule);
    if (awaited !== stored && (unlanded || awaited.ids)) this.#begun.push({ row, awaited });
    return unlanded;
  }

  /** Once each row has its outcome. The proof for a table or a partition serves once, since its files can go again. */
  save(): void {
    const { outcomes } = this.#visit;
    const done = outcomes
      .rowsThatAre("clean", "skipped")
      .filter(({ key }) => key.kind !== "write_ids" && this.#stored.get(key)?.awaited);
    const changes = [...this.#begun, ...done.map((row) => ({ row, awaited: undefined }))];
    if (changes.length === 0) return;
    outcomes.also(async (writer) => {
      // Its table may have been dropped since, and a namesake must not inherit the record.
      const now = KeyMap.byKey(await writer.getRows(this.#begun.map(({ row }) => row.key)));
      const kept = changes.filter(({ row, awaited }) => !awaited || now.get(row.key)?.desired);
      await writer.putAwaited(kept.map(({ row, awaited }) => ({ key: row.key, awaited })));
    });
  }

  #tableWithCopiedFiles(): Table | undefined {
    const desired = this.#visit.atStart.find(({ key }) => key.kind === "table")?.desired;
    const isCopied =
      isOfKind("table", desired) && copiedFolders(this.#visit.context.rule.mapping, desired).length > 0;
    return isCopied ? desired.table : undefined;
  }
}

/** What waits for a table's files, and not for its own, gets its turn as soon as more of the table is on the target. */
export function wakeDependents({ context, object, outcomes }: Visit): void {
  if (context.rule.awaitFilesMs === null) return;
  const published = outcomes
    .rowsThatAre("clean", "unlisted")
    .filter((row) => row.desired && KINDS_WITH_FILES.includes(row.key.kind))
    .filter((row) => row.key.kind === "write_ids" || outcomes.statusOf(row) === "clean");
  if (published.length === 0) return;
  const since = oldestOf(published.map((row) => row.since));
  const { db, table } = object;
  const hasPartitions = published.some(({ key }) => key.kind === "partition");
  const statuses = ["deferred"] as const;
  // A dirty one may be in a visit that has yet to see this.
  const filters: RowFilter[] = [{ parent: qualified(object), statuses: [...statuses, "dirty"] }];
  if (hasPartitions)
    filters.push(
      { db, table, kinds: ["partition"], present: false, statuses },
      { db, table, kinds: ["table_grant"], statuses },
    );
  outcomes.afterwards(async (writer) => {
    for (const filter of filters) await writer.markRows(filter, { status: "dirty", since });
    // Ids wait for the partitions that they wrote to.
    const ids = { db, table, kinds: ["write_ids"], statuses: AWAITING_STATUSES } as const;
    if (hasPartitions) await writer.markRows(ids, { status: "unlisted", since });
  });
}
