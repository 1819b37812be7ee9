/** What the product is measured against. Each runs in this process, which is warm, and stores nothing. */

import { readAddressBook } from "../../src/hive/config/address-book.ts";
import type { Metastore } from "../../src/hive/metastore.ts";
import { decodeReply, encodeCall, method } from "../../src/hive/thrift/messages.ts";
import { list, struct, text } from "../../src/hive/thrift/schema.ts";
import { openChannel } from "../../src/hive/transport/open-channel.ts";
import type { Partition, Table } from "../../src/model/entities.ts";
import { type Contents, SOURCE, TARGET } from "./catalog.ts";
import { chunks, range, withWorkers } from "./measure.ts";

export const PARTITIONS_PER_CALL = 500;

/** "The limit": from memory, in bulk, with the connections spread over tables. */
export async function writeInBulk(target: Metastore, contents: Contents, connections: number): Promise<void> {
  await target.createDatabase(contents.database);
  await withWorkers(connections, contents.tables, async ({ table, partitions }) => {
    await target.createTable(table);
    for (const batch of chunks(partitions, PARTITIONS_PER_CALL)) await target.addPartitions(table, batch);
  });
}

const moved = (location?: string) => location?.replace(`hdfs://${SOURCE}/`, `hdfs://${TARGET}/`);

/**
 * A model of the calls in SSM's snapshot, not SSM: 16 workers read everything, and then 10 write it, one
 * object a call. SSM's own database and its scheduler's sleeps are left out, which favours it.
 */
export async function copyInSsmPattern(source: Metastore, target: Metastore, db: string): Promise<void> {
  const database = (await source.getDatabase(db))!;
  const tables: Table[] = [];
  const partitions: [Table, Partition][] = [];
  await withWorkers(16, await source.listTables(db), async (name) => {
    const [table] = await source.getTables(db, [name]);
    const found = await source.getPartitions(table!, await source.listPartitionNames(table!));
    await source.getConstraints(table!);
    tables.push(table!);
    for (const partition of found) partitions.push([table!, partition]);
  });
  await target.createDatabase({ ...database, locationUri: moved(database.locationUri) });
  await withWorkers(10, tables, (table) => target.createTable({ ...table, location: moved(table.location) }));
  await withWorkers(10, partitions, ([table, partition]) =>
    target.addPartitions(table, [{ ...partition, location: moved(partition.location) }]),
  );
}

/** All that a faithful copy or comparison must read, with the product's own client, and nothing done with it. */
export async function readEverything(
  client: Metastore,
  db: string,
  connections: number,
  onTable: (table: Table, partitions: Partition[]) => Promise<void> = async () => {},
): Promise<void> {
  await withWorkers(connections, await client.getTables(db, await client.listTables(db)), async (table) => {
    await client.getTableStatistics(table);
    await client.getConstraints(table);
    const names = table.partitionKeys.length > 0 ? await client.listPartitionNames(table) : [];
    const partitions = await client.getPartitions(table, names, true);
    await client.getPartitionStatistics(table, names);
    await onTable(table, partitions);
  });
}

/** The limit's writes, fed by those reads. */
export async function copyBare(
  source: Metastore,
  target: Metastore,
  db: string,
  connections: number,
): Promise<void> {
  const database = (await source.getDatabase(db))!;
  await target.createDatabase({ ...database, locationUri: moved(database.locationUri) });
  await readEverything(source, db, connections, async (table, partitions) => {
    await target.createTable({ ...table, location: moved(table.location) });
    await target.addPartitions(
      table,
      partitions.map((each) => ({ ...each, location: moved(each.location) })),
    );
  });
}

const ANY_FIELD = range(20);
const Group = struct({ partitions: [1, list(struct({}, ANY_FIELD))] }, ANY_FIELD);
const Spec = struct({ sharingDescriptor: [4, Group], others: [5, Group] }, ANY_FIELD);
const getPartitionsWithSpecs = method(
  { request: [1, struct({ db: [2, text], table: [3, text], projection: [7, struct({})] })] },
  struct({ specs: [1, list(Spec)] }),
  ["MetaException"],
);

/** Fetches a database's tables, and their partitions in Hive's compact form, which it counts but does not decode. */
export async function readBare(
  client: Metastore,
  uri: string,
  db: string,
  connections: number,
): Promise<number> {
  const endpoint = (await readAddressBook({})).endpoint(uri, "source");
  const channels = await Promise.all(range(connections).map(() => openChannel(endpoint)));
  const call = { protocol: "binary", name: "get_partitions_with_specs", sequence: 1 } as const;
  let partitions = 0;
  try {
    const tables = await client.getTables(db, await client.listTables(db));
    const partitioned = tables.filter((table) => table.partitionKeys.length > 0);
    await withWorkers(connections, partitioned, async ({ table }, worker) => {
      const request = encodeCall(call, getPartitionsWithSpecs, { request: { db, table, projection: {} } });
      const reply = decodeReply(
        call,
        getPartitionsWithSpecs,
        await channels[worker]!.exchange(request, 120_000),
      );
      if ("failure" in reply) throw new Error(`${call.name}: ${reply.failure.message}`);
      for (const { sharingDescriptor, others } of reply.result.specs ?? []) {
        partitions += (sharingDescriptor?.partitions?.length ?? 0) + (others?.partitions?.length ?? 0);
      }
    });
  } finally {
    for (const channel of channels) channel.close();
  }
  return partitions;
}
