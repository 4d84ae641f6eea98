import { isRecord } from '../../src/common/values.ts';

/** A self-healing chart that is Synced at the revision of its only sync. */
const CHART = {
  apiVersion: 'argoproj.io/v1alpha1',
  kind: 'Application',
  metadata: { name: 'db', namespace: 'argocd' },
  spec: { source: { path: 'db', targetRevision: 'main' }, syncPolicy: { automated: { selfHeal: true } } },
  status: {
    sourceType: 'Helm',
    reconciledAt: '2026-01-01T00:00:05Z',
    sync: { status: 'Synced', revision: 'first' },
    operationState: {
      operation: {},
      phase: 'Succeeded',
      finishedAt: '2026-01-01T00:00:00Z',
      syncResult: { revision: 'first' },
    },
  },
};

function merged(base, patch) {
  if (!isRecord(patch)) return patch ?? undefined;
  const fields = Object.entries(patch).map(([field, value]) => [field, merged(base?.[field], value)]);
  return { ...base, ...Object.fromEntries(fields) };
}

/** That Application after these merge patches. */
export const patched = (...patches) => patches.reduce(merged, CHART);
