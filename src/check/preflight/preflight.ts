/** The dry run of a rule that has never run, summed up by topic. It reads all that the rule selects, and writes nothing. */
import { blame } from "../../hive/faults.ts";
import type { Preflight } from "../../model/preflight.ts";
import { CAPABILITIES } from "../../plan/capabilities.ts";
import { type PlanOptions, planRule } from "../../verify/plan.ts";
import type { Observer } from "../../verify/sides.ts";
import { Findings } from "./findings.ts";
import { takeInventory } from "./inventory.ts";
import { topicOfProblem, withHeldDrops } from "./topics.ts";
import { ForeseenWrites } from "./writes.ts";

export type PreflightOptions = Pick<PlanOptions, "rule" | "source" | "target" | "signal" | "onProgress">;

export async function runPreflight(options: PreflightOptions): Promise<Preflight> {
  const { rule, source, target } = options;
  const can = {
    source: CAPABILITIES[(await blame("source", source.describe())).generation],
    target: CAPABILITIES[(await blame("target", target.describe())).generation],
  };
  const warehouse = can.target.holdsManagedLocation
    ? await blame("target", target.getWarehouse())
    : undefined;
  const findings = new Findings();
  const writes = new ForeseenWrites(can, warehouse, findings);
  const inventory = takeInventory(rule, can, findings);
  const observer: Observer = {
    ...inventory,
    database(database) {
      writes.managedLocation = database.copy?.managedLocationUri;
      return inventory.database(database);
    },
  };
  const { checked, warnings: ofDrops } = await planRule({
    ...options,
    // What waits for files meets the same target later.
    rule: { ...rule, awaitFilesMs: null },
    maxDifferences: 0,
    observer,
    onAdmission: (differing, admission) => writes.note(differing, admission),
    onEntityWarning(key, warning) {
      const topic = topicOfProblem(key, warning, false);
      findings.add(topic, key, topic.summary.includes(warning.reason) ? undefined : warning.reason);
    },
  });
  return { checked, findings: findings.list().map((each) => withHeldDrops(each, ofDrops)) };
}
