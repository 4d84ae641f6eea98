import { kindName } from '../common/kube-object.ts';
import type { Finding } from '../findings/finding.ts';
import { itemsByApp } from '../installation/inventory/items.ts';
import type { Schemaless } from '../installation/schemas.ts';
import { finding } from './codes/index.ts';

/** The apps whose every sync would fail for as long as the ignore rule is in. */
export function failingDeployFindings(kinds: Schemaless[]): Finding[] {
  return kinds.flatMap(({ kind, items, isRead }) => {
    const why = isRead ? 'has no schema' : 'could not be read, and may have no schema';
    return [...itemsByApp(items).keys()].map((app) =>
      finding(
        'deploys-would-fail',
        `${app} has RespectIgnoreDifferences=true and a ${kindName(kind)}, whose CRD ${why}.`,
        { app },
      ),
    );
  });
}
