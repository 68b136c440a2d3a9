// Hands a file's alerts to their workflow, and finds what they are to tell of.
import type { AlertsConfig } from '../../config/alerts.js';
import { startOptionsOf, type Cluster } from '../../control/cluster.js';
import { describe } from '../../control/executions.js';
import { ALERTS_ID, type Trouble } from '../../model/alerts.js';
import { describeWindow } from '../../model/window.js';
import { counted } from '../../model/wording.js';
import { openGaps, type ConnectorCoverage } from '../coverage/coverage.js';
import type { Status } from '../status.js';

export async function registerAlerts(cluster: Cluster, config: AlertsConfig | undefined): Promise<void> {
  const { client, keyring } = cluster;
  const running = await describe(cluster, ALERTS_ID);
  const revision = config ? keyring.digest(config) : '';
  if (revision === ((running?.endedAs ? undefined : running?.memo.revision) ?? '')) return;
  await client.workflow.signalWithStart('alerts', {
    ...startOptionsOf(ALERTS_ID),
    signal: 'configure',
    signalArgs: [{ config: config ? keyring.encrypt(config) : null, revision }],
  });
}

/** Gaps and dead letters have alerts of their own. A parked connector fails only for what its targets lack. */
export function isFailing({ state, cause, failsCheck, queued, openGaps: open }: Status): boolean {
  if (state === 'failing') return cause !== 'gap';
  return (
    failsCheck &&
    (cause === 'routing' ||
      cause === 'missing' ||
      cause === 'storage' ||
      (queued + open > 0 && (cause === 'target' || cause === 'config')))
  );
}

/** There is at least one for each row that fails the check. */
export function troublesIn(rows: Status[], coverage: ConnectorCoverage[]): Trouble[] {
  const ofRows = rows.flatMap((row) => {
    const { device, tenant, connector, cause, lastError, newDeadLetters } = row;
    const troubles: Trouble[] = [];
    const whose = { device, tenant, connector };
    if (isFailing(row)) troubles.push({ ...whose, kind: 'failure', cause: cause ?? 'api', error: lastError });
    if (newDeadLetters > 0) {
      const error = `It has ${counted(newDeadLetters, 'open dead letter')}.`;
      troubles.push({ ...whose, kind: 'dead letters', cause: 'dead letters', error });
    }
    return troubles;
  });
  // A doubt or a failed chunk is told of as the failure that it is, for as long as it is one.
  const failing = rows.filter(isFailing);
  const told = new Set(failing.map(({ device, replayOf, connector }) => `${replayOf ?? device}/${connector}`));
  const ofGaps = coverage.flatMap(({ device, tenant, connector, gaps }) =>
    openGaps(gaps)
      .filter(({ doubt, cause }) => !(doubt ?? cause === 'chunk failed') || !told.has(`${device}/${connector}`))
      .map(({ from, to, cause }): Trouble => {
        const error = `${describeWindow({ from, to })} UTC was not collected: ${cause}. It fails the check until it is filled or accepted.`;
        return { device, tenant, connector, kind: 'gap', cause: 'gap', error, range: { from, to } };
      }),
  );
  return [...ofRows, ...ofGaps];
}
