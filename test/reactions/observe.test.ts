import { describe, expect, it } from 'vitest';
import { addApp, byHand, commit, LABEL_KEY, manifest } from '../../src/cli/demo/builder.ts';
import { RetrackError } from '../../src/common/errors.ts';
import { externalSecret, generated } from '../findings/operators-fixtures.ts';
import { failing, listing, shop, withSpoke } from '../findings/sites.ts';
import { labelled, SELF_HEAL } from '../memory/estates.ts';
import { appStates, codesOf, rehearseOn } from '../memory/harness.ts';
import { judge } from '../oracle/judge.ts';
import {
  ANSWERS,
  childrenOf,
  findingsOf,
  operate,
  ownedBy,
  password,
  perform,
  WATCHES,
  widget,
  widgets,
  withLabel,
} from './operator.ts';

const ACCEPT = { accepted: ['operator-reacted=Widget/w0/main'] };
const HARMS = [
  ['rewrites', 'Secret/w0/main got new data'],
  ['rolls', 'Deployment/w0/main got a new pod template'],
];
const ready = (status) => ({ Widget: { status: { conditions: [{ type: 'Ready', status }] } } });
const setReady = (site, app, status) => byHand(site.argo, { ...widget(`${app}/main`), ...ready(status).Widget });

describe.each(HARMS)('an operator that %s', (answer, change) => {
  it('at the stamp costs one object, and stops each run before it writes argocd-cm', async () => {
    const site = widgets();
    const operator = operate(site, WATCHES.annotations, ANSWERS[answer]);
    const intercept = ({ writes, args }, proceed) => {
      expect(writes && args[0].name).not.toBe('argocd-cm');
      return proceed();
    };

    for (const intent of ['run', 'resume', 'run']) {
      const result = await perform(site, operator, intent, { intercept });
      expect(result.exitCode).toBe(2);
      expect(findingsOf(result, 'operator-reacted').map(({ message }) => message)).toEqual([
        `After a write to the tracking id of Widget/w0/main, ${change}. There are 9 more of the kind Widget.example.com.`,
      ]);
      expect(findingsOf(result, 'operator-reacted')[0].fix).toContain(
        '--accept operator-reacted=in-cluster:Widget/w0/main',
      );
      // Lost data is not for a suggested command to accept.
      expect(result.next.join().includes('--accept operator-reacted')).toBe(answer === 'rolls');
    }
    expect(operator.disturbed).toEqual(['w0']);
    expect(site.method()).toBe('label');
  });

  it.each([
    ['manual', {}],
    ['auto-sync', { spec: SELF_HEAL }],
  ])('at the loss of the label costs one object of %s apps, and the rest keep theirs', async (_, plan) => {
    const site = widgets(10, { plan });
    const operator = operate(site, WATCHES.labels, ANSWERS[answer]);

    for (const intent of ['run', 'resume', 'run']) {
      const result = await perform(site, operator, intent);
      expect(result.exitCode).toBe(2);
      expect(findingsOf(result, 'reacted-to-removal')[0].message).toContain('until their next sync removes it');
    }
    expect(operator.disturbed).toEqual(['w0']);
    expect([site.method(), withLabel(site)]).toEqual(['annotation', 9]);

    const result = await perform(site, operator, 'resume', { accepted: ['reacted-to-removal'] });
    expect([result.exitCode, withLabel(site), operator.disturbed.length]).toEqual([0, 0, 10]);
  });
});

it('verify reports a reaction to the loss of the label only while some label is still to go', async () => {
  const site = widgets(3);
  const operator = operate(site, WATCHES.labels, ANSWERS.rewrites);
  await perform(site, operator, 'run');
  expect(codesOf(await site.perform('verify'))).toContain('reacted-to-removal');

  for (const app of ['w1', 'w2']) {
    const labels = { [LABEL_KEY]: app };
    commit(site.argo, app, ([first, ...rest]) => [{ ...first, metadata: { ...first.metadata, labels } }, ...rest]);
  }
  expect(withLabel(site)).toBe(2);
  expect(codesOf(await site.perform('verify'))).not.toContain('reacted-to-removal');
});

