/** What no restore by this rule can promise at present, whatever it names. */
import { type Moment, timeOf } from "../../model/history.ts";
import type { RestoreWarning } from "../../model/restore.ts";
import type { Progress } from "../../model/rows.ts";
import { formatTime } from "../moments.ts";

/** A rule that knows its source only up to longer ago than this may have missed changes. */
const SILENCE_MS = 10_000;
const MAY_BE_UNDONE =
  "A drop or change that it has yet to fetch would undo the restore, so restore again once it has caught up";

type Limit = Omit<RestoreWarning, "name">;

export interface Situation {
  readonly at: Moment;
  readonly now: number;
  readonly progress: Pick<Progress, "cursor" | "sourceEventId" | "lastEventTime"> | undefined;
  readonly lastPollTime: number | null;
  /** It is stopped, or polls at an interval, so even a recent poll says nothing of what came after. */
  readonly isResting: boolean;
  readonly isRulesTarget: boolean;
  readonly grants: boolean;
}

const isBehind = ({ progress }: Situation): boolean =>
  (progress?.cursor?.eventId ?? 0) < (progress?.sourceEventId ?? 0);

/** A poll proves nothing while the events that it told of are still to be fetched. */
function knownUntil(situation: Situation): number | null {
  return (isBehind(situation) ? situation.progress?.lastEventTime : undefined) ?? situation.lastPollTime;
}

function lagOf(situation: Situation): Limit[] {
  const { at, now, isResting, isRulesTarget } = situation;
  const known = knownUntil(situation);
  if (known === null) return [];
  const isUnread = known + SILENCE_MS < timeOf(at);
  const mayBeUndone = isRulesTarget && (isResting || isBehind(situation) || known + SILENCE_MS < now);
  if (!isUnread && !mayBeUndone) return [];
  const reason = [
    `the rule knows its source only up to ${formatTime(known)}`,
    isUnread ? ", so it is restored as it was then" : "",
    mayBeUndone ? `. ${MAY_BE_UNDONE}` : "",
  ].join("");
  return [{ cause: isUnread ? "unread" : "behind", reason }];
}

export const limitsOf = (situation: Situation): Limit[] => [
  ...lagOf(situation),
  ...(situation.grants ? [{ cause: "grants", reason: "grants have no history, and are not restored" }] : []),
];
