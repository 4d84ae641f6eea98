import { DEFAULT_LABEL_KEY, LABEL_KEY } from '../../lab/installation.ts';
import { dice } from '../dice.ts';

/**
 * How an installation came to track by annotation: by an upgrade from 2.x with the method unset, from its first day, or
 * by a `run`.
 */
export const HISTORIES = ['upgraded', 'always', 'migrated'];

/** The first value of each is the plain one. */
const APP = {
  /** What chooses its objects by a label. A subscription and a script choose its child Application. */
  reader: ['none', 'monitor', 'subscription', 'script', 'monitor-of-its-own'],
  /** The labels in its Git. `declared` has the tracking label, with the app's name. */
  labels: ['own', 'none', 'declared', 'null'],
  /** Whether Git has its Namespace, to which someone adds a label by hand. */
  namespace: ['outside', 'in-git'],
  /** What its team has done since the method changed. */
  since: ['synced', 'nothing', 'pruned', 'deleted'],
};

/** An installation has few apps, since one that is at risk would hide a wrong "sound" about any other. */
export function drawInstallation(seed, number, history = undefined) {
  const throws = dice(seed, 'verdicts', number);
  const isAllSynced = throws.below(2) === 0;
  const apps = Array.from({ length: 1 + throws.below(3) }, (_, at) => ({
    name: `app-${at}`,
    ...Object.fromEntries(Object.entries(APP).map(([name, values]) => [name, throws.lean(values)])),
    ...(isAllSynced && { since: 'synced' }),
  }));
  const labelKey = throws.pick([LABEL_KEY, DEFAULT_LABEL_KEY]);
  return { seed, number, history: history ?? throws.lean(HISTORIES), labelKey, apps };
}
