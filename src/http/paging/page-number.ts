import type { HttpRequest } from '../request.js';
import { hasNext, type HasNext } from './has-next.js';
import { ended, isReached, type Next, type Pager } from './pager.js';
import { fixedNumber, withPageSize, withParameter, type PageSize, type Parameter } from './parameter.js';

export interface PageNumberPaging {
  page: Parameter;
  firstPage: number;
  pageSize: PageSize;
  hasNext?: HasNext;
}

export function pageNumberPager(paging: PageNumberPaging): Pager {
  const { page, firstPage, pageSize } = paging;
  const numberOf = (base: HttpRequest, next: Next | undefined): number =>
    Number(next ?? fixedNumber(base, page) ?? firstPage);
  const pagesBefore = (base: HttpRequest): number => Math.max(numberOf(base, undefined) - firstPage, 0);

  return {
    pageSize: pageSize.size,
    skipped: (base) => ({ pages: pagesBefore(base), events: pagesBefore(base) * pageSize.size }),
    request(base, next) {
      return withPageSize(
        withParameter(base, { ...page, alone: page.alone && next !== undefined }, numberOf(base, next)),
        pageSize,
      );
    },
    advance(next, { base, count, read, document, claims: { isMore, pageCount, total } }) {
      const number = numberOf(base, next);
      const pagesRead = number - numberOf(base, undefined) + pagesBefore(base) + 1;
      if (isMore || pagesRead < (pageCount ?? 0)) return { more: true, next: number + 1, announced: true };

      const flag = hasNext(paging.hasNext, document);
      const isFull = count >= pageSize.size;
      if (flag === false) return ended('flag', 'the has-next flag is false');
      if (count === 0) return ended('empty page', 'the page was empty');
      const isShort = read < (total ?? 0);
      if (!isShort && isReached(pagesRead, pageCount, isFull))
        return ended('total', `all ${pageCount} pages have been read`);
      if (isReached(read, total, isFull)) return ended('total', `all ${total} events have been read`);
      return { more: true, next: number + 1, announced: flag === true || isShort };
    },
  };
}
