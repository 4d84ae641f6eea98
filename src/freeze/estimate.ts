import { appsToReview } from '../checks/review.ts';
import type { Estimate } from '../common/result.ts';
import { listSome, pluralise } from '../common/text.ts';
import { finding } from '../findings/catalogue.ts';
import { listProjects } from '../installation/projects.ts';
import type { Migration } from '../inventory/inventory.ts';
import { isHarmlessUnfrozen, needsUnstamp, unmarked } from '../marks/marks.ts';
import type { RunRecord } from '../state/record.ts';
import type { App } from '../tracking/app.ts';
import type { Timed, Timings } from './timings.ts';

/** What a command that may not write has to assume, for a quick controller and for a slow one. */
const ASSUMED = {
  low: { refresh: 200, perApp: 10, manifests: 100, perObject: 0.05, slowRendering: 1 },
  high: { refresh: 2000, perApp: 250, manifests: 1000, perObject: 0.5, slowRendering: 10 },
};
/** The flip has every app rendered anew, which a timed refresh must not do. A chart takes this much longer to render. */
const RENDER_MS = { plain: 10, chart: 100 };
/** The calls that follow each other in a freeze, besides those for each project and object. */
const ROUND_TRIPS = { allSyncs: 25, autoSync: 8 };
/** After the flip the controller looks at every app unasked, which costs about this share of a refresh. */
const REQUEUED = 0.1;
/** What the API server spends on a patch, however many are sent at once. */
const PATCH_MS = 2;

/**
 * Estimates the freeze, and makes that a blocker if it is above `--max-freeze`. Without `timings` it is a range, of
 * which the low end counts, since the run times the controller and asks again before it freezes.
 */
export async function estimateFreeze(
  migration: Migration,
  { timings, silentClusters }: Partial<Timed> = {},
): Promise<void> {
  const { installation, record, inventory } = migration;
  const { session, controlPlane } = installation;
  // What a rehearsal times on its copy says nothing about the real controller.
  if (timings && session.options.rehearsing) return;
  const [projects, near, far] = await Promise.all([
    listProjects(controlPlane),
    roundTrip(migration, [controlPlane.context]),
    roundTrip(
      migration,
      inventory.clusters.flatMap(({ context }) => context ?? []),
    ),
  ]);
  const { sample, needed } = appsToReview(migration, silentClusters);
  const automated = inventory.apps.filter((app) => app.automated && !app.paused && record.isInFreezeScope(app));
  const lateMarks = unmarked(migration).filter((item) => timings || !isHarmlessUnfrozen(migration, item)).length;
  const patches = (count: number, trip: number): number =>
    Math.max(Math.ceil(count / session.concurrency) * trip, count * PATCH_MS);
  const windows = 3 * patches(record.freezeScope?.size ?? projects.length, near);
  const rendering = (apps: App[]): number =>
    apps.reduce((sum, app) => sum + RENDER_MS[app.helmRelease ? 'chart' : 'plain'], 0);
  const unstamping = record.isRollback ? patches(inventory.items.filter(needsUnstamp).length, far) : 0;

  const lengths = ({
    refresh,
    perApp,
    catchUp,
    manifests,
    slowRendering = 1,
  }: Timings & { slowRendering?: number }) => {
    const read = [...sample, ...needed];
    const reading = read.length * (perApp + manifests / 2) + manifests / 2 + slowRendering * rendering(read);
    const marking = lateMarks > 0 ? patches(lateMarks, far) + catchUp : 0;
    // The controller lists each cluster anew after the flip, which takes about as long as our own catching up.
    const relisting = catchUp + inventory.apps.length * perApp * REQUEUED;
    const all = ROUND_TRIPS.allSyncs * near + 3 * windows + catchUp + relisting + marking + 2 * refresh + reading;
    const comparing =
      automated.length > 0 ? refresh + automated.length * perApp + slowRendering * rendering(automated) : 0;
    return { all, auto: all + ROUND_TRIPS.autoSync * near + unstamping + comparing + windows };
  };
  const assumed = ({ perObject, ...rest }: (typeof ASSUMED)['low']) => ({
    ...rest,
    catchUp: 2 * (near + far) + inventory.items.length * perObject,
  });
  const [low, high] = [lengths(timings ?? assumed(ASSUMED.low)), lengths(timings ?? assumed(ASSUMED.high))];
  const seconds = (milliseconds: number): number => Math.ceil(milliseconds / 100) / 10;
  const others = inventory.clusters.length > 1 ? `, and up to ${Math.round(far)} ms to the others` : '';
  const trips = `A round trip takes ${Math.round(near)} ms to Argo CD's cluster${others}.`;
  const work = `${pluralise(automated.length, 'app')} with auto-sync to compare, and ${pluralise(sample.length + needed.length, 'app')} to read first`;
  record.estimate = {
    allSyncsSeconds: { low: seconds(low.all), high: seconds(high.all) },
    autoSyncSeconds: { low: seconds(low.auto), high: seconds(high.auto) },
    basis: timings
      ? `${trips} There are ${work}. A refresh was timed at ${Math.round(timings.refresh)} ms, and each further one at ${Math.round(timings.perApp)} ms.`
      : `${trips} There are ${work}. The controller is assumed to take ${ASSUMED.low.perApp} to ${ASSUMED.high.perApp} ms for each; a run times it before it freezes.`,
  };

  const { maxFreezeMs = Infinity } = record.checkpoint.choices;
  const message = `The freeze is expected to last ${span(record.estimate.autoSyncSeconds)}, and --max-freeze allows ${maxFreezeMs / 1000} s.`;
  record.report('estimate', low.auto > maxFreezeMs ? [finding('freeze-too-long', message)] : []);
}

/** The longest round trip to these contexts. Each is the better of two, since the first may open the connection. */
async function roundTrip({ installation: { session } }: Migration, contexts: string[]): Promise<number> {
  const { clock } = session.ports;
  let longest = 0;
  await session.forEach(contexts, async (context) => {
    const once = async (): Promise<number> => {
      const began = clock.now();
      await session.ports.dryRun(context).time();
      return clock.now() - began;
    };
    const best = Math.min(await once(), await once());
    longest = Math.max(longest, best);
  });
  return longest;
}

function span({ low, high }: Estimate['autoSyncSeconds']): string {
  return Math.ceil(low) === Math.ceil(high) ? `about ${Math.ceil(low)} s` : `${Math.ceil(low)} to ${Math.ceil(high)} s`;
}

/** What the gate tells the operator about the freeze. */
export function freezeBriefing({ estimate, freezeScope }: RunRecord): string[] {
  if (!estimate) return [];
  return [
    `a deny window on ${freezeScope ? `the project ${listSome([...freezeScope].sort(), 10)}` : 'every AppProject'}: nobody can sync for ${span(estimate.allSyncsSeconds)}, and auto-sync waits for ${span(estimate.autoSyncSeconds)} in all`,
  ];
}
