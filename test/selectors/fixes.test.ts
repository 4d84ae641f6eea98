import { writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { addApp, byHand, commit, manifest } from '../../src/cli/demo/builder.ts';
import { LEGACY_KEY, SHARED_KEY } from '../../src/tracking/id.ts';
import { CHILD, script } from '../findings/sites.ts';
import { configMap, SELF_HEAL, setMethod } from '../memory/estates.ts';
import { aboutLabel, shopWith } from './audit.ts';
import { KEY, make, ownedBy } from './builders.ts';

const OWN = { team: 'shop' };
const [SERVICE, DATABASE] = [manifest('v1', 'Service', 'shop/web'), manifest('example.com/v1', 'Database', 'shop/db')];
const labelled = (object, labels) => ({
  ...object,
  metadata: { ...object.metadata, labels: { ...object.metadata.labels, ...labels } },
});
const selecting = (apiVersion: string, kind: string, matchLabels, metadata = {}) =>
  make(apiVersion, kind, 'shop/chooser', { spec: { selector: { matchLabels } } }, metadata);
const monitor = (matchLabels) => selecting('monitoring.coreos.com/v1', 'ServiceMonitor', matchLabels);

/** The self-healing app `shop`, with these manifests, under this key. */
const shop = (objects, manifests = [SERVICE], key = KEY, spec = {}) =>
  shopWith(objects, {
    settings: { 'application.instanceLabelKey': key },
    plan: { manifests, spec: { ...SELF_HEAL, ...spec } },
  });
const addToGit = (site, labels) => commit(site.argo, 'shop', (all) => all.map((object) => labelled(object, labels)));
const labelsOf = (site, id = 'Service/shop/web') => site.get(id).metadata.labels ?? {};
const found = (result, code: string) => result.findings.find((each) => each.code === code);
const waysOf = ({ fix }): string[] => fix.split('. Or: ');

/** Does what one sentence of a fix says, and returns the options that it gives to the next run. */
function follow(site, way: string, key: string, chooser) {
  const accepted = /`--accept (\S+)`/.exec(way)?.slice(1);
  if (way.startsWith('Keep the label with `--to annotation+label`')) return { to: 'annotation+label' };
  if (way.startsWith(`Declare ${key} with its present value`)) addToGit(site, { [key]: 'shop' });
  else if (way.startsWith('In Git, give a label of your own')) {
    addToGit(site, OWN);
    byHand(site.argo, { ...chooser, spec: { selector: { matchLabels: { [key]: null, ...OWN } } } });
  } else expect(way).toMatch(/^If it can choose none/);
  return { accepted };
}

describe.each([
  { title: 'before the flip', code: 'selector-breaks', key: KEY, ways: 3 },
  { title: 'after the review undid the flip', code: 'selector-breaks', key: SHARED_KEY, ways: 3 },
  { title: 'already flipped', code: 'selector-breaks', key: KEY, ways: 3, method: 'annotation' },
  { title: 'from annotation+label', code: 'selector-breaks', key: KEY, ways: 3, method: 'annotation+label' },
  { title: 'in an unknown kind', code: 'selector-may-break', key: KEY, ways: 3, kind: ['example.com/v1', 'Widget'] },
  { title: 'with a hydrator', code: 'selector-may-break', key: SHARED_KEY, ways: 3, spec: { sourceHydrator: {} } },
  { title: 'in an immutable selector', code: 'selector-breaks', key: KEY, ways: 2, kind: ['apps/v1', 'StatefulSet'] },
])('$code $title', ({ code, key, ways, method, kind, spec }) => {
  const owned = kind?.[1] === 'StatefulSet';
  const labels = { [key]: 'shop' };
  const chooser = kind ? selecting(kind[0], kind[1], labels, owned ? ownedBy(DATABASE) : {}) : monitor(labels);

  test.each([0, 1, 2].slice(0, ways))('is cleared by way %i of its fix, and still matches', async (index) => {
    const site = shop([chooser], [owned ? DATABASE : SERVICE], key, spec);
    if (method) {
      // Self-heal would take the label off at once.
      byHand(site.argo, manifest('argoproj.io/v1alpha1', 'Application', 'argocd/shop', { spec: { syncPolicy: null } }));
      setMethod(site.argo, method);
    }
    const offered = waysOf(found(await site.perform('run', { to: 'annotation' }), code));
    expect(offered).toHaveLength(ways);

    const options = follow(site, offered[index], key, chooser);
    if (method && !options.to) {
      byHand(site.argo, manifest('argoproj.io/v1alpha1', 'Application', 'argocd/shop', { operation: { sync: {} } }));
    }
    const result = await site.perform('run', { to: 'annotation', ...options });

    expect([result.exitCode, result.summary]).toEqual([0, expect.any(String)]);
    expect(site.method()).toBe(options.to ?? 'annotation');
    if (offered[index].startsWith('If it can choose none')) return;
    const { matchLabels } = site.get(`${chooser.kind}/shop/chooser`).spec.selector;
    expect(labelsOf(site, owned ? 'Database/shop/db' : undefined)).toMatchObject(matchLabels);
  });
});

describe("where annotation+label would overwrite a chart's value that a selector needs", () => {
  async function migrated() {
    const site = shop([monitor({ [KEY]: 'release' })], [labelled(SERVICE, { [KEY]: 'release' }), CHILD]);
    await site.perform('run');
    return site;
  }

  test('no fix advises it', async () => {
    const result = await (await migrated()).perform('audit', script(`argocd app list -l ${KEY}=shop\n${KEY}\n`));
    expect(aboutLabel(result).map(({ code }) => code)).toEqual(
      expect.arrayContaining(['script-selects-apps', 'key-mentioned']),
    );
    expect(aboutLabel(result).filter(({ fix }) => fix.includes('annotation+label'))).toEqual([]);
  });

  test('a run that aims at it is told to use another label, not to declare this one', async () => {
    const site = await migrated();
    const ways = waysOf(found(await site.perform('run', { to: 'annotation+label' }), 'selector-breaks'));
    expect(ways).toHaveLength(1);

    follow(site, ways[0], KEY, monitor({}));
    expect((await site.perform('run', { to: 'annotation+label' })).exitCode).toBe(0);
    expect(labelsOf(site)).toMatchObject(OWN);
  });
});

describe('keeping the label', () => {
  const identity = make('cilium.io/v2', 'CiliumIdentity', '1', {
    'security-labels': {
      'k8s:io.kubernetes.pod.namespace': 'shop',
      [`k8s:io.cilium.k8s.namespace.labels.${KEY}`]: 'shop',
    },
  });
  const copy = make('v1', 'Service', 'shop/db', {}, { ...ownedBy(DATABASE), labels: { [KEY]: 'shop' } });
  const release = labelled({ ...SERVICE, spec: { selector: { [KEY]: 'release' } } }, { [KEY]: 'release' });
  const sites = {
    'legacy-label-key': () => shop([], [SERVICE], LEGACY_KEY),
    'key-mentioned': () => shop([configMap('shop/rules', { rule: KEY })]),
    'label-copied': () => shop([copy], [DATABASE]),
    'cilium-identities-change': () => shop([identity], [manifest('v1', 'Namespace', 'shop')]),
    'label-changes-value': () => shop([], [release]),
    'script-selects-apps': () => shop([], [CHILD]),
  };

  test.each(Object.entries(sites))('clears %s', async (code, build) => {
    const [site, options] = [build(), code.startsWith('script') ? script(`argocd app list -l ${KEY}=shop\n`) : {}];
    const [way] = waysOf(found(await site.perform('audit', options), code));
    const result = await site.perform('run', { ...options, ...follow(site, way, KEY, undefined) });
    expect([result.exitCode, found(result, code)]).toEqual([0, undefined]);
  });

  test.each([
    ['label-copied', 'Database/shop/db'],
    ['cilium-identities-change', 'Namespace//shop'],
  ])('is not needed for %s once Git declares it', async (code, id) => {
    const site = sites[code]();
    expect(waysOf(found(await site.perform('audit'), code))[1]).toMatch(/^Declare the label with its present value/);
    addToGit(site, { [KEY]: 'shop' });
    await site.perform('run');
    expect(labelsOf(site, id)).toEqual({ [KEY]: 'shop' });
    expect(found(await site.perform('audit'), code)).toBeUndefined();
  });

  test('is not needed once the script uses another label', async () => {
    const [site, options] = [shop([], [CHILD]), script(`argocd app list -l ${KEY}=shop\n`)];
    expect((await site.perform('run', options)).exitCode).toBe(2);
    writeFileSync(options.grep[0], 'argocd app list -l team=shop\n');
    expect((await site.perform('run', options)).exitCode).toBe(0);
  });
});

test('a selector is left to the review only where the review can settle it', async () => {
  const site = shop([monitor({ [SHARED_KEY]: 'shop' })], [SERVICE], SHARED_KEY);
  addApp(site.argo, 'other', { manifests: [configMap('other/settings')] });
  expect(found(await site.perform('audit'), 'selector-unsettled').fix).toContain('`review` settles it');

  commit(site.argo, 'shop', () => undefined);
  expect(found(await site.perform('audit'), 'selector-may-break').fix).toContain(`Declare ${SHARED_KEY}`);
});

test('a selector on the objects of a chart that does not render is only doubted', async () => {
  const charted = labelled(SERVICE, { 'app.kubernetes.io/name': 'shop' });
  const site = shop([monitor({ [SHARED_KEY]: 'shop' })], [charted], SHARED_KEY);
  commit(site.argo, 'shop', () => undefined);
  expect(found(await site.perform('audit'), 'selector-unsettled').fix).toContain(`see that Git declares ${SHARED_KEY}`);
});
