import { hasFault, RetrackError } from '../common/errors.ts';
import type { Reading } from '../common/reading.ts';
import { listSome } from '../common/text.ts';
import { finding } from '../findings/catalogue.ts';
import { readApplication, toApp } from '../installation/apps.ts';
import type { ControlPlane } from '../installation/control-plane.ts';
import type { Rendered } from '../installation/installation.ts';
import { readProject } from '../installation/projects.ts';
import type { Migration } from '../inventory/inventory.ts';
import type { LiveObject } from '../inventory/items.ts';
import { readObjects } from '../inventory/objects.ts';
import { keyOf, type KubeObject, nameOf } from '../kube/object.ts';
import { type App, isBusy, sameSources } from '../tracking/app.ts';
import type { Application } from '../tracking/application.ts';
import { changesByArgo, digest } from '../tracking/compare.ts';
import { TRACKING_ID } from '../tracking/id.ts';
import { slimReading } from '../tracking/marks.ts';
import { leftoverIn } from '../tracking/sync-record.ts';
import { applyObstacle, appObstacle } from '../tracking/sync-rules.ts';
import type { Project } from '../tracking/windows.ts';
import { takeManifests } from './declared-labels.ts';
import { readRendered } from './manifest-cache.ts';
import { BUSY_MS, finishOperation, hasLanded, type Started, startOperation } from './operation.ts';
import { circumstances } from './sync-windows.ts';
import { reactionObstacle } from './verdicts.ts';
import { routeObjects } from './waves.ts';

export interface SyncReport {
  /** The app as last read, unless it has been deleted. */
  app?: App;
  synced: number;
  /** The objects that are known to have the label that Git declares. */
  settled: Set<LiveObject>;
  /** Why the app, or the rest of it, was passed over. */
  obstacle?: string;
  failure?: string;
  /** The sync changed an object beyond its tracking metadata. */
  harmed?: boolean;
  /** The app's manifests, if they were asked for. */
  rendered?: Reading<Rendered>;
}

/** The operations that may be on an app because we have asked for them and have not yet seen them off. */
export type OpenOperations = Map<App, Started>;

export const UNREADABLE = 'its manifests cannot be read';

const BLOCKED_TRIES = 3;

/**
 * Has Argo CD apply those of an app's objects for which that changes nothing but their tracking metadata. Nothing on the
 * app records how far a broken-off attempt got, so the next one begins at the first wave, which is just as harmless.
 */
export async function safeSync(
  migration: Migration,
  known: App,
  items: LiveObject[],
  open: OpenOperations,
): Promise<SyncReport> {
  const { installation } = migration;
  const { controlPlane } = installation;
  const report: SyncReport = { synced: 0, settled: new Set() };
  const application = await whenIdle(controlPlane, known);
  if (!application) return { ...report, obstacle: 'it was deleted' };
  const app = (report.app = toApp(controlPlane, application));
  const waves = routeObjects(migration, app, items);
  report.obstacle = await obstacleNow(migration, application);
  if (report.obstacle || waves.length === 0) return report;

  const rendered = (report.rendered = await readRendered(migration, app));
  await takeManifests(migration, app, items, rendered);
  if (rendered.is !== 'known') return { ...report, obstacle: UNREADABLE };
  const sync = new AppSync(migration, app, operationMark(application), rendered.value, report, open);
  for (const [wave, members] of waves) {
    await sync.wave(wave, members, waves.length === 1);
    if (report.obstacle || report.failure || report.harmed) break;
  }
  return report;
}

class AppSync {
  constructor(
    private readonly migration: Migration,
    private readonly app: App,
    /** The operation that we expect to find as the app's last: any other means that someone has synced since. */
    private readonly lastOperation: string,
    private readonly rendered: Rendered,
    private readonly report: SyncReport,
    private readonly open: OpenOperations,
  ) {}

  async wave(wave: number, members: LiveObject[], alone: boolean): Promise<void> {
    const { migration, app, report } = this;
    for (let tries = 1; ; tries++) {
      const started = await this.#start(wave, members, alone);
      if (!started) return;
      const outcome = await finishOperation(migration, app, started);
      this.open.delete(app);
      // Just after the thaw, the controller may not have seen the window go.
      if (outcome.ended === 'blocked' && tries < BLOCKED_TRIES) continue;
      if (outcome.ended === 'blocked') report.obstacle = 'a sync window blocked it';
      else if (outcome.ended === 'gone') report.obstacle = 'someone else synced or deleted it meanwhile';
      else await this.#check(started.before, outcome.ended === 'succeeded');
      if (outcome.ended === 'failed') report.failure = outcome.why;
      return;
    }
  }

