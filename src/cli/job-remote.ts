// Starts a job on another machine, for someone who has a token of its HTTP API and no access to its Temporal server.
import { headerAuth } from '../http/auth/header.js';
import { jsonOf } from '../http/auth/login.js';
import { exchange } from '../http/endpoint.js';
import { localServices } from '../http/local-services.js';
import { originOf } from '../http/request.js';
import { statusFailure } from '../http/status.js';
import { Failure, UserError } from '../model/failure.js';
import { Secrets } from '../model/secrets.js';
import { isHttpUrl } from '../schema/fields.js';

/** Resolves with the run's id. */
export async function startRemotely(key: string, url: string, token: string): Promise<string> {
  if (!isHttpUrl(url)) throw new UserError('--url must start with https:// or http://.');
  // Onify's addresses end in a version, which this API does not have.
  const base = url.replace(/(\/api\/v\d)?\/*$/i, '');
  const request = { method: 'POST', url: `${base}/my/connector/pipelines/${encodeURIComponent(key)}/run`, headers: {} };
  const auth = headerAuth('authorization', token.trim().replace(/^Bearer +/i, ''), 'Bearer');
  const context = { ...localServices(), secrets: new Secrets() };
  try {
    const response = await exchange({ origins: [originOf(url)], auth }, request, context);
    const run = response.status === 202 ? (await jsonOf(response))?.get('run')?.text : undefined;
    if (run === undefined) throw await statusFailure(response, context.secrets);
    return run;
  } catch (error) {
    throw error instanceof Failure ? new UserError(context.secrets.scrub(error.message)) : error;
  }
}
