import { z } from 'zod';
import { NO_AUTH, type Auth } from '../../http/auth/auth.js';
import { basicAuth, headerAuth } from '../../http/auth/header.js';
import { headerValue, httpUrl, optionalText } from '../../schema/fields.js';
import { connection, Failover, transportOf } from '../sending/receiver.js';
import { defineTarget, writing } from '../target.js';
import { replacing, template, writeByValue } from '../sending/templates.js';
import { ElasticClient } from './client.js';
import { collectionIn } from './collection.js';
import { Indexer } from './indexer.js';

const inIndex = replacing(/[\\/*?"<>|\s,#:]|^[._+-]/g);

const node = z.object({
  endpoint: httpUrl.describe('The root URL of the cluster.'),
  username: optionalText,
  password: z.string().default(''),
  api_key: headerValue.optional().describe('An encoded API key, in place of a user.'),
});

const properties = z
  .object({
    endpoints: z.array(node).min(1).describe('After a failure, the next one is tried.'),
    index: z
      .string()
      .trim()
      .min(1)
      .max(255)
      .pipe(template((value) => inIndex(value.toLowerCase())))
      .describe('An index, an alias or a data stream.'),
    data_stream: z
      .boolean()
      .optional()
      .describe('Whether an event that lacks @timestamp gets one. By default, this is found out.'),
    write_action: z.enum(['create', 'index']).default('create').describe('A data stream takes only create.'),
    pipeline: optionalText.describe('An ingest pipeline of the cluster.'),
    batch_size: z.number().int().positive().default(10_000).describe('The most events in one request.'),
    max_payload_size_kb: z.number().positive().default(4096).describe('The largest request.'),
    version: z.string().optional().describe('Accepted, and not needed.'),
    ...connection.shape,
  })
  .describe('Indexes events in Elasticsearch or OpenSearch.');

export const elasticTarget = defineTarget(properties, (given) => {
  const nodes = given.endpoints.map((written) => ({
    url: written.endpoint.replace(/(\/_bulk)?\/*$/, ''),
    auth: authOf(written),
    transport: transportOf(given),
  }));
  const elastic = new ElasticClient(new Failover(nodes), given.pipeline);
  const limits = { events: given.batch_size, bytes: given.max_payload_size_kb * 1024 };
  const indexer = new Indexer(elastic, { action: given.write_action, isDataStream: given.data_stream, limits });
  return {
    address: ['elastic', nodes.map(({ url }) => url), given.index.text],
    batching: limits,
    index: { collection: (name, http) => collectionIn(elastic, `${given.index.render({})}-${name}`, http) },
    open: writing(
      (batch, stream) =>
        writeByValue(
          batch,
          stream,
          (ingest) => given.index.render(ingest),
          (part, index) => indexer.write(part, index, stream.http),
        ),
      ({ http }) => elastic.check(http),
    ),
  };
});

function authOf({ username, password, api_key }: z.output<typeof node>): Auth {
  if (api_key) return headerAuth('authorization', api_key, 'ApiKey');
  return username ? basicAuth(username, password) : NO_AUTH;
}
