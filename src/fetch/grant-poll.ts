import { keyOfRight, mapRight, unmapRight } from "../../projections/grants.ts";
import { Refusal } from "../hive/metastore.ts";
import { membersWithin } from "../hive/rights.ts";
import { recentGrants } from "../hive/shared-reads.ts";
import { UnansweredCalls } from "../hive/unanswered.ts";
import type { ObjectGrant, TableName } from "../model/entities.ts";
import { sameJson } from "../model/equality.ts";
import { distinctKeys, KeyMap } from "../model/key-map.ts";
import { ACCESS_KINDS } from "../model/kinds.ts";
import {
  DEFAULT_PARTITION_VALUE,
  type EntityKey,
  keyId,
  objectOf,
  partitionValues,
  qualified,
  sameTable,
} from "../model/names.ts";
import { blocked, type KeyedProblem } from "../model/problems.ts";
import { ALL_GRANTS, type Right, rightKey, rightOf } from "../model/rights.ts";
import type { StreamEvent } from "../model/stream-events.ts";
import { chunksOf, groupBy } from "../runtime/batches.ts";
import type { RefreshOptions } from "./refresh.ts";
import type { Pass, Unlogged } from "./refresher.ts";
import { confirmRights, selectRights } from "./source-rights.ts";

const COMPARED_AT_ONCE = 1_000;
/** Each of these can take two calls. */
const CONFIRMED_AT_ONCE = 50;

type Part = () => Promise<StreamEvent[]>;

/** One event for each database, table or role. */
function eventsOf(granted: readonly Right[], revoked: readonly Right[]): StreamEvent[] {
  const isRevoked = new Set(revoked);
  const split = <Each extends Right>(rights: readonly Each[]) => ({
    granted: rights.filter((right) => !isRevoked.has(right)),
    revoked: rights.filter((right) => isRevoked.has(right)),
  });
  const byObject = groupBy([...granted, ...revoked], (right) => keyId(objectOf(rightKey(right))));
  return [...byObject.values()].flatMap(([first, ...rest]): StreamEvent[] => {
    if (!first) return [];
    if ("role" in first) {
      const members = split([first, ...rest.filter((each) => "role" in each)]);
      return [{ type: "RoleRead", data: { role: first.role, ...members }, metadata: {} }];
    }
    const grants = split([first, ...rest.filter((each) => "db" in each)]);
    return [
      {
        type: "GrantsRead",
        data: { db: first.db, table: first.table || undefined, ...grants },
        metadata: {},
      },
    ];
  });
}

const roleEvent = (role: string, unused?: true): StreamEvent => ({
  type: "RoleRead",
  data: { role, granted: [], revoked: [], unused },
  metadata: {},
});

/** A grant has a partition's values, but not its table's keys. */
const nameByValues = (table: TableName, values: readonly string[]): string =>
  qualified(table) + JSON.stringify(values.map((value) => value || DEFAULT_PARTITION_VALUE));

/** Its database's or table's, and its partition's. */
const namesOf = (grant: ObjectGrant): string[] =>
  grant.partitionValues ? [qualified(grant), nameByValues(grant, grant.partitionValues)] : [qualified(grant)];

/** The names that an event gives to something else, or takes away. */
function namesChangedBy({ type, data }: StreamEvent): string[] {
  if (type === "DatabaseCreated" || type === "DatabaseDropped") return [`${data.db}.`];
  if (type === "TableCreated" || type === "TableDropped") return [qualified(data)];
  if (type === "PartitionsDropped")
    return data.names.map((name) => nameByValues(data, partitionValues(name)));
  return type === "TableAltered" && !sameTable(data.before, data.after)
    ? [data.before, data.after].map(qualified)
    : [];
}

/** One pass over the grants, roles and members. It lists them once, and records only what differs from the rows. */
class GrantPoll implements Pass {
  readonly startedAt: number;
  problems: readonly KeyedProblem[] = [];
  readonly #options: RefreshOptions;
  readonly #unansweredCalls: UnansweredCalls;
  #parts: Part[];
  /** What the step under way has found to do after itself. */
  #following: Part[] = [];
  #isListed = false;
  /** The source's newest event id just after the list was made. */
  #listedAt = Number.POSITIVE_INFINITY;
  /** The list may tell of what had these names before, so they are left to the next pass. */
  readonly #changed = new Set<string>();

  constructor(options: RefreshOptions, maxAgeMs: number, unansweredCalls: UnansweredCalls) {
    this.#options = options;
    this.#unansweredCalls = unansweredCalls;
    this.startedAt = options.clock.now();
    this.#parts = [() => this.#list(maxAgeMs)];
  }

  get done(): boolean {
    return this.#parts.length === 0;
  }

  /** Until the log has caught up with the list, a name may mean one table in the rows and another in the list. */
  get awaitsLog(): boolean {
    return this.#isListed && (this.#options.ledger.progress.cursor?.eventId ?? 0) < this.#listedAt;
  }

