import assert from 'node:assert/strict';
import { test } from 'node:test';
import { timeFormat } from '#pollard/time/dotnet-format';

const TIME = Date.parse('2026-03-05T17:08:09.120Z');

for (const [pattern, text, resolution] of [
  ['', '2026-03-05T17:08:09Z', 1000],
  ['unixtimestamp', '1772730489', 1000],
  ['UnixTimestampInMills', '1772730489120', 1],
  ['yyyy-MM-ddTHH:mm:ss.000000+00:00', '2026-03-05T17:08:09.000000+00:00', 1000],
  ["yyyy-MM-dd'T'HH:mm:ss.FFFK", '2026-03-05T17:08:09.12Z', 1],
  ['M/d/yy h:mm tt zzz', '3/5/26 5:08 PM +00:00', 60_000],
  ['yyyy-MM-ddTHH', '2026-03-05T17', 3_600_000],
  ['yyyyMMdd', '20260305', 86_400_000],
  ['MMMM yyyy', 'March 2026', 'month'],
  ['o', '2026-03-05T17:08:09.1200000Z', 1],
  ['r', 'Thu, 05 Mar 2026 17:08:09 GMT', 1000],
]) {
  test(`writes "${pattern}" as ${text}`, () => {
    const format = timeFormat(pattern);
    assert.deepEqual([format.format(TIME), format.resolution], [text, resolution]);
  });
}

test('refuses a format with no time field in it', () => {
  for (const pattern of ['---', "'yyyy'", 'Epoch', 'UnixTime'])
    assert.throws(() => timeFormat(pattern), /has no time field/);
});
