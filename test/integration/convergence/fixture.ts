/** What the tests of convergence share: two metastores, a service, and a new database for each test. */
import { afterAll, beforeAll, expect } from "vitest";
import type { Table } from "../../../src/model/entities.ts";
import { aDatabase, aPartition, aPartitionedTable, aTable } from "../../support/builders.ts";
import { type Expectation, listDifferences } from "../../support/equality.ts";
import { sharedMetastore, type TestMetastore } from "../../support/hms/metastore.ts";
import { cleanUpServices, eventually, startServe } from "../../support/service.ts";
import type { ApiClient } from "../../support/service-api.ts";
import { startTcpProxy, type TcpProxy } from "../../support/tcp-proxy.ts";

interface RuleParts {
  condition?: string;
  source?: string;
  dest?: string;
}

/** For tests that run side by side: `inSync` is false for a moment whenever another one logs an event. */
export const ALL_APPLIED = { pending: 0, blocked: 0, error: null };

let databases = 0;

/** One metastore, as seen from a test's database. */
export class Side {
  readonly metastore: TestMetastore;
  readonly db: string;
  readonly #warehouse: string;

  constructor(metastore: TestMetastore, db: string, nameservice: string) {
    this.metastore = metastore;
    this.db = db;
    this.#warehouse = `hdfs://${nameservice}/apps/hive/warehouse`;
  }

  get client() {
    return this.metastore.client;
  }

  createDatabase(overrides = {}) {
    const locationUri = `${this.#warehouse}/${this.db}.db`;
    return this.client.createDatabase(aDatabase(this.db, { locationUri, ...overrides }));
  }

  async create(...tables: string[]) {
    for (const name of tables) await this.createTable(name);
  }

