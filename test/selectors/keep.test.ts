import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import { simulate } from '../../src/audit/selectors/simulate.ts';
import { type KubeObject, refOf } from '../../src/common/kube-object.ts';
import { isRecord } from '../../src/common/values.ts';
import { mentionSkeleton, neededVerbatim } from '../../src/installation/selectors/keep.ts';
import { Path } from '../../src/installation/selectors/path.ts';
import { CLUSTER, KEY, make, surveyOf } from './builders.ts';
import { changes, estate } from './fixtures.ts';

const unparsed = make('example.com/v1', 'Widget', 'a/query', { spec: { selector: `{ "${KEY}": 1 }` } });
const objects = [...estate, unparsed];

test('objects reduced for a snapshot give the same results', () => {
  const results = (all: KubeObject[]) => {
    const [survey, refs] = [surveyOf(all), all.map((object) => refOf(CLUSTER, object))];
    return {
      verdicts: simulate(survey, changes),
      mentions: survey.mentions,
      nested: refs.map((ref) => survey.nestedValue(ref)),
    };
  };
  expect(results(objects.map(reduce))).toEqual(results(objects));
});

test('env values, args and ConfigMap data are not kept, even under the name of a selector', () => {
  const disguised = [
    make('v1', 'ConfigMap', 'a/b', { data: { selector: 'hunter2' } }),
    make('example.com/v1', 'Widget', 'a/b', { spec: { env: { SELECTOR: 'hunter2' }, password: 'hunter2' } }),
  ];
  expect(JSON.stringify([...objects, ...disguised].map(reduce))).not.toContain('hunter2');
});

test('a skeleton has the spellings on their lines and nothing else', () => {
  expect(mentionSkeleton(`secret\r\nget ${KEY}=secret\nsecret`, KEY)).toBe(`\n${KEY}\n`);
  expect(mentionSkeleton(`${KEY}-id`, KEY)).toBeUndefined();
});

function reduce(object: KubeObject): KubeObject {
  const needed = neededVerbatim(object);
  const hashed = (value: unknown, path: Path): unknown => {
    if (Array.isArray(value)) return value.map((each, index) => hashed(each, [...path, index]));
    if (isRecord(value)) {
      return Object.fromEntries(Object.entries(value).map(([field, each]) => [field, hashed(each, [...path, field])]));
    }
    if (typeof value !== 'string' || needed(path)) return value;
    return mentionSkeleton(value, KEY) ?? createHash('sha256').update(value).digest('hex').slice(0, 16);
  };
  const { apiVersion, kind, metadata, ...rest } = object;
  const annotations = hashed(metadata.annotations, ['metadata', 'annotations']);
  return { ...(hashed(rest, []) as object), apiVersion, kind, metadata: { ...metadata, annotations } } as KubeObject;
}
