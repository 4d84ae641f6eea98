import { describe, expect, it } from 'vitest';
import { addApp, byHand, commit, LABEL_KEY, manifest } from '../../src/cli/demo/builder.ts';
import { failing, rewriting, withSpoke } from '../findings/sites.ts';
import { configMap, estate, everyRoute, plainApp, secret, SELF_HEAL, setMethod, syncApp } from '../memory/estates.ts';
import { appStates, codesOf, rehearseOn } from '../memory/harness.ts';
import { cacheLoss, repoServerOutage, striking } from '../memory/outages.ts';
import { judge } from '../oracle/judge.ts';
import { wipeable } from './trials.ts';

const EVERY_ROUTE = { manual: 'stamped', waves: 'synced', chart: 'stamped' };
const PAUSED = { annotations: { 'argocd.argoproj.io/skip-reconcile': 'true' } };
const readsManifests = ({ name, run }) => name === 'manifests' && run.step === 'review';
const inStep = (step) => (call) => call.run.step === step;
const summaryOf = ({ steps }, step) => steps.find(({ name }) => name === step).summary;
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
    expect(summaryOf(result, 'review')).toBe('3 apps read');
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
  it.each(['stamp', 'flip', 'review'])('in %s for 20 s, the run ends as it would have', async (step) => {
    const site = everyRoute();
    const outage = repoServerOutage(site);
    const struck = { ...outage, strike: () => (outage.strike(), site.argo.refreshAll()) };

    const result = await site.perform('run', { intercept: striking(struck, inStep(step)) });

    site.argo.refreshAll();
    expect([outage.felt(), appStates(result), site.selfSynced()]).toEqual([true, EVERY_ROUTE, []]);
  });

  it('in the probe, the chart is a blocker, and a resume finishes once it is back', async () => {
    const site = everyRoute();
    const outage = repoServerOutage(site);
    const struck = { ...outage, strike: () => (outage.strike(), site.argo.refreshAll()) };

    const result = await site.perform('run', { intercept: striking(struck, inStep('probe')) });
    outage.end();
    site.argo.refreshAll();

    expect([outage.felt(), codesOf(result).includes('probe-failed'), site.method()]).toEqual([true, true, 'label']);
    expect(appStates(await site.perform('resume'))).toEqual(EVERY_ROUTE);
  });

  it('for good before the flip, nothing is flipped', async () => {
    const site = everyRoute();
    const outage = repoServerOutage(site, { seconds: Infinity });

    const result = await site.perform('run', { intercept: striking(outage, inStep('stamp')) });

    expect(result.error.message).toContain('repo server');
    expect(site.method()).toBe('label');
  });

  it('for good after the flip, it is named, and a resume finishes once it is back', async () => {
    const site = everyRoute();
    const outage = repoServerOutage(site, { seconds: Infinity });

    const result = await site.perform('run', { intercept: striking(outage, inStep('review')) });
    outage.end();

    expect(result.error.message).toContain('repo server');
    expect(codesOf(result)).toContain('ignore-rule-in');
    expect(appStates(await site.perform('resume', { intercept: outage.intercept }))).toEqual(EVERY_ROUTE);
  });
});

describe('an auto-sync app whose Git is out of reach', () => {
  const message = 'Failed to load target state: rpc error: code = Unknown desc = failed to list refs: i/o timeout';

  it.each(['resume', 'run'])(
    'at the flip keeps its label and the ignore rule, and is finished by %s',
    async (intent) => {
      // A server-side diff shows a label that is left over, so the app would heal itself without the rule.
      const annotations = { 'argocd.argoproj.io/compare-options': 'ServerSideDiff=true' };
      const site = estate(
        (argo) => (plainApp(argo, 'shop', { spec: SELF_HEAL, annotations }), plainApp(argo, 'other')),
      );
      const outage = repoServerOutage(site, { seconds: Infinity, message });
      const first = await site.perform('run', { intercept: striking(outage, inStep('review')) });
      expect([outage.felt(), first.exitCode, labelOf(site, 'ConfigMap/shop/settings')]).toEqual([true, 3, 'shop']);
      expect(first.findings.filter(({ code }) => code === 'app-unreviewed')).toMatchObject([{ app: 'argocd/shop' }]);
      outage.end();
      site.argo.refreshAll();

      const result = await site.perform(intent);

      expect([result.exitCode, site.selfSynced(), labelOf(site, 'ConfigMap/shop/settings')]).toEqual([
        0,
        [],
        undefined,
      ]);
    },
  );

  it('before the flip is a blocker, if it is a chart', async () => {
    const site = everyRoute();
    const outage = repoServerOutage(site, { seconds: Infinity, message });
    outage.strike();
    site.argo.refreshAll();

    const result = await site.perform('run', { intercept: outage.intercept, accepted: ['wipe-not-defused'] });

    expect(codesOf(result)).toContain('probe-failed');
    expect([outage.felt(), site.method()]).toEqual([true, 'label']);
  });
});

