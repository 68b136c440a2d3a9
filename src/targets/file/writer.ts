// Appends to one file at a time. What makes that exactly-once: the length that the file will have is noted before each
// write, and the length that it has is recorded with the reader's position. Nothing here may block the thread, since
// the folder may be on a mount that hangs.
import { randomBytes } from 'node:crypto';
import { constants, mkdir, open, stat, type FileHandle } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { bytesOf } from '../../json/lines.js';
import { Failure } from '../../model/failure.js';
import { isoTime } from '../../model/window.js';
import { thisProcess } from '../../store/workers.js';
import type { Compression } from '../sending/compression.js';
import type { Notes } from '../target.js';
import type { FileMark } from './repair.js';

/** Each write returns only once it is on the disk. */
const SYNCED_APPEND = constants.O_WRONLY | constants.O_APPEND | constants.O_DSYNC;

export const FILE_NAME = /^\d{4}-\d\d-\d\dT\d+Z-[\da-f]{6}\.ndjson(\.gz)?$/;

export interface Filing {
  /** That of its mark among the reader's notes. */
  name: string;
  folder: string;
  maxSize: number;
  compression: Compression;
}

interface OpenFile {
  handle: FileHandle;
  inode: number;
  mark: FileMark;
}

export class FileWriter {
  #current?: OpenFile;

  constructor(
    private readonly filing: Filing,
    private readonly notes: Notes,
  ) {}

  /** Resolves with the bytes that the file has grown by. */
  async write(lines: Buffer[]): Promise<number> {
    if (!this.#current || !this.#hasRoom(this.#current.mark) || !(await isInPlace(this.#current))) {
      await this.close();
      this.#current = (await this.#reopen()) ?? (await this.#create());
    }
    const pieces = await this.filing.compression.encode(lines);
    await this.#append(this.#current, pieces);
    return bytesOf(pieces);
  }

  async close(): Promise<void> {
    const handle = this.#current?.handle;
    this.#current = undefined;
    await handle?.close();
  }

  async #append(current: OpenFile, pieces: Buffer[]): Promise<void> {
    const { handle, mark } = current;
    const length = mark.length + bytesOf(pieces);
    // Opened first and noted second: a successor that replaces the file then always leaves this handle behind.
    await this.notes.save(this.filing.name, { ...mark, pending: { length, ...thisProcess() } } satisfies FileMark);
    try {
      const { bytesWritten } = await handle.writev(pieces);
      // The rest meets the error that has cut it short.
      if (bytesWritten < bytesOf(pieces)) await handle.writeFile(Buffer.concat(pieces).subarray(bytesWritten));
    } catch (error) {
      await handle.truncate(mark.length);
      throw error;
    }
    const { nlink, size } = await handle.stat();
    if (nlink === 0 || size < length) {
      const message = `${mark.file} was deleted or cut while it was being written`;
      throw new Failure(message, { kind: 'target', summary: 'the file was taken away', retryable: true });
    }
    this.notes.stage(this.filing.name, (current.mark = { file: mark.file, length: size }));
  }

  #hasRoom({ file, length }: FileMark): boolean {
    return (
      length < this.filing.maxSize &&
      file.endsWith(this.filing.compression.extension) &&
      dirname(file) === this.filing.folder &&
      basename(file).startsWith(isoTime(Date.now()).slice(0, 10))
    );
  }

  /** The file of the last batch, unless it is full, or someone has moved or changed it since. */
  async #reopen(): Promise<OpenFile | undefined> {
    const mark = this.notes.saved()[this.filing.name] as FileMark | undefined;
    if (!mark || !this.#hasRoom(mark)) return undefined;
    const handle = await open(mark.file, SYNCED_APPEND).catch(() => undefined);
    const found = await handle?.stat();
    if (handle && found?.size === mark.length) return { handle, inode: found.ino, mark };
    await handle?.close();
    return undefined;
  }

  async #create(): Promise<OpenFile> {
    const { folder, compression } = this.filing;
    await mkdir(folder, { recursive: true });
    const stamp = isoTime(Date.now()).replace(/[:.]/g, '');
    const file = join(folder, `${stamp}-${randomBytes(3).toString('hex')}${compression.extension}`);
    const handle = await open(file, SYNCED_APPEND | constants.O_CREAT | constants.O_EXCL);
    const parent = await open(folder);
    await parent.sync().finally(() => parent.close());
    return { handle, inode: (await handle.stat()).ino, mark: { file, length: 0 } };
  }
}

/** False once someone has deleted, rotated, cut or added to the file. */
async function isInPlace({ inode, mark }: OpenFile): Promise<boolean> {
  const named = await stat(mark.file).catch(() => undefined);
  return named?.size === mark.length && named.ino === inode;
}
