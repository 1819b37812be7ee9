/** What is restored stays only until the rule finds that the source has changed that name. A dry run looks ahead. */
import { mapTable } from "../../projections/mapping.ts";
import { type Lookups, restoredOn, restoredWith } from "../apply/surroundings.ts";
import { blame } from "../hive/faults.ts";
import type { MetastoreReader } from "../hive/metastore.ts";
import { diffStatistics } from "../model/equality.ts";
import type { Restored } from "../model/history.ts";
import { KeyMap } from "../model/key-map.ts";
import type { EntityKey } from "../model/names.ts";
import { type Desired, isOfKind, type Row, VISITED_STATUSES } from "../model/rows.ts";
import { diffDesired, statisticsOf } from "../plan/planner.ts";
import { sourceKey } from "../rules/selection.ts";
import type { FoundDifference } from "./sides.ts";

/** Whether the source still has what a row desires, but for what no comparison looks at. */
export const isAsDesired = (desired: Desired, original: Desired): boolean =>
  diffDesired(desired, original).length === 0 &&
  diffStatistics(statisticsOf(desired), statisticsOf(original)).fields.length === 0;

function createTimeOf(desired: Desired): number | undefined {
  if (desired.kind === "table") return desired.table.createTime;
  return desired.kind === "partition" ? desired.partition.createTime : undefined;
}

/** One that was dropped and created again is news, also if it is equal. */
function isNews(known: Desired | null | undefined, now: Desired | undefined): boolean {
  if (!known || !now) return Boolean(known || now);
  return !isAsDesired(known, now) || createTimeOf(known) !== createTimeOf(now);
}

export class ForeseenRestores {
  readonly #source: MetastoreReader;
  /** For the tables that were restored whole and have differences within them: whether the source has news. */
  readonly #tables = new KeyMap<boolean>();

  constructor(source: MetastoreReader) {
    this.#source = source;
  }

  /** The restore that will keep this entity as it is, if one will. */
  async of(
    from: Lookups,
    { key, original }: FoundDifference,
    row: Row | undefined,
  ): Promise<Restored | undefined> {
    const restored = await restoredWith(from, key);
    if (!restored || isNews(row?.desired, original)) return undefined;
    if (restored.key.kind === key.kind) return restored;
    // What came with its table has no mark of its own. That holds off a repair, but not a row that is due.
    if (row && VISITED_STATUSES.includes(row.status)) return undefined;
    const [table] = (await from.state?.read.getRows([restored.key])) ?? [];
    return (await this.#hasNewsOfTable(from, restored.key, table?.desired)) ? undefined : restored;
  }

  /** The same for what a database holds that the source has dropped. */
  async within(from: Lookups, contents: readonly EntityKey[]): Promise<Restored[]> {
    const all = await restoredOn(from, contents);
    const rows = KeyMap.byKey((await from.state?.read.getRows(all.map(({ key }) => key))) ?? []);
    return all.filter(({ key }) => !isNews(rows.get(key)?.desired, undefined));
  }

  async #hasNewsOfTable(from: Lookups, key: EntityKey, known: Desired | null | undefined): Promise<boolean> {
    const hasNews =
      this.#tables.get(key) ?? isNews(known, await blame("source", this.#read(from, key, known)));
    this.#tables.set(key, hasNews);
    return hasNews;
  }

  async #read({ rule }: Lookups, key: EntityKey, known?: Desired | null): Promise<Desired | undefined> {
    const name = sourceKey(rule, key);
    const table = name && (await this.#source.getTable(name));
    if (!table) return undefined;
    const engines = isOfKind("table", known) ? known.engines : undefined;
    const statistics = await this.#source.getTableStatistics(table, engines, rule.tableEngines);
    return { kind: "table", table: mapTable(rule.mapping, table), statistics, warnings: [] };
  }
}
