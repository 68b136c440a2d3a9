// The part of a config file that bears a tag, in a form that can be shared.
import { isObject, mapStrings, mapValues, parseContainer, textOf } from '../json/value.js';
import { isSecretName, MASK } from '../model/secrets.js';
import { folded, listAt, lookUp } from '../schema/spelling.js';
import type { JobSections } from './jobs.js';

const HARMLESS_HEADER = /^(accept|content-type|user-agent)/i;
const ONLY_A_REFERENCE = /^(\w+ )?\$(env|secret)?\{[^{}]*\}$/;
const ONLY_A_TOKEN = /^#[^#]+#$/;
/** Parameters that hold a credential in Azure's and Amazon's URLs, and whose names do not say so. */
const SIGNATURE = /^(sig|code|jwt|(.*[_-])?signature)$/i;
/** A long run of letters and digits is probably a key, whatever its parameter is called. */
const LIKE_A_KEY = /^(?=.*\d)(?=.*[a-z])(?=.*[a-z\d]{12})[\w%+/=.~-]{16,}$/i;
const URL_PASSWORD = /^((?:\w+:\/\/)?[^\s/:@]+:)([^\s/]+)(?=@)/;
const PARAMETER = /((?:^|[?&])([\w.%[\]-]+)=)((?:\$\w*\{[^{}]*\}|[^&\s'"])+)/g;
/** In an LDAP filter or a connection string. */
const CONDITION = /([(;]\s*([\w-]+)=)([^\s'"();]+)(?=[);]|$)/g;
const ASSIGNMENT = /(\b([\w-]+)['"]?\s*[=:]\s*['"])([^'"\n]+)(?=['"])/g;

/** What has one of the tags, and the tasks and data sources that it needs. With no tag, everything. */
export function exportJobs(file: unknown, tags: string[]): JobSections {
  const textsAt = (owner: unknown, key: string): string[] => listAt(owner, key).map((item) => textOf(item).trim());
  const select = (section: keyof JobSections, users: unknown[], by: string): unknown[] => {
    const needed = new Set(users.flatMap((user) => textsAt(user, by)));
    const isTagged = (entry: unknown): boolean =>
      textsAt(entry, 'tag').some((tag) => tags.map(folded).includes(folded(tag)));
    return listAt(file, section).filter(
      (entry) => tags.length === 0 || isTagged(entry) || needed.has(textsAt(entry, 'name')[0] ?? ''),
    );
  };
  const jobs = select('jobs', [], '');
  const steps = jobs.flatMap((job) => listAt(job, 'tasks'));
  const tasks = select('tasks', steps, 'task');
  const datasources = select('datasources', [...steps, ...tasks], 'datasource');
  return withoutSecrets({ datasources, tasks, jobs }, '') as JobSections;
}

function masked(secret: unknown): unknown {
  return ONLY_A_REFERENCE.test(textOf(secret)) || ONLY_A_TOKEN.test(textOf(secret)) ? secret : MASK;
}

function withoutSecrets(value: unknown, field: string): unknown {
  const header = (content: unknown, name: string): unknown => (HARMLESS_HEADER.test(name) ? content : masked(content));
  switch (folded(field)) {
    case 'password':
      return masked(value);
    case 'body': {
      const body = typeof value === 'string' ? (parseContainer(value) ?? value) : value;
      return mapStrings(body, (text, path) => (isSecretName(path.join()) ? masked(text) : inText(text)));
    }
    case 'headers':
      if (isObject(value)) return mapValues(value, header);
      return [value ?? []].flat().map((pair) => {
        const key = textOf(lookUp(pair, 'key') ?? lookUp(pair, 'name'));
        return { key, value: header(lookUp(pair, 'value') ?? lookUp(pair, 'name'), key) };
      });
    case 'mapping':
      return value;
    default:
      if (Array.isArray(value)) return value.map((item) => withoutSecrets(item, field));
      if (isObject(value)) return mapValues(value, withoutSecrets);
      return typeof value === 'string' ? inText(value) : value;
  }
}

/** In a URL, a form, a statement or a script. */
function inText(text: string): string {
  const change = (whole: string, before: string, name: string, value: string): string =>
    isSecretName(name) || SIGNATURE.test(name) || LIKE_A_KEY.test(value) ? `${before}${textOf(masked(value))}` : whole;
  return text
    .replace(URL_PASSWORD, (_, before: string, value: string) => before + textOf(masked(value)))
    .replace(PARAMETER, change)
    .replace(CONDITION, change)
    .replace(ASSIGNMENT, change);
}
