import { freezeBriefing } from '../src/checks/freeze-estimate.ts';
import { askAndTakeLease } from '../src/changes/consent.ts';
import { unmarked } from '../src/changes/marks.ts';
import { installationFindings } from '../src/checks/installation.ts';
import type { Finding } from '../src/common/result.ts';
import { pluralise } from '../src/common/text.ts';
import { isCuredByLabel } from '../src/findings/catalogue.ts';
import { listProjects } from '../src/installation/projects.ts';
import type { Inventory, Migration } from '../src/inventory/inventory.ts';
import { trackedItems } from '../src/inventory/items.ts';
import { METHOD_KEY, needsFlip } from '../src/tracking/settings.ts';
import type { GateQuestion } from './step.ts';

export const confirmPlan: GateQuestion<'stop' | 'keep-label' | 'no-freeze'> = {
  about: 'Stop for any blocker that is not accepted. Otherwise show the plan, ask, and take the Lease.',
  writes: [],
  outcomes: {
    stop: 'There is a blocker, or the answer is not yes.',
    'keep-label': 'Offered a way round the blockers, the operator chose annotation+label.',
    'no-freeze': 'Only the records of earlier syncs are to be removed.',
  },
  ifKilled: 'At most the Lease is left, which expires in a minute. Run the command again.',
  async ask(migration) {
    const { installation, record, inventory } = migration;
    // No blocker bears on the removal of records.
    const recordsOnly = record.checkpoint.stage === 'finished';
    const blockers = recordsOnly ? [] : record.blockers();
    if (blockers.length > 0) {
      if (!(await choosesToKeepLabel(migration, blockers))) return { outcome: 'stop' };
      record.checkpoint.goal.method = 'annotation+label';
      record.checkpoint.scope = undefined;
      inventory.declared.clear();
      inventory.declaredAt.clear();
      const projects = await listProjects(installation.controlPlane);
      record.report('installation', installationFindings(migration, inventory.apps, projects));
      return { outcome: 'keep-label' };
    }
    const question = { briefing: recordsOnly ? repairPlan(inventory) : plan(migration), findings: record.findings };
    const agreed = await askAndTakeLease(migration, record.isRollback ? 'Roll back?' : 'Migrate?', question);
    if (!agreed) return { outcome: 'stop' };
    return recordsOnly ? { outcome: 'no-freeze' } : {};
  },
};

async function choosesToKeepLabel({ installation, record }: Migration, blockers: Finding[]): Promise<boolean> {
  const curable = record.checkpoint.goal.method === 'annotation' && blockers.some(isCuredByLabel);
  // From annotation+label, keeping the label means staying put.
  if (!curable || installation.settings.method === 'annotation+label') return false;
  const answer = await installation.session.ui.ask({
    findings: blockers,
    optional: true,
    text: 'Removing the label would break these. What now?',
    choices: [
      { value: 'stop', label: 'Stop here' },
      { value: 'keep', label: 'Keep the label: migrate to annotation+label instead' },
    ],
    assumed: 'stop',
    cautious: 'stop',
  });
  return answer === 'keep';
}

function repairPlan(inventory: Inventory): string[] {
  const apps = pluralise(inventory.apps.filter(({ leftover }) => leftover).length, 'app');
  return [`It will remove the record of a partial sync from the status of ${apps}. It will freeze and deploy nothing.`];
}

function plan(migration: Migration): string[] {
  const { installation, record, inventory } = migration;
  const { goal, choices, scope } = record.checkpoint;
  const { settings } = installation;
  const marks = pluralise(unmarked(migration).length, 'object');
  const clusters = inventory.clusters.map(({ name, context }) =>
    context === undefined ? name : `${name} (context ${context})`,
  );
  const apps = pluralise(scope?.length ?? inventory.apps.length, 'app');
  const forwards = [
    choices.sync === 'all'
      ? `a sync of up to ${apps}, only of objects that it cannot change`
      : 'a sync of one canary app',
    ...(goal.method === 'annotation' ? [`${settings.labelKey} removed, unless Git declares it`] : []),
  ];
  const writes = [
    ...freezeBriefing(record),
    record.isRollback ? `${settings.labelKey} on ${marks}` : `the tracking id on ${marks}`,
    ...(needsFlip(settings, goal) ? [`${METHOD_KEY} in argocd-cm: ${settings.method} → ${goal.method}`] : []),
    ...(goal.installationId === settings.installationId ? [] : [`installationID in argocd-cm: ${goal.installationId}`]),
    ...(record.isRollback
      ? [`the tracking id removed from ${pluralise(trackedItems(inventory).length, 'object')}`]
      : forwards),
  ];
  return [
    `Clusters: ${clusters.join(', ')}`,
    'It will write:',
    ...writes.map((line) => `  - ${line}`),
    "It will not deploy a commit, revert drift, run a hook, prune or delete anything, or edit an app's spec.",
  ];
}
