import { isKind, nameOf } from '../common/kube-object.ts';
import type { Finding } from '../common/result.ts';
import { listSome } from '../common/text.ts';
import { finding } from '../findings/catalogue.ts';
import type { Run } from '../installation/installation.ts';
import { contestFinding } from '../installation/inventory/contested.ts';
import type { Inventory, Migration } from '../installation/inventory/inventory.ts';
import { itemsByApp, trackedItems, type LiveObject } from '../installation/inventory/items.ts';
import { accepting, kubectlFor, objectFinding } from '../installation/inventory/objects.ts';
import { isAdopted } from '../marks/marks.ts';
import { isInGit, type App } from '../tracking/app.ts';
import { evidenceFor } from '../tracking/classify.ts';
import { INSTALLATION_ID, TOOL, TRACKING_ID } from '../tracking/id.ts';
import { expectedId } from '../tracking/ownership.ts';

/** What the latest scan shows that is wrong with single objects and apps. */
export function objectFindings(migration: Migration): Finding[] {
  const { inventory } = migration;
  const unrendered = inventory.apps.filter((app) => !app.compared && !app.paused);
  return [
    ...inventory.items.flatMap((item) =>
      [
        contestFinding(migration, item) ?? markFinding(migration, item) ?? [],
        sharingFinding(inventory, item) ?? [],
      ].flat(),
    ),
    ...unrendered.map(({ name }) => {
      const found = finding('render-failed', `Argo CD cannot render or compare ${name}.`, { app: name });
      return { ...found, fix: found.fix.replace('APP', () => name) };
    }),
  ];
}

/** The apps with objects that a run would stamp. An object that it would leave has a finding and a fix of its own. */
export function unmigratedFindings({ installation, inventory }: Migration): Finding[] {
  const behind = trackedItems(inventory).filter(({ state }) => state !== 'migrated');
  const consequence =
    installation.settings.method === 'label'
      ? 'would be unsafe to delete or prune after a flip'
      : 'is unsafe to delete or prune';
  return [...itemsByApp(behind)].map(([app, items]) => {
    const names = listSome(items.map(({ ref }) => nameOf(ref)));
    return finding('unmigrated', `${app} ${consequence}: its id is missing from ${names}.`, { app });
  });
}

function markFinding(migration: Run, item: LiveObject): Finding | undefined {
  const { installation, record } = migration;
  const { controlPlane } = installation;
  const { state, app, doubt } = item;
  if (state === 'migrated') return undefined;
  const said = `${nameOf(item.ref)}: ${evidenceFor(item, installation.settings.labelKey, record.checkpoint.goal)}.`;
  if (item.leftover && !record.isRollback) {
    return objectFinding(item, 'leftover-id', said, [kubectlFor(controlPlane, item, 'annotate', `${TRACKING_ID}-`)]);
  }
  if (state === 'stranger') return objectFinding(item, 'stranger', said);
  if (state === 'orphan') return orphanFinding(migration, item, said);
  if (state === 'wrong-id' && !record.isRollback) {
    const isStale = installation.settings.method === 'label' && item.idWriter === TOOL;
    const warning = isStale
      ? ' That id has gone stale, and after an upgrade to 3.x the app that it names could prune the object.'
      : '';
    if (item.tracked || !app) return objectFinding(item, 'wrong-id', said + warning);
    const fix = `${item.idWriter === TOOL ? 'We wrote this id for another app, which may have been renamed' : 'An Argo CD wrote this id'}, so \`run\` leaves it. Unless another Argo CD deploys the object, give it to ${app.name}.`;
    return { ...objectFinding(item, 'wrong-id', said, [giveTo(migration, item, app)]), fix };
  }
  if (state === 'unmigrated' && doubt?.settle) {
    if (record.accepts({ code: 'owner-unknown', object: item.ref })) return undefined;
    const fix = `${doubt.settle} \`run ${accepting('owner-unknown', item)}\` leaves it as it is.`;
    return { ...objectFinding(item, 'owner-unknown', said), fix };
  }
  return undefined;
}

function orphanFinding(migration: Run, item: LiveObject, said: string): Finding {
  const { installation, record } = migration;
  const { controlPlane } = installation;
  if (isAdopted(record, item) && !record.isRollback) {
    return { ...objectFinding(item, 'orphan', said), fix: 'The run gives it back to its app.' };
  }
  const { app } = item;
  const danger = dangerOfDeleting(item);
  const commands = [
    ...(danger ? [] : [kubectlFor(controlPlane, item, 'delete')]),
    ...(app ? [giveTo(migration, item, app)] : []),
  ];
  const accept = `\`run ${accepting('orphan', item)}\``;
  const remove = `${app ? 'Delete it if nothing uses it' : 'Delete it if nothing uses it and no other Argo CD deploys it'}.`;
  const keep = `To keep it, add it to the Git of ${app?.name ?? 'an app'}.`;
  const last = app
    ? `Or give it back to ${app.name}, which may then prune it: by its annotation, or with ${accept}.`
    : `${accept} leaves it as it is.`;
  return { ...objectFinding(item, 'orphan', said, commands), fix: `${danger ?? remove} ${keep} ${last}` };
}

/** The proof is about this object alone, and says nothing of what would go with it. */
function dangerOfDeleting({ ref, kept }: LiveObject): string | undefined {
  if (kept) return 'It is annotated never to be deleted.';
  if (isKind(ref, '', 'Namespace')) return 'Deleting it would delete everything in it.';
  const deploys = ['Application', 'ApplicationSet', 'AppProject'].some((kind) => isKind(ref, 'argoproj.io', kind));
  return deploys ? 'Deleting it could delete or stop what it deploys.' : undefined;
}

function giveTo({ installation, record }: Run, item: LiveObject, app: App): string {
  const { controlPlane } = installation;
  const { installationId } = record.checkpoint.goal;
  const ofInstallation = installationId ? [`${INSTALLATION_ID}=${installationId}`] : [];
  return kubectlFor(
    controlPlane,
    item,
    'annotate',
    '--overwrite',
    `${TRACKING_ID}=${expectedId(item.ref, app)}`,
    ...ofInstallation,
  );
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
  return { ...objectFinding(item, 'shared-object', message), fix };
}

export const stampsLeft = (): Finding =>
  finding('stamps-left', 'Objects carry tracking ids of ours, while Argo CD still tracks by label.');
