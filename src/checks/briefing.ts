import { unmarked } from '../changes/marks.ts';
import { pluralise } from '../common/text.ts';
import { listProjects } from '../installation/projects.ts';
import type { Migration } from '../inventory/inventory.ts';
import { trackedItems } from '../inventory/items.ts';
import { isChosen, stageWords, unfinishedApps } from '../state/stage-choice.ts';
import { METHOD_KEY, needsFlip } from '../tracking/settings.ts';
import { freezeBriefing } from './freeze-estimate.ts';
import { notificationFindings } from './notifications.ts';

const NEVER = "It will not deploy a commit, revert drift, run a hook, prune or delete anything, or edit an app's spec.";

/** What the gate tells the operator of the writes to come, in their order. */
export async function gateBriefing(migration: Migration): Promise<string[]> {
  const { installation, record, inventory } = migration;
  if (record.checkpoint.stage === 'finished') {
    const apps = pluralise(inventory.apps.filter(({ leftover }) => leftover).length, 'app');
    return [
      `It will remove the record of a partial sync from the status of ${apps}. It will freeze and deploy nothing.`,
    ];
  }
  const clusters = inventory.clusters.map(({ name, context }) =>
    context === undefined ? name : `${name} (context ${context})`,
  );
  const freezes = record.estimate !== undefined;
  const last = record.isRollback
    ? [`the tracking id removed from ${pluralise(trackedItems(inventory).length, 'object')}`]
    : finishing(migration);
  const notifications = record.isRollback
    ? []
    : notificationFindings(migration, await listProjects(installation.controlPlane));
  return [
    `Clusters: ${clusters.join(', ')}`,
    freezes ? 'It will write, in this order:' : 'It will freeze nothing, and write:',
    ...[...(freezes ? switching(migration) : []), ...last].map((line) => `  - ${line}`),
    ...stageBriefing(migration),
    ...notifications.map(({ message }) => message),
    NEVER,
    ...handoverBriefing(migration),
  ];
}

/** A migration that is past its thaw is not put to the gate again, but each stage has apps of its own. */
export async function resumeBriefing(migration: Migration): Promise<string[]> {
  const { record } = migration;
  if (record.checkpoint.stage !== 'thawed') return [];
  return record.isRollback ? handoverBriefing(migration) : gateBriefing(migration);
}

/** The one deploy that a run lets happen, though it does not start it. */
function handoverBriefing({ record }: Migration): string[] {
  return record.holds
    .filter(({ reason }) => reason === 'settings')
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
  const apps = unfinishedApps(record, inventory.apps).filter((app) => isChosen(record, app));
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
  const others = unfinishedApps(record, inventory.apps).filter((app) => !isChosen(record, app));
  return [`It syncs and relabels only the apps of ${stage}, and leaves ${pluralise(others.length, 'app')} for later.`];
}