  #start(wave: number, members: LiveObject[], alone: boolean) {
    const { migration, app, report } = this;
    const { installation, record } = migration;
    const { session, controlPlane } = installation;
    let sent: (Started & { before: Map<LiveObject, KubeObject> }) | undefined;
    return session.retryOnConflict(async () => {
      // The app is read last, so that the patch that is conditional on it follows at once.
      const objects = await readObjects(installation, members);
      const application = await readApplication(controlPlane, app);
      // The request may have got through although its answer was lost.
      if (application && sent && hasLanded(record, application, sent.request)) return sent;
      report.obstacle = application
        ? (this.#movedOn(application) ?? (await obstacleNow(migration, application)))
        : 'it was deleted';
      if (!application || report.obstacle) return undefined;
      const now = toApp(controlPlane, application);
      const still = routeObjects(migration, now, members).flatMap(([, items]) => items);
      const before = new Map<LiveObject, KubeObject>();
      for (const item of still) {
        const live = objects.get(item);
        const obstacle = this.#applyObstacle(item, live, now);
        if (obstacle) record.routes.set(keyOf(item.ref), obstacle);
        else if (live) before.set(item, live);
      }
      if (before.size === 0) return undefined;
      const resources = [...before.keys()].map(({ ref: { cluster, ...resource } }) => resource);
      sent = { request: { wave, resources, alone }, replaced: application, before };
      this.open.set(app, sent);
      try {
        await startOperation(migration, now, sent);
        return sent;
      } catch (error) {
        // Argo CD says "permission denied" of an app that is not there.
        if (!hasFault(error, 'missing', 'forbidden') || (await readApplication(controlPlane, app))) throw error;
        report.obstacle = 'it was deleted';
        return undefined;
      }
    });
  }

  #movedOn(application: Application): string | undefined {
    const now = toApp(this.migration.installation.controlPlane, application);
    if (now.revision !== this.app.revision || now.specDigest !== this.app.specDigest) {
      return 'a commit or a new spec arrived';
    }
    return operationMark(application) === this.lastOperation ? undefined : 'someone else synced it meanwhile';
  }

  #applyObstacle(item: LiveObject, live: KubeObject | undefined, app: App): string | undefined {
    if (!live) return 'it was deleted';
    if (live.metadata.annotations?.[TRACKING_ID] !== item.id) return 'its tracking id has changed';
    const manifest = this.rendered.get(keyOf(item.ref));
    if (!manifest) return 'its manifest cannot be read';
    const { labelKey } = this.migration.installation.settings;
    const relabels = manifest.metadata.labels?.[labelKey] !== live.metadata.labels?.[labelKey];
    return (
      applyObstacle(manifest, live, app, labelKey) ?? reactionObstacle(this.migration, item, relabels ? 'label' : 'any')
    );
  }

  async #check(before: Map<LiveObject, KubeObject>, succeeded: boolean): Promise<void> {
    const { migration, app, report } = this;
    const { installation, record, inventory } = migration;
    const { labelKey } = installation.settings;
    for (const [item, after] of await readObjects(installation, [...before.keys()])) {
      const earlier = before.get(item);
      if (!after || !earlier) continue;
      item.reading = slimReading(after);
      const changes = changesByArgo(earlier, after, labelKey);
      if (changes.length > 0) {
        report.harmed = true;
        const message = `The sync of ${app.name} changed ${listSome(changes)} of ${nameOf(item.ref)}.`;
        record.add('harm', finding('sync-changed-object', message, { app: app.name, object: item.ref }));
      }
      if (!succeeded) continue;
      if (after.metadata.annotations?.[TRACKING_ID] !== item.id) {
        throw new RetrackError(
          `After its sync, ${nameOf(item.ref)} does not have its tracking id.`,
          'Resume to stamp it again.',
          'refused',
        );
      }
      report.synced++;
      if ((after.metadata.labels?.[labelKey] ?? null) === inventory.declared.get(keyOf(item.ref))) {
        report.settled.add(item);
      }
    }
  }
}

/** The app once no operation runs on it. Someone else's is given a while, and never ended. */
async function whenIdle(controlPlane: ControlPlane, app: App): Promise<Application | undefined> {
  const { session } = controlPlane;
  let application = await readApplication(controlPlane, app);
  if (!application || !isBusy(application)) return application;
  const idle = async (): Promise<true | undefined> => {
    application = await readApplication(controlPlane, app);
    return !application || !isBusy(application) || toApp(controlPlane, application).stalled || undefined;
  };
  await session.poll(idle, Math.min(BUSY_MS, session.timeoutMs));
  return application;
}

async function obstacleNow(
  migration: Pick<Migration, 'installation' | 'record'>,
  application: Application,
): Promise<string | undefined> {
  const { installation } = migration;
  const { controlPlane } = installation;
  const app = toApp(controlPlane, application);
  const names = new Set([app.project, ...installation.settings.globalProjects.map(({ projectName }) => projectName)]);
  const projects = (await Promise.all([...names].map((name) => readProject(controlPlane, name)))).filter(
    (project): project is Project => !!project,
  );
  const { spec, status } = application;
  const compared = status?.sync?.comparedTo ?? {};
  const current =
    sameSources(compared, spec) && (compared.destination?.namespace ?? '') === (spec.destination?.namespace ?? '');
  return (
    appObstacle(app, circumstances(migration, app, projects)) ??
    // Our sync would put the record back when it ends.
    (leftoverIn(application) ? 'the record of an earlier sync is still on it' : undefined) ??
    (spec.sourceHydrator ? 'its source is hydrated, and cannot be pinned' : undefined) ??
    (current ? undefined : 'its spec has changed since Argo CD compared it')
  );
}

function operationMark({ status }: Application): string {
  const state = status?.operationState;
  return digest([state?.startedAt, state?.finishedAt, state?.syncResult?.revision]);
}
