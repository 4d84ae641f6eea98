import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, describe, expect, it } from 'vitest';
import { syncableCrd } from '../lab/crds.ts';
import { toYaml } from '../lab/git.ts';
import { LABEL_KEY, METHOD, SETTINGS } from '../lab/installation.ts';
import { until } from '../lab/processes.ts';
import { suite, useLab } from '../lab/suite.ts';
import { watchLabels } from '../oracle/label-watch.ts';
import { watchForUnasked } from '../oracle/self-syncs.ts';
import { configMap, SELF_HEAL } from '../scenarios/manifests.ts';
import { expectExit, findings, trackingId } from './results.ts';

const RULE = 'resource.customizations.ignoreDifferences.all';
const OWN_RULE = '# Set by the mesh.\njsonPointers:   [/data/injected]\n';
const FOREIGN = { backup: 'daily' };
const LARGE = '1234567890123456789';
const SERVER_SIDE_DIFF = { annotations: { 'argocd.argoproj.io/compare-options': 'ServerSideDiff=true' } };

const bare = (colour, more = {}) => configMap('settings', { colour, ...more });
const labelled = (colour, labels = {}, name = 'settings') =>
  configMap(name, { colour }, { labels: { tier: 'web', ...labels } });
const widget = (colour) =>
  `apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: one, labels: {tier: web}}\nspec: {account: ${LARGE}, colour: ${colour}}\n`;

/** Apps that heal themselves, each of which a bare change of method turns OutOfSync or harms at its next deploy. */
const APPS = {
  bare: { files: (colour) => [bare(colour, { injected: 'no' })] },
  renamed: { files: (colour) => [labelled(colour, { [LABEL_KEY]: 'release' })] },
  'server-diff': { files: (colour) => [labelled(colour)], metadata: SERVER_SIDE_DIFF },
  'two-sources': {
    files: (colour) => ({
      'one/all.yaml': [bare(colour)],
      'two/all.yaml': [labelled('blue', { [LABEL_KEY]: 'release' }, 'other')],
    }),
    paths: ['one', 'two'],
  },
  replace: { files: (colour) => [labelled(colour)], syncOptions: ['Replace=true'] },
  large: {
    files: (colour) => ({ 'app/all.yaml': widget(colour) }),
    syncOptions: ['ServerSideApply=true', 'RespectIgnoreDifferences=true'],
    // Under the server-side diff that 3.6 would give it, this app is never Synced, with no migration too.
    metadata: { annotations: { 'argocd.argoproj.io/compare-options': 'ServerSideDiff=false' } },
  },
};

const asks = (run, times) => run.printed(new RegExp(`(Merge now[^]*){${times}}`));

const rungOf = ({ data }) => {
  const ignored = ['label', 'annotation'].find((map) => data[RULE]?.includes(`/metadata/${map}s/`));
  return ignored ? `${data[METHOD]}, ignoring the ${ignored}` : data[METHOD];
};

