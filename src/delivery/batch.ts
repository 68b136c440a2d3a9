// What a target gets at one time: its shares of some records, less what it has dealt with in an earlier try.
import { hash } from 'node:crypto';
import { oneLine } from '../model/wording.js';
import type { NewLetter } from '../store/dead-letters.js';
import type { ReaderRow, ReaderState } from '../store/readers.js';
import { BROKEN_AFTER, TakesNothing } from '../targets/sending/refusal.js';
import type { Batch } from '../targets/target.js';
import { eventTimeOf } from '../transform/event-time.js';
import { sourceOf } from '../transform/routed-events.js';
import type { StreamConfig } from './routing.js';
import type { Share } from './share.js';

/** What has come of a batch, or of the part of it that was settled before a failure. */
export interface Outcome extends Pick<ReaderState, 'ahead' | 'refusals'> {
  position: number;
  /**
   * For each share: the rows that the target took, the indexes of the events of which it took a row or got a dead
   * letter, and whether the reader has now passed all of its record.
   */
  shares: { share: Share; taken: number; bytes: number; sent: number[]; isPassed: boolean }[];
  letters: NewLetter[];
  /** What the target has thrown away of the rows that it took, and the last reason that it gave. */
  discarded: { count: number; reason: string };
}

/** A class, since V8 puts the objects of a busy literal into its old space, where they would keep their pages alive. */
class Row {
  isSettled = false;
  /** Why the target will never take it. */
  rejection?: string;

  /** `nth` is its index in the share's list. */
  constructor(
    readonly share: Share,
    public nth: number,
  ) {}
}

const offsetOf = ({ share, nth }: Row): number => share.record.first + sourceOf(share.list, nth);
const eventOf = ({ share, nth }: Row): Buffer => share.list.events.at(nth)!;
const sizeOf = ({ share, nth }: Row): number => share.list.events.sizeOf(nth, nth + 1);
const tableOf = ({ share, nth }: Row): string | undefined => share.list.tables?.[nth];

/** The event that a target needs next for a table, and the row of it. */
export function nextFor(
  table = '',
  { position, ahead }: Pick<Outcome, 'position' | 'ahead'>,
): [offset: number, row: number] {
  const [, offset = position, row = 0] = ahead?.find(([name]) => name === table) ?? [];
  return [offset, row];
}

/** How many rows its event has for the same table before it. */
function rowsBefore(row: Row): number {
  let count = 0;
  for (const other = new Row(row.share, row.nth - 1); other.nth >= 0 && offsetOf(other) === offsetOf(row); other.nth--)
    if (tableOf(other) === tableOf(row)) count++;
  return count;
}

/** Rows that follow each other in their share are one piece. */
function linesOf(rows: Row[]): Buffer[] {
  const pieces: Buffer[] = [];
  for (let from = 0, to = 1; from < rows.length; from = to++) {
    const { share, nth } = rows[from]!;
    while (to < rows.length && rows[to]!.share === share && rows[to]!.nth === nth + to - from) to++;
    const { events } = share.list;
    pieces.push(events.bytes.subarray(events.startOf(nth), events.startOf(nth + to - from)));
  }
  return pieces;
}

export class TargetBatch {
  readonly #rows: Row[] = [];
  readonly #ids = new Map<Share, string[]>();
  readonly #discarded = { count: 0, reason: '' };
  readonly #isTrusted: boolean;

  constructor(
    private readonly shares: Share[],
    private readonly reader: ReaderRow,
    private readonly config: StreamConfig,
    acceptsDeadLetters: boolean,
  ) {
    const { position, state, isAllowed } = reader;
    this.#isTrusted = acceptsDeadLetters || isAllowed > 0 || state.ahead !== undefined;
    const isOwed = (row: Row): boolean => {
      const [offset, rows] = this.#neededFrom(tableOf(row), offsetOf(row));
      return offsetOf(row) > offset || (offsetOf(row) === offset && (rows === 0 || rowsBefore(row) >= rows));
    };
    for (const share of shares) {
      const isAllOwed = !state.ahead && share.record.first >= position;
      for (let nth = 0; nth < share.list.events.length; nth++) {
        const row = new Row(share, nth);
        if (isAllOwed || isOwed(row)) this.#rows.push(row);
      }
    }
  }

  get isEmpty(): boolean {
    return this.#rows.length === 0;
  }

