import { expect, it } from 'vitest';
import { isInScope, mayTakeId } from '../../src/tracking/neighbour.ts';
import { parseVersion } from '../../src/tracking/settings.ts';

it.each([
  ['2.12.6', 'theirs', 'ours', true],
  ['2.12.7', 'theirs', 'ours', false],
  ['2.12.7', undefined, 'ours', false],
  ['3.5.1', undefined, 'ours', false],
  ['3.5.1', undefined, undefined, true],
  ['3.5.1', 'theirs', undefined, false],
  ['3.5.1', 'same', 'same', true],
  ['3.6.0', undefined, 'ours', true],
  ['3.6.0', 'theirs', 'ours', false],
  ['unknown', undefined, 'ours', true],
  ['unknown', 'theirs', 'ours', false],
])('Argo CD %s with the installation id %s may take an id that comes with %s: %s', (text, own, written, expected) => {
  expect(mayTakeId({ version: parseVersion(text), installationId: own }, written)).toBe(expected);
});

it.each([
  [{}, 'shop', true],
  [{}, '', true],
  [{ namespaces: ['shop'] }, 'shop', true],
  [{ namespaces: ['shop'] }, 'other', false],
  [{ namespaces: ['shop'] }, '', false],
  [{ namespaces: ['shop'], clusterResources: true }, '', true],
  [{ namespaces: ['shop'], clusterResources: true }, 'other', false],
])('the limit %j covers the namespace "%s": %s', (limit, namespace, expected) => {
  expect(isInScope(limit, { namespace })).toBe(expected);
});
