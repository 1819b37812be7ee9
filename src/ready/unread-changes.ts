/** What a check saw on the source and the rows lack. Once the source is dead, the rows alone would pass for it. */
import { diffStatistics } from "../model/equality.ts";
import { KeyMap } from "../model/key-map.ts";
import { isAccessKind } from "../model/kinds.ts";
import { displayName, type EntityKey } from "../model/names.ts";
import { anyToMend, type Desired, type Progress } from "../model/rows.ts";
import { PARTITION_STATISTICS_ENGINES } from "../model/statistics.ts";
import { diffDesired, statisticsOf } from "../plan/planner.ts";
import type { Rule } from "../rules/rule.ts";
import { sourceKey } from "../rules/selection.ts";
import { chunksOf } from "../runtime/batches.ts";
import { stampOfValue } from "../runtime/stamp.ts";
import type { StateReader } from "../state/rule-state.ts";
import type { FoundDifference } from "../verify/sides.ts";
import { type Findings, subjectOf, WHOLE_SCOPE } from "./findings.ts";
import { because } from "./reasons.ts";

const ROWS_PER_READ = 500;
const MOST_KEPT = 10_000;

/** A stored format. */
export interface UnreadChange {
  readonly key: EntityKey;
  /** Of what its row held. Once that is another, the rule has read the source again. */
  readonly stamp: string;
}

type Seen = Pick<FoundDifference, "key" | "original" | "statistics">;

function isKnown(
  rule: Rule,
  desired: Desired | null | undefined,
  { key, original, statistics }: Seen,
): boolean {
  if (!desired || !original) return !desired && !original;
  if (!statistics) return diffDesired(desired, original).length === 0;
  // A row can hold those of engines for which the walk does not ask.
  const engines = key.kind === "table" ? rule.tableEngines : PARTITION_STATISTICS_ENGINES;
  const kept = statisticsOf(desired).filter(({ engine }) => engines.includes(engine));
  return diffStatistics(kept, statisticsOf(original)).fields.length === 0;
}

export class UnreadChanges {
  readonly #rule: Rule;
  readonly #state: StateReader;
  readonly #found: UnreadChange[] = [];
  #waiting: Seen[] = [];

  constructor(rule: Rule, state: StateReader) {
    this.#rule = rule;
    this.#state = state;
  }

  readonly note = async ({ key, original, statistics, unreadable }: FoundDifference): Promise<void> => {
    // The log tells of each commit, and a promotion ends ids that the source still has open.
    if (unreadable || key.kind === "write_ids" || !sourceKey(this.#rule, key)) return;
    if (this.#found.length < MOST_KEPT) this.#waiting.push({ key, original, statistics });
    if (this.#waiting.length >= ROWS_PER_READ) await this.found();
  };

  async found(): Promise<readonly UnreadChange[]> {
    const waiting = this.#waiting;
    this.#waiting = [];
    const rows = KeyMap.byKey(await this.#state.getRows(waiting.map(({ key }) => key)));
    for (const seen of waiting) {
      const desired = rows.get(seen.key)?.desired;
      if (!isKnown(this.#rule, desired, seen))
        this.#found.push({ key: seen.key, stamp: stampOfValue(desired) });
    }
    return this.#found;
  }
}

/** Tells one comparison's open differences from the next's. */
export const stampOfDifferences = (progress: Progress | undefined): string =>
  stampOfValue([progress?.differences, progress?.comparedAt]);

/** A comparison does not say which side had changed. `lookedAt` stamps those that a check has compared again since. */
export function noteDifferences(
  rule: Rule,
  progress: Progress | undefined,
  lookedAt: string | undefined,
  findings: Findings,
): void {
  const known = progress?.differences;
  // What the rule may not touch is on the target, where the walk finds it.
  if (!anyToMend(known) || lookedAt === stampOfDifferences(progress)) return;
  const reason = because("unread", "a comparison found a difference, and nothing has shown that it is gone");
  for (const subject of known?.objects?.filter((key) => sourceKey(rule, key)).map(subjectOf) ?? [WHOLE_SCOPE])
    findings.add(subject, reason);
}

/** Notes and gives those that the rule selects and has still not read. */
export async function noteUnreadChanges(
  { rule, state, isBehind }: { rule: Rule; state: StateReader; isBehind: boolean },
  changes: readonly UnreadChange[],
  findings: Findings,
): Promise<UnreadChange[]> {
  const left = new KeyMap<UnreadChange>();
  const selected = changes.filter(({ key }) => sourceKey(rule, key));
  for (const some of chunksOf(selected, ROWS_PER_READ)) {
    const rows = KeyMap.byKey(await state.getRows(some.map(({ key }) => key)));
    for (const change of some)
      if (change.stamp === stampOfValue(rows.get(change.key)?.desired)) left.set(change.key, change);
  }
  const unread = [...left.values()];
  for (const { key } of unread) {
    // The whole scope is then listed with the same code.
    if (isBehind && !isAccessKind(key.kind)) continue;
    const detail = `a check found that ${displayName(key)} had changed on the source, and the rule has not read that`;
    findings.add(subjectOf(key), because(isAccessKind(key.kind) ? "not_granted" : "unread", detail));
  }
  if (unread.length > 0 && changes.length >= MOST_KEPT)
    findings.add(
      WHOLE_SCOPE,
      because("unread", `a check found ${MOST_KEPT} or more changes that the rule had not read`),
    );
  return unread;
}
