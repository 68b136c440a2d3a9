// A poll of queues: it receives messages until the queues are empty, and hides each from others for as long as it is
// being read. A message is acknowledged once its last page is durable. Any other goes back when the read ends.
import pLimit from 'p-limit';
import type { HttpContext } from '../../../http/context.js';
import type { HttpRequest } from '../../../http/request.js';
import type { Failure } from '../../../model/failure.js';
import type { Page, Position } from '../../../model/page.js';
import { DEFAULT_RETRY } from '../../../model/polling/retry.js';
import { MINUTE, SECOND } from '../../../model/window.js';
import { DEFAULT_INTERVAL_MS, type OwnSchedule } from '../../settings.js';

/** After a crash, the messages that were being read come back this late. */
export const HIDDEN_S = 30;
/** For this long, a message that cannot be read holds up no other. */
const GO_ON_MS = 30 * SECOND;
const NO_STOP = new AbortController().signal;

export const QUEUE_SCHEDULE: OwnSchedule = {
  intervalMs: DEFAULT_INTERVAL_MS,
  windowMs: 5 * MINUTE,
  delayMs: 0,
  resolution: SECOND,
  bounds: 'none',
  persistent: true,
  retry: { ...DEFAULT_RETRY, count: 3 },
};

export interface QueueMessage {
  id: string;
  body: string;
  sentAt: number;
  /** How often the queue has handed it out. */
  deliveries: number;
  /** Names it in calls to the queue. A queue may replace it when it hides the message. */
  receipt: string;
}

export interface Queue {
  /** The request for messages, as `explain` shows it. */
  request: HttpRequest;
  /** The most messages that it gives at once. */
  batchSize: number;
  /** They are hidden for `HIDDEN_S`. */
  receive(context: HttpContext): Promise<QueueMessage[]>;
  /** If this fails, a message only comes back sooner or later than was meant. */
  hide(messages: QueueMessage[], seconds: number, context: HttpContext): Promise<unknown>;
  /** `isDead` says that they have become dead letters. */
  acknowledge(messages: QueueMessage[], context: HttpContext, isDead?: boolean): Promise<unknown>;
}

export interface Batch<Own extends Queue> {
  queue: Own;
  messages: QueueMessage[];
  acknowledge(messages: QueueMessage[], isDead?: boolean): Promise<void>;
  /** A message stays in the queue. The poll fails for it, once the others have been read. */
  fail(failure: Failure): void;
}

/** Makes events of messages. */
export interface MessageReader<Own extends Queue> {
  readonly position: Position;
  /** Each of its pages is `midway`, since a fetch must not end while it holds a message that it has not read. */
  pages(batch: Batch<Own>): AsyncIterable<Page> | Iterable<Page>;
}

export async function* drain<Own extends Queue>(
  queues: Own[],
  reader: MessageReader<Own>,
  until: number,
  context: HttpContext,
): AsyncGenerator<Page> {
  const holders = queues.map((queue) => new Holder(queue, context));
  const hide = (seconds: number): Promise<unknown> => Promise.allSettled(holders.map((each) => each.hide(seconds)));
  const renewal = setInterval(() => void hide(HIDDEN_S), (HIDDEN_S * SECOND) / 3);
  let trouble: { failure: Failure; at: number } | undefined;
  const fail = (failure: Failure): void => void (trouble ??= { failure, at: Date.now() });
  try {
    for (let waiting = holders; waiting.length > 0 && Date.now() - (trouble?.at ?? Infinity) < GO_ON_MS;) {
      const received = await Promise.allSettled(waiting.map((holder) => holder.receive()));
      const busy: Holder<Own>[] = [];
      for (const [index, holder] of waiting.entries()) {
        const outcome = received[index]!;
        if (outcome.status === 'rejected') throw outcome.reason;
        const [{ queue }, messages] = [holder, outcome.value];
        if (messages.length > 0) yield* reader.pages({ queue, messages, acknowledge: holder.acknowledge, fail });
        // A busy queue is never empty, and its poll must end all the same.
        if (messages.length >= queue.batchSize || !messages.every(({ sentAt }) => sentAt >= until)) busy.push(holder);
      }
      waiting = busy;
      // Only here may the fetch end: no message that it has received is unread, and no failure is untold.
      if (waiting.length > 0 && !trouble) yield { events: [], position: reader.position, last: false };
    }
    if (trouble) throw trouble.failure;
    const ending = { kind: 'caught up', text: 'the queue gave nothing from before this poll' } as const;
    yield { events: [], position: reader.position, last: true, ending };
  } finally {
    clearInterval(renewal);
    await hide(0);
  }
}

/** The messages of one queue that are being read. Its calls take turns, since each may replace their receipts. */
class Holder<Own extends Queue> {
  readonly #held = new Set<QueueMessage>();
  /** Neither a stop nor a quota keeps a message from being acknowledged or handed back. */
  readonly #unhindered: HttpContext;
  readonly #inTurn = pLimit(1);

  constructor(
    readonly queue: Own,
    private readonly context: HttpContext,
  ) {
    this.#unhindered = { tokens: context.tokens, secrets: context.secrets, signal: NO_STOP };
    this.#unhindered.observer = { warned: (text) => context.observer?.warned?.(text) };
  }

  async receive(): Promise<QueueMessage[]> {
    const messages = await this.queue.receive(this.context);
    for (const message of messages) this.#held.add(message);
    return messages;
  }

  hide(seconds: number): Promise<void> {
    return this.#inTurn(async () => {
      if (this.#held.size > 0) await this.queue.hide([...this.#held], seconds, this.#unhindered);
    });
  }

  readonly acknowledge = (messages: QueueMessage[], isDead?: boolean): Promise<void> =>
    this.#inTurn(async () => {
      await this.queue.acknowledge(messages, this.#unhindered, isDead);
      for (const message of messages) this.#held.delete(message);
    });
}
