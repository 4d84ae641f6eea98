import { applyEdits, modify } from 'jsonc-parser';
import type { KubeObject, Metadata, StringMap } from '../common/kube-object.ts';
import { nullsLabels } from './apply.ts';
import { INSTALLATION_ID, LAST_APPLIED, TRACKING_ID } from './id.ts';
import { lastApplied } from './marks.ts';

/** The marks that an object should have. A field left out stays as it is; null removes it. */
export interface MarkEdit {
  labelKey: string;
  label?: string | null;
  id?: string | null;
  installationId?: string | null;
  /** Other labels, each of which is added unless the object has that key. */
  missingLabels?: StringMap;
  /** Take the tracking label out of last-applied where it is the only label there. */
  defuse?: boolean;
  /** Do not touch last-applied, because it was read masked or cannot be sent. */
  keepLastApplied?: boolean;
}

type Changes = Record<string, string | null>;

export type MarkPatch = { metadata: { resourceVersion?: string; labels?: Changes; annotations?: Changes } };

/** Returns a merge patch that applies only to this resourceVersion, or undefined if the marks are already right. */
export function markPatch(object: KubeObject, edit: MarkEdit): MarkPatch | undefined {
  const { resourceVersion, labels: liveLabels, annotations: liveAnnotations } = object.metadata;
  const missing = Object.entries(edit.missingLabels ?? {}).filter(([key]) => liveLabels?.[key] === undefined);
  const labels = changes(liveLabels, { ...Object.fromEntries(missing), [edit.labelKey]: edit.label });
  const annotations = changes(liveAnnotations, {
    [TRACKING_ID]: edit.id,
    [INSTALLATION_ID]: edit.installationId,
    [LAST_APPLIED]: edit.keepLastApplied ? undefined : editLastApplied(object, edit),
  });
  return labels || annotations ? { metadata: { resourceVersion, labels, annotations } } : undefined;
}

function changes(live: Changes | undefined, wanted: Record<string, string | null | undefined>): Changes | undefined {
  const entries = Object.entries(wanted).filter(
    (entry): entry is [string, string | null] => entry[1] !== undefined && entry[1] !== (live?.[entry[0]] ?? null),
  );
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/**
 * Returns the new text of last-applied, or undefined if it needs no change.
 *
 * An apply deletes every field that last-applied has and the manifest lacks. If that field is the whole `labels` map,
 * the labels that others have set go with it. So this changes or removes a mark in last-applied but never adds one,
 * and it leaves no empty `labels` map behind.
 */
function editLastApplied(object: KubeObject, edit: MarkEdit): string | undefined {
  const applied = lastApplied(object);
  if (!applied) return undefined;
  const before = JSON.stringify(applied.metadata);
  const metadata: Metadata = applied.metadata;
  const { labels, annotations } = metadata;
  if (labels && edit.labelKey in labels) {
    if (typeof edit.label === 'string') labels[edit.labelKey] = edit.label;
    if (edit.label === null) delete labels[edit.labelKey];
    if (Object.keys(labels).length <= (edit.defuse && edit.label !== null ? 1 : 0)) delete metadata.labels;
  }
  // While last-applied has that null, Argo CD takes any label for drift, and self-heal would wipe them again.
  if (edit.missingLabels && nullsLabels(applied)) delete metadata.labels;
  if (annotations && edit.id === null) {
    delete annotations[TRACKING_ID];
    delete annotations[INSTALLATION_ID];
  }
  if (JSON.stringify(metadata) === before) return undefined;
  // Only `metadata` is replaced in the text, because parsing and printing all of it would round integers above 2^53.
  const text = object.metadata.annotations?.[LAST_APPLIED] ?? '';
  return applyEdits(text, modify(text, ['metadata'], metadata, {}));
}
