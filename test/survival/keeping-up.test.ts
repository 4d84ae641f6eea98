import { describe, expect, it } from 'vitest';
import { addApp, byHand, commit, LABEL_KEY, manifest } from '../../src/cli/demo/builder.ts';
import { RetrackError } from '../../src/common/errors.ts';
import { IGNORE_KEY } from '../../src/tracking/ignore-rule.ts';
import { beginSync, straddling } from '../findings/ladder-fixtures.ts';
import { ID, monitor, movesSettings, service, SHARED, shop } from '../findings/sites.ts';
import { addProject, configMap, estate, plainApp, secret, SELF_HEAL, setMethod, syncApp } from '../memory/estates.ts';
import { codesOf } from '../memory/harness.ts';
import { judge } from '../oracle/judge.ts';
import { watchPromises } from './promises.ts';
import { ownedByHelm, wipeable } from './trials.ts';

const metadataOf = (site, name) => site.get(`ConfigMap/${name}`).metadata;
const ignoredBy = (site) => site.world.settings.rule.ignored;
const isOurs = ({ writes, args }) => writes && args[0].kind?.kind !== 'Lease';
const setsMethod = (method) => (call) => movesSettings(call) && Object.values(call.args[1].data).includes(method);
const replacing = { syncPolicy: { ...SELF_HEAL.syncPolicy, syncOptions: ['Replace=true'] } };

/** One app for each way to deploy, and one that nobody deploys. */
const teams = (more = undefined) =>
  estate((argo) => {
    wipeable(argo, 'auto');
    wipeable(argo, 'manual', { spec: {} });
    plainApp(argo, 'replace', { spec: replacing });
    wipeable(argo, 'quiet');
    more?.(argo);
  });

/** A commit that changes one object of each of those apps and adds another, with the sync of the manual one. */
function deploy({ argo }) {
  for (const name of ['auto', 'manual', 'replace']) {
    commit(argo, name, () => [configMap(`${name}/settings`, { colour: 'red' }), configMap(`${name}/added`)]);
  }
  syncApp(argo, 'manual');
}

describe.each([
  { title: 'a migration', intent: 'run', method: 'annotation', prepare: teams },
  {
    title: 'a rollback',
    intent: 'rollback',
    method: 'label',
    async prepare() {
      const site = teams();
      await site.perform('run');
      return site;
    },
  },
  {
    title: 'a migration that has to keep the label',
    intent: 'run',
    method: 'annotation+label',
    exitCode: 2,
    // Only the review can show that this Git has a null for the labels.
    prepare: () =>
      teams((argo) => wipeable(argo, 'null', { manifests: [configMap('null/settings', undefined, { labels: null })] })),
  },
  { title: 'a handover', intent: 'run', method: 'annotation', merges: true, prepare: () => teams(ownedByHelm) },
])('in $title', ({ intent, method, exitCode = 0, merges, prepare }) => {
  it.each(['before', 'after'])(
    'a deploy just %s any write arrives whole and tracked, and nothing else syncs',
    async (moment) => {
      const start = await prepare();
      const control = start.clone();
      deploy(control);
      let victim = 0;
      for (; ; victim++) {
        const site = start.clone();
        let [writes, where] = [0, undefined];
        const intercept = async (call, proceed) => {
          const isVictim = isOurs(call) && writes++ === victim;
          if (isVictim) where = `write ${victim}, of ${call.args[0].name} in ${call.run.step}`;
          if (isVictim && moment === 'before') deploy(site);
          return proceed().finally(() => {
            if (movesSettings(call)) site.argo.refreshAll();
            if (isVictim && moment === 'after') deploy(site);
          });
        };

        const result = await site.perform(intent, { intercept, merges, sync: 'none' });

        if (!where) break;
        site.argo.refreshAll();
        // The control has made its own copy of each new object.
        const faults = judge(control.state(), site.state(), { method }).filter(
          ({ fault, object }) => !(fault === 'recreated' && object.endsWith('/added')),
        );
        expect([result.error, faults, site.selfSynced()], where).toEqual([undefined, [], ['auto', 'replace']]);
        expect([result.exitCode, site.method(), ignoredBy(site)], where).toEqual([exitCode, method, 'nothing']);
      }
      expect(victim).toBeGreaterThan(10);
    },
  );
});

