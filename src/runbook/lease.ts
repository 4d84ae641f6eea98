import { hostname, userInfo } from 'node:os';
import { LEASE, type Target } from '../cluster/ports.ts';
import { isAlive } from '../cluster/processes.ts';
import { hasFault, RetrackError } from '../errors.ts';
import { TOOL } from '../tracking/id.ts';
import type { KubeObject } from '../tracking/object.ts';
import { FREEZE_MINUTES } from '../tracking/windows.ts';
import type { Hub } from './hub.ts';
import { renewFreeze } from './projects.ts';
import type { Run } from './run.ts';

interface LeaseObject extends KubeObject {
  spec?: { holderIdentity?: string; renewTime?: string; acquireTime?: string; leaseDurationSeconds?: number };
}

export interface Lease {
  /** False once another run has taken over, whose freeze is then not ours to lift. */
  isHeld(): Promise<boolean>;
  release(): Promise<void>;
}

export interface Holder {
  name: string;
  since?: string;
  secondsLeft: number;
}

const SECONDS = 60;
const HEARTBEAT_MS = 15_000;
const FREEZE_RENEWAL_MS = (FREEZE_MINUTES / 3) * 60_000;

const targetIn = ({ namespace }: Hub): Target => ({ kind: LEASE, namespace, name: TOOL });

/** Who is running a migration now, if anyone else is. */
export async function leaseHolder(hub: Hub): Promise<Holder | undefined> {
  return holderOf(await hub.kube.get(targetIn(hub)), await hub.kube.time());
}

export function heldBy({ name, since, secondsLeft }: Holder): RetrackError {
  return new RetrackError(
    `Another run holds the Lease ${TOOL}: ${name}${since ? `, since ${since}` : ''}.`,
    `Let it finish. If it is dead, the Lease expires in ${secondsLeft} s.`,
  );
}

/** Takes the Lease, which allows the run to write, and keeps it and any expiring freeze alive until it is released. */
export async function takeLease(run: Run): Promise<void> {
  const { hub, ports } = run;
  const claim = (acquiring: boolean): Promise<void> =>
    run.despiteConflicts(async () => {
      const lease: LeaseObject | undefined = await hub.kube.get(targetIn(hub));
      const now = await hub.kube.time();
      const holder = holderOf(lease, now);
      if (holder) throw heldBy(holder);
      if (!acquiring && lease?.spec?.holderIdentity !== ownName()) {
        throw new RetrackError('The Lease was taken away during the run.', 'See `argocd-retrack status`, then resume.');
      }
      const renewTime = new Date(now).toISOString().replace('Z', '000Z');
      const spec = {
        holderIdentity: ownName(),
        leaseDurationSeconds: SECONDS,
        renewTime,
        ...(acquiring && { acquireTime: renewTime }),
      };
      const metadata = { name: TOOL, namespace: hub.namespace };
      if (!lease) {
        await hub.kube.create(targetIn(hub), { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', metadata, spec });
      } else {
        await hub.kube.patch(targetIn(hub), { metadata: { resourceVersion: lease.metadata.resourceVersion }, spec });
      }
    });

  let renewedFreezeAt = ports.clock.now();
  let beating: Promise<void> | undefined;
  const beat = async (): Promise<void> => {
    await claim(false);
    if (ports.clock.now() - renewedFreezeAt < FREEZE_RENEWAL_MS) return;
    await renewFreeze(run);
    renewedFreezeAt = ports.clock.now();
  };
  await run.asLeaseHolder(() => claim(true));
  const timer = setInterval(() => {
    beating ??= beat()
      .catch((error: unknown) => run.fail(error))
      .finally(() => (beating = undefined));
  }, HEARTBEAT_MS).unref();

  run.lease = {
    isHeld: async () => (await leaseHolder(hub)) === undefined,
    async release() {
      clearInterval(timer);
      await beating;
      await run.despiteConflicts(async () => {
        const lease: LeaseObject | undefined = await hub.kube.get(targetIn(hub));
        if (lease?.spec?.holderIdentity !== ownName()) return;
        await hub.kube.remove(targetIn(hub), lease.metadata.resourceVersion ?? '').catch((error: unknown) => {
          if (!hasFault(error, 'missing')) throw error;
        });
      });
    },
  };
}

function holderOf(lease: LeaseObject | undefined, now: number): Holder | undefined {
  const { holderIdentity: name, renewTime = '', acquireTime, leaseDurationSeconds = SECONDS } = lease?.spec ?? {};
  const secondsLeft = Math.ceil((Date.parse(renewTime) - now) / 1000) + leaseDurationSeconds;
  if (!name || name === ownName() || !(secondsLeft > 0)) return undefined;
  const [, host, pid] = /@(.*) pid (\d+)$/.exec(name) ?? [];
  if (host === hostname() && !isAlive(Number(pid))) return undefined;
  return { name, since: acquireTime?.replace(/\.\d+/, ''), secondsLeft };
}

function ownName(): string {
  let user = 'unknown';
  try {
    user = userInfo().username;
  } catch {
    // A container's user often has no entry in the password file.
  }
  return `${user}@${hostname()} pid ${process.pid}`;
}
