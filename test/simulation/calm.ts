/** What must hold once the faults have stopped. */

import type { Problem } from "../../src/model/status.ts";
import { isAbout, objectLabel, objectName } from "./judges/dump.ts";
import { GREEN, type JudgedRule } from "./judges/judged-rule.ts";
import { LIMITS } from "./judges/limits.ts";
import { checkReplay } from "./judges/replay.ts";
import { listed } from "./judges/scope.ts";
import { truthsOfTransactions } from "./judges/write-ids.ts";
import type { World } from "./world.ts";

/** Several times the longest outage, takeover, backoff, retry and refresh, and twice the last look at a lost write. */
const CONVERGENCE_BOUND_MS = 240_000;
/** Longer than the deadline of a call that hangs. */
const LONGEST_OUTAGE_MS = 900_000;
/** These would make objects that are foreign, which a repair leaves alone. */
const CREATING = [
  "createTable",
  "recreateTable",
  "renameTable",
  "swapTables",
  "alterFunction",
  "dropFunction",
  "dropDatabase",
];

async function judge(world: World, rule: JudgedRule) {
  const problems = await world.operator.problems(rule);
  // Only the source's metastore can prove that an empty folder is in its place, and it does not for what it hides.
  const blocked = problems.filter(
    (each) => each.severity === "blocked" || (each.cause === "files_unchecked" && rule.limits.explains(each)),
  );
  return {
    problems,
    blocked,
    ...rule.judge(
      undefined,
      blocked.map(({ name }) => name),
    ),
  };
}

const reasonsOf = (blocked: readonly Problem[]): string =>
  blocked.map(({ name, reason }) => `\n  blocked: ${name}: ${reason}`).join("");

/** Why the rule cannot be said to have converged. Empty if it has. */
async function shortfall(world: World, rule: JudgedRule): Promise<string> {
  const { health, pending } = await world.operator.status(rule);
  const { problems, blocked, wrong, allowed } = await judge(world, rule);
  const silent = allowed.filter(
    ({ limit, entity }) =>
      LIMITS[limit].listed &&
      !problems.some(({ name }) =>
        [entity, rule.scope.onSource(entity)].some((each) => isAbout(name, objectName(each))),
      ),
  );
  const hasReason =
    allowed.length > 0 ||
    // No comparison can show what the source hides to be equal.
    (health.state === "differs" && world.source.hidden.size > 0) ||
    (health.state === "differs" && world.access?.explains(problems)) ||
    (blocked.length > 0 && blocked.every((each) => rule.limits.explains(each)));
  const deferred = problems.filter(({ severity }) => severity === "deferred");
  const waitsInVain = deferred.length > 0 && deferred.every((each) => blocked.includes(each));
  const restingStates = ["blocked", "differs", ...(waitsInVain ? ["catching_up"] : [])];
  const isAtRest =
    GREEN.includes(health.state) || (hasReason && pending === 0 && restingStates.includes(health.state));
  if (isAtRest && wrong.length + silent.length === 0) {
    for (const { limit } of allowed) world.met.add(`limit: ${limit}`);
    return "";
  }
  return (
    `${listed(wrong)}${listed(silent, "not listed as a problem: ")}\n  health is ${health.state}, with ${pending} pending: ${health.reason}` +
    reasonsOf(blocked)
  );
}

/** Nobody asks the rule for anything here, so that no comparison can make up for what it missed. */
async function converge(world: World, rule: JudgedRule, when: string): Promise<void> {
  const { clock, toTarget } = world;
  const deadline = clock.now() + CONVERGENCE_BOUND_MS;
  for (let pauseMs = 500; ; pauseMs = Math.min(2 * pauseMs, 4_000)) {
    await world.advance(pauseMs);
    const text = toTarget.writesOnTheirWay.size > 0 ? "\n  it still writes" : await shortfall(world, rule);
    if (!text) break;
    if (clock.now() > deadline) world.fail(`${rule.name}: no convergence ${when}:${text}`);
  }
}

/** Each limit that the docs give a cure for must end with that cure. */
async function cure(world: World, rule: JudgedRule): Promise<void> {
  for (const cure of ["overwrite", "repair"] as const) {
    const isNeeded = rule.judge().allowed.some(({ limit }) => LIMITS[limit].cure === cure);
    if (isNeeded && cure === "overwrite") {
      rule.options.add("-overwrite").add("-prune");
      await world.operator.edit(rule);
      await converge(world, rule, "after an edit");
    }
    // A transaction that was opened late shows in no dump.
    if (isNeeded || (cure === "repair" && rule.limits.writtenUnwatched.size > 0)) await repair(world, rule);
    rule.limits.end(cure);
    if (isNeeded) await converge(world, rule, `after the cure, ${cure}`);
  }
  for (const { limit, entity } of rule.judge().allowed) {
    const holder = LIMITS[limit].cure === "drop" && rule.limits.holderOfHiddenNamesake(entity);
    if (!holder) continue;
    world.note(`the operator drops the hidden ${entity.part}`);
    await world.target.dropConstraint(holder, entity.part);
    world.targetMayHaveChanged();
    await converge(world, rule, "after the cure, drop");
  }
}

