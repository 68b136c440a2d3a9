// Sends batches to the topics of one cluster.
import pLimit from 'p-limit';
import type { HttpContext } from '../../http/context.js';
import { JsonNode } from '../../json/node.js';
import type { JsonPath } from '../../json/path.js';
import { HOUR, SECOND } from '../../model/window.js';
import { counted } from '../../model/wording.js';
import { within } from '../../time/within.js';
import { ConnectionPool } from '../sending/connection-pool.js';
import { sendInParts } from '../sending/parts.js';
import type { Refusal } from '../sending/refusal.js';
import { describeAddress } from '../sending/sockets.js';
import type { Batch, Stream } from '../target.js';
import { Client, ClusterState, type ClientOptions } from './client.js';
import { ClosesOnRequest, failureOf, REFUSALS } from './errors.js';
import { partitionOf, RECORD_OVERHEAD, type Message } from './records.js';
import type { Leaders } from './requests.js';

/** Below a broker's default message.max.bytes, and the limit of Event Hubs. */
const USUAL_BYTES = 1_000_000;
/** A closed connection is not put down to the size of a smaller request. */
const LEAST_LIMIT = 250_000;
const PARTITIONS_AT_ONCE = 4;
/** A broker does not say which times it takes. So first those ahead become the present, then the old, and then all. */
const KEPT_AGES_MS = [Infinity, HOUR, 0];

export interface ClusterOptions extends ClientOptions {
  key?: JsonPath;
  timestamp: 'event' | 'now';
  mostEvents: number;
  /** Without it, the broker says what is too large. */
  mostBytes?: number;
}

export class Cluster {
  readonly #state = new ClusterState();
  readonly #clients: ConnectionPool<Client>;
  readonly #name: string;
  /** By connector and topic: the places of the events that some partitions took, in a write that another one failed. */
  readonly #storedAhead = new Map<string, Set<string>>();
  #partBytes: number;

  constructor(private readonly options: ClusterOptions) {
    this.#name = `Kafka at ${options.brokers.map(describeAddress).join(', ')}`;
    this.#clients = new ConnectionPool(() => new Client(options, this.#state), this.#name, options.timeoutMs);
    this.#partBytes = options.mostBytes ?? USUAL_BYTES;
  }

