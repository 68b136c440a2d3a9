// Finds the events that an API gives in the event log, and tells what each target's reader has made of them.
import { hash } from 'node:crypto';
import type { DedupeFilter } from '../../ingest/dedupe.js';
import type { Page } from '../../model/page.js';
import { overlaps, type Window } from '../../model/window.js';
import type { RecordBody } from '../../store/bodies.js';
import { windowOf } from '../../store/losses.js';
import { isSkipped, MARKS, marksOf, notesOf, type Notes } from '../../store/marks.js';
import type { ReaderRow } from '../../store/readers.js';
import type { LogRecord } from '../../store/record.js';
import type { Store } from '../../store/store.js';
import { onlyTargetOf, type Stream } from '../../store/streams.js';

const MOST_RECORDS = 10_000_000;

/** Where the log has an event. A replay may have added further copies. */
export interface Copy {
  record: LogRecord;
  offset: number;
  /** Those of its record. */
  notes: Notes;
}

/** A `refused` event has become a dead letter, which may since have been dropped. */
export type CopyState = 'taken' | 'queued' | 'refused' | 'not sent' | 'not in the config';

export interface Lookup {
  /** Its dedupe key, or else a hash of its content. */
  id: string;
  /** Dedupe says that it has been collected. */
  isKnown: boolean;
  copies: Copy[];
}

interface Loaded {
  record: LogRecord;
  notes: Notes;
  /** The ids of its events. Nothing if it cannot be read. */
  ids?: string[];
}

export function contentId(event: Buffer): string {
  return hash('sha256', event, 'base64');
}

/** It keeps only the records around one window in memory, so the range may be of any size. */
export class LoggedEvents {
  #loaded = new Map<number, Loaded>();
  #copies = new Map<string, Copy[]>();
  #prefix?: string;
  /** How many events of each record the API has given again. Only without dedupe. */
  readonly #matched = new Map<number, number>();
  readonly #counted = new WeakSet<Copy[]>();

  private constructor(
    private readonly store: Store,
    readonly streams: Stream[],
    private readonly readers: ReaderRow[],
    /** Those whose windows touch the range, or the margin around it. */
    private readonly records: LogRecord[],
    private readonly marginMs: number,
    private readonly filter?: DedupeFilter,
  ) {}

  /** A window may bring events of the time just beside it, so records count that lie within `marginMs` of one. */
  static async open(
    store: Store,
    ids: number[],
    range: Window,
    marginMs: number,
    filter?: DedupeFilter,
  ): Promise<LoggedEvents> {
    const readers = await store.readers.list(ids);
    const wide = { from: range.from - marginMs, to: range.to + marginMs };
    const records = await Promise.all(ids.map((id) => store.log.after(id, 0, MOST_RECORDS, wide)));
    // After the records, so that one that is trimmed meanwhile is not taken for one that never was.
    const streams = await Promise.all(ids.map((id) => store.streams.byId(id)));
    const found = streams.filter((stream) => stream !== undefined);
    return new LoggedEvents(store, found, readers, records.flat(), marginMs, filter);
  }

