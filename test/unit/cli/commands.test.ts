import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import type { Command } from "commander";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { applyEnvironment } from "../../../src/cli/environment.ts";
import { createProgram } from "../../../src/cli/program.ts";
import { DEFAULT_LIMITS } from "../../../src/hive/client/caller.ts";
import { formatDuration } from "../../../src/rules/duration.ts";
import { Rejection } from "../../../src/service/rule-service.ts";
import { manualPages } from "../../support/manual.ts";
import { run } from "../../support/run-command.ts";
import { COMPARISON, PROMOTION, READY, RULE, STATUS, startApi, tempFolder } from "../api/fake-service.ts";

function fileWith(content: string | Buffer): string {
  const path = join(tempFolder(), "file");
  writeFileSync(path, content);
  return path;
}

const everyCommand = (command: Command): Command[] => [command, ...command.commands.flatMap(everyCommand)];

describe("help", () => {
  const pathOf = (command: Command): string[] =>
    command.parent ? [...pathOf(command.parent), command.name()] : [];

  it.each(everyCommand(createProgram()).map((command) => [pathOf(command)]))(
    "of %j ends in examples",
    async (path) => {
      const { status, stdout } = await run(...path, "--help");
      expect(status).toBe(0);
      expect(stdout).toMatch(/\nExamples:\n( {2}hms-replicator .*\n)+$/);
    },
  );

  it("gives the package's version", async () => {
    expect((await run("--version")).stdout).toBe(
      `${JSON.parse(readFileSync("package.json", "utf8")).version}\n`,
    );
  });

  it("states the limits that the client really has", async () => {
    const { maxConnections, maxCallsPerSecond, callTimeoutMs } = DEFAULT_LIMITS;
    const help = (await run("check", "--help")).stdout.replace(/\s+/g, " ");
    expect(help.match(/(?<=default: )\d\w*/g)).toEqual([
      `${maxConnections}`,
      `${maxCallsPerSecond}`,
      formatDuration(callTimeoutMs),
    ]);
  });

  it("has no flag that the manual lacks", () => {
    const manual = manualPages()
      .map((page) => readFileSync(page, "utf8"))
      .join("\n");
    const flags = everyCommand(createProgram()).flatMap(({ options }) =>
      options.filter(({ hidden }) => !hidden),
    );
    expect(
      flags.map(({ long }) => long).filter((flag) => !new RegExp(`${flag}(?![\\w-])`).test(manual)),
    ).toEqual([]);
  });
});

describe("bad usage", () => {
  it.each([
    [["sink"], "Did you mean sync?"],
    [["sync"], "missing required argument 'rule'"],
    [["sync", "hms", ":", "name"], "Put a rule in single quotes"],
    [["sync", "--folow", RULE], "Did you mean --follow?"],
    [["sync", "--retry-for", "5", RULE], "not a duration"],
    [["sync", "--dry-run", "--follow", RULE], "cannot --follow"],
    [["sync", "@missing.rule"], "there is no such file"],
    [["sync", "package.json"], "write @package.json"],
    [["files", "forward"], 'Only the "rules" commands take a name'],
    [["check", RULE], "Name the source"],
    [["verify", "--source", "a:9083", RULE], "thrift://a:9083"],
    [["serve", "--port", "70000"], "from 0 to 65535"],
    [["serve", "--host", "0.0.0.0"], "Add --api-token-file FILE, or --no-auth"],
    [["serve", "--tls-cert", "cert.pem"], "both --tls-cert and --tls-key"],
    [["rules", "show", ".."], "whole number"],
    [["rules", "ready", "@rules/sales.rule"], "and not its file"],
    [["rules", "wait", "1", "--timeout", "2h"], "at most 1h"],
  ])("%j exits with 2 and one line, and with --json one object", async (args, cure) => {
    const { status, stdout, stderr } = await run("--json", ...args);
    expect(status).toBe(2);
    expect(stderr).toMatch(/^hms-replicator: .*\n$/);
    expect(JSON.parse(stdout)).toEqual({ error: { code: "usage", message: expect.stringContaining(cure) } });
  });

  it("points at the mistake in a rule", async () => {
    const { status, stdout, stderr } = await run(
      "sync",
      "--json",
      'hms : name matches "a.*"\n| hms-sync -dst x',
    );
    expect(status).toBe(2);
    expect(stderr.split("\n")).toEqual([
      'hms-replicator: Bad rule at line 2, column 12: unknown option "-dst": did you mean -dest?',
      "  | hms-sync -dst x",
      "             ^^^^",
      "",
    ]);
    expect(JSON.parse(stdout).error).toMatchObject({ code: "bad_rule", line: 2, column: 12 });
  });

  it("does not repeat a password that was put in a rule", async () => {
    expect((await run("sync", RULE.replace("//", "//me:hunter2@"))).stderr).not.toContain("hunter2");
  });
});

