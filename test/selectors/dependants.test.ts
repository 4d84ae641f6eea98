import { CHILD, script, SHARED } from '../findings/sites.ts';
import { describe, expect, it } from 'vitest';
import { addApp, byHand, LABEL_KEY, manifest } from '../../src/cli/demo/builder.ts';
import { parseAccepted } from '../../src/findings/accept.ts';
import { configMap, estate, setMethod, syncApp } from '../memory/estates.ts';
import { rehearseOn } from '../memory/harness.ts';

const withChildAnd = (object) =>
  estate((argo) => {
    addApp(argo, 'parent', { manifests: [CHILD] });
    byHand(argo, object);
  });
const blockersOf = ({ findings }) =>
  findings.filter(({ severity, accepted }) => severity === 'blocker' && !accepted).map(({ code }) => code);

const cronJob = (container) =>
  manifest('batch/v1', 'CronJob', 'ops/nightly', {
    spec: { jobTemplate: { spec: { template: { spec: { containers: [{ name: 'cli', ...container }] } } } } },
  });
const subscription = (selector) =>
  configMap('argocd/argocd-notifications-cm', {
    subscriptions: `- recipients: [slack:secret-channel]\n  selector: ${selector}\n`,
  });
const CHILDREN = `${LABEL_KEY}=parent`;

describe.each(['audit', 'rehearse'])('%s', (command) => {
  const look = async (object) => {
    const site = withChildAnd(object);
    return command === 'audit' ? site.perform('audit') : rehearseOn(await site.snapshot());
  };

  it.each([
    ['a shell line', cronJob({ command: ['sh', '-c', `argocd app sync -l ${CHILDREN}`] })],
    ['a list of words', cronJob({ command: ['argocd', 'app', 'sync', '-l', CHILDREN] })],
    ['a command with its arguments', cronJob({ command: ['argocd'], args: ['app', 'sync', `--selector=${CHILDREN}`] })],
    ['a ConfigMap', configMap('ops/scripts', { 'sync.sh': `set -e\nargocd app sync \\\n  -l ${CHILDREN}\n` })],
  ])('stops for a script that selects apps by the label, in %s', async (_, object) => {
    expect(blockersOf(await look(object))).toEqual(['script-selects-apps']);
  });

  it('only warns of another command that has the key', async () => {
    const result = await look(cronJob({ command: ['kubectl', 'get', 'pods', '-l', CHILDREN] }));
    expect(blockersOf(result)).toEqual([]);
    expect(result.findings.map(({ code }) => code)).toContain('key-mentioned');
  });

  it('stops for a subscription that selects child apps by the label', async () => {
    const result = await look(subscription(CHILDREN));
    expect(blockersOf(result)).toEqual(['selector-breaks']);
    expect(JSON.stringify([result, await withChildAnd(subscription(CHILDREN)).snapshot()])).not.toContain(
      'secret-channel',
    );
  });

  it('passes a subscription that selects by another label', async () => {
    expect(blockersOf(await look(subscription('team=shop')))).toEqual([]);
  });
});

it('lets a script in the cluster be accepted by its object', async () => {
  const site = withChildAnd(cronJob({ command: ['argocd', 'app', 'sync', '-l', CHILDREN] }));
  const accepted = parseAccepted('script-selects-apps=CronJob/ops/nightly');
  expect(blockersOf(await site.perform('audit', { accepted }))).toEqual([]);
});

it('verify names a subscription that the next sync of an upgraded installation will break', async () => {
  const site = withChildAnd(subscription(CHILDREN));
  setMethod(site.argo, 'annotation');
  expect(blockersOf(await site.perform('verify'))).toEqual(['selector-breaks']);
});

it('only warns of such a script where no Application loses the label, or in the record of a run', async () => {
  const script = cronJob({ command: ['argocd', 'app', 'sync', '-l', CHILDREN] });
  const childless = estate(
    (argo) => (addApp(argo, 'shop', { manifests: [configMap('shop/a')] }), byHand(argo, script)),
  );
  const run = manifest('tekton.dev/v1', 'TaskRun', 'ops/run-1', { spec: script.spec });
  for (const site of [childless, withChildAnd(run)]) expect(blockersOf(await site.perform('audit'))).toEqual([]);
});

describe('a script that selects child apps is judged by what their Git declares', () => {
  const family = (key, labels, settings) =>
    estate((argo) => {
      addApp(argo, 'child', { manifests: [] });
      addApp(argo, 'parent', { manifests: [{ ...CHILD, metadata: { ...CHILD.metadata, labels } }] });
      byHand(argo, cronJob({ command: ['argocd', 'app', 'sync', '-l', `${key}=parent`] }));
    }, settings);

  it('so verify passes it where that is the label', async () => {
    const site = family(LABEL_KEY, { [LABEL_KEY]: 'parent' }, { 'application.resourceTrackingMethod': 'annotation' });
    expect((await site.perform('verify')).diagnosis.state).toBe('sound');
  });

  it('so a run stops where they only look as if a chart had set it', async () => {
    const key = 'app.kubernetes.io/instance';
    const site = family(key, { 'app.kubernetes.io/name': 'child' }, { 'application.instanceLabelKey': key });

    const result = await site.perform('run');

    expect([result.stopReason, blockersOf(result)]).toEqual(['blocker', ['script-selects-apps']]);
    expect(site.get('Application/argocd/child').metadata.labels[key]).toBe('parent');
  });
});

