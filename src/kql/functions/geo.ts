// geo_location(), answered from a file in MaxMind's format where Azure asks a service of its own.
import { readFileSync, statSync } from 'node:fs';
import { isIP } from 'node:net';
import type { CityResponse, Reader } from 'mmdb-lib';
import { messageOf } from '../../model/failure.js';
import { MINUTE } from '../../model/window.js';
import { constant, type Definition } from '../formula.js';
import { library } from '../library.js';
import type { Bag, Value } from '../values/value.js';
import { define, requireCount } from './define.js';

interface Database {
  reader: Reader<CityResponse>;
  changedAt: number;
  checkedAt: number;
}

const databases = new Map<string, Database>();

export function geoLocation(file?: string): Definition {
  return (args, site) => {
    requireCount(args, site, 1);
    if (file === undefined) {
      site.warn("geo_location() needs Microsoft's service, so it gives an empty object. Set geoip_file to fill it");
      return constant('dynamic', new Map());
    }
    readerOf(file);
    return define(['string'], 'dynamic', (address) => placeOf(address.trim(), readerOf(file)))(args, site);
  };
}

function placeOf(address: string, reader: Reader<CityResponse>): Bag {
  const version = isIP(address);
  const found = version !== 0 && version <= reader.metadata.ipVersion ? reader.get(address) : null;
  const members = Object.entries<Value | undefined>({
    Country: found?.country?.names?.en,
    Region: found?.continent?.names?.en,
    State: found?.subdivisions?.[0]?.names?.en,
    City: found?.city?.names?.en,
    Latitude: found?.location?.latitude,
    Longitude: found?.location?.longitude,
  });
  return new Map(members.filter((member): member is [string, Value] => member[1] !== undefined));
}

/** These files are replaced every week. While the new one cannot be read, the old one serves. */
function readerOf(file: string): Reader<CityResponse> {
  const known = databases.get(file);
  const checkedAt = Date.now();
  if (known && checkedAt - known.checkedAt < MINUTE) return known.reader;
  if (known) known.checkedAt = checkedAt;
  try {
    const { mtimeMs: changedAt } = statSync(file);
    const mmdb = library('mmdb-lib');
    if (changedAt !== known?.changedAt)
      databases.set(file, { reader: new mmdb.Reader(readFileSync(file)), changedAt, checkedAt });
  } catch (error) {
    if (!known) throw new Error(`geoip_file ${file} cannot be read as a MaxMind database: ${messageOf(error)}`);
  }
  return databases.get(file)!.reader;
}
