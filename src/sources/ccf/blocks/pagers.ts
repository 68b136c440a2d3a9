// The pager of each `pagingType`.
import type { HasNext } from '../../../http/paging/has-next.js';
import { linkPager } from '../../../http/paging/link.js';
import { offsetPager } from '../../../http/paging/offset.js';
import { pageNumberPager } from '../../../http/paging/page-number.js';
import { SINGLE_PAGE, type Pager } from '../../../http/paging/pager.js';
import type { PageSize, Parameter } from '../../../http/paging/parameter.js';
import { tokenPager } from '../../../http/paging/token.js';
import type { HttpRequest } from '../../../http/request.js';
import type { PagingOptions } from './paging-options.js';
import { buildRequest, textWithVariables, type RequestBlock } from './request.js';
import type { Variables } from './template.js';

/** What a pager is made from. It serves one window, whose variables later pages may need again. */
interface PagerInput {
  block: PagingOptions;
  request: RequestBlock;
  variables: Variables;
}

const NO_WINDOW = {
  startTimeAttributeName: undefined,
  endTimeAttributeName: undefined,
  queryTimeIntervalAttributeName: undefined,
};

export const PAGERS = {
  None: () => SINGLE_PAGE,
  LinkHeader: (input) => byLink(input, { persistent: false }),
  PersistentLinkHeader: (input) => byLink(input, { persistent: true }),
  NextPageToken: (input) => byToken(input, { replacesJsonBody: true }),
  PersistentToken: (input) => byToken(input, { persistent: true }),
  NextPageUrl: byUrl,
  Offset: byOffset,
  CountBasedPaging: byNumber,
} satisfies Record<string, (input: PagerInput) => Pager>;

function byOffset({ block, request, variables }: PagerInput): Pager {
  return offsetPager({
    offset: counter(block, block.offsetParaName),
    end: placed(block, block.offsetEndParaName),
    pageSize: pageSizeOf(block),
    step: block.step,
    requestAt: hasOffsetVariable(request)
      ? (offset) => buildRequest(request, { ...variables, offset: String(offset) })
      : undefined,
  });
}

function byNumber({ block }: PagerInput): Pager {
  return pageNumberPager({
    page: counter(block, block.pageNumberParaName),
    firstPage: block.zeroBasedIndexing ? 0 : 1,
    pageSize: pageSizeOf(block),
    hasNext: hasNextOf(block),
  });
}

function byLink({ block, variables }: PagerInput, { persistent }: { persistent: boolean }): Pager {
  return linkPager({
    persistent,
    path: block.linkHeaderTokenJsonPath,
    relation: block.linkHeaderRelLinkName?.replace(/^rel\s*=|["'\s]/gi, ''),
    pageSize: pageSizeOf(block),
    isBoundToWindow: (link) => carries(link, variables.querywindowendtime ?? ''),
  });
}

interface TokenHabits {
  persistent?: boolean;
  /** After the first page, the token is the whole body of a JSON post. */
  replacesJsonBody?: boolean;
  later?: (base: HttpRequest) => HttpRequest;
}

function byToken({ block, request }: PagerInput, { persistent = false, replacesJsonBody, later }: TokenHabits): Pager {
  const found = {
    path: block.nextPageTokenJsonPath,
    responseHeader: block.nextPageTokenResponseHeader,
    hasNext: hasNextOf(block),
    pageSize: pageSizeOf(block),
    persistent,
  };
  if (block.isNextPageTokenRelativeUrl) return linkPager({ ...found, baseUrl: block.nextPageUrl });
  const parameter = placed(block, block.nextPageParaName);
  const isJsonPost = request.httpMethod !== 'GET' && request.isPostPayloadJson === true;
  const isWholeBody = replacesJsonBody && isJsonPost && !/^\$[.[]/.test(parameter?.name ?? '');
  return tokenPager({
    ...found,
    parameter:
      parameter &&
      (isWholeBody
        ? { ...parameter, place: 'body', alone: true }
        : { ...parameter, alone: block.pagingQueryParamOnly }),
    requestHeader: block.nextPageRequestHeader,
    transform: block.tokenTransform,
    later,
  });
}

/** What the response names is a link, unless the block says where to send it. */
function byUrl({ block, request, variables }: PagerInput): Pager {
  const isNextPageTokenRelativeUrl =
    block.isNextPageTokenRelativeUrl || !(block.nextPageParaName || block.nextPageRequestHeader);
  const later = (): HttpRequest => laterRequest(block, request, variables);
  // Parameters that the block names for later pages are paging parameters too.
  const pagingQueryParamOnly = block.pagingQueryParamOnly && !hasLaterParameters(block);
  return byToken(
    { block: { ...block, isNextPageTokenRelativeUrl, pagingQueryParamOnly }, request, variables },
    { later },
  );
}

export function hasOffsetVariable(request: RequestBlock): boolean {
  return /\{_Offset\}/i.test(textWithVariables(request));
}

function placed({ pagingInfoPlacement }: PagingOptions, name: string | undefined): Parameter | undefined {
  if (name === undefined) return undefined;
  return { name, place: pagingInfoPlacement && (pagingInfoPlacement === 'RequestBody' ? 'body' : 'query') };
}

function counter(block: PagingOptions, name = ''): Parameter {
  return { name, ...placed(block, name), alone: block.pagingQueryParamOnly };
}

function pageSizeOf(block: PagingOptions): PageSize {
  return { size: block.pageSize, parameter: placed(block, block.pageSizeParaName) };
}

export function hasNextOf({
  hasNextFlagJsonPath: path,
  hasNextFlagOperator: operator,
  hasNextFlagValue: value,
}: PagingOptions): HasNext | undefined {
  const isCompared = operator !== undefined || value !== undefined;
  return path && { path, comparison: isCompared ? { operator: operator ?? 'Equals', value: value ?? '' } : undefined };
}

export function hasLaterParameters(block: PagingOptions): boolean {
  return (
    block.nextPageUrlQueryParametersTemplate !== undefined || Object.keys(block.nextPageUrlQueryParameters).length > 0
  );
}

/** NextPageUrl paging may ask for later pages at another URL, with more parameters, or with a template in place of all. */
function laterRequest(block: PagingOptions, request: RequestBlock, variables: Variables): HttpRequest {
  const { nextPageUrl, nextPageUrlQueryParameters: added, nextPageUrlQueryParametersTemplate: template } = block;
  const isAlone = block.pagingQueryParamOnly && hasLaterParameters(block);
  const kept = {
    ...request,
    ...((isAlone || template !== undefined) && { queryParameters: {}, queryParametersTemplate: template }),
    ...(isAlone && NO_WINDOW),
  };
  const queryParameters = { ...kept.queryParameters, ...added };
  return buildRequest({ ...kept, queryParameters, apiEndpoint: nextPageUrl ?? request.apiEndpoint }, variables);
}

function carries(link: string, value: string): boolean {
  return [...new URL(link).searchParams.values()].some((parameter) => parameter.includes(value));
}
