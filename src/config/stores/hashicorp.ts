// HashiCorp Vault's KV engine, version 2.
import { z } from 'zod';
import type { Transport } from '../../http/client.js';
import { exchange } from '../../http/endpoint.js';
import { originOf, withJsonBody, type HttpRequest } from '../../http/request.js';
import { isObject, parseContainer, textOf, valueAt } from '../../json/value.js';
import { HOUR, MINUTE, SECOND } from '../../model/window.js';
import { requiredText } from '../../schema/fields.js';
import {
  cacheTtl,
  credentialIn,
  inPath,
  oneOf,
  rootOf,
  transportWith,
  Withheld,
  type StoreSite,
  type StoreType,
} from './store.js';

/** After a renewal that found the server down. */
const RETRY_MS = 2 * SECOND;
/** A token that is refused this soon after its login has not expired. */
const YOUNG_MS = 2 * SECOND;
/** Vault locks a role after five wrong logins, and forgets them only after 15 minutes without one. */
const REFUSED_MS = 16 * MINUTE;
/** The pause doubles up to this, so that workers which take turns leave Vault those 15 minutes too. */
const LONGEST_REFUSED_MS = 4 * HOUR;

const properties = z
  .strictObject({
    address: requiredText.meta({ aliases: ['url'] }).describe('The server, such as https://vault.example.com:8200.'),
    token: requiredText.optional(),
    token_file: requiredText.optional().describe("A file that holds the token, such as Vault Agent's sink."),
    role_id: requiredText.optional().describe('Logs in with AppRole.'),
    secret_id: requiredText.optional(),
    secret_id_file: requiredText.optional(),
    approle_mount: requiredText.default('approle'),
    mount: requiredText.default('secret').describe('Where the KV engine, version 2, is mounted.'),
    namespace: requiredText.optional(),
    tls: z.looseObject({}).optional().describe('A private authority or a client certificate, as a target takes them.'),
    cache_ttl: cacheTtl,
  })
  .refine(...oneOf('token', 'token_file', 'role_id'))
  .refine(({ role_id, secret_id, secret_id_file }) => role_id ?? !(secret_id ?? secret_id_file), {
    path: ['role_id'],
    error: 'is missing. A secret_id needs it.',
  });

type Properties = z.output<typeof properties>;

export const hashicorpVault = {
  properties,
  open(given, site) {
    const vault = new Vault(given, site);
    return (path) => vault.read(path);
  },
} satisfies StoreType<Properties>;

interface Answer {
  status: number;
  body: unknown;
  /** The status and Vault's own words. */
  told: string;
}

class Vault {
  readonly #root: string;
  readonly #transport: Transport;
  #login?: Promise<string>;
  #current?: { token: string; since: number };
  #renewal?: NodeJS.Timeout;
  #refused?: { secretId?: string; at: number; pauseMs: number; error: Error };

  constructor(
    private readonly given: Properties,
    private readonly site: StoreSite,
  ) {
    this.#root = `${rootOf(given.address, 'address')}/v1`;
    this.#transport = transportWith(given.tls, site);
  }

  async read(path: string, mayRetry = true): Promise<Record<string, unknown>> {
    const { mount, role_id } = this.given;
    const token = await this.#token();
    const { status, body, told } = await this.#call(`${inPath(mount)}/data/${inPath(path)}`, token);
    const data = valueAt(body, ['data', 'data']);
    if (status === 200 && isObject(data)) return data;
    if (status === 404) throw new Withheld(`it has no secret "${path}" in a KV 2 engine at "${mount}"`, 'missing');
    if (status !== 403) throw new Error(told);

    // Vault answers alike for a dead token and for a policy that forbids the path.
    const isAlive = (await this.#call('auth/token/lookup-self', token)).status === 200;
    const isYoung = this.#current?.token === token && Date.now() - this.#current.since < YOUNG_MS;
    if (isAlive || (role_id && (isYoung || !mayRetry)))
      throw new Withheld(`the token's policies do not let it read ${mount}/data/${path}`, 'denied');
    this.#drop(token);
    if (mayRetry && (await this.#token()) !== token) return this.read(path, false);
    throw new Error(`its token is wrong, expired or revoked (${told})`);
  }

  async #token(): Promise<string> {
    const { token, token_file, role_id } = this.given;
    if (role_id === undefined) return this.#keep(credentialIn(token, token_file, this.site));
    return (this.#login ??= this.#logIn().catch((error: unknown) => {
      this.#login = undefined;
      throw error;
    }));
  }

