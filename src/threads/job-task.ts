// A job's reader or transform, on the thread that runs it.
import { compileShared, requireSound } from '../config/device.js';
import { compileDataSource, type TaskConfig } from '../config/job-tasks.js';
import { withStoreValues } from '../config/stores/values.js';
import type { HttpContext } from '../http/context.js';
import { read } from '../jobs/reader.js';
import type { TaskOf } from '../jobs/schema.js';
import { Spool } from '../jobs/spool.js';
import type { Outcome, RecordContext } from '../jobs/task.js';
import { transform } from '../jobs/transform.js';
import { asBuffer } from '../json/byte-text.js';
import { parseJson, printJson } from '../json/value.js';
import type { Secrets } from '../model/secrets.js';
import { Scope } from '../schema/scope.js';
import type { ReadTask, TaskOrder, TaskServices } from './protocol.js';

export async function runTask(
  { config, dataDir, values: copied, order }: ReadTask,
  services: TaskServices,
  httpOf: (secrets: Secrets) => HttpContext,
): Promise<Outcome> {
  const { task, datasource, shared } = parseJson(config) as TaskConfig;
  const { scope, secrets, source } = await withStoreValues(async (values) => {
    const scope = Scope.root();
    const compiledShared = compileShared(shared, { dataDir, values }, scope);
    const source = datasource && (await compileDataSource(datasource, compiledShared, scope));
    return { scope, secrets: compiledShared.secrets, source };
  }, copied);
  requireSound(scope, secrets);

  const { spoolFolder, ...given } = (order as { task: TaskOrder }).task;
  const http = httpOf(secrets);
  const cipher: RecordContext['cipher'] = {
    encrypt: (value) => services.encrypt(printJson(value)),
    decrypt: async (encrypted) => parseJson(await services.decrypt(encrypted)),
    encryptBytes: (bytes) => services.encryptBytes(bytes),
    decryptBytes: async (encrypted) => asBuffer(await services.decryptBytes(encrypted)),
  };
  const context: RecordContext = {
    ...given,
    http,
    cipher,
    spool: new Spool(spoolFolder, cipher, http.signal),
    // The other side may be gone.
    report: (counts, checkpoint) => void Promise.resolve(services.report(counts, checkpoint)).catch(() => {}),
  };
  return task.type === 'reader' ? read(task, source!, context) : transform(task as TaskOf<'transform'>, context);
}
