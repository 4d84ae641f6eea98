import { isCrd, isSecret, refOf, type KubeObject } from '../../common/kube-object.ts';
import type { App } from '../../tracking/app.ts';
import { buildId, INSTALLATION_ID, TRACKING_ID, truncateLabel } from '../../tracking/id.ts';
import type { Settings } from '../../tracking/settings.ts';
import type { Repository } from '../world.ts';

interface Rendering {
  app: App;
  repository: Repository;
  settings: Settings;
  probe?: string;
}

/** What the repo server returns: a manifest of Git's with Argo CD's marks. */
export function render(manifest: KubeObject, { app, repository, settings, probe }: Rendering): KubeObject {
  // A random value lasts as long as its entry in the manifest cache, whose key has all of these.
  const cacheKey = [settings.method, repository.revision, probe].filter(Boolean).join(' ');
  const varies = repository.random && isSecret(refOf('', manifest));
  return mark(varies ? { ...manifest, data: { password: btoa(`rendered for ${cacheKey}`) } } : manifest, app, settings);
}

export function mark(object: KubeObject, app: App, { method, labelKey, installationId }: Settings): KubeObject {
  const metadata = { ...object.metadata };
  if (isCrd(refOf('', object))) {
    // Argo CD 3 marks a cluster-scoped manifest anew as it drops a stray namespace, and forgets to spare a CRD.
    if (!metadata.namespace) return object;
    delete metadata.namespace;
  }
  const ref = refOf(app.cluster, { ...object, metadata });
  if (method !== 'annotation') {
    metadata.labels = {
      ...metadata.labels,
      [labelKey]: method === 'label' ? app.instance : truncateLabel(app.instance),
    };
  }
  if (method !== 'label') {
    const id = buildId(app.instance, ref, app.destination.namespace ?? '');
    metadata.annotations = {
      ...metadata.annotations,
      [TRACKING_ID]: id,
      ...(installationId && { [INSTALLATION_ID]: installationId }),
    };
  }
  return { ...object, metadata };
}

/** An object less the marks of Argo CD's, with the label that Git gives it, if any. */
export function unmark(object: KubeObject, labelKey: string, declared: string | undefined): KubeObject {
  if (isCrd(refOf('', object)) && !object.metadata.namespace) return object;
  const { labels: allLabels, annotations: allAnnotations, name, namespace } = object.metadata;
  const { [labelKey]: label, ...labels } = allLabels ?? {};
  const { [TRACKING_ID]: id, [INSTALLATION_ID]: site, ...annotations } = allAnnotations ?? {};
  if (declared !== undefined) labels[labelKey] = declared;
  const filled = (map: object): boolean => Object.keys(map).length > 0;
  return {
    ...object,
    metadata: {
      name,
      ...(namespace && { namespace }),
      ...(filled(labels) && { labels }),
      ...(filled(annotations) && { annotations }),
    },
  };
}
