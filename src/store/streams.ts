// A stream is the events of one connector, in the order in which they were fetched. All that the store knows of a
// connector hangs on its stream's id, so a rename is one update, and to forget it is one delete.
import { liveDeviceOf } from '../model/ids.js';
import type { EncryptedConfig } from '../model/plan.js';
import { DAY } from '../model/window.js';
import { newId, type Database } from './database.js';
import { matchReaders, targetOfReplay, type Destination } from './reader-matching.js';
import type { Sql } from './sql.js';

export interface StreamName {
  device: string;
  connector: string;
  /** Empty for live polling. The replays of a connector, and the tasks of a job, have streams of their own. */
  part: string;
}

export interface Stream extends StreamName {
  id: number;
  /** Of the config that its readers follow. A job has none, since it runs its readers itself. */
  revision: string | null;
  configuredAt: number;
  /** The offsets of the events that the log holds: from `first`, and up to `next`. */
  first: number;
  next: number;
  /** The bytes of its records and dead letters. */
  size: number;
  /** Events of the windows before this time may have left the log. */
  trimmedTo: number;
  filtered: number;
  unrouted: number;
  unconverted: number;
  deadLetters: number;
  /** How many events have come since its routing changed, while none has been for any target. */
  unsent: number | null;
  /** A `VolumeState`, as JSON. */
  volume: string | null;
}

/** What a config says of a stream. */
export interface StreamSetup {
  config?: EncryptedConfig;
  /** Changes with its rule, pipelines and routes. */
  routing: string;
  targets: Destination[];
}

export const REPLAY_PART = 'replay';
/** Such a stream holds nothing but the daily sums of one that was forgotten. */
export const IS_FORGOTTEN = `part LIKE 'forgotten/%'`;

/** `device` is the name of its workflows. A replay for one target names that `target`. */
export function streamNameOf(device: string, connector: string, target?: string): StreamName {
  const live = liveDeviceOf(device);
  if (live === device) return { device, connector, part: '' };
  const part = target === undefined ? REPLAY_PART : `${REPLAY_PART}/${target}`;
  return { device: live, connector, part };
}

export function isReplay({ part }: StreamName): boolean {
  return part.startsWith(REPLAY_PART);
}

export function onlyTargetOf({ part }: StreamName): string | undefined {
  return part.startsWith(`${REPLAY_PART}/`) ? part.slice(REPLAY_PART.length + 1) : undefined;
}

export function taskStreamOf(job: string, type: string, order: number): StreamName {
  return { device: job, connector: type, part: `task/${order}` };
}

export function isTask({ part }: StreamName): boolean {
  return part.startsWith('task/');
}

export class Streams {
  constructor(private readonly database: Database) {}

  async byId(id: number): Promise<Stream | undefined> {
    return (await this.database.query<Stream>('SELECT * FROM pollard_streams WHERE id = $1', [id]))[0];
  }

  async find({ device, connector, part }: StreamName): Promise<Stream | undefined> {
    const named = 'SELECT * FROM pollard_streams WHERE device = $1 AND connector = $2 AND part = $3';
    return (await this.database.query<Stream>(named, [device, connector, part]))[0];
  }

  /** Makes it, if it is not there. */
  async open(name: StreamName): Promise<Stream> {
    const found = await this.find(name);
    if (found) return found;
    const add =
      'INSERT INTO pollard_streams (id, device, connector, part) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING';
    await this.database.query(add, [newId(), name.device, name.connector, name.part]);
    return this.open(name);
  }

  /** Those of one device, or all. */
  list(device?: string): Promise<Stream[]> {
    return device === undefined
      ? this.database.query(`SELECT * FROM pollard_streams WHERE NOT ${IS_FORGOTTEN}`)
      : this.database.query(`SELECT * FROM pollard_streams WHERE device = $1 AND NOT ${IS_FORGOTTEN}`, [device]);
  }

