// One poller of a connector file becomes a connector: a schedule, and a source that reads a window.
import type { z } from 'zod';
import { fingerprint } from '../../json/digest.js';
import { isObject, printJson, withSortedKeys, type JsonObject } from '../../json/value.js';
import { DEFAULT_RETRY } from '../../model/polling/retry.js';
import { MINUTE, SECOND, startOfUnit, type Resolution } from '../../model/window.js';
import { parse } from '../../schema/parse.js';
import { Scope } from '../../schema/scope.js';
import { folded, lookUp, withoutKeys } from '../../schema/spelling.js';
import { inZone } from '../../time/zoned-format.js';
import { DEFAULT_INTERVAL_MS, endpointName, scheduled, type OwnSchedule } from '../settings.js';
import type { Connector, DeviceInput } from '../source.js';
import { compileBlobs } from './blob/connector.js';
import { authBlock, tenantOf, type AuthBlock } from './blocks/auth.js';
import { isPersistent } from './blocks/paging.js';
import { boundsOf } from './blocks/request.js';
import { compileRoot, stepBlock, stepsFrom, type Step, type StepBlock } from './blocks/step.js';
import type { Document } from './file/document.js';
import type { Overridden } from './file/overrides.js';
import { placeholderNames, type Placeholders } from './file/placeholders.js';
import { resolve } from './file/resolve.js';
import type { Kind } from './file/resources.js';
import { checkUnfilled } from './file/unfilled-placeholders.js';
import { compilePubSub } from './pubsub/connector.js';
import { compilePush } from './push/connector.js';
import { resendOf } from './run/consuming.js';
import { ccfSource, rootStepRun } from './run/source.js';
import { compileS3 } from './s3/connector.js';
import { socketBlock } from './socket/block.js';
import { socketSource } from './socket/source.js';

/** Keys that only Sentinel reads, or that have been dealt with. Their placeholders need no values. */
const NOT_POLLED = [
  'connectordefinitionname',
  'datatype',
  'dcrconfig',
  'checkconnectivityrequest',
  'isactive',
  'disabled',
];

/** Keys that do not change which events lie on which page, so that a saved page outlives an edit of them. */
const NOT_THE_LISTING =
  /^(auth|retryCount|timeoutInSeconds|rateLimit\w+|maxParallelism|maxPages|queryWindow\w+|addOnAttributes|(error|required)JsonPaths|successStatus\w+|authorization|resendParameters)$/i;

/** Headers that say whose data is asked for. */
const TENANT_HEADER = /tenant|customer|account|org|instance/i;

export interface DeviceParts {
  device: DeviceInput;
  placeholders: Placeholders;
  sharedAuth?: Document;
  /** The placeholders that hold credentials. */
  secretNames?: string[];
}

export function polledPart(properties: JsonObject): JsonObject {
  return withoutKeys(properties, NOT_POLLED);
}

type Compile = (poller: Overridden, parts: DeviceParts, properties: unknown) => Omit<Connector, 'name'> | undefined;

const COMPILERS: Record<Kind, Compile> = {
  RestApiPoller: ofRequests(stepBlock, ccfSource),
  WebSocket: ofRequests(socketBlock, socketSource),
  AmazonWebServicesS3: ofQueues(compileS3),
  GCP: ofQueues(compilePubSub),
  StorageAccountBlobContainer: ofQueues(compileBlobs),
  Push: (poller, { device, placeholders }) => compilePush(poller, device, streamOf(poller.properties, placeholders)),
};

export function compileConnector(poller: Overridden, parts: DeviceParts): Connector | undefined {
  const { kind, name, template, properties, scope } = poller;
  checkUnfilled(polledPart(properties), scope);
  const compiled = COMPILERS[kind](poller, parts, resolve(polledPart(properties), parts.placeholders, scope));
  return compiled && { name, template, streamName: streamOf(properties, parts.placeholders), ...compiled };
}

function ofQueues(compile: typeof compileS3): Compile {
  return ({ settings, scope }, { device }, properties) => compile(properties, settings, device, scope);
}

function ofRequests(schema: z.ZodType<StepBlock>, sourceOf: typeof socketSource): Compile {
  return (poller, parts, properties) =>
    compileRequests(poller, parts, parse(schema, properties, poller.scope), sourceOf);
}

