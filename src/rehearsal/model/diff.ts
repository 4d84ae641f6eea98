import { isDeepStrictEqual } from 'node:util';
import { isCrd, refOf, type KubeObject, type Metadata } from '../../common/kube-object.ts';
import { dig, someLeaf } from '../../common/values.ts';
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
}

type Marks = Pick<Metadata, 'labels' | 'annotations'>;

/** Where our ignore rule finds each mark. */
export function hiddenBy({ rule, labelKey }: Settings): { map: keyof Marks; keys: string[] } | undefined {
  if (rule.ignored === 'nothing') return undefined;
  return rule.ignored === 'label'
    ? { map: 'labels', keys: [labelKey] }
    : { map: 'annotations', keys: [TRACKING_ID, INSTALLATION_ID] };
}

/** Metadata after our rule: its pointers take out the mark, and its jq entry a map that is empty or null. */
function normalised(marks: Marks, object: unknown, settings: Settings): Marks {
  const hidden = hiddenBy(settings);
  if (!hidden || marks[hidden.map] === undefined) return marks;
  const map = marks[hidden.map];
  const rest = Object.entries(map ?? {}).filter(([key]) => !hidden.keys.includes(key));
  const isUnsafe = (leaf: unknown): boolean => typeof leaf === 'number' && Math.abs(leaf) >= 2 ** 53;
  const isDropped = rest.length === 0 && !someLeaf(object, isUnsafe);
  return { ...marks, [hidden.map]: isDropped ? undefined : map && Object.fromEntries(rest) };
}

/** Whether the tracking metadata makes an object OutOfSync, after the normalisation that hides a missing id. */
export function marksDiffer(target: KubeObject, live: KubeObject, { app, settings, version }: Comparison): boolean {
  const { labelKey, method, rule } = settings;
  const labels = { ...live.metadata.labels };
  const annotations = { ...live.metadata.annotations };
  if (method !== 'label' && labels[labelKey] && !isCrd(refOf('', live))) {
    const hidesWrongId = !atLeast(version, 3, 5) && !(version.major === 3 && version.minor === 4 && version.patch >= 6);
    if (hidesWrongId || !annotations[TRACKING_ID]) {
      annotations[TRACKING_ID] = target.metadata.annotations?.[TRACKING_ID] ?? '';
    }
    if (!target.metadata.labels?.[labelKey]) {
      // The server's dry run starts from the real object, which still has the label.
      if (app.serverSideDiff && !app.syncOptions.includes('ServerSideApply=true') && rule.ignored !== 'label') {
        return true;
      }
      delete labels[labelKey];
    }
  }
  const serverSide = [...app.syncOptions, ...(syncOptionsOf(target) ?? [])].includes('ServerSideApply=true');
  const last = serverSide ? undefined : lastApplied(live);
  const wanted = normalised(target.metadata, target, settings);
  const present = normalised({ ...(Object.keys(labels).length > 0 && { labels }), annotations }, live, settings);
  const applied = normalised(serverSide ? appliedServerSide(live, labelKey) : (last?.metadata ?? {}), last, settings);
  const differs = (map: keyof Marks, key: string): boolean => {
    const [want, have, was] = [wanted, present, applied].map((marks) => marks[map]?.[key]);
    return want === undefined ? have !== undefined && was !== undefined : want !== have;
  };
  const hasNoMap = (marks: Marks): boolean => marks.labels === undefined;
  const wipes = !hasNoMap(present) && !hasNoMap(applied) && (hasNoMap(wanted) || nullsLabels(wanted));
  const addsMap = rule.ignored === 'label' && hasNoMap(present) && isDeepStrictEqual(wanted.labels, {});
  return (
    wipes ||
    addsMap ||
    differs('labels', labelKey) ||
    [TRACKING_ID, INSTALLATION_ID].some((key) => differs('annotations', key))
  );
}

const nullsLabels = (marks: Marks): boolean => dig(marks, 'labels') === null;

/** The diff of a server-side apply goes by the fields that Argo CD holds, whatever last-applied says. */
function appliedServerSide(live: KubeObject, labelKey: string): Marks {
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
