import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createApi } from './api.ts';
import { flags, freePort, LOOPBACK, until } from './processes.ts';

/** Starts one etcd, and an API server and a controller manager for each context. Pods never start. */
export async function startKubernetes({ dir, env, processes }, contexts) {
  const tokens = { admin: randomUUID(), operator: randomUUID() };
  const tokenFile = join(dir, 'tokens.csv');
  writeFileSync(tokenFile, `${tokens.admin},admin,admin,system:masters\n${tokens.operator},operator,operator\n`);
  const signingKey = join(dir, 'service-account.key');
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  writeFileSync(signingKey, privateKey.export({ type: 'sec1', format: 'pem' }));

  const etcd = `http://${LOOPBACK}:${await freePort()}`;
  const etcdFlags = flags({
    'data-dir': join(dir, 'etcd'),
    'listen-client-urls': etcd,
    'advertise-client-urls': etcd,
    'listen-peer-urls': `http://${LOOPBACK}:${await freePort()}`,
    'unsafe-no-fsync': true,
  });
  processes.start('etcd', 'etcd', etcdFlags, env);

  const apis = {};
  for (const context of contexts) apis[context] = createApi(`https://${LOOPBACK}:${await freePort()}`, tokens.admin);

  /** Writes a kubeconfig and returns its path. The user `operator` has only the rights that a test binds to it. */
  function kubeconfig({ user = 'admin', namespace = 'argocd', only = contexts } = {}) {
    const path = join(dir, `kubeconfig-${randomUUID()}`);
    const config = {
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': only[0],
      users: [{ name: user, user: { token: tokens[user] } }],
      clusters: only.map((name) => ({
        name,
        cluster: { server: apis[name].server, 'insecure-skip-tls-verify': true },
      })),
      contexts: only.map((name) => ({ name, context: { cluster: name, user, namespace } })),
    };
    writeFileSync(path, JSON.stringify(config), { mode: 0o600 });
    return path;
  }

  async function startApiServer(context = 'lab') {
    const args = flags({
      'etcd-servers': etcd,
      'etcd-prefix': `/${context}`,
      'bind-address': LOOPBACK,
      'advertise-address': LOOPBACK,
      'secure-port': new URL(apis[context].server).port,
      'cert-dir': join(dir, `certificates-${context}`),
      'endpoint-reconciler-type': 'none',
      'service-account-issuer': 'https://lab.invalid',
      'service-account-key-file': signingKey,
      'service-account-signing-key-file': signingKey,
      'service-cluster-ip-range': '10.96.0.0/16',
      'token-auth-file': tokenFile,
      'authorization-mode': 'RBAC',
      'disable-admission-plugins': 'ServiceAccount',
    });
    processes.start(`api-${context}`, 'kube-apiserver', args, env);
    await until(`the API server of ${context}`, () => apis[context].send('GET', '/readyz'));
  }

  async function startCluster(context) {
    await startApiServer(context);
    const args = flags({
      kubeconfig: kubeconfig({ only: [context] }),
      controllers: 'garbagecollector,namespace,deployment,clusterrole-aggregation,endpoint,endpointslice',
      'leader-elect': false,
      'secure-port': 0,
    });
    processes.start(`controllers-${context}`, 'kube-controller-manager', args, env);
  }

  const stopApiServer = (context = 'lab') => processes.stop(`api-${context}`);
  const restartApiServer = (context = 'lab') => stopApiServer(context).then(() => startApiServer(context));

  await Promise.all(contexts.map(startCluster));
  return { apis, tokens, kubeconfig, startApiServer, stopApiServer, restartApiServer };
}
