/** What a service shows of work that an earlier run, or another replica, has done. */
import { expect, it, vi } from "vitest";
import { saveReports } from "../../../src/cluster/reports.ts";
import { Fault } from "../../../src/model/fault.ts";
import { aDatabase, aTable } from "../../support/builders.ts";
import { newScene, ruleWith } from "../history/scene.ts";

async function withStranger() {
  const scene = await newScene();
  await scene.source.createDatabase(aDatabase("sales"));
  await scene.start();
  await scene.target.createTable(aTable("sales", "stranger"));
  expect((await scene.compare({ repair: true })).outcomes).toEqual({ mended: 0, left: 1, failed: 0 });
  const outcomes = async () => {
    await scene.clock.advance(120_000);
    return (await scene.call((it) => it.latestComparison(1)))?.outcomes;
  };
  return { ...scene, outcomes };
}

it("calls a difference mended that goes after a restart", async () => {
  const { restart, target, outcomes } = await withStranger();
  await restart();
  await target.dropTable({ db: "sales", table: "stranger" });
  expect(await outcomes()).toEqual({ mended: 1, left: 0, failed: 0 });
});

it("does not call a difference mended that an edit has only put out of scope", async () => {
  const { call, outcomes } = await withStranger();
  await call((it) => it.editRule(1, ruleWith("", undefined, "sales.o*")));
  expect(await outcomes()).toEqual({ mended: 0, left: 1, failed: 0 });
});

it("does not call a difference mended that was out of scope for a while", async () => {
  const { call, target, compare, outcomes } = await withStranger();
  await target.createTable(aTable("sales", "other"));
  await compare({ repair: true });
  for (const condition of ["sales.o*", "*"]) {
    await call((it) => it.editRule(1, ruleWith("", undefined, condition)));
    expect(await outcomes()).toEqual({ mended: 0, left: 2, failed: 0 });
  }
});

it.each([
  ["comparison", "latestComparison"],
  ["restore", "latestRestore"],
  ["readinessCheck", "latestReadinessCheck"],
])("calls a %s cut short only if no later owner has begun it", async (part, read) => {
  const { call, store, clock } = await newScene();
  await call((it) => it.createRule(ruleWith()));
  const stateAt = async (epoch: number) => {
    await clock.complete(saveReports(store, [{ ruleId: 1, epoch, part, value: { state: "running" } }]));
    return (await call((it) => it[read](1, []))).state;
  };
  // The second is from a replica that took the lease just after the rule's record was read.
  expect([await stateAt(0), await stateAt(1)]).toEqual(["failed", "running"]);
});

it("names a promotion as the cause of its transitions", async () => {
  const { call, start, source } = await newScene();
  await source.createDatabase(aDatabase("sales"));
  await start();
  await call((it) => it.promoteRule(1, { timeoutMs: 600_000 }));
  const { transitions } = await call((it) => it.machineOf(1));
  expect(transitions.find(({ from }) => from.endsWith("promoting"))?.cause).toBe("promoted");
  expect(transitions.map(({ cause }) => cause)).not.toContain("backoff over");
});

it.each([
  ["-prune", expect.any(Number)],
  ["", null],
])("tells when a failed comparison is tried again, which it is only if needed (%j)", async (option, time) => {
  const { call, source, target, clock } = await newScene();
  await source.createDatabase(aDatabase("sales"));
  vi.spyOn(target, "listTables").mockRejectedValue(new Fault("target_unreachable", "it is dead"));
  await call((it) => it.createRule(ruleWith(option)));
  await call((it) => it.startRule(1));
  if (!option) await call((it) => it.startComparison(1, { repair: false }));
  await clock.advance(4_000);
  const { active, nextRetryTime } = await call((it) => it.machineOf(1));
  expect(active).toContain("rule.running.comparison.backoff");
  expect(nextRetryTime).toEqual(time);
});
