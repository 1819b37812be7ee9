import { spawnSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterEach, beforeEach, describe, expect, it } from "vitest";
import { relocatedFolder } from "../../../src/rules/iceberg-pointer.ts";
import { parseRule } from "../../../src/rules/parse.ts";
import {
  aDatabase,
  aFunction,
  aPartition,
  aPartitionedTable,
  aTable,
  aView,
  WAREHOUSE,
} from "../../support/builders.ts";
import { type ServedMetastore, serveMemoryMetastore } from "../../support/memory/thrift-server.ts";
import { run } from "../../support/run-command.ts";
import { tempFolder } from "../api/fake-service.ts";

const SALES = `${WAREHOUSE}/sales.db`;
const MAPPED = '-nameservice_rename "adh1 adh2"';
const ORDERS = aPartitionedTable("sales", "orders");
let source: ServedMetastore;
let mounts: string;

beforeEach(async () => {
  source = await serveMemoryMetastore({ name: "adh1" });
  mounts = tempFolder();
  for (const name of ["adh1", "adh2"]) mkdirSync(join(mounts, name));
  const { metastore } = source;
  await metastore.createDatabase(aDatabase("sales"));
  for (const table of [ORDERS, aTable("sales", "items"), aView("sales", "v")])
    await metastore.createTable(table);
  await metastore.addPartitions(ORDERS, [
    aPartition(ORDERS, "1"),
    aPartition(ORDERS, "10:30"),
    aPartition(ORDERS, "old", { location: "hdfs://adh1/archive/old" }),
  ]);
});
afterEach(() => source.stop());

const ruleOf = (pattern = "sales.*", options = MAPPED) =>
  `hms : name matches "${pattern}" | hms-sync -dest ${source.uri} ${options}`;
const files = (rule: string, ...flags: string[]) => run("files", "--source", source.uri, ...flags, rule);
const storages = () => ["adh1", "adh2"].flatMap((name) => ["--storage", `hdfs://${name}=${mounts}/${name}`]);
const lines = (...folders: string[]) =>
  folders.map((each) => `${each}\t${each.replace("adh1", "adh2")}\n`).join("");
const addTable = (name: string, location: string, parameters = {}) =>
  source.metastore.createTable(aTable("sales", name, { location, parameters }));

function put(location: string, text = "rows") {
  const file = join(mounts, location.slice("hdfs://".length));
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, text);
}
const putOnBoth = (location: string) => {
  put(location);
  put(location.replace("adh1", "adh2"));
};

/** Runs a script with a stand-in for the copier, and gives the arguments of each call. */
function callsOf(script: string, program: string, exitStatus = 0) {
  const bin = tempFolder();
  writeFileSync(join(bin, program), `#!/bin/sh\nprintf '%s\\t' "$@"; echo; exit ${exitStatus}`, {
    mode: 0o755,
  });
  const { stdout, status } = spawnSync("sh", {
    input: script,
    encoding: "utf8",
    env: { PATH: `${bin}:/usr/bin:/bin` },
  });
  return {
    status,
    calls: stdout
      .trimEnd()
      .split("\t\n")
      .map((line) => line.split("\t")),
  };
}

