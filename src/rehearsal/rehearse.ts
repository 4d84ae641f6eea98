import type { Ports } from '../cluster/ports.ts';
import { keepHeapSmall } from '../common/process.ts';
import type { Finding } from '../common/result.ts';
import type { StepName } from '../common/runbook.ts';
import { listSome, pluralise } from '../common/text.ts';
import { CATALOGUE, finding } from '../findings/catalogue.ts';
import { execute, type Execution } from '../machine/execute.ts';
import type { RunOptions } from '../options/run-options.ts';
import { printBare, type Print } from '../options/suggestion.ts';
import { sealed } from '../plan/file.ts';
import { conclude } from '../report/conclude.ts';
import { Session, type Surroundings } from '../session/session.ts';
import { NO_PROGRESS, type Ui } from '../session/ui.ts';
import type { Result } from '../state/output.ts';
import { memoryStore, type Store } from '../state/store.ts';
import { SHARED_KEY } from '../tracking/id.ts';
import { assumeCommit } from './assumed-commit.ts';
import { worldOf } from './from-snapshot.ts';
import { memoryPorts, stopwatch } from './memory.ts';
import type { Snapshot } from './snapshot.ts';
import type { World } from './world.ts';

export interface Rehearsal {
  command: string;
  snapshot: Snapshot;
  options: RunOptions;
  until?: StepName;
  ui: Ui;
  signal: AbortSignal;
  /** The real cluster, read-only, for the permission checks and the gate's dry runs. */
  live?: Ports;
  print?: Print;
}

/** Runs the machine on a copy. Besides the copy, only `rehearsing` sets it apart from a run. */
export function rehearse({ snapshot, ...rehearsal }: Rehearsal): Promise<Result> {
  keepHeapSmall('copy');
  // Nothing holds on to the snapshot while the steps run.
  return rehearseIn(worldOf(snapshot), rehearsal);
}

async function rehearseIn(world: World, rehearsal: Omit<Rehearsal, 'snapshot'>): Promise<Result> {
  const { command, options, until, ui, signal, live, print = printBare } = rehearsal;
  const copy = memoryPorts(world, live && { elapsed: stopwatch() });
  const ports: Ports = live
    ? {
        ...copy,
        dryRun: (context) => live.dryRun(context),
        argo: (context, namespace) => ({
          ...copy.argo(context, namespace),
          can: (...query) => live.argo(context, namespace).can(...query),
        }),
      }
    : copy;
  const writes: NonNullable<Result['writes']> = [];
  const store: Store = {
    ...memoryStore(),
    append(_run, { step, command: line, sort, of, project, failed }) {
      if (line !== undefined) writes.push({ step, command: flat(line), sort, of, project });
      // An attempt that meets a conflict changes nothing, and the write is listed when it is repeated.
      const refused = failed && !failed.mayBeMade ? writes.findLastIndex((one) => one.command === failed.command) : -1;
      if (refused >= 0) writes.splice(refused, 1);
    },
  };
  let committed: string | undefined;
  const unasked: Ui = {
    // Where the run would stop for a commit, the commit is made, and the step is repeated as `resume` would repeat it.
    step: (name, work) =>
      ui.step(name, async (progress) => {
        const ended = await work(progress);
        if (ended.halted !== 'waiting') return ended;
        committed = assumeCommit(world);
        return committed === undefined ? ended : assuming(await work(progress));
      }),
    ask: async ({ assumed, cautious }) => assumed ?? cautious,
    detail() {},
  };
  const aim = {
    context: world.state.context,
    namespace: world.state.namespace,
    clusterContexts: {},
    stepwise: false,
    rehearsing: true,
  };
  const present = await presentOf({ ...options, ...aim }, { ports: copy, ui: unasked, signal });
  const session = new Session({ ...options, ...aim }, { ports, ui: unasked, signal, openStore: () => store });
  // The run that follows a rehearsal on a file must reach the installation in that file, whatever is current here.
  const where = {
    context: options.context ?? world.state.context,
    namespace: options.namespace ?? world.state.namespace,
  };
  const aimed: Print = (next) => {
    const isReal = next.command !== 'rehearse' && !next.flags?.dryRun;
    const flags = { ...next.flags, clusterContexts: options.clusterContexts, ...(isReal && !live && where) };
    return print({ ...next, flags });
  };
  const execution = await execute(session, { mode: 'migrate', until });
  const result = conclude(command, execution, aimed);
  const findings = result.findings.map(onCopyOnly);
  if (committed !== undefined) {
    const message = `The run will stop at the handover until ${committed} has the new setting in Git. All that follows assumes that commit.`;
    const firstInfo = findings.findIndex(({ severity }) => severity === 'info');
    findings.splice(
      firstInfo < 0 ? findings.length : firstInfo,
      0,
      finding('commit-assumed', message, { app: committed }),
    );
  }
  return sealed({
    ...result,
    rehearsal: true,
    present,
    // What took time on the copy says nothing of the real run.
    steps: result.steps.map((step) => ({
      ...(step.name === 'handover' && committed !== undefined ? assuming(step) : step),
      seconds: 0,
    })),
    freeze: result.freeze?.estimate && { estimate: result.freeze.estimate },
    findings: result.apps.length > 0 ? [...findings, ...limits(execution, live !== undefined)] : findings,
    writes,
  });
}

