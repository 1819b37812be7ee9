/** Transactional tables on the source, their writers, and what both metastores do to transactions by themselves. */
import { Refusal } from "../../src/hive/metastore.ts";
import { aPartition, aPartitionedTable, aTable } from "../support/builders.ts";
import { Random } from "../support/ddl/random.ts";
import type { UserWrites } from "../support/memory/user-writes.ts";
import { FIRST_SEED_WITH_FILES } from "./files/files.ts";
import type { World } from "./world.ts";

const NAMES = ["acid1", "acid2"];
const TRANSACTIONAL = {
  tableType: "MANAGED_TABLE",
  parameters: { transactional: "true", transactional_properties: "insert_only" },
};
const NEVER = { plain: Number.POSITIVE_INFINITY, replicated: Number.POSITIVE_INFINITY };

export class Writers {
  /** The version of the source after which its transaction counter has last leapt. */
  skippedAfter = -1;
  /** Most seeds have no transactional table. */
  private readonly share: number;
  /** The simulated files have deltas only in a table's own folder. */
  private readonly isPartitioned: boolean;
  private readonly random: Random;
  private readonly open: ReturnType<UserWrites["begin"]>[] = [];
  private readonly world: World;

  constructor(world: World, seed: number) {
    this.world = world;
    this.random = new Random(~seed);
    this.share = this.random.pick([0, 0, 0, 0.4, 0.8]);
    this.isPartitioned = seed % 2 === 1 && seed < FIRST_SEED_WITH_FILES;
  }

  /** Perhaps does something in place of a statement, and says what. */
  async step(): Promise<string | undefined> {
    const { world, random } = this;
    if (!random.chance(this.share)) return undefined;
    if (random.chance(0.15)) this.keepTargetsHouse();
    world.met.add("transactions");
    return this.changeSource().catch((error) => {
      if (!(error instanceof Refusal)) throw error;
      return `refused: ${error.message}`;
    });
  }

  /** A time-out is shortened to nothing now and then. */
  private keepTargetsHouse(): void {
    const { world, random } = this;
    const timeouts = world.faultsOn && random.chance(0.3) ? { plain: 0, replicated: 0 } : NEVER;
    world.note(`the target keeps house${timeouts === NEVER ? "" : ", and all its transactions time out"}`);
    if (world.target.writes.cleanAborts().length > 0)
      world.fail("the target's Cleaner deletes an aborted write's files");
    world.target.writes.keepHouse(timeouts);
    world.targetMayHaveChanged();
    world.writeIds.check("the target's housekeeping");
  }

  private async changeSource(): Promise<string | undefined> {
    const { random, world } = this;
    const { source } = world;
    const { writes, hive } = source;
    const db = random.pick(world.scenario.rules).databases[0]!;
    if (!hive.databases.has(db)) return undefined;
    const [name, other] = random.chance(0.7) ? NAMES : NAMES.toReversed();
    const label = `${db}.${name}`;
    const table = hive.tables.get(label)?.table;
    if (!table) {
      const build = this.isPartitioned ? aPartitionedTable : aTable;
      await source.createTable(
        build(db, name!, { ...TRANSACTIONAL, location: `${hive.warehouse}/${label}.${world.changes}` }),
      );
      return `create ${label}`;
    }
    if (!table.parameters.transactional) return undefined;
    const endOne = () => {
      const [write] = this.open.splice(random.between(0, this.open.length - 1), 1);
      // A restore of the source may have taken it back.
      if (!write || !hive.transactions.live.get(write.transaction)?.isOpen) return "nothing ends";
      const end = random.pick(["commit", "commit", "abort"] as const);
      write[end]();
      return `${end} transaction ${write.transaction}, with the id ${write.writeId}`;
    };
    const write = () => {
      const letters = random.pick(["c", "c", "a", "o", "o", "oc", "ac", "ccccc"]);
      const played = writes.play(table, letters);
      this.open.push(...played.filter((_, index) => letters[index] === "o"));
      return `${label} gets ${letters} from the id ${played[0]!.writeId}`;
    };
    const forget = () => {
      writes.cleanAborts(table);
      writes.keepHouse(NEVER);
      return `the Cleaner forgets the aborts of ${label}`;
    };
    const compact = () => {
      const skipped = random.pick([0, 70_000]);
      writes.skipTransactions(skipped);
      if (skipped > 0) this.skippedAfter = world.history.latest;
      return `transaction ${writes.compact(table)} compacts ${label}`;
    };
    const drop = () => {
      writes.dropWithData(table);
      return `drop table ${label}`;
    };
    const rename = async () => {
      if (hive.tables.has(`${db}.${other}`)) return drop();
      await source.ddl.renameTable(table, { ...table, table: other! });
      return `rename ${label} to ${other}`;
    };
    const addPartition = async () => {
      const partition = aPartition(table, String(world.changes));
      await source.addPartitions(table, [partition]);
      return `${label} gets the partition ${partition.name}`;
    };
    const weights = [
      [8, write],
      [5, endOne],
      [2, forget],
      [1, compact],
      [1, drop],
      [1, rename],
      [table.partitionKeys.length > 0 ? 6 : 0, addPartition],
    ] as const;
    return random.weighted(weights.map(([weight, run]) => ({ weight, run }))).run();
  }
}
