import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { execa } from 'execa';
import pMap from 'p-map';
import { beforeAll, expect, it, onTestFinished } from 'vitest';
import { rollingSet, startApplicationSets } from '../lab/application-sets.ts';
import { EXECUTABLE } from '../lab/cli.ts';
import { LABEL_KEY, PART_OF, settingsData } from '../lab/installation.ts';
import { until } from '../lab/processes.ts';
import { suite, useLab } from '../lab/suite.ts';
import { judge } from '../oracle/judge.ts';
import { browserPath, launch } from '../report/browser.ts';
import { randomChart } from '../scenarios/charts.ts';
import {
  application,
  AUTO,
  configMap,
  namespace,
  project,
  SELF_HEAL,
  service,
  SERVICE_MONITOR_CRD,
  serviceMonitor,
} from '../scenarios/manifests.ts';
import { ourWindows } from './results.ts';

// This follows docs/walkthrough.md, command by command. WALKTHROUGH names a file that gets all the output.
const APPS = Number(process.env.WALKTHROUGH_APPS ?? 6);
const TEAMS = ['shop', 'data', 'platform', 'previews'];
while (TEAMS.length < APPS * 0.15) TEAMS.push(`team-${String(TEAMS.length + 1).padStart(2, '0')}`);
const TWO_SCREENS = 80;
const LONG = 300_000 + APPS * 6000;

const settings = (method) => [configMap('argocd-cm', settingsData({ method }), { labels: PART_OF })];
const web = (selector) => [service('web', { labels: { app: 'web' } }), serviceMonitor('web', selector)];