it('stamps again, before the label stops counting, what a sync with Replace=true has stripped of its id', async () => {
  const site = teams();
  const ids = [];
  const intercept = (call, proceed) => {
    if (setsMethod('annotation+label')(call)) deploy(site);
    if (movesSettings(call)) ids.push(metadataOf(site, 'replace/settings').annotations?.[ID]);
    return proceed();
  };

  await site.perform('run', { intercept });

  expect(ids.slice(0, 2)).toEqual([undefined, 'replace:/ConfigMap:replace/settings']);
});

describe('an object that is deployed with the label alone, and has left Git when the method changes', () => {
  async function migrate(secondsAgo) {
    const site = shop();
    const intercept = (call, proceed) => {
      if (!setsMethod('annotation+label')(call)) return proceed();
      commit(site.argo, 'shop', (all) => [...all, configMap('shop/brief')]);
      syncApp(site.argo, 'shop');
      // The model does not date its writes.
      const live = site.get('ConfigMap/shop/brief');
      const time = new Date(site.ports.clock.now() - secondsAgo * 1000).toISOString();
      const managedFields = live.metadata.managedFields.map((entry) => ({ ...entry, time }));
      site.world.put(site.world.hub, { ...live, metadata: { ...live.metadata, managedFields } });
      return proceed().finally(() => commit(site.argo, 'shop', (all) => all.slice(0, 1)));
    };
    const result = await site.perform('run', { intercept });
    return [result.exitCode, codesOf(result).includes('orphan'), metadataOf(site, 'shop/brief').annotations[ID]];
  }

  it("is its app's, and can still be pruned", async () =>
    expect(await migrate(0)).toEqual([0, false, 'shop:/ConfigMap:shop/brief']));

  it('is an orphan if Argo CD wrote it long before the run', async () =>
    expect(await migrate(3600)).toEqual([2, true, undefined]));
});

describe('two deploys that straddle the flip and wipe the labels', () => {
  it('have them put back, and are reported', async () => {
    const site = estate((argo) => wipeable(argo, 'shop'));

    const result = await site.perform('run', { intercept: straddling(site, 'shop') });

    expect([result.exitCode, metadataOf(site, 'shop/settings').labels]).toEqual([0, { backup: 'daily' }]);
    expect(codesOf(result)).toContain('labels-put-back');
  });

  it('have them put back by resume, if the run was killed at that write', async () => {
    const site = estate((argo) => wipeable(argo, 'shop'));
    const isDead = () => site.method() === 'annotation';
    const deploying = straddling(site, 'shop');
    const intercept = (call, proceed) => (isDead() ? Promise.reject(new Error('killed')) : deploying(call, proceed));
    await site.perform('run', {
      intercept,
      store: { ...site.store, save: (saved) => isDead() || site.store.save(saved) },
    });
    expect(metadataOf(site, 'shop/settings').labels).toBeUndefined();

    const result = await site.perform('resume');

    expect([result.exitCode, metadataOf(site, 'shop/settings').labels]).toEqual([0, { backup: 'daily' }]);
  });

  it('are not suspected where a person has removed a label', async () => {
    const site = estate((argo) => wipeable(argo, 'shop'));
    await site.perform('run', { until: 'flip' });
    byHand(site.argo, configMap('shop/settings', undefined, { labels: { backup: null } }));

    const result = await site.perform('resume');

    expect([result.exitCode, metadataOf(site, 'shop/settings').labels ?? {}]).toEqual([0, {}]);
  });
});

