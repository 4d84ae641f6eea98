import { keyOf, kindName, nameOf } from '../../common/kube-object.ts';
import { listSome } from '../../common/text.ts';
import { groupBy } from '../../common/values.ts';
import type { Finding } from '../../findings/finding.ts';
import { settingsOwner } from '../../installation/apps.ts';
import { byServerClock } from '../../installation/installation.ts';
import type { Stock } from '../../installation/inventory/inventory.ts';
import { trackedItems, type LiveObject } from '../../installation/inventory/items.ts';
import { reachOf } from '../../installation/inventory/objects.ts';
import { mayOwn } from '../../installation/inventory/owners.ts';
import { restartedBySettings } from '../../installation/workloads.ts';
import type { Checkpoint } from '../../state/checkpoint.ts';
import { finding } from '../codes.ts';
import { readFamilies } from './families.ts';
import { changeOf, changesIn, describeChange, sortOfChange, traceOf, type Change, type Family } from './fingerprint.ts';
import { isForeseen, reacts, type Marking, type MarksRecord } from './verdicts.ts';

/** Notes what the custom objects own, so that `verify` can tell what has changed. */
export async function noteFamilies(marking: Marking): Promise<Map<string, Family>> {
  const { installation, record, inventory } = marking;
  const families = new Map<string, Family>();
  const owners = trackedItems(inventory).filter(
    (item) => mayOwn(inventory, item, true) && reachOf(installation, item.ref.cluster).api,
  );
  for (const [{ ref }, reading] of await readFamilies(marking, owners, 'workloads')) {
    if (reading.is === 'known' && reading.value?.owned.length) families.set(keyOf(ref), reading.value);
  }
  if (families.size === 0) return families;
  record.reactions.noteBaseline(Object.fromEntries([...families].map(([key, family]) => [key, traceOf(family)])));
  await record.save();
  return families;
}

const CAUSES = {
  none: 'and nothing but our write is known to explain it',
  accepted: 'which has been accepted',
  reacts: 'as their operator is known to do',
  edited: 'and their owners have been edited too',
  routine: 'which also happens with no write of ours',
  unsure: 'which may be no more than copied metadata',
  later: 'for a reason that is not known',
};

interface Effect {
  item: LiveObject;
  change: Change;
  cause: keyof typeof CAUSES;
}

/** What has changed among the things that the tracked objects own, since `run` began and since they were read `inMemory`. */
export async function sideEffectFindings(
  marking: Marking,
  run: Checkpoint,
  inMemory?: Map<string, Family>,
): Promise<Finding[]> {
  const { record, inventory } = marking;
  const baseline = run.reactions?.baseline ?? {};
  const owners = trackedItems(inventory).filter(({ ref }) => Object.hasOwn(baseline, keyOf(ref)));
  const families = await readFamilies(marking, owners, 'workloads');
  const effects: Effect[] = [];
  const unread = new Map<string, string[]>();
  for (const item of owners) {
    const [reading, key] = [families.get(item), keyOf(item.ref)];
    const first = baseline[key];
    if (reading?.is === 'known' && reading.value && first) {
      const before = inMemory?.get(key);
      const recent = before ? effectsOn(marking, item, before, reading.value, true) : [];
      const older = effectsOn(marking, item, first, before ?? reading.value, false);
      effects.push(...recent, ...older.filter(({ change }) => !recent.some((one) => one.change.name === change.name)));
    } else if (reading && reading.is !== 'known') {
      unread.set(reading.because, (unread.get(reading.because) ?? []).concat(nameOf(item.ref)));
    }
  }
  // A later invocation cannot compare contents, so what an earlier one saw stands until it is accepted.
  const standing = record.under('side-effects').flatMap((found) => {
    if (found.code !== 'side-effect') return [];
    return record.accepts(found) ? finding('changed-meanwhile', found.message, { object: found.object }) : found;
  });
  const unknowns = [...unread].map(([because, names]) =>
    finding('changed-meanwhile', `Whether anything has changed under ${listSome(names)} is not known, as ${because}.`),
  );
  return [...standing, ...effectFindings(record, effects), ...unknowns, ...(await rollouts(marking, run))];
}

function effectsOn(marking: Marking, item: LiveObject, before: Family, after: Family, recent: boolean): Effect[] {
  const verdicts = Object.values(marking.record.reactions.verdictsOn(item.ref));
  const edit = changeOf(before.owner, after.owner);
  const causeOf = (change: Change): Effect['cause'] => {
    if (change.unsure) return 'unsure';
    if (isForeseen(marking, item) || verdicts.some(reacts)) return 'reacts';
    if (before.owner.uid !== after.owner.uid || (edit && !edit.unsure)) return 'edited';
    if (verdicts.some(({ noise }) => noise?.includes(sortOfChange(change)))) return 'routine';
    return recent ? 'none' : 'later';
  };
  return changesIn(before, after).map((change) => ({ item, change, cause: causeOf(change) }));
}

/** One finding for each kind of owner and each cause. */
function effectFindings(record: MarksRecord, effects: Effect[]): Finding[] {
  for (const effect of effects) {
    const { ref, app } = effect.item;
    if (effect.cause === 'none' && record.accepts({ code: 'side-effect', object: ref, app: app?.name })) {
      effect.cause = 'accepted';
    }
  }
  const groups = groupBy(effects, ({ item, cause }) => `${kindName(item.ref)} ${cause}`);
  return [...groups.values()].map((group) => {
    const { item, cause } = group[0] as Effect;
    const owners = [...new Set(group.map((effect) => effect.item.ref))];
    const changes = listSome(group.map(({ change }) => describeChange(change)));
    const message = `Under ${listSome(owners.map(nameOf))}, ${changes}, ${CAUSES[cause]}.`;
    return finding(cause === 'none' ? 'side-effect' : 'changed-meanwhile', message, {
      object: item.ref,
      related: owners,
    });
  });
}

/** The tracked workloads that have got a new pod template. Our own writes and syncs are known not to give them one. */
async function rollouts({ installation, inventory }: Stock, { startedAt }: Checkpoint): Promise<Finding[]> {
  const since = byServerClock(installation, startedAt);
  const rolled = trackedItems(inventory).filter(({ ref }) => inventory.owners.rolledAt(ref) > since);
  const owner = settingsOwner(installation, installation.settings, inventory.apps)?.app;
  const isOwn = ({ app, ref }: LiveObject): boolean =>
    app?.name === owner?.name && ref.namespace === installation.namespace;
  const workloads = rolled.some(isOwn) ? await restartedBySettings(installation) : undefined;
  const hashing = workloads?.is === 'known' ? workloads.value : [];
  const causeOf = (item: LiveObject): string =>
    isOwn(item) && hashing.includes(`${item.ref.kind}/${item.ref.name}`)
      ? "as Argo CD's chart has them do when the setting is committed"
      : 'most likely for a deploy';
  return [...groupBy(rolled, causeOf)].map(([why, items]) => {
    const related = items.map(({ ref }) => ref);
    const message = `${listSome(related.map(nameOf))} rolled out new pods after the run began at ${startedAt}, ${why}.`;
    return finding('changed-meanwhile', message, { object: related[0], related });
  });
}
