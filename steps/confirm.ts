import { gateBriefing } from '../src/approval/briefing.ts';
import { askAndTakeLease } from '../src/approval/consent.ts';
import { departsFromPlan, forApproval, foundAgain, nameInPlan, writesAhead } from '../src/approval/plan-differences.ts';
import { installationFindings } from '../src/audit/installation.ts';
import type { Finding } from '../src/common/result.ts';
import type { Migration } from '../src/installation/inventory/inventory.ts';
import type { GateQuestion } from './step.ts';

export const confirmPlan: GateQuestion<'stop' | 'keep-label'> = {
  about:
    'Stop for any blocker that is not accepted, and for any difference from an approved plan. Otherwise show what will be written, ask, and take the Lease.',
  writes: [],
  outcomes: {
    stop: 'There is a blocker or a difference from the plan, or the answer is not yes.',
    'keep-label': 'Offered a way round the blockers, the operator chose annotation+label.',
  },
  // After a kill: At most the Lease is left, which expires in a minute. Run the command again.
  async ask(migration) {
    const { record, inventory } = migration;
    record.checkpoint.atGate = {
      blockers: forApproval(record, record.findings).map(nameInPlan),
      writes: writesAhead(migration),
    };
    if (departsFromPlan(migration)) return { outcome: 'stop', reason: 'plan-differs' };
    // No blocker bears on the removal of records.
    const blockers = record.checkpoint.stage === 'finished' ? [] : record.blockers();
    if (blockers.length > 0) {
      if (!(await choosesToKeepLabel(migration, blockers))) return { outcome: 'stop', reason: 'blocker' };
      record.checkpoint.goal.method = 'annotation+label';
      record.checkpoint.scope = undefined;
      inventory.declared.clear();
      inventory.declaredAt.clear();
      record.report('installation', await installationFindings(migration, inventory.apps));
      return { outcome: 'keep-label' };
    }
    const findings = record.findings.map((found) => (record.accepts(found) ? { ...found, accepted: true } : found));
    const question = { briefing: await gateBriefing(migration), findings };
    const agreed = await askAndTakeLease(migration, record.isRollback ? 'Roll back?' : 'Migrate?', question);
    return agreed ? {} : { outcome: 'stop', reason: 'declined' };
  },
};

async function choosesToKeepLabel({ installation, record }: Migration, blockers: Finding[]): Promise<boolean> {
  const curable = record.checkpoint.goal.method === 'annotation' && blockers.some(({ curedByLabel }) => curedByLabel);
  // From annotation+label, keeping the label means staying put.
  if (!curable || record.checkpoint.plan || installation.settings.method === 'annotation+label') return false;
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

export const confirmResume: GateQuestion<'stop'> = {
  about: 'Ask whether to go on with a run that has already flipped, then take the Lease.',
  writes: [],
  outcomes: {
    stop: 'There is a blocker that has appeared since the flip, or a difference from the plan, or the answer is not yes.',
  },
  // After a kill: At most the Lease is left, which expires in a minute. `resume` asks again.
  async ask(migration) {
    const { record } = migration;
    const { checkpoint } = record;
    if (departsFromPlan(migration)) return { outcome: 'stop', reason: 'plan-differs' };
    if (record.blockers(foundAgain(record)).length > 0) return { outcome: 'stop', reason: 'blocker' };
    const agreed = await askAndTakeLease(migration, `Resume the run that began at ${checkpoint.startedAt}?`, {
      briefing: await gateBriefing(migration),
    });
    return agreed ? {} : { outcome: 'stop', reason: 'declined' };
  },
};
