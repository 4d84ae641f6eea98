// What lies around an installation: the limit of its own Argo CD, and a second Argo CD on the same cluster.
import { THEIR_HOME, THEIR_NAMESPACE } from '../lab/neighbour.ts';

/** `namespaces` and `cluster-resources` are limits in the cluster Secret, without and with `clusterResources`. */
export const SCOPES = ['none', 'namespaces', 'cluster-resources', 'project'];
/** A neighbour goes by its tracking method. */
export const NEIGHBOURS = ['none', 'annotation', 'annotation+label', 'label'];
export const CLASH = 'instance-name-clash';
/** The namespace that no scope includes. */
export const OUTSIDE = 'outside';

export const ALONE = { scope: 'none', neighbour: 'none' };

export function drawSurroundings(throws, apps) {
  // Nothing can warn of a clash with an app that is created on the way.
  const present = apps.filter(({ actor }) => actor !== 'create');
  return {
    scope: throws.lean(SCOPES),
    neighbour: throws.pick(['none', ...NEIGHBOURS]),
    /** Whether its cluster Secret limits the neighbour to its own namespace. */
    theirScope: throws.pick(['none', 'namespaces']),
    theirKey: throws.pick(['ours', 'own']),
    /** The app of ours whose name one of theirs has too. */
    namesake: throws.below(3) > 0 ? throws.pick(present)?.name : undefined,
    /** What is done about a real clash: we take an installation id, or the neighbour renames its app. */
    remedy: throws.pick(['installation-id', 'rename']),
  };
}

export const isLimitedBySecret = ({ scope }) => ['namespaces', 'cluster-resources'].includes(scope);

/** The app of ours whose marks name an app of the neighbour's too. Those of an app in another namespace never do. */
export function namesakeIn({ apps, surroundings: { neighbour, namesake } }) {
  if (neighbour === 'none') return undefined;
  return apps.find(({ name, owner }) => name === namesake && owner !== 'other-namespace');
}

const weSeeTheirs = ({ scope }) => scope === 'none';
const theySeeOurs = ({ theirScope }) => theirScope === 'none';

/**
 * Whether one of the two would take an object of the other's for its own, once we track by annotation. A limit protects
 * in one direction only. A neighbour that tracks by label counts too: our ids would wait for the day that it changes.
 */
export function hasClash(plan) {
  const { surroundings } = plan;
  if (!namesakeIn(plan)) return false;
  return weSeeTheirs(surroundings) || theySeeOurs(surroundings);
}

/** The neighbour has our label key only where the two would not be pruning each other's objects already. */
export function theirLabelKey(plan) {
  const { surroundings } = plan;
  const { neighbour, theirKey } = surroundings;
  const weReadTheirs = weSeeTheirs(surroundings) && neighbour !== 'annotation';
  const theyReadOurs = theySeeOurs(surroundings) && neighbour === 'label';
  const wouldFight = namesakeIn(plan) && (weReadTheirs || theyReadOurs);
  return theirKey === 'ours' && !wouldFight ? plan.settings.labelKey : 'example.com/their-instance';
}

/** Whether an id is that of something of the neighbour's. */
export function isTheirs(id) {
  const [kind, namespace, name] = id.split('/');
  return [THEIR_HOME, THEIR_NAMESPACE].includes(kind === 'Namespace' ? name : namespace);
}

/** Whether an id is that of an object that has our marks and lies outside our scope. */
export const isLookAlike = (id) => id.split('/')[2].startsWith('look-alike-');

export const isForeign = (id) => isTheirs(id) || isLookAlike(id);
