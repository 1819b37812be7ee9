/** Adds a kind to a copy of the source, with its row's body and nothing else. */
import { spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { expect, it, onTestFinished } from "vitest";

function filesThatFail(within: string): string[] {
  const copy = mkdtempSync(join(tmpdir(), "new-kind-"));
  onTestFinished(() => rmSync(copy, { recursive: true }));
  for (const path of ["src", "machines", "projections", "tsconfig.json", "package.json"])
    cpSync(path, join(copy, path), { recursive: true });
  symlinkSync(resolve("node_modules"), join(copy, "node_modules"));
  const add = (file: string, after: string, line: string) =>
    writeFileSync(join(copy, file), readFileSync(file, "utf8").replace(after, after + line));
  add("src/model/kinds.ts", "export const KINDS = {", `gadget: { within: "${within}" },`);
  add("src/model/rows.ts", "interface Bodies {", "readonly gadget: { readonly gadget: string };");
  const { stdout } = spawnSync(resolve("node_modules/.bin/tsc"), ["--noEmit"], {
    cwd: copy,
    encoding: "utf8",
  });
  return [...new Set(stdout.match(/^\S+\.ts(?=\()/gm))].map((path) => path.replace(/^src\//, "")).sort();
}

const EVERY_KIND = [
  "apply/actual.ts",
  "model/stream-events.ts",
  "plan/kinds.ts",
  "projections/desire.ts",
  "projections/repair.ts",
  "projections/unmapping.ts",
];

it.each([
  ["catalog", ["ready/findings.ts", "verify/walk.ts"]],
  ["database", ["history/restore/plan.ts", "history/selection.ts", "ready/findings.ts", "verify/walk.ts"]],
  ["table", ["apply/visit-object.ts", "history/restore/plan-table.ts", "verify/walk-table.ts"]],
])(
  "does not compile a kind within a %s until it has each part that the architecture lists",
  (within, own) => {
    const files = [...EVERY_KIND, ...own].sort();
    expect(filesThatFail(within)).toEqual(files);
    const page = readFileSync("docs/architecture.md", "utf8");
    expect(files.filter((file) => !page.includes(`\`${file}\``))).toEqual([]);
  },
  120_000,
);
