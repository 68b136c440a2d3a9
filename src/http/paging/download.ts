// A long or slow response is delivered in parts, with a checkpoint after each. To resume, it is fetched again, and
// what was delivered is passed over, provided that it is still the same.
import { digestEvents, digestPage, fingerprint } from '../../json/digest.js';
import type { Events, Page } from '../../model/page.js';
import type { Content, Part } from '../decoding/parts.js';
import type { HttpResponse } from '../response.js';
import type { Bookmark, PagingPosition } from './position.js';

/** The last part, with the count of the whole response, and digests of its first event and its first part. */
export interface Download extends Content {
  count: number;
  head?: string;
  digest: string;
  /** No part before it has been delivered. */
  isFirst: boolean;
  /** How many of its events have been delivered while it was still arriving. */
  early: number;
}

/** Yields all but the last part. Returns nothing if the response has changed, and must be read from its start. */
export async function* download(
  parts: AsyncIterable<Part>,
  response: HttpResponse,
  delivered: Bookmark | undefined,
  position: PagingPosition,
): AsyncGenerator<Page & { position: PagingPosition }, Download | undefined> {
  let read: Bookmark = { parts: 0, first: '', all: '' };
  let early = delivered?.parts === 0 ? delivered.early : undefined;
  let count = 0;
  let head: string | undefined;
  const midway = { last: false, midway: true };

  try {
    for await (const part of parts) {
      const { events, badRecords } = part;
      if (events.length > 0) head ??= headOf(events);
      if (part.is === 'growing') {
        // It may yet turn out to be a part that was delivered, or the page before again.
        const mayBeOld = read.parts < (delivered?.parts ?? 0) && (read.parts === 0 || read.first === delivered?.first);
        const isUndecided = early && events.length < early.count && headOf(events) === early.head;
        if (mayBeOld || isUndecided || (read.parts === 0 && head === position.previous?.head)) continue;
        const fresh = events.slice(earlyIn(events, early));
        early = { count: events.length, head: headOf(events), digest: digestEvents(events) };
        yield { events: fresh, position: { ...position, bookmark: { ...read, early } }, ...midway };
        continue;
      }

      const digest = digestPage(events, delivered?.first || position.previous?.digest);
      const skipped = earlyIn(events, early);
      read = { parts: read.parts + 1, first: read.first || digest, all: fingerprint([read.all, digest]) };
      count += part.count ?? events.length;
      const isDelivered = delivered?.first === read.first && read.parts <= delivered.parts;
      const isAtBookmark = isDelivered && read.parts === delivered.parts;
      if ((isAtBookmark && read.all !== delivered.all) || (isDelivered && part.is === 'last')) return undefined;
      early = isAtBookmark ? delivered.early : undefined;
      if (isDelivered) continue;

      // An earlier page again: the caller decides what that means.
      const isOld =
        read.parts === 1 && !!position.pages && [position.previous?.digest, position.first].includes(digest);
      if (part.is === 'last' || isOld)
        return { ...part, count, head, digest: read.first, isFirst: read.parts === 1, early: skipped };
      yield { events: events.slice(skipped), badRecords, position: { ...position, bookmark: read }, ...midway };
    }
    throw new Error('A response must end with a part that is marked as its last.');
  } finally {
    response.discard();
  }
}

function headOf(events: Events): string {
  return digestEvents([events.at(0)!]);
}

function earlyIn(events: Events, early: Bookmark['early']): number {
  return early && digestEvents(events.slice(0, early.count)) === early.digest ? early.count : 0;
}