  /** As the target sees it. */
  view(rows = this.#rows): Batch {
    let settled = 0;
    return {
      count: rows.length,
      isTrusted: this.#isTrusted,
      lines: () => linesOf(rows),
      eventOf: (index) => eventOf(rows[index]!),
      sizeOf: (index) => sizeOf(rows[index]!),
      idOf: (index) => this.#idOf(rows[index]!),
      placeOf: (index) => this.#placeOf(rows[index]!),
      tableOf: (index) => tableOf(rows[index]!),
      timeOf: (index) => this.#timeOf(rows[index]!),
      part: (indexes) => this.view(indexes.map((index) => rows[index]!)),
      settle: (count) => {
        for (; settled < count; settled++) rows[settled]!.isSettled = true;
      },
      reject: (index, reason) => void (rows[index]!.rejection = reason),
      discard: (count, reason) => void Object.assign(this.#discarded, { count: this.#discarded.count + count, reason }),
    };
  }

  /** After the target has written it. Throws if its refusals show that the target is broken. */
  finish(): Outcome {
    const rejected = this.#rows.filter(({ rejection }) => rejection !== undefined);
    const refused = rejected.length + this.#discarded.count;
    const hasTaken = this.#isTrusted || refused < this.#rows.length;
    const refusals = hasTaken ? 0 : (this.reader.state.refusals ?? 0) + refused;
    if (refusals >= BROKEN_AFTER && refused > 0)
      throw new TakesNothing(refusals, rejected[0]?.rejection ?? this.#discarded.reason);
    for (const row of this.#rows) row.isSettled = true;
    const position = this.shares.at(-1)!.record.next;
    const ahead = this.reader.state.ahead?.filter(
      ([, offset, rows]) => offset > position || (offset === position && rows > 0),
    );
    return { ...this.#outcome(position, ahead?.length ? ahead : undefined), refusals: refusals || undefined };
  }

  /** After a failure. Refusals count only from a target that has taken something. Nothing if all must come again. */
  abandon(): Outcome | undefined {
    const settled = this.#rows.filter(({ isSettled }) => isSettled);
    const refused = settled.filter(({ rejection }) => rejection !== undefined).length + this.#discarded.count;
    if (settled.length === 0 || (refused >= settled.length && !this.#isTrusted)) return undefined;

    // A target settles the rows of each table in their order, so one place for each table tells what it still needs.
    const end = this.shares.at(-1)!.record.next;
    const ahead = new Map(this.reader.state.ahead?.map((entry) => [entry[0], entry]));
    for (const table of new Set(this.#rows.map(tableOf))) {
      const owed = this.#rows.find((row) => !row.isSettled && tableOf(row) === table);
      ahead.set(table ?? '', owed ? [table ?? '', offsetOf(owed), rowsBefore(owed)] : [table ?? '', end, 0]);
    }
    const owed = this.#rows.find(({ isSettled }) => !isSettled);
    const position = owed ? offsetOf(owed) : end;
    const further = [...ahead.values()].filter(([, offset]) => offset >= position);
    return this.#outcome(position, further);
  }

  /** A resend closes the letters that have arrived, so it needs any that is open, however far its table has come. */
  #neededFrom(table: string | undefined, offset: number): ReturnType<typeof nextFor> {
    const { position, state, purpose } = this.reader;
    const next = nextFor(table, { position, ahead: state.ahead });
    return purpose === 'resend' && offset < next[0] ? [offset, 0] : next;
  }

  #outcome(position: number, ahead: Outcome['ahead']): Outcome {
    const letters: NewLetter[] = [];
    const letter = ({ record }: Share, own: Omit<NewLetter, 'target' | 'window'>): void => {
      const reason = oneLine(this.config.secrets.scrub(own.reason));
      letters.push({ ...own, reason, target: this.reader.target, window: { from: record.since, to: record.until } });
    };
    let next = 0;
    const shares = this.shares.map((share) => {
      const { first, next: end } = share.record;
      const own = { share, taken: 0, bytes: 0, sent: [] as number[], isPassed: end <= position };
      for (const { source, table, reason, reached } of share.failed) {
        // Its table may be further on than the reader. The event would not come again, even through a mended pipeline.
        const [[from], [to]] = [this.#neededFrom(table, first + source), nextFor(table, { position, ahead })];
        if (first + source < from || first + source >= to) continue;
        letter(share, {
          stage: 'pipeline',
          offset: first + source,
          event: share.body.events.at(source)!,
          table,
          reason,
          reached,
        });
        own.sent.push(source);
      }
      for (; this.#rows[next]?.share === share; next++) {
        const row = this.#rows[next]!;
        if (!row.isSettled) continue;
        own.sent.push(sourceOf(share.list, row.nth));
        if (row.rejection === undefined) {
          own.taken++;
          own.bytes += sizeOf(row);
        } else {
          const [offset, table, eventTime] = [offsetOf(row), tableOf(row), this.#timeOf(row)];
          letter(share, { stage: 'target', offset, event: eventOf(row), table, eventTime, reason: row.rejection });
        }
      }
      return own;
    });
    return { position, ahead, shares, letters, discarded: this.#discarded };
  }

  /** An event is named by its dedupe key, or else by its content and the place of its page. */
  #idOf({ share, nth }: Row): string {
    if (!this.#ids.has(share)) {
      const { events, keys, place } = share.body;
      const occurrences = new Map<string, number>();
      const ids = share.list.events.map((_, each) => {
        const source = sourceOf(share.list, each);
        const name = share.names?.[source] ?? keys?.hexOf(source) ?? `${place} ${events.at(source)!.toString()}`;
        occurrences.set(name, (occurrences.get(name) ?? 0) + 1);
        return hash('sha256', `${occurrences.get(name)} ${name}`, 'base64url').slice(0, 27);
      });
      this.#ids.set(share, ids);
    }
    return this.#ids.get(share)![nth]!;
  }

  #placeOf(row: Row): string {
    const { id, state } = this.reader;
    return [id, state.order?.id, row.share.record.id, offsetOf(row), tableOf(row), rowsBefore(row)].join('/');
  }

  #timeOf(row: Row): number {
    const { record, body, list, times } = row.share;
    const source = sourceOf(list, row.nth);
    const sent = body.events.at(source)!;
    return (
      times?.[source] ??
      eventTimeOf(sent, list.events === body.events ? sent : eventOf(row), this.config.eventTime) ??
      Math.min(record.until, record.collectedAt)
    );
  }
}
