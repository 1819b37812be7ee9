/** What a service's reports say of themselves, and which of them it keeps. */
import { describe, expect, it, vi } from "vitest";
import { SummaryQueue } from "../../../src/cluster/summaries.ts";
import { NoAnswer } from "../../../src/hive/metastore.ts";
import { valueWithoutSecrets } from "../../../src/model/secrets.ts";
import { aDatabase, aTable } from "../../support/builders.ts";
import { ruleFor } from "../../support/memory-service.ts";
import { run } from "../../support/run-command.ts";
import { startApi } from "../api/fake-service.ts";
import { newCluster } from "./cluster.ts";

const RULE = `${ruleFor("sales")} -write_ids off # was s3n://key:hunter2@lake`;
const ALL = { limit: 1000, offset: 0 };

async function scene() {
  const cluster = await newCluster();
  const service = await cluster.join("one");
  const { url } = await startApi({ service });
  const { source, target } = cluster.pair;
  await source.createDatabase(aDatabase("sales", { locationUri: "hdfs://adh1/sales" }));
  await target.createDatabase(aDatabase("sales", { locationUri: "hdfs://adh2/sales" }));
  await service.createRule(RULE, { name: "sales" });
  const rules = (...args: string[]) => run("rules", ...args, "--server", url);
  const json = async (...args: string[]) => JSON.parse((await rules(...args, "--json")).stdout);
  return { ...cluster, source, target, service, rules, json };
}

describe.each(["verify", "ready"])("a report of %s", (kind) => {
  it("says what it compared and when, without a secret, and any replica has its summary", async () => {
    const { source, target, json, rules, join } = await scene();
    await source.createTable(
      aTable("sales", "jdbc", { parameters: { "hive.sql.dbcp.password": "hunter2" } }),
    );
    await target.createTable(
      aTable("sales", "jdbc", { parameters: { url: "jdbc:mysql://db/a?password=hunter2" } }),
    );
    const before = Date.now();
    const report = await json(kind, "sales");
    const identity = async (side: typeof source) => {
      const { uuid, version } = await side.describe();
      return { address: side.address, uuid, version };
    };
    const evidence = {
      rule: RULE.replace("hunter2", "***"),
      source: await identity(source),
      target: await identity(target),
      sourceEventId: await source.currentEventId(),
      warnings: [],
      notCompared: expect.arrayContaining([expect.stringContaining("-write_ids off")]),
    };
    expect(report).toMatchObject(evidence);
    const times = [before, report.startedAt, report.finishedAt, Date.now()];
    expect(times.toSorted((a, b) => a - b)).toEqual(times);
    expect(report.stale).toBeFalsy();
    expect(JSON.stringify(report)).not.toContain("hunter2");
    expect(report.notCompared.join().includes("no -grants")).toBe(kind === "verify");

    const { startedAt, finishedAt } = report;
    const summary = { ...evidence, kind, state: "done", passed: false, found: 1, startedAt, finishedAt };
    const listed = await json("reports", "sales");
    expect(listed).toMatchObject({ total: 1, items: [summary] });
    // What a check keeps for the next one can be large, and is no part of the API.
    for (const shown of [report, listed.items[0]])
      for (const field of ["unread", "lookedAt", "edition"]) expect(shown).not.toHaveProperty(field);
    const other = await join("two", { serving: false });
    await expect
      .poll(() => other.listReports(1, ALL), { timeout: 20_000 })
      .toMatchObject({ items: [summary] });
    expect((await rules("reports", "sales")).stdout).toMatch(
      /Z +(verify .* 1 difference|ready .* 1 not ready)\n$/,
    );
    expect((await rules(kind, "sales")).stderr).toMatch(
      /^Rule +hms : .*key:\*\*\*@lake\nSource +thrift:..adh1:9083 .* event 2\nTarget .*\nTime .*\nNot compared /,
    );
  });

  it("is kept as failed if the target does not answer", async () => {
    const { target, json } = await scene();
    vi.spyOn(target, "listDatabases").mockRejectedValue(new NoAnswer("it is down", { sent: false }));
    await json(kind, "sales");
    expect((await json("reports", "sales", "--kind", kind)).items).toMatchObject([
      {
        state: "failed",
        passed: false,
        error: expect.stringContaining("it is down"),
        rule: expect.any(String),
      },
    ]);
  });
});

it("keeps a comparison that the next one replaces at once, with what its repair did", async () => {
  const { source, service } = await scene();
  await source.createTable(aTable("sales", "orders"));
  await service.startRule(1);
  await service.waitForRule(1, 30_000, new AbortController().signal);
  for (const repair of [true, false, false]) {
    await service.startComparison(1, { repair });
    await expect
      .poll(() => service.latestComparison(1), { interval: 5, timeout: 20_000 })
      .toMatchObject({ state: "done" });
  }
  expect((await service.listReports(1, ALL)).items).toMatchObject([
    { repair: false },
    { repair: false },
    { repair: true, outcomes: expect.any(Object) },
  ]);
});

it("keeps the last 100 of each kind, until the rule is deleted", async () => {
  const { store, service } = await scene();
  const queue = new SummaryQueue();
  for (let startedAt = 1; startedAt <= 104; startedAt++) {
    queue.add({ kind: startedAt === 1 ? "ready" : "verify", startedAt } as any);
    await queue.save(store, 1);
  }
  const stored = () => store.reader.selectFrom("summaries").selectAll().execute();
  expect(await stored()).toHaveLength(101);
  const { items } = await service.listReports(1, { limit: 3, offset: 98 });
  expect(items.map(({ startedAt }) => startedAt)).toEqual([6, 5, 1]);
  await service.deleteRule(1);
  await expect.poll(stored, { timeout: 20_000 }).toEqual([]);
});

it.each([
  ["storage.serde.parameters.fs.s3a.access.key", "AKIA", "***"],
  [
    "storage.serde",
    '{"name":"a","parameters":{"es.password":"a\\"b","x":"1"}}',
    '{"name":"a","parameters":{"es.password":"***","x":"1"}}',
  ],
  ["location", "s3n://key:a/b@lake/t", "s3n://key:***@lake/t"],
  ["password.numNulls", "3", "3"],
])("shows %s of %s as %s", (field, value, shown) => {
  expect(valueWithoutSecrets(field, value)).toBe(shown);
});
