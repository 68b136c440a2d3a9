// Stand-ins for the customers' API and for Splunk, on one port, which is its argument. It first gives each customer a
// key, and writes that to the Vault of VAULT_ADDR.
import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

const EVENT_EVERY_MS = 60_000;

async function newSecret(path, field) {
  const value = randomUUID();
  const response = await fetch(`${process.env.VAULT_ADDR}/v1/secret/data/${path}`, {
    method: 'POST',
    headers: { 'x-vault-token': process.env.VAULT_TOKEN },
    body: JSON.stringify({ data: { [field]: value } }),
  });
  if (!response.ok) throw new Error(`Vault answered HTTP ${response.status}: ${await response.text()}`);
  return value;
}

const splunkToken = await newSecret('splunk', 'token');
const keys = new Map();
for (const row of readFileSync(new URL('customers.csv', import.meta.url), 'utf8')
  .trim()
  .split('\n')
  .slice(1)) {
  const [name, account] = row.split(',');
  keys.set(account, await newSecret(`tenants/${name}`, 'key'));
}

function audit({ pathname, searchParams }, headers) {
  const account = pathname.split('/')[2];
  if (!keys.has(account) || headers['x-key'] !== keys.get(account)) return undefined;
  const [first, end] = ['since', 'until'].map((name) => Math.ceil(Date.parse(searchParams.get(name)) / EVENT_EVERY_MS));
  return { events: Array.from({ length: end - first }, (_, n) => ({ id: first + n, account, action: 'login' })) };
}

function collect(body, headers) {
  if (headers.authorization !== `Splunk ${splunkToken}`) return undefined;
  for (const { index, event } of body
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line)))
    console.log(`${index} ${JSON.stringify(event)}`);
  return { text: 'Success', code: 0 };
}

const server = createServer(async (request, response) => {
  const { url, method, headers } = request;
  const answer = method === 'POST' ? collect(await text(request), headers) : audit(new URL(url, 'http://api'), headers);
  response.writeHead(answer ? 200 : 401, { 'content-type': 'application/json' }).end(JSON.stringify(answer ?? {}));
});
server.listen(Number(process.argv[2] ?? 8793), '127.0.0.1', () =>
  console.log(`http://127.0.0.1:${server.address().port}`),
);
