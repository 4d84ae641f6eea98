import { scratchFolder } from '../cli/operator.ts';
import { expect, it } from 'vitest';
import { byHand, manifest } from '../../src/cli/demo/builder.ts';
import { readRecord } from '../../src/cli/last-result.ts';
import { teamsPart } from '../../src/report/team.ts';
import { fileStore } from '../../src/state/store.ts';
import { estate, plainApp } from '../memory/estates.ts';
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

it('tells a team where its apps stand while the run has left no result', async () => {
  const folder = scratchFolder();
  const site = estate((argo) => {
    byHand(argo, manifest('argoproj.io/v1alpha1', 'AppProject', 'argocd/shop', { spec: {} }));
    for (const name of ['web', 'cart']) plainApp(argo, name, { spec: { project: 'shop' } });
    plainApp(argo, 'blog');
  });
  await site.perform('run', { store: fileStore(folder), until: 'flip' });

  const { team, standing, result, unended } = teamsPart(readRecord(folder).dossier, ['shop']);
  expect([unended, standing]).toEqual([true, 'Not finished']);
  expect(result.apps.map(({ name, state }) => `${name} ${state}`)).toEqual([
    'argocd/web pending',
    'argocd/cart pending',
  ]);
  expect(team.notice).toEqual([
    'The migration is under way, or has been interrupted. You can deploy all the while.',
    'We have yet to finish argocd/web, argocd/cart.',
  ]);
});
