// Appends the pages of one attempt at a pass to the event log, together with the position after them. After a kill,
// Temporal may know an older position than the log holds, since heartbeats are throttled.
import { Lines } from '../json/lines.js';
import type { Encrypted } from '../model/encrypted.js';
import { Failure } from '../model/failure.js';
import type { BadRecord, Events, Page, Position } from '../model/page.js';
import type { Pass } from '../model/polling/pass.js';
import { addCounts, type Progress } from '../model/polling/progress.js';
import type { Secrets } from '../model/secrets.js';
import { oneLine } from '../model/wording.js';
import type { RecordBody } from '../store/bodies.js';
import type { NewLetter } from '../store/dead-letters.js';
import type { KeyUpdate } from '../store/keys/spaces.js';
import { Superseded } from '../store/record.js';
import type { Store } from '../store/store.js';
import { untilStored } from '../store/until-stored.js';
import { BROKEN_AFTER } from '../targets/sending/refusal.js';
import type { DedupeFilter, Fresh } from './dedupe.js';

/** Workflow state holds two positions, and Temporal takes 2 MB in one payload. */
const MAX_POSITION_KB = 768;
/** A position is encrypted after every page, and one of the usual size is not worth the time that compressing takes. */
const COMPRESS_POSITION_FROM = 8192;
/** A larger page becomes several records, so that a reader needs little memory. */
const RECORD_LIMITS = { events: 5000, bytes: 4 * 1024 * 1024 };

export interface AppendOptions {
  store: Store;
  stream: number;
  /** Names a series of passes that never overlap. */
  lane: string;
  /** Orders the attempts: once a later one has appended, an earlier one cannot. */
  fence: number;
  pass: Pass;
  /** See `Append`. */
  countedIn?: number;
  /** `device/connector`. */
  name: string;
  dedupe?: DedupeFilter;
  /** The window decides what the source yields, so to read it again brings the same events. */
  isWindowed?: boolean;
  /** Names the request that positions are made for. */
  request?: string;
  secrets: Secrets;
  signal: AbortSignal;
  /** The store fails, and the page is held until it works. */
  onHeld?(failure: Failure): void;
  /** It gets the new events of each record. */
  onAppended?(records: Events[]): void;
}

/** What the store keeps of a lane. */
export interface PositionEntry {
  pass: string;
  progress: Progress;
  /** The detail calls in a row that have found nothing. */
  gone?: number;
}

export class Appender {
  /** Resolves once every page so far would outlive a power cut. */
  durable = Promise.resolve();

  private constructor(
    private readonly options: AppendOptions,
    private entry: PositionEntry,
    private version: number,
  ) {}

  static async open(options: AppendOptions): Promise<Appender> {
    const { store, stream, lane, fence, pass } = options;
    const stored = await store.log.positionOf(stream, lane);
    if (stored && stored.fence > fence && stored.fence <= Date.now()) throw new Superseded();
    const last = stored && (JSON.parse(stored.entry) as PositionEntry);
    const isResumed = last?.pass === pass.id && last.progress.sequence >= pass.progress.sequence;
    const entry = { pass: pass.id, progress: isResumed ? last.progress : pass.progress, gone: last?.gone };
    return new Appender(options, entry, stored?.version ?? 0);
  }

  /** A saved page is valid only for the request that it was made for. After an edit, the window begins again. */
  get progress(): Progress {
    const { progress } = this.entry;
    const { request } = this.options;
    if (request === undefined || progress.done || (progress.request ?? request) === request) return progress;
    const { sequence, pages, counts } = progress;
    return { sequence, pages, counts, done: false, position: null, request, base: { pages, counts } };
  }

  /** Begins the work on a page that is to be appended next. */
  prepare(page: Page): void {
    this.options.dedupe?.begin(page);
  }

