import type { KeyStore } from './keys.js';
import { LocalKeys } from './local-keys.js';
import type { LocalStore } from './local.js';

/** The PostgreSQL database at `url`, or else the data dir's own store. */
export async function openKeyStore(local: LocalStore, url?: string): Promise<KeyStore> {
  return url ? new (await import('./postgres-keys.js')).PostgresKeys(url) : new LocalKeys(local);
}
