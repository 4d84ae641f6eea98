import { beforeAll, describe, expect, it } from 'vitest';
import { METHOD } from '../lab/installation.ts';
import { suite, useLab } from '../lab/suite.ts';
import { judge } from '../oracle/judge.ts';
import { MESH } from '../scenarios/hazards-labels.ts';
import { arm, hazards } from '../scenarios/hazards.ts';
import { expectForetold, expectHarmlessRehearsal, rehearseAndRun } from './migration.ts';
import { exits, expectExit, findings, objectStates } from './results.ts';

const APPS = hazards.filter(({ name }) => ['manual', 'automatic', 'mesh', 'selective', 'unpruned'].includes(name));
const ORPHAN = 'ConfigMap/unpruned/old';

suite('upgrade', 'an upgrade from Argo CD 2 with the method unset', () => {
  const lab = useLab({ binary: process.env.ARGOCD_OLD_BIN, method: '' });
  let original;

  beforeAll(async () => {
    original = await arm(lab, APPS);
  });

  it('is foreseen by audit, which offers the pin', async () => {
    const found = findings(await exits(0, lab, ['audit']), 'upgrade-will-flip');
    expect(found).toMatchObject([{ severity: 'warning' }]);
    expect(JSON.stringify(found)).toContain(METHOD);
  });

  describe('afterwards', () => {
    beforeAll(async () => {
      await lab.restartArgoCd(process.env.ARGOCD_BIN);
      await lab.refreshAll();
    });

    it('verify says where things stand, with no checkpoint', async () => {
      const states = objectStates(await exits(2, lab, ['verify']));
      expect(states).toMatchObject({ 'Deployment/manual/web': 'unmigrated', [ORPHAN]: 'orphan' });
    });

    it('run repairs all but the orphan, as rehearsed', async () => {
      const migration = await rehearseAndRun(lab, 'upgraded');
      expectExit(migration.result, 2);
      expect(judge(original, migration.after)).toEqual([{ fault: 'untracked', object: ORPHAN }]);
      expect(migration.lapses).toEqual([]);
      expectHarmlessRehearsal(migration);
      expectForetold(migration);
    });

    it('the label wipe that was waiting does not come with the next sync', async () => {
      await lab.app('mesh').sync();
      expect((await lab.get('Namespace//mesh')).metadata.labels).toMatchObject(MESH);
    });

    it('--accept orphan gives the orphan back to its app, as rehearsed', async () => {
      const migration = await rehearseAndRun(lab, 'upgraded-orphan', { args: ['--accept', 'orphan'] });
      expectExit(migration.result, 0);
      expect([judge(original, migration.after), migration.lapses]).toEqual([[], []]);
      expect((await lab.app('unpruned').get()).status.resources.map(({ name }) => name)).toContain('old');
      expectForetold(migration);
    });
  });
});