describe('a sync that began under the old method', () => {
  it('is waited for, and what it writes last gets its id', async () => {
    const site = shop();
    const { metadata, ...written } = site.get('ConfigMap/shop/settings');
    const end = beginSync(site, 'shop');
    const endsAt = site.ports.clock.now() + 20_000;
    let endedIn;
    const intercept = ({ run }, proceed) => {
      if (!endedIn && site.ports.clock.now() > endsAt) {
        endedIn = run.step;
        site.world.put(site.world.hub, { ...written, metadata });
        end();
      }
      return proceed();
    };

    const result = await site.perform('run', { intercept });

    expect([endedIn, result.exitCode]).toEqual(['review', 0]);
    expect(metadataOf(site, 'shop/settings').annotations[ID]).toBe('shop:/ConfigMap:shop/settings');
  });

  it.each([
    ['run', 'annotation'],
    ['rollback', 'label'],
  ])(
    'leaves a %s incomplete with the rule in if it outlasts --timeout, and resume takes it up',
    async (intent, method) => {
      const site = teams();
      if (intent === 'rollback') await site.perform('run');
      const [before, broken] = [site.state(), watchPromises(site)];
      const end = beginSync(site, 'manual');

      const first = await site.perform(intent);

      expect([first.exitCode, codesOf(first)]).toEqual([
        3,
        expect.arrayContaining(['operation-outlasts', 'ignore-rule-in']),
      ]);
      expect(first.next).toContain(intent);
      end();

      const result = await site.perform('resume');

      site.argo.refreshAll();
      expect([result.exitCode, broken(), judge(before, site.state(), { method })]).toEqual([0, [], []]);
      expect(codesOf(result)).not.toContain('operation-outlasts');
    },
  );
});

describe.each(['annotation', 'annotation+label'])('when someone else sets %s after `run --until stamp`', (method) => {
  it('resume says so, and finishes in fact', async () => {
    const site = teams();
    await site.perform('run', { until: 'stamp' });
    deploy(site);
    const before = site.state();
    setMethod(site.argo, method);

    const result = await site.perform('resume');

    expect([result.exitCode, codesOf(result).includes('rung-skipped')]).toEqual([0, true]);
    expect(judge(before, site.state())).toEqual([]);
    expect(site.world.markedFor('manual').map((ref) => site.world.get(ref).metadata.labels?.[LABEL_KEY])).toEqual([
      undefined,
      undefined,
    ]);
    expect(await site.perform('verify')).toMatchObject({ exitCode: 0 });
  });
});

it.each([
  ['a repair', 'annotation', {}, []],
  ['a migration to annotation+label', 'label', { to: 'annotation+label' }, [['application.resourceTrackingMethod']]],
])('%s writes no rule, and starts no sync', async (_title, from, options, keys) => {
  const site = teams();
  setMethod(site.argo, from);
  const [broken, written] = [watchPromises(site), []];
  const intercept = (call, proceed) => (movesSettings(call) && written.push(Object.keys(call.args[1].data)), proceed());

  const result = await site.perform('run', { ...options, intercept });

  site.argo.refreshAll();
  expect([result.exitCode, written, broken()]).toEqual([0, keys, []]);
  expect(metadataOf(site, 'manual/settings').annotations[ID]).toBeDefined();
});

it('leaves the rule in between stages, which verify says, and takes it out with the last', async () => {
  const site = estate((argo) => {
    for (const project of ['first', 'second']) {
      addProject(argo, project);
      wipeable(argo, project, { spec: { ...SELF_HEAL, project } });
    }
  });
  const [before, broken] = [site.state(), watchPromises(site)];

  const stage = await site.perform('run', { projects: ['first'] });

  site.argo.refreshAll();
  expect([stage.exitCode, stage.stopReason, ignoredBy(site)]).toEqual([0, 'stage-done', 'label']);
  const between = await site.perform('verify');
  expect([between.exitCode, codesOf(between)]).toEqual([2, expect.arrayContaining(['ignore-rule-in'])]);

  const last = await site.perform('run', { projects: ['second'] });

  site.argo.refreshAll();
  expect([last.exitCode, broken(), judge(before, site.state())]).toEqual([0, [], []]);
  const finished = await site.perform('verify');
  expect([finished.exitCode, codesOf(finished)]).toEqual([0, expect.not.arrayContaining(['ignore-rule-in'])]);
});

