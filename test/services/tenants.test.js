import assert from 'node:assert/strict';
import { test } from 'node:test';
import { idsOf, numbered, reply, serve, span } from '../support/api.js';
import { ccfDevice, CURSOR_PAGING, cursorPage, poller, SINCE_UNTIL } from '../support/configs.js';
import { eventually, Project } from '../support/project.js';

const AUTH = { type: 'APIKey', ApiKey: '{{key}}', ApiKeyName: 'X-Key' };

const tenant = (name, rest) => ({ name, properties: { key: `key-of-${name}` }, ...rest });
const namesOf = (rows) => rows.map(({ device }) => device);

test('tenants are added, changed, paused, removed and forgotten one at a time', async (t) => {
  const api = await serve(t, () => ({ events: numbered(0, 3) }));
  const project = new Project(t);
  const logs = poller(api.url, { auth: AUTH, request: SINCE_UNTIL });
  const configure = (...tenants) => project.configure(ccfDevice(logs, { dedupe: '$.id' }, { id: undefined, tenants }));
  const output = async (...args) => (await project.command(...args)).stdout;
  const delivered = (name) => project.lines(`.pollard/events/saas@${name}`).length;
  const [north, south, west] = [tenant('north', { tags: ['eu'] }), tenant('south'), tenant('west')];
  configure(north, south, west);
  const run = await project.serve();
  await eventually(() => project.lines().length === 9);

  await t.test('selectors take tenants, patterns and tags, several at once', async () => {
    assert.deepEqual(namesOf(await project.json('status', 'saas')), ['saas@north', 'saas@south', 'saas@west']);
    assert.deepEqual(namesOf(await project.json('stop', 'tag:eu', '*@w*/audit')), ['saas@north', 'saas@west']);
    assert.match(
      (await project.command('stop', 'saas@south', '*@wets')).stderr,
      /The tenant "wets" is not known.*west/,
    );
  });

  await t.test('a start resumes what was stopped, and leaves the others alone', async () => {
    const rows = await project.json('start', 'pollard.yaml');
    assert.deepEqual(namesOf(rows.filter(({ changed }) => changed)), ['saas@north', 'saas@west']);
  });

  await t.test('a plan shows the fields that differ, and no secret', async () => {
    configure(north, { ...south, properties: { key: 'another-key', poll_interval: 900 } }, west);
    assert.equal(
      await output('start', 'pollard.yaml', '--plan'),
      'saas@south: change (cursors are kept)\n  properties.key: *** → ***\n  properties.poll_interval: (none) → 900\nNo change to 2 other devices.\n',
    );
  });

  await t.test('SIGHUP keeps the old config in place of a broken one, and applies a sound one', async () => {
    configure(north, { name: 'east' });
    run.signal('SIGHUP');
    await eventually(() => run.stderr.includes('Not reloaded'));
    configure(north, south, tenant('east'));
    run.signal('SIGHUP');
    await eventually(() =>
      run.stderr.includes('Reloaded: 2 devices started, changed or parked. Running 3 connectors.'),
    );
    await eventually(() => delivered('east') === 3);
  });

  await t.test('only what is parked is forgotten, and only after a yes', async () => {
    assert.match((await project.command('forget', 'saas', '--yes')).stderr, /this still runs: saas@east, saas@north/);
    const answering = (answer) => {
      const asking = project.spawn('forget', '*@west');
      asking.stdin.end(answer);
      return asking.exited;
    };
    assert.equal((await answering('')).code, 1);
    assert.equal((await answering('y\n')).stdout, 'saas@west: forgotten (1 connector)\n');
    assert.deepEqual(namesOf(await project.json('status')), ['saas@east', 'saas@north', 'saas@south']);
    configure(north, south, tenant('east'), west);
    assert.equal(
      await output('start', 'pollard.yaml'),
      'saas@west: started (1 connector)\nNo change to 3 other devices.\n',
    );
    await eventually(() => delivered('west') === 6);
    assert.equal(delivered('north'), 3);
  });
});

test('a rename after a kill in the middle of a window delivers each event once', async (t) => {
  let run;
  const api = await serve(t, async (call) => {
    if (call.query.cursor === '60' && run) return void run.kill();
    return cursorPage(call, 100, 10);
  });
  const logs = poller(api.url, { request: SINCE_UNTIL, paging: CURSOR_PAGING });
  const project = new Project(t).configure(ccfDevice(logs, {}, { name: 'old' }));
  await (run = project.run('--once')).exited;
  run = undefined;
  const { until } = api.calls[0].query;
  const known = api.calls.length;

  project.configure(ccfDevice(logs, {}, { renamed_from: 'old' }));
  await project.runOnce();
  const windows = new Set(api.calls.map(({ query }) => query.until)).size;
  assert.equal(api.calls[known].query.until, until);
  assert.deepEqual(
    idsOf(project.events()).sort((a, b) => a - b),
    span(0, 100).flatMap((id) => Array(windows).fill(id)),
  );
});

