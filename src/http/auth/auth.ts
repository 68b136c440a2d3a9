import type { HttpContext } from '../context.js';
import type { HttpRequest } from '../request.js';

export interface Token {
  value: string;
  /** Counts the tokens of one credential, so that a worker can name the one that was refused. */
  version: number;
  expiresAt: number | null;
  /** When to replace it, a little before it expires. */
  renewAt: number | null;
  /** Kept by the token source alone. */
  refreshToken?: string;
}

/** What a token endpoint gave. */
export interface Issued {
  value: string;
  lifetimeMs?: number;
  refreshToken?: string;
}

/** How a person gives a client access in a browser. */
export interface Consent {
  redirectUri?: string;
  /** The page to open. */
  url(parameters: { redirect_uri: string; state: string; code_challenge: string }): string;
  redeem(
    parameters: { redirect_uri: string; code: string; code_verifier: string },
    context: HttpContext,
  ): Promise<Issued>;
}

/** A way to get tokens. */
export interface Grant {
  /** What makes it this credential and no other. Grants that are equal in it share one token. */
  credential: unknown;
  /** It spends a code or a refresh token, so only the keeper of its state may use it. */
  singleUse?: boolean;
  /** Its token is a login's, which servers end with 403 as well as with 401. */
  isSession?: boolean;
  consent?: Consent;
  issue(context: HttpContext, refreshToken?: string): Promise<Issued>;
}

/** Hands out one token for each credential. */
export interface TokenSource {
  /** A token that is fit for use, and newer than `refused`. */
  get(grant: Grant, context: HttpContext, refused?: Pick<Token, 'version'>): Promise<Token>;
}

/** An authenticator only decorates a request. */
export interface Auth {
  grant?: Grant;
  /** Values to keep out of messages. */
  secrets: string[];
  /** `token` is given whenever there is a grant. */
  apply(request: HttpRequest, token?: Token): HttpRequest;
}

export const NO_AUTH: Auth = { secrets: [], apply: (request) => request };
