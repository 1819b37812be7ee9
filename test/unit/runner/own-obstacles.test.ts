/** What only the rule's own work is in the way of is not blocked, so one `wait` is enough. */
import { describe, expect, it, type MockInstance, vi } from "vitest";
import { Refusal } from "../../../src/hive/metastore.ts";
import {
  aConstraint,
  aForeignKey,
  aLayout,
  aMaterializedView,
  aPartitionedTable,
  aTable,
  columns,
} from "../../support/builders.ts";
import { compareDumps, dumpBothSides } from "../../support/equality.ts";
import { aGrant } from "../../support/rights.ts";
import { slowDown } from "../../support/slow-down.ts";
import { newScene } from "./scene.ts";

type Scene = Awaited<ReturnType<typeof newScene>>;

const refuse = (clock: Scene["clock"], target: Scene["target"], method: any, afterMs = 50) =>
  vi.spyOn(target, method).mockImplementation(async () => {
    await clock.delay(afterMs);
    throw new Refusal("MetaException", "no");
  });

async function differencesIn({ source, target }: Scene) {
  const expectation = { databases: ["d"], locations: { "hdfs://adh1": "hdfs://adh2" } };
  const { expected, found } = await dumpBothSides(source, target, expectation);
  return compareDumps(expected, found).map(({ text }) => text);
}

async function expectEqualWithoutRefusal(scene: Scene) {
  expect(await scene.sync("d.*")).toMatchObject({ blocked: 0, inSync: true });
  expect(await differencesIn(scene)).toEqual([]);
  expect(scene.store.committed(1).actions.filter(({ state }) => state === "FAILED")).toEqual([]);
}

describe.each(["dropTable", "createTable", "alterTable", "listMaterializedViews", "getReferrers"])(
  "with a slow %s, a materialized view",
  (method) => {
    const [flat, daily] = [aTable("d", "a"), aPartitionedTable("d", "b")];
    const view = aMaterializedView(aTable("d", "mv"), flat);

    it("that is new lets its table be replaced", async () => {
      const scene = await newScene("d");
      const { source, target, clock, sync } = scene;
      await source.createTable(flat);
      await sync("d.*");
      await source.dropTable(flat);
      await source.createTable(aPartitionedTable("d", "a"));
      await source.createTable(view);
      slowDown(clock, target, method, 300);

      await expectEqualWithoutRefusal(scene);
    });

    it("follows its table through a swap of names", async () => {
      const scene = await newScene("d");
      const { source, target, clock, sync } = scene;
      for (const table of [flat, daily, view]) await source.createTable(table);
      await sync("d.*");
      await source.ddl.renameTable(flat, { ...flat, table: "aside" });
      await source.ddl.renameTable(daily, { ...daily, table: "a" });
      await source.ddl.renameTable({ db: "d", table: "aside" }, { ...flat, table: "b" });
      slowDown(clock, target, method, 300);

      await expectEqualWithoutRefusal(scene);
    });

    it("follows its table to a new name", async () => {
      const scene = await newScene("d");
      const { source, target, clock, sync } = scene;
      for (const table of [flat, view]) await source.createTable(table);
      await sync("d.*");
      await source.ddl.renameTable(flat, { ...flat, table: "z" });
      slowDown(clock, target, method, 300);

      await expectEqualWithoutRefusal(scene);
    });
  },
);

