import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { digest } from '../../src/tracking/difference.ts';
import { suite, useLab } from '../lab/suite.ts';
import { ANSWERS, password, podTemplate, WATCHES } from '../reactions/operator.ts';
import { crd, object, ownedBy } from '../scenarios/manifests.ts';
import { exits, findings } from './results.ts';

const LATE_MS = 2000;
const SETTLE = ['--yes', '--settle', '5s'];
/** For each kind: what its operator watches, what it does in answer, and how many objects there are. */
const KINDS = {
  Roller: ['annotations', 'rolls', 10],
  Rewriter: ['annotations', 'rewrites', 10],
  LabelRoller: ['labels', 'rolls', 10],
  LabelRewriter: ['labels', 'rewrites', 10],
  Copier: ['both', 'copies', 2],
};

const manifestsOf = (counts = {}) =>
  Object.entries(KINDS).flatMap(([kind, [, , count]]) =>
    Array.from({ length: counts[kind] ?? count }, (_, index) =>
      object('example.com/v1', kind, `${kind.toLowerCase()}-${index}`, { spec: { size: 1 } }),
    ),
  );

/** Gives each object what it will change, and then answers every change of the object a little late. */
async function startOperator(api) {
  const operator = { disturbed: [], secrets: [], beats: 0, stop: undefined };
  const keep = (data) => (operator.secrets.push(data), data);
  const seen = new Map();
  const everything = async () => (await Promise.all(Object.keys(KINDS).map((kind) => api.list(kind)))).flat();
  const childKinds = (kind) =>
    ({ rolls: ['Deployment'], rewrites: ['Secret'], copies: ['Deployment', 'Secret'] })[KINDS[kind][1]];
  for (const owner of await everything()) {
    const { name, namespace } = owner.metadata;
    const metadata = { namespace, ...ownedBy(owner) };
    const spec = { replicas: 0, selector: { matchLabels: { app: 'widget' } }, template: podTemplate() };
    const children = {
      Secret: () => object('v1', 'Secret', name, { data: keep(password()) }, metadata),
      Deployment: () => object('apps/v1', 'Deployment', name, { spec }, metadata),
    };
    for (const kind of childKinds(owner.kind)) await api.create(children[kind]());
    seen.set(name, WATCHES[KINDS[owner.kind][0]](owner));
  }

  const answers = [];
  async function answer(owner) {
    const { name, namespace } = owner.metadata;
    await sleep(LATE_MS);
    const patches = ANSWERS[KINDS[owner.kind][1]](owner);
    if (patches.Secret?.data) keep(patches.Secret.data);
    for (const kind of childKinds(owner.kind)) await api.patch(`${kind}/${namespace}/${name}`, patches[kind]);
  }
  let running = true;
  const loop = (async () => {
    while (running) {
      for (const owner of await everything()) {
        const { name, namespace } = owner.metadata;
        const now = WATCHES[KINDS[owner.kind][0]](owner);
        if (owner.kind === 'Copier') {
          await api.patch(`Copier/${namespace}/${name}`, { status: { beat: ++operator.beats } }, '/status');
        }
        if (seen.get(name) === now) continue;
        seen.set(name, now);
        if (owner.kind !== 'Copier') operator.disturbed.push(name);
        answers.push(answer(owner));
      }
      await sleep(300);
    }
    await Promise.all(answers);
  })();
  operator.stop = () => ((running = false), loop);
  return operator;
}

/** A Secret's value, and the beginnings of its usual digests. */
function tracesOf(data) {
  const forms = [
    data.password,
    Buffer.from(data.password, 'base64'),
    JSON.stringify(data),
    JSON.stringify([data, null]),
  ];
  const digests = ['md5', 'sha1', 'sha256', 'sha512'].flatMap((algorithm) =>
    forms.flatMap((form) => ['hex', 'base64'].map((how) => createHash(algorithm).update(form).digest(how))),
  );
  return [data.password, btoa(data.password), digest(data), ...digests].map((text) => text.slice(0, 12));
}

