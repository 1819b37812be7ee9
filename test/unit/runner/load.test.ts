import { describe, expect, it, vi } from "vitest";
import { NoAnswer } from "../../../src/hive/metastore.ts";
import { aPartition, aPartitionedTable, aTable } from "../../support/builders.ts";
import { newScene } from "./scene.ts";

type Scene = Awaited<ReturnType<typeof newScene>>;

async function createTables({ source }: Scene, count: number, partitions = 0) {
  for (let index = 0; index < count; index++) {
    const table = aPartitionedTable("d", `t${index}`);
    await source.createTable(table);
    await source.addPartitions(
      table,
      Array.from({ length: partitions }, (_, day) => aPartition(table, String(day))),
    );
  }
}

/** Notes each add of partitions, with how many are under way, and lets `before` delay or fail it. */
function watchAdds({ target }: Scene, before: (size: number) => Promise<void>) {
  const adds: { size: number; atOnce: number }[] = [];
  const add = target.addPartitions.bind(target);
  let atOnce = 0;
  vi.spyOn(target, "addPartitions").mockImplementation(async (table, partitions) => {
    adds.push({ size: partitions.length, atOnce: ++atOnce });
    try {
      await before(partitions.length);
      await add(table, partitions);
    } finally {
      atOnce--;
    }
  });
  return adds;
}

function slowDownCommits({ store, clock }: Scene, delayMs: number) {
  const stateOf = store.ruleState.bind(store);
  vi.spyOn(store, "ruleState").mockImplementation((id) => {
    const state = stateOf(id);
    return { ...state, transaction: (work) => clock.delay(delayMs).then(() => state.transaction(work)) };
  });
}

describe("the load on a target", () => {
  it("stays at the set concurrency while finished visits wait for a slow store", async () => {
    const scene = await newScene("d");
    await createTables(scene, 30, 1);
    slowDownCommits(scene, 50);
    const adds = watchAdds(scene, () => scene.clock.delay(200));
    await scene.sync("d.*", "", { applyConcurrency: 3 });
    expect(adds).toHaveLength(30);
    expect(Math.max(...adds.map(({ atOnce }) => atOnce))).toBe(3);
  });

  it("shrinks in batches and concurrency when it slows down", async () => {
    const scene = await newScene("d");
    await createTables(scene, 4, 9);
    const adds = watchAdds(scene, (size) => scene.clock.delay(size > 1 ? 9_000 : 3_000));
    const status = await scene.sync("d.*", "", { applyConcurrency: 4, partitionBatchSize: 8 });
    expect(status).toMatchObject({ inSync: true });
    expect(adds[0]).toMatchObject({ size: 8 });
    expect(adds.at(-1)).toEqual({ size: 1, atOnce: 1 });
  });

  it("shrinks until it is accepted when large requests lose their connection", async () => {
    const scene = await newScene("d");
    await createTables(scene, 1, 40);
    watchAdds(scene, async (size) => {
      if (size > 10) throw new NoAnswer("the server closed the connection", { sent: true });
    });
    expect(await scene.sync("d.*", "", { partitionBatchSize: 40 })).toMatchObject({ blocked: 0, pending: 0 });
    expect(await scene.target.listPartitionNames({ db: "d", table: "t0" })).toHaveLength(40);
  });
});

it("of two rules that go for one name at once, one creates it and the other records no call", async () => {
  const scene = await newScene("d");
  const runners = [await scene.follow("d.*"), await scene.follow("d.t", "", { id: 2 })];
  const creates = vi.spyOn(scene.target, "createTable");
  const read = scene.target.getTables.bind(scene.target);
  // Both find the name free at the same moment.
  const together = scene.clock.delay(10_000);
  vi.spyOn(scene.target, "getTables").mockImplementation((...args) => together.then(() => read(...args)));
  await scene.source.createTable(aTable("d", "t"));
  await scene.clock.advance(20_000);
  expect(creates).toHaveBeenCalledTimes(1);
  expect(runners.map((runner) => runner.status().blocked).sort()).toEqual([0, 1]);
  expect([1, 2].map((id) => scene.store.committed(id).calls.size)).toEqual([0, 0]);
});
