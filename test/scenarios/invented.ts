// Installations with one odd app, object or policy, which must neither come to harm nor hold up the rest.
import { LABEL_KEY } from '../lab/installation.ts';
import { until } from '../lab/processes.ts';
import { configMap, crd, namespace, object } from './manifests.ts';

export const SERVER_SIDE_DIFF = { annotations: { 'argocd.argoproj.io/compare-options': 'ServerSideDiff=true' } };

const admission = (kind, name, body) => object('admissionregistration.k8s.io/v1', kind, name, body);
const configMapsOn = (operation) => [
  { apiGroups: [''], apiVersions: ['v1'], operations: [operation], resources: ['configmaps'] },
];
const inNamespace = (name) => ({ matchLabels: { 'kubernetes.io/metadata.name': name } });

/** Argo CD makes up a manifest for such a Namespace, and gives it no tracking id. */
export async function trackedManagedNamespace(lab) {
  const managedNamespaceMetadata = { labels: { [LABEL_KEY]: 'managed', team: 'a' } };
  const syncPolicy = { syncOptions: ['CreateNamespace=true'], managedNamespaceMetadata };
  await lab.deploy('managed', [configMap('settings')], { syncPolicy, createNamespace: false });
}

export async function stuckInDeletion(lab) {
  const app = await lab.deploy('stuck', [configMap('settings')], { metadata: { finalizers: ['example.com/never'] } });
  await lab.api.remove(app.id);
}

/** The controller does not watch this app's namespace, though its status says that it once did. */
export async function noLongerWatched(lab) {
  const app = await lab.deploy('unwatched', [configMap('settings')]);
  const { apiVersion, kind, spec, status } = await app.get();
  await lab.api.ensure(namespace('retired'));
  await lab.api.create({ apiVersion, kind, metadata: { name: 'unwatched', namespace: 'retired' }, spec, status });
}

/** The argocd CLI cannot print this manifest as YAML. */
export const controlCharacter = (lab) => lab.deploy('control', [configMap('keys', { backspace: '\x7f' })]);

/** Git uses the older version, which has a field that the preferred one lacks. */
export async function twoVersions(lab) {
  const version = (name, storage, fields) => {
    const properties = Object.fromEntries(fields.map((field) => [field, { type: 'string' }]));
    const openAPIV3Schema = { type: 'object', properties: { spec: { type: 'object', properties } } };
    return { name, served: true, storage, schema: { openAPIV3Schema } };
  };
  const definition = crd('example.com', 'Gadget');
  definition.spec.versions = [version('v1alpha1', true, ['size', 'legacy']), version('v1', false, ['size'])];
  await lab.api.create(definition);
  await lab.api.list('Gadget');
  const gadget = object('example.com/v1alpha1', 'Gadget', 'old', { spec: { size: 'large', legacy: 'kept' } });
  await lab.deploy('versions', [gadget]);
}

/** A server-side diff does not show a field that Git has dropped since a client-side apply. */
export async function droppedField(lab) {
  const both = configMap('settings', { colour: 'blue', dropped: 'still live' });
  const app = await lab.deploy('dropped', [both], { metadata: SERVER_SIDE_DIFF });
  await app.commit([configMap('settings')]);
}

/** The diff ignores `status`, which an apply writes where the kind has no such subresource. */
export async function statusInGit(lab) {
  await lab.api.create(crd('example.com', 'Backup'));
  await lab.api.list('Backup');
  await lab.deploy('status', [object('example.com/v1', 'Backup', 'once', { spec: {}, status: { phase: 'New' } })]);
  await lab.api.patch('Backup/status/once', { status: { phase: 'Completed' } });
}

/** An empty `labels:` in a template is null, which an apply takes as an order to remove every label. */
export async function nullLabels(lab) {
  const app = await lab.deploy('null-labels', [configMap('settings', undefined, { labels: null })]);
  await lab.api.patch('ConfigMap/null-labels/settings', { metadata: { labels: { team: 'a' } } });
  return app;
}

/** Any sync would create the destination namespace, in which the app has nothing. */
export async function absentNamespace(lab) {
  await lab.api.ensure(namespace('elsewhere'));
  const manifests = [configMap('settings', undefined, { namespace: 'elsewhere' })];
  const app = await lab.deploy('absent', manifests, { createNamespace: false });
  await app.patch({ spec: { syncPolicy: { syncOptions: ['CreateNamespace=true'] } } });
}

/** From now on, the ConfigMap `settings` of this namespace must keep the tracking label. */
export async function requireLabel(lab, name) {
  const matchConstraints = { resourceRules: configMapsOn('UPDATE'), namespaceSelector: inNamespace(name) };
  const validations = [{ expression: `has(object.metadata.labels) && '${LABEL_KEY}' in object.metadata.labels` }];
  await lab.api.create(admission('ValidatingAdmissionPolicy', name, { spec: { matchConstraints, validations } }));
  const spec = { policyName: name, validationActions: ['Deny'] };
  await lab.api.create(admission('ValidatingAdmissionPolicyBinding', name, { spec }));
  const unlabel = () => lab.api.patch(`ConfigMap/${name}/settings`, { metadata: { labels: null } }, '?dryRun=All');
  await until('the policy to apply', () =>
    unlabel().then(
      () => false,
      () => true,
    ),
  );
}
