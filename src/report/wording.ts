import { nameOf, type ObjectRef } from '../common/kube-object.ts';
import { inOrder } from '../common/values.ts';
import { SEVERITIES, type Finding } from '../findings/finding.ts';
import type { AppResult, Commit, Result, StepResult } from '../state/output.ts';
import { directionTo, type Direction } from '../tracking/direction.ts';

// The terminal and both reports share this wording and ordering. States are listed most urgent first.
export const APP_STATES = ['failed', 'held', 'to restore', 'pending', 'stamped', 'synced', 'restored'];
export const OBJECT_STATES = [
  'orphan',
  'wrong-id',
  'unmigrated',
  'to restore',
  'stranger',
  'copy',
  'migrated',
  'restored',
  'exempt',
];

export const OUTCOMES: Record<Result['outcome'], string> = {
  ok: 'OK',
  attention: 'Needs attention',
  incomplete: 'Incomplete',
  error: 'Error',
};

export const REHEARSAL_NOTICE = 'The steps ran on an in-memory copy. Nothing was written to any cluster.';
export const INCOMPLETE_NOTICE = 'Something could not be read, so these counts and lists may be short.';

export const SIDE_EFFECTS_TITLE = 'What else changed';

export const directionOf = ({ installation }: Result): Direction => directionTo({ method: installation?.target ?? '' });

const isRollback = (result: Result): boolean => directionOf(result).command === 'rollback';

/** What a title has to add for the reader to know that it is about a rollback. `subject` is the rest of that title. */
export function directionRemark(result: Result, subject: string, invocations: number): string | false {
  return isRollback(result) && subject !== 'rollback' && (invocations > 1 ? 'ending in a rollback' : 'rollback');
}

/** The command of an invocation. `resume` alone does not say that it has gone on with a rollback. */
export function commandTitle(command: string, goal = ''): string {
  const isUnclear = command === 'resume' && directionTo({ method: goal }).command === 'rollback';
  return isUnclear ? `${command} (rollback)` : command;
}

/** The JSON names each state as a migration sees it, which would read backwards in a rollback. */
export function objectStateOf(result: Result, state: string): string {
  if (!isRollback(result)) return state;
  return state === 'unmigrated' ? 'restored' : state === 'migrated' || state === 'wrong-id' ? 'to restore' : state;
}

export function appStateOf(result: Result, { state, restored }: AppResult): string {
  if (!isRollback(result) || state === 'held' || state === 'failed') return state;
  return restored ? 'restored' : 'to restore';
}

/** Information is only counted, except for what remains unproved or could not be foretold. */
export const isListed = ({ severity, code }: Finding): boolean =>
  severity !== 'info' || code === 'rehearsal-limit' || code === 'selectors-inferred';

export interface FindingGroup {
  code: string;
  severity: Finding['severity'];
  findings: Finding[];
  accepted: number;
  /** Set when every finding has the same fix, so that it is said once. */
  fix?: string;
}

/** One group per code and severity. Blockers lead, and what is accepted follows what is not. */
export function groupFindings(findings: Finding[]): FindingGroup[] {
  const groups = new Map<string, FindingGroup>();
  for (const finding of findings.toSorted((a, b) => Number(a.accepted ?? false) - Number(b.accepted ?? false))) {
    const { code, severity, fix } = finding;
    const key = `${severity}/${code}`;
    const group = groups.get(key) ?? { code, severity, findings: [], accepted: 0, fix };
    groups.set(key, group);
    group.findings.push(finding);
    if (finding.accepted) group.accepted++;
    if (group.fix !== fix) group.fix = undefined;
  }
  return inOrder([...groups.values()], SEVERITIES, (group) => group.severity);
}

/** Counts how often each value in `order` occurs, and leaves out those that never do. */
export function tally<K>(values: K[], order: K[]): [K, number][] {
  return order
    .map((key): [K, number] => [key, values.filter((value) => value === key).length])
    .filter(([, count]) => count > 0);
}

/** How many findings, apps and objects are in each state. What a rehearsal foretells is kept apart from what is so. */
export function counts(result: Result) {
  const { findings, apps, objects, rehearsal, present } = result;
  const count = (what: string, states: string[], order: string[], isForetold = false) => {
    const title = isForetold ? `${what} after a run` : what;
    return { title, total: states.length, parts: tally(states, order), isForetold };
  };
  const severities = findings.map(({ accepted, severity }) => (accepted ? 'accepted' : severity));
  const now = Object.entries(present?.objects ?? {}).flatMap(([state, amount]) =>
    Array.from({ length: amount }, () => objectStateOf(result, state)),
  );
  const [ofApps, ofObjects] = [
    apps.map((app) => appStateOf(result, app)),
    objects.map(({ state }) => objectStateOf(result, state)),
  ];
  return [
    count('Findings', severities, [...SEVERITIES, 'accepted']),
    ...(present ? [count('Objects now', now, OBJECT_STATES)] : []),
    count('Apps', ofApps, APP_STATES, rehearsal),
    count('Objects', ofObjects, OBJECT_STATES, rehearsal),
  ];
}

export const HANDOVER_NOTICE =
  'argocd-cm is left to its owner. Merge each of these commits by itself, and only when a run says "merge now".';

export function commitTitle({ method, ignored }: Commit, index: number, all: Commit[]): string {
  const rule = ignored === 'nothing' ? 'no ignore rule of ours' : `the ${ignored} ignored`;
  return `Commit ${index + 1} of ${all.length}: track by ${method}, with ${rule}.`;
}

/** The object, file and app that a finding is about. */
export function subjectsOf({ object, file, line, app }: Finding): string[] {
  const place = file && line !== undefined ? `${file}:${line}` : file;
  return [object && placeOf(object), place, app && `app ${app}`].filter((part): part is string => Boolean(part));
}

export function placeOf(ref: ObjectRef): string {
  return ref.cluster === 'in-cluster' ? nameOf(ref) : `${nameOf(ref)} on ${ref.cluster}`;
}

/** Spells out the characters that would hide or reorder what a reader sees. Line feeds stay. */
export function visible(text: string): string {
  return text.replace(/(?!\n)[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/gu, (character) => {
    return `\\u{${(character.codePointAt(0) ?? 0).toString(16)}}`;
  });
}

/** Our messages put commands and names between backticks. This splits one into text and code by turns, text first. */
export const CODE_IN_PROSE = /(?<=(?:^|\s)\(?)`([^`\s](?:[^`\n]*[^`\s])?)`(?=(?:'s)?[.,;:)?]*(?:\s|$))/;

export function when(time: string): string {
  const date = new Date(time);
  return Number.isNaN(date.getTime()) ? 'an unknown time' : `${date.toISOString().slice(0, -5).replace('T', ' ')} UTC`;
}

export const number = (value: number): string => value.toLocaleString('en-US');

export function duration(seconds: number): string {
  if (seconds < 59.95) return `${seconds.toFixed(1)} s`;
  const whole = Math.round(seconds);
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${Math.floor(whole / 3600)} h ${Math.floor((whole % 3600) / 60)} min`;
}

/** How a step stands, in the one word that is shown for it. Only a step from which the run could go on is `done`. */
export const standingOf = ({ status, halted }: StepResult): string => halted ?? status;

export const hasRun = ({ status }: StepResult): boolean => status !== 'pending' && status !== 'skipped';