describe("files", () => {
  it("gives a whole database as its folder, and what lies elsewhere beside it", async () => {
    expect(await files(ruleOf())).toMatchObject({
      status: 0,
      stdout: lines(SALES, "hdfs://adh1/archive/old"),
    });
  });

  it("gives tables' folders where the database holds more than the scope", async () => {
    await addTable("others", `${SALES}/others`);
    const { stdout } = await files(ruleOf("sales.o*"));
    expect(stdout).toBe(lines(`${SALES}/orders`, `${SALES}/others`, "hdfs://adh1/archive/old"));
  });

  it("never gives the warehouse for a database that lies at its root", async () => {
    await source.metastore.createDatabase(aDatabase("top", { locationUri: WAREHOUSE }));
    for (const name of ["a", "b"])
      await source.metastore.createTable(aTable("top", name, { location: `${WAREHOUSE}/${name}` }));
    expect((await files(ruleOf("top.*"))).stdout).toBe(lines(`${WAREHOUSE}/a`, `${WAREHOUSE}/b`));
  });

  it("gives a folder again that a longer prefix maps elsewhere", async () => {
    const { stdout } = await files(
      ruleOf("sales.orders", `${MAPPED} -location_map "${SALES}/orders/day=1 s3a://hot/1"`),
    );
    expect(stdout).toContain(`${lines(`${SALES}/orders`)}${SALES}/orders/day=1\ts3a://hot/1\n`);
  });

  it("gives an Avro schema's file, and the folders that Iceberg writes to", async () => {
    await addTable("xa", `${SALES}/xa`, { "avro.schema.url": "hdfs://adh1/schemas/a.avsc" });
    await addTable("xi", `${SALES}/xi`, {
      table_type: "ICEBERG",
      metadata_location: `${SALES}/xi/metadata/1.metadata.json`,
      "write.data.path": "hdfs://adh1/data/xi",
    });
    const { stdout } = await files(ruleOf("sales.x*"));
    expect(stdout).toBe(
      lines(`${SALES}/xa`, `${SALES}/xi`, "hdfs://adh1/data/xi", "hdfs://adh1/schemas/a.avsc"),
    );
  });

  it("gives the jars of the functions that the rule selects", async () => {
    for (const name of ["xf", "other"]) {
      const resources = [{ resourceType: 1, uri: `hdfs://adh1/lib/${name}.jar` }];
      await source.metastore.createFunction(aFunction("sales", name, { resources }));
    }
    put("hdfs://adh1/lib/xf.jar");
    for (const flags of [[], ["--missing", ...storages()]])
      expect((await files(ruleOf("sales.x*"), ...flags)).stdout).toBe(lines("hdfs://adh1/lib/xf.jar"));
  });

  it("says what it leaves out, and fails if that would have to be copied", async () => {
    await addTable("shared", "s3a://shared/t");
    expect(await files(ruleOf("sales.shared"))).toMatchObject({
      status: 0,
      stdout: "",
      stderr: expect.stringContaining("does not map"),
    });
    await addTable("up", "hdfs://adh1/a/../b", { "avro.schema.url": "hdfs://adh1/a\nb" });
    const { status, stdout } = await files(ruleOf("sales.up"), "--json");
    expect([status, JSON.parse(stdout)]).toMatchObject([
      1,
      { folders: [], leftOut: [{ table: "sales.up", reason: "unusable" }] },
    ]);
  });
});

describe("files --missing", () => {
  it("gives the partitions and tables that lack a file, or have a shorter one", async () => {
    putOnBoth(`${SALES}/orders/day=1/a`);
    put(`${SALES}/orders/day=1/_temporary/0/b`);
    put(`${SALES}/orders/day=10%3A30/a`);
    put(`${SALES}/items/a`);
    put(`${SALES}/items/a`.replace("adh1", "adh2"), "row");
    const result = await files(ruleOf(), "--missing", ...storages());
    expect(result).toMatchObject({
      status: 0,
      stdout: lines(`${SALES}/items`, `${SALES}/orders/day=10%3A30`),
    });
  });

  it("gives a table whose partitions are all missing once", async () => {
    for (const day of ["1", "10%3A30"]) put(`${SALES}/orders/day=${day}/a`);
    expect((await files(ruleOf(), "--missing", ...storages())).stdout).toBe(lines(`${SALES}/orders`));
  });

  it("counts what only the target has with --delete alone, and never relocated files", async () => {
    putOnBoth(`${SALES}/items/a`);
    put(`${SALES}/orders/day=1/stale`.replace("adh1", "adh2"));
    put(`${SALES}/items/${relocatedFolder(parseRule(ruleOf()).mapping)}/m`.replace("adh1", "adh2"));
    expect(await files(ruleOf(), "--missing", ...storages())).toMatchObject({
      stdout: "",
      stderr: expect.stringContaining("No folder is missing."),
    });
    expect((await files(ruleOf(), "--missing", "--delete", ...storages())).stdout).toBe(
      lines(`${SALES}/orders/day=1`),
    );
  });

  it.each([
    ["no storage", () => [], "no --storage covers"],
    ["a source that is not mounted", storages, "not to be mounted"],
  ])("fails with %s", async (_, flags, reason) => {
    const result = await files(ruleOf(), "--missing", ...flags());
    expect(result).toEqual({ status: 3, stdout: "", stderr: expect.stringContaining(reason) });
  });
});

