/** Whether planned steps may be sent. Every reason not to write is a case here. */
import type { Restored } from "../model/history.ts";
import { isAccessKind, isRightKind } from "../model/kinds.ts";
import { displayName, type EntityKey, qualified, tableKey } from "../model/names.ts";
import {
  type Claim,
  type Desired,
  intentsOf,
  isUnloggedDrop,
  type Row,
  type Warning,
} from "../model/rows.ts";
import type { Operation, Rule } from "../rules/rule.ts";
import { sourceKey } from "../rules/selection.ts";
import { foreignKeyOutOfScope } from "./fit.ts";
import { type Change, diffDesired, type Gap } from "./planner.ts";
import { isClaimed, lacksOption } from "./rights.ts";
import { type Need, type Step, writesStatistics } from "./steps.ts";
import type { OtherWriter } from "./write-id-ownership.ts";

/**
 * Whose an object on the target is. `creating`: ours, and not yet seen through to equal. `shared`: a right of ours
 * that somebody else has granted too.
 */
export type Owner = "us" | "creating" | "shared" | "nobody" | { readonly ruleId: number };

export type Admission =
  | { readonly answer: "go" }
  /** The rule excludes it, or something stands in its way until an operator acts. */
  | { readonly answer: "skip" | "block"; readonly why: Warning }
  /** It is not the rule's to write, and nothing is left to do. */
  | { readonly answer: "leave"; readonly why?: Warning }
  /**
   * Not yet. It is looked at again whenever other work moves on, and at `until`. What `awaits` files may take hours,
   * so it leaves the applier's way until they have landed.
   */
  | {
      readonly answer: "defer";
      readonly reason: string;
      readonly until?: number;
      readonly awaits?: "its files" | "other files";
    };

/** A need that does not hold. Work that is under way will meet it, or files that land, or nothing. */
export interface Unmet {
  readonly need: Need;
  readonly is: "coming" | "deferred" | "stuck";
}

export interface Circumstances {
  readonly rule: Rule;
  /** What is within a table is `us`, since only a table of ours is written to. */
  readonly owner: Owner;
  readonly row?: Pick<Row, "status" | "retryAt">;
  readonly now?: number;
  /** It is dropped to make way for another step: that of its own database's drop, or any other. */
  readonly makesWayFor?: "its database" | "another";
  readonly unmet?: Unmet;
  /** None of the change may be written before its files have landed. */
  readonly isUnlanded?: boolean;
  /** Of write ids, and of a table that is to be dropped with them: who else has used them on the target. */
  readonly otherWriter?: OtherWriter;
  /** What a database still holds when it is to be dropped, and the claims to those names. */
  readonly contents?: {
    readonly keys: readonly EntityKey[];
    readonly claims: readonly Claim[];
    readonly restored?: readonly Restored[];
  };
  /** That a restore has put it there, and the source has not changed it since. */
  readonly restored?: Restored;
  /** It is a restore that asks. `steps` include those that would make way. */
  readonly restoring?: { readonly mayAlter: boolean; readonly steps: readonly Step[] };
}

type Subject = Pick<Change, "key" | "gap" | "fields">;
type Case = (change: Subject, given: Circumstances) => Admission | undefined;

const NAMES_SHOWN = 5;
const GO: Admission = { answer: "go" };
const LEAVE: Admission = { answer: "leave" };
const block = (cause: Warning["cause"], reason: string): Admission => ({
  answer: "block",
  why: { cause, reason },
});

function shown(names: readonly string[]): string {
  const more = names.length > NAMES_SHOWN ? ` and ${names.length - NAMES_SHOWN} more` : "";
  return names.slice(0, NAMES_SHOWN).join(", ") + more;
}

const notDue: Case = (_, { row, now = 0 }) => {
  if (row && isUnloggedDrop(row))
    return { answer: "defer", reason: "the source did not log its drop, so -max_drops decides" };
  if (row?.status !== "blocked" || row.retryAt === null || row.retryAt <= now) return undefined;
  return { answer: "defer", reason: "it was refused a moment ago", until: row.retryAt };
};

export const STAYS_RESTORED: Warning = { cause: "restored", reason: "a restore put it there, so it stays" };

