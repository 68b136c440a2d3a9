import { Readable } from 'node:stream';
import { promisify } from 'node:util';
import { Connection, Request, TYPES } from 'tedious';
import type { Driver, Login, Parameter } from './driver.js';

interface Column {
  metadata: { colName: string };
  value: unknown;
}

export async function connect({
  host,
  port,
  database,
  username = '',
  password = '',
  tls,
  timeoutMs,
}: Login): Promise<Driver> {
  const [server = host, instanceName] = host.split('\\');
  const [userName = '', domain] = username.split('\\').reverse();
  const connection = new Connection({
    server,
    authentication: domain
      ? { type: 'ntlm', options: { domain, userName, password } }
      : { type: 'default', options: { userName, password } },
    options: {
      ...(port ? { port } : { instanceName }),
      database,
      encrypt: tls !== undefined,
      trustServerCertificate: tls?.rejectUnauthorized === false,
      connectTimeout: timeoutMs,
      requestTimeout: 0,
    },
  });
  // The request that is running gets the same error.
  connection.on('error', () => {});
  await promisify(connection.connect.bind(connection))();

  return {
    marker: (number) => `@p${number}`,
    rows(sql, parameters) {
      const rows = new Readable({ objectMode: true, read: () => request.resume() });
      const request: Request = new Request(sql, (error) => (error ? rows.destroy(error) : rows.push(null)));
      parameters.forEach((value, index) => request.addParameter(`p${index + 1}`, typeOf(value), value));
      request.on('row', (columns: Column[]) => {
        const row = Object.fromEntries(columns.map(({ metadata, value }) => [metadata.colName, value]));
        if (!rows.push(row)) request.pause();
      });
      connection.execSql(request);
      return rows;
    },
    close: () => connection.close(),
  };
}

function typeOf(value: Parameter): (typeof TYPES)[keyof typeof TYPES] {
  if (typeof value === 'number') return Number.isInteger(value) ? TYPES.BigInt : TYPES.Float;
  return typeof value === 'boolean' ? TYPES.Bit : TYPES.NVarChar;
}
