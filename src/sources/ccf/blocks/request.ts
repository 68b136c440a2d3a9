import { z } from 'zod';
import {
  FORM_TYPE,
  JSON_TYPE,
  withBody,
  withFormBody,
  withHeaders,
  withJsonBody,
  withQuery,
  type HttpRequest,
} from '../../../http/request.js';
import {
  isObject,
  mapStrings,
  mapValues,
  parseContainer,
  printJson,
  textOf,
  type JsonObject,
} from '../../../json/value.js';
import type { Schedule } from '../../../model/polling/schedule.js';
import type { Window } from '../../../model/window.js';
import { headers, isHttpUrl, NOT_A_URL, optionalText, textAs } from '../../../schema/fields.js';
import type { Scope } from '../../../schema/scope.js';
import { notKnown } from '../../../schema/spelling.js';
import { timeFormat, type TimeFormat } from '../../../time/dotnet-format.js';
import { parseTime } from '../../../time/typed.js';
import { ignored, method, notApplied, parameters, positiveOr } from './fields.js';
import { rateLimitBlock } from './rate-limit.js';
import {
  columnNames,
  escapeColumnInUrl,
  escapeInTemplate,
  escapeInUrl,
  fillVariables,
  variableNames,
  type Variables,
} from './template.js';

const VARIABLES = ['QueryWindowStartTime', 'QueryWindowEndTime', 'APIKeyName', 'APIKey', 'now'];

export const template = z
  .unknown()
  .optional()
  .transform((written) => textOf(written ?? '').trim() || undefined);

export const requestBlock = z.object({
  apiEndpoint: z
    .string()
    .trim()
    .refine((url) => columnNames(url).length > 0 || isHttpUrl(url), NOT_A_URL)
    .describe('The URL.'),
  httpMethod: method.default('GET').describe('The method.'),
  headers: headers.describe('Headers of every request.'),
  contentType: optionalText.describe('The `Content-Type` header.'),
  queryParameters: parameters.describe(
    'Fixed parameters. They go in the query, or in the body of a POST that has no template.',
  ),
  queryParametersTemplate: template.describe(
    'The body of a POST, as an object or as text. On a GET, its members go in the query.',
  ),
  isPostPayloadJson: z
    .boolean()
    .optional()
    .describe('Send the body as JSON, and not as a form. A template that is JSON is sent as JSON without this.'),
  queryWindowInMin: positiveOr(5).describe(
    'Minutes that one window spans at most, and that the first poll looks back.',
  ),
  queryWindowDelayInMin: z
    .number()
    .min(0)
    .default(0)
    .describe('Minutes by which windows stay behind the present, unless `ingestion_delay` is set.'),
  queryTimeFormat: textAs(timeFormat)
    .optional()
    .describe(
      '`UnixTimestamp`, `UnixTimestampInMills`, or a .NET pattern such as `yyyy-MM-ddTHH:mm:ssZ`. By default ISO 8601 in UTC.',
    ),
  initialCheckpointTimeUtc: textAs((text) => (text.trim() === '' ? undefined : parseTime(text)))
    .optional()
    .describe('Where the first poll begins, for a request that sends a start time and no end time.'),
  startTimeAttributeName: optionalText.describe("The parameter for the window's start."),
  endTimeAttributeName: optionalText.describe("The parameter for the window's end."),
  queryTimeIntervalAttributeName: optionalText.describe(
    'One parameter for the whole window: the prefix, the start, the delimiter and the end.',
  ),
  queryTimeIntervalPrepend: z.string().default('').describe('That prefix.'),
  queryTimeIntervalDelimiter: z.string().default('').describe('That delimiter.'),
  retryCount: positiveOr(3).describe('Tries of one page after the first.'),
  timeoutInSeconds: positiveOr(20).describe('Seconds that a request may take.'),
  rateLimitQPS: z.number().default(0).describe('Requests a second; a fraction is allowed, and 0 is no limit.'),
  rateLimitConfig: rateLimitBlock.optional().describe('Heed the quota that the API reports in headers.'),
  maxParallelism: positiveOr(15).pipe(z.number().max(1000)).describe('In a nested step: calls at a time.'),
  maxPages: z.number().optional().describe('Pages in one poll. The next poll goes on from there.'),
  resendParameters: parameters.describe(
    "Pollard's own. For an API whose reads consume: the query parameters that ask for its last answer again.",
  ),
  paginatedCallsPerSecond: notApplied('rateLimitQPS paces every request, later pages too.'),
  logResponseContent: ignored,
});

