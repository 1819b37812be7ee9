/** Several `serve` processes on one PostgreSQL, between real metastores. */
import { randomBytes } from "node:crypto";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { aDatabase, aTable } from "../support/builders.ts";
import { DdlGenerator, ON_REAL_HIVE } from "../support/ddl/generator.ts";
import { isImpossible } from "../support/ddl/impossible.ts";
import { compareDumps, dumpBothSides } from "../support/equality.ts";
import { type StandIn, startEventStore, startStandIn } from "../support/esdb/stand-in.ts";
import { createUserDdl } from "../support/hive-ddl.ts";
import { lacks, sharedMetastore, type TestMetastore } from "../support/hms/metastore.ts";
import { sharedPostgres, startPostgres, type TestPostgres } from "../support/hms/postgres.ts";
import { cleanUpServices, eventually, runCli, type ServeProcess, startServe } from "../support/service.ts";
import { startTcpProxy, type TcpProxy } from "../support/tcp-proxy.ts";

const TAKEOVER_MS = 15_000;
const PASSWORD = "s3cret-of-the-stores";

let source: TestMetastore;
let target: TestMetastore;

const newName = () => `replicas_${randomBytes(4).toString("hex")}`;
const ruleFor = (pattern: string, dest: string) =>
  `hms : name matches "${pattern}" | hms-sync -dest ${dest} -nameservice_rename "adh1 adh2" -verify_every off`;

async function runs(replica: ServeProcess, id: number, asked = replica): Promise<boolean> {
  return (await asked.api.rule(id)).replica?.endsWith(`:${replica.pid}`) ?? false;
}

/** The replica that runs the rule, and the other one. */
function rolesIn(pair: readonly ServeProcess[], id: number): Promise<[ServeProcess, ServeProcess]> {
  const [a, b] = pair as [ServeProcess, ServeProcess];
  return eventually(async () => ((await runs(a, id)) ? [a, b] : (await runs(b, id)) && [b, a]));
}

const takeover = (heir: ServeProcess, id: number) =>
  eventually(() => runs(heir, id), { timeoutMs: TAKEOVER_MS });

/** Leaves out what no call can give a target, such as a foreign key whose parent's key has changed. */
async function differencesIn(databases: string[]): Promise<string[]> {
  const expectation = { databases, locations: { "hdfs://adh1": "hdfs://adh2" } };
  const { expected, found } = await dumpBothSides(source.client, target.client, expectation);
  expect(expected.size).toBeGreaterThan(0);
  return compareDumps(expected, found)
    .filter(({ entity }) => !isImpossible(entity, expected))
    .map((each) => each.text);
}

