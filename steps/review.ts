import { RetrackError } from '../src/errors.ts';
import { finding } from '../src/findings/catalogue.ts';
import { about } from '../src/findings/objects.ts';
import { labelChanges, selectorFindings, valueFindings } from '../src/findings/selectors.ts';
import type { Finding } from '../src/report/result.ts';
import { listApps, readApplication, refreshApps, toApp } from '../src/runbook/apps.ts';
import { noteDeclared, readRendered, type Rendered } from '../src/runbook/manifests.ts';
import { byApp, needsRelabel, relabel } from '../src/runbook/marking.ts';
import { editMarks } from '../src/runbook/objects.ts';
import type { Run } from '../src/runbook/run.ts';
import { itemsByApp, type LiveItem, trackedItems } from '../src/runbook/scan.ts';
import { clusterNamed, isReachable, refreshSettings } from '../src/runbook/site.ts';
import type { Step } from '../src/runbook/step.ts';
import { count } from '../src/runbook/ui.ts';
import { type App, resourceRef } from '../src/tracking/app.ts';
import { INSTALLATION_ID, namesObject, parseId, TRACKING_ID, truncateLabel } from '../src/tracking/id.ts';
import { isCrd, keyOf, nameOf, refOf } from '../src/tracking/object.ts';
import { needsFlip } from '../src/tracking/settings.ts';

export const review: Step = {
  about:
    "Refresh every app, check Argo CD's ids against ours, repeat the selector audit, and relabel what turned OutOfSync.",
  async perform(run) {
    const reachable = (app: App): boolean => isReachable(clusterNamed(run, app.cluster));
    await refreshApps(run, run.inventory.apps.filter(reachable), 'apps refreshed');
    const items = itemsByApp(trackedItems(run).filter((item) => item.inGit));
    const apps = (await listApps(run)).apps.filter((app) => reachable(app) && items.has(app.name));
    const found = new Map<App, Finding[]>();
    await run.each(
      apps,
      async (app) => found.set(app, await check(run, app, items.get(app.name) ?? [])),
      'apps checked',
    );
    run.report(
      'review',
      apps.flatMap((app) => found.get(app) ?? []),
    );
    if (run.isRollback) return { summary: `Argo CD tracks ${count(apps.length, 'app')} by label` };

    const changes = labelChanges(run, false);
    const selectors = selectorFindings(run, changes);
    run.report('selectors', [...selectors, ...valueFindings(run, changes)]);
    const blockers = run.blockers([...selectors, ...[...found.values()].flat()]).length;
    if (blockers > 0) return { summary: count(blockers, 'new blocker'), verdict: 'blocked' };

    const relabelled = await relabelOutOfSync(run);
    return { summary: `ids agree in ${count(apps.length, 'app')}, ${count(relabelled, 'object')} relabelled` };
  },
};

async function check(run: Run, listed: App, items: LiveItem[]): Promise<Finding[]> {
  const { app, rendered } = await renderedAfterFlip(run, listed);
  noteDeclared(run, app, items, rendered);
  if (!rendered) {
    return app.compared
      ? [finding('manifests-unreadable', `The manifests of ${app.name} cannot be read.`, { app: app.name })]
      : [];
  }
  const found: Finding[] = [];
  for (const item of run.isRollback ? [] : items.filter(({ state }) => state === 'migrated')) {
    const id = rendered.get(keyOf(item.ref))?.metadata.annotations?.[TRACKING_ID];
    if (id === undefined || id === item.id) continue;
    const theirs = parseId(id);
    if (theirs?.instance === app.instance && namesObject(theirs, item.ref)) {
      // A cluster-scoped object, whose id has a namespace that only its manifest shows.
      await editMarks(run, item, () => ({ labelKey: run.site.settings.labelKey, id }));
      item.id = id;
    } else
      found.push(about(item, 'id-mismatch', `Argo CD gives ${nameOf(item.ref)} the id ${id}; we wrote ${item.id}.`));
  }
  return found;
}

/** Nothing orders the controller's sight of argocd-cm before a refresh, so an app may need another. */
async function renderedAfterFlip(run: Run, listed: App): Promise<{ app: App; rendered?: Rendered }> {
  let app = listed;
  let looks = 0;
  const result = await run.waitFor(`switch ${app.name}`, async () => {
    if (looks++ > 0) {
      if (needsFlip(await refreshSettings(run), run.checkpoint.goal)) {
        throw new RetrackError(
          'argocd-cm was changed back during the review.',
          'Find what owns it, make the change there, then resume.',
        );
      }
      await refreshApps(run, [app]);
      const application = await readApplication(run, app);
      if (!application) return { app };
      app = toApp(run, application);
    }
    const rendered = await readRendered(run, app);
    return !rendered || showsGoal(run, app, rendered, looks) ? { app, rendered } : undefined;
  });
  if (result) return result;
  throw new RetrackError(
    `The controller still renders ${app.name} for the old tracking method.`,
    'Check that argocd-cm has the label app.kubernetes.io/part-of=argocd, or restart the controller. Then resume.',
  );
}

function showsGoal(run: Run, app: App, rendered: Rendered, looks: number): boolean {
  const { goal, origin } = run.checkpoint;
  const marks = [...rendered.values()]
    .filter((manifest) => !isCrd(refOf('', manifest)))
    .map(({ metadata }) => metadata);
  const labelled = marks.every(({ labels }) => labels?.[run.site.settings.labelKey] === truncateLabel(app.instance));
  // A manifest may declare an id of its own, so after a second refresh the label alone is proof of label tracking.
  if (goal.method === 'label')
    return labelled && (looks > 1 || marks.every(({ annotations }) => !annotations?.[TRACKING_ID]));
  const identified = marks.every(
    ({ annotations = {} }) =>
      annotations[TRACKING_ID] !== undefined &&
      (!goal.installationId || annotations[INSTALLATION_ID] === goal.installationId),
  );
  if (goal.method === 'annotation+label') return identified && labelled;
  // Coming from annotation+label, only a missing label proves the switch, and Git may declare it. A second look must do.
  return identified && (origin.method !== 'annotation+label' || !labelled || looks > 1);
}

async function relabelOutOfSync(run: Run): Promise<number> {
  const { apps } = await listApps(run);
  const outOfSync = new Set(
    apps.flatMap((app) =>
      app.resources
        .filter(({ status }) => status === 'OutOfSync')
        .map((resource) => keyOf(resourceRef(app.cluster, resource))),
    ),
  );
  const items = trackedItems(run).filter((item) => outOfSync.has(keyOf(item.ref)) && needsRelabel(run, item));
  await run.each(byApp(items), (item) => relabel(run, item), 'objects relabelled');
  const touched = itemsByApp(items);
  await refreshApps(
    run,
    apps.filter(({ name }) => touched.has(name)),
    'apps refreshed',
  );
  return items.length;
}
