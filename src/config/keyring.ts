// Encryption: AES-256-GCM over JSON. An encrypted value is `v1.<key id>.<nonce, ciphertext and tag>`.
import { createCipheriv, createDecipheriv, createHmac, hkdfSync, randomBytes } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { parseJson, printJson } from '../json/value.js';
import type { Encrypted } from '../model/encrypted.js';
import { Failure, UserError } from '../model/failure.js';

const FORMAT = 'v1';
const ENCRYPTED = /\bv1\.([\da-f]{8})\.[\w-]{38,}/g;
const CIPHER = 'aes-256-gcm';
const ID_BYTES = 4;
const NONCE_BYTES = 12;
const TAG_BYTES = 16;
const COMPRESS_FROM = 1024;
const GZIP_FIRST_BYTE = 0x1f;
const SHORTEST_KEY = 16;
const HOW_TO_MAKE_ONE = 'Make one with `openssl rand -base64 32`, and give every worker and command the same.';

export const IF_KEY_LOST =
  'Restore it from a backup. If it is lost, delete it and run once with POLLARD_KEY_LOST=1, which keeps the time cursors.';

interface Key {
  id: string;
  cipher: Buffer;
  digest: Buffer;
}

export class Keyring {
  readonly #keys: [Key, ...Key[]];

  /** The first secret encrypts; all of them decrypt. */
  constructor(newest: string, ...older: string[]) {
    this.#keys = [deriveKey(newest), ...older.map(deriveKey)];
  }

  /** From `POLLARD_KEY` (keys separated by commas), and from the key file of an embedded server's data dir. */
  static load(embeddedDataDir?: string): Keyring {
    const file = embeddedDataDir && join(embeddedDataDir, 'key');
    if (file && secretsOfEnvironment().length === 0 && !existsSync(file)) {
      writeFileSync(file, `${randomBytes(32).toString('base64')}\n`, { mode: 0o600, flag: 'wx', flush: true });
    }
    return Keyring.loadWith(file && existsSync(file) ? keyIn(file) : undefined);
  }

  /** From `POLLARD_KEY`, and the key that a key file holds. */
  static loadWith(fileKey?: string): Keyring {
    const [newest, ...older] = [...secretsOfEnvironment(), fileKey ?? []].flat();
    if (!newest)
      throw new UserError(
        `Set POLLARD_KEY: it encrypts what Pollard stores in Temporal and in its store. ${HOW_TO_MAKE_ONE}`,
      );
    return new Keyring(newest, ...older);
  }

  get keyId(): string {
    return this.#keys[0].id;
  }

  get hasEarlierKeys(): boolean {
    return this.#keys.some(({ id }) => id !== this.keyId);
  }

  encrypt<Value>(value: Value, compressFrom = COMPRESS_FROM): Encrypted<Value> {
    const json = Buffer.from(printJson(value));
    return this.encryptBytes(json.length < compressFrom ? json : gzipSync(json)) as string;
  }

  decrypt<Value>(encrypted: Encrypted<Value>): Value {
    const plain = this.decryptBytes(encrypted as string);
    return parseJson((plain[0] === GZIP_FIRST_BYTE ? gunzipSync(plain) : plain).toString()) as Value;
  }

  encryptBytes(plain: Buffer): Encrypted<Buffer> {
    const [id, ...parts] = this.encryptParts([plain]);
    return `${FORMAT}.${id!.toString('hex')}.${Buffer.concat(parts).toString('base64url')}`;
  }

  decryptBytes(encrypted: Encrypted<Buffer>): Buffer {
    const [, id = '', payload = ''] = encrypted.split('.');
    return this.#decryptWith(id, Buffer.from(payload, 'base64url'), '');
  }

  /** Gives the key's id, the nonce, the ciphertext of each part, and the tag. */
  encryptParts(parts: Buffer[], label = ''): Buffer[] {
    const [key] = this.#keys;
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv(CIPHER, key.cipher, nonce).setAAD(Buffer.from(label));
    const encrypted = parts.map((part) => cipher.update(part));
    cipher.final();
    return [Buffer.from(key.id, 'hex'), nonce, ...encrypted, cipher.getAuthTag()];
  }

  decryptParts(bytes: Buffer, label: string): Buffer {
    return this.#decryptWith(bytes.toString('hex', 0, ID_BYTES), bytes.subarray(ID_BYTES), label);
  }

  reencrypt(bytes: Buffer, label: string): Buffer {
    return Buffer.concat(this.encryptParts([this.decryptParts(bytes, label)], label));
  }

  replaceOutdated(text: string, attempt: (reencrypt: () => string) => string | undefined): string {
    return text.replace(ENCRYPTED, (value, id) =>
      id === this.keyId ? value : (attempt(() => this.encryptBytes(this.decryptBytes(value))) ?? value),
    );
  }

  #decryptWith(id: string, bytes: Buffer, label: string): Buffer {
    const key = this.#keys.find((each) => each.id === id);
    if (!key) {
      const message = `A stored value was encrypted with the key ${id}, which POLLARD_KEY does not hold. Add that key to it, after a comma. Nothing was changed.`;
      throw new Failure(message, { kind: 'config', summary: 'encrypted with another key' });
    }
    const decipher = createDecipheriv(CIPHER, key.cipher, bytes.subarray(0, NONCE_BYTES));
    decipher.setAuthTag(bytes.subarray(-TAG_BYTES)).setAAD(Buffer.from(label));
    const plain = decipher.update(bytes.subarray(NONCE_BYTES, -TAG_BYTES));
    decipher.final();
    return plain;
  }

  canDecrypt(encrypted: Encrypted): boolean {
    return this.#keys.some(({ id }) => encrypted.startsWith(`${FORMAT}.${id}.`));
  }

  holds(keyId: string): boolean {
    return this.#keys.some(({ id }) => id === keyId);
  }

  /** A name for a value that tells nothing about it to anyone without the key. */
  digest(value: unknown): string {
    return createHmac('sha256', this.#keys[0].digest).update(printJson(value)).digest('hex').slice(0, 16);
  }
}

function secretsOfEnvironment(): string[] {
  const secrets = (process.env.POLLARD_KEY ?? '')
    .split(',')
    .map((secret) => secret.trim())
    .filter(Boolean);
  if (secrets.some((secret) => secret.length < SHORTEST_KEY))
    throw new UserError(`POLLARD_KEY is shorter than ${SHORTEST_KEY} characters. ${HOW_TO_MAKE_ONE}`);
  return secrets;
}

function deriveKey(secret: string): Key {
  const derive = (purpose: string, bytes: number): Buffer =>
    Buffer.from(hkdfSync('sha256', secret, 'pollard', purpose, bytes));
  return { id: derive('id', ID_BYTES).toString('hex'), cipher: derive('cipher', 32), digest: derive('digest', 32) };
}

function keyIn(file: string): string {
  const key = readFileSync(file, 'utf8').trim();
  if (key !== '' && !/[\0\uFFFD]/.test(key)) return key;
  throw new UserError(`${file} is damaged: it holds no key. ${IF_KEY_LOST}`);
}
