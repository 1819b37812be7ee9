import { afterEach, describe, expect, it, vi } from "vitest";
import { partitionsToWire, tableToWire } from "../../../src/hive/client/entities.ts";
import { PAUSE_AFTER_CHANGE_MS } from "../../../src/hive/client/identity.ts";
import { MAX_IDLE_MS, MAX_WAITING_CALLS, Pool } from "../../../src/hive/client/pool.ts";
import { RateLimit } from "../../../src/hive/client/rate-limit.ts";
import { BatchTooLarge, NoAnswer } from "../../../src/hive/metastore.ts";
import { METHODS } from "../../../src/hive/thrift/methods.ts";
import { aPartition, aPartitionedTable, aTable } from "../../support/builders.ts";
import { FakeChannel, fakeServer, gate, refuse } from "./fake-server.ts";

const table = aPartitionedTable("d", "t");
const HANDSHAKE = ["set_ugi", "get_metastore_db_uuid"];
const basics = { get_all_databases: () => ["d"], drop_table: () => {} };
const failureOf = (call: Promise<unknown>) => call.catch((error) => error);

afterEach(() => {
  vi.useRealTimers();
});

describe("connections", () => {
  it("runs serial calls one at a time, but passes one that has hung for 10 s", async () => {
    vi.useFakeTimers();
    const pool = new Pool("thrift://fake:9083", async () => new FakeChannel({}), 8);
    const { held, handler } = gate("done");
    for (let i = 0; i < 3; i++) void pool.use("serial", 600_000, handler);
    await vi.advanceTimersByTimeAsync(9_999);
    expect(held).toHaveLength(1);
    await vi.advanceTimersByTimeAsync(1_000);
    expect(held).toHaveLength(2);
    held[1]!();
    await vi.advanceTimersByTimeAsync(0);
    expect(held).toHaveLength(3);
  });

  it("announces the user once, and relaxes type checks only before the first write", async () => {
    const { metastore, channels } = fakeServer({ ...basics, setMetaConf: () => refuse("MetaException") });
    await metastore.listDatabases();
    await metastore.dropTable(table);
    await metastore.dropTable(table);
    expect(channels.map((each) => each.names)).toEqual([
      [...HANDSHAKE, "get_all_databases", "setMetaConf", "drop_table", "drop_table"],
    ]);
  });

  it("does not use a connection again after a refused write, but does after a refused read", async () => {
    const no = () => refuse("MetaException");
    const { metastore, channels, reports } = fakeServer({ get_all_databases: no, drop_table: no });
    await expect(metastore.listDatabases()).rejects.toThrow("MetaException: no");
    expect(channels[0]!.open).toBe(true);
    await expect(metastore.dropTable(table)).rejects.toMatchObject({ exception: "MetaException" });
    expect(channels.map((each) => each.open)).toEqual([false]);
    expect(reports).toEqual([
      "set_ugi ok",
      "get_metastore_db_uuid ok",
      "get_all_databases refused",
      "setMetaConf ok",
      "drop_table refused",
    ]);
  });

  it("repeats a read, on a new connection, when the idle ones have died", async () => {
    const { metastore, channels } = fakeServer(basics);
    await Promise.all([1, 2, 3].map(() => metastore.listDatabases()));
    for (const channel of channels) channel.stale = true;
    expect(await metastore.listDatabases()).toEqual(["d"]);
    expect(channels.map((each) => each.open)).toEqual([false, false, false, true]);
  });

  it("never repeats a write that may have gone out", async () => {
    const { metastore, channels, handlers, callsOf } = fakeServer(basics);
    await metastore.dropTable(table);
    handlers.drop_table = (_, channel) => channel.close();
    expect(await failureOf(metastore.dropTable(table))).toMatchObject({ name: "NoAnswer", sent: true });
    expect(callsOf("drop_table")).toHaveLength(2);
    expect(channels).toHaveLength(1);
  });

  it("says that a write was not sent when the handshake fails", async () => {
    const { metastore } = fakeServer({ ...basics, set_ugi: (_, channel) => channel.close() });
    expect(await failureOf(metastore.dropTable(table))).toMatchObject({ name: "NoAnswer", sent: false });
  });

  it("asks a guard after the wait for a connection, and sends no write that it refuses", async () => {
    const fenced = new Error("fenced");
    let held = true;
    const { metastore, channels } = fakeServer({
      ...basics,
      setMetaConf: () => {
        held = false;
      },
    });
    const writer = metastore.guarded!(() => {
      if (!held) throw fenced;
    });
    await metastore.listDatabases();
    expect(await failureOf(writer.dropTable(table))).toBe(fenced);
    held = true;
    await writer.dropTable(table);
    expect(channels.map((each) => each.names)).toEqual([
      [...HANDSHAKE, "get_all_databases", "setMetaConf", "drop_table"],
    ]);
  });

  it("tells a guarded writer of each request that has written, and of no other", async () => {
    const { metastore } = fakeServer({ ...basics, drop_function: () => refuse("MetaException") });
    let written = 0;
    const writer = metastore.guarded!(
      () => {},
      () => written++,
    );
    expect(await failureOf(writer.dropFunction("d", "f"))).toMatchObject({ exception: "MetaException" });
    expect(written).toBe(0);
    await writer.dropTable(table);
    expect(written).toBe(1);
  });

  it("sends nothing for a while once another metastore answers, and never again to the old one", async () => {
    vi.useFakeTimers();
    const { held, handler } = gate([]);
    const { metastore, channels, handlers, callsOf } = fakeServer({ ...basics, get_all_tables: handler });
    const onOld = metastore.listTables("d");
    await vi.advanceTimersByTimeAsync(0);
    handlers.get_metastore_db_uuid = () => "second";
    const changed = {
      name: "NoAnswer",
      sent: false,
      message: expect.stringContaining("is second, and was first"),
    };
    expect(await failureOf(metastore.dropTable(table))).toMatchObject(changed);
    vi.advanceTimersByTime(PAUSE_AFTER_CHANGE_MS - 1);
    expect(await failureOf(metastore.listDatabases())).toMatchObject(changed);
    expect(callsOf("drop_table")).toEqual([]);

    vi.advanceTimersByTime(1);
    held[0]!();
    await onOld;
    await metastore.dropTable(table);
    expect(channels[0]).toMatchObject({ open: false, names: [...HANDSHAKE, "get_all_tables"] });
    expect(callsOf("drop_table")).toHaveLength(1);
  });

  it("does not use a connection whose metastore will not say which it is", async () => {
    const { metastore, channels } = fakeServer({
      ...basics,
      get_metastore_db_uuid: () => refuse("MetaException"),
    });
    expect(await failureOf(metastore.dropTable(table))).toMatchObject({ name: "NoAnswer", sent: false });
    expect(channels).toMatchObject([{ open: false, names: HANDSHAKE }]);
  });

  it("closes a connection that stays idle", async () => {
    vi.useFakeTimers();
    const { metastore, channels } = fakeServer(basics);
    await metastore.listDatabases();
    vi.advanceTimersByTime(MAX_IDLE_MS);
    expect(channels[0]!.open).toBe(false);
    expect(await metastore.listDatabases()).toEqual(["d"]);
  });

  it("takes a reply that is no Thrift for no answer", async () => {
    const { metastore, channels } = fakeServer({ get_all_databases: () => Buffer.from("HTTP/1.1 400") });
    const error = await failureOf(metastore.listDatabases());
    expect(error).toBeInstanceOf(NoAnswer);
    expect(error.message).toMatch(/thrift:\/\/fake:9083 .* Check that this is a Hive Metastore/);
    expect(channels[0]!.open).toBe(false);
  });
});

