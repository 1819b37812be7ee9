import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";

const FUNCTIONS_SHOWN = 20;
const MAIN_THREAD = /\.0\.\d+\.cpuprofile$/;

/** CPU profiles of the product's processes. Without a folder it takes none. */
export class Profiles {
  readonly #folder: string | undefined;
  readonly #runs = new Set<string>();

  constructor(folder: string | undefined) {
    this.#folder = folder;
  }

  nodeArgs(label: string): string[] {
    if (this.#folder === undefined) return [];
    const folder = join(this.#folder, label.replaceAll(" ", "-"));
    rmSync(folder, { recursive: true, force: true });
    this.#runs.add(folder);
    return ["--cpu-prof", `--cpu-prof-dir=${folder}`];
  }

  /** For each profile, the functions that took the most time themselves. */
  summaries(): string[] {
    return [...this.#runs]
      .filter((folder) => existsSync(folder))
      .flatMap((folder) => readdirSync(folder).map((name) => join(folder, name)))
      .filter((file) => MAIN_THREAD.test(file))
      .map(summarize);
  }
}

function summarize(file: string): string {
  const { nodes, samples, timeDeltas } = JSON.parse(readFileSync(file, "utf8"));
  const names = new Map<number, string>();
  for (const { id, callFrame } of nodes) {
    const place =
      callFrame.url &&
      `${callFrame.url.replace(/.*\/(dist|node_modules)\//, "")}:${callFrame.lineNumber + 1}`;
    names.set(id, `${callFrame.functionName || "(anonymous)"} ${place}`);
  }
  const milliseconds = new Map<string, number>();
  for (const [index, id] of samples.entries()) {
    const name = names.get(id)!;
    milliseconds.set(name, (milliseconds.get(name) ?? 0) + timeDeltas[index] / 1000);
  }
  const top = [...milliseconds].sort(([, a], [, b]) => b - a).slice(0, FUNCTIONS_SHOWN);
  return [file, ...top.map(([name, ms]) => `${ms.toFixed(0).padStart(9)} ms  ${name}`)].join("\n");
}
