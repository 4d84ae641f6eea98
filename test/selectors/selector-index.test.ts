import { expect, test } from 'vitest';
import { copyOf } from '../../src/apps/probe/copy.ts';
import { refOf } from '../../src/common/kube-object.ts';
import { distinctSpellings } from '../../src/installation/selectors/spelling.ts';
import { summarise } from '../../src/tracking/app.ts';
import { CLUSTER, KEY, make, surveyOf, workloadSpec } from './builders.ts';
import { estate } from './fixtures.ts';

const METRIC = 'argocd_argoproj_io_instance';

test('mentions are found in rules, scripts and policies, and not in labels, selectors or status', () => {
  expect(
    surveyOf(estate).mentions.map(({ object, path, line, spelling }) => [object.name, path, line, spelling]),
  ).toEqual([
    ['rules', 'data.selector', undefined, KEY],
    ['rules', 'data["rules.yaml"]', 2, `label_${METRIC}`],
    ['script', 'spec.args[0]', undefined, KEY],
    ['require', `spec.rules[0].validate.pattern.metadata.labels["${KEY}"]`, undefined, KEY],
    [
      'targets',
      'spec.endpoints[0].relabelings[0].sourceLabels[0]',
      undefined,
      `__meta_kubernetes_service_label_${METRIC}`,
    ],
    ['targets', 'spec.targetLabels[0]', undefined, KEY],
  ]);
});

test('a probe that a kill has left mentions nothing, although its ignore rule spells the key', () => {
  const original = make('argoproj.io/v1alpha1', 'Application', 'argocd/shop', { spec: { source: {} } });
  const probe = copyOf(original, summarise(original, 'argocd', CLUSTER), KEY, 'argocd');

  expect(surveyOf([{ ...probe, metadata: original.metadata }]).mentions).not.toEqual([]);
  expect(surveyOf([probe]).mentions).toEqual([]);
});

test.each([
  [`Set ${KEY}.`, KEY],
  [`kubectl get all -l${KEY}=x`, KEY],
  [`.metadata.labels.${KEY}`, KEY],
  [`"a\\n${KEY}"`, KEY],
  [`"a\\nlabel_${METRIC}"`, `label_${METRIC}`],
  [`sum by (${METRIC})`, METRIC],
  ['keep:\n*/instance', '*/instance'],
  ['"=(argocd.argoproj.io/*)": x', 'argocd.argoproj.io/*'],
  ['^argocd\\.argoproj\\.io\\/.*$', 'argocd\\.argoproj\\.io\\/.*'],
  ['{.metadata.labels.argocd\\.argoproj\\.io/instance}', 'argocd\\.argoproj\\.io/instance'],
  ['/metadata/labels/argocd.argoproj.io~1instance', 'argocd.argoproj.io~1instance'],
])('%s spells the key', (text, spelling) => {
  expect(distinctSpellings(text, KEY)).toEqual([spelling]);
  expect(surveyOf([make('v1', 'ConfigMap', 'a/b', { data: { text } })]).mentions).toMatchObject([{ spelling }]);
});

test.each([`${KEY}-id`, `${KEY}s`, `${KEY}.v2`, `my.${KEY}`, `my-${KEY}`, `label_${METRIC}_id`, `my_${METRIC}`])(
  '%s is another key',
  (text) => expect(distinctSpellings(text, KEY)).toEqual([]),
);

test('a key without a domain is not found in keys that have one', () => {
  expect(distinctSpellings('example.com/owner owner/name', 'owner')).toEqual([]);
  expect(distinctSpellings('owner=a label_owner', 'owner')).toEqual(['owner', 'label_owner']);
});

test('the nested value comes from the pod template or the selector', () => {
  const objects = [
    make('apps/v1', 'Deployment', 'a/b', workloadSpec('one')),
    make('batch/v1', 'CronJob', 'a/b', { spec: { jobTemplate: workloadSpec('two') } }),
    make('v1', 'Service', 'a/b', { spec: { selector: { [KEY]: 'three' } } }),
    make('v1', 'ConfigMap', 'a/b', {}, { labels: { [KEY]: 'four' } }),
  ];
  const survey = surveyOf(objects);
  expect(objects.map((object) => survey.nestedValue(refOf(CLUSTER, object)))).toEqual([
    'one',
    'two',
    'three',
    undefined,
  ]);
});
