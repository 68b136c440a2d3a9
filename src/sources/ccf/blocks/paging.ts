import { z } from 'zod';
import type { HasNext, Operator } from '../../../http/paging/has-next.js';
import { linkPager } from '../../../http/paging/link.js';
import { offsetPager } from '../../../http/paging/offset.js';
import { pageNumberPager } from '../../../http/paging/page-number.js';
import { SINGLE_PAGE, type Pager } from '../../../http/paging/pager.js';
import type { PageSize, Parameter } from '../../../http/paging/parameter.js';
import { tokenPager } from '../../../http/paging/token.js';
import type { HttpRequest } from '../../../http/request.js';
import { isHttpUrl, optionalJsonPath, optionalText, textAs } from '../../../schema/fields.js';
import type { Scope } from '../../../schema/scope.js';
import { folded } from '../../../schema/spelling.js';
import { parameters, positiveOr } from './fields.js';
import { buildRequest, template, textWithVariables, type RequestBlock } from './request.js';
import type { Variables } from './template.js';

const OPERATORS: [Operator, ...string[]][] = [
  ['Equals', 'eq', '==', '=', ''],
  ['NotEquals', 'ne', '!='],
  ['GreaterThan', 'gt', '>'],
  ['GreaterThanOrEqual', 'gte', '>='],
  ['LessThan', 'lt', '<'],
  ['LessThanOrEqual', 'lte', '<='],
];

const operator = textAs((text) => {
  const found = OPERATORS.find((spellings) => spellings.some((spelling) => folded(spelling) === folded(text)));
  if (found) return found[0];
  throw new Error(
    `cannot be read: unsupported hasNextFlagOperator "${text}". Use one of: ${OPERATORS.map(([name]) => name).join(', ')}`,
  );
});

const tokenTransform = z
  .object({
    transformType: z.enum(['SplitOnDelimiter']),
    sliceDelimiter: z.string().min(1),
    stringIndex: z.number().int().default(0),
  })
  .transform(({ sliceDelimiter, stringIndex }) => (token: string): string | undefined => {
    const parts = token.split(sliceDelimiter);
    const rest = parts.slice(stringIndex + 1);
    // Delimiters that only end the token, as base64's padding does, belong to it.
    return stringIndex >= 0 && rest.every((part) => part === '')
      ? parts.slice(stringIndex).join(sliceDelimiter)
      : parts.at(stringIndex);
  });

export const pagingBlock = z.object({
  pagingType: z
    .enum([
      'None',
      'LinkHeader',
      'PersistentLinkHeader',
      'NextPageToken',
      'PersistentToken',
      'NextPageUrl',
      'Offset',
      'CountBasedPaging',
    ])
    .default('None'),
  pageSize: positiveOr(100),
  pageSizeParaName: optionalText.meta({ aliases: ['pageSizeParameterName'] }),
  pagingInfoPlacement: z.enum(['QueryString', 'RequestBody']).optional(),
  pagingQueryParamOnly: z.boolean().default(false),
  maxPages: z.number().optional(),
  linkHeaderTokenJsonPath: optionalJsonPath,
  linkHeaderRelLinkName: optionalText,
  nextPageTokenJsonPath: optionalJsonPath,
  nextPageTokenResponseHeader: optionalText,
  nextPageParaName: optionalText.meta({ aliases: ['nextPageParameterName'] }),
  nextPageRequestHeader: optionalText,
  isNextPageTokenRelativeUrl: z.boolean().default(false),
  tokenTransform: tokenTransform.optional(),
  nextPageUrl: optionalText.refine(
    (url) => url === undefined || isHttpUrl(url),
    'must be a URL that starts with https:// or http://.',
  ),
  nextPageUrlQueryParameters: parameters,
  nextPageUrlQueryParametersTemplate: template,
  hasNextFlagJsonPath: optionalJsonPath,
  hasNextFlagOperator: operator.optional(),
  hasNextFlagValue: z.string().optional(),
  offsetParaName: optionalText.meta({ aliases: ['offsetParameterName'] }),
  offsetEndParaName: optionalText.meta({ aliases: ['offsetEndParameterName'] }),
  step: z.number().int().positive().optional(),
  maxOffsetPath: optionalJsonPath,
  pageNumberParaName: optionalText.meta({ aliases: ['pageNumberParameterName'] }),
  zeroBasedIndexing: z.boolean().default(false),
  totalResultsJsonPath: optionalJsonPath,
  pageCountJsonPath: optionalJsonPath,
  pageNumberJsonPath: optionalJsonPath,
});