it.each([0, 1, 2])(
  "keeps an ignore rule that the user adds just before the run's write %i of argocd-cm",
  async (at) => {
    const site = shop();
    let writes = 0;
    const intercept = (call, proceed) => {
      if (movesSettings(call) && writes++ === at) {
        const text = site.get('ConfigMap/argocd/argocd-cm').data[IGNORE_KEY] ?? '';
        byHand(site.argo, configMap('argocd/argocd-cm', { [IGNORE_KEY]: `${text}managedFieldsManagers:\n  - hpa\n` }));
      }
      return proceed();
    };

    const result = await site.perform('run', { intercept });

    expect([writes, result.exitCode]).toEqual([4, 0]);
    expect(site.get('ConfigMap/argocd/argocd-cm').data[IGNORE_KEY]).toBe('managedFieldsManagers:\n  - hpa\n');
  },
);

it.each(['stamp', 'flip', 'review', 'sync'])(
  'rolls back, with no sync, a migration that rests after %s',
  async (until) => {
    const site = teams();
    const [before, broken] = [site.state(), watchPromises(site)];
    await site.perform('run', { until });
    const intercept = (call, proceed) => proceed().finally(() => call.writes && site.argo.refreshAll());

    const result = await site.perform('rollback', { intercept });

    expect([result.exitCode, broken(), judge(before, site.state(), { method: 'label' })]).toEqual([0, [], []]);
  },
);

it.each(['stamp', 'flip', 'sync'])(
  'migrates again, with no sync, after a rollback that rests after %s',
  async (until) => {
    const site = teams();
    const [before, broken] = [site.state(), watchPromises(site)];
    await site.perform('run');
    await site.perform('rollback', { until });
    const intercept = (call, proceed) => proceed().finally(() => call.writes && site.argo.refreshAll());

    const result = await site.perform('run', { intercept });

    expect([result.exitCode, broken(), judge(before, site.state())]).toEqual([0, [], []]);
  },
);

it('does not go back to annotation+label over a random chart that was created after the flip', async () => {
  const site = estate((argo) => addApp(argo, 'web', { manifests: [service], spec: SELF_HEAL }));
  await site.perform('run', { until: 'flip' });
  commit(site.argo, 'web', () => [service, monitor(LABEL_KEY, 'web')]);
  addApp(site.argo, 'late', { manifests: [secret('late/password')], random: true, spec: SELF_HEAL });
  const { data } = site.get('Secret/late/password');

  const stopped = await site.perform('resume');

  site.argo.settle();
  expect(site.get('Secret/late/password').data).toEqual(data);
  expect([stopped.exitCode, site.method()]).toEqual([2, 'annotation']);
  expect(codesOf(stopped)).toContain('renders-at-random');
  expect(site.get('Service/web/web').metadata.labels).toEqual({ [LABEL_KEY]: 'web' });

  site.world.state.repositories['argocd/late'].random = false;
  const resumed = await site.perform('resume');
  expect([resumed.stopReason, site.method()]).toEqual(['label-kept', 'annotation+label']);
  expect(codesOf(resumed)).not.toContain('renders-at-random');
});

it('keeps the label for a selector that is deployed during the flip', async () => {
  const site = estate((argo) => addApp(argo, 'web', { manifests: [service], spec: SELF_HEAL }));
  const intercept = (call, proceed) => {
    if (setsMethod('annotation')(call)) commit(site.argo, 'web', () => [service, monitor(LABEL_KEY, 'web')]);
    return proceed();
  };

  const result = await site.perform('run', { intercept });

  expect([result.stopReason, site.get('Service/web/web').metadata.labels]).toEqual([
    'label-kept',
    { [LABEL_KEY]: 'web' },
  ]);
});

