// Writes the smallest file in MaxMind's format: one record, for the IPv4 addresses from 128.0.0.0 on.

const head = (type, size) => Buffer.from([(type << 5) | size]);

function encoded(value) {
  if (typeof value === 'string') return Buffer.concat([head(2, Buffer.byteLength(value)), Buffer.from(value)]);
  if (Number.isInteger(value)) return Buffer.concat([head(5, 1), Buffer.from([value])]);
  if (Array.isArray(value)) return Buffer.concat([head(0, value.length), Buffer.from([4]), ...value.map(encoded)]);
  if (typeof value === 'object')
    return Buffer.concat([head(7, Object.keys(value).length), ...Object.entries(value).flat().map(encoded)]);
  const double = Buffer.alloc(8);
  double.writeDoubleBE(value);
  return Buffer.concat([head(3, 8), double]);
}

export function geoipFile(record) {
  const tree = Buffer.from([0, 0, 1, 0, 0, 17]);
  const metadata = { node_count: 1, record_size: 24, ip_version: 4, binary_format_major_version: 2, build_epoch: 1 };
  const marker = Buffer.from('\xab\xcd\xefMaxMind.com', 'latin1');
  return Buffer.concat([tree, Buffer.alloc(16), encoded(record), marker, encoded(metadata)]);
}
