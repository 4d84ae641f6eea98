import { readdirSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { beforeAll, describe, expect, it } from 'vitest';
import { needsSchemas } from '../lab/available.ts';
import { LABEL_KEY } from '../lab/installation.ts';
import { until } from '../lab/processes.ts';
import { suite, useLab } from '../lab/suite.ts';
import { watchForUnasked } from '../oracle/self-syncs.ts';
import { delayWrites } from '../scenarios/admission.ts';
import { AUTO, configMap, crd, crdWithSchema, object, ownedBy, service } from '../scenarios/manifests.ts';
import { blockers, exits, expectExit, trackingId } from './results.ts';

const FLIPPED = /\[review\] started/;
const painted = (colour, name = 'settings') => [configMap(name, { colour })];

suite('argoCd', 'deploys around the flip', () => {
  const lab = useLab();
  const colourOf = async (id) => (await lab.get(`ConfigMap/${id}`)).data.colour;
  const arrives = (id, colour) =>
    until(`${id} to be ${colour}`, async () => (await colourOf(id)) === colour, 45).then(
      () => true,
      () => false,
    );

  describe('while the run is held just after its flip', () => {
    const landed = {} as Record<string, boolean>;
    let away, folder, result, unasked;

    beforeAll(async () => {
      const piped = await lab.deploy('piped', painted('blue'));
      const files = (colour) => ({ 'one/all.yaml': painted(colour), 'two/all.yaml': painted('blue', 'other') });
      const two = await lab.deploy('two', files('blue'), { paths: ['one', 'two'], syncPolicy: AUTO });
      away = await lab.deploy('away', painted('blue'), { syncPolicy: AUTO });
      folder = fileURLToPath(away.url);
      const stop = await watchForUnasked(lab.api);

      const run = await lab.start(['run', '--yes', '--sync', 'none']);
      await run.pauseAt(FLIPPED, async () => {
        renameSync(folder, `${folder}-away`);
        const revision = await piped.commit(painted('green'));
        await piped.patch({ operation: { initiatedBy: { username: 'pipeline' }, sync: { revision } } });
        await two.commit(files('green'));
        await two.refresh();
        [landed.piped, landed.two] = await Promise.all(
          ['piped', 'two'].map((app) => arrives(`${app}/settings`, 'green')),
        );
      });
      result = await run.result;
      unasked = stop();
    });

    it("deploys a pipeline's patch of the operation at once", () => expect(landed.piped).toBe(true));
    it('deploys a commit to an app with two sources and no self-heal at once', () => expect(landed.two).toBe(true));
    it('writes no project, and has no app sync itself', () => expect(unasked).toEqual([]));

    it('deploys the commit with which a repository comes back', async () => {
      expectExit(result, 0, 3);
      renameSync(`${folder}-away`, folder);
      await away.commit(painted('green'));
      await away.refresh();
      // After any failed render, a newer Argo CD takes the first comparison for one with no new commit (state.go,
      // evaluateRevisionChanges). This one stands for the periodic refresh, which the lab does not have.
      await away.refresh();
      expect(await arrives('away/settings', 'green')).toBe(true);
      await exits(0, lab, ['run', '--yes']);
    });
  });

  it('takes off a label that a slow deploy with RespectIgnoreDifferences carries over its removal', async () => {
    await lab.reset();
    const content = (colour) => [...painted(colour), service('web', { annotations: { colour } })];
    const syncPolicy = { syncOptions: ['RespectIgnoreDifferences=true'] };
    const app = await lab.deploy('slow', content('blue'), { syncPolicy });
    const delay = await delayWrites(lab, 'slow');

    const run = await lab.start(['run', '--yes', '--sync', 'none']);
    const versions = await run.pauseAt(/\[sync\] started/, async () => {
      await app.commit(content('green'));
      await app.startSync();
      await delay.reached;
      return lab.api.record('Service/slow/web');
    });
    await run.printed(/\[verify\] started/);
    // Time enough for a run that did not wait for the deploy to take its last look.
    await sleep(3000);
    delay.release();
    expectExit(await run.result, 0);
    await app.synced();
    await delay.close();

    const states = (await versions()).map(
      ({ object: { metadata } }) => `${metadata.annotations.colour} ${metadata.labels?.[LABEL_KEY] ?? 'bare'}`,
    );
    const changes = states.filter((state, at) => state !== states[at - 1]);
    expect(changes).toEqual(['blue slow', 'blue bare', 'green slow', 'green bare']);
  });

  it.runIf(needsSchemas)('are not made to fail on a kind with no schema, as from 3.6 they would', async () => {
    await lab.reset();
    await lab.api.define(crd('example.com', 'Loose'));
    await lab.api.define(crdWithSchema('example.com', 'Typed'));
    const content = (kind, size) => [object('example.com/v1', kind, 'one', { spec: { size } })];
    const syncPolicy = { syncOptions: ['RespectIgnoreDifferences=true'] };
    const loose = await lab.deploy('loose', content('Loose', 1), { syncPolicy });
    const typed = await lab.deploy('typed', content('Typed', 1), { syncPolicy });

    for (const command of [['rehearse'], ['run', '--yes']]) {
      expect(blockers(await exits(2, lab, command))).toMatchObject([
        { code: 'deploys-would-fail', app: 'argocd/loose' },
      ]);
    }

    await exits(0, lab, ['run', '--yes', '--until', 'flip', '--accept', 'deploys-would-fail']);
    await Promise.all([loose.commit(content('Loose', 2)), typed.commit(content('Typed', 2))]);
    await expect(loose.sync()).rejects.toThrow('Failed to normalize target resources');
    await typed.sync();
    await exits(0, lab, ['resume', '--yes']);
    await loose.sync();
    expect((await lab.get('Loose/loose/one')).spec.size).toBe(2);
  });

  describe('after a run has died just after its flip', () => {
    let app;
    beforeAll(async () => {
      await lab.reset();
      app = await lab.deploy('web', painted('blue'), { syncPolicy: AUTO });
    });

    /** Every write to /dev/full fails as on a full disk. Returns the way back. */
    function fillDisk() {
      const state = lab.env.XDG_STATE_HOME;
      const journal = join(
        state,
        String(readdirSync(state, { recursive: true }).find((name) => /journal-/.test(name))),
      );
      renameSync(journal, `${journal}.kept`);
      symlinkSync('/dev/full', journal);
      return () => (rmSync(journal), renameSync(`${journal}.kept`, journal));
    }

    it.each(['SIGHUP', 'SIGTERM', 'SIGKILL', 'a full disk'])('lets everyone deploy: %s', async (death) => {
      await lab.api.remove('Lease/argocd/argocd-retrack');
      const run = await lab.start(['run', '--yes']);
      const undo = await run.pauseAt(FLIPPED, () => (death === 'a full disk' ? fillDisk() : void run.kill(death)));
      const { exitCode, stderr } = await run.result;
      undo?.();
      expect(exitCode, stderr).not.toBe(0);
      if (undo) expect(stderr).toContain('ENOSPC');
      expect(await lab.method()).toBe('annotation');

      await app.commit(painted(death));
      await app.refresh();
      expect(await arrives('web/settings', death)).toBe(true);
    });

    it('is finished by resume', async () => {
      await lab.api.remove('Lease/argocd/argocd-retrack');
      await exits(0, lab, ['resume', '--yes']);
      await exits(0, lab, ['verify']);
    });
  });

  describe('where someone else has flipped', () => {
    it('finishes a run that had paused before its own flip', async () => {
      await lab.reset();
      await lab.deploy('web', painted('blue'));
      await exits(0, lab, ['run', '--yes', '--until', 'stamp']);
      await lab.setMethod('annotation');
      await exits(0, lab, ['resume', '--yes', '--sync', 'none']);
      expect((await lab.get('ConfigMap/web/settings')).metadata.labels?.[LABEL_KEY]).toBeUndefined();
    });

    it('repairs a custom object that owns something, with no window and no write of argocd-cm', async () => {
      await lab.reset();
      await lab.api.create(crd('example.com', 'Widget'));
      await lab.deploy('shop', [object('example.com/v1', 'Widget', 'one', { spec: {} })], {
        syncPolicy: { automated: {} },
      });
      const owner = ownedBy(await lab.get('Widget/shop/one'));
      await lab.api.create(configMap('owned', undefined, { namespace: 'shop', ...owner }));
      await lab.setMethod('annotation');
      await lab.refreshAll();
      const [stop, versions] = [await watchForUnasked(lab.api), await lab.api.record('ConfigMap/argocd/argocd-cm')];

      await exits(0, lab, ['run', '--yes', '--settle', '1s']);
      expect(trackingId(await lab.get('Widget/shop/one'))).toBe('shop:example.com/Widget:shop/one');
      expect(stop()).toEqual([]);
      expect(await versions()).toHaveLength(1);
    });
  });
});
