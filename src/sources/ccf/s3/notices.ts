// Which objects a queue's message names.
import { isObject, parseContainer, valueAt } from '../../../json/value.js';
import { stringAt } from '../queue/format.js';

export interface NamedObject {
  bucket: string;
  key: string;
  version?: string;
  /** Tells two writes of one key apart. */
  sequencer?: string;
}

/** Nothing if the message has no known form. One that tells of no new object, such as S3's test, names none. */
export function objectsIn(body: string): NamedObject[] | undefined {
  const notice = parseContainer(body);
  if (!isObject(notice)) return undefined;
  const { Message, Event, Records, files, s3ObjectKey } = notice;
  // SNS wraps what it passes on.
  if (typeof Message === 'string') return objectsIn(Message);
  if (Event === 's3:TestEvent') return [];
  if (Array.isArray(Records))
    return all(Records.filter((record) => isCreation(stringAt(record, 'eventName'))).map(fromS3));
  if (isObject(notice.detail))
    return isCreation(stringAt(notice, 'detail-type')) ? all([fromDetail(notice.detail, 'version-id')]) : [];
  // CrowdStrike's data replicator and CloudTrail have forms of their own.
  if (Array.isArray(files))
    return all(files.map((file) => ({ bucket: stringAt(notice, 'bucket'), key: stringAt(file, 'path') })));
  if (Array.isArray(s3ObjectKey))
    return all(s3ObjectKey.map((key) => ({ bucket: stringAt(notice, 's3Bucket'), key: stringAt(key) })));
  return undefined;
}

/** What is not known to be another kind of event must name an object, or else the message has no known form. */
function isCreation(event: string | undefined): boolean {
  return !/^(s3:)?(Object ?(Remov|Delet|Tag|Acl|Restore|Storage|Access)|Lifecycle|Replication|Intelligent|Reduced)/i.test(
    event ?? '',
  );
}

/** Its keys are written as in a form. */
function fromS3(record: unknown): Partial<NamedObject> {
  const { key, ...object } = fromDetail(valueAt(record, ['s3']), 'versionId');
  return { ...object, key: key && new URLSearchParams(`key=${key.replaceAll('&', '%26')}`).get('key')! };
}

function fromDetail(detail: unknown, versionKey: string): Partial<NamedObject> {
  const [key, version, sequencer] = ['key', versionKey, 'sequencer'].map((name) => stringAt(detail, 'object', name));
  return { bucket: stringAt(detail, 'bucket', 'name'), key, version, sequencer };
}

function all(objects: Partial<NamedObject>[]): NamedObject[] | undefined {
  return objects.every((object): object is NamedObject => !!object.bucket && !!object.key) ? objects : undefined;
}
