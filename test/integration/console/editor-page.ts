import { expect } from "vitest";
import { aDatabase, aTable } from "../../support/builders.ts";
import { inBrowser, SALES, type Scene, TOKENS, textOf } from "./scene.ts";

const ruleCount = async ({ service }: Scene) =>
  (await service.listRules({ limit: 9, offset: 0, sort: [] })).total;
const typed = ({ page }: Scene) => expect.poll(() => page.getByLabel("Rule text").inputValue());

/** Gives the card of the checks. */
async function preview({ page, button, region }: Scene, text: string) {
  await page.getByLabel("Rule text").fill(text);
  await button("Preview").click();
  await region("Checks").waitFor();
  return region("Checks");
}

inBrowser("marks a missing quote where it opens, and does not take -dry_run for -prune", async ({ page }) => {
  await page.goto("/rules/new");
  await page.getByLabel("Rule text").fill(SALES.replace('"sales.*"', '"sales.*'));
  await textOf(page.getByRole("alert")).toMatch(/column 20: .*not closed/);
  expect(await page.evaluate("document.querySelector('mark').nextSibling.textContent")).toMatch(/^sales\.\*/);
  await page.getByLabel("Rule text").fill(`${SALES} -dry_run`);
  await textOf(page.getByRole("alert")).toContain("--dry-run");
  expect(await page.getByRole("alert").innerText()).not.toContain("-prune");
});

inBrowser("names the tables that -prune would drop, and is not green about it", async (scene) => {
  const { page, target, region } = scene;
  const home = "hdfs://adh2/apps/hive/warehouse/sales.db";
  await target.createDatabase(aDatabase("sales", { locationUri: home }));
  await target.createTable(aTable("sales", "theirs", { location: `${home}/theirs` }));
  await page.goto("/rules/new");
  const checks = await preview(scene, `${SALES} -prune`);
  await textOf(checks.locator(".badge.tone-warn")).toContain("with 1 drop");
  await textOf(region("What it would do now")).toContain(
    "It would drop 1 table (sales.theirs) on the target.",
  );
});

inBrowser("does not approve a copy of a running rule, a loop, or an unknown nameservice", async (scene) => {
  await scene.source.createDatabase(aDatabase("hr"));
  await scene.follow(SALES, "standby");
  await scene.page.goto("/rules/new");
  await textOf(await preview(scene, SALES)).toMatch(
    /cannot run yet.*Rule 1 \(standby\) also selects all.*sales\.orders/s,
  );
  const back = 'hms : name matches "sales.*" | hms-sync -source thrift://adh2:9083 -dest thrift://adh1:9083';
  await textOf(await preview(scene, back)).toMatch(/cannot run yet.*could not be started.*loop/s);
  const mistyped = SALES.replace("sales", "hr").replace("adh1 adh2", "adh1 ahd2");
  await textOf(await preview(scene, mistyped)).toMatch(
    /with 1 warning.*mapped to hdfs:..ahd2, but .* use hdfs:..adh2/s,
  );
});

inBrowser("saves a corrected -dest, and previews as refused what Save would refuse", async (scene) => {
  const { page, service, button } = scene;
  await service.createRule(SALES.replace("thrift://adh2", "thrift://ahd2"));
  await service.startRule(1);
  await page.goto("/rules/1/edit");
  await textOf((await preview(scene, SALES)).locator(".badge")).toBe("The rule can run");
  await button("Save").click();
  await textOf(scene.region("Health").getByRole("heading")).toBe("In sync");

  await scene.link("Edit").click();
  const elsewhere = SALES.replace("thrift://adh2", "thrift://adh3");
  const checks = await preview(scene, elsewhere);
  const refusal = await service.editRule(1, elsewhere).catch((error) => error.message);
  expect(refusal).toContain("cannot change");
  expect(await checks.innerText()).toContain(refusal);
  expect(await checks.locator(".badge").innerText()).toBe("The rule cannot be saved");
  expect(await button("Save").isDisabled()).toBe(true);
});

inBrowser("previews a rule whose -source was removed with the source that it keeps", async (scene) => {
  await scene.third.createDatabase(aDatabase("sales", { locationUri: "hdfs://adh3/sales" }));
  await scene.third.createTable(aTable("sales", "of_the_third", { location: "hdfs://adh3/sales/t" }));
  await scene.service.createRule(`${SALES} -source thrift://adh3:9083`);
  await scene.page.goto("/rules/1/edit");
  await textOf(await preview(scene, SALES)).toContain("the rule keeps thrift://adh3:9083");
  await textOf(scene.region("What it selects")).toContain("of_the_third");
});

