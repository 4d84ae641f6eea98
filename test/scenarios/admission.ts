import { EventEmitter, once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { listen, LOOPBACK, until } from '../lab/processes.ts';
import { configMap, object } from './manifests.ts';

const admission = (kind, name, body) => object('admissionregistration.k8s.io/v1', kind, name, body);
const updatesOf = (group, resource) => [
  { apiGroups: [group], apiVersions: ['*'], operations: ['UPDATE'], resources: [resource] },
];
const inNamespace = (name) => ({ matchLabels: { 'kubernetes.io/metadata.name': name } });

/** What the API server would make of an update by `manager`. Nothing is stored. */
const tryUpdate = (lab, id, manager) =>
  lab.api.patch(id, { metadata: { annotations: { probe: 'yes' } } }, `?dryRun=All&fieldManager=${manager}`);

/** A CEL condition: the write is not Argo CD's. */
export const NOT_ARGO_CD = "!has(request.options.fieldManager) || request.options.fieldManager != 'argocd-controller'";

/** From now on, updates of ConfigMaps in the namespace of `id` must satisfy `expression`. Returns the undo. */
export async function requireOfUpdates(lab, id, expression) {
  const name = id.split('/')[1];
  const matchConstraints = { resourceRules: updatesOf('', 'configmaps'), namespaceSelector: inNamespace(name) };
  const validations = [{ expression, message: 'refused by policy' }];
  await lab.api.create(admission('ValidatingAdmissionPolicy', name, { spec: { matchConstraints, validations } }));
  const spec = { policyName: name, validationActions: ['Deny'] };
  await lab.api.create(admission('ValidatingAdmissionPolicyBinding', name, { spec }));

  const refused = () =>
    tryUpdate(lab, id, 'argocd-controller').then(
      () => false,
      (error) => error.message.includes('refused by policy'),
    );
  await until('the policy to apply', refused);
  return async () => {
    await lab.api.remove(`ValidatingAdmissionPolicyBinding//${name}`);
    await until('the policy to lapse', async () => !(await refused()));
  };
}

/** From now on, a Deployment in the namespace of `id` can be updated only if it has this label. */
export async function requireLabel(lab, id, key) {
  const name = id.split('/')[1];
  const matchConstraints = { resourceRules: updatesOf('apps', 'deployments'), namespaceSelector: inNamespace(name) };
  const validations = [{ expression: `has(object.metadata.labels) && '${key}' in object.metadata.labels` }];
  await lab.api.create(admission('ValidatingAdmissionPolicy', name, { spec: { matchConstraints, validations } }));
  const spec = { policyName: name, validationActions: ['Deny'] };
  await lab.api.create(admission('ValidatingAdmissionPolicyBinding', name, { spec }));
  const unlabel = () => lab.api.patch(id, { metadata: { labels: { [key]: null } } }, '?dryRun=All');
  await until('the policy to apply', () =>
    unlabel().then(
      () => false,
      ({ status }) => status === 422,
    ),
  );
}

/** From now on, a webhook moves the image of each updated Deployment in the namespace of `id`. Returns its server. */
export async function rewriteImages(lab, id) {
  const image = 'mirror.invalid/web:1';
  const read = (file) => readFileSync(join(lab.dir, 'certificates-lab', file));
  const server = createServer({ cert: read('apiserver.crt'), key: read('apiserver.key') }, async (request, reply) => {
    const { apiVersion, kind, request: review } = await json(request);
    const patch = btoa(
      JSON.stringify([{ op: 'replace', path: '/spec/template/spec/containers/0/image', value: image }]),
    );
    reply.setHeader('content-type', 'application/json');
    reply.end(
      JSON.stringify({ apiVersion, kind, response: { uid: review.uid, allowed: true, patchType: 'JSONPatch', patch } }),
    );
  });

  const name = id.split('/')[1];
  const webhook = {
    name: 'mirror.example.com',
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    clientConfig: {
      url: `https://${LOOPBACK}:${await listen(server)}`,
      caBundle: read('apiserver.crt').toString('base64'),
    },
    namespaceSelector: inNamespace(name),
    rules: updatesOf('apps', 'deployments'),
  };
  await lab.api.create(admission('MutatingWebhookConfiguration', name, { webhooks: [webhook] }));
  await until(
    'the webhook to apply',
    async () => (await tryUpdate(lab, id, 'lab')).spec.template.spec.containers[0].image === image,
  );
  return server;
}

/** Has the controller drop a request to refresh this app: its answer is refused once, and it does not try again. */
export async function dropRefresh(lab, app) {
  const REFRESH = 'argocd.argoproj.io/refresh';
  const name = 'keep-refresh';
  const asks = (which) => `has(${which}.metadata.annotations) && '${REFRESH}' in ${which}.metadata.annotations`;
  const expression = `!(${asks('oldObject')}) && !has(request.options.dryRun) || ${asks('object')}`;
  const matchConstraints = { resourceRules: updatesOf('argoproj.io', 'applications') };
  const validations = [{ expression, message: 'the answer is dropped' }];
  await lab.api.create(admission('ValidatingAdmissionPolicy', name, { spec: { matchConstraints, validations } }));
  const spec = { policyName: name, validationActions: ['Deny'] };
  await lab.api.create(admission('ValidatingAdmissionPolicyBinding', name, { spec }));
  const refused = () =>
    lab.api.patch(app.id, { metadata: { annotations: { probe: 'yes', [REFRESH]: null } } }, '?dryRun=All').then(
      () => false,
      (error) => error.message.includes('the answer is dropped'),
    );
  await until('the policy to apply', refused);

  await app.patch({ metadata: { annotations: { [REFRESH]: 'normal' } } });
  await until('the answer to be refused', () =>
    lab.processes.log('argocd-application-controller').includes('the answer is dropped'),
  );
  await lab.api.remove(`ValidatingAdmissionPolicyBinding//${name}`);
  await lab.api.remove(`ValidatingAdmissionPolicy//${name}`);
  await until('the policy to lapse', async () => !(await refused()));
  await lab.settle();
  return (await app.get()).metadata.annotations[REFRESH];
}

/** Keeps each write of a ConfigMap by Argo CD in this namespace waiting until `release` is called. */
export async function delayWrites(lab, name) {
  const events = new EventEmitter();
  const [reached, released] = [once(events, 'reached'), once(events, 'released')];
  let calls = 0;
  const read = (file) => readFileSync(join(lab.dir, 'certificates-lab', file));
  const server = createServer({ cert: read('apiserver.crt'), key: read('apiserver.key') }, async (request, reply) => {
    const { apiVersion, kind, request: review } = await json(request);
    calls++;
    // A replace names no field manager.
    if (!review.dryRun && [undefined, 'argocd-controller'].includes(review.options?.fieldManager)) {
      events.emit('reached');
      await released;
    }
    reply.setHeader('content-type', 'application/json');
    reply.end(JSON.stringify({ apiVersion, kind, response: { uid: review.uid, allowed: true } }));
  });
  const url = `https://${LOOPBACK}:${await listen(server)}`;
  const webhook = {
    name: 'slow.example.com',
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    timeoutSeconds: 30,
    clientConfig: { url, caBundle: read('apiserver.crt').toString('base64') },
    namespaceSelector: inNamespace(name),
    rules: [{ ...updatesOf('', 'configmaps')[0], operations: ['CREATE', 'UPDATE'] }],
  };
  await lab.api.create(admission('ValidatingWebhookConfiguration', name, { webhooks: [webhook] }));
  const probe = () => lab.api.send('POST', `/api/v1/namespaces/${name}/configmaps?dryRun=All`, configMap('probe'));
  await until('the webhook to apply', () => probe().then(() => calls > 0));
  const close = () => lab.api.remove(`ValidatingWebhookConfiguration//${name}`).finally(() => server.close());
  return { reached, release: () => events.emit('released'), close };
}
