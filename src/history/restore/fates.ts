/** The drops and renames around the moment that is restored. */
import type { Drop, Moment } from "../../model/history.ts";
import { databaseKey, keyId, qualified, tableKey } from "../../model/names.ts";
import { RENAMED } from "../../state/history/drops.ts";
import { allDrops } from "../dropped.ts";
import type { Past } from "../past.ts";
import type { Selected } from "../selection.ts";

const OF_TABLES = ["table", RENAMED];

/** Of what is named in one database, by `keyId`. */
export interface Fates {
  /** The first drop or rename after the moment. */
  readonly drops: ReadonlyMap<string, Drop>;
  /** Where that is a rename: the table's drop, under whichever name it had last. */
  readonly ends: ReadonlyMap<string, Drop>;
}

/** The newest come first, so the end of a rename's new name is known by then. */
async function endsAfter(past: Past, at: Moment): Promise<Map<string, Drop>> {
  const ends = new Map<string, Drop>();
  for await (const drop of allDrops(past, { after: at, kinds: OF_TABLES })) {
    const end = drop.renamedTo ? ends.get(keyId(tableKey(drop.renamedTo))) : drop;
    if (end) ends.set(keyId(drop.key), end);
    else ends.delete(keyId(drop.key));
  }
  return ends;
}

export async function fatesIn(past: Past, { db, contents }: Selected, at: Moment): Promise<Fates> {
  const tables = contents.table;
  const named = new Set([databaseKey(db), ...tables].map(keyId));
  const drops = new Map<string, Drop>();
  const name = tables.length === 1 && tables[0] ? qualified(tables[0]) : `${db}.`;
  const later = [
    { after: at, name, kinds: OF_TABLES },
    { after: at, name: db, kinds: ["database"] },
  ];
  for (const filter of later)
    for await (const drop of allDrops(past, filter))
      if (named.has(keyId(drop.key))) drops.set(keyId(drop.key), drop);
  const isAnyRenamed = [...drops.values()].some(({ renamedTo }) => renamedTo);
  return { drops, ends: isAnyRenamed ? await endsAfter(past, at) : new Map() };
}
