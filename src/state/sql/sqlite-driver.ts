/** Kysely's own SQLite driver prepares every statement anew, and never lets the event loop turn. */
import { setImmediate } from "node:timers/promises";
import {
  CompiledQuery,
  type DatabaseConnection,
  type Driver,
  Kysely,
  type QueryResult,
  SqliteAdapter,
  SqliteIntrospector,
  SqliteQueryCompiler,
} from "kysely";
import type Libsql from "libsql";
import AsyncLibsql from "libsql/promise";
import type { Fault } from "../../model/fault.ts";
import { Mutex } from "../../runtime/mutex.ts";
import type { Sql } from "./database.ts";

const MAX_STATEMENTS = 300;
const BREATHE_AFTER_MS = 10;

export function codeOf(error: unknown): string {
  return error instanceof Error && "code" in error ? String(error.code) : "";
}

interface Prepared {
  readonly statement: Libsql.Statement<unknown[]>;
  /** Of a statement that gives rows. libsql makes arrays of cells faster than it makes objects. */
  readonly columns: readonly string[] | undefined;
}

function rowOf<Row>(columns: readonly string[], cells: unknown): Row {
  const row: Record<string, unknown> = {};
  if (Array.isArray(cells)) for (let i = 0; i < cells.length; i++) row[columns[i] ?? ""] = cells[i];
  // libsql gives rows no type; Kysely infers theirs from the query.
  return row as Row;
}

class SqliteDriver implements Driver, DatabaseConnection {
  readonly #connection: Libsql.Database;
  readonly #faultOf: (error: unknown) => Fault;
  readonly #statements = new Map<string, Prepared>();
  readonly #turns = new Mutex();
  #endTurn = (): void => {};
  #closed = false;
  #busySince: number | undefined;

  constructor(connection: Libsql.Database, faultOf: (error: unknown) => Fault) {
    this.#connection = connection;
    this.#faultOf = faultOf;
  }

  async init(): Promise<void> {}

  acquireConnection(): Promise<DatabaseConnection> {
    return new Promise((begin) => {
      const turn = (): Promise<void> =>
        new Promise((end) => {
          this.#endTurn = end;
          begin(this);
        });
      void this.#turns.run(turn);
    });
  }

  async releaseConnection(): Promise<void> {
    this.#endTurn();
  }

  async beginTransaction(): Promise<void> {
    await this.executeQuery(CompiledQuery.raw("begin immediate"));
  }

  /** On a thread of libsql's, so that the process works on while the disk does. Its two APIs share one handle. */
  async commitTransaction(): Promise<void> {
    try {
      await AsyncLibsql.prototype.exec.call(this.#connection, "commit");
    } catch (error) {
      throw this.#faultOf(error);
    }
  }

  async rollbackTransaction(): Promise<void> {
    // A full disk rolls back by itself.
    if (!this.#closed && this.#connection.inTransaction) this.#connection.exec("rollback");
  }

  async destroy(): Promise<void> {
    await this.#turns.run(async () => {
      this.#closed = true;
      this.#statements.clear();
    });
  }

  async executeQuery<Row>({ sql, parameters }: CompiledQuery): Promise<QueryResult<Row>> {
    await this.#breathe();
    try {
      if (this.#closed) throw new Error("it is closed");
      const { statement, columns } = this.#prepared(sql);
      if (columns) return { rows: statement.all(parameters).map((cells) => rowOf<Row>(columns, cells)) };
      return { rows: [], numAffectedRows: BigInt(statement.run(parameters).changes) };
    } catch (error) {
      this.#statements.delete(sql);
      throw this.#faultOf(error);
    }
  }

  streamQuery(): never {
    throw new Error("queries are read in pages, not streamed");
  }

  /** Queries answer at once, so a loop of them would keep timers and sockets waiting until it ends. */
  async #breathe(): Promise<void> {
    if (this.#busySince === undefined) {
      this.#busySince = performance.now();
      void setImmediate().then(() => {
        this.#busySince = undefined;
      });
    } else if (performance.now() - this.#busySince > BREATHE_AFTER_MS) await setImmediate();
  }

  #prepared(sql: string): Prepared {
    const known = this.#statements.get(sql);
    if (known) return known;
    const statement = this.#connection.prepare(sql);
    const columns = statement.reader
      ? statement
          .raw()
          .columns()
          .map((column) => column.name)
      : undefined;
    if (this.#statements.size >= MAX_STATEMENTS) this.#statements.clear();
    this.#statements.set(sql, { statement, columns });
    return { statement, columns };
  }
}

export function kyselyOn(connection: Libsql.Database, faultOf: (error: unknown) => Fault): Sql {
  return new Kysely({
    dialect: {
      createAdapter: () => new SqliteAdapter(),
      createDriver: () => new SqliteDriver(connection, faultOf),
      createIntrospector: (db) => new SqliteIntrospector(db),
      createQueryCompiler: () => new SqliteQueryCompiler(),
    },
  });
}
