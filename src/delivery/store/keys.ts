// Where dedupe keys are kept. A key is hexadecimal, and begins with a prefix that names its connector and endpoint.
import { randomBytes } from 'node:crypto';
import type { Leases } from './lease.js';

export const PREFIX_DIGITS = 12;
export const HASH_DIGITS = 28;

/** Keys of delivered events, and when the API last showed them. */
export interface SeenKeys {
  keys: string[];
  seen: number;
}

/** A renamed device takes its prefixes along, so those that a name would get may be another's by now. */
export function orRandom(prefixes: string[]): string[] {
  return [...prefixes, randomBytes(PREFIX_DIGITS / 2).toString('hex')];
}

export interface KeyStore extends Leases {
  /** The prefix of the keys of `owner`, for good: the first of `wanted` that no other owner has, or else a random one. */
  prefixFor(owner: string, wanted: string[]): Promise<string>;
  /** These three take the text with which the owners' names begin. An owner that is already there keeps its prefix. */
  prefixesOf(owners: string): Promise<string[]>;
  movePrefixes(owners: string, to: string): Promise<void>;
  dropPrefixes(owners: string): Promise<void>;
  /** When each of `keys`, which share a prefix, was last seen; absent for those that are new. */
  lastSeen(keys: string[]): Promise<Map<string, number>>;
  /**
   * Records keys together with a checkpoint. A store that cannot do both in one transaction hands `commit` the
   * seenKeys, to be kept until this resolves.
   */
  record(seenKeys: SeenKeys, commit: (owed?: SeenKeys) => void): Promise<void>;
  forget(prefix: string, seenBefore: number): Promise<void>;
  close(): Promise<void>;
}
