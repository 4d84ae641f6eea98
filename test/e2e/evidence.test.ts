import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { DEFAULT_LABEL_KEY, LABEL_KEY } from '../lab/installation.ts';
import { suite, useLab } from '../lab/suite.ts';
import { requireLabel } from '../scenarios/admission.ts';
import { crd, deployment, object, ownedBy } from '../scenarios/manifests.ts';
import { exits, findings } from './results.ts';

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';
const RUN = ['run', '--yes', '--settle', '2s'];

/** Calls `reconcile` for each object of these kinds, again and again, until the test ends. */
async function operate(api, kinds, reconcile) {
  const once = async () => {
    for (const kind of kinds) for (const one of await api.list(kind)) await reconcile(one);
  };
  await once();
  let running = true;
  const loop = (async () => {
    while (running) await once().then(() => sleep(300));
  })();
  onTestFinished(() => ((running = false), loop));
}

/** An operator that gives each object a Deployment with a copy of its metadata. It returns the restarts so far. */
async function copyIntoPods(api, kinds) {
  const [restarted, templates] = [[], new Map()];
  await operate(api, Object.keys(kinds), async (owner) => {
    const { maps, owns, filters } = kinds[owner.kind];
    const { name, namespace } = owner.metadata;
    const copied = Object.fromEntries(maps.map((map) => [map, { ...owner.metadata[map] }]));
    if (filters) delete copied.annotations[LAST_APPLIED];
    const workload = deployment(name, 0, { namespace, ...(owns && ownedBy(owner)) });
    workload.spec.template.metadata = { ...copied, labels: { ...copied.labels, app: name } };
    if (isDeepStrictEqual(templates.get(name), copied)) return;
    if (templates.has(name)) {
      restarted.push(name);
      await api.send('PUT', await api.pathOf(`Deployment/${namespace}/${name}`), workload);
    } else await api.create(workload);
    templates.set(name, copied);
  });
  return restarted;
}

suite('argoCd', 'operators and policies that nobody has told us of', () => {
  const lab = useLab();

  async function arm(labelKey, kinds, metadataOf = () => ({})) {
    await lab.reset({ labelKey });
    for (const kind of kinds) await lab.api.create(crd('example.com', kind));
    for (const kind of kinds) await lab.api.list(kind);
    const names = (kind) => [0, 1].map((number) => `${kind.toLowerCase()}-${number}`);
    const manifests = kinds.flatMap((kind) =>
      names(kind).map((name) => object('example.com/v1', kind, name, { spec: {} }, metadataOf(name))),
    );
    await lab.deploy('zoo', manifests);
    return kinds.flatMap(names);
  }

  describe.each([LABEL_KEY, DEFAULT_LABEL_KEY])('under the key %s', (labelKey) => {
    it('restart nothing without consent where they have left evidence', async () => {
      const kinds = Object.fromEntries(
        [['labels'], ['annotations'], ['labels', 'annotations']].flatMap((maps, at) => [
          [`Owner${at}`, { maps, owns: true }],
          [`Loose${at}`, { maps, owns: false }],
        ]),
      );
      const names = await arm(labelKey, Object.keys(kinds), (name) => name.endsWith('0') && { labels: { unit: name } });
      const restarted = await copyIntoPods(lab.api, kinds);
      const file = join(lab.dir, `${labelKey.replace('/', '-')}.json`);
      await exits(0, lab, ['snapshot', file]);

      for (const args of [RUN, ['audit'], ['rehearse'], ['rehearse', '--snapshot', file]]) {
        const result = await lab.cli(args);
        await sleep(1000);
        expect([restarted, result.exitCode]).toEqual([[], 2]);
        const found = findings(result, 'operator-restarts-pods');
        expect(found.map((one) => one.object.split('/')[2]).sort()).toEqual(names.sort());
        for (const { object: name, related } of found.filter((one) => one.object.endsWith('0'))) {
          expect(related).toMatchObject([{ kind: 'Deployment', name: name.split('/')[2] }]);
        }
      }
    });

    it('keep the label if a policy needs it', async () => {
      await lab.reset({ labelKey });
      const app = await lab.deploy('shop', [deployment('web')]);
      await requireLabel(lab, 'Deployment/shop/web', labelKey);

      const result = await exits(2, lab, RUN);

      expect(findings(result, 'relabel-refused')).toMatchObject([{ object: 'Deployment/shop/web' }]);
      // Whether Git declares the default key is known only after the flip.
      expect([await lab.method(), result.json.stopReason]).toEqual(
        labelKey === LABEL_KEY ? ['label', 'blocker'] : ['annotation+label', 'label-kept'],
      );
      await app.commit([deployment('web', 0, { annotations: { release: 'next' } })]);
      await app.sync();
    });
  });

  it('let the flip stay if Git declares the label that a policy needs', async () => {
    await lab.reset({ labelKey: DEFAULT_LABEL_KEY });
    await lab.deploy('shop', [deployment('web', 0, { labels: { [DEFAULT_LABEL_KEY]: 'shop' } })]);
    await requireLabel(lab, 'Deployment/shop/web', DEFAULT_LABEL_KEY);
    await exits(0, lab, RUN);
  });

  it('disturb one object of a kind where they have left none, with owners or without', async () => {
    const kinds = { Owner: { owns: true }, Loose: { owns: false } };
    for (const kind of Object.values(kinds)) Object.assign(kind, { maps: ['annotations'], filters: true });
    await arm(LABEL_KEY, Object.keys(kinds));
    const restarted = await copyIntoPods(lab.api, kinds);
    await exits(0, lab, ['audit']);

    const result = await exits(2, lab, RUN);

    expect([restarted.sort(), findings(result, 'operator-reacted').length]).toEqual([['loose-0', 'owner-0'], 2]);
  });

  it('are not blamed for the Jobs that they start anyway', async () => {
    await arm(LABEL_KEY, ['Worker']);
    let started = 0;
    await operate(lab.api, ['Worker'], async (owner) => {
      const { name, namespace, labels } = owner.metadata;
      if (name !== 'worker-0') return;
      const spec = { restartPolicy: 'Never', containers: [{ name: 'main', image: 'none' }] };
      const body = { spec: { template: { metadata: { labels }, spec } } };
      await lab.api.create(object('batch/v1', 'Job', `job-${++started}`, body, { namespace, ...ownedBy(owner) }));
      await sleep(700);
    });

    await exits(0, lab, RUN);

    expect(started).toBeGreaterThan(5);
  });
});
