// What a hook asks for becomes a request. Hooks are plain JavaScript, so nothing about their results is taken on trust.
import { z } from 'zod';
import {
  FORM_TYPE,
  JSON_TYPE,
  resolveLink,
  withBody,
  withHeaders,
  withJsonBody,
  withQuery,
  type HttpRequest,
} from '../../http/request.js';
import { isObject, mapValues, textOf } from '../../json/value.js';
import { headers as headerMap } from '../../schema/fields.js';
import { parse } from '../../schema/parse.js';
import { Scope } from '../../schema/scope.js';
import type { RequestArgs } from './definition.js';
import type { NamedTable } from './tables.js';

const requestArgs = z.strictObject({
  method: z.string().toUpperCase().optional(),
  url: z.string().optional(),
  query: z.record(z.string(), z.unknown()).default({}),
  body: z.unknown().optional(),
  headers: headerMap,
});

/** `table` gives what `args` leaves out. Throws an `Error` that says what is wrong with `args`. */
export function requestFrom(given: unknown, baseUrl: string, table: Omit<NamedTable, 'name'>): HttpRequest {
  const args = Array.isArray(given) ? byName(given, table) : given;
  if (!isObject(args)) throw new Error('A request must be an object with any of query, body, headers and url.');
  const scope = Scope.root();
  const parsed = parse(requestArgs, withPlainMaps(args), scope);
  if (!parsed || scope.errorCount > 0) throw new Error(scope.problems.map(({ message }) => message).join(' '));

  const { method = table.method, url, query, body, headers } = parsed;
  const address = addressOf(url ?? table.uri.replace(/^\/+/, ''), baseUrl);
  const bare = withHeaders({ method, url: address, headers: { accept: JSON_TYPE } }, headers);
  const request = withQuery(bare, mapValues(query, withTimesAsText));
  if (body === undefined || body === null) return request;
  if (body instanceof URLSearchParams) return withBody(request, FORM_TYPE, body.toString());
  return typeof body === 'string' ? withBody(request, JSON_TYPE, body) : withJsonBody(request, body);
}

/** A value fills the `{name}` of the uri, or else goes in the query, or in the body of a method that has one. */
function byName(values: unknown[], { uri, method, args: names = ['offset'] }: Omit<NamedTable, 'name'>): RequestArgs {
  if (values.length > names.length)
    throw new Error(`It lists ${values.length} values. Name each in the table, as in args: ['offset', 'limit'].`);
  const rest = new Map(names.map((name, index) => [name, values[index]]));
  const url = uri.replace(/^\/+/, '').replace(/\{(\w+)\}/g, (_, name: string) => {
    const value = textOf(withTimesAsText(values[names.indexOf(name)]) ?? '');
    if (/^\.{0,2}$/.test(value)) throw new Error(`It has no value that can stand for {${name}} in the uri.`);
    rest.delete(name);
    return encodeURIComponent(value);
  });
  return { url, [['GET', 'DELETE'].includes(method) ? 'query' : 'body']: Object.fromEntries(rest) };
}

/** `URLSearchParams` and `Headers` have no keys of their own, and would be read as empty. */
function withPlainMaps({ query, headers, ...rest }: Record<string, unknown>): unknown {
  return {
    ...rest,
    query:
      query instanceof URLSearchParams
        ? Object.fromEntries([...query.keys()].map((name) => [name, query.getAll(name)]))
        : query,
    headers: headers instanceof Headers ? Object.fromEntries(headers) : headers,
  };
}

function addressOf(link: string, baseUrl: string): string {
  if (link === '' || link.startsWith('?')) return baseUrl + link;
  // Without the "./", a path such as "items:search" would be read as a scheme.
  return resolveLink(/^(https?:)?\//i.test(link) ? link : `./${link}`, baseUrl.replace(/\/*$/, '/'));
}

function withTimesAsText(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withTimesAsText);
  return value instanceof Date ? value.toISOString() : value;
}
