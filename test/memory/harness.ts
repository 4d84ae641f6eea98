import { Session } from '../../src/installation/session.ts';
import { NO_PROGRESS } from '../../src/installation/ui.ts';
import { execute } from '../../src/machine/execute.ts';
import { conclude } from '../../src/machine/result/conclude.ts';
import { mergeCommit, mergingAtHandover } from '../../src/rehearsal/assumed-commit.ts';
import { capture } from '../../src/rehearsal/capture.ts';
import { memoryPorts } from '../../src/rehearsal/memory.ts';
import { rehearse } from '../../src/rehearsal/rehearse.ts';
import { World } from '../../src/rehearsal/world.ts';
import { memoryStore } from '../../src/state/store.ts';

export const DEFAULTS = { concurrency: 4, timeoutMs: 60_000 };

/** An operator who says yes, unless `answer` says otherwise. */
export const quietUi = (answer = undefined) => ({
  canAsk: false,
  tell() {},
  step: async (_name, work) => void (await work(NO_PROGRESS)),
  ask: async (question) => answer?.(question) ?? question.assumed ?? question.cautious,
  detail() {},
});

const WRITES = ['patch', 'create', 'remove', 'patchResource'];

/** The same ports, with every call going through `intercept({ name, args, writes }, proceed)`. */
function intercepted(ports, intercept) {
  const wrap = (port) =>
    Object.fromEntries(
      Object.entries(port).map(([name, method]) => {
        const call = (...args) =>
          intercept({ name, args, writes: WRITES.includes(name) && !args[2]?.dryRun }, () => method(...args));
        return [name, typeof method === 'function' ? async (...args) => call(...args) : method];
      }),
    );
  return {
    ...ports,
    ...wrap({ kubeconfig: ports.kubeconfig }),
    kube: (context) => wrap(ports.kube(context)),
    dryRun: (context) => wrap(ports.dryRun(context)),
    argo: (...where) => wrap(ports.argo(...where)),
  };
}

/**
 * An installation in memory that outlives its runs, as a cluster does, with one operator's state folder. With the option
 * `merges`, the owner of argocd-cm merges each commit that a run waits for. `ui` overrules parts of the terminal.
 */
export function inMemory(world) {
  const ports = memoryPorts(world);
  const store = memoryStore();
  const told = [];
  const begin = (intent, { intercept, answer, signal, store: own = store, merges, ui: more, ...options } = {}) => {
    const merging = mergingAtHandover(ports.controller, own);
    const shown = { ...quietUi(answer), tell: (lines) => told.push(lines.join('\n')), ...more };
    const ui = { ...shown, step: (name, work) => (merges && merging.enter(name), shown.step(name, work)) };
    const reached = intercept ? intercepted(ports, (call, proceed) => intercept({ ...call, run }, proceed)) : ports;
    const run = new Session(
      { intent, ...DEFAULTS, ...options },
      {
        ui,
        signal: signal ?? new AbortController().signal,
        openStore: () => own,
        ports: merges ? { ...reached, clock: merging.clock(ports.clock) } : reached,
      },
    );
    return run;
  };
  const find = (id) => {
    const [kind, namespace, name] = id.split('/');
    return world
      .all(world.hub)
      .find(
        ({ metadata, ...object }) =>
          object.kind === kind && (metadata.namespace ?? '') === namespace && metadata.name === name,
      );
  };
  return {
    world,
    store,
    ports,
    begin,
    argo: ports.controller,
    get: find,
    /** All that the runs have told the operator to act on, such as each "Merge now". */
    told,
    /** The owner commits these keys of argocd-cm, and they are deployed. A key that is null is removed. */
    merge: (data) => mergeCommit(ports.controller, data),
    /** The apps that have synced by themselves since the last call, once for each operation. */
    selfSynced: () => ports.controller.autoSyncs.splice(0).map(({ app }) => app.replace('argocd/', '')),
    method: () => world.settings.method,
    windows: (project = 'default') => find(`AppProject/argocd/${project}`).spec.syncWindows ?? [],
    /** Every object by cluster, as the judge takes them. */
    state: () =>
      Object.fromEntries(
        world.state.clusters.map(({ name }) => [name, world.all(name).filter(({ kind }) => kind !== 'Lease')]),
      ),
    clone: () => inMemory(new World(structuredClone(world.toState()))),
    snapshot: async (options = {}) => JSON.parse(JSON.stringify((await capture(begin('snapshot', options))).snapshot)),
    async perform(intent, options = {}) {
      const run = begin(intent, options);
      const mode = ['audit', 'verify'].includes(intent) ? intent : 'migrate';
      return conclude(intent, await execute(run, { mode, until: options.until }));
    },
  };
}

export function rehearseOn(snapshot, intent = 'run', options = {}) {
  const signal = new AbortController().signal;
  return rehearse({
    command: 'rehearse',
    snapshot,
    options: { intent, ...DEFAULTS, ...options },
    ui: quietUi(),
    signal,
  });
}

export const codesOf = (result) => [...new Set(result.findings.map(({ code }) => code))];
export const appStates = (result) =>
  Object.fromEntries(result.apps.map(({ name, state }) => [name.replace('argocd/', ''), state]));

/** Whether a call is the write of our operation. */
export const startsSync = ({ name, args }) => name === 'patch' && Boolean(args[1].operation);