describe("the environment", () => {
  function flagsOf(args: string[], variables: Record<string, string>) {
    const command = createProgram().commands.find((each) => each.name() === args[0])!;
    command.parseOptions(args.slice(1));
    const entries = Object.entries(variables).map(([name, value]) => [`HMS_REPLICATOR_${name}`, value]);
    applyEnvironment(command, Object.fromEntries(entries));
    return command.optsWithGlobals();
  }

  it("sets any flag that the command line leaves out", () => {
    const variables = {
      SOURCE: "x",
      DATA_DIR: "lost",
      FOLLOW: "1",
      DRY_RUN: "false",
      JSON: "TRUE",
      RETRY_FOR: "2m",
      DEST_USER: "me",
      DEST_CONFIG: "a b; c",
      DATABASE: "",
    };
    const flags = flagsOf(["sync", "--data-dir", "won"], variables);
    expect(flags).toMatchObject({
      source: "x",
      dataDir: "won",
      follow: true,
      dryRun: false,
      json: true,
      retryFor: 120_000,
      destUser: "me",
      destConfig: ["a b", "c"],
    });
    expect(flags.database).toBeUndefined();
    expect([
      flagsOf(["serve"], { NO_AUTH: "true" }).auth,
      flagsOf(["serve"], { NO_AUTH: "false" }).auth,
    ]).toEqual([false, true]);
  });

  it("is checked like a flag", () => {
    expect(() => flagsOf(["sync"], { DRY_RUN: "maybe" })).toThrow(
      "HMS_REPLICATOR_DRY_RUN: expected true or false",
    );
    expect(() => flagsOf(["sync"], { LOG_LEVEL: "loud" })).toThrow("HMS_REPLICATOR_LOG_LEVEL");
  });

  it("is not misled by Kubernetes' variable for a Service of our name", () => {
    expect(flagsOf(["serve"], { PORT: "tcp://10.0.0.1:80" }).port).toBe(8081);
  });
});

