import { expect, it } from 'vitest';
import { canSendLastApplied } from '../../src/installation/inventory/via-argocd.ts';
import { isExcluded, parseSettings } from '../../src/tracking/settings.ts';
import { configMap } from '../memory/estates.ts';

const settings = (data) => parseSettings(configMap('argocd/argocd-cm', data), { major: 3, minor: 4, patch: 3 });
const KINDS = [
  { group: '', kind: 'Endpoints' },
  { group: '', kind: 'ConfigMap' },
  { group: 'apps', kind: 'Deployment' },
];

it.each([
  ['a trailing ---', '- kinds: [Endpoints]\n---\n', ['Endpoints']],
  ['a leading ---', '# ours\n---\n- kinds: [Endpoints]\n', ['Endpoints']],
  ['a second document', '- kinds: [Endpoints]\n---\n- kinds: [ConfigMap\n', ['Endpoints']],
  ['a bare - for the core group', '- apiGroups:\n  -\n  kinds: ["*"]\n', ['Endpoints', 'ConfigMap']],
  ['a merge key', '- &one {kinds: [Endpoints]}\n- <<: *one\n  clusters: ["*"]\n', ['Endpoints']],
  ['a number for a name', '- kinds: [1, true, Deployment]\n', ['Deployment']],
  ['an empty entry', '-\n', ['Endpoints', 'ConfigMap', 'Deployment']],
  ['comments alone', '# none\n', []],
])('reads resource.exclusions with %s as Go does', (_title, text, excluded) => {
  const read = settings({ 'resource.exclusions': text });
  expect(KINDS.filter((kind) => isExcluded(read, kind, 'https://edge')).map(({ kind }) => kind)).toEqual(excluded);
});

it('reads globalProjects whatever the case of its fields', () => {
  const globalProjects = '- ProjectName: all\n  labelselector: {matchLabels: {tier: 1}}\n---\n';
  expect(settings({ globalProjects }).globalProjects).toEqual([
    { projectName: 'all', labelSelector: { matchLabels: { tier: '1' } } },
  ]);
});

it('names a key that Go could not read either', () => {
  expect(() => settings({ 'resource.exclusions': 'kinds: [Endpoints]' })).toThrow(/resource.exclusions/);
});

it('counts a last-applied annotation in bytes before it goes on a command line', () => {
  const relays = (letter) => {
    const applied = JSON.stringify({ data: { text: letter.repeat(50_000) } });
    const annotations = { 'kubectl.kubernetes.io/last-applied-configuration': applied };
    return canSendLastApplied(configMap('shop/words', undefined, { annotations }));
  };
  expect([relays('a'), relays('漢')]).toEqual([true, false]);
});