describe("files --delete", () => {
  const putOnTarget = (location: string) => put(location.replace("adh1", "adh2"));
  const ALL = [`${SALES}/items`, `${SALES}/orders`, "hdfs://adh1/archive/old"];
  const script = async (...flags: string[]) => {
    const result = await files(ruleOf(), "--format", "distcp", "--delete", ...flags);
    const { calls } = callsOf(result.stdout, "hadoop");
    const sourcesOf = (deleting: boolean) =>
      calls.filter((call) => call.includes("-delete") === deleting).map((call) => call.at(-2));
    return { ...result, mirrored: sourcesOf(true), copied: sourcesOf(false) };
  };
  beforeEach(() => putOnBoth("hdfs://adh1/archive/old/a"));

  it.each([
    ["is missing", () => {}],
    ["is empty", () => mkdirSync(join(mounts, SALES.slice("hdfs://".length), "items"), { recursive: true })],
    ["has only scratch files", () => put(`${SALES}/items/_SUCCESS`)],
  ])("keeps the target's files of a table whose folder on the source %s", async (_, prepare) => {
    prepare();
    putOnTarget(`${SALES}/items/a`);
    expect(await script(...storages())).toMatchObject({
      status: 0,
      mirrored: ALL.slice(1),
      copied: [`${SALES}/items`],
      stderr: expect.stringMatching(/items has no data files.*only copy.*--delete-emptied/),
    });
    const { stdout } = await files(ruleOf(), "--format", "rclone", "--delete", ...storages());
    expect(callsOf(stdout, "rclone").calls.map(([verb]) => verb)).toEqual(["copy", "sync", "sync"]);
  });

  it("keeps those of one partition, though the table's other partitions have files", async () => {
    putOnBoth(`${SALES}/orders/day=10%3A30/a`);
    putOnTarget(`${SALES}/orders/day=1/a`);
    expect(await script(...storages())).toMatchObject({
      copied: [`${SALES}/orders`],
      stderr: expect.stringContaining("orders/day=1 has no data files"),
    });
    expect(await script("--missing", ...storages())).toMatchObject({
      mirrored: [],
      copied: [`${SALES}/orders/day=1`],
    });
  });

  it("keeps those of a table that came back without its partitions", async () => {
    putOnTarget(`${SALES}/orders/day=2/a`);
    expect((await script(...storages())).copied).toEqual([`${SALES}/orders`]);
  });

  it("keeps those of a table that lies in the folder of another", async () => {
    await addTable("inner", `${SALES}/items/inner`);
    putOnBoth(`${SALES}/items/a`);
    putOnTarget(`${SALES}/items/inner/a`);
    expect((await script(...storages())).copied).toEqual([`${SALES}/items`]);
  });

  it("mirrors an overwrite, a dropped partition, and a truncation that left a base folder", async () => {
    put(`${SALES}/orders/day=1/new`);
    for (const file of ["orders/day=1/old", "orders/day=2/a", "items/delta_1_1/a"])
      putOnTarget(`${SALES}/${file}`);
    putOnTarget(`${SALES}/orders/day=10%3A30/${relocatedFolder(parseRule(ruleOf()).mapping)}/m`);
    mkdirSync(join(mounts, SALES.slice("hdfs://".length), "items/base_0000002"), { recursive: true });
    const { mirrored, stderr } = await script(...storages());
    expect(mirrored).toEqual(ALL);
    expect(stderr).not.toContain("only copy");
  });

  it("mirrors an emptied folder with --delete-emptied", async () => {
    putOnTarget(`${SALES}/items/a`);
    expect((await script("--delete-emptied", ...storages())).mirrored).toEqual(ALL);
  });

  it("deletes nothing where the source's storage fails", async () => {
    const flags = storages().map((each) => each.replace(`${mounts}/adh1`, `${mounts}/absent`));
    expect(await script(...flags)).toMatchObject({
      copied: ALL,
      stderr: expect.stringContaining("there is no folder"),
    });
  });

  it("says that it cannot protect the folders that no --storage covers", async () => {
    expect(await script()).toMatchObject({
      mirrored: ALL,
      stderr: expect.stringMatching(/No --storage covers the source of 3 folders.*only copy/),
    });
  });
});

describe("two storages at one place", () => {
  it.each(["check", "ready", "files --missing", "sync --dry-run", "sync"])("fail %s", async (command) => {
    put(`${SALES}/items/a`);
    const target = await serveMemoryMetastore({ name: "adh2" });
    const rule = ruleOf("sales.items", `${MAPPED} -await_files 1h`).replace(source.uri, target.uri);
    const flags = ["--source", source.uri, ...storages().map((each) => each.replace(/adh2$/, "adh1"))];
    if (command === "sync") flags.push("--data-dir", tempFolder());
    const { status, stdout, stderr } = await run(...command.split(" "), ...flags, rule).finally(target.stop);
    expect(stdout + stderr).toContain("--storage leads to the same place");
    expect(status === 0).toBe(command.endsWith("dry-run"));
  });
});

