// The targets of a chaos run, and the audit of what they hold.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { linesIn, minio } from '../support/buckets.js';
import { rsyslog } from '../support/syslog.js';

export async function startOutputs(t, project) {
  const [bucket, receiver] = [await minio(t), await rsyslog(t, { input: 'imrelp', isDirect: true })];
  const targets = [
    { name: 'files', type: 'file', properties: { location: 'events' } },
    { name: 's3', type: 's3', properties: bucket.properties },
    { name: 'relp', type: 'syslog', properties: { address: '127.0.0.1', port: receiver.port, protocol: 'relp' } },
  ];

  /** The lines of the feed at `path`, a file or an object at a time. */
  const readers = {
    *files(path) {
      const folders = [path, path.replace(/\b\//, '-past/')].map((own) => join(project.dir, 'events', own));
      for (const folder of folders.filter(existsSync)) {
        for (const name of readdirSync(folder).filter((file) => file.endsWith('.ndjson')))
          yield linesIn(name, readFileSync(join(folder, name)));
      }
    },
    async *s3(path) {
      for (const { key, body } of await bucket.objects(`${path.slice(1)}/`)) yield linesIn(key, body);
    },
    *relp() {
      yield receiver.messages().map(({ text }) => text);
    },
  };

  /** A repeat counts only where exactly-once is promised. The others are `repeatsAllowed`. */
  async function audit(feeds, { hosts }) {
    const found = { lost: [], repeated: [], repeatsAllowed: 0, events: 0 };
    for (const [path, { count, target }] of feeds) {
      const times = new Uint32Array(count);
      for await (const lines of readers[target](path)) for (const line of lines) times[JSON.parse(line).id]++;
      for (const [id, seen] of times.entries()) {
        if (seen === 0) found.lost.push(`${path}/${id}`);
        else if (seen > 1 && (hosts > 1 || target === 'relp')) found.repeatsAllowed++;
        else if (seen > 1) found.repeated.push(`${path}/${id}`);
      }
      found.events += count;
    }
    return found;
  }

  /** The `targets` and `routes` of a config with these devices. */
  function sectionsFor(devices) {
    const routes = Object.entries(devices).map(([name, { target = 'files', replay }]) => ({
      name,
      devices: replay ? [name, `${name}-past`] : [name],
      targets: [target],
    }));
    return { routes, targets: targets.filter(({ name }) => routes.some((route) => route.targets[0] === name)) };
  }

  return { sectionsFor, audit, restartReceiver: () => receiver.stop().then(receiver.start) };
}
