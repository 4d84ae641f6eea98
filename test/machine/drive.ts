import { initialTransition, transition } from 'xstate';
import { Interrupted } from '../../src/common/errors.ts';
import { runbook } from '../../src/machine/machine.ts';
import { Paused } from '../../src/machine/runner.ts';
import { STEPS } from '../../steps/index.ts';

/** The state that the machine is in, as the names from the outermost down. */
export function placeOf({ value }) {
  const names = [];
  let at = value;
  while (typeof at !== 'string') {
    const [[name, inner]] = Object.entries(at);
    names.push(name);
    at = inner;
  }
  return [...names, at];
}

/** Each sort of record by which the machine chooses its way. A command that only reads has the first. */
const RECORDS = [
  { direction: { command: 'run' }, checkpoint: {} },
  { direction: { command: 'rollback' }, checkpoint: {} },
  { direction: { command: 'run' }, checkpoint: { labelKept: true } },
];

/** All that a step can answer, as its own declaration has it. */
function outputsOf(step, mode) {
  if (step === 'preflight') return RECORDS.slice(0, mode === 'migrate' ? undefined : 1).map((record) => ({ record }));
  return [undefined, ...Object.keys(STEPS[step].outcomes)].map((outcome) => ({ outcome }));
}

/** `preflight` leaves the record with the runner, and the review notes there that it keeps the label. */
function asLeftBy({ output }, snapshot) {
  const record = output?.outcome === 'label-needed' ? RECORDS.at(-1) : output?.record;
  const runner = { ...snapshot.context.runner, run: { record } };
  return record ? { ...snapshot, context: { ...snapshot.context, runner } } : snapshot;
}

/** Where the machine goes from here, for every answer and every kind of error. No step is run. */
export function movesFrom(snapshot) {
  if (snapshot.status !== 'active') return [];
  const [{ id, src }] = placeOf(snapshot).reduce((node, name) => node.states[name], runbook.root).invoke;
  const events = [
    ...outputsOf(src, snapshot.context.mode).map((output) => ({ type: `xstate.done.actor.${id}`, output })),
    ...[new Error('broken'), new Interrupted(), new Paused()].map((error) => ({
      type: `xstate.error.actor.${id}`,
      error,
    })),
  ];
  return events.map((event) => ({
    failed: 'error' in event,
    to: transition(runbook, asLeftBy(event, snapshot), event)[0],
  }));
}

export const startOf = (mode, options = {}) =>
  initialTransition(runbook, { mode, runner: { session: { options } } })[0];

const keyOf = (snapshot) => {
  const { runner, waiting, ending } = snapshot.context;
  return JSON.stringify([snapshot.value, runner.run, waiting, ending]);
};

/** Every path to the end that meets no state twice, as its list of snapshots. */
export function pathsOf(mode, options = {}) {
  const known = new Map();
  const successors = (from) => {
    if (!known.has(keyOf(from))) known.set(keyOf(from), new Map(movesFrom(from).map(({ to }) => [keyOf(to), to])));
    return known.get(keyOf(from));
  };
  const extend = (path, seen) => {
    if (path.at(-1).status !== 'active') return [path];
    return [...successors(path.at(-1))].flatMap(([key, to]) =>
      seen.includes(key) ? [] : extend([...path, to], [...seen, key]),
    );
  };
  const start = startOf(mode, options);
  return extend([start], [keyOf(start)]);
}
