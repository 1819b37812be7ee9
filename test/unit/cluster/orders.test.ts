import { readdirSync } from "node:fs";
import { sql } from "kysely";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import * as housekeeping from "../../../src/cluster/housekeeping.ts";
import { Lease } from "../../../src/cluster/lease.ts";
import { Membership } from "../../../src/cluster/membership.ts";
import { insertOrder } from "../../../src/cluster/orders.ts";
import { Fault } from "../../../src/model/fault.ts";
import { parseRule } from "../../../src/rules/parse.ts";
import { systemClock } from "../../../src/runtime/clock.ts";
import { withStoredRule } from "../../../src/service/stored-rule.ts";
import { readDatabase } from "../../../src/state/open-database.ts";
import { aDatabase, aTable } from "../../support/builders.ts";
import { SimulatedClock } from "../../support/memory/clock.ts";
import { addAndStart, MemoryPair, ruleFor, waitFor } from "../../support/memory-service.ts";
import { tempFolder } from "../api/fake-service.ts";
import { silence } from "../runner/silence.ts";
import { linkTo, newCluster, newGate, TIMING } from "./cluster.ts";

const soon = <T>(read: () => T) => expect.poll(read, { timeout: 10_000, interval: 10 });
const STOP = { drain: false, timeoutMs: 20_000 };
const DRAIN = { ...STOP, drain: true };
const LOOP = { code: "rule_loop" };
const BACKWARD =
  'hms : name matches "sales.*" | hms-sync -source thrift://adh2:9083 -dest thrift://adh1:9083';

async function served() {
  const [pair, dataDir] = [new MemoryPair(), `${tempFolder()}/a #?%41`];
  const service = await pair.serve({ dataDir });
  onTestFinished(() => service.close());
  return { pair, dataDir, service, id: (await service.createRule(ruleFor("sales"))).id };
}

/** Calls wait until the function that this gives is called. */
function stall(metastore: MemoryPair["source"]): () => void {
  const gate = newGate();
  const original = metastore.listDatabases.bind(metastore);
  vi.spyOn(metastore, "listDatabases").mockImplementation(() => gate.promise.then(() => original()));
  return gate.resolve;
}

describe("a stopped rule", () => {
  it("is compared before its first start and after its stop", async () => {
    const { service, id } = await served();
    for (const _ of ["never started", "stopped"]) {
      await service.startComparison(id, { repair: false });
      await soon(() => service.latestComparison(id)).toMatchObject({ state: "done" });
      await service.startRule(id);
      await service.stopRule(id, STOP);
    }
  });

  it("is compared after it has run once and finished", async () => {
    const { service } = await served();
    const id = await addAndStart(service, ruleFor("hr").replace("hms :", "hms : once |"));
    await soon(() => service.getRule(id)).toMatchObject({ state: "DISABLED", status: { phase: "stopped" } });
    await service.startComparison(id, { repair: false });
    await soon(() => service.latestComparison(id)).toMatchObject({ state: "done" });
  });

  it("has its comparison ended by a further stop", async () => {
    const { pair, service, id } = await served();
    stall(pair.source);
    await service.startComparison(id, { repair: false });
    await service.stopRule(id, STOP);
    expect(await service.latestComparison(id)).toMatchObject({ state: "failed", equal: false });
  });

  it("does not answer a second comparison with the first, nor let its lease go between the two", async () => {
    const { join, pair, runners } = await newCluster();
    const service = await join("a");
    const { id } = await service.createRule(ruleFor("sales"));
    await pair.source.createDatabase(aDatabase("sales"));
    await pair.target.createDatabase(aDatabase("sales"));
    const first = silence(pair.source, "listTables");
    await service.startComparison(id, { repair: false });
    await soon(() => first.calls).toBe(1);
    await pair.source.createTable(aTable("sales", "orders"));
    await service.startComparison(id, { repair: false });
    const between = silence(runners[0].state.read, "backlog");
    onTestFinished(() => between.answer());
    first.answer();
    await soon(async () => (await service.machineOf(id)).active).toContain("rule.stopping");
    expect(await service.latestComparison(id)).toMatchObject({ state: "running" });
    await new Promise((resolve) => setTimeout(resolve, 10 * TIMING.pollMs));
    between.answer();
    await soon(() => service.latestComparison(id)).toMatchObject({
      state: "done",
      differences: expect.arrayContaining([expect.objectContaining({ name: "sales.orders" })]),
    });
  });

  it("is not drained into a loop", async () => {
    const { service, id } = await served();
    await addAndStart(service, BACKWARD);
    await expect(service.stopRule(id, DRAIN)).rejects.toMatchObject(LOOP);
  });

  it("counts as running until its repair is over", async () => {
    const { pair, service, id } = await served();
    const backward = await service.createRule(BACKWARD);
    const resume = stall(pair.source);
    await service.startComparison(id, { repair: true });
    await expect(service.startRule(backward.id)).rejects.toMatchObject(LOOP);
    resume();
    await service.stopRule(id, STOP);
    await service.startRule(backward.id);
  });

  it("has its metrics in one replica", async () => {
    const { join } = await newCluster();
    const replicas = [await join("a"), await join("b")];
    await replicas[1]!.createRule(ruleFor("sales"));
    await soon(() =>
      Promise.all(replicas.map(async (each) => (await each.metrics()).includes('pending{rule="1"}'))),
    ).toEqual([true, false]);
  });
});

