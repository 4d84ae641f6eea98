import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { project } from '../scenarios/manifests.ts';
import { createToken } from './account.ts';
import { idOf } from './api.ts';
import { appHandle, deploy } from './apps.ts';
import { startArgoCd } from './argocd.ts';
import { startCli } from './cli.ts';
import { createRepository } from './git.ts';
import { install, METHOD, PART_OF, SETTINGS, settingsData } from './installation.ts';
import { startKubelet } from './kubelet.ts';
import { startKubernetes } from './kubernetes.ts';
import { createProcesses, until } from './processes.ts';
import { deleteAllBut } from './reset.ts';

/** A folder and an environment in which nothing of the machine's own configuration, or its proxies, can be seen. */
function createSandbox(more) {
  const dir = mkdtempSync(join(tmpdir(), 'lab-'));
  for (const folder of ['bin', 'git', 'home', 'log', 'state', 'tmp']) mkdirSync(join(dir, folder));
  const bin = join(dir, 'bin');
  const env: Record<string, string> = {
    PATH: [bin, dirname(process.execPath), process.env.PATH].join(delimiter),
    HOME: join(dir, 'home'),
    TMPDIR: join(dir, 'tmp'),
    XDG_STATE_HOME: join(dir, 'state'),
    ARGOCD_CONFIG_DIR: join(dir, 'home', 'argocd'),
    GIT_CONFIG_NOSYSTEM: '1',
    ...more,
  };
  return { dir, bin, env, processes: createProcesses(join(dir, 'log')) };
}

/** Every object's resourceVersion, by cluster and id. */
export const versionsOf = (state) =>
  Object.fromEntries(
    Object.keys(state).flatMap((cluster) =>
      state[cluster].map((object) => [`${cluster}:${idOf(object)}`, object.metadata.resourceVersion]),
    ),
  );

/**
 * Starts a throwaway control plane with Argo CD.
 *
 * - `method`, `labelKey`, `settings`: what argocd-cm holds. An empty string leaves a key unset.
 * - `remote`: add a second cluster, known to Argo CD and to the kubeconfig as `remote`.
 * - `core`: let `argocd --core` work.
 * - `account`: have Argo CD check logins, and log its CLI in as this local account, which has no role yet.
 * - `binary`: another Argo CD than ARGOCD_BIN.
 * - `env`: more variables for every process.
 * - `controller: false`: Argo CD without its controller. `argocd: false`: its objects, but none of its processes.
 * - `install: false`: Kubernetes alone.
 *
 * With LAB_KEEP=1 the lab's folder, which has every process's log, outlives it.
 */
export async function startLab(options = {}) {
  const sandbox = createSandbox(options.env);
  const { dir, env, processes } = sandbox;
  let kubernetes, argoCd, kubelet, token;

  async function stop() {
    kubelet?.close();
    for (const api of Object.values(kubernetes?.apis ?? {})) api.close();
    await processes.stopAll();
    if (!process.env.LAB_KEEP) rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
  }

  /** Starts Argo CD anew, from another binary if one is given. The clusters stay as they are. */
  async function restartArgoCd(binary = options.binary) {
    await argoCd?.stop();
    argoCd = await startArgoCd(sandbox, { ...options, binary, token });
    Object.assign(env, argoCd.env);
  }

  try {
    kubernetes = await startKubernetes(sandbox, options.remote ? ['lab', 'remote'] : ['lab']);
    env.KUBECONFIG = kubernetes.kubeconfig();
    if (options.install !== false) await install(kubernetes, options);
    if (options.account) token = await createToken(kubernetes.apis.lab, options.account);
    if (options.install !== false && options.argocd !== false) await restartArgoCd();
    if (options.core) kubelet = await startKubelet(dir, kubernetes.apis.lab, () => argoCd.podPorts);
    return {
      ...(await withHelpers({ ...sandbox, ...kubernetes }, options)),
      argoCd: () => argoCd,
      restartArgoCd,
      stop,
    };
  } catch (error) {
    await stop();
    throw error;
  }
}

async function withHelpers(base, options) {
  const { lab: api, remote } = base.apis;
  const clusters = { 'in-cluster': api, ...(remote && { remote }) };
  const run = (program, args, more) => execa(program, args, { env: base.env, extendEnv: false, ...more });

  /** Every object, by cluster name. */
  async function state(names = Object.keys(clusters)) {
    return Object.fromEntries(await Promise.all(names.map(async (name) => [name, await clusters[name].everything()])));
  }

  const baseline = await state();
  const lab = {
    ...base,
    api,
    remote,
    state,
    kubectl: (args, more = {}) => run('kubectl', args, more),
    argocd(args, more = {}) {
      const command = run('argocd', args, more);
      return args[0] === 'app' && args[1] === 'sync' ? lab.app(args[2]).refreshDuring(command) : command;
    },
    repository: (content) => createRepository(base, content),
    app: (name) => appHandle(api, name),
    deploy: (name, content, more = {}) => deploy(lab, name, content, more),
    start: (args, more = {}) => startCli(lab, args, more),
    cli: async (args, more = {}) => (await startCli(lab, args, more)).result,
    method: async () => (await api.get(SETTINGS)).data?.[METHOD],
    setMethod: (method) => api.patch(SETTINGS, { data: { [METHOD]: method } }),

    /** The object named `Kind/namespace/name`, or `remote:Kind/namespace/name` on the second cluster. */
    get: (id) => (id.startsWith('remote:') ? remote.get(id.slice('remote:'.length)) : api.get(id)),

    async refreshAll() {
      const apps = (await api.list('Application')).filter(({ metadata }) =>
        /^(argocd|team-.*)$/.test(metadata.namespace),
      );
      await Promise.all(apps.map(({ metadata }) => lab.app(`${metadata.namespace}/${metadata.name}`).refresh()));
    },

    /** Waits until no object has changed for a while, and returns the state. */
    async settle(names?) {
      let previous;
      return until('the clusters to come to rest', async () => {
        const now = await state(names);
        const versions = JSON.stringify(versionsOf(now));
        if (versions === previous) return now;
        previous = versions;
        await sleep(2000);
      });
    },

    /** Empties the CLI's state folder. */
    forgetRuns() {
      rmSync(base.env.XDG_STATE_HOME, { recursive: true });
      mkdirSync(base.env.XDG_STATE_HOME);
    },

    /** Makes the lab as good as new, with these changes to the options for argocd-cm. */
    async reset(changes = {}) {
      // With an owner, argocd-cm would be collected when that owner goes.
      await api.patch(SETTINGS, { metadata: { ownerReferences: null } });
      for (const [name, cluster] of Object.entries(clusters)) {
        await deleteAllBut(cluster, new Set(baseline[name].map(idOf)));
      }
      await api.remove('Lease/argocd/argocd-retrack');
      await api.patch('AppProject/argocd/default', { spec: { ...project('default').spec, syncWindows: null } });
      await api.send('PUT', '/api/v1/namespaces/argocd/configmaps/argocd-cm', {
        metadata: { name: 'argocd-cm', labels: PART_OF, managedFields: [{}] },
        data: settingsData({ ...options, ...changes }),
      });
      lab.forgetRuns();
      await lab.settle();
    },
  };
  return lab;
}
