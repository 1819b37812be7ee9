import { describe, expect, it } from "vitest";
import { isAheadOfLog, NO_PROGRESS, progressAfter } from "../../../projections/progress.ts";
import { readKey } from "../../../projections/projection.ts";
import { answeredBy, answerRead, raiseRead } from "../../../projections/read-request.ts";
import { packPartitions } from "../../../src/model/partition-pack.ts";
import type { ReadRequest } from "../../../src/model/rows.ts";
import type { StreamEvent } from "../../../src/model/stream-events.ts";
import { aPartition, aPartitionedTable } from "../../support/builders.ts";
import { event, outcomeOf } from "./history.ts";

const key = readKey("table", "sales", "orders");
const request = (position: number, more = {}): ReadRequest => ({
  key,
  since: { position, time: 0 },
  bulk: false,
  ...more,
});

describe("a read request", () => {
  it("raised twice is one, as old as the first and as urgent as either", () => {
    expect(raiseRead(request(1, { bulk: true }), request(7))).toEqual(request(1));
    expect(raiseRead(request(7), request(1, { bulk: true }))).toEqual(request(1));
  });

  it("remembers its last page, and is done after the final one", () => {
    const paged = answerRead(request(1), "day=5")!;
    expect(paged.resumeAfter).toBe("day=5");
    expect(answerRead(paged, undefined)).toBeUndefined();
  });

  it("raised between pages is read to its end, and then from the start", () => {
    const raised = raiseRead(raiseRead(request(1, { resumeAfter: "day=5" }), request(7)), request(9));
    expect(raised).toMatchObject(request(1, { resumeAfter: "day=5" }));
    expect(answerRead(raised, undefined)).toEqual(request(7));
  });

  it("raised twice between pages is read again as of the older", () => {
    const raised = raiseRead(raiseRead(request(1, { resumeAfter: "day=5" }), request(9)), request(2));
    expect(answerRead(raised, undefined)).toEqual(request(2));
  });

  it("that was refused is due at once when it is raised again", () => {
    expect(raiseRead(request(1, { retryAt: 50_000 }), request(7)).retryAt ?? 0).toBe(0);
  });

  it("for a partition is answered whether that is found or gone", () => {
    const partitions = packPartitions([aPartition(aPartitionedTable("sales", "orders"), "1")]);
    const read = event(
      "PartitionsRead",
      { partitions, gone: ["day=2"] },
      { answers: { ...key, kind: "partition" } },
    );
    expect(answeredBy(read).map(({ name }) => name)).toEqual(["day=1", "day=2"]);
  });

  it("hands its age to those that its answer raises, so that `wait` covers them", async () => {
    const listed = event("DatabasesListed", { names: ["sales"] }, { answers: readKey("catalog") });
    const { reads } = await outcomeOf([], [event("SnapshotStarted", { reason: "first" }), listed]);
    expect(reads).toMatchObject([{ key: readKey("database", "sales"), since: { position: 1 } }]);
  });
});

describe("progress", () => {
  const at = (eventId: number) => ({ cursor: { eventId, fingerprints: [] } });
  const logged = (id: number) => event("TableDropped", {}, at(id));
  const observed = (id: number) => event("DatabasesListed", { names: [] }, { observedAtEventId: id });
  const snapshot = (id: number, reason = "resync") =>
    event("SnapshotStarted", { reason }, { ...at(id), observedAtEventId: id });
  const after = (events: StreamEvent[]) => events.reduce(progressAfter, NO_PROGRESS);

  it.each<[string, StreamEvent[], boolean]>([
    ["a read at the cursor", [logged(5), observed(5)], false],
    ["a read beyond the cursor", [logged(5), observed(8)], true],
    ["the log part of the way", [observed(8), logged(7)], true],
    ["the log all the way", [observed(8), logged(8)], false],
    ["a resync with a source whose ids went back", [logged(5), observed(8), snapshot(2)], false],
  ])("is ahead of the log or not after %s", (_, events, ahead) => {
    expect(isAheadOfLog(after(events))).toBe(ahead);
  });

  it("counts a gap for an expired log only", () => {
    expect(after([snapshot(1, "first"), snapshot(5, "log_expired"), snapshot(6)]).totals.logGaps).toBe(1);
  });
});
