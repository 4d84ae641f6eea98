import { notificationFindings } from '../apps/sync/route.ts';
import { pluralise } from '../common/text.ts';
import type { Migration } from '../installation/inventory/inventory.ts';
import { trackedItems } from '../installation/inventory/items.ts';
import { listProjects } from '../installation/projects.ts';
import { unmarked } from '../marks/marks.ts';
import { stageWords } from '../state/options/suggestion.ts';
import { IGNORE_KEY } from '../tracking/ignore-rule.ts';
import { describeRung, movesLeft } from '../tracking/ladder.ts';
import { INSTALLATION_ID_KEY, needsFlip } from '../tracking/settings.ts';

const NEVER =
  "Everyone can deploy throughout. It will not deploy a commit, revert drift, run a hook, prune anything, or edit an app's spec.";

/** What the gate tells the operator of the writes to come, in their order. */
export async function gateBriefing(migration: Migration): Promise<string[]> {
  const { installation, record, inventory } = migration;
  if (record.checkpoint.stage === 'finished' && record.progress.due(inventory.apps).length === 0) {
    const traces = tracesToRemove(migration);
    return [`${traces ? `It will remove ${traces}.` : 'Every app is finished.'} It will deploy nothing.`];
  }

  const clusters = inventory.clusters.map(({ name, context }) =>
    context === undefined ? name : `${name} (context ${context})`,
  );
  const notifications = record.isRollback
    ? []
    : notificationFindings(migration, await listProjects(installation.controlPlane));
  return [
    `Clusters: ${clusters.join(', ')}`,
    'It will write, in this order:',
    ...writes(migration).map((line) => `  - ${line}`),
    ...stageBriefing(migration),
    ...notifications.map(({ message }) => message),
    NEVER,
  ];
}

function writes(migration: Migration): string[] {
  const { installation, record, inventory } = migration;
  const { goal, labelKept } = record.checkpoint;
  const { settings, owner } = installation;
  const lacking = unmarked(migration).length;
  const mayProbe = needsFlip(settings, goal) && !labelKept && inventory.apps.some(({ automated }) => automated);

  const where = owner ? 'not argocd-cm itself, but it will wait for a commit that sets' : 'argocd-cm:';
  const moves = movesLeft(settings, goal).map((move) => {
    const id = goal.installationId !== undefined && INSTALLATION_ID_KEY in move.data;
    return { move, line: `${where} ${describeRung(move)}${id ? `, and installationID ${goal.installationId}` : ''}` };
  });
  const last = Object.keys(moves.at(-1)?.move.data ?? {}).join() === IGNORE_KEY ? moves.pop() : undefined;
  return [
    ...(mayProbe ? ['a temporary copy of each auto-sync app that may render at random, which is never synced'] : []),
    ...(lacking > 0
      ? [`${record.isRollback || labelKept ? settings.labelKey : 'the tracking id'} on ${pluralise(lacking, 'object')}`]
      : []),
    ...moves.map(({ line }) => line),
    ...finishing(migration),
    ...(last ? [`${last.line}, with the ignore rule taken out`] : []),
  ];
}

function finishing({ installation, record, inventory }: Migration): string[] {
  const { goal, choices, labelKept } = record.checkpoint;
  if (record.isRollback) return [`the tracking id removed from ${pluralise(trackedItems(inventory).length, 'object')}`];
  if (labelKept) return [];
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
  return [
    `It syncs and relabels only the apps of ${stage}, and leaves ${pluralise(others.length, 'app')} for later. The ignore rule stays in until the last stage.`,
  ];
}

/** What earlier runs have left behind, in words. It is empty if there is nothing. */
export function tracesToRemove({ record, inventory }: Migration): string {
  const [apps, probes] = [inventory.apps.filter(({ leftover }) => leftover).length, record.under('probes').length];
  return [
    apps > 0 && `the record of a partial sync from the status of ${pluralise(apps, 'app')}`,
    probes > 0 && 'the probes that a killed run has left',
  ]
    .filter(Boolean)
    .join(', and ');
}
