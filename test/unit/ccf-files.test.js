// A connector file as a whole: its resources, their names and switches, overrides, and `import`.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import test from 'node:test';
import { parse } from 'yaml';
import { printConfig } from '#pollard/sources/ccf/import/config';
import { importSolution } from '#pollard/sources/ccf/import/index';
import { configSchema } from '../../scripts/config-schema.js';
import { ccfDevice, poller, SINCE_UNTIL } from '../support/configs.js';
import { engine, load, WINDOW } from '../support/engine.js';
import { VENDORS } from '../support/vendors.js';

const API = 'https://api.example.com';
const namesIn = ({ device }) => device.connectors.map(({ name }) => name);

test('names are readable and distinct, and need no values', async (t) => {
  const named = (suffix) =>
    `[[concat('parameters('workspace')', '/Insights/', 'Findings', uniqueString(parameters('friendly'))${suffix})]`;
  const pollers = [
    poller(`${API}/v1/a`, { name: named('') }),
    poller(`${API}/v2/b`, { name: named('') }),
    poller(API, { name: named(", uniqueString('Risk')") }),
    poller(API, { name: '[[broken(]', dataType: 'Audit_CL' }),
  ];
  assert.deepEqual(namesIn(await engine(t, ccfDevice(pollers))), [
    'Findings',
    'Findings-v2-b',
    'Findings-Risk',
    'Audit_CL',
  ]);
});

test('a false condition disables a connector, whose own placeholders then need no values', async (t) => {
  const wanted = (name, url) => ({
    ...poller(url, { name }),
    condition: `[[contains(parameters('feeds'), '${name}')]`,
  });
  const loaded = await engine(t, ccfDevice([wanted('a', API), wanted('b', '{{absent}}')], { feeds: ['a'] }));
  assert.deepEqual([namesIn(loaded), loaded.device.disabled], [['a'], ['b']]);
});

test('a deployment template gives its pollers, with its defaults and variables', async (t) => {
  const template = {
    parameters: { region: { defaultValue: 'eu' }, path: { defaultValue: 'a' } },
    variables: { host: "[concat(parameters('region'), '.example.com')]" },
    resources: [poller("[concat('https://', variables('host'), '/', parameters('path'))]")],
  };
  const { device } = await engine(t, ccfDevice(template, { path: 'b' }));
  assert.equal(device.connectors[0].source.firstRequest(WINDOW).url, 'https://eu.example.com/b');
});

test('ccf_overrides sets and patches single connectors', async (t) => {
  const request = { queryParameters: { keep: 1, drop: 2 } };
  const pollers = ['a', 'b', 'c'].map((name) => poller(API, { name, request }));
  const ccf_overrides = {
    a: { poll_interval: 5, patch: { Request: { queryparameters: { drop: null, add: 3 } } } },
    c: { disabled: true },
  };
  const { device } = await engine(t, ccfDevice(pollers, { poll_interval: 60, ccf_overrides }));
  assert.deepEqual(
    device.connectors.map(({ schedule, source }) => [schedule.intervalMs, source.firstRequest(WINDOW).url]),
    [
      [5000, `${API}?keep=1&add=3`],
      [60_000, `${API}?keep=1&drop=2`],
    ],
  );
  assert.match((await load(t, ccfDevice(pollers, { ccf_overrides: { d: {} } }))).errors[0], /names no connector/);
});

test('InitialCheckpointTimeUtc is the first cursor of a connector that sends only a start', async (t) => {
  const InitialCheckpointTimeUtc = '2026-01-01T00:00:00Z';
  const { device, warnings } = await engine(
    t,
    ccfDevice([
      poller(API, { name: 'a', request: { startTimeAttributeName: 'since', InitialCheckpointTimeUtc } }),
      poller(API, { name: 'b', request: { ...SINCE_UNTIL, InitialCheckpointTimeUtc } }),
    ]),
  );
  assert.deepEqual(
    device.connectors.map(({ schedule }) => schedule.firstCursor),
    [Date.parse(InitialCheckpointTimeUtc), undefined],
  );
  assert.match(warnings.join(), /"b": request\.initialCheckpointTimeUtc acts only/);
});

function importConnectors(text, path, name) {
  const { devices, problems } = importSolution([{ path, text }], name);
  const warnings = problems.map(({ message }) => message);
  return { problems, config: devices.length > 0 ? printConfig(devices, warnings) : undefined };
}

test('what import prints is valid and safe once its values are filled in', async (t) => {
  for (const { file, values } of Object.values(VENDORS)) {
    const config = parse(importConnectors(JSON.stringify(file), 'file.json', 'vendor').config);
    const { properties } = config.devices[0];
    const given = values(API);
    const blank = Object.keys(properties).filter(
      (key) => properties[key] === null || `${properties[key]}`.startsWith('${'),
    );
    for (const key of blank) properties[key] = given[key];
    const { errors, warnings } = await load(t, config, { 'file.json': JSON.stringify(file) });
    assert.deepEqual([...errors, ...warnings], []);
    assert.ok(
      properties.dedupe &&
        properties.ingestion_delay >= 120 &&
        !('lookback' in properties) &&
        properties.poll_interval >= 300,
    );
  }
});

test('import writes secrets as references, warns of oddities, and refuses what cannot run', () => {
  const auth = { type: 'APIKey', ApiKey: "[[parameters('apiToken')]]" };
  const file = JSON.stringify([poller('{{BaseUrl}}/a', { name: 'a', auth }), poller('{{BasrUrl}}/b', { name: 'b' })]);
  const { config } = importConnectors(file, 'f.json', 'my-api');
  for (const pattern of [
    /apiToken: \$\{MY_API_API_TOKEN\}/,
    /# Warning: .*stray closing bracket/,
    /# Warning: .*differ by one letter/,
    /has no paging/,
  ])
    assert.match(config, pattern);
  for (const paging of [{ pagingType: 'LinkHeader' }, { offsetParaName: 'skip' }])
    assert.doesNotMatch(
      importConnectors(JSON.stringify(poller(API, { paging })), 'f.json', 'x').config,
      /has no paging/,
    );
  const refused = importConnectors(JSON.stringify({ ...poller(API), kind: 'OCI' }), 'f.json', 'x');
  assert.deepEqual([refused.config, /only: OCI/.test(refused.problems.at(-1).message)], [undefined, true]);
});

test('the published JSON Schema is what `npm run schema` would write', async () => {
  const published = readFileSync(new URL('../../docs/pollard.schema.json', import.meta.url), 'utf8');
  assert.ok(published.trim() === JSON.stringify(await configSchema(), null, 2));
});
