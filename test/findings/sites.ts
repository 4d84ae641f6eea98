import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { addApp, byHand, commit, LABEL_KEY, manifest } from '../../src/cli/demo/builder.ts';
import { RetrackError } from '../../src/common/errors.ts';
import { World } from '../../src/rehearsal/world.ts';
import { configMap, estate, labelled, plainApp, SELF_HEAL, setMethod } from '../memory/estates.ts';
import { inMemory } from '../memory/harness.ts';

export const ID = 'argocd.argoproj.io/tracking-id';
export const SHARED = 'app.kubernetes.io/instance';
export const METHOD = 'application.resourceTrackingMethod';
export const LONG = 'a'.repeat(64);

export const shop = (more = undefined, settings = undefined, version = undefined) =>
  estate((argo) => (plainApp(argo, 'shop'), more?.(argo)), settings, version);
export const audit = (site, options = undefined) => site.perform('audit', options);
export const run = (site, options = undefined) => site.perform('run', options);
export const add = (object) => (argo) => byHand(argo, object);
export const settingsWith = (metadata) => add(manifest('v1', 'ConfigMap', 'argocd/argocd-cm', {}, metadata));

export const service = manifest('v1', 'Service', 'web/web');
export const monitor = (key, value) =>
  manifest('monitoring.coreos.com/v1', 'ServiceMonitor', 'web/web', {
    spec: { selector: { matchLabels: { [key]: value } } },
  });
export const monitored =
  (key, value = 'web') =>
  (argo) =>
    addApp(argo, 'web', { manifests: [service, monitor(key, value)] });
export const renamedRelease = (argo) => {
  const chart = manifest(
    'v1',
    'Service',
    'web/web',
    { spec: { selector: { [LABEL_KEY]: 'release' } } },
    labelled('release'),
  );
  addApp(argo, 'web', { manifests: [chart, monitor(LABEL_KEY, 'release')] });
};
export const longName = (argo) => plainApp(argo, LONG, { spec: SELF_HEAL });
export const stranger = add(configMap('shop/theirs', undefined, labelled('shop')));
export const leftGit = (argo) => (commit(argo, 'shop', () => [configMap('shop/new')]), setMethod(argo, 'annotation'));

export const movesSettings = ({ writes, args }) => writes && args[0].name === 'argocd-cm';
export const isStamp = ({ name, args }) => name === 'patch' && args[0].name === 'settings';
/** Lets `change(answer, call)` rewrite the answer to each call that `fits`. */
export const rewriting = (fits, change) => ({
  intercept: async (call, proceed) => (fits(call) ? change(await proceed(), call) : proceed()),
});
export const failing = (fits, fault) => ({
  intercept: (call, proceed) => (fits(call) ? Promise.reject(new RetrackError('No.', 'Ask.', fault)) : proceed()),
});
export const listing =
  (kind) =>
  ({ name, args }) =>
    name === 'list' && args[0].kind === kind;

/** From the first call that `fits` until `isOver()`, the controller seems not to get to the refresh of this app. */
export function unanswered(app, fits, isOver = () => false) {
  let [begun, felt] = [false, false];
  const pending = (object) => {
    if (!begun || isOver() || object?.kind !== 'Application' || object.metadata.name !== app) return object;
    felt = true;
    return { ...object, metadata: { ...object.metadata, annotations: { 'argocd.argoproj.io/refresh': 'normal' } } };
  };
  const intercept = async (call, proceed) => {
    begun ||= fits(call);
    const answer = await proceed();
    if (call.name === 'list') return { ...answer, items: answer.items.map(pending) };
    return call.name === 'get' ? pending(answer) : answer;
  };
  return { intercept, felt: () => felt };
}

/** A hub with one app on a second cluster, for which the operator has no context. */
export function withSpoke(manifests, { connected = true, more = undefined, syncPolicy = undefined } = {}) {
  const hub = shop();
  const edge = { name: 'edge', server: 'https://edge.example.com', connected: true, kinds: [], gaps: [], objects: [] };
  const state = hub.world.toState();
  const site = inMemory(new World({ ...state, clusters: [...state.clusters, edge] }));
  addApp(site.argo, 'spoke', { manifests, spec: { syncPolicy, destination: { name: 'edge', namespace: 'spoke' } } });
  more?.(site);
  site.world.state.clusters.at(-1).connected = connected;
  return site;
}

/** An Application for a parent to deploy. */
export const CHILD = manifest('argoproj.io/v1alpha1', 'Application', 'argocd/child', {
  spec: { project: 'default', destination: { name: 'in-cluster', namespace: 'child' } },
  status: { controllerNamespace: 'argocd' },
});

export function script(text) {
  const file = join(mkdtempSync(join(tmpdir(), 'grep-')), 'deploy.sh');
  writeFileSync(file, text);
  return { grep: [file] };
}

export async function after(site, first, then, options = undefined) {
  await site.perform(first);
  await then?.(site.argo);
  return (intent) => site.perform(intent, options);
}

export function withProject(site, spec, managedFields = undefined) {
  const { metadata, ...project } = site.get('AppProject/argocd/default');
  const windows = Object.entries({ ...project.spec, ...spec }).filter(([, value]) => value !== null);
  site.world.put(site.world.hub, {
    ...project,
    spec: Object.fromEntries(windows),
    metadata: { ...metadata, managedFields },
  });
  return site;
}
