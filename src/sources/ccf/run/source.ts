import { NO_AUTH } from '../../../http/auth/auth.js';
import { withCredentials } from '../../../http/preview.js';
import type { Schedule } from '../../../model/schedule.js';
import { startOfUnit, type Window } from '../../../model/window.js';
import type { Source } from '../../source.js';
import type { Step } from '../blocks/step.js';
import { readStep, requestsOf } from './read.js';
import type { StepPosition, Visit } from './visit.js';

/** A record that has just been listed may take a moment to have its details. */
const POLLS_UNTIL_GONE = 3;

interface CcfPosition extends StepPosition {
  /** The start time with which a persistent cursor began. A later one beside the cursor could filter out late events. */
  since?: number;
}

export function ccfSource(root: Step, schedule: Schedule): Source {
  const { quota } = root.endpoint;

  function visitFor({ from, to }: Window, isRepeat = false): Visit {
    // APIs differ on whether a bound is inclusive. Where repeats are dropped, starting a unit early suits them all.
    const start = schedule.deduplicated ? startOfUnit(from, schedule.resolution, -1) : from;
    return {
      step: root,
      window: { from: start, to },
      columns: {},
      peers: 1,
      patience: isRepeat ? 1 : POLLS_UNTIL_GONE,
    };
  }

  return {
    async *read({ window, position, isRepeat }, context) {
      const { since = window.from, ...from }: CcfPosition = position ?? {};
      for await (const page of readStep(visitFor({ from: since, to: window.to }, isRepeat), from, context)) {
        const kept = schedule.persistent && page.position ? { ...page.position, since } : page.position;
        const pauseMs = (!page.midway && quota && (await context.limiter.pausedMs(quota.key))) || undefined;
        context.observer?.throttled?.(pauseMs ?? 0);
        yield { ...page, position: kept, pauseMs };
      }
    },
    firstRequest(window) {
      const { base, pager } = requestsOf(visitFor(window));
      return withCredentials(pager.request(base, undefined), root.endpoint.auth ?? NO_AUTH);
    },
  };
}
