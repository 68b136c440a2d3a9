// The events of one file of an archive that lie in a range, in parts that are the same at each reading.
import { decompress } from '../http/decoding/compression.js';
import { isUnreadable } from '../http/decoding/json.js';
import { decodeJsonLines } from '../http/decoding/json-lines.js';
import { inParts, inPieces, type Content } from '../http/decoding/parts.js';
import { HttpResponse } from '../http/response.js';
import { Lines } from '../json/lines.js';
import type { Window } from '../model/window.js';
import type { ArchiveFile } from '../targets/archive.js';
import { eventTimeOf } from '../transform/event-time.js';
import type { StreamConfig } from './routing.js';

export interface ArchivePart {
  events: Lines;
  /** When each happened, if it tells. */
  times: (number | undefined)[];
}

/** An event that tells no time is taken if its file's span touches the range. What can be read of a damaged file is. */
export async function* partsOf(
  file: ArchiveFile,
  range: Window,
  { eventTime, secrets }: Pick<StreamConfig, 'eventTime' | 'secrets'>,
  onDamage: () => void,
): AsyncGenerator<ArchivePart> {
  const touches = file.span.from < range.to && file.span.to > range.from;
  const times: ArchivePart['times'] = [];
  const isWanted = (event: Buffer): boolean => {
    const time = eventTimeOf(event, event, eventTime);
    const wanted = time === undefined ? touches : time >= range.from && time < range.to;
    if (wanted) times.push(time);
    return wanted;
  };
  const chunks = file.read()[Symbol.asyncIterator]();
  const body = { chunks: { [Symbol.asyncIterator]: () => chunks }, liftDeadline() {}, discard() {} };
  const response = new HttpResponse({ method: 'GET', url: file.name, headers: {} }, 200, {}, body);

  async function* contents(): AsyncGenerator<Content> {
    try {
      await decompress(response, 'gzip', Infinity);
      for await (const values of decodeJsonLines(response, secrets, false)) {
        for (const { events, badRecords } of inPieces(values, [values.document])) {
          if (badRecords?.length) onDamage();
          yield { document: [], events: [...events].filter(isWanted) };
        }
      }
    } catch (error) {
      if (!isUnreadable(error)) throw error;
      onDamage();
    }
  }

  try {
    for await (const { events, is } of inParts(contents()))
      if (is !== 'growing' && events.length > 0)
        yield { events: Lines.of(events), times: times.splice(0, events.length) };
  } finally {
    void chunks.return?.().catch(() => {});
  }
}
