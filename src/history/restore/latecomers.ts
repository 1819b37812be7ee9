/** The applier alters any partition of a table that it holds. This spares those that others add after the plan. */
import { type MetastoreWriter, Refusal, type TargetMetastore } from "../../hive/metastore.ts";
import type { Partition, Table } from "../../model/entities.ts";
import { type EntityKey, keyId, partitionKey, partitionName } from "../../model/names.ts";

const namesOf = (table: Table, partitions: readonly Partition[]): string[] =>
  partitions.map(({ values }) => partitionName(table.partitionKeys, values));

/** `object`, with some of its members replaced. */
const overriding = <T extends object>(object: T, members: Partial<T>): T =>
  new Proxy(object, {
    get(_, name) {
      const member: unknown = Reflect.get(Object.hasOwn(members, name) ? members : object, name);
      return typeof member === "function" ? member.bind(object) : member;
    },
  });

export class Latecomers {
  /** Planned as missing, and not yet sent. So one that is there is somebody else's. */
  readonly #unsent = new Set<string>();

  expectMissing(key: EntityKey): void {
    this.#unsent.add(keyId(key));
  }

  sparedOn(target: TargetMetastore): TargetMetastore {
    return overriding(target, {
      ...this.#writesOf(target),
      guarded: (...hooks) => {
        const writer = target.guarded?.(...hooks) ?? target;
        return overriding(writer, this.#writesOf(writer));
      },
    });
  }

  #writesOf(writer: MetastoreWriter): Partial<MetastoreWriter> {
    return {
      addPartitions: (table, partitions) => {
        for (const name of namesOf(table, partitions)) this.#unsent.delete(keyId(partitionKey(table, name)));
        return writer.addPartitions(table, partitions);
      },
      alterPartitions: async (table, partitions) => {
        this.#assertOurs(table, namesOf(table, partitions));
        return writer.alterPartitions(table, partitions);
      },
      setPartitionStatistics: async (table, byName) => {
        this.#assertOurs(table, [...byName.keys()]);
        return writer.setPartitionStatistics(table, byName);
      },
      deleteStatistics: async (table, partition, column, engine) => {
        this.#assertOurs(table, partition === undefined ? [] : [partition]);
        return writer.deleteStatistics(table, partition, column, engine);
      },
    };
  }

  #assertOurs(table: Table, names: readonly string[]): void {
    const late = names.find((name) => this.#unsent.has(keyId(partitionKey(table, name))));
    if (late !== undefined)
      throw new Refusal("AlreadyExistsException", `${late} was added meanwhile. --overwrite alters it`);
  }
}
