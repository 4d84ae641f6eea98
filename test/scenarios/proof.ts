// Apps that our sync must take, and apps in which it would change something although they show Synced.
import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { toYaml } from '../lab/git.ts';
import { LABEL_KEY } from '../lab/installation.ts';
import { until } from '../lab/processes.ts';
import { chart } from './charts.ts';
import { application, configMap, deployment, object, rbac, READ_PODS, service, wave } from './manifests.ts';

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

const account = object('v1', 'ServiceAccount', 'web');
const workload = [deployment('web'), service('web'), configMap('settings')];
const coloured = chart([deployment('web'), configMap('settings', { colour: '{{ .Values.colour }}' })]);
const withOptions = (...syncOptions) => ({ syncPolicy: { syncOptions } });

/** For each app, its files, its options for `lab.deploy`, and the kind of the one object that is to be synced. */
export const ORDINARY = {
  plain: { content: [...workload, account], kind: 'ServiceAccount' },
  waves: { content: [configMap('first', undefined, wave(0)), service('web', wave(1))], kind: 'Service' },
  helm: { content: coloured, options: { source: { helm: { valuesObject: { colour: 'blue' } } } }, kind: 'ConfigMap' },
  kustomize: {
    content: { 'app/all.yaml': workload, 'app/kustomization.yaml': { resources: ['all.yaml'] } },
    options: { source: { kustomize: { namePrefix: 'prod-' } } },
    kind: 'Service',
  },
  sources: {
    content: coloured,
    async options(lab) {
      const { url } = await lab.repository({ 'values.yaml': { colour: 'blue' } });
      const values = { repoURL: url, targetRevision: 'main', ref: 'values' };
      return { paths: ['app'], source: { helm: { valueFiles: ['$values/values.yaml'] } }, moreSources: [values] };
    },
    kind: 'ConfigMap',
  },
  'server-side': {
    content: [deployment('web'), rbac('Role', 'reader', { rules: READ_PODS }), configMap('settings')],
    options: withOptions('ServerSideApply=true'),
    kind: 'Role',
  },
  created: {
    content: workload,
    options: { ...withOptions('CreateNamespace=true'), createNamespace: false },
    kind: 'Service',
  },
  selective: { content: workload, options: withOptions('ApplyOutOfSyncOnly=true'), kind: 'Service' },
};

/** Git says blue, and `argocd app sync --local` has deployed red. */
export async function localHotfix(lab) {
  const app = await lab.deploy('hotfix', [configMap('settings')]);
  const folder = mkdtempSync(join(lab.dir, 'local-'));
  writeFileSync(join(folder, 'settings.yaml'), toYaml(configMap('settings', { colour: 'red' })));
  await lab.argocd(['app', 'sync', 'hotfix', '--local', folder, '--local-repo-root', folder]);
  await app.refresh();
  await app.synced();
}

/** The chart has a CPU limit, which a null in the app's values takes away. A ConfigMap shows the limits too. */
export async function nulledLimit(lab) {
  const web = deployment('web');
  web.spec.template.spec.containers[0].resources = 'RESOURCES';
  const limits = configMap('limits', { limits: '{{ keys .Values.resources.limits | sortAlpha | toString }}' });
  const files = chart([web, limits], { resources: { limits: { cpu: '100m', memory: '64Mi' } } });
  files['app/templates/all.yaml'] = files['app/templates/all.yaml'].replace(
    'RESOURCES',
    '{{ toJson .Values.resources }}',
  );
  await lab.deploy('unlimited', files, {
    source: { helm: { valuesObject: { resources: { limits: { cpu: null } } } } },
  });
}

/** An ApplicationSet in Git that its controller has written back, as it does after a Git webhook. */
export async function refreshedSet(lab) {
  const REFRESH = 'argocd.argoproj.io/application-set-refresh';
  const { metadata, spec } = application('{{name}}', 'file:///nowhere');
  const body = { generators: [{ list: { elements: [] } }], template: { metadata: { name: metadata.name }, spec } };
  const set = object('argoproj.io/v1alpha1', 'ApplicationSet', 'sets', { spec: body });
  const app = await lab.deploy('sets', [set, configMap('sets')], { into: 'argocd' });
  const id = 'ApplicationSet/argocd/sets';
  await lab.api.patch(id, { metadata: { annotations: { [REFRESH]: 'true' } } });
  await until('the set to be refreshed', async () => !(await lab.get(id)).metadata.annotations[REFRESH]);
  if (!(await lab.get(id)).spec.generators[0].list.template) {
    // The newest controllers leave the set alone, but may find it as an older one has left it.
    const template = { metadata: {}, spec: { destination: {}, project: '' } };
    await lab.api.patch(id, { spec: { generators: [{ list: { elements: [], template } }] } });
  }
  await app.refresh();
  await app.synced();
}

export const repositories = {};

/** Git has what `kubectl get` printed of an object that Argo CD had deployed, less the fields of the server. */
export async function exported(lab, name, others, syncPolicy) {
  const labels = { [LABEL_KEY]: name, ...others };
  const app = await lab.deploy(name, [configMap('settings', undefined, { labels })], { syncPolicy });
  const { annotations } = (await lab.get(`ConfigMap/${name}/settings`)).metadata;
  const metadata = { namespace: name, labels, annotations: { [LAST_APPLIED]: annotations[LAST_APPLIED] } };
  await app.commit([configMap('settings', undefined, metadata)]);
  await app.refresh();
  await app.synced();
  repositories[name] = app;
}
