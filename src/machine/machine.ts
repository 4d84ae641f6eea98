import { assign, setup, type OutputFrom } from 'xstate';
import { Interrupted } from '../common/errors.ts';
import type { StepName } from '../common/runbook.ts';
import { dig } from '../common/values.ts';
import type { StopReason } from '../state/output.ts';
import type { ResumePoint } from '../state/phases.ts';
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
    rollback: ({ context }) => context.rollback,
    'the flip was undone': ({ context }) => context.undone,
    'resumed between flip and thaw': ({ context }) => context.resumeAt === 'freeze',
    'a migration resumed after its thaw': ({ context }) => ['selector-audit', 'thaw'].includes(context.resumeAt),
    'resumed with apps to compare': ({ context }) => context.resumeAt === 'thaw',
    'no freeze is needed': ({ context }) => context.needs !== 'freeze',
    'every object has its mark': ({ context }) => context.needs === 'lease',
    'resumed when finished, or a rollback resumed after its thaw': ({ context }) =>
      context.resumeAt === 'handover' || (context.resumeAt === 'thaw' && context.rollback),
  },
  actions: {
    stop: assign(({ context, event }) => ({
      ending: 'stopped',
      reason: context.undone ? 'undone' : (dig(event, 'output', 'reason') as StopReason),
    })),
    'keep what preflight made': assign((_, { installation, record, listed }: Made<'preflight'>) => ({
      installation,
      record,
      listed,
      rollback: record.isRollback,
    })),
    'keep the inventory': assign(({ context }, made: Pick<Context, 'inventory'> & { resumeAt?: ResumePoint }) => ({
      inventory: made.inventory,
      resumeAt: made.resumeAt ?? context.resumeAt,
      listed: undefined,
    })),
  },
}).createMachine({
  id: 'runbook',
  context: ({ input: given }) => ({
    ...given,
    resumeAt: 'gate',
    rollback: false,
    undone: false,
    needs: 'freeze',
    ending: 'done',
  }),
  output: input,
  initial: 'running',
  states: {
    running: {
      on: {
        'xstate.error.actor.*': {
          description:
            'an error, Ctrl-C or a pause, in any step, which between the flip and the thaw leaves the freeze',
          target: 'wind-down',
          actions: assign(({ event }) => endingOf(dig(event, 'error'))),
        },
      },
      initial: 'reading',
      states: {
        reading: {
          description: 'nothing is written but the Lease, after a yes',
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
                'sync-scan': { invoke: { src: 'sync-scan', input, onDone: '#wind-down' } },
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
                    { guard: 'resumed between flip and thaw', target: 'confirm-resume' },
                    { guard: 'resumed when finished, or a rollback resumed after its thaw', target: 'confirm-resume' },
                    { guard: 'rollback', target: 'rollback-scan' },
                    { target: 'selector-audit' },
                  ],
                },
                'selector-audit': {
                  invoke: {
                    src: 'selector-audit',
                    input,
                    onDone: [
                      { guard: 'a migration resumed after its thaw', target: 'confirm-resume' },
                      { target: 'sync-scan' },
                    ],
                  },
                },
                'sync-scan': { invoke: { src: 'sync-scan', input, onDone: 'gate' } },
                'rollback-scan': { invoke: { src: 'rollback-scan', input, onDone: 'gate' } },
                gate: {
                  invoke: {
                    src: 'gate',
                    input,
                    onDone: [
                      { guard: ended('nothing-to-do'), target: '#verify-only' },
                      { guard: ended('no-freeze'), target: 'confirm', actions: assign({ needs: 'lease' }) },
                      { guard: ended('stamp-only'), target: 'confirm', actions: assign({ needs: 'stamp' }) },
                      { target: 'confirm', actions: assign({ needs: 'freeze' }) },
                    ],
                  },
                },
                confirm: {
                  invoke: {
                    src: 'confirm',
                    input,
                    onDone: [
                      STOP,
                      { guard: ended('keep-label'), target: 'selector-audit' },
                      { guard: ended('records-only'), target: '#handover' },
                      { guard: 'every object has its mark', target: '#thaw' },
                      { guard: 'rollback', target: '#restore-labels' },
                      { target: '#stamp' },
                    ],
                  },
                },
                'confirm-resume': {
                  invoke: {
                    src: 'confirm-resume',
                    input,
                    onDone: [
                      STOP,
                      { guard: 'resumed between flip and thaw', target: '#freeze' },
                      { guard: 'resumed with apps to compare', target: '#thaw' },
                      { target: '#handover' },
                    ],
                  },
                },
              },
            },
          },
        },
        writing: {
          description: 'the run holds the Lease',
          initial: 'preparing',
          states: {
            preparing: {
              description: 'everyone can deploy',
              initial: 'stamp',
              states: {
                stamp: {
                  id: 'stamp',
                  invoke: {
                    src: 'stamp',
                    input,
                    onDone: [STOP, { guard: 'no freeze is needed', target: '#thaw' }, { target: '#freeze' }],
                  },
                },
                'restore-labels': {
                  id: 'restore-labels',
                  invoke: { src: 'restore-labels', input, onDone: [STOP, { target: '#freeze' }] },
                },
              },
            },
            frozen: {
              description: 'no app can sync, once the windows are written',
              initial: 'freeze',
              states: {
                freeze: {
                  id: 'freeze',
                  invoke: {
                    src: 'freeze',
                    input,
                    onDone: [
                      STOP,
                      { target: 'flip', actions: assign(({ event }) => ({ freeze: event.output.freeze })) },
                    ],
                  },
                },
                flip: { invoke: { src: 'flip', input, onDone: [STOP, { target: 'review' }] } },
                review: {
                  invoke: {
                    src: 'review',
                    input,
                    onDone: [
                      { guard: ended('blocked'), target: 'undo' },
                      { guard: 'rollback', target: '#unstamp' },
                      { target: '#thaw' },
                    ],
                  },
                },
                undo: { entry: assign({ undone: true }), invoke: { src: 'undo', input, onDone: '#thaw' } },
              },
            },
            comparing: {
              description: 'auto-sync waits for the thaw of its project, and so do people if it has an allow window',
              initial: 'thaw',
              states: {
                unstamp: { id: 'unstamp', invoke: { src: 'unstamp', input, onDone: 'thaw' } },
                thaw: {
                  id: 'thaw',
                  invoke: {
                    src: 'thaw',
                    input,
                    onDone: [
                      { guard: 'the flip was undone', target: '#wind-down', actions: 'stop' },
                      { target: '#handover' },
                    ],
                  },
                },
              },
            },
            'in-service': {
              description: 'apps sync again, but for those that are held',
              initial: 'handover',
              states: {
                handover: {
                  id: 'handover',
                  invoke: {
                    src: 'handover',
                    input,
                    onDone: [STOP, { guard: 'rollback', target: 'verify' }, { target: 'sync' }],
                  },
                },
                sync: {
                  invoke: {
                    src: 'sync',
                    input,
                    onDone: [STOP, { target: 'verify' }],
                  },
                },
                verify: { invoke: { src: 'verify', input, onDone: '#wind-down' } },
              },
            },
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