describe('when no app can be compared for a while as the review begins', () => {
  const UNLISTED =
    'Failed to load live state: failed to get cluster info for "https://kubernetes.default.svc": error synchronizing cache state : stream error: PROTOCOL_ERROR';

  it.each([
    ['the controller has failed to list the cluster', UNLISTED],
    ['Git is away', 'failed to list refs: i/o timeout'],
  ])('since %s, the run ends as it would have', async (_title, message) => {
    const site = everyRoute();
    const outage = repoServerOutage(site, { seconds: 12, message });

    const result = await site.perform('run', { intercept: striking(outage, inStep('review')) });

    expect([outage.felt(), result.exitCode, appStates(result)]).toEqual([true, 0, EVERY_ROUTE]);
  });

  it('and it lasts, all apps share one wait, and the ignore rule stays in', async () => {
    const site = estate((argo) => [...'abcdefghijklmnopqrst'].map((name) => plainApp(argo, name, { spec: SELF_HEAL })));
    const outage = repoServerOutage(site, { seconds: Infinity, message: UNLISTED });
    const began = site.ports.clock.now();

    const result = await site.perform('run', { intercept: striking(outage, inStep('review')) });

    expect([outage.felt(), result.exitCode, codesOf(result).includes('ignore-rule-in')]).toEqual([true, 3, true]);
    expect(site.ports.clock.now() - began).toBeLessThan(90_000);
  });

  it('and they come back one by one, the wait of the last does not begin anew and outlast `--timeout`', async () => {
    const away = { a: 20, b: 40, c: Infinity };
    const site = estate((argo) => Object.keys(away).map((name) => plainApp(argo, name, { spec: SELF_HEAL })));
    const outages = Object.entries(away).map(([name, seconds]) =>
      repoServerOutage(site, { seconds, message: UNLISTED, only: `argocd/${name}` }),
    );
    const [a, b, c] = outages.map((outage) => striking(outage, inStep('review')));
    const intercept = (call, proceed) => a(call, () => b(call, () => c(call, proceed)));

    const result = await site.perform('run', { intercept, timeoutMs: 60_000 });

    expect(outages.map(({ felt }) => felt())).toEqual([true, true, true]);
    expect([result.exitCode, codesOf(result).includes('ignore-rule-in')]).toEqual([3, true]);
  });
});

it('stops for a chart that renders at random only if it has auto-sync, and replaces no password', async () => {
  const site = estate((argo) => {
    const chart = (name) => ({ manifests: [secret(`${name}/password`), configMap(`${name}/settings`)], random: true });
    addApp(argo, 'manual', chart('manual'));
    addApp(argo, 'auto', { ...chart('auto'), spec: { syncPolicy: { automated: {} } } });
    plainApp(argo, 'plain');
  });
  const before = site.state();

  const { findings } = await site.perform('run');

  expect(findings.filter(({ severity }) => severity === 'blocker')).toMatchObject([
    { code: 'renders-at-random', app: 'argocd/auto', message: expect.stringContaining('Secret/auto/password') },
  ]);
  expect(judge(before, site.state(), { method: 'label' })).toEqual([]);
});

it('names what the flip turned OutOfSync in a manual app, until that app has been synced', async () => {
  const site = estate((argo) => addApp(argo, 'random', { manifests: [secret('random/password')], random: true }));
  const { findings } = await site.perform('run');
  expect(findings.find(({ code }) => code === 'flip-out-of-sync').message).toMatch(/Secret\/random\/password\.$/);
  syncApp(site.argo, 'random');
  expect(site.get('Application/argocd/random').status.sync.status).toBe('Synced');

  expect(codesOf(await site.perform('resume', { answer: () => 'no' }))).not.toContain('flip-out-of-sync');
  expect(codesOf(await site.perform('resume'))).not.toContain('flip-out-of-sync');
});

it("takes the rule out although Argo CD's copy of a relabelled object is behind at first", async () => {
  const site = withSpoke([configMap('spoke/settings')], SELF_HEAL);
  let readings = 0;
  const isFirstInVerify = ({ name, args, run }) =>
    name === 'manifests' && args[1] === 'live' && run.step === 'verify' && readings++ === 0;
  const withLabel = (one) => ({ ...one, metadata: { ...one.metadata, labels: { [LABEL_KEY]: 'spoke' } } });

  const result = await site.perform(
    'run',
    rewriting(isFirstInVerify, (objects) => objects.map(withLabel)),
  );

  expect(readings).toBeGreaterThan(0);
  expect(codesOf(result)).toContain('spoke-through-argocd');
  expect(codesOf(result)).not.toContain('ignore-rule-in');
});

