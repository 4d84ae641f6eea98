import type { AppResult, Finding, ObjectResult, Result, StepResult } from '../common/result.ts';
import { nameOf, type ObjectRef } from '../kube/object.ts';

// The HTML and Markdown reports share this wording and ordering. States are listed most urgent first.
export const APP_STATES: AppResult['state'][] = ['failed', 'held', 'pending', 'stamped', 'synced'];
export const OBJECT_STATES: ObjectResult['state'][] = [
  'orphan',
  'wrong-id',
  'unmigrated',
  'stranger',
  'copy',
  'migrated',
  'exempt',
];
export const SEVERITIES: Finding['severity'][] = ['blocker', 'warning', 'info'];

export const OUTCOMES: Record<Result['outcome'], string> = {
  ok: 'OK',
  attention: 'Needs attention',
  incomplete: 'Incomplete',
  error: 'Error',
};

export const REHEARSAL_NOTICE = 'The steps ran on an in-memory copy. Nothing was written to any cluster.';
export const INCOMPLETE_NOTICE = 'Something could not be read, so these counts and lists may be short.';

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

export function inOrder<T, K>(items: T[], order: K[], key: (item: T) => K): T[] {
  return order.flatMap((wanted) => items.filter((item) => key(item) === wanted));
}

/** Counts how often each value in `order` occurs, and leaves out those that never do. */
export function tally<K>(values: K[], order: K[]): [K, number][] {
  return order
    .map((key): [K, number] => [key, values.filter((value) => value === key).length])
    .filter(([, count]) => count > 0);
}

export function counts({ findings, apps, objects }: Result) {
  const kinds: [string, string[], string[]][] = [
    ['Findings', findings.map((it) => (it.accepted ? 'accepted' : it.severity)), [...SEVERITIES, 'accepted']],
    ['Apps', apps.map((app) => app.state), APP_STATES],
    ['Objects', objects.map((object) => object.state), OBJECT_STATES],
  ];
  return kinds.map(([title, values, order]) => ({ title, total: values.length, parts: tally(values, order) }));
}

export function installationFacts({ installation }: Result): [string, string][] {
  const facts: [string, string | undefined][] = [
    ['Context', installation?.context],
    ['Server', installation?.server],
    ['Namespace', installation?.namespace],
    ['Argo CD', installation?.version],
    ['Label key', installation?.labelKey],
    ['Tracking method', installation?.method],
    ['Target method', installation?.target],
    ['Installation id', installation?.installationId],
  ];
  return facts.filter((fact): fact is [string, string] => Boolean(fact[1]));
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