describe("limits", () => {
  it("keeps to its connections, with one left for polls of the log, which have a short deadline", async () => {
    const { held, handler } = gate([]);
    const { metastore, channels, callsOf } = fakeServer(
      { get_all_tables: handler, get_current_notificationEventId: () => ({ eventId: "7" }) },
      { maxConnections: 3 },
    );
    const reads = Promise.all(Array.from({ length: 5 }, () => metastore.listTables("d")));
    await expect.poll(() => held.length).toBe(2);
    expect(await metastore.currentEventId()).toBe(7);
    for (let i = 0; i < 5; i++) {
      await expect.poll(() => held.length).toBeGreaterThan(i);
      held[i]!();
    }
    await reads;
    expect(channels).toHaveLength(3);
    expect(callsOf("get_current_notificationEventId")[0]!.deadlineMs).toBe(20_000);
    expect(callsOf("get_all_tables")[0]!.deadlineMs).toBe(600_000);
  });

  it("bounds how long a call waits", async () => {
    vi.useFakeTimers();
    const { metastore } = fakeServer(
      { get_all_tables: gate([]).handler },
      { maxConnections: 1, callTimeoutMs: 5000 },
    );
    const [running, waiting] = [1, 2].map(() => failureOf(metastore.listTables("d")));
    await vi.advanceTimersByTimeAsync(5000);
    expect(await waiting).toMatchObject({ sent: false, message: expect.stringContaining("for 5 s") });
    await metastore.close();
    expect(await running).toBeInstanceOf(NoAnswer);
  });

  it("bounds how many calls wait", async () => {
    const pool = new Pool("thrift://fake:9083", async () => new FakeChannel({}), 1);
    const use = () => pool.use("ordinary", 60_000, async () => "served");
    const admitted = Array.from({ length: 1 + MAX_WAITING_CALLS }, use);
    await expect(use()).rejects.toThrow(`${MAX_WAITING_CALLS} calls waiting`);
    expect(new Set(await Promise.all(admitted))).toEqual(new Set(["served"]));
    pool.close();
  });

  it("ends running and waiting calls when it is closed", async () => {
    const { held, handler } = gate([]);
    const { metastore, channels } = fakeServer({ get_all_tables: handler }, { maxConnections: 1 });
    const calls = [1, 2].map(() => failureOf(metastore.listTables("d")));
    await expect.poll(() => held.length).toBe(1);
    await metastore.close();
    expect(await Promise.all(calls)).toMatchObject([{ sent: true }, { sent: false }]);
    expect(channels.map((each) => each.open)).toEqual([false]);
  });

  it("lets a second's calls go at once, and spaces out the rest", () => {
    const rate = new RateLimit(4);
    expect([0, 0, 0, 0, 0, 0].map((now) => rate.book(now))).toEqual([0, 0, 0, 0, 250, 500]);
    expect([1, 2, 3, 4, 5].map(() => rate.book(60_000))).toEqual([0, 0, 0, 0, 250]);
  });

  it.each([
    ["ReplyTooLarge", "too many bytes"],
    ["MetaException", "Number of partitions scanned (=10) on table 't' exceeds limit (=3)."],
  ])("halves a read of partitions on %s", async (exception, message) => {
    const partitions = Array.from({ length: 10 }, (_, i) => aPartition(table, String(i)));
    const { metastore, callsOf } = fakeServer({
      get_partitions_by_names: ({ names }) =>
        names.length > 3
          ? refuse(exception, message)
          : partitionsToWire(
              table,
              partitions.filter(({ name }) => names.includes(name)),
            ),
    });
    expect(
      await metastore.getPartitions(
        table,
        partitions.map(({ name }) => name),
      ),
    ).toEqual(partitions);
    expect(
      callsOf("get_partitions_by_names")
        .map(({ args }) => args.names.length)
        .sort(),
    ).toEqual([1, 10, 3, 3, 3, 5]);
  });

  it.each([true, false])(
    "tells a reader with a limit of its own to ask for fewer partitions",
    async (likelyAll) => {
      const tooLarge = () => refuse("ReplyTooLarge");
      const { metastore, callsOf } = fakeServer({
        get_partitions: tooLarge,
        get_partitions_by_names: tooLarge,
      });
      await expect(metastore.getPartitions(table, ["day=1", "day=2"], likelyAll, 1000)).rejects.toThrow(
        BatchTooLarge,
      );
      expect([...callsOf("get_partitions"), ...callsOf("get_partitions_by_names")]).toMatchObject([
        { maxBytes: 1000 },
      ]);
    },
  );

  it("reads a whole table's partitions in one call, and by name if that is refused", async () => {
    const partitions = ["1", "2"].map((day) => aPartition(table, day));
    const onWire = partitionsToWire(table, partitions);
    let refused = false;
    const { metastore, callsOf } = fakeServer({
      get_partitions: () => (refused ? refuse("MetaException", "exceeds limit") : onWire),
      get_partitions_by_names: () => onWire,
    });
    expect(await metastore.getPartitions(table, ["day=1", "day=2"], true)).toEqual(partitions);
    expect(callsOf("get_partitions_by_names")).toHaveLength(0);
    refused = true;
    expect(await metastore.getPartitions(table, ["day=1", "day=2"], true)).toEqual(partitions);
  });

  it("shortens a page of events that is too large, and stands in for one event that is", async () => {
    const event = { eventId: "8", eventTime: 1, eventType: "INSERT", message: "{}" };
    const { metastore, handlers, callsOf } = fakeServer({
      get_next_notification: ({ request }) =>
        request.limit > 1 ? refuse("ReplyTooLarge") : { items: [event] },
    });
    expect(await metastore.nextEvents(7, 100)).toEqual([{ ...event, eventId: 8 }]);
    expect(
      callsOf("get_next_notification").map(({ args, maxBytes }) => [args.request.limit, maxBytes]),
    ).toEqual([
      [100, 8 * 2 ** 20],
      [4, 32 * 2 ** 20],
      [1, undefined],
    ]);
    handlers.get_next_notification = () => refuse("ReplyTooLarge", "too many bytes");
    expect(await metastore.nextEvents(7, 100)).toMatchObject([
      { eventId: 8, unread: expect.stringContaining("too many bytes") },
    ]);
  });
});

