// Reads the objects that a queue's messages name: those of S3, and the blobs of Azure.
import { MEGABYTE, type Transport } from '../../../http/client.js';
import type { HttpContext } from '../../../http/context.js';
import { decompress } from '../../../http/decoding/compression.js';
import { isUnreadable } from '../../../http/decoding/json.js';
import { inParts, type Content as Decoded } from '../../../http/decoding/parts.js';
import { download } from '../../../http/paging/download.js';
import type { Bookmark } from '../../../http/paging/position.js';
import type { HttpResponse } from '../../../http/response.js';
import { fingerprint } from '../../../json/digest.js';
import { withMembers, type Member } from '../../../json/members.js';
import { Failure } from '../../../model/failure.js';
import type { Events, Page } from '../../../model/page.js';
import type { Source } from '../../source.js';
import { readResponse } from '../blocks/response.js';
import { drain, type Batch, type MessageReader, type Queue, type QueueMessage } from './drain.js';
import type { ObjectFormat } from './format.js';

const MOST_REMEMBERED = 200;
/** An object that is still not valid at this reading becomes a dead letter. */
const MOST_READINGS = 3;
/** JSON of this size takes a fraction of a second, and a move to another thread means that a message is received again. */
const INLINE_JSON_BYTES = 16 * MEGABYTE;
const FLOW_LOG_HEADER = /^\uFEFF?[a-z][a-z\d_-]*( [a-z][a-z\d_-]*){2,}\r?(\n|$)/;

/** The summary of the failure for an object that cannot be had, now or later. */
export const GONE = 'no such object';

export interface Named {
  /** Tells two writes of one name apart. */
  sequencer?: string;
}

export interface ObjectQueue<Name extends Named> extends Queue {
  /** Nothing if the message has no known form. One that tells of no new object names none. */
  objectsIn(body: string): Name[] | undefined;
  open(object: Name, context: HttpContext): Promise<HttpResponse>;
}

interface Reading {
  format: ObjectFormat;
  attributes: Member[];
  transport: Transport;
}

/** It keeps a message that comes again, after a crash or a failed delete, from repeating its events. */
interface QueuePosition {
  version: 1;
  /** The latest objects that have been delivered, and how far others have been. */
  done: string[];
  open: Record<string, Bookmark>;
}

type Content = Omit<Page, 'position' | 'last'>;

export function objectSource<Name extends Named>(queues: ObjectQueue<Name>[], reading: Reading): Source {
  return {
    read: ({ window, position }, context) =>
      drain(queues, new ObjectReader<Name>(reading, position ?? {}, context), window.to, context),
    firstRequest: () => queues[0]!.request,
  };
}

/** Sentinel calls VPC flow logs CSV and names no delimiter, although AWS writes them with spaces. Their header shows it. */
function withDelimiter(format: ObjectFormat, head: Buffer): ObjectFormat {
  const isOpen = format.format === 'csv' && format.hasCsvHeader && format.csvDelimiter === undefined;
  return isOpen && FLOW_LOG_HEADER.test(head.toString('utf8', 0, 2000)) ? { ...format, csvDelimiter: ' ' } : format;
}

/** Many of these in a row hold the connector, since then its config is what is wrong. */
function deadLetter(what: unknown, reason: string): Content {
  return { events: [], badRecords: [{ json: JSON.stringify(what), reason, isGone: true }] };
}

class ObjectReader<Name extends Named> implements MessageReader<ObjectQueue<Name>> {
  position: QueuePosition;

  constructor(
    private readonly reading: Reading,
    from: Partial<QueuePosition>,
    private readonly context: HttpContext,
  ) {
    this.position = { version: 1, done: from.done ?? [], open: from.open ?? {} };
  }

  async *pages(batch: Batch<ObjectQueue<Name>>): AsyncGenerator<Page> {
    for (const message of batch.messages) {
      try {
        yield* this.#message(batch, message);
      } catch (error) {
        if (!(error instanceof Failure) || error.traits.retryable) throw error;
        batch.fail(
          new Failure(`${error.message} Its message stays in the queue.`, { ...error.traits, refused: false }),
        );
      }
    }
  }

  #page(content: Content): Page {
    return { ...content, position: this.position, last: false, midway: true };
  }

  async *#message(
    { queue, acknowledge }: Batch<ObjectQueue<Name>>,
    message: QueueMessage,
  ): AsyncGenerator<Page, void, void> {
    const objects = queue.objectsIn(message.body);
    let isDead = !objects;
    const last = (content: Content): Page =>
      this.#page({ ...content, acknowledge: () => acknowledge([message], isDead) });
    if (!objects)
      return yield last(deadLetter(message.body, 'The queue held a message that names no object in a known form.'));
    const unread = objects
      .map((object, index) => ({
        object,
        id: fingerprint([object, object.sequencer ? '' : [message.id, index]]).slice(0, 16),
      }))
      .filter(
        ({ id }, index, all) => !this.position.done.includes(id) && all.findIndex((other) => other.id === id) === index,
      );
    if (unread.length === 0) return yield last({ events: [] });
    for (const [index, { object, id }] of unread.entries()) {
      let rest: Content;
      try {
        rest = yield* this.#object(queue, object, id);
      } catch (error) {
        const isBroken = isUnreadable(error) && message.deliveries >= MOST_READINGS;
        if (!(error instanceof Failure) || !(isBroken || error.traits.summary === GONE)) throw error;
        [rest, isDead] = [deadLetter(object, error.message), true];
      }
      const { [id]: _, ...open } = this.position.open;
      this.position = { version: 1, done: [...this.position.done, id].slice(-MOST_REMEMBERED), open };
      yield index === unread.length - 1 ? last(rest) : this.#page(rest);
    }
  }

  /** Yields the parts of a large object, and returns the last. */
  async *#object(queue: ObjectQueue<Name>, object: Name, id: string): AsyncGenerator<Page, Content> {
    const { attributes, transport } = this.reading;
    const finished = (events: Events): Events =>
      attributes.length > 0 ? events.map((event) => withMembers(event, attributes)) : events;
    for (let bookmark = this.position.open[id]; ; bookmark = undefined) {
      const response = await queue.open(object, this.context);
      await decompress(response, 'gzip', transport.maxBytes);
      // Such as a folder's marker.
      const head = await response.peek(0);
      if (!head) return { events: [], hasDetails: true };
      const parts = download(inParts(this.#decode(response, head)), response, bookmark, {});
      try {
        for (let next = await parts.next(); ; next = await parts.next()) {
          if (next.done && !next.value) break;
          const { events, badRecords } = next.value!;
          if (next.done) return { events: finished(events.slice(next.value!.early)), badRecords, hasDetails: true };
          const open = [
            ...Object.entries(this.position.open).slice(-MOST_REMEMBERED),
            [id, next.value.position.bookmark!] as const,
          ];
          this.position = { ...this.position, open: Object.fromEntries(open) };
          yield this.#page({ events: finished(events), badRecords });
        }
      } finally {
        await parts.return(undefined);
      }
    }
  }

  async *#decode(response: HttpResponse, head: Buffer): AsyncGenerator<Decoded> {
    const { transport } = this.reading;
    const { secrets, largePages } = this.context;
    const { format, ...rest } = withDelimiter(this.reading.format, head);
    response.largePages =
      largePages && format === 'json' ? { ...largePages, inlineBytes: INLINE_JSON_BYTES } : largePages;
    yield* format === 'parquet'
      ? (await import('../../../http/decoding/parquet.js')).decodeParquet(response, transport.maxBytes)
      : readResponse({ ...rest, format }, response, transport, secrets);
  }
}
