// AWS Secrets Manager.
import { isUtf8 } from 'node:buffer';
import { z } from 'zod';
import { awsHandler } from '../../http/aws-handler.js';
import { messageOf } from '../../model/failure.js';
import { requiredText } from '../../schema/fields.js';
import { cacheTtl, rootOf, TRANSPORT, Withheld, type ReadSecret, type StoreType } from './store.js';

/** Errors that concern one secret, while the store works. */
const DENIALS = /^(AccessDenied|DecryptionFailure|InvalidRequest|InvalidParameter|Validation)/;

const properties = z
  .strictObject({
    region: requiredText.optional().describe("By default, what the SDK's own settings say, such as AWS_REGION."),
    access_key_id: requiredText.optional().describe("Without keys, the SDK's chain of credentials is used."),
    secret_access_key: requiredText.optional(),
    session_token: requiredText.optional(),
    endpoint: requiredText.optional().describe('A VPC endpoint, or another server that speaks the protocol.'),
    cache_ttl: cacheTtl,
  })
  .refine(
    (given) => (given.access_key_id === undefined) === (given.secret_access_key === undefined),
    'needs both access_key_id and secret_access_key, or neither.',
  );

type Properties = z.output<typeof properties>;

export const awsSecretsManager = {
  properties,
  open(given, { http }) {
    http.secrets.add(given.secret_access_key, given.session_token);
    const endpoint = given.endpoint && rootOf(given.endpoint, 'endpoint');
    let connected: Promise<ReadSecret> | undefined;
    return async (name) => (await (connected ??= connect({ ...given, endpoint })))(name);
  },
} satisfies StoreType<Properties>;

async function connect(given: Properties): Promise<ReadSecret> {
  const { SecretsManagerClient, GetSecretValueCommand } = await import('@aws-sdk/client-secrets-manager');
  const { region, endpoint, access_key_id: accessKeyId, secret_access_key: secretAccessKey } = given;
  const credentials =
    accessKeyId && secretAccessKey ? { accessKeyId, secretAccessKey, sessionToken: given.session_token } : undefined;
  const client = new SecretsManagerClient({ region, endpoint, credentials, requestHandler: awsHandler(TRANSPORT) });

  return async (name) => {
    try {
      const { SecretString, SecretBinary = [] } = await client.send(new GetSecretValueCommand({ SecretId: name }), {
        abortSignal: AbortSignal.timeout(TRANSPORT.timeoutMs),
      });
      const bytes = Buffer.from(SecretBinary);
      if (!isUtf8(bytes)) throw new Withheld(`its secret "${name}" is binary, and not text in UTF-8`, 'missing');
      return SecretString ?? bytes.toString();
    } catch (error) {
      const kind = error instanceof Error ? error.name : '';
      if (kind === 'ResourceNotFoundException') throw new Withheld(`it has no secret "${name}"`, 'missing');
      // AWS keeps a deleted secret for a recovery window of up to 30 days, and refuses it in these words.
      if (kind === 'InvalidRequestException' && /delet/i.test(messageOf(error)))
        throw new Withheld(`its secret "${name}" has been deleted`, 'missing');
      if (kind === 'AbortError') throw new Error(`no answer came in ${TRANSPORT.timeoutMs / 1000} s`, { cause: error });
      // The parser's own message may quote the answer, and so the secret.
      if (kind === 'SyntaxError') throw new Error('its answer is not that of Secrets Manager', { cause: error });
      throw DENIALS.test(kind) ? new Withheld(`${kind}: ${messageOf(error)}`, 'denied') : error;
    }
  };
}
