import { pluralise } from '../src/common/text.ts';
import { groupBy } from '../src/common/values.ts';
import { finding } from '../src/findings/catalogue.ts';
import type { Freeze } from '../src/freeze/freeze.ts';
import { wakeApps } from '../src/freeze/projects.ts';
import { Thawing } from '../src/holds/thawing.ts';
import { reportThreats, stopWatching } from '../src/holds/watch.ts';
import { byName, listApps, settingsOwner } from '../src/installation/apps.ts';
import { clusterNamed, isReachable } from '../src/installation/clusters.ts';
import { refreshSettings } from '../src/installation/installation.ts';
import { listProjects } from '../src/installation/projects.ts';
import type { Migration } from '../src/inventory/inventory.ts';
import { catchUp } from '../src/inventory/scan.ts';
import type { RunRecord } from '../src/state/record.ts';
import { reportParked, reportSwallowed } from '../src/sync/requests.ts';
import type { App } from '../src/tracking/app.ts';
import type { Step } from './step.ts';

export const thaw: Step<Migration & { freeze?: Freeze; undone: boolean }> = {
  about:
    'Have Argo CD compare each auto-sync app, and relabel what the label makes OutOfSync. Lift the freeze from each project as soon as its own apps are done, leaving a hold on each such app that the flip has turned OutOfSync. An app that is slow gets a hold too, and so does one whose sync could remove a window of ours. Then, with no freeze, have the slow and the manual apps compared, and lift the holds that only waited for that.',
  writes: ['windows', 'marks', 'refresh'],
  outcomes: {},
  // After a kill: Some projects may be thawed, each with its holds. If any is still frozen, `resume` asks, freezes
  // them all again, and repeats the review and the thaw; after an undo it goes through the gate again. If none is, it
  // goes on here with the apps that are left, and needs no freeze.
  async perform(migration) {
    const { installation, record, inventory, freeze, undone } = migration;
    const { session, controlPlane } = installation;
    const { checkpoint, progress } = record;
    if (!freeze && checkpoint.unreviewed?.length) await catchUp(migration);
    const lookForParked = async (): Promise<void> => {
      const { apps } = freeze ? await listApps(controlPlane) : { apps: [] };
      await reportParked(
        migration,
        apps.filter((app) => !app.rolling),
      );
    };
    const [projects] = await Promise.all([listProjects(controlPlane), refreshSettings(installation), lookForParked()]);

    // A freeze leaves every app to be compared. Without one, only those are that an earlier invocation has left.
    const due = inventory.apps.filter(
      ({ name, project, deleting, cluster }) =>
        ((freeze && record.isInFreezeScope({ project })) || progress.isUncompared(name)) &&
        !deleting &&
        isReachable(clusterNamed(controlPlane, cluster)),
    );
    const asked = due.filter(({ paused, cluster }) => !paused && !freeze?.unswitchedClusters.has(cluster));
    const isSilent = ({ cluster }: App): boolean => Boolean(freeze?.silentClusters.has(cluster));
    if (freeze && !undone) progress.admit(inventory.apps);
    await stopWatching(migration);
    const thawing = new Thawing(migration, projects, due);

    // Under the freeze, compare the apps that could sync by themselves.
    if (freeze) {
      const owner = settingsOwner(installation, asked)?.app;
      const urgent = asked.filter((app) => (app.automated || app === owner) && !isSilent(app));
      if (!(await freeze.within(() => thawing.compare(smallProjectsFirst(urgent), true)))) await thawing.thawAtOnce();
    }
    checkpoint.unreviewed = [...thawing.unreviewed];
    if (checkpoint.stage !== 'thawed') record.advance(undone ? 'thawed-after-undo' : 'thawed');
    record.clear('freeze');
    thawing.watchHolds('lasting');
    await session.save(record);
    await lookForParked();

    // With no freeze, compare the rest. After an undo too, or the next run would take the flip's effect for old drift.
    const isLate = ({ name }: App): boolean =>
      thawing.unreviewed.has(name) && (!thawing.answered.has(name) || Boolean(freeze?.reachedLimit));
    const late = asked.filter(isLate);
    await thawing.compare(
      late.filter((app) => !isSilent(app)),
      false,
    );
    await thawing.compare(late.filter(isSilent), true);

    reportUncompared(record, undone ? [] : [...thawing.unreviewed].sort());
    const { apps } = await listApps(controlPlane);
    for (const app of apps) thawing.stopped.check(app);
    thawing.watchHolds('all');
    await reportThreats(migration, apps);
    await wakeCommitted(migration, apps);
    const wereFrozen = apps.filter((app) => record.isInFreezeScope(app));
    await reportSwallowed(migration, wereFrozen, thawing.witnesses.values());
    const thawed = freeze ? `${pluralise(record.freezeScope?.size ?? projects.length, 'project')} thawed, ` : '';
    return { summary: `${thawed}${pluralise(thawing.answered.size, 'app')} compared, ${record.holds.length} held` };
  },
};

/** The controller works in the order in which it is asked, and a project is thawed once all its apps are done. */
function smallProjectsFirst(apps: App[]): App[] {
  return [...groupBy(apps, ({ project }) => project).values()].sort((one, other) => one.length - other.length).flat();
}

function reportUncompared(record: RunRecord, names: string[]): void {
  record.progress.leaveUncompared(names);
  record.keep('review', ({ code }) => code !== 'app-unreviewed');
  record.report(
    'unreviewed',
    names.map((app) => finding('app-unreviewed', `${app} was not refreshed, or no longer renders.`, { app })),
  );
}

/** A commit may have reached an app between its comparison and the thaw of its project. */
async function wakeCommitted({ installation, record, inventory }: Migration, apps: App[]): Promise<void> {
  const [held, before] = [new Set(record.holds.map(({ app }) => app)), byName(inventory.apps)];
  await wakeApps(
    installation.controlPlane,
    apps.filter(({ name, revision }) => !held.has(name) && before.get(name)?.revision !== revision),
  );
}
