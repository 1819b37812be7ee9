/** What the whole service keeps in each kind of store, and what it lets go. */

import { cpSync } from "node:fs";
import { sql } from "kysely";
import { afterAll, describe, expect, it, onTestFinished, vi } from "vitest";
import { tidy } from "../../src/cluster/housekeeping.ts";
import { systemClock } from "../../src/runtime/clock.ts";
import type { Service, ServiceOptions } from "../../src/service/open-service.ts";
import { ACTION_LIMITS, searchActions, trimActions } from "../../src/state/actions.ts";
import { openDatabase, readDatabase } from "../../src/state/open-database.ts";
import { RuleRecords, streamOf } from "../../src/state/rules.ts";
import type { Database } from "../../src/state/sql/database.ts";
import { openEsdbStreams } from "../../src/stream/esdb/esdb-streams.ts";
import { NO_STREAM } from "../../src/stream/event-streams.ts";
import { SqlStreams } from "../../src/stream/sql-streams.ts";
import { aDatabase, aPartition, aPartitionedTable, aTable, columns } from "../support/builders.ts";
import { startEventStore } from "../support/esdb/stand-in.ts";
import { lacks } from "../support/hms/system.ts";
import { addAndStart, eventsOf, MemoryPair, ruleFor, WEEK_MS, waitFor } from "../support/memory-service.ts";
import { cleanUpServices, tempDir } from "../support/service.ts";
import { type Engine, newRuleState, newStore, openNewDatabase } from "../support/stores.ts";
import { SOME_PROGRESS } from "./rule-state-suite.ts";

afterAll(cleanUpServices);

const engines: Engine[] = lacks("postgres") ? ["SQLite"] : ["SQLite", "PostgreSQL"];

async function newEventStore(): Promise<string> {
  const store = await startEventStore();
  onTestFinished(() => store.stop());
  return store.url;
}

async function newScene(engine: Engine, eventStore?: string) {
  const pair = new MemoryPair();
  const address = await newStore(engine);
  await pair.source.createDatabase(aDatabase("sales"));
  async function serve(options: Partial<ServiceOptions> = {}): Promise<Service> {
    const service = await pair.serve({ ...address, eventStore, ...options });
    onTestFinished(() => service.close());
    return service;
  }
  /** Once the service is closed. */
  async function inspect(): Promise<Database> {
    const database = await openDatabase(address, "inspector");
    onTestFinished(() => database.close());
    return database;
  }
  return { pair, address, source: pair.source, target: pair.target, serve, inspect };
}

/** The tables that hold anything, but for the format's number and for requests, which expire by themselves. */
async function tablesInUse({ reader, exclusive }: Database): Promise<string[]> {
  const listing = exclusive
    ? sql<any>`select name from sqlite_master where type = 'table' and name not like 'sqlite%'`
    : sql<any>`select tablename as name from pg_tables where schemaname = current_schema()`;
  const used = [];
  for (const { name } of (await listing.execute(reader)).rows) {
    const { rows } = await sql`select 1 from ${sql.table(name)} limit 1`.execute(reader);
    if (rows.length > 0 && name !== "store_info" && name !== "requests") used.push(name);
  }
  return used;
}

