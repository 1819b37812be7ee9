/** The limits that docs/guarantees.md states, each narrowed to the entities that it concerns in this run. */
import { qualified } from "../../../src/model/names.ts";
import type { Problem } from "../../../src/model/status.ts";
import { isImpossible, isKeptDescription } from "../../support/ddl/impossible.ts";
import type { Dump, DumpedEntity, Mismatch } from "../../support/equality.ts";
import { visibleConstraints } from "../../support/memory/hive/constraints.ts";
import type { World } from "../world.ts";
import { isAbout, objectLabel, objectName } from "./dump.ts";
import type { JudgedRule } from "./judged-rule.ts";

/** What ends each: nothing, a repair, `-overwrite -prune`, or a drop by hand. With `listed`, the rule must name it as a problem. */
export const LIMITS = {
  "a foreign object": { cure: "none", listed: false },
  "a name that a stranger has": { cure: "none", listed: true },
  "a state that no call gives": { cure: "none", listed: true },
  "a constraint name that a table had twice": { cure: "none", listed: false },
  "something extra in an adopted table": { cure: "none", listed: false },
  "a constraint that went with its namesake": { cure: "repair", listed: false },
  "a name that was hidden before the rule had it": { cure: "repair", listed: false },
  "a write that lands after a last look that came early": { cure: "repair", listed: false },
  "a name that the source hides": { cure: "none", listed: false },
  "a renamed table whose new name is blocked": { cure: "none", listed: true },
  "an object that the store has forgotten": { cure: "overwrite", listed: false },
  "a name that a hidden foreign key has": { cure: "drop", listed: true },
} as const;

export type Limit = keyof typeof LIMITS;

export class Limits {
  /** By name: constraints that Hive dropped, with no event, along with a table that the rule may not have read. */
  readonly namesakes = new Set<string>();
  /** As in `MemoryMetastore.hidden`. */
  readonly hiddenUnseen = new Set<string>();
  /** By label, under the target's names: what the rule made after the backup that its store was put back from. */
  readonly forgotten = new Set<string>();
  /** The same: tables that the rule may have taken over from a stranger. */
  readonly adopted = new Set<string>();
  /** By label: the target's constraints at that backup. The store no longer knows which of them a drop has taken along. */
  readonly heldAtBackup = new Set<string>();
  /** By name. Hive brought a hidden foreign key back, though its SQL allows no name twice. */
  readonly ambiguous = new Set<string>();
  /** By label: objects that a write has reached after a process whose clock is ahead had taken over. */
  readonly writtenUnwatched = new Set<string>();
  /** By parent and name, with their tables: foreign keys that were hidden while the rule did not own those. */
  private readonly hiddenUnowned = new Map<string, string>();
  /** Its store has been put back from a backup. */
  wasRestored = false;
  private readonly world: World;
  private readonly rule: JudgedRule;

  constructor(world: World, rule: JudgedRule) {
    this.world = world;
    this.rule = rule;
  }

  /** Call it after each statement on the source. */
  noteStatement(statement: string): void {
    const { history, source } = this.world;
    for (const stored of source.hive.tables.values()) {
      const names = visibleConstraints(source.hive, stored).map(({ name }) => name);
      for (const name of names.filter((each, i) => names.indexOf(each) !== i)) this.ambiguous.add(name);
    }
    const dropped = statement.match(/(?<=drop (table|database) )[\w.]+/g) ?? [];
    if (dropped.length === 0) return;
    const [before, after] = history.versions.slice(-2).map(({ dump }) => dump) as [Dump, Dump];
    const wasDropped = (name: string) => dropped.some((each) => `${name}.`.startsWith(`${each}.`));
    const constraints = [...before].filter(([, { kind }]) => kind === "constraint");
    const known = (name: string) =>
      constraints.some(
        ([label, entity]) =>
          entity.part === name &&
          this.rule.isProvenToHave(label) &&
          [entity, { ...entity.value.references, object: entity.value.references?.table }].some((each) =>
            wasDropped(objectName(each)),
          ),
      );
    for (const [label, entity] of constraints)
      if (!after.has(label) && !wasDropped(objectName(entity)) && !known(entity.part))
        this.namesakes.add(entity.part);
  }

