import { hostname, userInfo } from 'node:os';
import { apiVersionOf, LEASE, type Target } from '../cluster/ports.ts';
import { isAlive } from '../cluster/processes.ts';
import type { WritePermit } from '../cluster/writes.ts';
import { hasFault, messageOf, RetrackError, tolerate } from '../common/errors.ts';
import type { KubeObject } from '../common/kube-object.ts';
import { TOOL } from '../tracking/id.ts';
import type { ControlPlane } from './control-plane.ts';
import type { Session } from './session.ts';

interface LeaseObject extends KubeObject {
  spec?: { holderIdentity?: string; renewTime?: string; acquireTime?: string; leaseDurationSeconds?: number };
}

export interface Holder {
  name: string;
  since?: string;
  secondsLeft: number;
}

const SECONDS = 60;
/** A write begins only in the first half of the term, which leaves the second half for it to arrive. */
const WRITABLE_MS = (SECONDS / 2) * 1000;
const HEARTBEAT_MS = 15_000;
const SLOW_RENEWALS = 3;

const targetIn = ({ namespace }: ControlPlane): Target => ({ kind: LEASE, namespace, name: TOOL });

/** Who is running a migration now, if anyone else is. */
export async function leaseHolder(controlPlane: ControlPlane): Promise<Holder | undefined> {
  return holderOf(await controlPlane.kube.get(targetIn(controlPlane)), await controlPlane.kube.time());
}

function heldBy({ name, since, secondsLeft }: Holder): RetrackError {
  return new RetrackError(
    `Another run holds the Lease ${TOOL}: ${name}${since ? `, since ${since}` : ''}.`,
    `Let it finish. If it is dead, the Lease expires in ${secondsLeft} s.`,
  );
}

/** Takes the Lease, which allows the run to write, and keeps it alive until it is released. */
export async function takeLease(controlPlane: ControlPlane): Promise<void> {
  const { session } = controlPlane;
  session.lease = await Lease.take(controlPlane);
}

/** Releases the Lease at the end of a run, even an interrupted one. Left behind, it expires within a minute. */
export async function giveUpLease(session: Session): Promise<void> {
  session.windUp();
  await session.lease
    ?.release()
    .catch((error: unknown) => session.ui.detail(`The Lease was not released: ${messageOf(error)}`));
}

/**
 * The right to write. It is ours while the Lease object names this run and was renewed within its term.
 *
 * A run that was suspended or cut off for longer may renew the Lease only if it still names this run. Anyone who took
 * over meanwhile has overwritten or deleted it, and may have changed what this run has read. The Lease is then lost for
 * good, even if nobody holds it now.
 */
class Lease implements WritePermit {
  #renewedAt = -Infinity;
  #acquiredAt = NaN;
  #lost?: RetrackError;
  #renewing?: Promise<void>;
  #beating?: Promise<void>;
  #stopHeartbeat = (): void => {};

  private constructor(private readonly controlPlane: ControlPlane) {}

  static async take(controlPlane: ControlPlane): Promise<Lease> {
    const { session } = controlPlane;
    const lease = new Lease(controlPlane);
    await lease.#claim('acquire');
    lease.#stopHeartbeat = session.ports.clock.every(HEARTBEAT_MS, () => {
      lease.#beating ??= lease
        .#renew()
        .catch((error: unknown) => session.fail(error))
        .finally(() => (lease.#beating = undefined));
    });
    return lease;
  }

  /** True once the Lease has been seen to name another run, or none. */
  get isLost(): boolean {
    return this.#lost !== undefined;
  }

  /** Whether a write may begin at this instant. */
  isOurs(): boolean {
    return !this.#lost && this.controlPlane.session.now() - this.#renewedAt < WRITABLE_MS;
  }

