import { finding } from '../src/findings/catalogue.ts';
import { about, kubectlFor } from '../src/findings/objects.ts';
import { labelChanges, selectorFindings } from '../src/findings/selectors.ts';
import type { Finding } from '../src/report/result.ts';
import type { Run } from '../src/runbook/run.ts';
import type { Step } from '../src/runbook/step.ts';
import { count } from '../src/runbook/ui.ts';
import { fitsInLabel } from '../src/tracking/id.ts';
import { nameOf } from '../src/tracking/object.ts';

export const rollbackScan: Step = {
  about: 'Find what label tracking would now prune or fail to deploy.',
  async perform(run) {
    const hazards = run.site.settings.method === 'label' ? [] : [...prunable(run), ...longNames(run)];
    const selectors = selectorFindings(run, labelChanges(run, true)).filter(({ code }) => code !== 'selector-safe');
    run.report('routes', hazards);
    run.report('selectors', selectors);
    return { summary: `${count(hazards.length, 'hazard')}, ${count(selectors.length, 'selector')} affected` };
  },
};

function prunable(run: Run): Finding[] {
  const { labelKey } = run.site.settings;
  const { items, classifier } = run.inventory;
  return items.flatMap((item) => {
    const app = classifier.named(item.labels[labelKey], item.ref.cluster);
    if (!app || item.tracked || item.inGit || item.owned || item.state === 'exempt') return [];
    const message = `${app.name} would take ${nameOf(item.ref)} for its own, and could prune it.`;
    return {
      ...about(item, 'rollback-prunes', message, [kubectlFor(run, item, 'label', `${labelKey}-`)]),
      app: app.name,
    };
  });
}

function longNames(run: Run): Finding[] {
  return run.inventory.apps
    .filter(({ instance }) => !fitsInLabel(instance))
    .map(({ name }) => finding('rollback-name-too-long', `${name} has a name over 63 bytes.`, { app: name }));
}
