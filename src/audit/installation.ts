import { describePatch } from '../cluster/commands.ts';
import type { Finding } from '../common/result.ts';
import { finding } from '../findings/catalogue.ts';
import { TESTED_VERSIONS } from '../findings/codes/installation.ts';
import { declaredBy, operatorPatch, resourceOf } from '../installation/argocd-operator.ts';
import type { Installation, Run } from '../installation/installation.ts';
import { ownerFindings } from '../setting/commit-advice.ts';
import type { App } from '../tracking/app.ts';
import { describeRung, movesLeft, rungOf } from '../tracking/ladder.ts';
import { hasRule, isMisspelt, METHOD_KEY, type Settings } from '../tracking/settings.ts';

/** What the version and argocd-cm call for. It can be asked again when the goal has changed. */
export async function installationFindings(migration: Run, apps: App[]): Promise<Finding[]> {
  const { installation, record } = migration;
  const { session, versionText, settings } = installation;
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
  const hasMoves = movesLeft(settings, record.checkpoint.goal).length > 0 && session.options.intent !== 'verify';
  return hasMoves ? [...found, ...(await ownerFindings(migration, apps))] : found;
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
  const fix = `Migrate now, or else pin the method with this command before you upgrade. If ${operator ? `ArgoCD/${operator.target.name}` : 'argocd-cm'} is kept in Git or in Helm values, pin it there too.`;
  return [finding('upgrade-will-flip', message, { fix, commands: [pin] })];
}

/** Says that our ignore rule is in argocd-cm, if it is. */
export function ruleFindings(settings: Settings): Finding[] {
  if (!hasRule(settings)) return [];
  return [
    finding('ignore-rule-in', `argocd-cm has ${describeRung(rungOf(settings))}, so the migration is not finished.`),
  ];
}
