// Turns a batch into objects: one for each day on which its events happened, or several if that would be too large.
import { hash } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import { DAY, isoTime } from '../../model/window.js';
import type { Compression } from '../sending/compression.js';
import type { Batch } from '../target.js';

/** Reading the times of more than this would hold up the thread that heartbeats. */
const EVENTS_AT_A_TIME = 10_000;

export interface Packing {
  folder: string;
  /** Of the lines, before compression. */
  maxSize: number;
  compression: Compression;
}

/** An object is named by the places of its events in the log, so a batch that is sent again makes no second one. */
export async function* objectsOf(batch: Batch, packing: Packing): AsyncGenerator<{ name: string; body: Buffer }> {
  const { folder, maxSize, compression } = packing;
  for (const [day, indexes] of await byDay(batch)) {
    for (const part of inParts(indexes, (index) => batch.sizeOf(index) + 1, maxSize)) {
      const [first, last] = [part[0]!, part.at(-1)!];
      const id = hash('sha256', `${batch.placeOf(first)} ${batch.placeOf(last)} ${part.length}`).slice(0, 24);
      const stamp = isoTime(batch.timeOf(first)).replace(/[-:]|\.\d+/g, '');
      const body = Buffer.concat(await compression.encode(batch.part(part).lines()));
      yield { name: `${folder}/${dayFolderOf(day * DAY)}/${stamp}-${id}${compression.extension}`, body };
    }
  }
}

export function dayFolderOf(time: number): string {
  return isoTime(time).slice(0, 10).replaceAll('-', '/');
}

async function byDay(batch: Batch): Promise<Map<number, number[]>> {
  const days = new Map<number, number[]>();
  for (let index = 0; index < batch.count; index++) {
    if ((index + 1) % EVENTS_AT_A_TIME === 0) await setImmediate();
    const day = Math.floor(batch.timeOf(index) / DAY);
    if (!days.get(day)?.push(index)) days.set(day, [index]);
  }
  return days;
}

/** Parts of about equal size, so that a batch just over the limit leaves no crumb. An event over it is a part alone. */
function inParts(indexes: number[], sizeOf: (index: number) => number, maxSize: number): number[][] {
  const total = indexes.reduce((sum, index) => sum + sizeOf(index), 0);
  const share = total / Math.ceil(total / maxSize);
  const parts: number[][] = [];
  let size = Infinity;
  for (const index of indexes) {
    if (size >= share || size + sizeOf(index) > maxSize) {
      parts.push([]);
      size = 0;
    }
    parts.at(-1)!.push(index);
    size += sizeOf(index);
  }
  return parts;
}
