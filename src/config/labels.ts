// Labels: what a config knows of a tenant beside its properties, such as the index that its events belong in.
import type { DeliverySections } from '../delivery/layout.js';
import type { Routing } from '../delivery/routing.js';
import { mapStrings, textOf, type JsonObject } from '../json/value.js';
import { isSecretName } from '../model/secrets.js';
import type { Scope } from '../schema/scope.js';
import { folded, lettersOf, lookUp, notKnown, textAt } from '../schema/spelling.js';
import { referencesIn } from './reference-syntax.js';

export type Labels = Record<string, string>;

/** Without a name, it stands for all labels. */
const MENTION = /_ingest\??\.labels\b(?:\??\.([\p{L}\p{N}_-]+)|(?:\?\.)?\[\s*['"]([^'"]+)['"]\s*\])?/giu;
const LEAVES_FOLDER = /[/\\]|^\.+$/;

function mentionsIn(written: unknown, found: (name: string | undefined, path: (string | number)[]) => void): void {
  mapStrings(written, (text, path) => {
    for (const [, dotted, quoted] of text.matchAll(MENTION)) found(dotted ?? quoted, path);
  });
}

/**
 * The labels that a config file reads. A device carries only those, so a note in the tenants file changes no device,
 * and the secret in another device's column goes nowhere.
 */
export class LabelUse {
  /** As each is spelled, with the first place that reads it. */
  readonly #mentions = new Map<string, Scope>();
  readonly #offered = new Set<string>();
  #readsAll = false;

  /** `scope` is that of the whole file. */
  constructor(sections: object, scope: Scope) {
    mentionsIn(sections, (name, path) => {
      if (name === undefined) this.#readsAll = true;
      else if (!this.#mentions.has(name)) this.#mentions.set(name, scope.at(...path));
    });
  }

  isNamed(name: string): boolean {
    return [...this.#mentions.keys()].some((mention) => lettersOf(mention) === lettersOf(name));
  }

  isRead(name: string): boolean {
    return this.isNamed(name) || (this.#readsAll && !isSecretName(name));
  }

  /** Some device has a label of this name, or a column for it. */
  offer(name: string): void {
    this.#offered.add(name);
  }

  /** Of the labels that a device is given, those that are read. Later ones lie over earlier ones. */
  pick(given: (JsonObject | undefined)[], scope: Scope): Labels | undefined {
    const labels = new Map<string, string>();
    for (const [name, written] of given.flatMap((each) => Object.entries(each ?? {}))) {
      this.offer(name);
      const value = textOf(written).trim();
      if (value === '' || !this.isRead(name)) continue;
      if (referencesIn(value).length > 0)
        scope.at('labels', name).error('holds a reference, but a label is plain text.');
      const spellings = [...this.#mentions.keys()].filter((mention) => lettersOf(mention) === lettersOf(name));
      for (const spelling of spellings.length > 0 ? spellings : [folded(name)]) labels.set(spelling, value);
    }
    return labels.size > 0 ? Object.fromEntries(labels) : undefined;
  }

  /** Once all devices have been read. A condition on a misspelled label would never hold. */
  reportUnknown(): void {
    const offered = new Set(Array.from(this.#offered, lettersOf));
    for (const [name, scope] of this.#mentions)
      if (!offered.has(lettersOf(name))) scope.error(`reads a label, but ${notKnown(name, [...this.#offered])}`);
  }
}

/** Without its label, a tenant's events would go to a default index or folder, among those of others. */
export function checkTargetLabels(
  { shared, labels }: { shared: DeliverySections; labels?: Labels },
  { uses }: Routing,
  scope: Scope,
): void {
  for (const target of uses?.targets.map((index) => shared.targets[index]) ?? []) {
    if (lookUp(target, 'status') === false) continue;
    const owner = `the target "${textOf(lookUp(target, 'name'))}"`;
    const isFile = folded(textAt(target, 'type')) === 'file';
    mentionsIn(lookUp(target, 'properties'), (name = '') => {
      const value = lookUp(labels, name) as string | undefined;
      if (value === undefined) scope.error(`has no label "${name}", which ${owner} needs. Give it one.`);
      else if (isFile && LEAVES_FOLDER.test(value))
        scope.error(`has a label "${name}" that would lead ${owner} out of its folder. Take out its slashes and dots.`);
    });
  }
}
