import { assign, setup, type OutputFrom } from 'xstate';
import { Interrupted } from '../common/errors.ts';
import type { StepName } from '../common/runbook.ts';
import { dig } from '../common/values.ts';
import type { StopReason } from '../state/output.ts';
import { isFlipped } from '../state/phases.ts';
import { ACTORS, type Context } from './actors.ts';
import { Paused } from './runner.ts';

/** Every actor is given the context, and takes from it what its step declares. */
const input = ({ context }: { context: Context }): Context => context;

/** The guard that a step has ended in this outcome. It does not compile where the step has no such outcome. */
function ended<const Outcome extends string>(expected: Outcome) {
  return {
    type: 'outcome' as const,
    expected,
    params: <Actual extends string>({
      event,
    }: {
      event: { output: { outcome?: Actual } } & Possible<Outcome, Actual>;
    }) => (event.output.outcome as string | undefined) === expected,
  };
}
type Possible<Expected, Actual> = [Expected] extends [Actual] ? unknown : never;

/** The edge of a step that needs an operator. */
const STOP = { guard: ended('stop'), target: '#wind-down', actions: 'stop' } as const;

/** The edge of a step that needs a commit from the owner of argocd-cm. */
const handOver = <const Name extends Context['waiting']>(name: Name) =>
  ({ guard: ended('handover'), target: 'handover', actions: { type: 'wait', params: name } }) as const;

/**
 * The runbook, forwards and back. The names of its guards are the labels of the chart in docs/architecture.md.
 *
 * `audit` and the `verify` in `reading` are branches of their own, from which no edge leads into `writing`. A migration
 * gets there only through `confirm` or `confirm-resume`, which take the Lease.
 */
