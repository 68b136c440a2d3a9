import { z } from 'zod';
import type { Operator } from '../../../http/paging/has-next.js';
import { isHttpUrl, optionalJsonPath, optionalText, textAs } from '../../../schema/fields.js';
import { folded } from '../../../schema/spelling.js';
import { parameters, positiveOr } from './fields.js';
import { template } from './request.js';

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

/** The keys of a paging block, but for its type. */
export const pagingOptions = z.object({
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

export type PagingOptions = z.output<typeof pagingOptions>;
