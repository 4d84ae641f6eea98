import { rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { execa } from 'execa';
import { flags, freePort, LOOPBACK, until, untilListening } from './processes.ts';

/**
 * Starts Argo CD against the cluster in `env.KUBECONFIG` and puts its CLI in `bin` as `argocd`.
 * Returns the variables that aim that CLI at it, the port behind each pod that `argocd --core` forwards to, and `stop`.
 *
 * Everything listens on loopback but the controller's metrics, for which Argo CD has no address flag.
 */
export async function startArgoCd(
  { dir, bin, env, processes },
  { binary = process.env.ARGOCD_BIN, controller = true, token = undefined },
) {
  const argocd = join(bin, 'argocd');
  rmSync(argocd, { force: true });
  symlinkSync(resolve(binary), argocd);
  // Argo CD's image has this script, which prints a commit's signature. The lab's commits have none.
  writeFileSync(join(bin, 'git-verify-wrapper.sh'), '#!/bin/sh\n', { mode: 0o755 });

  const ports = { redis: await freePort(), repo: await freePort(), server: await freePort() };
  const redis = `${LOOPBACK}:${ports.redis}`;
  const listening = { address: LOOPBACK, 'metrics-address': LOOPBACK, 'metrics-port': 0 };
  const clientOfRepoServer = { redis, 'repo-server': `${LOOPBACK}:${ports.repo}`, 'application-namespaces': 'team-*' };
  const components = {
    'argocd-repo-server': { ...listening, port: ports.repo, redis },
    'argocd-server': {
      ...listening,
      ...clientOfRepoServer,
      port: ports.server,
      'metrics-port': await freePort(),
      insecure: true,
      'disable-auth': !token,
      'dex-server': `http://${LOOPBACK}:${await freePort()}`,
    },
    // No periodic refresh, so that an Application changes only when something has happened to it.
    ...(controller && {
      'argocd-application-controller': { ...clientOfRepoServer, 'metrics-port': 0, 'app-resync': 86_400 },
    }),
  };

  const scratch = join(dir, 'tmp');
  const serverEnv = {
    ...env,
    ARGOCD_OPTS: '',
    ARGOCD_FAKE_IN_CLUSTER: 'true',
    ARGOCD_GPG_ENABLED: 'false',
    ARGOCD_TLS_DATA_PATH: scratch,
    ARGOCD_SSH_DATA_PATH: scratch,
    ARGOCD_PLUGINSOCKFILEPATH: scratch,
    ARGOCD_ASK_PASS_SOCK: join(scratch, `ask-${ports.repo}.sock`),
  };
  const start = (name) =>
    name === 'redis'
      ? processes.start(name, 'redis-server', ['--bind', LOOPBACK, '--port', ports.redis, '--save', ''], env)
      : processes.start(name, argocd, flags(components[name]), { ...serverEnv, ARGOCD_BINARY_NAME: name });
  const cliEnv = {
    ARGOCD_SERVER: `${LOOPBACK}:${ports.server}`,
    ARGOCD_OPTS: '--plaintext',
    ARGOCD_AUTH_TOKEN: token ?? 'lab-token-that-nothing-checks',
  };

  const askRedis = async (...words) =>
    (await execa('redis-cli', ['-h', LOOPBACK, '-p', String(ports.redis), ...words], { env })).stdout;

  ['redis', ...Object.keys(components)].forEach(start);
  await untilListening(ports.repo);
  await until('Argo CD', () => execa(argocd, ['app', 'list'], { env: { ...env, ...cliEnv }, extendEnv: false }));

  return {
    env: cliEnv,
    podPorts: { 'argocd-redis': ports.redis, 'argocd-repo-server': ports.repo },
    /** What another of Argo CD's components needs in order to start beside these. */
    server: { program: argocd, env: serverEnv, repoServer: clientOfRepoServer['repo-server'] },
    stopComponent: (name) => processes.stop(name),
    startComponent: start,
    /** Sends Redis one command, and resolves with its answer as text. */
    askRedis,
    /** Empties Redis, as its restart does. Resolves with the number of keys that were lost. */
    async emptyCache() {
      const keys = Number(await askRedis('DBSIZE'));
      await askRedis('FLUSHALL');
      return keys;
    },
    /** How long Redis will keep the one key that matches this pattern. */
    cacheSecondsLeft: async (pattern) => Number(await askRedis('TTL', await askRedis('KEYS', pattern))),
    stop: () => processes.stop(...Object.keys(components), 'redis'),
  };
}
