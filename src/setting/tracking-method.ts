import { RetrackError } from '../common/errors.ts';
import { finding } from '../findings/catalogue.ts';
import { operatorPatch, type Operator, type SettingsChange } from '../installation/argocd-operator.ts';
import { readSettingsMap, SETTINGS_NAME } from '../installation/control-plane.ts';
import { refreshSettings, type Installation, type Run } from '../installation/installation.ts';
import type { Migration } from '../inventory/inventory.ts';
import type { KubeObject } from '../kube/object.ts';
import { INSTALLATION_ID_KEY, METHOD_KEY, needsFlip, type Goal } from '../tracking/settings.ts';

/** Values for argocd-cm. One that is undefined is removed. */
export interface Written {
  written?: string;
  installationId?: string;
}

export function settingsChange(installation: Installation, { written, installationId }: Written): SettingsChange {
  const idChanges = installationId !== installation.settings.installationId;
  return { [METHOD_KEY]: written ?? null, ...(idChanges && { [INSTALLATION_ID_KEY]: installationId ?? null }) };
}

/** Sets the method where it will last: in the operator's resource, if there is one, and in argocd-cm. */
export async function writeSettings(installation: Installation, { written, installationId }: Written): Promise<void> {
  const { session, controlPlane } = installation;
  const data = settingsChange(installation, { written, installationId });
  if (installation.operator) {
    const { target } = installation.operator;
    const before = await controlPlane.kube.get(target);
    const patch = operatorPatch(before, data);
    await session.retryOnConflict(() => controlPlane.kube.patch(target, patch, { metadataOnly: true, before }));
  }
  await session.retryOnConflict(async () => {
    const before = await readSettingsMap(controlPlane);
    const { resourceVersion } = before.metadata;
    await controlPlane.kube.patch(
      controlPlane.settingsTarget,
      { metadata: { resourceVersion }, data },
      { metadataOnly: true, before },
    );
  });
  if ((await refreshSettings(installation)).writtenMethod !== written) {
    throw new RetrackError(
      `${SETTINGS_NAME} was changed back at once.`,
      'Find what owns it and suspend that, then use `resume --until thaw`. Only then make the change in its source.',
    );
  }
}

/** The lines to put in argocd-cm's `data`, wherever that is kept. */
function settingsLines({ method, installationId }: Goal): string {
  const id = installationId ? ` and ${INSTALLATION_ID_KEY}: ${JSON.stringify(installationId)}` : '';
  return `${METHOD_KEY}: ${method}${id}`;
}

/** Reads argocd-cm again, and reports it if someone has changed the method back. A revert can come minutes later. */
export async function stillFlipped({ installation, record }: Run): Promise<boolean> {
  const settings = await refreshSettings(installation);
  if (!needsFlip(settings, record.checkpoint.goal)) return true;
  const message = `argocd-cm says ${settings.method} again. It should have ${settingsLines(record.checkpoint.goal)}.`;
  record.report('settings', [finding('settings-reverted', message)]);
  return false;
}

export function resourceOf(operator: Operator | undefined): KubeObject | undefined {
  return operator?.resource.is === 'known' ? operator.resource.value : undefined;
}

/** The object in which the method is set. */
export function keeperOf(installation: Installation): string {
  const { operator } = installation;
  return operator ? `ArgoCD/${operator.target.name}` : 'argocd-cm';
}

/** What the source of that object has to say after the flip. */
export function wantedSettings({ installation, record }: Run): string {
  const { goal } = record.checkpoint;
  const { operator } = installation;
  if (!operator) return settingsLines(goal);
  const change = {
    [METHOD_KEY]: goal.method,
    ...(goal.installationId && { [INSTALLATION_ID_KEY]: goal.installationId }),
  };
  return JSON.stringify(operatorPatch(resourceOf(operator), change));
}

/** The same as values of the argo-cd chart. */
export function wantedValues({ record }: Pick<Migration, 'record'>): string {
  const { method, installationId } = record.checkpoint.goal;
  const id = installationId ? `, ${INSTALLATION_ID_KEY}: ${JSON.stringify(installationId)}` : '';
  return `configs: {cm: {${METHOD_KEY}: "${method}"${id}}}`;
}
