// Where dedupe keys are kept. A key is hexadecimal, and begins with a prefix that names its connector and endpoint.
import type { Leases } from './lease.js';

/** Keys of delivered events, and when the API last showed them. */
export interface SeenKeys {
  keys: string[];
  seen: number;
}

export interface KeyStore extends Leases {
  /** The prefix of the keys of `owner`, for good. It is `wanted`, unless another owner has that, and then `owner` itself. */
  prefixFor(owner: string, wanted: string): Promise<string>;
  /** When each of `keys` was last seen; absent for those that are new. */
  lastSeen(keys: string[]): Promise<Map<string, number>>;
  /**
   * Records keys together with a checkpoint. A store that cannot do both in one transaction hands `commit` the
   * seenKeys, to be kept until this resolves.
   */
  record(seenKeys: SeenKeys, commit: (owed?: SeenKeys) => void): Promise<void>;
  forget(prefix: string, seenBefore: number): Promise<void>;
  close(): Promise<void>;
}
