import { CancellationScope, condition, proxyActivities, upsertMemo } from '@temporalio/workflow';
import { ALERTS_QUEUE, type AlertsState } from '../model/alerts.js';
import { continueWithMemo, isHistoryLong } from './history.js';
import { checked, onSignals, outlastingCancel } from './signals.js';

type Settings = Pick<AlertsState, 'config' | 'revision'>;

const { watchAlerts } = proxyActivities<{ watchAlerts(state: AlertsState): Promise<string> }>({
  taskQueue: ALERTS_QUEUE,
  startToCloseTimeout: '30 days',
  heartbeatTimeout: '15s',
  retry: { initialInterval: '1s', maximumInterval: '10s' },
  // It may be sending, and then its answer says what has been told.
  cancellationType: 'WAIT_CANCELLATION_COMPLETED',
});

/**
 * Remembers what each alert has told. Its activity watches the connectors on one worker at a time, and returns only
 * when there is something new to remember, so a calm day writes no history.
 */
export function alerts(state: AlertsState = { version: 1, config: null, revision: '', memory: '' }): Promise<never> {
  let watching: CancellationScope | undefined;
  onSignals({
    configure: checked(isSettings, ({ config, revision }) => {
      Object.assign(state, { config, revision });
      upsertMemo({ revision });
      watching?.cancel();
    }),
  });
  upsertMemo({ revision: state.revision });

  return outlastingCancel('To end alerts, take them out of the config', async () => {
    while (!isHistoryLong()) {
      if (state.config === null) state.memory = '';
      await condition(() => state.config !== null);
      watching = new CancellationScope();
      state.memory = await watching.run(() => watchAlerts(state)).catch(() => state.memory);
    }
    return continueWithMemo<typeof alerts>(state);
  });
}

function isSettings(payload: unknown): payload is Settings {
  const { config, revision } = (payload ?? {}) as Partial<Record<string, unknown>>;
  return typeof revision === 'string' && (config === null || typeof config === 'string');
}
