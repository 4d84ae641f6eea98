import { z } from 'zod';
import { apiVersionOf, type Kind, type KindsByVersion } from './ports.ts';

/** Kubernetes 1.30 and later answer in the first form, 1.27 to 1.29 in the second, and older ones in plain JSON. */
export const AGGREGATED = [
  ...['v2', 'v2beta1'].map((version) => `application/json;g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList`),
  'application/json',
].join(',');

const resources = z.array(
  z.object({
    resource: z.string(),
    responseKind: z.object({ kind: z.string() }).nullish(),
    scope: z.string(),
    verbs: z.array(z.string()).nullish(),
  }),
);

const discoveryList = z.object({
  kind: z.literal('APIGroupDiscoveryList'),
  items: z.array(
    z.object({
      metadata: z.object({ name: z.string().optional() }).optional(),
      versions: z
        .array(z.object({ version: z.string(), freshness: z.string().optional(), resources: resources.catch([]) }))
        .default([]),
    }),
  ),
});

/** Argo CD can track no other kind. */
export const isWatchable = (verbs?: string[] | null): boolean =>
  Boolean(verbs?.includes('list') && verbs.includes('watch'));

/** What the answers to `/api` and `/apis` say, or undefined unless both are aggregated and the core group is there. */
export function readAggregated(answers: unknown[]): KindsByVersion | undefined {
  const found: KindsByVersion = new Map();
  for (const { metadata, versions } of z
    .array(discoveryList)
    .safeParse(answers)
    .data?.flatMap(({ items }) => items) ?? []) {
    const group = metadata?.name ?? '';
    for (const { version, freshness, resources } of versions) {
      const kinds = resources
        .filter(({ verbs }) => isWatchable(verbs))
        .map(({ resource, responseKind, scope }): Kind => {
          return { group, version, kind: responseKind?.kind ?? '', resource, namespaced: scope === 'Namespaced' };
        });
      // The server marks an extension as stale when it could not ask it, and then shows old kinds or none.
      const isWhole = freshness !== 'Stale' && resources.length > 0 && kinds.every(({ kind }) => kind);
      found.set(apiVersionOf({ group, version }), isWhole ? kinds : undefined);
    }
  }
  return found.has('v1') ? found : undefined;
}
