// Events a second from one paged API into a synced file, beside two bare loops.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { span } from '../test/support/api.js';
import { ccfDevice, CURSOR_PAGING, poller } from '../test/support/configs.js';
import { pagedApi, PIPELINES } from './events.js';
import { flags, inProject, median, report, whole } from './harness.js';

const { events, rounds } = flags({ events: 400_000, rounds: 3 });

/** `least` is the target, as a ratio to the loop that parses and prints. */
const WORKLOADS = [
  { name: 'no work', least: 3 },
  { name: 'dedupe', least: 1.5, properties: { dedupe: '$.id' } },
  { name: 'pipeline', least: 1, entry: { pipelines: ['tidy'] } },
  { name: 'kql', least: 1, entry: { pipelines: ['rows'] } },
  { name: 'no work, 100 a page', least: 0, size: 100 },
];

const bare = (mode) => (project, api, pages) =>
  promisify(execFile)(process.execPath, [
    join(import.meta.dirname, 'bare-loop.js'),
    mode,
    api.url,
    pages,
    join(project.dir, 'out'),
  ]);

const pollard = (properties, entry) => async (project, api, pages, size) => {
  const device = ccfDevice(poller(api.url, { paging: CURSOR_PAGING }), properties, entry);
  const { stderr } = await project.configure({ devices: [device], pipelines: PIPELINES }).runOnce();
  assert.ok(stderr.includes(`${whole(pages * size)} events`), stderr);
};

async function rateOf(collect, size) {
  const pages = Math.min(events / size, 1000);
  const api = await pagedApi({ pages, size });
  await inProject((project) => collect(project, api, pages, size)).finally(api.close);
  return api.rate();
}

for (const { name, least, properties, entry, size = 1000 } of WORKLOADS) {
  const contenders = [bare('copy'), bare('parse'), pollard(properties, entry)];
  const rates = contenders.map(() => []);
  for (const _ of span(0, rounds))
    for (const [index, collect] of contenders.entries()) rates[index].push(await rateOf(collect, size));
  const [copy, parse, rate] = rates.map(median);
  const beside = `${(rate / parse).toFixed(2)} times parsing (${whole(parse)}), ${whole((100 * rate) / copy)}% of copying (${whole(copy)})`;
  report(`${name}: ${whole(rate)} events/s, ${beside}`, rate >= least * parse);
}