function compileRequests(
  { name, properties, settings, scope }: Overridden,
  { device, placeholders, sharedAuth, secretNames = [] }: DeviceParts,
  block: StepBlock | undefined,
  sourceOf: typeof socketSource,
): ReturnType<Compile> {
  const inherited = lookUp(properties, 'auth') ? undefined : sharedAuth;
  const auth = inherited
    ? parse(authBlock, resolve(inherited.value, placeholders, inherited.scope), inherited.scope)
    : (block?.auth ?? { type: 'None' as const });
  const root =
    block && auth && compileRoot({ ...block, auth }, { device, settings, key: `${device.liveName} ${name}` }, scope);
  if (!root) return undefined;

  for (const step of stepsFrom(root)) step.timeFormat = inZone(step.timeFormat, settings.query_timezone);
  const own = scheduleOf(root, scope);
  const isStream = sourceOf === socketSource;
  const consumes =
    own.bounds !== 'none' && !!resendOf(rootStepRun(root, { ...own, deduplicated: false }, { from: 0, to: 0 }));
  const traits = { readsOnce: isStream || consumes || undefined, overlaps: isStream && own.bounds !== 'none' };
  const timing = scheduled({ ...own, ...traits }, settings, device.scope);
  // A window that was open when the default dedupe began goes on as it started.
  const startsEarly = timing.schedule.deduplicated && settings.dedupe !== undefined;
  return {
    identity: identityOf(root, auth),
    endpoint: endpointName(root.request.apiEndpoint, device.secrets),
    request: requestOf(properties, placeholders, secretNames, startsEarly),
    ...timing,
    source: sourceOf(root, timing),
    grants: stepsFrom(root).flatMap(({ endpoint }) => (endpoint.auth?.grant?.authorization ? endpoint.auth.grant : [])),
    requestsPerSecond: root.request.rateLimitQPS || undefined,
  };
}

/** The window may be sent by any step, as when the first only lists what to ask about. */
function scheduleOf(root: Step, scope: Scope): OwnSchedule {
  const { request, paging } = root;
  const timed = stepsFrom(root).filter((step) => boundsOf(step.request) !== 'none');
  const bounds =
    timed.length === 0 ? 'none' : timed.some((step) => boundsOf(step.request) === 'both') ? 'both' : 'start';
  const lengthOf = (resolution: Resolution): number => startOfUnit(0, resolution, 1);
  const resolutions = timed.map((step) => step.timeFormat.resolution).sort((a, b) => lengthOf(b) - lengthOf(a));
  if (request.initialCheckpointTimeUtc !== undefined && bounds !== 'start') {
    const advice = 'To begin earlier, use `pollard replay` or `pollard cursor --set`.';
    scope
      .at('request', 'initialCheckpointTimeUtc')
      .warn(`acts only where a start time is sent without an end time. ${advice}`);
  }
  return {
    intervalMs: DEFAULT_INTERVAL_MS,
    windowMs: Math.round(request.queryWindowInMin * MINUTE),
    delayMs: request.queryWindowDelayInMin * MINUTE,
    resolution: resolutions[0] ?? SECOND,
    bounds,
    persistent: isPersistent(paging),
    retry: { ...DEFAULT_RETRY, count: request.retryCount },
    maxPages: [paging.maxPages, request.maxPages].find((pages) => pages !== undefined && pages > 0),
    firstCursor: bounds === 'start' ? request.initialCheckpointTimeUtc : undefined,
  };
}

function identityOf({ request, paging }: Step, auth: AuthBlock): string {
  const tenantHeaders = Object.entries(request.headers).filter(([name]) => TENANT_HEADER.test(name));
  return fingerprint([request.apiEndpoint, paging.pagingType ?? 'None', tenantOf(auth), tenantHeaders]);
}

/** From the file as it is written, since an expression such as `newGuid()` gives another value each time. */
function requestOf(
  properties: JsonObject,
  placeholders: Placeholders,
  secretNames: string[],
  startsEarly: boolean,
): string {
  const listing = (value: unknown): unknown => {
    if (!isObject(value)) return value;
    const entries = Object.entries(value).filter(([key]) => !NOT_THE_LISTING.test(key.trim()));
    return Object.fromEntries(entries.map(([key, item]) => [key, listing(item)]));
  };
  const text = printJson(withSortedKeys(listing(polledPart(properties))));
  const open = placeholderNames(text).filter((name) => !secretNames.map(folded).includes(folded(name)));
  return fingerprint([text, open.map((name) => placeholders.textOf(name)), startsEarly]);
}

/** Only Sentinel needs it, so one that cannot be had is no error. */
export function streamOf(properties: object, placeholders: Placeholders): string | undefined {
  const scope = Scope.root();
  const name = resolve(lookUp(lookUp(properties, 'dcrConfig'), 'streamName'), placeholders, scope);
  return typeof name === 'string' && name.trim() !== '' && scope.errorCount === 0 ? name.trim() : undefined;
}
