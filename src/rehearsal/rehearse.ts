import { finding } from '../../steps/catalogue.ts';
import type { Run } from '../../steps/step.ts';
import { renderDoubts } from '../../steps/sync-scan.ts';
import { sealed } from '../approval/plan-file.ts';
import type { Ports } from '../cluster/ports.ts';
import { RetrackError } from '../common/errors.ts';
import { keepHeapSmall } from '../common/process.ts';
import type { StepName } from '../common/runbook.ts';
import type { Finding } from '../findings/finding.ts';
import { Session, type Surroundings } from '../installation/session.ts';
import { UNSEEN, type Ui } from '../installation/ui.ts';
import { execute } from '../machine/execute.ts';
import { conclude, handoverOf } from '../machine/result/conclude.ts';
import { printBare, type Print, type RunOptions } from '../state/options/run-options.ts';
import type { Result } from '../state/output.ts';
import { memoryStore, type Store } from '../state/store.ts';
import { SHARED_KEY } from '../tracking/id.ts';
import { mergingAtHandover } from './assumed-commit.ts';
import { worldOf } from './from-snapshot.ts';
import { memoryPorts, stopwatch } from './memory.ts';
import type { Snapshot } from './snapshot.ts';
import type { World } from './world.ts';

/** With one of these on the copy, an app needs no further warning. */
const SETTLED = ['may-render-at-random', 'probe-failed'];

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
  if (rehearsal.options.probe && !snapshot.probed) {
    throw new RetrackError('A snapshot cannot be probed.', 'Leave out --snapshot, or --probe.');
  }
  keepHeapSmall('copy');
  // Nothing holds on to the snapshot while the steps run.
  return rehearseIn(worldOf(snapshot), rehearsal, snapshot.probed);
}

async function rehearseIn(world: World, rehearsal: Omit<Rehearsal, 'snapshot'>, probed?: Finding[]): Promise<Result> {
  const { command, options, until, ui, signal, live, print = printBare } = rehearsal;
  const asItStands = world.settings;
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
  const merging = mergingAtHandover(copy.controller, store);
  const unasked: Ui = {
    ...UNSEEN,
    step: (name, work) => {
      merging.enter(name);
      return ui.step(name, async (progress) => (name === 'handover' ? assuming(await work(progress)) : work(progress)));
    },
  };
  const aim = {
    context: world.state.context,
    namespace: world.state.namespace,
    clusterContexts: {},
    stepwise: false,
    rehearsing: true,
  };
  const { present, doubts = [] } = await presentOf({ ...options, ...aim }, { ports: copy, signal });
  const session = new Session(
    { ...options, ...aim },
    { ports: { ...ports, clock: merging.clock(ports.clock) }, ui: unasked, signal, openStore: () => store },
  );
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
  const { run, migration, steps } = execution;
  if (run && steps.some(({ name }) => name === 'probe')) {
    // The model renders nothing, so its probes settle no doubt.
    const onCopy = run.record.under('renders');
    const isOpen = ({ app }: Finding): boolean =>
      !onCopy.some((found) => found.app === app && SETTLED.includes(found.code));
    run.record.report({ renders: probed ?? [...onCopy, ...doubts.filter(isOpen)] });
  }
  const result = conclude(command, execution, aimed);
  return sealed({
    ...result,
    rehearsal: true,
    present,
    handover: run && handoverOf(run, asItStands),
    // What took time on the copy says nothing of the real run.
    steps: result.steps.map((step) => ({
      ...(step.name === 'handover' && step.status === 'done' ? assuming(step) : step),
      seconds: 0,
    })),
    findings: [...result.findings, ...(migration?.inventory.apps.length ? limits(migration, live !== undefined) : [])],
    writes,
  });
}

const assuming = <Ended extends { summary?: string }>(ended: Ended): Ended => ({
  ...ended,
  summary: `with the commit assumed, ${ended.summary}`,
});

/** A string that was joined from many parts takes several times the memory of a copy of it. */
const flat = (text: string): string => Buffer.from(text).toString();

/** The method, the states of the objects and the doubts about renders, before any write. The run that follows reports whatever goes wrong here. */
async function presentOf(
  options: RunOptions,
  surroundings: Pick<Surroundings, 'ports' | 'signal'>,
): Promise<{ present?: Result['present']; doubts?: Finding[] }> {
  const session = new Session(options, { ...surroundings, ui: UNSEEN, openStore: memoryStore });
  const { migration } = await execute(session, { mode: 'migrate', until: 'inventory' });
  if (!migration) return {};
  const objects: Record<string, number> = {};
  for (const { state } of migration.inventory.items) objects[state] = (objects[state] ?? 0) + 1;
  return {
    present: { method: migration.installation.settings.method, objects },
    doubts: await renderDoubts(migration),
  };
}

function limits({ installation, record }: Run, isLive: boolean): Finding[] {
  const { origin, goal } = record.checkpoint;
  const flips = origin.method !== goal.method;
  const consequence =
    installation.settings.labelKey === SHARED_KEY ? 'it is inferred from the labels around it' : 'it is taken not to';
  const texts = [
    flips && origin.method !== 'annotation' && `Whether Git declares the tracking label; ${consequence}.`,
    !isLive && 'Whether you hold the permissions, and what admission webhooks will say. A live rehearsal tries both.',
    'Whether a sync will fail, and what people and commits will do meanwhile.',
  ];
  return texts.flatMap((text) => (text ? finding('rehearsal-limit', text) : []));
}
