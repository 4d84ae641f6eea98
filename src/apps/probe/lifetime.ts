import { kubectlLine } from '../../cluster/commands.ts';
import { APPLICATION } from '../../cluster/ports.ts';
import { hasFault, tolerate } from '../../common/errors.ts';
import { known, notYet, unknown, type Reading } from '../../common/reading.ts';
import type { Finding } from '../../findings/finding.ts';
import type { ProbeName } from '../../installation/apps.ts';
import type { ControlPlane } from '../../installation/control-plane.ts';
import type { Installation } from '../../installation/installation.ts';
import type { Application } from '../../tracking/application.ts';
import { isProbe, REFRESH } from '../../tracking/id.ts';
import { SKIP_RECONCILE } from '../../tracking/settings.ts';
import { finding } from '../codes.ts';
import { PROBE_FINALIZER } from './copy.ts';

/** A refusal can quote the object, and so a Helm value. Only the name of the policy is taken from it. */
const POLICY = /admission webhook "[\w.-]+"|\w+AdmissionPolicy '[\w.-]+'/;

/** It also undoes what anyone has added to the probe while it was paused. */
const UNPAUSE = {
  metadata: { finalizers: [PROBE_FINALIZER], annotations: { [SKIP_RECONCILE]: null, [REFRESH]: 'normal' } },
  operation: null,
};

/**
 * Has the controller compare a probe, and removes it again. The answer is `not-yet` if the controller was silent.
 *
 * The controller gives an app with uninstall hooks the finalizers that run them. So the probe is created paused and is
 * deleted before its pause is lifted. From then on Kubernetes refuses it any new finalizer and Argo CD any sync, and our
 * own finalizer keeps it for the comparison.
 */
export async function compareProbe(installation: Installation, probe: Application): Promise<Reading<Application>> {
  const { kube, session, probesOut } = installation;
  const name = { namespace: probe.metadata.namespace ?? '', name: probe.metadata.name };
  const target = { kind: APPLICATION, ...name };
  const deleted = unknown('its probe was deleted before Argo CD had compared it');
  let [tries, reading]: [number, Reading<Application>] = [0, deleted];
  probesOut.add(name);
  try {
    await session.retryOnConflict(async () => {
      if (tries++ > 0) await removeProbe(installation, name);
      const { metadata } = await kube.create(target, probe);
      await kube.remove(target, metadata.resourceVersion ?? '');
    });
    await session.retryOnConflict(() => kube.patch(target, UNPAUSE, { metadataOnly: true }));
    const answer = await session.poll(async () => {
      const now = (await kube.get(target)) as Application | undefined;
      return now ? (now.status?.sync?.status ? known(now) : undefined) : deleted;
    });
    reading = answer ?? notYet('the controller did not compare a probe on its cluster in time');
  } catch (error) {
    if (!hasFault(error, 'missing', 'refused', 'forbidden')) throw error;
    const refuser = POLICY.exec(error.message)?.[0] ?? 'Kubernetes';
    if (error.fault !== 'missing') reading = unknown(`${refuser} refused a write to its probe`);
  }
  await removeProbe(installation, name);
  probesOut.delete(name);
  return reading;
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
  await controlPlane.session.map(probes, (probe) => removeProbe(controlPlane, probe));
}

/**
 * Takes off every finalizer, which ends a probe that is being deleted. Any other is then deleted, on the condition that
 * it has not changed since, so Argo CD cannot have given it a finalizer that runs a hook.
 */
export async function removeProbe({ kube, session }: ControlPlane, probe: ProbeName): Promise<void> {
  const target = { kind: APPLICATION, ...probe };
  const attempt = async (): Promise<void> => {
    const live = await kube.get(target, { metadataOnly: true });
    if (!live || !isProbe(live)) return;
    const patch = { metadata: { resourceVersion: live.metadata.resourceVersion, finalizers: null } };
    const { metadata } = await kube.patch(target, patch, { metadataOnly: true });
    if (!metadata.deletionTimestamp) await kube.remove(target, metadata.resourceVersion ?? '');
  };
  await session.retryOnConflict(attempt).catch(tolerate('missing'));
}
