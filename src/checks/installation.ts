import { describePatch } from '../cluster/commands.ts';
import type { Finding } from '../common/result.ts';
import { finding } from '../findings/catalogue.ts';
import { TESTED_VERSIONS } from '../findings/codes/installation.ts';
import { settingsOwner } from '../installation/apps.ts';
import { declaredBy, operatorPatch } from '../installation/argocd-operator.ts';
import type { ControlPlane } from '../installation/control-plane.ts';
import type { Installation, Run } from '../installation/installation.ts';
import { refOf } from '../kube/object.ts';
import { commitFindings } from '../setting/commit-advice.ts';
import { keeperOf, resourceOf, wantedSettings, wantedValues } from '../setting/tracking-method.ts';
import type { App } from '../tracking/app.ts';
import { isArgoManager } from '../tracking/difference.ts';
import { helmReleaseOf, isMisspelt, METHOD_KEY, needsFlip, reconcilersOf } from '../tracking/settings.ts';
import { isOurs, windowsOf, type Project } from '../tracking/windows.ts';

/** What the version and argocd-cm call for. It can be asked again when the goal has changed. */
export async function installationFindings(migration: Run, apps: App[], projects: Project[]): Promise<Finding[]> {
  const { installation, record } = migration;
  const { session, controlPlane, versionText, settings } = installation;
  const found = [...untested(installation), ...upgradeWillFlip(installation)];
  if (isMisspelt(settings)) {
    const written = JSON.stringify(settings.writtenMethod);
    found.push(
      finding('method-misspelled', `argocd-cm says ${written}, which ${versionText} takes as ${settings.method}.`),
    );
  }
  for (const { name, cluster } of apps.filter((app) => app.paused)) {
    found.push(finding('reconcile-paused', `${name}, which deploys to ${cluster}, is not reconciled.`, { app: name }));
  }
  return needsFlip(settings, record.checkpoint.goal) && session.options.intent !== 'verify'
    ? [
        ...found,
        ...(await ownerFindings(migration, apps)),
        ...projects.flatMap((project) => windowOwners(controlPlane, project)),
      ]
    : found;
}

function untested(installation: Installation): Finding[] {
  const { version, versionText, versionAssumed } = installation;
  const tested = `the tests run on ${TESTED_VERSIONS.join(', ')}`;
  if (versionAssumed) {
    const message = `In core mode the server does not tell its version, and the controller's image does not show it; ${tested}.`;
    const fix = `Nothing newer than ${version.major}.${version.minor} is relied on. To have the version read, use \`argocd login SERVER\`, and leave out --core.`;
    return [finding('untested-version', message, { fix })];
  }
  if (TESTED_VERSIONS.some((one) => one.startsWith(`${version.major}.${version.minor}.`))) return [];
  return [finding('untested-version', `Argo CD is ${versionText}; ${tested}.`)];
}

function upgradeWillFlip(installation: Installation): Finding[] {
  const { session, controlPlane, settings, operator } = installation;
  if (settings.method !== 'label') return [];
  const resource = resourceOf(operator);
  if ((operator ? declaredBy(resource)[METHOD_KEY] : settings.writtenMethod) === 'label') return [];

  let message = `${METHOD_KEY} is not set to label, so 3.x would track by annotation.`;
  if (operator) {
    const unset =
      operator.resource.is === 'known'
        ? 'does not set the method to label, so'
        : `cannot be read: ${operator.resource.because}. Unless it sets the method to label,`;
    message = `ArgoCD/${operator.target.name} ${unset} argocd-operator 0.17 and later would track by annotation.`;
  }
  // The findings of a run are shown again at its end, when the pin would undo the flip.
  if (!['audit', 'verify'].includes(session.options.intent)) {
    const fix = 'A migration sets the method. Without one, `argocd-retrack audit` prints the command that pins it.';
    return [finding('upgrade-will-flip', message, { fix })];
  }
  const data = { [METHOD_KEY]: 'label' };
  const pin = operator
    ? describePatch(controlPlane.context, operator.target, operatorPatch(resource, data))
    : describePatch(controlPlane.context, controlPlane.settingsTarget, { data });
  const fix = `Migrate now, or else pin the method with this command before you upgrade. If ${keeperOf(installation)} is kept in Git or in Helm values, pin it there too.`;
  return [finding('upgrade-will-flip', message, { fix, commands: [pin] })];
}

async function ownerFindings(migration: Run, apps: App[]): Promise<Finding[]> {
  const { installation, record } = migration;
  const { settings, operator } = installation;
  const found: Finding[] = [];
  if (operator) {
    const unread = operator.resource.is === 'known' ? '' : ` Who writes it is not known: ${operator.resource.because}.`;
    const message = `${keeperOf(installation)} owns argocd-cm. Its spec.resourceTrackingMethod will be ${record.checkpoint.goal.method}.${unread}`;
    found.push(finding('settings-owned-by-operator', message));
  }
  const owner = settingsOwner(installation, apps);
  if (owner) return [...(await commitFindings(migration, owner.app, apps)), ...found];

  const resource = resourceOf(operator);
  const release = operator ? resource && helmReleaseOf(resource) : settings.helmRelease;
  const reconciler = operator ? resource && reconcilersOf(resource)[0] : settings.reconciler;
  if (release !== undefined) found.push(ownedByHelm(migration, release));
  else if (reconciler !== undefined) {
    const message = `${reconciler} writes ${keeperOf(installation)}. After the flip, its source needs ${wantedSettings(migration)}`;
    const fix = 'Suspend it, accept this and roll back. Then put the setting in its source, and let it go on.';
    found.push(finding('settings-owned-elsewhere', message, record.isRollback ? { fix } : {}));
  }
  return found;
}

function ownedByHelm(migration: Run, release: string): Finding {
  const { installation } = migration;
  const values = installation.operator ? `values that render ${wantedSettings(migration)}` : wantedValues(migration);
  const message = `The Helm release ${release} owns ${keeperOf(installation)}. After the flip, it needs ${values}`;
  const fix = `Accept this, and let nobody upgrade the release during the run. Once the run has flipped the method, not before, give every upgrade ${values}`;
  return finding('settings-owned-by-helm', message, { fix });
}

/** An app of this Argo CD that manages a project is frozen and held with it. No other tool can be. */
function windowOwners(controlPlane: ControlPlane, project: Project): Finding[] {
  const owner = reconcilersOf(project).find((manager) => !isArgoManager(manager));
  if (owner === undefined || windowsOf(project).every(isOurs)) return [];
  const object = refOf(controlPlane.clusters[0]?.name ?? '', project);
  return [finding('windows-owned-elsewhere', `${owner} writes the AppProject ${object.name}.`, { object })];
}
