// Whether a connector reaches its API, apart from whether its polls succeed.
import type { FailureKind } from './failure.js';
import type { ConnectorMemo } from './status.js';
import { MINUTE } from './window.js';

export type ConnectionStatus = 'Connected' | 'Connecting…' | 'Connection Fault';

/** These come after the API has answered. */
const PAST_THE_API: FailureKind[] = ['response', 'target', 'throttled', 'storage'];

/** Null while the connector is parked. The reason for a fault is its last error. */
export function connectionOf(memo: ConnectorMemo | undefined, now: number): ConnectionStatus | null {
  if (!memo) return 'Connecting…';
  const { state, failure, failingSince, lastSuccessAt, lastEventAt } = memo;
  if (state !== 'running' && state !== 'failing') return null;
  if (!failure) return (lastSuccessAt ?? lastEventAt) === null ? 'Connecting…' : 'Connected';
  if (PAST_THE_API.includes(failure.kind) || (failure.kind === 'status' && !failure.retryable)) return 'Connected';
  return failure.retryable && now - (failingSince ?? now) < MINUTE ? 'Connecting…' : 'Connection Fault';
}
