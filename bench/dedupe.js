// Speed and memory while the embedded store fills with ten million keys.
import { ccfDevice, CURSOR_PAGING, poller } from '../test/support/configs.js';
import { eventually } from '../test/support/project.js';
import { pagedApi } from './events.js';
import { bytesUnder, flags, inProject, peakMegabytes, report, whole } from './harness.js';

const { keys } = flags({ keys: 10_000_000 });
const pages = keys / 1000;

const api = await pagedApi({ pages, size: 1000 });
await inProject(async (project) => {
  const device = ccfDevice(poller(api.url, { paging: CURSOR_PAGING }), { dedupe: '$.id', poll_interval: 3600 });
  const run = project.configure(device).run();
  const reach = async (share) => {
    await eventually(() => api.page() >= pages * share - 1, 1800);
    return { time: performance.now(), megabytes: peakMegabytes(run.pid) };
  };
  const [start, early, late, end] = [await reach(1 / pages), await reach(0.1), await reach(0.9), await reach(1)];
  const [firstRate, lastRate] = [early.time - start.time, end.time - late.time].map((ms) => (keys * 100) / ms);
  report(
    `${whole(keys)} keys: ${whole(api.rate())} events/s, ${whole(firstRate)} in the first tenth and ${whole(lastRate)} in the last`,
    lastRate >= 0.8 * firstRate,
  );
  const memory = `${whole(early.megabytes)} MB after a tenth, ${whole(end.megabytes)} MB at the end`;
  report(`peak memory: ${memory}`, end.megabytes < 500);
  report(`store: ${whole(bytesUnder(project.dataDir, /^store\.db/) / keys)} bytes a key`);
}).finally(api.close);
