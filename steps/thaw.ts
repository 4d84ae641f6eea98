import { compareApps } from '../src/changes/compare.ts';
import { learnApp } from '../src/changes/declared-labels.ts';
import { withinFreezeLimit } from '../src/changes/freeze-clock.ts';
import { wakeApps } from '../src/changes/freeze.ts';
import { reportHolds } from '../src/changes/holds.ts';
import { needsRelabel } from '../src/changes/marks.ts';
import { Thawing } from '../src/changes/thawing.ts';
import { settingsOwner } from '../src/changes/tracking-method.ts';
import { reviewSelectors } from '../src/checks/review.ts';
import { selectorsDependOn } from '../src/checks/unread-labels.ts';
import { pluralise } from '../src/common/text.ts';
import { finding } from '../src/findings/catalogue.ts';
import { byName, listApps } from '../src/installation/apps.ts';
import { clusterNamed, isReachable } from '../src/installation/clusters.ts';
import { refreshSettings } from '../src/installation/installation.ts';
import { listProjects } from '../src/installation/projects.ts';
import { catchUp } from '../src/inventory/catch-up.ts';
import type { Migration } from '../src/inventory/inventory.ts';
import { itemsByApp, type LiveObject } from '../src/inventory/items.ts';
import { keyOf } from '../src/kube/object.ts';
import { saveCheckpoint } from '../src/session/journal.ts';
import type { App } from '../src/tracking/app.ts';
import type { Step } from './step.ts';

export const thaw: Step<Migration & { undone: boolean }> = {
  about:
    'Have Argo CD compare each auto-sync app, and relabel what the label makes OutOfSync. Lift the freeze from each project as soon as its own apps are done, leaving a hold on each app whose auto-sync would act only because of the flip. An app that is slow gets a hold too. Then, with no freeze, have the slow and the manual apps compared, and lift the holds that only waited for that.',
  writes: ['windows', 'marks', 'refresh'],
  outcomes: {},
  ifKilled:
    'Some projects may be thawed, each with its holds. If any is still frozen, `resume` asks, freezes them all again, and repeats the review and the thaw; after an undo it goes through the gate again. If none is, it goes on here with the apps that are left, and needs no freeze.',
  async perform(migration) {
    const { installation, record, inventory, undone } = migration;
    const { session, controlPlane } = installation;
    const { checkpoint } = record;
    const afterFreeze = record.frozenAt !== undefined;
    const left = new Set(checkpoint.unreviewed);
    if (!afterFreeze && left.size > 0) await catchUp(migration, await listApps(controlPlane));
    const [projects] = await Promise.all([listProjects(controlPlane), refreshSettings(installation)]);
    const due = inventory.apps.filter(
      (app) =>
        (afterFreeze || left.has(app.name)) && !app.deleting && isReachable(clusterNamed(controlPlane, app.cluster)),
    );
    const thawing = new Thawing(migration, projects, due);
    const vet = undone || due.length === 0 ? undefined : selectorVet(migration);
    const answered = new Set<string>();
    const compare = async (apps: App[], leavesStragglers: boolean): Promise<true> => {
      const awaited = byName(apps);
      await thawing.thawAllBut(apps);
      const witnesses = record.witnesses.values();
      for await (const answers of compareApps(migration, apps, { vet, leavesStragglers, witnesses })) {
        thawing.take(answers);
        for (const { app } of answers) {
          awaited.delete(app.name);
          answered.add(app.name);
        }
        await thawing.thawAllBut(awaited.values());
      }
      await thawing.thawAllBut([]);
      return true;
    };
    const asked = due.filter(({ paused, cluster }) => !paused && !record.unswitchedClusters.has(cluster));
    const isSilent = ({ cluster }: App): boolean => record.silentClusters.has(cluster);

    if (afterFreeze) {
      const owner = settingsOwner(installation, asked)?.app;
      const urgent = byProject(asked.filter((app) => (app.automated || app === owner) && !isSilent(app)));
      if (!(await withinFreezeLimit(migration, () => compare(urgent, true)))) await thawing.thawAtOnce();
    }
    thawing.take([]);
    if (checkpoint.stage !== 'thawed') record.advance(undone ? 'thawed-after-undo' : 'thawed');
    record.report('freeze', []);
    await saveCheckpoint(session, record);

    const isLate = (app: App): boolean =>
      thawing.unreviewed.has(app.name) && (!answered.has(app.name) || record.reachedLimit);
    const late = asked.filter((app) => isLate(app) && (!undone || app.automated));
    await compare(
      late.filter((app) => !isSilent(app)),
      false,
    );
    await compare(late.filter(isSilent), true);
    await finish(migration, undone ? [] : [...thawing.unreviewed].sort());
    const thawed = afterFreeze ? `${pluralise(projects.length, 'project')} thawed, ` : '';
    return { summary: `${thawed}${pluralise(answered.size, 'app')} compared, ${record.holds.length} held` };
  },
};

/** The controller works in the order in which it is asked, so small projects are done first. */
function byProject(apps: App[]): App[] {
  const projects = new Map<string, App[]>();
  for (const app of apps) if (!projects.get(app.project)?.push(app)) projects.set(app.project, [app]);
  return [...projects.values()].sort((one, other) => one.length - other.length).flat();
}

/**
 * The review may have gone on without an app on whose Git a selector depends, and it cannot foresee an app whose Git
 * gives the label another value. Such an app keeps its labels, and stays in doubt, until its manifests have been read
 * and no selector matches differently.
 */
function selectorVet(migration: Migration): (apps: App[]) => Promise<App[]> {
  const { installation, record, inventory } = migration;
  const undecided = itemsByApp(record.isRollback ? [] : selectorsDependOn(migration));
  const items = itemsByApp(record.isRollback ? [] : inventory.items);
  const getsValue = (item: LiveObject): boolean =>
    needsRelabel(migration, item) && inventory.declared.get(keyOf(item.ref)) !== null;
  return async (apps) => {
    const deciding = apps.filter(({ name }) => undecided.has(name) || items.get(name)?.some(getsValue));
    if (deciding.length === 0) return [];
    await installation.session.forEach(deciding, (app) => learnApp(migration, app, items.get(app.name) ?? []));
    const isBlocked = record.blockers(reviewSelectors(migration)).length > 0;
    return deciding.filter(({ name }) => isBlocked || record.unread.has(name));
  };
}

async function finish(migration: Migration, unreviewed: string[]): Promise<void> {
  const { installation, record } = migration;
  const { checkpoint } = record;
  const { controlPlane } = installation;
  const kept = unreviewed.flatMap((name) => {
    const before = checkpoint.baseline?.[name];
    return before ? [[name, before] as const] : [];
  });
  checkpoint.unreviewed = unreviewed;
  checkpoint.baseline = kept.length > 0 ? Object.fromEntries(kept) : undefined;
  record.report('review', checkpoint.findings.review?.filter(({ code }) => code !== 'app-unreviewed') ?? []);
  record.report(
    'unreviewed',
    unreviewed.map((app) => finding('app-unreviewed', `${app} was not refreshed, or no longer renders.`, { app })),
  );
  const [{ apps }] = await Promise.all([listApps(controlPlane), reportHolds(migration)]);
  // A commit may have reached an app between its comparison and the thaw of its project.
  const held = new Set(record.holds.map(({ app }) => app));
  const known = byName(migration.inventory.apps);
  await wakeApps(
    controlPlane,
    apps.filter(({ name, revision }) => !held.has(name) && known.get(name)?.revision !== revision),
  );
}
