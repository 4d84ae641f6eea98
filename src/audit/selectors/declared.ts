import type { StringMap } from '../../common/kube-object.ts';
import type { App } from '../../tracking/app.ts';
import { SHARED_KEY, truncateLabel } from '../../tracking/id.ts';
import { hasChartLabels } from '../../tracking/marks.ts';

/**
 * The value that Git most likely gives an object's tracking label, or undefined for none. Argo CD overwrites the label
 * before anyone can see it, so this goes by the object's other labels and by `nested`, the key's value in its own pod
 * template or selector. By convention, charts set only the shared key.
 */
export function inferDeclared(
  labelKey: string,
  app: App,
  labels: StringMap | undefined,
  nested: string | undefined,
): string | undefined {
  if (labelKey !== SHARED_KEY) return nested === truncateLabel(app.instance) ? undefined : nested;
  return hasChartLabels(labels) ? (nested ?? app.helmRelease ?? app.shortName) : undefined;
}
