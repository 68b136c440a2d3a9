// The auth types that log in with a request of any shape.
import { z } from 'zod';
import type { Auth } from '../../../http/auth/auth.js';
import { basicCredentials, prefixed } from '../../../http/auth/header.js';
import { jwtAuth } from '../../../http/auth/jwt.js';
import { sessionAuth } from '../../../http/auth/session.js';
import type { Transport } from '../../../http/client.js';
import { withFormBody, withHeaders, withJsonBody, withQuery, type HttpRequest } from '../../../http/request.js';
import { printJson, type JsonObject } from '../../../json/value.js';
import { isSecretName } from '../../../model/secrets.js';
import { headers, httpUrl, optionalJsonPath, optionalText } from '../../../schema/fields.js';
import { withoutKeys } from '../../../schema/spelling.js';
import { authType, method, parameters, positiveOr } from './fields.js';

/** A login field: its name in the request, and its value. */
const pair = z.union([
  z.object({ key: z.string().optional(), value: z.string() }),
  z.string().transform((value) => ({ key: undefined, value })),
]);

const loginFields = {
  userName: pair.optional().describe('The user, as text or as `{ key, value }`, where `key` names its field.'),
  password: pair.optional().describe('The password, in the same way.'),
  userNameKey: z
    .string()
    .default('username')
    .meta({ aliases: ['UsernameAttributeName'] })
    .describe("The name of the user's field."),
  userNameValue: z
    .string()
    .optional()
    .meta({ aliases: ['UsernameAttributeValue'] })
    .describe('In place of `userName`.'),
  passwordKey: z
    .string()
    .default('password')
    .meta({ aliases: ['PasswordAttributeName'] })
    .describe("The name of the password's field."),
  passwordValue: z
    .string()
    .optional()
    .meta({ aliases: ['PasswordAttributeValue'] })
    .describe('In place of `password`.'),
};

export const jwtBlock = z.object({
  type: authType('JwtToken'),
  ...loginFields,
  TokenEndpoint: httpUrl.describe('The URL of the login.'),
  TokenEndpointHttpMethod: method.default('POST').describe('Its method.'),
  Headers: headers.meta({ aliases: ['TokenEndpointHeaders', 'JwtTokenEndpointHeaders'] }).describe('Its headers.'),
  QueryParameters: parameters
    .meta({ aliases: ['TokenEndpointQueryParameters'] })
    .describe(
      'Its parameters. They go in both the query and the body, and in each alone if that is refused. Those named like secrets are tried in the body first.',
    ),
  IsCredentialsInHeaders: z.boolean().default(false).describe('Send the user and the password as HTTP Basic.'),
  IsJsonRequest: z
    .boolean()
    .default(false)
    .meta({ aliases: ['IsTokenEndpointPostPayloadJson'] })
    .describe('Send JSON, and not a form.'),
  UserToken: optionalText.describe('Log in with this in `Authorization`, in place of a user.'),
  UserTokenPrepend: z.string().optional().describe('What goes before it. By default `Bearer`.'),
  JwtTokenJsonPath: optionalJsonPath.describe(
    'Where the answer holds the token. By default, under a usual key such as `access_token`.',
  ),
  JwtTokenInResponseHeader: z.boolean().default(false).describe('The token comes in a header.'),
  JwtTokenHeaderName: z.string().default('Authorization').describe('That header.'),
  JwtTokenIdentifier: optionalText.describe('A prefix to take off the token.'),
  NoAccessTokenPrepend: z.boolean().default(false).describe('Send the token with nothing before it.'),
  AccessTokenPrepend: z.string().optional().describe('What goes before the token. By default `Bearer`.'),
  RequestTimeoutInSeconds: positiveOr(100).describe('Seconds that the login may take.'),
});

export const sessionBlock = z.object({
  type: authType('Session'),
  ...loginFields,
  sessionLoginRequestUri: httpUrl.describe('The URL of the login, a POST.'),
  sessionIdName: optionalText.describe(
    "The cookie, header or field that holds the session's id. By default, all cookies are sent back.",
  ),
  sessionTimeoutInMinutes: z.number().optional().describe('Log in again after this long.'),
  headers: headers.describe('Headers of the login and of data requests.'),
  queryParameters: parameters.describe('The query of the login.'),
  isPostPayloadJson: z.boolean().default(false).describe('Send JSON, and not a form.'),
});

interface Login {
  user?: string;
  password?: string;
  fields: JsonObject;
}

function loginOf(block: z.output<z.ZodObject<typeof loginFields>>): Login {
  const user = block.userName?.value ?? block.userNameValue;
  const password = block.password?.value ?? block.passwordValue;
  return {
    user,
    password,
    fields: { [block.userName?.key ?? block.userNameKey]: user, [block.password?.key ?? block.passwordKey]: password },
  };
}

function withFields(request: HttpRequest, fields: JsonObject, isJson: boolean): HttpRequest {
  if (request.method === 'GET') return withQuery(request, fields);
  return isJson || request.headers['content-type']?.includes('json')
    ? withJsonBody(request, fields)
    : withFormBody(request, fields);
}

export function compileJwt(block: z.output<typeof jwtBlock>, transport: Transport): Auth {
  const { user = '', password = '', fields } = loginOf(block);
  const basic = basicCredentials(user, password);
  const authorization = block.UserToken
    ? prefixed(block.UserTokenPrepend ?? 'Bearer', block.UserToken)
    : block.IsCredentialsInHeaders && `Basic ${basic}`;
  const bare = {
    method: block.TokenEndpointHttpMethod,
    url: block.TokenEndpoint,
    headers: { ...(authorization && { authorization }) },
  };
  // With no user token to go before, its prefix can only be meant for the access token.
  const prefix = block.AccessTokenPrepend ?? ((!block.UserToken && block.UserTokenPrepend) || 'Bearer');
  const written = authorization ? withoutKeys(block.Headers, ['authorization']) : block.Headers;
  const login = (inQuery: JsonObject, inBody: JsonObject): HttpRequest =>
    withFields(
      withQuery(withHeaders(bare, written), inQuery),
      { ...(!authorization && fields), ...inBody },
      block.IsJsonRequest,
    );
  // Microsoft documents these as a query, and published files put fields of the body there. A URL may be logged.
  const { QueryParameters: given } = block;
  const mayBeLogged = !Object.keys(given).some(isSecretName);
  const forms = [...(mayBeLogged ? [login(given, given)] : []), login({}, given), login(given, {})];
  return jwtAuth({
    credential: login({}, given),
    requests: [
      ...new Map(forms.map((form) => [block.TokenEndpointHttpMethod === 'GET' ? '' : printJson(form), form])).values(),
    ],
    path: block.JwtTokenJsonPath,
    header: block.JwtTokenInResponseHeader ? block.JwtTokenHeaderName : undefined,
    strip: block.JwtTokenIdentifier,
    prefix: block.NoAccessTokenPrepend ? '' : prefix,
    secrets: [password, basic, block.UserToken],
    transport,
  });
}

export function compileSession(block: z.output<typeof sessionBlock>, transport: Transport): Auth {
  const { password = '', fields } = loginOf(block);
  const bare = withQuery({ method: 'POST', url: block.sessionLoginRequestUri, headers: {} }, block.queryParameters);
  return sessionAuth({
    request: withFields(withHeaders(bare, block.headers), fields, block.isPostPayloadJson),
    idName: block.sessionIdName,
    lifetimeMs: (block.sessionTimeoutInMinutes ?? 0) * 60_000 || undefined,
    headers: block.headers,
    secrets: [password],
    transport,
  });
}
