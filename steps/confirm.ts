import { askAndTakeLease } from '../src/changes/consent.ts';
import { gateBriefing } from '../src/checks/briefing.ts';
import { installationFindings } from '../src/checks/installation.ts';
import { departsFromPlan, forApproval, nameInPlan, writesAhead } from '../src/checks/plan.ts';
import type { Finding } from '../src/common/result.ts';
import { isCuredByLabel } from '../src/findings/catalogue.ts';
import { listProjects } from '../src/installation/projects.ts';
import type { Migration } from '../src/inventory/inventory.ts';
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
  ifKilled: 'At most the Lease is left, which expires in a minute. Run the command again.',
  async ask(migration) {
    const { installation, record, inventory } = migration;
    record.checkpoint.atGate = {
      blockers: forApproval(record, record.findings).map(nameInPlan),
      writes: writesAhead(migration),
    };
    if (departsFromPlan(migration)) return { outcome: 'stop' };
    // No blocker bears on the removal of records.
    const recordsOnly = record.checkpoint.stage === 'finished';
    const blockers = recordsOnly ? [] : record.blockers();
    if (blockers.length > 0) {
      if (!(await choosesToKeepLabel(migration, blockers))) return { outcome: 'stop' };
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
    if (!agreed) return { outcome: 'stop' };
    return recordsOnly ? { outcome: 'records-only' } : {};
  },
};

async function choosesToKeepLabel({ installation, record }: Migration, blockers: Finding[]): Promise<boolean> {
  const curable = record.checkpoint.goal.method === 'annotation' && blockers.some(isCuredByLabel);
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
