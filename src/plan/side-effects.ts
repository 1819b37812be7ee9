/** What Hive takes, hides or refuses along with a step, and the steps that must therefore come before it. */

import type { Constraint, Grant, Table, TableName } from "../model/entities.ts";
import { constraintKey, type EntityKey, qualified, sameTable, tableKey } from "../model/names.ts";
import type { RowFilter } from "../model/rows.ts";
import { isTransactional } from "../model/table-traits.ts";
import type { Allocation } from "../model/write-ids.ts";
import { whyConstraintCannotFit } from "./fit.ts";
import type { Setting } from "./kind.ts";
import { rankOf, type Step } from "./steps.ts";
import { clearLeftIds, endTransactions } from "./write-ids.ts";

/** What is around a step's entity. A step depends on only some of these parts. */
export interface Surroundings {
  /** On the target: a database's tables and functions, and all materialized views. */
  readonly contents: readonly EntityKey[];
  readonly views: readonly Table[];
  /** On the target: the table's constraints, and the foreign keys that point at it. */
  readonly constraints: readonly Constraint[];
  readonly referrers: readonly { readonly table: TableName; readonly constraint: Constraint }[];
  /** In the rows: the constraints that the table should have, and the names of all that it has or is pointed at by. */
  readonly wanted: readonly Constraint[];
  readonly tiedNames: readonly string[];
  /** Of a rename, on the target: the grants of the old copy and of the new one, and the old copies' constraints. */
  readonly grants: { readonly old: readonly Grant[]; readonly successor: readonly Grant[] } | undefined;
  readonly formerConstraints: Surroundings["referrers"];
  /** On the target: a transactional table's write ids, and those that an earlier table has left under a free name. */
  readonly allocation: Allocation | undefined;
  readonly leftIds: Allocation | undefined;
}

/** Hive refuses to drop a database that has this parameter. The source lost it first, perhaps unseen. */
const REPLICATION_MARK = "repl.source.for";

/** Hive 4 drops every constraint of the same name, in any table. */
const namesakes = (names: readonly string[]): RowFilter[] =>
  names.length > 0 ? [{ kinds: ["constraint"], names }] : [];

/** What Hive drops with a table: the foreign keys that point at it, and every namesake of those and of its own. */
export const tiedTo = (table: TableName, names: readonly string[]): RowFilter[] => [
  { parent: qualified(table) },
  ...namesakes(names),
];

/** Dirty ones too: their version must move on, in case another visit is about to settle them. */
const applied = (filters: readonly RowFilter[]): RowFilter[] =>
  filters.map((filter) => ({ ...filter, present: true, statuses: ["clean", "dirty", "blocked", "skipped"] }));

function dropObject(key: EntityKey): Step {
  if (key.kind === "function") return { action: "drop-function", key };
  // Marked twice, since a view's own visit reads out of turn, and may have found it still there.
  const own = applied([{ kinds: ["table"], db: key.db, table: key.table }]);
  return { action: "drop-table", key, spoils: own, spoilsAfter: own };
}

const dropConstraint = (table: TableName, constraint: Constraint): Step => ({
  action: "drop-constraint",
  key: constraintKey(table, constraint.name),
  constraint,
});

/** Hive refuses a whole call that repeats one of these, whoever granted it. */
const rightOf = ({ principal, principalType, privilege, column, authorizer }: Grant): string =>
  JSON.stringify([principal, principalType, privilege.toLowerCase(), column, authorizer]);

/** Hive drops a table's grants with it, whereas its own rename keeps them. */
function handOverGrants(
  { key, renamedTo }: Step & { action: "drop-table" },
  found: Surroundings["grants"],
): Step[] {
  if (!renamedTo || !found) return [];
  const missing = new Map(found.old.map((grant) => [rightOf(grant), grant]));
  for (const grant of found.successor) missing.delete(rightOf(grant));
  const [grants, detail] = [[...missing.values()], `to ${qualified(renamedTo)}`];
  return grants.length > 0 ? [{ action: "copy-table-grants", key, to: renamedTo, grants, detail }] : [];
}

/** The steps that make way for a step, and then that step with all that it spoils and needs. */
export function planAround(
  step: Step,
  around: Partial<Surroundings>,
  at: Pick<Setting, "can" | "isSource">,
): [before: Step[], step: Step] {
  const { contents = [], views = [], constraints = [], referrers = [], wanted = [], tiedNames = [] } = around;
  const { key } = step;
  switch (step.action) {
    case "drop-db": {
      const { [REPLICATION_MARK]: mark, ...parameters } = step.database.parameters;
      const database = { ...step.database, parameters };
      const unmark: Step = { action: "alter-db", key, database, detail: REPLICATION_MARK };
      // One by one, since Hive's own cascade would take constraints elsewhere with it unseen.
      return [[...contents.map(dropObject), ...(mark === undefined ? [] : [unmark])], step];
    }
    case "drop-table": {
      // Hive 4 refuses to drop a table that a materialized view uses.
      const users = views.filter(
        (view) =>
          !sameTable(view, key) && view.materialization?.tablesUsed.some((used) => sameTable(used, key)),
      );
      const stored = [...constraints, ...referrers.map(({ constraint }) => constraint)].map(
        ({ name }) => name,
      );
      const spoils = [...applied(tiedTo(key, [...stored, ...tiedNames])), ...(step.spoils ?? [])];
      const drops = users.map((view) => ({
        ...dropObject(tableKey(view)),
        isTransactional: isTransactional(view),
      }));
      const before: Step[] = [...handOverGrants(step, around.grants), ...drops];
      if (around.allocation) before.push(...endTransactions(key, around.allocation));
      return [before, { ...step, spoils }];
    }
    case "drop-constraint": {
      // Hive would only hide the foreign keys that point at a key, and bring them back with the next one.
      const users = referrers.filter(({ constraint: { references } }) =>
        references?.columns.every((column) => step.constraint.columns.includes(column)),
      );
      const before = users.map(({ table, constraint }) => dropConstraint(table, constraint));
      return [before, { ...step, spoils: applied(namesakes([key.name])) }];
    }
    case "alter-table": {
      // Each version of Hive spoils the constraints on changed columns in its own way.
      const atRisk = constraints.filter(
        ({ columns }) =>
          !at.can.keepsConstraintsOnAlter || columns.some((each) => step.columnsLost?.includes(each)),
      );
      return [atRisk.map((each) => dropConstraint(key, each)).sort((a, b) => rankOf(a) - rankOf(b)), step];
    }
    case "create-table": {
      // Hive takes a foreign key to the table itself in no other call.
      const keys = wanted.filter(
        (each) =>
          (each.kind === "primaryKey" || (each.references && sameTable(each.references, key))) &&
          !whyConstraintCannotFit(each, step.table, at),
      );
      const clearing = around.leftIds ? clearLeftIds(key, around.leftIds, at) : [];
      if (!keys.some(({ references }) => references)) return [clearing, step];
      // The copy under a former name waits for this one, so it gives up those names first.
      const before = (around.formerConstraints ?? [])
        .filter(({ constraint }) => keys.some(({ name }) => name === constraint.name))
        .map(({ table, constraint }) => dropConstraint(table, constraint))
        .sort((a, b) => rankOf(a) - rankOf(b));
      const awaited = keys.filter(({ name }) => !before.some((each) => each.key.name === name));
      return [
        [...clearing, ...before],
        { ...step, keys, needs: awaited.map(({ name }) => ({ what: "free name", name })) },
      ];
    }
    default:
      return [[], step];
  }
}
