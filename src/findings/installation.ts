import { describePatch } from '../cluster/commands.ts';
import type { Finding } from '../report/result.ts';
import type { Run } from '../runbook/run.ts';
import { settingsLines, settingsOwner } from '../runbook/settings.ts';
import type { App } from '../tracking/app.ts';
import { isArgoManager } from '../tracking/compare.ts';
import { refOf } from '../tracking/object.ts';
import { INSTALLATION_ID_KEY, isMisspelt, METHOD_KEY, needsFlip, reconcilersOf } from '../tracking/settings.ts';
import { isOurs, type Project, windowsOf } from '../tracking/windows.ts';
import { finding } from './catalogue.ts';

const TESTED = ['2.14', '3.5'];

/** What the version and argocd-cm call for. */
export function installationFindings(run: Run, apps: App[], projects: Project[]): Finding[] {
  const { version, versionText, versionAssumed, settings } = run.site;
  const found: Finding[] = [];
  if (!TESTED.includes(`${version.major}.${version.minor}`)) {
    found.push(finding('untested-version', `Argo CD is ${versionText}; the tests run on ${TESTED.join(' and ')}.`));
  }
  if (versionAssumed && (!settings.writtenMethod || isMisspelt(settings))) {
    const message = `With --core the server's version is taken to be the CLI's, ${versionText}, and with it the method, ${settings.method}.`;
    found.push(finding('untested-version', message, { fix: 'Use an argocd CLI of the same version as the server.' }));
  }
  if (isMisspelt(settings)) {
    const written = JSON.stringify(settings.writtenMethod);
    found.push(
      finding('method-misspelled', `argocd-cm says ${written}, which ${versionText} takes as ${settings.method}.`),
    );
  }
  if (version.major < 3 && settings.method === 'label' && settings.writtenMethod !== 'label') {
    const pin = describePatch(run.hub.context, run.hub.settingsTarget, { data: { [METHOD_KEY]: 'label' } });
    found.push(
      finding('upgrade-will-flip', `${METHOD_KEY} is not set to label, so 3.x would track by annotation.`, {
        commands: [pin],
      }),
    );
  }
  return needsFlip(settings, run.checkpoint.goal) && run.options.intent !== 'verify'
    ? [...found, ...ownerFindings(run, apps), ...projects.flatMap((project) => windowOwners(run, project))]
    : found;
}

function ownerFindings(run: Run, apps: App[]): Finding[] {
  const { goal } = run.checkpoint;
  const { helmRelease, operatorResource, reconciler } = run.site.settings;
  const owner = settingsOwner(run, apps);
  const found = owner ? [ownedByApp(run, owner.app)] : [];
  if (operatorResource) {
    const message = `ArgoCD/${operatorResource.name} owns argocd-cm. Its spec.resourceTrackingMethod will be ${goal.method}.`;
    found.push(finding('settings-owned-by-operator', message));
  } else if (helmRelease !== undefined && !owner) {
    const id = goal.installationId ? `, ${INSTALLATION_ID_KEY}: "${goal.installationId}"` : '';
    const values = `configs: {cm: {${METHOD_KEY}: "${goal.method}"${id}}}`;
    const fix = `Keep these values for every upgrade after the flip, then accept this: ${values}`;
    found.push(
      finding('settings-owned-by-helm', `The Helm release ${helmRelease} owns argocd-cm. It needs ${values}`, { fix }),
    );
  } else if (reconciler !== undefined && !owner) {
    found.push(
      finding('settings-owned-elsewhere', `${reconciler} writes argocd-cm. Its source needs ${settingsLines(goal)}`),
    );
  }
  return found;
}

/** An app of this Argo CD that manages a project is frozen and held with it. No other tool can be. */
function windowOwners(run: Run, project: Project): Finding[] {
  const owner = reconcilersOf(project).find((manager) => !isArgoManager(manager));
  if (owner === undefined || windowsOf(project).every(isOurs)) return [];
  const object = refOf(run.hub.clusters[0]?.name ?? '', project);
  return [finding('windows-owned-elsewhere', `${owner} writes the AppProject ${object.name}.`, { object })];
}

export function ownedByApp(run: Run, app: App): Finding {
  const lines = settingsLines(run.checkpoint.goal);
  return finding('settings-owned-by-app', `${app.name} manages argocd-cm. After the flip, Git should say: ${lines}`, {
    app: app.name,
  });
}
