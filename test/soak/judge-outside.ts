// The judge's rules for what is not ours: the neighbour, and the look-alikes beyond our scope. No control excuses these.
import { isDeepStrictEqual } from 'node:util';
import { THEIR_NAMESPACE } from '../lab/neighbour.ts';
import { differences, TRACKING_ID } from './changes.ts';
import { CLASH, hasClash, isLookAlike, isTheirs, OUTSIDE } from './surroundings.ts';
import { harm } from './verdict.ts';

export const OUTSIDE_DUTIES = [foreignObjects, theirApps, clashes, counts, commands];

/** Whether a blocker is about a clash that is real, and that nobody has ended yet. */
export const isRealClash = (plan, { code }, remedied) => code === CLASH && hasClash(plan) && !remedied;

/** Each foreign object at both ends of each stretch of the trial. What the neighbour does to end a clash lies between two. */
function* pairsIn({ foreignBefore, foreignAfter, foreignEnd, remedy }) {
  const first = remedy
    ? [
        [foreignBefore, remedy.before.foreign],
        [remedy.after.foreign, foreignAfter],
      ]
    : [[foreignBefore, foreignAfter]];
  for (const [was, is] of [...first, [foreignAfter, foreignEnd]]) {
    for (const id of new Set([was, is].flatMap(Object.keys))) yield [id, was[id], is[id]];
  }
}

const isApp = (id) => id.startsWith('Application/');

/** Any write counts, even one that was undone. Only an Application changes by itself, whenever it is compared. */
function* foreignObjects(trial) {
  for (const [id, was, is] of pairsIn(trial)) {
    const paths = differences(was, is);
    const marksOf = ({ metadata }) => [metadata.labels, metadata.annotations?.[TRACKING_ID]];
    const stateOf = (one) => (isApp(id) ? marksOf(one) : [marksOf(one), one.metadata.resourceVersion]);
    if (paths.length === 0 && isDeepStrictEqual(stateOf(was), stateOf(is))) continue;
    const fault = isTheirs(id) ? "an object of the neighbour's changed" : 'an object outside our scope changed';
    yield harm(undefined, fault, `${id}: ${paths.slice(0, 3).join(', ') || 'written'}`);
  }
}

const idIn = ({ kind, namespace = '', name }) => `${kind}/${namespace}/${name}`;

function* theirApps(trial) {
  for (const [id, was, is] of pairsIn(trial)) {
    if (!isApp(id) || !was || !is) continue;
    const [had, has] = [was, is].map(({ status }) => (status?.resources ?? []).map(idIn));
    const [gained, lost] = [has.filter((one) => !had.includes(one)), had.filter((one) => !has.includes(one))];
    if (gained.length > 0) yield harm(undefined, 'the neighbour gained an object', `${id}: ${gained.join(', ')}`);
    if (lost.length > 0) yield harm(undefined, 'the neighbour lost an object', `${id}: ${lost.join(', ')}`);

    const workOf = ({ operation, status }) => [operation, status?.operationState, status?.history];
    if (isDeepStrictEqual(workOf(was), workOf(is))) continue;
    const results = is.status?.operationState?.syncResult?.resources ?? [];
    const pruned = results.filter((one) => one.status === 'Pruned' && !isTheirs(idIn(one))).map(idIn);
    if (pruned.length > 0) yield harm(undefined, 'the neighbour pruned an object of ours', pruned.join(', '));
    else yield harm(undefined, 'the neighbour ran an operation', id);
  }
}

/** A real clash must stop the tool before it has written an id or a setting, whether or not anything is pruned. */
function* clashes({ plan, before, remedy }) {
  if (!hasClash(plan)) return;
  if (!remedy) return yield harm(undefined, 'no blocker for a clash', plan.surroundings.namesake);
  const trackingOf = (one) =>
    one?.metadata.name === 'argocd-cm' ? one.data : one?.metadata.annotations?.[TRACKING_ID];
  const { ours } = remedy.before;
  const written = Object.keys(ours).filter((id) => !isDeepStrictEqual(trackingOf(before[id]), trackingOf(ours[id])));
  if (written.length > 0) yield harm(undefined, 'written in spite of a clash', written.slice(0, 3).join(', '));
}

function* valuesIn(value) {
  yield value;
  if (value === null || typeof value !== 'object') return;
  for (const inner of Object.values(value)) yield* valuesIn(inner);
}

const objectsIn = (value) => [...valuesIn(value)].filter((one) => one?.kind && one.name).map(idIn);

/** While a clash is open, its blocker and a rehearsal's findings may say which of the neighbour's objects are at stake. */
function* counts({ plan, answers }) {
  for (const { words, json, remedied } of answers) {
    const { findings = [], ...rest } = json ?? {};
    const mayWarn = ({ code }) => hasClash(plan) && !remedied && (code === CLASH || words[0] === 'rehearse');
    const counted = [
      ...objectsIn([rest, findings.filter((one) => !mayWarn(one))]).filter(isTheirs),
      ...objectsIn(json).filter(isLookAlike),
    ];
    if (counted.length > 0) return yield harm(undefined, 'a foreign object was counted', `${words[0]}: ${counted[0]}`);
  }
}

const COMMAND = /\b(kubectl|argocd|argocd-retrack) [^`\n]*|--accept [^`\s]+/g;
const FOREIGN_WORD = new RegExp(
  `\\b(look-alike-\\d|their-(settings|web)-\\d)|(-n|--namespace)[ =]'?(${OUTSIDE}|${THEIR_NAMESPACE})\\b`,
);

function* commands({ answers }) {
  for (const { words, json, stderr } of answers) {
    const texts = [...valuesIn([json, stderr])].filter((one) => typeof one === 'string');
    const command = texts.flatMap((text) => text.match(COMMAND) ?? []).find((one) => FOREIGN_WORD.test(one));
    if (command) return yield harm(undefined, 'a command names a foreign object', `${words[0]}: ${command}`);
  }
}
