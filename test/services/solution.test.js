import assert from 'node:assert/strict';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { serve } from '../support/api.js';
import { Project } from '../support/project.js';
import { solutionFiles } from '../support/solutions.js';

test("the guide's commands go from a solution's folder to the rows of its table", async (t) => {
  const at = '2026-03-05T07:00:00Z';
  const api = await serve(t, ({ headers }) => ({
    events: headers['x-pin'] === 'invented' ? [{ at, who: 'root' }] : [],
  }));
  const project = new Project(t);
  for (const { path, text } of [...solutionFiles('Acme'), ...solutionFiles('Other')]) project.write(path, text);
  assert.deepEqual(
    (await project.json('catalog', '.')).map(({ verdict }) => verdict),
    ['runs', 'runs'],
  );

  const importing = project.spawn('import', 'Solutions/Acme', '--ask');
  importing.stdin.end(['no URL', api.url, 'invented', 'HIGH', ''].join('\r\n'));
  const { code, stdout, stderr } = await importing.exited;
  assert.equal(code, 0, stderr);
  assert.doesNotMatch(stdout + stderr, /invented/);
  assert.equal(statSync(join(project.dir, 'secrets/acme-pin')).mode & 0o777, 0o600);

  await project.configure(stdout).runOnce();
  assert.equal(api.calls[0].query.level, 'high');
  assert.deepEqual(
    project.events('events').map(({ TimeGenerated, User }) => [Date.parse(TimeGenerated), User]),
    [[Date.parse(at), 'ROOT']],
  );
});