  forget(label: string): void {
    this.forgotten.add(label);
    this.adopted.add(label);
  }

  /** Whether a limit accounts for a problem, even where the two sides are equal. */
  explains({ cause, name }: Problem): boolean {
    const { strangers, source } = this.world;
    const onSource = name.replace(/^\w+/, (db) => `${this.rule.scope.sourceDatabase(db)}`);
    const hides = (name: string) =>
      [...source.hidden].some((each) => isAbout(each, name) || isAbout(name, each));
    if (hides(name) || hides(onSource)) return true;
    // While a table hides one partition, none of them can be proven gone.
    if (cause === "hidden" && [name, onSource].some((each) => hides(each.replace(/\/.*/, "")))) return true;
    return cause === "database_not_empty" && strangers.use(name);
  }

  /** Call it once a cure has been given. */
  end(cure: "repair" | "overwrite"): void {
    for (const each of cure === "repair"
      ? [this.namesakes, this.heldAtBackup, this.hiddenUnseen, this.writtenUnwatched]
      : [this.forgotten])
      each.clear();
  }

  /** The limit that allows this mismatch, if one does. `expected` is all that the target should hold. */
  of(mismatch: Mismatch, expected: Dump, blocked: readonly string[]): Limit | undefined {
    const { entity, problem } = mismatch;
    const { strangers } = this.world;
    const label = objectLabel(entity);
    const isConstraint = entity.kind === "constraint";
    const isExtra = problem === "extra";
    if (strangers.has(label) && isExtra) return "a foreign object";
    if (strangers.has(label) && this.isHiddenAndBlocked(entity, blocked))
      return "a name that the source hides";
    if (strangers.has(label))
      return this.isHiddenUnseen(entity)
        ? "a name that was hidden before the rule had it"
        : "a name that a stranger has";
    if (this.forgotten.has(label)) return "an object that the store has forgotten";
    if (this.writtenUnwatched.has(label)) return "a write that lands after a last look that came early";
    if (isConstraint && this.ambiguous.has(entity.part)) return "a constraint name that a table had twice";
    if (isConstraint && this.namesakes.has(entity.part) && problem !== "missing")
      return "a constraint that went with its namesake";
    if (isConstraint && problem === "missing" && this.needsPlaceOfNamesake(entity))
      return "a constraint that went with its namesake";
    if (problem === "missing" && this.heldAtBackup.has(`${label}/${isConstraint && entity.part}`))
      return "a constraint that went with its namesake";
    if (problem === "missing" && this.holderOfHiddenNamesake(entity))
      return "a name that a hidden foreign key has";
    if (isKeptDescription(mismatch)) return "a state that no call gives";
    if (entity.kind === "database" && isExtra && strangers.use(entity.db))
      return "a name that a stranger has";
    if (entity.kind === "database" && isExtra && this.hasForgottenIn(entity.db))
      return "an object that the store has forgotten";
    if (isExtra && entity.part && this.adopted.has(label) && !this.rule.may("-prune"))
      return "something extra in an adopted table";
    if ((problem === "missing" || this.wasRestored) && this.isHiddenUnseen(entity))
      return "a name that was hidden before the rule had it";
    if (this.isHiddenAndBlocked(entity, blocked)) return "a name that the source hides";
    if (isExtra && this.awaitsRename(entity, blocked)) return "a renamed table whose new name is blocked";
    if (isConstraint && problem === "missing" && this.isHeldByOldCopy(entity.part, blocked))
      return "a renamed table whose new name is blocked";
    return entity.kind === "database" ? undefined : this.ofDependent(entity, expected, blocked);
  }

  /** Call it after each write. From a table that it owns, the rule drops a foreign key before that is hidden. */
  noteHiddenKeys(): void {
    for (const label of this.forgotten)
      for (const key of label.startsWith("table ") ? this.hiddenKeysOf(label.slice("table ".length)) : [])
        this.hiddenUnowned.set(key, label.slice("table ".length));
  }

