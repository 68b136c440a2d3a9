// Finds events in the log, as the API sent them. A search changes nothing, and holds no lock and no place.
import { MEGABYTE } from '../../http/client.js';
import type { Lines } from '../../json/lines.js';
import { Failure, UserError } from '../../model/failure.js';
import { MINUTE, SECOND, type Window } from '../../model/window.js';
import type { LogRecord } from '../../store/record.js';
import type { Store } from '../../store/store.js';
import { isReplay, type Stream } from '../../store/streams.js';
import { pacer } from './pace.js';
import { recordsFrom, type Places } from './records.js';
import { statesIn, type EventState } from './states.js';

const PAGE = { events: 100, mostEvents: 1000, bytes: 4 * MEGABYTE, ms: 2 * SECOND };
const LONGEST_GREP = 1000;
/** Workers stamp records by their own clocks, so the records of a stream are only nearly in the order of time. */
const DISORDER_MS = 5 * MINUTE;
const ESCAPE = /\\(?:u[\da-fA-F]{4}|["\\/bfnrt])/g;

export interface StoredEvent {
  id: string;
  device: string;
  connector: string;
  collectedAt: number;
  window: Window;
  isReplay: boolean;
  /** JSON text. */
  event: string;
  targets: Record<string, EventState>;
}

export interface Search {
  /** Plain text, in any letter case. */
  grep?: string;
  /** Of the times at which events were collected. */
  range?: Window;
  limit?: number;
  /** This process collects nothing, so the search need not rest. */
  isAlone?: boolean;
}

interface Page {
  events: StoredEvent[];
  /** The events that could not be searched: their records are damaged, or have just left the log. */
  unreadable: number;
  /** When the last record that was looked at was collected. */
  searchedTo: number | null;
  hasMore: boolean;
}

/**
 * Newest first. A page ends at its limit of events, bytes or time, so it may be empty although there are more:
 * `before` then leads to the next. `after` is for `eventsAfter`.
 */
export async function searchEvents(
  store: Store,
  streams: Stream[],
  search: Search & { before?: string },
  signal: AbortSignal,
): Promise<Page & { before: string | null; after: string }> {
  const heads: Places = new Map(streams.map(({ id, next }) => [id, next]));
  const given = search.before === undefined ? heads : placesIn(search.before);
  const places: Places = new Map();
  for (const { id, first } of streams) if ((given.get(id) ?? 0) > first) places.set(id, given.get(id)!);
  const page = await readPage(store, streams, places, 'back', search, signal);
  return { ...page, before: page.hasMore ? printPlaces(places) : null, after: printPlaces(heads) };
}

/** The events that have come since, oldest first. `streams` must have been listed just now. */
export async function eventsAfter(
  store: Store,
  streams: Stream[],
  search: Search & { after: string },
  signal: AbortSignal,
): Promise<Page & { after: string }> {
  const given = placesIn(search.after);
  const places: Places = new Map();
  let trimmed = 0;
  for (const { id, first, next } of streams) {
    const place = Math.max(given.get(id) ?? 0, first);
    trimmed += place - (given.get(id) ?? 0);
    given.set(id, place);
    if (place < next) places.set(id, place);
  }
  const page = await readPage(store, streams, places, 'forward', search, signal);
  return { ...page, unreadable: page.unreadable + trimmed, after: printPlaces(new Map([...given, ...places])) };
}

/** Those that the log still has, in the order of `ids`. */
export async function eventsById(
  store: Store,
  streams: Stream[],
  ids: string[],
  signal: AbortSignal,
): Promise<StoredEvent[]> {
  if (ids.length > PAGE.mostEvents) throw new UserError(`Ask for at most ${PAGE.mostEvents} events at a time.`);
  const pause = pacer(signal);
  const found: StoredEvent[] = [];
  let open: { record: LogRecord; body?: Lines; eventAt: EventAt } | undefined;
  for (const [id, offset] of ids.flatMap((text) => [...placesIn(text)].slice(0, 1))) {
    const holds = (record?: LogRecord): boolean =>
      record?.stream === id && record.first <= offset && offset < record.next;
    if (!holds(open?.record)) {
      await pause();
      const stream = streams.find((each) => each.id === id);
      const [record] = stream ? await store.log.after(id, offset, 1) : [];
      if (!stream || !record || !holds(record)) continue;
      open = { record, body: await eventsOf(store, record), eventAt: await describer(store, stream, record) };
    }
    const { record, body, eventAt } = open!;
    if (body) found.push(eventAt(offset - record.first, body.at(offset - record.first)!));
  }
  return found;
}

/** Moves `places` past what it has searched. */
async function readPage(
  store: Store,
  streams: Stream[],
  places: Places,
  direction: 'back' | 'forward',
  { grep, range: { from, to } = { from: -Infinity, to: Infinity }, limit = PAGE.events, isAlone }: Search,
  signal: AbortSignal,
): Promise<Page> {
  const [matches, pause, isBack] = [matcherOf(grep), pacer(signal, isAlone), direction === 'back'];
  const byId = new Map(streams.map((stream) => [stream.id, stream]));
  const page: Page = { events: [], unreadable: 0, searchedTo: null, hasMore: false };
  const isEnd = ({ collectedAt }: LogRecord): boolean => isBack && collectedAt < from - DISORDER_MS;
  let [bytes, deadline] = [0, Infinity];
  const isFull = (): boolean => page.events.length >= Math.min(limit, PAGE.mostEvents) || bytes >= PAGE.bytes;

  for await (const record of recordsFrom(store.database, places, direction, pause, isEnd)) {
    if (isFull() || performance.now() > deadline) return { ...page, hasMore: true };
    // From the first record on, so that a page comes further however many streams it has had to open.
    deadline = Math.min(deadline, performance.now() + PAGE.ms);
    const { stream, first, next, collectedAt } = record;
    const place = Math.min(Math.max(places.get(stream)!, first), next);
    places.set(stream, isBack ? first : next);
    page.searchedTo = collectedAt;
    if (collectedAt < from || collectedAt >= to) continue;
    await pause();
    const events = await eventsOf(store, record);
    if (!events) page.unreadable += isBack ? place - first : next - place;
    let eventAt: EventAt | undefined;
    for (let index = place - first - Number(isBack), event; (event = events?.at(index)); index += isBack ? -1 : 1) {
      if (!matches(event)) continue;
      if (isFull()) {
        places.set(stream, first + index + Number(isBack));
        return { ...page, hasMore: true };
      }
      eventAt ??= await describer(store, byId.get(stream)!, record);
      page.events.push(eventAt(index, event));
      bytes += event.length;
    }
  }
  return page;
}

async function eventsOf(store: Store, record: LogRecord): Promise<Lines | undefined> {
  try {
    return (await store.log.peek(record)).events;
  } catch (error) {
    // The store fails, or this process lacks the key.
    if (error instanceof Failure) throw error;
    return undefined;
  }
}

type EventAt = (index: number, event: Buffer) => StoredEvent;

async function describer(store: Store, stream: Stream, record: LogRecord): Promise<EventAt> {
  const statesAt = await statesIn(store, record);
  const { first, collectedAt, since, until } = record;
  return (index, event) => ({
    id: printPlaces(new Map([[stream.id, first + index]])),
    device: stream.device,
    connector: stream.connector,
    collectedAt,
    window: { from: since, to: until },
    isReplay: isReplay(stream),
    event: event.toString(),
    targets: statesAt(index),
  });
}

/** An API may write `é` as `\u00e9` and `/` as `\/`, and must write `\` as `\\`. Either spelling is found. */
function matcherOf(grep = ''): (event: Buffer) => boolean {
  if (grep.length > LONGEST_GREP) throw new UserError(`A search takes at most ${LONGEST_GREP} characters.`);
  if (grep === '') return () => true;
  const wanted = grep.toLowerCase();
  const unescaped = (text: string): string => text.replace(ESCAPE, (escape) => JSON.parse(`"${escape}"`) as string);
  return (event) => {
    const text = event.toString();
    return (
      text.toLowerCase().includes(wanted) || (text.includes('\\') && unescaped(text).toLowerCase().includes(wanted))
    );
  };
}

function printPlaces(places: Places): string {
  return Array.from(places, (place) => place.join('-')).join('.');
}

function placesIn(text: string): Places {
  const places = text.split('.').filter(Boolean);
  if (!places.every((place) => /^\d{1,15}-\d{1,15}$/.test(place)))
    throw new UserError('That is no place in the event log. Use one that a search has given.');
  return new Map(places.map((place) => place.split('-').map(Number) as [number, number]));
}
