/** The kinds of entity. Every list of kinds derives from this, and the compiler asks a new one for most of its parts. */
export const KINDS = {
  database: { within: "catalog" },
  function: { within: "database" },
  table: { within: "database" },
  partition: { within: "table" },
  constraint: { within: "table" },
  write_ids: { within: "table" },
  role: { within: "catalog", isAccess: true },
  role_member: { within: "role", isAccess: true },
  database_grant: { within: "database", isAccess: true },
  table_grant: { within: "table", isAccess: true },
} as const satisfies Record<
  string,
  { readonly within: "catalog" | "database" | "table" | "role"; readonly isAccess?: true }
>;

export type EntityKind = keyof typeof KINDS;
type KindWith<Trait> = { [K in EntityKind]: (typeof KINDS)[K] extends Trait ? K : never }[EntityKind];
/** What always follows its table. */
export type ChildKind = KindWith<{ within: "table" }>;
export type AccessKind = KindWith<{ isAccess: true }>;
/** What stands beside the databases, and they themselves. */
export type CatalogKind = Exclude<KindWith<{ within: "catalog" }>, AccessKind>;
export type ContentKind = Exclude<KindWith<{ within: "database" }>, AccessKind>;

export const isKind = (text: string): text is EntityKind => Object.hasOwn(KINDS, text);
export const isChildKind = (kind: EntityKind): kind is ChildKind => KINDS[kind].within === "table";

/** What only `-grants` replicates. */
export const isAccessKind = (kind: EntityKind): boolean => "isAccess" in KINDS[kind];

/** The kind of object that it is applied with. */
export function objectKindOf(kind: EntityKind): EntityKind {
  const { within } = KINDS[kind];
  return within !== "catalog" && (within === "table" || isAccessKind(kind)) ? within : kind;
}

/** A grant or a role's member. Each has a claim of its own, since others make them in the same places. */
export const RIGHT_KINDS = ["role_member", "database_grant", "table_grant"] as const satisfies EntityKind[];
export type RightKind = (typeof RIGHT_KINDS)[number];
export const isRightKind = (kind: EntityKind): kind is RightKind => RIGHT_KINDS.some((each) => each === kind);

export const ENTITY_KINDS: readonly EntityKind[] = Object.keys(KINDS).filter(isKind);
export const CHILD_KINDS: readonly EntityKind[] = ENTITY_KINDS.filter(isChildKind);
export const ACCESS_KINDS: readonly EntityKind[] = ENTITY_KINDS.filter(isAccessKind);
/** What a rule selects, and owns, by name. */
export const OBJECT_KINDS: readonly EntityKind[] = ENTITY_KINDS.filter(
  (kind) => !isChildKind(kind) && !isAccessKind(kind),
);
/** What a database holds. */
export const CONTENT_KINDS = OBJECT_KINDS.filter((kind) => KINDS[kind].within === "database");
