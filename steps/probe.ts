import { exportFindings } from '../src/apps/probe/exported.ts';
import { listProbes, removeProbes } from '../src/apps/probe/leftovers.ts';
import { probeApps } from '../src/apps/probe/probe.ts';
import { pluralise } from '../src/common/text.ts';
import type { Migration } from '../src/installation/inventory/inventory.ts';
import { takeLease } from '../src/installation/lease.ts';
import { mayBeRandom, unsettledApps } from '../src/installation/render-cache.ts';
import { needsFlip } from '../src/tracking/settings.ts';
import { stop, type Step } from './step.ts';

export const probe: Step<Migration, 'stop'> = {
  about:
    'Find the auto-sync apps that a new render would change. Where the status of an app does not settle that, Argo CD compares a copy of the Application that can neither sync nor run a hook, and the copy is removed again. Then look for the last-applied annotation in the Git of the apps that heal themselves.',
  writes: ['probe', 'refresh'],
  outcomes: {
    stop: 'An app with auto-sync renders at random, could not be probed, or has the last-applied annotation in Git.',
  },
  // After a kill: Up to ten probes are left, each paused or being deleted. Every command names them, and `resume`
  // removes them and probes again.
  async perform(migration) {
    const { installation, record, inventory } = migration;
    const { controlPlane, settings } = installation;
    // An audit passes no gate. There, --probe is the consent to write.
    if (!installation.session.lease) await takeLease(controlPlane);
    await removeProbes(controlPlane, await listProbes(controlPlane));
    record.clear('probes');
    if (!needsFlip(settings, record.checkpoint.goal)) return { summary: 'no flip is to come' };

    const unsettled = await unsettledApps(migration);
    // Whoever accepts the new values of an app has accepted the worst that its probe could show.
    const accepted = unsettled.filter(({ name }) => record.accepts({ code: 'renders-at-random', app: name }));
    const wanted = unsettled.filter((app) => !accepted.includes(app));
    const verdicts = await probeApps(installation, wanted);
    // Reading an app's manifests can take a refresh, which may set off the self-heal of one that is not steady.
    const unsteady = new Set(record.blockers(verdicts).map(({ app }) => app));
    const others = inventory.apps.filter(({ name }) => !unsteady.has(name));
    record.report('renders', [...verdicts, ...accepted.map(mayBeRandom), ...(await exportFindings(migration, others))]);

    const blockers = record.blockers(record.under('renders')).length;
    const summary = `${pluralise(wanted.length, 'app')} probed`;
    return blockers > 0 ? stop(record, `${summary}; ${pluralise(blockers, 'blocker')}`) : { summary };
  },
};
