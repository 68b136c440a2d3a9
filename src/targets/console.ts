import { promisify } from 'node:util';
import { z } from 'zod';
import { defineTarget, writing } from './target.js';

export const consoleTarget = defineTarget(
  z.object({}).describe('Prints each event as a line on standard output.'),
  () => {
    const print = promisify<Buffer, void>((lines, done) => process.stdout.write(lines, done));
    return { address: ['console'], open: writing((batch) => print(Buffer.concat(batch.lines()))) };
  },
);
