import { describe, expect, it, vi } from "vitest";
import { NoAnswer, Refusal } from "../../../src/hive/metastore.ts";
import { parseAcceptance } from "../../../src/ready/accept.ts";
import { systemClock } from "../../../src/runtime/clock.ts";
import {
  aConstraint,
  aFunction,
  aPartition,
  aPartitionedTable,
  aTable,
  longStatistics,
} from "../../support/builders.ts";
import type { MemoryMetastore } from "../../support/memory/metastore.ts";
import { ruleFor } from "../../support/memory-service.ts";
import { codesOf, detailsOf, FROM, newScene, TO } from "./scene.ts";

const soon = <T>(read: () => T) => expect.poll(read, { timeout: 10_000, interval: 10 });
const IN_TIME = { timeoutMs: 10_000 };
const ORDERS = aPartitionedTable("sales", "orders");
const LEDGER = aTable("sales", "ledger", {
  tableType: "MANAGED_TABLE",
  parameters: { transactional: "true" },
});
const GRANT = { principal: "bob", principalType: 1, privilege: "SELECT", grantOption: false };

/** A partitioned and a transactional table, replicated, whose files are not copied yet. */
async function following(option = "", parts = {}) {
  const scene = await newScene(ruleFor("sales") + option, parts);
  const { source, write } = scene;
  await source.createTable(ORDERS);
  await source.addPartitions(ORDERS, [aPartition(ORDERS, "1")]);
  await source.setPartitionStatistics(ORDERS, new Map([["day=1", [longStatistics("id")]]]));
  await source.addConstraint(ORDERS, aConstraint("pk"));
  await source.createFunction(aFunction("sales", "f"));
  await source.createTable(LEDGER);
  source.writes.play(LEDGER, "co");
  write(`${FROM}/orders/day=1/a`);
  write(`${FROM}/ledger/delta_0000001_0000001/b`);
  await scene.replicate();
  return scene;
}

/** A change of which the source's log tells nothing. */
async function unlogged(source: MemoryMetastore, change: () => Promise<unknown>) {
  const { log } = source.backUp();
  const changing = change();
  source.restore({ ...source.backUp(), log });
  await changing;
}

const UNLOGGED: Record<string, (source: MemoryMetastore) => Promise<unknown>> = {
  "a new partition": (source) => source.addPartitions(ORDERS, [aPartition(ORDERS, "2")]),
  "a dropped partition": (source) => source.dropPartitions(ORDERS, ["day=1"]),
  "an altered function": (source) => source.alterFunction({ ...aFunction("sales", "f"), className: "Other" }),
  "dropped statistics": (source) => source.deleteStatistics(ORDERS, "day=1", "id", "hive"),
};

