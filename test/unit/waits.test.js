import assert from 'node:assert/strict';
import { test } from 'node:test';
import { askedWait } from '#pollard/http/status';

process.env.TZ = 'America/New_York';
const NOW = Date.parse('2026-03-05T07:00:00Z');

for (const [headers, seconds] of [
  [{ 'retry-after': 'Thu, 05 Mar 2026 07:00:30 GMT' }, 30],
  [{ 'retry-after': 'Thursday, 05-Mar-26 07:00:30 GMT' }, 30],
  [{ 'retry-after': 'Thu Mar  5 07:00:30 2026' }, 30],
  [{ 'retry-after': 'Thu, 05 Mar 2099 07:00:00 GMT' }, 86_400],
  [{ ratelimit: '"default";r=0;t=30' }, 30],
  [{ ratelimit: '"burst";r=5;t=1, "daily";r=0;t=30' }, 30],
  [{ ratelimit: 'limit=100, remaining=0, reset=30' }, 30],
]) {
  test(`${JSON.stringify(headers)} asks for ${seconds} s, in any time zone`, () => {
    assert.equal(askedWait({ status: 429, header: (name) => headers[name] }, NOW), seconds * 1000);
  });
}
