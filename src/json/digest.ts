import { createCipheriv, createHash, hash } from 'node:crypto';
import { LineBuffer } from './lines.js';
import { printJson } from './value.js';

const NO_NONCE = Buffer.alloc(12);
const EVENTS_AT_A_TIME = 256;

const buffer = new LineBuffer();

/** Tells whether two lists hold the same events. */
export function digestEvents(events: Buffer[]): string {
  const sha = createHash('sha1');
  for (const event of events) sha.update(event);
  return `${events.length}:${sha.digest('base64url')}`;
}

/**
 * The same, several times as fast, for every page: the events' GMAC, keyed and mixed with the hash of the first. To be
 * compared with `earlier`, it takes that one's form, since version 1 stored those of `digestEvents`.
 */
export function digestPage(events: Buffer[], earlier?: string): string {
  if (earlier?.includes(':')) return digestEvents(events);
  const key = hash('sha256', events[0] ?? '', 'buffer');
  const mac = createCipheriv('aes-256-gcm', key, NO_NONCE);
  for (let at = 0; at < events.length; at += EVENTS_AT_A_TIME)
    mac.setAAD(buffer.fill(events.slice(at, at + EVENTS_AT_A_TIME)));
  mac.final();
  return `${events.length}/${hash('sha1', Buffer.concat([key, mac.getAuthTag()]), 'base64url')}`;
}

/** A short, stable name for a value. */
export function fingerprint(value: unknown): string {
  return hash('sha256', printJson(value)).slice(0, 20);
}
