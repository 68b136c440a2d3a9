import pg from 'pg';
import Cursor from 'pg-cursor';
import { PAGE_RECORDS } from '../datasource.js';
import type { Driver, Login } from './driver.js';

export async function connect({ username, tls, timeoutMs, ...login }: Login): Promise<Driver> {
  const client = new pg.Client({ ...login, user: username, ssl: tls ?? false, connectionTimeoutMillis: timeoutMs });
  const { DATE, TIMESTAMP, INT8 } = pg.types.builtins;
  // These have no time zone, and a JavaScript date would give them the worker's.
  for (const type of [DATE, TIMESTAMP]) client.setTypeParser(type, String);
  client.setTypeParser(INT8, (digits) => (Number.isSafeInteger(Number(digits)) ? Number(digits) : digits));
  // The statement that is running gets the same error.
  client.on('error', () => {});
  await client.connect();

  return {
    marker: (number) => `$${number}`,
    async *rows(sql, parameters) {
      const cursor = client.query(new Cursor<object>(sql, parameters));
      for (let rows; (rows = await cursor.read(PAGE_RECORDS)).length > 0;) yield* rows;
    },
    close: () => void client.end(),
  };
}