describe('an accepted reaction', () => {
  it('is taken one object at a time, each written twice and never synced', async () => {
    const site = widgets();
    const healthyAt = new Map();
    const operator = operate(site, WATCHES.both, ({ metadata: { namespace } }) => {
      operator.later(
        20_000,
        () => (setReady(site, namespace, 'True'), healthyAt.set(namespace, site.ports.clock.now())),
      );
      return { ...ANSWERS.rolls(), ...ready('False') };
    });
    await perform(site, operator, 'run');
    const intercept = (call, proceed) => {
      if (call.writes && call.args[0].kind?.kind === 'Widget') expect(operator.due).toEqual([]);
      if (call.writes)
        expect(JSON.stringify(call.args[1].resources ?? call.args[1].operation ?? '')).not.toContain('Widget');
      return proceed();
    };

    const result = await perform(site, operator, 'resume', { ...ACCEPT, intercept });

    expect(result.error).toBeUndefined();
    expect([result.exitCode, withLabel(site), healthyAt.size]).toEqual([0, 0, 10]);
    expect(operator.writes.map(({ app }) => app).sort()).toEqual(
      [...healthyAt.keys()].flatMap((app) => [app, app]).sort(),
    );
    expect(findingsOf(result, 'changed-meanwhile').map(({ related }) => related.length)).toContain(10);
  });

  it('stops while an object stays unhealthy, and goes on once it has recovered', async () => {
    const site = widgets(4);
    const operator = operate(site, WATCHES.annotations, ({ metadata }) => ({
      ...ANSWERS.rolls(),
      ...(metadata.namespace === 'w1' && ready('False')),
    }));

    for (const intent of ['run', 'resume']) {
      const result = await perform(site, operator, intent, ACCEPT);
      expect([result.exitCode, result.stoppedAt, operator.disturbed]).toEqual([2, 'stamp', ['w0', 'w1']]);
      expect(findingsOf(result, 'stayed-unhealthy')).toMatchObject([{ object: { namespace: 'w1' } }]);
    }
    setReady(site, 'w1', 'True');
    const result = await perform(site, operator, 'resume');
    expect([result.exitCode, operator.disturbed.length]).toEqual([0, 4]);
    expect(codesOf(result)).not.toContain('stayed-unhealthy');
  });
});

describe('no reaction', () => {
  const job = (site, app, name) =>
    byHand(
      site.argo,
      manifest('batch/v1', 'Job', `${app}/${name}`, { spec: {} }, ownedBy(site.get(`Widget/${app}/main`))),
    );
  let serial = 0;
  const ROUTINES = {
    'copied metadata': [{}, () => {}],
    'a status that changes all the time': [
      {},
      (site) => byHand(site.argo, manifest('apps/v1', 'Deployment', 'w0/main', { status: { beat: serial++ } })),
    ],
    'the Jobs of a schedule': [{ spec: { schedule: '* * * * *' } }, (site) => job(site, 'w0', `job-${serial++}`)],
    'data that changes under every object of the kind': [
      {},
      (site) => [0, 1, 2].map((n) => byHand(site.argo, manifest('v1', 'Secret', `w${n}/main`, { data: password() }))),
    ],
  };

  it.each(Object.keys(ROUTINES))('is seen in %s', async (title) => {
    const [shape, routine] = ROUTINES[title];
    const site = widgets(3, shape);
    const operator = operate(site, WATCHES.both, ANSWERS.copies, { always: () => routine(site) });
    const result = await perform(site, operator, 'run');
    expect([result.exitCode, withLabel(site), operator.disturbed.length]).toEqual([0, 0, 6]);
    expect(result.apps.map(({ reason }) => reason)).toEqual([0, 1, 2].map((n) => `ConfigMap/w${n}/settings synced`));
  });

  it('is seen in a deploy to the object that is tried, and another is tried', async () => {
    const site = widgets(3, { plan: { spec: SELF_HEAL } });
    const operator = operate(site, WATCHES.annotations, ({ metadata }) => {
      if (metadata.namespace !== 'w0') return {};
      commit(site.argo, 'w0', ([, ...rest]) => [widget('w0/main', 'Widget', { size: 2 }), ...rest]);
      return ANSWERS.rolls();
    });
    const result = await perform(site, operator, 'run');
    expect([result.exitCode, site.get('Widget/w0/main').spec.size]).toEqual([0, 2]);
    expect(findingsOf(result, 'changed-meanwhile')[0].message).toContain('their owners have been edited too');
  });

  it('leaves nothing changed but tracking metadata', async () => {
    const site = widgets(3);
    const before = site.state();
    const result = await perform(
      site,
      operate(site, WATCHES.both, () => {}),
      'run',
    );
    expect([result.exitCode, judge(before, site.state())]).toEqual([0, []]);
  });
});

