import { groupBy } from '../common/values.ts';
import { noteFreeze, type Freeze } from '../freeze/freeze.ts';
import { projectTiers, wakeApps } from '../freeze/projects.ts';
import { byName, settingsOwner } from '../installation/apps.ts';
import { clusterNamed, isReachable } from '../installation/clusters.ts';
import { managedProjects, managersOf, needOf } from '../installation/project-managers.ts';
import { refreshApps } from '../installation/refresh.ts';
import type { Migration } from '../inventory/inventory.ts';
import { ownerAgrees } from '../setting/git-agrees.ts';
import { reportParked } from '../sync/requests.ts';
import type { App } from '../tracking/app.ts';
import { needsFlip } from '../tracking/settings.ts';
import { holdsIn, isFreeze, type Hold, type HoldReason, type Project } from '../tracking/windows.ts';
import { compareApps, labelVet, type Answer, type Comparing } from './compare-apps.ts';
import { flipEffect, isClosing, placingIn, withoutSettings, writeHolds, type Held } from './holds.ts';
import { byManifests } from './managers.ts';
import { holdReasonOf } from './rules.ts';
import { StoppedApps } from './stopped-apps.ts';
import { vanishedIn, watched } from './watch.ts';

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
  /** For each cluster, the app for which the controller has last answered. */
  readonly witnesses: Map<string, App>;
  /** The apps for which the controller has answered. */
  readonly answered = new Set<string>();
  readonly #apps: Map<string, App>;
  readonly #vet?: Comparing['vet'];
  readonly stopped: StoppedApps;
  /** The projects that still had their freeze when the thaw began. */
  readonly #closed: Set<string>;
  readonly #reasons = new Map<string, HoldReason>();
  readonly #earlier: Map<string, Hold>;
  /** The apps that an earlier invocation left uncompared, with the baseline that will judge them. */
  readonly #inherited: Set<string>;
  readonly #flipped: boolean;
  /** The holds that each thawed project has. */
  readonly #written = new Map<string, Hold[]>();
  readonly #wouldReset: ReturnType<typeof byManifests>;
  readonly #agrees = new Map<App, boolean>();

  constructor(
    private readonly migration: Migration & { freeze?: Freeze; undone: boolean },
    private readonly projects: Project[],
    due: App[],
  ) {
    const { record, inventory, freeze, undone } = migration;
    this.witnesses = new Map(freeze?.witnesses);
    this.#wouldReset = byManifests(migration);
    this.#vet = undone || due.length === 0 ? undefined : labelVet(migration);
    const { stage, unreviewed = [], baseline } = record.checkpoint;
    const afterFreeze = freeze !== undefined;
    this.#apps = byName(inventory.apps);
    this.#closed = new Set(
      projects.filter(({ spec }) => spec?.syncWindows?.some(isFreeze)).map(({ metadata }) => metadata.name),
    );
    const caughtUp = freeze?.caughtUpAt !== undefined;
    this.stopped = new StoppedApps(
      record,
      inventory.apps.filter((app) => caughtUp && record.isInFreezeScope(app)),
    );
    this.#earlier = new Map(
      [...vanishedIn(record.checkpoint.holds), ...holdsIn(projects)].map((hold) => [hold.app, hold]),
    );
    this.#inherited = new Set(unreviewed.filter((name) => baseline?.[name]));
    this.#flipped = stage === 'flipped';
    this.unreviewed = new Set(due.map(({ name }) => name));
    const isFrozen = (project: string): boolean =>
      afterFreeze && (record.isInFreezeScope({ project }) || this.#closed.has(project));
    this.frozen = new Set(projects.map(({ metadata }) => metadata.name).filter(isFrozen));
    for (const project of projects.filter(({ metadata }) => !isFrozen(metadata.name))) {
      this.#written.set(project.metadata.name, holdsIn([project]));
    }
    for (const app of inventory.apps) {
      const reason = this.#earlier.get(app.name)?.reason;
      if ((afterFreeze && record.isInFreezeScope(app)) || this.unreviewed.has(app.name)) this.#decide({ app });
      else if (reason && reason !== 'project') this.#reasons.set(app.name, reason);
    }
  }

  /** Has the controller compare these apps, and thaws each project as soon as its own are done. */
  async compare(apps: App[], leavesStragglers: boolean): Promise<true> {
    const awaited = byName(apps);
    await this.#thawAllBut(apps);
    const how = { vet: this.#vet, leavesStragglers, witnesses: this.witnesses.values() };
    for await (const answers of compareApps(this.migration, apps, how)) {
      this.#take(answers);
      for (const { app } of answers) awaited.delete(app.name);
      await this.#thawAllBut(awaited.values());
    }
    await this.#thawAllBut([]);
    return true;
  }

  /** Lists the holds in the checkpoint, so that one that vanishes is missed. Until the end, some may yet be lifted. */
  watchHolds(which: 'lasting' | 'all'): void {
    const { checkpoint } = this.migration.record;
    const isLasting = ({ app, reason }: Hold): boolean =>
      !this.unreviewed.has(app) && reason === this.#reasons.get(app);
    const holds = [...this.#written.values()].flat().filter((hold) => which === 'all' || isLasting(hold));
    checkpoint.holds = watched(vanishedIn(checkpoint.holds), holds, [...this.#apps.values()]);
  }

  #take(answers: Answer[]): void {
    const { record } = this.migration;
    for (const answer of answers) {
      const { app, gone, inDoubt } = answer;
      this.answered.add(app.name);
      if (!inDoubt) this.unreviewed.delete(app.name);
      if (gone) {
        this.#apps.delete(app.name);
        this.#reasons.delete(app.name);
        continue;
      }
      this.witnesses.set(app.cluster, app);
      this.stopped.check(app);
      this.#decide(answer);
      if (this.#flipped || this.#inherited.has(app.name)) {
        record.replace('flip-effects', app.name, flipEffect(this.migration, app));
      }
    }
    record.checkpoint.unreviewed = [...this.unreviewed];
  }

  /**
   * Thaws the projects in which none of these apps is, and brings the holds in thawed projects up to date. A project from
   * which someone has removed the freeze cannot wait for its holds.
   */
  async #thawAllBut(awaited: Iterable<App>): Promise<void> {
    const kept = new Set(
      [...awaited].map(({ project }) => project).filter((name) => this.frozen.has(name) && this.#closed.has(name)),
    );
    const holds = this.#holds(kept);
    await this.#holdOwner(holds, kept);
    // No manifest is read for the sake of a freeze, which will soon be gone.
    await this.#closeManagers(
      holds,
      kept,
      (manager, need) => need.app === undefined || this.#wouldReset(manager, need),
    );
    await this.#write(holds, kept);
  }

  async #closeManagers(
    holds: Map<App, Held>,
    kept: Set<string>,
    wouldReset: Parameters<typeof managersOf>[3],
  ): Promise<void> {
    const needs = [...[...kept].map((project) => ({ project })), ...[...holds.keys()].map(needOf)];
    const managers = await managersOf(this.migration.installation.controlPlane, needs, this.#managers(), wouldReset);
    for (const app of [...managers.keys()].filter(({ project }) => !kept.has(project))) {
      holds.set(app, { app, reason: holds.get(app)?.reason ?? 'project', guards: true });
    }
  }

  /** Thaws every project with no wait. An app that would have taken a reading or a refresh to decide on is held. */
  async thawAtOnce(): Promise<void> {
    const { installation } = this.migration;
    for (const app of [...this.#managers(), settingsOwner(installation, [...this.#apps.values()])?.app]) {
      if (!app || !this.frozen.has(app.project)) continue;
      this.unreviewed.add(app.name);
      this.#decide({ app });
    }
    const holds = this.#holds(new Set());
    await this.#closeManagers(holds, new Set(), () => true);
    await this.#write(holds, new Set(), { onlyFrozen: true });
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
      version: installation.version,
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
    return [...this.#apps.values()].filter((app) => managedProjects(controlPlane, app).length > 0);
  }

  #holds(kept: Set<string>): Map<App, Held> {
    return new Map(
      [...this.#reasons].flatMap(([name, reason]) => {
        const app = this.#apps.get(name);
        return app && !kept.has(app.project) ? [[app, { app, reason }] as const] : [];
      }),
    );
  }

  async #holdOwner(holds: Map<App, Held>, kept: Set<string>): Promise<void> {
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
    if (!this.#agrees.get(owner.app)) holds.set(owner.app, { app: owner.app, reason: 'settings' });
  }

  async #write(holds: Map<App, Held>, kept: Set<string>, { onlyFrozen = false } = {}): Promise<void> {
    const { installation, record } = this.migration;
    const { session, controlPlane } = installation;
    const wanted = groupBy(holds.values(), ({ app }) => app.project);
    const apps = [...this.#apps.values()];
    const placing = placingIn(installation, apps, this.projects);
    const since = session.ports.clock.now();
    const holdsOf = (name: string): Hold[] =>
      (wanted.get(name) ?? []).map((held) => ({
        app: held.app.name,
        reason: held.reason,
        since,
        closed: isClosing(placing, held),
      }));
    const isWritten = (name: string): boolean =>
      !this.frozen.has(name) && gist(this.#written.get(name) ?? []) === gist(holdsOf(name));
    const changed = this.projects.filter(({ metadata: { name } }) =>
      onlyFrozen ? this.frozen.has(name) : !kept.has(name) && !isWritten(name),
    );
    if (changed.length === 0) return;

    const managers = onlyFrozen ? [] : this.#managers().filter((app) => app.automated && !holds.has(app));
    for (const tier of projectTiers(controlPlane, changed, apps)) {
      const names = new Set(tier);
      // A manager must have seen our windows leave its projects, or it would sync over that once it is free.
      const behind = managers.filter(
        (app) => names.has(app.project) && managedProjects(controlPlane, app).some((name) => !this.frozen.has(name)),
      );
      await refreshApps(controlPlane, behind, { leavesStragglers: true, witnesses: this.witnesses.values() });
      await session.forEach(tier, async (name) => {
        const own = wanted.get(name) ?? [];
        const findings = await writeHolds(placing, name, own, 'go');
        if (own.length > 0) record.keep('ambiguous', (found) => !own.some(({ app }) => app.name === found.app));
        record.add('ambiguous', ...findings);
        this.frozen.delete(name);
        this.#written.set(name, holdsOf(name));
      });
    }
    if (this.frozen.size === 0) noteFreeze(this.migration, 'nothing');
    const names = new Set(changed.map(({ metadata }) => metadata.name));
    const freed = apps.filter((app) => names.has(app.project) && !holds.has(app));
    this.stopped.free(freed);
    await reportParked(
      this.migration,
      freed.filter(({ syncStatus }) => syncStatus !== 'Synced'),
    );
    await wakeApps(controlPlane, freed);
  }
}

const gist = (holds: Hold[]): string =>
  holds
    .map(({ app, reason, closed = false }) => `${app} ${reason} ${closed}`)
    .sort()
    .join();
