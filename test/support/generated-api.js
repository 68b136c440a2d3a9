// An audit log API with any pager and any mix of the faults that real ones have, and a target with faults of its own.
import fc from 'fast-check';
import { reply, serve } from './api.js';
import { ccfDevice, poller, SINCE_UNTIL } from './configs.js';

const TOTAL = { totalResultsJsonPath: '$.total' };
const PAGERS = {
  offset: { pagingType: 'Offset', offsetParaName: 'skip', ...TOTAL },
  number: { pagingType: 'CountBasedPaging', pageNumberParaName: 'page', ...TOTAL },
  token: {
    pagingType: 'NextPageToken',
    nextPageParaName: 'token',
    nextPageTokenJsonPath: '$.token',
    hasNextFlagJsonPath: '$.more',
  },
  url: { pagingType: 'NextPageUrl', nextPageTokenJsonPath: '$.url', hasNextFlagJsonPath: '$.more' },
  link: { pagingType: 'LinkHeader' },
};

/** What can befall one request. The first four leave it as it is, which is what a failing case shrinks to. */
const MISHAPS = ['', '', '', '', '500', '202', 'expired', 'empty', 'short', 'keep-alive', 'no reference'];

const sometimes = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const pageSize = fc.integer({ min: 2, max: 8 });

export const scenarios = fc.record({
  pager: fc.constantFrom(...Object.keys(PAGERS)),
  pageSize,
  /** The server gives no more than this, whatever is asked for. */
  largestPage: sometimes(pageSize),
  /** It gives no event of a listing beyond this many. */
  cap: sometimes(fc.record({ depth: fc.integer({ min: 8, max: 20 }), isSilent: fc.boolean() })),
  total: fc.constantFrom('right', 'none', 'negative', 'too high'),
  dedupe: fc.boolean(),
  /** Seconds from the start. */
  events: fc.array(fc.record({ at: fc.nat(600), isLate: fc.boolean(), isPoison: fc.nat(15).map((n) => n === 15) }), {
    maxLength: 50,
    size: 'max',
  }),
  mishaps: fc.array(fc.constantFrom(...MISHAPS), { maxLength: 30, size: 'max' }),
  /** The requests to the target that fail. */
  outages: fc.array(fc.nat(20), { maxLength: 6 }),
  /** Before each poll, the page size may be edited. */
  edits: fc.array(sometimes(pageSize), { maxLength: 4 }),
});

const LATE_BY = 200;

/** `clock` gives the seconds since `start`. Late events are only for connectors that look back. */
export async function generatedApi(t, scenario, start, clock) {
  const { pager, largestPage = Infinity, cap, dedupe } = scenario;
  const events = scenario.events
    .map((event, id) => ({ ...event, id, time: start / 1000 + event.at }))
    .sort((a, b) => a.at - b.at);
  let [mishaps, outages] = [[...scenario.mishaps], scenario.outages];
  const isCounted = pager === 'offset' || pager === 'number';
  // A cap that nothing in the answers gives away cannot be found by anyone.
  const isTold = isCounted ? ['right', 'too high'].includes(scenario.total) : pager !== 'link';
  const received = [];
  let [posts, references] = [0, 0];

  function list({ query }) {
    const mishap = mishaps.shift();
    if (mishap === '500' || mishap === '202') return reply(Number(mishap), {});
    if (mishap === 'expired' && query.token) return reply(400, 'the token has expired');
    const all = events.filter(
      ({ time, at, isLate }) =>
        query.since <= time && time < query.until && at + (isLate && dedupe ? LATE_BY : 0) <= clock(),
    );
    const size = Math.min(query.size, largestPage);
    const from = pager === 'number' ? (query.page - 1) * size : parseInt(query.skip ?? query.token ?? 0);
    const isCapped = from >= (cap?.depth ?? Infinity);
    if (isCapped && !(cap.isSilent && isTold)) return reply(400, 'too deep');

    const isEmpty =
      isCapped || (mishap === 'empty' && (isTold || !isCounted)) || (mishap === 'keep-alive' && !isCounted);
    const page = all.slice(from, isEmpty ? from : from + (mishap === 'short' && pager !== 'number' ? 1 : size));
    const more = from + page.length < all.length;
    const isCutOff = isCapped || (mishap === 'no reference' && isTold);
    const token = more && !isCutOff ? `${from + page.length}.${references++}` : undefined;
    const url = token && `${api.url}/log?${new URLSearchParams({ ...query, token })}`;
    const total = { right: all.length, negative: -1, 'too high': all.length + 3 }[scenario.total];
    const shown = mishap === 'keep-alive' && isEmpty ? [{ id: 'keep-alive' }] : page;
    const body = { events: shown.map(({ id, isPoison }) => ({ id, isPoison })), more, token, url, total };
    return reply(200, body, url && { link: `<${url}>; rel="next"` });
  }

  function take({ body }) {
    if (outages.includes(posts++)) return reply(503);
    const posted = JSON.parse(body);
    if (posted.some(({ isPoison }) => isPoison)) return reply(400, 'bad event');
    received.push(...posted.map(({ id }) => id));
    return {};
  }

  const api = await serve(t, (call) => (call.path === '/log' ? list(call) : take(call)));
  const configWith = (size) => ({
    devices: [
      ccfDevice(
        poller(`${api.url}/log`, {
          request: { ...SINCE_UNTIL, retryCount: 1 },
          paging: { ...PAGERS[pager], pageSize: size, pageSizeParaName: 'size' },
        }),
        dedupe ? { dedupe: '$.id', lookback: 2 * LATE_BY } : {},
      ),
    ],
    targets: [{ name: 'hook', type: 'http', properties: { url: `${api.url}/hook`, format: 'json' } }],
  });
  const calm = () => ([mishaps, outages] = [[], []]);
  return { events, received, calm, configWith };
}
