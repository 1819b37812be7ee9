/**
 * A stand-in for an EventStoreDB server, which cannot be installed without Docker. The real client talks to
 * it over gRPC. Its behaviour follows the server's source and documentation, from 23.10 to 26.1.
 *
 *     const store = await startEventStore(); // the real one at TEST_EVENT_STORE_URL, if that is set
 *     await startServe(["--event-store", store.url]);
 *
 * A test that needs faults calls `startStandIn` instead.
 */
import { randomUUID } from "node:crypto";
import gossipService from "@eventstore/db-client/generated/gossip_grpc_pb.js";
import gossip from "@eventstore/db-client/generated/gossip_pb.js";
import featureService from "@eventstore/db-client/generated/serverfeatures_grpc_pb.js";
import features from "@eventstore/db-client/generated/serverfeatures_pb.js";
import shared from "@eventstore/db-client/generated/shared_pb.js";
import streamsService from "@eventstore/db-client/generated/streams_grpc_pb.js";
import { Server, ServerCredentials, status } from "@grpc/grpc-js";
import { StreamLog } from "./stream-log.ts";
import { append, grpcError, read, remove } from "./streams-service.ts";

export type Method =
  "append" | "batchAppend" | "read" | "delete" | "tombstone" | "getSupportedMethods" | "gossip";

export type StandInFault =
  /** Does nothing, and never answers. */
  | "silence"
  /** Does the work, and never answers. */
  | "lost_reply"
  /** Does the work, and reports that it timed out. */
  | "timeout"
  | "unavailable"
  | "denied"
  | { readonly leaderPort: number };

export interface TlsFiles {
  readonly cert: Buffer;
  readonly key: Buffer;
}

function refusal(fault: StandInFault | undefined) {
  if (fault === "unavailable") return grpcError(status.UNAVAILABLE, "Server Is Not Ready");
  if (fault === "denied") {
    return grpcError(status.PERMISSION_DENIED, "Access Denied", { exception: "access-denied" });
  }
  if (typeof fault !== "object") return undefined;
  return grpcError(status.NOT_FOUND, "Leader info available", {
    exception: "not-leader",
    "leader-endpoint-host": "127.0.0.1",
    "leader-endpoint-port": fault.leaderPort,
  });
}

/** BatchAppend is offered as a real server offers it, so that tests notice if the client takes it. */
function supportedMethods() {
  const methods = ["read", "append", "delete", "tombstone", "batchappend"].map((name) =>
    new features.SupportedMethod().setServiceName("event_store.client.streams.streams").setMethodName(name),
  );
  return new features.SupportedMethods().setMethodsList(methods).setEventStoreServerVersion("24.10.0");
}

function clusterInfo(leader: StandIn, node: StandIn) {
  const { LEADER, FOLLOWER } = gossip.MemberInfo.VNodeState;
  const members = [...new Set([leader, node])].map((each) =>
    new gossip.MemberInfo()
      .setInstanceId(new shared.UUID().setString(randomUUID()))
      .setState(each === leader ? LEADER : FOLLOWER)
      .setIsAlive(true)
      .setHttpEndPoint(new gossip.EndPoint().setAddress("127.0.0.1").setPort(each.port)),
  );
  return new gossip.ClusterInfo().setMembersList(members);
}

export class StandIn {
  /** The nodes of a cluster share one. */
  log = new StreamLog();
  /** Whom its gossip names. */
  leader: StandIn = this;
  /** Awaited before each record of a read, to make a slow link. */
  beforeRecord: (() => Promise<unknown>) | undefined;
  readonly callCounts: Partial<Record<Method, number>> = {};
  /** Calls left unanswered that the client has not cancelled. */
  openCalls = 0;
  lastAuthorization: string | undefined;
  /** Asked at each call. */
  fault: (method: Method) => StandInFault | undefined = () => undefined;
  port = 0;
  readonly #tls: TlsFiles | undefined;
  #server: Server | undefined;

