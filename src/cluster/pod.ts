import { existsSync, readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';

const ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

/** How a pod reaches its own cluster. The token stays in its file, which the kubelet renews. */
export interface PodAccess {
  server: string;
  namespace?: string;
  tokenFile: string;
  authorityFile: string;
}

/** What kubectl falls back on when it has no current context, if this process runs in a pod with a service account. */
export function podAccess(env: NodeJS.ProcessEnv): PodAccess | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = env;
  const [tokenFile, namespaceFile] = [`${ACCOUNT}/token`, `${ACCOUNT}/namespace`];
  if (!host || !port || !existsSync(tokenFile)) return undefined;
  return {
    server: `https://${isIPv6(host) ? `[${host}]` : host}:${port}`,
    namespace:
      env.POD_NAMESPACE || (existsSync(namespaceFile) ? readFileSync(namespaceFile, 'utf8').trim() : undefined),
    tokenFile,
    authorityFile: `${ACCOUNT}/ca.crt`,
  };
}