  /** Resolves once a write may begin, renewing the Lease if that is due, and rejects if it is lost. */
  async require(): Promise<void> {
    for (let renewals = 0; !this.isOurs(); renewals++) {
      if (this.#lost) throw this.#lost;
      if (renewals === SLOW_RENEWALS) {
        throw new RetrackError(
          'The API server answers too slowly for the Lease to be renewed within its term.',
          'Resume when it has recovered.',
        );
      }
      await this.#renew();
    }
  }

  /** The same, but it asks the server even within the term, since a person can delete a Lease at any time. */
  async verify(): Promise<void> {
    if (this.isOurs()) this.#requireNamesUs(await this.#read());
    await this.require();
  }

  async release(): Promise<void> {
    const { controlPlane } = this;
    this.#stopHeartbeat();
    await this.#beating;
    if (this.#lost) return;
    this.#renewedAt = -Infinity;
    await this.controlPlane.session.retryOnConflict(async () => {
      const object = await this.#read();
      if (!object || !this.#namesUs(object)) return;
      await controlPlane.kube
        .remove(targetIn(controlPlane), object.metadata.resourceVersion ?? '')
        .catch(tolerate('missing'));
    });
  }

  #renew(): Promise<void> {
    return (this.#renewing ??= this.#claim('renew').finally(() => (this.#renewing = undefined)));
  }

  #claim(purpose: 'acquire' | 'renew'): Promise<void> {
    const { controlPlane } = this;
    const { session } = controlPlane;
    return this.controlPlane.session.retryOnConflict(async () => {
      const object = await this.#read();
      // Our own clock is read first, so that the term never seems longer to us than it does to others.
      const askedAt = session.now();
      const now = await controlPlane.kube.time();
      const holder = holderOf(object, now);
      if (purpose === 'renew') this.#requireNamesUs(object);
      else if (holder) throw heldBy(holder);
      else this.#acquiredAt = Math.floor(now);
      const spec = {
        holderIdentity: ownName(),
        leaseDurationSeconds: SECONDS,
        renewTime: microTime(now),
        ...(purpose === 'acquire' && { acquireTime: microTime(now) }),
      };
      const [{ kube, namespace }, target] = [controlPlane, targetIn(controlPlane)];
      const fresh = { apiVersion: apiVersionOf(LEASE), kind: LEASE.kind, metadata: { name: TOOL, namespace }, spec };
      try {
        if (object) await kube.patch(target, { metadata: { resourceVersion: object.metadata.resourceVersion }, spec });
        else await kube.create(target, fresh);
      } catch (error) {
        // It was deleted since it was read. The next reading tells what that means.
        throw object && hasFault(error, 'missing') ? new RetrackError(error.message, error.remedy, 'conflict') : error;
      }
      this.#renewedAt = askedAt;
    });
  }

  #read(): Promise<LeaseObject | undefined> {
    return this.controlPlane.kube.get(targetIn(this.controlPlane));
  }

  /** Process ids repeat, as in a container that restarts, so the time of acquisition is part of who we are. */
  #namesUs({ spec }: LeaseObject): boolean {
    return spec?.holderIdentity === ownName() && Date.parse(spec.acquireTime ?? '') === this.#acquiredAt;
  }

  #requireNamesUs(object: LeaseObject | undefined): void {
    if (object && this.#namesUs(object)) return;
    const successor = object?.spec?.holderIdentity;
    this.#lost ??= new RetrackError(
      `This run has lost the Lease ${TOOL}: ${successor ? `${successor} has taken it` : 'another run took it over and has ended, or someone deleted it'}. Nothing more was written.`,
      'See `argocd-retrack status`, and agree with the other operator who goes on.',
    );
    this.#stopHeartbeat();
    this.controlPlane.session.fail(this.#lost);
    throw this.#lost;
  }
}

const microTime = (milliseconds: number): string => new Date(milliseconds).toISOString().replace('Z', '000Z');

function holderOf(lease: LeaseObject | undefined, now: number): Holder | undefined {
  const { holderIdentity: name, renewTime = '', acquireTime, leaseDurationSeconds = SECONDS } = lease?.spec ?? {};
  const secondsLeft = Math.ceil((Date.parse(renewTime) - now) / 1000) + leaseDurationSeconds;
  if (!name || name === ownName() || !(secondsLeft > 0)) return undefined;
  const [, host, pid] = /@(.*) pid (\d+)$/.exec(name) ?? [];
  if (host === hostname() && !isAlive(Number(pid))) return undefined;
  return { name, since: acquireTime?.replace(/\.\d+/, ''), secondsLeft };
}

/** Who is running this process, as the Lease and the record name them. */
export function ownName(): string {
  let user = 'unknown';
  try {
    user = userInfo().username;
  } catch {
    // A container's user often has no entry in the password file.
  }
  return `${user}@${hostname()} pid ${process.pid}`;
}

export async function requireNoHolder(controlPlane: ControlPlane): Promise<void> {
  const holder = await leaseHolder(controlPlane);
  if (holder) throw heldBy(holder);
}