describe.each([
  ...engines.map((engine) => ({ engine, streams: engine })),
  { engine: "SQLite" as const, streams: "EventStoreDB" },
])("with streams in $streams", ({ engine, streams }) => {
  const eventStoreUrl = async () => (streams === "EventStoreDB" ? newEventStore() : undefined);

  it("one table far above the append limit arrives whole, by snapshot and by event", async () => {
    const { pair, source, serve } = await newScene(engine, await eventStoreUrl());
    const huge = (name: string) => aTable("sales", name, { parameters: { schema: 'é"😀x'.repeat(400_000) } });
    await source.createTable(huge("read"));
    const service = await serve();
    const id = await addAndStart(service, ruleFor("sales"));
    await waitFor(service, id);
    await source.createTable(huge("logged"));
    expect(await waitFor(service, id)).toMatchObject({ blocked: 0, totals: { eventsUndecodable: 0 } });
    expect(await pair.differences()).toEqual([]);
  });

  it("--retain trims a running rule's stream, and the rule restarts without a snapshot", async () => {
    const { pair, source, serve } = await newScene(engine, await eventStoreUrl());
    const first = await serve({ retainMs: 1 });
    const id = await addAndStart(first, ruleFor("sales"));
    await waitFor(first, id);
    await expect.poll(async () => (await eventsOf(first, id)).items).toHaveLength(1);
    await first.close();
    await source.createTable(aTable("sales", "later"));
    expect(await waitFor(await serve(), id)).toMatchObject({ snapshots: 1 });
    expect(await pair.differences()).toEqual([]);
  });

  it("--retain trims the history, with the layouts that only it uses", async () => {
    const { source, serve, inspect } = await newScene(engine, await eventStoreUrl());
    const orders = aPartitionedTable("sales", "orders");
    await source.createTable(orders);
    await source.addPartitions(orders, [aPartition(orders, "1"), aPartition(orders, "x".repeat(300))]);
    const first = await serve();
    const id = await addAndStart(first, ruleFor("sales"));
    await waitFor(first, id);
    await source.dropTable(orders);
    await waitFor(first, id);
    const { restore } = (await first.listDropped(id, { limit: 1, offset: 0 })).items[0]!;
    await first.startRestore(id, { ...restore, dryRun: true });
    await expect.poll(() => first.latestRestore(id)).toMatchObject({ steps: [{ partitions: 2 }] });
    expect((await first.listTableVersions(id, { name: "sales.orders", limit: 9 })).items).toHaveLength(1);
    await first.close();

    const database = await inspect();
    const history = async () =>
      (await tablesInUse(database)).filter((name) => /versions|drops|layouts/.test(name));
    expect(await history()).toHaveLength(3);
    const parts = { database, streams: new SqlStreams(database), retainMs: 0, clock: systemClock };
    await tidy(parts, await new RuleRecords().read(database.reader), new AbortController().signal);
    expect(await history()).toEqual([]);
  });

  it("deleting a rule frees its stream and all its rows, and leaves the target alone", async () => {
    const eventStore = await eventStoreUrl();
    const { pair, address, source, target, serve, inspect } = await newScene(engine, eventStore);
    const orders = aPartitionedTable("sales", "orders");
    await source.createTable(orders);
    await source.addPartitions(orders, [aPartition(orders, "1")]);
    await source.createTable(aTable("sales", "taken"));
    await target.createDatabase(aDatabase("sales"));
    await target.createTable(aTable("sales", "taken", { partitionKeys: columns("other") }));
    const service = await serve();
    const id = await addAndStart(service, ruleFor("sales"));
    expect(await waitFor(service, id)).toMatchObject({ blocked: 1 });
    await source.dropPartitions(orders, ["day=1"]);
    await waitFor(service, id);
    const { stream } = await eventsOf(service, id);
    const [differences, lastWrite] = [await pair.differences(), await target.currentEventId()];

    await service.deleteRule(id);
    await expect(service.getRule(id)).rejects.toMatchObject({ kind: "not_found" });
    // Closing cuts the erasure short, and the rule's own row is the last to go.
    await expect
      .poll(() => readDatabase(address, (store) => store!.reader.selectFrom("rules").select("id").execute()))
      .toEqual([]);
    expect(await service.listActions({ limit: 1, offset: 0, sort: [] })).toMatchObject({ total: 0 });
    await service.close();
    expect([await pair.differences(), await target.currentEventId()]).toEqual([differences, lastWrite]);
    const database = await inspect();
    expect(await tablesInUse(database)).toEqual([]);
    const reader = eventStore ? openEsdbStreams(eventStore) : new SqlStreams(database);
    expect(await reader.lastRevision(stream).finally(() => reader.close())).toBe(NO_STREAM);
  });
});

it("adding --event-store and taking it away again replays nothing old, and leaves no stream behind", async () => {
  const { source, target, serve, inspect } = await newScene("SQLite");
  const first = await serve();
  const id = await addAndStart(first, ruleFor("sales"));
  await waitFor(first, id);
  const { stream } = await eventsOf(first, id);
  for (let round = 0; round < 5; round++) {
    await source.createTable(aTable("sales", "orders"));
    await source.dropTable({ db: "sales", table: "orders" });
    await waitFor(first, id);
  }
  await first.close();

  await source.createTable(aTable("sales", "orders"));
  const second = await serve({ eventStore: await newEventStore() });
  await waitFor(second, id);
  await second.close();
  const lastWrite = await target.currentEventId();
  source.expireLog();

  const third = await serve();
  expect(await waitFor(third, id)).toMatchObject({ snapshots: 1 });
  expect([await target.listTables("sales"), await target.currentEventId()]).toEqual([["orders"], lastWrite]);
  await third.close();
  expect(await new SqlStreams(await inspect()).lastRevision(stream)).toBe(NO_STREAM);
});

it.each([
  ["its own stream", async () => [undefined, undefined]],
  ["a stream that has gone on", async () => Array(2).fill(await newEventStore())],
  ["an EventStoreDB that is empty", async () => [await newEventStore(), await newEventStore()]],
])("a restored backup catches up, with %s", async (_, eventStores) => {
  const [before, after] = await eventStores();
  const { pair, address, source, serve } = await newScene("SQLite", before);
  await source.createTable(aTable("sales", "old"));
  const first = await serve();
  const id = await addAndStart(first, ruleFor("sales"));
  await waitFor(first, id);
  await first.close();
  const backup = tempDir();
  cpSync(address.dataDir, backup, { recursive: true });

  await source.createTable(aTable("sales", "since"));
  const second = await serve();
  await waitFor(second, id);
  await second.close();
  await source.dropTable({ db: "sales", table: "old" });

  const restored = await serve({ dataDir: backup, eventStore: after });
  expect(await waitFor(restored, id)).toMatchObject({ snapshots: 1, blocked: 0 });
  expect(await pair.differences()).toEqual([]);
});

