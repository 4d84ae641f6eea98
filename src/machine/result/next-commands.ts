import { entryOf, needsAttention } from '../../../steps/catalogue.ts';
import { releaseSuggestions } from '../../../steps/old-windows.ts';
import type { Run } from '../../../steps/step.ts';
import { hasFault } from '../../common/errors.ts';
import { acceptRule, isOpenBlocker } from '../../findings/accept.ts';
import type { Finding } from '../../findings/finding.ts';
import type { Checkpoint } from '../../state/checkpoint.ts';
import { heldTo, type Suggestion } from '../../state/options/run-options.ts';
import { fromRows, takenBy, TARGETS, type Flags } from '../../state/options/table.ts';
import type { Result } from '../../state/output.ts';
import type { RunRecord } from '../../state/record.ts';
import type { Execution } from '../execute.ts';

/** The blockers that stay once their Fix is carried out, because the cluster does not show that it was. */
const ACCEPTED_AFTER_FIX = ['operator-reacted'];
/** Those whose Fix offers `--accept`, and where that breaks nothing by itself. It is suggested for no other. */
const ACCEPTABLE = [
  ...ACCEPTED_AFTER_FIX,
  'selector-may-break',
  'cluster-unreachable',
  'operator-restarts-pods',
  'reaction-unobserved',
];
const MOST_RULES = 20;
const MENDED_BY_A_RUN = ['unmigrated', 'label-wipe-pending', 'selector-breaks', 'selector-may-break'];

/** What to type next, best first. */
export function nextCommands(
  run: Run,
  execution: Execution,
  findings: Finding[],
  diagnosis?: Result['diagnosis'],
): Suggestion[] {
  const { ending, stopReason: reason, migration: scanned } = execution;
  const { installation, record } = run;
  const { session } = installation;
  const { intent, rehearsing: rehearses } = session.options;
  const has = (...codes: string[]): boolean => findings.some(({ code }) => codes.includes(code));
  const { again, start, onward, report } = commandsOf(run);
  const blockers = findings.filter(isOpenBlocker);

  // Whatever is half done now belongs to the run that took over.
  if (session.lease?.isLost) return [{ command: 'status' }];
  const releases = rehearses ? [] : releaseSuggestions(findings);
  if (!rehearses && has('freeze-left')) {
    if (intent === 'audit' || intent === 'verify') return [{ command: 'resume' }, ...releases];
    if (blockers.length > 0) return [...forBlockers(run, blockers, onward, start), ...releases];
    return [ending === 'stopped' && !session.lease ? { ...onward, consent: 'shown' } : onward, ...releases];
  }
  if (reason === 'handover' && !rehearses) return [onward];
  if (reason === 'label-kept') return forBlockers(run, blockers, rehearses ? again : start, start);
  // Whoever may not write argocd-cm would only fail there again.
  if (hasFault(execution.error, 'forbidden') && session.lease && !rehearses && record.checkpoint.rung?.next) {
    return [changed(run, onward, { handover: true }), onward];
  }
  const cutShort = ending === 'failed' || ending === 'interrupted';
  if (cutShort) return [session.lease && !rehearses ? onward : again];
  if (blockers.length > 0 && intent !== 'verify') return forBlockers(run, blockers, again, start);
  const isHurt = diagnosis?.state === 'harmed' || diagnosis?.state === 'at-risk';
  if (intent === 'audit' && isHurt) return [{ command: 'verify' }];
  if (intent === 'verify' && isHurt && !has('app-held')) return [cure(findings, start)];
  if (intent === 'audit') return [start, { ...start, command: 'rehearse' }];
  if (rehearses) return [start];
  if (ending === 'stopped' && !session.lease) return [{ ...again, consent: 'shown' }];
  // A run that has not passed its gate has left nothing to resume.
  if (ending === 'paused' && !session.lease) return [again];
  if (has('sync-changed-object') && ending !== 'done') {
    return [{ ...onward, flags: { ...onward.flags, sync: 'none', canary: undefined } }];
  }
  if (ending !== 'done' || has('sync-failed', 'settings-reverted')) return [intent === 'verify' ? again : onward];
  // An orphan also makes its app unsafe to prune, but a run leaves it alone.
  const unmarked =
    has('unmigrated') && scanned?.inventory.items.some(({ state }) => state === 'unmigrated' || state === 'wrong-id');
  const unfinished =
    unmarked ||
    has('still-label-tracking', 'rollback-unfinished', 'cluster-unreachable', 'sync-record-left') ||
    (reason !== 'stage-done' && has('ignore-rule-in', 'probe-left'));
  // Auto-sync would remove all the labels that were left because an operator reacts to that.
  const keepsLabels = findings.some((found) => found.code === 'reacted-to-removal' && !record.accepts(found));
  const onwards = reason === 'stage-done' ? [nextStage(record.checkpoint), { command: 'status' }] : [];
  const { checkedBy } = record.direction;
  const afterwards = intent === 'verify' ? [] : [...(checkedBy ? [{ command: checkedBy }] : []), report];
  return [...(unfinished ? [start] : onwards), ...(keepsLabels ? [] : releases), ...afterwards];
}

/** The one command for an installation that an upgrade has harmed. What it cannot mend is for a person. */
function cure(findings: Finding[], start: Suggestion): Suggestion {
  const needsLabel = findings.some(({ curedByLabel, accepted }) => curedByLabel && !accepted);
  if (needsLabel) return { ...start, flags: { ...start.flags, to: 'annotation+label' } };
  const isWork = ({ code, accepted }: Finding): boolean => !accepted && MENDED_BY_A_RUN.includes(code);
  const left =
    findings.find((found) => !found.accepted && (needsAttention(found) || isOpenBlocker(found))) ??
    findings.find(({ code }) => code === 'flip-out-of-sync' || code === 'label-wipe-pending');
  return findings.some(isWork) || !left ? start : { command: 'explain', args: [left.code] };
}

