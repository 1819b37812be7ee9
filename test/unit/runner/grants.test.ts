import { describe, expect, it, vi } from "vitest";
import { NoAnswer, Refusal } from "../../../src/hive/metastore.ts";
import type { Membership, ObjectGrant } from "../../../src/model/entities.ts";
import { parseRule } from "../../../src/rules/parse.ts";
import { compareMetastores } from "../../../src/verify/compare.ts";
import { aPartition, aPartitionedTable, aTable, columns } from "../../support/builders.ts";
import { dropRole } from "../../support/memory/hive/grants.ts";
import type { MemoryMetastore } from "../../support/memory/metastore.ts";
import { aGrant, aMember, lineOf } from "../../support/rights.ts";
import { newScene } from "./scene.ts";

const T = { db: "d", table: "t" };
const ALICE = aGrant("d.t", "alice");
const CUT = new NoAnswer("cut", { sent: true });
const { signal } = new AbortController();

async function give(metastore: MemoryMetastore, ...rights: (ObjectGrant | Membership)[]) {
  for (const right of rights) {
    const roles = ["role" in right && right.role, right.principalType === 2 && right.principal];
    for (const role of roles) if (role && !metastore.hive.roles.has(role)) await metastore.createRole(role);
    await ("role" in right ? metastore.addMember(right) : metastore.grant(right, [right]));
  }
}

/** The source has the table d.t, with the partition day=1, and these rights. */
async function granted(...rights: (ObjectGrant | Membership)[]) {
  const scene = await newScene("d", "e");
  const { source, target } = scene;
  const table = aPartitionedTable("d", "t");
  await source.createTable(table);
  await source.addPartitions(table, [aPartition(table, "1")]);
  await give(source, ...rights);
  const held = async () =>
    [...(await target.listGrants()), ...[...target.hive.roles.values()].flat()].map(lineOf).sort();
  const rule = parseRule(
    'hms : name matches "d.*" | hms-sync -dest thrift://adh2 -nameservice_rename "adh1 adh2" -grants',
  );
  return { ...scene, table, held, verify: () => compareMetastores({ rule, source, target, signal }) };
}

async function following(...rights: (ObjectGrant | Membership)[]) {
  const scene = await granted(...rights);
  const runner = await scene.follow("d.*", "-grants");
  return { ...scene, runner, caughtUp: () => scene.clock.complete(runner.waitUntilApplied(signal), 600_000) };
}