it.each([undefined, 'flip'])(
  'puts back a needed label that a deploy drops before the review, with --until %s',
  async (until) => {
    const manifests = [manifest('v1', 'Service', 'web/web', {}, { labels: { team: 'a' } }), monitor(SHARED, 'web')];
    const site = estate((argo) => addApp(argo, 'web', { manifests }), { 'application.instanceLabelKey': SHARED });
    const label = () => site.get('Service/web/web').metadata.labels?.[SHARED];
    let dropped = false;
    const intercept = async (call, proceed) => {
      const answer = await proceed();
      if (setsMethod('annotation')(call)) {
        syncApp(site.argo, 'web');
        dropped = label() === undefined;
      }
      return answer;
    };

    const first = await site.perform('run', { intercept, until });
    const result = until ? await site.perform('resume') : first;

    expect([dropped, result.stopReason, label()]).toEqual([true, 'label-kept', 'web']);
  },
);

describe('a manifest with `labels: null` keeps the label', () => {
  const nulling = (colour = 'blue') => [configMap('shop/settings', { colour }, { labels: null })];
  const prepare = () => estate((argo) => wipeable(argo, 'shop', { manifests: nulling() }));

  it('also if a deploy has just wiped the other labels when the review reads it', async () => {
    const site = prepare();
    await site.perform('run', { until: 'flip' });
    commit(site.argo, 'shop', () => nulling('red'));
    expect(metadataOf(site, 'shop/settings').labels).toBeUndefined();
    let [read, missed] = [false, 0];
    const intercept = (call, proceed) => {
      read ||= call.name === 'manifests';
      if (read || call.name !== 'patch' || call.args[0].name !== 'settings') return proceed();
      missed++;
      return Promise.reject(new RetrackError('It is being replaced.', 'Wait.', 'missing'));
    };

    const result = await site.perform('resume', { intercept });

    expect([missed > 0, result.stopReason]).toEqual([true, 'label-kept']);
    expect(metadataOf(site, 'shop/settings').labels).toHaveProperty('backup');
  });

  it('and starts no self-heal by putting labels back, nor once the wipe has been accepted', async () => {
    const site = prepare();
    await site.perform('run', { until: 'flip' });
    commit(site.argo, 'shop', () => nulling('red'));
    expect([metadataOf(site, 'shop/settings').labels, site.selfSynced()]).toEqual([undefined, ['shop']]);

    const kept = await site.perform('resume');
    const { stopReason } = await site.perform('run', { to: 'annotation', accepted: ['wipe-not-defused'] });

    site.argo.refreshAll();
    expect([kept.stopReason, stopReason, site.selfSynced()]).toEqual(['label-kept', 'done', []]);
    expect(metadataOf(site, 'shop/settings').labels).toEqual({ backup: 'daily' });
  });

  it.each([
    ['and puts back the labels that a deploy has wiped', [], 'label-kept', 'daily'],
    [
      'unless that is accepted, and then starts no self-heal by putting labels back',
      ['wipe-not-defused'],
      'done',
      undefined,
    ],
  ])('%s', async (_, accepted, stopReason, backup) => {
    const site = prepare();
    await site.perform('run', { until: 'flip', accepted });
    commit(site.argo, 'shop', () => nulling('red'));
    expect([metadataOf(site, 'shop/settings').labels, site.selfSynced()]).toEqual([undefined, ['shop']]);

    const result = await site.perform('resume');

    expect([result.stopReason, site.selfSynced()]).toEqual([stopReason, []]);
    expect(metadataOf(site, 'shop/settings').labels?.backup).toBe(backup);
  });

  it('or else the result says that the wipe was accepted, also once no label is left to lose', async () => {
    const site = prepare();
    await site.perform('run', { until: 'review', accepted: ['wipe-not-defused'] });
    commit(site.argo, 'shop', () => nulling('red'));
    expect(metadataOf(site, 'shop/settings').labels).toBeUndefined();

    expect(codesOf(await site.perform('resume'))).toContain('wipe-not-defused');
  });

  it('also if the review is broken off after it has read that app', async () => {
    const site = prepare();
    plainApp(site.argo, 'other');
    await site.perform('run', { until: 'flip' });
    const { store } = site;
    store.save({ ...store.load(), unreviewed: ['argocd/other'] }, true);

    expect((await site.perform('resume')).stopReason).toBe('label-kept');
  });
});