const assuming = <Ended extends { summary?: string }>(ended: Ended): Ended => ({
  ...ended,
  summary: `with the commit assumed, ${ended.summary}`,
});

/** A string that was joined from many parts takes several times the memory of a copy of it. */
const flat = (text: string): string => Buffer.from(text).toString();

/** The method and the states of the objects before any write. The run that follows reports whatever goes wrong here. */
async function presentOf(
  options: RunOptions,
  surroundings: Omit<Surroundings, 'openStore'>,
): Promise<Result['present']> {
  const ui: Ui = { ...surroundings.ui, step: async (_name, work) => void (await work(NO_PROGRESS)) };
  const session = new Session(options, { ...surroundings, ui, openStore: memoryStore });
  const { installation, inventory } = await execute(session, { mode: 'migrate', until: 'inventory' });
  if (!installation || !inventory) return undefined;
  const objects: Record<string, number> = {};
  for (const { state } of inventory.items) objects[state] = (objects[state] ?? 0) + 1;
  return { method: installation.settings.method, objects };
}

/** A hold or a freeze on the copy is nothing for a command to lift, and its flip is no reason to commit. */
function onCopyOnly(found: Finding): Finding {
  if (found.code === 'settings-owned-by-app') return { ...found, fix: CATALOGUE[found.code].fix };
  if (found.code !== 'app-held' && found.code !== 'freeze-left') return found;
  const { commands, ...rest } = found;
  return { ...rest, fix: `Nothing yet. After the run: ${found.fix.replaceAll('`argocd-retrack ', '`')}` };
}

function limits({ installation, record, inventory }: Execution, isLive: boolean): Finding[] {
  if (!installation || !record || !inventory) return [];
  const { origin, goal } = record.checkpoint;
  const flips = origin.method !== goal.method;
  const charts = inventory.apps.filter((app) => app.helmRelease !== undefined).map(({ name }) => name);
  const consequence =
    installation.settings.labelKey === SHARED_KEY ? 'it is inferred from the labels around it' : 'it is taken not to';
  const texts = [
    flips &&
      charts.length > 0 &&
      `Whether a chart renders at random, which would get its app held. Helm renders ${pluralise(charts.length, 'app')}: ${listSome(charts, 20)}.`,
    flips && origin.method !== 'annotation' && `Whether Git declares the tracking label; ${consequence}.`,
    !isLive && 'Whether you hold the permissions, and what admission webhooks will say. A live rehearsal tries both.',
    !isLive &&
      record.estimate &&
      'How far away the clusters are. The estimate of the freeze counts no time for a round trip.',
    'Whether a sync will fail, and what people and commits will do meanwhile.',
  ];
  return texts.flatMap((text) => (text ? finding('rehearsal-limit', text) : []));
}
