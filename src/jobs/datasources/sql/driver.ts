export type Parameter = string | number | boolean | null;

export interface Login {
  host: string;
  port?: number;
  database?: string;
  username?: string;
  password?: string;
  /** Absent for a connection in the clear. */
  tls?: { rejectUnauthorized: boolean };
  timeoutMs: number;
}

/** One connection to a database. */
export interface Driver {
  /** What stands in a statement for its parameter of this number, from 1. */
  marker(number: number): string;
  /** Rows are fetched only as fast as they are taken. */
  rows(sql: string, parameters: Parameter[]): AsyncIterable<object>;
  /** Does not wait for a statement that is still running. */
  close(): void;
}
