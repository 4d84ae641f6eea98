import { isDeepStrictEqual } from 'node:util';
import { CRD, type Kind, type Target } from '../cluster/ports.ts';
import { tolerate } from '../common/errors.ts';
import { groupOf, isKind, type KubeObject, type OwnerReference } from '../common/kube-object.ts';
import { known, unknown, type Reading } from '../common/reading.ts';
import { dig, isRecord } from '../common/values.ts';
import { loadAsGo } from '../tracking/go-yaml.ts';
import { IGNORE_KEY } from '../tracking/ignore-rule.ts';
import type { SettingsChange } from '../tracking/ladder.ts';
import { INSTALLATION_ID_KEY, METHOD_KEY } from '../tracking/settings.ts';
import type { ControlPlane } from './control-plane.ts';
import { ServedApis, unlessBroken } from './discovery.ts';

/** The ArgoCD resource from which argocd-operator writes argocd-cm. */
export interface Operator {
  target: Target;
  resource: Reading<KubeObject>;
}

export function resourceOf(operator: Operator | undefined): KubeObject | undefined {
  return operator?.resource.is === 'known' ? operator.resource.value : undefined;
}

export async function readOperator(controlPlane: ControlPlane, owner: OwnerReference): Promise<Operator> {
  const target = { kind: await storedKind(controlPlane, owner), namespace: controlPlane.namespace, name: owner.name };
  const found = (resource?: KubeObject) => (resource ? known(resource) : unknown('it is not there'));
  const resource = await controlPlane.kube.get(target).then(found, tolerate('forbidden'));
  return { target, resource: resource ?? unknown('you may not read it') };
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

interface SpecChange {
  resourceTrackingMethod?: string | null;
  installationID?: null;
  extraConfig: SettingsChange;
}

/**
 * What an ArgoCD resource has to say for the operator to make this change to argocd-cm. Every version of the operator
 * builds all of argocd-cm anew from the spec, and puts extraConfig over the rest. That is the one place in which each
 * takes the id, and in which our rule keeps its text and leaves the user's fields alone.
 */
export function specChange(resource: KubeObject | undefined, change: SettingsChange): SpecChange {
  const { [METHOD_KEY]: method, ...extraConfig } = change;
  const has = (...path: string[]): boolean => dig(resource, 'spec', ...path) !== undefined;
  const isOverruled = has('extraConfig', METHOD_KEY);
  if (method !== undefined && isOverruled) extraConfig[METHOD_KEY] = method;
  if (isGenerated(resource, change[IGNORE_KEY])) extraConfig[IGNORE_KEY] = null;
  const setsField = method !== undefined && (!isOverruled || has('resourceTrackingMethod'));
  return {
    ...(setsField && { resourceTrackingMethod: method }),
    ...(change[INSTALLATION_ID_KEY] === null && has('installationID') && { installationID: null }),
    extraConfig,
  };
}

/** The same as a merge patch, which leaves no empty extraConfig behind. */
export function operatorPatch(resource: KubeObject | undefined, change: SettingsChange): object {
  const { extraConfig, ...fields } = specChange(resource, change);
  if (Object.keys(extraConfig).length === 0) return { spec: fields };
  const present = dig(resource, 'spec', 'extraConfig');
  const after = Object.values({ ...(isRecord(present) && present), ...extraConfig });
  const isEmptied = resource !== undefined && after.every((value) => value === null);
  return { spec: { ...fields, extraConfig: isEmptied ? null : extraConfig } };
}

/**
 * Whether the operator makes this text from spec.resourceIgnoreDifferences. It writes all three lists under names in
 * lower case, and `null` if that field has rules for single kinds only.
 */
function isGenerated(resource: KubeObject | undefined, text: string | null | undefined): boolean {
  const rules = dig(resource, 'spec', 'resourceIgnoreDifferences');
  if (!text || !isRecord(rules)) return false;
  const lists = ['jqPathExpressions', 'jsonPointers', 'managedFieldsManagers'].map(
    (field) => [field.toLowerCase(), dig(rules, 'all', field) ?? []] as const,
  );
  return isDeepStrictEqual(loadAsGo(text), rules.all ? Object.fromEntries(lists) : null);
}

/**
 * An owner reference can name an older version than the one that is stored. A patch in that version converts the whole
 * resource there and back, which loses the fields that it lacks. Where the CRD cannot be read, the newest is taken.
 */
async function storedKind({ session, kube }: ControlPlane, { apiVersion, kind }: OwnerReference): Promise<Kind> {
  const group = groupOf(apiVersion);
  const base = { group, kind, resource: 'argocds', namespaced: true };
  let versions: unknown;
  await unlessBroken(kube, async () => {
    versions = dig(await kube.get({ kind: CRD, namespace: '', name: `argocds.${group}` }), 'spec', 'versions');
  });
  const stored: unknown = Array.isArray(versions) && versions.find((one) => dig(one, 'storage') && dig(one, 'served'));
  const version = dig(stored, 'name');
  if (typeof version === 'string') return { ...base, version };
  const { kinds } = await ServedApis.of(session, kube).discover('');
  return {
    ...base,
    version: kinds.find((one) => isKind(one, group, kind))?.version ?? apiVersion.split('/').at(-1) ?? '',
  };
}