inBrowser("keeps the text and shows the other edit when a save is refused with 412", async (scene) => {
  const { page, service, button, region } = scene;
  const [mine, theirs] = [`${SALES} -cascade`, `${SALES} -max_drops 7`];
  await service.createRule(SALES);
  await page.goto("/rules/1/edit");
  await preview(scene, mine);
  // The other edit lands between the click and the request, too late for any event to tell of it.
  await page.route(
    "**/api/v2/rules/1",
    (route) => service.editRule(1, theirs, { name: "renamed" }).then(() => route.continue()),
    { times: 1 },
  );
  await button("Save").click();
  await textOf(page.locator(".toast")).toContain("Save failed. Somebody else");
  await textOf(region("Somebody else has edited this rule").locator(".added").first()).toContain(theirs);
  await typed(scene).toBe(mine);
  expect((await service.getRule(1)).textRepresentation).toBe(theirs);
  expect(await button("Save").isDisabled()).toBe(true);

  await button("Go on with my text").click();
  await button("Save").click();
  await page.waitForURL("/rules/renamed");
  expect(await service.getRule(1)).toMatchObject({ textRepresentation: mine, name: "renamed" });
  expect(await page.locator(".toast").count()).toBe(0);
});

inBrowser("keeps the text through a reload, Back and an ended login, until Cancel", async (scene) => {
  const { page, link } = scene;
  await page.goto("/");
  await link("New rule").click();
  await page.getByLabel("Rule text").fill(SALES);
  await page.reload();
  await typed(scene).toBe(SALES);
  await page.goBack();
  await link("New rule").click();
  await typed(scene).toBe(SALES);

  // The login ends once the next text is on its way to be checked. Any sooner, and one of the page's own
  // requests could bring up the login form before that text is typed.
  await textOf(page.locator(".validation .badge")).toBe("Valid");
  await page.route(
    "**/api/v2/rules/validate",
    async (route) => {
      await page.context().clearCookies();
      await route.continue();
    },
    { times: 1 },
  );
  await page.getByLabel("Rule text").fill(`${SALES} -cascade`);
  await page.getByLabel("API token").fill(TOKENS.token);
  await page.keyboard.press("Enter");
  await typed(scene).toBe(`${SALES} -cascade`);

  await link("Cancel").click();
  await link("New rule").click();
  await typed(scene).toBe("");
});

inBrowser(
  "adds one rule, after a lost answer and a double click, and then shows no failure",
  async (scene) => {
    const { page, button } = scene;
    await page.goto("/rules/new");
    await preview(scene, SALES);
    await page.route("**/api/v2/rules", (route) => route.fetch().then(() => route.abort()), { times: 1 });
    await button("Save").click();
    await textOf(page.locator(".toast")).toContain("Save failed");
    expect(await ruleCount(scene)).toBe(1);
    await button("Save and start").dblclick();
    await textOf(scene.region("Health").getByRole("heading")).toBe("In sync");
    expect([await ruleCount(scene), await page.locator(".toast").count()]).toEqual([1, 0]);
  },
);

inBrowser("names a rule, refuses a bad or taken name, and renames without a preview", async (scene) => {
  const { page, service, button } = scene;
  const name = page.getByLabel("Name", { exact: true });
  await service.createRule(SALES.replace("sales", "hr"), { name: "hr" });
  await page.goto("/rules/new");
  await preview(scene, SALES);
  for (const [bad, why] of [
    ["hr", "Rule 1 has this name"],
    ["12", "all digits"],
    ["a/b", "not safe in an address"],
  ] as const) {
    await name.fill(bad);
    await textOf(page.getByRole("alert")).toContain(why);
    expect(await button("Save").isDisabled()).toBe(true);
  }
  await name.fill("sales-standby ");
  await button("Save").click();
  await page.waitForURL("/rules/sales-standby");
  await scene.link("Edit").click();
  await name.fill("sales.dr");
  await button("Save").click();
  await page.waitForURL("/rules/sales.dr");
  await page.reload();
  await textOf(page.getByRole("heading", { level: 1 })).toBe("Rule 2 sales.dr");
});