describe("a constraint", () => {
  const table = aTable("d", "t");

  async function withKey() {
    const scene = await newScene("d");
    await scene.source.createTable(table, [aConstraint("old")]);
    await scene.sync("d.*");
    return scene;
  }

  it("takes the place of the key that an earlier table of its name had", async () => {
    const scene = await withKey();
    await scene.source.dropTable(table);
    await scene.source.createTable(table, [aConstraint("new")]);

    expect(await scene.sync("d.*")).toMatchObject({ blocked: 0, inSync: true });
    expect(await differencesIn(scene)).toEqual([]);
  });

  it.each([0, 300])(
    "takes the place of a key that the source lost with its namesake, if a read of the target takes %i ms",
    async (readMs) => {
      const scene = await newScene("d", "other");
      const { source, target, follow, wait, clock, problems } = scene;
      const other = aTable("other", "t");
      for (const each of [table, other]) await source.createTable(each);
      const runner = await follow("d.*");
      slowDown(clock, source, "getConstraints", 100);
      slowDown(clock, target, "getConstraints", readMs);
      for (const each of [table, other]) await source.addConstraint(each, aConstraint("old"));
      await source.dropTable(other);
      await source.addConstraint(table, aConstraint("pk"));

      await wait(runner);

      expect([await clock.complete(differencesIn(scene)), problems()]).toEqual([[], []]);
    },
  );

  it("that has gone with its namesake does not keep its table's columns from changing", async () => {
    const scene = await newScene("d");
    const { source, sync } = scene;
    const [parent, child] = [aTable("d", "parent"), aTable("d", "user")];
    await source.createTable(parent, [aConstraint("parent_pk")]);
    await source.createTable(table, [aConstraint("pk"), aForeignKey("same", parent)]);
    await source.createTable(child, [aForeignKey("same", table)]);
    await sync("d.*");
    await source.dropTable(table);
    await source.createTable({ ...table, layout: aLayout({ columns: columns("other:int") }) });

    expect(await sync("d.*", "", { applyConcurrency: 1 })).toMatchObject({ blocked: 0, inSync: true });
    expect(await differencesIn(scene)).toEqual([]);
  });

  it("that was blocked is put back if its namesake's drop takes it just after a retry", async () => {
    const { source, target, follow, wait, clock } = await withKey();
    const other = aTable("d", "u");
    await source.createTable(other, [aConstraint("old")]);
    await source.grant(other, [aGrant("d.u", "ann")]);
    const refusals = [refuse(clock, target, "addConstraint", 0), refuse(clock, target, "grant", 0)];
    const runner = await follow("d.*", "-grants", { tuning: { longestRetryMs: 2_000 } });
    for (const spy of refusals) spy.mockRestore();
    // The retry's visit is still granting, and has not saved, when the first table loses its key with the column.
    const grants = slowDown(clock, target, "grant", 4_000);
    await clock.runUntil(() => grants.mock.calls.length > 0, 10_000);
    expect(await target.getConstraints(other)).toHaveLength(1);
    slowDown(clock, target, "alterTable", 5_000);
    await source.alterTable({ ...table, layout: aLayout({ columns: columns("other:int") }) });
    await clock.advance(20_000);

    expect(await wait(runner)).toMatchObject({ inSync: true });
    expect(await target.getConstraints(other)).toMatchObject([{ name: "old" }]);
  });

  it("that is refused during a drain is blocked", async () => {
    const { source, target, follow, clock } = await withKey();
    const runner = await follow("d.*");
    refuse(clock, target, "addConstraint", 5_000);
    await source.addConstraint(table, aConstraint("other", { kind: "unique" }));
    await clock.advance(3_000);

    await clock.complete(runner.drain(new AbortController().signal));

    expect(runner.status()).toMatchObject({ blocked: 1, inSync: false });
  });

  describe.each([1, 2])("that has changed in %i tables is blocked, and retried with backoff,", (count) => {
    const tables = [table, aTable("d", "u")].slice(0, count);

    async function withChange() {
      const scene = await newScene("d");
      for (const each of tables) await scene.source.createTable(each, [aConstraint("pk")]);
      await scene.sync("d.*");
      await scene.source.dropConstraint(table, "pk");
      for (const each of tables) await scene.source.addConstraint(each, aConstraint("pk", { rely: false }));
      return scene;
    }

    async function expectBackoff({ follow, clock }: Scene, calls: MockInstance) {
      expect((await follow("d.*")).status()).toMatchObject({ blocked: count, pending: 0 });
      await clock.advance(120_000);
      expect(calls.mock.calls.length).toBeLessThan(15 * count);
    }

    it.each(["addConstraint", "dropConstraint"] as const)("if the target refuses %s", async (method) => {
      const scene = await withChange();
      await expectBackoff(scene, refuse(scene.clock, scene.target, method));
    });

    it("if the target stores it otherwise", async () => {
      const scene = await withChange();
      const add = scene.target.addConstraint.bind(scene.target);
      vi.spyOn(scene.target, "addConstraint").mockImplementation(async (to, constraint) => {
        await scene.clock.delay(50);
        return add(to, { ...constraint, rely: true });
      });
      await expectBackoff(scene, vi.mocked(scene.target.addConstraint));
    });
  });
});
