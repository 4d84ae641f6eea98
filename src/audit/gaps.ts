import { isCrd } from '../common/kube-object.ts';
import { commandLine, pluralise } from '../common/text.ts';
import type { Finding } from '../findings/finding.ts';
import type { Gap } from '../installation/discovery.ts';
import type { Facts } from '../installation/inventory/inventory.ts';
import type { App } from '../tracking/app.ts';
import { isExcluded } from '../tracking/settings.ts';
import { finding } from './codes/index.ts';
import { RESTORE_ACCESS } from './codes/installation.ts';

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
  return app.resources.some(
    ({ group = '', kind }) =>
      group === gap.group &&
      (gap.kind ?? kind) === kind &&
      !isCrd({ group, kind }) &&
      !isExcluded(settings, { group, kind }, server),
  );
}
