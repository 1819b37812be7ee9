/** The bodies of answers, for the OpenAPI document. `satisfies` ties each to the type that is really sent. */

import { z } from "@hono/zod-openapi";
import type { Preview } from "../model/check.ts";
import type { Evidence } from "../model/evidence.ts";
import { ENTITY_KINDS } from "../model/kinds.ts";
import type { Promotion } from "../model/promotion.ts";
import { REASON_CODES, type ReadinessCheck, SUBJECT_KINDS } from "../model/readiness.ts";
import {
  type Comparison,
  HEALTH_STATES,
  type MachineView,
  type Problem,
  type RuleStatus,
} from "../model/status.ts";
import type { ActionInfo, Readiness, RuleInfo, Sample } from "../service/rule-service.ts";

export type Describes<Type> = z.ZodType<{ [Field in keyof Type]: unknown }>;

export const list = <Item extends z.ZodType>(item: Item) => z.array(item).readonly();
export const count = z.int();
export const text = z.string();
export const time = z.int().describe("Epoch milliseconds");
export const entityKind = z.enum([...ENTITY_KINDS, "statistics"]);
export const severity = z.enum(["blocked", "deferred", "warning"]);

export const page = <Item extends z.ZodType>(item: Item) => z.object({ total: count, items: list(item) });

export const failure = z
  .object({
    code: text,
    message: text,
    errorBody: z.null(),
    line: count.optional().describe("For a bad rule: where, counted from 1"),
    column: count.optional(),
    length: count.optional(),
    change: count.optional().describe("For a batch: which change, counted from 0"),
  })
  .openapi("Error");

export const status = z
  .object({
    phase: z.enum(["stopped", "error", "snapshot", "applying", "listening"]),
    health: z
      .object({ state: z.enum(HEALTH_STATES), reason: text })
      .describe("Whether the target can be trusted now. Only `in_sync` says that it can"),
    inSync: z
      .boolean()
      .describe("All that the source had logged at the last poll is applied, and nothing is blocked"),
    sourceEventId: count.nullable(),
    fetchedEventId: count.nullable(),
    lastEventTime: time.nullable(),
    pending: count.describe("Entities that wait to be applied, and reads of the source that are due"),
    blocked: count.describe("Entities that were refused, and are retried"),
    deferred: count.describe("Entities that wait for files, within the time limit of -await_files"),
    differences: count.describe("Found by a comparison, and not shown to be gone"),
    differencesLeft: count.describe("Those of them that the rule may not touch"),
    lagSeconds: z.number().describe("The age of the oldest change that is not applied"),
    snapshots: count.describe("Completed snapshots"),
    error: z
      .object({
        code: text,
        message: text,
        sourceUnreachable: z.literal(true).optional().describe("Beside this error, the source is down too"),
      })
      .nullable(),
    sourceChanged: z.literal(true).optional().describe("The rule follows its source only after a resync"),
    warnings: count,
    snapshot: z
      .object({
        reason: text,
        startedAt: time,
        tablesTotal: count,
        tablesRead: count,
        entitiesApplied: count,
        entitiesEstimated: count,
        secondsLeft: z.number().nullable(),
      })
      .nullable(),
    lastPollTime: time.nullable(),
    logTtlSeconds: z.number().nullable(),
    totals: z.object({
      eventsFetched: count,
      eventsUnknown: count,
      eventsUndecodable: count,
      logGaps: count,
      entitiesApplied: count,
      dropped: z.partialRecord(z.enum(ENTITY_KINDS), count).optional().describe("What the source has lost"),
    }),
    comparisonDueTime: time
      .optional()
      .describe("When the comparison of -verify_every is due, or was. Only while the rule runs"),
    schedule: z
      .object({
        startTime: time,
        endTime: time.nullable(),
        waiting: z.boolean().describe("It is started, and its start has not come. Its health is `stopped`"),
      })
      .optional()
      .describe("Only if its trigger names a time or a window"),
  })
  .openapi("Status") satisfies Describes<RuleStatus>;

