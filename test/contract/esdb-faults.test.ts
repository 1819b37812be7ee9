/** What is particular to the EventStoreDB adapter. It needs faults, so it always runs on the stand-in. */
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";
import { afterAll, afterEach, beforeEach, describe, expect, it, onTestFinished, vi } from "vitest";
import { UsageError } from "../../src/model/fault.ts";
import { openEsdbStreams } from "../../src/stream/esdb/esdb-streams.ts";
import { type EventStreams, NO_STREAM } from "../../src/stream/event-streams.ts";
import { type Method, type StandIn, type StandInFault, startStandIn } from "../support/esdb/stand-in.ts";
import { cleanUpServices, eventually, tempDir } from "../support/service.ts";
import { largeEvent, smallEvent } from "./event-streams-suite.ts";

const STREAM = "rules-1";
const UNAVAILABLE = { name: "Fault", code: "store_unavailable" };

let server: StandIn;
let streams: EventStreams;

beforeEach(async () => {
  server = await startStandIn();
  streams = openEsdbStreams(server.url);
});
afterEach(async () => {
  await streams.close();
  await server.stop();
  expect(server.callCounts.batchAppend).toBeUndefined();
});
afterAll(cleanUpServices);

const impatient = () => openEsdbStreams(`${server.url}&defaultDeadline=1500`);

async function names(direction: "forwards" | "backwards" = "forwards", limit = 100) {
  return (await streams.read(STREAM, { direction, limit })).map(({ event }: any) => event.data.db);
}

/** After `skip` calls of the method, the next `times` fail. */
function fail(method: Method, fault: StandInFault, { skip = 0, times = 1 } = {}) {
  let calls = 0;
  server.fault = (called) =>
    called === method && ++calls > skip && calls <= skip + times ? fault : undefined;
}

function writeDirectly(stream: string, type: string, data: object, metadata?: object) {
  const json = (value?: object) => Buffer.from(JSON.stringify(value) ?? "");
  const event = { id: randomUUID(), type, contentType: "application/json" };
  server.log.append(stream, "any", [{ ...event, data: json(data), metadata: json(metadata) }]);
}

describe("what an operator sees in the stream browser", () => {
  it("is the event's type, its JSON, Hive's event id and the format version", async () => {
    await streams.append(STREAM, NO_STREAM, [smallEvent("sales"), largeEvent("wide", 400_000)]);
    const [plain, part] = server.log.all(STREAM);
    expect(plain).toMatchObject({ type: "DatabaseDropped", contentType: "application/json" });
    expect(JSON.parse(`${plain?.data}`)).toEqual({ db: "sales" });
    expect(JSON.parse(`${plain?.metadata}`)).toEqual({ hiveEventId: 7, formatVersion: 1 });
    expect(part?.type).toBe("TableCreatedPart");
    expect(JSON.parse(`${part?.metadata}`)).toEqual({ hiveEventId: 8, formatVersion: 1, part: 1, parts: 4 });
  });

  it.each([
    ["esdb://db:2113?tls=false", "http://db:2113"],
    ["esdb+discover://admin:secret@one,two:2114", "https://one:2113"],
    ["kurrentdb://db?tls=false&browserUrl=http://localhost:2200/", "http://localhost:2200"],
  ])("is linked from %s", (connectionString, origin) => {
    expect(openEsdbStreams(connectionString).browserUrl(STREAM)).toBe(
      `${origin}/web/index.html#/streams/rules-1`,
    );
  });
});

