/** The embedded store: one SQLite file in the data directory. */
import { accessSync, constants, existsSync, mkdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { CompiledQuery, sql } from "kysely";
import Libsql from "libsql";
import { Fault, messageOf } from "../../model/fault.ts";
import { type Database, type Phrases, varyingColumns } from "./database.ts";
import { codeOf, kyselyOn } from "./sqlite-driver.ts";

export const STATE_FILE = "state.db";
const LOCK_FILE = "lock";
/** A writer keeps readers out only while it opens or closes the file. */
const READER_PATIENCE_MS = 5_000;
/** Each size is a statement of its own to prepare and keep. */
const STATEMENT_ROWS = [100, 20, 4, 1];

const phrases: Phrases = {
  withRows: (before, types, rows, after) => {
    const varying = varyingColumns(rows);
    const selected = types.map((_, i) => (varying.includes(i) ? `column${varying.indexOf(i) + 1}` : "?"));
    const shared = rows[0]?.filter((_, i) => !varying.includes(i)) ?? [];
    const row = `(${varying.map(() => "?").join(",")})`;
    const statements: CompiledQuery[] = [];
    let start = 0;
    for (const size of STATEMENT_ROWS) {
      for (; start + size <= rows.length; start += size) {
        const values = `values ${`${row},`.repeat(size - 1)}${row}`;
        // Without the `where`, SQLite would take an `on conflict` for the start of a join's condition.
        const source = shared.length === 0 ? values : `select ${selected} from (${values}) where true`;
        const cells: unknown[] = [...shared];
        for (const each of rows.slice(start, start + size)) for (const i of varying) cells.push(each[i]);
        statements.push(CompiledQuery.raw(`${before} ${source} ${after}`, cells));
      }
    }
    return statements;
  },
  among: (column, values) =>
    sql`${sql.ref(column)} in (select value from json_each(${JSON.stringify(values)}))`,
  findTable: (name) => sql`select 1 from sqlite_master where type = 'table' and name = ${name}`,
  now: sql`(unixepoch('subsec') * 1000)`,
  // One connection writes, so every transaction has the whole store to itself.
  forUpdate: sql``,
  forUpdateIfFree: sql``,
  takeTurns: sql`select 1`,
  serialKey: "integer primary key autoincrement",
  text: "text",
};

function faultOf(name: string, error: unknown): Fault {
  const code = codeOf(error);
  const detail = messageOf(error);
  if (/^SQLITE_(CORRUPT|NOTADB)/.test(code)) {
    return new Fault(
      "store_unusable",
      `${name} is damaged (${STATE_FILE}: ${detail}). Restore it from a backup, or move it away and add the rules again.`,
    );
  }
  if (/^SQLITE_(READONLY|CANTOPEN|PERM)/.test(code) || /^E[A-Z]+$/.test(code)) {
    return new Fault(
      "store_unusable",
      `${name} cannot be written (${detail}). Give this user write access, or choose another with --data-dir.`,
    );
  }
  return new Fault("store_unavailable", `${name} failed: ${detail}. Check that its disk works and has room.`);
}

/** SQLite's lock on a file is the operating system's, so it ends with the process, however that ends. */
function lockDirectory(directory: string, name: string): Libsql.Database {
  const lock = new Libsql(join(directory, LOCK_FILE));
  try {
    lock.exec("pragma journal_mode = off; begin exclusive");
    return lock;
  } catch (error) {
    lock.close();
    if (!codeOf(error).startsWith("SQLITE_BUSY")) throw error;
    throw new Fault(
      "store_unusable",
      `${name} is in use by another hms-replicator process. Stop that one, or choose another with --data-dir.`,
    );
  }
}

function connect(file: string): Libsql.Database {
  const connection = new Libsql(file);
  // `full`, because a claim that a power cut loses cannot be rebuilt from the stream.
  connection.exec(`pragma page_size = 4096; pragma journal_mode = wal;
    pragma synchronous = full; pragma cache_size = -4000;
    pragma temp_store = memory; pragma wal_autocheckpoint = 8000; pragma journal_size_limit = 67108864`);
  return connection;
}

export function openDataDirectory(path: string): Database {
  const directory = resolve(path);
  const name = `the data directory ${directory}`;
  const opened: Libsql.Database[] = [];
  const keep = (connection: Libsql.Database): Libsql.Database => {
    opened.unshift(connection);
    return connection;
  };
  const closeFiles = (): void => {
    for (const connection of opened.splice(0)) connection.close();
  };
  try {
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    const file = join(directory, STATE_FILE);
    for (const each of [directory, file, join(directory, LOCK_FILE)].filter(existsSync)) {
      accessSync(each, constants.R_OK | constants.W_OK);
    }
    keep(lockDirectory(directory, name));
    const writer = kyselyOn(keep(connect(file)), (error) => faultOf(name, error));
    const reader = kyselyOn(keep(connect(file)), (error) => faultOf(name, error));
    const close = async (): Promise<void> => {
      await reader.destroy();
      // Leaves everything in the one file. If that fails, the next start reads the log instead.
      await sql`pragma wal_checkpoint(truncate)`.execute(writer).catch(() => {});
      await writer.destroy();
      closeFiles();
    };
    return { name, exclusive: true, phrases, reader, writer, control: writer, evict: async () => {}, close };
  } catch (error) {
    closeFiles();
    throw error instanceof Fault ? error : faultOf(name, error);
  }
}

/** Takes no lock, so it works beside the process that has the directory. Undefined if nothing is stored. */
export function readDataDirectory(path: string): Database | undefined {
  const file = resolve(path, STATE_FILE);
  if (!existsSync(file)) return undefined;
  const name = `the data directory ${resolve(path)}`;
  try {
    accessSync(file, constants.R_OK);
    return onOneConnection(
      name,
      new Libsql(`${pathToFileURL(file).href}?mode=ro`, { timeout: READER_PATIENCE_MS }),
    );
  } catch (error) {
    throw new Fault(
      "store_unusable",
      `${name} cannot be read (${messageOf(error)}). Give this user access, or choose another with --data-dir.`,
    );
  }
}

/** For tests. It has one connection, so reads wait for an open transaction. */
export function openMemoryDatabase(): Database {
  return onOneConnection("the in-memory store", new Libsql(":memory:"));
}

function onOneConnection(name: string, connection: Libsql.Database): Database {
  const db = kyselyOn(connection, (error) => faultOf(name, error));
  const close = async (): Promise<void> => {
    await db.destroy();
    connection.close();
  };
  return {
    name,
    exclusive: true,
    phrases,
    reader: db,
    writer: db,
    control: db,
    evict: async () => {},
    close,
  };
}
