/** One walk over both metastores, in bounded memory. `verify`, repair and `--dry-run` all listen to it. */

import { mapDatabase, mapFunction } from "../../projections/mapping.ts";
import { targetFacts } from "../apply/target.ts";
import { abandonable } from "../hive/abandon.ts";
import { findDatabase, findLackingTable } from "../hive/absence.ts";
import { blame } from "../hive/faults.ts";
import type { MetastoreReader } from "../hive/metastore.ts";
import type { Database, HiveFunction, Table } from "../model/entities.ts";
import type { CatalogKind, ContentKind } from "../model/kinds.ts";
import { databaseKey, functionKey, tableKey } from "../model/names.ts";
import { ALL_GRANTS } from "../model/rights.ts";
import type { CheckedCounts } from "../model/status.ts";
import { matchesNothingText, unmatchedBy } from "../rules/parts.ts";
import { selectsDatabase, selectsObject } from "../rules/selection.ts";
import { chunksOf, mapConcurrently, sortedUnion } from "../runtime/batches.ts";
import { byName, SIDES, Sides, type WalkOptions } from "./sides.ts";
import { GrantWalk } from "./walk-grants.ts";
import { walkTable } from "./walk-table.ts";

const TABLES_PER_READ = 100;
const TABLES_AT_ONCE = 3;

/** What one side lists of its whole catalog. */
interface Catalog {
  readonly databases: readonly string[];
  readonly functions: readonly HiveFunction[];
}

/** One database, under its name on each side. */
interface Pair {
  readonly sourceDb: string;
  readonly db: string;
  readonly original: Database | undefined;
  readonly actual: Database | undefined;
  readonly sourceTables: readonly string[];
  readonly targetTables: readonly string[];
}

async function listCatalog(side: MetastoreReader): Promise<Catalog & { hasFilterHook: boolean }> {
  return {
    databases: await side.listDatabases(),
    functions: await side.listFunctions(),
    hasFilterHook: await side.hasFilterHook(),
  };
}

async function walkCatalog(sides: Sides): Promise<void> {
  const { rule, onWarning } = sides.options;
  const [source, target] = await sides.both(listCatalog, listCatalog);
  for (const side of SIDES.filter((each) => ({ source, target })[each].hasFilterHook)) {
    sides.filtered = true;
    onWarning?.(
      `The ${side} has a filter hook. A database or table that neither side lists to this user was not compared.`,
    );
  }
  const grants = rule.grants ? await sides.orUnreadable(ALL_GRANTS, GrantWalk.begin(sides)) : undefined;
  sides.grants = grants;
  const names = sortedUnion(
    source.databases,
    target.databases.flatMap((db) => rule.mapping.sourceDatabase(db) ?? []),
  );
  const walks: Record<CatalogKind, () => Promise<void>> = {
    async database() {
      for (const db of names.filter((name) => selectsDatabase(rule, name)))
        await sides.orUnreadable(
          databaseKey(rule.mapping.targetDatabase(db)),
          walkDatabase(sides, db, source, target),
        );
    },
  };
  for (const walk of Object.values(walks)) await walk();
  if (grants?.others)
    onWarning?.(
      `Grants and members that only the target has, and that the rule is not known to have made: ${grants.others}. They are no differences.`,
    );
  for (const part of sides.unmatched) onWarning?.(`${matchesNothingText(part)}.`);
}

