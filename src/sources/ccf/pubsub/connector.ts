// The `GCP` kind: Pub/Sub subscriptions whose messages are the events.
import { z } from 'zod';
import { withValidText } from '../../../http/decoding/charset.js';
import { brokenLine } from '../../../http/decoding/json-lines.js';
import { originOf } from '../../../http/request.js';
import { fingerprint } from '../../../json/digest.js';
import { withMembers, type Member } from '../../../json/members.js';
import { JsonNode } from '../../../json/node.js';
import { JsonError } from '../../../json/scan.js';
import type { Page } from '../../../model/page.js';
import { requiredText } from '../../../schema/fields.js';
import { parse } from '../../../schema/parse.js';
import type { Scope } from '../../../schema/scope.js';
import { lookUp } from '../../../schema/spelling.js';
import { byContent } from '../../inbound/connector.js';
import { endpointName, scheduled, transportOf, type Settings } from '../../settings.js';
import type { Connector, DeviceInput } from '../../source.js';
import { ignored } from '../blocks/fields.js';
import { drain, QUEUE_SCHEDULE, type Batch } from '../queue/drain.js';
import { addOnAttributes, membersOf } from '../queue/format.js';
import { gcpSettings, googleAuth } from './credentials.js';
import { Subscription } from './subscription.js';

const FULL_NAME = /^projects\/([^/]+)\/subscriptions\/([^/]+)$/;

export const pubSubBlock = z.object({
  request: z.object({
    projectId: requiredText.describe('The project of the subscriptions.'),
    subscriptionNames: z.array(requiredText).min(1).describe('Each by its id, or as `projects/P/subscriptions/S`.'),
  }),
  addOnAttributes,
  dataTypes: ignored,
});

/** `properties` are the connector's, with their placeholders filled. */
export function compilePubSub(
  properties: unknown,
  settings: Settings,
  device: DeviceInput,
  scope: Scope,
): Omit<Connector, 'name'> | undefined {
  const block = parse(pubSubBlock, properties, scope);
  const gcp = parse(gcpSettings, lookUp(device.properties, 'gcp') ?? {}, device.scope.at('gcp'));
  const transport = transportOf(settings);
  const auth = gcp && googleAuth(gcp, device.baseDir, transport, device.scope.at('gcp'));
  if (!block || !gcp || !auth) return undefined;
  device.secrets.add(...auth.secrets);

  const urls = block.request.subscriptionNames.map((written) => {
    const [, project = block.request.projectId, id = written] = FULL_NAME.exec(written) ?? [];
    const path = `projects/${encodeURIComponent(project)}/subscriptions/${encodeURIComponent(id)}`;
    return `${gcp.endpoint.replace(/\/+$/, '')}/v1/${path}`;
  });
  const endpoint = { origins: [originOf(gcp.endpoint)], auth, transport };
  const queues = [...new Set(urls)].map((url) => new Subscription(url, endpoint, gcp.anonymous));
  const reading = { attributes: membersOf(block.addOnAttributes), isById: settings.dedupe === undefined };
  const reader = { position: {}, pages: (batch: Batch<Subscription>) => [pageOf(batch, reading)] };
  return {
    identity: fingerprint(urls),
    endpoint: endpointName(urls[0]!, device.secrets),
    ...scheduled(QUEUE_SCHEDULE, { ...settings, dedupe: settings.dedupe ?? true }, device.scope),
    source: {
      read: ({ window }, context) => drain(queues, reader, window.to, context),
      firstRequest: () => queues[0]!.request,
    },
  };
}

function pageOf(
  { queue, messages, acknowledge }: Batch<Subscription>,
  { attributes, isById }: { attributes: Member[]; isById: boolean },
): Page {
  const contents = messages.map(({ id, body }) => {
    const { events: own, badRecords = [] } = contentOf(Buffer.from(body, 'base64'));
    const events = own.map((event) => withMembers(event, attributes));
    // An id is unique only within its topic.
    const identities = isById
      ? events.map((_, index) => Buffer.from(`${queue.url} ${id} ${index}`))
      : byContent(events);
    return { events, badRecords, identities };
  });
  return {
    events: contents.flatMap(({ events }) => events),
    badRecords: contents.flatMap(({ badRecords }) => badRecords),
    identities: contents.flatMap(({ identities }) => identities),
    position: {},
    last: false,
    midway: true,
    acknowledge: () => acknowledge(messages),
  };
}

/** One value, a list, or a value on each line. Anything else becomes a dead letter that holds all of the data. */
function contentOf(data: Buffer): Pick<Page, 'events' | 'badRecords'> {
  try {
    const values = JsonNode.parseLines(data).flatMap((value) => (value.type === 'array' ? value.children() : value));
    return withValidText({ events: values.map(({ line }) => line) });
  } catch (error) {
    if (!(error instanceof JsonError)) throw error;
    const reason = `The subscription held a message that is not valid JSON: ${error.message}.`;
    return { events: [], badRecords: [{ json: brokenLine(data, 'JSON', error.message).json, reason }] };
  }
}
