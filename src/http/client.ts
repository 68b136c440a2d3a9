// One request over the wire: connections, proxies, timeouts, compression and the size limit.
import { readFile } from 'node:fs/promises';
import { pipeline, type Transform } from 'node:stream';
import { createSecureContext, rootCertificates, type ConnectionOptions, type SecureContext } from 'node:tls';
import { promisify } from 'node:util';
import { createBrotliDecompress, createUnzip, gzip } from 'node:zlib';
import type { Dispatcher } from 'undici';
import { codeOf, Failure, messageOf } from '../model/failure.js';
import { IncomingBody } from './incoming-body.js';
import { proxyFor } from './proxy.js';
import { describeRequest, originOf, requestTarget, type HttpRequest } from './request.js';
import { HttpResponse, type ResponseHeaders } from './response.js';
import type { Certificates } from './tls.js';

export const MEGABYTE = 1024 * 1024;

export interface Transport {
  timeoutMs: number;
  /** The largest response, after decompression. */
  maxBytes: number;
  /** Accept any TLS certificate. */
  insecure: boolean;
  certificates?: Certificates;
  /** What responses are written in, whatever they declare. */
  charset?: string;
}

export const DEFAULT_TRANSPORT: Transport = { timeoutMs: 20_000, maxBytes: 256 * MEGABYTE, insecure: false };

/** An API whose reads consume would lose the page of a request that a stop cut off. */
const STOP_GRACE_MS = 2000;

const DECOMPRESSORS = new Map<string, (options: { chunkSize: number }) => Transform>([
  ['gzip', createUnzip],
  ['x-gzip', createUnzip],
  ['deflate', createUnzip],
  ['br', createBrotliDecompress],
]);
/** Each chunk is a trip to another thread and back. */
const DECOMPRESSED_CHUNK = 128 * 1024;

const dispatchers = new Map<string, Promise<Dispatcher>>();

async function createDispatcher(transport: Transport, proxy: string | undefined): Promise<Dispatcher> {
  // Loaded on first use, so that commands that send nothing start quickly.
  const { Agent, ProxyAgent } = await import('undici');
  const tls = await tlsOptionsOf(transport);
  return proxy ? new ProxyAgent({ uri: proxy, requestTls: tls }) : new Agent({ connect: tls });
}

export async function tlsOptionsOf({
  insecure,
  certificates,
}: Transport): Promise<Pick<ConnectionOptions, 'rejectUnauthorized' | 'secureContext'>> {
  return { rejectUnauthorized: !insecure, secureContext: certificates && (await contextOf(certificates)) };
}

/** A private authority is trusted beside the usual ones, since an API and its login may have different issuers. */
async function contextOf({ ca, ...client }: Certificates): Promise<SecureContext> {
  const extra = await readFile(process.env.NODE_EXTRA_CA_CERTS ?? '').catch(() => []);
  return createSecureContext({ ...client, ca: ca && [...rootCertificates, ca, extra].flat() });
}

/** Resolves with a response of any status, and does not follow redirects. */
export async function transmit(request: HttpRequest, transport: Transport, stop: AbortSignal): Promise<HttpResponse> {
  const proxy = proxyFor(request.url);
  const route = JSON.stringify([proxy, transport.insecure, transport.certificates]);
  if (!dispatchers.has(route)) dispatchers.set(route, createDispatcher(transport, proxy));
  const dispatcher = await dispatchers.get(route)!;
  const content = request.bytes ?? request.body;
  const compressed = request.isCompressed && content ? await promisify(gzip)(content) : undefined;
  stop.throwIfAborted();
  const headers = {
    'user-agent': 'pollard',
    'accept-encoding': 'gzip',
    ...request.headers,
    ...(compressed && { 'content-encoding': 'gzip' }),
  };
  const options = {
    origin: originOf(request.url),
    path: requestTarget(request.url),
    method: request.method,
    headers,
    body: compressed ?? content,
    headersTimeout: 0,
    bodyTimeout: transport.timeoutMs,
  };
  return new Promise((resolve, reject) => {
    const flight = new Flight(request, transport, stop, { resolve, reject });
    try {
      dispatcher.dispatch(options, flight);
    } catch (error) {
      flight.onResponseError(undefined, error as Error);
    }
  });
}

/** A request between being sent and the end of its body. */
class Flight implements Dispatcher.DispatchHandler {
  #timer: NodeJS.Timeout;
  #controller?: Dispatcher.DispatchController;
  #body?: IncomingBody;
  #failure?: Failure;
  #isOver = false;

