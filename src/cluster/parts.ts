import type { Storage } from "../files/storage.ts";
import type { Connector } from "../hive/connector.ts";
import type { RuleStatus } from "../model/status.ts";
import type { Clock } from "../runtime/clock.ts";
import type { Log } from "../runtime/log.ts";
import type { Tuning } from "../runtime/tuning.ts";
import type { RuleState } from "../state/rule-state.ts";
import type { Database } from "../state/sql/database.ts";
import type { EventStreams } from "../stream/event-streams.ts";
import type { LeaseTiming } from "./membership.ts";

/** What one replica is made of. */
export interface ReplicaParts {
  /** New for each process. */
  readonly replicaId: string;
  readonly database: Database;
  readonly streams: EventStreams;
  /** The streams are not in the database. */
  readonly hasEventStore: boolean;
  readonly retainMs: number;
  readonly connector: Pick<Connector, "connect">;
  /** Without it, no file is looked at. */
  readonly storage?: Storage;
  /** How often each active rule's readiness is checked unasked. */
  readonly readyEveryMs?: number;
  readonly clock: Clock;
  readonly log: Log;
  readonly timing?: LeaseTiming;
  readonly tuning?: Partial<Tuning>;
  readonly pollIntervalMs?: number;
}

/** The same, as the work on one leased rule sees it. */
export interface RuleParts extends ReplicaParts {
  readonly storage: Storage;
  readonly tuning: Tuning;
  readonly state: RuleState;
  status(): RuleStatus;
  onChange(): void;
}
