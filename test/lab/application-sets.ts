import { isIdle } from './apps.ts';
import { flags, freePort, LOOPBACK, until } from './processes.ts';

const NAME = 'argocd-applicationset-controller';
const CRD = 'CustomResourceDefinition//applicationsets.argoproj.io';

/** Starts the real ApplicationSet controller beside a lab's Argo CD, with rolling syncs on. It ends with the lab. */
export async function startApplicationSets(lab, more = {}) {
  // The controller keeps a rollout's progress in the status subresource, which the schemaless CRD lacks.
  const { spec } = await lab.api.get(CRD);
  const versions = spec.versions.map((version) => ({ ...version, subresources: { status: {} } }));
  await lab.api.patch(CRD, { spec: { versions } });

  const { program, env, repoServer } = lab.argoCd().server;
  const options = {
    namespace: 'argocd',
    'argocd-repo-server': repoServer,
    'enable-progressive-syncs': true,
    'metrics-addr': `${LOOPBACK}:${await freePort()}`,
    'probe-addr': `${LOOPBACK}:${await freePort()}`,
    'webhook-addr': `${LOOPBACK}:${await freePort()}`,
  };
  lab.processes.start(NAME, program, flags(options), { ...env, ...more, ARGOCD_BINARY_NAME: NAME });
}

/** An ApplicationSet that makes these Applications, which must differ only in name, and syncs them in one step. */
export function rollingSet(name, names, manifestOf) {
  const { metadata, spec } = manifestOf('{{name}}');
  const labels = { set: name };
  const steps = [{ matchExpressions: [{ key: 'set', operator: 'In', values: [name] }] }];
  return {
    apiVersion: 'argoproj.io/v1alpha1',
    kind: 'ApplicationSet',
    metadata: { name, namespace: 'argocd' },
    spec: {
      generators: [{ list: { elements: names.map((element) => ({ name: element })) } }],
      strategy: { type: 'RollingSync', rollingSync: { steps } },
      template: { metadata: { name: metadata.name, labels }, spec },
    },
  };
}

/** Waits for the end of a rollout. Until its status says so, the controller may sync an app a second time. */
export function rolledOut(lab, name) {
  return until(`the rollout of ${name} to end`, async () => {
    const { applicationStatus } = (await lab.get(`ApplicationSet/argocd/${name}`)).status;
    if (applicationStatus.length === 0 || applicationStatus.some(({ status }) => status !== 'Healthy')) return false;
    // The controller can miss an operation that arrives during a refresh. Another refresh wakes it.
    const apps = await Promise.all(applicationStatus.map(({ application }) => lab.app(application).refresh()));
    return apps.every(isIdle);
  });
}
