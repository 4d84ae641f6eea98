import { mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execaNode } from 'execa';
import { addApp, byHand, manifest } from '../../src/cli/demo/builder.ts';
import { configMap, estate, secret, SELF_HEAL, withChildren } from '../memory/estates.ts';
import { range, ratio, row } from './seed.ts';

const APPS = Number(process.env.BENCH_SCALE_APPS ?? 5000);
const REPORTS = 5000;
const CLI = join(import.meta.dirname, '../../bin/argocd-retrack.js');

function manifestsOf(app) {
  const labels = { app };
  const containers = [{ name: 'main', image: 'registry.example.com/web:1' }];
  const spec = {
    replicas: 0,
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { containers } },
  };
  return [
    manifest('apps/v1', 'StatefulSet', `${app}/web`, { spec }, { labels }),
    manifest('v1', 'Service', `${app}/web`, { spec: { selector: labels } }, { labels }),
    ...range(2).map((number) => manifest('v1', 'ServiceAccount', `${app}/web-${number}`, {}, { labels })),
    ...range(2).map((number) => secret(`${app}/web-${number}`)),
    ...range(14).map((number) => configMap(`${app}/web-${number}`, undefined, { labels })),
  ];
}

const ESTATES = {
  objects: (count) => (argo) =>
    addApp(argo, 'big', { manifests: range(count).map((number) => configMap(`big/c${number}`)), spec: SELF_HEAL }),
  children: withChildren,
  apps: (count) => (argo) => {
    for (const number of range(count)) {
      addApp(argo, `app-${number}`, { manifests: manifestsOf(`app-${number}`), spec: number % 2 ? SELF_HEAL : {} });
    }
  },
  /** An image scanner's reports of 45 kB each, which belong to a workload of the one app. */
  reports: (count) => (argo) => {
    addApp(argo, 'shop', { manifests: manifestsOf('shop') });
    const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'StatefulSet', name: 'web' }];
    const vulnerabilities = range(250).map((number) => ({
      ...{ vulnerabilityID: `CVE-2024-${number}`, resource: 'openssl', severity: 'HIGH', score: 7.5 },
      ...{ installedVersion: '3.0.1', fixedVersion: '3.0.2', title: 'A buffer is read past its end' },
    }));
    for (const number of range(count)) {
      const body = { report: { vulnerabilities } };
      const path = `shop/web-${number}`;
      byHand(argo, manifest('aquasecurity.github.io/v1alpha1', 'VulnerabilityReport', path, body, { ownerReferences }));
    }
  },
};

/** The CPU time and the memory of `rehearse --snapshot`, on generated installations. It needs no cluster. */
export async function rehearse() {
  const folder = mkdtempSync(join(tmpdir(), 'bench-rehearse-'));
  try {
    const start = await measure(folder, 'objects', 1);
    for (const [shape, count] of [
      ['objects', 1000],
      ['children', 300],
    ] as const) {
      const [few, many] = [await measure(folder, shape, count), await measure(folder, shape, count * 10)];
      ratio(`ten times the ${shape}, CPU`, many.seconds / few.seconds, 12);
      ratio('  less the start of the process', (many.seconds - start.seconds) / (few.seconds - start.seconds), 12);
    }
    const { megabytes } = await measure(folder, 'apps', APPS);
    row(`${APPS} apps of 20 objects, peak memory in MB`, megabytes.toFixed(0), 1024, megabytes);
    await measure(folder, 'reports', REPORTS);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

async function measure(folder, shape, count) {
  const [file, output, usageFile] = ['snapshot', 'result', 'usage'].map((name) => join(folder, `${name}.json`));
  writeFileSync(file, JSON.stringify(await estate(ESTATES[shape](count)).snapshot()));
  const report = `import{writeFileSync as w}from'node:fs';process.on('exit',()=>w(${JSON.stringify(usageFile)},JSON.stringify(process.resourceUsage())))`;
  const nodeOptions = [`--import=data:text/javascript,${encodeURIComponent(report)}`];
  await execaNode(CLI, ['rehearse', '--snapshot', file, '-o', 'json'], {
    nodeOptions,
    stdout: { file: output },
    ipc: false,
  });
  const { objects } = JSON.parse(readFileSync(output, 'utf8'));
  if (objects.length === 0 || objects.some(({ state }) => state !== 'migrated')) {
    throw new Error(`The rehearsal on ${count} ${shape} did not migrate every object.`);
  }
  const { userCPUTime, systemCPUTime, maxRSS } = JSON.parse(readFileSync(usageFile, 'utf8'));
  const [seconds, megabytes] = [(userCPUTime + systemCPUTime) / 1e6, maxRSS / 1024];
  const size = (statSync(file).size / 2 ** 20).toFixed(1);
  row(`rehearse, ${count} ${shape}`, `${seconds.toFixed(1)} s of CPU, ${megabytes.toFixed(0)} MB; snapshot ${size} MB`);
  return { seconds, megabytes };
}
