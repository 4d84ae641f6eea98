import fc from 'fast-check';
import { expect, it } from 'vitest';
import { addApp, byHand, commit, manifest } from '../../src/cli/demo/builder.ts';
import { describeApp, isTracked } from '../../src/rehearsal/model/compare-app.ts';
import { judge } from '../oracle/judge.ts';
import { TRACKING_ID } from '../oracle/tracked.ts';
import { configMap, estate, inWave, labelled, secret } from '../memory/estates.ts';
import { appStates, codesOf, rehearseOn } from '../memory/harness.ts';
import { SWEEPS, watchPromises, watchTracking } from './promises.ts';

const RUNS = { seed: 20_250_506, numRuns: Number(process.env.PROPERTY_RUNS ?? (SWEEPS ? 200 : 50)) };
const OPTIONS = ['ApplyOutOfSyncOnly=true', 'ServerSideApply=true', 'Replace=true', 'RespectIgnoreDifferences=true'];

const apps = fc.array(
  fc.record({
    automated: fc.constantFrom(undefined, {}, { prune: true }, { selfHeal: true }, { prune: true, selfHeal: true }),
    options: fc.subarray(OPTIONS, { maxLength: 2 }),
    objects: fc.array(
      fc.record({ wave: fc.integer({ min: -1, max: 1 }), ownLabel: fc.boolean(), foreignLabel: fc.boolean() }),
      { minLength: 1, maxLength: 3 },
    ),
    twist: fc.constantFrom('none', 'none', 'random', 'commit', 'pruned', 'drift', 'ignored', 'broken', 'stranger'),
  }),
  { minLength: 1, maxLength: 4 },
);

function build(plans, version = undefined) {
  const fill = (argo) =>
    plans.forEach(({ automated, options, objects, twist }, number) => {
      const name = `app-${number}`;
      const manifests = objects.map(({ wave, ownLabel }, index) =>
        configMap(`${name}/c${index}`, undefined, { ...inWave(wave), ...(ownLabel && { labels: { team: 'a' } }) }),
      );
      const random = twist === 'random';
      const spec = {
        syncPolicy: { automated, syncOptions: options },
        ignoreDifferences: twist === 'ignored' ? [{ kind: 'ConfigMap', name: 'c0' }] : [],
      };
      addApp(argo, name, {
        manifests: [...manifests, random ? secret(`${name}/password`) : configMap(`${name}/extra`)],
        random,
        spec,
      });
      if (twist === 'commit')
        commit(argo, name, ([first, ...rest]) => [{ ...first, data: { colour: 'red' } }, ...rest]);
      if (twist === 'pruned') commit(argo, name, (all) => all.slice(0, -1));
      if (twist === 'broken') commit(argo, name, () => undefined);
      if (twist === 'drift' || twist === 'ignored') byHand(argo, configMap(`${name}/c0`, { colour: 'green' }));
      if (twist === 'stranger') byHand(argo, configMap(`${name}/theirs`, undefined, labelled(name)));
      objects.forEach(({ foreignLabel }, index) => {
        if (foreignLabel)
          byHand(argo, manifest('v1', 'ConfigMap', `${name}/c${index}`, {}, { labels: { backup: 'daily' } }));
      });
    });
  return estate(fill, {}, version);
}

it('migrates any installation with no fault, as rehearsed, and rolls it back with none', async () => {
  await fc.assert(
    fc.asyncProperty(
      apps,
      fc.constantFrom('v2.14.21', 'v3.5.1'),
      fc.constantFrom('all', 'canary'),
      async (plans, version, sync) => {
        const site = build(plans, version);
        const [before, broken] = [site.state(), watchPromises(site)];
        // Only an app that does not render can raise this blocker here, and the judge still counts every lost label.
        const accepted = plans.some(({ twist }) => twist === 'broken') ? ['wipe-not-defused'] : [];
        const rehearsal = await rehearseOn(await site.snapshot(), 'run', { sync, accepted });
        // A real controller compares every app when argocd-cm changes, and the model only when it is told to.
        const intercept = ({ writes, args }, proceed) =>
          proceed().finally(() => writes && args[0].name === 'argocd-cm' && site.argo.refreshAll());

        const result = await site.perform('run', { sync, accepted, intercept });

        site.argo.refreshAll();
        expect([result.error, broken()]).toEqual([undefined, []]);
        if (plans.some(({ twist, automated }) => twist === 'random' && automated)) {
          expect([result.exitCode, codesOf(result)]).toEqual([2, expect.arrayContaining(['renders-at-random'])]);
          expect(judge(before, site.state(), { method: 'label' })).toEqual([]);
          return;
        }
        expect(judge(before, site.state())).toEqual([]);
        if (!plans.some(({ twist }) => twist === 'random')) {
          expect(result.exitCode).toBe(0);
          expect(appStates(rehearsal)).toEqual(appStates(result));
        }

        await site.perform('rollback', { accepted: ['rollback-prunes'], intercept });

        site.argo.refreshAll();
        expect([site.method(), broken()]).toEqual(['label', []]);
        expect(judge(before, site.state(), { method: 'label' })).toEqual([]);
      },
    ),
    RUNS,
  );
});

