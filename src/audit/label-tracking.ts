import { nameOf } from '../common/kube-object.ts';
import { accepting, type Finding } from '../findings/finding.ts';
import type { Facts } from '../installation/inventory/inventory.ts';
import { kubectlFor, type LiveObject } from '../installation/inventory/items.ts';
import { doubtAboutApp, isUnpruned } from '../tracking/doubt.ts';
import { fitsInLabel } from '../tracking/id.ts';
import { listedBy } from '../tracking/ownership.ts';
import { finding } from './codes/index.ts';
import { knownChanges } from './label-changes.ts';
import { describeVerdict, detailsOf } from './selectors/findings.ts';
import { simulate } from './selectors/simulate.ts';

/** What label tracking would now prune or fail to deploy. */
export function labelHazards(facts: Facts): Finding[] {
  if (facts.settings.method === 'label') return [];
  const tooLong = facts.apps
    .filter(({ instance }) => !fitsInLabel(instance))
    .map(({ name }) => finding('rollback-name-too-long', `${name} has a name over 63 bytes.`, { app: name }));
  return [...facts.items.flatMap((item) => prunable(facts, item)), ...tooLong];
}

function prunable(facts: Facts, item: LiveObject): Finding[] {
  const { classifier, labelKey } = facts;
  const app = classifier.named(item.labels[labelKey], item.ref.cluster);
  if (!app || item.tracked || item.inGit || item.owned || item.state === 'exempt') return [];
  const doubt = doubtAboutApp(app);
  const entry = listedBy(classifier.claims(item.ref), app);
  // A copy of an id is listed like `hook: Skip`, but label tracking would prune it.
  if (item.hook || (!doubt && entry && item.id === undefined && isUnpruned(entry))) return [];
  const takes = `${app.name} would take ${nameOf(item.ref)} for its own, and could prune it`;
  const details = { app: app.name, object: item.ref };
  if (!doubt) {
    return [
      finding('rollback-prunes', `${takes}.`, {
        ...details,
        commands: [kubectlFor(facts, item, 'label', `${labelKey}-`)],
      }),
    ];
  }
  const fix = `Roll back once Argo CD has compared ${app.name}, or take the risk with \`${accepting('rollback-prunes', item.ref)}\`.`;
  return [
    finding('rollback-prunes', `${takes} unless it is in Git. That is unknown, since ${doubt.because}.`, {
      ...details,
      fix,
    }),
  ];
}

/** The selectors that will match differently once every tracked object has the label of its app. */
export function selectorsWithLabel(facts: Facts): Finding[] {
  const verdicts = simulate(facts.selectorIndex, knownChanges(facts)).filter(({ verdict }) => verdict !== 'safe');
  return verdicts.map((verdict) =>
    finding('rollback-changes-selector', describeVerdict(verdict), detailsOf(facts, verdict)),
  );
}
