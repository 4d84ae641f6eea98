import { byName } from '../installation/apps.ts';
import { refreshApps } from '../installation/refresh.ts';
import { clusterNamed, isReachable } from '../installation/clusters.ts';
import { editWindows } from '../installation/projects.ts';
import type { Migration } from '../inventory/inventory.ts';
import type { App } from '../tracking/app.ts';
import { holdReasonOf } from '../tracking/hold-rules.ts';
import { needsFlip } from '../tracking/settings.ts';
import { type Hold, holdOf, holdsIn, isFreeze, isOurs, type Project, withHolds } from '../tracking/windows.ts';
import type { Answer } from './compare.ts';
import { managedProjects, projectTiers, wakeApps } from './freeze.ts';
import { noteFreeze } from './freeze-clock.ts';
import { reportIgnoredFreeze } from './freeze-seen.ts';
import { flipEffect, holdProjectManagers, windowFor, withoutSettings } from './holds.ts';
import { ownerAgrees, settingsOwner } from './tracking-method.ts';

type Reason = Hold['reason'];

/**
 * Which apps are held, and which projects are still frozen, while the controller compares apps one by one.
 *
 * Every app has a verdict from the start. One that is still to be compared is held if it has auto-sync, and each answer
 * of the controller replaces that verdict. So a project can be thawed at any moment. Waiting only saves holds.
 */
export class Thawing {
  /** The apps of which it is not known what the flip does to them. */
  readonly unreviewed: Set<string>;
  /** The projects that have yet to be thawed. */
  readonly frozen: Set<string>;
  readonly #apps: Map<string, App>;
  /** The apps as they were listed under the freeze of their projects. */
  readonly #listedFrozen: Map<string, App>;
  readonly #reasons = new Map<string, Reason>();
  readonly #earlier: Map<string, Hold>;
  /** The apps that an earlier invocation left uncompared, with the baseline that will judge them. */
  readonly #inherited: Set<string>;
  readonly #flipped: boolean;
  /** The holds that each thawed project has, as text. */
  readonly #written = new Map<string, string>();
  readonly #resets = new Map<App, Set<string>>();
  readonly #agrees = new Map<App, boolean>();

  constructor(
    private readonly migration: Migration,
    private readonly projects: Project[],
    due: App[],
  ) {
    const { record, inventory } = migration;
    const { stage, unreviewed = [], baseline } = record.checkpoint;
    const afterFreeze = record.frozenAt !== undefined;
    this.#apps = byName(inventory.apps);
    const closed = new Set(
      projects.filter(({ spec }) => spec?.syncWindows?.some(isFreeze)).map(({ metadata }) => metadata.name),
    );
    const caughtUp = record.caughtUpAt >= (record.frozenAt ?? Infinity);
    this.#listedFrozen = byName(inventory.apps.filter(({ project }) => caughtUp && closed.has(project)));
    this.#earlier = new Map(holdsIn(projects).map((hold) => [hold.app, hold]));
    this.#inherited = new Set(unreviewed.filter((name) => baseline?.[name]));
    this.#flipped = stage === 'flipped';
    this.unreviewed = new Set(due.map(({ name }) => name));
    this.frozen = new Set(afterFreeze ? projects.map(({ metadata }) => metadata.name) : []);
    for (const project of afterFreeze ? [] : projects) {
      this.#written.set(project.metadata.name, gist(holdsIn([project])));
    }
    for (const app of inventory.apps) {
      const reason = this.#earlier.get(app.name)?.reason;
      if (afterFreeze || this.unreviewed.has(app.name)) this.#decide({ app });
      else if (reason && reason !== 'project') this.#reasons.set(app.name, reason);
    }
  }

  take(answers: Answer[]): void {
    const { record } = this.migration;
    for (const answer of answers) {
      const { app, gone, inDoubt } = answer;
      if (!inDoubt) this.unreviewed.delete(app.name);
      if (gone) {
        this.#apps.delete(app.name);
        this.#reasons.delete(app.name);
        continue;
      }
      record.witnesses.set(app.cluster, app);
      const before = this.#listedFrozen.get(app.name);
      if (before?.project === app.project && this.frozen.has(app.project)) reportIgnoredFreeze(record, before, app);
      this.#decide(answer);
      if (this.#flipped || this.#inherited.has(app.name)) {
        record.replace('flip-effects', app.name, flipEffect(this.migration, app));
      }
    }
    record.checkpoint.unreviewed = [...this.unreviewed];
  }

