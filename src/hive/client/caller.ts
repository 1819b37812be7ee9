/** Makes one Thrift call: finds it a connection, gives it a deadline, and turns its failure into the port's. */
import { messageOf } from "../../model/fault.ts";
import { NoAnswer, Refusal } from "../metastore.ts";
import {
  APPLICATION_EXCEPTION,
  decodeReply,
  encodeCall,
  type Method,
  type Reply,
} from "../thrift/messages.ts";
import { type ArgsOf, isWrite, METHODS, type MethodName, type ResultOf } from "../thrift/methods.ts";
import { ThriftError, ThriftLimitError } from "../thrift/protocol.ts";
import type { OpenChannel } from "../transport/channel.ts";
import { Identity } from "./identity.ts";
import type { Lane } from "./lanes.ts";
import { type Connection, Pool } from "./pool.ts";
import { RateLimit } from "./rate-limit.ts";

export interface Limits {
  readonly maxConnections?: number;
  readonly maxCallsPerSecond?: number;
  /** For calls that may be long, such as dropping a large table. Polls have a shorter one. */
  readonly callTimeoutMs?: number;
}

export const DEFAULT_LIMITS = { maxConnections: 8, maxCallsPerSecond: 1000, callTimeoutMs: 600_000 } as const;

export interface CallReport {
  readonly metastore: string;
  readonly method: string;
  readonly durationMs: number;
  readonly outcome: "ok" | "refused" | "no_answer";
}

export interface CallerOptions {
  readonly address: string;
  readonly openChannel: OpenChannel;
  readonly limits?: Limits;
  readonly onCall?: (report: CallReport) => void;
}

const BRIEF_MS = 20_000;
const MODERATE_MS = 60_000;

interface Treatment {
  readonly lane: Lane;
  readonly deadlineMs?: number;
}

const POLL = { lane: "poll", deadlineMs: BRIEF_MS } as const;
const DATABASE = { lane: "database", deadlineMs: BRIEF_MS } as const;

/** Calls whose work does not grow with the catalog have short deadlines, which show soon that a server is dead. */
const SPECIAL_CALLS: Readonly<Record<string, Treatment>> = {
  set_ugi: POLL,
  setMetaConf: POLL,
  getVersion: POLL,
  get_metastore_db_uuid: POLL,
  get_config_value: POLL,
  get_current_notificationEventId: POLL,
  get_database_req: DATABASE,
  get_database: DATABASE,
  get_databases_req: DATABASE,
  get_next_notification: { lane: "log", deadlineMs: MODERATE_MS },
  get_all_functions: { lane: "catalog" },
  get_table_meta: { lane: "catalog" },
} satisfies Partial<Record<MethodName, Treatment>>;

/**
 * Hive 2.3 checks the events of these calls with one decoder for all its threads. Two at once can both fail, with
 * "Event not set up correctly".
 */
const SERIAL_ON_HIVE_2: ReadonlySet<string> = new Set<MethodName>([
  "alter_table_with_environment_context",
  "alter_partitions_with_environment_context",
  "create_function",
]);

const ALLOW_ANY_COLUMN_CHANGE = {
  key: "hive.metastore.disallow.incompatible.col.type.changes",
  value: "false",
};

export const REPLY_TOO_LARGE = "ReplyTooLarge";

export class UnknownMethod extends Refusal {
  constructor(name: string) {
    super(APPLICATION_EXCEPTION, `Invalid method name: '${name}'. This version of Hive does not have it.`);
  }
}

/** Shares the connections and limits of another caller, and asks before each write goes out. */
interface View {
  readonly of: Caller;
  readonly assertMayWrite: () => void;
  readonly onWritten: (() => void) | undefined;
}

export class Caller {
  private readonly address: string;
  private readonly pool: Pool;
  private readonly rate: RateLimit;
  private readonly identity: Identity;
  private readonly callTimeoutMs: number;
  private readonly onCall: CallerOptions["onCall"];
  /** Whether the server has a method. Forgotten with each new connection, which may reach another version. */
  private readonly methods: Map<string, boolean>;
  private readonly view: View | undefined;

  constructor(options: CallerOptions, view?: View) {
    const { address, openChannel, limits = {}, onCall } = options;
    this.address = address;
    this.pool =
      view?.of.pool ?? new Pool(address, openChannel, limits.maxConnections ?? DEFAULT_LIMITS.maxConnections);
    this.rate = view?.of.rate ?? new RateLimit(limits.maxCallsPerSecond ?? DEFAULT_LIMITS.maxCallsPerSecond);
    this.identity = view?.of.identity ?? new Identity(address);
    this.methods = view?.of.methods ?? new Map();
    this.view = view;
    this.callTimeoutMs = limits.callTimeoutMs ?? DEFAULT_LIMITS.callTimeoutMs;
    this.onCall = onCall;
  }

  /** A reply beyond `maxBytes` is refused as soon as that is certain, with REPLY_TOO_LARGE. */
  call<Name extends MethodName>(name: Name, args: ArgsOf<Name>, maxBytes?: number): Promise<ResultOf<Name>> {
    return this.invoke(name, METHODS[name], args, isWrite(name), { maxBytes });
  }

  /** `call`, for one that polls depend on. It does not wait behind other calls of its method. */
  poll<Name extends MethodName>(name: Name, args: ArgsOf<Name>): Promise<ResultOf<Name>> {
    return this.invoke(name, METHODS[name], args, isWrite(name), { lane: "poll" });
  }

  /** Undefined until a call of the method has been answered. */
  has(name: MethodName): boolean | undefined {
    return this.methods.get(name);
  }