export type PagingBlock = z.output<typeof pagingBlock>;

export function isPersistent({ pagingType }: PagingBlock): boolean {
  return pagingType.startsWith('Persistent');
}

/** Reports what a paging type needs and the block lacks. */
export function checkPaging(block: PagingBlock, request: RequestBlock, scope: Scope): void {
  const need = (key: keyof PagingBlock, ...others: (keyof PagingBlock)[]): void => {
    if ([key, ...others].some((name) => block[name] !== undefined)) return;
    scope
      .at(key)
      .error(`is missing. ${block.pagingType} paging needs it${others.map((other) => `, or ${other}`).join('')}.`);
  };
  const stray = (
    ['nextPageTokenJsonPath', 'linkHeaderTokenJsonPath', 'offsetParaName', 'pageNumberParaName'] as const
  ).find((key) => block[key]);
  if (block.pagingType === 'None' && stray)
    scope.at(stray).warn('has no pagingType beside it, so only the first page is read.');
  if (block.pagingType === 'Offset' && !hasOffsetVariable(request)) need('offsetParaName');
  if (block.pagingType === 'CountBasedPaging') need('pageNumberParaName');
  if (block.pagingType === 'NextPageUrl' || block.pagingType.endsWith('Token'))
    need('nextPageTokenJsonPath', 'nextPageTokenResponseHeader');
  if (
    block.pagingType.endsWith('Token') &&
    block.nextPageTokenJsonPath?.text !== 'null' &&
    !block.isNextPageTokenRelativeUrl
  )
    need('nextPageParaName', 'nextPageRequestHeader');
  if (
    block.hasNextFlagOperator !== undefined &&
    block.hasNextFlagValue === undefined &&
    !block.hasNextFlagOperator.endsWith('Equals')
  ) {
    scope.at('hasNextFlagValue').error(`is missing. ${block.hasNextFlagOperator} needs a value to compare with.`);
  }
}

/** The pager for one window, whose variables later pages may need again. */
export function compilePager(block: PagingBlock, request: RequestBlock, variables: Variables): Pager {
  const total =
    block.pagingType === 'Offset' ? (block.maxOffsetPath ?? block.totalResultsJsonPath) : block.totalResultsJsonPath;
  const claims = { hasNext: hasNextOf(block), pageCount: block.pageCountJsonPath, total };
  return { ...pagerOf(block, request, variables), claims };
}

/** Totals that are only estimates neither end the paging nor put its end in doubt. */
export function withoutTotals(block: PagingBlock): PagingBlock {
  return { ...block, maxOffsetPath: undefined, totalResultsJsonPath: undefined, pageCountJsonPath: undefined };
}