/** Only these would undo a restore, since it drops nothing. */
export const couldUndoRestore = (gap: Gap): boolean => gap !== "none" && gap !== "missing";

const staysRestored: Case = ({ gap }, { restored }) =>
  restored && couldUndoRestore(gap) ? { answer: "leave", why: STAYS_RESTORED } : undefined;

/** A column's statistics are part of what is altered, and no object. */
const restores: Case = ({ gap, fields }, { restoring }) => {
  if (!restoring || gap === "none" || gap === "missing") return undefined;
  const differs = `it exists, and differs in ${shown(fields.map(({ field }) => field)) || "its statistics"}`;
  const drop = restoring.steps.find((step) => step.action.startsWith("drop-") && !writesStatistics(step));
  if (drop) {
    const what = `the ${drop.key.kind} ${displayName(drop.key)}`;
    return block(
      "name_taken",
      `${differs}. To change that, ${what} must be dropped, which a restore never does`,
    );
  }
  return restoring.mayAlter ? undefined : block("name_taken", `${differs}. --overwrite alters it`);
};

/** What makes way is put back if it is still wanted, so -include and -exclude have no say. */
const makingWay: Case = (change, given) => {
  if (given.makesWayFor !== "another") return given.makesWayFor && GO;
  return given.owner === "us" ? (otherWriters(change, given) ?? GO) : LEAVE;
};

/** No option takes over or revokes what others granted. What another rule granted is that rule's to mend. */
const othersRights: Case = ({ key, gap, fields }, { owner }) => {
  if (!isRightKind(key.kind) || gap === "none" || gap === "missing" || owner === "us" || owner === "creating")
    return undefined;
  if (owner === "shared")
    return block(
      "granted_by_others",
      "it is to be revoked, but somebody has granted it on the target too, and Hive might revoke theirs",
    );
  if (owner !== "nobody" || !lacksOption(fields)) return LEAVE;
  const reason = "somebody else granted it on the target, without the option to pass it on";
  return { answer: "leave", why: { cause: "granted_by_others", reason } };
};

const ownership: Case = ({ key: { kind, db }, gap, fields }, { owner, rule }) => {
  if (isAccessKind(kind) || owner === "shared") return undefined;
  // No metastore lets this one be dropped.
  if (kind === "database" && db === "default" && gap === "extra") return LEAVE;
  if (owner === "us" || owner === "creating") return undefined;
  const isPruned = owner === "nobody" && (rule.prune || (kind === "database" && rule.cascade));
  if (gap === "extra") return isPruned ? undefined : LEAVE;
  // Statistics alone make no object another's.
  if (owner === "nobody" && (fields.every(({ field }) => field === "writeId") || rule.overwrite))
    return undefined;
  const differs = `differs in ${shown(fields.map(({ field }) => field))}`;
  // Rules may share a database, and replicate different tables in it.
  if (kind === "database" && gap !== "missing") {
    const why = {
      cause: "database_differs",
      reason: `it was already on the target, and ${differs}`,
    } as const;
    return gap === "none" ? LEAVE : { answer: "leave", why };
  }
  return owner === "nobody"
    ? block("name_taken", `the target has a ${kind} of this name that no rule put there, and it ${differs}`)
    : block("other_rule", `rule ${owner.ruleId} owns this name on the target`);
};

/** `-overwrite` takes over what was there first. It is often left on, so it is no consent to lose later writes. */
const otherWriters: Case = (_, { otherWriter: other, rule }) => {
  if (!other) return undefined;
  if (other.is === "expected") return LEAVE;
  const consents = rule.writeIds === "overwrite" || (other.is === "earlier" && rule.overwrite);
  return consents && other.is !== "writing" ? undefined : block("written_on_target", other.reason);
};

const OPERATIONS: Readonly<Record<Gap, readonly Operation[]>> = {
  none: [],
  missing: ["CREATE"],
  different: ["ALTER"],
  unalterable: ["DROP", "CREATE"],
  extra: ["DROP"],
};

