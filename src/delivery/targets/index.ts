import type { TargetType } from '../target.js';
import { consoleTarget } from './console.js';
import { elasticTarget } from './elastic/index.js';
import { fileTarget } from './file.js';
import { httpTarget } from './http.js';
import { s3Target } from './s3/index.js';
import { sentinelTarget } from './sentinel.js';
import { splunkTarget } from './splunk.js';

export const TARGET_TYPES = {
  console: consoleTarget,
  elastic: elasticTarget,
  file: fileTarget,
  http: httpTarget,
  s3: s3Target,
  sentinel: sentinelTarget,
  splunk: splunkTarget,
} satisfies Record<string, TargetType>;
