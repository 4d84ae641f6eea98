import { isApplication } from '../common/kube-object.ts';
import { listSome } from '../common/text.ts';
import type { Finding } from '../findings/finding.ts';
import { clusterNamed } from '../installation/clusters.ts';
import type { Facts } from '../installation/inventory/inventory.ts';
import { itemsByApp } from '../installation/inventory/items.ts';
import { missingMark, unmarked } from '../installation/inventory/work.ts';
import type { App } from '../tracking/app.ts';
import type { Mark } from '../tracking/direction.ts';
import { knowsInstallationIds, mayTakeId, seenBy, type Neighbour } from '../tracking/neighbour.ts';
import { keepsOutOf, withGlobalProjects } from '../tracking/project.ts';
import { finding } from './codes/index.ts';
import { UNLESS_KEPT_APART } from './codes/installation.ts';

const OTHER_KEY =
  'It tracks by the same label key, and would take our objects for its own. Rename one of the apps, or move that Argo CD to annotation tracking first.';

/** The other Argo CDs that would take the marks that we are about to write for their own, or whose ids we would. */
export function nameClashes(facts: Facts): Finding[] {
  const clashes = facts.neighbours.flatMap((other) => {
    const readsOurLabel = other.byLabel && other.labelKey === facts.labelKey;
    return [
      ...clash(facts, other, 'id', takesIds(facts, other), fixOnTheirSide(facts, other)),
      ...clash(facts, other, 'label', { they: readsOurLabel, we: readsOurLabel }, OTHER_KEY),
    ];
  });
  return [...clashes, ...unasked(facts)];
}

/** The clusters that get marks, and on which it cannot be seen whether another Argo CD has apps. */
function unasked(facts: Facts): Finding[] {
  const fix =
    'Grant the right to list applications.argoproj.io there. If no Argo CD runs there, use `--accept instance-name-clash`.';
  return facts.gaps
    .filter(({ group, kind = 'Application' }) => isApplication({ group, kind }))
    .filter(({ cluster }) => unmarked(facts).some(({ ref }) => ref.cluster === cluster))
    .map(({ cluster }) =>
      finding(
        'instance-name-clash',
        `The Applications on ${cluster} cannot be listed, so an Argo CD there may have apps of the same names as ours.`,
        { fix },
      ),
    );
}

/** Which of the two would take the other's objects for its own, if it saw them. */
interface Takes {
  they: boolean;
  we: boolean;
}

/** The finding, if an app whose objects are to get this mark has a namesake, and either Argo CD would take the other's. */
function clash(facts: Facts, other: Neighbour, mark: Mark, takes: Takes, fix?: string): Finding[] {
  const lacking = itemsByApp(unmarked(facts).filter((item) => missingMark(facts, item) === mark));
  // From the flip on, Argo CD itself writes the id on whatever any app deploys.
  const isForAll = mark === 'id' && facts.settings.method === 'label' && facts.direction.comes === mark;
  // A cluster for which we have no context may be another address of any other.
  const isReached = (name: string): boolean => clusterNamed(facts, name).context !== undefined;
  const isApart = (ours: string, theirs = ours): boolean => ours !== theirs && isReached(ours) && isReached(theirs);
  const meets = (app: App): boolean => {
    const theirs = other.instances.get(app.instance);
    if (!theirs || isApart(app.cluster, theirs.cluster)) return false;
    const objects = [...app.resources, ...(lacking.get(app.name) ?? []).map(({ ref }) => ref)];
    const used = [app.destination.namespace, ...objects.map(({ namespace = '' }) => namespace)];
    const limit = clusterNamed(facts, app.cluster);
    const projects = withGlobalProjects(app.project, facts.projects, facts.settings);
    const isPermitted = (namespace: string): boolean => !keepsOutOf(projects, limit, app.destination, namespace);
    return (
      (takes.they && seenBy(theirs.limit, { limit, used }).length > 0) ||
      (takes.we && seenBy(limit, theirs).some(isPermitted))
    );
  };
  const common = facts.apps.filter((app) => (isForAll || lacking.has(app.name)) && meets(app));
  const message = `The Argo CD in namespace ${other.namespace} on ${other.cluster} also has ${listSome(common.map(({ instance }) => instance))}.`;
  const details = fix ? { fix: `${fix} ${UNLESS_KEPT_APART}` } : {};
  return common.length > 0 ? [finding('instance-name-clash', message, details)] : [];
}

function takesIds({ settings, goal, version, versionAssumed }: Facts, other: Neighbour): Takes {
  const byLabel = settings.method === 'label';
  // It reads and writes no id today, but its own upgrade to 3.x would change that.
  const onceUpgraded = byLabel && goal.installationId === undefined;
  if (other.byLabel) return { they: onceUpgraded, we: onceUpgraded };
  const ours = { installationId: goal.installationId, version: versionAssumed ? undefined : version };
  return { they: mayTakeId(other, goal.installationId), we: byLabel && mayTakeId(ours, other.installationId) };
}

/** It is undefined where a new installation id of ours is enough. */
function fixOnTheirSide({ settings }: Facts, other: Neighbour): string | undefined {
  if (settings.method === 'label' && (other.byLabel || !mayTakeId(other, 'one that it does not have'))) {
    return undefined;
  }
  const isOld = other.version && !knowsInstallationIds(other.version);
  const first = isOld ? 'Upgrade the other Argo CD to 2.12.7 or later, give it' : 'Give the other Argo CD';
  return `${first} an \`installationID\` of its own in its argocd-cm, and sync its apps so that their objects get it.`;
}
