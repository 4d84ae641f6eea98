import { createHash } from 'node:crypto';
import type { Metadata } from '../../common/kube-object.ts';
import { dig, isRecord } from '../../common/values.ts';
import { COMPARE_OPTIONS, sourceTypeOf, type App } from '../../tracking/app.ts';
import { revisionsOf, sourcesOf, type Application, type Source } from '../../tracking/application.ts';
import { LEGACY_KEY, PROBE_LABEL } from '../../tracking/id.ts';
import { ourEntries } from '../../tracking/ignore-rule.ts';
import { SKIP_RECONCILE } from '../../tracking/settings.ts';

export const PROBE_FINALIZER = PROBE_LABEL;
const PROBE_OF = 'argocd-retrack/probe-of';
const FAR_AHEAD = '2200-01-01T00:00:00Z';

/** The fields of a source in which Argo CD fills in its build environment. */
const EXPANDED = {
  helm: ['parameters', 'fileParameters', 'valueFiles'],
  kustomize: ['images', 'commonLabels', 'commonAnnotations'],
  directory: ['jsonnet'],
  plugin: ['env'],
};

/**
 * The probe of an app: a paused Application that renders what the original does, under a cache key of its own. It has
 * none of the original's labels, owners or subscriptions, by which a parent app or an ApplicationSet would claim it.
 */
export function copyOf(original: Application, app: App, labelKey: string, controlNamespace: string): Application {
  const { project, destination, ignoreDifferences = [] } = original.spec;
  const compareOptions = original.metadata.annotations?.[COMPARE_OPTIONS];
  const sources = sourcesOf(original.spec).map((source = {}, index) => pinned(original, app, source, index));
  const [label, id] = [ourEntries('label', labelKey), ourEntries('id', labelKey)];
  const inPods = labelKey === LEGACY_KEY ? label.jsonPointers.map((pointer) => `/spec/template${pointer}`) : [];
  const marks = {
    jsonPointers: [...label.jsonPointers, ...id.jsonPointers, ...inPods],
    jqPathExpressions: [...label.jqPathExpressions, ...id.jqPathExpressions],
  };
  const metadata: Metadata & { finalizers: string[] } = {
    name: `retrack-probe-${createHash('sha256').update(app.name).digest('hex').slice(0, 10)}`,
    namespace: app.namespace,
    labels: { [PROBE_LABEL]: 'true' },
    annotations: {
      [PROBE_OF]: app.name,
      [SKIP_RECONCILE]: 'true',
      ...(compareOptions && { [COMPARE_OPTIONS]: compareOptions }),
    },
    finalizers: [PROBE_FINALIZER],
  };
  return {
    apiVersion: original.apiVersion,
    kind: original.kind,
    metadata,
    spec: {
      project,
      destination,
      ...(app.severalSources ? { sources } : { source: sources[0] }),
      ...(app.syncOptions.length > 0 && { syncPolicy: { syncOptions: app.syncOptions } }),
      ignoreDifferences: [...ignoreDifferences, { group: '*', kind: '*', ...marks }],
    },
    status: {
      controllerNamespace: controlNamespace,
      // The notifications controller passes over an app that has not been compared since its last operation ended.
      operationState: { operation: {}, phase: 'Succeeded', startedAt: FAR_AHEAD, finishedAt: FAR_AHEAD },
    },
  };
}

/** A source at the revision of the original's status, with all that Argo CD would derive from the original's name. */
function pinned(original: Application, app: App, source: Source, index: number): Source {
  const known = new Map([
    ['ARGOCD_APP_NAME', app.instance],
    ['ARGOCD_APP_SOURCE_TARGET_REVISION', typeof source.targetRevision === 'string' ? source.targetRevision : ''],
  ]);
  const fill = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(fill);
    if (isRecord(value)) return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, fill(inner)]));
    if (typeof value !== 'string') return value;
    return value.replace(
      /\$(?:\$|\{(\w+)\}|(\w+))/g,
      (whole, braced?: string, bare?: string) => known.get(braced ?? bare ?? '')?.replaceAll('$', '$$$$') ?? whole,
    );
  };
  const copy = structuredClone(source);
  for (const [tool, fields] of Object.entries(EXPANDED)) {
    const options = dig(copy, tool);
    if (!isRecord(options)) continue;
    for (const field of fields) {
      const isLiteral = field === 'commonAnnotations' && !options.commonAnnotationsEnvsubst;
      if (field in options && !isLiteral) options[field] = fill(options[field]);
    }
  }
  if (sourceTypeOf(original, index) === 'Helm') {
    copy.helm = { ...copy.helm, releaseName: copy.helm?.releaseName || app.shortName };
  }
  return { ...copy, targetRevision: revisionsOf(original.status?.sync)[index] || source.targetRevision };
}
