/** If we fail over now, which tables will be wrong? It writes nothing. */
import { keptApart } from "../files/kept-apart.ts";
import type { Storage } from "../files/storage.ts";
import { unlessAborted } from "../hive/abandon.ts";
import { blame } from "../hive/faults.ts";
import type { MetastoreReader } from "../hive/metastore.ts";
import { identityOf } from "../model/evidence.ts";
import { isChildKind } from "../model/kinds.ts";
import { qualified } from "../model/names.ts";
import { isReady, NOTHING_CHECKED, type ReadinessCounts, type ReadinessReport } from "../model/readiness.ts";
import { withoutSecrets } from "../model/secrets.ts";
import { CAPABILITIES } from "../plan/capabilities.ts";
import type { Rule } from "../rules/rule.ts";
import type { Clock } from "../runtime/clock.ts";
import { metadataNotCompared } from "../verify/evidence.ts";
import type { FoundDifference, Onward } from "../verify/sides.ts";
import { walkMetastores } from "../verify/walk.ts";
import { reasonOfDifference } from "./differences.ts";
import { FileChecks } from "./file-checks.ts";
import { type Findings, subjectOf } from "./findings.ts";
import { IcebergChecks } from "./iceberg-checks.ts";
import { Inspector } from "./inspector.ts";
import type { Original } from "./original.ts";

const MOST_WARNINGS = 100;
const NO_TABLES =
  "The rule selects no table, so nothing is ready. See what it selects with: hms-replicator check";
const NOT_COMPARED = [
  "The bytes of files: only their names and lengths are compared.",
  "The owners and permissions of files, and policies outside the metastore, such as Ranger's.",
  "A database's fields other than its locations, since no query depends on them.",
];

export interface CheckOptions {
  readonly rule: Rule;
  readonly original: Original;
  readonly target: MetastoreReader;
  readonly storage: Storage;
  readonly clock: Clock;
  readonly signal: AbortSignal;
  /** May hold what is known already. */
  readonly findings: Findings;
  /** Hears of each difference that is a reason. The walk waits for it. */
  readonly onDifference?: (differing: FoundDifference) => Promise<void>;
  readonly onProgress?: (checked: ReadinessCounts) => void;
}

function differenceListener({
  findings,
  onDifference,
}: CheckOptions): (differing: FoundDifference) => Promise<Onward> {
  /** All that these hold is missing too, which says nothing new. */
  const missing = new Set<string>();
  return async (differing) => {
    const { key, gap, statistics } = differing;
    const reason =
      isChildKind(key.kind) && missing.has(qualified(key)) ? undefined : reasonOfDifference(differing);
    if (reason) findings.add(subjectOf(key), reason);
    if (reason) await onDifference?.(differing);
    if (key.kind !== "table" || gap !== "missing" || statistics) return undefined;
    missing.add(qualified(key));
    // Its partitions' files may be what it waits for.
    return "anew";
  };
}

/** Rejects with a Fault if a metastore cannot be used. A storage that cannot is a reason like any other. */
export async function checkReadiness(options: CheckOptions): Promise<ReadinessReport> {
  const { rule, original, target, clock, findings, onProgress } = options;
  const storage = keptApart(options.storage, rule.mapping);
  const source = original.metastore;
  const startedAt = clock.wallTime();
  const over = new AbortController();
  const signal = AbortSignal.any([options.signal, over.signal]);
  const from = await blame(
    "source",
    unlessAborted(signal, () => source.describe()),
  );
  const to = await blame(
    "target",
    unlessAborted(signal, () => target.describe()),
  );
  const sourceEventId = await unlessAborted(signal, () => original.lastEventId());
  let checked = NOTHING_CHECKED;
  const count = (more: Partial<ReadinessCounts>): void => {
    checked = { ...checked, ...more };
    onProgress?.(checked);
  };
  const files = new FileChecks({
    ...{ original, storage, mapping: rule.mapping, findings, signal },
    onFolder: (found) => count({ folders: checked.folders + 1, files: checked.files + found }),
  });
  const can = { source: CAPABILITIES[from.generation], target: CAPABILITIES[to.generation] };
  const iceberg = new IcebergChecks(rule, storage, signal);
  const warnings: string[] = [];
  let warningCount = 0;
  try {
    const { tables, partitions } = await walkMetastores({
      // Users are locked out by a missing grant, whether or not the rule copies grants.
      ...{ rule: { ...rule, grants: true }, source, target, signal },
      observer: new Inspector({ rule, original, target, can, files, iceberg, findings, signal }),
      onFound: differenceListener(options),
      onWarning: (warning) => {
        if (++warningCount <= MOST_WARNINGS) warnings.push(withoutSecrets(warning));
      },
      onProgress: (walked) => count({ tables: walked.tables, partitions: walked.partitions }),
    });
    await files.finished();
    count({ tables, partitions });
  } finally {
    over.abort();
  }
  if (warningCount > MOST_WARNINGS) warnings.push(`And ${warningCount - MOST_WARNINGS} more warnings.`);
  const lists = findings.lists();
  return {
    ...{ ready: isReady({ ...lists, checked }), checked, ...lists, accepted: [] },
    ...{ rule: withoutSecrets(rule.text), startedAt, finishedAt: clock.wallTime() },
    ...{ source: identityOf(source, from), target: identityOf(target, to), sourceEventId, asOf: null },
    warnings: checked.tables === 0 ? [NO_TABLES, ...warnings] : warnings,
    notCompared: [...NOT_COMPARED, ...metadataNotCompared({ ...rule, grants: true })],
  };
}
