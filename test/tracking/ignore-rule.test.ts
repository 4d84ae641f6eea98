import { dump, load } from 'js-yaml';
import { describe, expect, it } from 'vitest';
import { CUSTOMIZATIONS_KEY, IGNORE_KEY, readIgnoreRule, ruleText } from '../../src/tracking/ignore-rule.ts';

const KEY = 'argocd.argoproj.io/instance';
const POINTER = '/metadata/labels/argocd.argoproj.io~1instance';
const JQ =
  'if (.metadata | has("labels") and (.labels // {}) == {}) and all(.. | numbers; fabs < 9007199254740992) then .metadata.labels else error("skip") end';
const REPLICAS = 'jsonPointers:\n- /spec/replicas\n';

/** The data of argocd-cm after a write that starts from nothing but that data, as one with no checkpoint does. */
function hiding(ignored, data) {
  const { [IGNORE_KEY]: _, ...others } = data;
  const text = ruleText(readIgnoreRule(data, KEY), ignored, KEY);
  return text === undefined ? others : { ...others, [IGNORE_KEY]: text };
}
const edited = (data, change) => ({ ...data, [IGNORE_KEY]: change(data[IGNORE_KEY]) });
const entriesOf = (data) => load(data[IGNORE_KEY]);
const reformatted = (text) => dump(load(text), { flowLevel: 1, lineWidth: 40 });
const older = (rule) => ({ [CUSTOMIZATIONS_KEY]: dump({ '*/*': { ignoreDifferences: rule } }) });

it('hides the label with a pointer, and the empty map with a jq entry that fails wherever it would round a number', () => {
  expect(entriesOf(hiding('label', {}))).toEqual({ jsonPointers: [POINTER], jqPathExpressions: [JQ] });
});

it('hides both ids in the same way', () => {
  expect(entriesOf(hiding('id', {}))).toEqual({
    jsonPointers: ['tracking-id', 'installation-id'].map((name) => `/metadata/annotations/argocd.argoproj.io~1${name}`),
    jqPathExpressions: [JQ.replaceAll('labels', 'annotations')],
  });
});

it('removes the key if the user had none', () => {
  expect(hiding('nothing', hiding('id', hiding('label', {})))).toEqual({});
});

describe.each([
  ['a pointer', REPLICAS, ['/spec/replicas']],
  ['comments and no last newline', '# Why.\njsonPointers:   # For the HPA.\n    - /spec/replicas', ['/spec/replicas']],
  ['CRLF', '# Why.\r\njsonPointers:\r\n- /spec/replicas\r\n', ['/spec/replicas']],
  ['JSON', '{"jsonPointers": ["/spec/replicas"]}', ['/spec/replicas']],
  ['a key in another case', 'JSONPointers: [/spec/replicas]', ['/spec/replicas']],
  ['a key given twice', 'jsonPointers: [/a]\njsonPointers: [/b]', ['/b']],
  ['a second document', '---\njsonPointers: [/a]\n---\njsonPointers: [/b]\n', ['/a']],
  ['an anchor and a merge key', 'base: &base\n  jsonPointers: [/a]\n<<: *base\n', ['/a']],
  ['a line separator in a comment', 'jsonPointers: [/a] # é\u2028', ['/a']],
  ['our own pointer', `jsonPointers: [${POINTER}]`, [POINTER]],
  ['a list that is null', 'jsonPointers:\n', []],
  ['only a comment', '# Nothing yet.\n', []],
  ['an empty text', '', []],
])("the user's key with %s", (_title, own, pointers) => {
  const before = { [IGNORE_KEY]: own };

  it('is not taken for ours, and stays in force beside ours', () => {
    expect(readIgnoreRule(before, KEY).ignored).toBe('nothing');
    expect(entriesOf(hiding('label', before))).toEqual({
      jsonPointers: [...pointers, POINTER],
      jqPathExpressions: [JQ],
    });
  });

  it('is given back to the letter, after a migration and after a rollback', () => {
    expect(hiding('nothing', hiding('label', before))).toEqual(before);
    expect(hiding('nothing', hiding('id', hiding('label', before)))).toEqual(before);
  });

  it.each([
    ['CRLF', (text) => text.replaceAll('\n', '\r\n')],
    ['no last newline', (text) => text.trimEnd()],
  ])('is given back to the letter from a commit with %s', (_how, change) => {
    expect(hiding('nothing', edited(hiding('label', before), change))).toEqual(before);
  });

  it('keeps its entries where a formatter has dropped our comment', () => {
    const data = edited(hiding('label', before), reformatted);
    expect(readIgnoreRule(data, KEY).ignored).toBe('label');
    expect(load(hiding('nothing', data)[IGNORE_KEY] ?? '{}').jsonPointers ?? []).toEqual(pointers);
  });
});

