// Where a worker reads. Small pages are read on the thread that heartbeats. A large one moves to another thread, and
// the operator's own code runs only there.
import { availableParallelism } from 'node:os';
import type { Device, DeviceConfig } from '../config/device.js';
import { underQuota } from '../config/quota.js';
import { Threads } from '../delivery/work/threads.js';
import { MEGABYTE } from '../http/client.js';
import type { HttpContext } from '../http/context.js';
import { PageTooLarge } from '../http/response.js';
import { printJson } from '../json/value.js';
import type { Page } from '../model/page.js';
import { SECOND } from '../model/window.js';
import type { Connector, Reading, Rows } from '../sources/source.js';
import { MemoryBudget } from './memory.js';
import type { Answer, ReadTask } from './protocol.js';
import { readInThread, type ThreadKind } from './remote-read.js';

/** The slowest of the decoders takes about a quarter of a second for this much. */
const INLINE_BYTES = MEGABYTE;
const budget = new MemoryBudget(64 * MEGABYTE);

const READER = new URL('reader.js', import.meta.url);
const DECODING: ThreadKind = {
  threads: new Threads(READER, Math.max(4, availableParallelism())),
  what: 'Reading one response',
  limitMs: 120 * SECOND,
};
/** A code connector keeps its thread while it waits for its API, so there are many. */
const HOOKS: ThreadKind = {
  threads: new Threads(READER, 32),
  what: 'A hook of the code connector',
  limitMs: 30 * SECOND,
};

type Setting = Pick<ReadTask, 'revision' | 'dataDir' | 'values'>;
type Recipe = () => Setting & Pick<ReadTask, 'config'>;

/** The same device, with reads that cannot hold up the thread that they are called on, and keep to its quota. */
export function guarded(device: Device, config: DeviceConfig, setting: Setting): Device {
  let text: string | undefined;
  const recipe: Recipe = () => ({ config: (text ??= printJson(config)), ...setting });
  const connectors = device.connectors.map((connector) => {
    const read = (reading: Reading, context: HttpContext): AsyncIterable<Page> =>
      device.runsCode
        ? readInThread(HOOKS, { ...recipe(), order: { connector: connector.name, reading } }, context)
        : readMoving(connector, reading, recipe, context);
    return { ...connector, source: { read, firstRequest: connector.source.firstRequest.bind(connector.source) } };
  });
  const query: Device['query'] = (asked, context) =>
    device.query?.(asked, context) && rowsOf(readInThread(HOOKS, { ...recipe(), order: { query: asked } }, context));
  return underQuota({ ...device, connectors, ...(device.runsCode && { query }) }, config, setting.dataDir);
}

async function* rowsOf(pages: AsyncIterable<Page>): Rows {
  for await (const { events } of pages) yield events;
}

/** Comes back after each large page, so that a thread is never kept waiting for the API. */
async function* readMoving(
  { name, source }: Connector,
  from: Reading,
  recipe: Recipe,
  context: HttpContext,
): AsyncGenerator<Page> {
  for (let reading = from; ;) {
    const { reserve, release } = budget.open(context.signal);
    try {
      let answer: Answer | undefined;
      try {
        for await (const page of source.read(reading, {
          ...context,
          largePages: { inlineBytes: INLINE_BYTES, reserve },
        })) {
          yield page;
          reading = { ...reading, position: page.position };
        }
        return;
      } catch (error) {
        if (!(error instanceof PageTooLarge)) throw error;
        answer = answerIn(error);
      }
      for await (const page of readInThread(
        DECODING,
        { ...recipe(), order: { connector: name, reading }, answer },
        context,
      )) {
        yield page;
        reading = { ...reading, position: page.position };
        if (page.last) return;
        if (!page.midway) break;
      }
    } finally {
      release();
    }
  }
}

function answerIn({ answered }: PageTooLarge): Answer | undefined {
  if (!answered) return undefined;
  const { response, bytes } = answered;
  // Only a buffer that holds nothing else can be moved.
  const own = bytes.byteLength === bytes.buffer.byteLength ? bytes : new Uint8Array(bytes);
  return { request: response.request, status: response.status, headers: response.headers, bytes: own };
}
