// What a response says about the whole listing: that there is more, or how much there is.
import type { JsonNode } from '../../json/node.js';
import type { JsonPath } from '../../json/path.js';
import { hasNext, type HasNext } from './has-next.js';

export interface ClaimPaths {
  hasNext?: HasNext;
  /** How many pages, and how many events, there are in all. */
  pageCount?: JsonPath;
  total?: JsonPath;
}

export interface Claims {
  /** The has-next flag says yes, and is no mere count of something. */
  isMore: boolean;
  /** It says so with a plain `true`, which cannot be misread. */
  isSurelyMore: boolean;
  pageCount?: number;
  total?: number;
}

export function claimsIn(document: JsonNode[], paths: ClaimPaths = {}): Claims {
  const flag = hasNext(paths.hasNext, document) ? paths.hasNext!.path.last(document) : undefined;
  const word = flag?.type === 'boolean' || flag?.type === 'string' ? flag.text : '0';
  return {
    isMore: Number.isNaN(Number(word)),
    isSurelyMore: /^true$/i.test(word),
    pageCount: countAt(paths.pageCount, document),
    total: countAt(paths.total, document),
  };
}

/** A count that is negative, or no number, says nothing. */
function countAt(path: JsonPath | undefined, document: JsonNode[]): number | undefined {
  const text = path?.last(document)?.text.trim() ?? '';
  return text !== '' && Number(text) >= 0 ? Number(text) : undefined;
}