  async #logIn(): Promise<string> {
    const { role_id, secret_id: id, secret_id_file: file, approle_mount } = this.given;
    const secret_id = (id ?? file) && credentialIn(id, file, this.site);
    const before = this.#refused?.secretId === secret_id ? this.#refused : undefined;
    if (before && Date.now() - before.at < before.pauseMs) throw before.error;

    const path = `auth/${inPath(approle_mount)}/login`;
    const { status, body, told } = await this.#call(path, undefined, { role_id, secret_id });
    const token = valueAt(body, ['auth', 'client_token']);
    if (typeof token === 'string') {
      this.#refused = undefined;
      this.site.http.secrets.addAcquired(token);
      return this.#keep(token);
    }
    // Only wrong credentials count towards a lock. A role that is locked already answers 403.
    if (status !== 400) throw new Error(`the AppRole login failed (${told})`);
    const pauseMs = before ? Math.min(2 * before.pauseMs, LONGEST_REFUSED_MS) : REFUSED_MS;
    const error = new Error(
      `the AppRole login failed (${told}). This secret_id is tried again after ${pauseMs / MINUTE} minutes, and a new one at once`,
    );
    this.#refused = { secretId: secret_id, at: Date.now(), pauseMs, error };
    throw error;
  }

  #keep(token: string): string {
    if (this.#current?.token !== token) {
      this.#current = { token, since: Date.now() };
      this.#renewIn(0, token);
    }
    return token;
  }

  /** The next read logs in again, if it can. */
  #drop(token: string): void {
    if (this.#current?.token === token && this.given.role_id) this.#login = this.#current = undefined;
  }

  /** On a timer, since a token may live for less than the values are cached. */
  #renewIn(ms: number, token: string): void {
    if (this.#current?.token !== token) return;
    clearTimeout(this.#renewal);
    const renew = (): void => void this.#renew(token).catch(() => this.#renewIn(RETRY_MS, token));
    this.#renewal = setTimeout(renew, ms).unref();
  }

  async #renew(token: string): Promise<void> {
    const { status, body, told } = await this.#call('auth/token/renew-self', token, {});
    if (status === 429 || status >= 500) throw new Error(told);
    // One that needs no renewal, or can have none, is used for as long as it works.
    const leaseMs = Number(valueAt(body, ['auth', 'lease_duration']) ?? 0) * SECOND;
    if (leaseMs > 0) this.#renewIn(Math.min(leaseMs / 3, HOUR), token);
  }

  async #call(path: string, token?: string, payload?: object): Promise<Answer> {
    const { namespace } = this.given;
    const { http } = this.site;
    const headers = { ...(token && { 'x-vault-token': token }), ...(namespace && { 'x-vault-namespace': namespace }) };
    const plain: HttpRequest = { method: payload ? 'POST' : 'GET', url: `${this.#root}/${path}`, headers };
    const endpoint = { origins: [originOf(this.#root)], transport: this.#transport };
    const response = await exchange(endpoint, payload ? withJsonBody(plain, payload) : plain, http);
    const { status } = response;
    const body = parseContainer(await response.text());
    const errors = [valueAt(body, ['errors']) ?? []].flat().map(textOf);
    if (!isObject(body)) throw new Error(`${originOf(this.#root)} answered HTTP ${status}, and not as Vault does`);
    return { status, body, told: http.secrets.excerpt([`HTTP ${status}`, ...errors].join(': ')).trim() };
  }
}