const AUTO_SYNC = { syncPolicy: { automated: {} } };
const withValues = (valuesObject) => ({
  ...AUTO_SYNC,
  source: { repoURL: 'https://git.example.com/deploy.git', path: 'shop', helm: { valuesObject } },
});
const WEB = manifest('apps/v1', 'Deployment', 'shop/web', { spec: {} });

it.each([
  ['v2.12.3', 'a self-healing Deployment', 'blocker', WEB, SELF_HEAL],
  ['v2.12.3', 'a self-healing ConfigMap', 'done', configMap('shop/settings'), SELF_HEAL],
  ['v2.12.3', 'an auto-sync app with a null in its values', 'blocker', WEB, withValues({ limits: { cpu: null } })],
  ['v2.12.3', 'any other auto-sync app', 'done', WEB, withValues({ limits: { cpu: 1 } })],
  ['v3.1.9', 'a self-healing Deployment', 'done', WEB, SELF_HEAL],
  ['v2.12.3', 'a ConfigMap with a null in its values', 'blocker', configMap('shop/one'), withValues({ cpu: null })],
  ['v3.1.9', 'a ConfigMap with a null in its values', 'blocker', configMap('shop/one'), withValues({ cpu: null })],
  ['v3.3.6', 'a ConfigMap with a null in its values', 'done', configMap('shop/one'), withValues({ cpu: null })],
])('on %s, %s under a server-side diff ends with %s', async (version, _, stopReason, object, spec) => {
  const annotations = { 'argocd.argoproj.io/compare-options': 'ServerSideDiff=true' };
  const site = estate((argo) => addApp(argo, 'shop', { manifests: [object], spec, annotations }));
  site.world.state.argoVersion = version;

  const result = await site.perform('run');

  expect([result.stopReason, codesOf(result).includes('flip-starts-sync')]).toEqual([
    stopReason,
    stopReason === 'blocker',
  ]);
});

const SERVER_SIDE = ['ServerSideApply=true'];

it.each([
  [
    'a self-healing custom resource',
    'label-kept',
    'example.com/v1',
    { ...SELF_HEAL.syncPolicy, syncOptions: SERVER_SIDE },
  ],
  [
    "one of Argo CD's own kinds",
    'label-kept',
    'argoproj.io/v1alpha1',
    { ...SELF_HEAL.syncPolicy, syncOptions: SERVER_SIDE },
  ],
  ['a custom resource with no self-heal', 'done', 'example.com/v1', { automated: {}, syncOptions: SERVER_SIDE }],
  ['a custom resource with a client-side apply', 'done', 'example.com/v1', SELF_HEAL.syncPolicy],
  ['a built-in kind', 'done', 'v1', { ...SELF_HEAL.syncPolicy, syncOptions: SERVER_SIDE }],
  [
    'a custom resource on 3.6, which diffs it on the server,',
    'done',
    'example.com/v1',
    { ...SELF_HEAL.syncPolicy, syncOptions: SERVER_SIDE },
    'v3.6.0',
  ],
])(
  'with the wipe of `labels: null` accepted, %s ends with %s',
  async (_, stopReason, apiVersion, syncPolicy, version = undefined) => {
    const kind = { v1: 'ConfigMap', 'argoproj.io/v1alpha1': 'ApplicationSet' }[apiVersion] ?? 'Widget';
    const object = manifest(apiVersion, kind, 'shop/one', {}, { labels: null });
    const site = estate((argo) => addApp(argo, 'shop', { manifests: [object], spec: { syncPolicy } }));
    if (version) site.world.state.argoVersion = version;

    const result = await site.perform('run', { accepted: ['wipe-not-defused'] });

    expect([result.stopReason, codesOf(result).includes('flip-starts-sync')]).toEqual([
      stopReason,
      stopReason === 'label-kept',
    ]);
  },
);

