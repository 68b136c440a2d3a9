// All of a store as it was at one moment, and back into an empty one, which may be of the other kind.
import { linkSync, mkdirSync, readdirSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { Lines } from '../json/lines.js';
import { codeOf } from '../model/failure.js';
import { Bodies, DamagedRecord, type StoredBody } from './bodies.js';
import { Database } from './database.js';
import { KeyList } from './keys/key-list.js';
import { insert, rowsOfTable, type Row } from './rows.js';
import { listTables } from './schema.js';
import { rowsOf, type Sql } from './sql.js';
import type { Store } from './store.js';

/** These describe processes. */
const PASSING = ['pollard_workers', 'pollard_actions'];
const MOST_TRIES = 15;
/** The transaction also waits for the backup's disk. */
const BE_PATIENT = `SET LOCAL idle_in_transaction_session_timeout = '10min'`;

/** Rows of one table. Those of the log's records come with their `bodies`, decrypted. */
export interface Portion {
  table: string;
  rows: Row[];
  bodies?: { place: string; keys?: Buffer; lines: Buffer }[];
}

export interface Copying {
  /** An empty folder in the data dir. PostgreSQL needs none. */
  scratch: string;
  /** Nothing is appended to the log until this resolves, so that it can copy other state of the same moment. */
  atTheMoment?: () => Promise<void>;
  write(portion: Portion): Promise<void>;
}

/** Resolves with how many events it has left out, since their records are damaged. A restored store shows those as a gap. */
export async function copyStore(store: Store, { scratch, atTheMoment, ...out }: Copying): Promise<number> {
  const { dataDir, url } = store.database;
  const reading = new Database(dataDir, url);
  const bodies = new Bodies(new Database(scratch, url), store.cipher);
  let damaged = 0;

  async function withBodies(portion: Portion): Promise<Portion> {
    const whole: Required<Portion> = { ...portion, rows: [], bodies: [] };
    for (const { body, ...row } of portion.rows) {
      try {
        const { events, keys, place } = await bodies.read(rowsOf<StoredBody>([{ ...row, bytes: body }])[0]!);
        whole.bodies.push({ place, keys: keys?.bytes, lines: events.bytes });
        whole.rows.push(row);
      } catch (error) {
        if (!(error instanceof DamagedRecord)) throw error;
        damaged += Number(row.next) - Number(row.first);
      }
    }
    return whole;
  }

  async function copy(sql: Sql): Promise<void> {
    await sql.query(url ? `SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY; ${BE_PATIENT}` : 'BEGIN');
    if (atTheMoment ?? !url) {
      await whileLocked(store.database, async () => {
        if (!url) linkFiles(join(dataDir, 'log'), join(scratch, 'log'));
        await atTheMoment?.();
        // A transaction's first query decides what it sees.
        await sql.query('SELECT 1 FROM pollard_streams LIMIT 1');
      });
    }
    for (const table of listTables().filter(({ name }) => !PASSING.includes(name))) {
      for await (const rows of rowsOfTable(sql, table)) {
        const portion = { table: table.name, rows };
        await out.write(table.name === 'pollard_records' ? await withBodies(portion) : portion);
      }
    }
    if (!url) await sql.query('COMMIT');
  }

  // In SQLite, `transaction` is for writers.
  await (url ? reading.transaction(copy) : copy(reading)).finally(() => reading.close());
  return damaged;
}

async function whileLocked(database: Database, work: () => Promise<void>, tries = 1): Promise<void> {
  try {
    await database.transaction(async (sql) => {
      if (database.url) await sql.query('LOCK TABLE pollard_streams IN SHARE MODE');
      await work();
    });
  } catch (error) {
    if (codeOf(error) !== 'SQLITE_BUSY' || tries === MOST_TRIES) throw error;
    await whileLocked(database, work, tries + 1);
  }
}

/** The log's files never change, so a second name keeps each as it is, while the workers go on trimming. */
function linkFiles(from: string, to: string): void {
  mkdirSync(to);
  for (const name of existsSync(from) ? readdirSync(from) : []) {
    try {
      linkSync(join(from, name), join(to, name));
    } catch (error) {
      // Its records had been trimmed before the lock.
      if (codeOf(error) !== 'ENOENT') throw error;
    }
  }
}

export async function isEmpty(sql: Sql): Promise<boolean> {
  return (await sql.query('SELECT 1 FROM pollard_streams LIMIT 1')).length === 0;
}

/** In one transaction, of which `last` is the last step. No other process may be using the store. */
export function fillStore(
  { database, bodies }: Store,
  portions: AsyncIterable<Portion>,
  last: (sql: Sql) => Promise<void>,
): Promise<void> {
  const tables = listTables();

  async function withBodies({ rows, bodies: plain = [] }: Portion): Promise<Row[]> {
    const stored: Row[] = [];
    for (const [nth, { place, keys, lines }] of plain.entries()) {
      const [written] = await bodies.write([
        { place, keys: keys && KeyList.fromBytes(keys), events: Lines.split(lines) },
      ]);
      const { id, storedSize, cipherKey, bytes, file, fileOffset } = written!;
      stored.push({
        ...rows[nth],
        id,
        stored_size: storedSize,
        cipher_key: cipherKey,
        body: bytes,
        file,
        file_offset: fileOffset,
      });
    }
    return stored;
  }

  return database.transaction(async (sql) => {
    if (database.url) await sql.query(BE_PATIENT);
    for await (const portion of portions) {
      const { name, key } = tables.find((table) => table.name === portion.table)!;
      const rows = portion.bodies ? await withBodies(portion) : portion.rows;
      // The entries that the audit log has here already stay.
      const columns = Object.keys(rows[0] ?? {}).filter((column) => name !== 'pollard_audit' || column !== 'id');
      const values = rows.map((row) => columns.map((column) => row[column]));
      const replace = `(${key.join()}) DO UPDATE SET ${columns.map((column) => `${column} = excluded.${column}`).join()}`;
      await insert(sql, `${name} (${columns.join()})`, values, replace);
    }
    await sql.query('UPDATE pollard_readers SET owner = NULL');
    for (const { name } of database.url ? tables.filter(({ isNumbered }) => isNumbered) : [])
      await sql.query(`SELECT setval(pg_get_serial_sequence('${name}', 'id'), max(id)) FROM ${name}`);
    await last(sql);
  }, 'durable');
}