async function walkDatabase(sides: Sides, sourceDb: string, source: Catalog, target: Catalog): Promise<void> {
  const { rule } = sides.options;
  const db = rule.mapping.targetDatabase(sourceDb);
  const selected = (name: string): boolean => selectsObject(rule, sourceDb, name);
  const [original, actual] = await sides.both(
    (side) => findDatabase(side, sourceDb, source.databases),
    (side) => findDatabase(side, db, target.databases),
  );
  const [sourceTables, targetTables] = await sides.both(
    async (side) => (original?.remote ? [] : side.listTables(sourceDb)),
    async (side) => (actual?.remote ? [] : side.listTables(db)),
  );
  const functionsOf = ({ functions }: Catalog, name: string): Map<string, HiveFunction> =>
    byName(
      functions.filter((each) => each.db === name),
      (each) => each.name,
    );
  const [originals, copies] = [functionsOf(source, sourceDb), functionsOf(target, db)];
  if (original) {
    const names = [...sourceTables, ...originals.keys()].filter(selected);
    sides.unmatched = unmatchedBy(sides.unmatched, sourceDb, new Set(names));
    await sides.options.observer?.database({ original, copy: actual });
  }
  sides.checked.databases += 1;
  // A database that holds things outside the scope is not the rule's to call extra.
  if (original || [...targetTables, ...copies.keys()].every(selected)) {
    const contents = original
      ? undefined
      : [
          ...targetTables.map((table) => tableKey({ db, table })),
          ...[...copies.keys()].map((name) => functionKey(db, name)),
        ];
    const desired =
      original && ({ kind: "database", database: mapDatabase(rule.mapping, original) } as const);
    const stored = actual && ({ kind: "database", database: actual } as const);
    const key = databaseKey(db);
    const onward = await sides.compare("database", { key, desired, actual: stored, contents }, undefined);
    if (original && (actual || onward === "anew")) await sides.grants?.compareOn(key, actual !== undefined);
  }
  const pair = { sourceDb, db, original, actual, sourceTables, targetTables };
  const contents: Record<ContentKind, () => Promise<void>> = {
    async function() {
      for (const name of sortedUnion([...originals.keys()], [...copies.keys()]).filter(selected)) {
        const compared = compareFunction(sides, pair, name, originals.get(name), copies.get(name));
        await sides.orUnreadable(functionKey(db, name), compared);
      }
    },
    async table() {
      for (const names of chunksOf(sortedUnion(sourceTables, targetTables).filter(selected), TABLES_PER_READ))
        await walkTables(sides, pair, names);
    },
  };
  for (const walk of Object.values(contents)) await walk();
}

async function compareFunction(
  sides: Sides,
  { sourceDb, db, original, actual }: Pair,
  name: string,
  inSource: HiveFunction | undefined,
  inTarget: HiveFunction | undefined,
): Promise<void> {
  const [from, copy] = await sides.both(
    async (side) => inSource ?? (original && side.getFunction(sourceDb, name)),
    async (side) => inTarget ?? (actual && side.getFunction(db, name)),
  );
  sides.checked.functions += 1;
  if (from) await sides.options.observer?.function({ original: from, copy });
  const { mapping } = sides.options.rule;
  const desired = from && ({ kind: "function", function: mapFunction(mapping, from) } as const);
  const stored = copy && ({ kind: "function", function: copy } as const);
  await sides.compare("function", { key: functionKey(db, name), desired, actual: stored }, undefined);
}

async function walkTables(sides: Sides, pair: Pair, names: readonly string[]): Promise<void> {
  const { sourceDb, db, actual } = pair;
  const readTables = async (some: readonly string[]): Promise<Map<string, Table>[]> => {
    const read = await sides.both(
      (side) => side.getTables(sourceDb, some),
      async (side) => (actual ? side.getTables(db, some) : []),
    );
    return read.map((tables) => byName(tables, ({ table }) => table));
  };
  // After a failure each table is asked for by itself, which shows whose fault it is.
  const together = await readTables(names).catch(() => undefined);
  const walk = async (table: string): Promise<void> => {
    let [from, copy] = (together ?? (await readTables([table]))).map((each) => each.get(table));
    // "Missing" leads to no drop, so the target is asked again only where it may be hiding the table.
    const asksTarget = !copy && actual !== undefined && (!from || sides.filtered);
    if (!from || asksTarget) {
      [from, copy] = await sides.both(
        async (side) => from ?? findLackingTable(side, { db: sourceDb, table }, () => pair.sourceTables),
        async (side) => (asksTarget ? findLackingTable(side, { db, table }, () => pair.targetTables) : copy),
      );
    }
    await walkTable(sides, tableKey({ db, table }), from, copy);
  };
  await mapConcurrently(names, TABLES_AT_ONCE, (table) =>
    sides.orUnreadable(tableKey({ db, table }), walk(table)),
  );
}

export async function walkMetastores(options: WalkOptions): Promise<CheckedCounts> {
  const source = abandonable(options.source, () => options.signal);
  const target = abandonable(options.target, () => options.signal);
  const { uuid, generation } = await blame("source", source.describe());
  const facts = targetFacts(options.target, await blame("target", target.describe()), {
    address: source.address,
    uuid,
  });
  const sides = new Sides({ ...options, source, target }, facts, generation);
  await walkCatalog(sides);
  return sides.checked;
}
