import { RetrackError, tolerate } from '../../common/errors.ts';
import { keyOf, nameOf, type KubeObject } from '../../common/kube-object.ts';
import type { Reading } from '../../common/reading.ts';
import { listSome } from '../../common/text.ts';
import { readApplication, toApp } from '../../installation/apps.ts';
import { readProject, type ControlPlane } from '../../installation/control-plane.ts';
import type { Installation, Rendered } from '../../installation/installation.ts';
import type { LiveObject } from '../../installation/inventory/items.ts';
import { readObject } from '../../installation/inventory/objects.ts';
import { isSyncDenied } from '../../installation/permissions.ts';
import { isBusy, type App } from '../../tracking/app.ts';
import type { Application } from '../../tracking/application.ts';
import { changesByArgo, digest } from '../../tracking/difference.ts';
import { TRACKING_ID } from '../../tracking/id.ts';
import { slimReading } from '../../tracking/marks.ts';
import type { Project } from '../../tracking/project.ts';
import { finding } from '../codes.ts';
import {
  BUSY_MS,
  finishOperation,
  hasLanded,
  operationFor,
  startOperation,
  type Requested,
  type Syncing,
} from './operation.ts';
import { candidates, chooseRoute, withoutObject, type Route } from './route.ts';
import { applyObstacle } from './rules.ts';

export interface SyncReport extends Route {
  /** The app as last read, unless it has been deleted. */
  app?: App;
  failure?: string;
  /** The sync changed its object beyond the tracking metadata. */
  harmed?: boolean;
  /** Its manifests were asked for, and could not be read. */
  unread?: boolean;
}

/** The operations that may be on an app because we have asked for them, each with the way to see it off. */
export type OpenOperations = Map<App, () => Promise<SyncReport>>;

export const UNREADABLE = 'its manifests cannot be read';
const DELETED = 'it was deleted';
/** Each object that is tried costs a request, and an app that is patched is migrated just as fully. */
const MOST_TRIED = 5;

type Sent = Requested & Route & { item: LiveObject; before: KubeObject };

/** Has Argo CD apply one of an app's objects, for which that changes nothing but the tracking metadata. */
export async function proofSync(
  syncing: Syncing,
  listed: App,
  items: LiveObject[],
  open: OpenOperations,
  readManifests: (app: App) => Promise<Reading<Rendered>>,
): Promise<SyncReport> {
  const { installation } = syncing;
  const application = await whenIdle(installation, listed);
  if (!application) return { obstacle: DELETED };
  const app = toApp(installation, application);
  // Our sync would put that record back when it ends.
  if (app.leftover) return { app, obstacle: 'the record of an earlier sync is still on it' };
  const projects = await projectsOf(installation, app);
  const planned = chooseRoute(syncing, app, items, projects);
  if (!planned.object) return { app, ...planned };
  // Our operation goes through kubectl, so Argo CD would not refuse it.
  if (await isSyncDenied(installation, app, projects)) return { app, obstacle: "Argo CD's policy denies you its sync" };

  const rendered = await readManifests(app);
  if (rendered.is !== 'known') return { app, unread: true, obstacle: UNREADABLE };
  const sent = await start(syncing, application, items, rendered.value, (one) =>
    open.set(app, () => finish(syncing, app, one)),
  );
  const ended = 'item' in sent ? await finish(syncing, app, sent) : sent;
  open.delete(app);
  return { app, ...ended };
}

/** Writes the operation, unless the app has moved on from the reading `seen`, to which its manifests belong. */
function start(
  syncing: Syncing,
  seen: Application,
  items: LiveObject[],
  rendered: Rendered,
  onSending: (sent: Sent) => void,
): Promise<Sent | Route> {
  const { installation, record } = syncing;
  const app = toApp(installation, seen);
  let sent: Sent | undefined;
  return installation.session.retryOnConflict(async () => {
    const [chosen, projects] = await Promise.all([
      choose(syncing, app, items, rendered),
      projectsOf(installation, app),
    ]);
    // The app is read last, so that the patch that is conditional on it follows at once.
    const application = await readApplication(installation, app);
    if (!application) return { obstacle: DELETED };
    // The request may have got through although its answer was lost.
    if (sent && hasLanded(application, sent)) return sent;
    if (standingOf(application) !== standingOf(seen)) return { obstacle: 'a commit, an edit or a sync came first' };
    const { obstacle } = chooseRoute(syncing, toApp(installation, application), items, projects);
    if (obstacle) return { obstacle };
    if (!('item' in chosen)) return chosen;
    sent = {
      ...chosen,
      operation: operationFor(record.aim.runId, application, chosen.item.ref),
      replaced: application,
    };
    onSending(sent);
    const written = await startOperation(installation, app, sent).then(() => sent, tolerate('missing'));
    return written ?? { obstacle: DELETED };
  });
}

