import { z } from 'zod';
import { keyOf } from '../common/kube-object.ts';
import type { Finding, WriteSort } from '../common/result.ts';
import { isAccepted } from '../findings/accept.ts';
import { isCode } from '../findings/catalogue.ts';
import { RELEASED } from '../findings/codes/released.ts';
import type { Checkpoint, StoredCheckpoint } from './checkpoint.ts';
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
const PHASES = {
  'before-flip': 'before-flip',
  flipping: 'before-flip',
  flipped: 'flipped',
  thawed: 'flipped',
  finished: 'finished',
} as const;

export function typedCheckpoint(saved: StoredCheckpoint): Checkpoint {
  // No step would replace a finding whose code has gone. What is left of the windows is read from the cluster again.
  const stands = ({ code }: Finding): boolean => saved.version > 2 || (isCode(code) && !(code in RELEASED));
  const standing = Object.entries(saved.findings).map(([topic, found]) => [topic, found.filter(stands)] as const);
  const stored = { ...saved, stage: PHASES[saved.stage], findings: Object.fromEntries(standing) };
  if (saved.version < 3 && saved.stage !== 'thawed' && saved.stage !== 'finished') {
    // Its list of unreviewed apps is empty although the review is still to come, and would pass for one that is over.
    stored.unreviewed = undefined;
    stored.findings.review = [];
  }
  const { release, findings, choices, reactions } = stored;
  const all = Object.values(findings).flat();
  const objectsOf = (fits: (found: Finding) => boolean): string[] =>
    all.filter(fits).flatMap(({ object }) => (object ? keyOf(object) : []));
  // Version 0.1.0 kept its exemptions in its findings alone.
  const exemptions = stored.exemptions ?? {
    marks: objectsOf(
      (found) =>
        found.code === 'stamp-refused' || (found.code === 'id-overwritten' && isAccepted(choices.accepted, found)),
    ),
    relabel: objectsOf(({ code }) => code === 'relabel-refused'),
  };
  if (release !== undefined) return { ...stored, exemptions };

  for (const found of all) if (found.fix.includes('--to annotation+label')) found.curedByLabel = true;
  const verdicts = Object.values(reactions?.verdicts ?? {}).flatMap((byMark) => Object.values(byMark));
  for (const verdict of [...verdicts, ...Object.values(reactions?.doubts ?? {})]) {
    verdict.lostData = verdict.changes.some((change) =>
      /^(Secret|ConfigMap|PersistentVolumeClaim)\/\S+ (?!was created)/.test(change),
    );
  }
  // Version 0.1.0 had the unread apps among the review's findings, where no later reading would replace them.
  const unread = findings.review?.filter(({ code }) => code === 'manifests-unreadable') ?? [];
  if (unread.length === 0) return { ...stored, exemptions };
  const review = findings.review?.filter((found) => !unread.includes(found)) ?? [];
  return {
    ...stored,
    exemptions,
    unread: unread.flatMap(({ app }) => app ?? []),
    findings: { ...findings, review, manifests: unread },
  };
}

/** A saved output can have a stop reason that has since gone. */
export const savedResultSchema = resultSchema.extend({
  stopReason: z.preprocess(
    (reason) => (reason === 'undone' || reason === 'freeze-limit' ? 'halted' : reason),
    resultSchema.shape.stopReason,
  ),
});

export function typedResult(result: Result): Result {
  const { installation, apps, writes } = result;
  if (installation?.target === 'label') for (const app of apps) app.restored ??= app.reason === 'tracked by label';
  for (const write of writes ?? []) write.sort ??= sortOfCommand(write.command);
  return result;
}

/** The group version that a snapshot could not read. */
export const groupVersionOf = ({ groupVersion, reason }: { groupVersion?: string; reason: string }): string =>
  groupVersion ?? reason.slice(0, reason.indexOf(': '));

/** A saved output has the commands to type next as text alone. This gives the name of one. */
export const commandIn = (line: string): string | undefined => /^(?:argocd-retrack )?(\S+)/.exec(line)?.[1];
