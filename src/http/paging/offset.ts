import type { HttpRequest } from '../request.js';
import { ended, isReached, type Next, type Pager } from './pager.js';
import { fixedNumber, withPageSize, withParameter, type PageSize, type Parameter } from './parameter.js';

export interface OffsetPaging {
  offset: Parameter;
  /** Takes the offset at which the page should end. */
  end?: Parameter;
  pageSize: PageSize;
  /** The most that the offset grows by from one page to the next. */
  step?: number;
  /** Makes the request for an offset that has its place in a template. */
  requestAt?: (offset: number) => HttpRequest;
}

export function offsetPager({ offset, end, pageSize, step = Infinity, requestAt }: OffsetPaging): Pager {
  const offsetOf = (base: HttpRequest, next: Next | undefined): number =>
    Number(next ?? fixedNumber(base, offset) ?? 0);
  return {
    pageSize: pageSize.size,
    skipped: (base) => ({ pages: 0, events: offsetOf(base, undefined) > 1 ? offsetOf(base, undefined) : 0 }),
    request(base, next) {
      const start = offsetOf(base, next);
      const placed =
        requestAt?.(start) ?? withParameter(base, { ...offset, alone: offset.alone && next !== undefined }, start);
      return withPageSize(end ? withParameter(placed, end, start + pageSize.size) : placed, pageSize);
    },
    advance(next, { base, count, read, claims: { isMore, total } }) {
      // A short page is not the end: servers cap page sizes without saying so.
      if (count === 0 && !isMore) return ended('empty page', 'the page was empty');
      const following = offsetOf(base, next) + Math.min(count, step);
      // Pages that overlap hold some events twice, so then only the offset tells how far the listing has come.
      const isAll = step < count ? following >= (total ?? Infinity) : isReached(read, total, count >= pageSize.size);
      if (isAll && !isMore) return ended('total', `all ${total} events have been read`);
      return { more: true, next: following, announced: isMore || read < (total ?? 0) };
    },
  };
}
