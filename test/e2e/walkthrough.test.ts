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
import { pinPassword, randomChart } from '../scenarios/charts.ts';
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
import { watchConduct } from './conduct.ts';

// This follows docs/walkthrough.md, command by command. WALKTHROUGH names a file that gets all the output.
const APPS = Number(process.env.WALKTHROUGH_APPS ?? 6);
const TEAMS = ['shop', 'data', 'platform', 'previews'];
while (TEAMS.length < APPS * 0.15) TEAMS.push(`team-${String(TEAMS.length + 1).padStart(2, '0')}`);
const TWO_SCREENS = 80;
const LONG = 1_200_000 + APPS * 6000;

const settings = (data) => [configMap('argocd-cm', data, { labels: PART_OF })];
const web = (selector) => [service('web', { labels: { app: 'web' } }), serviceMonitor('web', selector)];

suite('argoCd', 'the walkthrough, while an ApplicationSet keeps adding apps', () => {
  const lab = useLab();
  const apps = {};
  const previews = [];
  const inGit = settingsData({});
  /** The commits that the plan has printed, and that are not merged yet. */
  let commits = [];
  const read = (file) => readFileSync(join(lab.dir, file), 'utf8');

  async function mergeNext() {
    for (const [key, value] of Object.entries(commits.shift().data)) {
      if (value === null) delete inGit[key];
      else inGit[key] = value;
    }
    await apps.argocd.commit(settings(inGit));
    await apps.argocd.refresh();
  }

  /** Runs a command, and merges a commit each time that it says so. */
  async function type(expected, line) {
    const options = { env: lab.env, extendEnv: false, cwd: lab.dir, reject: false, all: true, stdin: 'ignore' };
    const command = execa(process.execPath, [EXECUTABLE, ...line.split(' ')], options);
    for await (const printed of command.iterable({ from: 'stdout' }))
      if (printed.includes('Merge now. ')) await mergeNext();
    const { exitCode, all, stdout } = await command;
    const isJson = line.endsWith('-o json');
    if (process.env.WALKTHROUGH)
      appendFileSync(process.env.WALKTHROUGH, `\n$ argocd-retrack ${line}\n${isJson ? '' : all}\n(exit ${exitCode})\n`);
    expect(exitCode, all.slice(-6000)).toBe(expected);
    // The lines of progress, whose number depends on the machine, and the commits to paste are not counted.
    const prose = all.replace(/^\[.*\n/gm, '').replace(/^(Commit \d of|Merge now.*\n\n)[^]*?\n\n/gm, '');
    if (!isJson) expect.soft(prose.split('\n').length, all).toBeLessThan(TWO_SCREENS);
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

  /** Does `work` with a new app before it, and up to four more at intervals. */
  async function amongNewApps(work) {
    await addPreview();
    const doing = work();
    const ended = Promise.allSettled([doing]);
    for (let left = 4; left > 0 && !(await Promise.race([ended, sleep(8000, false, { ref: false })])); left--)
      await addPreview();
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
        ['argocd', settings(inGit), { project: 'platform', syncPolicy: SELF_HEAL }],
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
    expect(await type(0, 'audit')).toContain('may-render-at-random');
    expect(await type(2, 'audit --probe')).toContain('renders-at-random');
    await pinPassword(apps.postgres);
    await apps.postgres.refresh();
    const before = await lab.settle();
    const conduct = await watchConduct(lab);

    await type(0, 'rehearse --allow-new-apps');
    writeFileSync(join(lab.dir, 'plan.json'), await type(0, 'rehearse --allow-new-apps -o json'));
    commits = JSON.parse(read('plan.json')).handover;
    expect(commits).toHaveLength(3);
    await type(0, 'report plan.md --from plan.json');
    await type(0, 'report shop-plan.md --from plan.json --project shop');
    await amongNewApps(() => type(2, 'run --plan plan.json --project shop'));
    await amongNewApps(() => type(0, 'run --plan plan.json --project shop --yes'));
    expect([await lab.method(), commits.length]).toEqual(['annotation', 1]);
    expect(await type(0, 'status')).toContain('ignore-rule-in');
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
    expect(faults).toEqual([{ fault: 'changed', object: 'ApplicationSet/argocd/previews' }]);
    // The commits are deployed by the app that owns argocd-cm, and a new preview deploys itself.
    const lapses = (await conduct()).filter((lapse) => !lapse.includes('/preview-'));
    expect([commits, lapses]).toEqual([[], ['synced unasked: Application/argocd/argocd']]);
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
