// Object stores for the s3 target: real MinIO, read back with DuckDB, and a small mock that can fail on cue.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import { Folder } from './folder.js';
import { background, condaPrefix, freePort } from './programs.js';
import { eventually } from './project.js';

export const KEYS = { access_key_id: 'pollard-test', secret_access_key: 'pollard-test-secret' };

export const linesIn = (key, body) =>
  (key.endsWith('.gz') ? gunzipSync(body) : body).toString().split('\n').slice(0, -1);

/** Serves `answer(request, body, response)` on loopback. Unlike `serve`, it keeps bodies as bytes, and keeps no calls. */
export async function serveBytes(t, answer) {
  const server = createServer(async (request, response) => {
    const body = await buffer(request).catch(() => undefined);
    if (body) await answer(request, body, response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** `fault` may be 'down', or 'lost answer' for an upload that is stored all the same. */
export async function mockBucket(t) {
  const objects = new Map();
  const bucket = {
    objects,
    uploads: 0,
    events: () => [...objects].flatMap(([key, body]) => linesIn(key, body)).map((line) => JSON.parse(line)),
  };
  const endpoint = await serveBytes(t, (request, body, response) => {
    const key = decodeURIComponent(request.url.split('?')[0]).slice('/logs/'.length);
    const refuse = (status, code) => response.writeHead(status).end(`<Error><Code>${code}</Code></Error>`);
    bucket.uploads++;
    if (bucket.fault === 'down') return refuse(503, 'SlowDown');
    if (request.headers['if-none-match'] && bucket.hasNoConditions) return refuse(501, 'NotImplemented');
    if (request.headers['if-none-match'] && objects.has(key)) return refuse(412, 'PreconditionFailed');
    objects.set(key, body);
    return bucket.fault === 'lost answer' ? response.destroy() : response.writeHead(200, { etag: '"1"' }).end();
  });
  bucket.target = (more) => ({
    name: 'archive',
    type: 's3',
    properties: { bucket: 'logs', endpoint, ...KEYS, ...more },
  });
  return bucket;
}

/** Has the bucket `logs`, which keeps versions, so that an object that was written twice shows. */
export async function minio(t) {
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
  const sdk = await import('@aws-sdk/client-s3');
  const [port, cleanups] = [await freePort(), []];
  const { dir } = new Folder({ after: (cleanup) => cleanups.push(cleanup) });
  const env = {
    HOME: dir,
    MINIO_ROOT_USER: KEYS.access_key_id,
    MINIO_ROOT_PASSWORD: KEYS.secret_access_key,
    MINIO_BROWSER: 'off',
    MINIO_UPDATE: 'off',
  };
  const program = join(condaPrefix('minio-server'), 'bin', 'minio');
  const server = background(t, program, ['server', join(dir, 'data'), '--address', `127.0.0.1:${port}`], { env });
  t.after(cleanups[0]);

  const endpoint = `http://127.0.0.1:${port}`;
  const credentials = { accessKeyId: KEYS.access_key_id, secretAccessKey: KEYS.secret_access_key };
  const client = new sdk.S3Client({ endpoint, credentials, region: 'us-east-1', forcePathStyle: true, maxAttempts: 1 });
  t.after(() => client.destroy());
  const call = (name, input) => client.send(new sdk[`${name}Command`]({ Bucket: 'logs', ...input }));
  await eventually(() => {
    if (server.exitCode !== null) throw new Error(`MinIO did not start: ${server.log}`);
    return call('CreateBucket').catch(() => false);
  });
  await call('PutBucketVersioning', { VersioningConfiguration: { Status: 'Enabled' } });

  /** Every version of every object below `prefix`. */
  async function objects(prefix, after) {
    const page = await call('ListObjectVersions', { Prefix: prefix, ...after });
    const { Versions = [], DeleteMarkers = [], NextKeyMarker: KeyMarker, NextVersionIdMarker: VersionIdMarker } = page;
    if (DeleteMarkers.length > 0) throw new Error('An object was deleted.');
    const read = async (version) => Buffer.from(await (await call('GetObject', version)).Body.transformToByteArray());
    const found = await Promise.all(
      Versions.map(async ({ Key, VersionId }) => ({ key: Key, body: await read({ Key, VersionId }) })),
    );
    return page.IsTruncated ? [...found, ...(await objects(prefix, { KeyMarker, VersionIdMarker }))] : found;
  }
  return { endpoint, call, objects, properties: { bucket: 'logs', endpoint, ...KEYS } };
}

/** The rows of a query. It reads local files, since DuckDB would have to download its S3 extension. */
export function duckDb(query) {
  const program = join(condaPrefix('duckdb-cli'), 'bin', 'duckdb');
  return JSON.parse(execFileSync(program, ['-json', '-c', `SET autoinstall_known_extensions = false; ${query}`]));
}