export const runbook = setup({
  types: { context: {} as Context, input: {} as Pick<Context, 'mode' | 'runner'>, output: {} as Context },
  actors: ACTORS,
  guards: {
    outcome: (_, isSo: boolean) => isSo,
    'audit command': ({ context }) => context.mode === 'audit',
    'verify command': ({ context }) => context.mode === 'verify',
    'asked to probe': ({ context }) => Boolean(context.runner.session.options.probe),
    rollback: ({ context }) => Boolean(context.record?.isRollback),
    'resumed after the flip': ({ context }) => context.record !== undefined && isFlipped(context.record.checkpoint),
    'the label is kept': ({ context }) => Boolean(context.record?.checkpoint.labelKept),
    'restore-labels waits': ({ context }) => context.waiting === 'restore-labels',
    'flip waits': ({ context }) => context.waiting === 'flip',
  },
  actions: {
    stop: assign(({ event }) => ({ ending: 'stopped', reason: dig(event, 'output', 'reason') as StopReason })),
    wait: assign((_, waiting: Context['waiting']) => ({ waiting })),
    'keep what preflight made': assign((_, { installation, record, listed }: Made<'preflight'>) => ({
      installation,
      record,
      listed,
    })),
    'keep the inventory': assign((_, { inventory }: Pick<Context, 'inventory'>) => ({ inventory, listed: undefined })),
  },
}).createMachine({
  id: 'runbook',
  context: ({ input: given }) => ({ ...given, ending: 'done' }),
  output: input,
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
            preflight: {
              invoke: {
                src: 'preflight',
                input,
                onDone: { target: 'command', actions: { type: 'keep what preflight made', params: output } },
              },
            },
            command: {
              always: [
                { guard: 'audit command', target: 'audit' },
                { guard: 'verify command', target: 'verify' },
                { target: 'plan' },
              ],
            },
            audit: {
              initial: 'inventory',
              states: {
                inventory: {
                  invoke: {
                    src: 'inventory',
                    input,
                    onDone: { target: 'selector-audit', actions: { type: 'keep the inventory', params: output } },
                  },
                },
                'selector-audit': { invoke: { src: 'selector-audit', input, onDone: 'sync-scan' } },
                'sync-scan': {
                  invoke: {
                    src: 'sync-scan',
                    input,
                    onDone: [{ guard: 'asked to probe', target: 'probe' }, { target: '#wind-down' }],
                  },
                },
                probe: { invoke: { src: 'probe', input, onDone: '#wind-down' } },
              },
            },
            verify: {
              id: 'verify-only',
              invoke: {
                src: 'verify',
                input,
                onDone: { target: '#wind-down', actions: { type: 'keep the inventory', params: output } },
              },
            },
            plan: {
              initial: 'inventory',
              states: {
                inventory: {
                  invoke: {
                    src: 'inventory',
                    input,
                    onDone: { target: 'resume-point', actions: { type: 'keep the inventory', params: output } },
                  },
                },
                'resume-point': {
                  always: [
                    { guard: 'resumed after the flip', target: 'confirm-resume' },
                    { guard: 'rollback', target: 'rollback-scan' },
                    { target: 'selector-audit' },
                  ],
                },
                'selector-audit': { invoke: { src: 'selector-audit', input, onDone: 'sync-scan' } },
                'sync-scan': { invoke: { src: 'sync-scan', input, onDone: 'gate' } },
                'rollback-scan': { invoke: { src: 'rollback-scan', input, onDone: 'gate' } },
                gate: {
                  invoke: {
                    src: 'gate',
                    input,
                    onDone: [{ guard: ended('nothing-to-do'), target: '#verify-only' }, { target: 'confirm' }],
                  },
                },
                confirm: {
                  invoke: {
                    src: 'confirm',
                    input,
                    onDone: [STOP, { guard: ended('keep-label'), target: 'selector-audit' }, { target: '#writing' }],
                  },
                },
                'confirm-resume': { invoke: { src: 'confirm-resume', input, onDone: [STOP, { target: '#flip' }] } },
              },
            },
          },
        },
        writing: {
          id: 'writing',
          description: 'the run holds the Lease, and everyone can deploy',
          initial: 'probe',
          states: {
            probe: {
              invoke: {
                src: 'probe',
                input,
                onDone: [STOP, { guard: 'rollback', target: 'restore-labels' }, { target: 'stamp' }],
              },
            },
            stamp: { invoke: { src: 'stamp', input, onDone: [STOP, { target: 'flip' }] } },
            'restore-labels': {
              invoke: { src: 'restore-labels', input, onDone: [STOP, handOver('restore-labels'), { target: 'flip' }] },
            },
            flip: {
              id: 'flip',
              invoke: {
                src: 'flip',
                input,
                onDone: [
                  STOP,
                  handOver('flip'),
                  { guard: 'rollback', target: 'unstamp' },
                  { guard: 'the label is kept', target: 'verify' },
                  { target: 'review' },
                ],
              },
            },
            handover: {
              invoke: {
                src: 'handover',
                input,
                onDone: [
                  STOP,
                  { guard: 'restore-labels waits', target: 'restore-labels' },
                  { guard: 'flip waits', target: 'flip' },
                  { target: 'verify' },
                ],
              },
            },
            review: {
              invoke: {
                src: 'review',
                input,
                onDone: [STOP, { guard: ended('label-needed'), target: 'flip' }, { target: 'sync' }],
              },
            },
            sync: { invoke: { src: 'sync', input, onDone: [STOP, { target: 'verify' }] } },
            unstamp: { invoke: { src: 'unstamp', input, onDone: 'verify' } },
            verify: { invoke: { src: 'verify', input, onDone: [STOP, handOver('verify'), { target: '#wind-down' }] } },
          },
        },
      },
    },
    'wind-down': {
      id: 'wind-down',
      invoke: {
        src: 'wind-down',
        input,
        onDone: 'ended',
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

type Made<Name extends StepName> = OutputFrom<(typeof ACTORS)[Name]>;

function output<T>({ event }: { event: { output: T } }): T {
  return event.output;
}

function endingOf(error: unknown): Pick<Context, 'ending' | 'error'> {
  if (error instanceof Paused) return { ending: 'paused' };
  return { error, ending: error instanceof Interrupted ? 'interrupted' : 'failed' };
}
