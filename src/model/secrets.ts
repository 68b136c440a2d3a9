import { oneLine } from './wording.js';

export const MASK = '***';

const SECRET_NAME =
  /authoriz|authentic|(?<!o)auth(?![a-z\d])|cookie|token(?!_?(ur[li]|endpoint))|secret|pass(w|ph|code|(?![a-z]))|pwd|credential|appid/i;
const KEY_NAME = /(?<!(sort|partition|primary|foreign|cache|mon)[_-]?)key(?!word|board|id$)/i;

/** Whether a header, a variable or a property is named as if it held a secret. */
export function isSecretName(name: string): boolean {
  return SECRET_NAME.test(name) || KEY_NAME.test(name);
}

/** A user name alone counts only for the web. Elsewhere it is an account, as in `ssh://git@host`. */
const URL_PASSWORD = /(?<=(http|ws)s?:\\?\/\\?\/|:\/\/)([^\s/?#:"]*:(?!@))?([^\s/?#"]+)(?=@([^\s/?#"'\\]*))/gi;
/** What stands for a value: `${NAME}`, `{{name}}`, `[vars.name]`, or a piece of an ARM expression. */
const PLACEHOLDER = /^(\$\w*)?[{['].*[}\]']:?$/;

/** Changes the password of each URL in a text, or its user name if it has none. `owner` is `user:@host` or `@host`. */
export function mapUrlPasswords(
  text: string,
  change: (password: string, owner: string) => string,
  changePlaceholder = (placeholder: string): string => placeholder,
): string {
  return text.replace(URL_PASSWORD, (whole, web: string | undefined, user = '', password: string, host: string) =>
    web || user
      ? `${user}${(PLACEHOLDER.test(password) ? changePlaceholder : change)(password, `${user}@${host}`)}`
      : whole,
  );
}

/** Masking a shorter value would shred ordinary words, and give the value away by doing so. */
const SHORTEST = 4;
const MOST_TOKENS = 256;

/** The secret values that a device has used, so that none of them reaches a log, an error or a status. */
export class Secrets {
  readonly #configured = new Set<string>();
  readonly #acquired = new Set<string>();
  readonly #exempt = new Set<string | undefined>();

  add(...values: (string | undefined)[]): void {
    const secrets = values.filter((value) => !this.#exempt.has(value));
    for (const spelling of secrets.flatMap(spellingsOf)) this.#configured.add(spelling);
  }

  /** This text is no secret, although it may be added as one. */
  exempt(text: string): void {
    this.#exempt.add(text);
  }

  /** For tokens, which come and go: only the latest are remembered. */
  addAcquired(...values: (string | undefined)[]): void {
    for (const spelling of values.flatMap(spellingsOf)) {
      this.#acquired.delete(spelling);
      this.#acquired.add(spelling);
    }
    for (const oldest of this.#acquired) {
      if (this.#acquired.size <= MOST_TOKENS) break;
      this.#acquired.delete(oldest);
    }
  }

  scrub(text: string): string {
    // Longest first, or a secret that contains another would be left in part.
    const values = [...this.#configured, ...this.#acquired].filter((value) => text.includes(value));
    values.sort((a, b) => b.length - a.length);
    return values.reduce((masked, value) => masked.replaceAll(value, MASK), text);
  }

  /** The head of a text from outside. It is scrubbed before it is cut, so that no secret is left in half. */
  excerpt(text: string): string {
    return oneLine(this.scrub(text.slice(0, 20_000))).slice(0, 500);
  }
}

/** The value as it looks in plain text, a JSON string, a URL and a form. */
function spellingsOf(value: string | undefined): string[] {
  if (value === undefined || value.length < SHORTEST) return [];
  const json = JSON.stringify(value).slice(1, -1);
  const form = new URLSearchParams({ v: value }).toString().slice(2);
  return [value, json, json.replaceAll('/', '\\/'), form, encodeURIComponent(value)];
}
