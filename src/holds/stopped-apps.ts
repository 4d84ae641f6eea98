import { finding } from '../findings/catalogue.ts';
import type { RunRecord } from '../state/record.ts';
import type { App } from '../tracking/app.ts';
import { lastAutoSync } from '../tracking/auto-sync.ts';

/**
 * The apps that a window of ours should have stopped ever since they were listed under the freeze. A controller that is
 * late, or any writer of the project, can let one sync all the same. So this goes by the app, and not by its windows.
 */
export class StoppedApps {
  readonly #listed = new Map<string, App>();

  constructor(
    private readonly record: RunRecord,
    apps: App[],
  ) {
    const { baseline, stage } = record.checkpoint;
    for (const app of apps) {
      this.#listed.set(app.name, app);
      // A resumed run has listed them anew, and may have thawed some before. So only a sync with nothing to deploy counts.
      const before = stage === 'flipped' ? baseline?.[app.name] : undefined;
      const isIdle = before?.outOfSync.length === 0 && before.revision === app.revision;
      if (isIdle && before.spec === app.specDigest) this.#compare(before.autoSync, app);
    }
  }

  /** Reports the app if an automatic sync of it has begun since it was listed. */
  check(app: App): void {
    const before = this.#listed.get(app.name);
    if (before?.project === app.project) this.#compare(lastAutoSync(before), app);
  }

  free(apps: App[]): void {
    for (const { name } of apps) this.#listed.delete(name);
  }

  #compare(before: string | undefined, { name, autoSync }: App): void {
    if (before === undefined || autoSync === undefined || autoSync === before) return;
    const message = `Argo CD began an automatic sync of ${name} that the freeze or a hold should have stopped.`;
    this.record.replace('freeze-ignored', name, [finding('freeze-ignored', message, { app: name })]);
  }
}
