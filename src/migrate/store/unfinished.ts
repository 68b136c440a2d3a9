// Pages that some targets had, and others had not, when the earlier release stopped. A worker finishes them.
import { hash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { compileAlone, type DeviceConfig } from '../../config/device.js';
import { digestEvents, fingerprint } from '../../json/digest.js';
import { Lines, toLines } from '../../json/lines.js';
import type { Encrypted } from '../../model/encrypted.js';
import type { Window } from '../../model/window.js';
import type { Letter } from '../../store/dead-letters.js';
import type { Append } from '../../store/log.js';
import { writeSetting } from '../../store/schema.js';
import type { Sql } from '../../store/sql.js';
import type { Store } from '../../store/store.js';
import type { Partly } from '../workflows/passes.js';
import type { ObjectReference } from './journal.js';
import { addLetters } from './letters.js';
import type { Steps } from './tables.js';

const AT_A_TIME = 1000;
/** The names of the settings that describe them begin with these. */
const PARTLY = 'upgrade/partly/';
const OBJECT = 'upgrade/object/';

export function partlyName(stream: number, lane: string): string {
  return `${PARTLY}${stream}/${lane}`;
}

async function settingsOf<Value>(sql: Sql, beginning: string): Promise<Map<string, Value>> {
  const find = 'SELECT name, value FROM pollard_settings WHERE name LIKE $1';
  const rows = await sql.query<{ name: string; value: string }>(find, [`${beginning}%`]);
  return new Map(rows.map(({ name, value }) => [name, JSON.parse(value) as Value]));
}

async function take(sql: Sql, name: string): Promise<boolean> {
  return (await sql.query('DELETE FROM pollard_settings WHERE name = $1 RETURNING 1', [name])).length > 0;
}

/** Such a page is fetched again. As it enters the log, each target's reader passes the events that the target has. */
export async function passPartlyDelivered(store: Store): Promise<void> {
  const pages = await settingsOf<Partly>(store.database, PARTLY);
  if (pages.size === 0) return;
  store.log.onAppending = async (sql: Sql, { stream, lane, page, bodies }: Append): Promise<void> => {
    const partly = pages.get(partlyName(stream, lane));
    if (!partly || !(await take(sql, partlyName(stream, lane)))) return;
    // It may have grown. If it has changed otherwise, every target needs all of it.
    if (!page || digestEvents(page.events.slice(0, partly.count)) !== partly.digest) return;
    const appended = bodies.reduce((sum, { events }) => sum + events.length, 0);
    for (const [target, settled = 0] of Object.entries(partly.settled)) {
      const count = [...(page.fresh ?? page.events.keys())].filter((nth) => nth < settled).length;
      // A reader that is behind, with another chunk of a replay before it, can only skip the page whole.
      await sql.query(
        `UPDATE pollard_readers SET epoch = epoch + 1, delivered = delivered + $4,
         position = CASE WHEN position = head - $3 THEN position + $4 ELSE position END,
         skips = CASE WHEN position = head - $3 THEN skips ELSE '[[' || (head - $3) || ',' || head || ']]' END
         WHERE stream = $1 AND target = $2 AND purpose = 'live' AND removed_at IS NULL
         AND (position = head - $3 OR ($3 = $4 AND skips = '[]'))`,
        [stream, target, appended, count],
      );
    }
  };
}

/** The objects of a prepared page, unless one is gone or damaged. */
export async function readOutbox(
  folder: string,
  stream: string,
  slips: ObjectReference[],
): Promise<Buffer[] | undefined> {
  const paths = slips.map(({ file }) => join(folder, 'outbox', fingerprint(stream), file));
  const bodies = await Promise.all(paths.map((path) => readFile(path).catch(() => Buffer.alloc(0))));
  return bodies.every((body, index) => hash('sha256', body) === slips[index]!.digest) ? bodies : undefined;
}

interface OwedObject extends Pick<ObjectReference, 'target' | 'name'> {
  stream: number;
  /** What tells its letters from all others. */
  reason: string;
}

/** Until the bucket has taken an object, its events are dead letters, so that they show and can be sent by hand. */
export async function* owedObject(
  store: Store,
  stream: number,
  reference: ObjectReference,
  body: Buffer,
  window: Window,
): Steps {
  const { target, name, table } = reference;
  const reason = `The object ${name} was still to be sent at the upgrade. A worker sends it as soon as the bucket takes it.`;
  const events = Lines.split(name.endsWith('.gz') ? gunzipSync(body) : body);
  for (let from = 0; from < events.length; from += AT_A_TIME) {
    const some = events
      .slice(from, from + AT_A_TIME)
      .map((event) => ({ stage: 'target' as const, target, event, reason, window, table }));
    yield (sql) => addLetters(sql, store, stream, some, Date.now());
  }
  const owed: OwedObject = { stream, target, name, reason };
  yield (sql) => writeSetting(sql, OBJECT + fingerprint(owed), owed);
}

/** Each goes under its old name, so one that had arrived is not stored twice. Resolves with whether all are sent. */
export async function sendOwedObjects(store: Store, signal: AbortSignal): Promise<boolean> {
  let areSent = true;
  for (const [setting, owed] of await settingsOf<OwedObject>(store.database, OBJECT))
    await send(store, setting, owed, signal).catch(() => (areSent = false));
  return areSent;
}

async function send(store: Store, setting: string, owed: OwedObject, signal: AbortSignal): Promise<void> {
  const { stream, target, name, reason } = owed;
  const own: Letter[] = [];
  const selection = { streams: [stream], target };
  for (let some, from = 0; (some = await store.letters.read(selection, from)).length > 0; from = some.at(-1)!.id + 1)
    own.push(...some.filter((letter) => letter.reason === reason));

  if (own.length > 0) {
    const config = await store.streams.configOf((await store.streams.byId(stream))!);
    const { device } = await compileAlone(
      store.cipher.decrypt(config!.sealed as Encrypted<DeviceConfig>),
      store.database.dataDir,
    );
    const connection = await device!.routing.targets.find((each) => each.name === target)!.open();
    const lines = toLines(own.map(({ event }) => event));
    await connection.put!(name, name.endsWith('.gz') ? gzipSync(lines) : lines, signal).finally(() =>
      connection.close?.(),
    );
  }
  await store.database.transaction(async (sql) => {
    await take(sql, setting);
    const count = await store.letters.close(
      sql,
      stream,
      own.map(({ id }) => id),
    );
    await sql.query(
      `UPDATE pollard_readers SET dead_letters = dead_letters - $3, delivered = delivered + $3
       WHERE stream = $1 AND target = $2 AND purpose = 'live'`,
      [stream, target, count],
    );
  });
}
