// The `oauth2` block of a target.
import { z } from 'zod';
import type { Auth } from '../../http/auth/auth.js';
import { oauth2 } from '../../http/auth/oauth2.js';
import type { Transport } from '../../http/client.js';
import { httpUrl, optionalText, requiredText } from '../../schema/fields.js';

export const clientCredentials = z.strictObject({
  token_url: httpUrl.meta({ aliases: ['token_endpoint'] }),
  client_id: requiredText,
  client_secret: z.string().min(1),
  scope: optionalText,
  audience: optionalText,
  client_auth: z.enum(['body', 'basic']).default('body').describe('Where the id and the secret go.'),
});

export function loginOf(given: z.output<typeof clientCredentials>, transport: Transport): Auth {
  return oauth2({
    flow: { grant_type: 'client_credentials' },
    tokenUrl: given.token_url,
    clientId: given.client_id,
    clientSecret: given.client_secret,
    clientInHeader: given.client_auth === 'basic',
    scope: given.scope,
    fields: given.audience === undefined ? undefined : { audience: given.audience },
    transport,
  });
}
