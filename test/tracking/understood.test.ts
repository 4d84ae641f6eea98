import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { expect, it } from 'vitest';
import { mergePatch } from '../../src/rehearsal/memory-kube.ts';
import { APPLICATION_FIELDS, doubtAboutFields } from '../../src/tracking/understood.ts';
import { suite } from '../lab/suite.ts';

const source = { repoURL: 'https://git.example.com/deploy.git', path: 'shop' };
const APP = {
  apiVersion: 'argoproj.io/v1alpha1',
  kind: 'Application',
  metadata: { name: 'shop' },
  spec: { source },
  status: { sync: { revision: 'one' } },
};
const withSpec = (spec) => ({ ...APP, spec: { source, ...spec } });
const withHelm = (helm) => withSpec({ source: { ...source, helm } });
const withOptions = (...syncOptions) => withSpec({ syncPolicy: { syncOptions } });
const annotated = (key, value) => mergePatch(APP, { metadata: { annotations: { [key]: value } } });
const withStatus = (status) => ({ ...APP, status: { ...APP.status, ...status } });
const lastSync = (sync) => withStatus({ operationState: { phase: 'Succeeded', operation: { sync } } });

it.each([
  ['a plain app', APP],
  [
    'options that our operation drops',
    withOptions('CreateNamespace=true', 'ApplyOutOfSyncOnly=true', 'PruneLast=true'),
  ],
  ['values of any shape', withHelm({ valuesObject: { plugin: { anything: [1.5, '', false, {}] } } })],
  ['a link', annotated('link.argocd.argoproj.io/external-link', 'https://example.com')],
  [
    'a forced self-heal',
    lastSync({ prune: true, resources: [{ kind: 'A' }], syncStrategy: { hook: { force: true } } }),
  ],
])('has no doubt about %s', (_title, application) => expect(doubtAboutFields(application)).toBeUndefined());

it.each([
  ['a new field of the spec', withSpec({ rollout: {} }), 'spec.rollout'],
  ['a field named as a built-in', withSpec({ constructor: 1 }), 'spec.constructor'],
  ['a new field of one of several sources', withSpec({ sources: [source, { helm: { lookup: true } }] }), 'helm.lookup'],
  ['a new field of the last sync', lastSync({ overrides: [1] }), 'sync.overrides'],
  ['a new sync option', withOptions('Validate=false', 'Recreate=true'), 'Recreate=true'],
  ['a new annotation', annotated('argocd.argoproj.io/sync-twice', 'true'), 'sync-twice'],
  ['a new compare option', annotated('argocd.argoproj.io/compare-options', 'IgnoreExtraneous, Lax=true'), 'Lax=true'],
  ['a last sync with Replace', lastSync({ syncOptions: ['Replace=true'] }), 'Replace=true'],
  ['a last sync from local manifests', lastSync({ manifests: ['{}'] }), 'local manifests'],
  ['a last sync that was a dry run', lastSync({ dryRun: true }), 'dry run'],
  ['managedNamespaceMetadata', withSpec({ syncPolicy: { managedNamespaceMetadata: {} } }), 'managedNamespaceMetadata'],
  ['a hydrator', withSpec({ sourceHydrator: {} }), 'hydrated'],
  ['a plugin that Argo CD discovered', withStatus({ sourceType: 'Plugin' }), 'plugin'],
  ['a null in a list of values', withHelm({ valuesObject: { list: [{ cpu: null }] } }), 'null'],
  ['a number that JavaScript rounds', withHelm({ valuesObject: { id: 2 ** 60 } }), 'huge number'],
  ['a null that the last sync would lose', lastSync({ source: { helm: { valuesObject: { cpu: null } } } }), 'null'],
  ['two sources and one revision', withSpec({ sources: [source, source] }), 'no revision'],
])('doubts %s', (_title, application, words) => expect(doubtAboutFields(application)).toContain(words));

/** The fields of a schema that the table neither names nor covers by a verdict on a field above them. */
function unclassified(schema, classified, path = '') {
  if (typeof classified !== 'object') return [];
  return Object.entries((schema.items ?? schema).properties ?? {}).flatMap(([name, inner]) =>
    Object.hasOwn(classified, name) ? unclassified(inner, classified[name], `${path}${name}.`) : path + name,
  );
}

suite('applicationCrd', 'the Application CRD of a release', () => {
  const schemaOf = () =>
    load(readFileSync(join(process.env.ARGOCD_CRDS, 'application-crd.yaml'), 'utf8')).spec.versions[0].schema
      .openAPIV3Schema;

  it('has no field that nobody has classified', () => expect(unclassified(schemaOf(), APPLICATION_FIELDS)).toEqual([]));

  it('would show a new one', () => {
    const schema = schemaOf();
    schema.properties.spec.properties.sources.items.properties.helm.properties.lookup = { type: 'boolean' };
    expect(unclassified(schema, APPLICATION_FIELDS)).toEqual(['spec.sources.helm.lookup']);
  });
});

it.each(['refresh-timestamp', 'hydrate-timestamp'])(
  'knows the annotation %s, which a refresh leaves from 3.6',
  (name) => {
    expect(doubtAboutFields(annotated(`argocd.argoproj.io/${name}`, '2026-01-01T00:00:00Z'))).toBeUndefined();
  },
);
