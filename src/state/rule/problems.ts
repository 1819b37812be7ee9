import { sql } from "kysely";
import type { EntityKey } from "../../model/names.ts";
import { CAUSES } from "../../model/problems.ts";
import type { Problem } from "../../model/status.ts";
import type { ProblemOrigin, StoredProblem } from "../rule-state.ts";
import { BATCH_ROWS, batchesOf, insertAll } from "../sql/batches.ts";
import { fromJson } from "../sql/database.ts";
import { part, ruleKey, rulePrefix, startsWith } from "./keys.ts";
import { ANY_PROBLEM, problemsTally, type RuleSession, readTallies, type WriteSession } from "./tallies.ts";

const SEVERITIES = ["blocked", "deferred", "warning"] as const;

export const problemKey = (origin: ProblemOrigin, rowKey: string): string => part(origin) + rowKey;

interface Age {
  readonly cause: string;
  readonly since: number;
  readonly position: number | null;
}

/** Gives the ages of the deleted problems, by their key. */
export async function deleteProblems(
  session: WriteSession,
  keys: readonly string[],
): Promise<Map<string, Age[]>> {
  const ages = new Map<string, Age[]>();
  for (const batch of batchesOf(keys)) {
    const rows = await session.db
      .deleteFrom("problems")
      .where(session.phrases.among("key", batch))
      .returning(["key", "severity", "cause", "since", "position"])
      .execute();
    for (const { key, severity, ...age } of rows) {
      ages.set(key, [...(ages.get(key) ?? []), age]);
      session.tallies.add(problemsTally(severity, age.cause), -1);
    }
  }
  return ages;
}

export async function replaceProblems(
  session: WriteSession,
  origin: ProblemOrigin,
  keys: readonly EntityKey[],
  problems: readonly StoredProblem[],
): Promise<void> {
  // Nearly every call is for a batch that went well, in a rule that has no problem.
  const hasProblems = (await session.tallies.current()).some(([name]) => name.startsWith(ANY_PROBLEM));
  if (problems.length === 0 && !(hasProblems && (await firstKeys(session, origin, 1)).length > 0)) return;
  const keyOf = (key: EntityKey): string => problemKey(origin, ruleKey(session.ruleId, key));
  const ages = await deleteProblems(session, [...keys, ...problems.map(({ key }) => key)].map(keyOf));
  const rows = problems.map(({ key, since, position = null, ...body }, ordinal) => {
    const { severity, cause } = body;
    session.tallies.add(problemsTally(severity, cause), 1);
    const before = ages.get(keyOf(key)) ?? [];
    const first = before.find((age) => age.cause === cause)?.since ?? since;
    const least = position && Math.min(position, ...before.flatMap((age) => age.position ?? []));
    return [keyOf(key), ordinal, session.ruleId, severity, cause, first, least, JSON.stringify(body)];
  });
  await insertAll(
    session,
    "problems",
    {
      key: "text",
      ordinal: "bigint",
      rule_id: "bigint",
      severity: "text",
      cause: "text",
      since: "double precision",
      position: "bigint",
      body: "text",
    },
    rows,
  );
}

async function firstKeys(
  { db, ruleId }: RuleSession,
  origin: ProblemOrigin,
  limit: number,
): Promise<string[]> {
  const { rows } = await sql<{ key: string }>`select key from problems
    where ${startsWith("key", problemKey(origin, rulePrefix(ruleId)))} limit ${limit}`.execute(db);
  return rows.map((row) => row.key);
}

export async function clearProblems(session: WriteSession, origin: ProblemOrigin): Promise<void> {
  for (;;) {
    const keys = await firstKeys(session, origin, BATCH_ROWS);
    if (keys.length === 0) return;
    await deleteProblems(session, keys);
  }
}

export type ProblemGroup = Pick<Problem, "severity" | "cause"> & { readonly count: number };

/** The gravest first, and causes before their consequences. */
export async function problemGroups(session: RuleSession): Promise<ProblemGroup[]> {
  const tallies = await readTallies(session);
  return SEVERITIES.flatMap((severity) => {
    const start = problemsTally(severity, "");
    return tallies
      .filter(({ name, amount }) => amount > 0 && name.startsWith(start))
      .map(({ name, amount }) => ({ severity, cause: name.slice(start.length), count: amount }))
      .sort((a, b) => CAUSES.indexOf(a.cause) - CAUSES.indexOf(b.cause));
  });
}

export async function problemsOf(
  { db, ruleId }: RuleSession,
  { severity, cause }: ProblemGroup,
  page: { readonly offset: number; readonly limit: number },
): Promise<Problem[]> {
  const rows = await db
    .selectFrom("problems")
    .select(["since", "body"])
    .where("rule_id", "=", ruleId)
    .where("severity", "=", severity)
    .where("cause", "=", cause)
    .orderBy("key")
    .orderBy("ordinal")
    .limit(page.limit)
    .offset(page.offset)
    .execute();
  return rows.map(({ since, body }) => ({ ...fromJson<Omit<Problem, "since">>(body), since }));
}
