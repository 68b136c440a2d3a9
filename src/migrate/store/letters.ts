// The open dead letters. They were lines in files, and a database beside those knew which had been closed.
import { existsSync } from 'node:fs';
import { readdir, readFile } from 'node:fs/promises';
import { dirname, join, sep } from 'node:path';
import type { DeviceConfig } from '../../config/device.js';
import { Lines } from '../../json/lines.js';
import type { Encrypted } from '../../model/encrypted.js';
import { MINUTE } from '../../model/window.js';
import { lookUp } from '../../schema/spelling.js';
import type { NewLetter } from '../../store/dead-letters.js';
import type { Sql } from '../../store/sql.js';
import type { Store } from '../../store/store.js';
import { isTask, type Stream } from '../../store/streams.js';
import { folderName } from '../../targets/file/index.js';
import type { EarlierFiles } from './files.js';
import type { Steps } from './tables.js';

const AT_A_TIME = 500;
/** It ends the head of a line: inside a JSON string, its quotes would be escaped. */
const EVENT_KEY = ',"event":';

interface EarlierLetter extends NewLetter {
  device: string;
  connector: string;
  route?: string;
  madeAt: number;
  /** Version 1 knew no way to close a letter, so its letters have never failed the check. */
  isAccepted: boolean;
}

export async function* letters(files: EarlierFiles, store: Store): Steps {
  const root = join(files.folder, 'dead-letters');
  if (!existsSync(root)) return;
  const index = files.database('dead-letters.db');
  const owners = new Owners(store, await store.streams.list());
  for (const file of (await readdir(root, { recursive: true })).filter((name) => name.endsWith('.ndjson')).sort()) {
    type Indexed = { start: number; open: number; device: string; connector: string };
    const rows = await index.query<Indexed>('SELECT start, open, device, connector FROM letters WHERE file = $1', [
      file,
    ]);
    const indexed = new Map(rows.map((row) => [row.start, row]));
    // A file was closed at 32 MB.
    const lines = Lines.split(await readFile(join(root, file)));
    for (let from = 0; from < lines.length; from += AT_A_TIME) {
      const found: [number, EarlierLetter][] = [];
      for (let nth = from; nth < Math.min(from + AT_A_TIME, lines.length); nth++) {
        const letter = letterIn(lines.at(nth)!, dirname(file));
        // The index also knows of renames.
        const known = indexed.get(lines.startOf(nth));
        if (!letter || known?.open === 0) continue;
        const { stream, targetsOf } = await owners.of(known ?? letter);
        const targets = letter.target === null && letter.stage === 'pipeline' ? targetsOf(letter.route) : [];
        for (const target of targets.length > 0 ? targets : [letter.target])
          found.push([stream, { ...letter, target }]);
      }
      yield async (sql) => {
        for (const [stream, { stage, target, event, reason, window, table, eventTime, madeAt, isAccepted }] of found) {
          await addLetters(sql, store, stream, [{ stage, target, event, reason, window, table, eventTime }], madeAt);
          const accept =
            'UPDATE pollard_letters SET is_accepted = 1 WHERE id = (SELECT max(id) FROM pollard_letters WHERE stream = $1)';
          if (isAccepted) await sql.query(accept, [stream]);
        }
      };
    }
  }
}

/** They are all for one target, whose count of delivered events has included them until now. */
export async function addLetters(
  sql: Sql,
  store: Store,
  stream: number,
  own: NewLetter[],
  madeAt: number,
): Promise<void> {
  await store.letters.add(sql, stream, own, madeAt);
  await sql.query(
    `UPDATE pollard_readers SET dead_letters = dead_letters + $3, delivered = greatest(delivered - $3, 0)
     WHERE stream = $1 AND target = $2 AND purpose = 'live'`,
    [stream, own[0]?.target, own.length],
  );
}

interface Owner {
  stream: number;
  /** A letter that a pipeline made was for all the targets that lay ahead of it. */
  targetsOf(route?: string): string[];
}

class Owners {
  readonly #byFolder = new Map<string, Stream>();
  readonly #known = new Map<string, Owner>();

  constructor(
    private readonly store: Store,
    streams: Stream[],
  ) {
    // Version 1 stored only the names of their folders.
    for (const stream of streams.filter((each) => each.part === '' || isTask(each))) {
      this.#byFolder.set(`${folderName(stream.device)}/${folderName(stream.connector)}`, stream);
    }
    for (const stream of streams.filter(({ part }) => part === ''))
      this.#byFolder.set(`${stream.device}/${stream.connector}`, stream);
  }

  async of({ device, connector }: Pick<Stream, 'device' | 'connector'>): Promise<Owner> {
    const name = `${device}/${connector}`;
    if (this.#known.has(name)) return this.#known.get(name)!;
    const { streams, readers, cipher } = this.store;
    const stream = this.#byFolder.get(name) ?? (await streams.open({ device, connector, part: '' }));
    const all = (await readers.list([stream.id])).map(({ target }) => target);
    const config = await streams.configOf(stream);
    const routes = config ? cipher.decrypt(config.sealed as Encrypted<DeviceConfig>).shared.routes : [];
    const targetsOf = (route?: string): string[] => {
      const named = [
        lookUp(
          routes.find((each) => lookUp(each, 'name') === route),
          'targets',
        ),
      ].flat();
      const own = all.filter((target) => named.includes(target));
      return route !== undefined && own.length > 0 ? own : all;
    };
    return this.#known.set(name, { stream: stream.id, targetsOf }).get(name)!;
  }
}

/** Version 1 stored less, and what it left out is worked out from the rest. A line that has been edited may be none. */
function letterIn(line: Buffer, folder: string): EarlierLetter | undefined {
  const split = line.indexOf(EVENT_KEY);
  let head: Partial<Record<string, string>>;
  try {
    head = JSON.parse(`${line.toString('utf8', 0, split)}}`) as typeof head;
  } catch {
    return undefined;
  }
  const [ownDevice = '', ownConnector = ''] = folder.split(sep);
  const { device = ownDevice, connector = ownConnector, reason = '', target = null, from, to = '' } = head;
  const madeAt = Date.parse(head.time ?? '');
  const window = from ? { from: Date.parse(from), to: Date.parse(to) } : { from: madeAt - 5 * MINUTE, to: madeAt };
  if (Number.isNaN(madeAt + window.from + window.to)) return undefined;
  return {
    device,
    connector,
    stage: (head.stage as NewLetter['stage']) ?? (!target || reason.startsWith('pipeline "') ? 'pipeline' : 'target'),
    route: head.route ?? /^route "(.*?)": /.exec(reason)?.[1],
    target,
    table: head.table,
    eventTime: Date.parse(head.eventTime ?? '') || undefined,
    event: line.subarray(split + EVENT_KEY.length, line.lastIndexOf('}')),
    reason,
    window,
    madeAt,
    isAccepted: Number(head.version) === 1,
  };
}
