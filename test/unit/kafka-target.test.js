// What needs a cluster is in test/services/kafka.test.js.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { problemsOf } from '../support/outlet.js';

test('bad properties are named by line, and settings that can lose events are warned of', async (t) => {
  const cases = [
    [['address: [a.example.com, "[::1]:9093, b.example.com:1"]', 'topic: "logs.{{_ingest.table}}"', 'acks: -1'], /^$/],
    [
      ['address: kafka://me:hunter2@a', 'topic: two words'],
      /^5: address(\[0\])? must be a host or host:port, with no scheme or path\.\n6: topic must be/,
    ],
    [
      ['address: a', 'topic: "{{_ingest.tabel}}"', 'key: "$.["', 'compression: brotli'],
      /^6: topic .*"tabel".*\n7: key .*\n8: compression/,
    ],
    [['address: a', 'topic: t', 'algorithm: SCRAM-SHA-512', 'username: me'], /password is missing/],
    [['address: a', 'topic: t', 'acknowledgments: leader'], /^7: warning: .*can be lost/],
    [
      ['address: a', 'topic: t', 'algorithm: plain', 'username: me', 'password: hunter2'],
      /^7: warning: .*in the clear/,
    ],
  ];
  for (const [lines, expected] of cases) assert.match(await problemsOf(t, 'kafka', ...lines), expected);
});