describe("-grants", () => {
  it("copies the grants in scope, the roles that they name and those roles' members", async () => {
    const { sync, held, target, problems } = await granted(
      aGrant("d", "group staff"),
      aGrant("d.t", "role readers", { grantOption: true }),
      aGrant("d.t", "alice", { column: "id" }),
      aGrant("d.t", "alice", { partitionValues: ["1"] }),
      aMember("readers", "role interns"),
      aMember("interns", "bob"),
      aGrant("e", "role outsiders"),
      aMember("outsiders", "role readers"),
    );
    await sync("d.*", '-grants -db_rename "d copy"');
    expect(await held()).toEqual([
      "copy SELECT group staff",
      "copy.t SELECT role readers +",
      "copy.t(id) SELECT user alice",
      "copy.t/1 SELECT user alice",
      "interns has user bob",
      "readers has role interns",
    ]);
    expect([(await target.listRoles()).sort(), problems()]).toEqual([
      ["admin", "interns", "public", "readers"],
      [],
    ]);
  });

  it("makes nobody an admin, and leaves out the copies of another authorizer's policies", async () => {
    const { held } = await following(
      aGrant("d.t", "role admin"),
      aGrant("d.t", "role public"),
      aMember("admin", "root"),
      aGrant("d.t", "eve", { authorizer: "RangerHivePolicyProvider" }),
    );
    expect(await held()).toEqual(["d.t SELECT role admin", "d.t SELECT role public"]);
  });

  it("makes no call about grants without the option", async () => {
    const { source, target, follow, clock, repair } = await granted(ALICE);
    const methods = ["listGrants", "getGrantsOn", "listRoles", "getMembers", "getMemberships"] as const;
    const spies = [source, target].flatMap((side) => methods.map((method) => vi.spyOn(side, method)));
    await repair(await follow("d.*"));
    await clock.advance(180_000);
    expect(spies.flatMap((spy) => spy.mock.calls)).toEqual([]);
  });

  it("polls with one list and one call a role, and records nothing while nothing changes", async () => {
    const many = Array.from({ length: 1_200 }, (_, i) => aGrant("d.t", `user${i}`));
    const { source, target, clock, streams, held } = await following(aGrant("d", "role readers"), ...many);
    expect(await held()).toHaveLength(1_201);
    await clock.advance(120_000);
    const spies = [
      vi.spyOn(source, "listGrants"),
      vi.spyOn(source, "getMembers"),
      vi.spyOn(source, "getGrantsOn"),
      vi.spyOn(target, "getGrantsOn"),
    ];
    const revision = await streams.lastRevision("rule-1");
    await clock.advance(180_000);
    expect(spies.map((spy) => spy.mock.calls.length)).toEqual([3, 3, 0, 0]);
    expect(await streams.lastRevision("rule-1")).toBe(revision);
  });

  it("follows changes unasked, and a new table's within seconds", async () => {
    const { source, clock, held } = await following(ALICE);
    await source.revoke(ALICE);
    await give(source, { ...ALICE, grantOption: true });
    await clock.advance(125_000);
    expect(await held()).toEqual(["d.t SELECT user alice +"]);
    await source.createTable(aTable("d", "u"));
    await give(source, aGrant("d.u", "owner"));
    await clock.advance(10_000);
    expect(await held()).toContain("d.u SELECT user owner");
  });

  it("revokes only what it granted, even under -prune and -overwrite, and drops no role", async () => {
    const [before, member] = [aGrant("d.t", "bob"), aMember("readers", "alice")];
    const { source, target, sync, held, verify } = await granted(
      ALICE,
      before,
      aGrant("d", "role readers"),
      member,
    );
    await sync("d.*");
    await give(target, before, aGrant("d.t", "carol"), aMember("readers", "carol"));
    await sync("d.*", "-grants -prune -overwrite");
    for (const grant of [ALICE, before]) await source.revoke(grant);
    dropRole(source.hive, "readers");
    await sync("d.*", "-grants -prune -overwrite");
    expect(await held()).toEqual(["d.t SELECT user bob", "d.t SELECT user carol", "readers has user carol"]);
    expect(await verify()).toMatchObject({ equal: true, warnings: [expect.stringContaining("made: 2.")] });
  });

  it("takes members from a role that no grant names any more, and gives it none", async () => {
    const [grant, bob] = [aGrant("d.t", "role readers"), aMember("readers", "bob")];
    const { source, caughtUp, held } = await following(grant, bob, aMember("readers", "alice"));
    await source.revoke(grant);
    await caughtUp();
    await source.dropMember(bob);
    await give(source, aMember("readers", "carol"));
    await caughtUp();
    expect(await held()).toEqual(["readers has user alice"]);
  });

  it("takes the admin option from a member of a role that no grant names any more", async () => {
    const [grant, bob] = [aGrant("d.t", "role readers"), aMember("readers", "bob", { grantOption: true })];
    const { source, caughtUp, held } = await following(grant, bob);
    await source.revoke(grant);
    await caughtUp();
    await source.dropMember(bob);
    await give(source, aMember("readers", "bob"));
    await caughtUp();
    expect(await held()).toEqual(["readers has user bob"]);
  });

  it("keeps a role for as long as it is to join another, though no grant names either", async () => {
    const grant = aGrant("d.t", "role readers");
    const { source, target, follow, wait, held } = await granted(grant, aMember("readers", "role interns"));
    const create = vi.spyOn(target, "createRole").mockRejectedValue(new Refusal("MetaException", "not now"));
    const runner = await follow("d.*", "-grants");
    await source.revoke(grant);
    await wait(runner);
    create.mockRestore();
    runner.retry();
    await wait(runner);
    expect(await held()).toEqual(["readers has role interns"]);
  });

  it("leaves another grantor's weaker grant in a repair, and says how to mend it", async () => {
    const { target, sync, follow, repair } = await granted({ ...ALICE, grantOption: true });
    await sync("d.*");
    await give(target, { ...ALICE, grantor: "local" });
    expect((await repair(await follow("d.*", "-grants")))?.differences).toMatchObject([
      { fields: ["grantOption"], outcome: "left", remedy: expect.stringContaining("Revoke it there") },
    ]);
  });

  it("does not risk another grantor's grant of the same right", async () => {
    const { source, target, caughtUp, held, problems, clock } = await following(ALICE);
    await give(target, { ...ALICE, grantor: "local" });
    await source.revoke(ALICE);
    await caughtUp();
    expect([(await held()).length, problems()]).toEqual([2, ["granted_by_others d.t: SELECT to user alice"]]);
    await target.revoke(ALICE);
    await clock.advance(61_000);
    expect([await target.listGrants(), problems()]).toMatchObject([[{ grantor: "local" }], []]);
  });

  it("revokes nothing for a list that is short or fails, and goes on with the tables", async () => {
    const { source, target, runner, caughtUp, held, problems, repair } = await following(
      aGrant("d.t", "role readers"),
      aMember("readers", "bob"),
    );
    const all = await held();
    const list = vi.spyOn(source, "listGrants").mockResolvedValue([]);
    vi.spyOn(source, "getMembers").mockResolvedValue([]);
    await caughtUp();
    await repair(runner);
    expect([await held(), problems()]).toEqual([all, []]);
    for (const [index, failure] of [new Refusal("MetaException", "no"), CUT].entries()) {
      list.mockRejectedValue(failure);
      await source.createTable(aTable("d", `new${index}`));
      await caughtUp();
      expect([await held(), problems()]).toEqual([all, ["grants_unread *"]]);
      expect(await target.listTables("d")).toContain(`new${index}`);
    }
    list.mockRestore();
    await caughtUp();
    expect(problems()).toEqual([]);
  });

  it("blocks only the grant that the target refuses, and names the cure", async () => {
    const { target, follow, held, store, clock } = await granted(
      ALICE,
      aGrant("d.t", "bob"),
      aGrant("d.t", "carol"),
    );
    const grant = target.grant.bind(target);
    const spy = vi
      .spyOn(target, "grant")
      .mockImplementation((on, grants) =>
        grants.some(({ principal }) => principal === "bob")
          ? Promise.reject(new Refusal("MetaException", "no"))
          : grant(on, grants),
      );
    await follow("d.*", "-grants");
    expect(await held()).toHaveLength(2);
    expect(store.committed(1).problems).toMatchObject([
      { name: "d.t: SELECT to user bob", cause: "refused", remedy: expect.stringContaining("role admin") },
    ]);
    spy.mockRestore();
    await clock.advance(61_000);
    expect([(await held()).length, store.committed(1).problems]).toEqual([3, []]);
  });

  it("lets two rules share a role", async () => {
    const bob = aMember("readers", "bob");
    const { source, target, follow, wait, held, store } = await granted(
      aGrant("d", "role readers"),
      aGrant("e", "role readers"),
      bob,
    );
    const writes = (["createRole", "addMember", "dropMember"] as const).map((method) =>
      vi.spyOn(target, method),
    );
    const runners = [await follow("d.*", "-grants"), await follow("e.*", "-grants", { id: 2 })];
    await source.revoke(aGrant("d", "role readers"));
    for (const runner of runners) await wait(runner);
    expect(await held()).toEqual(["e SELECT role readers", "readers has user bob"]);
    await source.dropMember(bob);
    for (const runner of runners.reverse()) await wait(runner);
    expect(writes.map((spy) => spy.mock.calls.length)).toEqual([1, 1, 1]);
    expect([1, 2].flatMap((id) => store.committed(id).problems)).toEqual([]);
  });

  it("keeps its grants while the option is off, and catches up when it is back", async () => {
    const { source, sync, held, follow, clock } = await granted(ALICE, aGrant("d", "bob"));
    await sync("d.*", "-grants");
    await source.revoke(ALICE);
    await give(source, aGrant("d", "carol"));
    await sync("d.*");
    expect(await held()).toEqual(["d SELECT user bob", "d.t SELECT user alice"]);
    await follow("d.*", "-grants");
    await clock.advance(1_000);
    expect(await held()).toEqual(["d SELECT user bob", "d SELECT user carol"]);
  });

  it.each(["is", "is not"])(
    "revokes its grants on a database that stays, if the source's drop %s logged",
    async (logged) => {
      const { source, target, sync, held } = await granted(aGrant("e", "alice"));
      await target.createDatabase({ name: "e", parameters: { whose: "theirs" } });
      await sync("e.*", "-grants");
      expect(await held()).toEqual(["e SELECT user alice"]);
      await source.dropDatabase("e");
      if (logged === "is not") source.expireLog();
      await sync("e.*", "-grants");
      await sync("e.*", "-grants");
      expect([await held(), await target.listDatabases()]).toEqual([[], ["default", "e"]]);
    },
  );

  it("counts a revoke as a DROP", async () => {
    const { source, sync, held, problems } = await granted(ALICE);
    await sync("d.*", "-grants -exclude DROP");
    await source.revoke(ALICE);
    await sync("d.*", "-grants -exclude DROP");
    expect([await held(), problems()]).toEqual([[lineOf(ALICE)], ["skipped d.t: SELECT to user alice"]]);
  });

  it("grants nothing on a stranger's table of the same name", async () => {
    const { target, sync, held, source } = await granted(ALICE);
    await target.createDatabase({ name: "d", parameters: {} });
    await target.createTable(aTable("d", "t", { owner: "stranger" }));
    await sync("d.*", "-grants");
    expect([await held(), await source.listGrants()]).toEqual([[], [ALICE]]);
  });
});

