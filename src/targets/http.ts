import { z } from 'zod';
import { NO_AUTH } from '../http/auth/auth.js';
import type { HttpContext } from '../http/context.js';
import { JSON_TYPE, withHeaders } from '../http/request.js';
import { statusFailure } from '../http/status.js';
import { toLines } from '../json/lines.js';
import { mapValues } from '../json/value.js';
import { httpUrl } from '../schema/fields.js';
import { clientCredentials, loginOf } from './sending/client-credentials.js';
import { headerTemplates, secretsIn } from './sending/headers.js';
import { refusalIn, sendInParts } from './sending/parts.js';
import { connection, submit, transportOf, type Receiver } from './sending/receiver.js';
import { defineTarget, writing } from './target.js';
import { template, writeByValue, type Ingest } from './sending/templates.js';

const FORMATS = {
  ndjson: { type: 'application/x-ndjson', print: (events: Buffer[]) => toLines(events).toString() },
  json: { type: JSON_TYPE, print: (events: Buffer[]) => `[${events.join(',')}]` },
};

const properties = z
  .object({
    url: httpUrl
      .refine((text) => !/^\w+:\/\/[^/?]*\{\{/.test(text), 'may have placeholders only after its host.')
      .pipe(template(inUrl)),
    method: z.enum(['POST', 'PUT']).default('POST'),
    headers: headerTemplates,
    oauth2: clientCredentials.optional().describe('Get a bearer token by the client credentials grant.'),
    format: z
      .enum(['ndjson', 'json'])
      .meta({ spellings: { jsonl: 'ndjson', array: 'json', json_array: 'json', multijson: 'json' } })
      .default('ndjson')
      .describe('One event a line, or one JSON array.'),
    batch_size: z.number().int().positive().default(1000).describe('The most events in one request.'),
    max_payload_size_kb: z.number().positive().default(1024).describe('The largest request.'),
    ...connection.shape,
  })
  .describe('Posts events to a URL.');

type Address = { url: string; headers: Record<string, string> };

export const httpTarget = defineTarget(properties, (given) => {
  const transport = transportOf(given);
  const login = given.oauth2 ? loginOf(given.oauth2, transport) : NO_AUTH;
  const limits = { events: given.batch_size, bytes: given.max_payload_size_kb * 1024 - 1, overhead: 1 };
  const { type, print } = FORMATS[given.format];
  const secrets = secretsIn(given.headers);

  const addressOf = (ingest: Ingest): Address => ({
    url: given.url.render(ingest),
    headers: mapValues(given.headers, (value) => value.render(ingest)),
  });
  const receiverAt = ({ url, headers }: Address): Receiver => ({
    url,
    transport,
    auth: {
      grant: login.grant,
      secrets: [...login.secrets, ...secrets],
      apply: (request, token) => login.apply(withHeaders(request, headers), token),
    },
  });

  const varies = [given.url, ...Object.values(given.headers)].some(({ fields }) => fields.length > 0);
  return {
    address: ['http', given.url.text],
    batching: limits,
    variantFor: (stream) => (varies ? JSON.stringify(addressOf(stream)) : undefined),
    open: writing(
      (batch, stream) =>
        writeByValue(batch, stream, addressOf, (part, address) =>
          sendInParts(part, limits, async (events) => {
            const request = { method: given.method, headers: { 'content-type': type }, body: print(events) };
            const response = await submit(receiverAt(address), request, stream.http);
            return refusalIn(response, response.status === 400 || response.status === 422, stream.http);
          }),
        ),
      (stream) => check(receiverAt(addressOf(stream)), stream.http),
    ),
  };
});

/** Dots too, so that a name is never a step up. */
function inUrl(value: string): string {
  return encodeURIComponent(/^\.+$/.test(value) ? `_${value}` : value);
}

/** An empty POST would be an event to many a webhook. Many refuse a HEAD for its method alone, which is no fault. */
async function check(receiver: Receiver, http: HttpContext): Promise<string> {
  const response = await submit(receiver, { method: 'HEAD' }, http);
  const { status } = response;
  if (status === 401 || status === 403 || (status >= 500 && status !== 501))
    throw await statusFailure(response, http.secrets);
  return `It answers HEAD with status ${status}. Only an event can show that it takes events.`;
}