it('takes a deleted pod and a new Job for reactions', async () => {
  const site = widgets(2);
  byHand(site.argo, manifest('v1', 'Pod', 'w0/main-0', {}, ownedBy(site.get('Deployment/w0/main'))));
  const operator = operate(site, WATCHES.annotations, (owner) => {
    site.world.remove({ cluster: 'in-cluster', group: '', kind: 'Pod', namespace: 'w0', name: 'main-0' });
    byHand(site.argo, manifest('batch/v1', 'Job', 'w0/apply', {}, ownedBy(owner)));
  });
  const [{ message }] = findingsOf(await perform(site, operator, 'run'), 'operator-reacted');
  expect(message).toContain('Pod/w0/main-0 was deleted, Job/w0/apply was created');
});

describe('the wait', () => {
  const settlesOf = async (site) => {
    const operator = operate(site, WATCHES.both, () => {});
    expect((await site.perform('run')).exitCode).toBe(0);
    return operator.settles;
  };

  it('is none where no custom object owns anything', async () => {
    expect(await settlesOf(shop((argo) => addApp(argo, 'w', { manifests: [widget('w/main')] })))).toBe(0);
  });

  it('is the same for six kinds as for one', async () => {
    expect(await settlesOf(widgets(5))).toBe(5);
    expect(await settlesOf(widgets(5, { kinds: ['A', 'B', 'C', 'D', 'E', 'F'] }))).toBe(5);
  });
});

it('reports a reaction that came too late for the try, until it is accepted', async () => {
  const site = widgets(3);
  const operator = operate(site, WATCHES.annotations, ANSWERS.rewrites, { lateMs: 12_000 });
  const result = await perform(site, operator, 'run', { to: 'annotation+label' });
  expect(result.exitCode).toBe(2);
  expect(findingsOf(result, 'side-effect')).toMatchObject([{ message: /Secret\/w0\/main got new data/ }]);
  expect(findingsOf(await site.perform('verify'), 'changed-meanwhile')[0].related).toHaveLength(3);
  expect((await site.perform('resume')).exitCode).toBe(2);
  expect((await site.perform('resume', { accepted: ['side-effect'] })).exitCode).toBe(0);
});

describe('what cannot be observed', () => {
  it.each([
    [
      'a cluster that only Argo CD reaches',
      () => [withSpoke([widget('spoke/main')]), {}],
      'only Argo CD reaches',
      [3, 3],
    ],
    [
      'Secrets that may not be listed',
      () => [widgets(2), failing((call) => listing('Secret')(call) && call.run.step === 'stamp', 'forbidden')],
      'secrets cannot be listed',
      [2, 0],
    ],
  ])('is a blocker: %s', async (_, prepare, because, [stopped, finished]) => {
    const [site, options] = prepare();
    const operator = operate(site, WATCHES.both, () => {});
    const result = await site.perform('run', options);
    expect([result.exitCode, result.stoppedAt, operator.writes]).toEqual([stopped, 'stamp', []]);
    expect(findingsOf(result, 'reaction-unobserved')[0].message).toContain(because);
    const resumed = await site.perform('resume', { ...options, accepted: ['reaction-unobserved'] });
    expect([resumed.exitCode, resumed.stoppedAt]).toEqual([finished, 'done']);
  });

  it('is not taken for no reaction where a Secret may be listed and not read', async () => {
    const site = widgets();
    const operator = operate(site, WATCHES.annotations, ANSWERS.rewrites);
    const unreadable = failing(({ name, args }) => name === 'get' && args[0].kind.kind === 'Secret', 'forbidden');
    const result = await perform(site, operator, 'run', unreadable);
    expect(findingsOf(result, 'operator-reacted')[0].message).toContain('could not be compared');
    expect(operator.disturbed).toHaveLength(2);
  });
});

