import { describe, expect, it } from 'vitest';
import { byHand, commit, LABEL_KEY, manifest } from '../../src/cli/demo/builder.ts';
import { KNOWN_OPERATORS } from '../../src/installation/operators/known-operators.ts';
import { childOf, collector, deploying, externalSecret, generated, secret } from '../findings/operators-fixtures.ts';
import { audit, ID, rewriting, run, SHARED } from '../findings/sites.ts';
import { codesOf, rehearseOn } from '../memory/harness.ts';

const DATA = 'operator-loses-data';
const RESTART = 'operator-restarts-pods';
const blockers = (result) => result.findings.filter(({ severity }) => severity === 'blocker');
const found = (result, code) => result.findings.filter((one) => one.code === code);

const kafka = manifest('kafka.strimzi.io/v1', 'Kafka', 'db/db');
const elastic = (what, list) => {
  const annotations = { [`eck.k8s.alpha.elastic.co/propagate-${what}`]: list };
  return manifest('elasticsearch.k8s.elastic.co/v1', 'Elasticsearch', 'db/db', {}, { annotations });
};
const pushSecret = (spec = {}) =>
  manifest('external-secrets.io/v1alpha1', 'PushSecret', 'db/db', {
    spec: { selector: { generatorRef: { kind: 'Password' } }, ...spec },
  });
const password = (spec = {}) => externalSecret({ ...generated(), ...spec });
const operator = (container, name = 'operator') =>
  manifest(
    'apps/v1',
    'Deployment',
    `telemetry/${name}`,
    { spec: { template: { spec: { containers: [container] } } } },
    { labels: { 'app.kubernetes.io/name': 'opentelemetry-operator' } },
  );
const filtering = { env: [{ name: 'ANNOTATIONS_FILTER', value: '^argocd\\.argoproj\\.io/.*,.*last-applied.*' }] };

it('has one row for each kind, with the release and the files that it was checked in', () => {
  const kinds = KNOWN_OPERATORS.flatMap((row) => row.kinds);
  expect(new Set(kinds).size).toBe(kinds.length);
  expect(KNOWN_OPERATORS.filter(({ version, sources }) => !version || sources.length === 0)).toEqual([]);
});

it.each([
  ['a generated password', password(), [], DATA],
  ['one that is created once', password({ refreshPolicy: 'CreatedOnce' }), [], undefined],
  ['one with an interval of 0', password({ refreshInterval: '0h0m' }), [], undefined],
  ['one with an interval of 0.5h', password({ refreshInterval: '0.5h' }), [], DATA],
  ['one that follows changes', password({ refreshInterval: '0', refreshPolicy: 'OnChange' }), [], DATA],
  [
    'one under an old release',
    { ...password({ refreshInterval: '0' }), apiVersion: 'external-secrets.io/v1beta1' },
    [],
    DATA,
  ],
  ['one in an immutable Secret', password({ target: { immutable: true } }), [], undefined],
  ['a registry token', externalSecret(generated('ECRAuthorizationToken')), [], undefined],
  ['a value from a store', externalSecret({ dataFrom: [{ extract: { key: 'db' } }] }), [], undefined],
  ['a malformed ExternalSecret', externalSecret({ dataFrom: 'all', target: 7 }), [], undefined],
  ['a pushed password', pushSecret(), [], DATA],
  ['one that is pushed once', pushSecret({ updatePolicy: 'IfNotExists' }), [], undefined],
  ['a collector', collector(), [operator({ args: ['--zap-devel'] })], RESTART],
  ['a sidecar', collector({ mode: 'sidecar' }), [], undefined],
  ['a collector whose operator filters', collector(), [operator(filtering)], undefined],
  ['one with a second operator that does not', collector(), [operator(filtering), operator({}, 'other')], RESTART],
  [
    'one whose operator copies last-applied',
    collector(),
    [operator({ args: ['--annotations-filter=argocd'] })],
    RESTART,
  ],
  ['a Kafka', kafka, [childOf(kafka, {}, { labels: { [LABEL_KEY]: 'db' } })], RESTART],
  ['one whose children cannot be seen', kafka, [], RESTART],
  ['one whose operator excludes the label', kafka, [childOf(kafka)], undefined],
  ['an Elasticsearch that passes on all annotations', elastic('annotations', '*'), [], RESTART],
  ['one that passes on others', elastic('annotations', 'team, cost'), [], undefined],
  ['one that passes on the label', elastic('labels', `team, ${LABEL_KEY}`), [], RESTART],
  ['a Prometheus', manifest('monitoring.coreos.com/v1', 'Prometheus', 'db/db'), [], undefined],
])('judges %s alike in the audit and the rehearsal', async (_title, object, others, code) => {
  const site = deploying([object], others);
  const audited = blockers(await audit(site));
  expect(audited).toMatchObject(code ? [{ code, app: 'argocd/db', object: { kind: object.kind, name: 'db' } }] : []);
  expect(blockers(await rehearseOn(await site.snapshot()))).toEqual(audited);
});

