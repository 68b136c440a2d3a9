// What a Graph response holds: its records, and the link to the next page or the next round.
import { parseBody, unreadable } from '../../http/decoding/json.js';
import { inPieces, type Content } from '../../http/decoding/parts.js';
import { checkOutcome } from '../../http/decoding/unread-records.js';
import { ended, type Fetched, type Pager } from '../../http/paging/pager.js';
import { referenceFrom } from '../../http/paging/reference.js';
import { describeRequest, resolveLink } from '../../http/request.js';
import type { HttpResponse } from '../../http/response.js';
import { JsonPath } from '../../json/path.js';
import { Failure } from '../../model/failure.js';
import type { Secrets } from '../../model/secrets.js';

const COUNT = new JsonPath("$['@odata.count']");

export async function* readPage(response: HttpResponse, secrets: Secrets): AsyncGenerator<Content> {
  const document = parseBody(await response.uncheckedUtf8(), response, secrets);
  const [body] = document;
  if (!body) return;
  if (body.get('@odata.context')?.text.endsWith('/$entity')) return yield* inPieces({ document }, [[body]]);
  const records = body.get('value');
  if (records?.type === 'array' && records.childrenInRuns().next().done)
    checkOutcome(body, { hasList: true }, response, secrets);
  if (records?.type === 'array') return yield* inPieces({ document }, records.childrenInRuns());

  const error = body.get('error');
  const why = error ? `it reports ${secrets.excerpt(error.line.toString())}` : 'it has no list at "value".';
  throw unreadable(response, 'OData', why);
}

/** A delta link is kept for the next poll, unless the query has windows, which it would override. */
export function graphPager({
  persistent,
  isDelta,
  isCounted,
}: Record<'persistent' | 'isDelta' | 'isCounted', boolean>): Pager {
  return {
    claims: isCounted ? { total: COUNT } : {},
    persistent,
    mayRepeat: isDelta,
    request: (base, next) => (typeof next === 'string' ? { ...base, url: next } : base),
    advance(current, page) {
      const next = linkAt('@odata.nextLink', page);
      if (next === undefined) {
        const delta = linkAt('@odata.deltaLink', page);
        return delta
          ? ended('caught up', 'a delta link came back, so the connector has caught up', delta)
          : ended('no reference', 'no next link came back');
      }
      if (next !== current) return { more: true, next, announced: true };
      const message = `${describeRequest(page.response.request)} links to itself, so its paging would never end.`;
      throw new Failure(message, { kind: 'response', summary: 'paging runs in a circle', refused: true });
    },
  };
}

function linkAt(key: string, { document, response }: Fetched): string | undefined {
  const link = referenceFrom(document[0]?.get(key));
  return typeof link === 'string' ? resolveLink(link, response.request.url) : undefined;
}
