/** What the subcommands of `rules` do. With `--json`, each prints what the API answered. */

import { setTimeout as sleep } from "node:timers/promises";
import { grouped } from "../model/counts.ts";
import type { CheckedPromotion } from "../model/promotion.ts";
import type { ReadinessCheck } from "../model/readiness.ts";
import type { ReportSummary } from "../model/report-summary.ts";
import type { DroppedPage, Restore, RestoreRequest } from "../model/restore.ts";
import { ruleLabel } from "../model/rule-name.ts";
import type { Comparison } from "../model/status.ts";
import type { ServedStatus } from "../model/status-meaning.ts";
import type { Page, ProblemPage } from "../service/rule-service.ts";
import type { AcceptFlags } from "./accept-flag.ts";
import { type Api, openApi, type ServerFlags } from "./api-client.ts";
import { type ApplyFlags, applyRules } from "./apply/apply.ts";
import { noteEvidence, summaryLines } from "./evidence-report.ts";
import { EXIT, exitStatusAfterWait, Failure } from "./exit.ts";
import { droppedLines, restoreLines, restoreWarnings } from "./history-report.ts";
import { note, printResult } from "./output.ts";
import { ProgressDisplay, progressOf } from "./progress.ts";
import { promotionLines } from "./promotion-report.ts";
import { lookedAtText, readinessLines, readinessWarnings } from "./readiness-report.ts";
import {
  checkedText,
  comparisonLines,
  comparisonWarnings,
  NOTHING_SELECTED,
  outcomeText,
  problemLines,
} from "./reports.ts";
import { noteWarnings, readRule } from "./rule-argument.ts";
import { detailLines, drainReport, listLines, type ServedRule } from "./rule-status.ts";

const MAX_RULES = 100_000;
const FIRST_POLL_MS = 50;
const POLL_MS = 500;

interface RulesFlags extends ApplyFlags, ServerFlags, Partial<AcceptFlags>, Partial<RestoreRequest> {
  readonly drain?: boolean;
  readonly repair?: boolean;
  readonly spareIds?: number;
  readonly timeout?: number;
  readonly severity?: string;
  readonly kind?: string;
  readonly limit?: number;
}

export const openRulesClient = async (flags: RulesFlags): Promise<RulesClient> =>
  new RulesClient(await openApi(flags), flags);

export class RulesClient {
  readonly #api: Api;
  readonly #flags: RulesFlags;

  constructor(api: Api, flags: RulesFlags) {
    this.#api = api;
    this.#flags = flags;
  }

