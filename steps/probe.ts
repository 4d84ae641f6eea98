import { mayBeRandom, unsettledApps } from '../src/apps/probe/evidence.ts';
import { removeProbes } from '../src/apps/probe/lifetime.ts';
import { probeApps } from '../src/apps/probe/probe.ts';
import { exportFindings, exposedToExports } from '../src/audit/manifests.ts';
import { pluralise } from '../src/common/text.ts';
import { factsOf } from '../src/installation/inventory/inventory.ts';
import type { LiveObject } from '../src/installation/inventory/items.ts';
import { takeLease } from '../src/installation/lease.ts';
import { readOrRefillManifests } from '../src/installation/manifest-cache.ts';
import type { App } from '../src/tracking/app.ts';
import { stop, type Step } from './step.ts';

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

    const unsettled = await unsettledApps(installation, facts.apps);
    // Whoever accepts the new values of an app has accepted the worst that its probe could show.
    const accepted = unsettled.filter(({ name }) => record.accepts({ code: 'renders-at-random', app: name }));
    const wanted = unsettled.filter((app) => !accepted.includes(app));
    const verdicts = await probeApps(installation, wanted);
    // Reading an app's manifests can take a refresh, which may set off the self-heal of one that is not steady.
    const unsteady = new Set(record.blockers(verdicts).map(({ app }) => app));
    const exposed = [...exposedToExports(facts)].filter(([{ name }]) => !unsteady.has(name));
    const read = async ([app, items]: [App, LiveObject[]]) =>
      exportFindings(app, items, await readOrRefillManifests(migration, app));
    const renders = [
      ...verdicts,
      ...accepted.map(mayBeRandom),
      ...(await session.map(exposed, read, 'apps read')).flat(),
    ];

    const [summary, blockers] = [`${pluralise(wanted.length, 'app')} probed`, record.blockers(renders).length];
    return blockers > 0
      ? stop(migration, `${summary}; ${pluralise(blockers, 'blocker')}, so nothing was stamped`, { renders })
      : { summary, findings: { renders } };
  },
};
