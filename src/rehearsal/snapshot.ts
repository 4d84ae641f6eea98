import { z } from 'zod';
import { isTooDeep, MAX_NESTING, readDocument, readPresent } from '../common/files.ts';
import type { KubeObject } from '../common/kube-object.ts';
import type { Finding } from '../findings/finding.ts';
import { LAST_APPLIED } from '../tracking/id.ts';

export const SNAPSHOT_VERSION = 1;

const strings = z.record(z.string(), z.string());
const kubeObject = z
  .looseObject({
    apiVersion: z.string(),
    kind: z.string(),
    metadata: z.looseObject({
      name: z.string(),
      namespace: z.string().optional(),
      labels: strings.optional(),
      annotations: strings.optional(),
    }),
  })
  .refine(
    ({ apiVersion, kind, spec }) =>
      kind !== 'Application' || !apiVersion.startsWith('argoproj.io/') || spec instanceof Object,
    'an Application needs a spec',
  )
  .refine(
    ({ metadata }) => !isTooDeep(metadata.annotations?.[LAST_APPLIED] ?? ''),
    `its last-applied annotation is nested deeper than the limit of ${MAX_NESTING} levels`,
  )
  .transform((object) => object as KubeObject);

const cluster = z.object({
  name: z.string(),
  server: z.string(),
  connected: z.boolean(),
  /** The limit in its Secret. */
  namespaces: z.array(z.string()).optional(),
  clusterResources: z.boolean().optional(),
  /** Absent where only Argo CD reaches it. */
  context: z.string().optional(),
  kinds: z.array(
    z.object({
      group: z.string(),
      version: z.string(),
      kind: z.string(),
      resource: z.string(),
      namespaced: z.boolean(),
      versions: z.array(z.string()).optional(),
    }),
  ),
  gaps: z.array(
    z.object({
      group: z.string(),
      groupVersion: z.string().optional(),
      kind: z.string().optional(),
      app: z.string().optional(),
      reason: z.string(),
      partial: z.boolean().optional(),
    }),
  ),
  objects: z.array(kubeObject),
});

/** An installation as it was read, with every value that the steps do not need replaced by a token. */
const snapshotSchema = z.object({
  format: z.literal('argocd-retrack/snapshot'),
  version: z.literal(SNAPSHOT_VERSION),
  takenAt: z.iso.datetime({ offset: true }),
  context: z.string(),
  server: z.string(),
  namespace: z.string(),
  argoVersion: z.string(),
  core: z.boolean(),
  /** The first is the one that Argo CD runs in. */
  clusters: z.array(cluster).min(1),
  /** What Argo CD rendered for each app. One that does not render, or that the CLI may not see, has no entry. */
  manifests: z.record(z.string(), z.array(kubeObject)),
  /** The apps whose Git does not render although their status does not show it, as when they are paused. */
  unrendered: z.array(z.string()).optional(),
});

export type Snapshot = z.infer<typeof snapshotSchema> & {
  /** What the probes of `rehearse --probe` have found. No file has it. */
  probed?: Finding[];
};
export type ClusterCopy = Snapshot['clusters'][number];

export function readSnapshot(path: string): Snapshot {
  const remedy = 'Take it again with `argocd-retrack snapshot FILE`, and copy it whole.';
  const format = { name: 'snapshot', version: SNAPSHOT_VERSION, remedy };
  return readDocument(path, readPresent(path, 'snapshot'), format, snapshotSchema);
}
