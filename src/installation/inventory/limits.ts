import type { ClassifiedObject } from '../../tracking/classify.ts';
import { isInScope } from '../../tracking/neighbour.ts';
import { isPermitted, withGlobalProjects, type Project } from '../../tracking/project.ts';
import { isExcluded, type Settings } from '../../tracking/settings.ts';
import type { Cluster } from '../control-plane.ts';

/** What decides how much of a cluster Argo CD looks at. */
export interface ArgoLimits {
  settings: Settings;
  projects: Project[];
}

/**
 * Whether Argo CD can see an object as this installation's: within the inclusions and exclusions of argocd-cm, the limit
 * in the cluster's Secret, and the project of the app that its marks name. No other is ours to mark, count or report.
 */
export function isWithinLimits({ settings, projects }: ArgoLimits, cluster: Cluster, item: ClassifiedObject): boolean {
  const { ref, app, resource } = item;
  // What an app lists, Argo CD sees, whatever we make of its limits.
  if (resource) return true;
  if (isExcluded(settings, ref, cluster.server) || !isInScope(cluster, ref)) return false;
  return !app || isPermitted(withGlobalProjects(app.project, projects, settings), cluster, app.destination, ref);
}
