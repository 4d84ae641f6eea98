import { addApp, byHand, manifest } from '../../src/cli/demo/builder.ts';
import { audit, shop } from './sites.ts';

export const externalSecret = (spec = {}, name = 'db') =>
  manifest('external-secrets.io/v1', 'ExternalSecret', `db/${name}`, { spec });
export const generated = (kind = 'Password') => ({ dataFrom: [{ sourceRef: { generatorRef: { kind, name: 'db' } } }] });
export const collector = (spec = {}) =>
  manifest('opentelemetry.io/v1beta1', 'OpenTelemetryCollector', 'db/db', { spec });
export const secret = manifest('v1', 'Secret', 'db/db');
export const childOf = ({ apiVersion, kind, metadata: { name } }, body = {}, metadata = {}) =>
  manifest('apps/v1', 'StatefulSet', 'db/child', body, { ownerReferences: [{ apiVersion, kind, name }], ...metadata });

/** An installation with these manifests in the app `db`, and those objects beside it. */
export const deploying = (manifests, others = [], settings = undefined) =>
  shop((argo) => {
    addApp(argo, 'db', { manifests });
    for (const object of others) byHand(argo, object);
  }, settings);

const database = manifest('example.com/v1', 'Database', 'db/db');

export const OPERATORS = {
  'operator-loses-data': () => audit(deploying([externalSecret(generated())])),
  'operator-restarts-pods': () => audit(deploying([collector()])),
  'id-contested': () => audit(deploying([externalSecret({ target: { creationPolicy: 'Merge' } }), secret])),
  'operator-untried': () => audit(deploying([database], [childOf(database)])),
  'expected-changes': () => audit(deploying([manifest('apps/v1', 'Deployment', 'db/db')])),
};
