import pLimit from 'p-limit';
import { hasFault, RetrackError } from '../errors.ts';
import { commandLine, describePatch, kubectlLine, patchResourceArguments, shown, syncArguments } from './commands.ts';
import type { Argo, CallOptions, Kube, Ports } from './ports.ts';

/** What a run imposes on every external call. */
export interface Rules {
  readonly signal: AbortSignal;
  readonly timeoutMs: number;
  /** How many calls one server gets at a time. */
  readonly concurrency: number;
  /** Called before each write. It throws to refuse the write. */
  beforeWrite(command: string): void;
  onRetry(error: RetrackError): void;
}

const FIRST_CONTACT_MS = 3000;
const LONGEST_PAUSE_MS = 10_000;

/** The same ports with retries, back-off, interruption and the journal. Live and in-memory ports share it. */
export function guard(ports: Ports, rules: Rules): Ports {
  const once = <T>(make: (...names: string[]) => T): ((...names: string[]) => T) => {
    const made = new Map<string, T>();
    return (...names) => {
      const key = JSON.stringify(names);
      if (!made.has(key)) made.set(key, make(...names));
      return made.get(key) as T;
    };
  };
  return {
    clock: ports.clock,
    kubeconfig: () => caller(ports, rules)(() => ports.kubeconfig()),
    kube: once((context) => guardKube(ports.kube(context), context, caller(ports, rules), rules)),
    probe: once((context) => guardKube(ports.probe(context), context, caller(ports, rules), rules)),
    argo: once((context, namespace) => guardArgo(ports.argo(context, namespace), caller(ports, rules), rules)),
  };
}

type Caller = <T>(call: (signal: AbortSignal) => Promise<T>, options?: CallOptions) => Promise<T>;

/** One server's calls. When it asks for a pause, every caller waits, not only the one that was told. */
function caller({ clock }: Ports, rules: Rules): Caller {
  let answered = false;
  let quietUntil = 0;
  const inTurn = pLimit(rules.concurrency);
  return async (call, { patienceMs = Infinity } = {}) => {
    let started: number | undefined;
    for (let tries = 1; ; tries++) {
      try {
        const result = await inTurn(async () => {
          if (quietUntil > clock.now()) await clock.sleep(quietUntil - clock.now(), rules.signal);
          rules.signal.throwIfAborted();
          started ??= clock.now();
          return call(rules.signal);
        });
        answered = true;
        return result;
      } catch (error) {
        rules.signal.throwIfAborted();
        if (!hasFault(error, 'transient')) throw error;
        // A server that has never answered is more likely a wrong address than a passing fault.
        const patience =
          error.retryAfterMs === undefined ? Math.min(patienceMs, answered ? Infinity : FIRST_CONTACT_MS) : Infinity;
        const deadline = (started ?? 0) + Math.min(rules.timeoutMs, tries === 1 ? Infinity : patience);
        const pause = Math.min(100 * 2 ** tries, LONGEST_PAUSE_MS);
        const wait = error.retryAfterMs ?? pause * (0.5 + Math.random() / 2);
        if (clock.now() + wait > deadline) throw error;
        rules.onRetry(error);
        if (error.retryAfterMs === undefined) await clock.sleep(wait, rules.signal);
        else quietUntil = Math.max(quietUntil, clock.now() + wait);
      }
    }
  };
}

// An interrupt does not cancel a write, so that none lands after the freeze has been lifted.
function guardKube(kube: Kube, context: string, call: Caller, rules: Rules): Kube {
  const write = <T>(command: string, send: () => Promise<T>): Promise<T> => {
    rules.signal.throwIfAborted();
    rules.beforeWrite(command);
    return call(send);
  };
  return {
    time: (options) => call((signal) => kube.time({ signal }), options),
    groupVersions: (options) => call((signal) => kube.groupVersions({ signal }), options),
    kinds: (groupVersion, options) => call((signal) => kube.kinds(groupVersion, { signal }), options),
    can: (access, options) => call((signal) => kube.can(access, { signal }), options),
    list: (kind, options) => call((signal) => kube.list(kind, { ...options, signal }), options),
    get: (target, options) => call((signal) => kube.get(target, { ...options, signal }), options),
    patch: async (target, patch, options) =>
      options?.dryRun
        ? call((signal) => kube.patch(target, patch, { ...options, signal }), options)
        : write(describePatch(context, target, patch), () => kube.patch(target, patch, options)),
    create: async (target, object) =>
      write(
        `${commandLine(['echo', shown(object)])} | ${commandLine(['kubectl', '--context', context, 'create', '-f', '-'])}`,
        () => kube.create(target, object),
      ),
    remove: async (target, version) =>
      write(kubectlLine(context, target, ['delete']), () => kube.remove(target, version)),
  };
}

function guardArgo(argo: Argo, call: Caller, rules: Rules): Argo {
  // The CLI may have got through before it failed, so the caller has to look again before it tries again.
  const write = async (words: string[], send: () => Promise<void>): Promise<void> => {
    rules.signal.throwIfAborted();
    rules.beforeWrite(commandLine(['argocd', ...words]));
    await send().catch((error: unknown) => {
      throw hasFault(error, 'transient') ? new RetrackError(error.message, error.remedy, 'conflict') : error;
    });
  };
  return {
    core: argo.core,
    version: (options) => call((signal) => argo.version({ signal }), options),
    projectUids: (options) => call((signal) => argo.projectUids({ signal }), options),
    clusters: (options) => call((signal) => argo.clusters({ signal }), options),
    can: (action, scope, options) => call((signal) => argo.can(action, scope, { signal }), options),
    manifests: (app, source, options) => call((signal) => argo.manifests(app, source, { signal }), options),
    reaches: (app, resource, options) => call((signal) => argo.reaches(app, resource, { signal }), options),
    sync: (app, request) => write(syncArguments(app, request), () => argo.sync(app, request)),
    patchResource: (app, resource, patch) =>
      write(patchResourceArguments(app, resource, shown(patch)), () => argo.patchResource(app, resource, patch)),
  };
}