async function repair(world: World, rule: JudgedRule) {
  const wasChanged = rule.targetChanged;
  rule.targetChanged = true;
  const comparison = await world.operator.compare(rule, true);
  // Another replica shows the status of a second ago.
  await world.advance(2_000);
  rule.targetChanged = wasChanged;
  return comparison;
}

/** Where the metastores are equal, the product's own comparison reports nothing, and a new snapshot writes nothing. */
async function checkAtRest(world: World, rule: JudgedRule): Promise<void> {
  const unequal = (await judge(world, rule)).allowed.map(({ entity }) => entity);
  const wasTrue = truthsOfTransactions(world);
  const { differences } = await world.operator.compare(rule, false);
  const isTrue = truthsOfTransactions(world);
  const invented = differences
    .filter((each) => !wasTrue(each) && !isTrue(each))
    .find(({ name }) => !unequal.some((each) => isAbout(name, objectName(each))));
  if (invented) world.fail(`verify reports ${JSON.stringify(invented)}`);
  const before = world.written.length;
  await world.operator.resync(rule);
  await world.operator.wait(rule);
  await converge(world, rule, "after a resync");
  const needless = world.written
    .slice(before)
    .find(({ db, label }) => world.ruleFor(db) === rule && !unequal.map(objectLabel).includes(label));
  if (needless) world.fail(`a resync wrote to the ${needless.label}, which was equal`);
}

async function driftAndRepair(world: World, rule: JudgedRule): Promise<void> {
  const { scenario, random } = world;
  const { scope } = rule;
  const [first = ""] = rule.scenario.databases;
  const never = ["alterDatabase", ...(rule.may("-prune") && rule.may("-overwrite") ? [] : CREATING)];
  const generator = world.generatorOn(world.target, {
    databases: rule.scenario.databases
      .filter((db) => scope.selects(db, ""))
      .map((db) => scope.targetDatabase(db)),
    tables: scenario.tables.filter((name) => scope.selects(first, name)),
    functions: ["f1"],
    emphasis: Object.fromEntries(never.map((kind) => [kind, 0])),
    constraints: [`${first}_c1`, `${first}_drift`],
  });
  world.targetWasChanged = true;
  rule.targetChanged = true;
  const statements = await generator.run(random.between(1, 6));
  for (const statement of statements) world.note(`drift: ${statement}`);
  world.targetMayHaveChanged();
  world.strangers.acceptChanges();
  world.writeIds.acceptChanges();
  const { wrong } = await judge(world, rule);
  const before = world.written.length;
  const { equal } = await repair(world, rule);
  if (equal && wrong.length > 0 && world.written.length === before)
    world.fail(`verify misses:${listed(wrong)}`);
  // Hive hides a foreign key whose parent has lost its key, so it shows only once that is mended.
  if (statements.some((each) => each.includes("foreignKey"))) {
    world.met.add("limit: a foreign key that the target hides");
    await repair(world, rule);
  }
  rule.targetChanged = false;
  await converge(world, rule, "after a repair");
}

/** With no fault, one `wait` is enough. What it leaves blocked until a retry, the rule's own work has been in the way of. */
async function burstAndWait(world: World): Promise<void> {
  const { random, scenario, operator } = world;
  world.note("a burst of statements begins");
  for (let left = random.pick([5, 15, 30]); left > 0; left--) {
    await world.runStatement();
    if (random.chance(0.3)) await world.advance(random.between(0, scenario.pauseMs));
  }
  for (const rule of world.rules) {
    await operator.insist("a wait", (controls) =>
      controls.waitForRule(rule.id, 30_000, new AbortController().signal),
    );
    const { wrong, blocked } = await judge(world, rule);
    if (wrong.length > 0)
      world.fail(`${rule.name}: with no fault, a wait left:${listed(wrong)}${reasonsOf(blocked)}`);
  }
}

export async function calm(world: World): Promise<void> {
  const { rules, random, toSource, toTarget } = world;
  const convergeAll = async (when: string) => {
    for (const rule of rules) await converge(world, rule, when);
  };
  world.note("the faults stop");
  world.faultsOn = false;
  world.target.nameservices = undefined;
  if (!world.scenario.waitsForDeadlines) world.cutHungCalls();
  if (
    !(await world.runUntil(
      () => Math.min(world.calmMs(), toSource.calmMs, toTarget.calmMs) > 0,
      LONGEST_OUTAGE_MS,
    ))
  )
    world.fail("the processes do not come back");
  for (const rule of rules) rule.takeEdit();
  await world.access?.revokeLeftovers();
  await convergeAll("after the faults stopped");
  // Until it is retried, what was blocked still meets its limit, and would pass for being at rest.
  const retried = () => world.advance(world.scenario.tuning.longestRetryMs);
  if (world.disguises.showAll()) {
    await retried();
    await convergeAll("after the source showed all its names");
  }
  if (await world.strangers.leave()) {
    await retried();
    await convergeAll("after the strangers left");
  }
  for (const rule of rules) {
    await cure(world, rule);
    await checkReplay(world, rule);
  }
  await world.access?.converge();
  if (random.chance(0.3)) await checkAtRest(world, random.pick(rules));
  if (random.chance(0.2)) await driftAndRepair(world, random.pick(rules));
  else await burstAndWait(world);
}
