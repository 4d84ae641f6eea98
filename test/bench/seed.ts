import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { LABEL_KEY } from '../lab/installation.ts';

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';
export const METADATA = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1';

/** A manifest as Argo CD leaves it under label tracking. Writing that directly saves minutes of syncing. */
export function asApplied(manifest, app) {
  const metadata = { ...manifest.metadata, labels: { ...manifest.metadata.labels, [LABEL_KEY]: app }, annotations: {} };
  const applied = JSON.stringify({ ...manifest, metadata });
  return { ...manifest, metadata: { ...metadata, annotations: { [LAST_APPLIED]: applied } } };
}

export async function createAsArgo(api, object) {
  const path = await api.pathOf(`${object.kind}/${object.metadata.namespace}`);
  return api.send('POST', `${path}?fieldManager=argocd-controller`, object);
}

export async function timed(work) {
  const start = performance.now();
  const value = await work();
  return { seconds: (performance.now() - start) / 1000, value };
}

/** Runs the CLI, and resolves with its result, its time and its own peak memory. */
export async function measured(lab, args, executable = undefined) {
  const peakFile = join(lab.dir, 'peak');
  const reportPeak = `import{writeFileSync as w}from'node:fs';process.on('exit',()=>w('${peakFile}',''+process.resourceUsage().maxRSS))`;
  const env = { NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(reportPeak)}` };
  const start = performance.now();
  const result = await lab.cli(args, { env, executable });
  // The time that the lab takes to parse the output is not the CLI's.
  return { result, seconds: (result.endedAt - start) / 1000, megabytes: Number(readFileSync(peakFile, 'utf8')) / 1024 };
}

export const range = (length, from = 0) => Array.from({ length }, (_, index) => from + index);

export const median = (values) => values.toSorted((one, other) => one - other)[Math.floor(values.length / 2)];

export function row(what, figure, target = undefined, value = undefined) {
  const verdict = target === undefined ? '' : `  (target ${target}: ${value <= target ? 'met' : 'MISSED'})`;
  console.log(`${what.padEnd(58)} ${figure}${verdict}`);
}

export const ratio = (what, value, target) => row(what, value.toFixed(2), target, value);