suite('argoCd', 'operators that no table knows', () => {
  const lab = useLab();
  const written = [];
  let app, operator;

  /** Runs the CLI, and keeps all that it has printed and all that is then in its files. */
  async function cli(exitCode, args) {
    const result = await exits(exitCode, lab, args);
    const paths = [lab.env.XDG_STATE_HOME, lab.env.HOME].flatMap((folder) =>
      readdirSync(folder, { recursive: true }).map((name) => join(folder, name)),
    );
    const files = paths.filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile());
    written.push(result.stdout, result.stderr, ...files.map((path) => readFileSync(path, 'latin1')));
    return result;
  }
  const labelled = async (kind) => (await lab.api.list(kind)).filter(WATCHES.labels).length;

  beforeAll(async () => {
    for (const kind of Object.keys(KINDS)) {
      const definition = crd('example.com', kind);
      definition.spec.versions[0].subresources = { status: {} };
      await lab.api.create(definition);
    }
    for (const kind of Object.keys(KINDS)) await lab.api.list(kind);
    app = await lab.deploy('zoo', manifestsOf());
    operator = await startOperator(lab.api);
  });
  afterAll(() => operator?.stop());

  it('disturb one of ten objects each at the stamp, and the run stops before the flip', async () => {
    const result = await cli(2, ['run', ...SETTLE, '-v']);

    expect(
      findings(result, 'operator-reacted')
        .map(({ message }) => message)
        .sort(),
    ).toEqual([
      expect.stringMatching(/Secret\/zoo\/rewriter-0 got new data\. There are 9 more/),
      expect.stringMatching(/Deployment\/zoo\/roller-0 got a new pod template\. There are 9 more/),
    ]);
    expect(operator.disturbed.toSorted()).toEqual(['rewriter-0', 'roller-0']);
    expect([result.json.stoppedAt, await lab.method()]).toEqual(['stamp', 'label']);
    expect(result.json.steps.find(({ name }) => name === 'flip').status).toBe('pending');
  });

  it('disturb one of ten each at the loss of the label, and those that are accepted are written once for each mark', async () => {
    // Each accepted object costs two waits, so few are kept.
    const kept = manifestsOf({ Roller: 2, Rewriter: 1 });
    await app.commit(kept);
    for (const { kind, metadata } of manifestsOf()) {
      if (!kept.some((one) => one.metadata.name === metadata.name))
        await lab.api.remove(`${kind}/zoo/${metadata.name}`);
    }
    await app.refresh();

    const result = await cli(2, ['resume', ...SETTLE, '-v', '--accept', 'operator-reacted']);

    expect([result.json.stoppedAt, await lab.method()]).toEqual(['done', 'annotation']);
    expect(
      findings(result, 'reacted-to-removal')
        .map((found) => found.object)
        .sort(),
    ).toEqual(['LabelRewriter/zoo/labelrewriter-0', 'LabelRoller/zoo/labelroller-0']);
    expect(operator.disturbed.toSorted()).toEqual([
      'labelrewriter-0',
      'labelroller-0',
      'rewriter-0',
      'roller-0',
      'roller-1',
    ]);
    expect(await Promise.all(Object.keys(KINDS).map(labelled))).toEqual([0, 0, 9, 9, 0]);
    expect(findings(result, 'side-effect')).toEqual([]);
    expect(
      findings(result, 'changed-meanwhile')
        .map(({ message }) => message)
        .join(),
    ).toContain('roller-1 got a new pod template');
  });

  it('stop nothing by copying metadata or by updating a status', async () => {
    expect(operator.beats).toBeGreaterThan(10);
    expect(WATCHES.annotations(await lab.get('Deployment/zoo/copier-0'))).toContain('Copier:zoo/copier-0');
    expect(await labelled('Copier')).toBe(0);
  });

  it('get no Secret, and no digest of one, into a file', async () => {
    await cli(0, ['report', join(lab.env.HOME, 'report.html')]);
    const all = written.join('\n');
    expect(all).toContain('"baseline":{"in-cluster/example.com');
    expect(operator.secrets.length).toBeGreaterThan(22);
    expect(operator.secrets.flatMap(tracesOf).filter((trace) => all.includes(trace))).toEqual([]);
  });
});
