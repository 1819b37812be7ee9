/** The judge is a dump of the source, taken at the moment itself. */
import { expect, it, vi } from "vitest";
import { NoAnswer } from "../../../src/hive/metastore.ts";
import { aDatabase } from "../../support/builders.ts";
import { DdlGenerator } from "../../support/ddl/generator.ts";
import { isImpossible } from "../../support/ddl/impossible.ts";
import { Random } from "../../support/ddl/random.ts";
import {
  compareDumps,
  type Dump,
  dumpMetastore,
  expectedDump,
  type Mismatch,
} from "../../support/equality.ts";
import { MAPPED, newScene, ruleWith, type Scene, SOURCE } from "./scene.ts";

const SEEDS = Number(process.env.HISTORY_SEEDS ?? 8);
const FIRST_SEED = Number(process.env.HISTORY_FIRST_SEED ?? 1);
const MOMENTS = 5;
const DATABASES = ["sales", "hr"];
/** Many, since a hidden foreign key takes its namesakes along, and only a repair finds that. */
const constraints = Array.from({ length: 1_000 }, (_, index) => `c${index}`);

/** The second gives two folders one name, and the third leaves some locations where the target's are. */
const MAPPINGS = [
  { text: '-nameservice_rename "adh1 adh2"', ...MAPPED },
  {
    text: '-location_map "hdfs://adh1/data hdfs://adh2/all" -location_map "hdfs://adh1/apps/hive/warehouse hdfs://adh2/all"',
    ...MAPPED,
    locations: {
      "hdfs://adh1/data": "hdfs://adh2/all",
      "hdfs://adh1/apps/hive/warehouse": "hdfs://adh2/all",
    },
  },
  {
    text: '-location_map "hdfs://adh1/apps/hive/warehouse hdfs://adh1/data" -db_rename "hr people"',
    ...MAPPED,
    locations: { "hdfs://adh1/apps/hive/warehouse": "hdfs://adh1/data" },
    renamedDatabases: { hr: "people" },
  },
];

const isAboutMetadata = ({ cause }: { cause: string }) => cause === "source_lost_columns";

const WRITES = [
  "createDatabase",
  "alterDatabase",
  "createTable",
  "alterTable",
  "dropTable",
  "addPartitions",
  "alterPartitions",
  "dropPartitions",
  "addConstraint",
] as const;
/** Past the rule's second look at a write without an answer. */
const SECOND_LOOK_MS = 100_000;

/** One write in eight gets no answer, and half of those land. */
function loseAnswers(metastore: Scene["target"], random: Random) {
  for (const method of WRITES) {
    const write = metastore[method].bind(metastore);
    vi.spyOn(metastore, method).mockImplementation(async (...args) => {
      if (!random.chance(1 / 8)) return write(...args);
      if (random.chance(1 / 2)) await write(...args).catch(() => {});
      throw new NoAnswer("the answer is lost", { sent: true });
    });
  }
}

it.each(Array.from({ length: SEEDS }, (_, index) => FIRST_SEED + index))(
  "restores each moment of the random history %i",
  async (seed) => {
    const scene = await newScene();
    const { source, clock } = scene;
    const random = new Random(seed);
    // Apart, so that the order of the rule's calls does not decide the history.
    const [losses, mishaps] = [new Random(seed + 1_000_000), new Random(seed + 2_000_000)];
    const generator = new DdlGenerator({
      seed,
      metastore: source,
      ddl: source.ddl,
      databases: DATABASES,
      constraints,
    });
    let mapping = random.pick(MAPPINGS);
    await source.createDatabase(aDatabase("kept"));
    await generator.run(random.pick([0, 40]));
    let options = "";
    await scene.start(ruleWith(options, mapping.text));
    loseAnswers(scene.target, losses);

    const moments: { at: string; dump: Dump }[] = [];
    for (let i = 0; i < MOMENTS; i++) {
      for (let steps = random.pick([3, 10, 30]); steps > 0; steps--) {
        await generator.step();
        await clock.advance(random.pick([0, 0, 20, 300]));
        if (mishaps.chance(1 / 40)) await scene.restart();
        if (mishaps.chance(1 / 40)) {
          const unrelated = `${options} -max_drops ${1_000 * (i + 1) + steps}`;
          await scene.call((service) => service.editRule(1, ruleWith(unrelated, mapping.text)));
        }
      }
      const upset = random.pick(["none", "none", "resync", "restart", "edit"]);
      if (upset === "resync") await scene.call((service) => service.resyncRule(1));
      if (upset === "restart") await scene.restart();
      if (upset === "edit") {
        mapping = random.pick(MAPPINGS);
        options = "-overwrite";
        await scene.call((service) => service.editRule(1, ruleWith(options, mapping.text)));
        await clock.advance(2_000);
      }
      await scene.wait();
      moments.push(await scene.moment());
    }
    await generator.run(20);
    await scene.wait();
    await clock.advance(SECOND_LOOK_MS);
    await scene.stop();

    for (const [index, { at, dump }] of moments.entries()) {
      // The source is emptied, so that the restore shows its own names and locations.
      const toSource = random.pick([true, false]);
      const dest = toSource ? source : scene.metastore(`fresh${index}`);
      if (toSource) {
        source.hive.tables.clear();
        source.hive.functions.clear();
        for (const db of [...DATABASES, "kept"]) source.hive.databases.delete(db);
      }
      const result = await scene.restore({ name: "*", at, dest: toSource ? SOURCE : dest.address });
      const expected = expectedDump(dump, toSource ? { translatesManagedTables: true } : mapping);
      const wrong = compareDumps(expected, await dumpMetastore(dest));
      // Hive keeps a few things that it refuses to create. Those may be missing, but not in silence.
      const named = [...result.problems.items, ...result.warnings.items.filter(isAboutMetadata)];
      const isExcused = ({ problem, entity }: Mismatch) =>
        problem === "missing" &&
        isImpossible(entity, expected) &&
        named.some(({ name }) => name.startsWith(`${entity.db}.${entity.object}`));
      expect(result.state, result.error ?? "").toBe("done");
      // Nothing was unread at these moments, and only the database that every metastore has is in the way.
      expect(result.steps.filter(({ action, name }) => action === "leave" && name !== "default")).toEqual([]);
      expect(
        wrong.filter((each) => !isExcused(each)).map(({ text }) => text),
        at,
      ).toEqual([]);
    }
  },
  60_000,
);
