import { LabelChange } from '../../src/audit/selectors/change-index.ts';
import { type KubeObject, refOf, type StringMap } from '../../src/common/kube-object.ts';
import { SelectorIndex } from '../../src/installation/selectors/selector-index.ts';

export const KEY = 'argocd.argoproj.io/instance';
export const CLUSTER = 'in-cluster';

export type Fields = Record<string, unknown>;

/** `name` is `namespace/name`, or a bare name for an object outside any namespace. */
export function make(
  apiVersion: string,
  kind: string,
  name: string,
  body: Fields = {},
  metadata: Fields = {},
): KubeObject {
  const [first = '', second] = name.split('/');
  return {
    apiVersion,
    kind,
    metadata: { ...(second ? { namespace: first, name: second } : { name }), ...metadata },
    ...body,
  };
}

export const ownedBy = ({ apiVersion, kind, metadata }: KubeObject) => ({
  ownerReferences: [{ apiVersion, kind, name: metadata.name }],
});
export const on = (value: string, others: StringMap = {}) => ({ matchLabels: { [KEY]: value, ...others } });
export const where = (operator: string, ...values: string[]) => ({
  matchExpressions: [{ key: KEY, operator, values }],
});
export const workloadSpec = (value: string, annotations?: StringMap, pod: Fields = {}) => ({
  spec: { selector: on(value), template: { metadata: { labels: { [KEY]: value }, annotations }, spec: pod } },
});

export function surveyOf(objects: KubeObject[], labelKey = KEY): SelectorIndex {
  const survey = new SelectorIndex(labelKey);
  for (const object of objects) survey.add(CLUSTER, object);
  return survey;
}

export function changeOf(object: KubeObject, after?: string, cluster = CLUSTER): LabelChange {
  return { ref: refOf(cluster, object), labels: object.metadata.labels ?? {}, after };
}
