import fc from 'fast-check';
import { beforeAll, expect, test } from 'vitest';
import { formatSelector, matches, type Selector } from '../../src/common/label-selector.ts';
import { parseSelector } from '../../src/common/parse-selector.ts';
import { suite, useLab } from '../lab/suite.ts';
import { labelSets, selectors } from '../selectors/arbitraries.ts';

const objects = fc
  .sample(labelSets, { seed: 1, numRuns: 80 })
  .map((labels, index) => ({ name: `sample-${String(index).padStart(2, '0')}`, namespace: 'samples', labels }));

const matchedBy = (selector: Selector) =>
  objects.filter(({ labels }) => matches(selector, labels)).map(({ name }) => name);

suite('argoCd', 'label selectors, beside a real API server', () => {
  const lab = useLab({ install: false });

  beforeAll(async () => {
    await lab.api.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'samples' } });
    for (const metadata of objects) await lab.api.create({ apiVersion: 'v1', kind: 'ConfigMap', metadata });
  });

  /** The names that the server lists; undefined where it refuses the selector. */
  async function listedBy(text: string): Promise<string[] | undefined> {
    try {
      const path = `/api/v1/namespaces/samples/configmaps?labelSelector=${encodeURIComponent(text)}`;
      return (await lab.api.send('GET', path)).items.map(({ metadata }) => metadata.name);
    } catch (error) {
      if (error.status === 400) return undefined;
      throw error;
    }
  }

  test('generated selectors match the same objects', async () => {
    const sizes = new Set<number>();
    await fc.assert(
      fc.asyncProperty(selectors, async (selector) => {
        const matched = matchedBy(selector);
        sizes.add(matched.length);
        expect(await listedBy(formatSelector(selector))).toEqual(matched);
      }),
      { seed: 1, numRuns: 500 },
    );
    expect(sizes.size).toBeGreaterThan(10);
  });

  test.each([
    ' tier == shop , ! in ',
    'tier in(shop , 7)',
    'tier notin ()',
    'tier in (shop,)',
    'tier!=',
    'tier > 7',
    'tier>-1',
    'tier>shop',
    'tier=shop,',
    'tier in (shop',
    'tier shop',
    'tier=a=b',
    '!tier=shop',
    'a/b/c',
    'A.com/b',
    `tier=${'x'.repeat(64)}`,
  ])('%j is read, or refused, alike', async (text) => {
    const selector = parseSelector(text);
    expect(selector && matchedBy(selector)).toEqual(await listedBy(text));
  });
});
