import { issueToken, type Renew } from '../http/auth/tokens.js';
import { Failure } from '../model/failure.js';

/** Fails with `message` for a single-use grant: the refresh token that came back would be lost with this process. */
export function withoutSpending(message: string): Renew {
  return (grant, context, stale) => {
    if (grant.singleUse) throw new Failure(message, { kind: 'credential', summary: 'single-use grant' });
    return issueToken(grant, context, stale);
  };
}