it("keeps nothing else of an operator's Deployment in a snapshot", async () => {
  const container = { args: ['--token=hunter2'], env: [...filtering.env, { name: 'KEY', value: 'hunter3' }] };
  const text = JSON.stringify(await deploying([collector()], [operator(container)]).snapshot());
  expect(text).toContain('ANNOTATIONS_FILTER');
  expect(text).not.toContain('hunter');
});

describe('the id and the label', () => {
  it('offers to keep the label only where that helps', async () => {
    const site = deploying([kafka, collector()]);
    const offers = ({ object, fix }) => [object.kind, fix.includes('--to annotation+label')];
    expect(Object.fromEntries(blockers(await audit(site)).map(offers))).toEqual({
      Kafka: true,
      OpenTelemetryCollector: false,
    });
    expect(blockers(await audit(site, { to: 'annotation+label' })).map(offers)).toEqual([
      ['OpenTelemetryCollector', false],
    ]);
  });

  it('knows that Strimzi does not copy the default key', async () => {
    expect(blockers(await audit(deploying([kafka], [], { 'application.instanceLabelKey': SHARED })))).toEqual([]);
  });

  it('is cleared by the arguments that the fix gives the operator', async () => {
    const site = deploying([collector()]);
    const args = blockers(await run(site))[0].fix.match(/--annotations-filter=[^`]+/g);
    byHand(site.argo, operator({ args }));
    expect((await run(site)).exitCode).toBe(0);
  });

  it('does not also guess at what it knows', async () => {
    const annotations = { team: 'data' };
    const owner = { ...collector(), metadata: { ...collector().metadata, annotations } };
    const site = deploying([owner], [childOf(owner, { spec: { template: { metadata: { annotations } } } })]);
    const codes = codesOf(await audit(site));
    expect(codes).toContain(RESTART);
    expect(codes).not.toContain('annotations-copied');
    expect(codes).not.toContain('operator-untried');
  });

  it('needs consent for each direction, and none once there is nothing to write', async () => {
    const site = deploying([password()]);
    const before = structuredClone(site.get('ExternalSecret/db/db'));
    expect((await run(site)).exitCode).toBe(2);
    expect(site.get('ExternalSecret/db/db')).toEqual(before);

    expect((await run(site, { accepted: [`${DATA}=ExternalSecret/db/db`] })).exitCode).toBe(0);
    expect(await run(site)).toMatchObject({ exitCode: 0 });
    const back = await site.perform('rollback');
    expect(blockers(back)).toMatchObject([{ code: DATA, message: expect.stringContaining('gets its label back') }]);
    expect(site.method()).toBe('annotation');
  });

  it('stops a resume for a reaction that has come about since the review', async () => {
    const site = deploying([password({ refreshPolicy: 'CreatedOnce' })]);
    await run(site, { until: 'review' });
    byHand(site.argo, password({ refreshPolicy: 'Periodic' }));
    expect(blockers(await site.perform('resume'))).toMatchObject([{ code: DATA }]);
    expect(site.get('ExternalSecret/db/db').metadata.labels[LABEL_KEY]).toBe('db');
  });
});

describe('a writer that fights over the id', () => {
  const merging = (target = {}) => externalSecret({ target: { name: 'db', creationPolicy: 'Merge', ...target } }, 'in');
  const COPIED = 'db:example.com/Mixer:db/mixer';
  const mixer = manifest('example.com/v1', 'Mixer', 'db/mixer');

  function overwrite(site, manager) {
    const { metadata, ...rest } = site.get('Secret/db/db');
    const fieldsV1 = { 'f:metadata': { 'f:annotations': { [`f:${ID}`]: {} } } };
    const managedFields = [...metadata.managedFields.map(({ fieldsV1: _, ...entry }) => entry), { manager, fieldsV1 }];
    const annotations = { ...metadata.annotations, [ID]: COPIED };
    site.world.put(site.world.hub, { ...rest, metadata: { ...metadata, annotations, managedFields } });
    site.argo.settle();
  }

  it('is foreseen by every command while the id is still right, until the fix is in place', async () => {
    const site = deploying([merging(), secret]);
    expect(found(await rehearseOn(await site.snapshot()), 'id-contested')).toHaveLength(1);
    expect((await run(site, { accepted: ['id-contested'] })).exitCode).toBe(2);
    expect(site.get('Secret/db/db').metadata.annotations[ID]).toBe('db:/Secret:db/db');
    for (const intent of ['run', 'verify']) {
      const result = await site.perform(intent);
      expect([result.exitCode, found(result, 'id-contested').length]).toEqual([2, 1]);
    }
    const fixed = merging({ template: { engineVersion: 'v2' } });
    commit(site.argo, 'db', () => [fixed, secret]);
    byHand(site.argo, fixed);
    expect((await site.perform('verify')).exitCode).toBe(0);
  });

  it('is no concern where the Secret is not in Git', async () => {
    expect(blockers(await audit(deploying([merging()], [secret])))).toEqual([]);
  });

  it('is told to keep a generated password before it is edited', async () => {
    const site = deploying([password({ target: { creationPolicy: 'Merge' } }), secret]);
    expect(found(await audit(site), 'id-contested')[0].fix).toMatch(/CreatedOnce.*template/);
  });

  it('is named from its field manager, and the proof stays until the finding is accepted', async () => {
    const site = deploying([mixer, secret]);
    await run(site);
    overwrite(site, 'mixer-operator');
    for (const intent of ['verify', 'run', 'run', 'verify']) {
      const result = await site.perform(intent);
      expect(result.exitCode).toBe(2);
      expect(found(result, 'id-contested')).toMatchObject([
        { message: expect.stringContaining('mixer-operator'), related: [{ kind: 'Mixer', name: 'mixer' }] },
      ]);
    }
    expect((await run(site, { accepted: ['id-contested=Secret/db/db'] })).exitCode).toBe(0);
  });

  it('stops the run before the flip if it strikes once during the stamp', async () => {
    const site = deploying([mixer, secret]);
    let strikes = 0;
    const isStamp = ({ name, args, writes }) => writes && name === 'patch' && args[0].kind.kind === 'Secret';
    const strike = (answer) => (strikes++ === 0 && overwrite(site, 'mixer-operator'), answer);
    const result = await run(site, rewriting(isStamp, strike));
    expect([strikes, result.exitCode, site.method()]).toEqual([1, 2, 'label']);
    expect(found(result, 'id-contested')).toHaveLength(1);
  });

  it('is not a person who pasted an id', async () => {
    const site = deploying([mixer, secret]);
    overwrite(site, 'kubectl-edit');
    expect((await run(site)).exitCode).toBe(0);
  });
});
