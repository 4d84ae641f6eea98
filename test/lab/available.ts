import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';

export const which = (program) =>
  (process.env.PATH ?? '')
    .split(delimiter)
    .map((folder) => join(folder, program))
    .find((path) => existsSync(path));

const missingPrograms = (...programs) => programs.filter((program) => !which(program));
const missingPaths = (...variables) => variables.filter((name) => !existsSync(process.env[name] ?? ''));

/** The version of an Argo CD binary, such as `3.5.1`. */
export function versionOf(binary) {
  const nowhere = join(import.meta.dirname, 'no-such-folder');
  const env = { ARGOCD_BINARY_NAME: 'argocd', HOME: nowhere, KUBECONFIG: join(nowhere, 'kubeconfig') };
  const args = ['version', '--client', '--short'];
  return /\d+\.\d+\.\d+/.exec(execFileSync(binary, args, { env, encoding: 'utf8' }))[0];
}

const argoCd = [
  ...missingPrograms('etcd', 'kube-apiserver', 'kube-controller-manager', 'kubectl', 'git'),
  ...missingPrograms('redis-server', 'redis-cli', 'helm', 'kustomize'),
  ...missingPaths('ARGOCD_BIN'),
];

export const hasArgoCd = argoCd.length === 0;
export const argoVersion = hasArgoCd ? versionOf(process.env.ARGOCD_BIN) : undefined;
export const isArgoCd2 = argoVersion?.startsWith('2.') ?? false;
/** In core mode, the CLI of Argo CD 2.12 cannot read the compressed cache that its own controller writes. */
export const coreReadsNothing = argoVersion?.startsWith('2.12.');
const isFrom36 = (version) => !/^(2\.|3\.[0-5]\.)/.test(version ?? '2.');
/** From 3.6, an app with `ServerSideApply=true` has a server-side diff unless it refuses one. */
export const applyBringsDiff = isFrom36;
/** From 3.6, a sync with `RespectIgnoreDifferences` fails on a kind with no schema if any of its metadata is ignored. */
export const needsSchemas = isFrom36(argoVersion);
/** Up to 3.5.1, the controller merges each record of a sync into the last, and so loses nulls. 3.5.13 and 3.6.7 do not. */
export const mergesRecords = /^(2\.|3\.[0-4]\.|3\.5\.[01]$)/.test(argoVersion ?? '');
/** Argo CD has installation ids from 2.12.7. */
export const lacksIds = (version) => /^2\.12\.[0-6]$/.test(version ?? '');
/** From 3.6, an Argo CD that has no installation id of its own takes no notice of ours. */
export const heedsOurId = (version) => !lacksIds(version) && !isFrom36(version);

/** For each kind of suite, what this machine lacks. */
export const missing = {
  argoCd,
  externalSecrets: [...argoCd, ...missingPaths('EXTERNAL_SECRETS_BIN', 'EXTERNAL_SECRETS_CRDS')],
  prometheusOperator: [...argoCd, ...missingPaths('PROMETHEUS_OPERATOR_BIN', 'PROMETHEUS_OPERATOR_CRDS')],
  sealedSecrets: [...argoCd, ...missingPaths('SEALED_SECRETS_BIN', 'SEALED_SECRETS_CRDS')],
  keda: [...argoCd, ...missingPaths('KEDA_BIN', 'KEDA_CRDS')],
  publicCharts: [...argoCd, ...missingPaths('PUBLIC_CHARTS', 'RETRACK_OLD_BIN')],
  image: [
    ...argoCd,
    ...missingPrograms('buildah'),
    ...['NODE_IMAGE', 'KUBECTL_IMAGE', 'ARGOCD_IMAGE'].filter((name) => !process.env[name]),
    ...(process.getuid?.() === 0 ? [] : ['root']),
  ],
  applicationCrd: missingPaths('ARGOCD_CRDS'),
  upgrade: [...argoCd, ...missingPaths('ARGOCD_OLD_BIN'), ...(isArgoCd2 ? ['an ARGOCD_BIN of version 3'] : [])],
};