describe("a script of files", () => {
  it("hands over each name as one word, goes on after a failure, and then fails", async () => {
    await addTable("xa", "hdfs://adh1/it's $(a) `b`; c*");
    await addTable("xb", "hdfs://adh1/plain");
    const { stdout } = await files(ruleOf("sales.x*"), "--format", "distcp");
    const { status, calls } = callsOf(stdout, "hadoop", 1);
    expect(calls.map((call) => call.slice(-2))).toEqual([
      ["hdfs://adh1/it's $(a) `b`; c\\*", "hdfs://adh2/it's $(a) `b`; c*"],
      ["hdfs://adh1/plain", "hdfs://adh2/plain"],
    ]);
    expect([status, callsOf(stdout, "hadoop").status]).toEqual([1, 0]);
    expect(stdout).not.toContain("-delete");
  });

  it("deletes only in a folder that holds one table's files", async () => {
    await source.metastore.createDatabase(aDatabase("hr", { locationUri: "hdfs://adh1/wide/hr.db" }));
    for (const name of ["wide", "one", "two", "a*"])
      await addTable(name.replace("*", ""), `hdfs://adh1/${name}`);
    const rule = ruleOf("sales.*", `${MAPPED} -location_map "hdfs://adh1/two hdfs://adh2/one/two"`);
    const { stdout, stderr } = await files(rule, "--format", "distcp", "--delete");
    const deleting = callsOf(stdout, "hadoop").calls.filter((call) => call.includes("-delete"));
    expect(deleting.map((call) => call.at(-2))).toEqual([
      `${SALES}/items`,
      `${SALES}/orders`,
      "hdfs://adh1/archive/old",
    ]);
    expect(stderr.match(/Nothing is to be deleted/g)).toHaveLength(4);
  });

  it("names the remote that rclone needs for a storage that nothing describes", async () => {
    const { stdout, stderr } = await files(
      ruleOf("sales.items", '-location_map "hdfs://adh1 s3a://lake"'),
      "--format",
      "rclone",
    );
    expect(callsOf(stdout, "rclone").calls[0]?.slice(-2)).toEqual([
      "adh1:/apps/hive/warehouse/sales.db/items",
      "lake:lake/apps/hive/warehouse/sales.db/items",
    ]);
    expect(stderr).toMatch(/remote "adh1".*\n.*remote "lake"/);
  });
});

describe("check", () => {
  const check = async (rule: string, ...flags: string[]) => {
    const target = await serveMemoryMetastore({ name: "adh2" });
    const args = ["--json", "--source", source.uri, ...flags, rule.replace(source.uri, target.uri)];
    const { status, stdout } = await run("check", ...args).finally(target.stop);
    const steps = JSON.parse(stdout).steps.filter(({ name }: any) => name === "storage");
    return { status, steps: steps.map(({ result, detail }: any) => `${result} ${detail}`) };
  };

  it("says nothing of storages where none is given or needed", async () => {
    expect(await check(ruleOf())).toEqual({ status: 0, steps: [] });
  });

  it("tries each storage, and warns of a location that none covers", async () => {
    put(`${SALES}/orders/day=1/a`);
    expect(await check(ruleOf(), ...storages().slice(0, 2))).toEqual({
      status: 0,
      steps: [
        expect.stringMatching(/^ok hdfs:\/\/adh1 .* has files/),
        expect.stringMatching(/^warning No --storage covers hdfs:\/\/adh2/),
      ],
    });
  });

  it("fails for a rule that would wait for files on a storage that it cannot reach", async () => {
    const rule = ruleOf("sales.*", `${MAPPED} -await_files 1h`);
    const { status, steps } = await check(rule, ...storages().slice(0, 2));
    expect([status, steps.at(-1)]).toEqual([3, expect.stringMatching(/^failed No --storage covers/)]);
  });

  it("fails for a storage that does not answer", async () => {
    const { status, steps } = await check(ruleOf(), "--storage", `hdfs://other=${mounts}/absent`);
    expect([status, steps[0]]).toEqual([3, expect.stringMatching(/^failed .*there is no folder/)]);
  });
});
