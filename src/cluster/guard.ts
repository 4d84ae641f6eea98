import pLimit from 'p-limit';
import { hasFault, RetrackError } from '../common/errors.ts';
import { isKind } from '../common/kube-object.ts';
import { commandLine } from '../common/text.ts';
import { dig } from '../common/values.ts';
import { contextFlag, describePatch, kubectlLine, patchResourceArguments, shown } from './commands.ts';
import { APP_PROJECT, type Argo, type CallOptions, type Kube, type Ports, type Target } from './ports.ts';
import {
  isApplication,
  isOurLease,
  PendingWrite,
  purposeOf,
  replacedIn,
  type Line,
  type Write,
  type WritePermit,
  type WriteSort,
} from './writes.ts';

/** What a run imposes on every external call. */
export interface Limits {
  readonly signal: AbortSignal;
  readonly timeoutMs: number;
  /** How many calls one server gets at a time. */
  readonly concurrency: number;
  /** The right to write. Without it, every write but those to the Lease itself is refused. */
  readonly lease?: WritePermit;
  readonly step: string;
  /** The sorts of write that the step has declared. */
  readonly allowed: readonly Write[];
  /** It is called before a write is made, and throws to refuse it. */
  journal(line: Line): void;
  onRetry(error: RetrackError): void;
}

const FIRST_CONTACT_MS = 3000;
const LONGEST_PAUSE_MS = 10_000;

/** The same ports with retries, back-off, interruption and the journal. Live and in-memory ports share it. */
export function guard(ports: Ports, limits: Limits): Ports {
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
    kubeconfig: () => caller(ports, limits)(() => ports.kubeconfig()),
    kube: once((context) => guardKube(ports.kube(context), context, caller(ports, limits), limits)),
    dryRun: once((context) => guardKube(ports.dryRun(context), context, caller(ports, limits), limits)),
    argo: once((context, namespace) => guardArgo(ports.argo(context, namespace), caller(ports, limits), limits)),
  };
}

type Caller = <T>(call: (signal: AbortSignal) => Promise<T>, options?: CallOptions & Fence) => Promise<T>;

/** What must hold for each attempt at a write. `enter` may need the server, so it is awaited outside the queue. */
interface Fence {
  enter?: () => Promise<void>;
  isOpen?: () => boolean;
}

/** The fence closed while an attempt waited for its turn. */
class Fenced extends Error {}

/** One server's calls. When it asks for a pause, every caller waits, not only the one that was told. */
function caller({ clock }: Ports, limits: Limits): Caller {
  let answered = false;
  let quietUntil = 0;
  const inTurn = pLimit(limits.concurrency);
  return async (call, { retryBudgetMs = Infinity, leastTries = 1, enter, isOpen } = {}) => {
    let started: number | undefined;
    for (let tries = 1; ; tries++) {
      await enter?.();
      try {
        const result = await inTurn(async () => {
          if (quietUntil > clock.now()) await clock.sleep(quietUntil - clock.now(), limits.signal);
          limits.signal.throwIfAborted();
          if (isOpen?.() === false) throw new Fenced();
          started ??= clock.now();
          return call(limits.signal);
        });
        answered = true;
        return result;
      } catch (error) {
        limits.signal.throwIfAborted();
        if (error instanceof Fenced) continue;
        if (!hasFault(error, 'transient')) throw error;
        // A server that has never answered is more likely a wrong address than a passing fault.
        const usual = answered || tries === 1 ? Infinity : FIRST_CONTACT_MS;
        const budget = tries < leastTries ? Infinity : retryBudgetMs;
        const patience = error.retryAfterMs === undefined ? Math.min(budget, usual) : Infinity;
        const deadline = (started ?? 0) + Math.min(limits.timeoutMs, patience);
        const pause = Math.min(100 * 2 ** tries, LONGEST_PAUSE_MS);
        const wait = error.retryAfterMs ?? pause * (0.5 + Math.random() / 2);
        if (clock.now() + wait > deadline) throw error;
        limits.onRetry(error);
        if (error.retryAfterMs === undefined) await clock.sleep(wait, limits.signal);
        else quietUntil = Math.max(quietUntil, clock.now() + wait);
      }
    }
  };
}

/** Both refusals are faults of this program, and never of the operator or the cluster. */
function permitFor({ lease, step, allowed }: Limits, sort: WriteSort, command: string): WritePermit {
  if (!lease) throw new Error(`A write was attempted before the gate: ${command}`);
  if (!allowed.some((one) => one === sort)) {
    throw new Error(`The step ${step} has not declared that it writes ${sort}: ${command}`);
  }
  return lease;
}

/** A write to a project's windows or to argocd-cm affects every app, so it is worth a fresh look at the Lease. */
const affectsFleet = ({ kind, name }: Target): boolean =>
  isKind(kind, APP_PROJECT.group, APP_PROJECT.kind) || kind.kind === 'ArgoCD' || name === 'argocd-cm';

