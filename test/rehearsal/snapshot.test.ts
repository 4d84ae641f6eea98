import { mkdtempSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { addApp, byHand, LABEL_KEY, manifest } from '../../src/cli/demo/builder.ts';
import { worldOf } from '../../src/rehearsal/from-snapshot.ts';
import { readSnapshot } from '../../src/rehearsal/snapshot.ts';
import { IGNORE_KEY } from '../../src/tracking/ignore-rule.ts';
import { configMap, estate, everyRoute, labelled, plainApp, SELF_HEAL } from '../memory/estates.ts';
import { codesOf, rehearseOn } from '../memory/harness.ts';
import { cases, mentioning, unlabelled } from '../selectors/fixtures.ts';

const folder = mkdtempSync(join(tmpdir(), 'snapshot-'));
const saved = (content) => (writeFileSync(join(folder, 'copy.json'), content), join(folder, 'copy.json'));

it('holds no secret, wherever one sits, and neither does the run that follows', async () => {
  const env = [{ name: 'TOKEN', value: 'hunter2' }];
  const source = {
    repoURL: 'https://user:hunter2@git.example.com',
    helm: { parameters: [{ name: 'password', value: 'hunter2' }] },
  };
  const manifests = [
    manifest(
      'v1',
      'Secret',
      'shop/key',
      { data: { password: 'hunter2' } },
      { annotations: { 'example.com/original': 'hunter2' } },
    ),
    manifest('apps/v1', 'Deployment', 'shop/web', {
      spec: { template: { spec: { containers: [{ env, args: ['--key=hunter2'] }] } } },
    }),
    configMap('shop/settings', { url: 'postgres://admin:hunter2@db' }),
  ];
  const site = estate((argo) => addApp(argo, 'shop', { manifests, spec: { source, syncPolicy: { automated: {} } } }), {
    'oidc.config': 'clientSecret: hunter2',
  });

  const snapshot = await site.snapshot();
  const result = await site.perform('run');

  expect(result.apps).toMatchObject([{ state: 'synced' }]);
  expect(
    JSON.stringify([snapshot, await rehearseOn(snapshot), result, site.store.load(), site.store.journal]),
  ).not.toContain('hunter2');
});

it("masks numbers in Helm values, and a managed namespace's annotations", async () => {
  const release = manifest('helm.toolkit.fluxcd.io/v2', 'HelmRelease', 'shop/db', {
    spec: { values: { pin: 86753091 } },
  });
  const syncPolicy = { managedNamespaceMetadata: { annotations: { webhook: 'hunter2' } } };
  const site = estate((argo) => addApp(argo, 'shop', { manifests: [release], spec: { syncPolicy } }));
  const text = JSON.stringify(await site.snapshot());
  expect(text).toContain('"pin"');
  expect(text).not.toMatch(/86753091|hunter2/);
});

it('gives a rehearsal the same selector findings as an audit of the original', async () => {
  const site = estate((argo) => {
    addApp(argo, 'shop', {
      manifests: unlabelled.filter(({ metadata }) => metadata.labels?.['argocd.argoproj.io/instance'] === 'shop'),
    });
    for (const object of [...cases.map((entry) => entry.object), ...mentioning]) byHand(argo, object);
  });
  const found = ({ findings }) =>
    findings
      .filter(({ code }) => /^selector-|^key-/.test(code))
      .map(({ code, message }) => `${code} ${message}`)
      .sort();

  const audit = await site.perform('audit');

  expect(found(audit).length).toBeGreaterThan(30);
  expect(found(await rehearseOn(await site.snapshot()))).toEqual(found(audit));
});

it('lists the same writes as the run then makes', async () => {
  const site = estate((argo) => addApp(argo, 'shop', { manifests: [configMap('shop/settings')] }));
  const plain = (commands) =>
    commands.filter((line) => !/lease/i.test(line)).map((line) => line.replace(/run [\w-]+/g, ''));

  const { writes } = await rehearseOn(await site.snapshot());
  await site.perform('run');

  expect(plain(writes.map(({ command }) => command))).toEqual(
    plain(site.store.journal.flatMap(({ command }) => command ?? [])),
  );
});

it('keeps of an owned object only its metadata, unless it names the label key', async () => {
  const ownerReferences = [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'settings' }];
  const owned = (kind, body) =>
    manifest('example.com/v1', kind, 'shop/web', body, { ownerReferences, ...labelled('shop') });
  const selector = { matchLabels: { [LABEL_KEY]: 'shop' } };
  const template = { metadata: { labels: { app: 'web' } } };
  const site = estate((argo) => {
    plainApp(argo, 'shop');
    byHand(argo, owned('Report', { report: { faults: [{ score: 7 }] } }));
    byHand(argo, owned('Workload', { spec: { template: { ...template, spec: { containers: [] } } } }));
    byHand(argo, owned('Monitor', { spec: { selector, port: 80 } }));
  });

  const copies = (await site.snapshot()).clusters[0].objects.filter(
    ({ apiVersion }) => apiVersion === 'example.com/v1',
  );

  expect(copies.map(({ apiVersion, metadata, ...body }) => body)).toEqual([
    { kind: 'Monitor', spec: { selector, port: 80 } },
    { kind: 'Report' },
    { kind: 'Workload', spec: { template: { ...template, spec: { containers: [] } } } },
  ]);
  for (const { metadata } of copies) expect(metadata).toMatchObject({ ownerReferences, ...labelled('shop') });
});

