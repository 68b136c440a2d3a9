// Compiles what an import has made, as `validate` will.
import type { JsonObject } from '../../../json/value.js';
import { Secrets } from '../../../model/secrets.js';
import { Scope, type Problem } from '../../../schema/scope.js';
import type { DeviceInput } from '../../source.js';
import { ccf } from '../index.js';
import type { SourceFile } from './solution.js';

export function madeUpDevice(properties: JsonObject, scope: Scope): DeviceInput {
  const names = { name: 'import', liveName: 'import' };
  return { ...names, isReplay: false, properties, unresolved: new Set(), baseDir: '.', secrets: new Secrets(), scope };
}

/** What the rule adds to the problems of the connectors that are not `disabled`. */
export function ruleProblems(rule: SourceFile, file: SourceFile, disabled: string[], device: DeviceInput): Problem[] {
  const ccf_overrides = Object.fromEntries(disabled.map((name) => [name, { disabled: true }]));
  const problemsWith = (more: object): Problem[] => {
    const scope = Scope.root(([key]) => ({ file: (key === 'dcr' ? rule : file).path, line: 0, isBlock: true }));
    const properties = { ...device.properties, ccf_config: file.text, ccf_overrides, ...more };
    ccf.compile({ ...device, properties, scope });
    return scope.problems;
  };
  const without = new Set(problemsWith({}).map(({ message }) => message));
  return problemsWith({ dcr: rule.text }).filter(({ message }) => !without.has(message));
}
