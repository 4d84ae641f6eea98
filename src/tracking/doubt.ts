import { isKind, type ObjectRef } from '../common/kube-object.ts';
import { isInGit, type App } from './app.ts';
import type { Resource } from './application.ts';
import type { Marks } from './marks.ts';

/** Why nothing proves that an object has left Git. Without that proof it is no orphan, and nobody is told to delete it. */
export interface Doubt {
  /** A clause, such as "Argo CD cannot render or compare argocd/shop". */
  because: string;
  /**
   * What the operator can do about it. If set, the object gets no id, since that could get it deleted or taken over.
   */
  settle?: string;
}

/** Why an app's `status.resources` may not show all that its Git has. Undefined if the list can be trusted. */
export function doubtAboutApp(app: App): Doubt | undefined {
  const { name } = app;
  if (app.deleting) {
    return {
      because: `${name} is being deleted`,
      settle: 'Let the deletion end, then verify again. With an id, the deletion could take the object along.',
    };
  }
  if (app.paused) return { because: `Argo CD is told not to reconcile ${name}` };
  if (!app.compared) return { because: `Argo CD cannot render or compare ${name}` };
  if (app.stale) {
    return {
      because: `Argo CD has not compared ${name} since its source or destination changed`,
      settle: `Have it compared with \`argocd app get ${name} --refresh\`, then verify again.`,
    };
  }
  return undefined;
}

/**
 * Why an app's Git may have an object that it does not list as an ordinary resource. `listed` is the object's entry
 * in the app's status. Argo CD lists an object that lacks its mark only when a manifest names it.
 */
export function doubtAboutObject(marks: Marks, app: App, listed: Resource | undefined): Doubt | undefined {
  const aboutApp = doubtAboutApp(app);
  if (aboutApp) return aboutApp;
  if (listed) return { because: `${app.name} still lists it${listed.hook ? ', as a hook' : ''}` };
  if (marks.hook) return { because: 'it is a hook, and Argo CD does not show the hooks that Git has' };
  const unjudged = ({ group = '', kind, status }: Resource): boolean =>
    status === 'Unknown' && isKind(marks.ref, group, kind);
  return app.resources.some(unjudged) ? { because: `${app.name} has no status for its kind` } : undefined;
}

/** Whether an entry of an app's status is in Git although no sync applies it as it is: a hook, or `hook: Skip`. */
export function isUnpruned({ hook, requiresPruning }: Resource): boolean {
  return Boolean(hook) || !requiresPruning;
}

/** Whether an app's Git has an object of this kind and name in another namespace, of which this may be a copy. */
export function hasNamesake(app: App, ref: ObjectRef): boolean {
  return app.resources.some(
    (resource) =>
      resource.name === ref.name &&
      isKind(ref, resource.group ?? '', resource.kind) &&
      (resource.namespace ?? '') !== ref.namespace &&
      isInGit(app, resource),
  );
}

const ELSEWHERE = 'If another Argo CD deploys it, leave it. If none does, add it to the Git of one of these apps.';

export const elsewhere = (because: string): Doubt => ({ because, settle: ELSEWHERE });

/** The app exists, but deploys to another cluster, or to this cluster under another name. */
export function movedAway(app: App): Doubt {
  return {
    because: `${app.name} now deploys to ${app.cluster}`,
    settle: `Check the destination of ${app.name}. If it has moved for good, find out whether anything still uses the object.`,
  };
}