it('does not take its own ignore rule for a text that reads the label', async () => {
  const site = estate((argo) => plainApp(argo, 'shop'));
  await site.perform('run', { until: 'review' });
  const codes = codesOf(await site.perform('verify'));
  expect([codes.includes('ignore-rule-in'), codes.includes('key-mentioned')]).toEqual([true, false]);
});

describe("a deploy with RespectIgnoreDifferences, at the end of its app's turn,", () => {
  const spec = { syncPolicy: { syncOptions: ['RespectIgnoreDifferences=true'] } };
  const labelOf = (site) => metadataOf(site, 'shop/settings').labels?.[LABEL_KEY];

  /** The model's syncs take no time, so the label that one had read before the removal is put back by hand. */
  function carryOver(site) {
    expect(labelOf(site)).toBeUndefined();
    const live = site.get('ConfigMap/shop/settings');
    const labels = { ...live.metadata.labels, [LABEL_KEY]: 'shop' };
    site.world.put(site.world.hub, { ...live, metadata: { ...live.metadata, labels } });
    syncApp(site.argo, 'shop');
    expect(labelOf(site)).toBe('shop');
  }

  async function migrate(deploy) {
    const site = estate((argo) => plainApp(argo, 'shop', { spec }));
    let deploys = 0;
    const intercept = (call, proceed) => (call.run.step === 'verify' && deploys++ === 0 && deploy(site), proceed());
    const result = await site.perform('run', { intercept, sync: 'none' });
    return [deploys > 0, result.exitCode, labelOf(site)];
  }

  it('does not bring the label back', async () => expect(await migrate(carryOver)).toEqual([true, 0, undefined]));

  const labelled = () => {
    const manifests = [configMap('shop/settings', undefined, { labels: { team: 'a' } })];
    return estate((argo) => addApp(argo, 'shop', { spec, manifests }));
  };

  it.each(['resume', 'run'])('does not bring it back if the run is stopped there, and `%s` ends it', async (next) => {
    const site = labelled();
    await site.perform('run', { until: 'sync', sync: 'none' });
    carryOver(site);

    expect([(await site.perform(next)).exitCode, labelOf(site)]).toEqual([0, undefined]);
  });

  it('fails that app alone if the label may not be removed again, and `resume` takes it up', async () => {
    const site = labelled();
    let [deploys, refusals] = [0, 0];
    const intercept = (call, proceed) => {
      if (call.run.step !== 'verify') return proceed();
      if (deploys++ === 0) carryOver(site);
      if (!call.writes || call.args[0].name !== 'settings') return proceed();
      refusals++;
      return Promise.reject(new RetrackError('A webhook denied it.', 'Ask its owner.', 'refused'));
    };

    const result = await site.perform('run', { intercept, sync: 'none' });

    expect([refusals > 0, result.exitCode, result.apps[0].state]).toEqual([true, 2, 'failed']);
    expect(codesOf(result)).toContain('sync-failed');
    expect([(await site.perform('resume')).exitCode, labelOf(site)]).toEqual([0, undefined]);
  });

  it('gets a label that its commit declares', async () => {
    const declare = ({ argo }) => {
      commit(argo, 'shop', () => [configMap('shop/settings', undefined, { labels: { [LABEL_KEY]: 'shop' } })]);
      syncApp(argo, 'shop');
    };
    expect(await migrate(declare)).toEqual([true, 0, 'shop']);
  });
});