  holderOfHiddenNamesake({ kind, db, object, part }: DumpedEntity) {
    const key = `${db}.${object}/${part}`;
    const holder = kind === "constraint" && this.hiddenUnowned.get(key);
    return holder && this.hiddenKeysOf(holder).includes(key)
      ? this.world.target.hive.tables.get(holder).table
      : undefined;
  }

  private hiddenKeysOf(table: string): string[] {
    const { hive } = this.world.target;
    const stored = hive.tables.get(table);
    const visible = stored ? visibleConstraints(hive, stored).map(({ name }) => name) : [];
    const hidden = stored?.constraints.filter(({ name }) => !visible.includes(name)) ?? [];
    return hidden.map(({ name, references }) => `${qualified(references)}/${name}`);
  }

  /** A view or a foreign key shares the fate of the tables that it needs. */
  private ofDependent(entity: DumpedEntity, expected: Dump, blocked: readonly string[]): Limit | undefined {
    const lacks = (holds: (table: DumpedEntity) => boolean) =>
      isImpossible(entity, expected, ({ db, table }) => holds(expected.get(`table ${db}.${table}`)!));
    if (lacks(() => false)) return "a state that no call gives";
    if (lacks((table) => this.world.strangers.has(objectLabel(table)))) return "a name that a stranger has";
    if (lacks((table) => this.forgotten.has(objectLabel(table))))
      return "an object that the store has forgotten";
    if (lacks((table) => this.isHiddenUnseen(table))) return "a name that was hidden before the rule had it";
    if (lacks((table) => this.isHiddenAndBlocked(table, blocked))) return "a name that the source hides";
    return undefined;
  }

  private isHiddenAndBlocked(entity: DumpedEntity, blocked: readonly string[]): boolean {
    const name = objectName(this.rule.scope.onSource(entity));
    const isHidden = [...this.world.source.hidden].some(
      (each) => isAbout(name, each) || (entity.object && isAbout(each, name)),
    );
    return isHidden && this.rule.scope.isNamed(entity, blocked);
  }

  /**
   * A table has one primary key, so one that has stayed keeps out the next, and the foreign keys to that. Any that has
   * stayed keeps out a foreign key of its name that points at its table.
   */
  private needsPlaceOfNamesake({ db, object, part, value }: DumpedEntity): boolean {
    if (value.kind !== "primaryKey" && !value.references) return false;
    const table = this.world.target.hive.tables.get(qualified(value.references ?? { db, table: object }));
    const stayed = table?.constraints.filter(({ name }) => this.namesakes.has(name)) ?? [];
    return stayed.some(({ kind, name }) => kind === "primaryKey" || (value.references && name === part));
  }

  /** Whether an entity is, holds or belongs to the old copy of a table that is blocked under its new name. */
  private awaitsRename({ db, object }: DumpedEntity, blocked: readonly string[]): boolean {
    const { history, target, restores, lastGapVersion } = this.world;
    const { scope } = this.rule;
    const copies = [...target.hive.tables.keys()].filter((name) => isAbout(name, objectName({ db, object })));
    // After a restore or a gap, no event tells the rule that the new name is another table's now.
    const chains = copies.flatMap((name) =>
      history.namesSince(
        name.replace(db, `${scope.sourceDatabase(db)}`),
        0,
        restores.length > 0 || lastGapVersion > 0,
      ),
    );
    return chains.some((chain) => {
      const [newDb = "", newName = ""] = chain?.slice(1).at(-1)?.split(".") ?? [];
      return scope.isNamed({ db: scope.targetDatabase(newDb), object: newName }, blocked);
    });
  }

  /** Hive can refuse a constraint whose name another table has. */
  private isHeldByOldCopy(name: string, blocked: readonly string[]): boolean {
    return [...this.world.targetDump().values()].some(
      (each) => each.kind === "constraint" && each.part === name && this.awaitsRename(each, blocked),
    );
  }

  private hasForgottenIn(db: string): boolean {
    return [...this.forgotten].some((label) => label.includes(` ${db}.`));
  }

  private isHiddenUnseen(entity: DumpedEntity): boolean {
    const { db, object, part } = this.rule.scope.onSource(entity);
    const names = [db, `${db}.${object}`, `${db}.${object}/${part.split(":")[0]}`];
    return names.some((name) => this.hiddenUnseen.has(name));
  }
}