  createTable(name: string, overrides: Partial<Table> = {}) {
    return this.client.createTable(aTable(this.db, name, { location: this.#location(name), ...overrides }));
  }

  async createPartitioned(name: string, ...days: string[]) {
    await this.client.createTable(aPartitionedTable(this.db, name, { location: this.#location(name) }));
    await this.addDays(name, ...days);
  }

  async addDays(name: string, ...days: string[]) {
    const table = await this.table(name);
    await this.client.addPartitions(
      table,
      days.map((day) => aPartition(table, day)),
    );
  }

  async setComment(name: string, comment: string) {
    const table = await this.table(name);
    await this.client.alterTable({ ...table, parameters: { ...table.parameters, comment } });
  }

  async drop(...tables: string[]) {
    for (const table of tables) await this.client.dropTable({ db: this.db, table });
  }

  dropDay = (table: string, day: string) =>
    this.client.dropPartitions({ db: this.db, table }, [`day=${day}`]);
  table = async (name: string) => (await this.client.getTables(this.db, [name]))[0];
  comment = async (name: string) => (await this.table(name)).parameters.comment;
  tables = async () => (await this.client.listTables(this.db)).sort();
  partitions = async (table: string) => (await this.client.listPartitionNames({ db: this.db, table })).sort();

  /** Gives a function that lists the writes to the database since now, by the metastore's own log. */
  async watchWrites(): Promise<() => Promise<string[]>> {
    const since = await this.client.currentEventId();
    const query = `select concat_ws(' ', "EVENT_TYPE", "TBL_NAME") as write from "NOTIFICATION_LOG"
      where "EVENT_ID" > $1 and "DB_NAME" = $2`;
    return async () => (await this.metastore.sql(query, [since, this.db])).map(({ write }) => write).sort();
  }

  #location(table: string): string {
    return `${this.#warehouse}/${this.db}.db/${table}`;
  }
}

export class Scene {
  readonly db = `conv_${process.pid}_${Date.now()}_${databases++}`;
  readonly source: Side;
  readonly target: Side;
  /** The spare metastore stands in for adh1. */
  readonly #nameservice: string;

  constructor(source: TestMetastore, target: TestMetastore) {
    this.#nameservice = source.name === "spare" ? "adh1" : source.name;
    this.source = new Side(source, this.db, this.#nameservice);
    this.target = new Side(target, this.db, "adh2");
  }

  rule = (options = "", parts: RuleParts = {}): string => {
    const { condition = `name matches "${this.db}.*"` } = parts;
    const { source = this.source.metastore.uri, dest = this.target.metastore.uri } = parts;
    return `hms : ${condition} | hms-sync -source ${source} -dest ${dest} -nameservice_rename "${this.#nameservice} adh2" ${options}`;
  };

  /** By the tests' own comparison, and not the product's. */
  differences = (expectation: Expectation = {}) =>
    listDifferences(this.source.client, this.target.client, {
      databases: [this.db],
      locations: { [`hdfs://${this.#nameservice}`]: "hdfs://adh2" },
      ...expectation,
    });
}

/** Call it in a `describe`. A scene starts with a database on the source that holds `tables`. */
export function useScenes(startSource = () => sharedMetastore("adh1")) {
  const proxies: TcpProxy[] = [];
  let metastores: [TestMetastore, TestMetastore];
  beforeAll(async () => {
    metastores = await Promise.all([startSource(), sharedMetastore("adh2")]);
  });
  afterAll(async () => {
    await cleanUpServices();
    await Promise.all(proxies.map((proxy) => proxy.close()));
    await Promise.all((metastores ?? []).map((metastore) => metastore.disconnect()));
  });
  return {
    async newScene(...tables: string[]): Promise<Scene> {
      const scene = new Scene(...metastores);
      await scene.source.createDatabase();
      await scene.source.create(...tables);
      return scene;
    },
    async proxyTo(...args: Parameters<typeof startTcpProxy>): Promise<TcpProxy> {
      const proxy = await startTcpProxy(...args);
      proxies.push(proxy);
      return proxy;
    },
  };
}

/** `expect.poll` does not work in tests that run side by side. */
function untilStatus(api: ApiClient, id: number, expected: object) {
  return eventually(async () => {
    const status = await api.status(id);
    expect(status).toMatchObject(expected);
    return status;
  });
}

export async function untilFetched(api: ApiClient, id: number, source: Side): Promise<void> {
  const newest = await source.client.currentEventId();
  await eventually(async () => expect((await api.status(id)).fetchedEventId).toBeGreaterThanOrEqual(newest));
}

/**
 * The source is shared, and a key that another test adds has every rule ask which tables point at it. A `wait` does
 * not cover what is logged after it began, so it is made again if the rule has met such a key meanwhile.
 */
function waitPastOthersKeys(api: ApiClient): void {
  const wait = api.wait.bind(api);
  api.wait = async (id, timeoutMs) => {
    for (let tries = 1; ; tries++) {
      const askedAt = Date.now();
      const status = await wait(id, timeoutMs);
      if (status.pending === 0 || tries === 5) return status;
      const { textRepresentation } = await api.rule(id);
      const { items } = await api.events(id, { direction: "backwards", limit: 100 });
      const isOthersKey = ({ type, data, time }) =>
        type === "ConstraintsAdded" && time >= askedAt && !textRepresentation.includes(data.db);
      if (!items.some(isOthersKey)) return status;
    }
  };
}

/** Call it in a `describe`: one `serve` for all its tests. */
export function useService() {
  let api: ApiClient;
  beforeAll(async () => {
    ({ api } = await startServe([]));
    waitPastOthersKeys(api);
  });
  return {
    get api() {
      return api;
    },
    /** Adds and starts a rule, and gives its id once it has caught up. */
    async follow(rule: string): Promise<number> {
      const id = await api.addAndStart(rule);
      await api.wait(id);
      return id;
    },
    async deleteRules() {
      for (const { id } of (await api.rules()).items) await api.deleteRule(id);
    },
    async edit(id: number, rule: string) {
      await api.editRule(id, rule);
      return api.wait(id);
    },
    async compare(id: number, query: { repair?: boolean } = {}) {
      await api.startComparison(id, query);
      const comparison = await eventually(async () => {
        const latest = await api.comparison(id);
        return latest.state !== "running" && latest;
      });
      expect(comparison).toMatchObject({ state: "done", error: null });
      return comparison;
    },
    /** Such as `blocked name_taken sales.orders`. */
    async problems(id: number): Promise<string[]> {
      const { items } = await api.problems(id);
      return items.map(({ severity, cause, name }) => `${severity} ${cause} ${name}`).sort();
    },
    until: (id: number, expected: object) => untilStatus(api, id, expected),
  };
}
