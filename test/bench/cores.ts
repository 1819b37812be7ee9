/** Keeps the target apart from everything else, as machines of their own would. Linux only. */
import { execFileSync, spawnSync } from "node:child_process";
import type { TestMetastore } from "../support/hms/metastore.ts";
import { range } from "./measure.ts";

function allowedCores(): number[] {
  const answer = execFileSync("taskset", ["-pc", String(process.pid)], { encoding: "utf8" });
  return answer
    .slice(answer.lastIndexOf(":") + 1)
    .split(",")
    .flatMap((span) => {
      const [first, last = first] = span.split("-").map(Number);
      return range(last! - first! + 1, first);
    });
}

/** The server, and the PostgreSQL processes that work for it. */
async function processesOf(server: TestMetastore): Promise<number[]> {
  const backends = await server.sql("select pid from pg_stat_activity where datname = current_database()");
  return [server.pid()!, ...backends.map(({ pid }) => pid)];
}

/** A backend may have ended since it was listed, so only the first process has to be there. */
function pin([main, ...others]: readonly number[], cores: readonly number[]): void {
  const argsFor = (pid?: number) => ["-apc", cores.join(), String(pid)];
  execFileSync("taskset", argsFor(main));
  for (const pid of others) spawnSync("taskset", argsFor(pid));
}

/**
 * During `work`, the target has half of the cores. The source, this process and its children share the
 * rest. PostgreSQL's background processes, and connections that are opened meanwhile, may run on any.
 */
export async function withTargetApart<Result>(
  { sourceServer, targetServer }: { sourceServer: TestMetastore; targetServer: TestMetastore },
  work: () => Promise<Result>,
): Promise<Result> {
  const cores = allowedCores();
  if (cores.length < 2) throw new Error("this row needs at least two cores");
  const target = await processesOf(targetServer);
  const others = [process.pid, ...(await processesOf(sourceServer))];
  try {
    pin(target, cores.slice(0, cores.length >> 1));
    pin(others, cores.slice(cores.length >> 1));
    return await work();
  } finally {
    for (const processes of [target, others]) pin(processes, cores);
  }
}
