import { CRD, type Kind, type Target } from '../cluster/ports.ts';
import { hasFault } from '../common/errors.ts';
import { known, type Reading, unknown } from '../common/reading.ts';
import { dig, isRecord } from '../common/values.ts';
import { groupOf, type KubeObject, type OwnerReference } from '../kube/object.ts';
import { INSTALLATION_ID_KEY, METHOD_KEY } from '../tracking/settings.ts';
import type { ControlPlane } from './control-plane.ts';
import { BROKEN_API_BUDGET_MS, unlessBroken } from './discovery.ts';

/** The ArgoCD resource from which argocd-operator writes argocd-cm. */
export interface Operator {
  target: Target;
  resource: Reading<KubeObject>;
}

/** Keys of argocd-cm. One that is null is removed. */
export type SettingsChange = Record<string, string | null>;

export async function readOperator(controlPlane: ControlPlane, owner: OwnerReference): Promise<Operator> {
  const target = { kind: await storedKind(controlPlane, owner), namespace: controlPlane.namespace, name: owner.name };
  try {
    const resource = await controlPlane.kube.get(target);
    return { target, resource: resource ? known(resource) : unknown('it is not there') };
  } catch (error) {
    if (hasFault(error, 'forbidden')) return { target, resource: unknown('you may not read it') };
    throw error;
  }
}

/** The keys of argocd-cm that an ArgoCD resource sets, of those that concern tracking. */
export function declaredBy(resource: unknown): Partial<Record<string, string>> {
  const value = (key: string, field: string): string | undefined => {
    const text = dig(resource, 'spec', 'extraConfig', key) ?? dig(resource, 'spec', field);
    return typeof text === 'string' ? text : undefined;
  };
  return {
    [METHOD_KEY]: value(METHOD_KEY, 'resourceTrackingMethod'),
    [INSTALLATION_ID_KEY]: value(INSTALLATION_ID_KEY, 'installationID'),
  };
}

/** The patch of an ArgoCD resource that has the operator make this change to argocd-cm. */
export function operatorPatch(resource: KubeObject | undefined, change: SettingsChange): object {
  const extra = dig(resource, 'spec', 'extraConfig');
  // extraConfig overrules the operator's own fields, and is the one place for the id in every operator version.
  const entries = Object.entries(change).filter(
    ([key]) => key === INSTALLATION_ID_KEY || (isRecord(extra) && key in extra),
  );
  return {
    spec: {
      resourceTrackingMethod: change[METHOD_KEY],
      ...(entries.length > 0 && { extraConfig: Object.fromEntries(entries) }),
    },
  };
}

/**
 * An owner reference can name an older version than the one that is stored. A patch in that version converts the whole
 * resource there and back, which loses the fields that it lacks. Where the CRD cannot be read, the newest is taken.
 */
async function storedKind({ kube }: ControlPlane, { apiVersion, kind }: OwnerReference): Promise<Kind> {
  const group = groupOf(apiVersion);
  const base = { group, kind, resource: 'argocds', namespaced: true };
  let versions: unknown;
  await unlessBroken(kube, async () => {
    versions = dig(await kube.get({ kind: CRD, namespace: '', name: `argocds.${group}` }), 'spec', 'versions');
  });
  const stored: unknown = Array.isArray(versions) && versions.find((one) => dig(one, 'storage') && dig(one, 'served'));
  const version = dig(stored, 'name');
  if (typeof version === 'string') return { ...base, version };

  for (const groupVersion of (await kube.groupVersions()).filter((name) => groupOf(name) === group)) {
    const served = (await kube.kinds(groupVersion, { retryBudgetMs: BROKEN_API_BUDGET_MS })).find(
      (one) => one.kind === kind,
    );
    if (served) return { ...base, version: served.version };
  }
  return { ...base, version: apiVersion.split('/').at(-1) ?? '' };
}