it("a rule that was started during a drain runs on after the drain", async () => {
  const { join, beginWrite } = await newCluster();
  const a = await join("a");
  const id = await addAndStart(a, ruleFor("sales"));
  const endWrite = await beginWrite("sales");
  const drained = a.stopRule(id, DRAIN);
  await soon(async () => (await a.machineOf(id)).active).toContain("rule.running.phase.draining");
  await a.startRule(id);
  endWrite();
  await drained;
  expect(await waitFor(a, id)).toMatchObject({ phase: "listening" });
});

it("a retry that no replica answers is an error", async () => {
  const clock = new SimulatedClock();
  const a = await (await newCluster()).join("a", {
    serving: false,
    clock,
    timing: { ...TIMING, heartbeatMs: 5_000 },
  });
  const { id } = await a.createRule(ruleFor("sales"));
  await clock.complete(a.startRule(id));
  await expect(clock.complete(a.retryRule(id))).rejects.toMatchObject({ kind: "timeout" });
});

it("a rule that its replica refuses shows what is stored of it, and is not retried in silence", async () => {
  const { join, pair } = await newCluster();
  const a = await join("a");
  const id = await addAndStart(a, ruleFor("sales"));
  const { snapshots } = await waitFor(a, id);
  await a.close();
  const connect = () => {
    throw new Fault("metastore_not_allowed", "not here");
  };
  const b = await join("b", { connector: { ...pair.connector, connect } });
  await soon(async () => (await b.getRule(id)).status).toMatchObject({
    error: { message: "not here" },
    snapshots,
  });
  await expect(b.retryRule(id)).rejects.toThrow("not here");
});

it("a drain with the source dead logs no recovery", async () => {
  const { join, pair } = await newCluster();
  const lines: string[] = [];
  const note = (_: object, line: string) => void lines.push(line);
  const a = await join("a", { log: { debug: note, info: note, warn: note, error: note } });
  const id = await addAndStart(a, ruleFor("sales"));
  await waitFor(a, id);
  vi.spyOn(pair.source, "currentEventId").mockRejectedValue(new Fault("source_unreachable", "it is dead"));
  await soon(() => lines).toContain("it is dead");
  await a.stopRule(id, DRAIN);
  expect(lines.slice(lines.indexOf("it is dead") + 1)).toEqual([
    "the rule is draining",
    "the rule is stopped",
  ]);
});

it("an edit can add a server of the same metastore, but not of another", async () => {
  const { service, id } = await served();
  const adding = (uri: string) =>
    service.editRule(id, ruleFor("sales").replace("adh2:9083", `adh2:9083,${uri}`));
  await expect(adding("thrift://adh1:9083")).rejects.toThrow("thrift://adh1:9083 is another metastore");
  expect((await adding("thrift://adh2b:9083")).dest).toContain("adh2b");
});

