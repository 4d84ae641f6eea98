import { Survey } from '../selectors/survey.ts';
import { type App, controllerOf, isInGit, resourceRef } from '../tracking/app.ts';
import { SHARED_KEY, truncateLabel } from '../tracking/id.ts';
import { lastApplied } from '../tracking/marks.ts';
import { keyOf, type KubeObject, refOf } from '../tracking/object.ts';
import { describeApp } from './model/compare-app.ts';
import { marksDiffer } from './model/diff.ts';
import { mark, unmark } from './model/render.ts';
import type { Snapshot } from './snapshot.ts';
import { World } from './world.ts';

/** A world that stands as the snapshot does, with Git's manifests worked out from what Argo CD rendered. */
export function worldOf(snapshot: Snapshot): World {
  const { format, version, manifests, ...rest } = snapshot;
  const world = new World({ ...rest, repositories: {}, observed: {} });
  const { labelKey, method } = world.settings;
  for (const application of world.applications()) {
    if (controllerOf(application) !== snapshot.namespace) continue;
    const described = describeApp(world, application);
    const { app } = described;
    const inGit = app.resources.filter((resource) => isInGit(app, resource));
    const shown = Object.hasOwn(manifests, app.name) ? manifests[app.name] : undefined;
    const rendered = shown ?? inGit.flatMap((resource) => standIn(world.get(resourceRef(app.cluster, resource))));
    const sources = rendered.map((manifest) =>
      unmark(
        manifest,
        labelKey,
        method === 'annotation' && shown ? manifest.metadata.labels?.[labelKey] : guessLabel(manifest, app, labelKey),
      ),
    );
    world.state.repositories[app.name] = {
      manifests: app.compared ? sources : undefined,
      hooks: app.resources.filter(({ hook }) => hook).map((resource) => resourceRef(app.cluster, resource)),
      hidden: !shown,
    };
    const statuses = new Map(inGit.map((resource) => [keyOf(resourceRef(app.cluster, resource)), resource.status]));
    for (const source of sources) {
      const ref = refOf(app.cluster, source);
      const live = world.get(ref);
      if (!live) continue;
      const outOfSync = statuses.get(keyOf(ref)) === 'OutOfSync';
      const explained = marksDiffer(mark(source, app, world.settings), live, described);
      // Where the marks alone would explain it, the rough diff has to tell whether the content differs too.
      if (!outOfSync || !explained) world.state.observed[keyOf(ref)] = outOfSync;
    }
  }
  return world;
}

/** For an app whose manifests the CLI may not show. */
function standIn(live: KubeObject | undefined): KubeObject[] {
  if (!live) return [];
  const { status, ...body } = live;
  return [
    {
      ...(lastApplied(live) ?? body),
      metadata: { ...lastApplied(live)?.metadata, name: live.metadata.name, namespace: live.metadata.namespace },
    },
  ];
}

const CHART_LABELS = ['app.kubernetes.io/name', 'app.kubernetes.io/managed-by', 'helm.sh/chart'];

/** Argo CD overwrites the label before anyone can see it, so what Git declares is inferred from the labels around it. */
function guessLabel(manifest: KubeObject, app: App, labelKey: string): string | undefined {
  const survey = new Survey(labelKey);
  survey.add(app.cluster, manifest);
  const nested = survey.nestedValue(refOf(app.cluster, manifest));
  if (labelKey !== SHARED_KEY) return nested === truncateLabel(app.instance) ? undefined : nested;
  const conventional = CHART_LABELS.some((key) => manifest.metadata.labels?.[key] !== undefined);
  return conventional ? (nested ?? app.helmRelease ?? app.shortName) : undefined;
}
