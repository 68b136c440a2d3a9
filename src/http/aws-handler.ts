// Sends the AWS SDK's requests with Pollard's own client, so that proxies, certificates and limits are alike everywhere.
import { Readable } from 'node:stream';
import { asBuffer } from '../json/byte-text.js';
import { transmit, type Transport } from './client.js';

interface SignedRequest {
  method: string;
  protocol: string;
  hostname: string;
  port?: number;
  path: string;
  query?: Record<string, string>;
  headers: Record<string, string>;
  body?: Uint8Array | string;
}

interface AwsHandler {
  handle(
    request: SignedRequest,
    options?: { abortSignal?: unknown },
  ): Promise<{ response: { statusCode: number; headers: Record<string, string>; body: Readable } }>;
}

/** For a client's `requestHandler`. A request's body must be whole, and answers stream. */
export function awsHandler(transport: Transport): AwsHandler {
  // It would be plain text amid the JSON log. It concerns later releases of the SDK, and the package bundles this one.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
  return {
    async handle({ method, protocol, hostname, port, path, query, headers, body }, { abortSignal } = {}) {
      const url = new URL(`${protocol}//${hostname}${port ? `:${port}` : ''}`).origin + path;
      const search = new URLSearchParams(query).toString();
      const request = {
        method,
        url: search ? `${url}?${search}` : url,
        headers,
        bytes: body === undefined ? body : bytesOf(body),
      };
      const answer = await transmit(
        request,
        transport,
        abortSignal instanceof AbortSignal ? abortSignal : new AbortController().signal,
      );
      const stream = Readable.from(answer.stream(), { objectMode: false }).once('close', () => answer.discard());
      return {
        response: { statusCode: answer.status, headers: answer.headers as Record<string, string>, body: stream },
      };
    },
  };
}

/** The SDK's JSON bodies pose as strings, and print a warning when `Buffer.from` asks for their value. */
function bytesOf(body: Uint8Array | string): Buffer {
  return typeof body === 'string' ? Buffer.from(body) : asBuffer(body);
}
