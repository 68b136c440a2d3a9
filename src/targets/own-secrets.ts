// A target whose references name the connector or the table, as for a token of each table's own. It stands for one target
// for each value, which is compiled when it is written to. The names of devices and tenants alone are filled in earlier.
import { randomUUID } from 'node:crypto';
import { fingerprint } from '../json/digest.js';
import { mapStrings } from '../json/value.js';
import { Failure, messageOf } from '../model/failure.js';
import { Scope } from '../schema/scope.js';
import { Connections } from './connections.js';
import type { Connection, Notes, Stream, Target, TargetSite, TargetType, Writer } from './target.js';
import { replacing, Template, writeByValue, type Ingest } from './sending/templates.js';

const REFERENCE = /\$(?:env|secret)?\{(?:[^{}]*\{\{\s*_ingest\.[^{}]*\}\})+[^{}]*\}/gi;
/** A name can neither leave its folder nor add a field to the reference. */
const inReference = replacing(/[^\p{L}\p{N} ._@+-]|^\./gu, 200);
/** Passes for a token, a name and a URL alike, while the other properties are checked. */
const STAND_IN = 'https://unresolved.invalid';

/** Gives the value of one reference, or reports why there is none. */
export type Resolve = (reference: string, scope: Scope) => Promise<string | undefined>;

export function compileTarget(
  type: TargetType,
  properties: unknown,
  site: TargetSite,
  scope: Scope,
  resolve?: Resolve,
): Target | undefined {
  const errorsBefore = scope.errorCount;
  const references = new Map<string, Template>();
  const sampled = mapStrings(properties, (text, path) =>
    text.replace(REFERENCE, (reference) => {
      try {
        references.set(reference, new Template(reference, inReference));
      } catch (error) {
        scope.at(...path).error(messageOf(error));
      }
      scope.at(...path).mute();
      return STAND_IN;
    }),
  );
  const sample = type.compile(sampled, site, scope);
  if (references.size === 0) return sample;
  if (scope.errorCount > errorsBefore) return undefined;

  async function compileFor(ingest: Ingest): Promise<Target> {
    const own = Scope.root();
    const values = new Map<string, string | undefined>();
    for (const [reference, template] of references)
      values.set(reference, await resolve?.(template.render(ingest), own));
    const filled = mapStrings(properties, (text) => text.replace(REFERENCE, (reference) => values.get(reference)!));
    const target = [...values.values()].every((value) => value !== undefined)
      ? type.compile(filled, site, own)
      : undefined;
    if (target && own.errorCount === 0) return target;
    const message = `it ${own.problems.map((problem) => problem.message).join(' ')}`;
    throw new Failure(message, { kind: 'config', summary: 'no secret of its own' });
  }

  const isByTable = [...references.values()].some(({ fields }) => fields.includes('table'));
  const variantFor: Target['variantFor'] = (stream) =>
    JSON.stringify([sample?.variantFor?.(stream), ...Array.from(references.values(), (each) => each.render(stream))]);
  // Its references are resolved by the config that it came from, so no other config may share it.
  return {
    ...sample,
    name: site.name,
    id: randomUUID(),
    destination: fingerprint([sample?.destination, ...references.keys()]),
    index: undefined,
    variantFor,
    open: () => family(compileFor, isByTable),
  };
}

function family(compileFor: (ingest: Ingest) => Promise<Target>, isByTable: boolean): Connection {
  const members = new Connections();

  async function writerFor(stream: Stream, notes: Notes, table?: string): Promise<Writer> {
    const { connection, release } = await members.acquire(await compileFor({ ...stream, table }));
    try {
      const writer = await connection.writer(stream, notes);
      return {
        write: (batch) => writer.write(batch),
        close: () => Promise.resolve(writer.close?.()).finally(release),
      };
    } catch (error) {
      release();
      throw error;
    }
  }

  return {
    writer: (stream, notes) =>
      isByTable ? byTable(stream, (table) => writerFor(stream, notes, table)) : writerFor(stream, notes),
    async check(stream) {
      if (isByTable) return undefined;
      const { connection, release } = await members.acquire(await compileFor(stream));
      return Promise.resolve(connection.check?.(stream)).finally(release);
    },
    // Not released: its files are read for as long as the caller likes, so only `close` may end the connection.
    archive: async (stream) => (await members.acquire(await compileFor(stream))).connection.archive?.(stream),
    close: () => members.close(),
  };
}

function byTable(stream: Stream, open: (table?: string) => Promise<Writer>): Writer {
  const writers = new Map<string | undefined, Promise<Writer>>();
  const writerOf = (table?: string): Promise<Writer> => {
    if (!writers.has(table)) writers.set(table, open(table));
    return writers.get(table)!;
  };
  return {
    write: (batch) =>
      writeByValue(
        batch,
        stream,
        ({ table }) => table,
        async (part, table) => (await writerOf(table)).write(part),
      ),
    async close() {
      await Promise.allSettled([...writers.values()].map(async (writer) => (await writer).close?.()));
    },
  };
}
