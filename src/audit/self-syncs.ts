import { nameOf } from '../common/kube-object.ts';
import { listSome } from '../common/text.ts';
import type { Finding } from '../findings/finding.ts';
import type { Facts } from '../installation/inventory/inventory.ts';
import { itemsByApp, type LiveObject } from '../installation/inventory/items.ts';
import { hasIdFromGit, mayWaitForFlip, unmarked } from '../installation/inventory/work.ts';
import type { App } from '../tracking/app.ts';
import { hasServerSideDiff } from '../tracking/apply.ts';
import { autoSyncWork, isKeptBackByName } from '../tracking/auto-sync.ts';
import { atLeast, mayBeAtLeast, type Version } from '../tracking/settings.ts';
import { finding } from './codes/index.ts';

export interface Controls {
  /** Whether a sync window of its project stops an app's auto-sync now. */
  isClosed: (app: App) => boolean;
  /** The controller may make a server-side diff for every app that does not refuse one. */
  diffsOnServer: boolean;
}

/** The auto-sync apps that a mark or the new method would make Argo CD sync, and that no ignore rule can keep still. */
export function selfSyncFindings(facts: Facts, controls: Controls): Finding[] {
  const lacking = itemsByApp(unmarked(facts));
  return facts.apps.flatMap((app) => {
    const items = lacking.get(app.name) ?? [];
    const cause = app.automated && (facts.flips || items.length > 0) && causeIn(facts, app, items, controls);
    return cause ? finding('flip-starts-sync', `${app.name} ${cause.because}.`, { app: app.name, fix: cause.fix }) : [];
  });
}

function causeIn(
  facts: Facts,
  app: App,
  items: LiveObject[],
  { isClosed, diffsOnServer }: Controls,
): { because: string; fix: string } | undefined {
  const otherwise = `Or turn its auto-sync off for the migration. \`--accept flip-starts-sync=${app.name}\` lets it sync.`;
  if (facts.settings.method === 'label' && facts.flips && isKeptBackByName(app) && app.syncStatus !== 'Synced') {
    return {
      because: 'has a name over 63 bytes, which is all that has kept its auto-sync from deploying it',
      fix: `Delete the app if it is not meant to deploy. ${otherwise}`,
    };
  }

  // With manifest-generate-paths, Argo CD from 2.13 on leaves an app that it has synced before OutOfSync at a commit
  // outside those paths, and syncs it once any of its objects is written (appcontroller.go, alreadyAttemptedSync).
  const passesOver = app.skipsCommits && mayBeAtLeast(facts, 2, 13);
  const isDormant = passesOver && !app.automated?.selfHeal && !app.busy && app.lastOperation?.atThisRevision === false;
  if (isDormant && !app.paused && autoSyncWork(app).length > 0 && !isClosed(app)) {
    return {
      because:
        'is OutOfSync at a commit that its auto-sync has passed over, and a write to any of its objects starts that sync',
      fix: `See \`argocd app diff ${app.name}\`, and sync it. ${otherwise}`,
    };
  }

  const isDiffedOnServer = hasServerSideDiff(app, facts.version) ?? diffsOnServer;
  if (isDiffedOnServer && app.automated?.selfHeal && !app.paused && racesWithStamp(facts, app)) {
    return {
      because: 'heals itself under a server-side diff, which in this Argo CD can take a new annotation for drift',
      fix: `Put ServerSideDiff=false in its compare options for the migration. ${otherwise}`,
    };
  }

  const declared = items.filter((item) => hasIdFromGit(facts, item) && !mayWaitForFlip(facts, item));
  if (declared.length === 0) return undefined;
  return {
    because: `heals itself, and applies a tracking id that is not its own to ${listSome(declared.map(({ ref }) => nameOf(ref)))}`,
    fix: `Remove the annotation argocd.argoproj.io/tracking-id from those manifests, and let the app sync. ${otherwise}`,
  };
}

/** Whether a server-side diff can take a new annotation for drift, when its dry run is ahead of its cache. */
export const hasRacingDiff = (version: Version): boolean => !atLeast(version, 3, 3);

/**
 * That race needs a dry run to be under way as we write. A null in the sources keeps Argo CD from caching diffs, so that our
 * write to one object starts a dry run of the next. And on 2.x a Deployment's status follows our write, to the same effect.
 */
function racesWithStamp({ version }: Facts, { hasNull, resources }: App): boolean {
  if (hasNull) return hasRacingDiff(version);
  return !atLeast(version, 3, 0) && resources.some(({ group, kind }) => group === 'apps' && kind === 'Deployment');
}
