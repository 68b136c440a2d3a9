// Where a worker reads. Small pages are read on the thread that heartbeats. A page that is large or proves slow moves to
// another thread. The operator's own code, and a job's readers and transforms, run only there.
import { availableParallelism } from 'node:os';
import type { Device, DeviceConfig } from '../config/device.js';
import type { TaskConfig } from '../config/job-tasks.js';
import { quotasIn, underQuota } from '../config/quota.js';
import { Threads } from '../delivery/work/threads.js';
import { MEGABYTE } from '../http/client.js';
import type { HttpContext } from '../http/context.js';
import { PageTooLarge, type LargePages } from '../http/response.js';
import type { Outcome, RecordContext } from '../jobs/task.js';
import { isTooSlow } from '../json/time-limit.js';
import { printJson } from '../json/value.js';
import { Failure } from '../model/failure.js';
import type { Page } from '../model/page.js';
import { HOUR, SECOND } from '../model/window.js';
import type { Connector, Query, Reading, Rows, Source } from '../sources/source.js';
import { MemoryBudget } from './memory.js';
import type { Answer, ReadTask, TaskOrder } from './protocol.js';
import { readInThread, runInThread, type Task, type ThreadKind } from './remote-read.js';

/** The slowest of the decoders takes about a quarter of a second for this much. */
const INLINE_BYTES = MEGABYTE;
const budget = new MemoryBudget(64 * MEGABYTE);

const TOO_LARGE = { kind: 'response', summary: 'response too large' } as const;

const READER = new URL('reader.js', import.meta.url);
const DECODING: ThreadKind = {
  threads: new Threads(READER, Math.max(4, availableParallelism())),
  what: 'Reading one response',
  limitMs: 120 * SECOND,
};
/** Slow pages have threads of their own, so that large pages never wait behind them. */
const SLOW: ThreadKind = { ...DECODING, threads: new Threads(READER, Math.max(4, availableParallelism())) };
/** After a slow page, a connector's pages go to a thread at once for this long. */
const SLOW_FOR_MS = HOUR;
/** A task keeps its thread while it waits for its data source. */
const TASKS: ThreadKind = { threads: new Threads(READER, 32), what: 'The task', limitMs: 120 * SECOND };
/** A code connector keeps its thread while it waits for its API, so there are many. */
const HOOKS: ThreadKind = {
  threads: new Threads(READER, 32),
  what: 'A hook of the code connector',
  limitMs: 30 * SECOND,
};

type Setting = Pick<ReadTask, 'revision' | 'dataDir' | 'values'>;
type Answered = PageTooLarge['answered'];

interface Pace {
  slowUntil: number;
}

/** The same device, with reads that cannot hold up the thread that they are called on, and keep to its quota. */
export function guarded(device: Device, config: DeviceConfig, setting: Setting): Device {
  let text: string | undefined;
  const recipe = (): Omit<Task, 'order'> => ({ config: (text ??= printJson(config)), ...setting });
  const guard = (connector: Connector, isSubscribed?: boolean): Connector => {
    const { name, source } = connector;
    const taskOf = (reading: Reading): Task => ({ ...recipe(), order: { connector: name, isSubscribed, reading } });
    const pace: Pace = { slowUntil: 0 };
    const read = (reading: Reading, context: HttpContext): AsyncIterable<Page> =>
      device.runsCode
        ? readInThread(HOOKS, taskOf(reading), context)
        : readMoving(source, reading, taskOf, pace, context);
    return { ...connector, source: { read, firstRequest: source.firstRequest.bind(source) } };
  };
  const query = (asked: Query, context: HttpContext): Rows | undefined => {
    const task = (): Task => ({ ...recipe(), order: { query: asked } });
    const largePages = { inlineBytes: INLINE_BYTES, reserve: async () => {} };
    const rows = device.query!(asked, { ...context, largePages });
    if (!rows) return undefined;
    return device.runsCode
      ? rowsOf(readInThread(HOOKS, task(), context))
      : queryMoving(rows, largePages, task, context);
  };
  const subscribe = (path: string): Connector | undefined => {
    const connector = device.subscribe!(path);
    return connector && { ...guard({ ...connector, name: path }, true), name: connector.name };
  };
  const connectors = device.connectors.map((connector) => guard(connector));
  return underQuota(
    { ...device, connectors, query: device.query && query, subscribe: device.subscribe && subscribe },
    config,
    quotasIn(setting.dataDir),
  );
}

