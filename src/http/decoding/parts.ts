import { Lines, LinesBuilder } from '../../json/lines.js';
import type { JsonNode } from '../../json/node.js';
import type { BadRecord, Events } from '../../model/page.js';
import { within } from '../../time/within.js';
import { MEGABYTE } from '../client.js';
import { withValidText } from './charset.js';

const MOST_EVENTS = 5000;
const MOST_BYTES = 4 * MEGABYTE;
/** No event of a slow stream waits longer than this for its part to fill. */
const LONGEST_WAIT_MS = 1000;

/** What a response, or a piece of one, holds. */
export interface Content {
  /** The body, in which the pager looks for tokens and flags. Of several pieces, the last one's counts. */
  document: JsonNode[];
  events: Events;
  badRecords?: BadRecord[];
  /** What paging should count, if not the events and the bad records. */
  count?: number;
}

export interface Part extends Content {
  /** A part that is `growing` comes again, with the same events first. */
  is: 'growing' | 'full' | 'last';
}

/**
 * Cuts a flow of events into parts by their number and size alone, so that the same body always gives the same parts. A
 * piece's bad records come after its events, so a decoder of a stream must end a piece at each of them.
 */
export async function* inParts(flow: AsyncIterable<Content>, mostEvents = MOST_EVENTS): AsyncGenerator<Part> {
  const pieces = flow[Symbol.asyncIterator]();
  let [document, count, dueAt]: [JsonNode[], number, number?] = [[], 0];
  let [lists, badRecords]: [Lines[], BadRecord[]] = [[], []];
  let room = { events: mostEvents, bytes: MOST_BYTES };
  const isFull = (): boolean => room.events <= 0 || room.bytes <= 0;
  const take = (is: Part['is']): Part => {
    const part = { document, events: Lines.concat(lists), badRecords, count, is };
    [lists, badRecords, count, dueAt, room] = [[], [], 0, undefined, { events: mostEvents, bytes: MOST_BYTES }];
    return part;
  };

  try {
    for (let coming = pieces.next(); ;) {
      const isOverdue = dueAt !== undefined && dueAt <= Date.now();
      const next =
        dueAt === undefined ? await coming : isOverdue ? undefined : await within(dueAt - Date.now(), coming);
      if (next?.done) break;
      if (!next) {
        // It may fail while this part is being delivered; the next turn hears of that.
        coming.catch(() => {});
        dueAt = undefined;
        yield { document: [], events: Lines.concat(lists), is: 'growing' };
        continue;
      }
      const piece = next.value;
      const events = Lines.of(piece.events);
      for (let from = 0, to; from < events.length; from = to) {
        if (isFull()) yield take('full');
        to = events.endOfPart(from, room);
        lists.push(events.slice(from, to));
        room = { events: room.events - (to - from), bytes: room.bytes - events.sizeOf(from, to) };
      }
      for (const record of piece.badRecords ?? []) {
        if (isFull()) yield take('full');
        badRecords.push(record);
        room.events--;
      }
      count += piece.count ?? events.length + (piece.badRecords?.length ?? 0);
      if (piece.document.length > 0) ({ document } = piece);
      if (events.length > 0) dueAt ??= Date.now() + LONGEST_WAIT_MS;
      coming = pieces.next();
    }
    yield take('last');
  } finally {
    // Not awaited: a flow that waits for its next bytes ends only when its response is discarded.
    void pieces.return?.().catch(() => {});
  }
}

/**
 * The events of one document in pieces, so that no copy of them all is ever made. Invalid text is set aside, and comes
 * after each 5,000 events and at the end. Stored bookmarks rest on that order.
 */
export function* inPieces(values: Omit<Content, 'events'>, runs: Iterable<JsonNode[]>): Generator<Content, undefined> {
  const [{ document }, lines, invalid] = [values, new LinesBuilder(), [] as BadRecord[]];
  const take = (): Events => {
    const { events, badRecords = [] } = withValidText<Content>({ document, events: lines.take() });
    invalid.push(...badRecords);
    return events;
  };
  let count = 0;
  for (const run of runs) {
    for (const node of run) {
      if (count > 0 && count % MOST_EVENTS === 0) yield { document, events: take(), badRecords: invalid.splice(0) };
      else if (lines.size - lines.length >= MOST_BYTES) yield { document, events: take() };
      node.addTo(lines);
      count++;
    }
  }
  yield { ...values, events: take(), badRecords: (values.badRecords ?? []).concat(invalid) };
}
