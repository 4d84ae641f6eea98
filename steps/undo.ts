import { allowManualSyncs } from '../src/freeze/projects.ts';
import type { Migration } from '../src/inventory/inventory.ts';
import { editMarks } from '../src/inventory/objects.ts';
import { lacksLabel } from '../src/marks/marks.ts';
import { writeSettings } from '../src/setting/tracking-method.ts';
import { needsFlip } from '../src/tracking/settings.ts';
import type { Step } from './step.ts';

/** Long enough for the controller to see argocd-cm before it sees a refresh. */
const SETTLE_MS = 1000;

export const undo: Step<Migration> = {
  about:
    'Put the tracking method back, because the review found a blocker. If that method is label, first restore any label that is missing. The ids stay. Then let people sync again, except in a project with an allow window.',
  writes: ['marks', 'settings', 'refresh', 'windows'],
  outcomes: {},
  // After a kill: The permanent freeze stays. If argocd-cm is back, `resume` goes through the gate and flips again; if
  // not, it goes on at `freeze`. Either way `review` decides anew.
  async perform(migration) {
    const { installation, record } = migration;
    const { session } = installation;
    const { origin } = record.checkpoint;
    const flipped = needsFlip(installation.settings, origin);
    if (flipped) {
      if (origin.method === 'label') await restoreLabels(migration);
      await writeSettings(installation, origin);
      await session.ports.clock.sleep(SETTLE_MS, session.signal);
    }
    await allowManualSyncs(migration);
    return {
      summary: flipped ? `back to ${origin.method}; the stamps stay` : 'there was no flip to undo',
    };
  },
};

/** An earlier attempt at the review may have relabelled some objects before this one found the blocker. */
async function restoreLabels({ installation, inventory }: Migration): Promise<void> {
  const { session } = installation;
  const { labelKey } = installation.settings;
  const items = inventory.items.filter((item) => lacksLabel(installation, item));
  await session.forEach(items, (item) =>
    editMarks(installation, item, () => ({ labelKey, label: item.app?.instance })),
  );
}