/** Runs a job's reader or transform. */
export function runGuarded(
  config: TaskConfig,
  task: TaskOrder,
  setting: Omit<Setting, 'revision'>,
  context: Pick<RecordContext, 'http' | 'cipher' | 'report'>,
): Promise<Outcome> {
  return runInThread(TASKS, { ...setting, config: printJson(config), revision: '', order: { task } }, context);
}

async function* rowsOf(pages: AsyncIterable<Page>): Rows {
  for await (const { events } of pages) yield [...events];
}

/** A query has no position to go on from, so it can move only before its first rows. */
async function* queryMoving(rows: Rows, largePages: LargePages, task: () => Task, context: HttpContext): Rows {
  let hasBegun = false;
  try {
    for await (const batch of rows) {
      if ((hasBegun ||= batch.length > 0)) largePages.inlineBytes = Infinity;
      yield batch;
    }
  } catch (error) {
    const isLarge = error instanceof PageTooLarge;
    if (!isLarge && (hasBegun || !isTooSlow(error))) throw error;
    if (hasBegun) throw new Failure('A response is too large for a live query. Ask for a shorter range.', TOO_LARGE);
    const answer = isLarge ? answerOf(error.answered) : undefined;
    yield* rowsOf(readInThread(isLarge ? DECODING : SLOW, { ...task(), answer }, context));
  }
}

/** Comes back after each page that it moves, so that a thread is never kept waiting for the API. */
async function* readMoving(
  source: Source,
  from: Reading,
  taskOf: (reading: Reading) => Task,
  pace: Pace,
  context: HttpContext,
): AsyncGenerator<Page> {
  const isSlow = (): boolean => Date.now() < pace.slowUntil;
  for (let reading = from; ;) {
    const { reserve, release } = budget.open(context.signal);
    let answered: Answered;
    let received = 0;
    const largePages = {
      inlineBytes: isSlow() ? 0 : INLINE_BYTES,
      // The small pages of slow connectors must not use up the budget.
      reserve: async (bytes: number, onWait: () => void) =>
        isSlow() && (received += bytes) <= INLINE_BYTES ? undefined : reserve(bytes, onWait),
      decoding: (latest: Answered) => void (answered = latest),
    };
    try {
      try {
        for await (const page of source.read(reading, { ...context, largePages })) {
          // It is kept only while its page is being read, since thousands of reads may be open.
          if (!page.midway) answered = undefined;
          yield page;
          reading = { ...reading, position: page.position };
        }
        return;
      } catch (error) {
        if (error instanceof PageTooLarge) answered = error.answered;
        else if (isTooSlow(error)) pace.slowUntil = Date.now() + SLOW_FOR_MS;
        else throw error;
      }
      const task = { ...taskOf(reading), answer: answerOf(answered) };
      for await (const page of readInThread(isSlow() ? SLOW : DECODING, task, context)) {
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

function answerOf(answered: Answered): Answer | undefined {
  if (!answered) return undefined;
  const { response, bytes } = answered;
  // Only a buffer that holds nothing else can be moved, and events of a small page may still lie in theirs.
  const isOwn = bytes.byteLength > INLINE_BYTES && bytes.byteLength === bytes.buffer.byteLength;
  const own = isOwn ? bytes : new Uint8Array(bytes);
  return { request: response.request, status: response.status, headers: response.headers, bytes: own };
}
