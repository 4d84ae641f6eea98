import { refreshApps } from '../src/runbook/apps.ts';
import { byApp, needsUnstamp } from '../src/runbook/marking.ts';
import { editMarks } from '../src/runbook/objects.ts';
import type { Run } from '../src/runbook/run.ts';
import { itemsByApp, type LiveItem, trackedItems } from '../src/runbook/items.ts';
import type { Step } from '../src/runbook/step.ts';
import { count } from '../src/runbook/ui.ts';

export const unstamp: Step = {
  about: 'Take the tracking id off every object that has its label back.',
  async perform(run) {
    const items = trackedItems(run).filter(needsUnstamp);
    await run.each(byApp(items), (item) => removeId(run, item), 'ids removed');
    const touched = itemsByApp(items);
    await refreshApps(
      run,
      run.inventory.apps.filter(({ name }) => touched.has(name)),
      'apps refreshed',
    );
    return { summary: `${count(items.length, 'id')} removed` };
  },
};

function removeId(run: Run, item: LiveItem): Promise<boolean> {
  const { labelKey } = run.site.settings;
  return editMarks(run, item, ({ metadata }) =>
    metadata.labels?.[labelKey] === item.app?.instance ? { labelKey, id: null, installationId: null } : undefined,
  );
}