describe.each(engines)("housekeeping on %s", (engine) => {
  async function twoRules() {
    const database = await openNewDatabase(engine);
    onTestFinished(() => database.close());
    const states = [await newRuleState(database), await newRuleState(database)] as const;
    const records = await new RuleRecords().read(database.reader);
    let ageMs = 0;
    const streams = new SqlStreams(database, { wallTime: () => Date.now() - ageMs });
    return {
      database,
      states,
      streams,
      tidyUp: () =>
        tidy(
          { database, streams, retainMs: WEEK_MS, clock: systemClock },
          records,
          new AbortController().signal,
        ),
      /** Events of these ages in days, of which the projections have saved those up to `revision`. */
      async fill(rule: 0 | 1, ages: number[], revision?: number) {
        for (const [index, days] of ages.entries()) {
          ageMs = days * 86_400_000;
          const event = { type: "DatabaseDropped", data: { db: "d" }, metadata: {} } as const;
          await streams.append(streamOf(records[rule]!), index - 1, [event]);
        }
        if (revision !== undefined)
          await states[rule].transaction((tx) => tx.saveProgress({ ...SOME_PROGRESS, revision }));
      },
      revisionsOf: async (rule: 0 | 1) =>
        (await streams.read(streamOf(records[rule]!), { direction: "forwards", limit: 9 })).map(
          (each) => each.revision,
        ),
    };
  }

  it.each([
    ["what is older than --retain", [9, 8, 6, 1], 3, [2, 3]],
    ["nothing that the projections have not saved", [9, 9, 9, 9], 1, [1, 2, 3]],
    ["nothing before the projections have saved anything", [9, 9], undefined, [0, 1]],
  ])("trims %s", async (_, ages, saved, kept) => {
    const { fill, tidyUp, revisionsOf } = await twoRules();
    await fill(0, ages, saved);
    await tidyUp();
    expect(await revisionsOf(0)).toEqual(kept);
  });

  it("trims the other streams when one fails", async () => {
    const { fill, tidyUp, revisionsOf, streams } = await twoRules();
    await fill(0, [9, 9], 1);
    await fill(1, [9, 9], 1);
    vi.spyOn(streams, "trim").mockRejectedValueOnce(new Error("deleted for good"));
    await expect(tidyUp()).rejects.toThrow("deleted for good");
    expect([await revisionsOf(0), await revisionsOf(1)]).toEqual([[0, 1], [1]]);
  });

  it("finds an action by words of its text, state and log, and gives no character a meaning", async () => {
    const { database, states } = await twoRules();
    const action = { text: "hms-drop-table a.b", state: "FAILED", startTime: 0, completionTime: 0 } as const;
    await states[0].transaction((tx) => tx.addActions([{ ...action, log: "Quota Äb is 100% used" }]));
    const found = async (...words: string[]) =>
      (await searchActions(database, { words, order: [], limit: 1, offset: 0 })).total;
    expect(await found("A.B", "failed", "quota", "ÄB", "100%")).toBe(1);
    expect([await found("a.b", "other"), await found("a_b"), await found("Q%a")]).toEqual([0, 0, 0]);
  });

  it("keeps the newest actions of each rule and of all, and still counts the rest", async () => {
    const { database, states, tidyUp } = await twoRules();
    const [quiet, busy] = states;
    const actions = (count: number) =>
      Array.from({ length: count }, (_, startTime) => {
        return { text: "t", log: "", state: "SUCCESSFUL" as const, startTime, completionTime: startTime };
      });
    const oldest = async (ruleId?: number) => {
      const order = [{ column: "id", descending: false }] as const;
      const { total, items } = await searchActions(database, { ruleId, order, limit: 1, offset: 0 });
      return { total, first: items[0]?.start_time };
    };
    await quiet.transaction((tx) => tx.addActions(actions(3)));
    await busy.transaction((tx) => tx.addActions(actions(ACTION_LIMITS.perRule + 1_500)));
    await tidyUp();
    expect(await oldest(quiet.ruleId)).toEqual({ total: 3, first: 0 });
    expect(await oldest(busy.ruleId)).toEqual({ total: ACTION_LIMITS.perRule, first: 1_500 });
    await trimActions(database, ACTION_LIMITS.perRule + 1);
    expect(await oldest(quiet.ruleId)).toEqual({ total: 1, first: 2 });
    const counts = (await new RuleRecords().read(database.reader)).map((each) => each.actionCount);
    expect(counts).toEqual([3, ACTION_LIMITS.perRule + 1_500]);
  });
});
