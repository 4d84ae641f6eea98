import { commandLine } from '../cluster/commands.ts';
import { isCrd } from '../common/kube-object.ts';
import type { Finding } from '../common/result.ts';
import { pluralise } from '../common/text.ts';
import { finding } from '../findings/catalogue.ts';
import { RESTORE_ACCESS } from '../findings/codes/installation.ts';
import type { Gap } from '../installation/discovery.ts';
import type { Migration } from '../installation/inventory/inventory.ts';
import { reachOf } from '../installation/inventory/objects.ts';
import type { App } from '../tracking/app.ts';
import { isExcluded } from '../tracking/settings.ts';

/** What the latest scan could not see. */
export function gapFindings(migration: Migration): Finding[] {
  const { installation, record, inventory } = migration;
  const { apps, clusters, gaps } = inventory;
  const removesLabel = installation.settings.method !== 'annotation' && record.checkpoint.goal.method === 'annotation';
  const found = gaps.flatMap((gap) => {
    const what = gap.app ?? (gap.kind ? [gap.kind, gap.group].filter(Boolean).join('.') : `the API group ${gap.group}`);
    const remedy = gap.app === undefined ? {} : { fix: contextFix(gap.cluster) };
    const gapFinding = finding('scan-gap', `On ${gap.cluster}, ${what} could not be read. ${gap.reason}`, {
      ...(!removesLabel && { fix: RESTORE_ACCESS }),
      ...remedy,
    });
    const affected = gap.partial ? [] : apps.filter((app) => isHiddenBy(migration, app, gap));
    return [
      gapFinding,
      ...affected.map(({ name }) =>
        finding('unreadable-objects', `${name} has objects that could not be read: ${what}.`, { app: name, ...remedy }),
      ),
    ];
  });
  for (const { name, connected } of clusters.filter((cluster) => !reachOf(installation, cluster.name).api)) {
    const here = apps.filter((app) => app.cluster === name);
    if (connected) {
      found.push(
        finding(
          'spoke-through-argocd',
          `No working context leads to ${name}, which has ${pluralise(here.length, 'app')}.`,
          { fix: contextFix(name) },
        ),
      );
    } else {
      found.push(
        ...here.map((app) =>
          finding('cluster-unreachable', `${app.name} deploys to ${name}, which cannot be reached.`, { app: app.name }),
        ),
      );
    }
  }
  return found;
}

function contextFix(cluster: string): string {
  const flag = commandLine(['--cluster-context', `${cluster}=CONTEXT`]);
  return `Add ${cluster} to your kubeconfig, or log in to it again. If its address there is not the one in Argo CD, give \`${flag}\`.`;
}

function isHiddenBy({ installation, inventory }: Migration, app: App, gap: Gap): boolean {
  if (gap.app !== undefined || app.cluster !== gap.cluster) return gap.app === app.name;
  const server = inventory.clusters.find(({ name }) => name === gap.cluster)?.server ?? '';
  return app.resources.some(
    ({ group = '', kind }) =>
      group === gap.group &&
      (gap.kind ?? kind) === kind &&
      !isCrd({ group, kind }) &&
      !isExcluded(installation.settings, { group, kind }, server),
  );
}
