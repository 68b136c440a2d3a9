import { storedToken } from '../activities/tokens.js';
import { credentialName, tokenFrom } from '../http/auth/tokens.js';
import type { Grant, Issued } from '../http/context.js';
import { credentialId } from '../model/ids.js';
import { startOptionsOf, type Cluster } from './cluster.js';

/** Hands an authorization's first tokens to the credential's workflow. A signal is safe with no worker alive. */
export async function storeAuthorization({ client, keyring }: Cluster, grant: Grant, issued: Issued): Promise<void> {
  await client.workflow.signalWithStart('credential', {
    ...startOptionsOf(credentialId(credentialName(grant))),
    signal: 'consent',
    signalArgs: [storedToken(tokenFrom(issued), grant, keyring)],
  });
}
