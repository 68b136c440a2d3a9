// The one paging loop. Every HTTP source is this loop with its own request, pager and way of reading a response.
import { Failure } from '../../model/failure.js';
import type { Page } from '../../model/page.js';
import type { HttpContext } from '../context.js';
import { FailedCheck } from '../decoding/checks.js';
import type { Content, Part } from '../decoding/parts.js';
import { send, type Endpoint } from '../endpoint.js';
import { describeRequest, type HttpRequest } from '../request.js';
import type { HttpResponse } from '../response.js';
import { askedWait } from '../status.js';
import { download, type Download } from './download.js';
import type { Pager } from './pager.js';
import type { PagingPosition } from './position.js';
import { verdictOn } from './verdict.js';

export interface Listing {
  endpoint: Endpoint;
  /** The request for the first page, before any paging. */
  base: HttpRequest;
  pager: Pager;
  /** Gets a page's response, where that takes more than sending its request. */
  send?(request: HttpRequest): Promise<HttpResponse>;
  /** The whole of a response, or its parts in turn. */
  read(response: HttpResponse): Promise<Content> | AsyncIterable<Part>;
}

export interface ListedPage extends Page {
  position: PagingPosition | null;
}

export async function* paginate(
  listing: Listing,
  from: PagingPosition | null,
  context: HttpContext,
): AsyncGenerator<ListedPage> {
  const { endpoint, base, pager } = listing;
  let isRenewed = false;
  for (let position: PagingPosition = from ?? {}; ;) {
    const request = pager.request(base, position.next);
    const response = await (listing.send?.(request) ?? send(endpoint, request, context));
    response.largePages = context.largePages;
    const { bookmark, ...before } = position;
    let page: Download | undefined;
    try {
      page = yield* download(partsOf(listing, response, isRenewed), response, bookmark, before);
    } catch (error) {
      if (!(error instanceof TokenInDoubt)) throw error;
      await context.tokens.get(endpoint.auth!.grant!, context, response.token);
      isRenewed = true;
      continue;
    }
    [position, isRenewed] = [before, false];
    if (!page) continue;
    if (response.hasInvalidText) context.observer?.warned?.(invalidText(response));

    const verdict = verdictOn(page, { base, response }, position, pager);
    const isNew = verdict.repeated === 0 || verdict.repeated < page.events.length;
    const events = page.events.slice(Math.max(verdict.repeated, page.early));
    const content = { events, badRecords: isNew ? page.badRecords : undefined };
    if (verdict.is === 'end') {
      yield { ...content, position: verdict.position, last: true, ending: verdict.ending, doubt: verdict.doubt };
      return;
    }
    // Marked as midway before a failure, so that no fetch ends here and leaves the failure untold.
    if (verdict.position)
      yield { ...content, position: verdict.position, last: false, midway: verdict.is === 'failure' };
    if (verdict.is === 'failure') throw verdict.failure;
    position = verdict.position;
  }
}

/** Some APIs refuse a token inside a 200, so a response that fails its checks is asked for once more with a new one. */
class TokenInDoubt extends Error {}

/** A 202 without events means "ask again", whatever else its body holds. */
async function* partsOf(listing: Listing, response: HttpResponse, isRenewed: boolean): AsyncGenerator<Part> {
  let mayRenew = response.token !== undefined && !isRenewed;
  let isAwaited = response.status === 202;
  try {
    const content = listing.read(response);
    const parts = content instanceof Promise ? [{ ...(await content), is: 'last' as const }] : content;
    for await (const part of parts) {
      isAwaited &&= (part.count ?? 0) + part.events.length === 0;
      mayRenew = false;
      if (!isAwaited) yield part;
    }
  } catch (error) {
    if (!isAwaited && mayRenew && error instanceof FailedCheck) throw new TokenInDoubt();
    if (!isAwaited || !(error instanceof Failure) || error.traits.kind !== 'response') throw error;
  }
  if (!isAwaited) return;
  const message = `${describeRequest(response.request)} answered HTTP 202 without events: they are not ready yet.`;
  const traits = { kind: 'status', summary: 'HTTP 202, not ready yet', status: 202, retryable: true } as const;
  throw new Failure(message, { ...traits, retryAfterMs: askedWait(response) });
}

function invalidText({ encoding }: HttpResponse): string {
  return `The API sent bytes that are not valid ${encoding}, and each became U+FFFD in its event. If its text is in another charset, name that in the setting \`charset\`.`;
}
