import { existsSync, statSync } from 'node:fs';
import { access, constants } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import pLimit, { type LimitFunction } from 'p-limit';
import { z } from 'zod';
import { size } from '../../schema/size.js';
import { folderArchive } from '../archive.js';
import { compression } from '../sending/compression.js';
import { replacing, template, Template, writeByValue, type Ingest } from '../sending/templates.js';
import { defineTarget, type Batch, type Notes, type Stream, type Writer } from '../target.js';
import { repair, type FileMark } from './repair.js';
import { retention, Retention } from './retention.js';
import { FileWriter, type Filing } from './writer.js';

/** A name that is safe as one folder. */
export const folderName = replacing(/[^\p{L}\p{N} ._@=+-]|^\./gu);

/** Each takes one of Node's threads for file work, which a mount that hangs never gives back. */
const WRITES_AT_ONCE = 4;
/** The pages of a larger batch live long enough to cost the garbage collector more than the saved syncs are worth. */
const BATCH_BYTES = 2.5 * 1024 * 1024;

const properties = z
  .object({
    location: z
      .string()
      .min(1)
      .pipe(template())
      .optional()
      .describe('The folder. By default, `events` in the data dir.'),
    max_size: size.prefault('32MB').describe('A file that has reached this size takes no further batch.'),
    compression: compression.prefault('none'),
    retention: retention.optional().describe('Deletes the oldest files. By default, all are kept.'),
    format: z.enum(['json', 'ndjson', 'jsonl']).optional().describe('Always one JSON value a line.'),
  })
  .describe('Writes NDJSON files, in a folder for each device and connector.');

export const fileTarget = defineTarget(properties, (given, { baseDir, dataDir }) => {
  const root = given.location ? resolve(baseDir, given.location.text) : join(dataDir, 'events');
  const location = new Template(root, folderName);
  const files = { location, maxSize: given.max_size, compression: given.compression };
  return {
    address: ['file', given.location?.text],
    batching: { events: 10_000, bytes: Math.min(given.max_size, BATCH_BYTES) },
    variantFor: (stream) => (location.fields.length > 0 ? location.render(stream) : undefined),
    open() {
      const retention = given.retention && new Retention(given.retention);
      const turns = pLimit(WRITES_AT_ONCE);
      return {
        writer: (stream, notes) => turns(() => new Folders({ ...files, retention, turns }, stream, notes).repaired()),
        check: (stream) => checkFolder(location.render(stream)),
        archive: async (stream) =>
          folderArchive(join(location.render(stream), folderName(stream.device), folderName(stream.connector))),
        close: async () => retention?.close(),
      };
    },
  };
});

interface Files extends Omit<Filing, 'name' | 'folder'> {
  location: Template;
  retention?: Retention;
  turns: LimitFunction;
}

/** The files of one stream: one at a time, or one for each table if the location names it. */
class Folders implements Writer {
  readonly #writers = new Map<string, FileWriter>();

  constructor(
    private readonly files: Files,
    private readonly stream: Stream,
    private readonly notes: Notes,
  ) {}

  /** A kill may have torn the file of a table that the next batch does not have. */
  async repaired(): Promise<this> {
    for (const [table, note] of Object.entries(this.notes.saved())) {
      const { file, length, pending } = note as FileMark;
      if (!pending) continue;
      // In a folder that has been moved or copied, the file to repair is the one that came along.
      const here = join(this.#folderOf(table), basename(file));
      const found = await access(here).then(
        () => here,
        () => file,
      );
      await repair(found, { file, length, pending });
      await this.notes.save(table, undefined);
    }
    return this;
  }

  write(batch: Batch): Promise<void> {
    const { location, retention, turns } = this.files;
    const tableOf = ({ table = '' }: Ingest): string => (location.fields.includes('table') ? table : '');
    return writeByValue(batch, this.stream, tableOf, async (part, table) => {
      const bytes = await turns(() => this.#writerFor(table).write(part.lines()));
      part.settle(part.count);
      retention?.noteWritten(location.render({ ...this.stream, table }), bytes);
    });
  }

  close(): Promise<void> {
    return this.files.turns(async () => {
      for (const writer of this.#writers.values()) await writer.close();
      await this.files.retention?.applyIfDue((text) => this.stream.http.observer?.warned?.(text));
    });
  }

  #writerFor(table: string): FileWriter {
    if (!this.#writers.has(table))
      this.#writers.set(
        table,
        new FileWriter({ ...this.files, folder: this.#folderOf(table), name: table }, this.notes),
      );
    return this.#writers.get(table)!;
  }

  #folderOf(table: string): string {
    const { device, connector } = this.stream;
    return join(this.files.location.render({ ...this.stream, table }), folderName(device), folderName(connector));
  }
}

async function checkFolder(folder: string): Promise<string> {
  let nearest = folder;
  while (!existsSync(nearest)) nearest = dirname(nearest);
  if (!statSync(nearest).isDirectory()) throw new Error(`${nearest} is not a folder`);
  await access(nearest, constants.W_OK | constants.X_OK);
  return `${folder} can be ${nearest === folder ? 'written' : 'made'}.`;
}