export const statusAnswer = status.extend({ status }).openapi("StatusAnswer");

export const rule = z
  .object({
    id: count,
    name: text.nullable().describe("It is unique, and serves wherever the id does"),
    etag: text.describe("For If-Match. It changes with the text and the name, and with nothing else"),
    submitTime: time,
    textRepresentation: text,
    state: z.enum(["ACTIVE", "DISABLED"]),
    activationCount: count.describe("Events fetched from the source"),
    cmdletsGenerated: count.describe("Calls made to write to the target"),
    lastActivationTime: time.nullable(),
    source: text,
    dest: text,
    warnings: list(text),
    replica: text.nullable().describe("The process that runs the rule"),
    finished: z.boolean().describe("It ran once, or its schedule has ended, so it cannot be started"),
    promoted: z.boolean().describe("Its target has taken over, so it starts again only after a resync"),
    status,
  })
  .openapi("Rule") satisfies Describes<RuleInfo>;

export const action = z
  .object({
    id: count,
    cmdletId: count,
    ruleId: count,
    textRepresentation: text,
    execHost: text,
    submissionTime: time,
    startTime: time,
    completionTime: time,
    state: z.enum(["SUCCESSFUL", "FAILED"]),
    source: z.literal("RULE"),
    log: text,
  })
  .openapi("Action") satisfies Describes<ActionInfo>;

export const problem = z
  .object({ kind: entityKind, name: text, severity, cause: text, reason: text, remedy: text, since: time })
  .openapi("Problem") satisfies Describes<Problem>;

export const problemPage = page(problem).extend({
  causes: list(z.object({ cause: text, severity, remedy: text, count })),
});

const reasonCode = z.enum(REASON_CODES);
const notReady = z.object({
  name: text,
  kind: z.enum(SUBJECT_KINDS),
  reasons: list(z.object({ code: reasonCode, detail: text, remedy: text })),
});
const metastore = z.object({
  address: text,
  uuid: text.nullable().describe("Hive 2.3 has none"),
  version: text.nullable().describe("As the server gives it. Hive 2.3 and 3.1 both say 3.0"),
});

export const evidence = z.object({
  rule: text,
  startedAt: time,
  finishedAt: time,
  source: metastore,
  target: metastore,
  sourceEventId: count.nullable().describe("The newest in the source's log at the start"),
  warnings: list(text).describe("What it could not prove, and what the target cannot store"),
  notCompared: list(text).describe("What a yes does not speak for"),
}) satisfies Describes<Evidence>;

const onceDone = z.object({
  stale: z.boolean().describe("It is too old to go by, or the rule has been edited since"),
  unlisted: list(z.object({ codes: list(reasonCode), count })).describe(
    "Not ready either, beyond the limit of `tables`",
  ),
  accepted: list(notReady),
  ...evidence.shape,
  asOf: z
    .object({ reason: text, metadata: time.nullable(), files: time.nullable() })
    .nullable()
    .describe("If the source did not answer: why, and when the rule last saw it"),
});

export const readinessCheck = z
  .object({
    state: z.enum(["running", "done", "failed"]),
    error: text.nullable(),
    ready: z.boolean().describe("The target would give the source's rows, and writes there harm nothing"),
    checked: z.object({ tables: count, partitions: count, folders: count, files: count }),
    tables: list(notReady).describe("What is not ready"),
    ...onceDone.partial().shape,
    startedAt: time,
  })
  .openapi("ReadinessCheck") satisfies Describes<ReadinessCheck>;