suite('argoCd', 'the walkthrough, while an ApplicationSet keeps adding apps', () => {
  const lab = useLab();
  const apps = {};
  const previews = [];
  const read = (file) => readFileSync(join(lab.dir, file), 'utf8');

  async function type(expected, line) {
    const options = { env: lab.env, extendEnv: false, cwd: lab.dir, reject: false, all: true, stdin: 'ignore' };
    const { exitCode, all, stdout } = await execa(process.execPath, [EXECUTABLE, ...line.split(' ')], options);
    const isJson = line.endsWith('-o json');
    if (process.env.WALKTHROUGH)
      appendFileSync(process.env.WALKTHROUGH, `\n$ argocd-retrack ${line}\n${isJson ? '' : all}\n(exit ${exitCode})\n`);
    expect(exitCode, all.slice(-6000)).toBe(expected);
    if (!isJson) expect(all.split('\n').length, all).toBeLessThan(TWO_SCREENS);
    return stdout;
  }

  async function addPreview() {
    const name = `preview-${previews.length + 1}`;
    await lab.api.create(namespace(name));
    previews.push(name);
    const generators = [{ list: { elements: previews.map((one) => ({ name: one })) } }];
    await lab.api.patch('ApplicationSet/argocd/previews', { spec: { generators } });
    await until(`the app ${name}`, () => lab.app(name).get());
  }

  /** Does `work` with a new app before it, and another every few seconds. */
  async function amongNewApps(work) {
    await addPreview();
    const doing = work();
    const ended = Promise.allSettled([doing]);
    while (!(await Promise.race([ended, sleep(8000, false, { ref: false })]))) await addPreview();
    return doing;
  }

  beforeAll(async () => {
    await startApplicationSets(lab);
    await lab.api.create(SERVICE_MONITOR_CRD);
    for (const name of TEAMS) await lab.api.create(project(name));
    const plain = Array.from({ length: APPS - 3 }, (_, index) => {
      const team = TEAMS[index % TEAMS.length];
      return [
        `${team}-app-${index}`,
        [configMap('settings'), service('api')],
        { project: team, syncPolicy: index % 2 ? undefined : AUTO },
      ];
    });
    await pMap(
      [
        ['web', web({ [LABEL_KEY]: 'web' }), { project: 'shop', into: 'shop', syncPolicy: AUTO }],
        ['postgres', randomChart(), { project: 'data', into: 'data', syncPolicy: SELF_HEAL }],
        ['argocd', settings('label'), { project: 'platform', syncPolicy: SELF_HEAL }],
        ...plain,
      ],
      async ([name, ...rest]) => (apps[name] = await lab.deploy(name, ...rest)),
      { concurrency: 12 },
    );
    const { url } = await lab.repository([configMap('settings')]);
    const set = rollingSet('previews', [], (name) => application(name, url, { project: 'previews', syncPolicy: AUTO }));
    await lab.api.create({ ...set, spec: { ...set.spec, strategy: undefined } });
    await addPreview();
    await lab.app(previews[0]).synced();
  }, LONG);

  it('goes from the audit to the closed ticket in three stages, under one plan', { timeout: LONG }, async () => {
    expect(await type(2, 'audit')).toContain('selector-breaks');
    await apps.web.commit(web({ app: 'web' }));
    await apps.web.refresh();
    await until(
      'the new selector',
      async () => (await lab.get('ServiceMonitor/shop/web')).spec.selector.matchLabels.app,
    );
    await apps.web.synced();
    await type(0, 'audit');
    const before = await lab.settle();

    await type(0, 'rehearse --max-freeze 5m --allow-new-apps');
    writeFileSync(join(lab.dir, 'plan.json'), await type(0, 'rehearse --max-freeze 5m --allow-new-apps -o json'));
    await type(0, 'report plan.md --from plan.json');
    await type(0, 'report shop-plan.md --from plan.json --project shop');
    await amongNewApps(() => type(2, 'run --plan plan.json --project shop'));
    expect(await amongNewApps(() => type(2, 'run --plan plan.json --project shop --yes'))).toContain(
      'Stopped in handover',
    );
    await apps.argocd.commit(settings('annotation'));
    await amongNewApps(() => type(2, 'resume --yes'));

    expect(await type(2, 'release argocd/postgres')).toContain('auto-sync will apply Secret/data/password');
    const ignoreDifferences = [{ kind: 'Secret', name: 'password', jsonPointers: ['/data/password'] }];
    await apps.postgres.patch({
      spec: { ignoreDifferences, syncPolicy: { syncOptions: ['RespectIgnoreDifferences=true'] } },
    });
    expect(await type(0, 'release argocd/postgres --yes')).toContain('Lifted 1 hold');
    await type(0, 'status');
    await amongNewApps(() => type(0, 'run --plan plan.json --project data,platform --yes'));
    await amongNewApps(() => type(0, 'run --plan plan.json --yes'));
    await Promise.all(previews.map((name) => lab.app(name).synced()));
    await type(0, 'verify');
    await type(0, 'status');
    await type(0, 'report migration.md');

    expect(read('migration.md')).toMatch(new RegExp(`Outcome: Finished[^]*${JSON.parse(read('plan.json')).plan.id}`));
    const faults = judge(before, await lab.settle()).filter(
      ({ fault, object }) => fault !== 'created' || !object.includes('preview-'),
    );
    expect(faults).toEqual([
      { fault: 'spec edited', object: 'Application/argocd/postgres' },
      { fault: 'changed', object: 'ApplicationSet/argocd/previews' },
    ]);
    expect(await ourWindows(lab)).toEqual([]);
    if (process.env.WALKTHROUGH)
      for (const file of ['shop-plan.md', 'migration.md']) appendFileSync(process.env.WALKTHROUGH, read(file));
  });

  it.skipIf(!browserPath)(
    'gives each team a page with its own apps and no other (needs Chromium)',
    { timeout: LONG },
    async () => {
      const browser = await launch();
      onTestFinished(() => browser.close());
      const page = await browser.newPage();
      const all = await lab.api.list('Application');
      for (const team of TEAMS) {
        await type(0, `report ${team}.html --project ${team}`);
        await page.goto(pathToFileURL(join(lab.dir, `${team}.html`)).href);
        const named = new Set((await page.locator('body').textContent()).match(/(?<!\w\/)argocd\/[a-z0-9-]+/g));
        const names = (isOwn) =>
          all.filter(({ spec }) => (spec.project === team) === isOwn).map(({ metadata }) => `argocd/${metadata.name}`);
        // The last previews may be younger than the last run.
        expect(names(true).filter((name) => !named.has(name) && !name.includes('/preview-'))).toEqual([]);
        expect(names(false).filter((name) => named.has(name))).toEqual([]);
        if (process.env.WALKTHROUGH && team === 'data')
          await page.screenshot({ path: `${process.env.WALKTHROUGH}.png`, fullPage: true });
      }
    },
  );
});
