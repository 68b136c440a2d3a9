import { z } from 'zod';
import type { Operator } from '../../../http/paging/has-next.js';
import { isObject, textOf } from '../../../json/value.js';
import { isHttpUrl, NOT_A_URL, optionalJsonPath, optionalText, textAs } from '../../../schema/fields.js';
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

/** Elsewhere a list of one stands for its element. Here it would hide that no list can be compared. */
const scalar = z
  .unknown()
  .refine((value) => !isObject(value) && !Array.isArray(value), 'must be a text, a number, true or false.')
  .transform((value) => (value === null ? undefined : textOf(value)));

const tokenTransform = z
  .object({
    transformType: z.enum(['SplitOnDelimiter']).describe('The only kind.'),
    sliceDelimiter: z.string().min(1).describe('Where the value is split.'),
    stringIndex: z
      .number()
      .int()
      .default(0)
      .describe('The part that is the token; a negative one counts from the end.'),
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
  pageSize: positiveOr(100).describe('Events to ask for in one page.'),
  pageSizeParaName: optionalText
    .meta({ aliases: ['pageSizeParameterName'] })
    .describe('The parameter for `pageSize`. Without it, no size is sent.'),
  pagingInfoPlacement: z
    .enum(['QueryString', 'RequestBody'])
    .optional()
    .describe('Where paging parameters go. By default, where a fixed one of the same name is, or else in the query.'),
  pagingQueryParamOnly: z
    .boolean()
    .default(false)
    .describe('Later pages carry the token, offset or number, and none of the other parameters in its place.'),
  maxPages: z.number().optional().describe('As in `request`.'),
  linkHeaderTokenJsonPath: optionalJsonPath.describe(
    'Link paging: where the body holds the next link. Without it, the `Link` header does.',
  ),
  linkHeaderRelLinkName: optionalText.describe('Link paging: the relation to follow. By default `next`.'),
  nextPageTokenJsonPath: optionalJsonPath.describe('Token and URL paging: where the body holds the token or the link.'),
  nextPageTokenResponseHeader: optionalText.describe('The response header that holds it, if the body does not.'),
  nextPageParaName: optionalText
    .meta({ aliases: ['nextPageParameterName'] })
    .describe('The parameter for the token. A JSONPath, such as `$.variables.after`, sets it inside a JSON body.'),
  nextPageRequestHeader: optionalText.describe('The request header for the token.'),
  isNextPageTokenRelativeUrl: z.boolean().default(false).describe('The token is a link, and is followed.'),
  tokenTransform: tokenTransform.optional().describe('Cuts the token out of a longer value.'),
  nextPageUrl: optionalText
    .refine((url) => url === undefined || isHttpUrl(url), NOT_A_URL)
    .describe('URL paging: where later pages are asked for, or what a relative link is resolved against.'),
  nextPageUrlQueryParameters: parameters.describe('URL paging with a token: parameters that later pages add.'),
  nextPageUrlQueryParametersTemplate: template.describe('URL paging with a token: the body of later pages.'),
  hasNextFlagJsonPath: optionalJsonPath.describe('Where the body says that there is more.'),
  hasNextFlagOperator: operator
    .optional()
    .describe(
      'Compares that flag with `hasNextFlagValue`: `==` (the default), `!=`, `>`, `>=`, `<` or `<=`. A list counts as its length.',
    ),
  hasNextFlagValue: scalar.optional().describe('What the flag is compared with.'),
  offsetParaName: optionalText
    .meta({ aliases: ['offsetParameterName'] })
    .describe('Offset paging: the parameter for the offset. Not needed where the request holds `{_Offset}`.'),
  offsetEndParaName: optionalText
    .meta({ aliases: ['offsetEndParameterName'] })
    .describe('Offset paging: the parameter for where the page ends.'),
  step: z.number().int().positive().optional().describe('Offset paging: the most by which the offset grows.'),
  maxOffsetPath: optionalJsonPath.describe('Offset paging: where the body states the total.'),
  pageNumberParaName: optionalText
    .meta({ aliases: ['pageNumberParameterName'] })
    .describe('Page numbers: the parameter for the number.'),
  zeroBasedIndexing: z.boolean().default(false).describe('Page numbers: the first is 0, and not 1.'),
  totalResultsJsonPath: optionalJsonPath.describe(
    'Where the body states the number of events. A window that ends short of it is in doubt.',
  ),
  pageCountJsonPath: optionalJsonPath.describe('Where the body states the number of pages.'),
  pageNumberJsonPath: optionalJsonPath.describe('Accepted, and not needed.'),
});

export type PagingOptions = z.output<typeof pagingOptions>;