  async write(batch: Batch, topic: string, stream: Stream): Promise<void> {
    const [{ key: path, timestamp, mostEvents, mostBytes }, { http }] = [this.options, stream];
    const leaders =
      this.#state.leadersOf(topic) ?? (await this.#use(topic, http, (client) => client.leadersOf(topic, http)));
    let home: number | undefined;
    const messageAt = (index: number): Message & { partition: number } => {
      const value = batch.eventOf(index);
      const key = path && keyIn(value, path);
      const partition = key ? partitionOf(key, leaders.length) : (home ??= homeOf(stream, topic, leaders));
      // Kafka's own consumer fails on a time before 1970.
      const time = timestamp === 'event' ? Math.floor(batch.timeOf(index)) : -1;
      return { key, value, partition, time: time >= 0 && time <= 2 ** 52 ? time : Date.now() };
    };
    // When one partition refuses or fails its share of a part, no further try must repeat the other shares.
    const stored = new Set<number>();
    const name = `${stream.device}/${stream.connector}/${topic}`;
    const ahead = this.#storedAhead.get(name);
    if (ahead) for (let index = 0; index < batch.count; index++) if (ahead.has(batch.placeOf(index))) stored.add(index);

    const limits = { events: mostEvents, bytes: this.#partBytes, overhead: RECORD_OVERHEAD };
    await sendInParts(batch, limits, async (events, from) => {
      if (events[0]!.length > (mostBytes ?? Infinity)) return { reason: `It is over max_bytes (${mostBytes}).` };
      const shares = new Map<number, { indexes: number[]; messages: Message[] }>();
      for (let index = from; index < from + events.length; index++) {
        if (stored.has(index)) continue;
        const message = messageAt(index);
        const share = shares.get(message.partition) ?? { indexes: [], messages: [] };
        shares.set(message.partition, share);
        share.indexes.push(index);
        share.messages.push(message);
      }
      let refusal: Refusal | undefined;
      const offlineLast = [...shares].sort(([one], [other]) => Number(!leaders[one]) - Number(!leaders[other]));
      await inParallel(offlineLast, async ([partition, { indexes, messages }]) => {
        const own = await this.#send(topic, partition, messages, http);
        if (own) refusal ??= own;
        else if (shares.size > 1) for (const index of indexes) stored.add(index);
      });
      return refusal;
    }).catch((error: unknown) => {
      if (stored.size > 0) this.#storedAhead.set(name, new Set(Array.from(stored, (index) => batch.placeOf(index))));
      throw error;
    });
    this.#storedAhead.delete(name);
  }

  async check(topic: string | undefined, http: HttpContext): Promise<string> {
    await this.#use(topic, http, (client) => client.check(http));
    if (topic === undefined) return 'It takes a producer.';
    const leaders = await this.#use(topic, http, (client) => client.leadersOf(topic, http));
    const offline = leaders.filter((leader) => !leader).length;
    const partitions = counted(leaders.length, 'partition') + (offline > 0 ? `, ${offline} without a leader` : '');
    return `It takes a producer, and the topic "${topic}" has ${partitions}.`;
  }

  close(): Promise<void> {
    return this.#clients.close();
  }

  async #send(topic: string, partition: number, messages: Message[], http: HttpContext): Promise<Refusal | undefined> {
    for (const ages = [...KEPT_AGES_MS]; ;) {
      let refused;
      try {
        refused = await this.#use(topic, http, (client) => client.send(topic, partition, messages, http));
      } catch (error) {
        return this.#tooLarge(error);
      }
      if (refused?.id !== 'INVALID_TIMESTAMP') return refused && REFUSALS[refused.id];
      const now = Date.now();
      let changed: Message[] = [];
      while (changed.length === 0) {
        const age = ages.shift();
        if (age === undefined) throw failureOf(refused, this.#nameWith(topic));
        changed = messages.filter(({ time }) => time > now || now - time >= age);
      }
      for (const message of changed) message.time = now;
    }
  }

  /** Event Hubs, and a broker past socket.request.max.bytes, refuse a request only by closing the connection. */
  #tooLarge(error: unknown): Refusal {
    const bytes = error instanceof Error && error.cause instanceof ClosesOnRequest ? error.cause.bytes : 0;
    if (bytes <= Math.max(LEAST_LIMIT, this.#state.largestTaken)) throw error;
    this.#partBytes = Math.min(this.#partBytes, Math.max(LEAST_LIMIT, bytes / 2));
    return { reason: `It is too large: the broker closes the connection each time it gets these ${bytes} bytes.` };
  }

  /** The wait for a quota is no part of the timeout. It comes again if the quota ran out during the wait for a client. */
  async #use<Result>(
    topic: string | undefined,
    http: HttpContext,
    work: (client: Client) => Promise<Result>,
  ): Promise<Result> {
    const throttleMs = (): number => this.#state.throttledUntil - Date.now();
    const attempt = async (client: Client): Promise<{ result: Result } | undefined> => {
      try {
        return throttleMs() > 0 ? undefined : { result: await work(client) };
      } catch (error) {
        const failure = failureOf(error, this.#nameWith(topic));
        throw Object.assign(failure, { message: http.secrets.scrub(failure.message), cause: error });
      }
    };
    for (;;) {
      const waitMs = throttleMs();
      if (waitMs > this.options.timeoutMs)
        http.observer?.warned?.(
          `${this.#name} asks for a wait of ${Math.ceil(waitMs / SECOND)} s, as a quota is used up.`,
        );
      if (waitMs > 0) await within(waitMs, new Promise(() => {}), http.signal);
      const done = await this.#clients.use(http.signal, attempt).catch((error: unknown) => {
        this.#state.doubt(topic ?? '');
        throw error;
      });
      if (done) return done.result;
    }
  }

  #nameWith(topic: string | undefined): string {
    return topic === undefined ? this.#name : `${this.#name}, topic "${topic}"`;
  }
}

/** The partition for a connector's events that have no key: its own, or else the next one that has a leader. */
function homeOf({ device, connector, http }: Stream, topic: string, leaders: Leaders): number {
  const own = partitionOf(Buffer.from(`${device}/${connector}`), leaders.length);
  const home = leaders.map((_, step) => (own + step) % leaders.length).find((index) => leaders[index]) ?? own;
  if (home !== own)
    http.observer?.warned?.(`Partition ${own} of the Kafka topic "${topic}" has no leader, so events go to ${home}.`);
  return home;
}

function keyIn(event: Buffer, path: JsonPath): Buffer | undefined {
  const [found] = path.all(JsonNode.parse(event));
  return found?.type !== 'null' && found?.text ? Buffer.from(found.text) : undefined;
}

/** After a failure nothing more is begun, and it is thrown only when the rest has ended, so that a retry keeps the order. */
async function inParallel<Item>(items: Item[], work: (item: Item) => Promise<void>): Promise<void> {
  const errors: unknown[] = [];
  await pLimit(PARTITIONS_AT_ONCE).map(items, async (item) => {
    if (errors.length === 0) await work(item).catch((error: unknown) => void errors.push(error));
  });
  if (errors.length > 0) throw errors[0];
}
