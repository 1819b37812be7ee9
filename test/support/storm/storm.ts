/** The simulation's storm on real Hive 4.2 metastores and the real service. A seed repeats the steps, not the timing. */
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { DdlGenerator, ON_REAL_HIVE } from "../ddl/generator.ts";
import { isImpossible, isKeptDescription } from "../ddl/impossible.ts";
import { Random } from "../ddl/random.ts";
import { compareDumps, dumpBothSides, type Expectation } from "../equality.ts";
import { createUserDdl } from "../hive-ddl.ts";
import type { TestMetastore } from "../hms/metastore.ts";
import { eventually, type ServeProcess, startServe } from "../service.ts";
import { startTcpProxy, type TcpProxy } from "../tcp-proxy.ts";
import { Markers } from "./markers.ts";

const STATEMENTS_BEFORE_START = 25;
/** Beyond the product's second look at a call that got no answer. */
const CONVERGENCE_BOUND_MS = 150_000;
const WRITES = [
  "create_table",
  "alter_table",
  "drop_table",
  "add_partitions",
  "alter_partitions",
  "set_aggr_stats",
  "_key",
];
const READS = ["get_next_notification", "get_partitions", "get_table_objects"];

export interface StormOptions {
  readonly seed: number;
  /** Named adh1 and adh2. The target is killed and started again. */
  readonly source: TestMetastore;
  readonly target: TestMetastore;
  /** A round is this many statements, with one kill of the service and one of the target among them. */
  readonly statementsPerRound: number;
  /** Asked after each round, once the two sides have become equal. */
  another(): boolean;
  say(text: string): void;
}

class Storm {
  readonly counts = { rounds: 0, statements: 0, lostReplies: 0, files: 0 };
  private readonly options: StormOptions;
  private readonly random: Random;
  private readonly prefix = `storm_${Date.now().toString(36)}`;
  private readonly databases = [`${this.prefix}_a`, `${this.prefix}_b`];
  private readonly ddl;
  private readonly generator;
  private readonly sourceFiles;
  private readonly targetFiles;
  private proxies: { source: TcpProxy; target: TcpProxy } | undefined;
  private service: ServeProcess | undefined;
  private ruleId = 0;
  private repairedInRound = false;

  constructor(options: StormOptions) {
    const { seed, source, target } = options;
    this.options = options;
    this.random = new Random(seed);
    this.ddl = createUserDdl(source.uri);
    this.generator = new DdlGenerator({
      seed,
      metastore: source.client,
      ddl: this.ddl,
      databases: this.databases,
      storage: `hdfs://adh1/${this.prefix}`,
      emphasis: ON_REAL_HIVE,
    });
    this.sourceFiles = new Markers(join(source.storageFolder, this.prefix));
    this.targetFiles = new Markers(join(target.storageFolder, this.prefix));
  }

  async start(): Promise<void> {
    const { source, target } = this.options;
    this.proxies = { source: await startTcpProxy(source), target: await startTcpProxy(target) };
    const starting = startServe(["--source", this.proxies.source.uri]);
    for (let i = 0; i < STATEMENTS_BEFORE_START; i++) await this.statement();
    this.service = await starting;
    this.ruleId = await this.service.api.addAndStart(
      `hms : name matches "${this.prefix}_*" and not name matches "*.tmp_*" | hms-sync -dest ${this.proxies.target.uri}` +
        ' -nameservice_rename "adh1 adh2" -verify_every off',
    );
  }

  /** The statements themselves move and delete files on the source, so its files are checked between them. */
  private async statement(): Promise<void> {
    this.checkFiles();
    this.options.say(await this.generator.step());
    this.counts.statements++;
    this.sourceFiles.plant();
  }

  private checkFiles(): void {
    const missing = [...this.sourceFiles.missing(), ...this.targetFiles.missing()];
    if (missing.length > 0) throw new Error(`Files were deleted or moved:\n${missing.join("\n")}`);
    this.targetFiles.plant();
    this.counts.files = this.sourceFiles.files.length + this.targetFiles.files.length;
  }

