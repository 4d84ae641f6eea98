// What has changed in the objects of an installation, and whether anybody asked for it.
import { LAST_APPLIED, VERSION } from './content.ts';

export const TRACKING_ID = 'argocd.argoproj.io/tracking-id';
export const INSTALLATION_ID = 'argocd.argoproj.io/installation-id';

/** The drawn app or project that an object belongs to, by its namespace or its name. */
export const subjectOf = (id) => /\/((?:app|project)-\d+)/.exec(id)?.[1];

/** What Kubernetes and the controllers write by themselves, and the tracking metadata. */
const FREE = [
  /^\/(status|operation|apiVersion)\b/,
  /^\/metadata\/(managedFields|resourceVersion|generation)\b/,
  /^\/metadata\/annotations\/(argocd\.argoproj\.io\/(refresh|hydrate)(-timestamp)?|notified\.notifications\.argoproj\.io)$/,
];

function leavesOf(value, path = '') {
  if (value === null || typeof value !== 'object') return [[path, value]];
  return Object.entries(value).flatMap(([key, inner]) => leavesOf(inner, `${path}/${key}`));
}

/** The paths at which two states of an object differ in more than tracking metadata, and the `installationId` that was given. */
export function differences(before, after, labelKey, installationId = undefined) {
  if (!before || !after) return [after ? 'created' : 'deleted'];
  const [was, is] = [new Map(leavesOf(before)), new Map(leavesOf(after))];
  const marks = [`labels/${labelKey}`, `annotations/${TRACKING_ID}`, `annotations/${LAST_APPLIED}`];
  if (installationId && after.metadata.annotations?.[INSTALLATION_ID] === installationId) {
    marks.push(`annotations/${INSTALLATION_ID}`);
  }
  return [...new Set([...was.keys(), ...is.keys()])].filter(
    (path) =>
      was.get(path) !== is.get(path) &&
      !FREE.some((free) => free.test(path)) &&
      !marks.some((mark) => path === `/metadata/${mark}`),
  );
}

/**
 * A sync that replaces an object takes the labels of others with it, under any tracking method. And a commit that brings
 * `labels: null` after the flip, to a repository that was empty, asks for just that.
 */
export const dropsLabels = (app) =>
  [app.option, app.annotation].some((value) => /^(Replace|Force)=/.test(value)) ||
  (app.labels === 'null' && app.git === 'broken');

/** Whether a deploy of the app, with no migration, would have made this difference. */
export function comesWithDeploy(app, id, path, now) {
  const name = id.split('/')[2];
  if (name === 'delete-hook') return false;
  if (['created', '/data/version', `/metadata/annotations/${VERSION}`, '/data/tuned', '/data/scaled'].includes(path))
    return true;
  // A rollback deploys from a history that has lost the null, and the next deploy brings back what Git says.
  if (path === '/data/limits')
    return app.values === 'null' && app.last === 'rollback' && now.data.limits === '[memory]';
  if (['hook', 'password'].includes(name)) return path !== 'deleted';
  if (name === 'leftover') return path === 'deleted' && ['prune', 'self-heal'].includes(app.policy);
  if (dropsLabels(app) && path.startsWith('/metadata/')) return true;
  // The ApplicationSet's controller has filled in fields that Git lacks, and a sync takes them out again.
  return id.startsWith('ApplicationSet/') && path.startsWith('/spec/generators/');
}
