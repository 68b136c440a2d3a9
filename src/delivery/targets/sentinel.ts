// The Azure Monitor Logs Ingestion API.
import { z } from 'zod';
import { oauth2 } from '../../http/auth/oauth2.js';
import type { HttpContext } from '../../http/context.js';
import { JSON_TYPE } from '../../http/request.js';
import { httpUrl, optionalText } from '../../schema/fields.js';
import type { Scope } from '../../schema/scope.js';
import { refusalIn, sendInParts } from '../parts.js';
import { connection, submit, transportOf, type Receiver } from '../receiver.js';
import type { Refusal } from '../refusal.js';
import { defineTarget, writing } from '../target.js';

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
const OPEN_OBJECT = 0x7b;

const text = z.string().trim().min(1);

const properties = z
  .object({
    tenant_id: text,
    client_id: text,
    client_secret: text,
    endpoint: httpUrl.describe('The data collection endpoint, or the ingestion URL of the rule.'),
    rule_id: optionalText.describe('The immutable id of the data collection rule.'),
    streams: z
      .array(
        z.union([
          text.transform((name) => ({ name, rule_id: undefined })),
          z.object({ name: text, rule_id: optionalText }),
        ]),
      )
      .min(1)
      .refine((streams) => streams.length < 2, 'takes one stream. Give each stream a target, and route to them.')
      .meta({ aliases: ['stream'] })
      .describe('The stream of the rule, such as Custom-Okta_CL.'),
    authority: httpUrl.default('https://login.microsoftonline.com').describe('The login host of the cloud.'),
    scope: text.default('https://monitor.azure.com/.default').describe('The scope of the token.'),
    batch_size: z.number().int().positive().optional().describe('The most events in one request.'),
    ...connection.shape,
  })
  .refine(({ rule_id, streams }) => rule_id ?? streams[0]?.rule_id, { path: ['rule_id'], error: 'is missing.' })
  .describe('Sends events to Microsoft Sentinel, through a data collection rule.');

export const sentinelTarget = defineTarget(properties, (given, _, scope) => {
  warnOfOtherCloud(given, scope);
  const { name, rule_id = given.rule_id! } = given.streams[0]!;
  const transport = transportOf(given);
  const auth = oauth2({
    flow: { grant_type: 'client_credentials' },
    tokenUrl: `${below(given.authority, given.tenant_id)}/oauth2/v2.0/token`,
    clientId: given.client_id,
    clientSecret: given.client_secret,
    scope: given.scope,
    transport,
  });
  const url = `${below(given.endpoint, 'dataCollectionRules', rule_id, 'streams', name)}?api-version=2023-01-01`;
  const limits = { events: given.batch_size ?? Infinity, bytes: MAX_BYTES - 1, overhead: 1 };
  return {
    open: writing((batch, { http }) =>
      sendInParts(batch, limits, (events) => upload({ url, auth, transport }, events, http)),
    ),
  };
});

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
  const answer = await response.text();
  const refusal = await refusalIn(response, response.status === 400 && !NOT_THE_EVENTS.test(answer), http);
  return refusal && { ...refusal, isUnsure: response.status === 400 && !THE_EVENTS.test(answer) };
}