  async list(): Promise<void> {
    const page = await this.#rules();
    const none = ["There are no rules. Add one with: hms-replicator rules add --start RULE"];
    printResult(this.#flags, page, page.total === 0 ? none : listLines(page.items));
  }

  async add(argument: string): Promise<void> {
    const { text } = await readRule(argument);
    const rule = await this.#api<ServedRule>("POST", "/rules", {
      body: { rule: text, name: this.#flags.name },
    });
    const id = String(rule.id);
    noteWarnings(rule);
    if (!this.#flags.start) {
      return printResult(this.#flags, rule, [
        `Rule ${id} is added. Start it with: hms-replicator rules start ${id}`,
      ]);
    }
    await this.order(id, "start", "is added and started").catch((error) => {
      if (!(error instanceof Failure)) throw error;
      throw new Failure(
        error.exitStatus,
        error.code,
        `Rule ${ruleLabel(rule)} is added, but not started: ${error.message}`,
      );
    });
  }

  apply(paths: readonly string[]): Promise<void> {
    return applyRules(this.#api, async () => (await this.#rules()).items, paths, this.#flags);
  }

  async show(id: string): Promise<void> {
    const rule = await this.#rule(id);
    printResult(this.#flags, rule, detailLines(rule));
  }

  async edit(id: string, argument: string): Promise<void> {
    const { text } = await readRule(argument);
    const rule = await this.#api<ServedRule>("PUT", `/rules/${id}`, { body: { rule: text } });
    noteWarnings(rule);
    printResult(this.#flags, rule, [`Rule ${id} has its new text.`]);
  }

  async rename(id: string, name: string): Promise<void> {
    const rule = await this.#api<ServedRule>("PUT", `/rules/${id}`, { body: { name: name || null } });
    printResult(this.#flags, rule, [`Rule ${rule.id} ${name ? `is named ${name}` : "has no name"}.`]);
  }

  async order(id: string, verb: string, done: string): Promise<void> {
    const timeoutMs = this.#flags.timeout;
    await this.#api("POST", `/rules/${id}/${verb}`, { query: { timeoutMs }, waitMs: timeoutMs });
    const rule = await this.#rule(id);
    const postponed = verb === "resync" && rule.state !== "ACTIVE" ? " once it is started" : "";
    printResult(this.#flags, rule, [`Rule ${id} ${done}${postponed}.`]);
    const { health } = rule.status;
    if (health?.state === "error") note(`warning: its health is error: ${health.reason}`);
  }

  async stop(id: string): Promise<void> {
    if (!this.#flags.drain) return this.order(id, "stop", "is stopped");
    const status = await this.#awaitAnswer<ServedStatus>(id, "stop", { drain: true });
    const { lines, complete } = drainReport(id, status);
    printResult(this.#flags, status, lines);
    process.exitCode = complete ? EXIT.ok : EXIT.unequal;
  }

  async ready(id: string): Promise<void> {
    const query = { accept: this.#accepted() };
    const check = await this.#checkToItsEnd(id, await this.#api("POST", `/rules/${id}/ready`, { query }));
    if (check.state !== "done")
      throw new Failure(EXIT.unusable, "check_failed", `The check of readiness failed: ${check.error}`);
    noteEvidence(this.#flags, check);
    note(...readinessWarnings(check));
    printResult(this.#flags, check, readinessLines(check));
    process.exitCode = check.ready ? EXIT.ok : EXIT.unequal;
  }

  async promote(id: string): Promise<void> {
    const query = { spareIds: this.#flags.spareIds, accept: this.#accepted() };
    const promotion = await this.#awaitAnswer<CheckedPromotion>(id, "promote", query);
    const check = await this.#checkToItsEnd(id, promotion);
    const unknown = `Whether its tables are ready is not known, since the check failed: ${check.error}`;
    if (check.state === "done") {
      noteEvidence(this.#flags, check);
      note(...readinessWarnings(check));
    }
    printResult(this.#flags, { ...promotion, ...check }, [
      ...promotionLines(id, promotion, check.state === "done" && check.asOf !== null),
      "",
      ...(check.state === "done" ? readinessLines(check) : [unknown]),
    ]);
    process.exitCode = check.ready ? EXIT.ok : EXIT.unequal;
  }

  async wait(id: string): Promise<void> {
    const status = await this.#awaitAnswer<ServedStatus>(id, "wait", {});
    const state = status.health?.state;
    if (state === "empty") note(NOTHING_SELECTED);
    const command = status.blocked > 0 ? "problems" : state === "differs" && "verify";
    const hint = command ? ` See: hms-replicator rules ${command} ${id}` : "";
    printResult(this.#flags, status, [`${outcomeText(status)}.${hint}`]);
    process.exitCode = exitStatusAfterWait(status);
  }

  async problems(id: string): Promise<void> {
    const { severity, limit } = this.#flags;
    const page = await this.#api<ProblemPage>("GET", `/rules/${id}/problems`, { query: { severity, limit } });
    const causes = page.causes.filter((cause) => cause.severity === (severity ?? cause.severity));
    printResult(
      this.#flags,
      page,
      page.total === 0 ? ["No problems."] : problemLines({ ...page, causes }, page.items.length),
    );
  }

  async verify(id: string): Promise<void> {
    const path = `/rules/${id}/verify`;
    const display = new ProgressDisplay();
    let comparison = await this.#api<Comparison>("POST", path, { query: { repair: this.#flags.repair } });
    try {
      while (comparison.state === "running") {
        display.show({ text: `checked ${checkedText(comparison.checked)}` });
        await sleep(POLL_MS);
        comparison = await this.#api<Comparison>("GET", path);
      }
    } finally {
      display.clear();
    }
    const { state, error, equal, repair } = comparison;
    if (state === "failed")
      throw new Failure(EXIT.unusable, "comparison_failed", `The comparison failed: ${error}`);
    noteEvidence(this.#flags, comparison);
    note(...comparisonWarnings(comparison));
    printResult(this.#flags, comparison, [
      ...comparisonLines(comparison),
      ...(this.#flags.repair && !repair
        ? ["A comparison without repair was running already. Run this again to repair."]
        : []),
    ]);
    process.exitCode = equal ? EXIT.ok : EXIT.unequal;
  }

  async reports(id: string): Promise<void> {
    const { kind, limit } = this.#flags;
    const page = await this.#api<Page<ReportSummary>>("GET", `/rules/${id}/reports`, {
      query: { kind, limit },
    });
    printResult(this.#flags, page, summaryLines(id, page.items));
  }

  async dropped(id: string): Promise<void> {
    const { name, limit } = this.#flags;
    const page = await this.#api<DroppedPage>("GET", `/rules/${id}/dropped`, { query: { name, limit } });
    printResult(this.#flags, page, droppedLines(id, page));
  }

  async restore(id: string): Promise<void> {
    const { name, at, dest, dbRename, overwrite, dryRun } = this.#flags;
    const body = { name, at, dest, dbRename, overwrite, dryRun };
    const restore = await this.#restoreToItsEnd(
      id,
      await this.#api("POST", `/rules/${id}/restore`, { body }),
    );
    if (restore.state === "failed")
      throw new Failure(EXIT.unusable, "restore_failed", `The restore failed: ${restore.error}`);
    printResult(this.#flags, restore, restoreLines(restore));
    note(...restoreWarnings(restore));
    process.exitCode = restore.complete || dryRun ? EXIT.ok : EXIT.unequal;
  }

  async remove(id: string): Promise<void> {
    const rule = await this.#rule(id);
    await this.#api("DELETE", `/rules/${rule.id}`);
    printResult(this.#flags, { id: rule.id, deleted: true }, [
      `Rule ${id} is deleted. The target is left as it is.`,
    ]);
  }

  #rules(): Promise<Page<ServedRule>> {
    return this.#api("GET", "/rules", { query: { limit: MAX_RULES } });
  }

  #rule(id: string): Promise<ServedRule> {
    return this.#api("GET", `/rules/${id}`);
  }

  #accepted(): string[] {
    return this.#flags.accept?.map(({ text }) => text) ?? [];
  }

  async #checkToItsEnd(id: string, begun: ReadinessCheck): Promise<ReadinessCheck> {
    const display = new ProgressDisplay();
    let check = begun;
    try {
      while (check.state === "running") {
        display.show({ text: `checked ${lookedAtText(check.checked)}` });
        await sleep(POLL_MS);
        check = await this.#api("GET", `/rules/${id}/ready`, { query: { accept: this.#accepted() } });
      }
      return check;
    } finally {
      display.clear();
    }
  }

  async #restoreToItsEnd(id: string, begun: Restore): Promise<Restore> {
    const display = new ProgressDisplay();
    let restore = begun;
    try {
      for (
        let pauseMs = FIRST_POLL_MS;
        restore.state === "running" && restore.id === begun.id;
        pauseMs *= 2
      ) {
        const { create, alter } = restore.counts;
        display.show({ text: `planned ${grouped(create + alter)}, applied ${grouped(restore.applied)}` });
        await sleep(Math.min(pauseMs, POLL_MS));
        restore = await this.#api("GET", `/rules/${id}/restore`);
      }
    } finally {
      display.clear();
    }
    if (restore.id === begun.id) return restore;
    const message =
      "The restore has ended, but another has replaced its report. Run it again to see what is left.";
    throw new Failure(EXIT.unusable, "restore_replaced", message);
  }

  /** Makes a long call, and shows the rule's progress meanwhile. */
  async #awaitAnswer<Answer>(
    id: string,
    verb: string,
    query: Pick<RulesFlags, "drain" | "spareIds"> & { accept?: string[] },
  ): Promise<Answer> {
    const timeoutMs = this.#flags.timeout;
    const display = new ProgressDisplay();
    const answer = this.#api<Answer>("POST", `/rules/${id}/${verb}`, {
      query: { ...query, timeoutMs },
      waitMs: timeoutMs,
    });
    let waiting = true;
    const showProgress = async (): Promise<void> => {
      for (await sleep(POLL_MS); waiting; await sleep(POLL_MS)) {
        const { status } = await this.#rule(id);
        if (waiting) display.show(progressOf(status));
      }
    };
    // If the service is gone, the long call says so.
    showProgress().catch(() => {});
    return answer.finally(() => {
      waiting = false;
      display.clear();
    });
  }
}
