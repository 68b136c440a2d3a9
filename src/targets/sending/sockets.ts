// What the targets that speak over their own TCP connections share: addresses, TLS, and words for what goes wrong.
import { isIPv6 } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import { z } from 'zod';
import { tlsBlock, tlsOptions } from '../../http/tls.js';
import { codeOf, messageOf } from '../../model/failure.js';

export interface Address {
  host: string;
  port: number;
}

export const port = z.number().int().min(1).max(65_535);

export const timeout = z.number().positive().max(3600).default(30).describe('Seconds to wait for a confirmation.');

export const switchedTls = tlsBlock.safeExtend({
  status: z
    .boolean()
    .default(true)
    .meta({ aliases: ['enabled'] })
    .describe('False switches TLS off.'),
});

export function tlsOf(block: z.output<typeof switchedTls> | undefined): ConnectionOptions | undefined {
  return block?.status ? tlsOptions(block) : undefined;
}

/** Reads `host`, `host:port`, `::1` or `[::1]:port`. The text is not repeated in the error, as a URL may hold a password. */
export function addressIn(written: string): { host: string; port?: number } {
  const text = written.trim();
  if (isIPv6(text)) return { host: text };
  const [, name, literal = '', digits] = /^(?:([\p{L}\d_.-]+)|\[(.+)\])(?::(\d+))?$/u.exec(text) ?? [];
  if (name === undefined && !isIPv6(literal)) throw new Error('must be a host or host:port, with no scheme or path');
  if (digits === undefined) return { host: name ?? literal };
  if (!port.safeParse(Number(digits)).success) throw new Error('has a port that is not between 1 and 65535');
  return { host: name ?? literal, port: Number(digits) };
}

export function describeAddress({ host, port }: Address): string {
  return `${isIPv6(host) ? `[${host}]` : host}:${port}`;
}

const EXPLANATIONS: [code: RegExp, explanation: string][] = [
  [/ECONNREFUSED/, 'nothing listens there'],
  [/ENOTFOUND|EAI_AGAIN/, 'its name cannot be resolved'],
  [/ECONNRESET|EPIPE/, 'it has reset the connection. It may have restarted, or expect other TLS settings'],
  [/ALERT_.*(CERTIFICATE|UNKNOWN_CA)/, 'it wants a client certificate that it trusts. Check tls.cert and tls.key'],
  [/ALTNAME/, 'its certificate is for another name. Use that name as the address'],
  [/CERT|SIGNATURE/, 'its certificate is not trusted. Trust its issuer with tls.ca'],
  [/WRONG_VERSION_NUMBER|PACKET_LENGTH_TOO_LONG/, 'it does not speak TLS on this port'],
];

export function explainSocketError(error: unknown): string {
  const code = codeOf(error) ?? '';
  const [, explanation] = EXPLANATIONS.find(([pattern]) => pattern.test(code)) ?? [];
  return explanation?.replace(/\. |$/, ` (${code})$&`) ?? messageOf(error).trim();
}