/** The first object that is as its manifest has it. */
async function choose(syncing: Syncing, app: App, items: LiveObject[], rendered: Rendered) {
  const { installation } = syncing;
  const passed = new Map<string, string>();
  for (const item of candidates(syncing, app, items).slice(0, MOST_TRIED)) {
    const key = keyOf(item.ref);
    const [manifest, live] = [rendered.get(key), await readObject(installation, item)];
    if (!manifest || !live || live.metadata.annotations?.[TRACKING_ID] !== item.id) {
      passed.set(key, 'it has changed since the scan');
      continue;
    }
    const obstacle = applyObstacle(manifest, live, app, installation.settings.labelKey);
    if (!obstacle) return { item, before: live, passed };
    passed.set(key, obstacle);
  }
  return withoutObject(syncing, app, items, passed);
}

/** Sees the operation off, and compares its object however it has ended. */
async function finish(syncing: Syncing, app: App, sent: Sent): Promise<SyncReport> {
  const { installation, record } = syncing;
  const { item, before, passed, replaced } = sent;
  const outcome = await finishOperation(syncing, app, sent);
  const after = await readObject(installation, item);
  if (after) Object.assign(item, { reading: slimReading(after), labels: after.metadata.labels ?? {} });
  const changes = after ? changesByArgo(before, after, installation.settings.labelKey) : [];
  if (changes.length > 0) {
    const changed = `changed ${listSome(changes)} of ${nameOf(item.ref)}`;
    const now = await readApplication(installation, app);
    const isAlone = outcome.ended !== 'met' && now && !isBusy(now) && lastSyncOf(now) === lastSyncOf(replaced);
    if (!isAlone) return { passed, obstacle: `someone else's sync ${changed} meanwhile` };
    const message = `The sync of ${app.name} ${changed}.`;
    record.note('events', finding('sync-changed-object', message, { app: app.name, object: item.ref }));
    return { harmed: true };
  }
  if (outcome.ended === 'failed') return { passed, failure: outcome.why };
  if (outcome.ended !== 'succeeded' || !after) return { passed, obstacle: PASSED_OVER[outcome.ended] };
  if (after.metadata.annotations?.[TRACKING_ID] === item.id) return { passed, object: item.ref };
  const message = `After its sync, ${nameOf(item.ref)} does not have its tracking id.`;
  throw new RetrackError(message, 'Resume to stamp it again.', 'refused');
}

const PASSED_OVER = {
  blocked: 'a sync window blocked it',
  gone: 'someone else synced or deleted it meanwhile',
  met: "someone else's request met ours",
  succeeded: 'its object was deleted meanwhile',
};

/** The app once no operation runs on it. Someone else's is given a while, and never ended. */
async function whenIdle(controlPlane: ControlPlane, app: App): Promise<Application | undefined> {
  const { session } = controlPlane;
  let application: Application | undefined;
  const idle = async (): Promise<true | undefined> => {
    application = await readApplication(controlPlane, app);
    return !application || !isBusy(application) || toApp(controlPlane, application).stalled || undefined;
  };
  await session.poll(idle, Math.min(BUSY_MS, session.timeoutMs));
  return application;
}

/** The app's own project and the global ones, as they are now. */
async function projectsOf(installation: Installation, app: App): Promise<Project[]> {
  const names = new Set([app.project, ...installation.settings.globalProjects.map(({ projectName }) => projectName)]);
  return (await Promise.all([...names].map((name) => readProject(installation, name)))).filter((one) => !!one);
}

const lastSyncOf = ({ status }: Application): string => digest(status?.operationState);

function standingOf(application: Application): string {
  const { revision, revisions } = application.status?.sync ?? {};
  return digest([application.spec, revision, revisions, lastSyncOf(application)]);
}
