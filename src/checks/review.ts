import { idSample, mayNullLabels } from '../changes/sample.ts';
import type { Finding } from '../common/result.ts';
import { isWorkedOn } from '../installation/comparison.ts';
import type { Migration } from '../inventory/inventory.ts';
import { itemsByApp } from '../inventory/items.ts';
import type { App } from '../tracking/app.ts';
import { labelChanges } from './label-changes.ts';
import { reviewedSelectors, valueFindings } from './selectors.ts';
import { selectorsDependOn } from './unread-labels.ts';

/** The apps whose manifests decide whether the flip stays. The `needed` ones are no sample: no other app can stand in. */
export function appsToReview(migration: Migration): { sample: App[]; needed: App[] } {
  const { installation, record, inventory } = migration;
  const selected = itemsByApp(record.isRollback ? [] : selectorsDependOn(migration));
  const answers = (app: App): boolean =>
    isWorkedOn(installation.controlPlane, app) && !record.silentClusters.has(app.cluster);
  const needed = new Set([
    ...inventory.apps.filter((app) => selected.has(app.name) && answers(app)),
    ...mayNullLabels(migration),
  ]);
  return { sample: idSample(migration).filter((app) => !needed.has(app)), needed: [...needed] };
}

/** Repeats the selector audit with the labels that Argo CD has shown since the flip, and returns its findings. */
export function reviewSelectors(migration: Migration): Finding[] {
  const selectors = reviewedSelectors(migration, labelChanges(migration, false));
  migration.record.report('selectors', [...selectors, ...valueFindings(migration, labelChanges(migration, true))]);
  return selectors;
}
