// Whether paging goes on, ends or has failed. The pager proposes, and this holds that against the earlier pages and
// all that the API has said.
import { digestPage, fingerprint } from '../../json/digest.js';
import type { Doubt, Ending } from '../../model/ending.js';
import { Failure } from '../../model/failure.js';
import { counted } from '../../model/wording.js';
import { describeRequest, type HttpRequest } from '../request.js';
import { claimsIn } from './claims.js';
import type { Download } from './download.js';
import { ended, isSame, type Advance, type Fetched, type Next, type Pager } from './pager.js';
import type { PagingPosition } from './position.js';

const MOST_EMPTY_PAGES = 1000;
/** How often the same events, or the same empty page, may come in a row before that counts as the end. */
const MOST_REPEATS = 5;
const MARK_LENGTH = 12;
const MARKS_IN_TRAIL = 400;

export type Verdict = {
  /** How many of the page's first events have been delivered before. */
  repeated: number;
} & (
  | { is: 'more'; position: PagingPosition }
  | { is: 'end'; position: PagingPosition | null; ending: Ending; doubt?: Doubt }
  /** With a position, the page is delivered before the poll fails. */
  | { is: 'failure'; position?: PagingPosition; failure: Failure }
);

export function verdictOn(
  page: Download,
  { base, response }: Pick<Fetched, 'base' | 'response'>,
  before: PagingPosition,
  pager: Pager,
): Verdict {
  const { document, events, count, digest } = page;
  const { request } = response;
  const { pages = 0, isDelivered } = before;
  const isComparable = page.isFirst && !pager.mayRepeat && events.length > 0;
  const repeated = isComparable || (isDelivered && page.isFirst) ? repeatedEvents(page, before) : 0;
  const isRepeat = repeated > 0 && repeated === events.length && !isDelivered;
  if (isRepeat && pages === 1 && before.previous?.promisedMore)
    return { is: 'failure', repeated, failure: ignoredParameter(request) };
  if (isComparable && repeated === 0 && digest === before.first)
    return { is: 'failure', repeated, failure: circle(request, 'gave the first page again') };

  const stated = claimsIn(document, pager.claims);
  const claims = { ...stated, total: pager.persistent ? undefined : (stated.total ?? before.total) };
  const readBefore = before.read ?? (pages === 0 ? (pager.skipped?.(base).events ?? 0) : NaN);
  const read = readBefore + (isRepeat ? 0 : count);
  const proposed = pager.advance(before.next, { base, response, document, count, claims, read });

  const isUnmoved = count === 0 && proposed.more && (pages === 0 || isSame(proposed.next, before.next));
  const tally = {
    empty: count === 0 ? (before.empty ?? 0) + 1 : undefined,
    unmoved: isUnmoved ? (before.unmoved ?? 0) + 1 : undefined,
    repeats: isRepeat ? (before.repeats ?? 0) + 1 : undefined,
  };
  const advance = afterRepeats(proposed, before.next, tally);
  const promisedMore = advance.more && (advance.announced || count >= (pager.pageSize ?? Infinity));
  const previous =
    events.length > 0 ? { digest, count: events.length, promisedMore, head: page.head } : before.previous;

  if (!advance.more) {
    const position = pager.persistent && advance.next !== undefined ? { next: advance.next, previous } : null;
    const pagesRead = pages + (pager.skipped?.(base).pages ?? 0) + (isRepeat ? 0 : 1);
    const doubt = doubtOf(advance.ending, claims, read, pager.persistent ? Infinity : pagesRead);
    return { is: 'end', repeated, position, ending: advance.ending, doubt };
  }

  const trail = trailTo(advance.next, before);
  if (!trail) {
    const failure = circle(request, 'leads back to a page that was already read');
    return { is: 'failure', repeated, failure, position: { ...before, previous, isDelivered: true } };
  }
  const position: PagingPosition = {
    next: advance.next,
    pages: pages + 1,
    read: Number.isNaN(read) ? undefined : read,
    total: claims.total,
    previous,
    first: before.first ?? (events.length > 0 && repeated === 0 ? digest : undefined),
    ...tally,
    ...trail,
  };
  if ((tally.empty ?? 0) < MOST_EMPTY_PAGES) return { is: 'more', repeated, position };
  return { is: 'failure', repeated, position: { ...position, empty: undefined }, failure: endlessEmpties(request) };
}

