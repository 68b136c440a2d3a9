import { randomBytes } from 'node:crypto';
import { existsSync, fstatSync, statSync } from 'node:fs';
import { constants, mkdir, open, rm, type FileHandle } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { z } from 'zod';
import { fingerprint } from '../../json/digest.js';
import { toLines } from '../../json/lines.js';
import { Failure } from '../../model/failure.js';
import { isoTime } from '../../model/window.js';
import { textAs } from '../../schema/fields.js';
import type { FileMark, Journal } from '../journal.js';
import { repair } from '../repair.js';
import { defineTarget, type Batch, type Writer } from '../target.js';

/** Each write returns only once it is on the disk, so the sync goes on while the next page is being scanned. */
const SYNCED_APPEND = constants.O_WRONLY | constants.O_APPEND | constants.O_DSYNC;

const UNITS = ['', 'k', 'm', 'g'];

const size = textAs((text) => {
  const [, amount, unit = ''] = /^\s*([\d.]+)\s*([kmg]?)i?b?\s*$/i.exec(text) ?? [];
  if (!(Number(amount) > 0)) throw new Error('must be a size such as 32MB');
  return Number(amount) * 1024 ** UNITS.indexOf(unit.toLowerCase());
});

const properties = z
  .object({
    location: z.string().min(1).optional().describe('The folder. By default, `events` in the data dir.'),
    max_size: size.prefault('32MB').describe('A file that has reached this size takes no further page.'),
    format: z.enum(['json', 'ndjson', 'jsonl']).optional().describe('Always one JSON value a line.'),
  })
  .describe('Writes NDJSON files, in a folder for each device and connector.');

export const fileTarget = defineTarget(properties, ({ location, max_size }, { name, baseDir, dataDir }) => {
  const root = location === undefined ? join(dataDir, 'events') : resolve(baseDir, location);
  return {
    open: () => ({
      writer: ({ device, connector, journal }) =>
        FileWriter.open(join(root, folderName(device), folderName(connector)), max_size, name, journal),
    }),
  };
});

/** A name that is safe as one folder. One that had to change gets a hash, so that two names never share a folder. */
export function folderName(name: string): string {
  const safe = name.replace(/[^\p{L}\p{N} ._@=+-]|^\./gu, '_').slice(0, 60);
  return safe === name ? name : `${safe}-${fingerprint(name).slice(0, 8)}`;
}

interface OpenFile {
  handle: FileHandle;
  mark: FileMark;
}

/** False once someone has deleted, rotated, cut or added to the file. */
function isInPlace({ handle, mark }: OpenFile): boolean {
  const named = statSync(mark.file, { throwIfNoEntry: false });
  return named?.size === mark.length && named.ino === fstatSync(handle.fd).ino;
}

/** Appends to one file at a time. The journal knows how much of it counts, which is what makes it exactly-once. */
export class FileWriter implements Writer {
  #current?: OpenFile;
  #scratch = Buffer.alloc(0);

  private constructor(
    private readonly folder: string,
    private readonly maxSize: number,
    private readonly name: string,
    private readonly journal: Journal,
  ) {}

  /** `name` is this writer's own in the journal. */
  static async open(folder: string, maxSize: number, name: string, journal: Journal): Promise<FileWriter> {
    const mark = journal.markOf(name);
    if (mark && journal.interruption) {
      // In a folder that has been moved or copied, the file to repair is the one that came along.
      const here = join(folder, basename(mark.file));
      await repair({ ...mark, file: existsSync(here) ? here : mark.file }, journal.interruption);
      journal.setMark(name, undefined);
    }
    return new FileWriter(folder, maxSize, name, journal);
  }

  async write({ events }: Pick<Batch, 'events'>): Promise<void> {
    if (!this.#current || !this.#hasRoom(this.#current.mark) || !isInPlace(this.#current)) {
      await this.close();
      this.#current = (await this.#reopen()) ?? (await this.#create());
    }
    const { handle, mark } = this.#current;
    const lines = toLines(events, (size) => this.#scratchOf(size));
    try {
      for (let written = 0; written < lines.length;) written += (await handle.write(lines, written)).bytesWritten;
    } catch (error) {
      await handle.truncate(mark.length);
      throw error;
    }
    const { nlink, size: length } = fstatSync(handle.fd);
    if (nlink === 0 || length < mark.length + lines.length) {
      await this.close();
      const message = `${mark.file} was deleted or cut while it was being written`;
      throw new Failure(message, { kind: 'target', summary: 'the file was taken away', retryable: true });
    }
    this.#current.mark = { file: mark.file, length };
    this.journal.stageMark(this.name, this.#current.mark);
  }

  async close(): Promise<void> {
    const handle = this.#current?.handle;
    this.#current = undefined;
    await handle?.close();
  }

  /** One buffer serves every page, since fresh memory costs several times as much to fill. */
  #scratchOf(size: number): Buffer {
    if (this.#scratch.length < size) this.#scratch = Buffer.allocUnsafe(size + (size >> 2));
    return this.#scratch.subarray(0, size);
  }

  #hasRoom({ file, length }: FileMark): boolean {
    return (
      length < this.maxSize &&
      dirname(file) === this.folder &&
      basename(file).startsWith(isoTime(Date.now()).slice(0, 10))
    );
  }

  /** The file of the previous fetch, unless it is full, or someone has moved or changed it since. */
  async #reopen(): Promise<OpenFile | undefined> {
    const mark = this.journal.markOf(this.name);
    if (!mark || !this.#hasRoom(mark)) return undefined;
    const handle = await open(mark.file, SYNCED_APPEND).catch(() => undefined);
    if (handle && isInPlace({ handle, mark })) return this.#register(handle, mark);
    await handle?.close();
    return undefined;
  }

  async #create(): Promise<OpenFile> {
    await mkdir(this.folder, { recursive: true });
    const stamp = isoTime(Date.now()).replace(/[:.]/g, '');
    const file = join(this.folder, `${stamp}-${randomBytes(3).toString('hex')}.ndjson`);
    const handle = await open(file, SYNCED_APPEND | constants.O_CREAT | constants.O_EXCL);
    const folder = await open(this.folder);
    await folder.sync().finally(() => folder.close());
    return this.#register(handle, { file, length: 0 });
  }

  /** Opened first and registered second: a successor that replaces the file then always leaves this handle behind. */
  async #register(handle: FileHandle, mark: FileMark): Promise<OpenFile> {
    try {
      this.journal.setMark(this.name, mark);
      return { handle, mark };
    } catch (error) {
      await handle.close();
      if (mark.length === 0) await rm(mark.file, { force: true });
      throw error;
    }
  }
}
