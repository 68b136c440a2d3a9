// Reads a step. The records of one that has further steps become calls, and each call is read in the same way.
import type { HttpContext } from '../../../http/context.js';
import { inParts, type Content } from '../../../http/decoding/parts.js';
import { paginate, type Listing } from '../../../http/paging/paginate.js';
import type { HttpResponse } from '../../../http/response.js';
import { withMembers, type Member } from '../../../json/members.js';
import { mapStrings, printJson } from '../../../json/value.js';
import { compilePager } from '../blocks/paging.js';
import { buildRequest, windowVariables } from '../blocks/request.js';
import { isListing, readResponse } from '../blocks/response.js';
import { fillVariables, type Variables } from '../blocks/template.js';
import { callsIn, isComplete, joined, parseCalls, type Call } from './calls.js';
import { readChildren } from './children.js';
import type { StepPage, StepPosition, StepRun } from './step-run.js';
import { paginateEvents } from './whole-answer.js';

/** A checkpoint names each finished child, so a long page of them is taken in parts. */
const CALLS_IN_A_PART = 500;

function variablesOf({ step, window, columns }: StepRun): Variables {
  return { ...step.constants, ...windowVariables(step.timeFormat, window), ...columns };
}

export function requestsOf(stepRun: StepRun): Pick<Listing, 'base' | 'pager'> {
  const { request, response, paging, timeFormat } = stepRun.step;
  const [block, variables] = [{ ...request, queryTimeFormat: timeFormat }, variablesOf(stepRun)];
  const pager = { ...compilePager(paging, block, variables), ignored: response.ignoredJsonPaths };
  return { base: buildRequest(block, { ...variables, offset: '0' }), pager };
}

export function readStep(stepRun: StepRun, from: StepPosition, context: HttpContext): AsyncGenerator<StepPage> {
  const { step } = stepRun;
  const records = (response: HttpResponse): AsyncIterable<Content> =>
    readResponse(step.response, response, step.endpoint.transport, context.secrets);
  const listing = { endpoint: step.endpoint, ...requestsOf(stepRun) };
  if (step.next.length === 0) {
    const read: Listing['read'] = (response) => inParts(records(response));
    const isReady: Listing['isReady'] = ({ document }, response) => isListing(step.response, document, response);
    return readEvents(stepRun, { ...listing, read, isReady }, from, context);
  }
  const read: Listing['read'] = (response) => inParts(callsIn(records(response), stepRun), CALLS_IN_A_PART);
  // A 202 that names the job which it has started is all that the next step needs.
  return readCalls(stepRun, { ...listing, read, isReady: ({ events }) => [...events].some(isComplete) }, from, context);
}

async function* readEvents(
  stepRun: StepRun,
  listing: Listing,
  from: StepPosition,
  context: HttpContext,
): AsyncGenerator<StepPage> {
  const attributes = attributesOf(stepRun);
  const isPlain = attributes.length === 0 && stepRun.parent === undefined;
  for await (const page of withLoneParent(stepRun, from, paginateEvents(stepRun.step, listing, from, context))) {
    const finish = (record: Buffer): Buffer =>
      withMembers(record === stepRun.parent ? record : joined(stepRun, record), attributes);
    yield isPlain ? page : { ...page, events: page.events.map(finish) };
  }
}

async function* readCalls(
  stepRun: StepRun,
  listing: Listing,
  from: StepPosition,
  context: HttpContext,
): AsyncGenerator<StepPage> {
  let { children, ...before } = from;
  for await (const page of withLoneParent(stepRun, from, paginate(listing, before, context))) {
    if (stepRun.parent && page.events.at(0) === stepRun.parent) {
      yield { ...page, events: [withMembers(stepRun.parent, attributesOf(stepRun))] };
      return;
    }
    const calls = parseCalls(page.events, stepRun);
    const most = Math.min(...stepRun.step.next.map(({ step }) => step.request.maxParallelism));
    const atOnce = Math.min(Math.max(Math.floor(most / stepRun.peers), 1), calls.length);
    const read = (call: Call, position: StepPosition): AsyncGenerator<StepPage> =>
      readStep(
        { ...call, window: stepRun.window, pollsUntilGone: stepRun.pollsUntilGone, peers: stepRun.peers * atOnce },
        position,
        context,
      );
    const { gone, hasDetails } = yield* readChildren(
      calls,
      read,
      { atOnce, pollsUntilGone: stepRun.pollsUntilGone },
      children,
      (progress) => ({
        ...before,
        children: progress,
      }),
    );
    yield { ...page, events: [], badRecords: [...(page.badRecords ?? []), ...gone], hasDetails };
    [before, children] = [page.position ?? {}, undefined];
  }
}

/** A parent is not lost because a joined step finds nothing for it: it is delivered alone. */
async function* withLoneParent(
  { step, parent }: StepRun,
  from: StepPosition,
  pages: AsyncIterable<StepPage>,
): AsyncGenerator<StepPage> {
  let isAlone = parent !== undefined && !step.isExpanded && !from.previous && !from.bookmark;
  for await (const page of pages) {
    isAlone &&= page.events.length === 0;
    yield isAlone && page.last ? { ...page, events: [parent!] } : page;
  }
}

export function attributesOf(stepRun: StepRun): Member[] {
  const variables = variablesOf(stepRun);
  return Object.entries(stepRun.step.attributes).map(([key, value]) => [
    key,
    printJson(mapStrings(value, (text) => fillVariables(text, variables))),
  ]);
}
