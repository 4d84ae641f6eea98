import { commandLine, kubectlLine } from '../../cluster/commands.ts';
import { tolerate } from '../../common/errors.ts';
import { nameOf, type KubeObject } from '../../common/kube-object.ts';
import type { Finding } from '../../common/result.ts';
import { finding, type Code } from '../../findings/catalogue.ts';
import { clusterNamed } from '../clusters.ts';
import type { ControlPlane } from '../control-plane.ts';
import type { Installation } from '../installation.ts';
import { directly } from './direct.ts';
import { targetOf, type LiveObject } from './items.ts';
import type { Decide, Reach } from './reach.ts';
import { ViaArgoCd } from './via-argocd.ts';

const throughArgoCd = new WeakMap<Installation, Reach>();

/** How the cluster of this name is reached. */
export function reachOf(installation: Installation, cluster: string): Reach {
  const { context } = clusterNamed(installation.controlPlane, cluster);
  if (context !== undefined) return directly(installation, context);
  const reach = throughArgoCd.get(installation) ?? new ViaArgoCd(installation);
  throughArgoCd.set(installation, reach);
  return reach;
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
  let tries = 0;
  const attempt = (): Promise<boolean> => reach.edit(item, decide, tries++ === 0);
  // It may be deleted between the reading and the patch. Every step that writes reads its objects back.
  return (await session.retryOnConflict(attempt).catch(tolerate('missing'))) ?? false;
}

/** A finding about one object. Any `--accept` in its fix names that object. */
export function objectFinding(item: LiveObject, code: Code, message: string, commands?: string[]): Finding {
  const found = finding(code, message, { app: item.app?.name, object: item.ref, ...(commands && { commands }) });
  return { ...found, fix: found.fix.replace(`--accept ${code}=OBJECT`, () => accepting(code, item)) };
}

/** The flag that accepts a finding about this object alone, and not about its namesakes on other clusters. */
export function accepting(code: Code, { ref }: LiveObject): string {
  return commandLine(['--accept', `${code}=${ref.cluster}:${nameOf(ref)}`]);
}

export function kubectlFor(controlPlane: ControlPlane, item: LiveObject, verb: string, ...rest: string[]): string {
  const target = targetOf(item);
  const { resource, version } = target.kind;
  // Left to itself, kubectl writes through the preferred version, which may lack some of the object's fields.
  const kind = version === item.kind.version ? target.kind : { ...target.kind, resource: `${resource}.${version}` };
  return kubectlLine(
    clusterNamed(controlPlane, item.ref.cluster).context ?? item.ref.cluster,
    { ...target, kind },
    [verb],
    rest,
  );
}
