import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { addAbortSignal, Readable } from 'node:stream';
import { z } from 'zod';
import type { JsonNode } from '../../../json/node.js';
import { Failure } from '../../../model/failure.js';
import { SECOND } from '../../../model/window.js';
import { requiredText } from '../../../schema/fields.js';
import {
  defineDataSource,
  driverFailure,
  heading,
  insecure,
  PAGE_RECORDS,
  port,
  recordOf,
  timeout,
} from '../datasource.js';
import type { Parameter } from './driver.js';

/** Each is loaded when a task first connects with it. */
const DRIVERS = {
  mysql: () => import('./mysql.js'),
  mssql: () => import('./mssql.js'),
  postgres: () => import('./postgres.js'),
};

const NO_TEDIOUS =
  "is mssql, whose driver is not installed. Run `npm install tedious@18` in the folder above Pollard's own, with --global if Pollard was installed so.";

const QUOTES_AND_COMMENTS = /'(?:[^']|'')*'|"[^"]*"|`[^`]*`|--.*|\/\*[^]*?\*\//g;
/** Stands for a value while a statement is looked over. No statement holds this character. */
const HOLE = '\0';

const fields = z.strictObject({
  ...heading,
  sqltype: z
    .enum(['mysql', 'mssql', 'postgres'])
    .meta({ spellings: { mariadb: 'mysql', postgresql: 'postgres', sqlserver: 'mssql' } }),
  host: requiredText,
  port,
  database: z.string().optional(),
  username: z.string().optional(),
  password: z.string().optional(),
  encrypt: z.boolean().default(false),
  insecure_skip_verify: insecure,
  timeout,
});

export const sql = defineDataSource(fields, (given, { scope, secrets }) => {
  const { sqltype, host, database, username, password } = given;
  if (sqltype === 'mssql' && !username)
    return scope.at('username').error(String.raw`is missing. For a Windows account, write DOMAIN\user.`);
  if (sqltype === 'mssql' && !isInstalled('tedious')) return scope.at('sqltype').error(NO_TEDIOUS);
  secrets.add(password);
  const server = `the database at ${host}`;
  const timeoutMs = given.timeout * SECOND;
  const tls = given.encrypt ? { rejectUnauthorized: !given.insecure_skip_verify } : undefined;

  return {
    check(texts) {
      if (texts.join('').trim() === '') throw new Error('is missing. Write the SELECT statement');
      if (unquoted(texts).join(HOLE).match(QUOTES_AND_COMMENTS)?.join('').includes(HOLE))
        throw new Error(
          "has a token inside quotes or a comment, where no value can be bound. Write CONCAT('%', #name#)",
        );
    },
    async connect({ signal }) {
      const { connect } = await DRIVERS[sqltype]();
      const driver = await connect({ host, port: given.port, database, username, password, tls, timeoutMs }).catch(
        (error: unknown) => Promise.reject(driverFailure(server, error)),
      );
      return {
        async *read({ texts, values }) {
          const statement = unquoted(texts).reduce((all, text, number) => all + driver.marker(number) + text);
          try {
            yield* inPages(driver.rows(statement, values.map(parameterOf)), timeoutMs, signal);
          } catch (error) {
            throw driverFailure(server, error);
          }
        },
        close: () => driver.close(),
      };
    },
  };
});

function isInstalled(name: string): boolean {
  const folders = createRequire(import.meta.url).resolve.paths(name) ?? [];
  return folders.some((folder) => existsSync(join(folder, name)));
}

/** People write `'#name#'` as they would a pasted value. A bound one takes no quotes. */
function unquoted(texts: string[]): string[] {
  return texts
    .join(HOLE)
    .replace(QUOTES_AND_COMMENTS, (quoted) => (quoted === `'${HOLE}'` ? HOLE : quoted))
    .replaceAll(` N${HOLE}`, ` ${HOLE}`)
    .split(HOLE);
}

function parameterOf(value: JsonNode): Parameter {
  const isExact = value.type === 'number' && String(Number(value.json)) === value.json;
  return isExact || value.type === 'boolean' || value.type === 'null' ? (value.toValue() as Parameter) : value.text;
}

/** Drivers differ in what their own timeouts cover, so the wait for each row is timed here. */
async function* inPages(
  rows: AsyncIterable<object>,
  timeoutMs: number,
  signal: AbortSignal,
): AsyncGenerator<{ events: Buffer[]; position: null }> {
  const iterator = rows[Symbol.asyncIterator]();
  // Without the iterator's `return`, which would wait for the very row that is overdue.
  const stream = addAbortSignal(
    signal,
    Readable.from({ [Symbol.asyncIterator]: () => ({ next: () => iterator.next() }) }),
  );
  const message = `The query gave no row for ${timeoutMs / SECOND} s. Raise the timeout of its data source.`;
  const timer = setTimeout(
    () => stream.destroy(new Failure(message, { kind: 'network', summary: 'timed out' })),
    timeoutMs,
  );
  try {
    let events: Buffer[] = [];
    for await (const row of stream as AsyncIterable<object>) {
      if (events.push(recordOf(row)) === PAGE_RECORDS) {
        yield { events, position: null };
        events = [];
      }
      timer.refresh();
    }
    yield { events, position: null };
  } finally {
    clearTimeout(timer);
  }
}
