import { commandLine } from '../cluster/commands.ts';
import { APPLICATION } from '../cluster/ports.ts';
import { hasFault } from '../common/errors.ts';
import { known, type Reading, unknown } from '../common/reading.ts';
import { finding } from '../findings/catalogue.ts';
import type { ControlPlane } from '../installation/control-plane.ts';
import type { Migration } from '../inventory/inventory.ts';
import { saveCheckpoint } from '../session/journal.ts';
import type { RunRecord } from '../state/record.ts';
import type { App } from '../tracking/app.ts';
import type { Application } from '../tracking/application.ts';
import { requestersThatMet } from '../tracking/requests.ts';

/** Who asked for a sync that met the one which we wrote on the version `since`. It needs the right to list, not to watch. */
export async function readRequesters(
  { kube }: ControlPlane,
  latest: Application,
  since: string,
): Promise<Reading<string[]>> {
  const { namespace, name } = latest.metadata;
  const versions = [latest];
  try {
    for (let before = latest.metadata.resourceVersion; before !== since;) {
      const [earlier] = (await kube.list(APPLICATION, { namespace, name, before })).items as Application[];
      if (!earlier || earlier.metadata.resourceVersion === before) return unknown('its earlier versions are gone');
      versions.push(earlier);
      before = earlier.metadata.resourceVersion;
    }
  } catch (error) {
    if (hasFault(error, 'expired', 'refused')) return unknown('the API server does not show its earlier versions');
    throw error;
  }
  return known(requestersThatMet(versions.reverse()));
}

/** Nothing in the cluster will show these requests later, so the checkpoint is saved at once. */
export async function reportRequesters(
  { installation, record }: Pick<Migration, 'installation' | 'record'>,
  { name, lastDeploy }: App,
  requesters: Reading<string[]>,
): Promise<void> {
  const messages =
    requesters.is === 'known'
      ? requesters.value.map((who) => `${who} asked for a sync of ${name} that met ours, and must sync again.`)
      : [`It is not known whether someone's request to sync ${name} met ours, because ${requesters.because}.`];
  const commands = ['diff', 'sync'].map((verb) => commandLine(['argocd', 'app', verb, name]));
  const fresh = messages.filter(
    (text) => !record.checkpoint.findings.requests?.some(({ message }) => message === text),
  );
  record.add('requests', ...fresh.map((message) => finding('sync-request-met', message, { app: name, commands })));
  if (messages.length === 0) return;
  record.checkpoint.metAfter = { ...record.checkpoint.metAfter, [name]: lastDeploy };
  await saveCheckpoint(installation.session, record);
}

/** What an earlier invocation reported stays until the whole app has been synced since. */
export function dropAnsweredRequests(record: RunRecord, apps: App[]): void {
  const { metAfter = {}, findings } = record.checkpoint;
  const waiting = new Set(apps.filter(({ name, lastDeploy }) => metAfter[name] === lastDeploy).map(({ name }) => name));
  record.report('requests', findings.requests?.filter(({ app = '' }) => waiting.has(app)) ?? []);
}
