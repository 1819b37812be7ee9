/** Stores what looks have found: each row goes on waiting, with its problem, or goes back to the applier. */
import { packSeen } from "../../files/seen-files.ts";
import { sameJson } from "../../model/equality.ts";
import { KeyMap } from "../../model/key-map.ts";
import { blocked, deferred, type KeyedProblem } from "../../model/problems.ts";
import { AWAITING_STATUSES, oldestOf, type Row, type Since } from "../../model/rows.ts";
import { formatDuration } from "../../rules/duration.ts";
import { groupBy } from "../../runtime/batches.ts";
import type { StateWriter } from "../../state/rule-state.ts";
import type { Look, LookContext } from "./look.ts";
import { pauseAfter } from "./pause.ts";
import type { Obstacle } from "./progress.ts";

/** Hands rows of one table back to the applier. */
export async function release(writer: StateWriter, rows: readonly Row[], since: Since): Promise<void> {
  for (const [kind, alike] of groupBy(rows, ({ key }) => key.kind)) {
    const [{ db, table } = { db: "", table: "" }] = alike.map(({ key }) => key);
    const filter = { kinds: [kind], db, table, names: alike.map(({ key }) => key.name) };
    await writer.markRows(
      { ...filter, statuses: [...AWAITING_STATUSES, "dirty"] },
      { status: "dirty", since },
    );
  }
}

function outcomeOf(
  { rule, clock, tuning }: LookContext,
  { of, since }: Look,
  obstacle: Obstacle,
  now: number,
) {
  const { cause, reason, isLasting } = obstacle;
  const waitedMs = clock.wallTime() - since.time;
  const leftMs = (rule.awaitFilesMs ?? 0) - waitedMs;
  const retryAt = now + pauseAfter(waitedMs, tuning);
  const { row } = of;
  if (leftMs > 0 && !isLasting) {
    const problem = deferred(row.key, cause, reason, since);
    return { row, problem, status: "deferred", retryAt: Math.min(retryAt, now + leftMs) } as const;
  }
  const after = isLasting ? "" : `after ${formatDuration(rule.awaitFilesMs ?? 0)}, `;
  return {
    row,
    problem: blocked(row.key, cause, after + reason, since.time),
    status: "overdue",
    retryAt,
  } as const;
}

/** `loadedAt` is from before the rows were loaded. Gives when the last of them is due again. */
export async function saveLooks(
  context: LookContext,
  all: readonly Look[],
  loadedAt: Since,
): Promise<number> {
  const seen = all.flatMap((look) => look.seen).map(({ key, seen }) => ({ key, seen: packSeen(seen) }));
  const keys = all.map(({ of }) => of.row.key);
  const now = context.clock.now();
  return context.state.transaction(async (writer) => {
    // A visit or another look may have come in between.
    const stored = KeyMap.byKey(await writer.getAwaited(keys));
    const looks = all.filter(({ of }) => {
      const { status = "clean", awaited } = stored.get(of.row.key) ?? {};
      return (status === "dirty" || AWAITING_STATUSES.includes(status)) && sameJson(awaited, of.awaited);
    });
    const changed = looks.filter(({ of, awaited }) => !sameJson(awaited, of.awaited));
    await writer.putAwaited(changed.map(({ of, awaited }) => ({ key: of.row.key, awaited })));
    await writer.putSeen(seen);

    const landed = looks.filter(({ obstacle }) => !obstacle);
    const since = landed.length > 0 && oldestOf(landed.flatMap(({ of, since }) => [of.row.since, since]));
    if (since)
      await release(
        writer,
        landed.map(({ of }) => of.row),
        since,
      );

    const outcomes = looks.flatMap((look) =>
      look.obstacle ? outcomeOf(context, look, look.obstacle, now) : [],
    );
    for (const alike of groupBy(outcomes, ({ status, retryAt }) => status + retryAt).values()) {
      const [{ status, retryAt } = { status: "deferred" as const, retryAt: now }] = alike;
      await writer.settleRows({ rows: alike.map(({ row }) => row), status, retryAt, loadedAt });
    }
    const problems: KeyedProblem[] = outcomes.map(({ problem }) => problem);
    // A problem keeps its time, but that of commits moves on as they land.
    const advancing = looks
      .filter(({ obstacle, awaited }) => obstacle && (awaited.ids ?? awaited.iceberg))
      .map(({ of }) => of.row.key);
    if (advancing.length > 0) await writer.replaceProblems("target", advancing, []);
    if (problems.length > 0) await writer.replaceProblems("target", [], problems);
    return Math.max(0, ...outcomes.map(({ retryAt }) => retryAt));
  });
}
