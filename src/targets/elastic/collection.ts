// A job's documents of one kind, in an index of their own.
import type { HttpContext } from '../../http/context.js';
import { mapValues } from '../../json/value.js';
import { Failure } from '../../model/failure.js';
import { isoTime } from '../../model/window.js';
import type { Collection, DocumentChange, DocumentOutcome } from '../document-index.js';
import { isDocumentFault, describeItem, type BulkItem, type BulkOperation, type ElasticClient } from './client.js';

export function collectionIn(client: ElasticClient, index: string, http: HttpContext): Collection {
  const path = `/${encodeURIComponent(index)}`;
  return {
    async prepare(fields) {
      const mappings = { properties: mapValues(fields, (type) => ({ type })) };
      try {
        await client.request('PUT', path, { mappings }, http);
      } catch (error) {
        // It exists, or this account may not make it. Any other trouble with it shows in the first write.
        if (!(error instanceof Failure) || ![400, 403].includes(error.traits.status ?? 0)) throw error;
      }
    },
    async change(changes) {
      const answer = await client.bulk(
        changes.map((change) => operationFor(change, index)),
        http,
      );
      return Array.isArray(answer) ? answer.map(outcomeOf) : answer;
    },
    async delete(query, most, spared) {
      const filter = { query_string: { query, default_operator: 'AND' } };
      const recent = spared ? [{ range: { [spared.field]: { gte: isoTime(spared.from) } } }] : [];
      // So that what was written just before is found too.
      await client.request('POST', `${path}/_refresh?ignore_unavailable=true`, undefined, http);
      const options = 'conflicts=proceed&refresh=true&ignore_unavailable=true';
      const search = { query: { bool: { filter, must_not: recent } }, max_docs: most };
      const { deleted } = await client.request('POST', `${path}/_delete_by_query?${options}`, search, http);
      return Number(deleted ?? 0);
    },
  };
}

function operationFor({ action, key: id, document }: DocumentChange, index: string): BulkOperation {
  if (action === 'replace') return { action: 'index', index, id, source: document };
  return { action: 'update', index, id, source: `{"doc":${document},"doc_as_upsert":${action === 'upsert'}}` };
}

function outcomeOf(item: BulkItem): DocumentOutcome {
  const { status } = item;
  if (status < 300) return status === 201 ? 'created' : 'updated';
  if (item.error?.type === 'document_missing_exception') return 'missing';
  if (isDocumentFault(item)) return { rejected: describeItem(item) };
  const retryable = status === 409 || status === 429 || status >= 500;
  const traits = { kind: 'target', summary: `status ${status}`, retryable } as const;
  throw new Failure(`_bulk answered an object with ${describeItem(item)}`, traits);
}