it.each([
  ['labels', 'operator-reacted', 'annotation'],
  ['annotations', 'reacted-to-removal', 'label'],
])('a rollback under an operator that watches %s costs one object', async (watched, code, method) => {
  const site = widgets();
  await site.perform('run');
  const operator = operate(site, WATCHES[watched], ANSWERS.rewrites);
  const result = await perform(site, operator, 'rollback');
  expect([result.exitCode, site.method(), operator.disturbed]).toEqual([2, method, ['w0']]);
  expect(codesOf(result)).toContain(code);
  const again = await perform(site, operator, 'rollback', { accepted: [code] });
  expect([again.exitCode, operator.disturbed.length]).toEqual([0, 10]);
});

it('leaves the ignore rule in while a label that has to stay would make auto-sync apps OutOfSync', async () => {
  const annotations = { 'argocd.argoproj.io/compare-options': 'ServerSideDiff=true' };
  const site = widgets(10, { plan: { spec: SELF_HEAL, annotations } });
  const operator = operate(site, WATCHES.labels, ANSWERS.rewrites);
  const result = await perform(site, operator, 'run');
  site.argo.refreshAll();
  operator.flush();
  expect([result.exitCode, operator.disturbed, site.selfSynced()]).toEqual([2, ['w0'], []]);
  expect(codesOf(result)).toContain('ignore-rule-in');

  const resumed = await perform(site, operator, 'resume', { accepted: ['reacted-to-removal'] });
  expect([withLabel(site), operator.disturbed.length, site.selfSynced()]).toEqual([0, 10, []]);
  expect(codesOf(resumed)).not.toContain('ignore-rule-in');
});

it('writes on its own, in the flip too, an object of a reacting kind that was deployed after the stamp', async () => {
  const site = widgets(2);
  const operator = operate(site, WATCHES.annotations, ANSWERS.rolls);
  let settlesBefore, settlesInFlip;
  const intercept = ({ run }, proceed) => {
    if (run.step === 'flip' && settlesBefore === undefined) {
      settlesBefore = operator.settles;
      addApp(site.argo, 'late', { manifests: [widget('late/main')] });
      for (const child of childrenOf(site.get('Widget/late/main'))) byHand(site.argo, child);
    }
    if (run.step === 'review') settlesInFlip ??= operator.settles - settlesBefore;
    return proceed();
  };
  const result = await perform(site, operator, 'run', { ...ACCEPT, intercept });
  expect([result.exitCode, settlesInFlip, operator.disturbed]).toEqual([0, 1, ['w0', 'w1', 'late']]);
});

it('is rehearsed with the writes of the run, in their order', async () => {
  const site = widgets(3, { kinds: ['Widget', 'Gadget'] });
  const { writes } = await rehearseOn(await site.snapshot(), 'run', { concurrency: 1 });
  await site.perform('run', { concurrency: 1 });
  const custom = (entries) =>
    entries.flatMap(({ step, command }) =>
      /[wg][ia]dgets/.test(command ?? '') ? `${step} ${/-n (\w+)/.exec(command)[1]}` : [],
    );
  expect(custom(writes).slice(0, 3)).toEqual(['stamp w0', 'stamp x0', 'stamp w1']);
  expect(custom(writes)).toEqual(custom(site.store.journal));
});

it('shares one try among apps that come to a kind at the same time', async () => {
  // The first apps declare the label, so the search for an object to try ends with none.
  const site = widgets(10);
  for (const app of ['w0', 'w1', 'w2']) {
    commit(site.argo, app, ([first, ...rest]) => [
      { ...first, metadata: { ...first.metadata, ...labelled(app) } },
      ...rest,
    ]);
  }
  const operator = operate(site, WATCHES.labels, ANSWERS.rewrites);
  const result = await perform(site, operator, 'run', { concurrency: 10 });
  expect([result.exitCode, operator.disturbed.length, withLabel(site)]).toEqual([2, 1, 9]);
});

