/** One operator's visit, in real Chromium against real metastores. Each test goes on where the last ended. */
import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Browser, Locator, Page } from "playwright-core";
import { afterAll, afterEach, beforeAll, describe, expect, it } from "vitest";
import { type Finders, finders, launchBrowser, openPage } from "../support/browser.ts";
import { aDatabase, aPartition, aPartitionedTable, aTable, aView } from "../support/builders.ts";
import { lacks, sharedMetastore, type TestMetastore } from "../support/hms/metastore.ts";
import { cleanUpServices, ensureBuilt, type ServeProcess, startServe, tempDir } from "../support/service.ts";
import { startTcpProxy, type TcpProxy } from "../support/tcp-proxy.ts";

const TOKEN = "a-token-for-the-console-test-only";
const MARKUP = '<img src="/x" onerror="alert(1)"><script>alert(2)</script>';
const PAGES = [
  "/rules/1",
  "/rules/1/problems",
  "/rules/1/readiness",
  "/rules/1/comparison",
  "/rules/1/history",
  "/rules/1/stream",
  "/rules/new",
  "/actions",
  "/actions/1",
  "/",
];
const db = `console_${Date.now().toString(36)}`;

describe.skipIf(lacks("metastore", "chromium"))("the console", () => {
  let source: TestMetastore;
  let target: TestMetastore;
  let toTarget: TcpProxy;
  let service: ServeProcess;
  let browser: Browser;
  let page: Page;
  let offences: string[];
  let button: Finders["button"];
  let link: Finders["link"];
  let region: Finders["region"];

  const textOf = (locator: Locator) => expect.poll(() => locator.innerText());
  const health = () => textOf(region("Health").getByRole("heading"));
  const litStates = () => expect.poll(() => page.locator(".state.lit:visible text").allTextContents());
  const onTarget = async (table: string) => (await target.client.getTables(db, [table]))[0];

  async function open(path: string) {
    await page.goto(path);
    await page.getByRole("heading", { level: 1 }).waitFor();
    await expect.poll(() => page.locator(".loading").count()).toBe(0);
  }

  beforeAll(async () => {
    [source, target, browser] = await Promise.all([
      sharedMetastore("adh1"),
      sharedMetastore("adh2"),
      launchBrowser(),
      ensureBuilt(),
    ]);
    toTarget = await startTcpProxy(target);
    await source.client.createDatabase(aDatabase(db));
    await source.client.createTable(aTable(db, "customers"));
    const tokenFile = join(tempDir(), "token");
    writeFileSync(tokenFile, TOKEN, { mode: 0o600 });
    const storages = [source, target].flatMap(({ name, storageFolder }) => [
      "--storage",
      `hdfs://${name}=file://${storageFolder}`,
    ]);
    service = await startServe(["--source", source.uri, "--api-token-file", tokenFile, ...storages], {
      token: TOKEN,
      built: true,
    });
    ({ page, offences } = await openPage(browser, service.url));
    ({ button, link, region } = finders(page));
  });

  afterEach(() => expect(offences.splice(0)).toEqual([]));

  afterAll(async () => {
    await browser?.close();
    await cleanUpServices();
    await toTarget?.close();
    await Promise.all([source?.disconnect(), target?.disconnect()]);
  });

  it("asks for the token, and takes only the right one", async () => {
    await page.goto("/");
    await page.getByLabel("API token").fill("not the token");
    await page.keyboard.press("Enter");
    await textOf(page.getByRole("alert")).toContain("not this service's token");
    await page.getByLabel("API token").fill(TOKEN);
    await page.keyboard.press("Enter");
    await textOf(page.getByRole("main")).toContain("No rules yet");
  });

  it("marks an error in place, and previews the mended rule", async () => {
    const rule = `hms : name matches "${db}.*"\n| hms-sync -dest ${toTarget.uri} -nameservice_rename "adh1 adh2"`;
    await link("New rule").click();
    await page.getByLabel("Rule text").fill(`${rule} -casade`);
    await textOf(page.locator("mark")).toBe("-casade");
    await textOf(page.getByRole("alert")).toMatch(/line 2.*-cascade/);
    expect(await button("Save").isDisabled()).toBe(true);

    await page.getByLabel("Rule text").fill(`${rule} -cascade`);
    await button("Preview").click();
    await textOf(region("Checks")).toContain("The rule can run");
    await textOf(region("What it selects")).toContain("customers");
    await textOf(region("What it would do now")).toMatch(/create|It may do more/);
    await textOf(region("How locations are mapped")).toContain(`hdfs://adh2/apps/hive/warehouse/${db}.db`);
  });

  it("starts the rule, and shows it go from snapshot to listening", async () => {
    await button("Save").click();
    await health().toBe("Not started");
    await textOf(page.getByRole("heading", { level: 1 })).toBe(`Rule 1 ${db}.*`);
    await litStates().toEqual(["stopped"]);

    // A slow target keeps the snapshot on screen for long enough to be seen.
    toTarget.delay(1000);
    await button("Start", region("Health")).click();
    await litStates().toEqual(["running", "snapshot", "fetching", "working", "idle"]);
    await health().toContain("the copy is incomplete");
    await textOf(region("Snapshot")).toContain("Tables read");
    toTarget.delay(0);

    await litStates().toEqual(["running", "listening", "fetching", "working", "idle"]);
    await health().toBe("In sync");
    await textOf(page.getByRole("list", { name: "Latest transitions" })).toContain("snapshot → listening");
    expect(await onTarget("customers")).toBeDefined();
  });

  it("shows a new table's event as it happens, and an alter's markup as text", async () => {
    await link("Stream").click();
    await textOf(page.getByRole("main")).toContain("SnapshotStarted");
    await source.client.createTable(aTable(db, "orders"));
    await page.getByRole("link", { name: `TableCreated ${db}.orders` }).waitFor();
    await source.client.alterTable(aTable(db, "orders", { parameters: { comment: MARKUP } }));

    await page.getByLabel("Filter by database or table").fill("orders ");
    await page.getByLabel("Type").selectOption("TableAltered");
    await page.waitForURL(/name=orders/);
    await expect.poll(() => page.locator(".event .chip").allInnerTexts()).toEqual(["TableAltered"]);
    await page.locator(".event").click();
    // The address alone brings the open event back.
    await page.reload();
    await textOf(page.locator(".diff div", { hasText: "parameters.comment" })).toContain(MARKUP);
    expect(JSON.parse(await page.locator(".json").innerText()).data.after.parameters.comment).toBe(MARKUP);
    expect(await page.locator("main img, main script").count()).toBe(0);
  });

  it("searches on through a long stretch of the stream without a match", async () => {
    const isFarAhead = (url: URL) => url.pathname.endsWith("/events") && startOf(url) > 0;
    const startOf = (url: URL) => Number(url.searchParams.get("from"));
    await page.route(isFarAhead, (route) => {
      const next = startOf(new URL(route.request().url())) - 1000;
      return route.fulfill({ json: { items: [], next, lastRevision: 30_000, stream: "long" } });
    });
    await page.goto("/rules/1/stream?types=RuleStarted&from=30000");
    await textOf(page.getByRole("main")).toContain("reached revision 20,000 of 30,000");
    await link("Search on").click();
    await textOf(page.locator(".event")).toContain("RuleStarted");
    await page.unroute(isFarAhead);
  });

  it("finds the new table's action", async () => {
    await link("Actions").click();
    await page.getByLabel("Filter by operation, name or error").fill(`create-table ${db}.orders`);
    await expect.poll(() => page.locator("tbody tr").count()).toBe(1);
    await textOf(page.locator("tbody tr")).toContain("Successful");
    await page.getByRole("link", { name: `create-table ${db}.orders` }).click();
    await textOf(region("Call")).toContain(`${db}.orders`);
  });

  it("shows a difference as a diff, and repairs it", async () => {
    await service.api.wait(1);
    const copy = (await onTarget("customers"))!;
    await target.client.alterTable({ ...copy, parameters: { ...copy.parameters, comment: MARKUP } });
    await page.goto("/rules/1/comparison");
    await button("Verify").click();
    await health().toBe("The last comparison found 1 difference");
    await page.goto("/");
    await health().toBe("1 of 1 rule needs attention");
    await page.goBack();
    await textOf(page.locator(".diff .removed")).toContain(MARKUP);
    await button("Repair").click();
    await button("Repair", page.getByRole("dialog")).click();
    await expect.poll(async () => (await onTarget("customers"))?.parameters).not.toHaveProperty("comment");
    await health().toBe("In sync");
    await textOf(region("Latest comparison")).toContain("1 mended, 0 left, 0 failed");
  });

  it("shows nothing green while a repair has left a table that only the target has", async () => {
    const location = `hdfs://adh2/apps/hive/warehouse/${db}.db/scratch`;
    await target.client.createTable(aTable(db, "scratch", { location }));
    await button("Repair").click();
    await button("Repair", page.getByRole("dialog")).click();
    await textOf(page.locator(".entries")).toMatch(/scratch.*Left.*-prune/s);
    await health().toBe("The last comparison found 1 difference");
    await link("Overview").click();
    await litStates().toContain("listening");
    expect(await page.locator("main .tone-good").count()).toBe(0);

    await target.client.dropTable({ db, table: "scratch" });
    await link("Comparison").click();
    await button("Verify").click();
    await health().toBe("In sync");
  });

  it("explains a blocked table, and retries it", async () => {
    const location = `hdfs://adh2/apps/hive/warehouse/${db}.db/theirs`;
    await target.client.createTable(aTable(db, "taken", { location }));
    await source.client.createTable(aTable(db, "taken"));
    await health().toBe("1 object could not be applied");
    await link("See the problems").click();
    await textOf(region("Name taken")).toMatch(new RegExp(`-overwrite.*${db}\\.taken`, "s"));
    // The name is freed only after the click. Any sooner, and the rule's own retry could take the button away.
    await page.route(
      "**/api/v2/rules/1/retry",
      (route) => target.client.dropTable({ db, table: "taken" }).then(() => route.continue()),
      { times: 1 },
    );
    await button("Retry now").click();
    await health().toBe("In sync");
  });

  it("shows the error while the target is away, and the recovery afterwards", async () => {
    await link("Overview").click();
    await toTarget.refuse();
    await source.client.createTable(aTable(db, "during_outage"));
    await health().toBe("The target cannot be reached");
    await litStates().toEqual(["running", "error", "fetching", "backoff", "idle"]);
    await textOf(region("Health")).toMatch(/Next retry in \d/);

    await toTarget.heal();
    await health().toBe("In sync");
    await litStates().toEqual(["running", "listening", "fetching", "working", "idle"]);
    await expect.poll(() => onTarget("during_outage")).toBeDefined();
  });

  it("follows the system's theme on every page until one is picked, and fits a phone", async () => {
    const brightness = async () => {
      const colour = await page.evaluate<string>("getComputedStyle(document.body).backgroundColor");
      return Number(colour.match(/\d+/)![0]) > 128 ? "light" : "dark";
    };
    for (const path of PAGES) {
      await page.setViewportSize({ width: 1280, height: 900 });
      await open(path);
      for (const colorScheme of ["dark", "light"] as const) {
        await page.emulateMedia({ colorScheme });
        expect(await brightness(), path).toBe(colorScheme);
        const folder = process.env.CONSOLE_SCREENSHOTS;
        if (folder)
          await page.screenshot({ path: join(folder, `${colorScheme}${path.replaceAll("/", "-")}.png`) });
      }
      await page.setViewportSize({ width: 360, height: 740 });
      expect(await page.evaluate("document.documentElement.scrollWidth"), path).toBe(360);
    }
    await page.getByRole("button", { name: /dark/i }).press("Enter");
    await open("/");
    expect(await brightness()).toBe("dark");
  });

  it.each([360, 1280])("keeps the machine's labels readable at a width of %i", async (width) => {
    await page.setViewportSize({ width, height: 740 });
    await open("/rules/1");
    const sizes = await page.evaluate<number[]>(
      "[...document.querySelectorAll('.statechart text')].map((text) => parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a)",
    );
    expect(sizes.length).toBeGreaterThan(50);
    expect(Math.min(...sizes)).toBeGreaterThan(9);
    await open("/");
  });

  it("stops vouching for the copy while the service is away, and reconnects", async () => {
    await health().toBe("Every rule is in sync");
    await service.kill("SIGKILL");
    await health().toBe("Status unknown");
    await textOf(page.getByRole("alert").first()).toContain("No connection to the replicator");
    service = await service.restart();
    await health().toBe("Every rule is in sync");
  });

  it("stops a rule, and deletes it only when that is confirmed", async () => {
    await button("Stop rule 1").click();
    await health().toBe("No rule is running");
    await button("Delete rule 1").press("Enter");
    await button("Cancel", page.getByRole("dialog")).press("Escape");
    // The page learns of the answer only with the next frame, and a key press waits for none.
    await page.locator("dialog").waitFor({ state: "detached" });
    expect((await service.api.rules()).total).toBe(1);
    await button("Delete rule 1").press("Enter");
    await button("Delete rule", page.getByRole("dialog")).press("Enter");
    await textOf(page.getByRole("main")).toContain("No rules yet");
    expect((await service.api.rules()).total).toBe(0);
  });

  it("offers no Start for a rule that ran once, whether it finished or left objects blocked", async () => {
    const once = (name: string) =>
      `hms : once | name matches "${name}.*" | hms-sync -dest ${target.uri} -nameservice_rename "adh1 adh2"`;
    const [clean, taken] = [`${db}_clean`, `${db}_taken`];
    for (const name of [clean, taken]) {
      await source.client.createDatabase(aDatabase(name));
      await source.client.createTable(aTable(name, "orders"));
    }
    const home = `hdfs://adh2/apps/hive/warehouse/${taken}.db`;
    await target.client.createDatabase(aDatabase(taken, { locationUri: home }));
    await target.client.createTable(aTable(taken, "orders", { location: `${home}/theirs` }));
    for (const [name, headline] of [
      [clean, /^Finished/],
      [taken, /^1 object could not be applied/],
    ] as const) {
      const id = await service.api.addAndStart(once(name));
      await expect.poll(async () => (await service.api.rule(id)).finished).toBe(true);
      await open(`/rules/${id}`);
      await health().toMatch(headline);
      await litStates().toEqual(["finished"]);
      expect(await button("Start").count()).toBe(0);
    }
  });

  it("says which tables are not ready and what waits, until the files have landed", async () => {
    const name = `${db}_ready`;
    const table = aPartitionedTable(name, "orders");
    const folder = `apps/hive/warehouse/${name}.db/orders/day=1`;
    await source.client.createDatabase(aDatabase(name));
    await source.client.createTable(table);
    await source.client.createTable(
      aView(name, "raw", { viewExpandedText: "select * from parquet.`s3a://<b>raw</b>`" }),
    );
    mkdirSync(join(source.storageFolder, folder), { recursive: true });
    writeFileSync(join(source.storageFolder, folder, "part-0"), "rows");
    await source.client.addPartitions(table, [aPartition(table, "1")]);
    const rule = `hms : name matches "${name}.*" | hms-sync -dest ${target.uri} -nameservice_rename "adh1 adh2" -await_files 1h`;
    const id = await service.api.addAndStart(rule);
    await open(`/rules/${id}`);
    await health().toBe("1 object waits for files");
    await link("See what waits").click();
    await textOf(region("Waiting for files")).toMatch(/orders\/day=1.*waiting since/s);
    await textOf(region("If you failed over now")).toContain("has not been checked");
    await button("Check now").click();
    await textOf(region("If you failed over now")).toContain("2 tables would be wrong");
    await textOf(region("Files missing")).toMatch(/What to do\. Copy the files.*orders.*part-0 is missing/s);
    await textOf(region("Source storage")).toContain("s3a://<b>raw</b>");
    const shots = process.env.CONSOLE_SCREENSHOTS;
    if (shots) await page.screenshot({ path: join(shots, "not-ready.png"), fullPage: true });
    await page.setViewportSize({ width: 360, height: 740 });
    expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(360);
    await page.setViewportSize({ width: 1280, height: 900 });

    cpSync(join(source.storageFolder, folder), join(target.storageFolder, folder), { recursive: true });
    await source.client.dropTable({ db: name, table: "raw" });
    await service.api.wait(id);
    await button("Check now").click();
    await textOf(region("If you failed over now").locator(".tone-good")).toBe("Every table is ready");
    await expect.poll(() => region("Waiting for files").count()).toBe(0);
    await service.api.editRule(id, `${rule} -cascade`);
    await textOf(region("If you failed over now").locator(".badge")).toBe("Out of date");
  });

  it("promotes a rule only when that is confirmed, and offers no Start until a resync", async () => {
    const id = await service.api.addAndStart(
      `hms : name matches "${db}_promoted.*" | hms-sync -dest ${target.uri} -nameservice_rename "adh1 adh2"`,
    );
    await service.api.wait(id);
    await open(`/rules/${id}`);
    await button("Promote").click();
    await button("Cancel", page.getByRole("dialog")).click();
    expect(await service.api.rule(id)).toMatchObject({ state: "ACTIVE", promoted: false });
    await button("Promote").click();
    await button("Promote", page.getByRole("dialog")).click();
    await health().toBe("Promoted: the target has taken over");
    await textOf(region("If you failed over now")).toContain("There was no table to check");
    await link("Overview").click();
    await litStates().toEqual(["promoted"]);
    expect(await button("Start").count()).toBe(0);
    await open(`/rules/${id}/comparison`);
    await button("Resync").click();
    await button("Resync", page.getByRole("dialog")).click();
    await health().toMatch(/^Stopped/);
  });

  it("shows a table's versions, and restores it after its plan", async () => {
    const name = `${db}_history`;
    const orders = aPartitionedTable(name, "orders", { parameters: { "external.table.purge": "true" } });
    await source.client.createDatabase(aDatabase(name));
    await source.client.createTable(orders);
    await source.client.addPartitions(orders, [aPartition(orders, "1")]);
    const id = await service.api.addAndStart(
      `hms : name matches "${name}.*" | hms-sync -dest ${target.uri} -nameservice_rename "adh1 adh2"`,
    );
    await service.api.wait(id);
    for (const comment of ["first", MARKUP])
      await source.client.alterTable({ ...orders, parameters: { ...orders.parameters, comment } });
    await source.client.dropTable(orders);
    await service.api.wait(id);

    await open(`/rules/${id}/history`);
    await textOf(region("Recently dropped")).toMatch(
      /orders\s+table with 1 partition.*Hive deleted its files/s,
    );
    await link("Versions").click();
    await textOf(region("What changed")).toMatch(/parameters.comment\s+from\s+first\s+to\s+<img/);
    await page.getByRole("list", { name: "Versions" }).getByLabel("From").last().check();
    await textOf(region("What changed")).toMatch(/parameters.comment\s+from\s+not set\s+to\s+<img/);

    await region("Recently dropped").getByRole("link", { name: "Restore…" }).click();
    await textOf(region("Restore")).toMatch(/nothing is written yet.*a copy may still be in hdfs:\/\/adh2/s);
    await page.getByLabel("Rename a database").fill(" ");
    expect(await button("Restore").isDisabled()).toBe(true);
    await button("Show the plan").click();
    await textOf(region("Restore")).toContain("create 2");
    expect(await target.client.getTable(orders)).toBeUndefined();
    if (process.env.CONSOLE_SCREENSHOTS)
      await page.screenshot({ path: join(process.env.CONSOLE_SCREENSHOTS, "restore.png"), fullPage: true });
    await page.setViewportSize({ width: 360, height: 740 });
    expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(360);
    await page.setViewportSize({ width: 1280, height: 900 });
    await button("Restore").click();
    await button("Restore", page.getByRole("dialog")).click();
    await textOf(region("Restore").getByRole("status")).toMatch(/^Restored/);
    expect(await target.client.listPartitionNames(orders)).toEqual(["day=1"]);
  });

  it("runs under a policy that refuses inline scripts", async () => {
    await page.evaluate(
      "document.body.append(Object.assign(document.createElement('script'), { text: 'alert(3)' }))",
    );
    await expect.poll(() => offences).toEqual(["policy violation: script-src-elem"]);
    offences.length = 0;
  });

  it("logs out", async () => {
    await button("Log out").click();
    await page.getByLabel("API token").waitFor();
    expect((await page.request.get("/api/v2/rules")).status()).toBe(401);
  });
});
