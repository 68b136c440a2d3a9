// What passes between the thread that heartbeats and one that reads for it.
import type { MessagePort } from 'node:worker_threads';
import { createBirpc, type BirpcReturn } from 'birpc';
import type { CopiedValues } from '../config/stores/values.js';
import type { Grant, Issued, RateLimit, Token } from '../http/context.js';
import type { HttpRequest } from '../http/request.js';
import type { ResponseHeaders } from '../http/response.js';
import type { Outcome, RecordContext } from '../jobs/task.js';
import type { SentLines } from '../json/lines.js';
import { Failure, UserError, type FailureTraits } from '../model/failure.js';
import type { Page } from '../model/page.js';
import type { Query, Reading } from '../sources/source.js';

/** A window of a connector, a live query, or a task of a job. A live subscriber's connector is named by its path. */
export type Order =
  { connector: string; isSubscribed?: boolean; reading: Reading } | { query: Query } | { task: TaskOrder };

export interface TaskOrder extends Pick<RecordContext, 'input' | 'checkpoint'> {
  spoolFolder: string;
}

export interface Answer {
  request: HttpRequest;
  status: number;
  headers: ResponseHeaders;
  bytes: Uint8Array;
}

export interface ReadTask {
  /** The config of the device or the task as JSON, and a name for it. */
  config: string;
  revision: string;
  dataDir: string;
  /** What its references to stores on the network stand for. */
  values: CopiedValues;
  order: Order;
  /** The response that was too large to be read where it arrived. */
  answer?: Answer;
  port: MessagePort;
}

/** A position may hold numbers with more digits than a copy between threads would keep, so it travels as JSON. */
export type PackedPage = Omit<Page, 'events' | 'position' | 'acknowledge'> & {
  lines: SentLines;
  position: string;
  /** Names the page to `acknowledge`, if it wants that. */
  receipt?: number;
};

/** What a reading thread offers. */
export interface Reader {
  next(): Promise<PackedPage | undefined>;
  acknowledge(receipt: number): Promise<void>;
  runTask(): Promise<Outcome>;
  /** Issues a token of a grant that it has asked for. The grant itself cannot leave the thread. */
  issue(grant: string, refreshToken?: string): Promise<Issued>;
  ping(): void;
  stop(): void;
  end(): void;
}

/** What all the threads of a worker share, and so is kept by the first. */
export interface Services {
  token(grant: Pick<Grant, 'singleUse'> & { name: string }, refused?: Pick<Token, 'version'>): Promise<Token>;
  turn(limits?: RateLimit[]): Promise<void>;
  pause(ms: number | undefined, key?: string): Promise<void>;
  pausedMs(key: string): Promise<number>;
  exchanged(answer: Pick<Answer, 'request'> & Partial<Answer>, durationMs: number): void;
  throttled(ms: number): void;
  warned(text: string): void;
}

/** What a job's task needs besides. The keys stay on the first thread, and values travel as JSON. */
export interface TaskServices extends Pick<RecordContext, 'report'> {
  encrypt(json: string): Promise<string>;
  decrypt(encrypted: string): Promise<string>;
  encryptBytes(bytes: Uint8Array): Promise<string>;
  decryptBytes(encrypted: string): Promise<Uint8Array>;
}

interface Message {
  e?: unknown;
}

/** Errors keep their traits on the way, and pass through `scrub`. */
export function connect<Remote extends object, Local extends object>(
  port: MessagePort,
  local: Local,
  scrub: (text: string) => string,
): BirpcReturn<Remote, Local> {
  return createBirpc<Remote, Local>(local, {
    post: (message) => port.postMessage(message),
    on: (listener) => port.on('message', listener),
    timeout: -1,
    serialize(message: Message) {
      if (!message.e) return message;
      const { message: text, traits } = Failure.from(message.e);
      return { ...message, e: { text: scrub(text), traits: message.e instanceof UserError ? undefined : traits } };
    },
    deserialize(message: { e?: { text: string; traits?: FailureTraits } }) {
      const { e } = message;
      return e ? { ...message, e: e.traits ? new Failure(e.text, e.traits) : new UserError(e.text) } : message;
    },
  });
}
