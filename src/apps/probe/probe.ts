import { APPLICATION } from '../../cluster/ports.ts';
import { isSecret, keyOf, nameOf, type ObjectRef } from '../../common/kube-object.ts';
import { listSome } from '../../common/text.ts';
import type { Finding } from '../../findings/finding.ts';
import { healsDrift, readApp, readApplication, toApp } from '../../installation/apps.ts';
import { clusterEntryOf } from '../../installation/clusters.ts';
import type { Installation } from '../../installation/installation.ts';
import { revisionAndSpec } from '../../installation/manifests.ts';
import { isInGit, resourceRef, sourceTypeOf, type App } from '../../tracking/app.ts';
import { renderFailureOf, type Application } from '../../tracking/application.ts';
import { finding } from '../codes.ts';
import { copyOf } from './copy.ts';
import { mayBeRandom } from './evidence.ts';
import { compareProbe } from './lifetime.ts';

/** Half of the controller's usual 20 status processors, so that a deploy never queues behind our probes. */
const AT_A_TIME = 10;
const MOST_ROUNDS = 5;

interface Probing {
  installation: Installation;
  verdicts: Map<string, Finding | undefined>;
  /** By namespace, the verbs on Applications that we lack. */
  lacking: Map<string, Promise<(string | string[])[]>>;
  /** By cluster, why its controller is not asked again, so that one which is away costs a single timeout. */
  silent: Map<string, string>;
}

/**
 * The findings about those of these apps that a probe does not show to be steady. A deploy or a hand's edit can pass for
 * a random value, so a difference counts once a second probe has met it with the app at rest.
 *
 * No original is refreshed. That would bypass a cached server-side diff, and self-heal would apply what it had hidden.
 */
export async function probeApps(installation: Installation, apps: App[]): Promise<Finding[]> {
  const { session } = installation;
  const probing: Probing = { installation, verdicts: new Map(), lacking: new Map(), silent: new Map() };
  let open = apps;
  for (let round = 1; round <= MOST_ROUNDS && open.length > 0; round++) {
    const restless = round > 1 ? await awaitRest(installation, open) : new Set<App>();
    const again: App[] = [];
    const look = async (app: App): Promise<void> => {
      const doubt = await probeOnce(probing, app);
      const isOpen = { moved: true, differs: round === 1, 'at-work': !restless.has(app) };
      if (doubt && isOpen[doubt]) again.push(app);
    };
    await session.map(open, look, round === 1 ? 'apps probed' : 'apps probed again', AT_A_TIME);
    open = again;
  }
  return apps.flatMap(({ name }) => probing.verdicts.get(name) ?? []);
}

/** Notes a verdict on one app, and says why it may not be the last word. */
async function probeOnce(probing: Probing, listed: App): Promise<'differs' | 'at-work' | 'moved' | undefined> {
  const { installation } = probing;
  const settle = (verdict?: Finding): undefined => void probing.verdicts.set(listed.name, verdict);
  const original = await readApplication(installation, listed);
  const app = original && toApp(installation, original);
  if (!app?.automated || !original || app.deleting || !app.renderDoubt) return settle();
  const doubt = isAtWork(original, app) ? 'at-work' : 'differs';
  if (isBehind(original, app)) {
    settle(probeFailed(app, 'Argo CD has not compared it since its spec was written'));
    return doubt;
  }
  // What does not render has no manifests in the cache, so the commit that mends it brings new values in any case. But if
  // that is deployed just before a change of method, self-heal replaces them once more.
  const heals = healsDrift(installation, app);
  if (isBroken(original, app) && !heals) return settle(mayBeRandom(app));
  const obstacle = await obstacleTo(probing, app);
  if (obstacle) return settle(probeFailed(app, obstacle));

  const copy = copyOf(original, app, installation.settings.labelKey, installation.namespace);
  const reading = await compareProbe(installation, copy);
  if (reading.is === 'not-yet') probing.silent.set(app.cluster, reading.because);
  if (reading.is !== 'known') return settle(probeFailed(app, reading.because));
  const verdict = verdictOn(app, toApp(installation, reading.value), heals);
  // A run would wait for the sync that is under way, and probe the app at rest. On a rehearsal's copy, that sync never ends.
  if (verdict && doubt === 'at-work' && installation.session.options.rehearsing) return settle(mayBeRandom(app));
  settle(verdict);
  if (!verdict) return undefined;
  const after = await readApp(installation, app);
  return after && stateOf(after) === stateOf(app) ? doubt : 'moved';
}

const stateOf = (app: App): string => `${revisionAndSpec(app)} ${app.syncStatus} ${app.operation?.mark}`;

const isBehind = ({ status }: Application, app: App): boolean => !status?.sync?.status || (app.stale && app.compared);

const isAtWork = (application: Application, app: App): boolean =>
  !app.paused && (isBehind(application, app) || (app.busy && !app.stalled));

