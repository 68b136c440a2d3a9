import type { DataSourceType } from './datasource.js';

/** Each is loaded when a config names it. */
export const DATASOURCE_TYPES = {
  rest: async () => (await import('./rest/index.js')).rest,
  sql: async () => (await import('./sql/index.js')).sql,
  ldap: async () => (await import('./ldap/index.js')).ldap,
  file: async () => (await import('./file/index.js')).file,
} satisfies Record<string, () => Promise<DataSourceType>>;

export type DataSourceTypeName = keyof typeof DATASOURCE_TYPES;
