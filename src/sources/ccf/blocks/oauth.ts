import { z } from 'zod';
import type { Auth } from '../../../http/auth/auth.js';
import { oauth2, type OAuth2Flow } from '../../../http/auth/oauth2.js';
import type { Transport } from '../../../http/client.js';
import { withQuery } from '../../../http/request.js';
import { headers, httpUrl, optionalText } from '../../../schema/fields.js';
import { authType, ignored, parameters } from './fields.js';

/** What each grant needs beside the client. */
const NEEDED = {
  client_credentials: [],
  authorization_code: [],
  password: ['UserName', 'Password'],
  refresh_token: ['RefreshToken'],
} as const;

export const oauthBlock = z
  .object({
    type: authType('OAuth2'),
    GrantType: z
      .enum(['client_credentials', 'password', 'authorization_code', 'refresh_token'])
      .meta({
        aliases: ['FlowName'],
        spellings: {
          ClientCredentials: 'client_credentials',
          AuthCode: 'authorization_code',
          AuthorizationCode: 'authorization_code',
        },
      })
      .default('client_credentials'),
    TokenEndpoint: httpUrl,
    TokenEndpointMethod: z
      .literal('POST')
      .meta({ aliases: ['TokenEndpointHttpMethod'] })
      .optional(),
    TokenEndpointHeaders: headers,
    TokenEndpointQueryParameters: parameters,
    IsTokenEndpointPostPayloadJson: z
      .boolean()
      .default(false)
      .meta({ aliases: ['IsJsonRequest'] }),
    ClientId: z.string(),
    ClientSecret: z.string().optional(),
    IsCredentialsInHeaders: z
      .boolean()
      .default(false)
      .meta({ aliases: ['IsClientSecretInHeader'] }),
    APIKey: optionalText,
    Scope: optionalText,
    UserName: optionalText,
    Password: z.string().optional(),
    RefreshToken: optionalText,
    AuthorizationCode: optionalText,
    RedirectUri: optionalText.meta({ aliases: ['RedirectionEndpoint'] }),
    AuthorizationEndpoint: optionalText,
    AuthorizationEndpointQueryParameters: parameters,
    AuthorizationEndpointHeaders: ignored,
    AccessTokenPrepend: z.string().default('Bearer'),
    IsJwtBearerFlow: z
      .boolean()
      .refine((isOn) => !isOn, 'asks for the JWT bearer grant, which is not supported.')
      .optional(),
    RequestTimeoutInSeconds: z.number().optional(),
  })
  .superRefine((block, context) => {
    for (const key of NEEDED[block.GrantType]) {
      if (!block[key])
        context.addIssue({
          code: 'custom',
          path: [key],
          message: `is missing. The ${block.GrantType} grant needs it.`,
        });
    }
  });

type OAuthBlock = z.output<typeof oauthBlock>;

export function compileOAuth(block: OAuthBlock, transport: Transport, owner: string): Auth {
  const { AuthorizationEndpoint: url, APIKey: key } = block;
  const auth = oauth2({
    flow: flowOf(block),
    tokenUrl: block.TokenEndpoint,
    authorizationUrl:
      url && withQuery({ method: 'GET', url, headers: {} }, block.AuthorizationEndpointQueryParameters).url,
    clientId: block.ClientId,
    clientSecret: block.ClientSecret || undefined,
    // An application key takes the place of the client.
    clientInHeader: block.IsCredentialsInHeaders || key !== undefined,
    scope: block.Scope,
    headers: {
      ...(block.IsTokenEndpointPostPayloadJson && { 'content-type': 'application/json' }),
      ...(key && { authorization: `Bearer ${key}` }),
      ...block.TokenEndpointHeaders,
    },
    fields: block.TokenEndpointQueryParameters,
    prefix: block.AccessTokenPrepend,
    owner,
    transport,
  });
  return key ? { ...auth, secrets: [...auth.secrets, key] } : auth;
}

function flowOf({ GrantType: grant_type, ...block }: OAuthBlock): OAuth2Flow {
  if (grant_type === 'password') return { grant_type, username: block.UserName!, password: block.Password! };
  if (grant_type === 'client_credentials') return { grant_type };
  if (block.RefreshToken) return { grant_type: 'refresh_token', refresh_token: block.RefreshToken };
  return { grant_type: 'authorization_code', code: block.AuthorizationCode, redirect_uri: block.RedirectUri };
}