describe("a table's grants", () => {
  it.each([
    ["another partition is dropped", "a/b=c", 1],
    ["its partition is dropped and added again", "1", 0],
  ])("on a partition are right after a wait, though %s while they are listed", async (_, day, count) => {
    const { source, table, caughtUp, held, clock } = await following();
    await source.addPartitions(table, [aPartition(table, "a/b=c")]);
    await clock.advance(10_000);
    await give(source, { ...ALICE, partitionValues: ["1"] });
    const list = source.listGrants.bind(source);
    vi.spyOn(source, "listGrants").mockImplementationOnce(async (...args) => {
      const listed = await list(...args);
      await source.dropPartitions(table, [aPartition(table, day).name]);
      await source.addPartitions(table, [aPartition(table, day)]);
      return listed;
    });
    expect([(await caughtUp()).inSync, (await held()).length]).toEqual([true, count]);
  });

  const ON_PARTITION = aGrant("d.t", "bob", { partitionValues: ["1"] });

  it("follow a rename without a poll, and can be revoked afterwards", async () => {
    const { source, target, table, clock, caughtUp, held } = await following(ALICE, ON_PARTITION);
    await give(target, aGrant("d.t", "carol"));
    const list = vi.spyOn(source, "listGrants").mockRejectedValue(new Refusal("MetaException", "no"));
    await source.ddl.renameTable(T, { ...table, table: "u" });
    await clock.advance(10_000);
    expect(await held()).toEqual(["d.u SELECT user alice", "d.u SELECT user carol", "d.u/1 SELECT user bob"]);
    list.mockRestore();
    await source.revoke({ ...ALICE, table: "u" });
    await caughtUp();
    expect(await held()).toEqual(["d.u SELECT user carol", "d.u/1 SELECT user bob"]);
  });

  it("do not pass to the next table of its name, even from a list that is older than that", async () => {
    const { source, target, table, caughtUp, held } = await following(ALICE);
    await give(source, aGrant("d.t", "bob"));
    const [list, grant] = [source.listGrants.bind(source), vi.spyOn(target, "grant")];
    vi.spyOn(source, "listGrants").mockImplementationOnce(async () => {
      const listed = await list();
      await source.dropTable(T);
      await source.createTable(table);
      return listed;
    });
    await caughtUp();
    await caughtUp();
    expect([await held(), grant.mock.calls]).toEqual([[], []]);
  });

  it("come back when it is replaced, or its partition is made again", async () => {
    const { source, table, caughtUp, held, problems } = await following(ALICE, ON_PARTITION);
    await source.dropPartitions(T, ["day=1"]);
    await caughtUp();
    await source.addPartitions(table, [aPartition(table, "1")]);
    await give(source, ON_PARTITION);
    await caughtUp();
    expect(await held()).toEqual([ALICE, ON_PARTITION].map(lineOf));
    await source.dropTable(T);
    await source.createTable({ ...table, partitionKeys: columns("year", "month") });
    await give(source, ALICE);
    await caughtUp();
    expect([await held(), problems()]).toEqual([[lineOf(ALICE)], []]);
  });

  it.each([
    ["table", (target: MemoryMetastore) => target.dropTable(T)],
    ["partition", (target: MemoryMetastore) => target.dropPartitions(T, ["day=1"])],
    ["role", (target: MemoryMetastore) => dropRole(target.hive, "readers")],
    ["database", (target: MemoryMetastore) => target.ddl.dropDatabaseCascade("d")],
  ])("come back with a repair after the target has lost the %s", async (_, damage) => {
    const { target, runner, held, repair, verify, problems } = await following(
      ON_PARTITION,
      aGrant("d", "alice"),
      aGrant("d.t", "role readers"),
      aMember("readers", "bob"),
    );
    const all = await held();
    await damage(target);
    expect((await verify()).equal).toBe(false);
    expect(await repair(runner)).toMatchObject({ outcomes: { left: 0, failed: 0 } });
    expect([await held(), problems(), (await verify()).equal]).toEqual([all, [], true]);
  });
});

