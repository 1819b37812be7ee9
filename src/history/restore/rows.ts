/** What a restore has decided to write: as rows for the applier, and on record in the rule's store. */
import type { Restored } from "../../model/history.ts";
import { KeyMap } from "../../model/key-map.ts";
import { OBJECT_KINDS } from "../../model/kinds.ts";
import { type EntityKey, objectOf } from "../../model/names.ts";
import type { RestoreOrder } from "../../model/restore.ts";
import { type Claim, isOfKind } from "../../model/rows.ts";
import type { RowWrite, RuleState, StateWriter } from "../../state/rule-state.ts";
import type { Decision } from "./decide.ts";
import { Latecomers } from "./latecomers.ts";

const SINCE = { position: 0, time: 0 };
const NEW_ROW = { status: "dirty", since: SINCE, changedAt: undefined, isNew: true } as const;
const RECORDED_AT_ONCE = 1_000;

export interface RestoreRowsOptions {
  readonly order: RestoreOrder;
  readonly startedAt: number;
  /** The rule's state, and the restore's own, which ends with it. */
  readonly state: RuleState;
  readonly scratch: RuleState;
  /** What the metastore is filed under in each. */
  readonly ids: { readonly state: string; readonly scratch: string };
  readonly isRulesTarget: boolean;
}

export class RestoreRows {
  readonly #options: RestoreRowsOptions;
  #unrecorded: Restored[] = [];
  /** True for what is on record only for a write that has not been made. */
  readonly #isUnwritten = new KeyMap<boolean>();
  /** A restore of some of this was cut short, and its last calls may still be running. */
  followsUnfinished = false;
  readonly latecomers = new Latecomers();

  constructor(options: RestoreRowsOptions) {
    this.#options = options;
  }

  /** `isCovered`: they are within a table that is on record as a whole. */
  async add(decisions: readonly Decision[], { isCovered = false } = {}): Promise<void> {
    const going = decisions.filter(({ admission }) => admission.answer === "go");
    const written = going.filter(({ change }) => change.gap !== "none");
    if (written.length > 0) await this.#write(written);
    if (isCovered) return;
    await this.#record(going);
    // An add of a restore that was cut short may still land.
    for (const { key, actual, restored } of this.#options.order.overwrite ? [] : written)
      if (key.kind === "partition" && !actual && restored?.unfinished === undefined)
        this.latecomers.expectMissing(key);
  }

  /** One that is not written gets a clean row, so that the applier takes it as it is. */
  async addTable(table: Decision<"table">, { isWritten }: { isWritten: boolean }): Promise<void> {
    const { key, desired, actual } = table;
    if (isWritten || !actual) return this.add([table]);
    const { scratch, ids } = this.#options;
    await scratch.transaction(async (writer) => {
      const asItIs = { ...desired, table: actual.table };
      await writer.writeRows([{ key, desired: asItIs, ...NEW_ROW }]);
      await writer.settleRows({ rows: [{ key, version: 1 }], status: "clean", loadedAt: SINCE });
      await writer.putClaim(ids.scratch, { key, state: "created" });
    });
    if (table.change.gap === "none") await this.#record([table]);
  }

  /** Before the first write, so that a crash leaves nothing that is not on record. */
  async flush(): Promise<void> {
    const { state, ids } = this.#options;
    const some = this.#unrecorded;
    this.#unrecorded = [];
    if (some.length > 0) await state.transaction((writer) => writer.putRestored(ids.state, some));
  }

  noteWritten(keys: readonly EntityKey[]): void {
    for (const key of keys) if (this.#isUnwritten.get(key)) this.#isUnwritten.set(key, false);
  }

  /** After a failure. What it has written stays unfinished. */
  abandon(left: readonly EntityKey[]): Promise<void> {
    return this.#options.state.transaction((writer) => this.#takeBack(writer, left));
  }

  /** Only what is `left` stays unfinished. The rest of its table is in use from now on, and no later restore's to alter. */
  finish(left: readonly EntityKey[], { forget }: { forget: boolean }): Promise<void> {
    const { order, startedAt, state, ids } = this.#options;
    const except = left.filter(({ kind }) => OBJECT_KINDS.includes(kind));
    const within = left
      .filter(({ kind }) => !OBJECT_KINDS.includes(kind))
      .filter((key) => !this.#isUnwritten.get(key) && !this.#isUnwritten.get(objectOf(key)))
      .map((key): Restored => ({ key, at: order.at, time: startedAt, unfinished: order.id }));
    return state.transaction(async (writer) => {
      await this.#takeBack(writer, left);
      await writer.finishRestored(order.id, { except, forget });
      if (within.length > 0) await writer.putRestored(ids.state, within);
    });
  }

  /** A mark would keep the rule from what the restore has never changed. Another rule's restore may have taken it over. */
  async #takeBack(writer: StateWriter, left: readonly EntityKey[]): Promise<void> {
    const { order, ids } = this.#options;
    const unwritten = left.filter((key) => this.#isUnwritten.get(key));
    const marks = await writer.getRestored(ids.state, unwritten);
    const own = marks.filter(({ unfinished }) => unfinished === order.id).map(({ key }) => key);
    await writer.deleteRestored(ids.state, own);
  }

  #write(decisions: readonly Decision[]): Promise<void> {
    const { scratch, ids } = this.#options;
    const rows = decisions.map(({ key, desired }): RowWrite => ({ key, desired, ...NEW_ROW }));
    // The applier alters only what is claimed. So what somebody creates from now on is left alone.
    const claims = decisions.flatMap(({ key, desired, actual }): Omit<Claim, "ruleId">[] => {
      if (actual && isOfKind("write_ids", desired))
        return [{ key, state: "created", reach: desired.ids.high }];
      return actual && OBJECT_KINDS.includes(key.kind) ? [{ key, state: "created" }] : [];
    });
    return scratch.transaction(async (writer) => {
      await writer.writeRows(rows);
      for (const claim of claims) await writer.putClaim(ids.scratch, claim);
    });
  }

  /** One that is there already is on record too if the rule's source lacks it, since the rule may be about to drop it. */
  async #record(decisions: readonly Decision[]): Promise<void> {
    const { order, startedAt, state, isRulesTarget } = this.#options;
    const isFound = ({ change, restored }: Decision): boolean =>
      isRulesTarget && change.gap !== "missing" && !restored;
    const found = decisions.filter(isFound).map(({ key }) => key);
    const stored = found.length > 0 ? await state.read.getRows(found) : [];
    const rows = KeyMap.byKey(stored);
    for (const decision of decisions) {
      const { key, change, restored } = decision;
      const wasUnfinished = restored?.unfinished !== undefined;
      const isAtRisk = isFound(decision) && !rows.get(key)?.desired;
      this.followsUnfinished ||= wasUnfinished;
      if (change.gap === "none" && !wasUnfinished && !isAtRisk) continue;
      if (!restored && !isAtRisk) this.#isUnwritten.set(key, true);
      const isWhole = key.kind === "table" && (change.gap === "missing" || restored?.isWhole === true);
      const isOurs = change.gap !== "none" || wasUnfinished;
      const mark = { key, at: order.at, time: startedAt };
      this.#unrecorded.push({
        ...mark,
        ...(isWhole && { isWhole }),
        ...(isOurs && { unfinished: order.id }),
      });
    }
    if (this.#unrecorded.length >= RECORDED_AT_ONCE) await this.flush();
  }
}
