/** The ledger ends a restore's marks only on the target that it knows. One that it has just met must catch up. */
import { type Restored, timeOf } from "../model/history.ts";
import { KeyMap } from "../model/key-map.ts";
import { objectOf } from "../model/names.ts";
import type { Row } from "../model/rows.ts";
import type { StateWriter } from "../state/rule-state.ts";

const MARKS_AT_ONCE = 500;

function isOutdated({ key, time }: Restored, rows: KeyMap<Row>): boolean {
  const [row, object] = [rows.get(key), rows.get(objectOf(key))];
  const isNews = (each: Row | undefined): boolean => timeOf(each?.changedAt ?? 0) > time;
  // What goes with its table gets no date of its own.
  const wentWithTable = !object?.desired || (row?.status === "waiting" && !row.desired);
  return isNews(row) || (isNews(object) && wentWithTable);
}

/** Deletes the marks of what the source has changed since it was restored. */
export async function endOutdatedRestores(state: StateWriter, targetId: string): Promise<void> {
  let marks = await state.listRestored(targetId, undefined, MARKS_AT_ONCE);
  while (marks.length > 0) {
    const rows = KeyMap.byKey(await state.getRows(marks.flatMap(({ key }) => [key, objectOf(key)])));
    const outdated = marks.filter((mark) => isOutdated(mark, rows)).map(({ key }) => key);
    await state.deleteRestored(targetId, outdated);
    marks = await state.listRestored(targetId, marks.at(-1)?.key, MARKS_AT_ONCE);
  }
}
