import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { worldOf } from '../../src/rehearsal/from-snapshot.ts';
import { readSnapshot } from '../../src/rehearsal/snapshot.ts';
import { codesOf, inMemory, rehearseOn } from '../memory/harness.ts';
import { judge } from '../oracle/judge.ts';
import { nameOf } from '../oracle/tracked.ts';
import { setMethod } from '../memory/estates.ts';

// What real Argo CDs did. `RECORD_FIXTURES=1 npm test`, with ARGOCD_BIN set, records them again.
const ROOT = join(import.meta.dirname, '../fixtures/real');
/** Version 0.1.0 made these, and they show that its snapshots still open. */
const RELEASED = ['2.14.21', '3.5.1'];
const recordings = (file) =>
  readdirSync(ROOT).flatMap((version) =>
    readdirSync(join(ROOT, version))
      .filter((scenario) => existsSync(join(ROOT, version, scenario, file)))
      .map((scenario) => ({
        title: `${scenario} on ${version}`,
        snapshot: () => readSnapshot(join(ROOT, version, scenario, 'snapshot.json')),
        real: JSON.parse(readFileSync(join(ROOT, version, scenario, file), 'utf8')),
      })),
  );

function optionsOf(args) {
  const values = (flag) => args.flatMap((word, index) => (word === flag ? args[index + 1].split(',') : []));
  return {
    to: values('--to')[0],
    installationId: values('--installation-id')[0],
    sync: values('--sync')[0],
    accepted: values('--accept'),
    excluded: values('--exclude'),
  };
}

describe('a rehearsal foretells what the real run did', () => {
  const compared = { apps: 0, objects: 0, runs: 0 };

  it.each(recordings('outcome.json'))('$title', async ({ snapshot, real }) => {
    const result = await rehearseOn(snapshot(), real.args[0], optionsOf(real.args));

    // No rehearsal knows what renders at random.
    const { random = [] } = real;
    const apps = ({ apps: all }) =>
      Object.fromEntries(all.filter(({ name }) => !random.includes(name)).map(({ name, state }) => [name, state]));
    const objects = ({ objects: all }) =>
      Object.fromEntries(all.map(({ object, app, state }) => [nameOf(object), { app, state }]));
    expect(apps(result)).toEqual(apps(real));
    expect(objects(result)).toEqual(objects(real));
    expect(random.length > 0 ? [0, real.exitCode] : [real.exitCode]).toContain(result.exitCode);
    compared.runs++;
    compared.apps += Object.keys(apps(real)).length;
    compared.objects += real.objects.length;
  });

  it.each(RELEASED)('and lists the commits for an Argo CD %s that manages itself', async (version) => {
    const result = await rehearseOn(readSnapshot(join(ROOT, version, 'self-managed', 'snapshot.json')));

    expect([result.exitCode, result.handover.length]).toEqual([0, 3]);
    expect(codesOf(result)).toContain('settings-owned');
  });

  it('on every version that was recorded', () => {
    expect(readdirSync(ROOT).sort()).toEqual(['2.12.3', '2.14.21', '3.4.3', '3.5.1']);
    console.info(`agreement: ${JSON.stringify(compared)}`);
  });
});

describe('the model suffers the same harm from the published runbook', () => {
  // The model renders nothing, and Kubernetes' own controllers, which make ReplicaSets, are no part of it.
  const foreseeable = ({ object }) => !/^(Secret\/random\/|ReplicaSet\/)/.test(object);

  it.each(recordings('faults.json'))('$title', ({ snapshot, real }) => {
    const site = inMemory(worldOf(snapshot()));
    const before = site.state();

    setMethod(site.argo, 'annotation');
    for (const { metadata } of site.world.applications()) {
      const app = site.world.get(site.world.applicationRef(`${metadata.namespace}/${metadata.name}`));
      if (app.operation) continue;
      const operation = { sync: { syncOptions: app.spec.syncPolicy?.syncOptions } };
      site.world.put(site.world.hub, { ...app, operation, status: { ...app.status, operationState: undefined } });
      site.argo.settle();
    }

    expect(real.filter(foreseeable).length).toBeGreaterThan(20);
    expect(judge(before, site.state())).toEqual(real.filter(foreseeable));
    console.info(`published runbook: ${real.filter(foreseeable).length} of ${real.length} real faults`);
  });
});
