// One read of a table: the shared paging loop, with the hooks as its pager.
import type { HttpContext } from '../../http/context.js';
import { decodeJson } from '../../http/decoding/json.js';
import type { Content } from '../../http/decoding/parts.js';
import { ended, isSame, type Advance, type Next } from '../../http/paging/pager.js';
import { paginate, type Listing } from '../../http/paging/paginate.js';
import type { PagingPosition } from '../../http/paging/position.js';
import type { HttpRequest } from '../../http/request.js';
import type { HttpResponse } from '../../http/response.js';
import { JsonNode } from '../../json/node.js';
import { printJson } from '../../json/value.js';
import type { Page } from '../../model/page.js';
import type { Api } from './api.js';
import type { ReadSpec } from './definition.js';
import { requestFrom } from './request.js';
import type { NamedTable } from './tables.js';
import { Body, valueOf } from './values.js';

export interface TableRead {
  api: Api;
  table: NamedTable;
  spec: ReadSpec;
  /** The page state outlives the poll. */
  persistent?: boolean;
}

interface Tally {
  fetched: number;
  /** Empty pages in a row. */
  empty: number;
}

export interface TablePosition extends PagingPosition {
  tally?: Tally;
}

export function requestFor({ api, table, spec }: TableRead, next?: Next): HttpRequest {
  const args = api.hooks.call('buildArgs', table.name, spec, stateOf(next));
  return api.hooks.using('buildArgs', () => requestFrom(args, api.properties.url, table));
}

export async function* readTable(
  read: TableRead,
  from: TablePosition | null,
  context: HttpContext,
): AsyncGenerator<Page> {
  const { api, table, spec, persistent } = read;
  let { tally = { fetched: 0, empty: 0 } } = from ?? {};
  let body: Body;

  async function extract(response: HttpResponse): Promise<Content> {
    const document = await decodeJson(response, context.secrets);
    body = new Body(document);
    const records = api.hooks.call('extractRecords', body.value);
    if (!Array.isArray(records))
      throw api.hooks.failure('extractRecords', 'must return an array. For a page without records, return [].');
    const wanted = records.slice(0, Math.max((spec.limit ?? Infinity) - tally.fetched, 0));
    tally = { fetched: tally.fetched + wanted.length, empty: wanted.length === 0 ? tally.empty + 1 : 0 };
    return { document, events: api.hooks.using('extractRecords', () => wanted.map((record) => body.lineOf(record))) };
  }

  const listing: Listing = {
    endpoint: api.endpoint,
    base: { method: table.method, url: api.properties.url, headers: {} },
    pager: {
      persistent,
      request: (_, next) => requestFor(read, next),
      advance: (current) => advance(read, current, body.value, tally),
    },
    send: (request) => api.fetchPage(request, context),
    read: extract,
  };
  await api.checkReachable(context);
  for await (const page of paginate(listing, from, context)) {
    yield page.last ? page : { ...page, position: { ...page.position, tally } };
  }
}

function advance(read: TableRead, current: Next | undefined, response: unknown, { fetched, empty }: Tally): Advance {
  const { hooks } = read.api;
  const { limit } = read.spec;
  const following = (): Next | undefined => {
    const state = hooks.call('nextPageState', response, stateOf(current), limit);
    return hooks.using('nextPageState', () => nextOf(state));
  };

  if (fetched >= (limit ?? Infinity)) return ended('limit', `the limit of ${limit} has been reached`);
  if (!hooks.call('hasNextPage', response, fetched, limit))
    return ended('flag', 'hasNextPage said no', read.persistent ? (following() ?? current) : undefined);

  const next = following();
  if (next === undefined) throw hooks.failure('nextPageState', 'returned nothing, though hasNextPage said yes.');
  if (empty > 0 && isSame(next, current)) {
    if (read.persistent) return ended('caught up', 'the page was empty and the page state did not change', next);
    throw hooks.failure('nextPageState', 'returned the same state after an empty page, so paging would never end.');
  }
  return { more: true, next, announced: true };
}

export function nextOf(state: unknown): Next | undefined {
  if (state === undefined || state === null) return undefined;
  if (Number.isNaN(state)) throw new Error('it is NaN. On the first page, pageState is undefined.');
  return typeof state === 'string' ? state : { json: printJson(state) };
}

export function stateOf(next: Next | undefined): unknown {
  return typeof next === 'object' ? valueOf(JsonNode.parse(next.json)) : next;
}
