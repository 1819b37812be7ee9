import { describe, expect, it, onTestFinished } from "vitest";
import { readKey } from "../../projections/projection.ts";
import { tableKey } from "../../src/model/names.ts";
import { findLackingReads, findUnread } from "../../src/state/history/unread.ts";
import { readSession } from "../../src/state/sql-rule-state.ts";
import { lacks } from "../support/hms/system.ts";
import { newRuleState, openNewDatabase } from "../support/stores.ts";

/** In microseconds, which need more than 32 bits. */
const AT = 1_800_000_000_000_000;

describe.each(lacks("postgres") ? ["SQLite"] : ["SQLite", "PostgreSQL"])("the history on %s", (engine) => {
  async function open() {
    const database = await openNewDatabase(engine);
    onTestFinished(() => database.close());
    const state = await newRuleState(database);
    return { state, session: readSession(database, state.ruleId) };
  }

  it("tells what was unread at a moment, and what still is", async () => {
    const { state, session } = await open();
    const unread = { key: readKey("table", "d", "ended"), from: AT, until: AT + 2 };
    const request = (table: string, more = {}) => ({
      key: readKey("table", "d", table),
      since: { position: 1, time: 1 },
      bulk: false,
      ...more,
    });
    await state.transaction(async (writer) => {
      await writer.addUnread([unread]);
      await writer.putReads([
        request("usual"),
        request("refused", { retryAt: 5 }),
        request("renamed", { unreadFrom: AT }),
      ]);
    });
    const found = await Promise.all([-1, 0, 1, 2].map((offset) => findUnread(session, AT + offset)));
    expect(found).toEqual([[], [unread], [unread], []]);
    expect((await findLackingReads(session)).map(({ key }) => key.table).sort()).toEqual([
      "refused",
      "renamed",
    ]);
  });

  it("lists one target's marks of restores in pages", async () => {
    const { state } = await open();
    const marks = ["a", "b", "c"].map((table) => ({ key: tableKey({ db: "d", table }), at: AT, time: 1 }));
    await state.transaction(async (writer) => {
      await writer.putRestored("one", marks);
      await writer.putRestored("one more", marks);
      expect(await writer.listRestored("one", undefined, 2)).toEqual(marks.slice(0, 2));
      expect(await writer.listRestored("one", marks[1]!.key, 2)).toEqual(marks.slice(2));
    });
  });
});
