import { isFromContent } from '../cluster/argocd-failure.ts';
import { hasFault, type RetrackError } from '../common/errors.ts';
import { keyOf, refOf } from '../common/kube-object.ts';
import { known, notYet, unknown, type Reading } from '../common/reading.ts';
import { isInGit, placesIn, showsGit, type App } from '../tracking/app.ts';
import { originsOf } from '../tracking/sources.ts';
import { readApplication } from './apps.ts';
import { serverTime, type Installation, type Rendered } from './installation.ts';

export const GONE = unknown('it is being deleted');
/** What Git has for the app does not render, although its status says that it was compared. */
export const UNRENDERED = unknown('what is in its Git does not render');
const NOT_CACHED = "Argo CD's cache does not have them";
/** The CLI's own retries are of no use while Redis is away, and the caller has a deadline of its own. */
const CACHE_PATIENCE_MS = 1000;

/** One repository that is away must not hold up the other apps. */
const GIT_PATIENCE_MS = 15_000;

/** How long Argo CD's cache keeps what the controller has compared, unless it is told otherwise. */
const CACHE_LIFETIME_MS = 3_600_000;

export async function readCachedManifests(installation: Installation, app: App): Promise<Reading<Rendered>> {
  const { argo } = installation;
  if (!app.compared) return unknown('Argo CD cannot render or compare it');
  if (app.deleting) return GONE;
  if (argo.core && app.namespace !== installation.namespace) return unknown('--core sees no app in another namespace');
  if (!showsGit(app)) return renderGit(installation, app);

  const isAboutCache = ({ message }: RetrackError): boolean => /\bcached?\b|redis/i.test(message);
  try {
    const manifests = await argo
      .manifests(app.name, 'git', { retryBudgetMs: CACHE_PATIENCE_MS })
      .catch((error: unknown) => {
        if (!hasFault(error, 'transient') || isAboutCache(error)) throw error;
        return argo.manifests(app.name, 'git');
      });
    // Argo CD 3.3 prints nothing and succeeds when its cache is away, and so does every version after a failed render.
    if (manifests.length === 0 && app.resources.some((resource) => isInGit(app, resource))) return notYet(NOT_CACHED);
    return known(new Map(manifests.map((manifest) => [keyOf(refOf(app.cluster, manifest)), manifest])));
  } catch (error) {
    if (hasFault(error, 'missing', 'transient', 'refused') && isAboutCache(error)) return notYet(NOT_CACHED);
    if (hasFault(error, 'forbidden', 'missing', 'refused')) {
      // Argo CD says "permission denied" of an app that is not there.
      return (await readApplication(installation, app)) ? unknown(error.message) : GONE;
    }
    throw error;
  }
}

/**
 * What the repo server renders for an app now. The controller does not compare a paused app, and compares one that was
 * synced with `--local` with other manifests.
 */
export async function renderGit(installation: Installation, app: App): Promise<Reading<Rendered>> {
  const application = await readApplication(installation, app);
  if (!application) return GONE;
  const { source, sources } = application.spec;
  if (!source && !sources?.length) return unknown('its spec names no source');
  // The CLI reads the cache first. On a miss the server annotates the app for a refresh, and waits for it without end.
  // An entry can also go sooner, since its time runs from when it last changed, and nothing shows that.
  const age = serverTime(installation) - Date.parse(application.status?.reconciledAt ?? '');
  if (app.paused && (!app.compared || age > CACHE_LIFETIME_MS)) {
    return unknown('it is paused, and Argo CD has not compared it in the last hour');
  }
  const revisions = originsOf(application).map(({ revision }) => revision);
  try {
    const wanted = sources?.length ? { revisions } : { revision: revisions[0] ?? 'HEAD' };
    const manifests = await installation.argo.manifests(app.name, wanted, { retryBudgetMs: GIT_PATIENCE_MS });
    const placeOf = placesIn(app);
    return known(new Map(manifests.map((manifest) => [keyOf(placeOf(manifest)), manifest])));
  } catch (error) {
    if (!hasFault(error, 'forbidden', 'missing', 'refused', 'transient')) throw error;
    return isFromContent(error) ? UNRENDERED : unknown(error.message);
  }
}

export const revisionAndSpec = (app: App): string => `${app.revision} ${app.specDigest}`;
