import { writeFileSync } from 'node:fs';
import { configSchema } from './config-schema.js';
import { connectorDocs } from './connector-docs.js';

writeFileSync(
  new URL('../docs/pollard.schema.json', import.meta.url),
  `${JSON.stringify(await configSchema(), null, 2)}\n`,
);
for (const [name, text] of Object.entries(connectorDocs()))
  writeFileSync(new URL(`../docs/${name}`, import.meta.url), text);
