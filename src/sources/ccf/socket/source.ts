// A poll of a WebSocket: it connects with the cursor as its start time, and listens until it has caught up.
import { withValidText } from '../../../http/decoding/charset.js';
import { checkResponse } from '../../../http/decoding/checks.js';
import { allEventsAt } from '../../../http/decoding/json.js';
import { brokenLine } from '../../../http/decoding/json-lines.js';
import { checkEmptyPage } from '../../../http/decoding/unread-records.js';
import { openSocket } from '../../../http/socket.js';
import { withMembers } from '../../../json/members.js';
import { JsonNode } from '../../../json/node.js';
import { JsonError } from '../../../json/scan.js';
import type { BadRecord, Page } from '../../../model/page.js';
import type { Secrets } from '../../../model/secrets.js';
import { MINUTE, SECOND } from '../../../model/window.js';
import { eventTimeOf } from '../../../transform/event-time.js';
import type { Connector, Source } from '../../source.js';
import { checksOf, expectedOf } from '../blocks/response.js';
import type { Step } from '../blocks/step.js';
import { attributesOf, requestsOf } from '../run/read.js';
import { ccfSource, rootStepRun } from '../run/source.js';
import type { StepRun } from '../run/step-run.js';

const QUIET_MS = 5 * SECOND;
const MAX_WAIT_MS = MINUTE;
const NEVER_QUIET =
  'the stream has not been quiet for a minute, and without the setting event_time nothing else shows that it has caught up';

export function socketSource(root: Step, { schedule, eventTime }: Pick<Connector, 'schedule' | 'eventTime'>): Source {
  const { endpoint } = root;
  const { timeoutMs } = endpoint.transport;
  return {
    async *read({ window, isAwaited }, context): AsyncGenerator<Page, void, void> {
      const stepRun = rootStepRun(root, schedule, window);
      const socket = await openSocket(endpoint, requestsOf(stepRun).base, context);
      const openedAt = Date.now();
      // Without a start time, what is sent between two connections is lost.
      const mustStay = schedule.bounds === 'none' && !isAwaited;
      const isRecent = (event: Buffer): boolean => {
        const time = eventTimeOf(event, event, eventTime) ?? 0;
        // A time in the future is a wrong clock's, and says nothing about what is still to come.
        return time >= (isAwaited ? window.to : openedAt) && time <= Date.now() + MINUTE;
      };
      try {
        // A server may take a while to find the start.
        for (let waitMs = timeoutMs; ; waitMs = Math.min(QUIET_MS, timeoutMs)) {
          const messages = await socket.next(waitMs, timeoutMs);
          const page = { ...contentOf(messages ?? [], stepRun, context.secrets), position: null };
          if (!messages) return yield caughtUp(page, 'the server closed the connection');
          if (!mustStay && messages.length === 0) return yield caughtUp(page, 'the stream fell quiet');
          if (!mustStay && page.events.length > 0 && [...page.events].every(isRecent))
            return yield caughtUp(page, 'the stream reached the present');
          if (!mustStay && !eventTime && Date.now() - openedAt > MAX_WAIT_MS) {
            if (isAwaited) return yield { ...page, last: true, doubt: { kind: 'more', text: NEVER_QUIET } };
            context.observer?.warned?.(`Events arrive, but the cursor waits: ${NEVER_QUIET}.`);
          }
          yield { ...page, last: false, midway: true };
        }
      } finally {
        socket.close();
      }
    },
    async firstRequest(window) {
      const request = await ccfSource(root, { schedule }).firstRequest(window);
      return { ...request, url: request.url.replace(/^http/i, 'ws') };
    },
  };
}

function caughtUp(page: Omit<Page, 'last'>, text: string): Page {
  return { ...page, last: true, ending: { kind: 'caught up', text } };
}

function contentOf(messages: Buffer[], stepRun: StepRun, secrets: Secrets): Pick<Page, 'events' | 'badRecords'> {
  const { response } = stepRun.step;
  const attributes = attributesOf(stepRun);
  const badRecords: BadRecord[] = [];
  const events = messages.flatMap((message) => {
    try {
      const document = JsonNode.parseLines(message, true);
      if (document.length > 0) checkResponse(document, checksOf(response), secrets);
      const lines = allEventsAt(response.eventsJsonPaths, document).map(({ line }) => line);
      if (lines.length === 0)
        checkEmptyPage(document, expectedOf(response), { request: requestsOf(stepRun).base }, secrets);
      return lines;
    } catch (error) {
      if (!(error instanceof JsonError)) throw error;
      badRecords.push(brokenLine(message, 'JSON', error.message));
      return [];
    }
  });
  const valid = withValidText({ events, badRecords });
  return attributes.length > 0
    ? { ...valid, events: valid.events.map((line) => withMembers(line, attributes)) }
    : valid;
}
