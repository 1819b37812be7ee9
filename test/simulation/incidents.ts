/** What happens between the source's statements. */
import type { Backup } from "../support/memory/metastore.ts";
import { createForeignObject } from "./foreign.ts";
import { judge, listed } from "./verdict.ts";
import type { World } from "./world.ts";

const NO_ABORT = new AbortController().signal;
export const LONGEST_OUTAGE_MS = 5_000;
const WAIT_LIMIT_MS = 20_000;

export interface Incident {
  readonly weight: number;
  run(world: World): unknown;
}

/** Lets time pass until the runner has done something, has failed at it, or has died. Says whether it did it. */
async function attempt(world: World, work: Promise<unknown>, limitMs: number): Promise<boolean> {
  const { life } = world.process;
  let outcome: boolean | undefined;
  work.then(
    () => (outcome = true),
    () => (outcome = false),
  );
  await world.clock.runUntil(() => outcome !== undefined || !life.alive, limitMs);
  return outcome === true && life.alive;
}

/** All that the source had logged before the call must be applied, except where it has changed since. */
async function checkWait(world: World): Promise<void> {
  const { clock, random, guard, process } = world;
  const abort = new AbortController();
  world.note("wait begins");
  const waiting = process.runner.waitUntilApplied(abort.signal);
  waiting.catch(() => {});
  const since: string[] = [];
  let done = false;
  for (let left = random.pick([0, 0, 3]); !done && left > 0; left--) {
    done = await attempt(world, waiting, random.between(0, 100));
    if (!done) since.push(await world.runStatement());
  }
  done ||= await attempt(world, waiting, WAIT_LIMIT_MS);
  abort.abort();
  world.note(done ? "wait returns" : "wait is given up");
  if (
    !done ||
    world.blindSpots.needsComparison ||
    clock.now() < world.toTarget.unsettledUntil ||
    (await waiting).blocked > 0
  )
    return;
  const wrong = (await judge(world)).wrong.filter(({ entity }) => {
    if (since.length === 0) return true;
    // Hive changes constraints and materialized views along with other tables.
    if (entity.kind === "constraint" || entity.value.materialization) return false;
    const db = world.rule.mapping.sourceDatabase(entity.db);
    return !since.some((each) => each.includes(`database ${db}`) || each.includes(`${db}.${entity.object}`));
  });
  if (wrong.length > 0) guard.fail(`wait returned with nothing blocked, and yet:${listed(wrong)}`);
}

/** The operator knows of the restore and asks for a resync, as the runbook says. */
async function restoreSource(world: World, backup: Backup): Promise<void> {
  world.note("the source is restored from its backup");
  world.guard.expectsAnyDrop = true;
  world.toSource.restartServer(world.random.between(0, 2_000));
  const before = [...world.source.hive.databases.keys()];
  world.source.restore(backup);
  world.guard.sourceLost(before.filter((db) => !world.source.hive.databases.has(db)));
  for (let left = world.random.between(0, 5); left > 0; left--) await world.runStatement();
  await world.clock.advance(world.random.between(0, 3_000));
  for (let done = false; !done; await world.clock.advance(500)) {
    world.note("resync");
    done = await attempt(world, world.process.runner.resync(NO_ABORT), WAIT_LIMIT_MS);
    world.guard.assertClean();
  }
}

function noted(weight: number, text: string, run: Incident["run"]): Incident {
  return {
    weight,
    run(world) {
      world.note(text);
      return run(world);
    },
  };
}

/** For one run: each incident is either off, rare or frequent. */
export function drawIncidents({ random }: World): Incident[] {
  const outageMs = () => random.between(0, LONGEST_OUTAGE_MS);
  let backup: Backup | undefined;
  const all: Incident[] = [
    noted(1, "kill -9", ({ process }) => process.life.kill()),
    noted(1, "the source restarts", ({ toSource }) => toSource.restartServer(outageMs())),
    noted(1, "the target restarts", ({ toTarget }) => toTarget.restartServer(outageMs())),
    noted(1, "the stores go down", ({ toStores }) => toStores.goDown(outageMs())),
    noted(2, "the log expires", async ({ source }) =>
      source.expireLog((await source.currentEventId()) - random.pick([0, 0, 2])),
    ),
    noted(1, "the rule is stopped for a while", async (world) => {
      const { runner, life } = world.process;
      const stopped = await attempt(world, runner.stop(), WAIT_LIMIT_MS);
      if (!stopped && life.alive) world.guard.fail("the rule does not stop");
      for (let left = random.between(0, 5); left > 0; left--) await world.runStatement();
      if (life.alive) runner.start();
    }),
    noted(1, "the target forgets or learns the mapped nameservice", ({ target }) => {
      target.nameservices = target.nameservices ? undefined : [];
    }),
    noted(0.5, "resync", ({ process }) => void process.runner.resync(NO_ABORT).catch(() => {})),
    noted(0.5, "retry", ({ process }) => process.runner.retry()),
    { weight: 2, run: checkWait },
    { weight: 1, run: createForeignObject },
    {
      weight: 0.5,
      async run(world) {
        if (backup) await restoreSource(world, backup);
        backup = backup ? undefined : world.source.backUp();
      },
    },
  ];
  return all.map((each) => ({ ...each, weight: each.weight * random.pick([0, 0, 0.5, 2]) }));
}
