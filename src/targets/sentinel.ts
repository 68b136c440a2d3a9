// The Azure Monitor Logs Ingestion API.
import { z } from 'zod';
import { oauth2 } from '../http/auth/oauth2.js';
import type { HttpContext } from '../http/context.js';
import { JSON_TYPE } from '../http/request.js';
import { statusFailure } from '../http/status.js';
import { parseJson, printJson, type JsonObject } from '../json/value.js';
import { Failure } from '../model/failure.js';
import { httpUrl, optionalText, requiredText } from '../schema/fields.js';
import type { Scope } from '../schema/scope.js';
import { refusalIn, sendInParts } from './sending/parts.js';
import { connection, submit, transportOf, type Receiver } from './sending/receiver.js';
import type { Refusal } from './sending/refusal.js';
import { defineTarget, writing, type Stream } from './target.js';

/** "1 MB" under either meaning. */
const MAX_BYTES = 1_000_000;
/** Codes that come with status 400 although the rule or the stream is at fault. */
const NOT_THE_EVENTS = /Invalid(Stream|Dcr|DataCollectionRule|ApiVersion|Transform|Token)|MissingApiVersion/i;

/** Codes that name the records. A 400 with any other counts against them only once the rule has taken others. */
const THE_EVENTS = /Invalid(Json|Payload|Record|Column|Data(?!Collection))|RecordsTimeRange/i;
/** By the top-level domain of their endpoints. */
const CLOUDS: Partial<Record<string, { authority: string; scope: string }>> = {
  us: { authority: 'https://login.microsoftonline.us', scope: 'https://monitor.azure.us/.default' },
  cn: { authority: 'https://login.chinacloudapi.cn', scope: 'https://monitor.azure.cn/.default' },
};
/** Azure cuts a longer value, and answers as if all were well. */
const MAX_FIELD_BYTES = 64 * 1024;
const OPEN_OBJECT = 0x7b;

interface RuleStream {
  name: string;
  rule_id?: string;
}

const properties = z
  .object({
    tenant_id: requiredText,
    client_id: requiredText,
    client_secret: requiredText,
    endpoint: httpUrl.describe('The data collection endpoint, or the ingestion URL of the rule.'),
    rule_id: optionalText.describe('The immutable id of the data collection rule.'),
    streams: z
      .array(
        z.union([
          requiredText.transform((name) => ({ name, rule_id: undefined })),
          z.object({ name: requiredText, rule_id: optionalText }),
        ]),
      )
      .default([])
      .meta({ aliases: ['stream'] })
      .describe(
        "One stream for all events, or several for each connector to find its own in. By default, each one's own.",
      ),
    authority: httpUrl.default('https://login.microsoftonline.com').describe('The login host of the cloud.'),
    scope: requiredText.default('https://monitor.azure.com/.default').describe('The scope of the token.'),
    batch_size: z.number().int().positive().optional().describe('The most events in one request.'),
    ...connection.shape,
  })
  .refine(({ rule_id, streams }) => rule_id ?? (streams.length > 0 && streams.every((each) => each.rule_id)), {
    path: ['rule_id'],
    error: 'is missing.',
  })
  .describe('Sends events to Microsoft Sentinel, through a data collection rule.');