  /** Thaws the projects in which none of these apps is, and brings the holds in thawed projects up to date. */
  async thawAllBut(awaited: Iterable<App>): Promise<void> {
    const { controlPlane } = this.migration.installation;
    const kept = new Set([...awaited].map(({ project }) => project).filter((name) => this.frozen.has(name)));
    // The sync of a manager could take the freeze off a project that still needs it.
    const managers = this.#managers();
    for (let size = -1; size !== kept.size;) {
      size = kept.size;
      for (const app of managers) {
        if (this.frozen.has(app.project) && managedProjects(controlPlane, app).some((name) => kept.has(name))) {
          kept.add(app.project);
        }
      }
    }
    const holds = this.#holds(kept);
    await this.#holdOwner(holds, kept);
    await holdProjectManagers(this.migration, managers, holds, this.#resets);
    await this.#write(holds, kept);
  }

  /** Thaws every project with no wait. An app that would have taken a reading or a refresh to decide on is held. */
  async thawAtOnce(): Promise<void> {
    const apps = [...this.#apps.values()];
    for (const app of [...this.#managers(), settingsOwner(this.migration.installation, apps)?.app]) {
      if (!app || !this.frozen.has(app.project)) continue;
      this.unreviewed.add(app.name);
      this.#decide({ app });
    }
    await this.#write(this.#holds(new Set()), new Set(), { onlyFrozen: true });
  }

  #decide({ app, renderFailure }: Answer): void {
    const { installation, record } = this.migration;
    const { controlPlane, settings } = installation;
    const { goal, origin, baseline } = record.checkpoint;
    const unreviewed = this.unreviewed.has(app.name);
    const inherited = this.#inherited.has(app.name);
    const earlier = this.#earlier.get(app.name)?.reason;
    const reason = holdReasonOf(withoutSettings(installation, app), {
      cutOff: !isReachable(clusterNamed(controlPlane, app.cluster)) && !needsFlip(settings, goal) && !record.isRollback,
      // A hold that only waited for this comparison is no evidence against it.
      earlier: inherited && earlier === 'doubt' ? undefined : earlier,
      originalMethod: origin.method,
      method: settings.method,
      baseline,
      flipped: this.#flipped || inherited || (unreviewed && !app.paused),
      unreviewed,
      renderFailure,
    });
    this.#apps.set(app.name, app);
    if (reason) this.#reasons.set(app.name, reason);
    else this.#reasons.delete(app.name);
  }

  #managers(): App[] {
    const { controlPlane } = this.migration.installation;
    return [...this.#apps.values()].filter((app) => app.automated && managedProjects(controlPlane, app).length > 0);
  }

  #holds(kept: Set<string>): Map<App, Reason> {
    return new Map(
      [...this.#reasons].flatMap(([name, reason]) => {
        const app = this.#apps.get(name);
        return app && !kept.has(app.project) ? [[app, reason] as const] : [];
      }),
    );
  }

  async #holdOwner(holds: Map<App, Reason>, kept: Set<string>): Promise<void> {
    const { installation, record } = this.migration;
    const owner = settingsOwner(installation, [...this.#apps.values()]);
    if (
      !owner ||
      holds.has(owner.app) ||
      kept.has(owner.app.project) ||
      needsFlip(installation.settings, record.checkpoint.goal)
    ) {
      return;
    }
    if (!this.#agrees.has(owner.app)) this.#agrees.set(owner.app, await ownerAgrees(this.migration, owner));
    if (!this.#agrees.get(owner.app)) holds.set(owner.app, 'settings');
  }

  async #write(holds: Map<App, Reason>, kept: Set<string>, { onlyFrozen = false } = {}): Promise<void> {
    const { installation, record } = this.migration;
    const { session, controlPlane } = installation;
    const wanted = new Map<string, [App, Reason][]>();
    for (const hold of holds) if (!wanted.get(hold[0].project)?.push(hold)) wanted.set(hold[0].project, [hold]);
    const gistOf = (name: string): string =>
      gist((wanted.get(name) ?? []).map(([app, reason]) => ({ app: app.name, reason })));
    const changed = this.projects.filter(({ metadata: { name } }) =>
      onlyFrozen ? this.frozen.has(name) : !kept.has(name) && this.#written.get(name) !== gistOf(name),
    );
    if (changed.length === 0) return;

    const apps = [...this.#apps.values()];
    const managers = onlyFrozen ? [] : this.#managers().filter((app) => !holds.has(app));
    for (const tier of projectTiers(controlPlane, changed, apps)) {
      const names = new Set(tier);
      // A manager must have seen our windows leave its projects, or it would sync over that once it is free.
      const behind = managers.filter(
        (app) => names.has(app.project) && managedProjects(controlPlane, app).some((name) => !this.frozen.has(name)),
      );
      await refreshApps(controlPlane, behind, { leavesStragglers: true, witnesses: record.witnesses.values() });
      await session.forEach(tier, async (name) => {
        // One patch swaps the freeze for the holds, so that no held app is free for a moment.
        await editWindows(controlPlane, name, (present) => {
          const since = new Map(
            present.flatMap((window) => holdOf(window) ?? []).map((hold) => [hold.app, hold.since]),
          );
          const windows = (wanted.get(name) ?? []).map(([app, reason]) => {
            const { window, findings } = windowFor(
              installation,
              app,
              { reason, since: since.get(app.name) },
              apps,
              this.projects,
            );
            record.replace('ambiguous', app.name, findings);
            return window;
          });
          return withHolds(
            present.filter((window) => !isOurs(window)),
            windows,
          );
        });
        this.frozen.delete(name);
        this.#written.set(name, gistOf(name));
      });
    }
    if (this.frozen.size === 0) noteFreeze(this.migration, 'nothing');
    const names = new Set(changed.map(({ metadata }) => metadata.name));
    await wakeApps(
      controlPlane,
      apps.filter((app) => names.has(app.project) && !holds.has(app)),
    );
  }
}

const gist = (holds: Hold[]): string =>
  holds
    .map(({ app, reason }) => `${app} ${reason}`)
    .sort()
    .join();