function isBroken(original: Application, app: App): boolean {
  const failed = original.status?.conditions?.some(({ type }) => type === 'ComparisonError') ?? false;
  return failed && !app.severalSources && !sourceTypeOf(original, 0) && renderFailureOf(original) === 'content';
}

async function obstacleTo({ installation, lacking, silent }: Probing, app: App): Promise<string | undefined> {
  const { session, context } = installation;
  const { namespace } = app;
  if (!app.compared) return 'Argo CD cannot render or compare it at present';
  if (app.mirrored) return 'argocd-agent would copy its probe to another cluster';
  if (clusterEntryOf(installation, app.destination)?.paused) return 'Argo CD is told not to reconcile its cluster';
  // All are asked first, since a probe that may be created and not deleted would stay.
  const ask = async (verb: string) =>
    (await session.ports.dryRun(context).can({ verb, kind: APPLICATION, namespace })) ? [] : verb;
  if (!lacking.has(namespace)) lacking.set(namespace, Promise.all(['create', 'patch', 'delete'].map(ask)));
  const verbs = (await lacking.get(namespace))?.flat();
  if (verbs?.length) return `you may not ${verbs.join(' or ')} Applications in namespace ${namespace}`;
  return silent.get(app.cluster);
}

/** Waits until Argo CD has finished what it is doing to these apps, and returns those that outlast `--timeout`. */
async function awaitRest(installation: Installation, apps: App[]): Promise<Set<App>> {
  const { session } = installation;
  const restless = new Set(apps);
  await session.poll(async () => {
    await session.map([...restless], async (app) => {
      const application = await readApplication(installation, app);
      if (!application || !isAtWork(application, toApp(installation, application))) restless.delete(app);
    });
    return restless.size === 0 || undefined;
  });
  return restless;
}

type Listed = ObjectRef & { differs: boolean };

function aboutApp(code: 'probe-failed' | 'renders-at-random', app: App, message: string, related?: Listed[]): Finding {
  const refs = related?.map(({ cluster, group, kind, namespace, name }) => ({ cluster, group, kind, namespace, name }));
  return finding(code, message, { app: app.name, ...(refs && { related: refs }) });
}

export const probeFailed = (app: App, because: string, objects?: Listed[]): Finding =>
  aboutApp('probe-failed', app, `${app.name} could not be probed: ${because}.`, objects);

function objectsOf(app: App): Map<string, Listed> {
  const listed = app.resources
    .filter((resource) => isInGit(app, resource))
    .map((resource) => ({ ...resourceRef(app.cluster, resource), differs: resource.status === 'OutOfSync' }));
  return new Map(listed.map((object) => [keyOf(object), object]));
}

/** What the comparison of its probe shows about an app. There is no finding if it renders the same each time. */
export function verdictOn(app: App, probe: App, heals: boolean): Finding | undefined {
  if (!probe.compared) return probeFailed(app, 'Argo CD could not render or compare a copy of it under another name');
  const [own, copied] = [objectsOf(app), objectsOf(probe)];
  // Argo CD makes up the Namespace of managedNamespaceMetadata only for the app whose mark it has.
  const isMadeUp = ({ kind, name }: Listed): boolean =>
    app.managesNamespace && kind === 'Namespace' && name === app.destination.namespace;
  const unmatched = [...own.values(), ...copied.values()].filter(
    (object) => !(own.has(keyOf(object)) && copied.has(keyOf(object))) && !isMadeUp(object),
  );
  const differing = [...own.values()].filter((object) => copied.get(keyOf(object))?.differs);
  if (differing.length + unmatched.length === 0) return undefined;
  if (app.busy && !app.stalled) return probeFailed(app, 'it is being synced, so its objects are not at rest');

  const names = (objects: Listed[]): string => listSome(objects.map(nameOf));
  const file = `.argocd-source-${app.instance}.yaml`;
  const random = differing.filter(({ differs }) => !differs);
  if (random.length > 0) {
    const message = `A new render of ${app.name} would change ${names(random)}. If the app has a file ${file}, which the probe cannot see, that may be the cause instead.`;
    return aboutApp('renders-at-random', app, message, random);
  }
  if (unmatched.length > 0) {
    const because = `only one of it and its probe has ${names(unmatched)}. A random name does that, and so does a file ${file}, which the probe cannot see`;
    return probeFailed(app, because, unmatched);
  }
  // A commit that has yet to be deployed, as behind a closed window, brings the values of a new render in any case. So does
  // the next commit, which is all that can start the sync of an app that does not heal itself or has failed to.
  const { atThisRevision, failed } = app.lastOperation ?? {};
  // Where a null makes Argo CD heal an app, it does so at once. On 3.1 it does not for an app that has several sources.
  const rests = failed || !heals || app.hasNull;
  if (app.busy || !atThisRevision || (rests && !differing.some(isSecret))) return mayBeRandom(app);
  return probeFailed(app, `it is OutOfSync already in ${names(differing)}, which hides any random value`, differing);
}
