import { HISTORY_MS } from "../cluster/housekeeping.ts";
import { readSamples } from "../cluster/reports.ts";
import { type LoneRun, Supervisor } from "../cluster/supervisor.ts";
import { isPromoted, messageOf } from "../model/fault.ts";
import { parseRule } from "../rules/parse.ts";
import { type Clock, withinTime } from "../runtime/clock.ts";
import { getAction } from "../state/actions.ts";
import { changeRules, replaceText, streamOf } from "../state/rules.ts";
import { definitionOf } from "./definition.ts";
import { historyCalls } from "./history-calls.ts";
import { actionInfo, pageOfActions, pageOfEvents, pageOfProblems, pageOfRules } from "./listings.ts";
import { previewOf } from "./preview.ts";
import { readinessCalls } from "./readiness-calls.ts";
import { ReadinessViews } from "./readiness-views.ts";
import { candidateOf } from "./rule-checks.ts";
import { RuleControl } from "./rule-control.ts";
import { RuleEdits } from "./rule-edits.ts";
import { type Readiness, Rejection, type RuleService } from "./rule-service.ts";
import { RuleViews } from "./rule-views.ts";
import type { ServiceParts } from "./service-parts.ts";

const PING_TIMEOUT_MS = 3_000;

export interface Service extends RuleService {
  /** Starts running active rules. Calls that need a rule's owner are served only from then on. */
  supervise(): void;
  /** Finds or creates the rule with this source, target and condition, takes the text, and runs only it. */
  runAlone(text: string, options?: { resync?: boolean }): Promise<LoneRun>;
  /** Stops the rules, hands them to the other replicas, and closes the stores. */
  close(): Promise<void>;
}

async function ping(
  clock: Clock,
  name: string,
  call: () => Promise<unknown>,
): Promise<Readiness["stores"][number]> {
  try {
    await withinTime(clock, call(), PING_TIMEOUT_MS, `no answer within ${PING_TIMEOUT_MS} ms`);
    return { name, ok: true };
  } catch (error) {
    return { name, ok: false, error: messageOf(error) };
  }
}

async function readiness(
  { database, streams, hasEventStore, clock }: ServiceParts,
  supervisor: Supervisor,
): Promise<Readiness> {
  const stores = await Promise.all([
    ping(clock, "database", async () => {
      await database.ping();
      if (supervisor.failure) throw supervisor.failure;
    }),
    ...(hasEventStore ? [ping(clock, "event store", () => streams.ping())] : []),
  ]);
  return { ready: stores.every((store) => store.ok), stores };
}

function queries(parts: ServiceParts, views: RuleViews, checks: ReadinessViews) {
  const { database, streams } = parts;
  return {
    listRules: async (query) =>
      pageOfRules(
        (await views.list()).map((view) => view.info),
        query,
      ),
    getRule: (id) => views.info(id),
    findRule: (name) => views.idOf(name),
    machineOf: (id) => views.machine(id),
    latestComparison: (id) => views.comparison(id),
    listReports: async (id, { kind, limit, offset }) => {
      const items = (await views.summaries(id)).filter((each) => each.kind === (kind ?? each.kind));
      return { total: items.length, items: items.slice(offset, offset + limit) };
    },
    historyOf: async (id) =>
      readSamples(database, (await views.record(id)).id, parts.clock.wallTime() - HISTORY_MS),
    listProblems: async (id, query) => pageOfProblems(database, (await views.record(id)).id, query),
    listEvents: async (id, query) => pageOfEvents(streams, streamOf(await views.record(id)), query),
    listActions: (query) => pageOfActions(database, query),
    getAction: async (id) => {
      const action = Number.isSafeInteger(id) ? await getAction(database, id) : undefined;
      if (!action)
        throw new Rejection("not_found", `there is no action ${id}. Only the latest ones are kept.`);
      return actionInfo(action);
    },
    metrics: async () => {
      const all = await views.list();
      const reported = all.filter((view) => view.reportedHere);
      return parts.metrics.render(
        reported.map((view) => view.info),
        all.map((view) => view.info),
        await checks.ofRules(reported),
      );
    },
  } satisfies Partial<RuleService>;
}

/** Takes over the database and the streams: `close` closes them. */
export async function assembleService(parts: ServiceParts): Promise<Service> {
  const { database, streams } = parts;
  const supervisor = new Supervisor(parts);
  const views = new RuleViews(parts, supervisor);
  const control = new RuleControl(parts, supervisor, views);
  const edits = new RuleEdits(parts, supervisor);
  const checks = new ReadinessViews(parts, supervisor);
  let closing: Promise<void> | undefined;
  await supervisor.join();
  return {
    ...queries(parts, views, checks),
    ...readinessCalls({ clock: parts.clock, views, checks, control }),
    ...historyCalls(parts, supervisor, views, control),
    defaultSource: parts.connector.defaultSource?.join(),
    previewRule: (text, options) => previewOf(parts, { edits, records: supervisor.records }, text, options),
    createRule: async (rule, options) =>
      views.info(await edits.applyOne({ action: "add", rule, ...options })),
    editRule: async (id, rule, options) =>
      views.info(await edits.applyOne({ action: "edit", id, rule, ...options })),
    deleteRule: async (id, options) => void (await edits.applyOne({ action: "delete", id, ...options })),
    changeRules: (changes, options) => edits.apply(changes, options),
    startRule: (id) => control.start(id),
    stopRule: (id, options) => control.stop(id, options),
    waitForRule: (id, timeoutMs, signal) => control.wait(id, timeoutMs, signal),
    resyncRule: (id) => control.resync(id),
    retryRule: (id) => control.retry(id),
    startComparison: (id, options) => control.compare(id, options),
    readiness: () => readiness(parts, supervisor),
    supervise: () => supervisor.serve(),
    runAlone: async (text, { resync = false } = {}) => {
      const candidate = candidateOf(parts, parseRule(text));
      const id = await control.findOrCreate(candidate, { resync });
      const takeText = (): Promise<void> =>
        changeRules(database, async (db) => {
          const record = await views.record(id, db);
          // It can be promoted until the lease is ours.
          if (record.promotion) throw isPromoted(record);
          await replaceText(db, record, definitionOf(candidate, parts.clock.wallTime()));
        });
      return supervisor.runAlone(id, takeText);
    },
    close: () => {
      closing ??= supervisor
        .close()
        .finally(() => streams.close())
        .finally(() => database.close());
      return closing;
    },
  };
}
