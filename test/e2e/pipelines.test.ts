import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { isIdle } from '../lab/apps.ts';
import { LABEL_KEY } from '../lab/installation.ts';
import { until } from '../lab/processes.ts';
import { suite, useLab } from '../lab/suite.ts';
import { configMap, wave } from '../scenarios/manifests.ts';
import { expectExit, findings, hasOurTag } from './results.ts';

const DEPLOYS = Number(process.env.PIPELINE_DEPLOYS ?? 48);
const NAMES = ['a', 'b', 'c'];
/** These pipelines deploy at the worst moment, which is when our sync of their app has just been asked for. */
const COLLIDING = ['cli-1', 'cli-4'];
const REFUSED = /another operation is already in progress/;
const all = (items, work) => Promise.all(items.map(work));

/** Every version of the release is in all three ConfigMaps, so whichever of them we sync, an undone deploy shows. */
const release = (version, inWaves) =>
  NAMES.map((name, at) => configMap(name, { version: String(version) }, inWaves && at === 2 ? wave(1) : {}));

suite('argoCd', 'a dozen pipelines that deploy throughout', () => {
  const lab = useLab();

  /** Each asks for one sync, and resolves with whether Argo CD took the request. */
  const ROUTES = {
    async api(name, revision) {
      const url = `http://${lab.env.ARGOCD_SERVER}/api/v1/applications/${name}/sync`;
      const headers = { 'content-type': 'application/json' };
      const response = await fetch(url, { method: 'POST', headers, body: JSON.stringify({ revision }) });
      const text = await response.text();
      if (!response.ok) expect(text).toMatch(REFUSED);
      return response.ok;
    },
    async cli(name) {
      const { failed, stderr } = await lab.argocd(['app', 'sync', name, '--async'], { reject: false });
      if (failed) expect(stderr).toMatch(REFUSED);
      return !failed;
    },
    async kubectl(name, revision, username) {
      const patch = JSON.stringify({ operation: { initiatedBy: { username }, sync: { revision } } });
      await lab.kubectl(['-n', 'argocd', 'patch', 'application', name, '--type=merge', '-p', patch]);
      return true;
    },
  };

  it(`has none of ${DEPLOYS} deploys undone or lost`, { timeout: 3_600_000 }, async () => {
    const pipelines = await all([...Array(12).keys()], async (number) => {
      const route = Object.keys(ROUTES)[number % 3];
      const name = `${route}-${number}`;
      const inWaves = number % 4 === 1;
      const app = await lab.deploy(name, release(0, inWaves), { sync: false });
      await ROUTES[route](name, (await app.get()).status.sync.revision, `${name}-first-deploy`);
      await until(`the first deploy of ${name}`, async () => (await app.refresh()).status.sync.status === 'Synced');
      await app.synced();
      const recordings = await all(NAMES, (key) => lab.api.record(`ConfigMap/${name}/${key}`));
      return { name, route, app, inWaves, recordings, history: await lab.api.record(app.id) };
    });
    const [lost, reported] = [[], []];
    const count = { deploys: 0, refused: 0, runs: 0 };
    let over = false;

    /** Resolves as soon as an operation of ours is on the app, or the test is over. */
    async function ourSyncOf(name) {
      let hasBegun = false;
      const listener = ({ object }) => (hasBegun ||= Boolean(object.operation) && hasOurTag(object));
      const watch = await lab.api.watch('Application/argocd', listener, `&fieldSelector=metadata.name=${name}`);
      while (!hasBegun && !over) await sleep(10);
      watch.destroy();
    }

    async function deployAgainAndAgain({ name, route, app, inWaves }) {
      for (let version = 1; !over; version++) {
        // A run keeps off an app that has been deployed since it began, so with rests at random it may sync none.
        await (COLLIDING.includes(name) ? ourSyncOf(name) : sleep(Math.random() * 4000));
        const revision = await app.commit(release(version, inWaves));
        const username = `${name}-deploy-${version}`;
        while (!(await ROUTES[route](name, revision, username))) await sleep(500, count.refused++);
        // The controller can miss an operation until the app changes.
        await until(`${username} to end`, () =>
          until('it', async () => isIdle(await app.get()), 8).catch(() => app.refresh().then(isIdle)),
        );
        const live = await all(NAMES, async (key) => (await lab.get(`ConfigMap/${name}/${key}`)).data.version);
        if (live.some((one) => one !== String(version))) lost.push(username);
        count.deploys++;
      }
    }

    async function migrateAgainAndAgain() {
      while (count.deploys < DEPLOYS || count.runs < 3) {
        const result = await lab.cli(['run', '--yes']);
        const met = findings(result, 'sync-request-met');
        expectExit(result, met.length > 0 ? 2 : 0);
        reported.push(...met.map(({ message }) => message));
        count.runs++;
        // With a label back, each app has work left, and the next run syncs it again.
        await all(pipelines, ({ name }) =>
          lab.api.patch(`ConfigMap/${name}/b`, { metadata: { labels: { [LABEL_KEY]: name } } }),
        );
      }
    }

    await Promise.all([migrateAgainAndAgain().finally(() => (over = true)), ...pipelines.map(deployAgainAndAgain)]);

    for (const recording of pipelines.flatMap(({ recordings }) => recordings)) {
      const versions = (await recording()).map(({ object }) => Number(object.data.version));
      expect(versions).toEqual(versions.toSorted((one, other) => one - other));
    }
    const ours = (await all(pipelines, ({ history }) => history())).flatMap((events) =>
      events.filter(({ object }, at) => object.operation && hasOurTag(object) && !events[at - 1]?.object.operation),
    );
    console.info(
      JSON.stringify({ ...count, ourSyncs: ours.length, lost: lost.length, reported: new Set(reported).size }),
    );
    expect(ours.length).toBeGreaterThan(0);
    expect([lost, reported]).toEqual([[], []]);
  });
});
