// How the lines of a file or an object are stored.
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { z } from 'zod';
import { MEGABYTE } from '../../http/client.js';

export interface Compression {
  extension: string;
  /** What it gives can be appended to what it gave before, and the whole is read as one. */
  encode(lines: Buffer[]): Buffer[] | Promise<Buffer[]>;
}

const COMPRESSIONS = {
  none: { extension: '.ndjson', encode: (lines) => lines },
  // In large steps, since each step waits for a turn of the main thread.
  gzip: {
    extension: '.ndjson.gz',
    encode: async (lines) => [await promisify(gzip)(Buffer.concat(lines), { chunkSize: MEGABYTE / 4 })],
  },
} satisfies Record<string, Compression>;

export const compression = z
  .enum(['none', 'gzip'])
  .meta({ spellings: { gz: 'gzip', true: 'gzip', false: 'none' } })
  .transform((name): Compression => COMPRESSIONS[name]);