  async moveTo(window: Window): Promise<void> {
    const wide = { from: window.from - this.marginMs, to: window.to + this.marginMs };
    const before = this.#loaded;
    [this.#loaded, this.#copies] = [new Map(), new Map()];
    for (const record of this.records.filter((each) => overlaps(windowOf(each), wide)))
      await this.#load(record, before.get(record.id));
  }

  /** Whether the log can still show all that was collected for the present window. */
  isWhole(window: Window, target?: string): boolean {
    const counts = (stream: Stream): boolean => this.#isFor(stream, target);
    const isDamaged = [...this.#loaded.values()].some(({ record, ids }) => !ids && overlaps(windowOf(record), window));
    return !isDamaged && this.streams.filter(counts).every(({ trimmedTo }) => trimmedTo <= window.from);
  }

  /** For each event of a page. */
  async lookUp({ events }: Pick<Page, 'events'>): Promise<Lookup[]> {
    const known = await this.filter?.lookUp({ events, position: null, last: true });
    const ids = events.map((event, nth) => known?.keys.hexOf(nth) ?? contentId(event));
    // An event that was first seen in another window is found by the time at which its key was recorded.
    const times = new Set(ids.map((id, nth) => (known && !this.#copies.has(id) ? known.lastSeen[nth]! : 0)));
    for (const time of [...times].filter(Boolean))
      for (const record of await this.store.keySpaces.records(known!.update.prefix, time, time))
        if (this.streams.some(({ id }) => id === record.stream)) await this.#load(record);
    for (const copies of known ? [] : ids.map((id) => this.#copies.get(id) ?? [])) {
      for (const { record } of this.#counted.has(copies) ? [] : copies)
        this.#matched.set(record.id, (this.#matched.get(record.id) ?? 0) + 1);
      this.#counted.add(copies);
    }
    return ids.map((id, nth) => ({ id, isKnown: known?.isFresh[nth] === false, copies: this.#copies.get(id) ?? [] }));
  }

  /** Whether the log has events of the range that the API has not given again. Only without dedupe. */
  hasUnmatched(range: Window): boolean {
    const own = this.records.filter((record) => overlaps(windowOf(record), range));
    // A record that the range cuts also has events from beside it.
    const isCut = ({ since, until }: LogRecord): boolean => since < range.from || until > range.to;
    return own.some((record) => (this.#matched.get(record.id) ?? 0) < (isCut(record) ? 1 : record.next - record.first));
  }

  /** Nothing if the copy was never meant for the target, since a replay made it for another. */
  stateOf({ record, offset, notes }: Copy, target: string): CopyState | undefined {
    const stream = this.streams.find(({ id }) => id === record.stream);
    if (stream && !this.#isFor(stream, target)) return undefined;
    const reader = this.#readerOf(record.stream, target);
    if (!reader) return 'not in the config';
    const wasAway = isSkipped(reader, offset);
    if (offset >= reader.position && !wasAway)
      return reader.removedAt !== null && offset >= reader.head ? 'not in the config' : 'queued';
    const marks = marksOf(reader, record, notes);
    // Marks that are only implied are worked out once for each record.
    notes.marks.set(reader.id, marks);
    const mark = marks[offset - record.first];
    if (mark === MARKS.none) return wasAway ? 'not in the config' : 'not sent';
    return mark === MARKS.taken ? 'taken' : 'refused';
  }

  #readerOf(stream: number, target: string): ReaderRow | undefined {
    const own = this.readers.filter((reader) => reader.stream === stream && reader.target === target);
    return own.find(({ removedAt }) => removedAt === null) ?? own[0];
  }

  /** The reader of a replay's target has its present name. */
  #isFor(stream: Stream, target?: string): boolean {
    return onlyTargetOf(stream) === undefined || (target !== undefined && !!this.#readerOf(stream.id, target));
  }

  async #load(record: LogRecord, known?: Loaded): Promise<void> {
    if (this.#loaded.has(record.id)) return;
    // Before the body, since a record that is trimmed meanwhile has no notes, as if every target had taken all of it.
    const notes = known?.notes ?? (await notesOf(this.store.database, record));
    const body = known ? undefined : await this.store.log.readIfWhole(record);
    const ids = known?.ids ?? (body && (await this.#idsIn(body)));
    this.#loaded.set(record.id, { record, notes, ids });
    for (const [nth, id] of ids?.entries() ?? []) {
      const copy = { record, offset: record.first + nth, notes };
      if (!this.#copies.get(id)?.push(copy)) this.#copies.set(id, [copy]);
    }
  }

  /** The keys that a record carries serve only if today's rule has made them. */
  async #idsIn({ events, keys: stored }: RecordBody): Promise<string[]> {
    if (!this.filter) return events.map(contentId);
    const rest = { position: null, last: true };
    this.#prefix ??= (await this.filter.lookUp({ events: [], ...rest })).update.prefix;
    const keys = stored?.prefixOf(0) === this.#prefix ? stored : (await this.filter.lookUp({ events, ...rest })).keys;
    return events.map((_, nth) => keys.hexOf(nth));
  }
}
