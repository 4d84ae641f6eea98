import { mayBeRandom, unsettledApps } from '../src/apps/probe/evidence.ts';
import { removeProbes } from '../src/apps/probe/lifetime.ts';
import { probeApps } from '../src/apps/probe/probe.ts';
import { exportFindings, exposedToExports } from '../src/audit/manifests.ts';
import { pluralise } from '../src/common/text.ts';
import type { Finding } from '../src/findings/finding.ts';
import { factsOf } from '../src/installation/inventory/inventory.ts';
import type { LiveObject } from '../src/installation/inventory/items.ts';
import { takeLease } from '../src/installation/lease.ts';
import { readOrRefillManifests } from '../src/installation/manifest-cache.ts';
import type { App } from '../src/tracking/app.ts';
import { stop, type Migration, type Step } from './step.ts';

export const probe: Step<'stop'> = {
  about:
    'Find the auto-sync apps that a new render would change. Where their status does not tell, Argo CD compares a copy.',
  writes: ['probe', 'refresh'],
  outcomes: {
    stop: 'An app with auto-sync renders at random, could not be probed, or has the last-applied annotation in Git.',
  },
  prepares: true,
  // After a kill: Up to ten probes are left, each paused or being deleted. Every command names them, and `resume`
  // removes them and probes again.
  async perform(migration) {
    const { installation, record, inventory } = migration;
    const { session } = installation;
    const facts = factsOf(migration);
    // An audit passes no gate. There, --probe is the consent to write.
    if (!session.lease) await takeLease(installation);
    await removeProbes(installation, inventory.probes.splice(0));
    if (!facts.flips) return { summary: 'no flip is to come' };

    const { renders, probed } = await judgeRenders(migration, facts.apps);
    const [summary, blockers] = [`${pluralise(probed, 'app')} probed`, record.blockers(renders).length];
    return blockers > 0
      ? stop(migration, `${summary}; ${pluralise(blockers, 'blocker')}, so nothing was stamped`, { renders })
      : { summary, findings: { renders } };
  },
};

/**
 * Does the same for the apps that have been created, given auto-sync or deployed since. Each change of method renders
 * them anew too. It resolves with whether there were any.
 *
 * The probe of an app that is not at rest waits for it. So such an app is left for a later look if it has been judged
 * before, or if the caller has to keep up with deploys meanwhile.
 */
export async function probeNewcomers(migration: Migration, which: 'all' | 'at-rest' = 'all'): Promise<boolean> {
  const { inventory, record, judged } = migration;
  // Past the flip, an invocation has had no step `probe`, and what an earlier one found may have been mended.
  record.drop('renders', ({ app = '' }) => !judged.has(app));
  const isDue = ({ name, lastDeploy, busy, compared, stale }: App): boolean =>
    (which === 'all' && !judged.has(name)) || (judged.get(name) !== lastDeploy && !busy && compared && !stale);
  const apps = inventory.apps.filter((app) => app.automated && isDue(app) && record.progress.isPlanned(app));
  if (apps.length === 0) return false;
  for (const found of (await judgeRenders(migration, apps)).renders) record.note('renders', found);
  return true;
}

/** Whether what has been found about the apps' renders stands against a change of method. */
export const hasRenderBlocker = ({ record }: Migration): boolean => record.blockers(record.under('renders')).length > 0;

async function judgeRenders(migration: Migration, apps: App[]): Promise<{ renders: Finding[]; probed: number }> {
  const { installation, record, judged } = migration;
  const names = new Set(apps.flatMap(({ name, automated }) => (automated && !judged.has(name) ? name : [])));
  for (const { name, automated, lastDeploy } of apps) if (automated) judged.set(name, lastDeploy);
  const unsettled = await unsettledApps(installation, apps);
  // Whoever accepts the new values of an app has accepted the worst that its probe could show.
  const accepted = unsettled.filter(({ name }) => record.accepts({ code: 'renders-at-random', app: name }));
  const wanted = unsettled.filter((app) => !accepted.includes(app));
  const verdicts = await probeApps(installation, wanted);
  // Reading an app's manifests can take a refresh, which may set off the self-heal of one that is not steady.
  for (const { app = '' } of record.blockers(verdicts)) names.delete(app);
  const exposed = [...exposedToExports(factsOf(migration))].filter(([{ name }]) => names.has(name));
  const read = async ([app, items]: [App, LiveObject[]]) =>
    exportFindings(app, items, await readOrRefillManifests(migration, app));
  const exports = (await installation.session.map(exposed, read, 'apps read')).flat();
  return { renders: [...verdicts, ...accepted.map(mayBeRandom), ...exports], probed: wanted.length };
}