  /** All that have daily sums, which those that were forgotten have too. */
  listForUsage(): Promise<Stream[]> {
    return this.database.query('SELECT * FROM pollard_streams');
  }

  /** Gives a stream a reader for each of its targets. Those that were failing try again at once. */
  configure(stream: Stream, { config, routing, targets }: StreamSetup): Promise<void> {
    const only = onlyTargetOf(stream);
    return this.database.transaction(async (sql) => {
      if (config)
        await sql.query('INSERT INTO pollard_configs VALUES ($1, $2) ON CONFLICT DO NOTHING', [
          config.revision,
          config.sealed,
        ]);
      const [offsets] = await sql.query<Pick<Stream, 'id' | 'first' | 'next'>>(
        `UPDATE pollard_streams SET revision = $2, configured_at = $3, routing = $4,
         unsent = CASE WHEN routing = $4 THEN unsent ELSE 0 END WHERE id = $1 RETURNING id, first, next`,
        [stream.id, config?.revision, Date.now(), routing],
      );
      const own = only === undefined ? targets : await targetOfReplay(sql, stream.id, only, targets);
      if (offsets) await matchReaders(sql, offsets, own);
      if (stream.revision !== config?.revision) await dropUnusedConfig(sql, stream);
    });
  }

  async configOf({ revision }: Stream): Promise<EncryptedConfig | undefined> {
    return (
      await this.database.query<EncryptedConfig>('SELECT * FROM pollard_configs WHERE revision = $1', [revision])
    )[0];
  }

  /** A name that has a stream of its own keeps that. */
  async rename({ id, part }: Stream, device: string, connector: string): Promise<void> {
    await this.database.query(
      `UPDATE pollard_streams SET device = $2, connector = $3 WHERE id = $1
       AND NOT EXISTS (SELECT 1 FROM pollard_streams WHERE device = $2 AND connector = $3 AND part = $4)`,
      [id, device, connector, part],
    );
  }

  /** A person has seen that its events reach no target. */
  async acceptUnsent(id: number): Promise<void> {
    await this.database.query('UPDATE pollard_streams SET unsent = NULL WHERE id = $1', [id]);
  }
}

export async function dropUnusedConfig(sql: Sql, { device, revision }: Stream): Promise<void> {
  await sql.query(
    `DELETE FROM pollard_configs WHERE revision = $2
     AND NOT EXISTS (SELECT 1 FROM pollard_streams WHERE device = $1 AND revision = $2)`,
    [device, revision],
  );
}

/**
 * Moves the daily sums, from which a provider bills, to a stream of their own. It has another id, so that a fetch or a
 * batch that is still under way finds its stream gone.
 */
export async function keepUsage(sql: Sql, { id, device, connector }: Stream): Promise<void> {
  const kept = newId();
  const added = await sql.query(
    `INSERT INTO pollard_streams (id, device, connector, part) SELECT CAST($2 AS bigint), CAST($3 AS text), CAST($4 AS text), CAST($5 AS text)
     WHERE EXISTS (SELECT 1 FROM pollard_slots WHERE stream = $1 AND size = ${DAY})
     OR EXISTS (SELECT 1 FROM pollard_counts WHERE stream = $1 AND size = ${DAY}) RETURNING id`,
    [id, kept, device, connector, `forgotten/${id}`],
  );
  if (added.length === 0) return;
  for (const table of ['pollard_slots', 'pollard_counts'])
    await sql.query(`UPDATE ${table} SET stream = $2 WHERE stream = $1 AND size = ${DAY}`, [id, kept]);
  // The sums know a target by its reader.
  await sql.query(
    `UPDATE pollard_readers SET stream = $2, removed_at = coalesce(removed_at, $3), epoch = epoch + 1, position = head,
     destination = '', skips = '[]', state = '{}', owner = NULL, due_at = NULL, failure = NULL, warning = NULL
     WHERE stream = $1 AND purpose = 'live'`,
    [id, kept, Date.now()],
  );
}