it("keeps the user's jq entries and field managers in force", () => {
  const own = { jqPathExpressions: ['.spec.a[] | select(.b == "c: d")'], managedFieldsManagers: ['kube-controller'] };
  expect(entriesOf(hiding('label', { [IGNORE_KEY]: dump(own) }))).toEqual({
    jsonPointers: [POINTER],
    jqPathExpressions: [...own.jqPathExpressions, JQ],
    managedFieldsManagers: own.managedFieldsManagers,
  });
});

describe('`*/*` in resource.customizations, which our key would override', () => {
  it('is copied into our key, and stays the only rule afterwards', () => {
    const data = hiding('label', older(REPLICAS));
    expect(entriesOf(data).jsonPointers).toEqual(['/spec/replicas', POINTER]);
    expect(entriesOf(hiding('id', data)).jsonPointers).toContain('/spec/replicas');
    expect(hiding('nothing', data)).toEqual(older(REPLICAS));
    expect(hiding('nothing', edited(data, reformatted))).toEqual(older(REPLICAS));
  });

  it("is not brought to life where the user's own key overrides it already", () => {
    const data = hiding('label', { ...older(REPLICAS), [IGNORE_KEY]: 'jsonPointers: [/a]' });
    expect(entriesOf(data).jsonPointers).toEqual(['/a', POINTER]);
  });

  it('comes into force as the user has changed it meanwhile', () => {
    const changed = older('jsonPointers: [/b]');
    expect(hiding('nothing', { ...hiding('label', older(REPLICAS)), ...changed })).toEqual(changed);
  });
});

describe('an edit while our entries are in', () => {
  const adding = (text) => text.replace('\njqPathExpressions:', '\n  - /added\njqPathExpressions:');

  it.each([
    ['no rule', {}, ['/added']],
    ['a key', { [IGNORE_KEY]: REPLICAS }, ['/spec/replicas', '/added']],
    ['the older setting', older(REPLICAS), ['/spec/replicas', '/added']],
  ])('keeps what a user with %s has added', (_title, before, jsonPointers) => {
    const data = edited(hiding('label', before), adding);
    expect(entriesOf(hiding('nothing', data))).toEqual({ jsonPointers });
    expect(entriesOf(hiding('nothing', hiding('id', data)))).toEqual({ jsonPointers });
  });

  it('does not bring back what the user has removed', () => {
    const data = edited(hiding('label', { [IGNORE_KEY]: REPLICAS }), (text) =>
      text.replace('  - /spec/replicas\n', ''),
    );
    expect(hiding('nothing', data)).toEqual({});
  });

  it('goes by the entries where our comment has been mangled', () => {
    const data = edited(hiding('label', { [IGNORE_KEY]: REPLICAS }), (text) => text.replace('"json', 'json'));
    expect(entriesOf(hiding('nothing', data))).toEqual(load(REPLICAS));
  });
});

it('names the key if it is not what Argo CD expects', () => {
  expect(() => readIgnoreRule({ [IGNORE_KEY]: 'jsonPointers: {' }, KEY)).toThrow(IGNORE_KEY);
});
