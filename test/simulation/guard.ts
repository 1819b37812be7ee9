import type { TableName } from "../../src/model/entities.ts";
import { qualified } from "../../src/model/names.ts";
import type { RuleStatus } from "../../src/model/status.ts";
import type { Call, Fate } from "./network.ts";
import type { World } from "./world.ts";

export class Violation extends Error {
  override readonly name = "Violation";
}

/** An object on the target that the rule did not put there. */
interface Foreign {
  readonly db: string;
  readonly read: () => unknown;
  readonly text: string;
}

/** The directories that a call may make. */
function created({ method, args }: Call): string[] {
  if (method === "createDatabase") return [args[0].name];
  if (method === "createTable") return [qualified(args[0])];
  return method === "addPartitions" ? args[1].map((each: any) => `${qualified(args[0])}/${each.name}`) : [];
}

/** What must hold at every moment, whatever fails. */
export class Guard {
  /** By label, such as `table d1.t1`, under the target's names. */
  readonly foreign = new Map<string, Foreign>();
  /** Whether the rule may have reason to drop any table at all. */
  expectsAnyDrop = false;
  private violation: Violation | undefined;
  private readonly removals: string[] = [];
  private readonly world: World;

  constructor(world: World) {
    this.world = world;
  }

  /** It does not throw, since the product would catch it. */
  fail(message: string): void {
    this.world.note(`VIOLATION ${message}`);
    this.violation ??= new Violation(message);
  }

  assertClean(): void {
    if (this.violation) throw this.violation;
  }

  sourceRan(statement: string): void {
    this.removals.push(...(statement.match(/(?<=(drop|rename) (table|database) )\S+?(?=[ ;]|$)/g) ?? []));
  }

  /** A restore removes the databases that its backup lacks. */
  sourceLost(databases: readonly string[]): void {
    this.removals.push(...databases);
  }

  private sourceRemoved({ db, table }: TableName): boolean {
    const sourceDb = this.world.rule.mapping.sourceDatabase(db);
    return this.removals.includes(`${sourceDb}`) || this.removals.includes(`${sourceDb}.${table}`);
  }

  checkStatus({ error }: RuleStatus): void {
    if (error?.code === "internal") this.fail(`an internal error: ${error.message}`);
  }

  /** The port has no call that deletes or moves a file. But of two overlapping creates, the loser does. */
  checkWrite(call: Call, inFlight: ReadonlyMap<Call, Fate>): void {
    const running = [...inFlight].flatMap(([each, fate]) => (fate === "veryLateWrite" ? [] : created(each)));
    const twice = created(call).find((name) => running.includes(name));
    if (twice) this.fail(`${twice} is created twice at once, and Hive may delete its directory`);
    if (call.method !== "dropTable" || this.expectsAnyDrop) return;
    const [table] = call.args;
    const excused =
      this.sourceRemoved(table) || this.world.target.hive.tables.get(qualified(table))?.table.materialization;
    if (!excused && !this.foreign.has(`table ${qualified(table)}`)) {
      this.fail(`${qualified(table)} is dropped, though the source never dropped or renamed it`);
    }
  }

  watchForeign(label: string, db: string, read: () => unknown): void {
    this.foreign.set(label, { db, read, text: JSON.stringify(read()) });
  }

  checkForeignObjects(): void {
    const { rule } = this.world;
    for (const [label, { db, read, text }] of this.foreign) {
      const now = JSON.stringify(read());
      if (now === text) continue;
      const sourceDb = rule.mapping.sourceDatabase(db) ?? "";
      const inScope = this.world.scenario.expectation.databases(sourceDb);
      const mayDrop = rule.prune || (rule.cascade && this.sourceRemoved({ db, table: "" }));
      const mayChange = rule.overwrite && !label.endsWith(".theirs");
      if (inScope && (mayChange || (now === undefined && mayDrop))) this.foreign.delete(label);
      else this.fail(`the foreign ${label} was ${now === undefined ? "dropped" : "changed"}`);
    }
  }
}
