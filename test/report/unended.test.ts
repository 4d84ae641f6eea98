import { scratchFolder } from '../cli/operator.ts';
import { expect, it } from 'vitest';
import { readRecord } from '../../src/cli/last-result.ts';
import { fileStore } from '../../src/state/store.ts';
import { failing, listing, shop } from '../findings/sites.ts';

it('gives each gap once in the record of a run that has left no result', async () => {
  const folder = scratchFolder();
  const options = { ...failing(listing('Namespace'), 'forbidden'), store: fileStore(folder), until: 'flip' };
  const gaps = ({ findings }) => findings.filter(({ code }) => code === 'scan-gap');

  const result = await shop().perform('run', options);

  const { dossier } = readRecord(folder);
  expect([dossier.unended, gaps(result).length]).toEqual([true, 1]);
  expect(gaps(dossier.result)).toHaveLength(1);
});
