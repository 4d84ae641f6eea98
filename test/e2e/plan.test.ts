import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { LABEL_KEY } from '../lab/installation.ts';
import { suite, useLab } from '../lab/suite.ts';
import { judge } from '../oracle/judge.ts';
import { configMap, project, SELF_HEAL } from '../scenarios/manifests.ts';
import { watchConduct } from './conduct.ts';
import { exits, findings, trackingId } from './results.ts';

const APPS = { cart: 'shop', site: 'web', blog: 'web' };

suite('argoCd', 'an approved plan, in stages', () => {
  const lab = useLab();
  const run = ['run', '--plan', 'plan.json', '--yes'];
  let before, conduct;

  const objects = () => Promise.all(Object.keys(APPS).map((app) => lab.get(`ConfigMap/${app}/settings`)));
  const labelled = async () => (await objects()).flatMap(({ metadata }) => metadata.labels?.[LABEL_KEY] ?? []);
  const versions = (all) => all.map(({ metadata }) => metadata.resourceVersion);
  const controls = async () => [...(await lab.api.list('AppProject')), await lab.get('ConfigMap/argocd/argocd-cm')];

  beforeAll(async () => {
    for (const name of ['shop', 'web']) await lab.api.create(project(name));
    const deploy = ([name, inProject]) =>
      lab.deploy(name, [configMap('settings')], {
        project: inProject,
        metadata: { labels: { team: name } },
        ...(name === 'site' && { syncPolicy: SELF_HEAL }),
      });
    await Promise.all(Object.entries(APPS).map(deploy));
    writeFileSync(join(lab.dir, 'plan.json'), (await exits(0, lab, ['rehearse'])).stdout);
  });

  it('is refused for a new app, with no write', async () => {
    const late = await lab.deploy('late', [configMap('settings')], { sync: false, createNamespace: false });
    const watched = async () => versions([...(await objects()), ...(await controls())]);
    const untouched = await watched();

    const refused = await exits(2, lab, run);

    expect(refused.json.stopReason).toBe('plan-differs');
    expect(findings(refused, 'plan-differs').map(({ app }) => app)).toEqual(['argocd/late']);
    expect(await watched()).toEqual(untouched);
    expect(await lab.get('Lease/argocd/argocd-retrack')).toBeUndefined();
    await lab.api.remove(late.id);
  });

  it('stamps every app and finishes one project, and status shows the rest', async () => {
    before = await lab.state();
    conduct = await watchConduct(lab);

    const { json } = await exits(0, lab, [...run, '--project', 'shop']);
    const status = await exits(0, lab, ['status']);

    expect(json.stopReason).toBe('stage-done');
    expect((await objects()).map(trackingId)).not.toContain(undefined);
    expect(await labelled()).toEqual(['site', 'blog']);
    expect(findings(status, 'ignore-rule-in')).toHaveLength(1);
    expect(status.json).toMatchObject({
      planId: json.planId,
      left: [{ project: 'web', apps: ['argocd/blog', 'argocd/site'] }],
    });
  });

  it('finishes the others by label with no checkpoint, and takes the ignore rule out', async () => {
    const { json } = await exits(0, lab, [...run, '-l', 'team in (site,blog)', '--state-dir', 'elsewhere']);

    expect(json.stopReason).toBe('done');
    expect(await labelled()).toEqual([]);
    await lab.refreshAll();
    expect(judge(before, await lab.settle())).toEqual([]);
    expect(await conduct()).toEqual([]);
  });
});