describe("a rule whose source is dead", () => {
  it.each(["", ' -db_rename "sales copy" -grants'])(
    "is judged on any replica by what it last saw%s",
    async (option) => {
      const { cluster, storage, ask, copy, killSource } = await following(option);
      const db = option ? "copy" : "sales";
      const live = await ask();
      killSource();
      const other = await cluster.join("b", { storage });
      expect(codesOf(await ask(other))).toEqual({
        [`${db}.ledger`]: "files_missing",
        [`${db}.orders`]: "files_missing",
      });
      copy();
      const report = await ask(other);
      expect(report).toMatchObject({
        state: "done",
        ready: true,
        checked: live.checked,
        source: live.source,
      });
      expect(report.asOf).toMatchObject({
        reason: expect.stringContaining("it is dead"),
        metadata: expect.any(Number),
      });
      expect(report.asOf.files).toBeGreaterThanOrEqual(live.startedAt);
      expect(report.asOf.files).toBeLessThanOrEqual(live.finishedAt);
    },
  );

  it("has unchecked files if it never saw them, or they have changed since", async () => {
    const { source, ask, copy, killSource, replicate } = await following();
    await source.createTable(aTable("sales", "same"));
    await replicate();
    await ask();
    await source.alterPartitions(ORDERS, [
      aPartition(ORDERS, "1", { parameters: { transient_lastDdlTime: "9" } }),
    ]);
    source.writes.play(LEDGER, "c");
    await source.createTable(aTable("sales", "later"));
    await replicate();
    copy();
    killSource();
    expect(codesOf(await ask())).toEqual({
      "sales.later": "files_unchecked",
      "sales.ledger": "files_unchecked",
      "sales.orders": "files_unchecked",
    });
  });

  it("still looks at the target, and remembers missing grants", async () => {
    const { source, target, ask, copy, write, killSource } = await following();
    await source.grant(LEDGER, [GRANT]);
    copy();
    await ask();
    killSource();
    await target.dropPartitions(ORDERS, ["day=1"]);
    write(`${TO}/ledger/base_0000001_v0000099/half`);
    await ask();
    expect(codesOf(await ask())).toEqual({
      "sales.ledger": "write_ids,grants_missing",
      "sales.orders": "metadata_differs",
    });
  });

  it("does not forget that a check found the source ahead of the stopped rule", async () => {
    const { service, source, ask, copy, killSource } = await following();
    copy();
    await service.stopRule(1, { ...IN_TIME, drain: false });
    await source.createTable(aTable("sales", "later"));
    expect(codesOf(await ask())).toEqual({ "sales.later": "metadata_differs" });
    killSource();
    expect(codesOf(await ask())).toEqual({ "*": "metadata_differs" });
    expect(codesOf(await service.promoteRule(1, IN_TIME))).toEqual({ "*": "metadata_differs" });
  });

  it.each([
    ["dies", new NoAnswer("it is dead", { sent: false })],
    ["refuses", new Refusal("MetaException", "it is not allowed")],
  ])("is known to be behind if the source tells its last event, and then %s", async (_, failure) => {
    const { service, source, ask, copy, killSource } = await following();
    copy();
    await ask();
    await service.stopRule(1, { ...IN_TIME, drain: false });
    await source.createTable(aTable("sales", "later"));
    vi.spyOn(source, "listDatabases").mockRejectedValue(failure);
    expect(codesOf(await ask())).toEqual({ "*": "metadata_differs" });
    killSource();
    expect(codesOf(await ask())).toEqual({ "*": "metadata_differs" });
  });

  it.each(Object.entries(UNLOGGED))(
    "does not forget that a check found %s with no event",
    async (what, change) => {
      const name = what.endsWith("function") ? "sales.f" : "sales.orders";
      const { cluster, service, source, storage, ask, copy, killSource } = await following();
      copy();
      await ask();
      await unlogged(source, () => change(source));
      expect(codesOf(await ask())[name]).toBe("metadata_differs");
      killSource();
      expect(codesOf(await ask())).toEqual({ [name]: "metadata_differs" });
      await service.close();
      const promotion = await (await cluster.join("b", { storage })).promoteRule(1, IN_TIME);
      expect(codesOf(promotion)).toEqual({ [name]: "metadata_differs" });
      expect(promotion).not.toHaveProperty("unread");
    },
  );

  it("does not forget a grant that the stopped rule has not read", async () => {
    const { service, source, ask, copy, killSource } = await following(" -grants");
    copy();
    await service.stopRule(1, { ...IN_TIME, drain: false });
    await source.grant(LEDGER, [GRANT]);
    await ask();
    killSource();
    expect(codesOf(await ask())).toEqual({ "sales.ledger": "grants_missing" });
  });

  it("forgets what it has read since, and what was wrong only on the target", async () => {
    const { service, source, target, ask, copy, killSource, replicate } = await following();
    copy();
    await service.stopRule(1, { ...IN_TIME, drain: false });
    await source.dropConstraint(ORDERS, "pk");
    await target.dropPartitions(ORDERS, ["day=1"]);
    await ask();
    await service.startRule(1);
    await service.startComparison(1, { repair: true });
    await soon(() => service.latestComparison(1)).toMatchObject({ state: "done" });
    await replicate();
    killSource();
    expect(await ask()).toMatchObject({ ready: true, tables: [] });
  });

  it.each([true, false])(
    "remembers missing grants when it gains -grants too late, stopped: %s",
    async (stopped) => {
      const { service, source, ask, copy, killSource } = await following();
      copy();
      await source.grant(LEDGER, [GRANT]);
      await ask();
      if (stopped) await service.stopRule(1, { ...IN_TIME, drain: false });
      killSource();
      await service.editRule(1, `${ruleFor("sales")} -grants`);
      expect(codesOf(await ask())).toEqual({ "sales.ledger": "grants_missing" });
      expect(codesOf(await service.promoteRule(1, IN_TIME))).toEqual({ "sales.ledger": "grants_missing" });
    },
  );

  it.each([
    ["without -grants", "", "", true],
    ["with -grants", " -grants", " -grants", false],
    ["with -grants too late", "", " -grants", true],
  ])("says whether it has compared grants: %s", async (_, first, later, isLeftOut) => {
    const { service, source, ask, copy, killSource, replicate } = await following(first);
    copy();
    await ask();
    await source.grant(LEDGER, [GRANT]);
    await replicate();
    killSource();
    await service.editRule(1, ruleFor("sales") + later);
    const { notCompared } = await ask();
    expect(notCompared.some((each) => each.startsWith("Grants: the rule"))).toBe(isLeftOut);
  });

  it.each([
    ["nothing", { "sales.orders": "metadata_differs" }],
    ["a repair", { "sales.orders": "files_unchecked" }],
    ["a check that finds it gone", {}],
  ])("goes by a difference that a comparison found, and %s followed", async (next, codes) => {
    const { service, source, ask, copy, killSource } = await following();
    const compare = async (repair: boolean) => {
      await service.startComparison(1, { repair });
      await soon(() => service.latestComparison(1)).toMatchObject({ state: "done", repair });
    };
    copy();
    await ask();
    await unlogged(source, () => source.addPartitions(ORDERS, [aPartition(ORDERS, "2")]));
    await compare(false);
    await soon(() => service.getRule(1)).toMatchObject({ status: { health: { state: "differs" } } });
    if (next === "a repair") {
      await compare(true);
      await soon(() => service.getRule(1)).toMatchObject({ status: { health: { state: "in_sync" } } });
    } else if (next !== "nothing") {
      await unlogged(source, () => source.dropPartitions(ORDERS, ["day=2"]));
      await ask();
    }
    killSource();
    await ask();
    expect(codesOf(await ask())).toEqual(codes);
  });

  it("gives only cures that need no source, and the usual ones while it lives", async () => {
    const { service, target, ask, write, killSource } = await following();
    const curesOf = ({ tables }: any) =>
      tables.flatMap(({ reasons }: any) => reasons.map(({ remedy }: any) => remedy)).join("\n");
    await service.stopRule(1, { ...IN_TIME, drain: false });
    await target.dropPartitions(ORDERS, ["day=1"]);
    await target.createTable(aTable("sales", "own"));
    write(`${TO}/orders/day=1/a`);
    write(`${TO}/orders/day=1/stale`);
    const needsSource = /hms-replicator files|Let the rule catch up/;
    expect(curesOf(await ask())).toMatch(needsSource);
    killSource();
    for (const report of [await ask(), await service.promoteRule(1, IN_TIME)]) {
      expect(curesOf(report)).not.toMatch(needsSource);
      expect(curesOf(report)).toContain("If the source's storage still answers");
    }
  });

  it("is not ready if it has never run", async () => {
    const { service, ask, killSource } = await newScene();
    await service.createRule(ruleFor("sales"));
    killSource();
    expect(detailsOf(await ask())).toBe("the rule has never completed a snapshot");
  });
});

