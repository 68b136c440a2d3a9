// What a credential store on the network has to offer. Caching, and what happens when it fails, are written once.
import { resolve } from 'node:path';
import { z } from 'zod';
import { MEGABYTE, type Transport } from '../../http/client.js';
import type { HttpContext } from '../../http/context.js';
import { certificatesOf, tlsBlock, withPemFiles } from '../../http/tls.js';
import { UserError } from '../../model/failure.js';
import { SECOND } from '../../model/window.js';
import { isHttpUrl } from '../../schema/fields.js';
import { parse } from '../../schema/parse.js';
import { Scope } from '../../schema/scope.js';
import { readText } from '../../schema/text-file.js';

export const TRANSPORT: Transport = { timeoutMs: 10 * SECOND, maxBytes: 2 * MEGABYTE, insecure: false };

export const cacheTtl = z.number().min(1).default(300).describe('Seconds until a value is read again.');

/** A secret that the store does not have, or will not give. Any other error means that the store is down. */
export class Withheld extends Error {
  constructor(
    message: string,
    readonly because: 'missing' | 'denied',
  ) {
    super(message);
  }
}

/** Resolves with a secret: its text, or its fields. */
export type ReadSecret = (name: string) => Promise<string | Record<string, unknown>>;

export interface StoreSite {
  baseDir: string;
  /** Its `secrets` takes every credential of the store's own. */
  http: HttpContext;
}

export interface StoreType<Properties> {
  /** As they are written, so any text may still be a reference to a variable. */
  properties: z.ZodType<Properties>;
  /** Gets them with their variables filled in. It uses no network before the first read, and throws if one is wrong. */
  open(properties: Properties, site: StoreSite): ReadSecret;
}

export function rootOf(url: string, property: string): string {
  if (!isHttpUrl(url)) throw new UserError(`its ${property} must be a URL that starts with https:// or http://`);
  return url.replace(/\/+$/, '');
}

/** `written` is a `tls` block, which can be checked only now that its variables are filled in. */
export function transportWith(written: unknown, { baseDir }: StoreSite): Transport {
  const scope = Scope.root();
  const tls = parse(tlsBlock, withPemFiles({ tls: written ?? {} }, baseDir, scope).tls, scope.at('tls'));
  if (scope.errorCount > 0) throw new UserError(`its ${scope.problems[0]!.message}`);
  return { ...TRANSPORT, insecure: tls?.insecure_skip_verify ?? false, certificates: certificatesOf(tls) };
}

/** A credential that is given as text, or in a file that may be replaced at any time. */
export function credentialIn(given: string | undefined, file: string | undefined, site: StoreSite): string {
  const value = (given ?? readText(resolve(site.baseDir, file!))).trim();
  if (value === '') throw new UserError(`${file ?? 'its credential'} is empty`);
  site.http.secrets.addAcquired(value);
  return value;
}

/** For a refinement: exactly one of the properties must be set. */
export function oneOf<Key extends string>(...keys: Key[]): [(given: Partial<Record<Key, unknown>>) => boolean, string] {
  return [
    (given) => keys.filter((key) => given[key] !== undefined).length === 1,
    `needs exactly one of: ${keys.join(', ')}.`,
  ];
}

/** A name stays one place in the store, whatever it holds. */
export function inPath(name: string): string {
  return name.split('/').filter(Boolean).map(encodeURIComponent).join('/');
}
