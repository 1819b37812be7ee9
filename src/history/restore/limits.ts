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
  readonly isRulesTarget: boolean;
  readonly grants: boolean;
}

/** A poll proves nothing while the events that it told of are still to be fetched. */
function knownUntil({ progress, lastPollTime }: Situation): number | null {
  const isBehind = (progress?.cursor?.eventId ?? 0) < (progress?.sourceEventId ?? 0);
  return (isBehind ? progress?.lastEventTime : undefined) ?? lastPollTime;
}

function lagOf(situation: Situation): Limit[] {
  const { at, now, isRulesTarget } = situation;
  const known = knownUntil(situation);
  if (known === null) return [];
  const isUnread = known + SILENCE_MS < timeOf(at);
  const mayBeUndone = isRulesTarget && known + SILENCE_MS < now;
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
