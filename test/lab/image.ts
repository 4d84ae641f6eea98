import { randomUUID } from 'node:crypto';
import { chmodSync, copyFileSync, mkdtempSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { flags, until } from './processes.ts';

const ROOT = join(import.meta.dirname, '../..');
/** In the image /var/run is a link to /run, which buildah's chroot isolation would follow on the host. */
const ACCOUNT = '/run/secrets/kubernetes.io/serviceaccount';
/** The build takes each from the variable of that name, if it is set. */
const BUILD_ARGUMENTS = ['NODE_IMAGE', 'KUBECTL_IMAGE', 'ARGOCD_IMAGE', 'KUBECTL_PATH', 'ARGOCD_PATH'];

export const JOB = 'Job/argocd/argocd-retrack';
export const MANIFESTS = ['rbac/migrate', 'rbac/core', 'job/job'].map((name) => join(ROOT, 'docs', `${name}.yaml`));

const buildah = async (...args) => (await execa('buildah', args, { cwd: ROOT })).stdout;

export const hasImage = async (name) =>
  !(await execa('buildah', ['inspect', '--type=image', name], { reject: false })).failed;

/** Builds the Containerfile from base images that are already here, and unpacks the result. */
export async function buildImage() {
  const name = `localhost/argocd-retrack-test:${randomUUID()}`;
  const given = BUILD_ARGUMENTS.filter((one) => process.env[one]).map(
    (one) => `--build-arg=${one}=${process.env[one]}`,
  );
  const options = ['--pull-never', '--no-cache', '--force-rm', ...given];
  await buildah('build', ...options, '-f', 'docs/job/Containerfile', '-t', name, '.');
  const container = await buildah('from', '--pull-never', name);
  return {
    container,
    root: await buildah('mount', container),
    user: JSON.parse(await buildah('inspect', '--type=image', name)).OCIv1.config.User,
    remove: () => buildah('rm', container).then(() => buildah('rmi', name)),
  };
}

/** Starts Kubernetes' own Job controller, which the lab otherwise lacks. */
export function startJobController(lab) {
  const args = flags({ kubeconfig: lab.env.KUBECONFIG, controllers: 'job', 'leader-elect': false, 'secure-port': 0 });
  lab.processes.start('jobs', 'kube-controller-manager', args, lab.env);
}

/** The Job's pods that have not ended. */
export const livePods = async (lab) =>
  (await lab.api.list('Pod', 'argocd')).filter(
    ({ metadata, status }) => metadata.ownerReferences?.[0].kind === 'Job' && status.phase === 'Pending',
  );

export const nextPod = (lab) => until('a pod of the Job', async () => (await livePods(lab))[0]);

/** Reports, as a kubelet would, that the pod's container has exited. */
export function endPod(lab, { metadata, spec }, exitCode, conditions = []) {
  const [{ name, image }] = spec.containers;
  const containerStatuses = [{ name, image, state: { terminated: { exitCode } } }];
  const status = { phase: exitCode === 0 ? 'Succeeded' : 'Failed', containerStatuses, conditions };
  return lab.api.patch(`Pod/argocd/${metadata.name}`, { status }, '/status');
}

/** Waits for the end of the Job, and returns the condition that says how it ended. */
export const jobEnding = (lab) =>
  until('the Job to end', async () =>
    (await lab.api.get(JOB)).status.conditions?.find(({ type }) => ['Complete', 'Failed'].includes(type)),
  );

/** The processes below `pid`, each with its user. */
function descendantsOf(pid) {
  const all = readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name))
    .flatMap((name) => {
      try {
        const [, parent, uid] = /^PPid:\s+(\d+)$.*^Uid:\s+(\d+)/ms.exec(readFileSync(`/proc/${name}/status`, 'utf8'));
        return { pid: Number(name), parent: Number(parent), uid: Number(uid) };
      } catch {
        // It has ended meanwhile.
        return [];
      }
    });
  const below = (parent) => all.filter((one) => one.parent === parent).flatMap((one) => [one, ...below(one.pid)]);
  return below(pid);
}

