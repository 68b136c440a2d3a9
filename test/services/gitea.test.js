import assert from 'node:assert/strict';
import { test } from 'node:test';
import { span } from '../support/api.js';
import { ccfDevice, poller } from '../support/configs.js';
import { eventually, Project } from '../support/project.js';
import { gitea } from '../support/servers.js';

// Gitea gives at most 50 a page, whatever is asked for.
const PAGERS = {
  link: { pagingType: 'LinkHeader', pageSizeParaName: 'limit', pageSize: 100 },
  number: { pagingType: 'CountBasedPaging', pageNumberParaName: 'page', pageSizeParaName: 'limit', pageSize: 100 },
};

test('a real Gitea is polled to its last issue, each once, through a kill', async (t) => {
  const { url, token, call } = await gitea(t);
  await call('POST', '/user/repos', { name: 'tracker' });
  const open = async (from, to) => {
    for (const number of span(from, to)) await call('POST', '/repos/owner/tracker/issues', { title: `Nº ${number}` });
  };
  const blocks = {
    auth: { type: 'APIKey', ApiKey: token, ApiKeyIdentifier: 'token' },
    request: { startTimeAttributeName: 'since', endTimeAttributeName: 'before', queryParameters: { state: 'all' } },
    response: { eventsJsonPaths: ['$'] },
  };
  const pollers = Object.entries(PAGERS).map(([name, paging]) =>
    poller(`${url}/api/v1/repos/owner/tracker/issues`, { name, paging, ...blocks }),
  );
  const project = new Project(t).configure(ccfDevice(pollers, { poll_interval: 1, dedupe: '$.id', lookback: 300 }));
  const numbers = (name) => project.events(`.pollard/events/saas/${name}`).map(({ number }) => number);
  const allHave = (count) => eventually(() => Object.keys(PAGERS).every((name) => numbers(name).length >= count), 90);

  await open(1, 111);
  const first = project.run();
  await allHave(110);
  await open(111, 121);
  await first.kill();
  await open(121, 131);
  await eventually(async () => (await project.runOnce()) && numbers('link').length + numbers('number').length >= 260);
  for (const name of Object.keys(PAGERS))
    assert.deepEqual(
      numbers(name).toSorted((a, b) => a - b),
      span(1, 131),
    );
});
