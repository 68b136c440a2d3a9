// Which blobs a queue's message names. Event Grid writes its own schema or CloudEvents, in base64 or as plain JSON.
import { parseContainer } from '../../../json/value.js';
import { stringAt } from '../queue/format.js';

export interface NamedBlob {
  url: string;
  /** Its eTag. */
  sequencer?: string;
}

/** Nothing if the message has no known form. One that tells of no new content names no blob. */
export function blobsIn(body: string): NamedBlob[] | undefined {
  const notice = parseContainer(body) ?? parseContainer(Buffer.from(body, 'base64').toString());
  if (!notice) return undefined;
  const blobs = [notice].flat().filter(hasContent).map(blobOf);
  return blobs.every((blob) => blob !== undefined) ? blobs : undefined;
}

/** In a Data Lake account, a file is created empty, and is whole once it has been flushed. */
function hasContent(event: unknown): boolean {
  const type = stringAt(event, 'eventType') ?? stringAt(event, 'type') ?? '';
  const isOther = /^Microsoft\.(Storage|EventGrid)\./i.test(type) && !/\.BlobCreated$/i.test(type);
  return !isOther && stringAt(event, 'data', 'api') !== 'CreateFile';
}

function blobOf(event: unknown): NamedBlob | undefined {
  const url = stringAt(event, 'data', 'url') ?? stringAt(event, 'data', 'blobUrl');
  if (url === undefined) return undefined;
  // The subject has the name as it is. Where the URL ends in just that, its `%`, `?` and `#` belong to the name.
  const name = /\/containers\/[^/]+\/blobs\/(.+)$/s.exec(stringAt(event, 'subject') ?? '')?.[1];
  const escaped =
    name && url.endsWith(`/${name}`) ? url.slice(0, -name.length) + name.replace(/[%?#\\]/g, encodeURIComponent) : url;
  return { url: escaped, sequencer: stringAt(event, 'data', 'eTag') };
}
