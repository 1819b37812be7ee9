import type { Response } from "playwright-core";
import { expect } from "vitest";
import { aTable } from "../../support/builders.ts";
import { inBrowser, SALES, TOKENS, textOf, textsOf } from "./scene.ts";

inBrowser("lists and finds rules by name, and says that a delete takes the actions", async (scene) => {
  const { page, service, button } = scene;
  await scene.follow(SALES, "standby");
  await service.createRule(SALES.replace("sales", "hr"));
  const titles = page.locator("tbody strong");
  await page.goto("/");
  await textsOf(titles).toEqual(["Rule 1 standby", "Rule 2 hr.*"]);
  for (const [words, title] of [
    ["rule 2", "Rule 2 hr.*"],
    ["Standby in sync ", "Rule 1 standby"],
  ] as const) {
    await page.getByRole("searchbox").fill(words);
    await textsOf(titles).toEqual([title]);
  }
  await button("Delete rule 1 (standby)").click();
  await textOf(page.getByRole("dialog")).toMatch(/actions.*are removed/);
  await page.keyboard.press("Escape");

  await titles.click();
  await page.waitForURL("/rules/standby");
  await service.editRule(1, undefined, { name: "dr" });
  await textOf(page.getByRole("heading", { level: 1 })).toBe("Rule 1 dr");
  await scene.link("Actions").click();
  await page.waitForURL("/actions?rule=dr");
  await textsOf(page.locator('td[data-label="Rule"]')).toContain("dr");
  await page.goto("/rules/standby");
  await textOf(page.getByRole("main")).toContain("There is no rule standby");
});

inBrowser("keeps what is typed just as the address takes the search before it", async ({ page, service }) => {
  await service.createRule(SALES);
  await page.goto("/");
  await page.getByRole("searchbox").waitFor();
  // The next key comes after the page has drawn the new address, and before the browser has painted that.
  await page.evaluate(`history.replaceState = (...given) => {
    delete history.replaceState;
    history.replaceState(...given);
    setTimeout(() => {
      const box = document.querySelector("input[type=search]");
      box.value = "sales";
      box.dispatchEvent(new Event("input"));
    });
  }; undefined`);
  await page.getByRole("searchbox").fill("sale");
  await page.waitForURL(/=sales$/);
  expect(await page.getByRole("searchbox").inputValue()).toBe("sales");
});

inBrowser("gives the read-only token a look, no buttons, and no refused request", async (scene) => {
  const { page, source, target, service } = scene;
  await scene.follow(SALES, "standby");
  await source.dropTable({ db: "sales", table: "orders" });
  await target.createTable(aTable("sales", "taken", { location: "hdfs://adh2/theirs" }));
  await source.createTable(aTable("sales", "taken"));
  await scene.caughtUp();
  await service.createRule(SALES.replace("sales", "hr"));
  await scene.logIn(TOKENS.readToken);
  const refused: string[] = [];
  const note = (response: Response) => response.status() === 403 && refused.push(response.url());
  page.on("response", note);

  for (const [path, shows] of [
    ["/", "standby"],
    ["/rules/2", "Not started"],
    ["/rules/standby/problems", "sales.taken"],
    ["/rules/standby/readiness", "has not been checked"],
    ["/rules/standby/comparison", "No comparison to show"],
    ["/rules/standby/edit", "can look, but not edit"],
    ["/rules/new", "can look, but not edit"],
    ["/rules/standby/history?restore=sales.orders&at=1h", "sales.orders"],
  ] as const) {
    await page.goto(path);
    await textOf(page.getByRole("banner")).toContain("Read only");
    await textOf(page.getByRole("main")).toContain(shows);
    const ways = page.locator(
      'main :is(button, textarea, a[href$="/edit"], a[href$="/new"], a[href*="restore="].button)',
    );
    expect(await ways.allInnerTexts(), path).toEqual(path.includes("history") ? ["Show its versions"] : []);
  }
  page.off("response", note);
  expect(refused).toEqual([]);
  await scene.button("Log out").click();
  await page.getByLabel("API token").waitFor();
});
