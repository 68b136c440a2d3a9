// The strategy CUSTOM with `batchesForCustom`: the hook turns its own checkpoint into filters, and each is paged to its end.
import type { HttpContext } from '../../http/context.js';
import { isObject } from '../../json/value.js';
import type { Page } from '../../model/page.js';
import type { Batch } from './definition.js';
import { nextOf, readTable, stateOf, type TablePosition, type TableRead } from './pages.js';
import { allOf } from './spec.js';

/** `next` is the checkpoint, so that `pollard cursor --set-token` sets that. */
interface BatchPosition extends Pick<TablePosition, 'next'> {
  open?: Pick<Batch, 'filter'> & { checkpoint: TablePosition['next']; page: TablePosition | null };
}

export async function* readBatches(
  read: TableRead,
  from: BatchPosition | null,
  context: HttpContext,
): AsyncGenerator<Page> {
  const { api, table, spec } = read;
  let next = from?.next;

  async function* pagesOf(batch: NonNullable<BatchPosition['open']>): AsyncGenerator<Page> {
    const own = { api, table, spec: { ...spec, filter: allOf(spec.filter, batch.filter) } };
    for await (const page of readTable(own, batch.page, context)) {
      if (page.last) next = batch.checkpoint;
      yield {
        ...page,
        last: false,
        position: page.last ? { next } : { next, open: { ...batch, page: page.position } },
      };
    }
  }

  if (from?.open) yield* pagesOf(from.open);
  await api.checkReachable(context);
  const batches = await api.hooks.wait(
    'batchesForCustom',
    context.signal,
    table.name,
    stateOf(next),
    api.hookContext(context),
  );
  if (!Array.isArray(batches) || !batches.every(isBatch))
    throw api.hooks.failure(
      'batchesForCustom',
      'must return an array of { filter, checkpoint }. With nothing to read, return [].',
    );
  for (const { filter, checkpoint } of batches)
    yield* pagesOf({ filter, checkpoint: api.hooks.using('batchesForCustom', () => nextOf(checkpoint)), page: null });
  yield {
    events: [],
    position: { next },
    last: true,
    ending: { kind: 'caught up', text: 'every batch has been read' },
  };
}

function isBatch(value: unknown): value is Batch {
  return isObject(value) && value.checkpoint !== undefined && typeof (value.filter ?? '') === 'string';
}
