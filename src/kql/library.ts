// Libraries that are loaded on first use, so that a config that needs none starts quickly.
import { createRequire } from 'node:module';

interface Libraries {
  re2js: typeof import('re2js');
  'fast-xml-parser': typeof import('fast-xml-parser');
  'mmdb-lib': typeof import('mmdb-lib');
  '@marcbachmann/cel-js': typeof import('@marcbachmann/cel-js');
}

const require = createRequire(import.meta.url);
const loaded: Partial<Libraries> = {};

export function library<Name extends keyof Libraries>(name: Name): Libraries[Name] {
  if (loaded[name]) return loaded[name];
  const file = require.resolve(name);
  // A time limit may have interrupted an earlier load.
  if (require.cache[file]?.loaded === false) delete require.cache[file];
  return (loaded[name] = require(file) as Libraries[Name]);
}
