import type { Transport } from '../client.js';
import type { HttpContext, Issued } from '../context.js';
import { withHeaders, type HttpRequest } from '../request.js';
import type { Auth } from './auth.js';
import { jsonOf, logIn, noToken } from './login.js';

export interface SessionLogin {
  request: HttpRequest;
  /** The cookie, response header or body field that holds the session's id. */
  idName?: string;
  lifetimeMs?: number;
  /** Sent on data requests too. */
  headers: Record<string, string>;
  secrets: string[];
  transport: Transport;
}

/** Logs in, and sends back the cookies that it was given. An id that was no cookie returns as a header, too. */
export function sessionAuth({ request, idName, lifetimeMs, headers, secrets, transport }: SessionLogin): Auth {
  async function issue(context: HttpContext): Promise<Issued> {
    const response = await logIn(request, transport, context);
    const body = await jsonOf(response);
    const { cookies } = response;
    const id = idName && (response.header(idName) ?? body?.get(idName)?.text);
    if (id && idName.toLowerCase() !== 'set-cookie' && idIn(cookies) === undefined) {
      return { value: [`${idName}=${id}`, ...cookies].join('; '), lifetimeMs };
    }
    if (cookies.length === 0) throw noToken(response, idName ?? 'Set-Cookie', body);
    return { value: cookies.join('; '), lifetimeMs };
  }

  function idIn(cookies: string[]): string | undefined {
    return cookies.find((cookie) => cookie.startsWith(`${idName}=`))?.slice(`${idName}=`.length);
  }

  return {
    grant: { credential: request, isSession: true, issue },
    secrets,
    apply(data, token) {
      const cookie = token?.value ?? '';
      const id = idIn(cookie.split('; '));
      const { 'content-type': _, ...shared } = withHeaders({ ...data, headers: {} }, headers).headers;
      return withHeaders(
        { ...data, headers: { ...shared, ...data.headers } },
        { cookie, ...(idName && id && { [idName]: id }) },
      );
    },
  };
}
