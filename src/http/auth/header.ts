// Credentials that are only a header.
import type { Grant } from '../context.js';
import { withHeaders } from '../request.js';
import type { Auth } from './auth.js';

/** `Bearer` and `t` give `Bearer t`. A prefix that ends in `=`, such as `CWSAuth bearer=`, takes no space. */
export function prefixed(prefix: string, value: string): string {
  return prefix === '' || /[= ]$/.test(prefix) ? prefix + value : `${prefix} ${value}`;
}

export function headerAuth(name: string, secret: string, prefix = ''): Auth {
  return { secrets: [secret], apply: (request) => withHeaders(request, { [name]: prefixed(prefix, secret) }) };
}

export function basicCredentials(user: string, password: string): string {
  return Buffer.from(`${user}:${password}`).toString('base64');
}

export function basicAuth(user: string, password: string): Auth {
  const encoded = basicCredentials(user, password);
  // Some APIs take the key as the user name, with no password.
  return { ...headerAuth('authorization', encoded, 'Basic'), secrets: [encoded, password || user] };
}

/** Sends a grant's token in `Authorization`. */
export function bearerAuth(grant: Grant, secrets: (string | undefined)[], prefix = 'Bearer'): Auth {
  return {
    grant,
    secrets: secrets.filter((secret) => secret !== undefined),
    apply: (request, token) => withHeaders(request, { authorization: prefixed(prefix, token?.value ?? '') }),
  };
}
