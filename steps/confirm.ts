import { gateBriefing } from '../src/approval/briefing.ts';
import { forApproval, nameInPlan, planDifferences, writesAhead } from '../src/approval/plan-differences.ts';
import { notificationFindings } from '../src/apps/sync/route.ts';
import { installationFindings } from '../src/audit/installation.ts';
import { RetrackError } from '../src/common/errors.ts';
import { keepHeapSmall } from '../src/common/process.ts';
import type { Finding } from '../src/findings/finding.ts';
import { refreshSettings } from '../src/installation/installation.ts';
import { factsOf } from '../src/installation/inventory/inventory.ts';
import { giveUpLease, takeLease } from '../src/installation/lease.ts';
import { agrees } from '../src/installation/ui.ts';
import { ownerFindings } from '../src/setting/commit-advice.ts';
import { hasPassedGate, isFlipped } from '../src/state/checkpoint.ts';
import type { StopReason } from '../src/state/output.ts';
import { markedFindings, type RunRecord } from '../src/state/record.ts';
import { describeRung, isSameRung, rungOf } from '../src/tracking/ladder.ts';
import { nextMove } from './ladder.ts';
import type { Migration, Step } from './step.ts';

export const confirm: Step<'stop' | 'keep-label'> = {
  about:
    'Stop for a blocker or a difference from the plan. Otherwise show what will be written, ask, and take the Lease.',
  writes: [],
  outcomes: {
    stop: 'There is a blocker or a difference from the plan, or the answer is not yes.',
    'keep-label': 'Offered a way round the blockers, the operator chose annotation+label.',
  },
  asks: true,
  // After a kill: At most the Lease is left, which expires in a minute. Run the command again.
  async perform(migration) {
    const { installation, record, inventory, owner } = migration;
    const { checkpoint } = record;
    const refusal = (reason: StopReason) => ({ summary: '', outcome: 'stop', reason }) as const;
    checkpoint.atGate = {
      blockers: forApproval(record.aim, record.findings).map(nameInPlan),
      writes: writesAhead(factsOf(migration), owner !== undefined),
    };
    record.report({ plan: differencesFromPlan(migration) });
    // Like a no, a difference leaves the saved checkpoint and its plan as they were.
    record.declined = record.blockers(record.under('plan')).length > 0;
    if (record.declined) return refusal('plan-differs');

    const blockers = record.blockers(lookedFor(record));
    if (blockers.length === 0) return (await askAndTakeLease(migration)) ? { summary: '' } : refusal('declined');
    if (!(await choosesToKeepLabel(migration, blockers))) return refusal('blocker');
    checkpoint.goal.method = 'annotation+label';
    checkpoint.scope = undefined;
    inventory.declared.clear();
    migration.readings.clear();
    const hasMoves = nextMove(migration) !== undefined;
    const findings = [
      ...installationFindings(installation, inventory.apps, true),
      ...(hasMoves ? await ownerFindings(installation, owner, inventory.apps) : []),
    ];
    return { summary: '', outcome: 'keep-label', findings: { installation: findings } };
  },
};

/** The findings that this invocation has looked for. Past the flip the others are history, and in the end all are. */
function lookedFor(record: RunRecord): Finding[] {
  const flipped = [...record.under('neighbours'), ...record.under('operators')];
  return { 'before-flip': record.findings, flipped, finished: [] }[record.checkpoint.stage];
}

export function differencesFromPlan(migration: Migration): Finding[] {
  const { installation, record, owner } = migration;
  const { checkpoint, progress } = record;
  if (!checkpoint.plan) return [];
  return planDifferences(factsOf(migration), checkpoint.plan, {
    checkpoint,
    controlPlane: installation,
    hasOwner: owner !== undefined,
    isResume: installation.session.options.intent === 'resume',
    isPlanned: (app) => progress.isPlanned(app),
    findings: lookedFor(record),
  });
}

async function choosesToKeepLabel({ installation, record }: Migration, blockers: Finding[]): Promise<boolean> {
  const curable = record.checkpoint.goal.method === 'annotation' && blockers.some(({ curedByLabel }) => curedByLabel);
  // From annotation+label, keeping the label means staying put.
  if (
    !curable ||
    record.checkpoint.plan ||
    isFlipped(record.checkpoint) ||
    installation.settings.method === 'annotation+label'
  ) {
    return false;
  }
  const answer = await installation.session.ui.ask({
    findings: blockers,
    optional: true,
    text: 'Removing the label would break these. What now?',
    choices: [
      { value: 'stop', label: 'Stop here' },
      { value: 'keep', label: 'Keep the label: migrate to annotation+label instead' },
    ],
    assumed: 'stop',
    cautious: 'stop',
  });
  return answer === 'keep';
}

/** Asks the operator and, on a yes, takes the Lease. That is the first write of any run. */
async function askAndTakeLease(migration: Migration): Promise<boolean> {
  const { installation, record } = migration;
  const { session, versionText, namespace, context, identity } = installation;
  const { checkpoint, progress, direction } = record;
  const { plan, stage, startedAt, labelKept = false } = checkpoint;
  const facts = factsOf(migration);
  const [due, later] = [progress.due(facts.apps), progress.later(facts.apps)];
  const outline = { hasOwner: migration.owner !== undefined, labelKept, isFinished: stage === 'finished', due, later };
  const dropped = session.options.intent === 'run' && !plan && record.beginning.store?.load()?.plan;
  const briefing = [
    `Argo CD ${versionText} in namespace ${namespace} of context ${context} (${identity.server})`,
    ...(plan ? [`It is held to the plan ${plan.id}, which was rehearsed at ${plan.madeAt}.`] : []),
    ...(dropped ? [`The last run was held to the plan ${dropped.id}. This one is held to none.`] : []),
    ...gateBriefing(facts, outline, notificationFindings(migration, due, facts.projects)),
  ];
  const goesOn = isFlipped(checkpoint) && hasPassedGate(checkpoint);
  const question = goesOn ? `Resume the run that began at ${startedAt}?` : direction.words.question;
  // This stands unless the answer is yes, so that Ctrl-C at the prompt saves no more than a no does.
  record.declined = true;
  if (!(await agrees(session.ui, question, { briefing, findings: goesOn ? [] : markedFindings(record) }))) return false;
  record.declined = false;

  await takeLease(installation);
  keepHeapSmall('writing');
  try {
    // No Lease was held until now, so someone else may have moved argocd-cm since `preflight`.
    const [before, now] = [checkpoint.rung, rungOf(await refreshSettings(installation))];
    if (!before || isSameRung(before, now)) return true;
    throw new RetrackError(
      `The tracking method has changed from ${describeRung(before)} to ${describeRung(now)} since the plan was made.`,
      'See `argocd-retrack status`, then run the command again.',
    );
  } catch (error) {
    await giveUpLease(session);
    session.lease = undefined;
    throw error;
  }
}