/** Deletes an app with its objects, of which Argo CD finds only those that are tracked. */
function deleteApp(world, name) {
  const application = world.get(world.applicationRef(name));
  if (!application) return;
  const { app } = describeApp(world, application);
  for (const ref of world.markedFor(app.instance)) {
    const live = world.get(ref);
    if (live && ref.cluster === app.cluster && isTracked(world, app, live)) world.remove(ref);
  }
  world.remove(world.applicationRef(name));
}

/** The model's server-side apply takes an id off whoever wrote it, where Kubernetes would leave ours. */
const STRIPS_IDS = ['Replace=true', 'ServerSideApply=true'];

const events = fc.array(
  fc.record({ at: fc.nat(300), app: fc.nat(3), what: fc.constantFrom('commit', 'create', 'delete') }),
  { minLength: 1, maxLength: 4 },
);

it('keeps every object tracked while commits, new apps and deletions arrive', async () => {
  await fc.assert(
    fc.asyncProperty(apps, events, async (plans, arrivals) => {
      const site = build(plans);
      const untracked = watchTracking(site);
      const original = site.clone();
      const lapses = [];
      const committed = new Set();
      const deleted = new Set();
      let calls = 0;
      const happen = ({ app, what }, index) => {
        const name = `app-${app % plans.length}`;
        if (what === 'create')
          addApp(site.argo, `new-${index}`, {
            manifests: [configMap(`new-${index}/settings`)],
            synced: false,
            spec: { syncPolicy: { automated: {} } },
          });
        else if (what === 'delete') {
          deleted.add(name);
          deleteApp(site.argo.world, `argocd/${name}`);
        } else if (plans[app % plans.length].twist !== 'broken') {
          committed.add(name);
          commit(site.argo, name, ([first, ...rest]) => [
            { ...first, data: { colour: 'gold' } },
            ...rest,
            configMap(`${name}/added-${index}`),
          ]);
        }
      };
      // A sync that takes the ids off can come between our last look and the flip. They must be back when that step ends.
      const stripped = new Set();
      const intercept = async ({ writes, run }, proceed) => {
        arrivals.forEach((arrival, index) => {
          if (arrival.at !== calls) return;
          happen(arrival, index);
          const number = arrival.app % plans.length;
          const strips = plans[number].options.some((option) => STRIPS_IDS.includes(option));
          if (run.step === 'flip' && arrival.what === 'commit' && strips) stripped.add(`app-${number}`);
        });
        calls++;
        const answer = await proceed();
        const isDue = (key) => run.step !== 'flip' || !stripped.has(key.split('/')[1]);
        if (writes) lapses.push(...untracked().filter(isDue));
        return answer;
      };

      const result = await site.perform('run', { intercept, accepted: ['renders-at-random', 'wipe-not-defused'] });

      site.argo.refreshAll();
      expect(result.error).toBeUndefined();
      expect(result.stoppedAt).toBe('done');
      expect(lapses).toEqual([]);
      const written = site.world
        .all(site.world.hub)
        .filter(({ metadata }) => metadata.managedFields?.some(({ manager }) => manager === 'argocd-controller'));
      expect(
        written.filter(({ metadata }) => !metadata.annotations?.[TRACKING_ID] || deleted.has(metadata.namespace)),
      ).toEqual([]);
      plans.forEach(({ automated, twist }, number) => {
        const name = `app-${number}`;
        if (deleted.has(name) || twist === 'ignored') return;
        // A commit deploys in full where auto-sync is on, and not at all where it is off.
        const colour = automated && committed.has(name) ? 'gold' : original.get(`ConfigMap/${name}/c0`).data.colour;
        expect(site.get(`ConfigMap/${name}/c0`).data.colour, name).toBe(colour);
      });
    }),
    RUNS,
  );
});
