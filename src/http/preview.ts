import { mapValues } from '../json/value.js';
import { isSecretName, mapUrlPasswords, MASK, type Secrets } from '../model/secrets.js';
import type { Auth } from './auth/auth.js';
import { originOf, type HttpRequest } from './request.js';

/** What a signer adds beside the signature. */
const OPEN_HEADER = /^(date|content-|x-log-)/;
const SCHEME = /^[A-Za-z][\w-]{0,19} (?=\S)/;

/** The request as it would be sent, with a mask in place of its token. */
export function withCredentials(request: HttpRequest, auth: Auth): HttpRequest {
  const signed = auth.apply(request, { value: MASK, version: 0, expiresAt: null, renewAt: null });
  const mask = (value: string, name: string): string =>
    value === request.headers[name] || OPEN_HEADER.test(name) ? value : maskHeader(value);
  return { ...signed, headers: mapValues(signed.headers, mask) };
}

/** The request as it may be shown. */
export function masked({ method, url, headers, body }: HttpRequest, secrets: Secrets): HttpRequest {
  const origin = url.startsWith(originOf(url)) ? originOf(url) : '';
  return {
    method,
    url: origin + secrets.scrub(mapUrlPasswords(url, () => MASK).slice(origin.length)),
    headers: mapValues(headers, (value, name) => secrets.scrub(isSecretName(name) ? maskHeader(value) : value)),
    body: body === undefined ? undefined : secrets.scrub(body),
  };
}

function maskHeader(value: string): string {
  return `${SCHEME.exec(value)?.[0] ?? ''}${MASK}`;
}

export function describeInFull({ method, url, headers, body }: HttpRequest): string {
  const head = [`${method} ${url}`, ...Object.entries(headers).map(([name, value]) => `${name}: ${value}`)];
  return [...head, ...(body === undefined ? [] : ['', body])].join('\n');
}
