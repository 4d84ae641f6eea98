import { load } from 'js-yaml';

// Works out from the objects alone whether an installation is harmed, at risk or sound, and holds `verify` to that.

const objectsIn = (state) => state['in-cluster'];
const ofKind = (state, kind) => objectsIn(state).filter((one) => one.kind === kind);
const idOf = ({ kind, metadata }) => `${kind}/${metadata.namespace ?? ''}/${metadata.name}`;
const labelsOf = ({ metadata }) => metadata.labels ?? {};

/** By a name for each selector, subscription and script: the objects that it chooses. */
function choices(state) {
  const choose = (candidates, wanted) =>
    candidates.filter((one) => wanted.every(([key, value]) => labelsOf(one)[key] === value)).map(idOf);
  const apps = (selector) => choose(ofKind(state, 'Application'), [selector.split('=')]);
  const monitors = ofKind(state, 'ServiceMonitor').map((one) => {
    const services = ofKind(state, 'Service').filter(({ metadata }) => metadata.namespace === one.metadata.namespace);
    return [idOf(one), choose(services, Object.entries(one.spec.selector.matchLabels))];
  });
  const scripts = ofKind(state, 'CronJob').map((one) => [
    idOf(one),
    apps(one.spec.jobTemplate.spec.template.spec.containers[0].command.at(-1)),
  ]);
  const subscriptions = ofKind(state, 'ConfigMap')
    .flatMap(({ data }) => (data?.subscriptions ? load(data.subscriptions) : []))
    .map(({ selector }) => [`the subscription to ${selector}`, apps(selector)]);
  return new Map([...monitors, ...scripts, ...subscriptions]);
}

const listedIn = (state) =>
  ofKind(state, 'Application').flatMap(({ status }) =>
    (status?.resources ?? []).map(({ kind, namespace = '', name }) => `${kind}/${namespace}/${name}`),
  );

/** What has gone wrong between two states. */
function damageBetween(before, after, labelKey) {
  const live = new Map(objectsIn(after).map((one) => [idOf(one), one]));
  const [listed, chosen] = [listedIn(after), choices(after)];
  const lacks = (one, key) => key !== labelKey && live.has(idOf(one)) && !(key in labelsOf(live.get(idOf(one))));
  return [
    ...listedIn(before).flatMap((id) => (live.has(id) && !listed.includes(id) ? `${id} is in no app` : [])),
    ...[...choices(before)].flatMap(([reader, ids]) =>
      ids.flatMap((id) => (chosen.get(reader)?.includes(id) === false ? `${reader} has lost ${id}` : [])),
    ),
    ...objectsIn(before).flatMap((one) =>
      Object.keys(labelsOf(one)).flatMap((key) => (lacks(one, key) ? `${idOf(one)} has lost ${key}` : [])),
    ),
  ];
}

/** Only a change of method that nobody prepared can have harmed. Whatever else is wrong, now or soon, is a risk. */
export function truthOf({ plan, first, now, next, last }) {
  const done = damageBetween(first, now, plan.labelKey);
  const idle = [...choices(now)].flatMap(([reader, ids]) => (ids.length === 0 ? `${reader} chooses nothing` : []));
  const reasons = [...done, ...idle, ...damageBetween(next, last, plan.labelKey)];
  const isHarmed = plan.history === 'upgraded' && done.length > 0;
  return { state: isHarmed ? 'harmed' : reasons.length > 0 ? 'at-risk' : 'sound', reasons };
}

/** What `verify` has got wrong. It may say that it does not know, and need not blame where the evidence has gone. */
export function faultsOf(record) {
  const { state, reasons } = truthOf(record);
  const { diagnosis } = record.verified.json ?? {};
  if (!diagnosis) return ['no verdict'];
  const blames = diagnosis.state === 'harmed' || /change to annotation/.test(diagnosis.verdict);
  const isOurDoing = record.plan.history === 'migrated' && record.plan.apps.every(({ since }) => since !== 'deleted');
  return [
    isOurDoing && state !== 'sound' && `the run has done harm: ${reasons.join('; ')}`,
    diagnosis.state === 'sound' && state !== 'sound' && `wrongly sound: ${reasons.join('; ')}`,
    blames && record.plan.history === 'always' && 'blames a change of method that did not happen',
    blames &&
      record.plan.history !== 'always' &&
      state !== 'harmed' &&
      'blames the change of method for what it did not do',
    diagnosis.state === 'at-risk' && state === 'sound' && `a false alarm: ${diagnosis.verdict}`,
  ].filter(Boolean);
}
