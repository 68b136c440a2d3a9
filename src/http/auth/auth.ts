import type { Grant, Token } from '../context.js';
import type { HttpRequest } from '../request.js';

/** An authenticator only decorates a request. */
export interface Auth {
  grant?: Grant;
  /** Values to keep out of messages. */
  secrets: string[];
  /** `token` is given whenever there is a grant. */
  apply(request: HttpRequest, token?: Token): HttpRequest;
}

export const NO_AUTH: Auth = { secrets: [], apply: (request) => request };
