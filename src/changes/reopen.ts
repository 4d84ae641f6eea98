import { renderFailures } from '../installation/comparison.ts';
import type { Migration } from '../inventory/inventory.ts';
import { originOf } from '../state/reconcile.ts';
import { isPastThaw } from '../state/stages.ts';
import { autoSyncWork } from '../tracking/holds.ts';
import { needsFlip } from '../tracking/settings.ts';
import { unmarked } from './marks.ts';

/**
 * Takes a run back to where the scan shows work. Past the thaw, it goes through the gate again for an object that has
 * lost its mark or an orphan that is now accepted, and back to the thaw for an app that can at last be compared.
 */
export async function reopen(migration: Migration): Promise<void> {
  const { installation, record } = migration;
  const { checkpoint } = record;
  if (isPastThaw(checkpoint) && unmarked(migration).length > 0) {
    record.advance('work-found');
    checkpoint.origin = originOf(installation.settings);
  }
  const names = await comparable(migration);
  if (names.length === 0 || needsFlip(installation.settings, checkpoint.goal) || checkpoint.stage === 'flipped') return;
  if (checkpoint.stage === 'finished') record.advance('comparison-due');
  checkpoint.unreviewed = [...new Set([...(checkpoint.unreviewed ?? []), ...names])];
  if (checkpoint.scope || checkpoint.stage === 'before-flip') {
    checkpoint.scope = [...new Set([...(checkpoint.scope ?? []), ...names])];
  }
  for (const name of names) record.finishedApps.delete(name);
}

/** The apps that Argo CD did not compare after the flip, or that are held in doubt, where that can now be settled. */
async function comparable({ installation, record, inventory }: Migration): Promise<string[]> {
  const unreviewed = new Set(record.checkpoint.unreviewed);
  const inDoubt = new Set(record.holds.filter(({ reason }) => reason === 'doubt').map(({ app }) => app));
  const apps = inventory.apps.filter(
    (app) => !app.paused && (unreviewed.has(app.name) || (inDoubt.has(app.name) && autoSyncWork(app).length === 0)),
  );
  const failures = await renderFailures(installation.controlPlane, apps);
  return apps.filter((app) => app.compared || failures.get(app.name) === 'repo-server').map(({ name }) => name);
}
