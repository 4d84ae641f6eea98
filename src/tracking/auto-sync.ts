import { z } from 'zod';
import { isKind, keyOf } from '../common/kube-object.ts';
import { resourceRef, type App } from './app.ts';
import type { Resource } from './application.ts';
import { fitsInLabel } from './id.ts';

/** How each app stood before the flip, to tell afterwards what the flip did. */
export const baselineSchema = z.record(
  z.string(),
  z.object({ revision: z.string(), spec: z.string(), compared: z.boolean(), outOfSync: z.array(z.string()) }),
);
export type Baseline = z.infer<typeof baselineSchema>;

export function takeBaseline(apps: App[]): Baseline {
  return Object.fromEntries(
    apps.map((app) => [
      app.name,
      { revision: app.revision, spec: app.specDigest, compared: app.compared, outOfSync: outOfSyncKeys(app) },
    ]),
  );
}

export function outOfSyncKeys(app: App): string[] {
  return app.resources
    .filter(({ status }) => status === 'OutOfSync')
    .map((resource) => keyOf(resourceRef(app.cluster, resource)));
}

export const isProject = ({ group = '', kind }: Resource): boolean =>
  isKind({ group, kind }, 'argoproj.io', 'AppProject');

/** What a sync that nobody asks for would change. Whether Argo CD counts the revision as attempted is not worked out. */
export function autoSyncWork({ automated, deleting, resources }: App): Resource[] {
  if (!automated || deleting) return [];
  return resources.filter(
    ({ status, hook, requiresPruning }) => status === 'OutOfSync' && !hook && (automated.prune || !requiresPruning),
  );
}

/** Whether auto-sync has yet to try the newest commit. Later tries do not count, since self-healing may never end. */
export function awaitsAutoSync(app: App): boolean {
  return !app.paused && !app.lastOperation?.atThisRevision && autoSyncWork(app).length > 0;
}

/** Whether an auto-sync app has a name too long for a label, so that its syncs fail under label tracking. */
export function isKeptBackByName(app: App): boolean {
  return app.automated !== undefined && !fitsInLabel(app.instance);
}

/** The resources that were Synced before the flip and are not now, with no commit or new spec to explain that. */
export function turnedOutOfSync(app: App, baseline: Baseline): Resource[] {
  const before = baseline[app.name];
  if (before?.spec !== app.specDigest || !before.compared) return [];
  if (before.revision !== app.revision && before.revision !== '' && !app.skipsCommits) return [];
  const already = new Set(before.outOfSync);
  const differing = app.resources.filter((one) => one.status === 'OutOfSync' && !one.hook && !isProject(one));
  return differing.filter((resource) => !already.has(keyOf(resourceRef(app.cluster, resource))));
}
