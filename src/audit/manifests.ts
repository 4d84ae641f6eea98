import { isBuiltIn, keyOf, nameOf, type KubeObject } from '../common/kube-object.ts';
import type { Reading } from '../common/reading.ts';
import { listSome } from '../common/text.ts';
import { groupBy } from '../common/values.ts';
import { about, KEEP_LABEL, type Finding } from '../findings/finding.ts';
import type { Rendered } from '../installation/installation.ts';
import type { Facts } from '../installation/inventory/inventory.ts';
import { trackedItems, type LiveObject } from '../installation/inventory/items.ts';
import { labelsAtRisk } from '../installation/inventory/work.ts';
import { GONE, UNRENDERED } from '../installation/manifests.ts';
import { resourceRef, showsGit, type App } from '../tracking/app.ts';
import { hasServerSideDiff, isExported, isServerSide, nullsLabels } from '../tracking/apply.ts';
import { outOfSyncKeys, turnedOutOfSync, type Baseline } from '../tracking/auto-sync.ts';
import { syncOptionsOf } from '../tracking/marks.ts';
import { finding } from './codes/index.ts';
import { LIFT_PAUSE, NULL_UNSEEN, renderFailed } from './objects.ts';

const EXPORTED =
  'has the last-applied annotation in Git. It will stay OutOfSync once that annotation changes in the cluster, as it does at the next sync under annotation tracking.';
const REFILL =
  "Check that Argo CD's Redis is up, then use `argocd-retrack run`. Restarting the application controller refills the cache at once.";
const MAY_HAVE_EXPIRED =
  "If Argo CD's cache has dropped the app, as by default it does within an hour of a pause, it must be compared again.";
const SHOW_MANIFESTS = `${KEEP_LABEL}, or see that Argo CD compares the app and that your login may read its manifests, and run again.`;

const unreadable = ({ name }: App, { because }: { because: string }): string =>
  `The manifests of ${name} cannot be read: ${because.replace(/\.$/, '')}.`;

/** Those of an app's objects that Git has, each with its manifest. */
function withManifests(items: LiveObject[], rendered: Rendered): [LiveObject, KubeObject][] {
  return items.flatMap((item): [LiveObject, KubeObject][] => {
    const manifest = item.inGit && rendered.get(keyOf(item.ref));
    return manifest ? [[item, manifest]] : [];
  });
}

/** What an app's manifests show after the flip. If the app renders and they could not be read, that is the finding. */
export function manifestFindings(app: App, items: LiveObject[], rendered: Reading<Rendered>): Finding[] {
  if (rendered.is === 'known') {
    return withManifests(items, rendered.value)
      .filter(([, manifest]) => isExported(app, manifest))
      .map(([item]) => finding('last-applied-in-git', `${nameOf(item.ref)} ${EXPORTED}`, about(item)));
  }
  if (rendered === UNRENDERED) return [renderFailed(app)];
  if (!app.compared || rendered === GONE || !items.some((item) => item.tracked && item.inGit)) return [];
  const found = finding('manifests-unreadable', unreadable(app, rendered), { app: app.name });
  if (app.paused) return [{ ...found, fix: `${MAY_HAVE_EXPIRED} ${LIFT_PAUSE} ${found.fix}` }];
  return [rendered.is === 'not-yet' ? { ...found, fix: REFILL } : found];
}

/** The objects that would go without the tracking label at their next sync. */
const losingLabel = ({ goal }: Facts, items: LiveObject[]): LiveObject[] =>
  goal.method === 'annotation' ? items.filter(({ tracked, state }) => tracked && state === 'migrated') : [];

/** What `labels: null` in an app's manifests does once the tracking label no longer fills that map. */
export function nullLabelFindings(facts: Facts, app: App, items: LiveObject[], rendered: Rendered): Finding[] {
  return withManifests(losingLabel(facts, items), rendered)
    .filter(([, manifest]) => nullsLabels(manifest))
    .flatMap(([item, manifest]) => {
      const loss = listSome(labelsAtRisk(facts, item)) || 'any label that it is given';
      const message = `${nameOf(item.ref)} has \`labels: null\` in Git, and would lose ${loss}.`;
      return [finding('wipe-not-defused', message, about(item)), ...endlessHealing(facts, app, item, manifest)];
    });
}

