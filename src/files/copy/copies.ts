/** What to copy where, and how to say it in the fewest lines. */
import { groupBy } from "../../runtime/batches.ts";
import { below, isSamePlace, isWithin, type Place, placeOf } from "../place.ts";

export interface Copy {
  readonly source: string;
  readonly target: string;
  readonly from: Place;
  readonly to: Place;
  /** Such as an Avro table's schema. */
  readonly isFile: boolean;
}

/** Why there is no copy, where one cannot or need not be made. */
export type NoCopy = "unmapped" | "unusable";

/** Such a name would forge a line or steer a terminal. */
const UNPRINTABLE = /[\p{Cc}\u202a-\u202e\u2066-\u2069]/u;

export function copyOf(source: string, target: string, isFile = false): Copy | NoCopy {
  const [from, to] = [placeOf(source), placeOf(target)];
  if (!from || !to || UNPRINTABLE.test(source + target)) return "unusable";
  if (isSamePlace(from, to)) return "unmapped";
  // Such a copy would write into the source's folder.
  if (isWithin(from, to) || isWithin(to, from)) return "unusable";
  return { source, target, from, to, isFile };
}

/** Whether `outer` brings the files of `inner` to their place. A longer prefix of the rule may map them elsewhere. */
export const includes = (outer: Copy, inner: Copy): boolean =>
  isWithin(outer.from, inner.from) &&
  isSamePlace(below(outer.to, inner.from.names.slice(outer.from.names.length)), inner.to);

/** The keys of a place's folders, from the top down to its own. */
function keysOf({ scheme, authority, names }: Place): string[] {
  const keys = [`${scheme}://${authority}`];
  for (const name of names) keys.push(`${keys.at(-1)}/${name}`);
  return keys;
}

const keyOf = ({ scheme, authority, names }: Place): string =>
  [`${scheme}://${authority}`, ...names].join("/");

/** Without those that another includes, in the order of their sources. */
export function fewest(copies: readonly Copy[]): Copy[] {
  const kept = new Map<string, Copy[]>();
  for (const copy of copies.toSorted((a, b) => a.from.names.length - b.from.names.length)) {
    if (keysOf(copy.from).some((key) => kept.get(key)?.some((outer) => includes(outer, copy)))) continue;
    kept.set(keyOf(copy.from), [...(kept.get(keyOf(copy.from)) ?? []), copy]);
  }
  return [...kept.values()].flat().sort((a, b) => (a.source < b.source ? -1 : 1));
}

/** Finds the one of `copies` that includes a folder, without trying each. */
export function includerAmong(copies: readonly Copy[]): (folder: Copy) => Copy | undefined {
  const byKey = groupBy(copies, ({ from }) => keyOf(from));
  return (folder) =>
    keysOf(folder.from)
      .flatMap((key) => byKey.get(key) ?? [])
      .find((copy) => includes(copy, folder));
}

/**
 * Those whose target holds, or lies in, the target or the source of another. Deleting there what one source lacks
 * would take the other's files.
 */
export function sharingTargets(copies: readonly Copy[]): Set<Copy> {
  const ends = copies.flatMap((copy) =>
    [copy.from, copy.to].map((place) => ({ copy, place, isTarget: place === copy.to })),
  );
  const byKey = groupBy(ends, ({ place }) => keyOf(place));
  const sharing = new Set<Copy>();
  for (const inner of ends)
    for (const outer of keysOf(inner.place).flatMap((key) => byKey.get(key) ?? []))
      if (outer.copy !== inner.copy)
        for (const end of [inner, outer]) if (end.isTarget) sharing.add(end.copy);
  return sharing;
}