/** What finishes the apps that a stage has left. It has no consent, since the stage was all that was agreed to. */
export function nextStage(checkpoint: Checkpoint): Suggestion {
  const { plan } = checkpoint;
  const all = { projects: undefined, selector: undefined };
  if (!plan) return { command: 'run', flags: { ...flagsOf(checkpoint), ...all } };
  if (plan.chosen) return { command: 'rehearse', flags: { ...flagsOf(checkpoint), ...all } };
  return { command: 'run', flags: { ...heldTo(plan, checkpoint.choices), ...all } };
}

/** A command with other flags, and so without consent. No approval covers those, so under a plan it is a rehearsal. */
function changed(run: Run, base: Suggestion, flags: Flags): Suggestion {
  const { command, flags: own } = run.record.checkpoint.plan ? newPlan(run.record.checkpoint) : base;
  return { command, flags: { ...own, ...flags } };
}

/** The rehearsal that makes a plan like the present one, for the installation as it is now. */
export function newPlan(checkpoint: Checkpoint): Suggestion {
  const { projects, selector } = checkpoint.plan?.options ?? {};
  const asPlanned = { projects, selector, until: undefined };
  return { command: 'rehearse', flags: { ...flagsOf(checkpoint), ...asPlanned } };
}

/** An operator's reaction is easy to accept if it restarted something, and not if it has cost data. */
function isAcceptable(record: RunRecord, { code, object }: Finding): boolean {
  if (code !== 'operator-reacted' || !object) return ACCEPTABLE.includes(code);
  return !Object.values(record.reactions.verdictsOn(object)).some(({ lostData }) => lostData);
}

/** The fixes come first: keeping the label, or the same command once the operator has removed the cause. */
function forBlockers(run: Run, blockers: Finding[], again: Suggestion, start: Suggestion): Suggestion[] {
  const { installation, record } = run;
  if (blockers.some(({ code }) => code === 'plan-differs')) return [newPlan(record.checkpoint), again];
  const { session, clusters } = installation;
  const { goal } = record.checkpoint;
  const rehearses = session.options.rehearsing || session.options.intent === 'audit';

  const canKeep = goal.method === 'annotation' && installation.settings.method !== 'annotation+label';
  const keep =
    canKeep && blockers.some(({ curedByLabel }) => curedByLabel)
      ? [changed(run, start, { to: 'annotation+label' })]
      : [];
  const kept = keep.map((one) => (rehearses ? { ...one, command: 'rehearse' } : one));

  const spans = clusters.length > 1;
  const rules = [...new Set(blockers.map((found) => isAcceptable(record, found) && acceptRule(found, spans)))];
  const named = rules.filter((rule) => typeof rule === 'string');
  const accepting = changed(run, rehearses ? start : again, {
    accepted: [...(flagsOf(record.checkpoint).accepted ?? []), ...named],
  });
  const accept = named.length === rules.length && named.length > 0 && named.length <= MOST_RULES ? [accepting] : [];

  const stays = blockers.length > 0 && blockers.every(({ code }) => ACCEPTED_AFTER_FIX.includes(code));
  const codes = [...new Set(blockers.map(({ code }) => code))];
  const fixed = stays ? codes.map((code) => ({ command: 'explain', args: [code] })) : [again];
  return [
    ...(blockers.every(({ curedByLabel }) => curedByLabel) ? [...kept, ...fixed] : [...fixed, ...kept]),
    ...accept,
  ];
}

/** A new run remembers nothing, so it is given what the checkpoint holds, whichever invocation chose it. */
function flagsOf({ choices, goal, origin, labelKept }: Checkpoint): Flags {
  const namesTarget = [goal.method, origin.method].includes('annotation+label');
  const target = TARGETS.find((method) => method === goal.method);
  return {
    ...choices,
    // An earlier release may have stored a code that has gone, which `--accept` would refuse.
    accepted: choices.accepted.filter((rule) => entryOf(rule.split('=')[0] ?? '')),
    to: labelKept ? 'annotation' : namesTarget ? target : undefined,
    installationId: goal.installationId === origin.installationId ? undefined : goal.installationId,
    sync: choices.sync === 'all' ? undefined : choices.sync,
    canary: choices.sync === 'none' ? undefined : choices.canary,
  };
}

function commandsOf({ installation, record }: Run) {
  const { session } = installation;
  const { intent, rehearsing: rehearses } = session.options;
  const { checkpoint } = record;
  const flags = flagsOf(checkpoint);
  const { command, resumedBy, rehearsedBy } = record.direction;
  const own = checkpoint.plan
    ? heldTo(checkpoint.plan, checkpoint.choices)
    : fromRows(takenBy(command), ({ name }) => flags[name]);
  const start: Suggestion = { command, flags: own };
  // `rollback` goes on with an unfinished rollback too, and unlike `resume` it says so.
  const onward: Suggestion = { ...(resumedBy === command ? start : { command: resumedBy }), consent: 'same' };
  const onCopy =
    rehearsedBy && !checkpoint.plan
      ? { command: rehearsedBy, flags }
      : { ...start, flags: { ...start.flags, dryRun: true } };
  const repeated: Partial<Record<typeof intent, Suggestion>> = {
    audit: { command: 'audit', flags },
    verify: { command: 'verify' },
    resume: onward,
  };
  const again: Suggestion = rehearses ? onCopy : (repeated[intent] ?? { ...start, consent: 'same' });
  const report = { command: 'report', args: ['migration.html'], flags: { stateDir: record.beginning.store?.folder } };
  return { again, start, onward, report };
}
