import { counted, grouped } from "../model/counts.ts";
import type { Excerpt, Promotion } from "../model/promotion.ts";
import type { Problem } from "../model/status.ts";
import { table } from "./output.ts";
import { shortfalls, timeRows } from "./rule-status.ts";

function section<Item>(
  title: string,
  { total, items }: Excerpt<Item>,
  cells: (item: Item) => string[],
): string[] {
  if (total === 0) return [];
  const more = total > items.length ? [`and ${grouped(total - items.length)} more`] : [];
  return ["", title, ...[...table(items.map(cells)), ...more].map((line) => `  ${line}`)];
}

const problemCells = ({ kind, name, reason }: Problem): string[] => [`${kind} ${name}`, reason];

export function promotionLines(
  id: number | string,
  { complete, spareIds, writeIds, lost, status }: Promotion,
  isSourceDead: boolean,
): string[] {
  const mend = isSourceDead ? "says, but for the cures that need the source back" : "says";
  const copy = isSourceDead
    ? "If the source's storage still answers, copy them without deletions"
    : "Copy what you can";
  const outcome = complete ? "Its target has all that the rule knew." : "The copy is incomplete.";
  const left = `It left ${grouped(status.pending)} pending and ${grouped(status.blocked)} blocked.`;
  const ended = `Ended the write ids of ${counted(writeIds.ended, "table")}: in each, aborted any open writes and ${counted(spareIds, "spare id")}.`;
  return [
    `Rule ${id} is promoted at the source's event ${status.fetchedEventId ?? "(none)"}. ${outcome}`,
    ...(status.pending + status.blocked > 0 ? [left] : []),
    ...shortfalls(status),
    ...(writeIds.ended > 0 ? [ended] : []),
    ...section(
      "Do not write to these tables, whose write ids are not ended:",
      writeIds.notEnded,
      ({ name, reason }) => [name, reason],
    ),
    ...section("Lost, since these writes were still open:", lost.openWrites, ({ name, writeIds: ids }) => [
      name,
      `write ${ids.length === 1 ? "id" : "ids"} ${ids.join(", ")}`,
    ]),
    ...section(
      `Fetched, but blocked. Mend what "hms-replicator rules problems ${id}" ${mend}, and promote again:`,
      lost.blocked,
      problemCells,
    ),
    ...section(
      `Fetched, but their files have not landed. ${copy}, and promote again:`,
      lost.deferred,
      problemCells,
    ),
    ...section("Changed on the source, but not read:", lost.unread, ({ kind, name }) => [`${kind} ${name}`]),
    "",
    "Whatever the source did after the last poll is not on the target.",
    ...table(timeRows(status)),
  ];
}