it('shows the present state apart from the foretold one, and no time that was taken on the copy', async () => {
  const result = await rehearseOn(await everyRoute().snapshot());

  expect(result.present).toEqual({ method: 'label', objects: { unmigrated: 5 } });
  expect(result.objects.map(({ state }) => state)).toEqual(Array(5).fill('migrated'));
  expect(result.steps.filter(({ seconds }) => seconds > 0)).toEqual([]);
});

it("keeps our ignore rule and the user's, so that a run that stopped on a rung is rehearsed from there", async () => {
  const site = estate((argo) => plainApp(argo, 'shop'), { [IGNORE_KEY]: 'jsonPointers: [/a]' });
  await site.perform('run', { until: 'flip' });

  const snapshot = await site.snapshot();

  expect(worldOf(snapshot).settings.rule).toEqual({ ignored: 'label', own: 'jsonPointers: [/a]' });
  expect((await rehearseOn(snapshot, 'run', { handover: true })).handover).toMatchObject([
    { data: { [IGNORE_KEY]: 'jsonPointers: [/a]' } },
  ]);
});

describe('a chart that has been Synced for two days', () => {
  const fromParameters = { configMapKeyRef: { name: 'argocd-cmd-params-cm', key: 'controller.diff.server.side' } };
  const diffsOnServer = { name: 'ARGOCD_APPLICATION_CONTROLLER_SERVER_SIDE_DIFF', valueFrom: fromParameters };

  it.each([
    ['the usual settings', {}, {}, false],
    ['a cache of a day and a half', {}, { args: ['--repo-cache-expiration', '36h', '--key', 'hunter2'] }, false],
    ['a cache of a week', {}, { command: ['sh', '-c', 'serve --key hunter2 --repo-cache-expiration=168h'] }, true],
    ['a variable for that', {}, { env: [{ name: 'ARGOCD_REPO_CACHE_EXPIRATION', value: '168h' }] }, true],
    ['a diff on the server', { env: [diffsOnServer, { name: 'KEY', value: 'hunter2' }] }, {}, true],
  ])('is doubted alike by an audit and a rehearsal, with %s', async (_title, controller, repoServer, doubted) => {
    const workload = (name, container) =>
      manifest('apps/v1', 'Deployment', `argocd/${name}`, {
        spec: { template: { spec: { containers: [container] } } },
      });
    const site = estate((argo) => {
      plainApp(argo, 'chart', { helm: true, spec: SELF_HEAL });
      byHand(argo, workload('argocd-application-controller', controller));
      byHand(argo, workload('argocd-repo-server', repoServer));
      byHand(argo, configMap('argocd/argocd-cmd-params-cm', { 'controller.diff.server.side': 'true', key: 'hunter2' }));
      const status = { reconciledAt: new Date(Date.now() + 48 * 3_600_000).toISOString() };
      byHand(argo, manifest('argoproj.io/v1alpha1', 'Application', 'argocd/chart', { status }));
    });
    const snapshot = await site.snapshot();

    const results = [await site.perform('audit'), await rehearseOn(snapshot)];

    expect(results.map((result) => codesOf(result).includes('may-render-at-random'))).toEqual([doubted, doubted]);
    expect(JSON.stringify(snapshot)).not.toContain('hunter2');
  });
});