suite('argoCd', 'the ladder', () => {
  const lab = useLab({ settings: { [RULE]: OWN_RULE } });
  const apps = {} as Record<string, Awaited<ReturnType<typeof lab.deploy>>>;
  const idOf = (name) => (name === 'large' ? 'Widget/large/one' : `ConfigMap/${name}/settings`);
  const labelsOf = async (id) => (await lab.get(id)).metadata.labels ?? {};
  const deploying = new Set();
  let deploys = 0;

  /** A commit to each of these apps, once it has been deployed. */
  async function deploy(names = Object.keys(APPS)) {
    const colour = `colour-${++deploys}`;
    const one = async (name) => {
      deploying.add(name);
      await apps[name].commit(APPS[name].files(colour));
      await apps[name].refresh();
      await until(`${name} to deploy`, async () => JSON.stringify(await lab.get(idOf(name))).includes(`"${colour}"`));
      await apps[name].synced();
      await apps[name].refresh().then(apps[name].synced);
      deploying.delete(name);
    };
    await Promise.all(names.map(one));
  }

  /** Runs a command while the app with two sources is compared without a pause, and gives what was seen meanwhile. */
  async function observed(args, meanwhile) {
    const versions = await lab.api.record(SETTINGS);
    const unasked = await watchForUnasked(lab.api, (name) => deploying.has(name));
    const run = await lab.start([...args, '--yes']);
    let running = true;
    const comparing = (async () => {
      for (; running; await sleep(300)) {
        await apps['two-sources'].patch({ metadata: { annotations: { 'argocd.argoproj.io/refresh': 'hard' } } });
      }
    })();
    const [result] = await Promise.all([run.result, meanwhile(run)]).finally(() => (running = false));
    await comparing;
    await Promise.all(Object.values(apps).map((app) => app.refresh()));
    await lab.settle();
    return { result, unasked: unasked(), rungs: (await versions()).map(({ object }) => rungOf(object)) };
  }

  beforeAll(async () => {
    await lab.api.define(syncableCrd('example.com', 'Widget'));
    const create = async ([name, { files, syncOptions, ...more }]) =>
      (apps[name] = await lab.deploy(name, files('blue'), { syncPolicy: { ...SELF_HEAL, syncOptions }, ...more }));
    await Promise.all(Object.entries(APPS).map(create));
    await lab.api.patch(idOf('bare'), { metadata: { labels: FOREIGN }, data: { injected: 'yes' } });
    await lab.api.patch(idOf('two-sources'), { metadata: { labels: FOREIGN } });
    await lab.refreshAll();
  });

  describe('going up, with deploys after the stamp and after the flip', () => {
    let seen, lapses;
    beforeAll(async () => {
      const watch = await watchLabels(lab.api, idOf('bare'), FOREIGN);
      seen = await observed(['run'], async (run) => {
        await run.pauseAt(/\[flip\] started/, async () => {
          await deploy(['replace', 'renamed', 'two-sources']);
          expect(trackingId(await lab.get(idOf('replace')))).toBeUndefined();
        });
        await run.pauseAt(/\[review\] started/, () => deploy(['large']));
      });
      lapses = await watch();
    });

    it('exits 0', () => void expectExit(seen.result, 0));
    it('has no app sync itself', () => expect(seen.unasked).toEqual([]));
    it('takes one rung at a time', () =>
      expect(seen.rungs).toEqual([
        'label',
        'annotation+label, ignoring the label',
        'annotation, ignoring the label',
        'annotation',
      ]));
    it('marks again what Replace has written', async () =>
      expect(trackingId(await lab.get(idOf('replace')))).toBe('replace:/ConfigMap:replace/settings'));
    it('rounds no large number', async () => {
      const { stdout } = await lab.kubectl(['get', '--raw', await lab.api.pathOf(idOf('large'))]);
      expect(stdout).toContain(`"account":${LARGE}`);
    });
    it("keeps the user's own rule in force, and gives its text back", async () => {
      expect((await lab.get(idOf('bare'))).data.injected).toBe('yes');
      expect((await lab.get(SETTINGS)).data[RULE]).toBe(OWN_RULE);
    });
    it('leaves the labels that Git declares and those of other writers', async () => {
      expect(lapses).toEqual([]);
      expect(await labelsOf(idOf('two-sources'))).toEqual(FOREIGN);
      expect(await labelsOf(idOf('renamed'))).toEqual({ tier: 'web', [LABEL_KEY]: 'release' });
    });
  });

  describe('coming down, with deploys after the labels are back and after the flip', () => {
    let seen;
    beforeAll(async () => {
      await deploy();
      seen = await observed(['rollback'], async (run) => {
        await run.pauseAt(/\[flip\] started/, () => deploy(['renamed', 'server-diff', 'replace', 'two-sources']));
        await run.pauseAt(/\[unstamp\] started/, () => deploy(['replace']));
      });
    });

    it('exits 0', () => void expectExit(seen.result, 0));
    it('has no app sync itself', () => expect(seen.unasked).toEqual([]));
    it('takes one rung at a time', () =>
      expect(seen.rungs).toEqual([
        'annotation',
        'annotation, ignoring the label',
        'annotation+label, ignoring the label',
        'annotation+label, ignoring the annotation',
        'label, ignoring the annotation',
        'label',
      ]));
    it.each(Object.keys(APPS))('leaves %s with its label and no id', async (name) => {
      const live = await lab.get(idOf(name));
      expect([live.metadata.labels[LABEL_KEY], trackingId(live)]).toEqual([name, undefined]);
    });
  });

  describe('where the Git of a paused app with two sources would wipe labels', () => {
    const files = (labels) => ({
      'one/all.yaml': [labelled('blue', {}, 'other')],
      'two/all.yaml': toYaml(configMap('settings', undefined, { labels })),
    });
    let paused, seen;
    /** The repo server remembers for minutes where a branch is, so the app names the commit. */
    async function follow(targetRevision) {
      const { sources } = (await paused.get()).spec;
      await paused.patch({ spec: { sources: sources.map((source) => ({ ...source, targetRevision })) } });
    }
    beforeAll(async () => {
      paused = await lab.deploy('paused', files(undefined), { paths: ['one', 'two'] });
      await lab.api.patch('ConfigMap/paused/settings', { metadata: { labels: FOREIGN } });
      await paused.patch({ metadata: { annotations: { 'argocd.argoproj.io/skip-reconcile': 'true' } } });
      await follow(await paused.commit(files(null)));
      seen = await observed(['run'], (run) =>
        run.pauseAt(/\[review\] started/, () => deploy(['renamed', 'server-diff', 'replace'])),
      );
    });

    it('keeps the label, and says why', () => {
      expect(expectExit(seen.result, 2).json.stopReason).toBe('label-kept');
      expect(findings(seen.result, 'wipe-not-defused')).toMatchObject([{ object: 'ConfigMap/paused/settings' }]);
    });
    it('has no app sync itself', () => expect(seen.unasked).toEqual([]));
    it('comes down one rung, and only then takes the rule out', () =>
      expect(seen.rungs.slice(2)).toEqual([
        'annotation, ignoring the label',
        'annotation+label, ignoring the label',
        'annotation+label',
      ]));
    it.each(Object.keys(APPS))('leaves %s with both marks', async (name) => {
      const live = await lab.get(idOf(name));
      expect([live.metadata.labels[LABEL_KEY], trackingId(live)]).toEqual([name, expect.stringMatching(`^${name}:`)]);
    });

    describe('after the fix, with two deploys that straddle the flip while the run is suspended', () => {
      let again;
      beforeAll(async () => {
        await follow(await paused.commit(files(undefined)));
        const args = ['--to', 'annotation', '--handover'];
        const commits = (await lab.cli(['audit', ...args])).json.handover;
        const merge = () => lab.api.patch(SETTINGS, { data: commits.shift().data });
        again = await observed(['run', '--sync', 'none', ...args], async (run) => {
          await asks(run, 1).then(merge);
          await asks(run, 2);
          await run.pause(async () => {
            await deploy(['bare']);
            await merge();
            const isWiped = async () => !('backup' in (await labelsOf(idOf('bare'))));
            await until('a deploy to wipe the labels', () => deploy(['bare']).then(isWiped));
          });
          await asks(run, 3).then(merge);
        });
      });

      it('finishes', async () => {
        expectExit(again.result, 0);
        expect(again.rungs.at(-1)).toBe('annotation');
        expect(await labelsOf('ConfigMap/paused/settings')).toEqual(FOREIGN);
      });
      it('has no app sync itself', () => expect(again.unasked).toEqual([]));
      it('puts back the labels that the second deploy has wiped', async () => {
        expect(findings(again.result, 'labels-put-back')).toMatchObject([{ object: idOf('bare') }]);
        expect(await labelsOf(idOf('bare'))).toEqual(FOREIGN);
      });
    });
  });
});

