import { describePatch } from '../cluster/commands.ts';
import { isCrd } from '../common/kube-object.ts';
import { commandLine, pluralise } from '../common/text.ts';
import type { Finding } from '../findings/finding.ts';
import { declaredBy, operatorPatch, resourceOf } from '../installation/argocd-operator.ts';
import type { Gap } from '../installation/discovery.ts';
import type { Installation } from '../installation/installation.ts';
import type { Facts } from '../installation/inventory/inventory.ts';
import type { ServerVersion } from '../installation/server-version.ts';
import { resourceRef, type App } from '../tracking/app.ts';
import { describeRung, rungOf } from '../tracking/ladder.ts';
import { hasRule, isExcluded, isMisspelt, METHOD_KEY, type Settings } from '../tracking/settings.ts';
import { finding } from './codes/index.ts';
import { RESTORE_ACCESS, TESTED_VERSIONS } from './codes/installation.ts';

type Configuration = Pick<Installation, 'context' | 'settings' | 'settingsTarget' | 'operator' | keyof ServerVersion>;

/** What the version and argocd-cm call for. Only a command that `migrates` nothing advises to pin the method. */
export function installationFindings(installation: Configuration, apps: App[], migrates: boolean): Finding[] {
  const { versionText, settings } = installation;
  const misspelt = `argocd-cm says ${JSON.stringify(settings.writtenMethod)}, which ${versionText} takes as ${settings.method}.`;
  const paused = ({ name, cluster }: App): Finding =>
    finding('reconcile-paused', `${name}, which deploys to ${cluster}, is not reconciled.`, { app: name });
  return [
    ...untested(installation),
    ...upgradeWillFlip(installation, migrates),
    ...(isMisspelt(settings) ? [finding('method-misspelled', misspelt)] : []),
    ...apps.filter((app) => app.paused).map(paused),
  ];
}

function untested({ version, versionText, versionAssumed }: ServerVersion): Finding[] {
  const tested = `the tests run on ${TESTED_VERSIONS.join(', ')}`;
  if (versionAssumed) {
    const message = `In core mode the server does not tell its version, and the controller's image does not show it; ${tested}.`;
    const fix = `Nothing newer than ${version.major}.${version.minor} is relied on. To have the version read, use \`argocd login SERVER\`, and leave out --core.`;
    return [finding('untested-version', message, { fix })];
  }
  if (TESTED_VERSIONS.some((one) => one.startsWith(`${version.major}.${version.minor}.`))) return [];
  return [finding('untested-version', `Argo CD is ${versionText}; ${tested}.`)];
}

function upgradeWillFlip({ context, settings, settingsTarget, operator }: Configuration, migrates: boolean): Finding[] {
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
  if (migrates) {
    const fix = 'A migration sets the method. Without one, `argocd-retrack audit` prints the command that pins it.';
    return [finding('upgrade-will-flip', message, { fix })];
  }
  const data = { [METHOD_KEY]: 'label' };
  const pin = operator
    ? describePatch(context, operator.target, operatorPatch(resource, data))
    : describePatch(context, settingsTarget, { data });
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

/** What the latest scan could not see. */
export function gapFindings(facts: Facts): Finding[] {
  const { apps, clusters, gaps, settings, goal } = facts;
  const removesLabel = settings.method !== 'annotation' && goal.method === 'annotation';
  const found = gaps.flatMap((gap) => {
    const what = gap.app ?? (gap.kind ? [gap.kind, gap.group].filter(Boolean).join('.') : `the API group ${gap.group}`);
    const remedy = gap.app === undefined ? {} : { fix: contextFix(gap.cluster) };
    const gapFinding = finding('scan-gap', `On ${gap.cluster}, ${what} could not be read. ${gap.reason}`, {
      ...(!removesLabel && { fix: RESTORE_ACCESS }),
      ...remedy,
    });
    const affected = gap.partial ? [] : apps.filter((app) => isHiddenBy(facts, app, gap));
    return [
      gapFinding,
      ...affected.map(({ name }) =>
        finding('unreadable-objects', `${name} has objects that could not be read: ${what}.`, { app: name, ...remedy }),
      ),
    ];
  });
  for (const { name, connected } of clusters.filter(({ context }) => context === undefined)) {
    const here = apps.filter((app) => app.cluster === name);
    const message = `No working context leads to ${name}, which has ${pluralise(here.length, 'app')}.`;
    const cutOff = ({ name: app }: App): Finding =>
      finding('cluster-unreachable', `${app} deploys to ${name}, which cannot be reached.`, { app });
    found.push(
      ...(connected ? [finding('spoke-through-argocd', message, { fix: contextFix(name) })] : here.map(cutOff)),
    );
  }
  return found;
}

function contextFix(cluster: string): string {
  const flag = commandLine(['--cluster-context', `${cluster}=CONTEXT`]);
  return `Add ${cluster} to your kubeconfig, or log in to it again. If its address there is not the one in Argo CD, give \`${flag}\`.`;
}

function isHiddenBy({ clusters, settings }: Facts, app: App, gap: Gap): boolean {
  if (gap.app !== undefined || app.cluster !== gap.cluster) return gap.app === app.name;
  const server = clusters.find(({ name }) => name === gap.cluster)?.server ?? '';
  const kinds = app.resources.map((resource) => resourceRef('', resource)).filter(({ group }) => group === gap.group);
  return kinds.some((one) => (gap.kind ?? one.kind) === one.kind && !isCrd(one) && !isExcluded(settings, one, server));
}

/** Whether a finding says that some objects of its app were not seen. */
export const hidesObjects = ({ code }: Finding): boolean =>
  code === 'cluster-unreachable' || code === 'unreadable-objects';
