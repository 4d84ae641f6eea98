import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { toYaml } from '../lab/git.ts';
import { configMap, deployment, object, service, serviceMonitor } from './manifests.ts';

/** The files of a Helm chart. Strings in the manifests may hold template actions, which must contain no quotes. */
export const chart = (manifests, values = {}) => ({
  'app/Chart.yaml': { apiVersion: 'v2', name: 'example', version: '1.0.0' },
  'app/values.yaml': values,
  'app/templates/all.yaml': manifests.map(toYaml).join('---\n'),
});

const RELEASE = '{{ .Release.Name }}';

/** Renders the Secret `password` differently every time. */
export const randomChart = () =>
  chart([
    object('v1', 'Secret', 'password', { data: { password: '{{ randAlphaNum 24 | b64enc }}' } }),
    configMap('settings', undefined, { labels: { tier: 'db' } }),
  ]);

/** The Fix for that chart which leaves auto-sync on. */
export const pinPassword = (app) =>
  app.patch({
    spec: {
      ignoreDifferences: [{ kind: 'Secret', name: 'password', jsonPointers: ['/data/password'] }],
      syncPolicy: { syncOptions: ['RespectIgnoreDifferences=true'] },
    },
  });

/** Labelled as `helm create` does it: the release's name is on every object and in every selector. */
export function stockChart({ monitor = false, key = 'app.kubernetes.io/instance' } = {}) {
  const selector = { 'app.kubernetes.io/name': 'example', [key]: RELEASE };
  const metadata = { labels: { ...selector, 'app.kubernetes.io/managed-by': '{{ .Release.Service }}' } };
  const web = service('web', metadata);
  web.spec.selector = selector;
  const monitors = monitor ? [{ ...serviceMonitor('web', selector), metadata: { name: 'web', ...metadata } }] : [];
  return chart([deployment('web', 0, metadata, selector), web, ...monitors]);
}

function filesOf(folder) {
  const entries = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const paths = entries.map(({ parentPath, name }) => join(parentPath, name));
  return Object.fromEntries(paths.map((path) => [`app/${relative(folder, path)}`, readFileSync(path, 'utf8')]));
}

/** The names of the charts in the folder PUBLIC_CHARTS, if that is given. */
export function publicCharts(root = process.env.PUBLIC_CHARTS) {
  return root ? readdirSync(root).filter((name) => existsSync(join(root, name, 'Chart.yaml'))) : [];
}

export async function deployChart(lab, name, syncOptions = []) {
  const files = filesOf(join(process.env.PUBLIC_CHARTS, name));
  const app = await lab.deploy(name, files, { syncPolicy: { syncOptions }, sync: false });
  // No pod starts here, so a hook would never end.
  await app.sync({ syncStrategy: { apply: {} } });
}
