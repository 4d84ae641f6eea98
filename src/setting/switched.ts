import { RetrackError } from '../common/errors.ts';
import type { Reading } from '../common/reading.ts';
import { readApplication, toApp } from '../installation/apps.ts';
import { refreshSettings, type Rendered, type Run } from '../installation/installation.ts';
import { refreshApps } from '../installation/refresh.ts';
import { awaitRepoServer } from '../installation/repo-server.ts';
import type { Migration } from '../inventory/inventory.ts';
import type { Metadata } from '../kube/object.ts';
import { readOrRefillManifests } from '../marks/manifest-cache.ts';
import { markedMetadata, type App } from '../tracking/app.ts';
import { INSTALLATION_ID, TRACKING_ID, truncateLabel } from '../tracking/id.ts';
import { renderFailureOf } from '../tracking/render-failure.ts';
import { needsFlip } from '../tracking/settings.ts';

/** The flip renders every app at once, so a render that worked before may fail for a moment. */
export const RENDER_TRIES = 3;

export interface Switched {
  app: App;
  rendered: Reading<Rendered>;
  /** Its manifests carry the marks of the new method, which proves that the controller has seen the flip. */
  proves: boolean;
}

/**
 * An app that was just refreshed, as the controller has compared it under the new method, or why it has not. The controller watches argocd-cm
 * and Applications separately, so a refresh can still use the old method, and an app may need another.
 */
export async function awaitComparedUnderNewMethod(
  migration: Migration,
  listed: App,
): Promise<Switched | 'deleted' | 'unrendered' | 'unswitched'> {
  const { installation, inventory } = migration;
  const { session, controlPlane } = installation;
  let app = listed;
  let looks = 0;
  let failures = 0;
  const result = await session.poll(async () => {
    if (looks++ > 0) {
      await requireStillFlipped(migration);
      if ((await refreshApps(controlPlane, [app])).length > 0) return undefined;
    }
    const application = await readApplication(controlPlane, app);
    if (!application) return 'deleted' as const;
    app = toApp(controlPlane, application);
    if (!app.compared && renderFailureOf(application) === 'repo-server') {
      await awaitRepoServer(installation, [app], inventory.apps);
    }
    if (!app.compared) return ++failures < RENDER_TRIES ? undefined : ('unrendered' as const);
    const rendered = await readOrRefillManifests(migration, app);
    if (rendered.is !== 'known') return { app, rendered, proves: false };
    const marks = markedMetadata(app, [...rendered.value.values()]);
    return showsGoal(migration, app, marks, looks) ? { app, rendered, proves: marks.length > 0 } : undefined;
  });
  return result ?? 'unswitched';
}

async function requireStillFlipped({ installation, record }: Run): Promise<void> {
  if (!needsFlip(await refreshSettings(installation), record.checkpoint.goal)) return;
  throw new RetrackError(
    'argocd-cm was changed back during the review.',
    'Find what owns it, make the change there, then resume.',
  );
}

/** Whether nothing in these manifests contradicts the goal. With no manifests, that proves nothing. */
function showsGoal({ installation, record }: Run, app: App, marks: Metadata[], looks: number): boolean {
  const { goal, origin } = record.checkpoint;
  const labelled = marks.every(
    ({ labels }) => labels?.[installation.settings.labelKey] === truncateLabel(app.instance),
  );
  // A manifest may declare an id of its own, so after a second refresh the label alone is proof of label tracking.
  if (goal.method === 'label') {
    return labelled && (looks > 1 || marks.every(({ annotations }) => !annotations?.[TRACKING_ID]));
  }
  const identified = marks.every(
    ({ annotations = {} }) =>
      annotations[TRACKING_ID] !== undefined &&
      (!goal.installationId || annotations[INSTALLATION_ID] === goal.installationId),
  );
  if (goal.method === 'annotation+label') return identified && labelled;
  // Coming from annotation+label, only a missing label proves the switch, and Git may declare it. A second look must do.
  return identified && (origin.method !== 'annotation+label' || !labelled || looks > 1);
}
