import { existsSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { RetrackError } from '../common/errors.ts';
import { TOOL } from '../tracking/id.ts';
import { isCoreByDefault } from './argocd-config.ts';
import { argocdCli } from './argocd.ts';
import { proxiedKube } from './kube.ts';
import { podAccess, type PodAccess } from './pod.ts';
import { POD_CONTEXT, type Clock, type Kube, type Ports } from './ports.ts';
import { runProgram, showPrompt } from './processes.ts';
import { ProxyPool } from './proxy-pool.ts';
import { KubectlProxy } from './proxy.ts';
import { Scratch } from './scratch.ts';

export interface LiveOptions {
  kubeconfig?: string;
  core: boolean;
  timeoutMs: number;
  /** `dry-run` lets PATCH through the proxy for the gate's dry runs. The guard refuses any patch that is not one. */
  access: 'read' | 'dry-run' | 'write';
  /** How many clusters beside that of Argo CD have a kubectl proxy at a time. */
  mostProxies?: number;
  /** Shows what a credential plugin of kubectl prints, such as a device code. By default it goes to stderr. */
  onPrompt?: (text: string) => void;
}

const REJECTED = { read: ['PUT', 'PATCH', 'DELETE'], 'dry-run': ['PUT', 'DELETE'], write: ['PUT'] };
/** An argocd call is short, and would spend a third of its time collecting garbage. These settings prevent that. */
const BRIEF_GO = { GOGC: 'off', GOMEMLIMIT: '256MiB' };
const LONGEST_CALL_MS = 90_000;

const kubeconfigSchema = z.object({
  'current-context': z.string().optional(),
  clusters: z.array(z.object({ name: z.string(), cluster: z.object({ server: z.string().default('') }) })).nullish(),
  contexts: z
    .array(
      z.object({
        name: z.string(),
        context: z.object({ cluster: z.string(), user: z.string().optional(), namespace: z.string().optional() }),
      }),
    )
    .nullish(),
});

const realClock: Clock = {
  now: () => Date.now(),
  sleep: (milliseconds, signal) => sleep(milliseconds, undefined, { signal }).catch(() => signal.throwIfAborted()),
  every(milliseconds, tick) {
    const timer = setInterval(tick, milliseconds).unref();
    return () => clearInterval(timer);
  },
};

/** The real installation, through kubectl and the argocd CLI. `close` ends every child process. */
export function livePorts(options: LiveOptions): Ports & { close(): Promise<void> } {
  const { onPrompt = showPrompt } = options;
  const scratch = new Scratch();
  const env = options.kubeconfig === undefined ? {} : { KUBECONFIG: options.kubeconfig };
  // One call gets a third of the timeout, so that there is time to try again if it hangs.
  const timeoutMs = Math.round(Math.min(Math.max(options.timeoutMs / 3, 5000), LONGEST_CALL_MS));
  const proxies = new Map<string, KubectlProxy>();
  const pool = new ProxyPool(options.mostProxies ?? Infinity);
  let pod: PodAccess | undefined;
  let config: z.infer<typeof kubeconfigSchema> = {};

  const kube = (context: string): Kube => {
    const proxy =
      proxies.get(context) ??
      new KubectlProxy({ context, env, scratch, rejected: REJECTED[options.access], timeoutMs, onPrompt });
    proxies.set(context, proxy);
    const send: KubectlProxy['send'] = (request) => pool.send(proxy, request);
    return proxiedKube({ send, lastComplaint: () => proxy.lastComplaint() }, context);
  };

  /**
   * `--core` takes its cluster and namespace from the current context. This writes a kubeconfig without credentials
   * that sets both, and returns a KUBECONFIG that lists it first.
   */
  const coreKubeconfig = (name: string, namespace: string): string => {
    const own = name === POD_CONTEXT ? pod : undefined;
    const context = own
      ? { cluster: TOOL, user: TOOL }
      : config.contexts?.find((entry) => entry.name === name)?.context;
    const overlay = {
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': TOOL,
      contexts: [{ name: TOOL, context: { ...context, namespace } }],
      clusters: own && [{ name: TOOL, cluster: { server: own.server, 'certificate-authority': own.authorityFile } }],
      users: own && [{ name: TOOL, user: { tokenFile: own.tokenFile } }],
    };
    const path = scratch.path('kubeconfig');
    writeFileSync(path, JSON.stringify(overlay), { mode: 0o600 });
    return [path, options.kubeconfig ?? (process.env.KUBECONFIG || join(homedir(), '.kube', 'config'))].join(delimiter);
  };

  return {
    clock: realClock,
    kube,
    dryRun: kube,
    async kubeconfig() {
      if (options.kubeconfig !== undefined && !existsSync(options.kubeconfig)) {
        throw new RetrackError(`There is no kubeconfig at ${options.kubeconfig}.`, 'Correct --kubeconfig.');
      }
      const result = await runProgram('kubectl', ['config', 'view', '-o', 'json'], { env, timeoutMs });
      if (result.failed) {
        throw new RetrackError(
          `kubectl cannot read its configuration: ${result.stderr.trim()}`,
          'Repair the kubeconfig.',
        );
      }
      config = kubeconfigSchema.parse(JSON.parse(result.stdout));
      const servers = new Map(config.clusters?.map(({ name, cluster }) => [name, cluster.server]));
      const current = config['current-context'] || undefined;
      const contexts = (config.contexts ?? []).map(({ name, context }) => ({
        name,
        server: (servers.get(context.cluster) ?? '').replace(/\/\/[^/@]*@/, '//'),
        namespace: context.namespace,
      }));
      pod = current === undefined ? podAccess(process.env) : undefined;
      if (!pod) return { current, contexts };
      const own = { name: POD_CONTEXT, server: pod.server, namespace: pod.namespace };
      return { current: POD_CONTEXT, contexts: [own, ...contexts] };
    },
    argo(context, namespace) {
      const core = options.core || isCoreByDefault(process.env);
      return argocdCli({
        core,
        env: core ? { KUBECONFIG: coreKubeconfig(context, namespace) } : { ...env, ...BRIEF_GO },
        timeoutMs,
      });
    },
    async close() {
      await pool.close();
      scratch.remove();
    },
  };
}
