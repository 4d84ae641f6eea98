import { listSome } from '../common/text.ts';
import type { Finding } from '../findings/finding.ts';
import type { Facts } from '../installation/inventory/inventory.ts';
import { unmarked } from '../installation/inventory/work.ts';
import { knowsInstallationIds, mayTakeId, type Neighbour } from '../tracking/neighbour.ts';
import { finding } from './codes/index.ts';
import { UNLESS_KEPT_APART } from './codes/installation.ts';

/** The other Argo CDs that would take the ids that we are about to write for their own, or whose ids we would. */
export function nameClashes(facts: Facts): Finding[] {
  // Under annotations, the only ids that are new are those of a repair.
  const repaired = new Set(unmarked(facts).map(({ app }) => app?.instance));
  const apps = facts.apps.filter(({ instance }) => facts.settings.method === 'label' || repaired.has(instance));
  return facts.neighbours.flatMap((other) => {
    const { instances, namespace, cluster: where } = other;
    const common = apps
      .filter(({ instance, cluster }) => instances.has(instance) && (instances.get(instance) ?? cluster) === cluster)
      .map(({ instance }) => instance);
    if (common.length === 0 || !clashes(facts, other)) return [];
    const message = `The Argo CD in namespace ${namespace} on ${where} also has ${listSome(common)}.`;
    const fix = fixOnTheirSide(facts, other);
    return finding('instance-name-clash', message, fix ? { fix: `${fix} ${UNLESS_KEPT_APART}` } : {});
  });
}

function clashes({ settings, goal, version }: Facts, other: Neighbour): boolean {
  const flips = settings.method === 'label';
  // It reads no id today, but its own upgrade to 3.x would change that.
  if (other.byLabel) return flips && goal.installationId === undefined;
  const takesTheirs = flips && mayTakeId({ installationId: goal.installationId, version }, other.installationId);
  return takesTheirs || mayTakeId(other, goal.installationId);
}

/** It is undefined where a new installation id of ours is enough. */
function fixOnTheirSide({ settings }: Facts, other: Neighbour): string | undefined {
  if (settings.method === 'label' && (other.byLabel || !mayTakeId(other, 'one that it does not have')))
    return undefined;
  const isOld = other.version && !knowsInstallationIds(other.version);
  const first = isOld ? 'Upgrade the other Argo CD to 2.12.7 or later, give it' : 'Give the other Argo CD';
  return `${first} an \`installationID\` of its own in its argocd-cm, and sync its apps so that their objects get it.`;
}
