import { isKind, nameOf, type ObjectRef } from '../common/kube-object.ts';
import { listSome } from '../common/text.ts';
import { picked } from '../common/values.ts';
import { about, accepting, type Finding } from '../findings/finding.ts';
import type { Facts, Inventory } from '../installation/inventory/inventory.ts';
import { itemsByApp, kubectlFor, trackedItems, type LiveObject } from '../installation/inventory/items.ts';
import { lacksLabel, missingMark } from '../installation/inventory/work.ts';
import { isInGit, type App } from '../tracking/app.ts';
import { evidenceFor } from '../tracking/classify.ts';
import type { Mark } from '../tracking/direction.ts';
import { fitsInLabel, INSTALLATION_ID, SHARED_KEY, TOOL, TRACKING_ID } from '../tracking/id.ts';
import { otherLabels } from '../tracking/marks.ts';
import { expectedId } from '../tracking/ownership.ts';
import { atLeast } from '../tracking/settings.ts';
import { finding } from './codes/index.ts';
import { isHydrated } from './label-changes.ts';
import { contestFinding } from './operators.ts';

/** The details of a finding about an object that need not be tracked, with the app that lists it. */
export const listed = ({ classifier }: Facts, object: ObjectRef) => ({
  app: classifier.claims(object)[0]?.app.name,
  object,
});

/** What the latest scan shows that is wrong with single objects and apps. */
export function objectFindings(facts: Facts): Finding[] {
  return [
    ...picked(facts.items, (item) => contestFinding(facts, item) ?? markFinding(facts, item)),
    ...picked(facts.items, (item) => sharingFinding(facts, item)),
    ...facts.apps.filter((app) => !app.compared).map(renderFailed),
  ];
}

export const LIFT_PAUSE = 'Lift its pause so that Argo CD compares it, which also lets auto-sync deploy it.';

export function renderFailed({ name, paused }: App): Finding {
  const found = finding('render-failed', `Argo CD cannot render or compare ${name}.`, { app: name });
  return { ...found, fix: (paused ? `${LIFT_PAUSE} ` : '') + found.fix.replace('APP', () => name) };
}

/** What `verify` says of the tracked objects that are not finished, by the mark that they should all have. */
export const UNFINISHED: Record<Mark, (facts: Facts, items: LiveObject[]) => Finding[]> = {
  id: ({ settings }, items) =>
    [...itemsByApp(items)].map(([app, own]) => {
      const risk =
        settings.method === 'label'
          ? 'would be unsafe to delete or prune after a flip'
          : 'is unsafe to delete or prune';
      const names = listSome(own.map(({ ref }) => nameOf(ref)));
      return finding('unmigrated', `${app} ${risk}: its id is missing from ${names}.`, { app });
    }),
  label: ({ labelKey }, items) =>
    items.map((item) => {
      const fault = lacksLabel(item, labelKey) ? 'lacks its label' : 'still has its id';
      return finding('rollback-unfinished', `${nameOf(item.ref)} ${fault}.`, about(item));
    }),
};

function markFinding(facts: Facts, item: LiveObject): Finding | undefined {
  const { state, app, doubt, ref } = item;
  if (state === 'migrated') return undefined;
  const said = `${nameOf(ref)}: ${evidenceFor(item, facts.labelKey, facts.goal)}.`;
  if (item.leftover) {
    return finding('leftover-id', said, {
      ...about(item),
      commands: [kubectlFor(facts, item, 'annotate', `${TRACKING_ID}-`)],
    });
  }
  if (state === 'stranger') return finding('stranger', said, about(item));
  if (state === 'orphan') return orphanFinding(facts, item, said);
  if (state === 'wrong-id') {
    const isStale = facts.settings.method === 'label' && item.idWriter === TOOL;
    const warning = isStale
      ? ' That id has gone stale, and after an upgrade to 3.x the app that it names could prune the object.'
      : '';
    if (item.tracked || !app) return finding('wrong-id', said + warning, about(item));
    const fix = `${item.idWriter === TOOL ? 'We wrote this id for another app, which may have been renamed' : 'An Argo CD wrote this id'}, so \`run\` leaves it. Unless another Argo CD deploys the object, give it to ${app.name}.`;
    return finding('wrong-id', said, { ...about(item), commands: [giveTo(facts, item, app)], fix });
  }
  if (state !== 'unmigrated' || !doubt?.settle || facts.accepts({ code: 'owner-unknown', object: ref })) {
    return undefined;
  }
  const fix = `${doubt.settle} \`run ${accepting('owner-unknown', ref)}\` leaves it as it is.`;
  return finding('owner-unknown', said, { ...about(item), fix });
}

