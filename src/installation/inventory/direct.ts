import pLimit from 'p-limit';
import { isCrd, isSecret } from '../../common/kube-object.ts';
import { slimReading } from '../../tracking/marks.ts';
import { markPatch } from '../../tracking/patches.ts';
import { SETTINGS_NAME } from '../control-plane.ts';
import { ServedApis } from '../discovery.ts';
import type { Installation } from '../installation.ts';
import { catchUpDirectly } from './direct-catch-up.ts';
import { targetOf, type LiveObject } from './items.ts';
import { LONG_PAGES, type Reach } from './reach.ts';
import { readKind, readKinds } from './read-kinds.ts';

const FIRST_PAGE = { whole: 10, metadata: 25 };

/** A cluster to which a context of the kubeconfig leads. */
export function directly(installation: Installation, context: string): Reach {
  const { session } = installation;
  const kube = session.ports.kube(context);
  const served = ServedApis.of(session, kube);
  return {
    api: { kube, dryRun: session.ports.dryRun(context), served },

    async scan({ cluster, named }, { bodies, visit, inTurn: inAll }) {
      const here = pLimit(LONG_PAGES.perCluster);
      const inTurn = <T>(read: () => Promise<T>): Promise<T> => here(() => inAll(read));
      return readKinds(served, cluster, await served.discover(cluster.name, named, 'ask'), (kind) => {
        const isPlain = kind.group === '' && ['ConfigMap', 'ServiceAccount', 'Endpoints'].includes(kind.kind);
        const metadataOnly =
          bodies === 'metadata' || (bodies === 'selectors' && isPlain) || isSecret(kind) || isCrd(kind);
        const pages = { first: metadataOnly ? FIRST_PAGE.metadata : FIRST_PAGE.whole, inTurn };
        return readKind(served, kind, { metadataOnly, pages }, named, (object) => visit(kind, object));
      });
    },

    catchUp(part, how) {
      const { method, labelKey } = installation.settings;
      return catchUpDirectly(served, part, how, method === 'label' ? labelKey : undefined);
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