  private disturbNetwork(): void {
    const side = this.random.pick(["source", "target", "target"] as const);
    const proxy = this.proxies![side];
    const method = this.random.pick(side === "source" ? READS : WRITES);
    const cuts = this.random.chance(0.3);
    this.options.say(
      cuts ? `* the connections to the ${side} are cut` : `* the ${side}'s next reply to ${method} is lost`,
    );
    if (cuts) proxy.cut();
    else void proxy.loseReplyTo(method).then(() => this.counts.lostReplies++);
  }

  private async killService(): Promise<void> {
    this.options.say("* kill -9 of the service");
    await this.service!.kill("SIGKILL");
    for (let left = this.random.between(0, 5); left > 0; left--) await this.statement();
    this.service = await this.service!.restart();
  }

  private async restartTarget(): Promise<void> {
    this.options.say("* kill -9 of the target");
    await this.options.target.stop();
    for (let left = this.random.between(1, 8); left > 0; left--) await this.statement();
    await this.options.target.start();
  }

  async round(): Promise<void> {
    const { statementsPerRound } = this.options;
    const [killAt, restartAt] = [1, 2].map(() => this.random.between(1, statementsPerRound));
    for (let step = 1; step <= statementsPerRound; step++) {
      await this.statement();
      if (this.random.chance(0.12)) this.disturbNetwork();
      if (this.random.chance(0.5)) await sleep(this.random.between(0, 400));
      if (step === killAt) await this.killService();
      if (step === restartAt) await this.restartTarget();
    }
    this.options.say("* the faults stop");
    this.repairedInRound = false;
    for (const proxy of Object.values(this.proxies!)) await proxy.heal();
    await eventually(() => this.assertEqual(), { timeoutMs: CONVERGENCE_BOUND_MS, intervalMs: 1_000 });
    this.checkFiles();
    this.counts.rounds++;
  }

  /** `wait` asks for no comparison, so nothing can make up for a missed change. */
  private async assertEqual(): Promise<void> {
    const { source, target, say } = this.options;
    const { api } = this.service!;
    await api.wait(this.ruleId, 30_000);
    const expectation: Expectation = {
      databases: this.databases,
      objects: (_, name) => !name.startsWith("tmp_"),
      locations: { "hdfs://adh1": "hdfs://adh2" },
    };
    const { expected, found } = await dumpBothSides(source.client, target.client, expectation);
    const problems = (await api.problems(this.ruleId, { limit: 100 })).items;
    const wrong = compareDumps(expected, found).filter((mismatch) => {
      const { db, object } = mismatch.entity;
      const listed = problems.some(({ name }) => name.startsWith(object ? `${db}.${object}` : db));
      return !(listed && (isKeptDescription(mismatch) || isImpossible(mismatch.entity, expected)));
    });
    // A table that is dropped takes its constraints' namesakes along, and where it was unread only a repair finds that.
    if (
      wrong.length > 0 &&
      wrong.every(({ entity, problem }) => entity.kind === "constraint" && problem === "extra") &&
      !this.repairedInRound
    ) {
      this.repairedInRound = true;
      say("* a repair, for constraints that the source lost with no event");
      await api.startComparison(this.ruleId, { repair: true });
    }
    const blocked = problems
      .filter((each) => each.severity === "blocked")
      .map((each) => `blocked: ${each.name}: ${each.reason}`);
    if (wrong.length > 0)
      throw new Error(["The metastores differ:", ...wrong.map((each) => each.text), ...blocked].join("\n"));
    say(`* equal in ${expected.size} entities`);
  }

  async close(): Promise<void> {
    this.ddl.close();
    await this.service?.kill();
    for (const proxy of Object.values(this.proxies ?? {})) await proxy.close();
    await this.options.target.start();
  }
}

/** Rejects unless the metastores become equal after each round, with every file in its place. */
export async function runStorm(options: StormOptions) {
  const storm = new Storm(options);
  try {
    await storm.start();
    do await storm.round();
    while (options.another());
    return storm.counts;
  } finally {
    await storm.close();
  }
}
