import { initialTransition, transition } from 'xstate';
import { Interrupted } from '../../src/common/errors.ts';
import { runbook } from '../../src/machine/machine.ts';
import { Paused } from '../../src/machine/runner.ts';
import { RESUME_POINTS } from '../../src/state/phases.ts';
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

/** All that a step can answer, as its own declaration has it. */
function outputsOf(step) {
  if (step === 'preflight') return [false, true].map((isRollback) => ({ record: { isRollback } }));
  if (step === 'inventory') return Object.keys(RESUME_POINTS).map((resumeAt) => ({ resumeAt }));
  return [undefined, ...Object.keys(STEPS[step].outcomes)].map((outcome) => ({ outcome }));
}

/** Where the machine goes from here, for every answer and every kind of error. No step is run. */
export function movesFrom(snapshot) {
  if (snapshot.status !== 'active') return [];
  const [{ id, src }] = placeOf(snapshot).reduce((node, name) => node.states[name], runbook.root).invoke;
  const events = [
    ...outputsOf(src).map((output) => ({ type: `xstate.done.actor.${id}`, output })),
    ...[new Error('broken'), new Interrupted(), new Paused()].map((error) => ({
      type: `xstate.error.actor.${id}`,
      error,
    })),
  ];
  return events.map((event) => ({ failed: 'error' in event, to: transition(runbook, snapshot, event)[0] }));
}

export const startOf = (mode) => initialTransition(runbook, { mode })[0];

const keyOf = (snapshot) => {
  const { rollback, undone, needs, resumeAt, ending } = snapshot.context;
  return JSON.stringify([snapshot.value, rollback, undone, needs, resumeAt, ending]);
};

/** Every path to the end that meets no state twice, as its list of snapshots. */
export function pathsOf(mode) {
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
  const start = startOf(mode);
  return extend([start], [keyOf(start)]);
}