describe("a rule with -await_files", () => {
  it("is judged by what it listed while it waited, and publishes in a promotion what has landed since", async () => {
    const { service, source, ask, write, copy, killSource, replicate } = await newScene(
      `${ruleFor("sales")} -await_files 1h`,
    );
    await source.createTable(ORDERS);
    await source.createTable(LEDGER);
    await replicate();
    write(`${FROM}/orders/day=1/a`);
    write(`${FROM}/ledger/delta_0000001_0000001/b`);
    await source.addPartitions(ORDERS, [aPartition(ORDERS, "1")]);
    source.writes.play(LEDGER, "c");
    await soon(() => service.getRule(1)).toMatchObject({ status: { deferred: 2 } });
    expect(await service.metrics()).toContain('hms_replicator_deferred{rule="1"} 2');
    await expect(service.waitForRule(1, 50, new AbortController().signal)).rejects.toThrow(
      "2 waiting for files",
    );
    killSource();
    expect(codesOf(await ask())).toEqual({
      "sales.ledger": "files_missing,write_ids",
      "sales.orders": "metadata_differs,files_missing",
    });
    copy();
    expect(await service.promoteRule(1, IN_TIME)).toMatchObject({ complete: true, ready: true, tables: [] });
  });
});

describe("a promotion", () => {
  it("reports what is not ready, checks again when it is repeated, and keeps its yes", async () => {
    const { service, target, ask, copy, killSource } = await following();
    await ask();
    killSource();
    const first = await service.promoteRule(1, IN_TIME);
    expect(first).toMatchObject({ complete: true, ready: false });
    expect(codesOf(first)).toEqual({ "sales.ledger": "files_missing", "sales.orders": "files_missing" });
    const accept = [parseAcceptance("files_missing:*.orders")];
    expect(codesOf(await service.promoteRule(1, { ...IN_TIME, accept }))).toEqual({
      "sales.ledger": "files_missing",
    });
    copy();
    const yes = await service.promoteRule(1, IN_TIME);
    expect(yes).toMatchObject({ ready: true, lost: { openWrites: { total: 1 } } });
    target.writes.play(LEDGER, "c");
    expect(await service.promoteRule(1, IN_TIME)).toEqual(yes);
  });

  it("does not go by a yes from before, and finds a folder beyond the spare ids", async () => {
    const { service, ask, copy, write, killSource } = await following();
    copy();
    expect((await ask()).ready).toBe(true);
    killSource();
    write(`${TO}/ledger/delta_0000004_0000004/b`);
    expect(detailsOf(await service.promoteRule(1, { ...IN_TIME, spareIds: 1 }))).toContain(
      "above the target's last, 3",
    );
  });

  it("does not wait for a source that hangs, and lists what the rule has not read", async () => {
    const { service, source, ask, copy } = await following("", { tuning: { hungCallMs: 200 } });
    copy();
    await ask();
    const asked = vi.spyOn(source, "getWriteIds").mockImplementation(() => new Promise(() => {}));
    source.writes.play(LEDGER, "c");
    await soon(() => asked.mock.calls.length).toBeGreaterThan(0);
    const promotion = await service.promoteRule(1, IN_TIME);
    expect(promotion).toMatchObject({
      ready: false,
      asOf: { reason: expect.stringContaining("no answer within") },
    });
    expect(codesOf(promotion)).toEqual({ "sales.ledger": "metadata_differs" });
  });
});

