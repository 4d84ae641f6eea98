import { isDeepStrictEqual as same } from 'node:util';
import { index, INSTALLATION_ID, isArgo, TRACKING_ID, trackedObjects } from './tracked.ts';

const BOOKKEEPING = [
  TRACKING_ID,
  INSTALLATION_ID,
  'kubectl.kubernetes.io/last-applied-configuration',
  'argocd.argoproj.io/refresh',
  'argocd.argoproj.io/refresh-timestamp',
  'argocd.argoproj.io/hydrate',
  'argocd.argoproj.io/hydrate-timestamp',
];
const TRACKING_SETTINGS = ['application.resourceTrackingMethod', 'installationID'];

const without = (record, keys) =>
  Object.fromEntries(Object.entries(record ?? {}).filter(([key]) => !keys.includes(key)));
const labelsOf = (object) => object.metadata.labels ?? {};
const marksOf = ({ metadata }) => [metadata.annotations?.[TRACKING_ID], metadata.annotations?.[INSTALLATION_ID]];

/** Everything about an object that a migration must leave alone and that no more specific fault covers. */
function substance(object, { namespace }) {
  const { annotations, ownerReferences, finalizers, name } = object.metadata;
  const body = without(object, ['apiVersion', 'metadata', 'status']);
  if (isArgo(object, 'Application')) Object.assign(body, { spec: null, operation: null });
  if (isArgo(object, 'AppProject')) body.spec = without(body.spec, ['syncWindows']);
  if (object.kind === 'ConfigMap' && name === 'argocd-cm' && object.metadata.namespace === namespace) {
    body.data = without(body.data, TRACKING_SETTINGS);
  }
  return { body, annotations: without(annotations, BOOKKEEPING), ownerReferences, finalizers };
}

const isHold = (window) => window.applications?.some((entry) => entry.startsWith('argocd-retrack:hold'));
const windowsOf = (project, { holds }) =>
  (project.spec.syncWindows ?? []).filter((window) => !(holds && isHold(window)));

function markFault(before, after, owner, { method, labelKey, installationId }) {
  const [id, installation] = marksOf(after);
  if (!owner) {
    // Controllers copy annotations from an owner, as a Deployment's does to its ReplicaSets.
    const inherits = after.metadata.ownerReferences?.length > 0;
    return inherits || same(marksOf(before), marksOf(after)) ? undefined : 'wrongly marked';
  }
  if (method === 'label') {
    if (labelsOf(after)[labelKey] !== owner.instance) return 'untracked';
    return id === undefined ? undefined : 'wrongly marked';
  }
  if (id === undefined) return 'untracked';
  return id === owner.id && installation === installationId ? undefined : 'wrongly marked';
}

function faultsOf(before, after, owner, options) {
  if (!after || (after.metadata.deletionTimestamp && !before.metadata.deletionTimestamp)) return ['deleted'];
  if (after.metadata.uid !== before.metadata.uid) return ['recreated'];

  const free = owner && options.method !== 'annotation+label' ? [options.labelKey] : [];
  const had = without(labelsOf(before), free);
  // The API server gives a Job that has no labels those of its pods.
  const defaulted = after.kind === 'Job' && same(had, {}) && same(labelsOf(after), labelsOf(after.spec.template));
  const has = defaulted ? {} : without(labelsOf(after), free);
  const gainedLabel = Object.keys(has).some((key) => !(key in had) && !(owner && key === options.labelKey));
  return [
    markFault(before, after, owner, options),
    Object.keys(had).some((key) => has[key] !== had[key]) && 'short of a label',
    (gainedLabel || !same(substance(before, options), substance(after, options))) && 'changed',
    isArgo(before, 'Application') && !same(before.spec, after.spec) && 'spec edited',
    isArgo(before, 'AppProject') && !same(windowsOf(before, options), windowsOf(after, options)) && 'windows changed',
  ].filter(Boolean);
}

/**
 * Compares every object before and after a migration, and returns the faults as `{ fault, object }`, sorted by object.
 * Each state is a list of objects for each cluster name, with Argo CD's own under `in-cluster`.
 *
 * - `method`: the tracking method at the end.
 * - `holds`: do not count a hold as a change to its project's windows.
 */
export function judge(before, after, given = {}) {
  const options = { method: 'annotation', labelKey: 'argocd.argoproj.io/instance', namespace: 'argocd', ...given };
  const [was, is] = [index(before), index(after)];
  const tracked = trackedObjects(before, options);

  const faults = [];
  for (const [key, { name, object }] of was) {
    const found = faultsOf(object, is.get(key)?.object, tracked.get(key), options);
    faults.push(...found.map((fault) => ({ fault, object: name })));
  }
  for (const [key, { name }] of is) if (!was.has(key)) faults.push({ fault: 'created', object: name });
  return faults.sort((a, b) => a.object.localeCompare(b.object, 'en'));
}
