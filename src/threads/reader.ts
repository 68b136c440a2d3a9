// A thread that reads for the one that heartbeats. It compiles the device itself, and hands over one page at a time.
// Or it runs one task of a job.
import { isDeepStrictEqual } from 'node:util';
import { compileAlone, type Device, type DeviceConfig } from '../config/device.js';
import { credentialName } from '../http/auth/tokens.js';
import type { Grant, HttpContext } from '../http/context.js';
import { HttpResponse } from '../http/response.js';
import { asBuffer } from '../json/byte-text.js';
import { Lines } from '../json/lines.js';
import { parseJson, printJson } from '../json/value.js';
import type { Page } from '../model/page.js';
import { Secrets } from '../model/secrets.js';
import {
  connect,
  type Answer,
  type Order,
  type Reader,
  type ReadTask,
  type Services,
  type TaskServices,
} from './protocol.js';

/** Marks the response that came with the task. No header from the wire can have this name. */
const HANDED_OVER = ':handed-over';
const MOST_DEVICES = 50;
const devices = new Map<string, Awaited<ReturnType<typeof compileAlone>>>();

async function deviceOf({ config, revision, dataDir, values }: ReadTask): Promise<Device> {
  if (devices.size > MOST_DEVICES) devices.clear();
  const { references } = devices.get(revision) ?? {};
  if (!references || references.isStale || !isDeepStrictEqual(references.values.copy, values))
    devices.set(revision, await compileAlone(parseJson(config) as DeviceConfig, dataDir, values));
  return devices.get(revision)!.device!;
}

/** Resolves when the other side has had enough. */
export function read(task: ReadTask): Promise<void> {
  const stop = new AbortController();
  const grants = new Map<string, Grant>();
  const acknowledgements = new Map<number, Page['acknowledge']>();
  let pageCount = 0;
  let context: HttpContext | undefined;
  const scrub = (text: string): string => (context?.secrets ?? new Secrets()).scrub(text);

  async function* pagesOf(services: Services): AsyncGenerator<Page, undefined> {
    const device = await deviceOf(task);
    context = contextOf(device.secrets, services, grants, stop.signal, task.answer);
    yield* ordered(task.order, device, context);
  }

  return new Promise((resolve) => {
    const reader: Reader = {
      async runTask() {
        const { runTask } = await import('./job-task.js');
        return runTask(task, services, (secrets) => (context = contextOf(secrets, services, grants, stop.signal)));
      },
      async next() {
        const { value } = await pages.next();
        if (!value) return undefined;
        const { events, position, acknowledge, badRecords, ...rest } = value;
        const receipt = acknowledge && ++pageCount;
        if (receipt) acknowledgements.set(receipt, acknowledge);
        const scrubbed = badRecords?.map((record) => ({ ...record, reason: scrub(record.reason) }));
        return { ...rest, badRecords: scrubbed, lines: Lines.of(events), position: printJson(position), receipt };
      },
      async acknowledge(receipt) {
        await acknowledgements.get(receipt)?.();
        acknowledgements.delete(receipt);
      },
      // Never cut short, not even by a stop: the answer may hold the only copy of a rotated refresh token.
      issue: (name, refreshToken) =>
        grants.get(name)!.issue({ ...context!, signal: new AbortController().signal }, refreshToken),
      ping() {},
      stop: () => stop.abort(),
      end() {
        stop.abort();
        void pages.return(undefined).catch(() => {});
        resolve();
      },
    };
    const services = connect<Services, Reader>(task.port, reader, scrub) as unknown as Services & TaskServices;
    const pages = pagesOf(services);
  });
}

async function* ordered(order: Order, device: Device, context: HttpContext): AsyncGenerator<Page> {
  if ('query' in order) {
    for await (const events of device.query!(order.query, context)!) yield { events, position: null, last: false };
  } else if ('connector' in order) {
    const connector = order.isSubscribed
      ? device.subscribe!(order.connector)
      : device.connectors.find(({ name }) => name === order.connector);
    yield* connector!.source.read(order.reading, context);
  }
}

function contextOf(
  secrets: Secrets,
  services: Services,
  grants: Map<string, Grant>,
  signal: AbortSignal,
  answer?: Answer,
): HttpContext {
  /** Nobody waits for these, and the other side may be gone. */
  const tell = (told: unknown): void => void Promise.resolve(told).catch(() => {});
  return {
    secrets,
    signal,
    tokens: {
      get(grant, _, refused) {
        const name = credentialName(grant);
        grants.set(name, grant);
        return services.token({ name, singleUse: grant.singleUse }, refused && { version: refused.version });
      },
    },
    // The request that has been answered has had its turn.
    quota: {
      turn: async (_, limits) => (answer ? undefined : services.turn(limits)),
      pause: services.pause,
      pausedMs: services.pausedMs,
    },
    observer: {
      exchanged({ request, response, durationMs }) {
        if (!response?.header(HANDED_OVER))
          tell(services.exchanged({ request, status: response?.status, headers: response?.headers }, durationMs));
      },
      throttled: (ms) => tell(services.throttled(ms)),
      warned: (text) => tell(services.warned(text)),
    },
    alreadyAnswered(request, { charset }) {
      if (answer?.request.url !== request.url || answer.request.body !== request.body) return undefined;
      const { bytes, status, headers } = answer;
      answer = undefined;
      // Its bytes have been unpacked, which an encoding tells those who would do that again.
      const own = { ...headers, 'content-encoding': 'identity', [HANDED_OVER]: 'yes' };
      return HttpResponse.of(request, asBuffer(bytes), status, own, charset);
    },
  };
}
