// A step is one kind of request: a poller's own, or one that is made for each record of the step before it.
import { z } from 'zod';
import { NO_AUTH } from '../../../http/auth/auth.js';
import type { Transport } from '../../../http/client.js';
import type { Endpoint } from '../../../http/endpoint.js';
import { ReportedQuota } from '../../../http/quota.js';
import { originOf } from '../../../http/request.js';
import type { JsonObject } from '../../../json/value.js';
import { messageOf } from '../../../model/failure.js';
import { SECOND } from '../../../model/window.js';
import { isHttpUrl, NOT_A_URL, optionalText, textAs } from '../../../schema/fields.js';
import { parse } from '../../../schema/parse.js';
import type { Scope } from '../../../schema/scope.js';
import { folded, lookUp, notKnown } from '../../../schema/spelling.js';
import { ISO_8601, timeFormat, type TimeFormat } from '../../../time/dotnet-format.js';
import { originsOf, transportOf, type Settings } from '../../settings.js';
import type { DeviceInput } from '../../source.js';
import { authBlock, compileAuth, type AuthBlock } from './auth.js';
import { ignored } from './fields.js';
import { checkPaging, pagingBlock, withoutTotals, type PagingBlock } from './paging.js';
import { checkVariables, requestBlock, textWithVariables, type RequestBlock } from './request.js';
import { responseBlock, type ResponseBlock } from './response.js';
import { StepQuery } from './step-query.js';
import { columnNames, type Variables } from './template.js';

const MAX_STEPS = 50;

const query = textAs((text) => {
  try {
    return new StepQuery(text);
  } catch (error) {
    throw new Error(`is KQL that cannot be run: ${messageOf(error)}`);
  }
});

export const stepBlock = z.object({
  auth: authBlock.optional(),
  request: requestBlock,
  paging: pagingBlock.prefault({}),
  response: responseBlock.prefault({}),
  addOnAttributes: z.record(z.string(), z.unknown()).default({}),
  shouldJoinNestedData: z.boolean().default(false),
  joinedDataStepName: optionalText,
  stepInfo: z
    .object({
      stepType: z.enum(['Nested']).optional(),
      nextSteps: z.array(z.object({ stepId: z.string(), stepPlaceholdersParsingKql: query.prefault('') })).default([]),
    })
    .prefault({}),
  stepCollectorConfigs: z.record(z.string(), z.unknown()).default({}),
  extra: z
    .object({
      nestedTransformName: z.enum(['/ASI/Microsoft/MvExpandTransformer']).optional(),
      transformName: optionalText,
    })
    .prefault({}),
  dataType: ignored,
});

export type StepBlock = z.output<typeof stepBlock>;

export interface Step {
  id: string;
  endpoint: Endpoint & { transport: Transport };
  request: RequestBlock;
  paging: PagingBlock;
  response: ResponseBlock;
  timeFormat: TimeFormat;
  /** The variables that are the same in every window. */
  constants: Variables;
  attributes: JsonObject;
  /** The key under which its records join those of the step before it. */
  joinAs?: string;
  /** A record that finds nothing to join with is left out. */
  isExpanded: boolean;
  next: { query: StepQuery; step: Step }[];
}

export interface StepSite {
  device: DeviceInput;
  settings: Settings;
  /** Names the connector's rate limits. A live connector and its replays have the same. */
  key: string;
}

/** What a step has from those before it. */
interface Lineage {
  parent?: Step;
  ids: string[];
  queries: StepQuery[];
  configs: Map<string, { value: unknown; scope: Scope }>;
  /** How many steps the poller has so far. */
  tally: { steps: number };
}

export function compileRoot(block: StepBlock, site: StepSite, scope: Scope): Step | undefined {
  if (!isHttpUrl(block.request.apiEndpoint)) return scope.at('request', 'apiEndpoint').error(NOT_A_URL);
  return compileStep('', block, site, scope, { ids: [], queries: [], configs: new Map(), tally: { steps: 0 } });
}

