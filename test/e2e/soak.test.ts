import { expect, it } from 'vitest';
import { applyBringsDiff, argoVersion } from '../lab/available.ts';
import { suite } from '../lab/suite.ts';
import { createDraw, plainPlan } from '../soak/draw.ts';
import { appsIn, judgeTrial } from '../soak/judge.ts';
import { wasKilled } from '../soak/operator.ts';
import { runWithControl } from '../soak/trial.ts';

const trialOf = (plan, run = {}) => runWithControl({ ...plan, run: { ...plan.run, sync: 'none', ...run } });

const blockedBy = ({ told }, code) => {
  const blockers = told.flatMap(({ json }) => json?.findings ?? []).filter(({ severity }) => severity === 'blocker');
  return [...new Set(blockers.filter((one) => one.code === code).flatMap(appsIn))].sort();
};

suite('argoCd', 'a generated installation', () => {
  it('is migrated among its actors and killed on the way, with no harm, no false "clean" and no false alarm', async () => {
    const kills = [{ step: 'flip', afterMs: 100, signal: 'SIGKILL' }];
    const plan = createDraw(argoVersion, 5, 12).next();
    // A RollingSync sometimes answers one commit with two syncs. That is a race, which a control need not meet, so here
    // nobody commits to such an app, and any sync of it is the migration's doing.
    const apps = plan.apps.map((app) =>
      app.owner === 'rolling-sync' ? { ...app, actor: 'none', password: 'none' } : app,
    );
    const record = await trialOf({ ...plan, apps }, { kills });
    expect(judgeTrial(record)).toEqual([]);
    expect(record.restlessBefore).toEqual([]);
    expect(record.deploys.length).toBeGreaterThan(0);
    expect(record.told.filter(wasKilled)).toHaveLength(1);
  });

  it("is migrated by the commits of its owner, beside that owner's own rule", async () => {
    // Self-heal sometimes repeats a deploy, with no migration too. That is a race, which a control seldom meets
    // in the same trial, so here nobody deploys the app that heals itself.
    const deployed = ['commit', 'api', 'kubectl'].map((actor) => ({ policy: 'automated', actor }));
    const plan = plainPlan([...deployed, { policy: 'self-heal', actor: 'none' }]);
    const record = await trialOf(plan, { handover: true, rule: 'same-key' });
    expect(judgeTrial(record)).toEqual([]);
    expect(record.rehearsal.json.handover).toHaveLength(3);
  });

  it('is stopped by a wipe that local manifests hide', async () => {
    const record = await trialOf(plainPlan([{ labels: 'null', last: 'local' }]));
    expect(judgeTrial(record)).toEqual([]);
    expect(blockedBy(record, 'wipe-not-defused')).toEqual(['argocd/app-0']);
  });

  it('is stopped by a custom resource that would heal itself without end, unless its diff hides that', async () => {
    const nulled = { content: 'custom', labels: 'null', policy: 'self-heal', option: 'ServerSideApply=true' };
    const record = await trialOf(plainPlan([nulled, { ...nulled, content: 'application-set' }]), {
      accepts: 'beforehand',
    });
    expect(judgeTrial(record)).toEqual([]);
    expect(blockedBy(record, 'flip-starts-sync')).toEqual(
      applyBringsDiff(argoVersion) ? [] : ['argocd/app-0', 'argocd/app-1'],
    );
  });

  it('leaves no app with an exported manifest to sync without end', async () => {
    const exported = { source: 'helm', values: 'null', policy: 'automated', labels: 'none', annotation: 'exported' };
    expect(judgeTrial(await trialOf(plainPlan([exported])))).toEqual([]);
  });

  it('keeps the password of a self-healing random chart that takes values from a second source', async () => {
    const random = { source: 'values-ref', password: 'generated', policy: 'self-heal' };
    const record = await trialOf(plainPlan([random, { ...random, last: 'api' }]));
    expect(judgeTrial(record)).toEqual([]);
    expect(blockedBy(record, 'renders-at-random')).toEqual(['argocd/app-0', 'argocd/app-1']);
    for (const id of ['Secret/app-0/password', 'Secret/app-1/password']) {
      expect(record.after[id].data).toEqual(record.before[id].data);
    }
  });
});
