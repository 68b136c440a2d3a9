// Targets in memory, one for each way in which a target meets a batch that comes again. The file target is the real one.
import { objectsOf } from '#pollard/targets/s3/objects';
import { sendInParts } from '#pollard/targets/sending/parts';

const PLAIN = { extension: '.ndjson', encode: (lines) => lines };
const REQUEST = { events: 3, bytes: Infinity, overhead: 0 };

const idOf = (line) => JSON.parse(line).id;

/** `request(ids, store)` is one exchange with the target, which may fail before or after `store`. */
export const SINKS = {
  /** Keeps the first object of each name. */
  bucket() {
    const objects = new Map();
    return {
      isPinned: true,
      ids: () => [...objects.values()].flat(),
      async write(batch, { request }) {
        for await (const { name, body } of objectsOf(batch, { folder: '', maxSize: 150, compression: PLAIN })) {
          const ids = body.toString().trim().split('\n').map(idOf);
          await request(ids, () => objects.has(name) || objects.set(name, ids));
        }
        batch.settle(batch.count);
      },
    };
  },

  /** Keeps all that it is sent, and refuses a whole request for one event. */
  receiver() {
    const received = [];
    return {
      ids: () => received,
      write: (batch, { request, refuses }) =>
        sendInParts(batch, REQUEST, async (events) => {
          const ids = events.map(idOf);
          if (ids.some(refuses)) return request([], () => ({ reason: 'odd' }));
          return request(ids, () => void received.push(...ids));
        }),
    };
  },

  /** Keeps one document for each id. */
  index() {
    const documents = new Map();
    return {
      ids: () => [...documents.values()],
      async write(batch, { request, refuses }) {
        for (let index = 0; index < batch.count; index++) {
          const id = idOf(batch.eventOf(index));
          if (refuses(id)) batch.reject(index, 'odd');
          else await request([id], () => documents.set(batch.idOf(index), id));
          batch.settle(index + 1);
        }
      },
    };
  },
};
