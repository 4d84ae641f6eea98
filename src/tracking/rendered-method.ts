import type { KubeObject } from '../common/kube-object.ts';
import { markedMetadata, type App } from './app.ts';
import { INSTALLATION_ID, TRACKING_ID, truncateLabel } from './id.ts';
import type { Settings } from './settings.ts';

/**
 * Whether Argo CD can have rendered these manifests under the present method. Git may declare the label or an id itself,
 * so a mark that is there although the method does not give it rules nothing out: that is `perhaps`.
 */
export function fitsMethod(
  app: App,
  manifests: Iterable<KubeObject>,
  { method, labelKey, installationId }: Settings,
): 'no' | 'perhaps' | 'surely' {
  const marks = markedMetadata(app, [...manifests]);
  if (marks.length === 0) return 'perhaps';
  const labelled = marks.every(({ labels }) => labels?.[labelKey] === truncateLabel(app.instance));
  const identified = marks.every(
    ({ annotations = {} }) =>
      annotations[TRACKING_ID] !== undefined && (!installationId || annotations[INSTALLATION_ID] === installationId),
  );
  if (method === 'annotation+label') return labelled && identified ? 'surely' : 'no';
  const [needed, other] = method === 'label' ? [labelled, identified] : [identified, labelled];
  return !needed ? 'no' : other ? 'perhaps' : 'surely';
}