describe("a grant whose answer is lost", () => {
  it("is still the rule's to revoke if it lands just before the next try, which is therefore refused", async () => {
    const { source, target, clock, held, problems } = await following();
    const grant = target.grant.bind(target);
    vi.spyOn(target, "grant")
      .mockRejectedValueOnce(CUT)
      .mockImplementationOnce((...args) => grant(...args).then(() => grant(...args)));
    await give(source, ALICE);
    await clock.advance(130_000);
    expect(await held()).toEqual([lineOf(ALICE)]);
    await source.revoke(ALICE);
    await clock.advance(300_000);
    expect([await held(), problems()]).toEqual([[], []]);
  });

  it.each([
    ["has landed", 0],
    ["lands after the next try", 10_000],
    ["lands after the source has revoked it", 50_000],
  ])("is still the rule's to revoke if it %s, also after a restart", async (_, landsAfterMs) => {
    const { source, target, runner, follow, clock, held, problems } = await following();
    const grant = target.grant.bind(target);
    const spy = vi.spyOn(target, "grant").mockImplementationOnce(async (...args) => {
      clock.setTimeout(() => grant(...args).catch(() => {}), landsAfterMs);
      throw CUT;
    });
    await give(source, ALICE);
    await clock.runUntil(() => spy.mock.calls.length > 0, 130_000);
    await clock.complete(runner.stop());
    await follow("d.*", "-grants");
    await clock.advance(15_000);
    expect(await held()).toEqual([lineOf(ALICE)]);
    await source.revoke(ALICE);
    await clock.advance(300_000);
    expect([await held(), problems()]).toEqual([[], []]);
  });

  it.each([70_000, 200_000])(
    "does not follow a rename if it lands %i ms after the source has revoked it",
    async (landsAfterMs) => {
      const { source, target, table, clock, held, problems } = await following();
      const grant = target.grant.bind(target);
      const spy = vi.spyOn(target, "grant").mockRejectedValueOnce(CUT);
      await give(source, ALICE);
      await clock.runUntil(() => spy.mock.calls.length > 0, 130_000);
      await source.revoke(ALICE);
      await clock.advance(landsAfterMs);
      expect(await held()).toEqual([]);

      await grant(...spy.mock.calls[0]!);
      await source.ddl.renameTable(T, { ...table, table: "u" });
      await clock.advance(1_200_000);
      expect([await target.listTables("d"), await held(), problems()]).toEqual([["u"], [], []]);
    },
  );
});