describe("rules", () => {
  async function client(options = {}) {
    const api = await startApi(options);
    return { ...api, rules: (...args: string[]) => run("rules", "--server", api.url, ...args) };
  }

  it("adds, lists, edits and deletes", async () => {
    const { rules } = await client();
    expect((await rules("add", "--start", RULE)).stdout).toBe("Rule 1 is added and started.\n");
    expect((await rules("list")).stdout.split("\n")[1]).toMatch(
      /^1 +ACTIVE +listening +yes +0s +0 +0 +hms : name/,
    );
    await rules("edit", "1", `${RULE} -prune`);
    expect(JSON.parse((await rules("stop", "1", "--json")).stdout)).toMatchObject({
      state: "DISABLED",
      textRepresentation: `${RULE} -prune`,
    });
    expect((await rules("rm", "1")).status).toBe(0);
    expect(await rules("show", "1")).toEqual({
      status: 2,
      stdout: "",
      stderr: "hms-replicator: There is no rule 1.\n",
    });
  });

  const pasted = RULE.replace('"sales.*"', "“sales.*”");
  it.each([
    ["UTF-8 with a mark", Buffer.from(`\ufeff${pasted}`)],
    ["UTF-16", Buffer.from(`\ufeff${pasted}`, "utf16le")],
    ["big-endian UTF-16", Buffer.from(`\ufeff${pasted}`, "utf16le").swap16()],
    ["UTF-16 without a mark", Buffer.from(pasted, "utf16le")],
    ["Windows-1252", Buffer.from(RULE.replace('"sales.*"', "\x93sales.*\x94"), "latin1")],
  ])("reads a file in %s", async (_, bytes) => {
    const { stdout } = await (await client()).rules("add", "--json", `@${fileWith(bytes)}`);
    expect(JSON.parse(stdout).textRepresentation).toBe(pasted);
  });

  it("waits, and exits with 0, 1 or 3", async () => {
    const { rules, service } = await client();
    expect(await rules("wait", "1", "--timeout", "10m")).toMatchObject({
      status: 0,
      stdout: "In sync at the source's event 7.\n",
    });
    expect(service.waitForRule.mock.calls[0][1]).toBe(600_000);
    service.waitForRule.mockResolvedValue({ ...STATUS, blocked: 2, inSync: false });
    expect(await rules("wait", "1")).toMatchObject({
      status: 1,
      stdout: expect.stringContaining("2 objects are blocked"),
    });
    service.waitForRule.mockRejectedValue(new Rejection("timeout", "Not in time."));
    expect((await rules("wait", "1")).status).toBe(3);
  });

  it("says after a drain up to when the copy is complete", async () => {
    const { rules, service } = await client();
    vi.spyOn(service, "stopRule").mockResolvedValue({ ...STATUS, phase: "stopped" });
    expect((await rules("stop", "1", "--drain")).stdout.split("\n")).toEqual([
      "Rule 1 is stopped at the source's event 7, with 0 pending and 0 blocked.",
      "Last event  1970-01-01T00:00:01.000Z",
      "Last poll   1970-01-01T00:00:02.000Z",
      "",
    ]);
  });

  it("advises no plain copy or cure from a source that a promotion found dead", async () => {
    const { rules, service } = await client();
    const some = { total: 1, items: [{ kind: "table", name: "sales.a", reason: "it waits" }] };
    const promotion = { ...PROMOTION, lost: { ...PROMOTION.lost, blocked: some, deferred: some } };
    service.promoteRule.mockResolvedValue(promotion);
    expect((await rules("promote", "1")).stdout).toMatch(/says, and promote.*Copy what you can/s);
    service.promoteRule.mockResolvedValue({
      ...promotion,
      asOf: { reason: "dead", metadata: 2000, files: null },
    });
    expect((await rules("promote", "1")).stdout).toMatch(
      /need the source back.*If the source's storage still answers/s,
    );
  });

  it("names a rule that it has added but could not start", async () => {
    const { rules, service } = await client();
    vi.spyOn(service, "startRule").mockRejectedValue(new Rejection("bad_transition", "Not now."));
    const { stderr } = await rules("add", "--start", "--name", "sales", RULE);
    expect(stderr).toContain("Rule 1 (sales) is added, but not started");
  });

  it("promotes, and sends only a number of spare ids that is given and within bounds", async () => {
    const { rules, service } = await client();
    expect(await rules("promote", "1")).toMatchObject({
      status: 0,
      stdout: expect.stringContaining("\nReady. Checked 2 tables"),
    });
    expect(JSON.parse((await rules("promote", "1", "--spare-ids", "0", "--json")).stdout)).toEqual(PROMOTION);
    for (const bad of ["-1", "1001", "many"])
      expect((await rules("promote", "1", "--spare-ids", bad)).status).toBe(2);
    expect(service.promoteRule.mock.calls).toEqual([
      [1, { timeoutMs: 600_000 }],
      [1, { timeoutMs: 600_000, spareIds: 0 }],
    ]);
  });

  it.each(["ready", "promote"])(
    "follows the check of %s to its end, and prints each reason with its cure",
    async (verb) => {
      const { rules, service } = await client();
      const running = { state: "running", ready: false, checked: READY.checked };
      service.startReadinessCheck.mockResolvedValue(running);
      service.promoteRule.mockResolvedValue({ ...PROMOTION, ...running });
      service.latestReadinessCheck.mockResolvedValue({
        ...READY,
        ready: false,
        tables: [
          {
            kind: "table",
            name: "sales.a",
            reasons: [{ code: "files_missing", detail: "a/1 is missing", remedy: "Copy." }],
          },
        ],
        asOf: { reason: "dead", metadata: 2000, files: 1000 },
      });
      const { status, stdout } = await rules(
        verb,
        "1",
        "--accept",
        "write_ids:sales.*",
        "--accept",
        "grants_missing",
      );
      expect(status).toBe(1);
      expect(stdout).toMatch(/^files_missing \(1\).*\n {2}sales\.a: a\/1 is missing\n {2}To do: Copy\.$/m);
      expect(stdout).toMatch(/as of 1970-01-01T00:00:02.*as of 1970-01-01T00:00:01.*\nNot ready: 1 table\./);
      expect(service.latestReadinessCheck.mock.calls[0]).toMatchObject([
        1,
        { accept: [{ code: "write_ids" }, { code: "grants_missing" }] },
      ]);
      expect(await rules(verb, "1", "--accept", "everything")).toMatchObject({
        status: 2,
        stderr: expect.stringContaining("files_missing"),
      });
    },
  );

  it("exits with 3 if a check of readiness fails", async () => {
    const { rules, service } = await client();
    service.startReadinessCheck.mockResolvedValue({
      state: "failed",
      ready: false,
      error: "Cannot use the target.",
    });
    expect(await rules("ready", "1")).toMatchObject({
      status: 3,
      stderr: expect.stringContaining("the target"),
    });
  });

  it("says what a promotion has lost and left, and exits with 1", async () => {
    const { rules, service } = await client();
    const one = (item: object, total = 1) => ({ total, items: [item] });
    service.promoteRule.mockResolvedValue({
      ...PROMOTION,
      complete: false,
      ready: false,
      writeIds: { ended: 1, notEnded: one({ name: "sales.a", reason: "it was refused" }) },
      lost: {
        openWrites: one({ name: "sales.b", writeIds: [4, 7] }),
        blocked: one({ kind: "table", name: "sales.c", reason: "its name is taken" }, 3),
        deferred: one({ kind: "partition", name: "sales.e/day=1", reason: "a is missing" }),
        unread: one({ kind: "table", name: "sales.d" }),
      },
      status: { ...STATUS, pending: 1, blocked: 3 },
    });
    const { status, stdout } = await rules("promote", "1");
    expect(status).toBe(1);
    expect(stdout.split("\n").filter((line) => /^(Rule|Last poll| )/.test(line))).toEqual([
      "Rule 1 is promoted at the source's event 7. The copy is incomplete.",
      "  sales.a  it was refused",
      "  sales.b  write ids 4, 7",
      "  table sales.c  its name is taken",
      "  and 2 more",
      "  partition sales.e/day=1  a is missing",
      "  table sales.d",
      "Last poll   1970-01-01T00:00:02.000Z",
    ]);
  });

  const inState = (state: string, more = {}): any => ({
    ...STATUS,
    health: { state, reason: `Because of ${state}.` },
    ...more,
  });
  async function clientOf(status: any) {
    const api = await client();
    const rule = { ...(await api.service.createRule(RULE)), status };
    api.service.listRules.mockResolvedValue({ total: 1, items: [rule] });
    vi.spyOn(api.service, "getRule").mockResolvedValue(rule);
    api.service.waitForRule.mockResolvedValue(status);
    api.service.stopRule.mockResolvedValue(status);
    return api;
  }

  it.each([
    ["in_sync", "yes", "0s"],
    ["differs", "no", "0s"],
    ["empty", "no", "0s"],
    ["unknown", "no", "unknown"],
    ["error", "no", "unknown"],
  ])("lists and shows the health %s, with in sync %s and the lag %s", async (state, inSync, lag) => {
    const { rules } = await clientOf(inState(state));
    const row = (await rules("list")).stdout.split("\n")[1].split(/ {2,}/);
    expect([row[3], row[4], row.at(-1)]).toEqual([inSync, lag, state]);
    expect((await rules("status", "1")).stdout).toMatch(new RegExp(`Health +${state}: Because of ${state}`));
  });

  it.each([
    ["catching_up", 0, {}],
    ["finished", 0, {}],
    ["differs", 1, { differences: 2, differencesLeft: 1 }],
    ["unknown", 3, {}],
    ["error", 3, { error: { code: "source_changed", message: "" } }],
    ["error", 1, { error: { code: "too_many_drops", message: "" } }],
  ])("after a wait that ends as %s exits with %i", async (state, exitStatus, more) => {
    const { status, stdout } = await (await clientOf(inState(state, more))).rules("wait", "1");
    expect(status).toBe(exitStatus);
    expect(stdout).toMatch(exitStatus === 0 ? /^In sync/ : new RegExp(`^Not in sync.*Because of ${state}`));
  });

  it("names no event that the target has yet to reach, after a wait under a busy source", async () => {
    expect(await (await clientOf(inState("catching_up", { pending: 3 }))).rules("wait", "1")).toMatchObject({
      status: 0,
      stdout: "In sync with the source as it was at the start, with 3 later changes pending.\n",
    });
  });

  it.each([
    [0, "at its last poll"],
    [2, "no"],
  ])("says of a stopped rule with %i differences that it is in sync: %s", async (differences, words) => {
    const { rules } = await clientOf(inState("stopped", { phase: "stopped", differences }));
    expect((await rules("list")).stdout.split("\n")[1].split(/ {2,}/)[3]).toBe(words);
  });

  it("does not call a rule that matches nothing in sync", async () => {
    expect(await (await clientOf(inState("empty"))).rules("wait", "1")).toMatchObject({
      status: 0,
      stdout: expect.stringMatching(/^Nothing to replicate/),
      stderr: expect.stringContaining("hms-replicator check"),
    });
  });

  it.each([
    [{ snapshot: {} }, "snapshot is unfinished"],
    [{ snapshots: 0 }, "never completed a snapshot"],
    [{ differences: 2 }, "2 differences"],
  ])("exits with 1 after a drain that leaves %j", async (left, words) => {
    const { rules } = await clientOf(inState("stopped", { phase: "stopped", ...left }));
    expect(await rules("stop", "1", "--drain")).toMatchObject({
      status: 1,
      stdout: expect.stringContaining(words),
    });
  });

  it("names the differences that the rule may not touch, and does not fail a drain for them", async () => {
    const { rules } = await clientOf(
      inState("stopped", { phase: "stopped", differences: 2, differencesLeft: 2 }),
    );
    for (const args of [
      ["stop", "1", "--drain"],
      ["show", "1"],
    ])
      expect(await rules(...args)).toMatchObject({
        status: 0,
        stdout: expect.stringContaining("may not touch 2"),
      });
  });

  it("works against a service that tells no health", async () => {
    const { rules } = await clientOf({ ...STATUS, health: undefined, differences: undefined });
    for (const args of [
      ["show", "1"],
      ["wait", "1"],
      ["start", "1"],
      ["stop", "1", "--drain"],
    ])
      expect(await rules(...args)).toMatchObject({ status: 0, stderr: "" });
    expect((await rules("list")).stdout).toMatch(/listening +yes +0s .* -\n$/);
  });

  it("says what became of each difference of a repair", async () => {
    const { rules, service } = await client();
    const difference = (name: string, problem: string, outcome: string, remedy?: string) => ({
      ...{ kind: "table", fields: [], values: [] },
      ...{ name, problem, outcome, remedy },
    });
    service.startComparison.mockResolvedValue({
      ...COMPARISON,
      ...{ state: "done", repair: true, equal: false, differenceCount: 3 },
      outcomes: { mended: 1, left: 1, failed: 1 },
      differences: [
        difference("sales.a", "missing", "mended"),
        difference("sales.b", "extra", "left", "Add -prune."),
        difference("sales.c", "missing", "failed", "The target is read-only."),
      ],
    });
    const { status, stdout } = await rules("verify", "1", "--repair");
    expect(status).toBe(1);
    expect(stdout.trimEnd().split("\n").slice(2)).toEqual([
      "- table sales.a: missing on the target",
      "    mended",
      "+ table sales.b: only on the target",
      "    left: Add -prune.",
      "- table sales.c: missing on the target",
      "    failed: The target is read-only.",
      "3 differences. Checked 1 database, 2 tables, 1,200 partitions.",
      "Outcome: 1 mended, 1 left, 1 failed.",
    ]);
  });

  it("exits with 3 when the service is busy", async () => {
    const { rules, service } = await client();
    service.waitForRule.mockRejectedValue(new Rejection("busy", "Too many waits."));
    const { status, stdout } = await rules("wait", "1", "--json");
    expect([status, JSON.parse(stdout).error.code]).toEqual([3, "busy"]);
  });

  it("prints a comparison as a diff, in which a metastore's text stays text", async () => {
    const { rules, service } = await client();
    const values = [
      { field: "parameters.comment", source: "a\x1b[2J\nb", target: null },
      { field: "parameters.schema", source: `${"x".repeat(500)}old`, target: `${"x".repeat(500)}new` },
    ];
    const differences = [
      {
        kind: "table",
        name: "sales.a",
        problem: "different",
        fields: values.map(({ field }) => field),
        values,
      },
      { kind: "partition", name: "sales.b/d=1", problem: "missing", fields: [], values: [] },
    ];
    service.latestComparison.mockResolvedValue({
      ...COMPARISON,
      state: "done",
      equal: false,
      differences,
      differenceCount: 2,
    });
    const { status, stdout } = await rules("verify", "1");
    expect(status).toBe(1);
    expect(stdout.trimEnd().split("\n")).toEqual([
      "--- source, after mapping",
      "+++ target",
      "~ table sales.a",
      "    parameters.comment",
      "      - a\\u001b[2J\\nb",
      "      + (not set)",
      "    parameters.schema",
      `      - ...${"x".repeat(40)}old`,
      `      + ...${"x".repeat(40)}new`,
      "- partition sales.b/d=1: missing on the target",
      "2 differences. Checked 1 database, 2 tables, 1,200 partitions.",
    ]);
  });

  it("logs in with the token's file", async () => {
    const { rules } = await client({ token: "secret" });
    expect(await rules("list")).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("add --api-token-file"),
    });
    expect((await rules("list", "--api-token-file", fileWith("\ufeffsecret\r\n"))).status).toBe(0);
    expect((await rules("list", "--api-token-file", fileWith("\n"))).stderr).toContain("must hold one line");
  });

  it("exits with 3 when no service answers", async () => {
    const { rules, close } = await client();
    await close();
    expect(await rules("list")).toMatchObject({ status: 3, stderr: expect.stringContaining("--server") });
  });
});

