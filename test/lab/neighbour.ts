import { join } from 'node:path';
import { application, configMap, crd, namespace, object, project } from '../scenarios/manifests.ts';
import { appHandle } from './apps.ts';
import { versionOf } from './available.ts';
import { PART_OF, settingsData } from './installation.ts';
import { flags, freePort, LOOPBACK, untilListening } from './processes.ts';

export const THEIR_HOME = 'argocd-other';
export const THEIR_NAMESPACE = 'theirs';

/** The Secret that limits the Argo CD in `home` to these namespaces of its own cluster, as argocd-operator writes it. */
export const limitTo = (home, namespaces, clusterResources = false) =>
  object(
    'v1',
    'Secret',
    'default-cluster-config',
    {
      stringData: {
        name: 'in-cluster',
        server: 'https://kubernetes.default.svc',
        namespaces: namespaces.join(),
        ...(clusterResources && { clusterResources: 'true' }),
      },
    },
    { namespace: home, labels: { 'argocd.argoproj.io/secret-type': 'cluster' } },
  );

/**
 * Starts a second Argo CD: a real controller, with a repo server and a cache of its own.
 *
 * - `on`: `remote` puts it on the lab's second cluster.
 * - `binary`: another Argo CD than ARGOCD_BIN.
 * - `namespaces`: all that it may see.
 * - `method`, `labelKey`, `settings`: what its argocd-cm holds.
 */
export async function startNeighbour(lab, { on = 'lab', binary = process.env.ARGOCD_BIN, namespaces, ...options }) {
  const api = lab.apis[on];
  const own = { namespace: THEIR_HOME, labels: PART_OF };
  const labels = { app: 'controller' };
  const containers = [{ name: 'controller', image: `quay.io/argoproj/argocd:v${versionOf(binary)}` }];
  const controller = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: { containers } } };
  for (const kind of on === 'lab' ? [] : ['Application', 'AppProject']) {
    await api.ensure(crd('argoproj.io', kind, 'v1alpha1'));
  }
  for (const manifest of [
    namespace(THEIR_HOME),
    configMap('argocd-cm', settingsData(options), own),
    object('v1', 'Secret', 'argocd-secret', { stringData: { 'server.secretkey': 'unused' } }, own),
    object('apps/v1', 'StatefulSet', 'argocd-application-controller', { spec: controller }, own),
    project('default', {}, { namespace: THEIR_HOME }),
    ...(namespaces ? [limitTo(THEIR_HOME, namespaces)] : []),
  ]) {
    await api.create(manifest);
  }

  const ports = { redis: await freePort(), repo: await freePort() };
  const redis = `${LOOPBACK}:${ports.redis}`;
  const env = {
    ...lab.argoCd().server.env,
    KUBECONFIG: lab.kubeconfig({ only: [on], namespace: THEIR_HOME }),
    ARGOCD_ASK_PASS_SOCK: join(lab.dir, 'tmp', `ask-${ports.repo}.sock`),
  };
  const components = {
    'argocd-repo-server': { address: LOOPBACK, 'metrics-address': LOOPBACK, port: ports.repo },
    'argocd-application-controller': { 'repo-server': `${LOOPBACK}:${ports.repo}`, 'app-resync': 86_400 },
  };
  lab.processes.start('their-redis', 'redis-server', ['--bind', LOOPBACK, '--port', ports.redis, '--save', ''], env);
  for (const [name, values] of Object.entries(components)) {
    const args = flags({ ...values, redis, 'metrics-port': 0 });
    lab.processes.start(`their-${name}`, binary, args, { ...env, ARGOCD_BINARY_NAME: name });
  }
  await Promise.all(Object.values(ports).map(untilListening));

  return {
    /** Deploys `content` into the namespace `theirs`, by an app that prunes and heals by itself. */
    async deploy(name, content) {
      const { url } = await lab.repository(content);
      const syncPolicy = { automated: { prune: true, selfHeal: true } };
      await api.ensure(namespace(THEIR_NAMESPACE));
      await api.create(
        application(name, url, { into: THEIR_NAMESPACE, syncPolicy, metadata: { namespace: THEIR_HOME } }),
      );
      const app = appHandle(api, `${THEIR_HOME}/${name}`);
      await app.refresh();
      await app.synced();
      return app;
    },
    stop: () => lab.processes.stop(...['redis', ...Object.keys(components)].map((name) => `their-${name}`)),
  };
}
