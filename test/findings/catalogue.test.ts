import { expect, it } from 'vitest';
import { isAccepted, parseAccepted } from '../../src/findings/accept.ts';
import { CATALOGUE } from '../../src/findings/catalogue.ts';
import { resultSchema } from '../../src/state/output.ts';
import { FIXTURES } from './fixtures.ts';

it('has a fixture for every code, and no other', () => {
  expect(Object.keys(FIXTURES).sort()).toEqual(Object.keys(CATALOGUE).sort());
});

it.each(Object.entries(CATALOGUE))('raises %s', async (code, { severity, outcome }) => {
  const result = resultSchema.parse(await FIXTURES[code]());

  expect(result.error).toBeUndefined();
  expect(result.findings).toContainEqual(expect.objectContaining({ code, severity }));
  if (outcome === 'incomplete') expect(result.exitCode).toBe(3);
  else if (outcome || severity === 'blocker') expect([2, 3]).toContain(result.exitCode);
});

const found = {
  code: 'selector-breaks',
  app: 'argocd/shop',
  object: { cluster: 'edge', group: '', kind: 'Service', namespace: 'shop', name: 'web' },
};

it.each([
  ['selector-breaks', true],
  ['stranger, selector-breaks=argocd/shop', true],
  ['selector-breaks=shop', true],
  ['selector-breaks=Service/shop/web', true],
  ['selector-breaks=edge:Service/shop/web', true],
  ['selector-breaks=in-cluster:Service/shop/web', false],
  ['selector-breaks=argocd/other', false],
  ['stranger=argocd/shop', false],
])('--accept %s: %s', (text, expected) => {
  expect(isAccepted(parseAccepted(text), found)).toBe(expected);
});

it.each(['selector-break', 'constructor', 'stranger=', ''])('refuses --accept "%s"', (text) => {
  expect(() => parseAccepted(text)).toThrow(/no finding code|names nothing/);
});
