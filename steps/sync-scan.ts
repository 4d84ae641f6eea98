import { mayBeRandom, unsettledApps } from '../src/apps/probe/evidence.ts';
import { chooseRoute, notificationFindings, routeFindings } from '../src/apps/sync/route.ts';
import { failingDeployFindings } from '../src/audit/failing-deploys.ts';
import { labelHazards, selectorsWithLabel } from '../src/audit/label-tracking.ts';
import { cures, wipeFindings } from '../src/audit/objects.ts';
import { hasRacingDiff, selfSyncFindings } from '../src/audit/self-syncs.ts';
import { pluralise } from '../src/common/text.ts';
import type { Finding } from '../src/findings/finding.ts';
import { isBehindWindow } from '../src/installation/installation.ts';
import { factsOf } from '../src/installation/inventory/inventory.ts';
import { itemsByApp, trackedItems } from '../src/installation/inventory/items.ts';
import { findSchemaless } from '../src/installation/schemas.ts';
import { mayDiffOnServer } from '../src/installation/workloads.ts';
import { movesLeft } from '../src/tracking/ladder.ts';
import { foresee } from './manifests.ts';
import { isDiagnosing, type Migration, type Step } from './step.ts';

export const syncScan: Step = {
  about: 'Find what a sync or a mark would set off, and choose the one object of each app that is to be synced.',
  writes: [],
  outcomes: {},
  prepares: true,
  async perform(migration) {
    const { installation, record, routes } = migration;
    const facts = factsOf(migration);
    const { projects } = facts;
    const items = itemsByApp(trackedItems(facts));
    const aboutRoutes = facts.apps.flatMap((app) => {
      const route = chooseRoute(migration, app, items.get(app.name) ?? [], projects);
      routes.set(app.name, route);
      return routeFindings(app, route, items.has(app.name) && facts.choices.sync !== 'none');
    });
    const apps = [
      ...cures(facts),
      ...aboutRoutes,
      // After a flip to annotation, the diagnosis names the wipes that are to come.
      ...wipeFindings(facts, !isDiagnosing(installation) || facts.settings.method !== 'annotation'),
      ...(await selfSyncs(migration)),
      ...(await failingDeploys(migration)),
      ...notificationFindings(migration, record.progress.due(facts.apps), projects),
    ];
    const syncable = [...routes.values()].filter(({ object }) => object).length;
    const selective = aboutRoutes.filter(({ code }) => code === 'apply-out-of-sync-only').length;
    return {
      summary: `${syncable} of ${pluralise(facts.apps.length, 'app')} can take a proof sync, ${selective} with ApplyOutOfSyncOnly`,
      findings: { apps, renders: await renderDoubts(migration), operators: await foresee(migration) },
    };
  },
};

export const rollbackScan: Step = {
  about: 'Find what label tracking would now prune or fail to deploy.',
  writes: [],
  outcomes: {},
  prepares: true,
  async perform(migration) {
    const facts = factsOf(migration);
    const [hazards, selectors] = [labelHazards(facts), selectorsWithLabel(facts)];
    const apps = [...hazards, ...(await selfSyncs(migration)), ...(await failingDeploys(migration))];
    return {
      summary: `${pluralise(hazards.length, 'hazard')}, ${pluralise(selectors.length, 'selector')} affected`,
      findings: { apps, selectors, renders: await renderDoubts(migration), operators: await foresee(migration) },
    };
  },
};

async function selfSyncs(migration: Migration): Promise<Finding[]> {
  const [{ installation }, facts] = [migration, factsOf(migration)];
  const diffsOnServer = hasRacingDiff(facts.version) && (await mayDiffOnServer(installation)) === true;
  return selfSyncFindings(facts, {
    isClosed: (app) => isBehindWindow(installation, app, facts.projects),
    diffsOnServer,
  });
}

async function failingDeploys(migration: Migration): Promise<Finding[]> {
  const { installation, inventory } = migration;
  const { settings, goal } = factsOf(migration);
  const addsRule = movesLeft(settings, goal).some(({ ignored }) => ignored !== 'nothing');
  return addsRule ? failingDeployFindings(await findSchemaless(installation, inventory), installation) : [];
}

/** Names the apps that only a probe can settle, if a change of method is to come. */
export async function renderDoubts(migration: Migration): Promise<Finding[]> {
  const { flips, apps } = factsOf(migration);
  return flips ? (await unsettledApps(migration.installation, apps)).map(mayBeRandom) : [];
}
