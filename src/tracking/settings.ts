import { z } from 'zod';
import type { GroupKind, KubeObject, OwnerReference, StringMap } from '../common/kube-object.ts';
import { isRecord } from '../common/values.ts';
import { matchesGlob } from './glob.ts';
import { goStruct, parseAsGo } from './go-yaml.ts';
import { parseId, SHARED_KEY, TRACKING_ID } from './id.ts';
import { CUSTOMIZATIONS_KEY, IGNORE_KEY, readIgnoreRule, type IgnoreRule } from './ignore-rule.ts';

export const METHOD_KEY = 'application.resourceTrackingMethod';
export const LABEL_KEY_KEY = 'application.instanceLabelKey';
export const INSTALLATION_ID_KEY = 'installationID';
export const SKIP_RECONCILE = 'argocd.argoproj.io/skip-reconcile';

export const METHODS = ['label', 'annotation', 'annotation+label'] as const;
export type Method = (typeof METHODS)[number];

export interface Version {
  major: number;
  minor: number;
  patch: number;
}

/** What a run wants argocd-cm to say. */
export interface Goal {
  method: Method;
  installationId?: string;
}

/** Go reads null as the empty value of a type: a bare `-` is the core group in a list of groups. */
const name = z
  .string()
  .nullish()
  .transform((value) => value ?? '');
const names = z.array(name).nullish();
const filters = z.array(goStruct.pipe(z.object({ apigroups: names, kinds: names, clusters: names })));
const globalProjects = z.array(
  goStruct
    .pipe(z.object({ projectname: name, labelselector: z.unknown().optional() }))
    .transform(({ projectname, labelselector }): { projectName: string; labelSelector?: unknown } => ({
      projectName: projectname,
      labelSelector: labelselector,
    })),
);

/** What argocd-cm says, as far as tracking goes. */
export interface Settings extends Keepers {
  /** The method that Argo CD acts on, which for an unset or misspelt value depends on its version. */
  method: Method;
  writtenMethod?: string;
  labelKey: string;
  installationId?: string;
  exclusions: z.infer<typeof filters>;
  inclusions: z.infer<typeof filters>;
  rule: IgnoreRule;
  /** Kinds for which the user's own rules in argocd-cm hide some field from the diff. */
  ignoredKinds: GroupKind[];
  globalProjects: z.infer<typeof globalProjects>;
}

/** What the metadata of argocd-cm shows of who writes it. */
export interface Keepers {
  operatorResource?: OwnerReference;
  /** The apps that its tracking label and id name. */
  markedFor: (string | undefined)[];
}

export interface KnownVersion {
  /** Where the server does not tell its version, the oldest that it can be, so that nothing newer is relied on. */
  version: Version;
  /** True when `version` is only that lower bound. */
  versionAssumed: boolean;
}

export function parseVersion(text: string): Version | undefined {
  const match = /^v?(\d+)\.(\d+)\.(\d+)/.exec(text);
  return match ? { major: Number(match[1]), minor: Number(match[2]), patch: Number(match[3]) } : undefined;
}

export function atLeast(version: Version, major: number, minor: number, patch = 0): boolean {
  return (version.major - major || version.minor - minor || version.patch - patch) >= 0;
}

/** A server whose version is only assumed may be any newer one. */
export const mayBeAtLeast = (server: KnownVersion, major: number, minor: number): boolean =>
  server.versionAssumed || atLeast(server.version, major, minor);

export function isMethod(written: string | undefined): written is Method {
  return METHODS.some((method) => method === written);
}

export function dataOf(configMap: KubeObject): StringMap {
  return (configMap.data ?? {}) as StringMap;
}

export function effectiveMethod(written: string | undefined, version: Version): Method {
  return isMethod(written) ? written : version.major < 3 ? 'label' : 'annotation';
}

export function parseSettings(configMap: KubeObject, version: Version): Settings {
  const data = dataOf(configMap);
  const rule = readIgnoreRule(data, labelKeyIn(data));
  return {
    method: effectiveMethod(data[METHOD_KEY], version),
    writtenMethod: data[METHOD_KEY],
    labelKey: labelKeyIn(data),
    installationId: data[INSTALLATION_ID_KEY] || undefined,
    exclusions: parseKey(data, 'resource.exclusions', filters) ?? [],
    inclusions: parseKey(data, 'resource.inclusions', filters) ?? [],
    rule,
    ignoredKinds: ignoredKinds({ ...data, [IGNORE_KEY]: rule.own ?? '' }),
    globalProjects: parseKey(data, 'globalProjects', globalProjects) ?? [],
    ...keepersOf(configMap),
  };
}

export function keepersOf(configMap: KubeObject): Keepers {
  const { labels = {}, annotations = {}, ownerReferences } = configMap.metadata;
  return {
    operatorResource: ownerReferences?.find((owner) => owner.kind === 'ArgoCD'),
    markedFor: [labels[labelKeyIn(dataOf(configMap))], parseId(annotations[TRACKING_ID] ?? '')?.instance],
  };
}

/** The key of the tracking label that the data of an argocd-cm names, or else Argo CD's default. */
export function labelKeyIn(data: StringMap): string {
  return data[LABEL_KEY_KEY] || SHARED_KEY;
}

export function isMisspelt({ writtenMethod, method }: Settings): boolean {
  return Boolean(writtenMethod) && writtenMethod !== method;
}

export function needsFlip(settings: Settings, goal: Goal): boolean {
  return settings.method !== goal.method || isMisspelt(settings) || settings.installationId !== goal.installationId;
}

export const hasRule = ({ rule }: Settings): boolean => rule.ignored !== 'nothing';

/** Whether Argo CD is told not to look at a kind, so that it can track nothing of it. */
export function isExcluded(settings: Settings, { group, kind }: GroupKind, server: string): boolean {
  const any = (patterns: string[] | null | undefined, text: string): boolean =>
    !patterns?.length || patterns.some((pattern) => matchesGlob(pattern, text));
  // Groups and clusters are globs. A kind is not.
  const namesKind = (kinds: string[] | null | undefined): boolean =>
    !kinds?.length || kinds.includes('*') || kinds.includes(kind);
  const here = (list: Settings['exclusions']) => list.filter((filter) => any(filter.clusters, server));
  const covers = (list: Settings['exclusions']): boolean =>
    list.some((filter) => any(filter.apigroups, group) && namesKind(filter.kinds));
  const included = here(settings.inclusions);
  if (group === 'coordination.k8s.io' && kind === 'Lease') return true;
  return covers(here(settings.exclusions)) || (included.length > 0 && !covers(included));
}

function ignoredKinds(data: StringMap): GroupKind[] {
  const named = (name: string, separator: string): GroupKind => {
    if (name === 'all') return { group: '*', kind: '*' };
    const at = name.indexOf(separator);
    return { group: name.slice(0, Math.max(0, at)), kind: name.slice(at + 1) };
  };
  const prefix = 'resource.customizations.ignoreDifferences.';
  const split = Object.keys(data).filter((key) => key.startsWith(prefix) && data[key]?.trim());
  const combined = Object.entries(parseKey(data, CUSTOMIZATIONS_KEY, z.record(z.string(), z.unknown())) ?? {});
  return [
    ...split.map((key) => named(key.slice(prefix.length), '_')),
    ...combined.filter(([, rules]) => isRecord(rules) && rules.ignoreDifferences).map(([name]) => named(name, '/')),
  ];
}

const parseKey = <T>(data: StringMap, key: string, schema: z.ZodType<T>): T | undefined =>
  parseAsGo(key, data[key], schema);
