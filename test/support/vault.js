// A real HashiCorp Vault, in memory, for the length of a test.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { Folder } from './folder.js';
import { background, condaPrefix, freePort } from './programs.js';
import { eventually } from './project.js';

async function start(t, dir, ...flags) {
  const listen = `127.0.0.1:${await freePort()}`;
  const args = ['server', '-dev-no-store-token', '-dev-root-token-id=root', `-dev-listen-address=${listen}`, ...flags];
  const server = background(t, join(condaPrefix('vault'), 'bin', 'vault'), args, { env: { HOME: dir } });
  const [, key] = await eventually(() => /Unseal Key: (\S+)/.exec(server.log), 120);
  return { listen, key };
}

export async function vaultWithTls(t) {
  const { dir } = new Folder(t);
  const { listen } = await start(t, dir, '-dev-tls', `-dev-tls-cert-dir=${dir}`);
  return { address: `https://${listen}`, caFile: join(dir, 'vault-ca.pem') };
}

/** `call` acts as root. The policy `reader` may read what is below `secret/tenants`. */
export async function vault(t) {
  const { listen, key } = await start(t, new Folder(t).dir, '-dev');
  const address = `http://${listen}`;
  const call = async (method, path, body) => {
    const request = { method, headers: { 'x-vault-token': 'root' }, body: body && JSON.stringify(body) };
    const response = await fetch(`${address}/v1/${path}`, request);
    const text = await response.text();
    assert.ok(response.ok, text);
    return text && JSON.parse(text);
  };
  const put = (path, data) => call('POST', `secret/data/${encodeURI(path).replace('?', '%3F')}`, { data });
  await call('PUT', 'sys/policies/acl/reader', { policy: 'path "secret/data/tenants/*" { capabilities = ["read"] }' });
  await eventually(() => put('ready', { is: 'ready' }).catch(() => false));
  return {
    address,
    call,
    put,
    token: async (more) =>
      (await call('POST', 'auth/token/create', { policies: ['reader'], ...more })).auth.client_token,
    seal: () => call('PUT', 'sys/seal'),
    unseal: () => call('PUT', 'sys/unseal', { key }),
  };
}
