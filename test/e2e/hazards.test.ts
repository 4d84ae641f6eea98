import { expect, it } from 'vitest';
import { LABEL_KEY, SETTINGS } from '../lab/installation.ts';
import { until } from '../lab/processes.ts';
import { suite, useLab } from '../lab/suite.ts';
import { judge } from '../oracle/judge.ts';
import { watchLabels } from '../oracle/label-watch.ts';
import { index, trackedObjects } from '../oracle/tracked.ts';
import { BACKUP, MESH } from '../scenarios/hazards-labels.ts';
import { arm, belongsTo, HAZARD_LAB, hazards } from '../scenarios/hazards.ts';
import { watchConduct } from './conduct.ts';
import { describeMigration } from './migration.ts';
import { appStates, blockers, exits, hasOurTag, objectStates, syncedByUs } from './results.ts';

const WATCHED = {
  'Namespace//mesh': MESH,
  'ConfigMap/healing/settings': BACKUP,
  'ConfigMap/replace/settings': BACKUP,
  'ConfigMap/adopted/settings': BACKUP,
};

/** The tracking label of each of a hazard's objects that still has one. */
function labelsLeft(hazard, state) {
  const labelled = [...index(state).values()].filter(({ object }) => object.metadata.labels?.[LABEL_KEY]);
  const own = labelled.filter(({ name }) => belongsTo(hazard, name));
  return Object.fromEntries(own.map(({ name, object }) => [name, object.metadata.labels[LABEL_KEY]]));
}

suite('argoCd', 'an installation full of hazards', () => {
  const lab = useLab(HAZARD_LAB);
  const watches = {};
  const stops = [];
  let versionsOfLarge, whileBlocked;

  /** Runs up to the blockers of the gate, and then to those of the probe, and follows the Fix of each. */
  async function clearBlockers(before) {
    const conduct = await watchConduct(lab);
    for (let round = 0; round < 2; round++) {
      const result = await exits(2, lab, ['run', '--yes']);
      const found = blockers(result).map(({ code, app }) => ({ code, app }));
      stops.push({ at: result.json.stoppedAt, found });
      for (const { apps, fix } of hazards) if (found.some(({ app }) => app in apps)) await fix?.(lab);
      await lab.refreshAll();
    }
    const faults = judge(before, await lab.settle(), { method: 'label' });
    whileBlocked = { method: await lab.method(), faults, lapses: await conduct() };
  }

  const options = {
    name: 'hazards',
    reset: false,
    async arm() {
      await clearBlockers(await arm(lab, hazards));
      for (const [id, labels] of Object.entries(WATCHED)) watches[id] = await watchLabels(lab.api, id, labels);
      versionsOfLarge = await lab.api.record('Application/argocd/large');
    },
  };

  describeMigration('run', lab, options, (migration) => {
    it('is first stopped for each app that would sync itself, and for no other', () => {
      const expected = (code) =>
        hazards.filter(({ blocker }) => blocker === code).map(({ apps }) => ({ code, app: Object.keys(apps)[0] }));
      expect(stops).toEqual([
        { at: 'gate', found: expected('flip-starts-sync') },
        { at: 'probe', found: expected('renders-at-random') },
      ]);
    });

    it('changes nothing until their Fixes are followed', () => {
      const fixed = stops.flatMap(({ found }) =>
        found.map(({ app }) => ({ fault: 'spec edited', object: `Application/${app}` })),
      );
      expect(whileBlocked).toEqual({ method: 'label', faults: fixed, lapses: [] });
    });

    it.each(hazards.map((hazard) => [hazard.situation, hazard]))('handles %s', async (_situation, hazard) => {
      const { result, faults, after } = migration;
      expect(faults.filter(({ object }) => belongsTo(hazard, object))).toEqual([]);
      expect(labelsLeft(hazard, after)).toEqual(hazard.labels ?? {});

      for (const [name, allowed] of Object.entries(hazard.apps)) {
        const state = appStates(result)[name];
        expect([allowed].flat(), name).toContain(state);
        expect(syncedByUs(await lab.app(name).get()), `whether we synced ${name}`).toBe(state === 'synced');
      }
      for (const [id, state] of Object.entries(hazard.objects ?? {})) expect(objectStates(result)[id], id).toBe(state);

      const codes = result.json.findings.filter(({ app }) => app in hazard.apps).map(({ code }) => code);
      expect(codes).toEqual(expect.arrayContaining(hazard.findings ?? []));
    });

    it('reports as migrated exactly the objects that were tracked', () => {
      const objects = index(migration.before);
      const tracked = trackedObjects(migration.before, { labelKey: LABEL_KEY, namespace: 'argocd' });
      const migrated = Object.entries(objectStates(migration.result)).filter(([, state]) => state === 'migrated');
      expect(migrated.map(([id]) => id).sort()).toEqual([...tracked.keys()].map((key) => objects.get(key).name).sort());
    });

    it.each(Object.keys(WATCHED))("never takes another writer's label off %s", async (id) => {
      expect(await watches[id]()).toEqual([]);
    });

    it.each(['unpruned', 'prune-false', 'prune-confirm'])(
      'leaves %s listing the object that left Git',
      async (name) => {
        const { status } = await lab.app(name).get();
        expect(status.resources).toContainEqual(expect.objectContaining({ name: 'old', requiresPruning: true }));
      },
    );

    it.each(['release', 'server-diff', 'mesh', 'healing', 'selective'])('leaves %s Synced', async (name) => {
      expect((await lab.app(name).get()).status.sync.status).toBe('Synced');
    });

    it("syncs with the app's own options, less ApplyOutOfSyncOnly", async () => {
      const { operation } = (await versionsOfLarge()).find(({ object }) => hasOurTag(object)).object;
      expect(operation.sync.syncOptions).toEqual(['ServerSideApply=true', 'Validate=false']);
    });

    it('leaves self-heal at work, which the watch on our conduct sees', async () => {
      const conduct = await watchConduct(lab);
      await lab.api.patch('ConfigMap/automatic/settings', { data: { colour: 'red' } });
      await lab.api.patch('AppProject/argocd/closed', { spec: { description: 'Edited' } });
      await lab.api.patch(SETTINGS, { data: { 'ui.bannercontent': 'Edited' } });
      await until('self-heal', async () => (await lab.get('ConfigMap/automatic/settings')).data.colour === 'blue');
      expect(await conduct()).toEqual([
        'setting changed: ui.bannercontent',
        'spec written: AppProject/argocd/closed',
        'synced unasked: Application/argocd/automatic',
      ]);
    });
  });
});
