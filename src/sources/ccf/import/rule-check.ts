// Loads a rule beside its connectors, as `validate` will.
import { Scope, type Problem } from '../../../schema/scope.js';
import type { DeviceInput, DeviceType } from '../../source.js';
import { ccf } from '../index.js';
import type { SourceFile } from './solution.js';

/** What the rule adds to the problems of the connectors that are not `disabled`. */
export function ruleProblems(rule: SourceFile, file: SourceFile, disabled: string[], device: DeviceInput): Problem[] {
  const { files = {} }: DeviceType = ccf;
  const ruleKey = files.dcr_file ?? 'dcr_file';
  const ccf_overrides = Object.fromEntries(disabled.map((name) => [name, { disabled: true }]));
  const problemsWith = (more: object): Problem[] => {
    const scope = Scope.root(([key]) => ({ file: (key === ruleKey ? rule : file).path, line: 0, isBlock: true }));
    const properties = { ...device.properties, ccf_config: file.text, ccf_overrides, ...more };
    ccf.compile({ ...device, properties, scope });
    return scope.problems;
  };
  const without = new Set(problemsWith({}).map(({ message }) => message));
  return problemsWith({ [ruleKey]: rule.text }).filter(({ message }) => !without.has(message));
}
