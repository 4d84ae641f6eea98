import pMap from 'p-map';
import { idOf } from '../lab/api.ts';
import { isIdle } from '../lab/apps.ts';
import { METHOD, SETTINGS } from '../lab/installation.ts';
import { TRACKING_ID } from '../oracle/tracked.ts';
import { application, AUTO, configMap, deployment, namespace, project, service } from '../scenarios/manifests.ts';
import { asApplied, createAsArgo, range } from './seed.ts';

export const RULE = 'resource.customizations.ignoreDifferences.all';
const PAUSE = { kind: 'deny', schedule: '* * * * *', duration: '1h', applications: ['*'] };

/**
 * Synced apps from one repository, each with a Deployment, a Service and ConfigMaps in a namespace of its own. With `helm`,
 * each is a chart. Git gives the objects of an app a label only where `hasLabels` says so.
 */
export async function seedEstate(lab, { apps, objects, projects, isAutomated, helm = false, hasLabels = () => false }) {
  const names = range(apps).map((number) => `app-${number}`);
  const teams = ['default', ...range(projects - 1).map((number) => `team-${number}`)];
  const manifestsOf = (app) => {
    const metadata = {
      namespace: app,
      ...(hasLabels(names.indexOf(app)) && { labels: { 'app.kubernetes.io/name': app } }),
    };
    const configMaps = range(objects - 2).map((number) => configMap(`settings-${number}`, undefined, metadata));
    return [deployment('web', 0, metadata), service('web', metadata), ...configMaps];
  };
  const fileOf = (app) => `${app}/${helm ? 'templates/' : ''}manifests.yaml`;
  const charts = helm ? names.map((name) => [`${name}/Chart.yaml`, { apiVersion: 'v2', name, version: '1.0.0' }]) : [];
  const { url, commit } = await lab.repository(
    Object.fromEntries([...charts, ...names.map((app) => [fileOf(app), manifestsOf(app)])]),
  );
  for (const team of teams.slice(1)) await lab.api.create(project(team));
  const create = async (app, number) => {
    await lab.api.create(namespace(app));
    for (const manifest of manifestsOf(app)) await createAsArgo(lab.api, asApplied(manifest, app));
    const options = { project: teams[number % projects], ...(isAutomated(number) && { syncPolicy: AUTO }) };
    const resource = application(app, url, options);
    resource.spec.source.path = app;
    await lab.api.create(resource);
  };
  await pMap(names, create, { concurrency: 8 });

  const setWindows = (syncWindows) =>
    pMap(teams, (team) => lab.api.patch(`AppProject/argocd/${team}`, { spec: { syncWindows } }));

  /** A sync that the pause has caught waits until its app changes, so a busy app is refreshed. */
  async function synced(name) {
    const app = lab.app(name);
    await app.waitFor('idle', async (live) => isIdle(live) || isIdle(await app.refresh()));
    await app.synced();
  }

  /** Puts the installation back under label tracking, waits for it to rest, and returns its state. */
  async function restore() {
    await setWindows([PAUSE]);
    await lab.api.patch(SETTINGS, { data: { [METHOD]: 'label', [RULE]: null } });
    // An empty commit, or a later trial would find its manifests in the cache that an earlier one filled.
    await commit({});
    const put = ({ metadata: { labels, annotations } }) => ({
      metadata: { labels, annotations: { ...annotations, [TRACKING_ID]: null } },
    });
    const applied = names.flatMap((app) => manifestsOf(app).map((manifest) => asApplied(manifest, app)));
    await pMap(applied, (object) => lab.api.patch(idOf(object), put(object)), { concurrency: 8 });
    await pMap(names, (app) => lab.app(app).refresh(), { concurrency: 10 });
    await setWindows(null);
    await pMap(names, synced, { concurrency: 10 });
    return lab.settle();
  }
  let deployed;
  let deploys = 0;
  /** Makes one more auto-sync app, with a repository of its own. It is the largest, so no run refreshes it at the flip. */
  async function prepareDeploy() {
    const colour = `colour-${++deploys}`;
    const others = range(objects).map((number) => `other-${number}`);
    const files = (data) => [configMap('settings', data), ...others.map((name) => configMap(name))];
    if (deployed) {
      await lab.api.remove(deployed.id);
      for (const name of ['settings', ...others]) await lab.api.remove(`ConfigMap/deployed-${deploys - 1}/${name}`);
    }
    deployed = await lab.deploy(`deployed-${deploys}`, files(undefined), { syncPolicy: AUTO });
    return {
      commit: () => deployed.commit(files({ colour })),
      ask: () => deployed.patch({ metadata: { annotations: { 'argocd.argoproj.io/refresh': 'normal' } } }),
      hasLanded: async () => (await lab.get(`ConfigMap/deployed-${deploys}/settings`)).data.colour === colour,
    };
  }
  return { names, restore, prepareDeploy };
}
