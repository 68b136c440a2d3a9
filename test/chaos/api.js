// Serves the feeds behind OAuth2, and spoils some of its answers.
import { reply, serve } from '../support/api.js';
import { PAGING } from './feed.js';

const FAULT_SHARE = 0.04;
const TOO_DEEP = reply(400, 'the offset is too large');

const FAULTS = {
  throttled: () => reply(429, '', { 'retry-after': '1' }),
  '5xx': (response, body, random) => reply(random.pick([500, 502, 503, 504])),
  reset: (response) => void response.socket.resetAndDestroy(),
  'cut body': (response, body, random) => {
    response.writeHead(200, random.pick([{}, { 'content-length': body.length }]));
    response.write(body.subarray(0, random.between(1, body.length)), () => response.destroy());
  },
};

/** `feeds` are by path, which ends in the paging type. `faults` counts what went wrong, by name. */
export async function faultyApi(t, feeds, random) {
  const faults = {};
  const note = (name) => (faults[name] = (faults[name] ?? 0) + 1);
  const expiries = new Map();

  function answer({ path, query, url, headers }) {
    if (path === '/token') {
      // It promises an hour, and gives seconds.
      const token = `token-${expiries.size}`;
      expiries.set(`Bearer ${token}`, Date.now() + random.between(5000, 30_000));
      return [{ access_token: token, expires_in: 3600 }];
    }
    if (!(expiries.get(headers.authorization) > Date.now())) return undefined;
    const feed = feeds.get(decodeURIComponent(path));
    return query.at >= feed.cap ? [TOO_DEEP] : PAGING[path.split('/').at(-1)].answer(feed, query, api.url + url);
  }

  const api = await serve(t, (call, response) => {
    const [json, headers] = answer(call) ?? [];
    if (!json) return (note('expired token'), reply(401));
    if (json === TOO_DEEP) return (note('offset cap'), json);
    const body = Buffer.from(JSON.stringify(json));
    if (random.share() >= FAULT_SHARE) return reply(200, body, headers);
    const fault = random.pick(Object.keys(FAULTS));
    note(fault);
    return FAULTS[fault](response, body, random);
  });
  return { ...api, faults };
}
