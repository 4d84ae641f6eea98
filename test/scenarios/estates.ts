import { stockChart } from './charts.ts';
import { configMap, deployment, object, SELF_HEAL, service } from './manifests.ts';

/** Apps named `plain-1` and so on, made of plain directories. The even ones sync by themselves. */
export const plainApps = (lab, count = 3) =>
  Promise.all(
    Array.from({ length: count }, (_, index) =>
      lab.deploy(
        `plain-${index + 1}`,
        [configMap('settings'), service('web')],
        index % 2 ? { syncPolicy: SELF_HEAL } : {},
      ),
    ),
  );

/** One healthy app for each of Argo CD's built-in ways to render manifests. */
export const everyRenderer = (lab) =>
  Promise.all([
    lab.deploy('plain', [deployment('web'), service('web')], { syncPolicy: SELF_HEAL }),
    lab.deploy('helm', stockChart()),
    lab.deploy('kustomize', {
      'app/web.yaml': [deployment('web'), service('web')],
      'app/kustomization.yaml': {
        resources: ['web.yaml'],
        namePrefix: 'blue-',
        labels: [{ pairs: { tier: 'web' }, includeSelectors: true }],
        configMapGenerator: [{ name: 'settings', literals: ['colour=blue'] }],
      },
    }),
    lab.deploy('jsonnet', {
      'app/main.jsonnet': `[${JSON.stringify(object('v1', 'ConfigMap', 'x'))} + { metadata: { name: n } } for n in ['a', 'b']]`,
    }),
  ]);