export type RequestBlock = z.output<typeof requestBlock>;

/** Which edges of the window the request carries. */
export function boundsOf(block: RequestBlock): Schedule['bounds'] {
  const used = variableNames(textWithVariables(block)).map((name) => name.toLowerCase());
  const hasStart = block.startTimeAttributeName !== undefined || used.includes('querywindowstarttime');
  const hasEnd =
    block.endTimeAttributeName !== undefined || used.includes('querywindowendtime') || used.includes('now');
  if (block.queryTimeIntervalAttributeName !== undefined) return 'both';
  return hasStart ? (hasEnd ? 'both' : 'start') : 'none';
}

export function checkVariables(block: RequestBlock, hasOffset: boolean, scope: Scope): void {
  for (const name of variableNames(textWithVariables(block))) {
    if ([...VARIABLES, ...(hasOffset ? ['Offset'] : [])].some((known) => known.toLowerCase() === name.toLowerCase()))
      continue;
    scope.error(
      `uses a variable that would be sent as it is: ${notKnown(
        `{_${name}}`,
        VARIABLES.map((known) => `{_${known}}`),
      )}`,
    );
  }
}

export function textWithVariables(block: RequestBlock): string {
  return printJson([block.apiEndpoint, block.headers, block.queryParameters, block.queryParametersTemplate]).replaceAll(
    '"_now"',
    '{_now}',
  );
}

export function windowVariables(queryTimeFormat: TimeFormat, window: Window): Variables {
  const end = queryTimeFormat.format(window.to, 'end');
  // Not the clock, since every page of a window must carry the same bounds.
  return { querywindowstarttime: queryTimeFormat.format(window.from), querywindowendtime: end, now: end };
}

/** The request for the first page, before any paging. */
export function buildRequest(block: RequestBlock, variables: Variables): HttpRequest {
  const fill = (text: string): string => fillVariables(text === '_now' ? '{_now}' : text, variables);
  const url = fillVariables(block.apiEndpoint, variables, escapeInUrl, escapeColumnInUrl);
  const bare = withHeaders(
    { method: block.httpMethod, url, headers: block.contentType ? { 'content-type': block.contentType } : {} },
    mapValues(block.headers, fill),
  );
  const fixed = mapStrings(block.queryParameters, fill) as JsonObject;
  const times = timeParameters(block, variables);
  const text =
    block.queryParametersTemplate && fillVariables(block.queryParametersTemplate, variables, escapeInTemplate);
  const templated = text === undefined ? undefined : parseContainer(text);

  if (block.httpMethod === 'GET') {
    const inTemplate = isObject(templated) ? templated : Object.fromEntries(new URLSearchParams(text));
    return withQuery(bare, { ...inTemplate, ...fixed, ...times });
  }
  if (text === undefined) {
    const isJson = block.isPostPayloadJson ?? bare.headers['content-type']?.includes('json');
    return isJson ? withJsonBody(bare, { ...fixed, ...times }) : withFormBody(bare, { ...fixed, ...times });
  }
  if (!isObject(templated))
    return withBody(withQuery(bare, { ...fixed, ...times }), /^[[{]/.test(text) ? JSON_TYPE : FORM_TYPE, text);
  const request = withQuery(bare, fixed);
  const body = { ...templated, ...times };
  return wantsForm(block, request, body) ? withFormBody(request, body) : withJsonBody(request, body);
}

/** Published files send JSON templates without saying so, so a template is a form only when the file insists. */
function wantsForm(block: RequestBlock, request: HttpRequest, body: JsonObject): boolean {
  const contentType = request.headers['content-type'];
  if (contentType !== undefined) return contentType.includes(FORM_TYPE);
  return (
    block.isPostPayloadJson === false && !Object.values(body).some((value) => isObject(value) || Array.isArray(value))
  );
}

function timeParameters(
  block: RequestBlock,
  { querywindowstarttime: start, querywindowendtime: end }: Variables,
): JsonObject {
  const typed = (time?: string): unknown => (block.queryTimeFormat?.isNumeric ? Number(time) : time);
  const interval = `${block.queryTimeIntervalPrepend}${start}${block.queryTimeIntervalDelimiter}${end}`;
  const named: [string | undefined, unknown][] = [
    [block.startTimeAttributeName, typed(start)],
    [block.endTimeAttributeName, typed(end)],
    [block.queryTimeIntervalAttributeName, interval],
  ];
  return Object.fromEntries(named.filter(([name]) => name !== undefined)) as JsonObject;
}