it('neither tries nor syncs an object that is known to react, and writes such objects one at a time', async () => {
  const manifests = ['a', 'b', 'c'].map((name) => externalSecret(generated(), name));
  const site = shop((argo) => addApp(argo, 'db', { manifests }));
  const { namespace } = manifests[0].metadata;
  for (const name of ['a', 'b', 'c']) {
    byHand(site.argo, childrenOf(site.get(`ExternalSecret/${namespace}/${name}`))[0]);
  }
  const times = [];
  const intercept = ({ writes, args }, proceed) => {
    if (writes && args[0].kind?.kind === 'ExternalSecret') times.push(site.ports.clock.now());
    return proceed();
  };
  const result = await site.perform('run', { accepted: ['operator-loses-data'], intercept });
  expect([result.exitCode, appStates(result).db, site.store.load().reactions.verdicts]).toEqual([0, 'stamped', {}]);
  expect(times.slice(1).map((time, index) => time - times[index] >= 10_000)).toEqual(Array(5).fill(true));
});

it("refills Argo CD's cache without touching an object that reacts", async () => {
  const site = widgets(2);
  for (const app of ['w0', 'w1']) {
    commit(site.argo, app, ([first]) => [first]);
    site.world.remove({ cluster: 'in-cluster', group: '', kind: 'ConfigMap', namespace: app, name: 'settings' });
  }
  site.argo.refreshAll();
  const operator = operate(site, WATCHES.annotations, ANSWERS.rewrites);
  let [lost, patches] = [0, 0];
  const intercept = ({ name, args, writes }, proceed) => {
    if (writes && args[0].kind?.kind === 'Widget') patches++;
    if (name !== 'manifests' || site.method() === 'label' || lost++ > 2) return proceed();
    throw new RetrackError('cache: key is missing', 'Wait.', 'missing');
  };
  const result = await perform(site, operator, 'run', { ...ACCEPT, intercept });
  expect([result.exitCode, lost > 3, patches]).toEqual([0, true, 4]);
});

it('says which workloads have rolled out since the run began', async () => {
  const site = shop((argo) => addApp(argo, 'web', { manifests: [manifest('apps/v1', 'Deployment', 'web/web')] }));
  const revision = (name, seconds) => {
    const creationTimestamp = new Date(site.ports.clock.now() + seconds * 1000).toISOString();
    const metadata = { creationTimestamp, ...ownedBy(site.get('Deployment/web/web')) };
    byHand(site.argo, manifest('apps/v1', 'ReplicaSet', `web/${name}`, {}, metadata));
  };
  revision('old', -60);
  expect(codesOf(await site.perform('run'))).not.toContain('changed-meanwhile');
  revision('new', 60);
  const result = await site.perform('verify');
  expect([result.exitCode, findingsOf(result, 'changed-meanwhile')[0].object.name]).toEqual([0, 'web']);
});

it('stores the same bytes whatever the Secrets hold', async () => {
  const start = widgets(2);
  const stored = [];
  while (stored.length < 2) {
    const site = start.clone();
    for (const app of ['w0', 'w1']) byHand(site.argo, manifest('v1', 'Secret', `${app}/main`, { data: password() }));
    const operator = operate(site, WATCHES.both, ANSWERS.rewrites);
    const saves = [];
    const store = {
      ...site.store,
      save: (checkpoint) => (saves.push(JSON.stringify(checkpoint)), site.store.save(checkpoint)),
    };
    const result = await perform(site, operator, 'run', { ...ACCEPT, store, concurrency: 1 });
    const text = [...saves, ...site.store.journal.map(({ command }) => command), JSON.stringify(result.findings)].join(
      '\n',
    );
    stored.push(text.replaceAll(site.store.load().runId, 'RUN').split('\n'));
  }
  expect(stored[0].join()).toContain('Secret/w1/main got new data');
  expect(stored[0]).toEqual(stored[1]);
});

it('judges a write whose answer was lost', async () => {
  const site = widgets();
  const operator = operate(site, WATCHES.annotations, ANSWERS.rewrites);
  let lost = false;
  const intercept = async ({ writes, args }, proceed) => {
    const answer = await proceed();
    if (lost || !writes || args[0].kind?.kind !== 'Widget') return answer;
    lost = true;
    throw new RetrackError('The connection broke.', 'Try again.', 'transient');
  };
  const result = await perform(site, operator, 'run', { intercept });
  expect([lost, result.exitCode, operator.disturbed]).toEqual([true, 2, ['w0']]);
});
