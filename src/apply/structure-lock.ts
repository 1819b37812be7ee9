import type { TargetMetastore } from "../hive/metastore.ts";
import { onAbort } from "../runtime/abort.ts";
import { type Clock, settlesWithin } from "../runtime/clock.ts";
import { Mutex } from "../runtime/mutex.ts";

export interface StructureLock {
  run<T>(work: () => Promise<T>): Promise<T>;
}

const turns = new WeakMap<TargetMetastore, Mutex>();

/**
 * Tables are written side by side, but some writes reach beyond their own table: drops and column changes take
 * other tables' constraints with them, a materialized view holds on to its tables, and rules share databases. Those
 * take turns on each target. Work that hangs loses its turn after `longestTurnMs` and goes on without it; `Visit`
 * then has those constraints compared again.
 */
export function structureLock(
  target: TargetMetastore,
  clock: Clock,
  longestTurnMs: number,
  signal: AbortSignal,
): StructureLock {
  const mutex = turns.get(target) ?? new Mutex();
  turns.set(target, mutex);
  const run = <T>(work: () => Promise<T>): Promise<T> =>
    new Promise((resolve, reject) => {
      signal.throwIfAborted();
      // Only the wait is abandoned. Work that has begun may be writing.
      const forget = onAbort(signal, () => reject(signal.reason));
      const turn = async (): Promise<void> => {
        forget();
        if (!signal.aborted) await settlesWithin(clock, longestTurnMs, work().then(resolve, reject));
      };
      mutex.run(turn).catch(reject);
    });
  return { run };
}