  /**
   * One page, or several in one commit, which must then have no bad records. An API whose reads consume will not give a
   * page again, so neither a stop nor a failing store drops it.
   */
  async append(...pages: Page[]): Promise<void> {
    const { dedupe, signal, onHeld = () => {} } = this.options;
    const append = (): Promise<void> =>
      dedupe && pages.some(({ events, badRecords = [] }) => events.length + badRecords.length > 0)
        ? dedupe.inTurn(pages, (fresh, update) => this.#append(pages, fresh, update))
        : this.#append(pages, pages);
    await untilStored(append, signal, onHeld);
    if (pages.at(-1)!.last) await dedupe?.tidy();
  }

  /** `fresh` has what is new of each page. */
  async #append(pages: Page[], fresh: Fresh[], update?: KeyUpdate): Promise<void> {
    const { store, stream, lane, fence, pass, request } = this.options;
    const before = this.progress;
    const page = pages.at(-1)!;
    const [bodies, badRecords] = [this.#bodiesOf(fresh), fresh[0]!.badRecords ?? []];
    const records = bodies.map(({ events }) => events);
    const events = records.reduce((sum, { length }) => sum + length, 0);
    const counts = {
      events,
      bytes: records.reduce((sum, lines) => sum + lines.sizeOf(), 0),
      duplicates: pages.reduce((sum, each) => sum + each.events.length, 0) - events,
      deadLetters: badRecords.length,
    };
    const progress = {
      ...before,
      sequence: before.sequence + pages.length,
      request,
      pages: before.pages + pages.filter(({ midway }) => !midway).length,
      done: page.last,
      counts: addCounts(before.counts, counts),
      position: this.#encrypted(page.position),
      ending: page.ending,
      doubt: before.doubt ?? pages.find(({ doubt }) => doubt)?.doubt,
    };
    const isExcused = pass.allowedAfter === before.pages || pages.some(({ hasDetails }) => hasDetails);
    const gone = isExcused ? undefined : goneInARow(badRecords, this.entry.gone);
    const entry = { pass: pass.id, progress, gone };

    // A poll that finds nothing new writes nothing. To read its last page again does no harm.
    const changes = events + badRecords.length + (update?.keys.length ?? 0);
    if (changes > 0 || progress.position !== null || gone !== this.entry.gone) {
      const { durable } = await store.log.append({
        stream,
        lane,
        countedIn: this.options.countedIn,
        position: { version: this.version, fence, entry: JSON.stringify(entry) },
        window: pass.window,
        collectedAt: update?.seen ?? Date.now(),
        bodies,
        page: { events: pages[0]!.events, fresh: fresh[0]!.indexes },
        keys: update,
        letters: badRecords.map((record) => this.#letterOf(record)),
      });
      this.version++;
      (this.durable = this.durable.then(() => durable)).catch(() => {});
    }
    this.entry = entry;
    this.options.onAppended?.(records);
  }

  /** No record spans pages, so that the place of an event does not depend on how quickly they came. */
  #bodiesOf(fresh: Fresh[]): RecordBody[] {
    const { name, pass, isWindowed } = this.options;
    const reading = isWindowed ? `${pass.window.from}-${pass.window.to}` : pass.id.slice(0, 36);
    const bodies: RecordBody[] = [];
    let earlier = this.progress.counts.events;
    for (const { keys, ...page } of fresh) {
      const events = Lines.of(page.events);
      for (let start = 0, end = 0; start < events.length; start = end) {
        end = events.endOfPart(start, RECORD_LIMITS);
        const place = `${name} ${reading} ${earlier + start}`;
        bodies.push({ events: events.slice(start, end), keys: keys?.slice(start, end), place });
      }
      earlier += events.length;
    }
    return bodies;
  }

  #letterOf({ json, reason }: BadRecord): NewLetter {
    const { pass, secrets } = this.options;
    return {
      stage: 'source',
      target: null,
      event: Buffer.from(json),
      reason: oneLine(secrets.scrub(reason)),
      window: pass.window,
    };
  }

  #encrypted(position: Position | null): Encrypted<Position> | null {
    const encrypted = position && this.options.store.cipher.encrypt(position, COMPRESS_POSITION_FROM);
    if (!encrypted || encrypted.length <= MAX_POSITION_KB * 1024) return encrypted;
    const message = `The position after this page is larger than the limit of ${MAX_POSITION_KB} KB, so it cannot be stored. Check that the path of the paging token finds only the token.`;
    throw new Failure(message, { kind: 'response', summary: 'position too large' });
  }
}

/** Throws if so many detail calls have found nothing that their URL must be wrong. */
function goneInARow(records: BadRecord[], earlier = 0): number | undefined {
  const gone = records.filter(({ isGone }) => isGone);
  const count = earlier + gone.length;
  if (gone.length === 0 || count < BROKEN_AFTER) return count || undefined;
  const message = `${count} detail calls in a row have found nothing, so their URL is probably wrong, and the cursor is held. ${gone[0]!.reason}`;
  throw new Failure(message, { kind: 'status', summary: 'no detail call finds its record', isHeld: true });
}
