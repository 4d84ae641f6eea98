import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { suite, useLab } from '../lab/suite.ts';
import { judge } from '../oracle/judge.ts';
import { watchLabels } from '../oracle/label-watch.ts';
import { MESH } from '../scenarios/hazards-labels.ts';
import { arm, belongsTo, HAZARD_LAB, hazards } from '../scenarios/hazards.ts';
import { publishedRunbook } from '../scenarios/published-runbook.ts';
import { recordFixture, recording } from './fixtures.ts';

const withoutHash = (object) => object.replace(/^(ReplicaSet\/.*)-\w+$/, '$1');

suite('argoCd', 'the published runbook', () => {
  const lab = useLab(HAZARD_LAB);
  let faults, reported, meshLapses;

  beforeAll(async () => {
    const before = await arm(lab, hazards);
    const snapshot = join(lab.dir, 'snapshot.json');
    if (recording) expect((await lab.cli(['snapshot', snapshot])).exitCode).toBe(0);
    const stopWatching = await watchLabels(lab.api, 'Namespace//mesh', MESH);

    reported = await publishedRunbook(lab);

    faults = judge(before, await lab.state());
    meshLapses = await stopWatching();
    recordFixture('published-runbook', snapshot, 'faults.json', faults);
  });

  it.each(hazards.map((hazard) => [hazard.harm?.length ? 'harms' : 'migrates', hazard.situation, hazard]))(
    '%s %s',
    (_verb, _situation, hazard) => {
      const found = faults.filter(({ object }) => belongsTo(hazard, object));
      expect(found.map(({ fault, object }) => `${fault}: ${withoutHash(object)}`)).toEqual(hazard.harm ?? []);
    },
  );

  it('harms nothing else', () => {
    expect(faults.filter(({ object }) => !hazards.some((hazard) => belongsTo(hazard, object)))).toEqual([]);
  });

  it('is caught by the label watch', () => {
    expect(meshLapses).not.toEqual([]);
  });

  it('notices one of its faults', () => {
    expect(reported).toEqual(['Service/broken/web']);
  });
});
