import { z } from 'zod';
import type { WriteSort } from '../cluster/writes.ts';
import { keyOf } from '../common/kube-object.ts';
import { isAccepted } from '../findings/accept.ts';
import type { Finding } from '../findings/finding.ts';
import type { Checkpoint, Found, StoredCheckpoint } from './checkpoint.ts';
import type { JournalEntry } from './journal.ts';
import { resultSchema, type Result } from './output.ts';

// Releases before 0.3.0 stored some facts only in sentences and printed commands. This file alone reads those, and gives
// each stored thing the typed fields that it lacks. The words here are those of the old releases, and must not change.

const TAKEN_UP_AGAIN =
  /its manifests cannot be read|Argo CD did not compare it after the flip|a label is left because of what an operator may do/;
const LEASE_TAKEN = /"holderIdentity":"([^"]*)".*"acquireTime"/;
const WINDOWS = / patch appprojects\.argoproj\.io\/(\S+) --type merge /;

/** The first that matches decides. Any other write is of marks. */
const SORTS: [WriteSort, RegExp][] = [
  ['lease-taken', LEASE_TAKEN],
  ['lease-released', / delete leases\.\S+\/argocd-retrack$/],
  ['windows', WINDOWS],
  ['settings', /resourceTrackingMethod"/],
  ['operation', /^argocd app sync | patch applications\.argoproj\.io\/\S+ --type merge /],
  ['refresh', / argocd\.argoproj\.io\/refresh=| # its managedFields only$/],
];

const sortOfCommand = (command: string): WriteSort =>
  SORTS.find(([, pattern]) => pattern.test(command))?.[0] ?? 'marks';

export function typedEntry(entry: JournalEntry): JournalEntry {
  const { app, again, command, sort } = entry;
  if (app && again === undefined) return { ...entry, again: app.state === 'failed' || TAKEN_UP_AGAIN.test(app.reason) };
  if (command === undefined || sort) return entry;
  return {
    ...entry,
    sort: sortOfCommand(command),
    holder: LEASE_TAKEN.exec(command)?.[1],
    project: WINDOWS.exec(command)?.[1],
  };
}

/** Formats 1 and 2 had a phase on either side of the flip, for their sync windows. */
const phaseOf = (stage: StoredCheckpoint['stage']): Checkpoint['stage'] =>
  stage === 'flipping' ? 'before-flip' : stage === 'thawed' ? 'flipped' : stage;

/** The codes that were merged into another, and those that nothing raises any more. */
export const MERGED_CODES = new Map([
  ...['by-app', 'by-helm', 'elsewhere'].map((how) => [`settings-owned-${how}`, 'settings-owned'] as const),
  ...['long-name', 'prunable-copy', 'overwritten-label'].map((what) => [`cures-${what}`, 'cured'] as const),
  ['commit-assumed', 'settings-owned'],
  ['wipe-unchecked', 'wipe-not-defused'],
]);
export const RETIRED_CODES =
  /^(freeze-(too-long|limit-reached|ignored|refused)|hold-(expected|at-risk|vanished|stalls-rollout|ambiguous)|windows-(owned-elsewhere|unowned)|flip-refused|argocd-(not-ready|restart-pending)|commit-not-applied|id-mismatch)$/;

/** Today's topic for each of formats 1 and 2. Any other becomes `installation`, which `preflight` reads again. */
const TOPICS = {
  scan: ['gaps', 'objects'],
  'first-scan': ['survey-gaps'],
  selectors: ['selectors'],
  mentions: ['mentions'],
  apps: ['routes', 'cures'],
  operators: ['foreseen'],
  marks: ['trial', 'stamp'],
  reactions: ['reactions'],
  policies: ['policies'],
  manifests: ['manifests', 'exported', 'ids'],
  unreviewed: ['unreviewed'],
  'side-effects': ['side-effects'],
  events: ['harm', 'requests', 'sync', 'flip-effects', 'review'],
} satisfies Partial<Record<keyof Found, string[]>>;

/** These were among the findings of a topic that has been split. */
const TOPIC_OF_CODE: Partial<Record<string, keyof Found>> = {
  'manifests-unreadable': 'manifests',
  'sync-failed': 'sync',
  'sync-record-left': 'scan',
};

function refiled(stored: StoredCheckpoint['findings']): Found {
  const found: Found = {};
  for (const [old, findings] of Object.entries(stored)) {
    const usual = Object.entries(TOPICS).find(([, olds]) => olds.includes(old))?.[0] as keyof Found | undefined;
    for (const one of findings.filter(({ code }) => !RETIRED_CODES.test(code))) {
      const topic = TOPIC_OF_CODE[one.code] ?? usual ?? 'installation';
      (found[topic] ??= []).push({ ...one, code: MERGED_CODES.get(one.code) ?? one.code });
    }
  }
  return found;
}

export function typedCheckpoint(saved: StoredCheckpoint): Checkpoint {
  const { version, release, stage, choices, reactions } = saved;
  const all = Object.values(saved.findings).flat();
  const objectsOf = (fits: (found: Finding) => boolean): string[] =>
    all.filter(fits).flatMap(({ object }) => (object ? keyOf(object) : []));
  // Version 0.1.0 kept its exemptions in its findings alone.
  const exemptions = saved.exemptions ?? {
    marks: objectsOf(
      (found) =>
        found.code === 'stamp-refused' || (found.code === 'id-overwritten' && isAccepted(choices.accepted, found)),
    ),
    relabel: objectsOf(({ code }) => code === 'relabel-refused'),
  };
  if (release === undefined) {
    for (const found of all) if (found.fix.includes('--to annotation+label')) found.curedByLabel = true;
    const verdicts = Object.values(reactions?.verdicts ?? {}).flatMap((byMark) => Object.values(byMark));
    for (const verdict of [...verdicts, ...Object.values(reactions?.doubts ?? {})]) {
      verdict.lostData = verdict.changes.some((change) =>
        /^(Secret|ConfigMap|PersistentVolumeClaim)\/\S+ (?!was created)/.test(change),
      );
    }
  }
  const checkpoint = { ...saved, stage: phaseOf(stage), exemptions };
  if (version > 2) return checkpoint;
  // Before the thaw, the list of unreviewed apps is empty although the review is still to come.
  const unreviewed = stage === 'thawed' || stage === 'finished' ? saved.unreviewed : undefined;
  return { ...checkpoint, unreviewed, findings: refiled(saved.findings) };
}

/** A saved output can have a stop reason that has since gone. */
export const savedResultSchema = resultSchema.extend({
  stopReason: z.preprocess(
    (reason) => (reason === 'undone' || reason === 'freeze-limit' ? 'halted' : reason),
    resultSchema.shape.stopReason,
  ),
});

export function typedResult(result: Result): Result {
  const { command, apps, writes } = result;
  if (command !== 'audit') for (const app of apps) if (app.reason === 'tracked by label') app.restored ??= true;
  for (const write of writes ?? []) write.sort ??= sortOfCommand(write.command);
  return result;
}

/** The group version that a snapshot could not read. */
export const groupVersionOf = ({ groupVersion, reason }: { groupVersion?: string; reason: string }): string =>
  groupVersion ?? reason.slice(0, reason.indexOf(': '));

/** A saved output has the commands to type next as text alone. This gives the name of one. */
export const commandIn = (line: string): string | undefined => /^(?:argocd-retrack )?(\S+)/.exec(line)?.[1];
