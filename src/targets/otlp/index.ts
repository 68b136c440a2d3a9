// OpenTelemetry's protocol: logs over HTTP.
import { z } from 'zod';
import type { HttpContext } from '../../http/context.js';
import { withHeaders } from '../../http/request.js';
import type { HttpResponse } from '../../http/response.js';
import { mapValues } from '../../json/value.js';
import { httpUrl } from '../../schema/fields.js';
import { headerTemplates, secretsIn } from '../sending/headers.js';
import { sendInParts } from '../sending/parts.js';
import { connection, submit, transportOf } from '../sending/receiver.js';
import { defineTarget, type Batch, type Connection } from '../target.js';
import { template, writeByValue, type Ingest } from '../sending/templates.js';
import { failureIn, successIn } from './answer.js';
import { json, type Logs } from './encoding.js';

/** Receivers keep nanoseconds in a signed 64-bit number, which ends in the year 2262. */
const LAST_MS = 2 ** 63 / 1e6;

const properties = z
  .object({
    endpoint: httpUrl.meta({ aliases: ['url'] }).describe('Without a path, /v1/logs is added.'),
    headers: headerTemplates,
    encoding: z
      .enum(['protobuf', 'json'])
      .meta({ spellings: { proto: 'protobuf', 'http/protobuf': 'protobuf', 'http/json': 'json' } })
      .default('protobuf'),
    resource_attributes: z.record(z.string().min(1), z.string().pipe(template())).default({}),
    batch_size: z.number().int().positive().default(1000).describe('The most events in one request.'),
    max_payload_size_kb: z.number().positive().default(1024).describe('About the largest request.'),
    ...connection.shape,
  })
  .describe('Sends events to an OpenTelemetry collector, as logs over HTTP.');

type Given = z.output<typeof properties>;

interface Envelope {
  headers: Record<string, string>;
  resource: Logs['resource'];
}

export const otlpTarget = defineTarget(properties, (given, _, scope) => {
  if (new URL(given.endpoint).port === '4317')
    scope.at('endpoint').warn('has the port of OTLP over gRPC. This target speaks HTTP, whose usual port is 4318.');
  const varies = Object.values(given.headers).some(({ fields }) => fields.length > 0);
  return {
    address: ['otlp', given.endpoint],
    batching: { events: given.batch_size, bytes: given.max_payload_size_kb * 1024 },
    variantFor: (stream) => (varies ? JSON.stringify(envelopeOf(given, stream).headers) : undefined),
    open: () => connect(given),
  };
});

function envelopeOf({ headers, resource_attributes }: Given, ingest: Ingest): Envelope {
  const own = (['device', 'tenant', 'connector', 'table'] as const).flatMap((field): [string, string][] =>
    ingest[field] ? [[`pollard.${field}`, ingest[field]]] : [],
  );
  return {
    headers: mapValues(headers, (value) => value.render(ingest)),
    resource: {
      'service.name': 'pollard',
      ...Object.fromEntries(own),
      ...mapValues(resource_attributes, (value) => value.render(ingest)),
    },
  };
}

async function connect(given: Given): Promise<Connection> {
  const encoding = given.encoding === 'json' ? json : (await import('./protobuf.js')).protobuf;
  const url = given.endpoint.replace(/^([a-z]+:\/\/[^/?#]+)\/?(?=$|\?)/i, '$1/v1/logs');
  const transport = transportOf(given);
  const limits = { events: given.batch_size, bytes: given.max_payload_size_kb * 1024, overhead: encoding.overhead };
  const secrets = secretsIn(given.headers);
  let lastWarning = '';

  function post({ headers, resource }: Envelope, records: Logs['records'], http: HttpContext): Promise<HttpResponse> {
    const bytes = encoding.encode({ resource, scopeName: 'pollard', observedAt: nanosOf(Date.now()), records });
    return submit(
      { url, transport, auth: { secrets, apply: (request) => withHeaders(request, headers) } },
      { headers: { 'content-type': encoding.type }, bytes },
      http,
    );
  }

  function write(batch: Batch, envelope: Envelope, http: HttpContext): Promise<void> {
    return sendInParts(batch, limits, async (events, from) => {
      const records = events.map((body, index) => ({ time: nanosOf(batch.timeOf(from + index)), body }));
      const response = await post(envelope, records, http);
      if (!response.ok) {
        const failure = await failureIn(response, encoding, http);
        if (response.status === 400 || response.status === 413) return { reason: failure.message };
        throw failure;
      }
      const { rejected, message } = await successIn(response, encoding);
      const reason = http.secrets.excerpt(message) || 'The collector gave no reason.';
      // Only where all are rejected is it known which ones, so that they can be kept.
      if (rejected >= events.length) for (const index of events.keys()) batch.reject(from + index, reason);
      else if (rejected > 0) batch.discard(rejected, reason);
      else if (message && message !== lastWarning) {
        lastWarning = message;
        http.observer?.warned?.(`The OTLP collector has taken every event, with a warning: ${reason}`);
      }
      return undefined;
    });
  }

  return {
    writer: (stream) => ({
      write: (batch) =>
        writeByValue(
          batch,
          stream,
          (ingest) => envelopeOf(given, ingest),
          (part, envelope) => write(part, envelope, stream.http),
        ),
    }),
    async check(stream) {
      const response = await post(envelopeOf(given, stream), [], stream.http);
      if (!response.ok) throw await failureIn(response, encoding, stream.http);
      await successIn(response, encoding);
      return 'It takes a request with no log records.';
    },
  };
}

function nanosOf(ms: number): bigint {
  return ms > 0 && ms < LAST_MS ? BigInt(Math.floor(ms)) * 1_000_000n : 0n;
}