suite('argoCd', 'the ladder, where every jq expression times out', () => {
  const lab = useLab({ env: { ARGOCD_IGNORE_NORMALIZER_JQ_TIMEOUT: '1ns' } });

  it('hides the label all the same, and keeps an object that is deployed before the flip and has left Git by then', async () => {
    const files = APPS.renamed.files('blue');
    await lab.deploy('renamed', files, { syncPolicy: SELF_HEAL });
    const brief = await lab.deploy('brief', [bare('blue')]);
    const unasked = await watchForUnasked(lab.api);
    const commits = (await lab.cli(['audit', '--handover'])).json.handover;

    const run = await lab.start(['run', '--yes', '--handover']);
    for (const [index, { data }] of commits.entries()) {
      if (!(await asks(run, index + 1))) expectExit(await run.result, 0);
      await run.pause(async () => {
        if (index === 0) {
          await brief.commit([bare('blue'), configMap('passing')]);
          await brief.sync();
          await brief.commit([bare('blue')]);
        }
        await lab.api.patch(SETTINGS, { data });
        if (index === 0) {
          await until('Argo CD to lose sight of it', async () => (await brief.refresh()).status.resources.length === 1);
        }
      });
    }
    expectExit(await run.result, 0);
    await lab.refreshAll();

    expect(unasked()).toEqual([]);
    expect((await brief.get()).status.resources).toContainEqual(
      expect.objectContaining({ name: 'passing', requiresPruning: true }),
    );
  });
});
