import { z } from 'zod';
import type { Auth } from '../../http/auth/auth.js';
import { JSON_TYPE, withHeaders } from '../../http/request.js';
import { toLines } from '../../json/lines.js';
import { headers, httpUrl } from '../../schema/fields.js';
import { refusalIn, sendInParts } from '../parts.js';
import { connection, submit, transportOf } from '../receiver.js';
import { defineTarget, writing } from '../target.js';

const FORMATS = {
  ndjson: { type: 'application/x-ndjson', print: (events: Buffer[]) => toLines(events).toString() },
  json: { type: JSON_TYPE, print: (events: Buffer[]) => `[${events.join(',')}]` },
};

const properties = z
  .object({
    url: httpUrl,
    method: z.enum(['POST', 'PUT']).default('POST'),
    headers,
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

export const httpTarget = defineTarget(properties, (given) => {
  const receiver = { url: given.url, auth: headersAuth(given.headers), transport: transportOf(given) };
  const limits = { events: given.batch_size, bytes: given.max_payload_size_kb * 1024 - 1, overhead: 1 };
  const { type, print } = FORMATS[given.format];
  return {
    open: writing((batch, { http }) =>
      sendInParts(batch, limits, async (events) => {
        const request = { method: given.method, headers: { 'content-type': type }, body: print(events) };
        const response = await submit(receiver, request, http);
        return refusalIn(response, response.status === 400 || response.status === 422, http);
      }),
    ),
  };
});

/** Any header may be a credential, with or without a scheme before it. */
function headersAuth(written: Record<string, string>): Auth {
  const secrets = Object.entries(written)
    .filter(([name]) => !/^(accept|content-type|user-agent)$/i.test(name))
    .map(([, value]) => value.replace(/^\w+ +/, ''));
  return { secrets, apply: (request) => withHeaders(request, written) };
}
