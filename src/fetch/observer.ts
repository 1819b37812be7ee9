/** Reads the source and says what it saw. Each observation is true by itself, whatever came before it. */
import type { SourceMetastore } from "../hive/metastore.ts";
import type { HiveFunction, Table, TableName } from "../model/entities.ts";
import { qualified } from "../model/names.ts";
import { packPartitions } from "../model/partition-pack.ts";
import type { Observation } from "../model/stream-events.ts";
import { type Selector, selectsDatabase, selectsObject, sourceKey, targetTable } from "../rules/selection.ts";
import { sortedUnion } from "../runtime/batches.ts";
import type { StateReader } from "../state/rule-state.ts";

/**
 * Lists are joined with what the rule has stored, and each name is then asked for by itself. So nothing is
 * removed merely because a list lacked it: a missing parent also reads as an empty list.
 */
export class Observer {
  readonly #source: SourceMetastore;
  readonly #state: StateReader;
  readonly #rule: Selector;
  readonly #listFunctions: () => Promise<HiveFunction[]>;
  /** One list serves all the databases of a round. */
  #functions: Promise<HiveFunction[]> | undefined;

  constructor(
    source: SourceMetastore,
    state: StateReader,
    rule: Selector,
    listFunctions = (): Promise<HiveFunction[]> => source.listFunctions(),
  ) {
    this.#listFunctions = listFunctions;
    this.#source = source;
    this.#state = state;
    this.#rule = rule;
  }

  /** Of the databases in `listed`, those that the rule selects; and those that it has stored. */
  async databaseNames(listed: readonly string[]): Promise<string[]> {
    const stored = await this.#state.findKeys({ kinds: ["database"], present: true });
    const known = stored.flatMap(({ db }) => this.#rule.mapping.sourceDatabase(db) ?? []);
    return sortedUnion(listed, known).filter((db) => selectsDatabase(this.#rule, db));
  }

  async catalog(): Promise<Observation> {
    return {
      type: "DatabasesListed",
      data: { names: await this.databaseNames(await this.#source.listDatabases()) },
    };
  }

  async database(
    db: string,
    options: { withTables: boolean },
  ): Promise<Extract<Observation, { type: "DatabaseRead" }>> {
    const stored = { db: this.#rule.mapping.targetDatabase(db), present: true };
    const selected = (name: string): boolean => selectsObject(this.#rule, db, name);
    const database = (await this.#source.getDatabase(db)) ?? null;
    this.#functions ??= this.#listFunctions();
    const functions = (await this.#functions).filter(
      (each) => database && each.db === db && selected(each.name),
    );
    const names = new Set(functions.map(({ name }) => name));
    const storedFunctions = await this.#state.findKeys({ ...stored, kinds: ["function"] });
    const goneFunctions = storedFunctions.map(({ name }) => name).filter((name) => !names.has(name));
    // A remote database's tables are not the metastore's own.
    const listed =
      options.withTables && database && !database.remote ? await this.#source.listTables(db) : [];
    const storedTables =
      options.withTables || !database ? await this.#state.findKeys({ ...stored, kinds: ["table"] }) : [];
    const tables = sortedUnion(
      listed,
      storedTables.map(({ table }) => table),
    ).filter(selected);
    return { type: "DatabaseRead", data: { db, database, functions, goneFunctions, tables } };
  }

  async definition({ db, table }: TableName): Promise<Table | undefined> {
    return (await this.#source.getTables(db, [table]))[0];
  }

  async table({ db, table }: TableName, definition: Table | undefined): Promise<Observation> {
    const statistics = definition ? await this.#source.getTableStatistics(definition) : [];
    const constraints = definition ? await this.#source.getConstraints(definition) : [];
    return {
      type: "TableRead",
      data: { db, table, definition: definition ?? null, statistics, constraints },
    };
  }

  async partitionNames(table: Table): Promise<string[]> {
    const listed = table.partitionKeys.length > 0 ? await this.#source.listPartitionNames(table) : [];
    const stored = await this.#state.findKeys({
      ...targetTable(this.#rule, table),
      kinds: ["partition"],
      present: true,
    });
    return sortedUnion(
      listed,
      stored.map(({ name }) => name),
    );
  }

  async partitions(
    { db, table }: TableName,
    definition: Table | undefined,
    names: readonly string[],
    likelyAll = false,
  ): Promise<Observation> {
    const partitioned = definition !== undefined && definition.partitionKeys.length > 0 && names.length > 0;
    const found = partitioned ? await this.#source.getPartitions(definition, names, likelyAll) : [];
    const foundNames = new Set(found.map(({ name }) => name));
    const statistics =
      partitioned && found.length > 0
        ? await this.#source.getPartitionStatistics(definition, [...foundNames])
        : undefined;
    const partitions = packPartitions(found, statistics);
    return {
      type: "PartitionsRead",
      data: { db, table, partitions, gone: names.filter((name) => !foundNames.has(name)) },
    };
  }

  async referrers({ db, table }: TableName): Promise<Observation> {
    const listed = (await this.#source.getReferrers({ db, table })).map((each) => each.table);
    const stored = await this.#state.findKeys({ parent: qualified(targetTable(this.#rule, { db, table })) });
    const known = stored.flatMap((key) => sourceKey(this.#rule, key) ?? []);
    const referrers = [...listed, ...known.map((key) => ({ db: key.db, table: key.table }))];
    return { type: "ReferrersListed", data: { db, table, referrers } };
  }
}