function pagerOf(block: PagingBlock, request: RequestBlock, variables: Variables): Pager {
  const persistent = isPersistent(block);
  const pageSize: PageSize = { size: block.pageSize, parameter: placed(block, block.pageSizeParaName) };
  const counter = (name = ''): Parameter => ({ name, ...placed(block, name), alone: block.pagingQueryParamOnly });
  const hasNext = hasNextOf(block);
  switch (block.pagingType) {
    case 'None':
      return SINGLE_PAGE;
    case 'Offset':
      return offsetPager({
        offset: counter(block.offsetParaName),
        end: placed(block, block.offsetEndParaName),
        pageSize,
        step: block.step,
        requestAt: hasOffsetVariable(request)
          ? (offset) => buildRequest(request, { ...variables, offset: String(offset) })
          : undefined,
      });
    case 'CountBasedPaging':
      return pageNumberPager({
        page: counter(block.pageNumberParaName),
        firstPage: block.zeroBasedIndexing ? 0 : 1,
        pageSize,
        hasNext,
      });
    case 'LinkHeader':
    case 'PersistentLinkHeader': {
      const relation = block.linkHeaderRelLinkName?.replace(/^rel\s*=|["'\s]/gi, '');
      const isBoundToWindow = (link: string): boolean => carries(link, variables.querywindowendtime ?? '');
      return linkPager({ persistent, path: block.linkHeaderTokenJsonPath, relation, pageSize, isBoundToWindow });
    }
    case 'NextPageUrl':
    case 'NextPageToken':
    case 'PersistentToken': {
      const found = {
        path: block.nextPageTokenJsonPath,
        responseHeader: block.nextPageTokenResponseHeader,
        hasNext,
        pageSize,
      };
      if (block.isNextPageTokenRelativeUrl) return linkPager({ ...found, persistent, baseUrl: block.nextPageUrl });
      const sent = {
        parameter: tokenParameter(block, request),
        requestHeader: block.nextPageRequestHeader,
        transform: block.tokenTransform,
      };
      if (block.pagingType !== 'NextPageUrl') return tokenPager({ ...found, ...sent, persistent });
      const later = (base: HttpRequest): HttpRequest => laterRequest(block, request, variables) ?? base;
      return sent.parameter || sent.requestHeader
        ? tokenPager({ ...found, ...sent, later })
        : linkPager({ ...found, baseUrl: block.nextPageUrl });
    }
  }
}

function hasOffsetVariable(request: RequestBlock): boolean {
  return /\{_Offset\}/i.test(textWithVariables(request));
}

function placed({ pagingInfoPlacement }: PagingBlock, name: string | undefined): Parameter | undefined {
  if (name === undefined) return undefined;
  return { name, place: pagingInfoPlacement && (pagingInfoPlacement === 'RequestBody' ? 'body' : 'query') };
}

function tokenParameter(block: PagingBlock, request: RequestBlock): Parameter | undefined {
  const parameter = placed(block, block.nextPageParaName);
  if (!parameter) return undefined;
  const isJsonPost = request.httpMethod !== 'GET' && request.isPostPayloadJson === true;
  const replacesBody = block.pagingType === 'NextPageToken' && isJsonPost && !/^\$[.[]/.test(parameter.name);
  return replacesBody
    ? { ...parameter, place: 'body', alone: true }
    : { ...parameter, alone: block.pagingQueryParamOnly };
}

function hasNextOf({
  hasNextFlagJsonPath: path,
  hasNextFlagOperator: operator,
  hasNextFlagValue: value,
}: PagingBlock): HasNext | undefined {
  const isCompared = operator !== undefined || value !== undefined;
  return path && { path, comparison: isCompared ? { operator: operator ?? 'Equals', value: value ?? '' } : undefined };
}

/** NextPageUrl paging may ask for later pages at another URL, and with parameters of their own. */
function laterRequest(block: PagingBlock, request: RequestBlock, variables: Variables): HttpRequest | undefined {
  const {
    nextPageUrl,
    nextPageUrlQueryParameters: queryParameters,
    nextPageUrlQueryParametersTemplate: queryParametersTemplate,
  } = block;
  const hasOwnParameters = queryParametersTemplate !== undefined || Object.keys(queryParameters).length > 0;
  if (!nextPageUrl && !hasOwnParameters) return undefined;
  const own = hasOwnParameters && { queryParameters, queryParametersTemplate };
  return buildRequest({ ...request, ...own, apiEndpoint: nextPageUrl ?? request.apiEndpoint }, variables);
}

function carries(link: string, value: string): boolean {
  return [...new URL(link).searchParams.values()].some((parameter) => parameter.includes(value));
}
