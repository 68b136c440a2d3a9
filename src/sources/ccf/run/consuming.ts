// An API whose reads consume keeps the cursor itself, so an answer that was lost on the way is never offered again. But
// it repeats its last answer when asked. A worker cannot know what one that died had asked for, so each read begins there.
import type { HttpContext } from '../../../http/context.js';
import { withQuery } from '../../../http/request.js';
import { digestEvents } from '../../../json/digest.js';
import { Lines } from '../../../json/lines.js';
import type { JsonObject } from '../../../json/value.js';
import { Failure } from '../../../model/failure.js';
import { pagingBlock } from '../blocks/paging.js';
import { readStep, requestsOf } from './read.js';
import type { StepPage, StepPosition, StepRun } from './step-run.js';

const NETSKOPE = /\/dataexport\/.*[?&]operation=next(&|$)/i;
const NO_PAGING = pagingBlock.parse({});
/** Any pause ends the fetch, so that the next page is not consumed before this one is durable. */
const UNTIL_DURABLE_MS = 1;

interface ConsumingPosition extends StepPosition {
  /** The digest of the last answer that held anything. */
  delivered?: string;
  /** That answer was a repetition. */
  wasResent?: boolean;
}

type ConsumedPage = StepPage & { position: ConsumingPosition | null };

/** The same step run with the request that repeats the last answer, if the API has one. */
export function resendOf(stepRun: StepRun): StepRun | undefined {
  const { request, next } = stepRun.step;
  const isNamed = Object.keys(request.resendParameters).length > 0;
  if (next.length > 0 || !(isNamed || NETSKOPE.test(requestsOf(stepRun).base.url))) return undefined;
  const changed: JsonObject = isNamed ? request.resendParameters : { operation: 'resend' };
  const resend = {
    ...request,
    apiEndpoint: withQuery({ method: 'GET', url: request.apiEndpoint, headers: {} }, changed).url,
    queryParameters: Object.fromEntries(Object.entries(request.queryParameters).filter(([name]) => !(name in changed))),
  };
  return { ...stepRun, step: { ...stepRun.step, request: resend, paging: NO_PAGING } };
}

/** With `isTrial` nothing is consumed, since nothing would be kept. */
export async function* readConsuming(
  stepRun: StepRun,
  resend: StepRun,
  { delivered, wasResent, ...from }: ConsumingPosition,
  context: HttpContext,
  isTrial = false,
): AsyncGenerator<ConsumedPage, void, void> {
  const again = await wholeAnswer(readStep(resend, {}, context)).catch((error: unknown) => {
    if (!(error instanceof Failure) || !error.traits.refused) throw error;
    // Before the first answer, there is none to repeat.
    if (delivered)
      context.observer?.warned?.(
        `The API does not repeat its last answer, so one that is lost stays lost. ${context.secrets.scrub(error.message)}`,
      );
    return undefined;
  });
  if (isTrial) {
    const ending = { kind: 'limit', text: 'its reads consume, so only its last answer was asked for again' } as const;
    return yield { events: [], ...again, position: null, last: true, ending };
  }
  const lost = again && digestOf(again);
  if (again && lost && lost !== delivered) {
    // An API that words each repetition anew would otherwise never be asked for its next page.
    const pace = wasResent ? { midway: true } : { pauseMs: UNTIL_DURABLE_MS };
    delivered = lost;
    yield {
      events: again.events,
      badRecords: again.badRecords,
      position: { ...from, delivered, wasResent: true },
      last: false,
      ...pace,
    };
  }

  for (let position = from; ;) {
    const page = await wholeAnswer(readStep(stepRun, position, context));
    position = page.position ?? {};
    delivered = digestOf(page) ?? delivered;
    yield {
      ...page,
      position: delivered ? { ...position, delivered } : page.position,
      pauseMs: page.last ? undefined : UNTIL_DURABLE_MS,
    };
    if (page.last) return;
  }
}

/** The first answer as one page, since a part of one cannot be told from another answer. */
async function wholeAnswer(pages: AsyncIterable<StepPage>): Promise<StepPage> {
  const parts: StepPage[] = [];
  for await (const page of pages) {
    parts.push(page);
    if (!page.midway) break;
  }
  return {
    ...parts.at(-1)!,
    events: Lines.concat(parts.map(({ events }) => events)),
    badRecords: parts.flatMap(({ badRecords = [] }) => badRecords),
  };
}

function digestOf({ events, badRecords = [] }: StepPage): string | undefined {
  const records = [...events, ...badRecords.map(({ json }) => Buffer.from(json))];
  return records.length > 0 ? digestEvents(records) : undefined;
}