it.each(['flip', 'review', 'sync'])('finishes an app whose Git is repaired as the step %s begins', async (step) => {
  const site = estate((argo) => wipeable(argo, 'shop'));
  const { manifests } = site.world.state.repositories['argocd/shop'];
  commit(site.argo, 'shop', () => undefined);
  let isMended = false;
  const intercept = (call, proceed) => {
    if (call.run.step === step && !isMended) commit(site.argo, 'shop', () => manifests);
    isMended ||= call.run.step === step;
    return proceed();
  };

  const { exitCode } = await site.perform('run', { accepted: ['wipe-not-defused'], intercept });

  site.argo.refreshAll();
  expect([isMended, exitCode, site.world.settings.rule.ignored]).toEqual([true, 0, 'nothing']);
  expect([labelOf(site, 'ConfigMap/shop/settings'), site.selfSynced()]).toEqual([undefined, []]);
});

describe.each([
  ['does not show', false],
  ['shows', true],
])('a paused app whose status %s that its Git has stopped rendering', (_title, isShown) => {
  function pausedAndBroken(add) {
    const site = estate((argo) => {
      add(argo, 'shop');
      plainApp(argo, 'other');
      const pause = () => byHand(argo, manifest('argoproj.io/v1alpha1', 'Application', 'argocd/shop', {}, PAUSED));
      if (!isShown) pause();
      commit(argo, 'shop', () => undefined);
      argo.refreshAll();
      if (isShown) pause();
    });
    expect(site.get('Application/argocd/shop').status.sync.status).toBe(isShown ? 'Unknown' : 'Synced');
    return site;
  }

  it.each(['run', 'rehearse'])('keeps its label in a %s, and does not keep the ignore rule in', async (command) => {
    const site = pausedAndBroken(plainApp);
    const result = await (command === 'run' ? site.perform('run') : rehearseOn(await site.snapshot()));
    expect([result.exitCode, labelOf(site, 'ConfigMap/shop/settings')]).toEqual([0, 'shop']);
    expect(codesOf(result)).toContain('render-failed');
    expect(codesOf(result)).not.toContain('ignore-rule-in');
  });

  it('stops the run if `labels: null` would cost it the labels of others', async () => {
    const result = await pausedAndBroken(wipeable).perform('run');
    expect(result.stopReason).toBe(isShown ? 'blocker' : 'label-kept');
    expect(codesOf(result)).toContain('wipe-not-defused');
  });
});

describe('an app that has been paused for longer than the cache lasts', () => {
  function longPaused(add) {
    const site = estate((argo) => {
      add(argo, 'shop');
      plainApp(argo, 'other');
      byHand(argo, manifest('argoproj.io/v1alpha1', 'Application', 'argocd/shop', {}, PAUSED));
    });
    const application = site.get('Application/argocd/shop');
    const reconciledAt = new Date(Date.now() - 2 * 3_600_000).toISOString();
    site.world.put(site.world.hub, { ...application, status: { ...application.status, reconciledAt } });
    return site;
  }

  it('keeps its label and the ignore rule, and Argo CD is not asked for its manifests', async () => {
    const site = longPaused(plainApp);
    const asked = new Set();
    const intercept = ({ name, args }, proceed) => (name === 'manifests' && asked.add(args[0]), proceed());
    const result = await site.perform('run', { intercept });
    expect([result.exitCode, labelOf(site, 'ConfigMap/shop/settings')]).toEqual([3, 'shop']);
    expect(codesOf(result)).toEqual(expect.arrayContaining(['manifests-unreadable', 'ignore-rule-in']));
    expect([...asked]).toEqual(['argocd/other']);
  });

  it('stops the review if `labels: null` would cost it the labels of others, as a rehearsal foretells', async () => {
    const site = longPaused(wipeable);
    expect(codesOf(await rehearseOn(await site.snapshot()))).toContain('wipe-not-defused');
    const result = await site.perform('run');
    expect([result.stopReason, codesOf(result).includes('wipe-not-defused')]).toEqual(['label-kept', true]);
  });
});