describe('a snapshot file', () => {
  let snapshot, text;
  beforeAll(async () => {
    snapshot = await everyRoute().snapshot();
    text = JSON.stringify(snapshot, null, 2);
  });

  it.each([
    ['a byte-order mark', () => `\ufeff${text}`],
    ['CRLF', () => text.replaceAll('\n', '\r\n')],
    ['UTF-16 from PowerShell', () => Buffer.from(`\ufeff${text}\r\n`, 'utf16le')],
    ['big-endian UTF-16', () => Buffer.from(`\ufeff${text}`, 'utf16le').swap16()],
  ])('reads the same with %s', (_title, content) => {
    expect(readSnapshot(saved(content()))).toEqual(snapshot);
  });

  it('is named as no text in UTF-16 with no mark', () => {
    expect(() => readSnapshot(saved(Buffer.from(text, 'utf16le')))).toThrow(/is not text in UTF-8/);
  });

  it('may have its time in a local zone, as ConvertTo-Json writes it', () => {
    const takenAt = '2026-03-01T09:30:00+05:30';
    expect(readSnapshot(saved(JSON.stringify({ ...snapshot, takenAt })))).toEqual({ ...snapshot, takenAt });
  });

  it.each([
    ['cut off', () => text.slice(0, 2000), /cut off/],
    ['empty', () => '', /empty/],
    ['YAML', () => 'kind: List', /not an argocd-retrack snapshot/],
    ["kubectl's JSON", () => '{"kind": "List", "items": []}', /not an argocd-retrack snapshot/],
    ['newer', () => JSON.stringify({ ...snapshot, version: 2 }), /version 2, which is newer/],
    [
      'short of a field',
      () => JSON.stringify({ ...snapshot, clusters: [{ name: 'a' }] }),
      /damaged at clusters\.0\.server/,
    ],
    ['nested without end', () => `{"a":${'['.repeat(1_000_000)}`, /nested deeper than the limit/],
    [
      'nested 20,000 deep inside a last-applied annotation',
      () => {
        const copy = structuredClone(snapshot);
        const applied = `{"metadata":{},"spec":${'['.repeat(20_000)}${']'.repeat(20_000)}}`;
        copy.clusters[0].objects[0].metadata.annotations = {
          'kubectl.kubernetes.io/last-applied-configuration': applied,
        };
        return JSON.stringify(copy);
      },
      /last-applied annotation is nested deeper than the limit of 200/,
    ],
  ])('is refused when it is %s', (_title, content, cause) => {
    expect(() => readSnapshot(saved(content()))).toThrow(cause);
  });

  it('is refused at the first of many bad entries, so that their errors cannot fill the memory', () => {
    const clusters = [{ ...snapshot.clusters[0], objects: Array(10_000).fill(0) }];
    const read = () => readSnapshot(saved(JSON.stringify({ ...snapshot, clusters })));
    expect(read).toThrow(/damaged at clusters\.0\.objects\.0:/);
    expect(read).toThrow(expect.objectContaining({ cause: expect.objectContaining({ issues: [expect.anything()] }) }));
  });

  it('is refused unread when it is too large, a folder or not there', () => {
    truncateSync(saved(''), 600 * 2 ** 20);
    expect(() => readSnapshot(join(folder, 'copy.json'))).toThrow(/larger than the limit/);
    expect(() => readSnapshot(folder)).toThrow(/Cannot read/);
    expect(() => readSnapshot(join(folder, 'absent.json'))).toThrow(/no snapshot at/);
  });
});