const appIn = (target: Target): string | undefined =>
  isApplication(target) ? `${target.namespace}/${target.name}` : undefined;

// An interrupt does not cancel a write, so that none lands after the run has tidied up.
function guardKube(kube: Kube, context: string, call: Caller, limits: Limits): Kube {
  const write = async <T>(
    target: Target,
    line: Line & { command: string; sort: WriteSort },
    send: () => Promise<T>,
  ): Promise<T> => {
    limits.signal.throwIfAborted();
    const pending = new PendingWrite((one) => limits.journal(one), line);
    const make = (fence?: Fence): Promise<T> =>
      call(() => pending.attempt(send), fence).catch((error: unknown) => pending.fail(error));
    if (isOurLease(target)) {
      pending.note();
      return make();
    }
    const lease = permitFor(limits, line.sort, line.command);
    const enter = async (): Promise<void> => {
      await (affectsFleet(target) ? lease.verify() : lease.require());
      pending.note();
    };
    return make({ enter, isOpen: () => lease.isOurs() });
  };
  const patch: Kube['patch'] = async (target, body, options) => {
    if (options?.dryRun) return call((signal) => kube.patch(target, body, { ...options, signal }), options);
    const send = () => kube.patch(target, body, options);
    // The heartbeat would fill the journal with lines that tell nothing.
    if (isOurLease(target) && dig(body, 'spec', 'acquireTime') === undefined) return call(send);
    const purpose = purposeOf(target, body);
    const command =
      purpose.sort === 'probe'
        ? kubectlLine(context, target, ['patch'], ['--type', 'merge', '-p', shown(body)])
        : describePatch(context, target, body) || `${kubectlLine(context, target, ['patch'])} # its managedFields only`;
    const of = options?.of ?? appIn(target);
    return write(target, { command, ...purpose, of, replaced: replacedIn(options?.before, body) }, send);
  };
  return {
    time: (options) => call((signal) => kube.time({ signal }), options),
    groupVersions: (options) => call((signal) => kube.groupVersions({ signal }), options),
    kinds: (groupVersion, options) => call((signal) => kube.kinds(groupVersion, { signal }), options),
    allKinds: kube.allKinds && ((options) => call(async (signal) => kube.allKinds?.({ signal }), options)),
    can: (access, options) => call((signal) => kube.can(access, { signal }), options),
    list: (kind, options) => call((signal) => kube.list(kind, { ...options, signal }), options),
    get: (target, options) => call((signal) => kube.get(target, { ...options, signal }), options),
    patch,
    async create(target, object) {
      // The spec of a probe is that of its original, which can hold secrets.
      const told = isApplication(target) ? { ...object, spec: '(not shown)', status: undefined } : object;
      const command = `${commandLine(['echo', shown(told)])} | ${commandLine(['kubectl', ...contextFlag(context), 'create', '-f', '-'])}`;
      return write(target, { command, ...purposeOf(target, object) }, () => kube.create(target, object));
    },
    async remove(target, version) {
      const command = kubectlLine(context, target, ['delete']);
      const sort = isOurLease(target) ? 'lease-released' : isApplication(target) ? 'probe' : 'marks';
      return write(target, { command, sort }, () => kube.remove(target, version));
    },
  };
}

function guardArgo(argo: Argo, call: Caller, limits: Limits): Argo {
  // The CLI may have got through before it failed, so the caller has to look again before it tries again.
  const patchResource: Argo['patchResource'] = async (app, resource, patch, before) => {
    limits.signal.throwIfAborted();
    const command = commandLine(['argocd', ...patchResourceArguments(app, resource, shown(patch))]);
    await permitFor(limits, 'marks', command).require();
    const pending = new PendingWrite((line) => limits.journal(line), {
      command,
      sort: 'marks',
      of: app,
      replaced: replacedIn(before, patch),
    });
    pending.note();
    await pending
      .attempt(() => argo.patchResource(app, resource, patch))
      .catch((error: unknown) =>
        pending.fail(hasFault(error, 'transient') ? new RetrackError(error.message, error.remedy, 'conflict') : error),
      );
  };
  return {
    core: argo.core,
    version: (options) => call((signal) => argo.version({ signal }), options),
    projectUids: (options) => call((signal) => argo.projectUids({ signal }), options),
    clusters: (options) => call((signal) => argo.clusters({ signal }), options),
    can: (action, scope, options) => call((signal) => argo.can(action, scope, { signal }), options),
    manifests: (app, source, options) => call((signal) => argo.manifests(app, source, { signal }), options),
    reaches: (app, resource, options) => call((signal) => argo.reaches(app, resource, { signal }), options),
    patchResource,
  };
}
