import type { Metastore } from "../metastore.ts";
import { Caller, type CallerOptions } from "./caller.ts";
import { createNotificationLog } from "./notification-log.ts";
import { createReader } from "./reader.ts";
import { createWriter } from "./writer.ts";

export { type CallReport, DEFAULT_LIMITS, type Limits } from "./caller.ts";

/** A client for Hive 2.3 to 4.2. It connects on first use. */
export function createMetastore(options: CallerOptions): Metastore {
  const caller = new Caller(options);
  return {
    ...createReader(caller, options.address),
    ...createNotificationLog(caller),
    ...createWriter(caller),
    guarded: (assertMayWrite, onWritten) =>
      createWriter(new Caller(options, { of: caller, assertMayWrite, onWritten })),
    close: async () => caller.close(),
  };
}