describe("sync", () => {
  it("takes a lapsed lease for an outage, and only a lost one for the end", async () => {
    const link = linkTo((await newCluster()).store);
    const membership = new Membership(
      link.database,
      systemClock,
      { id: "a", name: "a", serving: false },
      { ...TIMING, trustMs: 0 },
    );
    await membership.beat();
    const lease = new Lease(membership, "a", { ruleId: 1, epoch: 1, term: membership.term });
    expect(() => lease.assertLeased()).toThrow(expect.objectContaining({ code: "store_unavailable" }));
    lease.lost = true;
    expect(() => lease.assertLeased()).toThrow(expect.objectContaining({ code: "fenced" }));
  });

  it("learns that another process has taken its rule", async () => {
    const { join, store } = await newCluster();
    const { lost } = await (await join("a", { serving: false })).runAlone(ruleFor("sales"));
    await store.writer.updateTable("leases").set({ owner: "b", epoch: 9 }).execute();
    await soon(() => lost.reason).toMatchObject({ code: "fenced" });
  });

  it("is not shown as in sync by a service that has lost its store", async () => {
    const { join, pair } = await newCluster();
    await pair.source.createDatabase(aDatabase("sales"));
    const a = await join("a");
    const { id } = await (await join("b", { serving: false })).runAlone(ruleFor("sales"));
    const health = async () => (await a.getRule(id)).status.health.state;
    await soon(health).toBe("in_sync");
    a.link.down = true;
    expect(await health()).toBe("error");
  });

  it("tidies no rule but its own", async () => {
    const tidy = vi.spyOn(housekeeping, "tidy");
    onTestFinished(() => tidy.mockRestore());
    const a = await (await newCluster()).join("a", { serving: false });
    await a.createRule(ruleFor("other"));
    const { id } = await a.runAlone(ruleFor("sales"));
    expect(tidy.mock.lastCall?.[1].map((record) => record.id)).toEqual([id]);
  });

  it("reads the state for a dry run beside a service, and cannot write it", async () => {
    const { pair, dataDir, service, id } = await served();
    const idIn = (dataDir: string) =>
      withStoredRule(
        { dataDir, connector: pair.connector },
        parseRule(ruleFor("sales")),
        async (state) => state?.ruleId,
      );
    expect(await idIn(dataDir)).toBe(id);
    await expect(
      readDatabase({ dataDir }, (store) => sql`delete from rules`.execute(store!.writer)),
    ).rejects.toThrow("readonly");
    await service.close();
    expect(await idIn(dataDir)).toBe(id);
    const empty = tempFolder();
    expect([await idIn(empty), readdirSync(empty)]).toEqual([undefined, []]);
  });
});

it("an order that expired while the store was down is not carried out", async () => {
  const { join, store } = await newCluster();
  const a = await join("a");
  const { id } = await a.createRule(ruleFor("sales"));
  a.link.down = true;
  await soon(async () => (await a.readiness()).ready).toBe(false);
  await insertOrder({ db: store.writer, phrases: store.phrases }, id, "repair", -1);
  a.link.down = false;
  await soon(() =>
    store.reader.selectFrom("requests").where("answer", "is", null).selectAll().execute(),
  ).toEqual([]);
  expect(await a.latestComparison(id)).toBeUndefined();
});

it("an edit is not answered with the health of the text before it", async () => {
  const { join, pair } = await newCluster();
  for (const db of ["sales", "hr"]) await pair.source.createDatabase(aDatabase(db));
  const [a, b] = [await join("a"), await join("b", { serving: false })];
  const id = await addAndStart(a, ruleFor("sales"));
  await waitFor(a, id);
  onTestFinished(stall(pair.source));
  const { status } = await b.editRule(id, ruleFor("*"));
  expect(status.health.state).not.toBe("in_sync");
});
