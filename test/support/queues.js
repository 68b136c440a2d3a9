// Polls a connector of one of the queue kinds into the real event log, without Temporal.
import { Appender } from '#pollard/ingest/appender';
import { DedupeFilter } from '#pollard/ingest/dedupe';
import { transfer } from '#pollard/ingest/transfer';
import { newPass } from '#pollard/model/polling/pass';
import { lettersIn, openStore } from './delivery.js';
import { engine } from './engine.js';

export async function collector(t, config, files) {
  const { device, context, folder } = await engine(t, config, files);
  const [connector] = device.connectors;
  const store = openStore(t, folder.dataDir);
  const { id: stream } = await store.streams.open({ device: device.name, connector: connector.name, part: '' });
  const { secrets, signal } = context;
  let position = null;

  /** Resolves with the events that are new in the log, and any failure. */
  async function poll() {
    const window = { from: Date.now() - 1000, to: Date.now() };
    const lines = [];
    const appender = await Appender.open({
      store,
      stream,
      lane: '',
      fence: 0,
      pass: newPass(crypto.randomUUID(), window, position),
      name: connector.name,
      dedupe: connector.dedupe && new DedupeFilter({ store, device: device.name, connector, window }),
      secrets,
      signal,
      onAppended: (records) => lines.push(...records.flatMap((events) => events.map(String))),
    });
    const reading = { window, position: position && store.cipher.decrypt(position), isAwaited: true };
    const pages = connector.source.read(reading, context);
    const hooks = { waitForRoom: async () => {}, isEnough: () => false, onProgress() {}, onWait() {} };
    const failure = await transfer({ appender, pages, signal, ...hooks }).catch((error) =>
      error.name === 'Failure' ? error : Promise.reject(error),
    );
    position = appender.progress.position;
    return { lines, ids: lines.map((line) => JSON.parse(line).id).toSorted((a, b) => a - b), failure };
  }

  return { device, connector, context, store, poll, deadLetters: () => lettersIn(store, stream) };
}

export const gcpFile = (subscription) => ({
  name: 'logs',
  kind: 'GCP',
  properties: {
    auth: { projectNumber: '{{unset}}' },
    request: { projectId: 'acme', subscriptionNames: [subscription] },
  },
});

export const blobFile = (request, response) => ({
  name: 'logs',
  kind: 'StorageAccountBlobContainer',
  properties: { auth: { type: 'ServicePrincipal' }, request, response },
});

export const blobNotice = (url, data) => ({
  eventType: 'Microsoft.Storage.BlobCreated',
  data: { api: 'PutBlob', url, eTag: '0x1', ...data },
});
