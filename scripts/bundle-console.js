// Bundles the console, so that the package serves it with no library of its own to install or to fetch.
import { join } from 'node:path';
import { build } from 'esbuild';

await build({
  absWorkingDir: join(import.meta.dirname, '..'),
  entryPoints: ['console/index.html', 'console/main.tsx', 'console/style.css'],
  outdir: 'dist/console',
  loader: { '.html': 'copy' },
  bundle: true,
  minify: true,
  format: 'esm',
  target: 'es2022',
  logLevel: 'warning',
});