function kill(processes) {
  for (const { pid } of processes) {
    try {
      process.kill(pid, 'SIGKILL');
    } catch (error) {
      if (error.code !== 'ESRCH') throw error;
    }
  }
}

/**
 * Stands in for the kubelet, with buildah. Each pod gets its own host name, token and empty folders. `claim` is the
 * folder behind the PersistentVolumeClaim, which they share.
 */
export function createNode(lab, image) {
  const running = new Set<number>();
  function folder(mode) {
    const path = mkdtempSync(join(lab.dir, 'volume-'));
    chmodSync(path, mode);
    return path;
  }
  const claim = folder(0o777);

  async function accountOf({ metadata: { namespace }, spec }) {
    const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${spec.serviceAccountName}/token`;
    const account = folder(0o755);
    writeFileSync(join(account, 'token'), (await lab.api.send('POST', path, {})).status.token);
    writeFileSync(join(account, 'namespace'), namespace);
    copyFileSync(join(lab.dir, 'certificates-lab', 'apiserver.crt'), join(account, 'ca.crt'));
    for (const name of readdirSync(account)) chmodSync(join(account, name), 0o644);
    return account;
  }

  /** Returns a function that starts a container of the pod. With `words`, it is like `kubectl exec` in that one. */
  async function admit(pod) {
    const { metadata, spec } = pod;
    const account = await accountOf(pod);
    const volumes = Object.fromEntries(spec.volumes.map((one) => [one.name, one.emptyDir ? folder(0o777) : claim]));
    const { runAsUser, runAsGroup } = spec.securityContext;
    const { hostname, port } = new URL(lab.api.server);

    return function start(name, { words = undefined, input = '' } = {}) {
      const container = [...spec.initContainers, ...spec.containers].find((one) => one.name === name);
      const env = { KUBERNETES_SERVICE_HOST: hostname, KUBERNETES_SERVICE_PORT: port };
      const expand = (text) => text.replace(/\$\((\w+)\)/g, (whole, key) => env[key] ?? whole);
      for (const { name, value, valueFrom } of container.env) {
        env[name] = valueFrom ? metadata.labels[/'(.*)'/.exec(valueFrom.fieldRef.fieldPath)[1]] : expand(value);
      }
      const args = [
        ...flags({ hostname: metadata.name, user: `${runAsUser}:${runAsGroup}`, volume: `${account}:${ACCOUNT}:ro` }),
        ...container.securityContext.capabilities.drop.map((capability) => `--cap-drop=${capability}`),
        ...container.volumeMounts.map(({ name, mountPath }) => `--volume=${volumes[name]}:${mountPath}`),
        ...Object.entries(env).map(([key, value]) => `--env=${key}=${value}`),
        ...['--network=host', image.container, '--'],
        ...(words ?? [...container.command, ...container.args].map(expand)),
      ];
      const child = execa('buildah', ['run', ...args], { input, all: true, reject: false });
      running.add(child.pid);
      let output = '';
      child.all.on('data', (data) => (output += data));
      const result = child.then((ended) => (running.delete(child.pid), ended));
      return {
        result,
        /** Resolves once the output matches, and rejects if the container ends first. */
        printed: (pattern) =>
          new Promise<void>((resolve, reject) => {
            const check = () => pattern.test(output) && resolve();
            child.all.on('data', check);
            result.then(() => reject(new Error(`The container never printed ${pattern}:\n${output}`)));
            check();
          }),
        /** Sends SIGKILL to each process in the container that has the pod's user, and returns how many there were. */
        kill() {
          const inside = descendantsOf(child.pid).filter(({ uid }) => uid === runAsUser);
          kill(inside);
          return inside.length;
        },
      };
    };
  }

  return { claim, admit, stop: () => running.forEach((pid) => kill(descendantsOf(pid))) };
}
