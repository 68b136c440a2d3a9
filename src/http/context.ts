import type { Secrets } from '../model/secrets.js';
import type { TokenSource } from './auth/auth.js';
import type { HttpRequest } from './request.js';
import type { HttpResponse } from './response.js';

/** One request and its answer. Both may hold secrets. */
export interface Exchange {
  request: HttpRequest;
  /** Absent when none arrived. */
  response?: HttpResponse;
  durationMs: number;
}

/** Watches the engine at work, for metrics and for showing a poll. */
export interface Observer {
  exchanged?(exchange: Exchange): void;
  /** A rate limit has held it back for this long. */
  throttled?(ms: number): void;
  /** Something that an operator should know, though the read goes on. The text holds no secret. */
  warned?(text: string): void;
}

/** What requests need from whoever runs them: an activity, or a command that runs without Temporal. */
export interface HttpContext {
  tokens: TokenSource;
  secrets: Secrets;
  /** Asks for a stop: waits end at once, and a request in flight gets a moment to finish. */
  signal: AbortSignal;
  observer?: Observer;
}
