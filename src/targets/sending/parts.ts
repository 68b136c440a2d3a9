// Cuts a batch into requests that a target can take, and finds the events that it cannot.
import type { HttpContext } from '../../http/context.js';
import type { HttpResponse } from '../../http/response.js';
import { statusFailure } from '../../http/status.js';
import type { Batch } from '../target.js';
import { BROKEN_AFTER, TakesNothing, type Refusal } from './refusal.js';

/** After this many refusals with nothing taken, single events from all over the batch are tried. */
const PROBE_AFTER = 3;

export interface Limits {
  events: number;
  bytes: number;
  /** The bytes that a request adds to each event. */
  overhead: number;
}

/** Sends the events that start at index `from` of the batch, in one request. */
export type Post = (events: Buffer[], from: number) => Promise<Refusal | undefined>;

export async function sendInParts(batch: Batch, limits: Limits, post: Post): Promise<void> {
  const sending = new Sending(batch, post);
  for (let from = 0; from < batch.count;) {
    const to = endOfPart(batch, from, limits);
    await sending.send(from, to);
    from = to;
  }
  if (sending.doubtedReason !== undefined) throw new TakesNothing(batch.count, sending.doubtedReason);
}

/** An event that is over the limit alone is a part of its own. */
function endOfPart(batch: Batch, from: number, limits: Limits): number {
  const last = Math.min(batch.count, from + limits.events);
  let bytes = 0;
  for (let index = from; index < last; index++) {
    bytes += batch.sizeOf(index) + limits.overhead;
    if (bytes > limits.bytes) return Math.max(index, from + 1);
  }
  return last;
}

/** Halves a part that is refused until the events at fault are alone. */
class Sending {
  #hasTaken: boolean;
  #refusals = 0;
  #unsureReason?: string;
  /** The events that have been tried ahead of their turn. */
  readonly #probed: number[] = [];

  constructor(
    private readonly batch: Batch,
    private readonly post: Post,
  ) {
    this.#hasTaken = batch.isTrusted;
  }

  /** The reason of a refusal that may be the target's own fault, unless it has taken other events. */
  get doubtedReason(): string | undefined {
    return this.#hasTaken ? undefined : this.#unsureReason;
  }

  async send(from: number, to: number): Promise<void> {
    if (from === to) return;
    const probed = this.#probed.find((index) => from <= index && index < to);
    if (probed !== undefined) return this.#sendAround(from, probed, to);

    const events = Array.from({ length: to - from }, (_, nth) => this.batch.eventOf(from + nth));
    const refusal = await this.post(events, from);
    this.#hasTaken ||= !refusal;
    const culprit = to - from === 1 ? from : from + (refusal?.culprit ?? Infinity);
    if (refusal && culprit >= from && culprit < to) {
      if (refusal.tookEarlier && culprit > from) this.#hasTaken = true;
      else await this.send(from, culprit);
      await this.#reject(culprit, refusal);
      await this.#sendAround(culprit, culprit, to);
    } else if (refusal) {
      const middle = Math.floor((from + to) / 2);
      await this.send(from, middle);
      await this.send(middle, to);
    }
    this.batch.settle(to);
  }

  async #sendAround(from: number, done: number, to: number): Promise<void> {
    await this.send(from, done);
    this.batch.settle(done + 1);
    await this.send(done + 1, to);
  }

  async #reject(index: number, { reason, isUnsure }: Refusal): Promise<void> {
    this.batch.reject(index, reason);
    if (isUnsure) this.#unsureReason = reason;
    const left = this.batch.count - 1 - index;
    if (this.#hasTaken || ++this.#refusals !== PROBE_AFTER || left < BROKEN_AFTER) return;

    for (let turn = 1; turn <= BROKEN_AFTER && !this.#hasTaken; turn++) {
      const probe = index + Math.floor((left * turn) / BROKEN_AFTER);
      const refusal = await this.post([this.batch.eventOf(probe)], probe);
      this.#probed.push(probe);
      if (refusal) this.batch.reject(probe, refusal.reason);
      else this.#hasTaken = true;
    }
    if (!this.#hasTaken) throw new TakesNothing(PROBE_AFTER + BROKEN_AFTER, reason);
  }
}

/** Nothing for a success, and a refusal where the events are at fault. Any other response is thrown as a `Failure`. */
export async function refusalIn(
  response: HttpResponse,
  isEventFault: boolean,
  { secrets }: HttpContext,
): Promise<Refusal | undefined> {
  if (response.ok) return undefined;
  const failure = await statusFailure(response, secrets);
  if (isEventFault || response.status === 413) return { reason: failure.message };
  throw failure;
}
