import assert from 'node:assert/strict';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { asCsv, asJson } from '#pollard/json/row-text';

const rows = (...batches) => batches.map((batch) => batch.map((row) => Buffer.from(row)));

test('CSV has a column for each field of the first batch, and keeps digits', async () => {
  const batches = rows([], ['{"a":9007199254740993}', '{"b":{"c":1.10},"a":null}'], ['{"b":"x\\ny","a":0.5}']);
  assert.equal(await text(asCsv(batches)), 'a,b\n9007199254740993,\n,"{""c"":1.10}"\n0.5,"x\ny"\n');
});

test('CSV refuses to drop a field that comes later', async () => {
  await assert.rejects(text(asCsv(rows(['{"a":1}'], ['{"z":1}']))), /field "z".*Ask for JSON/);
});

test('JSON is one array, however the rows are batched', async () => {
  assert.equal(await text(asJson(rows([]))), '[]\n');
  assert.equal(await text(asJson(rows(['1', '2'], [], ['3']))), '[\n1,\n2,\n3\n]\n');
});