describe.each([
  ['a CronJob', (site, line) => (byHand(site.argo, cronJob({ command: ['sh', '-c', line] })), {})],
  ['a file', (_, line) => script(line)],
])('where only the child of one parent has the label from Git, a script in %s', (_, place) => {
  it.each([
    ['=declaring', []],
    ['=parent', ['script-selects-apps']],
    ['=$PARENT', ['script-selects-apps']],
    [' in (declaring,parent)', ['script-selects-apps']],
  ])('that selects KEY%s has the blockers %j', async (rest, blockers) => {
    const declared = { ...CHILD, metadata: { ...CHILD.metadata, name: 'other', labels: { [LABEL_KEY]: 'declaring' } } };
    const build = (argo) => {
      addApp(argo, 'parent', { manifests: [CHILD] });
      addApp(argo, 'declaring', { manifests: [declared] });
    };
    const site = estate(build, { 'application.resourceTrackingMethod': 'annotation' });
    const options = place(site, `argocd app sync -l "${LABEL_KEY}${rest}"`);

    expect(blockersOf(await site.perform('verify', options))).toEqual(blockers);
    expect(blockersOf(await rehearseOn(await site.snapshot(), 'run', options))).toEqual(blockers);
  });
});

describe('a script that selects objects with kubectl', () => {
  const shell = (line) => cronJob({ command: ['sh', '-c', line] });
  const beside = (job, key = LABEL_KEY, labels = undefined) =>
    estate(
      (argo) => {
        addApp(argo, 'child', { manifests: [] });
        addApp(argo, 'parent', { manifests: [CHILD] });
        addApp(argo, 'web', { manifests: [manifest('v1', 'Service', 'web/web', {}, labels && { labels })] });
        byHand(argo, job);
      },
      { 'application.instanceLabelKey': key },
    );

  describe.each([LABEL_KEY, SHARED])('by %s', (key) => {
    it.each([
      ['child apps', shell(`kubectl -n argocd get applications.argoproj.io -o name -l ${key}=parent`), true],
      ['Services', shell(`kubectl delete -n web cm,svc --selector=${key}=web`), true],
      ['Services, word by word', cronJob({ command: ['kubectl'], args: ['get', 'service', '-l', `${key}=web`] }), true],
      [
        "Services, as an image's entry point",
        cronJob({ image: 'bitnami/kubectl:1.33', args: ['get', 'svc', '-l', `${key}=web`] }),
        true,
      ],
      ['Services, by a variable', shell(`kubectl get all -l "${key}=$APP"`), key !== SHARED],
      ['a kind that the app does not have', shell(`kubectl delete pvc -l ${key}=web`), false],
      ['a value that is no app', shell(`kubectl get svc -l ${key}=release`), false],
    ])('%s', async (_, job, breaks) => {
      const [site, upgraded] = [beside(job, key), beside(job, key)];
      setMethod(upgraded.argo, 'annotation');
      for (const name of ['parent', 'web']) syncApp(upgraded.argo, name);
      const results = [site.perform('audit'), rehearseOn(await site.snapshot()), upgraded.perform('verify')];
      for (const result of results) expect(blockersOf(await result)).toEqual(breaks ? ['script-selects-apps'] : []);
    });
  });

  it('passes where a chart declares the label', async () => {
    const site = beside(shell(`kubectl get svc -l ${SHARED}=web`), SHARED, { [SHARED]: 'web', 'helm.sh/chart': 'web' });
    expect((await site.perform('run')).exitCode).toBe(0);
    expect((await site.perform('verify')).diagnosis.state).toBe('sound');
  });

  it.each(['the cluster', 'a file'])(
    'keeps the label for a script in %s where a chart only looks as if it declared it',
    async (place) => {
      const line = `kubectl get svc -l ${SHARED}=web`;
      const site = beside(shell(place === 'a file' ? 'true' : line), SHARED, { 'helm.sh/chart': 'web' });
      const result = await site.perform('run', place === 'a file' ? script(line) : {});
      expect([result.exitCode, result.stopReason]).toEqual([2, 'label-kept']);
      expect(site.get('Service/web/web').metadata.labels[SHARED]).toBe('web');
    },
  );

  it.each([LABEL_KEY, SHARED])('passes verify where Git declares %s and nothing else', async (key) => {
    const line = `kubectl get svc -l ${key}=web`;
    const site = beside(shell(line), key, { [key]: 'web' });
    setMethod(site.argo, 'annotation');
    for (const name of ['parent', 'web']) syncApp(site.argo, name);
    expect((await site.perform('verify', script(line))).diagnosis.state).toBe('sound');
  });
});

describe('text in the cluster that has the key, and cannot be judged', () => {
  const upgraded = (method = 'annotation') => {
    const site = estate((argo) => {
      addApp(argo, 'web', {
        manifests: [manifest('v1', 'Service', 'web/web', {}, { labels: { tier: 'a' } })],
      });
      byHand(argo, configMap('ops/policy', { 'rule.rego': `owner := input.metadata.labels["${LABEL_KEY}"]` }));
    });
    setMethod(site.argo, method);
    syncApp(site.argo, 'web');
    return site;
  };

  it('keeps verify from saying sound once the label has gone, until it is accepted', async () => {
    const { diagnosis, exitCode, findings } = await upgraded().perform('verify');
    expect([diagnosis.state, exitCode]).toEqual(['unknown', 0]);
    expect(findings).toMatchObject([{ code: 'key-mentioned', object: { name: 'policy' } }]);
    const accepted = await upgraded().perform('verify', { accepted: parseAccepted('key-mentioned') });
    expect(accepted.diagnosis.state).toBe('sound');
  });

  it('is no doubt where Argo CD still writes the label', async () => {
    expect((await upgraded('annotation+label').perform('verify')).diagnosis.state).toBe('sound');
  });
});
