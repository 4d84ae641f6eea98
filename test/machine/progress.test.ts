import { expect, it } from 'vitest';
import { LABEL_KEY } from '../../src/cli/demo/builder.ts';
import { ID } from '../findings/sites.ts';
import { addProject, estate, everyRoute, plainApp } from '../memory/estates.ts';
import { appStates, startsSync } from '../memory/harness.ts';
import { cacheLoss, striking } from '../memory/outages.ts';

const teams = () =>
  estate((argo) => {
    for (const project of ['shop', 'data', 'web']) {
      addProject(argo, project);
      plainApp(argo, project, { spec: { project } });
    }
  });

it('remembers across stages that a finished app has work again', async () => {
  const site = teams();
  expect(appStates(await site.perform('run', { projects: ['shop'] })).shop).toBe('synced');
  const { metadata, ...object } = site.get('ConfigMap/shop/settings');
  const { [ID]: id, ...annotations } = metadata.annotations;
  site.world.put(site.world.hub, {
    ...object,
    metadata: { ...metadata, annotations, labels: { [LABEL_KEY]: 'shop' } },
  });

  const second = await site.perform('run', { projects: ['data'] });
  const last = await site.perform('run');

  expect(second.left.map(({ project }) => project)).toEqual(['shop', 'web']);
  expect([last.exitCode, site.store.load().stage]).toEqual([0, 'finished']);
  expect(site.get('ConfigMap/shop/settings').metadata.annotations[ID]).toBe(id);
  expect(site.get('ConfigMap/shop/settings').metadata.labels ?? {}).toEqual({});
});

async function resumeCounting(site) {
  const [briefing, synced] = [[], new Set()];
  await site.perform('resume', {
    answer: (question) => void briefing.push(...(question.briefing ?? [])),
    intercept: (call, proceed) => (startsSync(call) && synced.add(call.args[0].name), proceed()),
  });
  return { asked: Number(/in each of up to (\d+)/.exec(briefing.join('\n'))?.[1] ?? 0), synced: synced.size };
}

it('counts at the gate the apps whose manifests could not be read before', async () => {
  const site = everyRoute();
  const loss = cacheLoss(site, { lasting: true });
  const intercept = striking(loss, ({ run }) => run.step === 'review');
  await site.perform('run', { intercept, accepted: ['wipe-not-defused'] });
  expect(loss.felt()).toBe(true);

  expect(await resumeCounting(site)).toEqual({ asked: 3, synced: 1 });
});

it('counts at the gate an app that has appeared since the run finished', async () => {
  const site = teams();
  await site.perform('run');
  plainApp(site.argo, 'late');

  expect(await resumeCounting(site)).toEqual({ asked: 1, synced: 1 });
});
