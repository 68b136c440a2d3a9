// The properties of a time-series device. They have the names of the IETF.Http plugin's settings.
import { z } from 'zod';
import { FORM_TYPE, JSON_TYPE } from '../../../http/request.js';
import { DAY, HOUR, MINUTE, SECOND } from '../../../model/window.js';
import {
  headerName,
  headers,
  headerValue,
  jsonPath,
  optionalJsonPath,
  optionalText,
  requiredText,
  textAs,
} from '../../../schema/fields.js';
import { settings } from '../../settings.js';

const TIME_SPAN = /^(?:(\d{1,4})\.)?([01]?\d|2[0-3]):([0-5]?\d)(?::([0-5]?\d(?:\.\d+)?))?$/;

/** A .NET TimeSpan in milliseconds. .NET reads `10` and `24:00:00` as days, which nobody means, so they are refused. */
const timeSpan = textAs((text) => {
  const match = TIME_SPAN.exec(text.trim());
  if (!match) throw new Error(`"${text}" is not a duration. Write hh:mm:ss, as in 00:00:10, or 1.00:00:00 for a day`);
  return Math.round(
    [DAY, HOUR, MINUTE, SECOND].reduce((ms, unit, index) => ms + unit * Number(match[index + 1] ?? 0), 0),
  );
});

const interval = timeSpan.refine((ms) => ms > 0, 'must be longer than zero.');
const count = z.number().int().min(1);
const texts = z.record(z.string(), z.string()).default({});

const oauth = {
  TokenUrl: optionalText,
  ClientId: z.string(),
  ClientSecret: z.string().optional(),
  Scope: optionalText,
  RefreshInterval: interval.prefault('00:55:00').describe('A token is renewed this often, or before it expires.'),
};

const auth = z.discriminatedUnion('Type', [
  z.object({ Type: z.literal('None').default('None') }),
  z.object({ Type: z.literal('Bearer'), Token: headerValue.min(1) }),
  z.object({ Type: z.literal('Basic'), Username: z.string(), Password: z.string().default('') }),
  z.object({
    Type: z.literal('ApiKey'),
    Header: optionalText.pipe(headerName.optional()),
    QueryParam: optionalText,
    Value: headerValue.min(1),
  }),
  z.object({ Type: z.literal('OAuth2ClientCredentials'), ...oauth }),
  z.object({ Type: z.literal('OAuth2RefreshToken'), ...oauth, RefreshToken: requiredText }),
  z.object({ Type: z.literal('OAuth2Password'), ...oauth, Username: z.string(), Password: z.string() }),
]);

const call = z.object({
  Method: z.enum(['GET', 'POST', 'PUT', 'PATCH', 'DELETE']).default('GET'),
  Path: requiredText.describe('Relative to BaseUrl, or a whole URL.'),
  Headers: headers,
  Body: z.record(z.string(), z.unknown()).optional(),
  ContentType: z.enum([JSON_TYPE, FORM_TYPE]).default(JSON_TYPE),
});

const lookup = call.extend({
  Name: requiredText,
  Extract: z.record(z.string(), jsonPath).default({}).describe('Names for values of the response.'),
});

const step = lookup.extend({
  DependsOn: z.array(requiredText).default([]),
  RefreshInterval: interval.optional(),
  RefreshOn: z.array(z.enum(['Unauthorized', 'Expiry'])).default(['Unauthorized']),
});

const column = z.object({
  Name: requiredText,
  Path: jsonPath,
  Type: z.enum(['double', 'float', 'long', 'int', 'string', 'bool', 'datetime']).default('double'),
  Scale: z.number().default(1),
  Offset: z.number().default(0),
});

const pagination = z.object({
  Type: z.enum(['None', 'OffsetLimit', 'PageNumber', 'Cursor']).default('None'),
  PageSize: count.default(1000),
  PageSizeParam: z.string().trim().default('limit').describe('Empty, to send no page size.'),
  OffsetParam: requiredText.default('offset'),
  PageParam: requiredText.default('page'),
  FirstPage: z.number().int().default(0),
  NextCursorPath: optionalJsonPath,
  NextCursorParam: optionalText,
  MaxPages: count.default(100).describe('A read that needs more pages fails.'),
});

const timestampFormat = z.enum(['Iso8601', 'UnixSeconds', 'UnixMilliseconds', 'Custom']);

const sseFields = z.object({
  StreamPath: optionalText,
  TimestampPath: optionalJsonPath,
  TimestampFormat: timestampFormat.optional(),
  TimestampCustomFormat: optionalText,
  Columns: z.array(column).default([]),
});

/** Only a StreamPath turns streaming on. */
const sse = sseFields.transform(({ StreamPath, ...rest }) => (StreamPath ? { ...rest, StreamPath } : undefined));

const endpoint = call.extend({
  BindingPath: requiredText.describe('The name by which it is read. It may hold [parameters].'),
  Chain: z.array(lookup).default([]).describe('Lookups before each read.'),
  FanOut: optionalText
    .transform((text) => text?.replace(/^\[(.*)\]$/, '$1'))
    .describe('A list, as in chain.sensors.ids. The endpoint is called for each [fanout.item].'),
  FanOutConcurrency: count.max(100).default(4),
  Pagination: pagination.prefault({}),
  Realtime: z.enum(['Poll', 'None']).default('Poll'),
  Sse: sse.optional(),
  PollInterval: interval.optional(),
  TimestampPath: jsonPath,
  TimestampFormat: timestampFormat.default('Iso8601'),
  TimestampCustomFormat: optionalText.describe('A .NET date pattern.'),
  Columns: z.array(column).default([]),
});

export const properties = z
  .object({
    BaseUrl: optionalText,
    Variables: texts.describe('Constants, for [vars.NAME].'),
    DefaultHeaders: headers,
    DefaultQueryParams: texts,
    TimeoutSeconds: z.number().positive().max(86_400).default(30),
    IgnoreSslErrors: z.boolean().default(false),
    Auth: auth.prefault({ Type: 'None' }),
    Retry: z
      .object({
        MaxAttempts: z.number().int().min(0).default(3).describe('Tries after the first.'),
        DelaySeconds: z.number().min(0).max(3600).default(2),
      })
      .prefault({}),
    Subscription: z
      .object({
        PollInterval: interval.prefault('00:00:10'),
        AllowedLatency: timeSpan.optional().describe('How far behind the newest row one may come. Two poll intervals.'),
        Snapshot: interval.prefault('01:00:00').describe('How far back a subscription begins.'),
      })
      .prefault({}),
    Steps: z.array(step).default([]).describe('Requests whose results are kept, such as a login.'),
    Endpoints: z.array(endpoint).min(1),
    Subscribe: z
      .array(requiredText)
      .default([])
      .describe('Paths of bindings with parameters that are to be collected.'),
    ...settings.shape,
  })
  .describe('Reads timestamped rows from a JSON API.');

export type Properties = z.output<typeof properties>;
export type AuthBlock = z.output<typeof auth>;
export type CallBlock = z.output<typeof call>;
export type LookupBlock = z.output<typeof lookup>;
export type StepBlock = z.output<typeof step>;
export type ColumnBlock = z.output<typeof column>;
export type PaginationBlock = z.output<typeof pagination>;
export type EndpointBlock = z.output<typeof endpoint>;
