import { createCipheriv, createHash, hash } from 'node:crypto';
import type { Events } from '../model/page.js';
import { toLines } from './lines.js';
import { printJson } from './value.js';

const NO_NONCE = Buffer.alloc(12);

/** Tells whether two lists hold the same events. */
export function digestEvents(events: Events): string {
  const sha = createHash('sha1');
  for (const event of events) sha.update(event);
  return `${events.length}:${sha.digest('base64url')}`;
}

/**
 * The same, several times as fast, for every page: the events' GMAC, keyed and mixed with the hash of the first. To be
 * compared with `earlier`, it takes that one's form, since version 1 stored those of `digestEvents`.
 */
export function digestPage(events: Events, earlier?: string): string {
  if (earlier?.includes(':')) return digestEvents(events);
  const key = hash('sha256', events.at(0) ?? '', 'buffer');
  const mac = createCipheriv('aes-256-gcm', key, NO_NONCE);
  mac.setAAD(toLines(events));
  mac.final();
  return `${events.length}/${hash('sha1', Buffer.concat([key, mac.getAuthTag()]), 'base64url')}`;
}

/** A short, stable name for a value. */
export function fingerprint(value: unknown): string {
  return hash('sha256', printJson(value)).slice(0, 20);
}
