import { addApp, byHand, LABEL_KEY, manifest } from '../../src/cli/demo/builder.ts';
import { configMap, labelled } from '../memory/estates.ts';
import { CHILD, SHARED, shop, audit, add, monitor, monitored, renamedRelease, script, after } from './sites.ts';

export const SELECTORS = {
  'selector-breaks': () => audit(shop(monitored(LABEL_KEY))),
  'selector-may-break': () =>
    audit(
      shop(
        add(
          manifest('example.com/v1', 'Gadget', 'shop/g', {
            spec: { selector: { matchLabels: labelled('shop').labels } },
          }),
        ),
      ),
    ),
  'legacy-label-key': () =>
    audit(shop(undefined, { 'application.instanceLabelKey': 'applications.argoproj.io/app-name' })),
  'script-selects-apps': () =>
    audit(
      shop((argo) => addApp(argo, 'parent', { manifests: [CHILD] })),
      script(`argocd app list -l ${LABEL_KEY}=parent\n`),
    ),
  'selector-unsettled': () => audit(shop(monitored(SHARED), { 'application.instanceLabelKey': SHARED })),
  'selector-starts-matching': () => audit(shop(renamedRelease)),
  'rollback-changes-selector': async () => (await after(shop(renamedRelease), 'run'))('rollback'),
  'label-changes-value': () => audit(shop(renamedRelease)),
  'key-mentioned': () =>
    audit(
      shop(add(configMap('shop/rules', { alert: 'kube_service_labels{label_argocd_argoproj_io_instance="shop"}' }))),
    ),
  'label-copied': () =>
    audit(
      shop((argo) => {
        addApp(argo, 'db', { manifests: [manifest('example.com/v1', 'Database', 'db/db')] });
        const ownerReferences = [{ apiVersion: 'example.com/v1', kind: 'Database', name: 'db' }];
        byHand(argo, manifest('v1', 'Service', 'db/db', {}, { ...labelled('db'), ownerReferences }));
      }),
    ),
  'annotations-copied': () =>
    audit(
      shop((argo) => {
        const annotations = { team: 'data' };
        addApp(argo, 'db', {
          manifests: [manifest('monitoring.coreos.com/v1', 'Prometheus', 'db/db', {}, { annotations })],
        });
        const ownerReferences = [{ apiVersion: 'monitoring.coreos.com/v1', kind: 'Prometheus', name: 'db' }];
        byHand(
          argo,
          manifest(
            'apps/v1',
            'StatefulSet',
            'db/db',
            { spec: { template: { metadata: { annotations }, spec: { containers: [] } } } },
            { ownerReferences },
          ),
        );
      }),
    ),
  'cilium-identities-change': () =>
    audit(
      shop((argo) => {
        addApp(argo, 'web', { manifests: [manifest('v1', 'Namespace', 'web')] });
        const labels = {
          'k8s:io.kubernetes.pod.namespace': 'web',
          [`k8s:io.cilium.k8s.namespace.labels.${LABEL_KEY}`]: 'web',
        };
        byHand(argo, manifest('cilium.io/v2', 'CiliumIdentity', '4711', { 'security-labels': labels }));
      }),
    ),
  'selector-safe': () => audit(shop(monitored(LABEL_KEY, 'nobody'))),
  'selectors-inferred': () => {
    const service = manifest('v1', 'Service', 'web/web', {}, { labels: { 'helm.sh/chart': 'web-1.0.0' } });
    const chart = (argo) => addApp(argo, 'web', { manifests: [service, monitor(SHARED, 'web')] });
    return audit(shop(chart, { 'application.instanceLabelKey': SHARED }));
  },
  'cured.overwritten-label': () => audit(shop(renamedRelease)),
};
