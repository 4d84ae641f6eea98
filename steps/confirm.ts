import { installationFindings } from '../src/checks/installation.ts';
import type { Finding } from '../src/common/result.ts';
import { gateBriefing, resumeBriefing } from '../src/gate/briefing.ts';
import { askAndTakeLease } from '../src/gate/consent.ts';
import { listProjects } from '../src/installation/projects.ts';
import type { Migration } from '../src/inventory/inventory.ts';
import { departsFromPlan, forApproval, foundAgain, nameInPlan, writesAhead } from '../src/plan/differences.ts';
import type { GateQuestion } from './step.ts';

export const confirmPlan: GateQuestion<'stop' | 'keep-label' | 'records-only'> = {
  about:
    'Stop for any blocker that is not accepted, and for any difference from an approved plan. Otherwise show what will be written, ask, and take the Lease.',
  writes: [],
  outcomes: {
    stop: 'There is a blocker or a difference from the plan, or the answer is not yes.',
    'keep-label': 'Offered a way round the blockers, the operator chose annotation+label.',
    'records-only': 'Only the records of earlier syncs are to be removed.',
  },
  // After a kill: At most the Lease is left, which expires in a minute. Run the command again.
  async ask(migration) {
    const { installation, record, inventory } = migration;
    record.checkpoint.atGate = {
      blockers: forApproval(record, record.findings).map(nameInPlan),
      writes: writesAhead(migration),
    };
    if (departsFromPlan(migration)) return { outcome: 'stop', reason: 'plan-differs' };
    // No blocker bears on the removal of records.
    const recordsOnly = record.checkpoint.stage === 'finished';
    const blockers = recordsOnly ? [] : record.blockers();
    if (blockers.length > 0) {
      if (!(await choosesToKeepLabel(migration, blockers))) return { outcome: 'stop', reason: 'blocker' };
      record.checkpoint.goal.method = 'annotation+label';
      record.checkpoint.scope = undefined;
      inventory.declared.clear();
      inventory.declaredAt.clear();
      const projects = await listProjects(installation.controlPlane);
      record.report('installation', await installationFindings(migration, inventory.apps, projects));
      return { outcome: 'keep-label' };
    }
    const findings = record.findings.map((found) => (record.accepts(found) ? { ...found, accepted: true } : found));
    const question = { briefing: await gateBriefing(migration), findings };
    const agreed = await askAndTakeLease(migration, record.isRollback ? 'Roll back?' : 'Migrate?', question);
    if (!agreed) return { outcome: 'stop', reason: 'declined' };
    return recordsOnly ? { outcome: 'records-only' } : {};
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
    stop: 'There is a blocker that has appeared since the thaw, or a difference from the plan, or the answer is not yes.',
  },
  // After a kill: At most the Lease is left, which expires in a minute. `resume` asks again.
  async ask(migration) {
    const { record } = migration;
    const { checkpoint } = record;
    if (departsFromPlan(migration)) return { outcome: 'stop', reason: 'plan-differs' };
    if (record.blockers(foundAgain(record)).length > 0) return { outcome: 'stop', reason: 'blocker' };
    const agreed = await askAndTakeLease(migration, `Resume the run that began at ${checkpoint.startedAt}?`, {
      briefing: await resumeBriefing(migration),
    });
    return agreed ? {} : { outcome: 'stop', reason: 'declined' };
  },
};
