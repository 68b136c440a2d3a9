// Where a run's variables live between tasks: a folder of encrypted pages, each about a megabyte of JSON lines.
import { randomUUID } from 'node:crypto';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { toLines } from '../json/lines.js';
import { JsonNode } from '../json/node.js';
import type { Encrypted } from '../model/encrypted.js';
import { codeOf, Failure } from '../model/failure.js';
import type { Variable } from '../model/job.js';

const PAGE_BYTES = 1024 * 1024;

/** The part of the keyring that tasks use. */
export interface SpoolCipher {
  encrypt<Value>(value: Value): Encrypted<Value>;
  decrypt<Value>(encrypted: Encrypted<Value>): Value;
  encryptBytes(bytes: Buffer): Encrypted<Buffer>;
  decryptBytes(encrypted: Encrypted<Buffer>): Buffer;
  digest(value: unknown): string;
}

/** A cipher, or a way to reach one on another thread. */
export interface AnyCipher {
  encrypt(value: unknown): string | Promise<string>;
  decrypt(encrypted: string): unknown;
  encryptBytes(bytes: Buffer): string | Promise<string>;
  decryptBytes(encrypted: string): Buffer | Promise<Buffer>;
}

export class Spool {
  constructor(
    private readonly folder: string,
    private readonly cipher: AnyCipher,
    private readonly signal: AbortSignal,
  ) {}

  /** A writer of a new variable, or of more for one that an earlier attempt began. */
  writer(begun: Variable = { records: 0, parts: [] }): SpoolWriter {
    return new SpoolWriter(begun, async (name, lines) => {
      this.signal.throwIfAborted();
      await mkdir(this.folder, { recursive: true, mode: 0o700 });
      await writeFile(join(this.folder, name), await this.cipher.encryptBytes(lines), { flush: true });
    });
  }

  /** The variable's pages as JSON lines, from the page numbered `from`. */
  async *lines({ parts }: Variable, from = 0): AsyncGenerator<Buffer> {
    const names = parts.flatMap(({ id, pages }) => Array.from({ length: pages }, (_, page) => `${id}.${page}`));
    for (const name of names.slice(from)) {
      this.signal.throwIfAborted();
      yield this.cipher.decryptBytes(await readFile(join(this.folder, name), 'latin1').catch(explainLoss));
    }
  }

  async *pages(variable: Variable, from = 0): AsyncGenerator<JsonNode[]> {
    for await (const lines of this.lines(variable, from)) yield JsonNode.parseLines(lines);
  }
}

export class SpoolWriter {
  readonly #id = randomUUID();
  #pages = 0;
  #pending: Buffer[] = [];
  #pendingBytes = 0;
  records: number;

  constructor(
    private readonly begun: Variable,
    private readonly store: (name: string, lines: Buffer) => Promise<void>,
  ) {
    this.records = begun.records;
  }

  async add(records: Iterable<Buffer>): Promise<void> {
    for (const record of records) {
      this.records++;
      this.#pending.push(record);
      this.#pendingBytes += record.length;
      if (this.#pendingBytes >= PAGE_BYTES) await this.flush();
    }
  }

  /** Resolves with all that has been added, once it is on the disk. */
  async flush(): Promise<Variable> {
    if (this.#pending.length > 0) {
      await this.store(`${this.#id}.${this.#pages}`, toLines(this.#pending));
      this.#pages++;
      this.#pending = [];
      this.#pendingBytes = 0;
    }
    const own = this.#pages > 0 ? [{ id: this.#id, pages: this.#pages }] : [];
    return { records: this.records, parts: [...this.begun.parts, ...own] };
  }
}

function explainLoss(error: unknown): never {
  if (codeOf(error) !== 'ENOENT') throw error;
  const message = 'The records of an earlier task are gone from the data dir. Run the job again.';
  throw new Failure(message, { kind: 'internal', summary: 'the spool is gone' });
}
