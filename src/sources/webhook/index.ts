// The `webhook` device: a vendor posts its events to /in/<device>.
import { z } from 'zod';
import { eventsAt } from '../../http/decoding/json.js';
import { FORM_TYPE } from '../../http/request.js';
import { withMembers } from '../../json/members.js';
import type { JsonNode } from '../../json/node.js';
import { JsonPath } from '../../json/path.js';
import { MASK } from '../../model/secrets.js';
import { headerName, optionalJsonPath, requiredText } from '../../schema/fields.js';
import { parse } from '../../schema/parse.js';
import { folded } from '../../schema/spelling.js';
import { NAMED_CREDENTIALS } from '../credentials.js';
import { linesOf, valuesIn } from '../inbound/body.js';
import { inboundConnector, inPath, maxBodySize } from '../inbound/connector.js';
import { headerOf, isSameSecret, Refusal, type Receiver, type RequestHead } from '../inbound/receiver.js';
import { settings } from '../settings.js';
import type { DeviceConnectors, DeviceInput, DeviceType } from '../source.js';
import { slackHandshake } from './handshakes.js';
import { signatureBlock, signatureCheck, signatureHeaderOf } from './signature.js';

const WHOLE_BODY = new JsonPath('$');
const NOTIFICATIONS = new JsonPath('$.value');

const secret = requiredText.optional();

const properties = z
  .object({
    signature: signatureBlock.optional(),
    token: secret.describe('The sender gives this in a header, with or without "Bearer" before it.'),
    header: headerName.default('Authorization').describe('The header that holds the token.'),
    client_state: secret.describe('Microsoft Graph gives this in each of its notifications.'),
    events: optionalJsonPath.describe('Where the events are. By default the body, its elements, or its lines.'),
    max_body_size: maxBodySize,
    retention: settings.shape.retention.describe(
      'Seconds for which the sender tries again. A longer outage is a gap. Default 1800.',
    ),
    ...settings.pick({ dedupe: true, dedupe_ttl: true, event_time: true, expect_events_within: true }).shape,
  })
  .describe('Takes the events that a vendor posts to /in/<device>.');

type Properties = z.output<typeof properties>;

export const webhook = {
  properties,
  credentials: {
    ...NAMED_CREDENTIALS,
    names: (given) => Object.keys(given).filter((key) => ['token', 'client_state'].includes(folded(key))),
  },
  compile,
} satisfies DeviceType;

function compile({ name, properties: written, secrets, scope }: DeviceInput): DeviceConnectors | undefined {
  const given = parse(properties, written, scope);
  if (!given) return undefined;
  const { signature, token, header, client_state } = given;
  if (!signature && !token && !client_state)
    return scope.at('signature').error('is missing. Give a signature or a token, so that only the sender can post.');
  secrets.add(signature?.secret, token, client_state);
  const inbound = {
    path: `/in/${inPath(name)}`,
    headers: {
      ...(token && { [header.toLowerCase()]: MASK }),
      ...(signature && { [signatureHeaderOf(signature)]: MASK }),
    },
    maxBytes: given.max_body_size,
    authenticate: async (head: RequestHead) => authenticate(given, head),
    read: (body: Buffer, head: RequestHead) => read(given, body, head),
  };
  return { connectors: [{ name: 'events', ...inboundConnector(inbound, given, scope) }], disabled: [] };
}

/** Each proof that the config names is required. */
function authenticate(given: Properties, head: RequestHead): ((body: Buffer) => void) | undefined {
  const { signature, token, header, client_state } = given;
  if (token) {
    const value = headerOf(head, header);
    if (value === undefined) throw new Refusal(401, `It lacks the header ${header}.`);
    if (!isSameSecret(bare(value), bare(token))) throw new Refusal(401, 'Its token is wrong.');
  }
  if (!signature && !client_state) return undefined;
  const checkSignature = signature && signatureCheck(signature, head);
  return (body) => {
    checkSignature?.(body);
    if (client_state && !hasClientState(body, client_state)) throw new Refusal(401, 'Its clientState is wrong.');
  };
}

function bare(token: string): string {
  return token.replace(/^Bearer +/i, '');
}

function hasClientState(body: Buffer, expected: string): boolean {
  let count = 0;
  try {
    for (const run of eventsAt([NOTIFICATIONS], valuesIn(body))) {
      if (!run.every((each) => isSameSecret(each.get('clientState')?.text ?? '', expected))) return false;
      count += run.length;
    }
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
  }
  return count > 0;
}

function read(
  { events: own, client_state }: Properties,
  body: Buffer,
  head: RequestHead,
): ReturnType<Receiver['read']> {
  const values = valuesIn(isForm(body, head) ? jsonOfForm(body) : body);
  const handshake = slackHandshake(values);
  if (handshake) return { events: [], answer: handshake };
  const path = own ?? (client_state ? NOTIFICATIONS : WHOLE_BODY);
  requirePlace(path, values);
  const events = linesOf(eventsAt([path], values));
  const hidden = (event: Buffer): Buffer =>
    event.includes('"clientState"') ? withMembers(event, [['clientState', `"${MASK}"`]]) : event;
  return { events: client_state ? events.map(hidden) : events, answer: { status: 200 } };
}

/** curl, and senders like it, call any body a form. */
function isForm(body: Buffer, head: RequestHead): boolean {
  const isDeclared = headerOf(head, 'content-type')?.toLowerCase().includes(FORM_TYPE) === true;
  return isDeclared && /^[\w%.*+-][^\s{}]*=/.test(body.toString('latin1', 0, 200));
}

/** GitHub and Slack put their JSON into the field `payload`. Any other form is one event. */
function jsonOfForm(body: Buffer): Buffer {
  const fields = new Map<string, string[]>();
  for (const [name, value] of new URLSearchParams(body.toString()))
    if (!fields.get(name)?.push(value)) fields.set(name, [value]);
  const [payload, other] = fields.size === 1 ? (fields.get('payload') ?? []) : [];
  if (payload !== undefined && other === undefined) return Buffer.from(payload);
  const entries = Array.from(fields, ([name, values]) => [name, values.length === 1 ? values[0] : values]);
  return Buffer.from(JSON.stringify(Object.fromEntries(entries)));
}

/** A list may be empty, and a filter may match nothing. A body without the list is one that is not understood. */
function requirePlace(path: JsonPath, values: JsonNode[]): void {
  if (values.some(({ type }) => type !== 'object' && type !== 'array'))
    throw new Refusal(400, 'The body is neither a JSON object nor a list.');
  if (path === WHOLE_BODY) return;
  const place = path.location ? path : new JsonPath(/^\s*\$?(\.?[^.[*\s]+)*/.exec(path.text)![0] || '$');
  if (values.some((value) => place.all(value).length === 0))
    throw new Refusal(400, `The body has nothing at ${place.text}, where the setting "events" looks.`);
}
