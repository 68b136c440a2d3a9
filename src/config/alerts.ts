// The `alerts` section. Its references resolve on the worker that sends, as those of a device do.
import { z } from 'zod';
import { Secrets } from '../model/secrets.js';
import { headers, httpUrl, name, requiredText } from '../schema/fields.js';
import { parse } from '../schema/parse.js';
import { Scope } from '../schema/scope.js';
import { lookUp } from '../schema/spelling.js';
import type { SharedConfig } from './device.js';
import { References } from './references.js';
import { withStoreValues } from './stores/values.js';

const entry = {
  id: z.number().optional(),
  name,
  description: z.string().optional(),
  status: z.boolean().default(true),
};

const properties = z.strictObject({
  url: httpUrl,
  after: z.number().min(0).max(604_800).default(60).describe('Seconds for which a change must last before it is told.'),
  headers,
  tenants: z.array(name).optional().describe('Tell only of these tenants.'),
});

const pagerDuty = properties.extend({
  url: httpUrl.default('https://events.pagerduty.com/v2/enqueue'),
  routing_key: requiredText.meta({ aliases: ['integration_key'] }).describe('The integration key of the service.'),
  severity: z.enum(['critical', 'error', 'warning', 'info']).default('error'),
});

export const alertEntry = z.discriminatedUnion('type', [
  z.strictObject({ ...entry, type: z.literal('webhook'), properties }),
  z.strictObject({ ...entry, type: z.literal('teams'), properties }),
  z.strictObject({ ...entry, type: z.literal('pagerduty'), properties: pagerDuty }),
]);

export type Alert = z.output<typeof alertEntry>;

/** It is stored, encrypted, in the alerts' workflow. */
export interface AlertsConfig extends Pick<SharedConfig, 'credentials' | 'baseDir'> {
  version: 1;
  /** As they are written. */
  alerts: unknown[];
}

/** Reports the problems of the section, whose scope is `scope`. Returns the alerts that are switched on. */
export function compileAlerts(written: unknown[], references: References, scope: Scope): Alert[] {
  const names = new Set<string>();
  return written.flatMap((given, index) => {
    if (lookUp(given, 'status') === false) return [];
    const here = scope.at(index);
    const alert = parse(alertEntry, references.resolve(given, here).value, here);
    if (!alert) return [];
    if (names.has(alert.name)) here.at('name').error('is also the name of another alert.');
    names.add(alert.name);
    return alert.status ? alert : [];
  });
}

/** On a worker. `problem` tells why any is left out, so that one alert's mistake silences no other. */
export function openAlerts({
  alerts: written,
  credentials: stores,
  baseDir,
}: AlertsConfig): Promise<{ alerts: Alert[]; problem: string }> {
  return withStoreValues(async (values) => {
    const [secrets, scope] = [new Secrets(), Scope.root()];
    const alerts = compileAlerts(written, new References({ stores, baseDir, secrets, values }), scope.at('alerts'));
    return { alerts, problem: secrets.scrub(scope.problems.map(({ message }) => message).join(' ')) };
  });
}
