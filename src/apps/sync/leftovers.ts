import { hasFault } from '../../common/errors.ts';
import type { Finding } from '../../findings/finding.ts';
import { listApps, readApp, type AppList } from '../../installation/apps.ts';
import type { App } from '../../tracking/app.ts';
import { finding } from '../codes.ts';
import { finishOperation, type Syncing } from './operation.ts';

/** Lists the apps, once what earlier syncs of ours have left on them has been removed. */
export async function listRepaired(syncing: Syncing): Promise<AppList> {
  const { installation, record } = syncing;
  const list = await listApps(installation);
  const apps = list.apps.filter(({ leftover }) => leftover);
  await installation.session.map(apps, async (app) => {
    try {
      await finishOperation(syncing, app);
    } catch (error) {
      // The record stays, so `verify` reports it. One app's refusal must not keep the others from their repair.
      if (!hasFault(error, 'refused', 'forbidden', 'conflict')) throw error;
      return record.note('sync', finding('sync-failed', `${app.name}: ${error.message}`, { app: app.name }));
    }
    const after = await readApp(installation, app);
    const message = `The record of a partial sync was removed from ${app.name}.`;
    if (after && !after.leftover) record.note('events', finding('sync-record-repaired', message, { app: app.name }));
  });
  return apps.length > 0 ? listApps(installation) : list;
}

export function leftoverFindings({ name, leftover, busy }: App): Finding[] {
  if (!leftover) return [];
  const message =
    leftover === 'own'
      ? `${name} has the record of a partial sync by argocd-retrack, which its next sync can inherit.`
      : `The ${busy ? 'present' : 'last'} sync of ${name} has inherited the list of objects of a partial sync, and passes it on.`;
  return [finding('sync-record-left', message, { app: name })];
}
