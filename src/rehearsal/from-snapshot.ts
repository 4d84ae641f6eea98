import { inferDeclared } from '../audit/label-changes.ts';
import { isCrd, keyOf, refOf, type KubeObject } from '../common/kube-object.ts';
import { SelectorIndex } from '../installation/selectors/selector-index.ts';
import { controllerOf, isInGit, placesIn, resourceRef, showsGit, type App } from '../tracking/app.ts';
import { TRACKING_ID } from '../tracking/id.ts';
import { hasArgoLabel, isFromSpec, lastApplied, syncOptionsOf } from '../tracking/marks.ts';
import { describeApp, isManagedNamespace } from './model/compare-app.ts';
import { marksDiffer } from './model/diff.ts';
import { mark, unmark } from './model/render.ts';
import type { Snapshot } from './snapshot.ts';
import { World } from './world.ts';

/** A world that stands as the snapshot does, with Git's manifests worked out from what Argo CD rendered. */
export function worldOf(snapshot: Snapshot): World {
  const { format, version, manifests, unrendered, probed, ...rest } = snapshot;
  const world = new World({ ...rest, repositories: {}, observed: {} });
  const { labelKey, method } = world.settings;
  for (const application of world.applications()) {
    if (controllerOf(application) !== snapshot.namespace) continue;
    const described = describeApp(world, application);
    const { app, probe } = described;
    if (probe) continue;
    const inGit = app.resources.filter((resource) => isInGit(app, resource));
    const shown = Object.hasOwn(manifests, app.name) ? manifests[app.name] : undefined;
    const rendered =
      (shown && placed(shown, app)) ??
      inGit.flatMap((resource) => standIn(world.get(resourceRef(app.cluster, resource))));
    const madeUp = (manifest: KubeObject): boolean =>
      isManagedNamespace(app, refOf('', manifest)) && isFromSpec({ syncOptions: syncOptionsOf(manifest) });
    const labelOf = (manifest: KubeObject): string | undefined =>
      method === 'annotation' && shown ? manifest.metadata.labels?.[labelKey] : guessLabel(manifest, app, labelKey);
    const inSource = rendered.filter((manifest) => !madeUp(manifest));
    const sources = inSource.map((one) => unmark(withStrayNamespace(one, app, world), labelKey, labelOf(one)));
    world.state.repositories[app.name] = {
      manifests: app.compared ? sources : undefined,
      hooks: app.resources.filter(({ hook }) => hook).map((resource) => resourceRef(app.cluster, resource)),
      hidden: !shown,
      unrendered: unrendered?.includes(app.name),
    };
    const statuses = new Map(inGit.map((resource) => [keyOf(resourceRef(app.cluster, resource)), resource.status]));
    for (const source of sources) {
      const target = mark(source, app, world.settings);
      const ref = refOf(app.cluster, target);
      const live = world.get(ref);
      if (!live) continue;
      const outOfSync = statuses.get(keyOf(ref)) === 'OutOfSync';
      const explained = marksDiffer(target, live, described);
      // Where the marks alone would explain it, the rough diff has to tell whether the content differs too.
      if (!outOfSync || !explained) world.state.observed[keyOf(ref)] = outOfSync;
    }
  }
  return world;
}

/** The controller's manifests have their namespaces. Those that came straight from the repo server get them here. */
function placed(manifests: KubeObject[], app: App): KubeObject[] {
  if (showsGit(app)) return manifests;
  const placeOf = placesIn(app);
  return manifests.map((one) =>
    isCrd(refOf('', one)) ? one : { ...one, metadata: { ...one.metadata, namespace: placeOf(one).namespace } },
  );
}

/** For an app whose manifests the CLI may not show. */
function standIn(live: KubeObject | undefined): KubeObject[] {
  if (!live) return [];
  const { status, ...body } = live;
  const [applied, { name, namespace }] = [lastApplied(live), live.metadata];
  return [{ ...(applied ?? body), metadata: { ...applied?.metadata, name, namespace } }];
}

/** A CRD that Argo CD has marked has a namespace in Git, which its rendering no longer shows. */
function withStrayNamespace(manifest: KubeObject, app: App, { settings, version }: World): KubeObject {
  if (!isCrd(refOf('', manifest)) || version.major < 3) return manifest;
  const { labels, annotations } = manifest.metadata;
  const marked =
    settings.method === 'label' ? hasArgoLabel(labels, settings.labelKey, app.instance) : annotations?.[TRACKING_ID];
  return marked ? { ...manifest, metadata: { ...manifest.metadata, namespace: 'stray' } } : manifest;
}

/** Argo CD overwrites the label before anyone can see it, so what Git declares is inferred from the labels around it. */
function guessLabel(manifest: KubeObject, app: App, labelKey: string): string | undefined {
  const survey = new SelectorIndex(labelKey);
  survey.add(app.cluster, manifest);
  return inferDeclared(labelKey, app, manifest.metadata.labels, survey.nestedValue(refOf(app.cluster, manifest)));
}
