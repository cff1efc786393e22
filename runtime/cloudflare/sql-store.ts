import { inlineBytesMax, type KeyRange } from "../port.ts";
import type { BilledStore } from "../usage-meter.ts";

/*
 * A table without row ids costs one billed row a write, where a table and its index cost two. But SQLite reads such a
 * table's rows whole to compare keys, so large values are kept beside it.
 */
const schema = `
  CREATE TABLE records (key TEXT PRIMARY KEY, value BLOB, large INTEGER) WITHOUT ROWID;
  CREATE TABLE large (id INTEGER PRIMARY KEY, value BLOB);
  CREATE TRIGGER record_deleted AFTER DELETE ON records WHEN old.large IS NOT NULL
    BEGIN DELETE FROM large WHERE id = old.large; END;
  CREATE TRIGGER record_replaced AFTER UPDATE ON records WHEN old.large IS NOT NULL
    BEGIN DELETE FROM large WHERE id = old.large; END;`;

/** The port's store on a Durable Object's SQLite. An object that is only read stores nothing, not even tables. */
export class SqlStore implements BilledStore {
  /** As SQLite counts them for the bill, since this instance was made. */
  rowsWritten = 0;
  readonly #storage: DurableObjectStorage;
  readonly #sql: SqlStorage;
  #empty: boolean;
  /** As of the last write. Asking SQLite costs a statement. */
  #bytes: number | undefined;

  constructor(storage: DurableObjectStorage) {
    this.#storage = storage;
    this.#sql = storage.sql;
    this.#empty = this.#sql.exec("SELECT 1 FROM sqlite_master WHERE name = 'records'").toArray().length === 0;
  }

  get bytes(): number {
    if (this.#empty) return 0;
    this.#bytes ??= this.#sql.databaseSize;
    return this.#bytes;
  }

  get(key: string): Uint8Array | undefined {
    if (this.#empty) return undefined;
    const query = `SELECT coalesce(records.value, large.value) AS value
      FROM records LEFT JOIN large ON large.id = records.large WHERE key = ?`;
    const [row] = this.#sql.exec<{ value: ArrayBuffer | null }>(query, key).toArray();
    return row && new Uint8Array(row.value ?? new ArrayBuffer(0));
  }

  put(key: string, value: Uint8Array): void {
    if (this.#empty) this.#write(schema);
    this.#empty = false;
    const inline = value.length <= inlineBytesMax;
    if (!inline) this.#write("INSERT INTO large (value) VALUES (?)", value);
    this.#write(
      `INSERT INTO records VALUES (?, ?, ${inline ? "NULL" : "last_insert_rowid()"})
        ON CONFLICT DO UPDATE SET value = excluded.value, large = excluded.large`,
      key,
      inline ? value : null,
    );
  }

  keys({ from, to }: KeyRange, { limit = -1, reverse = false } = {}): string[] {
    if (this.#empty) return [];
    const query = `SELECT key FROM records WHERE key >= ? AND key < ? ORDER BY key ${reverse ? "DESC" : "ASC"} LIMIT ?`;
    return Array.from(this.#sql.exec(query, from, to, limit).raw<[string]>(), ([key]) => key);
  }

  delete({ from, to }: KeyRange): void {
    if (!this.#empty) this.#write("DELETE FROM records WHERE key >= ? AND key < ?", from, to);
  }

  clear(): Promise<void> {
    this.#empty = true;
    return this.#storage.deleteAll();
  }

  #write(statement: string, ...values: unknown[]): void {
    this.#bytes = undefined;
    this.rowsWritten += this.#sql.exec(statement, ...values).rowsWritten;
  }
}