describe("verify and the dry run", () => {
  it("name what is missing or weaker, and the dry run's writes are those of the run", async () => {
    const { source, target, sync, dryRun, verify } = await granted(ALICE, aGrant("d", "bob"));
    await sync("d.*", "-grants");
    await source.revoke(aGrant("d", "bob"));
    await source.revoke(ALICE);
    await give(
      source,
      { ...ALICE, grantOption: true },
      aGrant("d", "role readers"),
      aMember("readers", "bob"),
    );

    expect(
      (await verify()).differences.map(({ problem, kind, name }) => `${problem} ${kind} ${name}`),
    ).toEqual([
      "missing role readers",
      "missing role_member readers: user bob",
      "missing database_grant d: SELECT to role readers",
      "different table_grant d.t: SELECT to user alice",
    ]);
    const planned = (await dryRun("d.*", "-grants")).steps.flatMap(({ writes }) => writes);
    const calls = (["createRole", "addMember", "grant", "revoke"] as const).map((method) =>
      vi.spyOn(target, method),
    );
    await sync("d.*", "-grants");
    expect(planned).toEqual([
      "create-role readers",
      "create-role-member readers: user bob",
      "create-grant d: SELECT to role readers",
      "drop-grant d: SELECT to user bob",
      "drop-grant d.t: SELECT to user alice",
      "create-grant d.t: SELECT to user alice",
    ]);
    expect(calls.map((spy) => spy.mock.calls.length)).toEqual([1, 1, 2, 2]);
    expect(await verify()).toMatchObject({ equal: true, checked: { grants: 4 } });
  });
});
