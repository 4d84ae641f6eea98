import { settingsLines } from '../changes/tracking-method.ts';
import type { Installation } from '../installation/installation.ts';
import { type Operator, operatorPatch } from '../installation/operator.ts';
import type { Migration } from '../inventory/inventory.ts';
import type { KubeObject } from '../kube/object.ts';
import { INSTALLATION_ID_KEY, METHOD_KEY } from '../tracking/settings.ts';

export function resourceOf(operator: Operator | undefined): KubeObject | undefined {
  return operator?.resource.is === 'known' ? operator.resource.value : undefined;
}

/** The object in which the method is set. */
export function keeperOf(installation: Installation): string {
  const { operator } = installation;
  return operator ? `ArgoCD/${operator.target.name}` : 'argocd-cm';
}

/** What the source of that object has to say after the flip. */
export function wantedSettings({ installation, record }: Pick<Migration, 'installation' | 'record'>): string {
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
