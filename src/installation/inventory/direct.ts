import pLimit from 'p-limit';
import { visitAll, type PagingOptions } from '../../cluster/paging.ts';
import { resourceName, type Kind } from '../../cluster/ports.ts';
import { isCrd, isKind, isSecret, type KubeObject } from '../../common/kube-object.ts';
import { resourceRef } from '../../tracking/app.ts';
import type { ResourceName } from '../../tracking/application.ts';
import { slimReading } from '../../tracking/marks.ts';
import { markPatch } from '../../tracking/patches.ts';
import { SETTINGS_NAME, type Cluster } from '../control-plane.ts';
import { BROKEN_API_BUDGET_MS, ServedApis, unlessBroken, type Discovered, type Gap } from '../discovery.ts';
import type { Installation } from '../installation.ts';
import { targetOf, type LiveObject } from './items.ts';
import { LONG_PAGES, type Reach } from './reach.ts';

const FIRST_PAGE = { whole: 10, metadata: 25, fewKinds: 100 };

/** A cluster to which a context of the kubeconfig leads. */
export function directly(installation: Installation, context: string): Reach {
  const { session } = installation;
  const kube = session.ports.kube(context);
  const served = ServedApis.of(session, kube);
  return {
    api: { kube, dryRun: session.ports.dryRun(context), served },

    async scan({ cluster, named }, { whole, visit, only, except, inTurn: inAll }) {
      const here = pLimit(LONG_PAGES.perCluster);
      const inTurn = <T>(read: () => Promise<T>): Promise<T> => here(() => inAll(read));
      const { kinds, gaps } = await served.discover(cluster.name, named, only ? 'leave' : 'ask');
      const wanted = kinds.filter((kind) => (only?.(kind) ?? true) && !except?.(kind));
      return readKinds(served, cluster, { kinds: wanted, gaps }, (kind) => {
        const metadataOnly = !whole || isSecret(kind) || isCrd(kind);
        const pages = { first: FIRST_PAGE[only ? 'fewKinds' : metadataOnly ? 'metadata' : 'whole'], inTurn };
        return readKind(served, kind, { metadataOnly, pages }, named, (object) => visit(kind, object));
      });
    },

    read: (items) => Promise.all(items.map((item) => kube.get(targetOf(item)))),

    async edit(item, decide, isFirstTry) {
      const kept = isFirstTry && !hasOtherWrites(item) ? item.reading : undefined;
      const object = kept ?? (await kube.get(targetOf(item), { metadataOnly: true }));
      const edit = object && decide(object);
      const patch = edit && markPatch(object, edit);
      if (patch) {
        item.reading = slimReading(
          await kube.patch(targetOf(item), patch, { metadataOnly: true, before: object, of: item.app?.name }),
        );
      }
      return patch !== undefined;
    },
  };
}

/** The run also writes settings and refreshes, and each outdates the reading that the scan kept. */
const hasOtherWrites = ({ ref }: LiveObject): boolean =>
  ref.group === 'argoproj.io' || (ref.kind === 'ConfigMap' && ref.name === SETTINGS_NAME);

/** Why a kind was not read. It is `gone` if the server no longer serves it in that version. */
type Unread = Omit<Gap, 'cluster'> | 'gone' | undefined;

/** Reads kinds side by side, and gives the gaps in the order of the kinds. */
async function readKinds(
  apis: ServedApis,
  cluster: Cluster,
  { kinds, gaps }: Discovered,
  read: (kind: Kind) => Promise<Unread>,
): Promise<Gap[]> {
  const outcomes = new Map<string, Unread>(kinds.map((kind) => [resourceName(kind), undefined]));
  const readAll = (some: Kind[]) =>
    apis.session.map(some, async (kind) => outcomes.set(resourceName(kind), await read(kind)));
  await readAll(kinds);
  // Since discovery its CRD has been deleted with all its objects, or has moved on to another version.
  const isGone = (kind: Kind): boolean => outcomes.get(resourceName(kind)) === 'gone';
  if (kinds.some(isGone)) {
    apis.forget();
    const fresh = await apis.discover(cluster.name);
    await readAll(fresh.kinds.filter(isGone));
    gaps = fresh.gaps;
  }
  const unread = [...outcomes.values()].filter((outcome) => typeof outcome === 'object');
  return [...gaps, ...unread.map((gap) => ({ cluster: cluster.name, ...gap }))];
}

/** Lists one kind. Where that is forbidden, it tries the namespaces in which the `listed` objects of that kind are. */
async function readKind(
  apis: ServedApis,
  kind: Kind,
  options: PagingOptions,
  listed: ResourceName[],
  visit: (object: KubeObject) => void,
): Promise<Unread> {
  const read = (namespace?: string) =>
    unlessBroken(apis.kube, () =>
      visitAll(apis.kube, kind, { ...options, retryBudgetMs: BROKEN_API_BUDGET_MS, namespace }, visit),
    );
  const failure = await read();
  if (!failure) return undefined;
  if (failure.fault === 'missing') return 'gone';
  let partial = failure.fault === 'forbidden' && kind.namespaced;
  if (partial) {
    const used = listed.filter((resource) => isKind(resourceRef('', resource), kind.group, kind.kind));
    const failures = await Promise.all([...new Set(used.map(({ namespace }) => namespace))].map(read));
    partial = !failures.some(Boolean);
  }
  return { group: kind.group, kind: kind.kind, reason: failure.message, partial };
}
