import { CONFIG_MAP } from '../cluster/ports.ts';
import { tolerate } from '../common/errors.ts';
import type { App } from '../tracking/app.ts';
import { inAnyCase, loadAsGo } from '../tracking/go-yaml.ts';
import { dataOf } from '../tracking/settings.ts';
import type { ControlPlane } from './control-plane.ts';

export const NOTIFICATIONS_NAME = 'argocd-notifications-cm';

/**
 * The namespaces in which that ConfigMap subscribes someone to apps: Argo CD's own for all apps, and any other for the
 * apps there. One that cannot be read counts, and a subscription's selector is taken to match.
 */
export async function readSubscribed(
  { session, kube, namespace: own }: ControlPlane,
  apps: App[],
): Promise<Set<string>> {
  const namespaces = [...new Set([own, ...apps.map((app) => app.namespace)])];
  const subscribes = async (namespace: string): Promise<boolean> => {
    const settings = await kube.get({ kind: CONFIG_MAP, namespace, name: NOTIFICATIONS_NAME });
    // Argo CD may make more than we do of a text that cannot be read.
    return settings !== undefined && subscriptionsIn(dataOf(settings).subscriptions ?? '')?.length !== 0;
  };
  const answers = await session.map(namespaces, (namespace) => subscribes(namespace).catch(tolerate('forbidden')));
  return new Set(namespaces.filter((_, at) => answers[at] !== false));
}

/** The subscriptions in that ConfigMap, with nothing but their selectors. Undefined if the text cannot be read. */
export function subscriptionsIn(text: string): { selector?: string }[] | undefined {
  try {
    return [loadAsGo(text) ?? []].flat().map((one) => {
      const selector = inAnyCase(one, 'selector');
      return typeof selector === 'string' ? { selector } : {};
    });
  } catch {
    return undefined;
  }
}