  constructor(
    private readonly request: HttpRequest,
    private readonly transport: Transport,
    private readonly stop: AbortSignal,
    /** Dropped once it is used, or the client would keep the whole response in memory for a while. */
    private answer?: { resolve(response: HttpResponse): void; reject(failure: Failure): void },
  ) {
    this.#timer = setTimeout(this.#onTimeout, transport.timeoutMs);
    stop.addEventListener('abort', this.#onStop);
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.#controller = controller;
    if (this.#failure) controller.abort(this.#failure);
  }

  onResponseStart(controller: Dispatcher.DispatchController, status: number, headers: ResponseHeaders): void {
    if (status < 200) return;
    const isEmpty = status === 204 || headers['content-length'] === '0';
    const decompressor = DECOMPRESSORS.get(isEmpty ? '' : String(headers['content-encoding']).trim().toLowerCase());
    const raw = (this.#body = new IncomingBody(controller)).chunks();
    // An error reaches the reader through the iterator.
    const decompressed = decompressor && pipeline(raw, decompressor({ chunkSize: DECOMPRESSED_CHUNK }), () => {});
    const discard = (): void => {
      this.#abandon();
      decompressed?.destroy();
    };
    const liftDeadline = (): void => {
      if (!this.stop.aborted) clearTimeout(this.#timer);
    };
    const body = { chunks: this.#limited(decompressed ?? raw), liftDeadline, discard };
    this.answer?.resolve(new HttpResponse(this.request, status, headers, body, this.transport.charset));
    this.answer = undefined;
  }

  onResponseData(_: unknown, chunk: Buffer): void {
    this.#body!.add(chunk);
  }

  onResponseEnd(): void {
    this.#end();
  }

  onResponseError(_: unknown, error: Error): void {
    this.#fail(error);
  }

  readonly #onTimeout = (): void => this.#fail(this.#timedOut());

  readonly #onStop = (): void => {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(this.#onTimeout, STOP_GRACE_MS);
  };

  async *#limited(body: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    let size = 0;
    try {
      for await (const chunk of body) {
        size += chunk.length;
        if (size > this.transport.maxBytes) throw tooLarge(this.request, this.transport.maxBytes);
        yield chunk;
      }
    } catch (error) {
      throw this.#explain(error);
    } finally {
      this.#abandon();
    }
  }

  #abandon(): void {
    if (!this.#isOver) this.#fail(new Error('its answer was not read to the end'));
  }

  #fail(error: Error): void {
    if (this.#isOver) return;
    this.#failure = this.#explain(error);
    this.#end();
    this.answer?.reject(this.#failure);
    this.#controller?.abort(this.#failure);
  }

  #end(): void {
    this.#isOver = true;
    clearTimeout(this.#timer);
    this.stop.removeEventListener('abort', this.#onStop);
    this.#body?.end(this.#failure);
  }

  #timedOut(): Failure {
    const message = `${describeRequest(this.request)} had no complete answer within ${this.transport.timeoutMs / 1000} s.`;
    return new Failure(message, { kind: 'network', retryable: true, summary: 'timed out' });
  }

  #explain(error: unknown): Failure {
    if (error instanceof Failure) return error;
    const code = codeOf(error) ?? '';
    const what = describeRequest(this.request);
    if (code === 'UND_ERR_BODY_TIMEOUT') return this.#timedOut();
    if (/ALERT_.*(CERTIFICATE|UNKNOWN_CA)/.test(code)) {
      const message = `${what}: the server wants a client certificate that it trusts (${code}). Check tls.cert and tls.key.`;
      return new Failure(message, { kind: 'network', summary: 'client certificate refused' });
    }
    if (/CERT|SIGNATURE/.test(code)) {
      const advice = 'Trust its issuer with tls.ca or NODE_EXTRA_CA_CERTS, or turn off certificate checks.';
      const message = `${what}: the server's certificate is not trusted (${messageOf(error)}). ${advice}`;
      return new Failure(message, { kind: 'network', summary: 'certificate not trusted' });
    }
    const summary = `network error ${code}`.trim();
    return new Failure(`${what} failed: ${messageOf(error)}`, { kind: 'network', retryable: true, summary });
  }
}

export function tooLarge(request: HttpRequest, maxBytes: number): Failure {
  const limit = `the limit of ${maxBytes / MEGABYTE} MB`;
  const advice = 'Ask for smaller pages or windows, or raise max_response_mb.';
  const message = `The response to ${describeRequest(request)} is larger than ${limit}. ${advice}`;
  return new Failure(message, { kind: 'response', summary: 'response too large', refused: true });
}
