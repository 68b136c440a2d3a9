import type { Doubt, Ending } from './ending.js';

/** Where a source stands: any JSON that only the source understands. It is encrypted before it is stored. */
export type Position = object;

/** Something that the API listed and that cannot become an event. It becomes a dead letter. */
export interface BadRecord {
  /** What there is of it, as one JSON value on one line. */
  json: string;
  reason: string;
  /** Its detail call answers "not found". Many of these in a row mean a wrong URL. */
  isGone?: boolean;
}

/** Each event is one JSON value on one line. This is what a list of buffers and `Lines` have in common. */
export interface Events extends Iterable<Buffer> {
  readonly length: number;
  /** Counted from the first. */
  at(nth: number): Buffer | undefined;
  slice(from?: number, to?: number): Events;
  keys(): Iterable<number>;
  map<Result>(change: (event: Buffer, nth: number) => Result): Result[];
}

export interface Page {
  /** In the bytes that the API sent. */
  events: Events;
  badRecords?: BadRecord[];
  /** For each event: what dedupe compares in place of its content, such as the id of its message. */
  identities?: Buffer[];
  /** A detail call of this page has been answered, so its URL is right. */
  hasDetails?: boolean;
  /** Its one event is the answer to a request for a window, and not an element of a list in it. */
  isWholeAnswer?: boolean;
  /** Where to go on after this page. On the last page, what the next window starts from (a persistent token). */
  position: Position | null;
  /** The window holds nothing further. */
  last: boolean;
  /** On the last page: why the paging stopped. */
  ending?: Ending;
  /** The window must not count as collected. */
  doubt?: Doubt;
  /** Part of a response that is still being read: a checkpoint, but a wasteful place to stop. */
  midway?: boolean;
  /** The source asks for this much rest before its next request. */
  pauseMs?: number;
  /** Called once its events are durable, for an API that wants an acknowledgement. */
  acknowledge?(): Promise<void>;
}
