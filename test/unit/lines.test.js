// A page's events as one buffer, held against a plain list of them.
import assert from 'node:assert/strict';
import { Readable } from 'node:stream';
import test from 'node:test';
import fc from 'fast-check';
import { RouteQueue } from '#pollard/delivery/work/route-queue';
import { DEFAULT_TRANSPORT } from '#pollard/http/client';
import { inParts, inPieces } from '#pollard/http/decoding/parts';
import { HttpResponse } from '#pollard/http/response';
import { digestPage } from '#pollard/json/digest';
import { Lines, LinesBuilder } from '#pollard/json/lines';
import { JsonNode } from '#pollard/json/node';
import { JsonPath } from '#pollard/json/path';
import { Secrets } from '#pollard/model/secrets';
import { readResponse, responseBlock } from '#pollard/sources/ccf/blocks/response';
import { keysOf } from '#pollard/store/keys/event-keys';
import { numbered, span } from '../support/api.js';
import { courier, pageOf } from '../support/delivery.js';
import { holds } from '../support/property.js';

const textsOf = (events) => events.map(String);
const linesIn = (texts) => texts.map((text) => `${text}\n`).join('');
const someJson = fc.array(fc.jsonValue({ maxDepth: 2, stringUnit: 'grapheme' }));

test('events become the same lines wherever they lie in memory', () => {
  const place = fc.record({ source: fc.nat(1), skip: fc.nat(2), length: fc.nat(5) });
  const sources = [0, 1].map((nth) => Buffer.alloc(2000).map((_, at) => 65 + ((at + nth) % 26)));
  holds(fc.array(place), (places) => {
    const [builder, texts] = [new LinesBuilder(), []];
    let at = 0;
    for (const { source, skip, length } of places) {
      texts.push(sources[source].toString('latin1', (at += skip), at + length));
      builder.add(sources[source], at, (at += length));
    }
    assert.equal(builder.take().bytes.toString(), linesIn(texts));
  });
});

test('lines are cut, joined, split and sent as a list of their events is', () => {
  holds(fc.tuple(someJson, fc.nat(12), fc.nat(12)), ([values, from, to]) => {
    const texts = values.map((value) => JSON.stringify(value));
    const lines = Lines.of(texts.map((text) => Buffer.from(text)));
    const part = lines.slice(from, to);
    assert.deepEqual([textsOf(part), part.bytes.toString()], [texts.slice(from, to), linesIn(texts.slice(from, to))]);
    assert.equal(part.sizeOf(), Buffer.byteLength(texts.slice(from, to).join('')));
    assert.deepEqual(textsOf(Lines.concat([part, [], lines])), [...texts.slice(from, to), ...texts]);
    assert.deepEqual(textsOf(Lines.split(Buffer.concat([lines.bytes, Buffer.from('{"torn')]))), texts);
    assert.deepEqual(textsOf(Lines.received(structuredClone(lines))), texts);
    assert.deepEqual([lines.at(-1), lines.at(texts.length)], [undefined, undefined]);
  });
});

test('the elements of a list become lines however the list is spaced', () => {
  holds(fc.tuple(someJson, fc.constantFrom(',', ', ', ',\r\n'), fc.nat(1)), ([values, comma, indent]) => {
    const list = JsonNode.parse(`[${values.map((value) => JSON.stringify(value, null, indent)).join(comma)}]`);
    const [{ events }] = inPieces({ document: [list] }, list.childrenInRuns());
    assert.equal(events.bytes.toString(), linesIn(values.map((value) => JSON.stringify(value))));
  });
});

test('a part ends with the event that reaches its size, however the events arrive', async () => {
  const { events } = pageOf(span(0, 11).map(() => `"${'x'.repeat(1024 * 1024 - 2)}"`));
  for (const inAPiece of [1, 3, 11]) {
    async function* pieces() {
      for (let from = 0; from < events.length; from += inAPiece)
        yield { document: [], events: events.slice(from, from + inAPiece) };
    }
    const counts = [];
    for await (const part of inParts(pieces())) if (part.is !== 'growing') counts.push(part.events.length);
    assert.deepEqual(counts, [4, 4, 3]);
  }
});

function arrivingIn(size, bytes, type) {
  const cut = span(0, Math.ceil(bytes.length / size)).map((nth) => bytes.subarray(nth * size, (nth + 1) * size));
  const request = { method: 'GET', url: 'http://api.test/', headers: {} };
  return new HttpResponse(request, 200, { 'content-type': type }, { chunks: Readable.from(cut), liftDeadline() {} });
}

test('the events of several paths have the same order however the bytes are cut', async () => {
  const bytes = Buffer.from(linesIn(['{"a":[1,2],"b":3}', '{"b":[5],"a":4}', '{"a":null,"b":6}']));
  const block = responseBlock.parse({ format: 'jsonl', eventsJsonPaths: ['$.a', '$.b'] });
  for (const size of [5, 40, 1000]) {
    const parts = inParts(readResponse(block, arrivingIn(size, bytes), DEFAULT_TRANSPORT, new Secrets()));
    assert.equal(textsOf((await parts.next()).value.events).join(), '1,2,3,4,5,6');
  }
});