function orphanFinding(facts: Facts, item: LiveObject, said: string): Finding {
  if (missingMark(facts, item)) {
    return finding('orphan', said, { ...about(item), fix: 'The run gives it back to its app.' });
  }
  const { app } = item;
  const danger = dangerOfDeleting(item);
  const commands = [...(danger ? [] : [kubectlFor(facts, item, 'delete')]), ...(app ? [giveTo(facts, item, app)] : [])];
  const accept = `\`run ${accepting('orphan', item.ref)}\``;
  const remove = `${app ? 'Delete it if nothing uses it' : 'Delete it if nothing uses it and no other Argo CD deploys it'}.`;
  const keep = `To keep it, add it to the Git of ${app?.name ?? 'an app'}.`;
  const last = app
    ? `Or give it back to ${app.name}, which may then prune it: by its annotation, or with ${accept}.`
    : `${accept} leaves it as it is.`;
  return finding('orphan', said, { ...about(item), commands, fix: `${danger ?? remove} ${keep} ${last}` });
}

/** The proof is about this object alone, and says nothing of what would go with it. */
function dangerOfDeleting({ ref, kept }: LiveObject): string | undefined {
  if (kept) return 'It is annotated never to be deleted.';
  if (isKind(ref, '', 'Namespace')) return 'Deleting it would delete everything in it.';
  const deploys = ['Application', 'ApplicationSet', 'AppProject'].some((kind) => isKind(ref, 'argoproj.io', kind));
  return deploys ? 'Deleting it could delete or stop what it deploys.' : undefined;
}

function giveTo(facts: Facts, item: LiveObject, app: App): string {
  const { installationId } = facts.goal;
  const ids = [
    `${TRACKING_ID}=${expectedId(item.ref, app)}`,
    ...(installationId ? [`${INSTALLATION_ID}=${installationId}`] : []),
  ];
  return kubectlFor(facts, item, 'annotate', '--overwrite', ...ids);
}

function sharingFinding(inventory: Inventory, item: LiveObject): Finding | undefined {
  const claims = item.tracked ? inventory.classifier.claims(item.ref) : [];
  const rivals = claims
    .filter(({ app, resource }) => app !== item.app && isInGit(app, resource))
    .map(({ app }) => app.name);
  if (rivals.length === 0) return undefined;
  const owner = item.app?.name;
  const message = `${nameOf(item.ref)} belongs to ${owner}, and is in Git for ${listSome(rivals)}.`;
  const fix = item.inGit
    ? `Remove it from the Git of ${listSome(rivals)}. Do not remove it from ${owner}, which would prune it.`
    : `Sync ${rivals[0]}, which then takes it over. Until then ${owner} may prune it.`;
  return finding('shared-object', message, { ...about(item), fix });
}

export const stampsLeft = (): Finding =>
  finding('stamps-left', 'Objects carry tracking ids of ours, while Argo CD still tracks by label.');

/** What label tracking gets wrong today. */
export function cures({ settings, items, apps }: Facts): Finding[] {
  if (settings.method !== 'label') return [];
  return [
    ...items
      .filter((item) => !item.tracked && !item.leftover && item.resource?.requiresPruning)
      .map((item) => finding('cured', `Today ${item.app?.name} would prune ${nameOf(item.ref)}.`, about(item))),
    ...apps
      .filter((app) => !fitsInLabel(app.instance))
      .map(({ name }) => finding('cured', `${name} can deploy once it is tracked by annotation.`, { app: name })),
  ];
}

/**
 * The objects that a sync without the tracking label would leave with no label. `stamp` prevents most such wipes, and those
 * are left out unless `withDefused`.
 */
export function wipeFindings(facts: Facts, withDefused: boolean): Finding[] {
  const armed = facts.goal.method === 'annotation' ? trackedItems(facts).filter(({ wipePending }) => wipePending) : [];
  return armed.flatMap((item) => {
    const [others, doubt] = [otherLabels(item, facts.labelKey), whyNotDefused(facts, item)];
    // A Namespace is the likeliest object to be given a label later, which `labels: null` would wipe at every sync.
    const isExposed = others.length > 0 || (item.app?.compared === false && isKind(item.ref, '', 'Namespace'));
    if (!isExposed || !(doubt || withDefused)) return [];
    const loss = `${nameOf(item.ref)} ${doubt ? 'may' : 'would'} lose ${listSome(others) || 'any label that it is given'}`;
    return finding(
      doubt ? 'wipe-not-defused' : 'label-wipe',
      doubt ? `${loss}, because ${doubt}.` : `${loss}.`,
      about(item),
    );
  });
}

export const NULL_UNSEEN = 'which hides whether Git has `labels: null`';

function whyNotDefused(facts: Facts, item: LiveObject): string | undefined {
  if (item.lastAppliedLocked) return 'only Argo CD reaches it, and cannot be sent its last-applied annotation';
  if (item.app?.compared === false) return `its app does not render, ${NULL_UNSEEN}`;
  // From 3.2 the hydrator leaves the shared key out of its commits.
  const commitsLabel = isHydrated(facts, item) && !(facts.labelKey === SHARED_KEY && atLeast(facts.version, 3, 2));
  return commitsLabel
    ? 'a source hydrator has committed the tracking label, and will leave it out of a later commit'
    : undefined;
}
