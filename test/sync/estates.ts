import { addApp, byHand, commit, manifest } from '../../src/cli/demo/builder.ts';
import { configMap, estate, inWave } from '../memory/estates.ts';
import { startsSync } from '../memory/harness.ts';

const NAMES = ['a', 'b', 'c'];
export const ALL_RED = ['red', 'red', 'red'];

/** One app, `waves`, with a ConfigMap in each of three waves. */
export const threeWaves = (plan = {}) =>
  estate((argo) =>
    addApp(argo, 'waves', {
      manifests: NAMES.map((name, wave) => configMap(`waves/${name}`, undefined, inWave(wave))),
      ...plan,
    }),
  );

export const appOf = (site) => site.get('Application/argocd/waves');
export const colours = (site) => NAMES.map((name) => site.get(`ConfigMap/waves/${name}`).data.colour);
export const patchApp = (site, body) =>
  byHand(site.argo, manifest('argoproj.io/v1alpha1', 'Application', 'argocd/waves', body));
export const commitRed = (site) =>
  commit(site.argo, 'waves', (manifests) => manifests.map((object) => ({ ...object, data: { colour: 'red' } })));

/** A sync as kubectl writes it, which does not clear the record of the last. */
export const syncByPatch = (site, operation = {}) => patchApp(site, { operation: { sync: {}, ...operation } });

/** Syncs the last wave as version 0.1.0 did, and leaves the record as it did. */
export function syncAsReleased(site) {
  const { spec, status } = appOf(site);
  const operation = {
    initiatedBy: { username: 'argocd-retrack' },
    info: [{ name: 'argocd-retrack', value: 'run 20261225T080834-6b6105 wave 2' }],
    sync: {
      revision: status.sync.revision,
      source: spec.source,
      resources: [{ kind: 'ConfigMap', namespace: 'waves', name: 'c' }],
      syncStrategy: { apply: {} },
    },
  };
  patchApp(site, { operation, status: { operationState: null } });
}

/** That app as version 0.1.0 left it, with a finished checkpoint. */
export async function afterRelease(plan = {}) {
  const site = threeWaves(plan);
  await site.perform('run');
  syncAsReleased(site);
  return site;
}

/** A run in which `act(site)` happens just after our request is written, before the controller has seen it. */
export async function runBeside(site, act, { intercept: inner = (_call, proceed) => proceed(), ...options } = {}) {
  let acted = false;
  const intercept = async (call, proceed) => {
    const answer = await inner(call, proceed);
    if (startsSync(call) && !acted) {
      acted = true;
      act(site);
    }
    return answer;
  };
  const result = await site.perform('run', { intercept, ...options });
  if (!acted) throw new Error('The run started no sync.');
  return result;
}