const operations: Case = ({ key, gap }, { owner, rule }) => {
  // New rows are none of the three.
  if (key.kind === "write_ids" && gap !== "unalterable") return undefined;
  // Mending what the target made of a create is part of that create.
  if (owner === "creating" && gap === "different") return undefined;
  const excluded = OPERATIONS[gap].find((operation) => !rule.operations.has(operation));
  if (!excluded) return undefined;
  const need = gap === "unalterable" ? "to be dropped and created again" : excluded;
  return {
    answer: "skip",
    why: { cause: "skipped", reason: `it needs ${need}, and the rule excludes ${excluded}` },
  };
};

const files: Case = (_, { isUnlanded }) =>
  isUnlanded ? { answer: "defer", reason: "its files have not landed", awaits: "its files" } : undefined;

const COMING: Readonly<Record<Need["what"], string>> = {
  parent: "its database or table is still to be created",
  contents: "what it holds is dropped first",
  definition: "its table is being read from the source",
  successor: "its new name is not whole yet",
  role: "its role is still to be created",
  partition: "its partition is still to be created",
  "used table": "a table that it uses is still to be created",
  "referenced key": "the key that it points at is still to be created",
  "free name": "a constraint of that name is still to be dropped",
};

/** Whatever else is missing for good, the target's own refusal will name. */
const needs: Case = ({ key }, { unmet, rule }) => {
  if (!unmet) return undefined;
  const { need, is } = unmet;
  const reason = COMING[need.what];
  if (is === "coming") return { answer: "defer", reason };
  if (is === "deferred")
    return { answer: "defer", reason: `${reason}, and that waits for files`, awaits: "other files" };
  if (need.what === "parent") return block("database_missing", `its database ${key.db} is not on the target`);
  if (need.what === "successor") {
    const { partition } = need.table;
    const stays = `it was renamed to ${partition ?? qualified(need.table)}, and stays until that is whole on the target`;
    return rule.operations.has("CREATE")
      ? block("rename_unfinished", stays)
      : { answer: "skip", why: { cause: "skipped", reason: `${stays}, and the rule excludes CREATE` } };
  }
  if (need.what === "referenced key" && !sourceKey(rule, tableKey(need.references)))
    return { answer: "leave", why: foreignKeyOutOfScope(need.references) };
  return undefined;
};

const emptiness: Case = (_, { contents, rule }) => {
  if (!contents) return undefined;
  const restored = contents.restored?.map(({ key }) => displayName(key)) ?? [];
  if (restored.length > 0)
    return block("restored", `it still holds ${shown(restored)}, which a restore put there`);
  const hasClaims = contents.claims.length > 0;
  const left = hasClaims ? contents.claims.map(({ key }) => key) : rule.cascade ? [] : contents.keys;
  if (left.length === 0) return undefined;
  const reason = `it still holds ${shown(left.map(displayName))}, which ${hasClaims ? "a" : "no"} rule put there`;
  return block("database_not_empty", reason);
};

const CASES = [
  notDue,
  staysRestored,
  restores,
  makingWay,
  othersRights,
  ownership,
  otherWriters,
  operations,
  files,
  needs,
  emptiness,
];

/** The first case that applies decides. */
export function admit(change: Subject, given: Circumstances): Admission {
  for (const each of CASES) {
    const admission = each(change, given);
    if (admission) return admission;
  }
  return GO;
}

/** A target fills in or recomputes these when it creates an object. */
const SET_BY_TARGET = /^(parameters\.|managedLocationUri|owner)/;

export const isOnlySetByTarget = (fields: Change["fields"]): boolean =>
  fields.every(({ field }) => SET_BY_TARGET.test(field));

export function ownerOf(
  claim: Claim | undefined,
  ruleId: number | undefined,
  actual: Desired | undefined,
): Owner {
  const held = actual && "right" in actual ? actual : undefined;
  if (!claim || (held && !isClaimed(held.right, claim))) return "nobody";
  if (claim.ruleId !== ruleId) return { ruleId: claim.ruleId };
  if (held) return held.isShared ? "shared" : "us";
  if (claim.state !== "intended" || !actual) return "us";
  const isWhatWeSent = intentsOf(claim).some((sent) => isOnlySetByTarget(diffDesired(sent, actual)));
  return isWhatWeSent ? "creating" : "nobody";
}
