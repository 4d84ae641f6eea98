import { keyOf, kindName, nameOf } from '../../common/kube-object.ts';
import type { Finding } from '../../common/result.ts';
import { listSome } from '../../common/text.ts';
import { groupBy } from '../../common/values.ts';
import { finding } from '../../findings/catalogue.ts';
import { settingsOwner } from '../../installation/apps.ts';
import type { Migration } from '../../installation/inventory/inventory.ts';
import { trackedItems, type LiveObject } from '../../installation/inventory/items.ts';
import { reachOf } from '../../installation/inventory/objects.ts';
import { hashesSettings, readOwnWorkloads, workloadName } from '../../installation/rollout.ts';
import type { Checkpoint } from '../../state/checkpoint.ts';
import { readLastRun } from '../../state/reconcile.ts';
import type { RunRecord } from '../../state/record.ts';
import { mayOwn, readFamilies } from './families.ts';
import { changeOf, changesIn, describeChange, sortOfChange, traceOf, type Change, type Family } from './fingerprint.ts';
import { isForeseen, reactionsOf, reacts, settleMsOf, verdictsOn } from './verdicts.ts';

/** By `keyOf`: what each custom object owned before this invocation's first write. It never leaves memory. */
const noted = new WeakMap<RunRecord, Map<string, Family>>();

/** Notes what the custom objects own, so that `verify` can tell what has changed. */
export async function noteFamilies(migration: Migration): Promise<void> {
  const { installation, record, inventory } = migration;
  if (noted.has(record)) return;
  const families = new Map<string, Family>();
  noted.set(record, families);
  const owners = trackedItems(inventory).filter(
    (item) => mayOwn(migration, item) && reachOf(installation, item.ref.cluster).api,
  );
  for (const [{ ref }, reading] of await readFamilies(migration, owners, 'workloads')) {
    if (reading.is === 'known' && reading.value?.owned.length) families.set(keyOf(ref), reading.value);
  }
  if (families.size === 0) return;
  const baseline = (reactionsOf(record).baseline ??= {});
  for (const [key, family] of families) baseline[key] ??= traceOf(family);
  await installation.session.save(record);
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

/** Reports what has changed among the things that the tracked objects own. `quietSince` is after the last write. */
export async function reportSideEffects(migration: Migration, quietSince: number): Promise<void> {
  const { installation, record, inventory } = migration;
  const { session } = installation;
  const { clock } = session.ports;
  const run = runToCompareWith(migration);
  if (!run) return;
  const [baseline, inMemory] = [run.reactions?.baseline ?? {}, noted.get(record)];
  const owners = trackedItems(inventory).filter(({ ref }) => Object.hasOwn(baseline, keyOf(ref)));
  if (inMemory?.size) await clock.sleep(Math.max(0, quietSince + settleMsOf(record) - clock.now()), session.signal);

  const families = await readFamilies(migration, owners, 'workloads');
  const effects: Effect[] = [];
  const unread = new Map<string, string[]>();
  for (const item of owners) {
    const [reading, key] = [families.get(item), keyOf(item.ref)];
    const first = baseline[key];
    if (reading?.is === 'known' && reading.value && first) {
      const before = inMemory?.get(key);
      const recent = before ? effectsOn(migration, item, before, reading.value, true) : [];
      const older = effectsOn(migration, item, first, before ?? reading.value, false);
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
  record.report('side-effects', [
    ...standing,
    ...findingsOf(record, effects),
    ...[...unread].map(([because, names]) =>
      finding(
        'changed-meanwhile',
        `Whether anything has changed under ${listSome(names)} is not known, as ${because}.`,
      ),
    ),
    ...(await rollouts(migration, run)),
  ]);
}

/** The `verify` command has no run of its own, and looks back to the last one that was saved on this machine. */
function runToCompareWith({ installation, record }: Migration): Checkpoint | undefined {
  const { session, controlPlane } = installation;
  if (session.options.intent !== 'verify') return record.checkpoint;
  const last = readLastRun(session.openStore(controlPlane.identity), controlPlane.identity);
  if (last.is === 'known') return last.value;
  record.report('side-effects', [
    finding('changed-meanwhile', `What has changed since the last run is not known. ${last.because}`),
  ]);
  return undefined;
}

function effectsOn(migration: Migration, item: LiveObject, before: Family, after: Family, recent: boolean): Effect[] {
  const verdicts = Object.values(verdictsOn(migration.record, item.ref));
  const edit = changeOf(before.owner, after.owner);
  const causeOf = (change: Change): Effect['cause'] => {
    if (change.unsure) return 'unsure';
    if (isForeseen(migration, item) || verdicts.some(reacts)) return 'reacts';
    if (before.owner.uid !== after.owner.uid || (edit && !edit.unsure)) return 'edited';
    if (verdicts.some(({ noise }) => noise?.includes(sortOfChange(change)))) return 'routine';
    return recent ? 'none' : 'later';
  };
  return changesIn(before, after).map((change) => ({ item, change, cause: causeOf(change) }));
}

/** One finding for each kind of owner and each cause. */
function findingsOf(record: RunRecord, effects: Effect[]): Finding[] {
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
async function rollouts({ installation, inventory }: Migration, { startedAt }: Checkpoint): Promise<Finding[]> {
  const since = Date.parse(startedAt) + installation.clockSkewMs;
  const rolled = trackedItems(inventory).filter(({ ref }) => inventory.owners.rolledAt(ref) > since);
  const owner = settingsOwner(installation, inventory.apps)?.app;
  const isOwn = ({ app, ref }: LiveObject): boolean =>
    app?.name === owner?.name && ref.namespace === installation.controlPlane.namespace;
  const workloads = rolled.some(isOwn) ? await readOwnWorkloads(installation.controlPlane) : undefined;
  const hashing = workloads?.is === 'known' ? workloads.value.filter(hashesSettings).map(workloadName) : [];
  const isArgoCd = (item: LiveObject): boolean => isOwn(item) && hashing.includes(`${item.ref.kind}/${item.ref.name}`);
  const report = (items: LiveObject[], why: string): Finding[] => {
    const related = items.map(({ ref }) => ref);
    const message = `${listSome(related.map(nameOf))} rolled out new pods after the run began at ${startedAt}, ${why}.`;
    return related.length > 0 ? [finding('changed-meanwhile', message, { object: related[0], related })] : [];
  };
  return [
    ...report(rolled.filter(isArgoCd), "as Argo CD's chart has them do when the setting is committed"),
    ...report(
      rolled.filter((item) => !isArgoCd(item)),
      'most likely for a deploy',
    ),
  ];
}