test('a list gives each of its elements once, whatever its length', () => {
  for (const length of [0, 1, 999, 1000, 1001, 2000, 2001]) {
    const values = span(0, length).map((id) => (id % 2 ? id : { id: [id] }));
    const runs = [...JsonNode.parse(JSON.stringify(values)).childrenInRuns()];
    assert.deepEqual(
      runs.flat().map((node) => node.toValue()),
      values,
    );
  }
});

test('a bad record of a stream is in the same part however the bytes are cut', async () => {
  const formats = [
    [{ whole: '{"a":1}', broken: '{"a"', invalid: '{"a":"\xff"}' }, '', { format: 'jsonl' }],
    [{ whole: '1,2', broken: '1,2,3', invalid: '1,\xff' }, 'a,b\n', { format: 'csv' }],
    [{ whole: 'data: {"a":1}\n', broken: 'data: {"a"\n', invalid: 'data: "\xff"\n' }, '', {}, 'text/event-stream'],
  ];
  for (const kinds of fc.sample(fc.array(fc.constantFrom('whole', 'whole', 'broken', 'invalid')), { seed: 1 })) {
    const all = [...kinds, 'whole'];
    const expected = span(0, Math.ceil(all.length / 3)).map((nth) => {
      const own = all.slice(3 * nth, 3 * nth + 3);
      return [own.length, own.filter((kind) => kind !== 'whole').length];
    });
    for (const [lines, head, block, type] of formats) {
      const bytes = Buffer.from(head + linesIn(all.map((kind) => lines[kind])), 'latin1');
      for (const size of [5, 17, 1000]) {
        const response = arrivingIn(size, bytes, type);
        const found = [];
        const pieces = readResponse(responseBlock.parse(block), response, DEFAULT_TRANSPORT, new Secrets());
        for await (const { events, badRecords, is } of inParts(pieces, 3))
          if (is !== 'growing') found.push([events.length + badRecords.length, badRecords.length]);
        assert.deepEqual(found, expected, `${block.format} ${size} ${all.join()}`);
      }
    }
  }
});

test('a broken line hides none of the lines around it from the checks and the pager', async () => {
  const body = Buffer.from(linesIn(['{"error":"an event"}', '{"next":"A"}', '{oops', '{"status":"ok"}']));
  const response = HttpResponse.of({ method: 'GET', url: 'http://api.test/', headers: {} }, body);
  const block = responseBlock.parse({ format: 'jsonl', successStatusJsonPath: '$.status', successStatusValue: 'ok' });
  const { value: part } = await inParts(readResponse(block, response, DEFAULT_TRANSPORT, new Secrets())).next();
  const token = new JsonPath('$.next').last(part.document)?.text;
  assert.deepEqual([part.events.length, part.badRecords.length, token], [3, 1, 'A']);
});

test('the digest of a page is the one that stored positions hold', () => {
  assert.equal(digestPage(Lines.of(pageOf(numbered(0, 300)).events)), '300/sEy_2-O6FIkYUBKGQAcNtk0BYQI');
});

test("an event's dedupe key does not depend on its neighbours", () => {
  const shapes = ['{"id":1}', '{"id":"é"}', '{"a":{"id":2}}', '{"id":1,"id":3}', '{"id":{}}', '{}', '7', '["id"]'];
  const rule = { paths: [new JsonPath('$.id')] };
  const keysIn = (texts) => keysOf(pageOf(texts).events, rule, 'abcdef012345').bytes.toString('hex');
  holds(fc.array(fc.constantFrom(...shapes), { maxLength: 250, size: 'max' }), (texts) => {
    assert.equal(keysIn(texts), texts.map((text) => keysIn([text])).join(''));
  });
});

test('records share a task of the pool, and get one each once a shared task has failed', async (t) => {
  const pipelines = [{ name: 'main', processors: [{ set: { field: 'from', value: '{{_ingest.connector}}' } }] }];
  const { routing } = (await courier(t, { pipelines, entry: { pipelines: ['main'] } })).config;
  const { mock: tasks } = t.mock.method(routing.flow, 'recipe');
  const queue = new RouteQueue(routing, new AbortController().signal);
  async function routeThree() {
    const before = tasks.callCount();
    const routed = span(0, 3).map((id) => {
      const origin = { device: 'saas', connector: `c${id}`, window: { from: 0, to: 1 }, collectedAt: 1 };
      return queue.route({ events: pageOf([{ id }]).events, origin });
    });
    const lines = (await Promise.all(routed)).flatMap(({ lists }) => textsOf([...lists.values()][0].events));
    assert.deepEqual(lines, ['{"id":0,"from":"c0"}', '{"id":1,"from":"c1"}', '{"id":2,"from":"c2"}']);
    return tasks.callCount() - before;
  }
  assert.equal(await routeThree(), 1);
  tasks.mockImplementationOnce(() => assert.fail('It took too long.'));
  assert.equal(await routeThree(), 4);
});
