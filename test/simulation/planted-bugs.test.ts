/** The simulation must have teeth: each of these bugs, planted in a copy of the source, fails some seed. */
import { execFile } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";

const ROOT = join(import.meta.dirname, "../..");
const COPIED = [
  "package.json",
  "tsconfig.json",
  "src",
  "machines",
  "projections",
  "test/simulation",
  "test/support",
];

const BUGS = [
  {
    bug: "a drop without proof: a table that a batch lacks is taken for gone",
    file: "src/fetch/observer.ts",
    right: "if (found) return found;",
    wrong: "return found;",
    symptom: /is lost, though the source still has it/,
  },
  {
    bug: "green without fresh proof: a write that may still land is taken for harmless",
    file: "src/apply/sent-writes.ts",
    right: "return (call.writes ?? []).some(",
    wrong: "return [].some(",
    symptom: /health is in_sync|wait returned|a drain ended/,
  },
  {
    bug: "one wait holds another: the log waits for a read that hangs",
    file: "src/fetch/slow-reads.ts",
    right: "?? tuning.slowReadMs",
    wrong: "?? 1e9",
    symptom: /no poll for \d+ ms, while \w+ hangs/,
  },
  {
    bug: "a replica writes on after its lease has lapsed",
    file: "src/cluster/lease.ts",
    right: "if (this.certain) return;",
    wrong: "return;",
    symptom: /without its lease|both write/,
    flags: ["--sql", "--from", "14"],
  },
  {
    bug: "no re-read after CASCADE",
    file: "projections/table.ts",
    right: '[...putTable(known, after), read("table", after), ...readRelated(known)]',
    wrong: '[...putTable(known, after), read("definition", after), ...readRelated(known)]',
    symptom: /(partition|statistics) \S+\//,
  },
  {
    bug: "a gap in the log is passed over",
    file: "src/fetch/continuity.ts",
    right: "if (event.eventId > lastId + 1) break;",
    wrong: "",
    symptom: /no convergence|wait returned|health is in_sync/,
  },
  {
    bug: "no second look at a write that got no answer",
    file: "src/apply/late-writes.ts",
    right: "await lookAgain(writer, call, rule, targetId, call.since ?? ledger.since())",
    wrong: "continue",
    symptom: /no convergence|wait returned|health is in_sync/,
  },
  {
    bug: "namesakes are not restored after a drop",
    file: "src/plan/side-effects.ts",
    right: 'names.length > 0 ? [{ kinds: ["constraint"], names }] : []',
    wrong: "[]",
    symptom: /constraint \S+ is missing/,
  },
  {
    bug: "a foreign object is overwritten unasked",
    file: "src/plan/admit.ts",
    right: "|| rule.overwrite",
    wrong: "|| true",
    symptom: /the foreign .* was changed/,
  },
  {
    bug: "what was refused is never tried again",
    file: "src/apply/outcomes.ts",
    right: "const retryAt = this.startedAt +",
    wrong: "const retryAt = 2 * this.startedAt +",
    symptom: /no convergence.*blocked: /s,
  },
  {
    bug: "a constraint stays blocked by a key that the rule then drops",
    file: "src/apply/visit-object.ts",
    right: "if (ledger.draining) return;",
    wrong: "return;",
    symptom: /with no fault, a wait left/,
  },
  {
    bug: "an abort is not pinned, so the target forgets it",
    file: "src/apply/write-id-calls.ts",
    right: 'if (fate === "abort" || (fate === "hold" && can.setsWriteIds))',
    wrong: "if (!can)",
    symptom: /the write id \d+ of \S+ is valid after the target's housekeeping/,
  },
  {
    bug: "a half-copied file counts as landed",
    file: "src/files/landed.ts",
    right: "target.get(path) === length",
    wrong: "target.has(path)",
    symptom: /before its files have landed/,
    flags: ["--from", "1000000"],
  },
  {
    bug: "wait does not wait for the applier",
    file: "src/runner/wait.ts",
    right: "isPast(summary.backlog.oldestRow, read) && ",
    wrong: "",
    symptom: /wait returned/,
    flags: ["--from", "9"],
  },
];

let copy: string;
beforeAll(() => {
  copy = mkdtempSync(join(tmpdir(), "planted-bug-"));
  for (const path of COPIED) cpSync(join(ROOT, path), join(copy, path), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(copy, "node_modules"));
});
afterAll(() => rmSync(copy, { recursive: true, force: true }));

function simulateCopy(flags: readonly string[]): Promise<{ status: unknown; output: string }> {
  const args = ["--import", "tsx", "test/simulation/command.ts", "--seeds", "1000", "--bail", ...flags];
  return new Promise((resolve) =>
    execFile(process.execPath, args, { cwd: copy }, (error, output) =>
      resolve({ status: error?.code, output }),
    ),
  );
}

describe("the simulation catches a planted bug", () => {
  it.for(BUGS)("$bug", async ({ file, right, wrong, symptom, flags = [] }, { onTestFinished }) => {
    const source = readFileSync(join(ROOT, file), "utf8");
    expect(source, "the code has changed, so plant this bug anew").toContain(right);
    writeFileSync(join(copy, file), source.replace(right, wrong));
    onTestFinished(() => writeFileSync(join(copy, file), source));

    const { status, output } = await simulateCopy(flags);

    expect(status).toBe(1);
    expect(output).toMatch(symptom);
    expect(output).toMatch(/To repeat it: npm run simulate -- --seed \d+/);
  });
});
