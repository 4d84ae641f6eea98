import { isCrd, refOf, type KubeObject, type Metadata } from '../../kube/object.ts';
import type { App } from '../../tracking/app.ts';
import { isIgnored } from '../../tracking/apply.ts';
import { isArgoManager, isSatisfied, withoutTrackingMetadata } from '../../tracking/difference.ts';
import { INSTALLATION_ID, TRACKING_ID } from '../../tracking/id.ts';
import { lastApplied, readMarks, syncOptionsOf } from '../../tracking/marks.ts';
import { atLeast, type Settings, type Version } from '../../tracking/settings.ts';

export interface Comparison {
  app: App;
  settings: Settings;
  version: Version;
  serverSideDiff: boolean;
}

/** Whether the tracking metadata makes an object OutOfSync, after the normalisation that hides a missing id. */
export function marksDiffer(
  target: KubeObject,
  live: KubeObject,
  { app, settings, version, serverSideDiff }: Comparison,
): boolean {
  const { labelKey, method } = settings;
  const wanted = target.metadata;
  const labels = { ...live.metadata.labels };
  const annotations = { ...live.metadata.annotations };
  if (method !== 'label' && labels[labelKey] && !isCrd(refOf('', live))) {
    const hidesWrongId = !atLeast(version, 3, 5) && !(version.major === 3 && version.minor === 4 && version.patch >= 6);
    if (hidesWrongId || !annotations[TRACKING_ID]) annotations[TRACKING_ID] = wanted.annotations?.[TRACKING_ID] ?? '';
    if (!wanted.labels?.[labelKey]) {
      // The server's dry run starts from the real object, which still has the label.
      if (serverSideDiff && !app.syncOptions.includes('ServerSideApply=true')) return true;
      delete labels[labelKey];
    }
  }
  const serverSide = [...app.syncOptions, ...(syncOptionsOf(target) ?? [])].includes('ServerSideApply=true');
  const applied = serverSide ? appliedServerSide(live, labelKey) : lastApplied(live)?.metadata;
  const differs = (want: string | undefined, have: string | undefined, was: string | undefined): boolean =>
    want === undefined ? have !== undefined && was !== undefined : want !== have;
  const wipes = applied?.labels !== undefined && wanted.labels === undefined && Object.keys(labels).length > 0;
  return (
    wipes ||
    differs(wanted.labels?.[labelKey], labels[labelKey], applied?.labels?.[labelKey]) ||
    [TRACKING_ID, INSTALLATION_ID].some((key) =>
      differs(wanted.annotations?.[key], annotations[key], applied?.annotations?.[key]),
    )
  );
}

/** The diff of a server-side apply goes by the fields that Argo CD holds, whatever last-applied says. */
function appliedServerSide(live: KubeObject, labelKey: string): Pick<Metadata, 'labels' | 'annotations'> {
  const { id, idWriter } = readMarks('', live, labelKey);
  return { annotations: id !== undefined && isArgoManager(idWriter) ? { [TRACKING_ID]: id } : {} };
}

/** A rough diff of everything else, for objects of which the real Argo CD's verdict is not known. */
export function contentDiffers(target: KubeObject, live: KubeObject, { app, settings }: Comparison): boolean {
  return (
    !isIgnored(refOf(app.cluster, live), app, settings) &&
    !isSatisfied(withoutTrackingMetadata(target, settings.labelKey), live)
  );
}
