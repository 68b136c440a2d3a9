// What makes an object store exactly-once. It cannot take an object back, and the API may not give the same page twice.
// So a page's parcels are kept here, the journal records that, and only then are they sent: the same bytes under the same
// names, however many attempts that takes. The position moves when they have arrived, so to lose them here loses nothing.
import { hash, randomUUID } from 'node:crypto';
import { existsSync, readdirSync, rmSync } from 'node:fs';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fingerprint } from '../json/digest.js';

export interface Parcel {
  /** No parcel with other contents has this name. */
  name: string;
  table?: string;
  body: Buffer;
}

export type AddressedParcel = Parcel & { target: string };

/** What the journal keeps of a parcel. */
export type ParcelSlip = Omit<AddressedParcel, 'body'> & { file: string; digest: string };

export class Outbox {
  readonly #folder: string;

  constructor(dataDir: string, stream: string) {
    this.#folder = join(dataDir, 'outbox', fingerprint(stream));
  }

  async put(parcels: AddressedParcel[]): Promise<ParcelSlip[]> {
    await mkdir(this.#folder, { recursive: true });
    const slips: ParcelSlip[] = [];
    for (const { body, ...label } of parcels) {
      const file = randomUUID();
      await writeFile(join(this.#folder, file), body);
      slips.push({ ...label, file, digest: hash('sha256', body) });
    }
    return slips;
  }

  /** Nothing if one is gone or damaged, as after a loss of power. */
  async get(slips: ParcelSlip[]): Promise<AddressedParcel[] | undefined> {
    const parcels: AddressedParcel[] = [];
    for (const { file, digest, ...label } of slips) {
      const path = join(this.#folder, file);
      const body = existsSync(path) ? await readFile(path) : undefined;
      if (!body || hash('sha256', body) !== digest) return undefined;
      parcels.push({ ...label, body });
    }
    return parcels;
  }

  /** Only these, since an attempt that has been superseded must leave its successor's alone. */
  remove(slips: ParcelSlip[]): void {
    for (const { file } of slips) rmSync(join(this.#folder, file), { force: true });
  }

  /** Removes what killed attempts have left and the journal does not know. */
  keepOnly(slips: ParcelSlip[]): void {
    if (!existsSync(this.#folder)) return;
    const kept = new Set(slips.map(({ file }) => file));
    for (const file of readdirSync(this.#folder))
      if (!kept.has(file)) rmSync(join(this.#folder, file), { force: true });
  }
}