describe("a failing server", () => {
  it("that is silent fails every call at its deadline, and is left with none open", async () => {
    server.fault = () => "silence";
    const hasty = impatient();
    const calls = [
      hasty.ping(),
      hasty.append(STREAM, 0, [smallEvent("a")]),
      hasty.read(STREAM, { direction: "forwards", limit: 1 }),
      hasty.lastRevision(STREAM),
      hasty.trim(STREAM, 1, 1),
      hasty.delete(STREAM),
    ];
    await Promise.all(calls.map((call) => expect(call).rejects.toMatchObject(UNAVAILABLE)));
    await eventually(() => server.openCalls === 0);
  });

  it("does not hold up closing", async () => {
    server.fault = () => "silence";
    const ping = expect(streams.ping()).rejects.toThrow("the connection was closed");
    await eventually(() => server.openCalls === 1);
    await streams.close();
    await ping;
  });

  it("that loses a reply stores the repeated append once, also across its restart", async () => {
    await streams.append(STREAM, NO_STREAM, [smallEvent("a")]);
    fail("append", "lost_reply");
    await expect(impatient().append(STREAM, 0, [smallEvent("b")])).rejects.toMatchObject(UNAVAILABLE);
    await eventually(() => server.log.all(STREAM).length === 2);
    await server.stop();
    await expect(streams.ping()).rejects.toThrow(`EventStoreDB at 127.0.0.1:${server.port}`);
    await server.start();
    expect(await eventually(() => streams.append(STREAM, 0, [smallEvent("b")]))).toBe(1);
    expect(await names()).toEqual(["a", "b"]);
  });

  it.each(["timeout", "unavailable"] as const)("that reports %s once goes unnoticed", async (fault) => {
    fail("append", fault);
    expect(await streams.append(STREAM, NO_STREAM, [smallEvent("a")])).toBe(0);
    expect(await names()).toEqual(["a"]);
  });

  it("that is not the leader sends us to the one that is", async () => {
    const leader = await startStandIn();
    onTestFinished(() => leader.stop());
    server.fault = () => ({ leaderPort: leader.port });
    await streams.append(STREAM, NO_STREAM, [smallEvent("a")]);
    expect(leader.log.all(STREAM)).toHaveLength(1);
  });

  it.each([
    [
      "a list of hosts",
      "read",
      (old: StandIn, next: StandIn) => `esdb://127.0.0.1:${old.port},127.0.0.1:${next.port}`,
    ],
    ["discovery", "append", (_: StandIn, next: StandIn) => `esdb+discover://127.0.0.1:${next.port}`],
    ["a follower's address", "append", (_: StandIn, next: StandIn) => `esdb://127.0.0.1:${next.port}`],
  ])("that led, and is frozen, is left for the new leader: by %s, in a %s", async (_, call, urlOf) => {
    const next = Object.assign(await startStandIn(), { log: server.log, leader: server });
    onTestFinished(() => next.stop());
    next.fault = (method) => (method === "gossip" ? undefined : { leaderPort: server.port });
    const cluster = openEsdbStreams(`${urlOf(server, next)}?tls=false&defaultDeadline=1500&gossipTimeout=1`);
    onTestFinished(() => cluster.close());
    await eventually(() => cluster.append(STREAM, NO_STREAM, [smallEvent("a")]));

    server.fault = () => "silence";
    Object.assign(next, { leader: next, fault: () => undefined });
    const ask = () => (call === "read" ? cluster.ping() : cluster.append(STREAM, 0, [smallEvent("b")]));
    await expect(ask()).rejects.toMatchObject(UNAVAILABLE);
    // The frozen node may be asked for its gossip first, and use up a call's time.
    await ask().catch(ask).catch(ask);
    expect(await cluster.append(STREAM, 0, [smallEvent("b")])).toBe(1);
  });

  it("that is only slow may take longer over a page than the deadline", async () => {
    await streams.append(
      STREAM,
      NO_STREAM,
      [..."abcdefgh"].map((name) => smallEvent(name)),
    );
    // The deadline's clock moves with the records, so that a stall of this process is no silence of the server.
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    server.beforeRecord = () => sleep(20).then(() => vi.advanceTimersByTime(250));
    const read = impatient().read(STREAM, { direction: "forwards", limit: 9 });
    expect(await read.finally(() => vi.useRealTimers())).toHaveLength(8);
  });
});

describe("a large event whose append was cut short", () => {
  const large = largeEvent("large", 900_000);

  beforeEach(async () => {
    await streams.append(STREAM, NO_STREAM, [smallEvent("before")]);
    fail("append", "denied", { skip: 2 });
    await expect(streams.append(STREAM, 0, [large])).rejects.toMatchObject(UNAVAILABLE);
    expect(await streams.lastRevision(STREAM)).toBeGreaterThan(0);
  });

  it("is no event, and does not cost the last real one its place", async () => {
    await streams.trim(STREAM, 99, Date.now() + 60_000);
    expect(await names()).toEqual(["before"]);
    expect(await names("backwards", 1)).toEqual(["before"]);
  });

  it("is completed by the same append", async () => {
    const revision = await streams.append(STREAM, 0, [large]);
    expect(await streams.read(STREAM, { from: 1, direction: "forwards", limit: 9 })).toMatchObject([
      { revision, event: large },
    ]);
  });

  it("is passed over when a new process writes it again", async () => {
    await streams.append(STREAM, await streams.lastRevision(STREAM), [large, smallEvent("after")]);
    expect(await names()).toEqual(["before", "large", "after"]);
    expect(await names("backwards")).toEqual(["after", "large", "before"]);
  });
});

