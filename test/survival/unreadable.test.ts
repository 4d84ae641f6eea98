import { describe, expect, it } from 'vitest';
import { addApp, LABEL_KEY } from '../../src/demo/builder.ts';
import { configMap, estate, everyRoute, plainApp, secret, SELF_HEAL } from '../memory/estates.ts';
import { appStates, codesOf, rehearseOn } from '../memory/harness.ts';
import { cacheLoss, repoServerOutage, striking } from '../memory/outages.ts';

const EVERY_ROUTE = { manual: 'stamped', waves: 'synced', random: 'held' };
const readsManifests = ({ name, run }) => name === 'manifests' && run.step === 'review';
const inStep = (step) => (call) => call.run.step === step;
const summaryOf = ({ steps }, step) => steps.find(({ name }) => name === step).summary;
const password = (site) => site.get('Secret/random/password').data;
const labelOf = (site, id) => site.get(id).metadata.labels?.[LABEL_KEY];

describe.each([
  ['says so', false],
  ['prints nothing', true],
])("when Argo CD's cache is empty and its CLI %s", (_title, silent) => {
  it('has the cache filled again, and finishes', async () => {
    const site = everyRoute();
    const outage = cacheLoss(site, { silent });

    const result = await site.perform('run', { intercept: striking(outage, readsManifests) });

    expect([outage.felt(), appStates(result)]).toEqual([true, EVERY_ROUTE]);
    expect(summaryOf(result, 'review')).toContain('the ids agree in the 2 apps read');
  });

  it('waits once for all apps if it stays empty, ends incomplete, and is finished by a later run', async () => {
    const names = [...'abcdefghijkl'];
    const site = estate((argo) => names.forEach((name) => plainApp(argo, name)));
    const outage = cacheLoss(site, { silent, lasting: true });
    const began = site.ports.clock.now();

    const result = await site.perform('run', { intercept: striking(outage, readsManifests) });

    expect([outage.felt(), result.exitCode, labelOf(site, 'ConfigMap/a/settings')]).toEqual([true, 3, 'a']);
    expect(result.findings.filter(({ code }) => code === 'manifests-unreadable')).toHaveLength(names.length);
    expect(site.ports.clock.now() - began).toBeLessThan(120_000);
    expect([(await site.perform('run')).exitCode, labelOf(site, 'ConfigMap/a/settings')]).toEqual([0, undefined]);
  });
});

describe('when the repo server goes away', () => {
  it.each(['freeze', 'stamp', 'review', 'thaw'])('in %s for 20 s, only the random password is held', async (step) => {
    const site = everyRoute();
    const before = password(site);
    const outage = repoServerOutage(site);
    const struck = { ...outage, strike: () => (outage.strike(), site.argo.refreshAll()) };

    const result = await site.perform('run', { intercept: striking(struck, inStep(step)) });

    site.argo.refreshAll();
    expect([outage.felt(), appStates(result), password(site)]).toEqual([true, EVERY_ROUTE, before]);
  });

  it('for good before the flip, nothing is flipped and the freeze is lifted', async () => {
    const site = everyRoute();
    const outage = repoServerOutage(site, { seconds: Infinity });

    const result = await site.perform('run', { intercept: striking(outage, inStep('freeze')) });

    expect(result.error.message).toContain('repo server');
    expect([site.method(), site.windows()]).toEqual(['label', []]);
  });

  it('for good after the flip, it is named, and a resume finishes once it is back', async () => {
    const site = everyRoute();
    const outage = repoServerOutage(site, { seconds: Infinity });

    const result = await site.perform('run', { intercept: striking(outage, inStep('review')) });
    outage.end();

    expect(result.error.message).toContain('repo server');
    expect(codesOf(result)).toContain('freeze-left');
    expect(appStates(await site.perform('resume', { intercept: outage.intercept }))).toEqual(EVERY_ROUTE);
  });
});

describe('an auto-sync app that cannot be rendered at the flip', () => {
  it.each(['resume', 'run'])('is held, and freed and finished by %s once it renders', async (intent) => {
    const site = estate((argo) => (plainApp(argo, 'shop', { spec: SELF_HEAL }), plainApp(argo, 'other')));
    const repository = site.world.state.repositories['argocd/shop'];
    const { manifests } = repository;
    const intercept = ({ run }, proceed) => (run.step === 'review' && (repository.manifests = undefined), proceed());
    expect(appStates(await site.perform('run', { intercept })).shop).toBe('held');
    repository.manifests = manifests;
    site.argo.refreshAll();

    const result = await site.perform(intent);

    expect([result.exitCode, site.windows(), labelOf(site, 'ConfigMap/shop/settings')]).toEqual([0, [], undefined]);
  });

  it('keeps its password when Git was out of reach before the flip too', async () => {
    const site = everyRoute();
    const before = password(site);
    const message = 'Failed to load target state: rpc error: code = Unknown desc = failed to list refs: i/o timeout';
    const outage = repoServerOutage(site, { seconds: Infinity, message });
    outage.strike();
    site.argo.refreshAll();

    const snapshot = await site.snapshot({ intercept: outage.intercept });
    const result = await site.perform('run', { intercept: outage.intercept });

    expect(appStates(await rehearseOn(snapshot))).toEqual(appStates(result));
    outage.end();
    site.argo.refreshAll();
    expect([outage.felt(), site.method(), password(site)]).toEqual([true, 'annotation', before]);
  });
});

it('names what the flip turned OutOfSync in apps that need no hold', async () => {
  const site = estate((argo) => {
    const chart = (name) => ({ manifests: [secret(`${name}/password`), configMap(`${name}/settings`)], random: true });
    addApp(argo, 'manual', chart('manual'));
    addApp(argo, 'auto', { ...chart('auto'), spec: { syncPolicy: { automated: {} } } });
    plainApp(argo, 'plain');
  });

  const { findings } = await site.perform('run');

  expect(findings.filter(({ code }) => code === 'flip-out-of-sync').map(({ message }) => message)).toEqual([
    expect.stringMatching(/argocd\/auto.*Secret\/auto\/password\.$/),
    expect.stringMatching(/argocd\/manual.*Secret\/manual\/password\.$/),
  ]);
});