  async step(): Promise<StreamEvent[]> {
    try {
      return (await this.#parts[0]?.()) ?? [];
    } catch (error) {
      const judged = await this.#unansweredCalls.judge("grants", error);
      if (!(judged instanceof Refusal)) throw judged;
      const reason = `the source refuses to tell its grants or roles: ${judged.message}`;
      this.problems = [blocked(ALL_GRANTS, "grants_unread", reason, this.#options.clock.wallTime())];
      return [];
    }
  }

  advance(): void {
    this.#parts = [...this.#following.splice(0), ...this.#parts.slice(1)];
    this.#isListed = true;
    if (this.done && this.problems.length === 0) this.#unansweredCalls.reset("grants");
  }

  screen(observed: readonly StreamEvent[], logged: readonly StreamEvent[], headId: number): StreamEvent[] {
    if (this.#isListed) this.#listedAt = Math.min(this.#listedAt, headId);
    for (const name of logged.flatMap(namesChangedBy)) this.#changed.add(name);
    const holds = (grant: ObjectGrant): boolean => !namesOf(grant).some((name) => this.#changed.has(name));
    return observed.flatMap((event) =>
      event.type === "GrantsRead"
        ? eventsOf(event.data.granted.filter(holds), event.data.revoked.filter(holds))
        : event,
    );
  }

  async #list(maxAgeMs: number): Promise<StreamEvent[]> {
    const { rule, source, state, clock } = this.#options;
    const { roles, rights: selected } = await selectRights(
      source,
      rule,
      await recentGrants(source, clock, maxAgeMs),
    );
    const stored = await state.read.findKeys({ kinds: ACCESS_KINDS, present: true });
    const named = new Set(roles);
    const storedRoles = new Set(stored.flatMap(({ kind, table }) => (kind === "role" ? table : [])));
    // A role that no grant names any more gains no members, but those that it has still change and leave.
    const followed = new Set(stored.flatMap(({ kind, table }) => (kind === "role_member" ? table : [])));
    const former = await membersWithin(
      source,
      [...followed].filter((role) => !named.has(role)),
    );
    const known = KeyMap.of(stored, (key) => key);
    const staying = [...former]
      .flatMap(([role, members]) => (named.has(role) ? [] : members))
      .filter((member) => known.get(keyOfRight(rule, member)));
    const rights = [...selected, ...staying];
    const listed = KeyMap.of(rights, (right) => keyOfRight(rule, right));
    const lacking = stored.filter((key) => key.kind !== "role" && !listed.get(key));
    const ofRoles = [
      ...roles.filter((role) => !storedRoles.has(role)).map((role) => roleEvent(role)),
      ...[...storedRoles]
        .filter((role) => !named.has(role) && !former.has(role))
        .map((role) => roleEvent(role, true)),
    ];
    this.#following = [
      ...chunksOf(ofRoles, COMPARED_AT_ONCE).map((events) => async () => events),
      ...chunksOf(lacking, CONFIRMED_AT_ONCE).map((keys) => () => this.#confirm(keys)),
      ...chunksOf(rights, COMPARED_AT_ONCE).map((some) => () => this.#compare(some)),
    ];
    return [];
  }

  /** The rows of these rights, and whether the rule has what each is on. */
  async #load(keys: readonly EntityKey[]) {
    const rows = KeyMap.byKey(
      await this.#options.state.read.getRows(distinctKeys([...keys, ...keys.map(objectOf)])),
    );
    return {
      stored: (key: EntityKey) => rightOf(rows.get(key)?.desired),
      hasObject: (key: EntityKey) => key.kind === "role_member" || Boolean(rows.get(objectOf(key))?.desired),
      /** Its database was dropped with no event, and that drop has been dealt with. */
      isLeftOver: (key: EntityKey) => key.kind === "database_grant" && !rows.get(objectOf(key)),
    };
  }

  async #compare(rights: readonly Right[]): Promise<StreamEvent[]> {
    const { rule } = this.#options;
    const listed = rights.map((right) => ({ right, key: keyOfRight(rule, right) }));
    const { stored, hasObject } = await this.#load(listed.map(({ key }) => key));
    const news = listed.filter(
      ({ right, key }) => hasObject(key) && !sameJson(stored(key), mapRight(rule, right)),
    );
    // To change one is to revoke it first.
    const changed = news.flatMap(({ key }) => (stored(key) ? key : []));
    this.#following = chunksOf(changed, CONFIRMED_AT_ONCE).map((keys) => () => this.#confirm(keys));
    return eventsOf(
      news.flatMap(({ right, key }) => (stored(key) ? [] : right)),
      [],
    );
  }

  async #confirm(keys: readonly EntityKey[]): Promise<StreamEvent[]> {
    const { rule, source } = this.#options;
    const { stored, hasObject, isLeftOver } = await this.#load(keys);
    const onSource = (some: readonly EntityKey[]): Right[] =>
      some.flatMap((key) => stored(key) ?? []).flatMap((right) => unmapRight(rule, right) ?? []);
    const { held, revoked } = await confirmRights(source, rule, onSource(keys.filter(hasObject)));
    return eventsOf(
      held.filter((right) => !sameJson(stored(keyOfRight(rule, right)), mapRight(rule, right))),
      [...revoked, ...onSource(keys.filter(isLeftOver))],
    );
  }
}

/** A database or table that is new to the rows may have come with grants, as its owner's do. */
const bringsGrants = (event: StreamEvent): boolean =>
  event.type === "TableRead" ||
  event.type === "DatabaseRead" ||
  (event.type !== "PartitionsDropped" && namesChangedBy(event).length > 0);

export function grantsOf({ source }: Pick<RefreshOptions, "source">): Unlogged {
  const unansweredCalls = new UnansweredCalls(source);
  return {
    name: "grants and roles",
    problemKey: ALL_GRANTS,
    begin: (options, maxAgeMs) => new GrantPoll(options, maxAgeMs, unansweredCalls),
    isOutdatedBy: bringsGrants,
  };
}
