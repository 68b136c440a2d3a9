// The part of the Elasticsearch and OpenSearch API that both have in common.
import type { HttpContext } from '../../http/context.js';
import { JSON_TYPE } from '../../http/request.js';
import type { HttpResponse } from '../../http/response.js';
import { statusFailure } from '../../http/status.js';
import { printJson, textOf, valueAt, type JsonObject } from '../../json/value.js';
import { Failure } from '../../model/failure.js';
import { refusalIn } from '../sending/parts.js';
import { answerIn, submit, type Failover } from '../sending/receiver.js';
import type { Refusal } from '../sending/refusal.js';

export interface BulkOperation {
  action: 'create' | 'index' | 'update';
  id: string;
  index: string;
  /** The line after the action: a document, or `{"doc":…}` for an update. */
  source: Buffer | string;
}

export interface BulkItem {
  status: number;
  /** `used` where a data stream has refused the document, set it aside, and answers 201 all the same. */
  failure_store?: string;
  error?: { type: string; reason?: string; caused_by?: { reason?: string } };
}

export class ElasticClient {
  constructor(
    private readonly nodes: Failover,
    private readonly ingestPipeline?: string,
  ) {}

  /** One `_bulk` request. Resolves with an item for each operation, or with a refusal if it was too large. */
  bulk(operations: BulkOperation[], http: HttpContext): Promise<BulkItem[] | Refusal> {
    const body = operations.map(linesOf).join('');
    const pipeline = this.ingestPipeline ? `&pipeline=${encodeURIComponent(this.ingestPipeline)}` : '';
    const headers = { 'content-type': 'application/x-ndjson' };
    return this.nodes.use(async (node) => {
      const url = `${node.url}/_bulk?filter_path=items.*.status,items.*.error,items.*.failure_store${pipeline}`;
      const response = await submit(node, { url, headers, body }, http);
      return (await refusalIn(response, false, http)) ?? itemsIn(response, operations.length);
    });
  }

  check(http: HttpContext): Promise<string> {
    return this.nodes.check(async (node) => {
      const response = await submit(node, { method: 'GET', url: `${node.url}/` }, http);
      const answer = await answerIn(response);
      const version = valueAt(answer, ['version', 'number']);
      if (response.ok && version !== undefined)
        return `The cluster, version ${textOf(version)}, accepts the credential.`;
      // An account that may only write is known, and may not ask this.
      if (response.status === 403 && valueAt(answer, ['error', 'type']) === 'security_exception')
        return 'The cluster accepts the credential.';
      if (!response.ok) throw await statusFailure(response, http.secrets);
      const message = 'The answer is not that of a cluster. Check that the endpoint is its root';
      throw new Failure(message, { kind: 'response', summary: 'not a cluster' });
    });
  }

  /** Any other call. An error status is a `Failure`. */
  request(method: string, path: string, json: JsonObject | undefined, http: HttpContext): Promise<JsonObject> {
    const content = json && { headers: { 'content-type': JSON_TYPE }, body: printJson(json) };
    return this.nodes.use(async (node) => {
      const response = await submit(node, { method, url: node.url + path, ...content }, http);
      if (!response.ok) throw await statusFailure(response, http.secrets);
      return answerIn(response);
    });
  }
}

function linesOf({ action, id, index, source }: BulkOperation): string {
  return `${JSON.stringify({ [action]: { _index: index, _id: id } })}\n${source.toString()}\n`;
}

async function itemsIn(response: HttpResponse, count: number): Promise<BulkItem[]> {
  const { items } = await answerIn(response);
  if (Array.isArray(items) && items.length === count)
    return (items as Record<string, BulkItem>[]).map((item) => Object.values(item)[0]!);
  const message = 'The answer to _bulk does not list the documents. Check that the endpoint is the root of the cluster';
  throw new Failure(message, { kind: 'response', summary: 'not a _bulk answer' });
}

export function describeItem({ status, error }: BulkItem): string {
  return [`status ${status}`, error?.type, error?.reason, error?.caused_by?.reason].filter(Boolean).join(': ');
}

/** Errors that come with status 400 although the index or the target's properties are at fault. */
const NOT_THE_DOCUMENT =
  /^status 400: (index_closed|invalid_index_name|validation)_|pipeline with id|op_type|no write index/;

/** Whether no retry, and no repair of the cluster, would get this document in. */
export function isDocumentFault(item: BulkItem): boolean {
  return item.status === 400 && !NOT_THE_DOCUMENT.test(describeItem(item));
}