  constructor(tls?: TlsFiles) {
    this.#tls = tls;
  }

  get url(): string {
    return `esdb://127.0.0.1:${this.port}?tls=${this.#tls !== undefined}`;
  }

  /** After `stop`, it comes back on the same port with the same streams. */
  async start(): Promise<void> {
    const server = new Server({ "grpc.max_receive_message_length": 16 * 1024 * 1024 - 10_000 });
    const unary = (method: Method, work: (request: any) => unknown) => (call: any, reply: any) =>
      this.#serve(method, call, () => work(call.request), reply);
    server.addService(featureService.ServerFeaturesService, {
      getSupportedMethods: unary("getSupportedMethods", supportedMethods),
    });
    server.addService(gossipService.GossipService, {
      read: unary("gossip", () => clusterInfo(this.leader, this)),
    });
    server.addService(streamsService.StreamsService, {
      append: (call: any, reply: any) => this.#append(call, reply),
      batchAppend: (call: any) => this.#refuseBatchAppend(call),
      read: (call: any) => this.#read(call),
      delete: unary("delete", (request) => remove(this.log, request, { tombstone: false })),
      tombstone: unary("tombstone", (request) => remove(this.log, request, { tombstone: true })),
    });
    const credentials = this.#tls
      ? ServerCredentials.createSsl(null, [{ cert_chain: this.#tls.cert, private_key: this.#tls.key }])
      : ServerCredentials.createInsecure();
    this.port = await new Promise((resolve, reject) => {
      server.bindAsync(`127.0.0.1:${this.port}`, credentials, (error, port) =>
        error ? reject(error) : resolve(port),
      );
    });
    this.#server = server;
  }

  async stop(): Promise<void> {
    this.#server?.forceShutdown();
    this.#server = undefined;
    this.log.forgetRecentIds();
  }

  #append(call: any, reply: any): void {
    const requests: unknown[] = [];
    call.on("data", (request: unknown) => requests.push(request));
    call.on("end", () => {
      if (!call.cancelled) this.#serve("append", call, () => append(this.log, requests), reply);
    });
  }

  #read(call: any): void {
    const reply = async (error: unknown, responses: any) => {
      if (error) return call.emit("error", error);
      for (const response of responses) {
        if (this.beforeRecord) await this.beforeRecord();
        call.write(response);
      }
      call.end();
    };
    this.#serve("read", call, () => read(this.log, call.request), reply);
  }

  #refuseBatchAppend(call: any): void {
    const refuse = () => {
      throw grpcError(status.UNIMPLEMENTED, "BatchAppend can hang the client, and must not be used.");
    };
    this.#serve("batchAppend", call, refuse, (error) => call.emit("error", error));
  }

  #serve(
    method: Method,
    call: any,
    work: () => unknown,
    reply: (error: unknown, result?: any) => void,
  ): void {
    this.callCounts[method] = (this.callCounts[method] ?? 0) + 1;
    this.lastAuthorization = call.metadata.get("authorization")[0];
    const fault = this.fault(method);
    let error: unknown = refusal(fault);
    let result: unknown;
    try {
      if (!error && fault !== "silence") result = work();
    } catch (thrown) {
      error = thrown;
    }
    if (fault === "silence" || fault === "lost_reply") {
      this.openCalls++;
      call.once("cancelled", () => this.openCalls--);
    } else if (fault === "timeout") reply(grpcError(status.ABORTED, "Operation timed out"));
    else reply(error ?? null, result);
  }
}

export async function startStandIn(tls?: TlsFiles): Promise<StandIn> {
  const standIn = new StandIn(tls);
  await standIn.start();
  return standIn;
}

/** The server at TEST_EVENT_STORE_URL, or else a stand-in. */
export async function startEventStore(): Promise<{ readonly url: string; stop(): Promise<void> }> {
  const url = process.env.TEST_EVENT_STORE_URL;
  return url ? { url, stop: async () => {} } : startStandIn();
}