it("an unknown option is named without its value", async () => {
  const { status, stderr } = await run("rules", "list", "--database=postgres://u:it's=secret@h/db");
  expect(status).toBe(2);
  expect(stderr).toContain("unknown option '--database'");
  expect(stderr).not.toContain("secret");
});

it("rules stop sends its --timeout without --drain too", async () => {
  const { url, service, call } = await startApi();
  await call("POST /api/v2/rules", { rule: RULE });
  await run("rules", "stop", "1", "--timeout", "5s", "--server", url);
  expect(service.stopRule).toHaveBeenCalledWith(1, { drain: false, timeoutMs: 5_000 });
});

it("sync retries a store that is down at its start, for --retry-for", async () => {
  let connections = 0;
  const store = createServer((socket) => {
    connections++;
    socket.destroy();
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void store.close());
  await once(store, "listening");
  const address = `127.0.0.1:${(store.address() as AddressInfo).port}`;
  const { status, stderr } = await run(
    ...[
      "sync",
      "--source",
      `thrift://${address}`,
      "--database",
      `postgres://u@${address}/db`,
      "--retry-for",
      "2s",
    ],
    `hms : name matches "a.*" | hms-sync -dest thrift://${address}`,
  );
  expect(stderr).toContain("(--retry-for): PostgreSQL");
  expect(connections).toBeGreaterThan(1);
  expect(status).toBe(3);
});
