import { describe, expect, it, vi } from "vitest";
import { aFunction } from "../../support/builders.ts";
import { newScene } from "./scene.ts";

const DATABASES = ["a", "b", "c"];

/** Rules that were started at different times. */
async function idleRules() {
  const scene = await newScene(...DATABASES);
  const runners = [];
  for (const [index, db] of DATABASES.entries()) {
    await scene.source.createFunction(aFunction(db, "f"));
    runners.push(await scene.follow(`${db}.*`, "", { id: index + 1 }));
    await scene.clock.advance(7_000);
  }
  const alterUnlogged = (db: string, className: string) =>
    scene.source.alterFunction(aFunction(db, "f", { className }));
  const classOnTarget = async (db: string) => (await scene.target.getFunction(db, "f"))?.className;
  return { ...scene, runners, alterUnlogged, classOnTarget };
}

describe("idle rules on one source", () => {
  it("list its databases and functions once a minute for all", async () => {
    const { source, clock } = await idleRules();
    const lists = [vi.spyOn(source, "listDatabases"), vi.spyOn(source, "listFunctions")];
    await clock.advance(180_000);
    for (const list of lists) expect(list).toHaveBeenCalledTimes(3);
  });

  it("each find a change that Hive does not log within a minute", async () => {
    const { clock, alterUnlogged, classOnTarget } = await idleRules();
    for (const className of ["Second", "Third"]) {
      for (const db of DATABASES) await alterUnlogged(db, className);
      await clock.advance(60_100);
      for (const db of DATABASES) expect(await classOnTarget(db)).toBe(className);
    }
  });

  it("do not answer a wait from a list that another has just made", async () => {
    const { runners, wait, alterUnlogged, classOnTarget } = await idleRules();
    await wait(runners[0]!);
    await alterUnlogged("b", "Second");
    await wait(runners[1]!);
    expect(await classOnTarget("b")).toBe("Second");
  });
});
