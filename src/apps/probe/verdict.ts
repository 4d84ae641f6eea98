import { isSecret, keyOf, nameOf, type ObjectRef } from '../../common/kube-object.ts';
import { listSome } from '../../common/text.ts';
import type { Finding } from '../../findings/finding.ts';
import { isInGit, resourceRef, type App } from '../../tracking/app.ts';
import { finding } from '../codes.ts';
import { mayBeRandom } from './evidence.ts';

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
export function verdictOn(app: App, probe: App): Finding | undefined {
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
  if (app.busy) return probeFailed(app, 'it is being synced, so its objects are not at rest');

  const names = (objects: Listed[]): string => listSome(objects.map(nameOf));
  const file = `.argocd-source-${app.instance}.yaml`;
  const random = differing.filter(({ differs }) => !differs);
  if (random.length > 0) {
    const message = `A new render of ${app.name} would change ${names(random)}, unless the difference comes from a file ${file}, which the probe cannot see.`;
    return aboutApp('renders-at-random', app, message, random);
  }
  if (unmatched.length > 0) {
    const because = `only one of it and its probe has ${names(unmatched)}. A random name does that, and so does a file ${file}, which the probe cannot see`;
    return probeFailed(app, because, unmatched);
  }
  // Without self-heal, an app that has tried this revision waits for a commit, and that renders it anew in any case.
  const rests = !app.automated?.selfHeal && app.lastOperation?.atThisRevision;
  if (rests && !differing.some(isSecret)) return mayBeRandom(app);
  return probeFailed(app, `it is OutOfSync already in ${names(differing)}, which hides any random value`, differing);
}