function compileStep(id: string, block: StepBlock, site: StepSite, scope: Scope, lineage: Lineage): Step {
  const { request, paging, response, auth, extra } = block;
  const { parent } = lineage;
  checkVariables(request, paging.pagingType === 'Offset', scope.at('request'));
  checkPaging(paging, request, scope.at('paging'));
  checkColumns(request, lineage.queries, scope.at('request'));
  if (extra.transformName)
    scope.at('extra', 'transformName').warn('runs only in Sentinel. Events arrive as the API sends them.');

  const step: Step = {
    id,
    endpoint: endpointOf(id, block, site, scope, parent),
    request,
    paging: site.settings.trust_totals === false ? withoutTotals(paging) : paging,
    response,
    timeFormat: request.queryTimeFormat ?? parent?.timeFormat ?? timeFormat(ISO_8601),
    constants: auth ? constantsOf(auth) : (parent?.constants ?? {}),
    attributes: { ...parent?.attributes, ...block.addOnAttributes },
    joinAs: block.shouldJoinNestedData ? (block.joinedDataStepName ?? (id || undefined)) : undefined,
    isExpanded: extra.nestedTransformName !== undefined || parent?.isExpanded === true,
    next: [],
  };
  const configs = new Map(lineage.configs);
  for (const [name, value] of Object.entries(block.stepCollectorConfigs)) {
    configs.set(folded(name), { value, scope: scope.at('stepCollectorConfigs', name) });
  }
  for (const [index, { stepId, stepPlaceholdersParsingKql }] of block.stepInfo.nextSteps.entries()) {
    const queries = [...lineage.queries, stepPlaceholdersParsingKql];
    const here = scope.at('stepInfo', 'nextSteps', index, 'stepId');
    const child = compileChild(stepId, site, here, { ...lineage, parent: step, queries, configs });
    if (child) step.next.push({ query: stepPlaceholdersParsingKql, step: child });
  }
  return step;
}

function compileChild(id: string, site: StepSite, from: Scope, lineage: Lineage): Step | undefined {
  const config = lineage.configs.get(folded(id));
  if (!config) return from.error(`is not in stepCollectorConfigs: ${notKnown(id, [...lineage.configs.keys()])}`);
  if (lineage.ids.includes(id)) return from.error(`closes a cycle of steps: ${[...lineage.ids, id].join(' → ')}.`);
  if (++lineage.tally.steps > MAX_STEPS) return from.error(`goes past the limit of ${MAX_STEPS} steps.`);
  const block = parse(stepBlock, lookUp(config.value, 'properties') ?? config.value, config.scope);
  return block && compileStep(id, block, site, config.scope, { ...lineage, ids: [...lineage.ids, id] });
}

function endpointOf(
  id: string,
  { request, paging, auth: ownAuth }: StepBlock,
  { device, settings, key }: StepSite,
  scope: Scope,
  parent?: Step,
): Step['endpoint'] {
  const transport = transportOf(settings, request.timeoutInSeconds * SECOND);
  // An origin that a record supplies is never one that the file configured.
  const urls = [request.apiEndpoint.split('$')[0]!, paging.nextPageUrl ?? ''].filter(
    (url) => isHttpUrl(url) && !/^https?:\/\/[^/]*[.-]$/.test(url),
  );
  const inherited = parent?.endpoint.origins ?? [];
  const foreign = ownAuth ? undefined : urls.map(originOf).find((origin) => !inherited.includes(origin));
  const hasAuth = (parent?.endpoint.auth ?? NO_AUTH) !== NO_AUTH;
  if (foreign && hasAuth)
    scope
      .at('request', 'apiEndpoint')
      .warn(`is at another origin, so it gets no credentials. If it needs them, add ${foreign} to trusted_origins.`);
  const auth = ownAuth ? compileAuth(ownAuth, transport, device.liveName) : foreign ? NO_AUTH : parent?.endpoint.auth;
  device.secrets.add(...(auth?.secrets ?? []));

  const origins = [...(urls.length > 0 && (ownAuth || foreign) ? [] : inherited), ...originsOf(settings, ...urls)];
  const { rateLimitQPS: perSecond, rateLimitConfig } = request;
  const limit = perSecond > 0 ? { key: `${key} ${id}`, rate: perSecond, alwaysWaits: true } : parent?.endpoint.limit;
  const quota = rateLimitConfig ? new ReportedQuota(key, rateLimitConfig) : parent?.endpoint.quota;
  const isForeign =
    !ownAuth && ((foreign !== undefined && hasAuth) || (auth === NO_AUTH && parent?.endpoint.isForeign));
  return { origins, auth, isForeign, transport, limit, quota, classify: quota?.classify };
}

function constantsOf(auth: AuthBlock): Variables {
  return auth.type === 'APIKey' ? { apikey: auth.ApiKey, apikeyname: auth.ApiKeyName } : {};
}

function checkColumns(request: RequestBlock, queries: StepQuery[], scope: Scope): void {
  if (queries.length === 0 || queries.some(({ isOpen }) => isOpen)) return;
  const known = queries.flatMap(({ columns }) => [...columns]);
  for (const name of columnNames(textWithVariables(request))) {
    if (!known.map(folded).includes(folded(name)))
      scope.error(`uses $${name}$, which no KQL before it gives: ${notKnown(name, known)}`);
  }
}

/** A step and all that follow it. */
export function stepsFrom(step: Step): Step[] {
  return [step, ...step.next.flatMap((next) => stepsFrom(next.step))];
}
