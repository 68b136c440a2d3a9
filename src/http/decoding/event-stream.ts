// The one reader of `text/event-stream`.
import { isUtf8 } from 'node:buffer';
import { createParser } from 'eventsource-parser';
import { JsonNode } from '../../json/node.js';
import { JsonError } from '../../json/scan.js';
import { Failure } from '../../model/failure.js';
import { within } from '../../time/within.js';
import { describeRequest } from '../request.js';
import type { HttpResponse } from '../response.js';
import { invalidRecord } from './charset.js';
import { brokenLine, streamed, type LineRecord, type Values } from './json-lines.js';
import { unreadable } from './json.js';

/** A backlog comes without pauses. This long without an event means that it is over. */
const QUIET_MS = 5000;
/** A busy stream is never that quiet, so once the timeout has passed a shorter pause will do. */
const LULL_MS = 250;

export class EventStream {
  readonly #batches: AsyncGenerator<Values, undefined>;
  /** A read that outlasts one wait is taken up by the next. */
  #pending: Promise<IteratorResult<Values, undefined>>;

  /** `maxBytes` is the largest event. */
  constructor(
    private readonly response: HttpResponse,
    maxBytes: number,
  ) {
    this.#batches = batchesOf(response, maxBytes);
    this.#pending = this.#ask();
  }

  /** The values that arrive next: none if `waitMs` pass first, and nothing once the stream has ended. */
  async next(waitMs: number, signal?: AbortSignal): Promise<Values | undefined> {
    const result = await within(Math.max(waitMs, 0), this.#pending, signal);
    if (!result) return { document: [] };
    if (!result.done) this.#pending = this.#ask();
    return result.value;
  }

  /** As the answer to a poll. Such a body may never end, so it is read until it has caught up. */
  async *untilQuiet(timeoutMs: number): AsyncGenerator<Values> {
    for (const deadline = Date.now() + timeoutMs; ;) {
      const values = await this.next(Date.now() < deadline ? Math.min(QUIET_MS, timeoutMs / 2) : LULL_MS);
      if (!values || values.document.length + (values.badRecords?.length ?? 0) === 0) return;
      yield values;
    }
  }

  close(): void {
    this.response.discard();
  }

  #ask(): Promise<IteratorResult<Values, undefined>> {
    const next = this.#batches.next();
    // It may fail while nobody waits for it; whoever comes next hears of it.
    next.catch(() => {});
    return next;
  }
}

async function* batchesOf(response: HttpResponse, maxBytes: number): AsyncGenerator<Values, undefined> {
  const messages: string[] = [];
  const parser = createParser({
    maxBufferSize: maxBytes,
    onEvent({ event = '', data }) {
      if (!/heartbeat|(^|[^a-z])ping|keep-?alive/i.test(event) && data.trim() !== '') messages.push(data);
    },
    onError({ type }) {
      if (type === 'max-buffer-size-exceeded')
        throw unreadable(response, 'Server-Sent Events', 'an event is larger than max_response_mb.');
    },
  });
  const valuesAfter = (text: string): Required<Values> => {
    parser.feed(text);
    return streamed(messages.splice(0).flatMap((data) => recordsIn(Buffer.from(data, 'latin1'))));
  };
  for await (const chunk of response.utf8Stream()) {
    // As Latin-1, each byte survives the parser.
    const values = valuesAfter(chunk.toString('latin1'));
    if (values.document.length + values.badRecords.length > 0) yield values;
  }
  // The standard drops a last message that no blank line ends.
  const last = valuesAfter('\n\n');
  if (last.badRecords.some(({ json }) => /^(\{|" *[[{])/.test(json))) {
    const message = `The event stream of ${describeRequest(response.request)} ended in the middle of a message.`;
    throw new Failure(message, { kind: 'network', summary: 'stream cut short', retryable: true });
  }
  if (last.document.length > 0) yield last;
  return undefined;
}

function recordsIn(data: Buffer): LineRecord[] {
  try {
    return isUtf8(data) ? JsonNode.parseLines(data) : [invalidRecord(data)];
  } catch (error) {
    if (!(error instanceof JsonError)) throw error;
    return [brokenLine(data, 'JSON', error.message)];
  }
}
