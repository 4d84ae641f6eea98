import pMap from 'p-map';
import { idOf } from '../lab/api.ts';
import { isIdle } from '../lab/apps.ts';
import { TRACKING_ID } from '../oracle/tracked.ts';
import { application, AUTO, configMap, deployment, namespace, project, service } from '../scenarios/manifests.ts';
import { asApplied, createAsArgo, range } from './seed.ts';

const PAUSE = { kind: 'deny', schedule: '* * * * *', duration: '1h', applications: ['*'] };

/** Synced apps from one repository, each with a Deployment, a Service and ConfigMaps in a namespace of its own. */
export async function seedEstate(lab, { apps, objects, projects, isAutomated }) {
  const names = range(apps).map((number) => `app-${number}`);
  const teams = ['default', ...range(projects - 1).map((number) => `team-${number}`)];
  const manifestsOf = (app) => [
    deployment('web', 0, { namespace: app }),
    service('web', { namespace: app }),
    ...range(objects - 2).map((number) => configMap(`settings-${number}`, undefined, { namespace: app })),
  ];
  const { url, commit } = await lab.repository(
    Object.fromEntries(names.map((app) => [`${app}/manifests.yaml`, manifestsOf(app)])),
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
  const pause = () => setWindows([PAUSE]);

  /** A sync that the pause has caught waits until its app changes, so a busy app is refreshed. */
  async function synced(name) {
    const app = lab.app(name);
    await app.waitFor('idle', async (live) => isIdle(live) || isIdle(await app.refresh()));
    await app.synced();
  }

  /** Puts the installation back under label tracking, waits for it to rest, and returns its state. */
  async function restore() {
    await pause();
    await lab.setMethod('label');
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
  return { names, pause, restore };
}
