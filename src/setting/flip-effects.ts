import { keyOf, nameOf } from '../common/kube-object.ts';
import type { Finding } from '../common/result.ts';
import { listSome } from '../common/text.ts';
import { finding } from '../findings/catalogue.ts';
import { byName } from '../installation/apps.ts';
import type { Run } from '../installation/installation.ts';
import type { Migration } from '../installation/inventory/inventory.ts';
import { resourceRef, type App } from '../tracking/app.ts';
import { outOfSyncKeys, takeBaseline, turnedOutOfSync } from '../tracking/auto-sync.ts';

/** Notes how the manual apps stand that may render at random. No probe settles those, as nothing syncs them unasked. */
export function noteManualApps({ record: { checkpoint }, inventory }: Migration): void {
  const doubted = inventory.apps.filter(({ automated, renderDoubt }) => !automated && renderDoubt);
  if (doubted.length > 0) checkpoint.baseline = { ...checkpoint.baseline, ...takeBaseline(doubted) };
}

/** Warns if the flip has turned such an app OutOfSync, since its next sync will apply the difference. */
export function reportFlipEffect({ record }: Run, app: App): void {
  const turned = turnedOutOfSync(app, record.checkpoint.baseline ?? {});
  const related = turned.map((resource) => resourceRef(app.cluster, resource));
  if (related.length === 0) return;
  const message = `${app.name} has been OutOfSync since the flip, over ${listSome(related.map(nameOf), 10)}.`;
  record.replace('flip-effects', app.name, [finding('flip-out-of-sync', message, { app: app.name, related })]);
}

/** Drops that warning for each app that has since been synced, mended or deleted. */
export function dropSettledFlipEffects({ record, inventory }: Migration): void {
  const apps = byName(inventory.apps);
  record.keep('flip-effects', ({ app: name = '', related = [] }: Finding) => {
    const app = apps.get(name);
    if (!app?.compared) return app !== undefined;
    const outOfSync = new Set(outOfSyncKeys(app));
    return related.some((ref) => outOfSync.has(keyOf(ref)));
  });
}
