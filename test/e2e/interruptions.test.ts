import { mkdtempSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeEach, expect, it } from 'vitest';
import { beforeSyncOf } from '../lab/cli.ts';
import { SETTINGS } from '../lab/installation.ts';
import { suite, useLab } from '../lab/suite.ts';
import { judge } from '../oracle/judge.ts';
import { plainApps } from '../scenarios/estates.ts';
import { addLabels, BACKUP } from '../scenarios/hazards-labels.ts';
import { watchConduct } from './conduct.ts';
import { appStates, exits, expectExit, findings } from './results.ts';

const KILLS = Number(process.env.KILLS ?? 30);
const KILLS_PER_MIGRATION = 6;
const WRITING = ['stamp', 'flip', 'review', 'sync'];

/** Numbers in [0, 1) from the Park-Miller generator. */
const seeded = (seed) => () => (seed = (seed * 48_271) % 2_147_483_647) / 2_147_483_647;

suite('argoCd', 'interruptions and other operators', () => {
  const lab = useLab();
  const elsewhere = () => ['--state-dir', mkdtempSync(join(lab.dir, 'colleague-'))];
  let before, conduct;

  async function arm() {
    await lab.reset();
    await plainApps(lab, 5);
    await addLabels(lab, 'ConfigMap/plain-2/settings', BACKUP);
    before = await lab.settle();
    conduct = await watchConduct(lab);
  }
  beforeEach(arm);

  async function expectMigrated() {
    expect(await lab.method()).toBe('annotation');
    expect(judge(before, await lab.settle())).toEqual([]);
    expect(await conduct()).toEqual([]);
  }

  it('stops for Ctrl-C before the flip, and after it takes one that a wrapper passes on for the same', async () => {
    const run = await lab.start(['run', '--yes']);
    await run.pauseAt(/\[stamp\] done/, run.interrupt);

    expectExit(await run.result, 130);
    expect(await lab.method()).toBe('label');

    const resumed = await lab.start(['resume', '--yes']);
    // Two of one signal would merge while the process is suspended.
    await resumed.pauseAt(/\[flip\] done/, () => (resumed.interrupt(), resumed.kill('SIGTERM')));

    expect(expectExit(await resumed.result, 130).stderr).not.toContain('Stopping at once');
    expect(await lab.get('Lease/argocd/argocd-retrack')).toBeUndefined();

    await exits(0, lab, ['resume', '--yes']);
    await expectMigrated();
  });

  it('syncs no finished app again after Ctrl-C in the middle of the sync', async () => {
    const beforeArgocd = beforeSyncOf({ 'argocd/plain-4': (run) => run.interrupt() });
    await exits(0, lab, ['run', '--yes', '--until', 'review']);
    const states = appStates(await exits(130, lab, ['resume', '--yes', '--concurrency', '1'], { beforeArgocd }));
    const finished = Object.keys(states).filter((name) => states[name] === 'synced');
    const operations = () =>
      Promise.all(finished.map(async (name) => (await lab.app(name).get()).status.operationState));
    const earlier = await operations();
    expect(finished).toHaveLength(3);

    const resumed = await exits(0, lab, ['resume', '--yes']);

    expect(await operations()).toEqual(earlier);
    expect(Object.values(appStates(resumed))).toEqual(Array(5).fill('synced'));
    await expectMigrated();
  });

  it('keeps a second operator out, and says who holds the Lease', async () => {
    const first = await lab.start(['run', '--yes']);
    const second = await first.pauseAt(/\[stamp\] done/, async () => {
      expect(await lab.get('Lease/argocd/argocd-retrack')).toBeDefined();
      const result = await lab.cli(['run', '--yes', ...elsewhere()]);
      expect(await lab.method()).toBe('label');
      return result;
    });

    expectExit(second, 1, 2);
    expect(second.stdout).toContain(hostname());
    expectExit(await first.result, 0);
    await expectMigrated();
  });

  it('lets a colleague with no checkpoint see the ignore rule and finish the job', async () => {
    const stopped = await exits(0, lab, ['run', '--yes', '--until', 'flip']);
    expect(stopped.json.next.join('\n')).toContain('resume');
    const colleague = elsewhere();

    expect(findings(await lab.cli(['status', ...colleague]), 'ignore-rule-in')).not.toEqual([]);
    await exits(0, lab, ['run', '--yes', ...colleague]);
    await expectMigrated();
  });

  it(
    `does no harm when killed, and resumes to the same end, ${KILLS} times`,
    { timeout: KILLS * 120_000 },
    async () => {
      const random = seeded(Number(process.env.SEED ?? 20_240_229));
      let kills = 0;

      const struck = {};

      /**
       * Kills a run a random time after a random line of its progress. The steps that write have few lines, so every
       * other kill counts from the start of one of them. Returns false if the run ended first.
       */
      async function kill(attempt) {
        const lines = 1 + Math.floor(random() * 16 * (attempt + 1));
        const step = WRITING[Math.floor(kills / 2) % 4];
        const mark = kills % 2 ? `\\[(${step}|sync)\\] started` : `^(?:.*\\n){${lines}}`;
        const delay = random() * 200;
        const run = await lab.start(['run', '--yes', '-v']);
        if (await run.printed(new RegExp(mark))) await sleep(delay);
        run.kill('SIGKILL');
        const result = await run.result;
        if (!result.signal) expectExit(result, 0);
        else struck[run.step()] = (struck[run.step()] ?? 0) + 1;
        return result.signal !== null;
      }

      while (kills < KILLS) {
        if (kills > 0) await arm();
        for (let attempt = 0; attempt < KILLS_PER_MIGRATION && (await kill(attempt)); attempt++) {
          kills++;
          // Before the flip the label is what tracks an object, so the annotation may still be missing.
          // After it, argocd-cm has the ignore rule.
          const method = await lab.method();
          const faults = judge(before, await lab.state(), { method: method === 'label' ? 'annotation+label' : method });
          const isAllowed = ({ fault, object }) => object === SETTINGS || (method === 'label' && fault === 'untracked');
          expect(
            faults.filter((found) => !isAllowed(found)),
            `after kill ${kills}`,
          ).toEqual([]);
        }
        await exits(0, lab, ['run', '--yes']);
        await expectMigrated();
      }
      console.info(`${kills} kills, none lost, by step: ${JSON.stringify(struck)}`);
      expect(WRITING.filter((step) => step in struck).length).toBeGreaterThan(1);
    },
  );
});
