import { pluralise } from '../common/text.ts';
import { freezeBriefing } from '../freeze/estimate.ts';
import { HOLD_SORTS } from '../holds/sorts.ts';
import { listProjects } from '../installation/projects.ts';
import type { Migration } from '../inventory/inventory.ts';
import { trackedItems } from '../inventory/items.ts';
import { unmarked } from '../marks/marks.ts';
import { stageWords } from '../options/suggestion.ts';
import { isBetweenFlipAndThaw } from '../state/phases.ts';
import { notificationFindings } from '../sync/route.ts';
import { METHOD_KEY, needsFlip } from '../tracking/settings.ts';

const NEVER = "It will not deploy a commit, revert drift, run a hook, prune or delete anything, or edit an app's spec.";

/** What the gate tells the operator of the writes to come, in their order. */
export async function gateBriefing(migration: Migration): Promise<string[]> {
  const { installation, record, inventory } = migration;
  if (record.checkpoint.stage === 'finished' && record.progress.due(inventory.apps).length === 0) {
    const traces = tracesToRemove(migration);
    return [`${traces ? `It will remove ${traces}.` : 'Every app is finished.'} It will freeze and deploy nothing.`];
  }
  const clusters = inventory.clusters.map(({ name, context }) =>
    context === undefined ? name : `${name} (context ${context})`,
  );
  const freezes = record.estimate !== undefined;
  const unfrozen = isBetweenFlipAndThaw(record.checkpoint)
    ? 'It will review the flip and lift the freeze, and then write:'
    : 'It will freeze nothing, and write:';
  const last = record.isRollback
    ? [`the tracking id removed from ${pluralise(trackedItems(inventory).length, 'object')}`]
    : finishing(migration);
  const notifications = record.isRollback
    ? []
    : notificationFindings(migration, await listProjects(installation.controlPlane));
  return [
    `Clusters: ${clusters.join(', ')}`,
    freezes ? 'It will write, in this order:' : unfrozen,
    ...[...(freezes || unmarked(migration).length > 0 ? switching(migration) : []), ...last].map(
      (line) => `  - ${line}`,
    ),
    ...stageBriefing(migration),
    ...notifications.map(({ message }) => message),
    NEVER,
    ...handoverBriefing(migration),
  ];
}

/** A migration that is past its flip is not put to the gate again, but what it has left to write is shown. */
export async function resumeBriefing(migration: Migration): Promise<string[]> {
  return migration.record.isRollback ? handoverBriefing(migration) : gateBriefing(migration);
}

/** The one deploy that a run lets happen, though it does not start it. */
function handoverBriefing({ record }: Migration): string[] {
  return record.holds
    .filter(({ reason }) => HOLD_SORTS[reason].liftedBy === 'resume')
    .map(({ app }) => `Once Git agrees, it lifts the hold on ${app}, whose auto-sync then deploys what was committed.`);
}

function switching(migration: Migration): string[] {
  const { installation, record } = migration;
  const { goal } = record.checkpoint;
  const { settings } = installation;
  const marks = pluralise(unmarked(migration).length, 'object');
  return [
    record.isRollback ? `${settings.labelKey} on ${marks}` : `the tracking id on ${marks}`,
    ...freezeBriefing(record),
    ...(needsFlip(settings, goal) ? [`${METHOD_KEY} in argocd-cm: ${settings.method} → ${goal.method}`] : []),
    ...(goal.installationId === settings.installationId ? [] : [`installationID in argocd-cm: ${goal.installationId}`]),
  ];
}

function finishing({ installation, record, inventory }: Migration): string[] {
  const { goal, choices } = record.checkpoint;
  const apps = record.progress.due(inventory.apps);
  const syncs = {
    all: [`a sync of up to ${pluralise(apps.length, 'app')}, each of one object that it cannot change`],
    canary: ['a sync of one canary app'],
    none: [],
  };
  return [
    ...syncs[choices.sync],
    ...(goal.method === 'annotation' ? [`${installation.settings.labelKey} removed, unless Git declares it`] : []),
  ];
}

function stageBriefing({ record, inventory }: Migration): string[] {
  const stage = stageWords(record.checkpoint.choices);
  if (!stage) return [];
  const others = record.progress.later(inventory.apps);
  return [`It syncs and relabels only the apps of ${stage}, and leaves ${pluralise(others.length, 'app')} for later.`];
}

/** What earlier runs have left behind, in words. It is empty if there is nothing. */
export function tracesToRemove({ record: { unreturned }, inventory }: Migration): string {
  const apps = inventory.apps.filter(({ leftover }) => leftover).length;
  return [
    apps > 0 && `the record of a partial sync from the status of ${pluralise(apps, 'app')}`,
    unreturned.length > 0 && `our name from the field managers of ${pluralise(unreturned.length, 'project')}`,
  ]
    .filter(Boolean)
    .join(', and ');
}
