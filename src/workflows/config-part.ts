import { condition, setHandler } from '@temporalio/workflow';
import { configQuery } from './messages.js';
import { onSignals, outlastingCancel } from './signals.js';

/** Holds a part of a config that is too large for one payload, until its device has another. */
export function configPart(sealed: string): Promise<void> {
  let isRemoved = false;
  setHandler(configQuery, () => ({ sealed }));
  onSignals({ remove: () => void (isRemoved = true) });
  return outlastingCancel('It holds a part of a config', () => condition(() => isRemoved));
}
