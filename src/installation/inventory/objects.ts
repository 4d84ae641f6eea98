import { tolerate } from '../../common/errors.ts';
import { isKind, type KubeObject, type ObjectRef } from '../../common/kube-object.ts';
import { isReplaced } from '../../tracking/apply.ts';
import { readApplication, toApp } from '../apps.ts';
import { clusterNamed } from '../clusters.ts';
import { serverTime, sharedDeadline, type Installation } from '../installation.ts';
import { directly } from './direct.ts';
import type { LiveObject } from './items.ts';
import type { Decide, Reach } from './reach.ts';
import { ViaArgoCd } from './via-argocd.ts';

/** How the cluster of this name is reached. */
export function reachOf(installation: Installation, cluster: string): Reach {
  const { context } = clusterNamed(installation, cluster);
  return context === undefined
    ? (installation.viaArgoCd ??= new ViaArgoCd(installation))
    : directly(installation, context);
}

/** The whole object as it is now. */
export async function readObject(installation: Installation, item: LiveObject): Promise<KubeObject | undefined> {
  return (await reachOf(installation, item.ref.cluster).read([item]))[0];
}

/**
 * Brings an object's marks to what `decide` says of its latest reading, by a patch that is conditional on that reading.
 * Resolves with whether it wrote.
 */
export async function editMarks(installation: Installation, item: LiveObject, decide: Decide): Promise<boolean> {
  const { session } = installation;
  const reach = reachOf(installation, item.ref.cluster);
  await awaitTurn(installation, item.ref);
  await outwaitReplace(installation, item);
  let tries = 0;
  const attempt = (): Promise<boolean> => reach.edit(item, decide, tries++ === 0);
  // It may be deleted between the reading and the patch. Every step that writes reads its objects back.
  return (await session.retryOnConflict(attempt).catch(tolerate('missing'))) ?? false;
}

/**
 * Kubernetes answers a Deployment's new annotation with three requests, and by default its controller makes 20 a second.
 * Everybody's rollouts wait in the same queue, so beyond a first few we write Deployments more slowly than it answers.
 */
const DEPLOYMENTS = { atOnce: 100, apartMs: 200 };

async function awaitTurn({ session, deploymentTurns }: Installation, ref: ObjectRef): Promise<void> {
  if (!isKind(ref, 'apps', 'Deployment')) return;
  const earliest = session.now() - DEPLOYMENTS.atOnce * DEPLOYMENTS.apartMs;
  const turn = Math.max(deploymentTurns.get(ref.cluster) ?? earliest, earliest) + DEPLOYMENTS.apartMs;
  deploymentTurns.set(ref.cluster, turn);
  if (turn > session.now()) await session.sleep(turn - session.now());
}

/** A sync that lasts longer is waiting for a hook, a wave or a controller, and must not hold up the marks of a fleet. */
const REPLACE_PATIENCE_MS = 30_000;

/** A replace reads an object and then writes it, and unlike an apply it fails the sync if a patch has come between. */
async function outwaitReplace(installation: Installation, { app, syncOptions }: LiveObject): Promise<void> {
  if (!app || app.paused || !isReplaced(app, syncOptions)) return;
  const { session } = installation;
  const isClear = async (): Promise<true | undefined> => {
    const application = await readApplication(installation, app);
    if (!application) return true;
    const { busy, stalled, operation } = toApp(installation, application);
    if (!busy || stalled || !operation) return true;
    const isOverdue = operation.startedAt
      ? serverTime(installation) - Date.parse(operation.startedAt) > REPLACE_PATIENCE_MS
      : session.now() >= sharedDeadline(installation, `queued ${app.name} ${operation.mark}`, REPLACE_PATIENCE_MS);
    return isOverdue || undefined;
  };
  await session.poll(isClear, REPLACE_PATIENCE_MS);
}
