// Sends the few requests by which an API is tried: only with the command's method, and only to its origin.
import { setTimeout as sleep } from 'node:timers/promises';
import { transmit, type Transport } from '../../../http/client.js';
import { decodeJson } from '../../../http/decoding/json.js';
import { describeRequest, originOf, resolveLink, type HttpRequest } from '../../../http/request.js';
import type { HttpResponse } from '../../../http/response.js';
import { askedWait, statusFailure } from '../../../http/status.js';
import type { JsonNode } from '../../../json/node.js';
import { Failure, UserError } from '../../../model/failure.js';
import type { Secrets } from '../../../model/secrets.js';
import { SECOND } from '../../../model/window.js';
import { withField, type Field } from './parameters.js';

const MOST_REQUESTS = 12;
const LONGEST_WAIT_MS = 10 * SECOND;
const NO_STOP = new AbortController().signal;

export interface Answer {
  response: HttpResponse;
  document: JsonNode[];
}

export class Prober {
  sent = 0;
  /** A question was left unasked or unanswered, for another reason than that the API refused it. */
  isCutShort = false;
  #isThrottled = false;

  constructor(
    private readonly command: HttpRequest,
    private readonly transport: Transport,
    private readonly secrets: Secrets,
  ) {}

  isOwn(url: string): boolean {
    return URL.canParse(url) && originOf(url) === originOf(this.command.url);
  }

  /** The command's own request, which must work. */
  async first(request: HttpRequest): Promise<Answer> {
    try {
      return await this.#ask(request);
    } catch (error) {
      throw error instanceof Failure ? new UserError(this.secrets.scrub(error.message)) : error;
    }
  }

  /** Nothing if the API refuses it. */
  async ask(request: HttpRequest): Promise<Answer | undefined> {
    if (!this.isOwn(request.url)) return undefined;
    if (this.sent >= MOST_REQUESTS || this.#isThrottled) return void (this.isCutShort = true);
    try {
      return await this.#ask(request);
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      this.isCutShort ||= error.traits.retryable === true;
      this.#isThrottled ||= error.traits.kind === 'throttled';
      return undefined;
    }
  }

  /**
   * The field to which the API reacts. Most APIs pass over what they do not know, so all are tried at once, and then
   * halves. Where it refuses that, the likeliest are tried alone.
   */
  async which(
    base: HttpRequest,
    fields: Field[],
    valueOf: (field: Field) => string | number,
    reacts: (answer: Answer) => boolean,
  ): Promise<Field | undefined> {
    const works = async (some: Field[]): Promise<boolean | undefined> => {
      const answer = await this.ask(some.reduce((request, field) => withField(request, field, valueOf(field)), base));
      return answer && reacts(answer);
    };
    const outcome = fields.length > 0 && (await works(fields));
    if (outcome === undefined && fields.length > 1)
      for (const field of fields.slice(0, 2)) if (await works([field])) return field;
    if (!outcome) return undefined;
    // The first is much the likeliest.
    for (let size = 1; fields.length > 1; size = Math.ceil(fields.length / 2)) {
      const isAmong = await works(fields.slice(0, size));
      if (isAmong === undefined) return undefined;
      fields = isAmong ? fields.slice(0, size) : fields.slice(size);
    }
    return fields[0];
  }

  async #ask(request: HttpRequest, mayWait = true): Promise<Answer> {
    this.sent++;
    const response = await transmit({ ...request, method: this.command.method }, this.transport, NO_STOP);
    if (response.ok) return { response, document: await decodeJson(response, this.secrets) };
    const [location, waitMs] = [response.header('location'), askedWait(response) ?? Infinity];
    if (location !== undefined && response.status < 400 && URL.canParse(location, request.url)) {
      response.discard();
      const target = describeRequest({ ...request, url: resolveLink(location, request.url) });
      const message = `${describeRequest(request)} is redirected to ${target}. If that is the API, and no login page, put it in the command.`;
      throw new Failure(message, { kind: 'config', summary: 'redirected' });
    }
    const failure = await statusFailure(response, this.secrets);
    if (!mayWait || waitMs > LONGEST_WAIT_MS || this.sent >= MOST_REQUESTS) throw failure;
    await sleep(waitMs);
    return this.#ask(request, false);
  }
}