export const promotion = z
  .object({
    ...readinessCheck.shape,
    complete: z.boolean().describe("The target has all that the rule knew, and is safe to write"),
    spareIds: count.describe("Write ids that are aborted above each table's last known one"),
    writeIds: z.object({
      ended: count.describe("Transactional tables that are safe to write"),
      notEnded: page(z.object({ name: text, reason: text })),
    }),
    lost: z.object({
      openWrites: page(z.object({ name: text, writeIds: list(count) })).describe(
        "Not committed, and now aborted",
      ),
      blocked: page(problem).describe("Fetched, and not applied"),
      deferred: page(problem).describe("Fetched, and still waiting for their files"),
      unread: page(problem).describe("Known to have changed, and not read from the source"),
      lastPollTime: time.nullable().describe("Whatever the source did later is unknown"),
    }),
    status,
  })
  .openapi("Promotion") satisfies Describes<Promotion>;

export const eventPage = z.object({
  items: list(z.object({ revision: count, type: text, time, data: z.any(), metadata: z.any() })),
  next: count.nullable().describe("The `from` of the next page"),
  lastRevision: count,
  stream: text,
  browserUrl: text.nullable(),
});

export const fieldDifference = z.object({ field: text, source: text.nullable(), target: text.nullable() });

export const comparison = z
  .object({
    state: z.enum(["running", "done", "failed"]),
    repair: z.boolean(),
    startTime: time,
    endTime: time.nullable(),
    error: text.nullable(),
    equal: z.boolean(),
    checked: z.object({
      databases: count,
      tables: count,
      partitions: count,
      functions: count,
      constraints: count,
      statistics: count,
      grants: count.optional().describe("With roles and their members. Only under -grants"),
    }),
    differenceCount: count,
    ...evidence.partial().shape,
    outcomes: z
      .object({ mended: count, left: count, failed: count, deferred: count.optional() })
      .optional()
      .describe("What has become of the differences since they were found"),
    differences: list(
      z.object({
        kind: entityKind,
        name: text,
        problem: z.enum(["missing", "extra", "different"]),
        fields: list(text),
        values: list(fieldDifference),
        outcome: z
          .enum(["mended", "left", "failed", "deferred"])
          .optional()
          .describe("Absent while it is not known"),
        remedy: text.optional().describe("For one that was left or has failed"),
        restored: z
          .object({ at: time, time })
          .optional()
          .describe("A restore put it there at `time`, as it was `at` an earlier one"),
      }),
    ),
  })
  .openapi("Comparison") satisfies Describes<Comparison>;

export const comparisonSummaries = z.object({
  items: list(comparison.omit({ differences: true }).extend({ ruleId: count })),
});

export const machine = z.object({
  active: list(text),
  transitions: list(z.object({ time, from: text, to: text, cause: text })),
  nextRetryTime: time.nullable(),
}) satisfies Describes<MachineView>;

const sample = z.object({
  time,
  lagSeconds: z.number(),
  lagUnknown: z.boolean().optional().describe("The zero in `lagSeconds` proves nothing"),
  pending: count,
  appliedPerSecond: z.number(),
}) satisfies Describes<Sample>;

export const history = z.object({ items: list(sample) });

export const validation = z.object({
  valid: z.boolean(),
  warnings: list(text),
  error: z.object({ message: text, line: count, column: count, length: count }).nullable(),
});

export const preview = z.object({
  databases: list(z.object({ name: text, targetName: text, tableCount: count, tables: list(text) })),
  databaseCount: count,
  locations: list(z.object({ name: text, source: text, target: text })),
  check: z.object({
    ok: z.boolean(),
    steps: list(z.object({ name: text, result: z.enum(["ok", "warning", "failed"]), detail: text })),
  }),
  plan: z
    .object({
      counts: z.record(text, count),
      steps: list(z.object({ action: text, kind: text, name: text, reason: text.optional() })),
      drops: z.record(text, count).describe("What it would drop, by kind"),
      warnings: list(text),
      unfinished: text.nullable().describe("Why the rule may do more than this"),
    })
    .optional(),
  refusal: text.optional().describe("The message with which saving this text would fail"),
}) satisfies Describes<Preview>;

export const readiness = z.object({
  ready: z.boolean(),
  stores: list(z.object({ name: text, ok: z.boolean(), error: text.optional() })),
}) satisfies Describes<Readiness>;
