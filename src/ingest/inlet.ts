// Appends what senders bring to one stream. All the requests that arrive during a commit share the next one.
import { randomInt } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import { Failure } from '../model/failure.js';
import type { Page } from '../model/page.js';
import { newPass } from '../model/polling/pass.js';
import type { Secrets } from '../model/secrets.js';
import { Superseded } from '../store/record.js';
import type { Store } from '../store/store.js';
import { Appender } from './appender.js';
import { DedupeFilter } from './dedupe.js';
import type { KeyOwner } from './key-rules.js';

/** Workers append in different lanes. One that finds another in its lane moves on. */
const LANES = 32;
const MOST_MOVES = 20;
const MOST_EVENTS_IN_A_COMMIT = 20_000;
/** A store that fails is not waited for, since the sender can try again. */
const WITHOUT_RETRIES = AbortSignal.abort();

/** What one request has brought. Dedupe applies to it if it has `identities`. */
export interface Arrival extends Pick<Page, 'events' | 'badRecords' | 'identities'> {
  device: { name: string; secrets: Secrets };
  connector: KeyOwner;
}

interface Waiting {
  arrival: Arrival;
  settle(outcome: Promise<void>): void;
}

export class Inlet {
  readonly #waiting: Waiting[] = [];
  #lane = randomInt(LANES);
  #isAppending = false;

  constructor(
    private readonly store: Store,
    private readonly stream: number,
  ) {}

  /** Resolves once its events are durable. */
  add(arrival: Arrival): Promise<void> {
    const outcome = new Promise<void>((settle) => this.#waiting.push({ arrival, settle }));
    if (!this.#isAppending) void this.#appendAll();
    return outcome;
  }

  async #appendAll(): Promise<void> {
    this.#isAppending = true;
    while (this.#waiting.length > 0) {
      // The requests that have come on other connections get to join.
      await setImmediate();
      const group = this.#nextGroup();
      const outcome = this.#append(group.map(({ arrival }) => arrival));
      for (const { settle } of group) settle(outcome);
      await outcome.catch(() => {});
    }
    this.#isAppending = false;
  }

  #nextGroup(): Waiting[] {
    const first = this.#waiting[0]!.arrival;
    let events = 0;
    const end = this.#waiting.findIndex(({ arrival }, index) => {
      const isAlike = arrival.connector === first.connector && !arrival.identities === !first.identities;
      return ((events += arrival.events.length) > MOST_EVENTS_IN_A_COMMIT && index > 0) || !isAlike;
    });
    return this.#waiting.splice(0, end < 0 ? Infinity : end);
  }

  async #append(group: Arrival[]): Promise<void> {
    await this.#requireRoom();
    const { store, stream } = this;
    const { device, connector, identities } = group[0]!;
    const all = <Item>(part: (arrival: Arrival) => Item[] | undefined): Item[] =>
      ([] as Item[]).concat(...group.map((arrival) => part(arrival) ?? []));
    const page = {
      events: all((each) => [...each.events]),
      badRecords: all((each) => each.badRecords),
      identities: identities && all((each) => each.identities),
      // With a position, a page of nothing but duplicates is counted too.
      position: {},
      last: true,
    };
    for (let moves = 0; ; moves++) {
      const [lane, window] = [`inbound ${this.#lane}`, { from: Date.now(), to: Date.now() + 1 }];
      const appender = await Appender.open({
        store,
        stream,
        lane,
        countedIn: stream,
        fence: 0,
        pass: newPass(lane, window, null),
        name: `${device.name}/${connector.name} ${lane}`,
        dedupe: identities && new DedupeFilter({ store, device: device.name, connector, window }),
        isWindowed: true,
        secrets: device.secrets,
        signal: WITHOUT_RETRIES,
      });
      try {
        await appender.append(page);
        return await appender.durable;
      } catch (error) {
        if (!(error instanceof Superseded) || moves === MOST_MOVES) throw error;
        this.#lane = randomInt(LANES);
      }
    }
  }

  async #requireRoom(): Promise<void> {
    const full = await this.store.trimmer.lackOfRoom(this.stream);
    if (!full) return;
    await this.store.readers.flush(this.stream);
    const summary = full === 'log' ? 'the event log is full' : 'the disk is full';
    throw new Failure(`On the worker, ${summary}.`, { kind: 'storage', summary, retryable: true });
  }
}
