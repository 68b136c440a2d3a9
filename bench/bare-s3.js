// The baseline for s3.js, without Pollard: gathers 32 MB of pages unread, compresses them and stores them.
import { once } from 'node:events';
import { get } from 'node:http';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { PutObjectCommand, S3Client } from '@aws-sdk/client-s3';

const [url, pages, endpoint, prefix] = process.argv.slice(2);
const client = new S3Client({ endpoint, region: 'us-east-1', forcePathStyle: true });

let [held, size] = [[], 0];
for (let cursor = 0; cursor < Number(pages); cursor++) {
  const [response] = await once(get(`${url}?cursor=${cursor}`), 'response');
  for await (const chunk of response) size += held[held.push(chunk) - 1].length;
  if (size < 32 * 1024 * 1024 && cursor < Number(pages) - 1) continue;
  const body = await promisify(gzip)(Buffer.concat(held));
  await client.send(new PutObjectCommand({ Bucket: 'logs', Key: `${prefix}${cursor}.gz`, Body: body }));
  [held, size] = [[], 0];
}
client.destroy();
