import { APP_PROJECT, APPLICATION, CONFIG_MAP, LEASE, NAMESPACE, resourceName, type Access } from '../cluster/ports.ts';
import { RetrackError, tolerate } from '../common/errors.ts';
import { isCrd, type KubeObject } from '../common/kube-object.ts';
import { listSome } from '../common/text.ts';
import { dig, someLeaf } from '../common/values.ts';
import type { App } from '../tracking/app.ts';
import { TOOL } from '../tracking/id.ts';
import { usedClusters } from './clusters.ts';
import { SETTINGS_NAME, type ControlPlane } from './control-plane.ts';
import { ServedApis } from './discovery.ts';
import type { Installation } from './installation.ts';
import type { Session } from './session.ts';

const POLICY_NAME = 'argocd-rbac-cm';

/** What reading Argo CD's own resources takes. */
export function missingToRead({ session, context, namespace }: ControlPlane): Promise<string[]> {
  return denied(session, context, [
    { verb: 'get', kind: CONFIG_MAP, namespace, name: SETTINGS_NAME },
    { verb: 'get', kind: NAMESPACE, name: namespace },
    ...['get', 'list'].flatMap((verb) => [
      { verb, kind: APPLICATION },
      { verb, kind: APP_PROJECT, namespace },
    ]),
  ]);
}

/** What any command that writes takes: the apps and the Lease. */
export function missingToWrite({ session, context, namespace }: ControlPlane): Promise<string[]> {
  return denied(session, context, [
    { verb: 'patch', kind: APPLICATION },
    { verb: 'create', kind: LEASE, namespace },
    ...['get', 'patch', 'delete'].map((verb) => ({ verb, kind: LEASE, namespace, name: TOOL })),
  ]);
}

/** What it takes to change the settings ourselves, or else to follow their owner's changes. */
export function missingToSet(
  { session, context, settingsTarget, operator }: Installation,
  writes: boolean,
): Promise<string[]> {
  const targets = [settingsTarget, ...(operator ? [operator.target] : [])];
  const verbs = writes ? ['get', 'patch'] : ['get'];
  const wanted = targets.flatMap((target) => verbs.map((verb) => ({ verb, ...target })));
  return denied(session, context, wanted);
}

/** What it takes to lift the windows of an earlier release. Nothing else writes the spec of a project. */
export function missingToRelease({ session, context, namespace }: ControlPlane): Promise<string[]> {
  return denied(session, context, [{ verb: 'patch', kind: APP_PROJECT, namespace }]);
}

/** What stamping takes: every kind that an app has, on its cluster, or at least in the namespaces where it has it. */
export async function missingToStamp(
  installation: Installation,
  apps: App[],
  gapsAccepted: boolean,
): Promise<string[]> {
  const { session } = installation;
  const missing: string[] = [];
  await session.map(usedClusters(installation, apps), async ({ name, context }) => {
    const used = new Map<string, Set<string | undefined>>();
    for (const { group = '', kind, namespace: where } of apps.flatMap((app) =>
      app.cluster === name ? app.resources : [],
    )) {
      used.set(`${group}/${kind}`, (used.get(`${group}/${kind}`) ?? new Set<string | undefined>()).add(where));
    }
    if (context === undefined || used.size === 0) return;
    const { kinds } = await ServedApis.of(session, session.ports.kube(context)).discover(name);
    const kube = session.ports.dryRun(context);
    await session.map(kinds, async (kind) => {
      const namespaces = [...(used.get(`${kind.group}/${kind.kind}`) ?? [])];
      if (namespaces.length === 0 || isCrd(kind)) return;
      const closedTo = async (verb: string): Promise<string[]> => {
        if (await kube.can({ verb, kind })) return [];
        const open = await Promise.all(
          namespaces.map(async (namespace) => namespace && kube.can({ verb, kind, namespace })),
        );
        const closed = namespaces.filter((_, index) => !open[index]).map((namespace) => namespace ?? '');
        return closed.length > 0
          ? [describe({ verb, kind, namespace: listSome(closed.filter(Boolean)) }, context)]
          : [];
      };
      const [list, get, patch] = await Promise.all([closedTo('list'), closedTo('get'), closedTo('patch')]);
      if (list.length === 0 || !gapsAccepted) missing.push(...list, ...get, ...patch);
    });
  });
  return missing.sort();
}

/** What Argo CD's own RBAC must allow, for all apps or else project by project. */
export async function missingInArgo(installation: Installation, apps: App[], actions: string[]): Promise<string[]> {
  const { session, argo } = installation;
  const missing: string[] = [];
  await session.map(argo.core ? [] : actions, async (action) => {
    if (await argo.can(action, '*/*')) return;
    await session.map([...new Set(apps.map((app) => app.project))], async (project) => {
      if (!(await argo.can(action, `${project}/*`))) missing.push(`${action} applications ${project}/* in Argo CD`);
    });
  });
  return missing.sort();
}

/**
 * Whether Argo CD's policy denies the operator a sync of this one app, which no answer about a whole project shows. Each
 * question takes a process, so it is asked only if the policy, or a role of the app's projects, may hold a denial.
 */
export async function isSyncDenied(installation: Installation, app: App, projects: KubeObject[]): Promise<boolean> {
  const { argo, kube, namespace } = installation;
  if (argo.core) return false;
  const mayDeny = (rules: unknown): boolean => someLeaf(rules, (leaf) => String(leaf).includes('deny'));
  const isInPolicy = await kube
    .get({ kind: CONFIG_MAP, namespace, name: POLICY_NAME })
    .then((policy) => mayDeny(policy?.data), tolerate('forbidden'));
  if (isInPolicy === false && !projects.some(({ spec }) => mayDeny(dig(spec, 'roles')))) return false;
  return !(await argo.can('sync', `${app.project}/${app.namespace === namespace ? app.shortName : app.name}`));
}

export function requireAll(missing: string[]): void {
  if (missing.length === 0) return;
  const list = [...new Set(missing)].map((permission) => `\n  ${permission}`).join('');
  throw new RetrackError(
    `These permissions are missing:${list}`,
    'Grant them; docs/permissions.md has ready roles. If someone else is to change argocd-cm, add --handover, which needs no right to patch it.',
  );
}

async function denied(session: Session, context: string, wanted: Access[]): Promise<string[]> {
  const allowed = await Promise.all(wanted.map((access) => session.ports.dryRun(context).can(access)));
  return wanted.filter((_, index) => !allowed[index]).map((access) => describe(access, context));
}

function describe({ verb, kind, namespace, name }: Access, context: string): string {
  const where = namespace ? ` in namespace ${namespace}` : kind.namespaced ? ' in all namespaces' : '';
  return `${verb} ${resourceName(kind)}${name ? `/${name}` : ''}${where} (context ${context})`;
}
