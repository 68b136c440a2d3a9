// A read in another thread, as the thread that heartbeats sees it.
import { MessageChannel } from 'node:worker_threads';
import type { BirpcReturn } from 'birpc';
import { tookTooLong, type Threads } from '../delivery/work/threads.js';
import type { Grant, HttpContext } from '../http/context.js';
import { HttpResponse } from '../http/response.js';
import type { Outcome, RecordContext } from '../jobs/task.js';
import { asBuffer } from '../json/byte-text.js';
import { Lines } from '../json/lines.js';
import { parseJson, printJson } from '../json/value.js';
import type { Page, Position } from '../model/page.js';
import { SECOND } from '../model/window.js';
import { connect, type Reader, type ReadTask, type Services, type TaskServices } from './protocol.js';

/** A little more than a request in flight, or a hook, gets after a stop. */
const STOP_GRACE_MS = 4 * SECOND;

export interface ThreadKind {
  threads: Threads;
  /** Names the work in a failure. */
  what: string;
  /** For how long it may keep its thread busy without a break. */
  limitMs: number;
}

export type Task = Omit<ReadTask, 'port'>;

export async function* readInThread(kind: ThreadKind, task: Task, context: HttpContext): AsyncGenerator<Page> {
  const { reader, close } = openThread(kind, task, context);
  let isOpen = true;
  let acknowledging = Promise.resolve();
  try {
    for (let page; (page = await reader.next());) {
      const { lines, position, receipt, ...rest } = page;
      // A read that has ended has handed its messages back, and knows them by its position when they come again.
      const acknowledge = async (): Promise<void> =>
        isOpen ? (acknowledging = reader.acknowledge(receipt!)) : undefined;
      const own = { events: Lines.received(lines), position: parseJson(position) as Position | null };
      yield { ...rest, ...own, ...(receipt && { acknowledge }) };
    }
  } finally {
    isOpen = false;
    await acknowledging.catch(() => {});
    await close();
  }
}

export async function runInThread(
  kind: ThreadKind,
  task: Task,
  { http, cipher, report }: Pick<RecordContext, 'http' | 'cipher' | 'report'>,
): Promise<Outcome> {
  const { reader, close } = openThread(kind, task, http, {
    report,
    encrypt: async (json) => cipher.encrypt(parseJson(json)),
    decrypt: async (encrypted) => printJson(await cipher.decrypt(encrypted)),
    encryptBytes: async (bytes) => cipher.encryptBytes(asBuffer(bytes)),
    // A small buffer lies in a pool with other plain text, all of which would be copied along.
    decryptBytes: async (encrypted) => new Uint8Array(await cipher.decryptBytes(encrypted)),
  });
  try {
    return await reader.runTask();
  } finally {
    await close();
  }
}

function openThread(
  { threads, what, limitMs }: ThreadKind,
  task: Task,
  context: HttpContext,
  forTask?: TaskServices,
): { reader: BirpcReturn<Reader, Services>; close(): Promise<void> } {
  const { port1, port2: port } = new MessageChannel();
  const issues: Promise<unknown>[] = [];
  const issue = (name: string, refreshToken?: string): ReturnType<Grant['issue']> => {
    const issued = reader.issue(name, refreshToken);
    issues.push(issued);
    return issued;
  };
  const reader = connect<Reader, Services>(port1, { ...servicesOf(context, issue), ...forTask }, (text) => text);

  const kill = new AbortController();
  const timers: NodeJS.Timeout[] = [];
  const onStop = (): void => {
    reader.stop().catch(() => {});
    // One that still waits for a thread has nothing to finish.
    const end = (): void => {
      kill.abort(context.signal.reason);
      reader.$close(context.signal.reason as Error);
    };
    timers.push(setTimeout(end, timers.length > 0 ? STOP_GRACE_MS : 0));
  };
  const watch = (): AbortSignal => {
    const overdue = setTimeout(() => kill.abort(tookTooLong(what, limitMs)), limitMs);
    const ping = (): void =>
      void reader.ping().then(
        () => overdue.refresh(),
        () => {},
      );
    timers.push(overdue, setInterval(ping, SECOND));
    return kill.signal;
  };
  context.signal.throwIfAborted();
  context.signal.addEventListener('abort', onStop);
  const moved = task.answer ? [task.answer.bytes.buffer as ArrayBuffer] : [];
  void threads
    .run('read', { ...task, port }, [port, ...moved], what, watch)
    .catch((error: unknown) => reader.$close(error as Error))
    .finally(() => {
      for (const timer of timers) clearTimeout(timer);
      port1.close();
    });

  const close = async (): Promise<void> => {
    context.signal.removeEventListener('abort', onStop);
    await Promise.allSettled(issues);
    reader.end().catch(() => {});
  };
  return { reader, close };
}

function servicesOf(
  context: HttpContext,
  issue: (name: string, refreshToken?: string) => ReturnType<Grant['issue']>,
): Services {
  const { tokens, quota, observer, secrets, signal } = context;
  return {
    async token({ name, singleUse }, refused) {
      const grant: Grant = { credential: name, name, singleUse, issue: (_, refreshToken) => issue(name, refreshToken) };
      const token = await tokens.get(grant, context, refused);
      secrets.addAcquired(token.value);
      return token;
    },
    turn: async (limits) => quota?.turn(signal, limits),
    pause: async (ms, key) => quota?.pause(ms, key),
    pausedMs: async (key) => (await quota?.pausedMs(key)) ?? 0,
    exchanged({ request, status, headers }, durationMs) {
      const response = status === undefined ? undefined : HttpResponse.of(request, Buffer.alloc(0), status, headers);
      observer?.exchanged?.({ request, response, durationMs });
    },
    throttled: (ms) => observer?.throttled?.(ms),
    warned: (text) => observer?.warned?.(text),
  };
}
