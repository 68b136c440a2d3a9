// Amazon S3, and the stores that speak its protocol.
import { z } from 'zod';
import { MEGABYTE } from '../../http/client.js';
import { SECOND } from '../../model/window.js';
import { httpUrl, optionalText } from '../../schema/fields.js';
import { compression } from '../sending/compression.js';
import { connection, transportOf } from '../sending/receiver.js';
import { size } from '../../schema/size.js';
import { defineTarget, type Connection } from '../target.js';
import { template, writeByValue, type Ingest } from '../sending/templates.js';
import { folderName } from '../file/index.js';
import { bucketArchive } from './archive.js';
import { objectsOf } from './objects.js';

/** A batch takes about three times this in memory, and an object goes in one request. */
const LARGEST = 256 * MEGABYTE;
/** However small they are, each takes memory. */
const MOST_EVENTS = 250_000;

const properties = z
  .object({
    bucket: z
      .string()
      .trim()
      .regex(/^[\w.-]{3,255}$/, 'must be the name of a bucket alone, without s3:// or a path. A path goes in prefix.'),
    prefix: z
      .string()
      .trim()
      .max(500)
      .refine((text) => !/(^|\/)\.\.?(\/|$)/.test(text), 'must not have a part that is "." or "..".')
      .pipe(template(folderName))
      .prefault('')
      .describe('What every key begins with.'),
    region: optionalText
      .refine((text) => /^[\w-]*$/.test(text ?? ''), 'must be a region such as eu-west-1.')
      .describe('By default AWS_REGION, or us-east-1.'),
    endpoint: httpUrl.optional().describe('For a store other than AWS.'),
    force_path_style: z
      .boolean()
      .optional()
      .describe('Name the bucket in the path. By default, where there is an endpoint.'),
    access_key_id: optionalText.describe("Without it, the AWS SDK's own chain: the environment, a profile, a role."),
    secret_access_key: optionalText,
    session_token: optionalText,
    compression: compression.prefault('gzip'),
    max_size: size
      .refine((bytes) => bytes <= LARGEST, 'must be at most 256MB.')
      .prefault('32MB')
      .describe('The most that an object holds, before compression.'),
    max_age: z
      .number()
      .positive()
      .max(86_400)
      .default(60)
      .describe('The most seconds that an event waits for its object to fill.'),
    ...connection.omit({ use_compression: true }).shape,
    timeout: z.number().positive().max(3600).default(120).describe('Seconds to wait for an upload.'),
  })
  .refine((given) => given.secret_access_key ?? !given.access_key_id, {
    path: ['secret_access_key'],
    error: 'is missing.',
  })
  .refine((given) => given.access_key_id ?? !given.secret_access_key, { path: ['access_key_id'], error: 'is missing.' })
  .describe('Stores NDJSON objects in a bucket, each event exactly once.');

export const s3Target = defineTarget(properties, (given) => ({
  address: ['s3', given.endpoint, given.bucket, given.prefix.text],
  batching: { events: MOST_EVENTS, bytes: given.max_size, waitMs: given.max_age * SECOND, isPinned: true },
  variantFor: (stream) => (given.prefix.fields.length > 0 ? given.prefix.render(stream) : undefined),
  open: () => connect(given),
}));

async function connect(given: z.output<typeof properties>): Promise<Connection> {
  const { region, endpoint, access_key_id: accessKeyId, secret_access_key: secretAccessKey } = given;
  const { BucketClient } = await import('./bucket.js');
  const bucket = new BucketClient({
    bucket: given.bucket,
    region,
    endpoint,
    forcePathStyle: given.force_path_style ?? endpoint !== undefined,
    credentials:
      accessKeyId && secretAccessKey ? { accessKeyId, secretAccessKey, sessionToken: given.session_token } : undefined,
    transport: transportOf({ ...given, use_compression: false }),
  });
  const folderOf = (ingest: Ingest): string =>
    [...given.prefix.render(ingest).split('/'), folderName(ingest.device!), folderName(ingest.connector!)]
      .filter(Boolean)
      .join('/');

  const put = (name: string, body: Buffer, signal: AbortSignal): Promise<void> =>
    bucket.put(name, body, name.endsWith('.gz') ? 'application/gzip' : 'application/x-ndjson', signal);

  return {
    put,
    writer(stream) {
      const { secrets, signal } = stream.http;
      secrets.add(secretAccessKey, given.session_token);
      return {
        write: (batch) =>
          writeByValue(batch, stream, folderOf, async (part, folder) => {
            const packing = { folder, maxSize: given.max_size, compression: given.compression };
            for await (const { name, body } of objectsOf(part, packing)) await put(name, body, signal);
            part.settle(part.count);
          }),
      };
    },
    async check(stream) {
      await bucket.probe(`${folderOf(stream)}/.check`, stream.http.signal);
      return `The credential may write to the bucket "${given.bucket}".`;
    },
    async archive(stream) {
      stream.http.secrets.add(secretAccessKey, given.session_token);
      return bucketArchive(bucket, folderOf(stream), stream.http.signal);
    },
    close: () => Promise.resolve(bucket.close()),
  };
}
