import { hasFault } from '../../common/errors.ts';
import type { Finding } from '../../common/result.ts';
import { finding } from '../../findings/catalogue.ts';
import { readApplication } from '../../installation/apps.ts';
import type { Run } from '../../installation/installation.ts';
import type { RunRecord } from '../../state/record.ts';
import type { App } from '../../tracking/app.ts';
import { leftoverIn } from '../../tracking/leftover.ts';
import { finishOperation } from './operation.ts';
import { reportNarrowed } from './requests.ts';

/** Removes what an earlier invocation's syncs have left on these apps. Resolves with whether any app had something. */
export async function repairLeftovers(migration: Run, apps: App[]): Promise<boolean> {
  const { installation, record } = migration;
  const { session, controlPlane } = installation;
  const affected = apps.filter(({ leftover }) => leftover);
  await session.forEach(affected, async (app) => {
    try {
      await finishOperation(migration, app);
    } catch (error) {
      // The record stays, so `verify` reports it. One app's refusal must not keep the others from their repair.
      if (!hasFault(error, 'refused', 'forbidden', 'conflict')) throw error;
      record.add('sync', finding('sync-failed', `${app.name}: ${error.message}`, { app: app.name }));
      return;
    }
    const application = await readApplication(controlPlane, app);
    if (!application || leftoverIn(application)) return;
    const message = `The record of a partial sync was removed from ${app.name}.`;
    record.add('sync', finding('sync-record-repaired', message, { app: app.name }));
  });
  return affected.length > 0;
}

/** Replaces what was found before about the records that our syncs have left. */
export function reportLeftovers(record: RunRecord, apps: App[]): void {
  const behind = new Set(apps.filter(({ syncStatus }) => syncStatus !== 'Synced').map(({ name }) => name));
  // The repair removes the evidence of a partial deployment, so that finding stays until the app is seen Synced.
  const stays = ({ code, app = '' }: Finding): boolean =>
    code !== 'sync-record-left' && (code !== 'sync-deployed-part' || behind.has(app));
  record.report('sync', [...record.under('sync').filter(stays), ...apps.flatMap(leftoverFinding)]);
  for (const app of apps) if (app.leftover === 'narrowed') reportNarrowed(record, app);
}

function leftoverFinding({ name, leftover, busy }: App): Finding[] {
  if (!leftover) return [];
  const message =
    leftover === 'own'
      ? `${name} has the record of a partial sync by argocd-retrack, which its next sync can inherit.`
      : `The ${busy ? 'present' : 'last'} sync of ${name} has inherited the list of objects of a partial sync, and passes it on.`;
  return [finding('sync-record-left', message, { app: name })];
}
