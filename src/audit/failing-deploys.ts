import { kindName } from '../common/kube-object.ts';
import type { Finding } from '../findings/finding.ts';
import { itemsByApp } from '../installation/inventory/items.ts';
import { crdName, type Schemaless } from '../installation/schemas.ts';
import type { KnownVersion } from '../tracking/settings.ts';
import { finding } from './codes/index.ts';

const READ_IT =
  'Give the tool a way to `get` CRDs on that cluster, with `--cluster-context` if it has no context for it. Or check yourself that the root of the schema has no `x-kubernetes-preserve-unknown-fields: true`, and then use `--accept deploys-would-fail=APP`.';

/** The apps whose every sync would fail for as long as the ignore rule is in. */
export function failingDeployFindings(kinds: Schemaless[], { versionAssumed }: KnownVersion): Finding[] {
  const version = versionAssumed ? ' Argo CD does not tell its version in core mode, so it may be 3.6 or later.' : '';
  return kinds.flatMap(({ cluster, kind, items, isRead }) => {
    const why = isRead ? 'preserves unknown fields at the root of its schema' : 'could not be read';
    const what = `a ${kindName(kind)}, whose CRD ${crdName(kind)} on ${cluster} ${why}.${version}`;
    return [...itemsByApp(items).keys()].map((app) =>
      finding('deploys-would-fail', `${app} has RespectIgnoreDifferences=true and ${what}`, {
        app,
        ...(!isRead && { fix: READ_IT }),
      }),
    );
  });
}
