import { z } from 'zod';
import { NO_AUTH, type Auth } from '../../../http/auth/auth.js';
import { basicAuth, headerAuth } from '../../../http/auth/header.js';
import { Failure } from '../../../model/failure.js';
import { headerValue, httpUrl, optionalText } from '../../../schema/fields.js';
import { sendInParts } from '../../parts.js';
import { connection, Failover, transportOf } from '../../receiver.js';
import { defineTarget, writing, type Batch } from '../../target.js';
import { blamesDocument, describeItem, ElasticClient, type BulkItem } from './client.js';
import { collectionIn } from './collection.js';

const node = z.object({
  endpoint: httpUrl.describe('The root URL of the cluster.'),
  username: optionalText,
  password: z.string().default(''),
  api_key: headerValue.optional().describe('An encoded API key, in place of a user.'),
});

const properties = z
  .object({
    endpoints: z.array(node).min(1).describe('After a failure, the next one is tried.'),
    index: z.string().trim().min(1).max(255).describe('An index, an alias or a data stream.'),
    write_action: z.enum(['create', 'index']).default('create').describe('A data stream takes only create.'),
    pipeline: optionalText.describe('An ingest pipeline of the cluster.'),
    batch_size: z.number().int().positive().default(10_000).describe('The most events in one request.'),
    max_payload_size_kb: z.number().positive().default(4096).describe('The largest request.'),
    version: z.string().optional().describe('Accepted, and not needed.'),
    ...connection.shape,
  })
  .describe('Indexes events in Elasticsearch or OpenSearch.');

/** An action line, without the name of the index. */
const ACTION_BYTES = 80;

export const elasticTarget = defineTarget(properties, (given) => {
  const { index, write_action: action } = given;
  const nodes = given.endpoints.map((written) => ({
    url: written.endpoint.replace(/(\/_bulk)?\/*$/, ''),
    auth: authOf(written),
    transport: transportOf(given),
  }));
  const elastic = new ElasticClient(new Failover(nodes), index, given.pipeline);
  const overhead = ACTION_BYTES + Buffer.byteLength(index);
  const limits = { events: given.batch_size, bytes: given.max_payload_size_kb * 1024, overhead };
  return {
    index: { collection: (name, http) => collectionIn(elastic, name, http) },
    open: writing((batch, { http }) =>
      sendInParts(batch, limits, async (events, from) => {
        const operations = events.map((source, offset) => ({ action, id: batch.idOf(from + offset), source }));
        const answer = await elastic.bulk(operations, http);
        if (!Array.isArray(answer)) return answer;
        for (const [offset, item] of answer.entries()) settleItem(batch, from + offset, item);
        return undefined;
      }),
    ),
  };
});

function authOf({ username, password, api_key }: z.output<typeof node>): Auth {
  if (api_key) return headerAuth('authorization', api_key, 'ApiKey');
  return username ? basicAuth(username, password) : NO_AUTH;
}

function settleItem(batch: Batch, index: number, item: BulkItem): void {
  const { status } = item;
  // A conflict means that an earlier try got this very event in.
  if (status < 300 || status === 409) return;
  if (blamesDocument(item)) return batch.reject(index, describeItem(item));
  batch.settle(index);
  const traits = { kind: 'target', summary: `status ${status}`, retryable: status === 429 || status >= 500 } as const;
  throw new Failure(`_bulk answered a document with ${describeItem(item)}`, traits);
}