describe('an app that the review cannot read, and that `labels: null` would cost the labels of others', () => {
  const nulling = (colour = 'blue') => [configMap('shop/settings', { colour }, { labels: null })];
  const forShop = ({ name, args }) => name === 'manifests' && args[0] === 'argocd/shop';
  const during = (outage) => ({ felt: outage.felt, end: outage.end, intercept: striking(outage, inStep('review')) });
  function answering(fits, answer) {
    let felt = false;
    const intercept = (call, proceed) => (fits(call) ? ((felt = true), answer(call, proceed)) : proceed());
    return { felt: () => felt, end() {}, intercept };
  }
  const CAUSES = {
    'the login may not get it': () =>
      answering((call) => readsManifests(call) && forShop(call), failing(forShop, 'forbidden').intercept),
    "Argo CD's cache stays empty": (site) => during(cacheLoss(site, { lasting: true })),
    'its Git is out of reach': (site) =>
      during(repoServerOutage(site, { seconds: Infinity, message: 'failed to list refs: i/o timeout' })),
    'its Git has stopped rendering': (site) =>
      during(repoServerOutage(site, { seconds: Infinity, message: 'Manifest generation error: parse error' })),
    'the controller does not answer for it': () => {
      const pending = { 'argocd.argoproj.io/refresh': 'normal' };
      const unanswered = (one) =>
        one?.kind === 'Application' && one.metadata.name === 'shop'
          ? { ...one, metadata: { ...one.metadata, annotations: { ...one.metadata.annotations, ...pending } } }
          : one;
      return answering(inStep('review'), async (_call, proceed) => {
        const answer = await proceed();
        return answer?.items ? { ...answer, items: answer.items.map(unanswered) } : unanswered(answer);
      });
    },
  };
  const prepare = (manifests) => estate((argo) => (wipeable(argo, 'shop', { manifests }), plainApp(argo, 'other')));

  it.each(Object.keys(CAUSES))('loses none of them to its next deploy if %s', async (cause) => {
    const site = prepare(nulling());
    const outage = CAUSES[cause](site);

    const result = await site.perform('run', outage);
    outage.end();
    commit(site.argo, 'shop', () => nulling('red'));
    site.argo.refreshAll();

    expect(outage.felt()).toBe(true);
    expect(site.get('ConfigMap/shop/settings')).toMatchObject({
      data: { colour: 'red' },
      metadata: { labels: { backup: 'daily' } },
    });
    expect([result.stopReason, codesOf(result).includes('wipe-not-defused')]).toEqual(['label-kept', true]);
  });

  it('keeps the label if its Git breaks between the stamp and a resume', async () => {
    const site = prepare(nulling());
    await site.perform('run', { until: 'stamp' });
    commit(site.argo, 'shop', () => undefined);
    expect(site.get('Application/argocd/shop').status.sync.status).toBe('Unknown');

    const { stopReason } = await site.perform('resume');
    commit(site.argo, 'shop', () => nulling('red'));

    expect([stopReason, site.get('ConfigMap/shop/settings').metadata.labels?.backup]).toEqual(['label-kept', 'daily']);
  });

  it('keeps the label if the object gets one of theirs only after the app was tried', async () => {
    const site = estate((argo) => plainApp(argo, 'shop', { manifests: nulling() }));
    const hidden = failing(forShop, 'forbidden');
    let [isTried, isLabelled] = [false, false];
    const intercept = (call, proceed) => {
      if (isTried && !isLabelled && call.name === 'list' && call.args[0].kind === 'ConfigMap') {
        byHand(site.argo, manifest('v1', 'ConfigMap', 'shop/settings', {}, { labels: { backup: 'daily' } }));
        isLabelled = call.run.step === 'review';
      }
      isTried ||= readsManifests(call);
      return hidden.intercept(call, proceed);
    };

    const { stopReason } = await site.perform('run', { intercept });

    expect([isLabelled, stopReason]).toEqual([true, 'label-kept']);
  });

  it('stops a repair, offers to bring the label back, and goes on once the app has been deleted', async () => {
    const site = estate(
      (argo) => (wipeable(argo, 'shop', { manifests: nulling(), spec: {} }), plainApp(argo, 'other')),
    );
    setMethod(site.argo, 'annotation');
    const result = await site.perform('run', failing(forShop, 'forbidden'));
    expect([result.stopReason, result.stoppedAt]).toEqual(['blocker', 'review']);
    expect(result.findings.filter(({ code }) => code === 'wipe-not-defused')).toMatchObject([{ curedByLabel: true }]);

    site.world.remove(site.world.applicationRef('argocd/shop'));

    expect(codesOf(await site.perform('resume'))).not.toContain('wipe-not-defused');
  });

  it('lets the label go once the app can be read, and has no such null', async () => {
    const site = prepare([configMap('shop/settings')]);
    const hidden = failing(forShop, 'forbidden');
    expect((await site.perform('run', hidden)).stopReason).toBe('label-kept');
    await site.perform('resume', hidden);
    expect((await site.perform('run', { ...hidden, to: 'annotation' })).stopReason).toBe('label-kept');

    const result = await site.perform('run', { to: 'annotation' });

    expect([result.exitCode, site.get('ConfigMap/shop/settings').metadata.labels]).toEqual([0, { backup: 'daily' }]);
  });
});
