import { assign, fromPromise, setup } from 'xstate';
import { STEPS } from '../../steps/index.ts';
import type { Ending } from '../../steps/step.ts';
import { Interrupted } from '../common/errors.ts';
import type { StepName } from '../common/runbook.ts';
import { dig } from '../common/values.ts';
import type { StopReason } from '../state/output.ts';
import { Paused, type StepRunner } from './runner.ts';

export type Mode = 'audit' | 'verify' | 'migrate';

/** What the machine carries from step to step. */
export interface Context {
  mode: Mode;
  runner: StepRunner;
  /** The step that is waiting in `handover` for a commit. */
  waiting?: 'restore-labels' | 'flip' | 'verify';
  ending: Ending;
  /** Why a step has stopped the run. */
  reason?: StopReason;
  error?: unknown;
}

const actor = (name: StepName) =>
  fromPromise(({ input }: { input: Context }) => input.runner.perform(name, input.ending));
const actors = Object.fromEntries((Object.keys(STEPS) as StepName[]).map((name) => [name, actor(name)]));

/** An edge for an outcome that the step does not have does not compile. */
type Edge<Name extends StepName> = string | { guard: string | { expected: keyof (typeof STEPS)[Name]['outcomes'] } };

/** The state that runs a step, and where it leads. */
const step = <const Name extends StepName, const Next extends string | readonly Edge<Name>[]>(
  src: Name,
  onDone: Next,
) => ({
  invoke: { src, input: ({ context }: { context: Context }) => context, onDone },
});

/** The guard that a step has ended in this outcome. */
const ended = <const Outcome extends string>(expected: Outcome) => ({
  type: 'outcome' as const,
  expected,
  params: ({ event }: { event: object }) => dig(event, 'output', 'outcome') === expected,
});

/** The edge of a step that needs an operator. */
const STOP = { guard: ended('stop'), target: '#wind-down', actions: 'stop' } as const;

/** The edge of a step that needs a commit from the owner of argocd-cm. */
const handOver = <const Name extends Context['waiting']>(name: Name) =>
  ({ guard: ended('handover'), target: 'handover', actions: { type: 'wait', params: name } }) as const;

/**
 * The runbook, forwards and back. The names of its guards are the labels of the chart in docs/architecture.md.
 *
 * A resume takes the same way as a run, since a step that has nothing left to do is passed over. The only edge into
 * `writing` is from `confirm`, which takes the Lease.
 */
export const runbook = setup({
  types: { context: {} as Context, input: {} as Pick<Context, 'mode' | 'runner'>, output: {} as Context },
  actors,
  guards: {
    outcome: (_, isSo: boolean) => isSo,
    'verify command': ({ context }) => context.mode === 'verify',
    'run or resume': ({ context }) => context.mode === 'migrate',
    'audit --probe': ({ context }) => Boolean(context.runner.session.options.probe),
    rollback: ({ context }) => context.runner.run?.record.direction.command === 'rollback',
    'the label is kept': ({ context }) => Boolean(context.runner.run?.record.checkpoint.labelKept),
    'restore-labels waits': ({ context }) => context.waiting === 'restore-labels',
    'flip waits': ({ context }) => context.waiting === 'flip',
  },
  actions: {
    stop: assign(({ event }) => ({ ending: 'stopped', reason: dig(event, 'output', 'reason') as StopReason })),
    wait: assign((_, waiting: Context['waiting']) => ({ waiting })),
  },
}).createMachine({
  id: 'runbook',
  context: ({ input }) => ({ ...input, ending: 'done' }),
  output: ({ context }) => context,
  initial: 'running',
  states: {
    running: {
      on: {
        'xstate.error.actor.*': {
          description: 'an error, Ctrl-C or a pause, in any step',
          target: 'wind-down',
          actions: assign(({ event }) => endingOf(dig(event, 'error'))),
        },
      },
      initial: 'reading',
      states: {
        reading: {
          description: 'nothing is written but the Lease, after a yes, and the probes of audit --probe',
          initial: 'preflight',
          states: {
            preflight: step('preflight', [{ guard: 'verify command', target: 'verify' }, 'inventory']),
            inventory: step('inventory', [{ guard: 'rollback', target: 'rollback-scan' }, 'selector-audit']),
            'selector-audit': step('selector-audit', 'sync-scan'),
            'sync-scan': step('sync-scan', [
              { guard: 'run or resume', target: 'gate' },
              { guard: 'audit --probe', target: 'probe' },
              '#wind-down',
            ]),
            'rollback-scan': step('rollback-scan', 'gate'),
            gate: step('gate', [{ guard: ended('nothing-to-do'), target: 'verify' }, 'confirm']),
            confirm: step('confirm', [STOP, { guard: ended('keep-label'), target: 'selector-audit' }, '#writing']),
            probe: step('probe', '#wind-down'),
            verify: step('verify', '#wind-down'),
          },
        },
        writing: {
          id: 'writing',
          description: 'the run holds the Lease, and everyone can deploy',
          initial: 'probe',
          states: {
            probe: step('probe', [STOP, { guard: 'rollback', target: 'restore-labels' }, 'stamp']),
            stamp: step('stamp', [STOP, 'flip']),
            'restore-labels': step('restore-labels', [STOP, handOver('restore-labels'), 'flip']),
            flip: step('flip', [
              STOP,
              handOver('flip'),
              { guard: 'rollback', target: 'unstamp' },
              { guard: 'the label is kept', target: 'verify' },
              'review',
            ]),
            handover: step('handover', [
              STOP,
              { guard: 'restore-labels waits', target: 'restore-labels' },
              { guard: 'flip waits', target: 'flip' },
              'verify',
            ]),
            review: step('review', [STOP, { guard: ended('label-needed'), target: 'flip' }, 'sync']),
            sync: step('sync', [STOP, 'verify']),
            unstamp: step('unstamp', 'verify'),
            verify: step('verify', [STOP, handOver('verify'), '#wind-down']),
          },
        },
      },
    },
    'wind-down': {
      id: 'wind-down',
      invoke: {
        ...step('wind-down', 'ended').invoke,
        onError: {
          description: 'an error',
          target: 'ended',
          actions: assign(({ context, event }) => ({ ending: 'failed', error: context.error ?? event.error })),
        },
      },
    },
    ended: { type: 'final' },
  },
});

function endingOf(error: unknown): Pick<Context, 'ending' | 'error'> {
  if (error instanceof Paused) return { ending: 'paused' };
  return { error, ending: error instanceof Interrupted ? 'interrupted' : 'failed' };
}
