import type { Finding } from '../src/report/result.ts';
import { learnDeclared } from '../src/runbook/manifests.ts';
import { needsRelabel, needsUnstamp, unmarked } from '../src/runbook/marking.ts';
import type { Run } from '../src/runbook/run.ts';
import { type LiveItem, trackedItems } from '../src/runbook/items.ts';
import { clusterNamed, isReachable } from '../src/runbook/site.ts';
import type { Step } from '../src/runbook/step.ts';
import { trial } from '../src/runbook/trial.ts';
import { trialOfSetup } from '../src/runbook/trial-setup.ts';
import { count } from '../src/runbook/ui.ts';
import { truncateLabel } from '../src/tracking/id.ts';
import { needsFlip } from '../src/tracking/settings.ts';

export const gate: Step = {
  about: 'Try every patch as a dry run, then show the plan and ask.',
  async perform(run) {
    const { checkpoint } = run;
    run.report('trial', []);
    run.report('stamp', []);
    run.report('review', []);
    const repairs = !needsFlip(run.site.settings, checkpoint.goal) && checkpoint.stage === 'before-flip';
    const later = repairs ? await unfinished(run) : run.isRollback ? [] : trackedItems(run);
    const items = [...new Set([...unmarked(run), ...later])];
    if (repairs) {
      const names = new Set(items.flatMap(({ app }) => app?.name ?? []));
      for (const name of names) run.finishedApps.delete(name);
      checkpoint.scope = [...new Set([...(checkpoint.scope ?? []), ...names])];
      if (checkpoint.scope.length === 0 && !hasWindowsToLift(run)) {
        return { summary: 'nothing is left to do', verdict: 'nothing-to-do' };
      }
    }
    const found = new Map<LiveItem, Finding | undefined>();
    await run.each(items, async (item) => found.set(item, await trial(run, item)), 'patches tried');
    const objections = [...(await trialOfSetup(run)), ...items.flatMap((item) => found.get(item) ?? [])];
    run.report('trial', objections);
    return { summary: `${count(items.length, 'object')} tried, ${count(objections.length, 'objection')}` };
  },
};

/** On an installation that is already flipped, the objects that still carry a mark which they should not. */
async function unfinished(run: Run): Promise<LiveItem[]> {
  const items = trackedItems(run);
  if (run.isRollback) return items.filter(needsUnstamp);
  const keeps = run.checkpoint.goal.method === 'annotation+label';
  const doubtful = items.filter(
    ({ app, labels, state }) =>
      state === 'migrated' &&
      labels[run.site.settings.labelKey] !== (keeps && app ? truncateLabel(app.instance) : undefined),
  );
  await learnDeclared(run, doubtful);
  return doubtful.filter((item) => needsRelabel(run, item));
}

function hasWindowsToLift(run: Run): boolean {
  const reachable = new Set(
    run.inventory.apps.filter((app) => isReachable(clusterNamed(run, app.cluster))).map(({ name }) => name),
  );
  return (
    run.findings.some(({ code }) => code === 'freeze-left') ||
    run.holds.some(({ app, reason }) => reason === 'settings' || (reason === 'unreachable' && reachable.has(app)))
  );
}
