// A Graph query as people write or paste it, and the first request that it stands for.
import { originOf, splitQuery, withQuery, type HttpRequest } from '../../http/request.js';
import type { Window } from '../../model/window.js';
import { isHttpUrl } from '../../schema/fields.js';
import type { Scope } from '../../schema/scope.js';
import { timeFormat } from '../../time/dotnet-format.js';

export const GRAPH_TIME = timeFormat('');

const VERSION = /^(v1\.0|beta)\//i;
const DELTA = /\/(microsoft\.graph\.)?delta(\([^/]*\))?\/?$/i;

const USUAL_PAGE = 999;
/** The resources that refuse the usual `$top`. Those with 0 take none. */
const LARGEST_PAGES: [RegExp, number][] = [
  [/\/(identityProtection\/\w+|riskDetections|riskyUsers)$/i, 500],
  [/\/(chats|(chats|channels)\/[^/]+\/messages)$/i, 50],
  [/\/(joinedTeams|subscribedSkus|directoryRoles|channels)$/i, 0],
];

/** `query` is a path below `baseUrl`, a path that begins with a version, or a whole URL. */
export function urlOf(query: string, baseUrl: string, scope: Scope): string | undefined {
  // The names of guest users hold "#EXT#", which would otherwise end the URL.
  const text = query.replaceAll('#', '%23');
  if (/^https?:/i.test(text)) {
    if (isHttpUrl(text) && originOf(text) === originOf(baseUrl)) return text;
    return scope.error(`is not at ${originOf(baseUrl)}. Write only its path, such as /users, or set base_url.`);
  }
  const path = text.replace(/^\/+/, '');
  if (splitQuery(path)[0] === '') return scope.error('names no resource. Begin it with a path, such as /users.');
  const base = baseUrl.replace(/\/+$/, '');
  return `${VERSION.test(path) ? base.replace(/\/(v1\.0|beta)$/i, '') : base}/${path}`;
}

export function isDelta(url: string): boolean {
  return DELTA.test(splitQuery(url)[0]);
}

/** What the query lists: `signIns` for `/auditLogs/signIns`, and `users` for `/users/delta`. */
export function resourceOf(url: string): string {
  const segments = splitQuery(url)[0].replace(DELTA, '').split('/').filter(Boolean);
  return segments.at(-1)!.replace(/\(.*/s, '');
}

/** A query option as it was written. Graph takes its name in any letter case, and often without the `$`. */
function optionOf(url: string, option: string): { name: string; value: string } | undefined {
  for (const [name, value] of new URLSearchParams(splitQuery(url)[1])) {
    if (name.replace(/^\$/, '').toLowerCase() === option) return { name, value };
  }
  return undefined;
}

/** Unasked, some resources give the size of the page as their count, or one from before the filter. */
export function isCounted(url: string): boolean {
  return optionOf(url, 'count')?.value.toLowerCase() === 'true';
}

/** Without a `wanted` size, the largest that the resource is known to take. */
export function withPageSize(request: HttpRequest, wanted: number | undefined): HttpRequest {
  const path = splitQuery(request.url)[0].replace(/\/+$/, '');
  const size = wanted ?? LARGEST_PAGES.find(([resource]) => resource.test(path))?.[1] ?? USUAL_PAGE;
  if (size === 0 || optionOf(request.url, 'top')) return request;
  if (!isDelta(request.url)) return withQuery(request, { $top: size });
  // Most delta queries do not support $top.
  const prefer = [request.headers.prefer, `odata.maxpagesize=${size}`].filter(Boolean).join(', ');
  return { ...request, headers: { ...request.headers, prefer } };
}

export function withWindow(request: HttpRequest, timeField: string, { from, to }: Window): HttpRequest {
  // Sign-ins and audits list `le` but not `lt`. Graph's times have seven decimals, so this is the same bound.
  const end = `le ${GRAPH_TIME.format(to - 1).slice(0, -1)}.9999999Z`;
  const times = `${timeField} ge ${GRAPH_TIME.format(from)} and ${timeField} ${end}`;
  const { name = '$filter', value = '' } = optionOf(request.url, 'filter') ?? {};
  return withQuery(request, { [name]: value.trim() === '' ? times : `(${value}) and ${times}` });
}

/** Without `$deltatoken=latest`, which would skip the very changes that an expired link has missed. */
export function forFullSync(request: HttpRequest): HttpRequest {
  if (!isDelta(request.url)) return request;
  const token = optionOf(request.url, 'deltatoken') ?? optionOf(request.url, 'token');
  const url = request.url.replace(/(?<=delta)\(token='[^']*'\)/i, '');
  return withQuery({ ...request, url }, token ? { [token.name]: undefined } : {});
}
