import { withHeaders, type HttpRequest } from '../request.js';
import type { Fetched, Next, Pager } from './pager.js';
import { withPageSize, withParameter, type PageSize, type Parameter } from './parameter.js';
import { advanceByReference, referenceFrom, type ReferencePaging } from './reference.js';

export interface TokenPaging extends ReferencePaging {
  transform?: (token: string) => string | undefined;
  /** Where the token is sent. */
  parameter?: Parameter;
  requestHeader?: string;
  pageSize?: PageSize;
  /** Later pages are asked for with another request than the first. */
  later?: (base: HttpRequest) => HttpRequest;
}

export function tokenPager(paging: TokenPaging): Pager {
  return {
    persistent: paging.persistent,
    pageSize: paging.pageSize?.size,
    request(base, next) {
      if (next === undefined) return withPageSize(base, paging.pageSize);
      let request = withPageSize(paging.later?.(base) ?? base, paging.pageSize);
      if (paging.parameter) request = withParameter(request, paging.parameter, next);
      const text = typeof next === 'object' ? next.json : String(next);
      return paging.requestHeader ? withHeaders(request, { [paging.requestHeader]: text }) : request;
    },
    advance: (next, page) => advanceByReference('token', paging, next, findToken(paging, page), page),
  };
}

function findToken(
  { path, responseHeader, transform }: TokenPaging,
  { document, response }: Fetched,
): Next | undefined {
  const token =
    referenceFrom(path?.last(document)) ?? ((responseHeader && response.header(responseHeader)) || undefined);
  return typeof token === 'string' && transform ? transform(token) || undefined : token;
}
