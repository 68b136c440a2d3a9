import { Duration } from 'luxon';
import { z } from 'zod';
import { DAY, HOUR, SECOND } from '../../model/window.js';
import { headers, httpUrl, optionalText, requiredText, textAs } from '../../schema/fields.js';
import { queryWindow, requestTimeout, settings } from '../settings.js';

const duration = textAs((text) => {
  const ms = Duration.fromISO(text.trim().toUpperCase()).toMillis();
  if (!(ms > 0)) throw new Error(`"${text}" is not an ISO 8601 duration above zero. Write it as PT1S, PT1M or PT2H`);
  if (ms > DAY) throw new Error(`"${text}" is longer than the limit of a day. A minute is PT1M, with the T`);
  return ms;
});

export const properties = z
  .object({
    tenant_id: requiredText.describe("The directory's id, or one of its domain names."),
    client_id: requiredText.describe("The app registration's id."),
    client_secret: requiredText,
    query: requiredText.describe('A path with its query options, such as /users?$select=id,mail.'),
    time_field: optionalText
      .refine((field) => field === undefined || /^[\w./]+$/.test(field), 'must be a property, as createdDateTime is.')
      .describe('The property by which the query is read in time windows.'),
    query_window: queryWindow,
    headers: headers.describe('Sent with every page, such as ConsistencyLevel.'),
    base_url: httpUrl
      .refine((url) => !/[?#]/.test(url), 'must not hold a "?" or "#". Put query options in query.')
      .default('https://graph.microsoft.com/v1.0'),
    token_url: httpUrl.optional().describe("By default, the tenant's at login.microsoftonline.com."),
    scope: optionalText.describe('By default, /.default at the origin of base_url.'),
    page_size: z
      .number()
      .int()
      .min(0)
      .optional()
      .describe('Records in a page: by default 999, or fewer where Graph needs that. 0 leaves it to Graph.'),
    rate_limiter_num_requests: z.number().int().positive().default(5).describe('Requests in rate_limiter_duration.'),
    rate_limiter_duration: duration.prefault('PT1S').describe('An ISO 8601 duration.'),
    timeout: requestTimeout,
    initial_delay: z.number().min(0).default(SECOND).describe('Milliseconds before the first retry. It then doubles.'),
    max_delay: z.number().min(0).nullable().default(HOUR).describe('The longest such delay. Null sets no limit.'),
    max_attempts: z.number().int().positive().default(5).describe('Tries of one request before the poll fails.'),
    ...settings.shape,
  })
  .describe('Polls one Microsoft Graph query: by its delta link, in time windows, or as a snapshot.');

export type Properties = z.output<typeof properties>;
