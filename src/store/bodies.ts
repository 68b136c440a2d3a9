// The bodies of the log's records, which are compressed and encrypted. Beside SQLite, those of a large append are a file
// of their own: that is written off the thread, and deleting it gives the room back to the disk.
import { closeSync, constants, existsSync, mkdirSync, openSync, writeFileSync, writev } from 'node:fs';
import { open, readdir, readFile, rename, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { brotliCompress, brotliDecompress, constants as zlib } from 'node:zlib';
import pLimit from 'p-limit';
import { bytesOf, Lines } from '../json/lines.js';
import { codeOf, Failure } from '../model/failure.js';
import { HOUR } from '../model/window.js';
import type { Cipher } from './cipher.js';
import { newId, type Database } from './database.js';
import { GroupSync } from './group-sync.js';
import { KeyList } from './keys/key-list.js';

const SMALLEST_FILE_BYTES = 64 * 1024;
const SYNCED_CREATE = constants.O_WRONLY | constants.O_CREAT | constants.O_EXCL | constants.O_DSYNC;
const ENCODED_AT_ONCE = 5;
/** The length of the place and the length of the keys come first. */
const HEADER_BYTES = 8;

/** At this quality, compressing costs less than it saves in encrypting and writing. It looks back 256 KB at most. */
const QUICKEST = { [zlib.BROTLI_PARAM_QUALITY]: 0, [zlib.BROTLI_PARAM_LGWIN]: 18 };

const writeParts = promisify(writev);
const compress = promisify(brotliCompress);
const decompress = promisify(brotliDecompress);

export interface RecordBody {
  /** As the API sent them. */
  events: Lines;
  /** The dedupe key of each event, if they have any. */
  keys?: KeyList;
  /** Names the page within its window, alike whenever that window is read. */
  place: string;
}

export interface StoredBody {
  /** That of its record. */
  id: number;
  /** Before compression. */
  size: number;
  storedSize: number;
  /** The id of the key that it is encrypted with, which tells a key that is missing from bytes that are damaged. */
  cipherKey: string;
  /** Null where it is in a file. */
  bytes: Buffer | null;
  /** A file is named after the last of its records, which is also the last to be trimmed. */
  file: number | null;
  fileOffset: number | null;
}

export interface WrittenBody extends StoredBody {
  body: RecordBody;
}

type EncryptedBody = Pick<WrittenBody, 'id' | 'body' | 'size' | 'storedSize' | 'cipherKey'> & { parts: Buffer[] };

export class DamagedRecord extends Error {}

export class Bodies {
  readonly #folder: string;
  readonly #folderSync: GroupSync;

  constructor(
    private readonly database: Database,
    private readonly cipher: Cipher,
  ) {
    this.#folder = join(database.dataDir, 'log');
    this.#folderSync = new GroupSync(this.#folder);
  }

  /** The bodies of one append. Their file is durable when this resolves. */
  async write(bodies: RecordBody[]): Promise<WrittenBody[]> {
    const encrypted = await pLimit(ENCODED_AT_ONCE).map(bodies, (body) => this.#encode(newId(), body));
    const total = encrypted.reduce((sum, { size }) => sum + size, 0);
    const file = total < SMALLEST_FILE_BYTES || this.database.url !== undefined ? null : encrypted.at(-1)!.id;
    const allParts = encrypted.flatMap(({ parts }) => parts);
    if (file !== null) await this.#writeFile(file, allParts);
    let end = 0;
    return encrypted.map(({ parts, ...own }) => {
      end += own.storedSize;
      return file === null
        ? { ...own, bytes: Buffer.concat(parts), file, fileOffset: null }
        : { ...own, bytes: null, file, fileOffset: end - own.storedSize };
    });
  }

  async read(stored: StoredBody): Promise<RecordBody> {
    const plain = this.#decrypt(stored, await this.encryptedBytesOf(stored));
    const keysAt = HEADER_BYTES + plain.readUInt32BE(0);
    const linesAt = keysAt + plain.readUInt32BE(4);
    const keys = linesAt > keysAt ? KeyList.fromBytes(plain.subarray(keysAt, linesAt)) : undefined;
    const lines = await decompress(plain.subarray(linesAt), { chunkSize: stored.size + zlib.Z_MIN_CHUNK });
    return { events: Lines.split(lines), keys, place: plain.toString('utf8', HEADER_BYTES, keysAt) };
  }

  /** As they are stored. They are too few where the file has been cut. */
  async encryptedBytesOf({ bytes, file, fileOffset, storedSize }: StoredBody): Promise<Buffer> {
    if (file === null) return bytes!;
    try {
      const handle = await open(this.#fileOf(file));
      const reading = handle.read(Buffer.allocUnsafe(storedSize), 0, storedSize, fileOffset);
      const { buffer, bytesRead } = await reading.finally(() => handle.close());
      return buffer.subarray(0, bytesRead);
    } catch (error) {
      if (!['ENOENT', 'EIO'].includes(codeOf(error) ?? '')) throw error;
      throw new DamagedRecord(`${this.#fileOf(file)} cannot be read`);
    }
  }

  /** Gives records of one file other bytes of the same length. A reader finds either all of the old file or the new. */
  async replaceInFile(file: number, changed: Map<StoredBody, Buffer>): Promise<void> {
    const bytes = await readFile(this.#fileOf(file)).catch((error: unknown) => {
      throw codeOf(error) === 'ENOENT' ? new DamagedRecord(`${this.#fileOf(file)} cannot be read`) : error;
    });
    for (const [{ fileOffset }, own] of changed) own.copy(bytes, fileOffset!);
    const draft = newId();
    await this.#writeFile(draft, [bytes]);
    await rename(this.#fileOf(draft), this.#fileOf(file));
    await this.#folderSync.sync();
  }

  async removeFiles(ids: number[]): Promise<void> {
    for (const id of ids) await rm(this.#fileOf(id), { force: true });
  }

  /** Removes the files that kills have left: written and never recorded, or trimmed and never deleted. */
  async removeOrphans(): Promise<void> {
    const names = await readdir(this.#folder).catch(() => []);
    // Beside PostgreSQL, any files are those of a store.db that may be used again.
    if (names.length === 0 || this.database.url !== undefined) return;
    const rows = await this.database.query<{ id: number }>('SELECT id FROM pollard_records WHERE file = id');
    const known = new Set(rows.map(({ id }) => String(id)));
    for (const id of names.filter((name) => /^\d+$/.test(name) && !known.has(name)).map(Number)) {
      const found = await stat(this.#fileOf(id)).catch(() => undefined);
      if (found && Date.now() - found.mtimeMs > HOUR) await this.removeFiles([id]);
    }
  }

  close(): Promise<void> {
    return this.#folderSync.close();
  }

  async #encode(id: number, body: RecordBody): Promise<EncryptedBody> {
    const { events, keys, place } = body;
    const placeBytes = Buffer.from(place);
    const head = Buffer.concat([Buffer.alloc(HEADER_BYTES), placeBytes, keys?.bytes ?? Buffer.alloc(0)]);
    head.writeUInt32BE(placeBytes.length, 0);
    head.writeUInt32BE(keys?.bytes.length ?? 0, 4);
    const size = head.length + events.bytes.length;
    const options = { params: QUICKEST, chunkSize: (size >> 3) + zlib.Z_DEFAULT_CHUNK };
    const parts = this.cipher.encryptParts([head, await compress(events.bytes, options)], String(id));
    return { id, body, size, storedSize: bytesOf(parts), cipherKey: parts[0]!.toString('hex'), parts };
  }

  #decrypt({ id, cipherKey, file }: StoredBody, bytes: Buffer): Buffer {
    try {
      return this.cipher.decryptParts(bytes, String(id));
    } catch (error) {
      const lacksKey = error instanceof Failure && bytes.toString('hex', 0, cipherKey.length / 2) === cipherKey;
      if (lacksKey && !process.env.POLLARD_KEY_LOST) throw error;
      const where = file === null ? `record ${id} in the store` : this.#fileOf(file);
      throw new DamagedRecord(`${where} is ${lacksKey ? 'encrypted with a key that is lost' : 'damaged'}`);
    }
  }

  /** Only the write leaves this thread, since each trip there and back waits for the page that is being scanned. */
  async #writeFile(id: number, parts: Buffer[]): Promise<void> {
    if (!existsSync(this.#folder)) mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    const file = openSync(this.#fileOf(id), SYNCED_CREATE, 0o600);
    const folderSynced = this.#folderSync.sync();
    folderSynced.catch(() => {});
    try {
      const { bytesWritten } = await writeParts(file, parts);
      // The rest meets the error that has cut it short.
      if (bytesWritten < bytesOf(parts)) writeFileSync(file, Buffer.concat(parts).subarray(bytesWritten));
      await folderSynced;
    } catch (error) {
      await this.removeFiles([id]);
      throw error;
    } finally {
      closeSync(file);
    }
  }

  #fileOf(id: number): string {
    return join(this.#folder, String(id));
  }
}