export const sentinelTarget = defineTarget(properties, (given, _, scope) => {
  warnOfOtherCloud(given, scope);
  const transport = transportOf(given);
  const auth = oauth2({
    flow: { grant_type: 'client_credentials' },
    tokenUrl: `${below(given.authority, given.tenant_id)}/oauth2/v2.0/token`,
    clientId: given.client_id,
    clientSecret: given.client_secret,
    scope: given.scope,
    transport,
  });
  const limits = { events: given.batch_size ?? Infinity, bytes: MAX_BYTES - 1, overhead: 1 };

  function receiverFor(connector: Pick<Stream, 'streamName'>): Receiver {
    const stream = streamFor(given.streams, connector);
    if (typeof stream === 'string') throw new Failure(stream, { kind: 'config', summary: 'no stream' });
    const path = ['dataCollectionRules', stream.rule_id ?? given.rule_id!, 'streams', stream.name];
    return { url: `${below(given.endpoint, ...path)}?api-version=2023-01-01`, auth, transport };
  }

  return {
    address: ['sentinel', given.endpoint, given.rule_id, given.streams],
    // Azure runs the rule.
    isRaw: true,
    variantFor: ({ streamName = '' }) => (given.streams.length === 1 ? undefined : streamName),
    validateConnector: (connector) => [streamFor(given.streams, connector)].find((found) => typeof found === 'string'),
    open: writing(
      (batch, stream) => sendInParts(batch, limits, (events) => upload(receiverFor(stream), events, stream.http)),
      (stream) => check(receiverFor(stream), stream.http),
    ),
  };
});

/** The stream that a connector's events go to, or why there is none. */
function streamFor(streams: RuleStream[], { streamName }: Pick<Stream, 'streamName'>): RuleStream | string {
  if (streams.length === 1) return streams[0]!;
  if (!streamName) return 'the connector has no dcrConfig.streamName. Give it one, or give the target one stream';
  if (streams.length === 0) return { name: streamName };
  const own = streams.find(({ name }) => name.toLowerCase() === streamName.toLowerCase());
  return own ?? `the connector's stream, ${streamName}, is not among the target's streams. Add it`;
}

/** A call with no record meets every check of the token, the role, the rule and the stream. */
async function check(receiver: Receiver, http: HttpContext): Promise<string> {
  const response = await submit(receiver, { headers: { 'content-type': JSON_TYPE }, body: '[]' }, http);
  if (response.ok || (response.status === 400 && THE_EVENTS.test(await response.text())))
    return 'The rule accepts the app, for this stream.';
  throw await statusFailure(response, http.secrets);
}

function warnOfOtherCloud(given: z.output<typeof properties>, scope: Scope): void {
  const cloud = CLOUDS[new URL(given.endpoint).hostname.split('.').at(-1)!];
  for (const key of ['authority', 'scope'] as const) {
    if (cloud && /^https:\/\/[^/]*\.com(\/|$)/.test(given[key]))
      scope.at(key).warn(`is that of the public cloud, but the endpoint is not. Set it to ${cloud[key]}.`);
  }
}

function below(root: string, ...segments: string[]): string {
  return [root.replace(/\/+$/, ''), ...segments.map(encodeURIComponent)].join('/');
}

async function upload(receiver: Receiver, events: Buffer[], http: HttpContext): Promise<Refusal | undefined> {
  const culprit = events.findIndex((event) => event[0] !== OPEN_OBJECT);
  if (culprit >= 0) return { culprit, reason: 'A record must be a JSON object.' };
  if (events[0]!.length + 2 > MAX_BYTES)
    return { reason: 'The event is larger than the 1 MB that one call may carry.' };
  const response = await submit(
    receiver,
    { headers: { 'content-type': JSON_TYPE }, body: `[${events.join(',')}]` },
    http,
  );
  if (response.ok && events.some(hasLongField))
    http.observer?.warned?.('An event has a field of more than 64 KB, which Azure cuts to that length.');
  const answer = await response.text();
  const refusal = await refusalIn(response, response.status === 400 && !NOT_THE_EVENTS.test(answer), http);
  return refusal && { ...refusal, isUnsure: response.status === 400 && !THE_EVENTS.test(answer) };
}

function hasLongField(event: Buffer): boolean {
  if (event.length <= MAX_FIELD_BYTES) return false;
  const values = Object.values(parseJson(event.toString()) as JsonObject);
  return values.some(
    (value) => Buffer.byteLength(typeof value === 'string' ? value : printJson(value)) > MAX_FIELD_BYTES,
  );
}