/** What that null may do to the objects of apps whose manifests were not read, whatever the cause. */
export function unseenNullFindings(facts: Facts, items: LiveObject[]): Finding[] {
  return losingLabel(facts, items).flatMap((item) => {
    const mayBeInGit = item.inGit || item.app?.compared === false;
    const atRisk = mayBeInGit && item.appliedBare ? labelsAtRisk(facts, item) : [];
    if (atRisk.length === 0) return [];
    const message = `${nameOf(item.ref)} may lose ${listSome(atRisk)}, because the manifests of its app cannot be read, ${NULL_UNSEEN}.`;
    return finding('wipe-not-defused', message, { ...about(item), fix: SHOW_MANIFESTS, curedByLabel: true });
  });
}

/**
 * Under server-side apply, the controller's own diff takes that null in a custom resource for drift, which no sync removes.
 * That goes for Argo CD's own kinds too. To accept the wipe is not to accept that.
 */
function endlessHealing({ version }: Facts, app: App, item: LiveObject, manifest: KubeObject): Finding[] {
  const differs =
    !isBuiltIn(item.ref) && isServerSide(app, syncOptionsOf(manifest)) && !hasServerSideDiff(app, version);
  if (!differs || !app.automated?.selfHeal) return [];
  const message = `${app.name} would heal ${nameOf(item.ref)} without end, since it is applied on the server with \`labels: null\`.`;
  const fix = `Take the empty \`labels:\` out of that manifest. Or: ${KEEP_LABEL}.`;
  return [finding('flip-starts-sync', message, { ...about(item), fix, curedByLabel: true })];
}

/**
 * The apps that would sync themselves over a last-applied annotation in Git, with the objects that may have one. Only the
 * manifests show it: an apply leaves it out of the text that it writes, so the live object is like any other.
 */
export function exposedToExports(facts: Facts): Map<App, LiveObject[]> {
  const isExposed = (app: App): boolean =>
    app.automated !== undefined &&
    (app.automated.selfHeal || !app.lastOperation?.atThisRevision) &&
    showsGit(app) &&
    !facts.accepts({ code: 'exported-manifest', app: app.name });
  const applied = trackedItems(facts).filter((item) => item.inGit && (item.hasLastApplied || item.lastAppliedLocked));
  return groupBy(applied, ({ app, syncOptions }) =>
    app && isExposed(app) && !isServerSide(app, syncOptions) ? app : undefined,
  );
}

export function exportFindings(app: App, items: LiveObject[], rendered: Reading<Rendered>): Finding[] {
  if (rendered === GONE) return [];
  if (rendered.is !== 'known') return [finding('manifests-unchecked', unreadable(app, rendered), { app: app.name })];
  return withManifests(items, rendered.value).flatMap(([item, manifest]) => {
    const message = `${nameOf(item.ref)} has the last-applied annotation in Git, and ${app.name} has auto-sync.`;
    return isExported(app, manifest) ? finding('exported-manifest', message, about(item)) : [];
  });
}

/** Warns if the flip has turned an app OutOfSync. */
export function flipEffectFindings(app: App, baseline: Baseline = {}): Finding[] {
  const related = turnedOutOfSync(app, baseline).map((resource) => resourceRef(app.cluster, resource));
  const message = `${app.name} has been OutOfSync since the flip, over ${listSome(related.map(nameOf), 10)}.`;
  const code = app.lastOperation?.local ? 'local-sync-differs' : 'flip-out-of-sync';
  return related.length > 0 ? [finding(code, message, { app: app.name, related })] : [];
}

/** Whether such a warning still holds, as it does while Argo CD cannot compare the app. */
export function isStillOutOfSync(app: App | undefined, { related = [] }: Finding): boolean {
  return app !== undefined && (!app.compared || related.some((ref) => outOfSyncKeys(app).includes(keyOf(ref))));
}