describe("a service's check", () => {
  const samples = async (service: any, name: string) =>
    (await service.metrics())
      .split("\n")
      .filter((line: string) => line.startsWith(`hms_replicator_${name}{`));
  const stateOf = async (service: any) =>
    (await samples(service, "readiness")).filter((line: string) => line.endsWith(" 1")).join();

  it("fails without the target, and leaves the last report to those who ask for it", async () => {
    const { service, target, ask, copy } = await following();
    copy();
    await ask();
    vi.spyOn(target, "describe").mockRejectedValue(new NoAnswer("it is dead", { sent: false }));
    expect(await ask()).toMatchObject({
      state: "failed",
      ready: false,
      error: expect.stringContaining("target"),
    });
    expect(await service.latestReadinessCheck(1, { finished: true })).toMatchObject({
      state: "done",
      ready: true,
    });
  });

  it("is shown as failed once its replica is gone", async () => {
    const { cluster, service, storage } = await following();
    vi.spyOn(storage, "list").mockImplementation(async function* () {
      await new Promise(() => {});
    });
    await service.startReadinessCheck(1);
    const other = await cluster.join("b", { storage });
    expect(await other.latestReadinessCheck(1)).toMatchObject({ state: "running", ready: false });
    service.link.down = true;
    await cluster.expire("a");
    await soon(() => other.latestReadinessCheck(1)).toMatchObject({ state: "failed" });
  });

  it("is repeated under --ready-every, and shows in the metrics", async () => {
    const { service, copy } = await following("", { readyEveryMs: 50 });
    await soon(() => samples(service, "tables_not_ready")).toContain(
      'hms_replicator_tables_not_ready{rule="1",code="files_missing"} 2',
    );
    expect(await stateOf(service)).toContain('state="not_ready"');
    copy();
    await soon(() => stateOf(service)).toContain('state="ready"');
  });

  it.each([
    [undefined, "unchecked"],
    [3_600_000, "stale"],
  ])("is no yes once it is old or of another text, with --ready-every %s", async (readyEveryMs, state) => {
    let aheadMs = 0;
    const clock = { ...systemClock, wallTime: () => Date.now() + aheadMs };
    const { service, ask, copy } = await following("", { clock, readyEveryMs });
    await service.stopRule(1, { ...IN_TIME, drain: false });
    copy();
    await ask();
    await soon(() => stateOf(service)).toContain('state="ready"');
    aheadMs = 3 * 3_600_000;
    expect(await stateOf(service)).toContain(`state="${state}"`);
    expect(await samples(service, "tables_not_ready")).toEqual([]);
    aheadMs = 0;
    await service.editRule(1, ruleFor("hr"));
    expect(await service.latestReadinessCheck(1)).toMatchObject({ stale: true });
  });

  it("stays stale when an edit is taken back, on any replica", async () => {
    const { cluster, service, storage, ask, copy } = await following();
    copy();
    expect(await ask()).toMatchObject({ ready: true, stale: false });
    await soon(() => stateOf(service)).toContain('state="ready"');
    await service.editRule(1, ruleFor("sales").replace("adh1 adh2", "adh1 elsewhere"));
    await service.editRule(1, ruleFor("sales"));
    expect(await stateOf(service)).toContain('state="unchecked"');
    for (const replica of [service, await cluster.join("b", { storage, serving: false })])
      expect(await replica.latestReadinessCheck(1)).toMatchObject({ stale: true });
  });

  it("is stale once the promotion that it was of is undone", async () => {
    const { service, copy } = await following();
    copy();
    expect(await service.promoteRule(1, IN_TIME)).toMatchObject({ ready: true, stale: false });
    await service.resyncRule(1);
    expect(await service.latestReadinessCheck(1)).toMatchObject({ stale: true });
  });
});
