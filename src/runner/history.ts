import type { AnyEventObject, StateValue } from "xstate";
import { backoffMs, errorOf, type Part, type RuleContext } from "../../machines/rule-context.ts";
import { ruleErrorOf } from "../model/fault.ts";
import type { MachineTransition, MachineView } from "../model/status.ts";
import { groupBy } from "../runtime/batches.ts";

/** Per region, so that a long backoff does not push out the change of phase that explains it. */
const TRANSITIONS_KEPT = 15;

const BACKOFFS: Readonly<Record<string, Part | undefined>> = {
  "rule.refused": "start",
  "rule.running.fetcher.backoff": "fetcher",
  "rule.running.applier.backoff": "applier",
  "rule.running.comparison.backoff": "comparison",
};

const CAUSES: Readonly<Record<string, string | undefined>> = {
  START: "started",
  STOP: "stopped",
  DISABLE: "stopped",
  TIME: "its schedule",
  EDIT: "edited",
  DRAIN: "draining",
  PROMOTE: "promotion requested",
  WITHDRAW_DRAIN: "drain given up",
  RETRY: "retry requested",
  RESYNC: "resync requested",
  COMPARE: "comparison requested",
  RECOVERED: "recovered",
  "xstate.done.actor.open": "started",
  "xstate.done.actor.close": "last write ended",
  "xstate.done.actor.drain": "drained",
  "xstate.done.actor.promote": "promoted",
  "xstate.done.actor.once": "caught up",
  "xstate.done.actor.resync": "resync stored",
  "xstate.done.actor.schedule": "comparison due",
  "xstate.done.actor.comparison": "comparison ended",
};

function causeOf(event: AnyEventObject, context: RuleContext): string {
  if ("error" in event) return ruleErrorOf(event.error).code;
  if (event.type !== "COUNTED") return CAUSES[event.type] ?? "backoff over";
  const { snapshotting, pending } = context.counted;
  return (
    errorOf(context)?.code ??
    (snapshotting ? "snapshot under way" : pending ? "changes pending" : "all applied")
  );
}

function leavesOf(value: StateValue | undefined, parent: string): string[] {
  if (typeof value === "string") return [`${parent}.${value}`];
  return Object.entries(value ?? {}).flatMap(([key, child]) => leavesOf(child, `${parent}.${key}`));
}

const regionOf = (id: string): string => id.slice(0, id.lastIndexOf("."));
const withParents = (id: string): string[] =>
  id.split(".").map((_, i, parts) => parts.slice(0, i + 1).join("."));

/** Where a rule's chart is, and how it came there, for the API and the console. */
export class History {
  readonly #retryTimes = new Map<string, number>();
  #leaves: readonly string[] = ["rule.stopped"];
  #transitions: readonly MachineTransition[] = [];

  view(): MachineView {
    const retries = this.#leaves.flatMap((id) => this.#retryTimes.get(id) ?? []);
    return {
      active: [...new Set(this.#leaves.flatMap(withParents))],
      transitions: this.#transitions,
      nextRetryTime: retries.length > 0 ? Math.min(...retries) : null,
    };
  }

  note(
    { value, context }: { value: StateValue; context: RuleContext },
    event: AnyEventObject,
    time: number,
  ): void {
    const before = this.#leaves;
    this.#leaves = leavesOf(value, "rule");
    const entered = this.#leaves.filter((id) => !before.includes(id));
    if (entered.length === 0) return;
    const made = entered.flatMap((to) => {
      const part = BACKOFFS[to];
      // A comparison that nobody needs is not tried again.
      if (part === "comparison" && !context.nextComparison) this.#retryTimes.delete(to);
      else if (part) this.#retryTimes.set(to, time + backoffMs(context, part));
      // Entering and leaving `running` are shown once, as a change of phase.
      const from = before.find((id) => regionOf(id) === regionOf(to)) ?? (to === entered[0] && before[0]);
      return from ? [{ time, from, to, cause: causeOf(event, context) }] : [];
    });
    const all = [...made, ...this.#transitions];
    const regions = [...groupBy(all, ({ to }) => regionOf(to)).values()];
    const kept = new Set(regions.flatMap((same) => same.slice(0, TRANSITIONS_KEPT)));
    this.#transitions = all.filter((each) => kept.has(each));
  }
}
