/** What a difference in the metadata means for a query. */
import { isAccessKind, isChildKind } from "../model/kinds.ts";
import { displayName } from "../model/names.ts";
import type { Reason } from "../model/readiness.ts";
import type { FoundDifference } from "../verify/sides.ts";
import { because } from "./reasons.ts";

const FIELDS_NAMED = 3;

function fieldsText({ fields }: FoundDifference): string {
  const more = fields.length > FIELDS_NAMED ? ` and ${fields.length - FIELDS_NAMED} other fields` : "";
  return (
    fields
      .slice(0, FIELDS_NAMED)
      .map(({ field }) => field)
      .join(", ") + more
  );
}

/** Undefined where no query is the worse for it. */
export function reasonOfDifference(differing: FoundDifference): Reason | undefined {
  const { key, gap, unreadable, statistics, fields } = differing;
  if (isAccessKind(key.kind)) {
    if (unreadable) return because("grants_unread", `grants could not be compared: ${unreadable}`);
    return gap === "extra"
      ? undefined
      : because("not_granted", `the target lacks ${key.name || `the role ${displayName(key)}`}`);
  }
  if (key.kind === "write_ids") {
    const values = fields.map(
      ({ field, source, target }) =>
        `${field} is ${source ?? "not set"} on the source, and ${target ?? "not set"} on the target`,
    );
    return because("other_write_ids", unreadable ?? (values.join("; ") || "the target lacks its write ids"));
  }
  const what = isChildKind(key.kind) ? `its ${key.kind} ${key.name}` : "it";
  if (unreadable) return because("unreadable", `${what} could not be compared: ${unreadable}`);
  if (statistics) return because("differs", `${what} has other column statistics on the target`);
  if (gap === "missing") return because("differs", `${what} is missing on the target`);
  if (gap === "extra") return because("only_on_target", `${what} is only on the target`);
  // Of a database only the location matters, and that is judged by itself.
  return key.kind === "database"
    ? undefined
    : because("differs", `${what} differs in ${fieldsText(differing)}`);
}
