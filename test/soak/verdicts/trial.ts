import { setTimeout as sleep } from 'node:timers/promises';
import { toYaml } from '../../lab/git.ts';
import { startLab } from '../../lab/lab.ts';
import { until } from '../../lab/processes.ts';
import { childApplication, nightlySync, subscriptionTo } from '../../scenarios/dependants.ts';
import {
  CASCADE,
  configMap,
  namespace,
  service,
  SERVICE_MONITOR_CRD,
  serviceMonitor,
} from '../../scenarios/manifests.ts';

const all = (items, work) => Promise.all(items.map(work));

async function createTeam(lab, { labelKey }, app) {
  const { name, reader } = app;
  const labels = { own: { tier: 'web' }, none: undefined, declared: { tier: 'web', [labelKey]: name }, null: null }[
    app.labels
  ];
  const child =
    ['subscription', 'script'].includes(reader) && (await childApplication(lab, `${name}-child`, { labels }));
  const readers = {
    monitor: [serviceMonitor('web', { [labelKey]: name })],
    'monitor-of-its-own': labels ? [serviceMonitor('web', { tier: 'web' })] : [],
    script: [nightlySync(`${labelKey}=${name}`)],
  };
  const content = (spares) => [
    service('web', { labels }),
    ...['settings', ...spares].map((one) => configMap(one, undefined, { labels })),
    ...(app.namespace === 'in-git' ? [namespace(name, { labels })] : []),
    ...(child ? [child.manifest] : []),
    ...(readers[reader] ?? []),
  ];
  const deployed = await lab.deploy(name, content(['first-spare', 'last-spare']), { metadata: CASCADE });
  const addLabel = (id, label) => lab.api.patch(id, { metadata: { labels: { [label]: 'on' } } });
  await addLabel(`Namespace//${name}`, 'istio-injection');
  const prune = (spares) => deployed.commit(content(spares)).then(() => deployed.sync({ prune: true }));

  const SINCE = {
    nothing() {},
    synced: () => deployed.sync(),
    pruned: () => prune(['last-spare']),
    /** Without its finalizer, the app leaves all that it has deployed. */
    async deleted() {
      await deployed.patch({ metadata: { finalizers: null } });
      await lab.api.remove(deployed.id);
      await until(`${name} to be gone`, async () => !(await deployed.get()));
    },
  };
  return {
    carryOn: SINCE[app.since],
    /** What any team will do sooner or later: someone labels an object, and a commit takes another away. */
    liveOn: () => app.since === 'deleted' || addLabel(`ConfigMap/${name}/settings`, 'backup'),
    deployAgain: () => app.since === 'deleted' || prune([]),
  };
}

/** Follows the advice of a run that stops, which is to keep the label. */
async function migrate(lab) {
  const first = await lab.cli(['run', '--yes']);
  const isKept = (await lab.method()) === 'annotation+label';
  const last = first.exitCode === 0 || isKept ? first : await lab.cli(['run', '--yes', '--to', 'annotation+label']);
  if (last.exitCode !== 0 && !isKept) throw new Error(`The run did not end:\n${last.stderr}`);
}

/**
 * Builds an installation, lets its history happen and asks `verify`. The record has its objects at first, at that time,
 * and just before and after every app's next deploy.
 */
export async function runVerdictTrial(plan) {
  const { history, labelKey } = plan;
  const binary = history === 'upgraded' ? process.env.ARGOCD_OLD_BIN : process.env.ARGOCD_BIN;
  const lab = await startLab({ binary, method: history === 'migrated' ? 'label' : '', labelKey });
  const look = () => lab.refreshAll().then(() => lab.state());
  try {
    await lab.api.create(SERVICE_MONITOR_CRD);
    const teams = await all(plan.apps, (app) => createTeam(lab, plan, app));
    const subscribed = plan.apps.filter(({ reader }) => reader === 'subscription');
    const subscriptions = subscribed.map(({ name }) => ({ recipients: ['chat'], selector: `${labelKey}=${name}` }));
    if (subscribed.length > 0) {
      await lab.api.create({ ...subscriptionTo(''), data: { subscriptions: toYaml(subscriptions) } });
    }
    const first = await look();

    // Kubernetes dates a write in whole seconds, and no method changes in the second of a first deploy.
    await sleep(3000);
    if (history === 'upgraded') await lab.restartArgoCd(process.env.ARGOCD_BIN);
    if (history === 'migrated') await migrate(lab);
    await all(teams, (team) => team.carryOn());
    const now = await look();
    const verified = await lab.cli(['verify']);

    await all(teams, (team) => team.liveOn());
    const next = await look();
    await all(teams, (team) => team.deployAgain());
    return { plan, first, now, next, last: await look(), verified };
  } finally {
    await lab.stop();
  }
}
