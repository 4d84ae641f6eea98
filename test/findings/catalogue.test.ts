import { expect, it } from 'vitest';
import { buildProgram } from '../../src/cli/program.ts';
import { isAccepted, parseAccepted } from '../../src/findings/accept.ts';
import { resultSchema } from '../../src/state/output.ts';
import { CATALOGUE } from '../../steps/catalogue.ts';
import { FIXTURES } from './fixtures.ts';

/** A code with several causes has a fixture for each, named `code.cause`. */
const codeOf = (fixture) => fixture.split('.')[0];

it('has a fixture for every code, and no other', () => {
  expect([...new Set(Object.keys(FIXTURES).map(codeOf))].sort()).toEqual(Object.keys(CATALOGUE).sort());
});

it.each(Object.keys(FIXTURES))('raises %s', async (fixture) => {
  const code = codeOf(fixture);
  const { severity, outcome } = CATALOGUE[code];

  const result = resultSchema.parse(await FIXTURES[fixture]());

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

it.each([
  ['selector-break', 'no finding code'],
  ['constructor', 'no finding code'],
  ['', 'no finding code'],
  ['stranger=', 'names nothing'],
  ['wipe-unchecked', 'has become "wipe-not-defused"'],
])('refuses --accept "%s"', async (text, cause) => {
  const parsing = buildProgram(async () => {}).parseAsync(['audit', '--accept', text], { from: 'user' });

  await expect(parsing).rejects.toThrow(cause);
});
