import { kubectlLine } from '../../cluster/commands.ts';
import { visitAll } from '../../cluster/paging.ts';
import { APPLICATION } from '../../cluster/ports.ts';
import { tolerate } from '../../common/errors.ts';
import type { Finding } from '../../common/result.ts';
import { finding } from '../../findings/catalogue.ts';
import type { ControlPlane } from '../../installation/control-plane.ts';
import { controllerOf } from '../../tracking/app.ts';
import type { Application } from '../../tracking/application.ts';
import { PROBE_LABEL } from '../../tracking/id.ts';

export interface ProbeName {
  namespace: string;
  name: string;
}

/** The probes of this installation that are in the cluster now. */
export async function listProbes({ kube, namespace: home }: ControlPlane): Promise<ProbeName[]> {
  const probes: ProbeName[] = [];
  await visitAll(kube, APPLICATION, { withLabel: PROBE_LABEL }, (object) => {
    const { namespace = '', name } = object.metadata;
    if (controllerOf(object as Application) === home) probes.push({ namespace, name });
  });
  return probes;
}

/** With the context, each finding also has the commands that remove its probe. */
export function probeFindings(probes: ProbeName[], context?: string): Finding[] {
  return probes.map(({ namespace, name }) => {
    const target = { kind: APPLICATION, namespace, name };
    const commands = context !== undefined && [
      kubectlLine(context, target, ['patch'], ['--type', 'merge', '-p', '{"metadata":{"finalizers":null}}']) +
        ` && ${kubectlLine(context, target, ['delete'], ['--ignore-not-found'])}`,
    ];
    return finding('probe-left', `The Application ${namespace}/${name} is a probe.`, commands ? { commands } : {});
  });
}

export async function removeProbes(controlPlane: ControlPlane, probes: ProbeName[]): Promise<void> {
  await controlPlane.session.forEach(probes, (probe) => removeProbe(controlPlane, probe));
}

/**
 * Takes off every finalizer, which ends a probe that is being deleted. Any other is then deleted, on the condition that
 * it has not changed since, so Argo CD cannot have given it a finalizer that runs a hook.
 */
export async function removeProbe({ kube, session }: ControlPlane, probe: ProbeName): Promise<void> {
  const target = { kind: APPLICATION, ...probe };
  const attempt = async (): Promise<void> => {
    const { labels, resourceVersion } = (await kube.get(target, { metadataOnly: true }))?.metadata ?? {};
    if (labels?.[PROBE_LABEL] === undefined) return;
    const patch = { metadata: { resourceVersion, finalizers: null } };
    const { metadata } = await kube.patch(target, patch, { metadataOnly: true });
    if (!metadata.deletionTimestamp) await kube.remove(target, metadata.resourceVersion ?? '');
  };
  await session.retryOnConflict(attempt).catch(tolerate('missing'));
}
