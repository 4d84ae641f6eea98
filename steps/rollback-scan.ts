import { labelChanges } from '../src/audit/label-changes.ts';
import { selectorFindings } from '../src/audit/selectors/findings.ts';
import { selfSyncFindings } from '../src/audit/self-syncs.ts';
import { nameOf } from '../src/common/kube-object.ts';
import type { Finding } from '../src/common/result.ts';
import { pluralise } from '../src/common/text.ts';
import { finding } from '../src/findings/catalogue.ts';
import type { Inventory, Migration } from '../src/installation/inventory/inventory.ts';
import { accepting, kubectlFor, objectFinding } from '../src/installation/inventory/objects.ts';
import { renderFindings } from '../src/installation/render-cache.ts';
import { doubtAboutApp, isUnpruned } from '../src/tracking/doubt.ts';
import { fitsInLabel } from '../src/tracking/id.ts';
import { listedBy } from '../src/tracking/ownership.ts';
import { needsFlip } from '../src/tracking/settings.ts';
import type { Step } from './step.ts';

export const rollbackScan: Step<Migration> = {
  about: 'Find what label tracking would now prune or fail to deploy.',
  writes: [],
  outcomes: {},
  async perform(migration) {
    const { installation, record, inventory } = migration;
    const hazards = installation.settings.method === 'label' ? [] : [...prunable(migration), ...longNames(inventory)];
    const selectors = selectorFindings(migration, labelChanges(migration, true)).filter(
      ({ code }) => code !== 'selector-safe',
    );
    record.report('routes', [...hazards, ...selfSyncFindings(migration)]);
    record.report(
      'renders',
      needsFlip(installation.settings, record.checkpoint.goal) ? await renderFindings(migration) : [],
    );
    record.report('selectors', selectors);
    return { summary: `${pluralise(hazards.length, 'hazard')}, ${pluralise(selectors.length, 'selector')} affected` };
  },
};

function prunable({ installation, inventory }: Migration): Finding[] {
  const { controlPlane } = installation;
  const { labelKey } = installation.settings;
  const { items, classifier } = inventory;
  return items.flatMap((item) => {
    const app = classifier.named(item.labels[labelKey], item.ref.cluster);
    if (!app || item.tracked || item.inGit || item.owned || item.state === 'exempt') return [];
    const doubt = doubtAboutApp(app);
    const listed = listedBy(classifier.claims(item.ref), app);
    // A copy of an id is listed like `hook: Skip`, but label tracking would prune it.
    if (item.hook || (!doubt && listed && item.id === undefined && isUnpruned(listed))) return [];
    const takes = `${app.name} would take ${nameOf(item.ref)} for its own`;
    if (!doubt) {
      const unlabel = kubectlFor(controlPlane, item, 'label', `${labelKey}-`);
      return { ...objectFinding(item, 'rollback-prunes', `${takes}, and could prune it.`, [unlabel]), app: app.name };
    }
    const message = `${takes}, and could prune it unless it is in Git. That is unknown, since ${doubt.because}.`;
    const fix = `Roll back once Argo CD has compared ${app.name}, or take the risk with \`${accepting('rollback-prunes', item)}\`.`;
    return { ...objectFinding(item, 'rollback-prunes', message), app: app.name, fix };
  });
}

function longNames(inventory: Inventory): Finding[] {
  return inventory.apps
    .filter(({ instance }) => !fitsInLabel(instance))
    .map(({ name }) => finding('rollback-name-too-long', `${name} has a name over 63 bytes.`, { app: name }));
}
