import { groupOf, HOME, index } from './tracked.ts';

const labelsOf = (object) => object.metadata.labels ?? {};
const ofKind = (state, kind) => state[HOME].filter((object) => object.kind === kind);
const idOf = ({ kind, metadata }) => `${kind}/${metadata.namespace ?? ''}/${metadata.name}`;

/** For each ServiceMonitor, the Services in its namespace that it matches. */
export function scraped(state) {
  const matches = ({ metadata, spec }, service) =>
    service.metadata.namespace === metadata.namespace &&
    Object.entries(spec.selector.matchLabels ?? {}).every(([key, value]) => labelsOf(service)[key] === value);
  const servicesOf = (monitor) => ofKind(state, 'Service').filter((service) => matches(monitor, service));
  return Object.fromEntries(ofKind(state, 'ServiceMonitor').map((one) => [idOf(one), servicesOf(one).map(idOf)]));
}

const listed = (state) =>
  new Set(
    ofKind(state, 'Application').flatMap(({ status }) =>
      status.resources.map(({ group = '', kind, namespace = '', name }) => `${group} ${kind}/${namespace}/${name}`),
    ),
  );

/** What has been damaged between two states of one cluster, each as a sorted list of `Kind/namespace/name`. */
export function damageBetween(before, after, labelKey) {
  const [was, is, now] = [listed(before), listed(after), index(after)];
  const kept = (object) => labelsOf(now.get(`${groupOf(object)} ${idOf(object)}`).object);
  const [then, matched] = [scraped(before), scraped(after)];
  return {
    orphans: [...was]
      .filter((key) => !is.has(key) && now.has(key))
      .map((key) => now.get(key).name)
      .sort(),
    selectors: Object.keys(then)
      .filter((id) => then[id].some((service) => !matched[id].includes(service)))
      .sort(),
    namespaces: ofKind(before, 'Namespace')
      .filter((one) => Object.keys(labelsOf(one)).some((key) => key !== labelKey && !(key in kept(one))))
      .map(idOf)
      .sort(),
  };
}