describe("what others do to a stream", () => {
  beforeEach(() => streams.append(STREAM, NO_STREAM, [smallEvent("a"), smallEvent("b")]).then(() => {}));

  it("keeps their settings when it trims", async () => {
    writeDirectly(`$$${STREAM}`, "$metadata", { $acl: { $r: "ops" } });
    await streams.trim(STREAM, 1, Date.now() + 60_000);
    expect(server.log.settings(STREAM)).toEqual({ $acl: { $r: "ops" }, $tb: 1 });
  });

  it("finds the revision when their retention hides every event", async () => {
    writeDirectly(`$$${STREAM}`, "$metadata", { $tb: 2 });
    expect(await names()).toEqual([]);
    expect(await streams.lastRevision(STREAM)).toBe(1);
  });

  it("passes over their events, and refuses a newer version's", async () => {
    writeDirectly(STREAM, "Note", { db: "theirs" });
    expect(await names("backwards", 1)).toEqual(["b"]);
    writeDirectly(STREAM, "DatabaseDropped", { db: "c" }, { formatVersion: 2 });
    await expect(names()).rejects.toMatchObject({ code: "store_unusable" });
  });

  it("names the cure for a hard delete", async () => {
    server.log.delete(STREAM, "any", { tombstone: true });
    await expect(streams.lastRevision(STREAM)).rejects.toThrow("Delete the rule and add it again");
  });
});

it("refuses what JSON cannot hold before it sends any event", async () => {
  const bad: any = { ...smallEvent("b"), metadata: { hiveEventId: 1n } };
  await expect(streams.append(STREAM, NO_STREAM, [smallEvent("a"), bad])).rejects.toThrow("BigInt");
  expect(server.log.all(STREAM)).toEqual([]);
});

describe("the password", () => {
  it("is sent over TLS, and is in no error or warning", async () => {
    const [cert, key] = [join(tempDir(), "cert.pem"), join(tempDir(), "key.pem")];
    const request =
      "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost";
    execFileSync("openssl", [...request.split(" "), "-out", cert, "-keyout", key], { stdio: "ignore" });
    const secure = await startStandIn({ cert: readFileSync(cert), key: readFileSync(key) });
    onTestFinished(() => secure.stop());
    const warn = vi.spyOn(console, "warn").mockImplementation(() => {});
    onTestFinished(() => warn.mockRestore());

    const client = openEsdbStreams(
      `esdb://ops:hunter2:@%2F@localhost:${secure.port}?tlsCAFile=${cert}&typo=1`,
    );
    await client.append(STREAM, NO_STREAM, [smallEvent("a")]);
    expect(secure.lastAuthorization).toBe(`Basic ${btoa("ops:hunter2:@/")}`);
    secure.fault = () => "denied";
    const error = await client.ping().catch((thrown) => thrown);
    expect(error.message).toContain("Check the user and password");
    expect(warn).toHaveBeenCalled();
    expect(inspect([error, warn.mock.calls], { depth: 9 })).not.toContain("hunter2");
  });

  it.each([
    "http://ops:hunter2@db",
    "esdb://hunter2@db",
    "esdb://ops:hunter2%@db",
    "esdb://ops:hunter2@",
    "esdb://ops:hunter2",
    "esdb://ops:hunter2@db:port",
    "esdb://ops:hunter2@db?tls=maybe",
    "esdb://ops:hunter2@db?defaultDeadline=0",
    "esdb://ops:hunter2@db?browserUrl=javascript:1",
  ])("is not in the refusal of %s", (connectionString) => {
    expect(() => openEsdbStreams(connectionString)).toThrow(UsageError);
    expect(() => openEsdbStreams(connectionString)).not.toThrow("hunter2");
  });
});
