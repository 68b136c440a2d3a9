import LinkHeader from 'http-link-header';
import { Failure, messageOf } from '../../model/failure.js';
import { resolveLink } from '../request.js';
import type { HttpResponse } from '../response.js';
import { ended, type Fetched, type Pager } from './pager.js';
import { withPageSize, type PageSize } from './parameter.js';
import { advanceByReference, referenceFrom, type ReferencePaging } from './reference.js';

export interface LinkPaging extends ReferencePaging {
  /** Without a `path` or a `responseHeader`, the link is the one with this relation in `Link`. */
  relation?: string;
  /** What a relative link is resolved against, if not the request. */
  baseUrl?: string;
  /** Sent with the first request only, since a link is followed as given. */
  pageSize?: PageSize;
  /** Tells a persistent link that carries its own window's bounds: without a successor, it is of no further use. */
  isBoundToWindow?: (link: string) => boolean;
}

export function linkPager(paging: LinkPaging): Pager {
  return {
    persistent: paging.persistent,
    pageSize: paging.pageSize?.size,
    request(base, next) {
      const first = withPageSize(base, paging.pageSize);
      return typeof next === 'string' ? { ...first, url: next } : first;
    },
    advance(next, page) {
      const link = findLink(paging, page);
      if (link === undefined && typeof next === 'string' && paging.isBoundToWindow?.(next))
        return ended('no reference', 'no next link came back');
      return advanceByReference('link', paging, next, link, page);
    },
  };
}

function findLink(
  { path, responseHeader, relation = 'next', baseUrl }: LinkPaging,
  { document, response }: Fetched,
): string | undefined {
  const link = path
    ? referenceFrom(path.last(document))
    : responseHeader
      ? response.header(responseHeader)
      : linkIn(response, relation);
  return typeof link === 'string' && link.trim() !== ''
    ? resolveLink(link, baseUrl ?? response.request.url)
    : undefined;
}

function linkIn(response: HttpResponse, relation: string): string | undefined {
  try {
    return LinkHeader.parse(response.header('link') ?? '').rel(relation)[0]?.uri;
  } catch (error) {
    throw new Failure(`The response's Link header cannot be read: ${messageOf(error)}`, {
      kind: 'response',
      summary: 'bad Link header',
    });
  }
}
