import type { App } from '../tracking/app.ts';
import {
  autoSyncWork,
  awaitsAutoSync,
  hasTwoRenders,
  isKeptBackByName,
  isProject,
  turnedOutOfSync,
  type Baseline,
} from '../tracking/auto-sync.ts';
import type { RenderFailure } from '../tracking/render-failure.ts';
import { decide, type Rules } from '../tracking/rules.ts';
import type { Method, Version } from '../tracking/settings.ts';
import type { HoldReason } from '../tracking/windows.ts';

/** What decides a hold, besides the app itself. */
export interface HoldFacts {
  /** The new method is in force, this is no rollback, and the app's cluster cannot be reached. */
  cutOff: boolean;
  /** The reason of the hold that the app already has. */
  earlier: HoldReason | undefined;
  /** The tracking method before the run. */
  originalMethod: Method;
  /** The tracking method now. */
  method: Method;
  version: Version;
  /** How all apps stood before the flip, if that was recorded. */
  baseline: Baseline | undefined;
  /** The checkpoint is at the stage `flipped`: the method has changed and the freeze is not yet lifted. */
  flipped: boolean;
  /** Argo CD has not been seen to compare the app under the new method. */
  unreviewed: boolean;
  /** Why Argo CD cannot render the app, if it cannot. */
  renderFailure: RenderFailure | undefined;
}

type Facts = HoldFacts & { app: App };

/**
 * Why an app must not auto-sync when the freeze is lifted. The holds on apps that manage argocd-cm or an AppProject
 * are not decided here, because they depend on manifests and on the holds of other apps.
 */
export const HOLD_RULES: Rules<Facts, HoldReason> = {
  // Its objects have no ids yet, and auto-sync would act on them as soon as the cluster is back.
  'cluster-unreachable': ({ cutOff }) => cutOff && 'unreachable',
  // A name too long for a label made every sync fail, and now one would succeed (resource_tracking.go, SetAppInstance).
  'long-name': ({ app, earlier, originalMethod, method }) =>
    (earlier === 'name' || (originalMethod === 'label' && isKeptBackByName(app))) &&
    method !== 'label' &&
    app.syncStatus !== 'Synced' &&
    'name',
  // An earlier hold stays for as long as auto-sync may act. Of an app that was cut off, nobody saw what the flip did.
  'earlier-hold': ({ app, earlier }) =>
    mayAutoSync(app) && (earlier === 'flip' ? 'flip' : (earlier === 'doubt' || earlier === 'unreachable') && 'doubt'),
  // Nothing shows how it stood before the flip.
  'no-standing': (facts) =>
    (!facts.baseline || standingBefore(facts)?.compared === false) && hasWork(facts.app) && 'doubt',
  // With manifest-generate-paths, Argo CD 3.4 leaves an app OutOfSync at a commit outside those paths, and syncs it
  // once any of its objects is written (appcontroller.go, alreadyAttemptedSync).
  'skipped-commit': (facts) => {
    const { app } = facts;
    const dormant = app.skipsCommits && !app.automated?.selfHeal && !app.busy && !app.lastOperation?.atThisRevision;
    return dormant && stillHasWork(facts) && 'doubt';
  },
  // That it was OutOfSync before does not show that a sync would have changed anything.
  'two-renders': (facts) =>
    hasTwoRenders(facts.app, facts.version) && !awaitsAutoSync(facts.app) && stillHasWork(facts) && 'doubt',
  'turned-out-of-sync': ({ app, baseline = {} }) =>
    app.automated && turnedOutOfSync(app, baseline).length > 0 && 'flip',
  // Argo CD has not compared it under the new method, or has failed to in a way that may pass with no commit.
  'effect-unseen': ({ app, flipped, unreviewed, renderFailure = 'content', baseline }) => {
    const isHidden = !app.compared && baseline?.[app.name]?.compared;
    return app.automated && flipped && (unreviewed || app.paused || renderFailure !== 'content' || isHidden) && 'doubt';
  },
};

/** For the app that manages argocd-cm, leave that ConfigMap out of `app.resources`: the flip itself changes it. */
export function holdReasonOf(app: App, facts: HoldFacts): HoldReason | undefined {
  return decide(HOLD_RULES, { ...facts, app })?.result;
}

/** Whether auto-sync would act, or the app's status cannot show that it would not. */
function mayAutoSync(app: App): boolean {
  return autoSyncWork(app).length > 0 || (app.automated !== undefined && (!app.compared || app.paused));
}

/** Whether auto-sync would act. AppProjects do not count, because our own sync windows make them OutOfSync. */
function hasWork(app: App): boolean {
  return autoSyncWork(app).some((resource) => !isProject(resource));
}

/** Whether auto-sync would act on an app that was already OutOfSync before the flip, at the same revision. */
function stillHasWork(facts: Facts): boolean {
  const before = standingBefore(facts);
  return before?.revision === facts.app.revision && before.outOfSync.length > 0 && hasWork(facts.app);
}

/** The app's entry in the baseline, unless its spec has been edited since. */
function standingBefore({ app, baseline }: Facts): Baseline[string] | undefined {
  const before = baseline?.[app.name];
  return before?.spec === app.specDigest ? before : undefined;
}
