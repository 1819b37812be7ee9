/** The service's calls about a rule's past. Any replica reads it, and the one that has the rule restores from it. */
import { randomUUID } from "node:crypto";
import { isCurrent, readReports } from "../cluster/reports.ts";
import { RESTORE_CUT_SHORT } from "../cluster/restorer.ts";
import type { Supervisor } from "../cluster/supervisor.ts";
import { listDropped } from "../history/dropped.ts";
import { Past } from "../history/past.ts";
import { orderOf } from "../history/restore/order.ts";
import { listTableVersions, tableChanges } from "../history/table-versions.ts";
import { parseRule } from "../rules/parse.ts";
import type { RuleControl } from "./rule-control.ts";
import type { RuleService } from "./rule-service.ts";
import type { RuleViews } from "./rule-views.ts";
import type { ServiceParts } from "./service-parts.ts";

export function historyCalls(
  parts: ServiceParts,
  supervisor: Supervisor,
  views: RuleViews,
  control: RuleControl,
) {
  const pastOf = async (id: number): Promise<Past> => Past.of(parts, await views.record(id));
  return {
    listDropped: async (id, query) => listDropped(await pastOf(id), query),
    listTableVersions: async (id, query) => listTableVersions(await pastOf(id), query),
    tableChanges: async (id, query) => tableChanges(await pastOf(id), query),
    async startRestore(id, request) {
      const record = await views.record(id);
      const order = await orderOf(
        await Past.of(parts, record),
        parseRule(record.text),
        request,
        randomUUID(),
      );
      if (order.dest) parts.connector.assertAllowed(order.dest);
      return control.restore(record, order);
    },
    async latestRestore(id) {
      // In this order, since an owner reports the end before it lets the lease go.
      const record = await views.record(id);
      const local = supervisor.leased(id)?.restorer.latest;
      if (local) return local;
      const [report] = await readReports(parts.database, "restore", id);
      if (report?.value.state !== "running" || isCurrent(report, record)) return report?.value;
      return { ...report.value, state: "failed", error: RESTORE_CUT_SHORT };
    },
  } satisfies Partial<RuleService>;
}
