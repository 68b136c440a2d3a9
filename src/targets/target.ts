import type { z } from 'zod';
import type { HttpContext } from '../http/context.js';
import { withPemFiles } from '../http/tls.js';
import { fingerprint } from '../json/digest.js';
import { parse } from '../schema/parse.js';
import type { Scope } from '../schema/scope.js';
import type { Archive } from './archive.js';
import type { DocumentIndex } from './document-index.js';

export interface Batch {
  readonly count: number;
  /** All of its events with their line feeds, in a few pieces. It copies nothing. */
  lines(): Buffer[];
  /** One JSON value on one line. */
  eventOf(index: number): Buffer;
  sizeOf(index: number): number;
  /** A name for an event that is the same when it is sent again, and that an identical event does not share. */
  idOf(index: number): string;
  /** Names an event by where it is in the log, and by the reader. It is quicker to make than an id. */
  placeOf(index: number): string;
  /** The table that a data collection rule made an event for. */
  tableOf(index: number): string | undefined;
  /** When an event happened, in epoch milliseconds. It is read from the event when asked for, so ask part by part. */
  timeOf(index: number): number;
  /** The first `count` events are durable or rejected, so a failure further on need not bring them again. */
  settle(count: number): void;
  /** The target will never take this event. It becomes a dead letter. */
  reject(index: number, reason: string): void;
  /** The target has thrown away this many events of a request that it took, and does not say which. */
  discard(count: number, reason: string): void;
  /** Some of its events, in their order, as a batch of their own. */
  part(indexes: number[]): Batch;
  /** There is no need to find out whether the target takes anything at all: it has, or a person has said so. */
  readonly isTrusted: boolean;
}

/** Whose events a writer will get, and what it may use to deliver them. */
export interface Stream {
  device: string;
  tenant?: string;
  labels?: Record<string, string>;
  connector: string;
  /** The connector's stream in Sentinel, as its file names it. */
  streamName?: string;
  http: HttpContext;
}

/** What a writer keeps with its reader's position. */
export interface Notes {
  saved(): Partial<Record<string, unknown>>;
  /** Records one at once. Throws if another process has taken the reader over. */
  save(name: string, value: unknown): Promise<void>;
  /** It is recorded together with the events that have been settled. */
  stage(name: string, value: unknown): void;
}

/** Takes some batches of one stream, one at a time. */
export interface Writer {
  /** Resolves once the events are durable. If it throws, those that are not settled come again. */
  write(batch: Batch): Promise<void>;
  close?(): Promise<void>;
}

/** A target that is open. A worker opens it once, for all of its connectors, and closes it when idle or at shutdown. */
export interface Connection {
  writer(stream: Stream, notes: Notes): Writer | Promise<Writer>;
  /** Tries the address and the credential, and writes no event. Resolves with what it has found out, if anything. */
  check?(stream: Stream): Promise<string | undefined>;
  /** Of an object store: stores an object, unless it has one of that name. */
  put?(name: string, body: Buffer, signal: AbortSignal): Promise<void>;
  /** Of a target that keeps files: the way back to a stream's events. */
  archive?(stream: Stream): Promise<Archive | undefined>;
  close?(): Promise<void>;
}

export interface Target {
  name: string;
  /** Targets that are equal in it share one connection. */
  id: string;
  open(): Connection | Promise<Connection>;
  /** Names the place that it writes to. A target that is renamed is known by it, and keeps its place in the log. */
  destination: string;
  batching?: Partial<Batching>;
  /** It gets events that have skipped the data collection rule: by its nature, or because its entry says `raw`. */
  isRaw?: boolean;
  /** Where the address or the credential depends on whose events it gets: streams that share them have the same text. */
  variantFor?(stream: Stream): string | undefined;
  /** Why it can never take the events of such a connector, if it cannot. */
  validateConnector?(connector: Pick<Stream, 'streamName'>): string | undefined;
  /** For jobs, if it can also update and delete what it holds. */
  index?: DocumentIndex;
}

/** A batch is as many of the log's records as fit these limits, and at least one. */
export interface Batching {
  events: number;
  bytes: number;
  /** How long a batch may wait to fill. */
  waitMs: number;
  /** A batch that was begun must come again with the same records, and no more. */
  isPinned: boolean;
}

export interface TargetSite {
  name: string;
  /** What relative paths start from. */
  baseDir: string;
  dataDir: string;
}

export interface TargetType {
  properties: z.ZodType;
  compile(properties: unknown, site: TargetSite, scope: Scope): Target | undefined;
}

/** `address` is its type, and the properties that say where it writes. */
type TargetDefinition = Omit<Target, 'name' | 'id' | 'destination'> & { address: unknown[] };

export function defineTarget<Schema extends z.ZodType>(
  properties: Schema,
  create: (properties: z.output<Schema>, site: TargetSite, scope: Scope) => TargetDefinition,
): TargetType {
  return {
    properties,
    compile(given, site, scope) {
      const written = withPemFiles(given, site.baseDir, scope);
      const parsed = parse(properties, written ?? {}, scope);
      if (parsed === undefined) return undefined;
      const { address, ...target } = create(parsed, site, scope);
      const id = fingerprint([properties.description, written, site]);
      return { name: site.name, id, destination: fingerprint(address), ...target };
    },
  };
}

/** `open` for a target that keeps no connection of its own. */
export function writing(
  write: (batch: Batch, stream: Stream) => Promise<void>,
  check?: Connection['check'],
): Target['open'] {
  return () => ({ writer: (stream) => ({ write: (batch) => write(batch, stream) }), check });
}