/**
 * Within a window only a whole page counts. A persistent reference with no successor is asked again in the next
 * window, when its page may have grown.
 */
function repeatedEvents({ events, digest }: Download, { previous, pages, isDelivered }: PagingPosition): number {
  if (!previous) return 0;
  if (digest === previous.digest) return events.length;
  const mayHaveGrown = (pages === undefined || isDelivered) && events.length > previous.count;
  const isGrown = mayHaveGrown && digestPage(events.slice(0, previous.count), previous.digest) === previous.digest;
  return isGrown ? previous.count : 0;
}

/** A repeated page ends the paging, unless a new token or link came with it, as when an API sends keep-alive records. */
function afterRepeats(
  advance: Advance,
  current: Next | undefined,
  { repeats = 0, unmoved = 0 }: PagingPosition,
): Advance {
  if (!advance.more) return advance;
  if (unmoved >= MOST_REPEATS) return ended('empty page', `the same page was empty ${unmoved} times`, advance.next);
  const isNewReference = typeof advance.next !== 'number' && !isSame(advance.next, current);
  if (repeats === 0 || (isNewReference && repeats < MOST_REPEATS)) return advance;
  return ended('repeated page', 'the page repeated the one before it', advance.next);
}

function doubtOf(ending: Ending, claims: Fetched['claims'], read: number, pagesRead: number): Doubt | undefined {
  const { total = 0, pageCount = 0, isSurelyMore } = claims;
  if (isSurelyMore) return { kind: 'more', text: `the has-next flag is true, but ${ending.text}` };
  if (read < total)
    return { kind: 'total', text: `the API stated ${total} events and gave ${read}, and then ${ending.text}` };
  if (pagesRead >= pageCount) return undefined;
  return { kind: 'total', text: `the API stated ${pageCount} pages and gave ${pagesRead}, and then ${ending.text}` };
}

/**
 * Nothing if `next` has been met before. A circle that is longer than the trail is found by Brent's method: the
 * landmark moves on at each power of two.
 */
function trailTo(next: Next, before: PagingPosition): Pick<PagingPosition, 'trail' | 'landmark'> | undefined {
  const { pages = 0, landmark } = before;
  const trail = before.trail ?? (before.next === undefined ? '' : markOf(before.next));
  if (typeof next === 'number') return {};
  if (isSame(next, before.next)) return { trail, landmark };
  const mark = markOf(next);
  if (trail.includes(mark) || landmark === mark) return undefined;
  return {
    trail: (trail + mark).slice(-MARKS_IN_TRAIL * MARK_LENGTH),
    landmark: (pages & (pages + 1)) === 0 ? mark : landmark,
  };
}

/** The dot keeps a search from matching across two marks. */
function markOf(next: Next): string {
  return `.${fingerprint(next).slice(0, MARK_LENGTH - 1)}`;
}

function circle(request: HttpRequest, how: string): Failure {
  const message = `The pages run in a circle: ${describeRequest(request)} ${how}, so its paging would never end.`;
  return new Failure(message, { kind: 'response', summary: 'paging runs in a circle' });
}

function ignoredParameter(request: HttpRequest): Failure {
  const advice = 'Check the name and placement of the paging parameter.';
  const message = `The API is ignoring the paging parameter: ${describeRequest(request)} gave the first page again. ${advice}`;
  return new Failure(message, { kind: 'response', summary: 'paging parameter ignored' });
}

function endlessEmpties(request: HttpRequest): Failure {
  const pages = counted(MOST_EMPTY_PAGES, 'empty page');
  const message = `${describeRequest(request)} gave ${pages} in a row, and still says that there is more. The next poll goes on from there.`;
  return new Failure(message, { kind: 'response', summary: 'empty pages without end' });
}
