import assert from 'node:assert/strict';
import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { background } from '../support/programs.js';
import { eventually, Project } from '../support/project.js';
import { vault } from '../support/vault.js';

test('the example takes 40 tenants from a CSV file, with keys in Vault, to an index each', async (t) => {
  const folder = join(import.meta.dirname, '../../examples/tenants');
  const env = { VAULT_ADDR: (await vault(t)).address, VAULT_TOKEN: 'root' };
  const services = background(t, process.execPath, [join(folder, 'sample-services.js'), '0'], { env });
  const [url] = await eventually(() => /^http\S+(?=\n)/m.exec(services.log));
  const project = Object.assign(new Project(t), { env });
  cpSync(folder, project.dir, { recursive: true });
  await project.configure(readFileSync(project.file, 'utf8').replaceAll('http://127.0.0.1:8793', url)).runOnce();

  const rows = readFileSync(join(folder, 'customers.csv'), 'utf8').trim().split('\n').slice(1);
  const expected = rows.map((row) => `logs_${row.split(',', 2).join(' ')}`);
  const indexed = () =>
    new Set(
      Array.from(
        services.log.matchAll(/^(logs_\S+) .*"account":"(\d+)"/gm),
        ([, index, account]) => `${index} ${account}`,
      ),
    );
  await eventually(() => indexed().size >= 40);
  assert.deepEqual([...indexed()].sort(), expected);
});
