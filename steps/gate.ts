import { hasFault } from '../src/errors.ts';
import { about } from '../src/findings/objects.ts';
import type { Finding } from '../src/report/result.ts';
import { learnDeclared } from '../src/runbook/manifests.ts';
import { needsRelabel, needsUnstamp, preFlipEdit, unmarked } from '../src/runbook/marking.ts';
import { contextOf, targetOf } from '../src/runbook/objects.ts';
import type { Run } from '../src/runbook/run.ts';
import { type LiveItem, trackedItems } from '../src/runbook/scan.ts';
import { clusterNamed, isReachable } from '../src/runbook/site.ts';
import type { Step } from '../src/runbook/step.ts';
import { count, some } from '../src/runbook/ui.ts';
import { changedPaths, content } from '../src/tracking/compare.ts';
import { truncateLabel } from '../src/tracking/id.ts';
import { nameOf } from '../src/tracking/object.ts';
import { markPatch } from '../src/tracking/patches.ts';
import { needsFlip } from '../src/tracking/settings.ts';

const WEBHOOK_PATIENCE_MS = 15_000;

export const gate: Step = {
  about: 'Try every patch as a dry run, then show the plan and ask.',
  async perform(run) {
    const { checkpoint } = run;
    run.report('trial', []);
    run.report('stamp', []);
    const items = unmarked(run);
    if (!needsFlip(run.site.settings, checkpoint.goal) && checkpoint.stage === 'before-flip') {
      const left = [...items, ...(await unfinished(run))];
      checkpoint.scope = [...new Set([...(checkpoint.scope ?? []), ...left.flatMap(({ app }) => app?.name ?? [])])];
      if (checkpoint.scope.length === 0 && !hasWindowsToLift(run))
        return { summary: 'nothing is left to do', verdict: 'nothing-to-do' };
    }
    const found = new Map<LiveItem, Finding | undefined>();
    await run.each(items, async (item) => found.set(item, await trial(run, item)), 'patches tried');
    const objections = items.flatMap((item) => found.get(item) ?? []);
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
    ({ app, labels }) =>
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

/** Has the API server run the patch through admission without storing it. Argo CD offers no such thing for a spoke. */
async function trial(run: Run, item: LiveItem): Promise<Finding | undefined> {
  const context = contextOf(run, item);
  if (context === undefined) return undefined;
  const kube = run.ports.probe(context);
  const { labelKey } = run.site.settings;
  try {
    return await run.despiteConflicts(async () => {
      const object = await kube.get(targetOf(item));
      const edit = object && preFlipEdit(run, item, object);
      const patch = edit && markPatch(object, edit);
      if (!patch) return undefined;
      const result = await kube.patch(targetOf(item), patch, { dryRun: true, patienceMs: WEBHOOK_PATIENCE_MS });
      if (markPatch(result, { ...edit, keepLastApplied: true })) {
        return about(item, 'stamp-refused', `A webhook takes the mark off ${nameOf(item.ref)} again.`);
      }
      const changes = changedPaths(content(object, labelKey), content(result, labelKey)).map((path) => path.join('.'));
      return changes.length > 0
        ? about(item, 'stamp-mutated', `Patching ${nameOf(item.ref)} would also change ${some(changes)}.`)
        : undefined;
    });
  } catch (error) {
    if (hasFault(error, 'missing')) return undefined;
    const webhookDown = hasFault(error, 'transient') && error.message.includes('failed calling webhook');
    if (!hasFault(error, 'refused', 'forbidden') && !webhookDown) throw error;
    return about(item, 'stamp-refused', `${nameOf(item.ref)} cannot be patched. ${error.message}`);
  }
}