describe.skipIf(lacks("metastore"))("replicas", () => {
  beforeAll(async () => {
    [source, target] = await Promise.all([sharedMetastore("adh1"), sharedMetastore("adh2")]);
  });
  afterAll(() => Promise.all([cleanUpServices(), source.disconnect(), target.disconnect()]));

  it.concurrent.for([
    { streams: "PostgreSQL", seed: 41 },
    { streams: "EventStoreDB", seed: 42 },
  ])(
    "end equal after random DDL, killed and frozen in turn, with streams in $streams",
    async ({ streams, seed }, { onTestFinished, onTestFailed }) => {
      const prefix = newName();
      const databases = [`${prefix}_a`, `${prefix}_b`];
      const ddl = createUserDdl(source.uri);
      const storage = `hdfs://adh1/${prefix}`;
      const metastore = source.client;
      const generator = new DdlGenerator({
        seed,
        metastore,
        ddl,
        databases,
        storage,
        emphasis: ON_REAL_HIVE,
      });
      const store = streams === "EventStoreDB" ? await startEventStore() : undefined;
      const args = ["--source", source.uri, "--database", await (await sharedPostgres()).createDatabase()];
      if (store) args.push("--event-store", store.url);
      const [steps, ...replicas] = await Promise.all([generator.run(20), startServe(args), startServe(args)]);
      onTestFailed(() => console.log([...steps, ...replicas.map((each) => each.logs())].join("\n")));
      onTestFinished(async () => {
        ddl.close();
        await Promise.all([...replicas.map((each) => each.kill()), store?.stop()]);
      });

      /** Statements come in a burst before the signal, so that it meets work under way, and go on after it. */
      async function interrupt(owner: ServeProcess, signal: NodeJS.Signals, heir: ServeProcess) {
        steps.push(...(await generator.run(15)), `* ${signal}`);
        await owner.kill(signal);
        const [meanwhile] = await Promise.all([generator.run(15), takeover(heir, id)]);
        steps.push(...meanwhile, "* taken over");
      }

      const id = await replicas[0].api.addAndStart(ruleFor(`${prefix}_*`, target.uri));
      await replicas[1].api.wait(id);
      const [first, second] = await rolesIn(replicas, id);
      await interrupt(first, "SIGKILL", second);
      const third = await first.restart();
      replicas.push(third);
      await interrupt(second, "SIGSTOP", third);
      await second.kill("SIGCONT");
      steps.push(...(await generator.run(15)));

      expect(await second.api.wait(id)).toMatchObject({ snapshots: 1, error: null });
      const { items: problems } = await second.api.problems(id);
      expect(await differencesIn(databases), JSON.stringify(problems)).toEqual([]);
      expect(await runs(third, id, second)).toBe(true);
    },
  );

  describe("two, with four rules", () => {
    const databases = [1, 2, 3, 4].map(newName);
    const ids: number[] = [];
    const replicas: ServeProcess[] = [];
    /** Each replica's own way to PostgreSQL. */
    const links: TcpProxy[] = [];
    let postgres: TestPostgres;
    let store: StandIn;
    let toTarget: TcpProxy;
    let onTargetRequest = (_: Buffer) => {};

    const withPassword = (url: string) => url.replace(/\/\/(test@)?/, `//test:${PASSWORD}@`);
    const readiness = async ({ api }: ServeProcess) => {
      const { status, body } = await api.request("GET", "/readyz");
      return { status, down: body.stores.filter((each: any) => !each.ok).map((each: any) => each.name) };
    };

    async function expectSpread() {
      for (const replica of replicas) {
        await expect
          .poll(async () => (await Promise.all(ids.map((id) => runs(replica, id)))).filter(Boolean))
          .toHaveLength(2);
      }
    }

    async function expectAllEqual() {
      for (const replica of replicas)
        await expect.poll(() => readiness(replica)).toEqual({ status: 200, down: [] });
      await expectSpread();
      for (const status of await Promise.all(ids.map((id) => replicas[0]!.api.wait(id))))
        expect(status).toMatchObject({ snapshots: 1, blocked: 0 });
      expect(await differencesIn(databases)).toEqual([]);
    }

    beforeAll(async () => {
      [postgres, store] = await Promise.all([startPostgres(), startStandIn()]);
      toTarget = await startTcpProxy(target, { onRequest: (chunk) => onTargetRequest(chunk) });
      links.push(await startTcpProxy(postgres), await startTcpProxy(postgres));
      const start = ({ port }: TcpProxy) =>
        startServe(["--source", source.uri, "--log-level", "debug"], {
          env: {
            HMS_REPLICATOR_DATABASE: withPassword(postgres.url.replace(`:${postgres.port}`, `:${port}`)),
            HMS_REPLICATOR_EVENT_STORE: withPassword(store.url),
          },
        });
      replicas.push(...(await Promise.all(links.map(start))));
      for (const db of databases) {
        await source.client.createDatabase(aDatabase(db));
        ids.push(await replicas[0]!.api.addAndStart(ruleFor(`${db}.*`, toTarget.uri)));
      }
    });

    afterAll(async () => {
      await Promise.all(replicas.map((each) => each.kill()));
      await Promise.all([
        ...[toTarget, ...links].map((each) => each.close()),
        store.stop(),
        postgres.remove(),
      ]);
    });

    it("run two each, and report each rule's metrics once", async () => {
      await expectAllEqual();
      const texts = await Promise.all(replicas.map(({ api }) => api.metrics()));
      const reported = [...texts.join("\n").matchAll(/^hms_replicator_pending\{rule="(\d+)"/gm)];
      expect(reported.map(([, id]) => Number(id)).sort()).toEqual(ids);
    });

    it("answer for a rule that the other runs", async () => {
      const [id, db] = [ids[0]!, databases[0]!];
      const [, { api }] = await rolesIn(replicas, id);
      await source.client.createTable(aTable(db, "asked"));
      expect(await api.wait(id)).toMatchObject({ blocked: 0 });
      expect(await target.client.listTables(db)).toEqual(["asked"]);
      expect((await api.events(id, { types: "TableCreated" })).items).toHaveLength(1);
      expect((await api.actions({ ruleId: id })).total).toBe(2);
      expect((await api.call("GET", `/rules/${id}/machine`)).active).toContain("rule.running");
      await api.startComparison(id);
      await expect.poll(() => api.comparison(id)).toMatchObject({ state: "done", equal: true });
      await api.stop(id);
      expect(await api.rule(id)).toMatchObject({ replica: null, status: { phase: "stopped" } });
      await api.start(id);
      await expectAllEqual();
    });

    /**
     * Strikes when the owner has decided to create a table, and is setting up the connection for it. The table
     * is gone from the source by the time that the owner is back, so any such create is a stale one.
     */
    async function expectFencing(table: string, fault: (owner: ServeProcess) => () => Promise<unknown>) {
      const [id, db] = [ids[1]!, databases[1]!];
      const [owner, heir] = await rolesIn(replicas, id);
      toTarget.cut();
      const struck = new Promise<() => Promise<unknown>>((resolve) => {
        onTargetRequest = (chunk) => {
          if (!chunk.includes("setMetaConf")) return;
          onTargetRequest = () => {};
          resolve(fault(owner));
        };
      });
      await source.client.createTable(aTable(db, table));
      const comeBack = await struck;
      const meanwhile = `also_${table}`;
      let creates = 0;
      onTargetRequest = (chunk) => {
        if (chunk.includes("create_table") && chunk.includes(meanwhile)) creates++;
      };
      await source.client.createTable(aTable(db, meanwhile));
      await source.client.dropTable({ db, table });
      await takeover(heir, id);
      await heir.api.wait(id);
      expect(creates).toBe(1);

      const logged = owner.logs().length;
      const staleCalls: string[] = [];
      onTargetRequest = (chunk) => staleCalls.push(...(/create_table\w*/.exec(chunk.toString()) ?? []));
      await comeBack();
      await eventually(() => owner.logs().slice(logged).includes("another replica has taken the rule over"));
      await expectAllEqual();
      expect(staleCalls).toEqual([]);
    }

    it("fence out one that is cut off from PostgreSQL", () =>
      expectFencing("while_cut_off", (owner) => {
        const link = links[replicas.indexOf(owner)]!;
        void link.refuse();
        return async () => {
          expect(await readiness(owner)).toEqual({ status: 503, down: ["database"] });
          await link.heal();
        };
      }));

    it.each([
      ["database", () => postgres],
      ["event store", () => store],
    ])("wait in the error state while the %s is down, and lose nothing", async (name, server) => {
      const table = name.replace(" ", "_");
      await server().stop();
      // The other rules have nothing to do, and must notice all the same.
      await source.client.createTable(aTable(databases[2]!, table));
      for (const replica of replicas) {
        await expect.poll(() => readiness(replica)).toEqual({ status: 503, down: [name] });
        await expect
          .poll(async () =>
            (await replica.api.rules()).items.map(({ status }) => [status.phase, status.error?.code]),
          )
          .toEqual(ids.map(() => ["error", "store_unavailable"]));
        expect((await replica.api.request("GET", "/healthz")).status).toBe(200);
        for (const path of ["/readyz", "/metrics", "/api/v2/rules", `/api/v2/rules/${ids[2]}/events`])
          expect(JSON.stringify((await replica.api.request("GET", path)).body)).not.toContain(PASSWORD);
      }
      expect(await target.client.listTables(databases[2]!)).not.toContain(table);
      await server().start();
      await expectAllEqual();
      await expect
        .poll(async () => (await replicas[1]!.api.rules()).items.filter(({ status }) => status.error))
        .toEqual([]);
    });

    it("fence out one that was frozen", () =>
      expectFencing("while_frozen", (owner) => {
        void owner.kill("SIGSTOP");
        return () => owner.kill("SIGCONT");
      }));

    it("hand their rules over at SIGTERM, and have logged no password", async () => {
      const [leaver, heir] = replicas as [ServeProcess, ServeProcess];
      expect((await leaver.stop()).status).toBe(0);
      for (const id of ids) await takeover(heir, id);
      expect((await heir.stop()).status).toBe(0);
      const refused = await runCli(["serve", "--database", withPassword(postgres.urlOf("missing"))]);
      expect(refused).toMatchObject({ status: 3, stderr: expect.stringContaining("Create the database") });
      for (const text of [refused.stderr, ...replicas.flatMap((each) => [each.logs(), each.stdout()])])
        expect(text).not.toContain(PASSWORD);
    });
  });
});