  /** `call`, for a method described elsewhere. */
  async invoke<Args, Result>(
    name: string,
    method: Method<Args, Result>,
    args: Args,
    writes: boolean,
    { maxBytes, lane = this.laneOf(name) }: { maxBytes?: number; lane?: Lane } = {},
  ): Promise<Result> {
    const deadlineMs = this.deadlineMs(name);
    let reusedAt: number | undefined;
    const attempt = async (connection: Connection): Promise<Result> => {
      reusedAt = connection.calls > 0 ? performance.now() : undefined;
      await this.prepare(connection, writes);
      if (this.methods.get(name) === false) throw new UnknownMethod(name);
      const lastCheck = writes ? this.view?.assertMayWrite : undefined;
      const reply = await this.send(connection, name, method, args, { lastCheck, maxBytes });
      const unknownMethod = "failure" in reply && reply.failure.unknownMethod === true;
      this.methods.set(name, !unknownMethod);
      if ("result" in reply) {
        if (writes) this.view?.onWritten?.();
        return reply.result;
      }
      if (unknownMethod) throw new UnknownMethod(name);
      // A refused write can leave the connection inside a transaction, where later writes succeed and never
      // commit. An application exception can leave it with a request half read.
      if (writes || reply.failure.exception === APPLICATION_EXCEPTION) connection.channel.close();
      throw new Refusal(reply.failure.exception, reply.failure.message);
    };
    try {
      return await this.pool.use(lane, deadlineMs, attempt, !writes);
    } catch (error) {
      if (!(error instanceof NoAnswer) || reusedAt === undefined) throw error;
      // The connection may have died while it was idle. Only what cannot have changed anything is repeated.
      this.pool.dropIdle();
      const timedOut = performance.now() - reusedAt >= deadlineMs * 0.9;
      if (timedOut || (writes && error.sent)) throw error;
      return this.pool.use(lane, deadlineMs, attempt, !writes);
    }
  }

  close(): void {
    this.pool.close();
  }

  private laneOf(name: string): Lane {
    if (this.identity.isHive2 && SERIAL_ON_HIVE_2.has(name)) return "serial";
    return SPECIAL_CALLS[name]?.lane ?? "ordinary";
  }

  private deadlineMs(name: string): number {
    return Math.min(SPECIAL_CALLS[name]?.deadlineMs ?? this.callTimeoutMs, this.callTimeoutMs);
  }

  /** Refused settings are passed over: Hive's own client does so for `set_ugi`, and Hive 2.3 lacks the setting. */
  private async prepare(connection: Connection, writes: boolean): Promise<void> {
    const user = connection.channel.ugiUser;
    try {
      if (connection.calls === 0) {
        this.methods.clear();
        if (user !== undefined) await this.send(connection, "set_ugi", METHODS.set_ugi, { user, groups: [] });
        connection.identity = this.identity.meet(await this.askUuid(connection));
      }
      this.identity.assertCurrent(connection.identity);
      if (writes && !connection.readyForWrites) {
        await this.send(connection, "setMetaConf", METHODS.setMetaConf, ALLOW_ANY_COLUMN_CHANGE);
        connection.readyForWrites = true;
      }
    } catch (error) {
      connection.channel.close();
      // The call that was asked for has not gone out.
      throw new NoAnswer(messageOf(error), { sent: false, cause: error });
    }
  }

  private async askUuid(connection: Connection): Promise<string | undefined> {
    const reply = await this.send(connection, "get_metastore_db_uuid", METHODS.get_metastore_db_uuid, {});
    if ("result" in reply) return reply.result;
    if (reply.failure.unknownMethod) return undefined;
    throw new Error(
      `${connection.channel.uri} does not tell its UUID, so see its log: ${reply.failure.message}`,
    );
  }

  private async send<Args, Result>(
    connection: Connection,
    name: string,
    method: Method<Args, Result>,
    args: Args,
    { lastCheck, maxBytes }: { lastCheck?: () => void; maxBytes?: number } = {},
  ): Promise<Reply<Result>> {
    const { channel } = connection;
    const envelope = { protocol: channel.protocol, name, sequence: (connection.calls % 2 ** 30) + 1 };
    let request: Buffer;
    try {
      request = encodeCall(envelope, method, args);
    } catch (error) {
      throw new Refusal("InvalidRequest", `${name} cannot be encoded: ${messageOf(error)}`);
    }
    await this.rate.take();
    lastCheck?.();
    connection.calls++;
    const startedAt = performance.now();
    let outcome: CallReport["outcome"] = "no_answer";
    try {
      const bytes = await channel.exchange(request, this.deadlineMs(name), maxBytes);
      const reply = decodeReply(envelope, method, bytes);
      outcome = "result" in reply ? "ok" : "refused";
      return reply;
    } catch (error) {
      channel.close();
      throw explain(error, channel.uri, name);
    } finally {
      this.onCall?.({
        metastore: this.address,
        method: name,
        durationMs: performance.now() - startedAt,
        outcome,
      });
    }
  }
}

function explain(error: unknown, uri: string, name: string): Refusal | NoAnswer {
  if (error instanceof Refusal || error instanceof NoAnswer) return error;
  if (error instanceof ThriftLimitError) {
    return new Refusal(
      REPLY_TOO_LARGE,
      `The reply of ${uri} to ${name} is beyond the limit: ${error.message}.`,
    );
  }
  const message =
    error instanceof ThriftError
      ? `The reply of ${uri} to ${name} cannot be read: ${error.message}. Check that this is a Hive Metastore.`
      : `${uri} did not answer ${name}: ${messageOf(error)}`;
  return new NoAnswer(message, { sent: true, cause: error });
}
