import { operatorAt } from './operator.ts';
import { readFileSync, writeFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { addApp, byHand, LABEL_KEY, manifest } from '../../src/cli/demo/builder.ts';
import { refOf } from '../../src/common/kube-object.ts';
import { FIXTURES } from '../findings/fixtures.ts';
import { failing, leftGit, monitor, monitored, service, SHARED, shop } from '../findings/sites.ts';
import { addProject, configMap, estate, plainApp, secret, SELF_HEAL, setMethod } from '../memory/estates.ts';
import { appStates, startsSync } from '../memory/harness.ts';

function at(site) {
  const operator = operatorAt(site);
  const type = (line) => operator.type(`argocd-retrack ${line}`);
  const report = async (flags = '', file = 'ticket.md') => (
    await type(`report ${file} ${flags}`),
    readFileSync(file, 'utf8')
  );
  return { type, report };
}

const twoTeams = () =>
  estate((argo) => {
    for (const project of ['north', 'south']) {
      addProject(argo, project);
      plainApp(argo, `${project}-web`, { spec: { project } });
      addApp(argo, `${project}-db`, {
        manifests: [secret(`${project}-db/key`)],
        spec: { project, ...SELF_HEAL },
      });
    }
  });

describe("a team's report", () => {
  it.each(['ticket.md', 'ticket.html'])(
    'has its own apps, findings and writes in %s, and nothing of another',
    async (file) => {
      const { type, report } = at(twoTeams());
      const { said, closing, ...plan } = await type('rehearse');
      writeFileSync('plan.json', JSON.stringify(plan));
      const { findings } = await type('run --yes --plan plan.json');

      const [before, after] = [
        await report('--from plan.json --project north', file),
        await report('--project north', file),
      ];

      expect(findings).toContainEqual(expect.objectContaining({ code: 'sync-passed-over', project: 'north' }));
      expect(before).toMatch(/We are going to change[^]*north-db/);
      expect(after).toMatch(/Argo CD has synced 1 app[^]*annotate configmaps.settings/);
      expect(before + after).not.toContain('south');
    },
  );

  it('tells of a selector outside any app that chooses one of its objects', async () => {
    const { type, report } = at(
      shop((argo) => (addApp(argo, 'web', { manifests: [service] }), byHand(argo, monitor(LABEL_KEY, 'web')))),
    );
    await type('run --yes');
    expect(await report('--project default')).toMatch(/Outcome: Needs attention[^]*selector-breaks/);
  });

  it('tells of a finding that names one of its objects, and no app', async () => {
    const { type, report } = at(shop());
    await type('status');
    writeFileSync('run.json', JSON.stringify(await FIXTURES['operator-reacted']()));
    expect(await report('--from run.json --project default')).toMatch(/Outcome: Needs attention[^]*operator-reacted/);
  });

  it('calls no plan approved, and says that a rollback is finished', async () => {
    const { type, report } = at(twoTeams());
    const { said, closing, ...plan } = await type('rehearse');
    writeFileSync('plan.json', JSON.stringify(plan));
    expect(await report('--from plan.json --project north')).not.toContain('Approved plan');

    for (const command of ['run', 'rollback']) await type(`${command} --yes`);
    const text = await report('--project north');
    expect([text.includes('Outcome: Finished'), text.includes('yet to finish')]).toEqual([true, false]);
  });

  it('is refused for a project that has no app', async () => {
    const { type } = at(twoTeams());
    await type('run --yes');
    expect((await type('report - --project east')).error.remedy).toContain('north, south');
  });
});

describe('the outcome of a record', () => {
  it('is Finished although a flag was refused afterwards', async () => {
    const { type, report } = at(shop());
    await type('run --yes');
    expect((await type('run --yes --exclude nobody')).exitCode).toBe(1);
    expect(await report()).toContain('**Outcome: Finished**');
  });

  it('is Finished after a last stage that had no app left, and a resume that was refused', async () => {
    const site = twoTeams();
    const { type, report } = at(site);
    const { said, closing, ...plan } = await type('rehearse');
    writeFileSync('plan.json', JSON.stringify(plan));
    await type('run --yes --plan plan.json --project north');
    for (const name of ['south-web', 'south-db']) site.world.remove(site.world.applicationRef(`argocd/${name}`));
    for (const path of ['ConfigMap/south-web/settings', 'Secret/south-db/key'])
      site.world.remove(refOf(site.world.hub, site.get(path)));
    for (let times = 0; times < 2; times++) expect((await type('run --yes --plan plan.json')).exitCode).toBe(0);

    expect((await type('resume --yes --settle 1s')).exitCode).toBe(1);
    expect(await report()).toContain('**Outcome: Finished**');
  });

  it('is Finished once verify has seen that the last finding is dealt with', async () => {
    const site = shop(leftGit);
    const { type, report } = at(site);
    expect((await type('run --yes')).exitCode).toBe(2);
    expect(await report()).toContain('Outcome: Needs attention');

    site.world.remove(refOf(site.world.hub, site.get('ConfigMap/shop/settings')));
    expect((await type('verify')).exitCode).toBe(0);
    expect(await report()).toMatch(/^(?![^]*## Next)[^]*Outcome: Finished/);
  });

  it('is Finished once the last stage is, and not before', async () => {
    const { type, report } = at(twoTeams());
    await type('run --yes --project north');
    expect(await report()).toContain('**Outcome: Not finished**');
    await type('run --yes');
    expect(await report()).toContain('**Outcome: Finished**');
  });

  it('is still the blocker that stopped a run, after a flag was refused', async () => {
    const { type, report } = at(shop(monitored(LABEL_KEY)));
    await type('run --yes');
    for (let times = 0; times < 2; times++) await type('run --yes --exclude nobody');
    for (const flags of ['', '--project default'])
      expect(await report(flags)).toMatch(/Outcome: Needs attention[^]*selector-breaks/);
  });

  it.each(['verify', 'run'])('is not Finished once `%s` has seen that the setting was put back', async (command) => {
    const site = shop();
    const { type, report } = at(site);
    await type('run --yes');
    setMethod(site.argo, 'label');
    await type(command);

    expect((await type('status')).summary).toContain('has been undone');
    expect(await report()).toContain('Outcome: Needs attention');
    expect(await report('--project default')).toMatch(/Outcome: Not finished[^]*tracks by label/);
  });
});

describe('the next command', () => {
  it('leads from audit to run, and from there to verify', async () => {
    const { type } = at(shop());
    expect((await type('audit')).next[0]).toBe('argocd-retrack run');
    expect((await type('run --yes')).next[0]).toBe('argocd-retrack verify');
  });

  it('is none in `status` beside a live run, which is no cause for alarm', async () => {
    const site = shop();
    const { type } = at(site);
    await type('run --yes --until stamp');
    setMethod(site.argo, 'annotation+label');
    const spec = { holderIdentity: 'ann@elsewhere pid 1', renewTime: '2999-01-01T00:00:00Z' };
    byHand(site.argo, manifest('coordination.k8s.io/v1', 'Lease', 'argocd/argocd-retrack', { spec }));

    expect(await type('status')).toMatchObject({ summary: 'A run is under way. Let it finish.', next: [] });
  });

  it.each(['refused', 'forbidden'])('leads to the commits where the flip is %s', async (fault) => {
    const operator = operatorAt(shop());
    const refusing = failing(
      ({ name, args }) => name === 'patch' && !args[2]?.dryRun && args[0].name === 'argocd-cm',
      fault,
    );
    const { next } = await operator.type('argocd-retrack run --yes', refusing);
    expect((await operator.type(`${next[0].replace(' --yes', '')} --yes`, refusing)).stopReason).toBe('handover');
  });

  it('leads to the commits where argocd-cm is changed back at once', async () => {
    const isFlip = ({ name, args }) => name === 'patch' && !args[2]?.dryRun && args[0].name === 'argocd-cm';
    const undone = { intercept: async (call, proceed) => (isFlip(call) ? call.args[2].before : proceed()) };
    const { next, error } = await operatorAt(shop()).type('argocd-retrack run --yes', undone);
    expect([error.message, next[0]]).toEqual([
      expect.stringMatching(/changed back/),
      expect.stringMatching(/--handover/),
    ]);
  });
});

it('fits a rehearsal of 200 apps on a screen, with its blocker last', async () => {
  const site = estate((argo) => {
    for (let number = 0; number < 200; number++) {
      addApp(argo, `app-${number}`, {
        manifests: [number % 2 ? secret(`app-${number}/key`) : configMap(`app-${number}/settings`)],
      });
    }
    monitored(LABEL_KEY)(argo);
  });

  const lines = (await at(site).type('rehearse')).closing.split('\n');

  expect(lines.length).toBeLessThan(35);
  expect(lines.slice(-10).join('\n')).toMatch(/blocker selector-breaks[^]*Next:/);
});

it('tells one story of an id that it wrote for an app which has been renamed since', async () => {
  const site = shop();
  const { type } = at(site);
  await type('run --yes --until stamp');
  site.world.remove(site.world.applicationRef('argocd/shop'));
  addApp(site.argo, 'store', { manifests: [configMap('shop/settings')], synced: false });

  const { message, fix } = (await type('audit')).findings.find(({ code }) => code === 'wrong-id');

  expect([message, fix]).toEqual([
    expect.stringContaining('written by argocd-retrack'),
    expect.stringMatching(/^We wrote/),
  ]);
});

it('syncs the first stage once, where Git declares the default key', async () => {
  const site = estate(
    (argo) => {
      for (const project of ['north', 'south']) {
        addProject(argo, project);
        const manifests = [configMap(`${project}/settings`, undefined, { labels: { [SHARED]: project } })];
        addApp(argo, project, { manifests, spec: { project } });
      }
    },
    { 'application.instanceLabelKey': SHARED },
  );
  const started = [];
  const intercept = (call, proceed) => (startsSync(call) && started.push(call.args[0].name), proceed());

  await site.perform('run', { projects: ['north'], intercept });
  const result = await site.perform('run', { projects: ['south'], intercept });

  expect([result.stopReason, appStates(result)]).toEqual(['done', { north: 'synced', south: 'synced' }]);
  expect(started).toEqual(['north', 'south']);
});