test('a new name takes over coverage, replays, dedupe keys, dead letters and the consent, and frees the old one', async (t) => {
  let refusing = true;
  const taken = [];
  const api = await serve(t, ({ path, body }) => {
    if (path === '/token') return { access_token: 'token-1', refresh_token: 'refresh-1', expires_in: 3600 };
    if (path === '/logs') return { events: numbered(0, 3) };
    if (refusing && body.includes('"id":1')) return reply(400, 'no');
    taken.push(...Array.from(body.matchAll(/"id":(\d)/g), ([, id]) => Number(id)));
    return {};
  });
  const auth = {
    type: 'OAuth2',
    GrantType: 'authorization_code',
    ClientId: 'app',
    ClientSecret: 'app-secret',
    TokenEndpoint: `${api.url}/token`,
    AuthorizationEndpoint: `${api.url}/consent`,
    RedirectUri: 'https://portal.example.test/back',
  };
  const logs = poller(`${api.url}/logs`, { auth, request: SINCE_UNTIL });
  const project = new Project(t);
  const targets = [{ name: 'hook', type: 'http', properties: { url: `${api.url}/in` } }];
  const configure = (...tenants) =>
    project.configure({ devices: [ccfDevice(logs, { dedupe: '$.id' }, { tenants })], targets });
  const consent = async (name) => {
    const login = project.spawn('auth', 'login', 'pollard.yaml', name);
    const [, state] = await eventually(() => /state=([\w-]+)/.exec(login.stderr));
    login.stdin.end(`https://portal.example.test/back?code=code-1&state=${state}\n`);
    assert.equal((await login.exited).code, 0, login.stderr);
  };
  configure({ name: 'acme' });
  const run = await project.serve();
  await consent('saas@acme');
  await project.json('restart', 'saas');
  await eventually(() => taken.length === 2);
  await project.command('replay', 'pollard.yaml', '*@acme', '--from', '-3h', '--to', '-2h', '--chunk', '3600');
  const [before] = await project.json('coverage');

  configure({ name: 'apex', renamed_from: 'acme' });
  assert.deepEqual(
    (await project.json('start', 'pollard.yaml', '--plan')).map(({ action }) => action),
    ['rename'],
  );
  assert.deepEqual(namesOf(await project.json('start', 'pollard.yaml')), ['saas@apex']);
  const after = await project.json('coverage');
  assert.deepEqual(namesOf(after), ['saas@apex']);
  assert.deepEqual(
    [after[0].collected[0], after[0].collected.length, after[0].openDeadLetters],
    [before.collected[0], 2, 1],
  );
  await eventually(async () => (await project.json('status', 'saas@apex'))[0].duplicates >= 3);

  refusing = false;
  assert.equal((await project.json('dead-letters', 'resend', 'pollard.yaml'))[0].sent, 1);
  assert.deepEqual(taken, [0, 2, 1]);
  assert.deepEqual(await project.json('dead-letters', 'list', 'saas@acme', 'saas@apex'), []);

  configure({ name: 'apex' }, { name: 'acme' });
  await project.json('start', 'pollard.yaml');
  await eventually(async () =>
    (await project.json('status', 'saas@acme'))[0].lastError?.includes('no authorization yet'),
  );
  await consent('saas@acme');
  await project.json('restart', 'saas@acme');
  await eventually(() => taken.length === 6);
  await project.json('stop', 'saas@apex');
  await project.json('forget', 'saas@apex', '--yes');
  assert.deepEqual(
    [namesOf(await project.json('coverage')), await project.json('dead-letters', 'list')],
    [['saas@acme'], []],
  );
  await run.stop();
});

test('over HTTP, a device that has been given tenants stands for them, and not only for its parked past', async (t) => {
  const api = await serve(t, () => ({ events: numbered(0, 3) }));
  const logs = poller(api.url, { auth: AUTH, request: SINCE_UNTIL });
  const project = new Project(t).configure(ccfDevice(logs, { key: 'key' }));
  await project.runOnce();
  project.configure(ccfDevice(logs, {}, { id: undefined, tenants: [tenant('north')] }));
  const run = await project.serve();
  await eventually(async () => (await run.ask('GET', '/status')).body.some(({ state }) => state === 'stopped'));
  for (const route of ['/status', '/coverage']) {
    await eventually(async () => (await run.ask('GET', route)).body.length === 2);
    assert.deepEqual(namesOf((await run.ask('GET', `${route}?selector=saas`)).body), ['saas', 'saas@north']);
  }
});