describe("the choice of calls", () => {
  it("falls back on an unknown method, remembers it, and finds out again on a new connection", async () => {
    const { metastore, channels, handlers } = fakeServer({ create_table: () => {} });
    await metastore.createTable(aTable("d", "a"));
    await metastore.createTable(aTable("d", "b"));
    expect(channels[0]!.names.slice(HANDSHAKE.length + 1)).toEqual([
      "create_table_req",
      "create_table",
      "create_table",
    ]);

    channels[0]!.close();
    handlers.create_table_req = () => {};
    await metastore.createTable(aTable("d", "c"));
    expect(channels[1]!.names.slice(HANDSHAKE.length + 1)).toEqual(["create_table_req"]);
  });

  it("has no method that moves files, and asks every drop to keep them", async () => {
    expect(Object.keys(METHODS).filter((name) => /rename|exchange|truncate|cascade/.test(name))).toEqual([]);
    const done = () => {};
    const { metastore, callsOf } = fakeServer({
      drop_database: done,
      drop_table: done,
      drop_partitions_req: done,
    });
    await metastore.dropDatabase("d");
    await metastore.dropTable(table);
    await metastore.dropPartitions(table, ["day=1"]);
    expect(callsOf("drop_database")[0]!.args).toEqual({ db: "d", deleteData: false, cascade: false });
    expect(callsOf("drop_table")[0]!.args.deleteData).toBe(false);
    expect(callsOf("drop_partitions_req")[0]!.args.request.deleteData).toBe(false);
  });

  it("does not take an object for missing while the metastore still lists it", async () => {
    const missing = () => refuse("NoSuchObjectException", "the backing database is down");
    const { metastore } = fakeServer({
      ...basics,
      get_database_req: missing,
      get_partition_names: missing,
      get_table_objects_by_name_req: () => ({ items: [tableToWire(table)] }),
    });
    await expect(metastore.getDatabase("d")).rejects.toThrow("the backing database is down");
    await expect(metastore.listPartitionNames(table)).rejects.toThrow("the backing database is down");
    expect(await metastore.getDatabase("other")).toBeUndefined();
  });

  it("reads again when the parent was created just after a refusal", async () => {
    const lateThen = (answer: unknown) =>
      vi.fn(() => answer).mockImplementationOnce(() => refuse("MetaException", "no such parent"));
    const { metastore } = fakeServer({
      ...basics,
      get_table_objects_by_name_req: lateThen({ items: [tableToWire(table)] }),
      get_partition_names: lateThen(["day=1"]),
    });
    expect(await metastore.getTables("d", ["t"])).toEqual([table]);
    expect(await metastore.listPartitionNames(table)).toEqual(["day=1"]);
  });

  it("finds a function that an older Hive stored in mixed case", async () => {
    const { metastore } = fakeServer({
      get_function: () =>
        refuse("MetaException", "NoSuchObjectException(message:Function d.upfn does not exist)"),
      get_all_functions: () => ({ items: [{ db: "d", name: "UpFn", className: "F" }] }),
    });
    expect(await metastore.getFunction("d", "upfn")).toEqual({
      db: "d",
      name: "upfn",
      className: "F",
      resources: [],
    });
  });

  it("passes on a refusal of the log as an application exception", async () => {
    const { metastore } = fakeServer({ get_current_notificationEventId: () => refuse("MetaException") });
    expect(await failureOf(metastore.currentEventId())).toMatchObject({
      name: "Refusal",
      exception: "TApplicationException",
    });
  });

  it.each([
    [4, "true", 3600, "hive.repl.event.db.listener.timetolive"],
    [4, "false", 120, undefined],
    [3, "true", 120, undefined],
  ])(
    "reads the log's time to live on Hive %i with change management %s",
    async (hive, on, ttlSeconds, ttlSetting) => {
      const settings: Record<string, string> = {
        "hive.repl.cm.enabled": on,
        "hive.repl.event.db.listener.timetolive": "1h",
        "hive.metastore.event.db.listener.timetolive": "120s",
      };
      const { metastore } = fakeServer({
        get_config_value: ({ key, fallback }) => settings[key] ?? fallback,
        getVersion: () => "any",
        ...(hive === 4 && { get_database_req: () => refuse("NoSuchObjectException") }),
      });
      expect(await metastore.logSettings()).toMatchObject({ ttlSeconds, ttlSetting });
    },
  );

  it("finds the listener in either setting, or says that it cannot tell", async () => {
    const settingsWith = (get: (args: any) => unknown) =>
      fakeServer({ get_config_value: get }).metastore.logSettings();
    const plain = ({ key, fallback }: any) =>
      key === "hive.metastore.event.listeners" ? "a.B,x.DbNotificationListener" : fallback;
    expect(await settingsWith(plain)).toMatchObject({ listener: "plain", ttlSeconds: 86_400 });
    expect(await settingsWith(({ fallback }) => fallback)).toMatchObject({ listener: "none" });
    expect(await settingsWith(() => refuse("ConfigValSecurityException"))).toEqual({
      listener: "unknown",
    });
  });
});
