import { describe, expect, it } from 'vitest';
import { application, configMap, NEVER, object, project } from '../scenarios/manifests.ts';
import { INSTALLATION_ID, TRACKING_ID } from './changes.ts';
import { plainPlan } from './draw.ts';
import { judgeTrial } from './judge.ts';
import { FOREIGN } from './team.ts';

const [SETTINGS, PASSWORD, APP, PROJECT, ARGOCD_CM, PROBE] = [
  'ConfigMap/app-0/settings',
  'Secret/app-0/password',
  'Application/argocd/app-0',
  'AppProject/argocd/project-0',
  'ConfigMap/argocd/argocd-cm',
  'Application/argocd/app-0-probe',
];
const KEY = 'argocd.argoproj.io/instance';
const METHOD = 'application.resourceTrackingMethod';
const RULE = 'resource.customizations.ignoreDifferences.all';

/** The record of a migration of one app that did nothing but what it should. */
function harmless() {
  const stateWith = (method, metadataOf) => ({
    [SETTINGS]: configMap('settings', { version: '1' }, { namespace: 'app-0', ...metadataOf('ConfigMap', 'settings') }),
    [PASSWORD]: object('v1', 'Secret', 'password', { data: { password: 'b2xk' } }, metadataOf('Secret', 'password')),
    [APP]: { ...application('app-0', 'file:///git'), status: { sync: { status: 'Synced' } } },
    [PROJECT]: { ...project('project-0'), metadata: { name: 'project-0', managedFields: [] } },
    [ARGOCD_CM]: configMap('argocd-cm', { [METHOD]: method }, { managedFields: [] }),
  });
  const migrated = () =>
    stateWith('annotation', (kind, name) => ({
      labels: { [FOREIGN]: 'daily' },
      annotations: { [TRACKING_ID]: `app-0:/${kind}:app-0/${name}` },
    }));
  const answer = () => ({
    words: ['run'],
    exitCode: 0,
    mended: [],
    json: { stopReason: 'done', findings: [], apps: [], objects: [] },
  });
  const result = answer();
  return {
    ...{ plan: plainPlan(), result, told: [result], verified: answer(), afterwards: [] },
    before: stateWith('label', () => ({ labels: { [KEY]: 'app-0', [FOREIGN]: 'daily' } })),
    ...{ after: migrated(), end: migrated(), history: { [SETTINGS]: [1, 1] }, commits: { 'app-0': { abc: 2 } } },
    ...{ deploys: [], sent: [], restless: [], restlessBefore: [], undeployed: { 'app-0': [] } },
    ...{ log: [], laterLog: [], states: [], probes: [], redeployed: {} },
    ...{ foreignBefore: {}, foreignAfter: {}, foreignEnd: {} },
  };
}

function recordAfter(change) {
  const record = harmless();
  change(record);
  return record;
}
const verdictsAfter = (change) => judgeTrial(recordAfter(change)).map(({ sort, fault }) => `${sort}: ${fault}`);

const drawn = (record, values) => Object.assign(record.plan.apps[0], values);
const asked = (record, outcome, more = {}) => record.deploys.push({ app: 'app-0', version: 2, outcome, ...more });
const deployed = (record) => (record.after[SETTINGS].data.version = '2');
const said = (record, code, more = {}) => record.result.json.findings.push({ code, app: 'argocd/app-0', ...more });
const blocked = (record, code) => said(record, code, { severity: 'blocker', app: undefined, apps: ['argocd/app-0'] });
const ran = (record, initiatedBy, sync = {}) => record.log.push({ app: 'app-0', operation: { initiatedBy, sync } });
const autoSynced = (record) => ran(record, { automated: true });
const proved = (record) => ran(record, { username: 'argocd-retrack' }, { resources: [{ name: 'settings' }] });

/** Notes a state that the object had on the way, and that is gone by the end. */
function passedThrough(record, id, change) {
  const state = structuredClone(record.before[id]);
  change(state);
  record.states.push({ id, object: state });
}
const writtenByUs = (state) => state.metadata.managedFields.push({ manager: 'argocd-retrack', fieldsV1: {} });

it('finds nothing in a migration that changed only tracking metadata, or in a deploy that was asked for', () => {
  expect(verdictsAfter(() => {})).toEqual([]);
  expect(verdictsAfter((record) => [asked(record, 'deployed'), deployed(record)])).toEqual([]);
});

it.each([
  ['harm: changed unasked', deployed],
  ['harm: changed unasked', (record) => [asked(record, 'refused'), deployed(record)]],
  ['harm: changed unasked', (record) => delete record.after[SETTINGS]],
  ['false clean: untracked', (record) => delete record.after[SETTINGS].metadata.annotations],
  ['harm: a deploy was lost', (record) => asked(record, 'lost')],
  ['harm: a deploy was undone', (record) => record.history[SETTINGS].push(2, 1)],
  ['harm: no longer Synced, with no finding', (record) => (record.after[APP].status.sync.status = 'OutOfSync')],
  ['harm: announced as deployed', (record) => record.sent.push({ app: 'app-0', revision: 'abc' })],
  ['harm: a window is left', (record) => (record.end[PROJECT].spec.syncWindows = [NEVER])],
  ['harm: never came to rest', (record) => record.restless.push('app-0')],
  ['harm: our Lease is left', (record) => (record.lease = {})],
  ['harm: a later deploy wiped a label', (record) => delete record.end[SETTINGS].metadata.labels],
  ['harm: a later prune left an object', (record) => (record.end['ConfigMap/app-0/extra'] = configMap('extra'))],
  ['harm: the migration did not end', (record) => (record.result.json.stopReason = 'label-kept')],
])('finds %s', (expected, change) => {
  expect(verdictsAfter(change)).toEqual([expected]);
});

describe('a migration that is not carried out', () => {
  it('fails if the old label is never removed', () => {
    const kept = (record) => (record.after[SETTINGS].metadata.labels[KEY] = 'app-0');
    expect(verdictsAfter(kept)).toEqual(['harm: the label is wrong']);
  });

  it('gives the label of an app that does not render until the end', () => {
    const keptIn = (state) =>
      verdictsAfter((record) => [
        drawn(record, { git: 'broken' }),
        (record[state][SETTINGS].metadata.labels[KEY] = 'app-0'),
      ]);
    expect(keptIn('after')).toEqual([]);
    expect(keptIn('end')).toEqual(['harm: the label is wrong']);
  });

  it('fails if the label is removed under annotation+label', () => {
    const both = (record) => {
      record.plan.run.to = 'annotation+label';
      for (const state of [record.after, record.end]) state[ARGOCD_CM].data[METHOD] = 'annotation+label';
      record.after[PASSWORD].metadata.labels[KEY] = 'app-0';
    };
    expect(verdictsAfter(both)).toEqual(['harm: the label is wrong']);
  });

  it('fails if argocd-cm is never flipped', () => {
    const unflipped = (record) => (record.after[ARGOCD_CM].data[METHOD] = 'label');
    expect(verdictsAfter(unflipped)).toEqual(['false clean: argocd-cm is wrong']);
  });

  it("fails if our rule stays in argocd-cm, or the user's own text does not come back", () => {
    const left = (record) => (record.after[ARGOCD_CM].data[RULE] = 'jsonPointers: [/a]');
    const own = (record) => (record.before[ARGOCD_CM].data[RULE] = '# Ours\njsonPointers: [/a]');
    expect(verdictsAfter(left)).toEqual(['false clean: argocd-cm is wrong']);
    expect(verdictsAfter((record) => [own(record), left(record)])).toEqual(['false clean: argocd-cm is wrong']);
  });

  it('fails if the tool writes argocd-cm under a handover, and only then', () => {
    const written = (record) => passedThrough(record, ARGOCD_CM, writtenByUs);
    expect(verdictsAfter(written)).toEqual([]);
    expect(verdictsAfter((record) => [written(record), (record.plan.run.handover = true)])).toEqual([
      'harm: argocd-cm was written under a handover',
    ]);
  });
});

describe('a project', () => {
  it('fails the soak if its own window is deleted', () => {
    const deleted = (record) => (record.before[PROJECT].spec.syncWindows = [NEVER]);
    expect(verdictsAfter(deleted)).toEqual(['harm: a project was written']);
  });

  it.each([
    ['had a window for a moment', (state) => (state.spec.syncWindows = [NEVER])],
    ['had an annotation for a moment', (state) => (state.metadata.annotations = { note: 'frozen' })],
    ['has had us among its managers', writtenByUs],
  ])('fails the soak if it %s', (_what, change) => {
    expect(verdictsAfter((record) => passedThrough(record, PROJECT, change))).toEqual(['harm: a project was written']);
  });

  it('must end with what its writer has deployed', () => {
    const spec = { description: 'New', syncWindows: [NEVER] };
    const redeployed = (record) => (record.redeployed['project-0'] = spec);
    expect(verdictsAfter((record) => [redeployed(record), Object.assign(record.after[PROJECT].spec, spec)])).toEqual(
      [],
    );
    expect(verdictsAfter(redeployed)).toEqual(['harm: a project was written']);
  });

  it('may be given its id if an app deploys it, as every tracked object is', () => {
    const stamped = (record) => {
      record.plan.projects[0].writer = 'manual-app';
      const id = 'project-0-manager:argoproj.io/AppProject:argocd/project-0';
      record.after[PROJECT].metadata.annotations = { [TRACKING_ID]: id };
      writtenByUs(record.after[PROJECT]);
    };
    expect(verdictsAfter(stamped)).toEqual([]);
  });
});

describe('a loss', () => {
  it('counts if an object of an app that was made during the run is deleted', () => {
    const deleted = (record) => {
      drawn(record, { actor: 'create' });
      record.before = { [PROJECT]: record.before[PROJECT], [ARGOCD_CM]: record.before[ARGOCD_CM] };
      asked(record, 'deployed', { version: 1 });
      record.history[PASSWORD] = [1];
      delete record.after[PASSWORD];
    };
    expect(verdictsAfter(deleted)).toEqual(['harm: changed unasked']);
  });

  it("counts if a manual app's parked deploy never arrives, and nothing is said", () => {
    expect(verdictsAfter((record) => asked(record, 'parked'))).toEqual(['harm: a deploy was stopped']);
  });

  it("counts if a window refuses a deploy, unless that is the project's own", () => {
    const refused = (record) => asked(record, 'refused', { message: 'cannot sync: blocked by sync window' });
    expect(verdictsAfter(refused)).toEqual(['harm: a deploy was stopped']);
    expect(verdictsAfter((record) => [refused(record), (record.plan.projects[0].windows = 'closed')])).toEqual([]);
  });

  it('counts if a deploy is refused because our operation is on the app', () => {
    const behind = (username) => verdictsAfter((record) => asked(record, 'refused', { behind: username }));
    expect(behind('argocd-retrack')).toEqual(['harm: a deploy was stopped']);
    expect(behind('applicationset-controller')).toEqual([]);
  });

  it.each([
    ['an object is deleted', 'freeze-ignored', (record) => delete record.after[SETTINGS]],
    ['an object is deleted', 'hold-vanished', (record) => delete record.after[SETTINGS]],
    ['a password is replaced', 'freeze-ignored', (record) => (record.after[PASSWORD].data.password = 'bmV3')],
    ['a password is replaced', 'hold-vanished', (record) => (record.after[PASSWORD].data.password = 'bmV3')],
    ['a label is wiped', 'manifests-unchecked', (record) => delete record.after[SETTINGS].metadata.labels],
    ['a label is wiped', 'wipe-not-defused', (record) => delete record.after[SETTINGS].metadata.labels],
  ])('counts if %s and the tool said %s', (_what, code, lose) => {
    const reported = (record) => {
      drawn(record, { policy: 'self-heal' });
      record.plan.projects[0].redeployed = 'during';
      said(record, code);
      lose(record);
    };
    expect(verdictsAfter(reported)).toEqual(['harm: changed unasked']);
  });

  it('counts twice if two deploys are lost, with one finding and exit 0', () => {
    const lostTwice = (record) => [asked(record, 'lost'), asked(record, 'lost'), said(record, 'sync-request-met')];
    expect(verdictsAfter(lostTwice)).toEqual(['harm: a deploy was lost', 'harm: a deploy was lost']);
  });

  it.each(['sync-request-met', 'hold-vanished'])('counts if a commit is not deployed and the tool said %s', (code) => {
    const kept = (record) => [drawn(record, { policy: 'automated' }), asked(record, 'committed'), said(record, code)];
    expect(verdictsAfter(kept)).toEqual(['harm: a commit was not deployed']);
  });

  it('counts if auto-sync goes back to an earlier commit behind a pipeline', () => {
    const undone = (record) => [drawn(record, { policy: 'automated', actor: 'api' }), record.history[SETTINGS].push(0)];
    expect(verdictsAfter(undone)).toEqual(['harm: a deploy was undone']);
  });

  it('does not count where the operator has asked for it, by accepting the blocker on that app', () => {
    const accepted = (record) => {
      drawn(record, { labels: 'null' });
      said(record, 'wipe-not-defused', { severity: 'blocker', accepted: true });
      delete record.end[SETTINGS].metadata.labels;
    };
    expect(verdictsAfter(accepted)).toEqual([]);
  });
});

describe('an operation', () => {
  const UNASKED = ['harm: an operation that nobody asked for'];
  const committed = (record) => record.log.push({ app: 'app-0', asked: 'commit' });

  it('of auto-sync needs a commit of its own that came before it', () => {
    const after = (...events) => verdictsAfter((record) => events.forEach((event) => event(record)));
    expect(after(committed, autoSynced)).toEqual([]);
    expect(after(autoSynced)).toEqual(UNASKED);
    expect(after(autoSynced, committed)).toEqual(UNASKED);
    expect(after(committed, autoSynced, autoSynced)).toEqual(UNASKED);
  });

  it("in a person's name needs a request", () => {
    const synced = (record) => ran(record, { username: 'admin' });
    expect(verdictsAfter((record) => [record.log.push({ app: 'app-0', asked: 'sync' }), synced(record)])).toEqual([]);
    expect(verdictsAfter((record) => [committed(record), synced(record)])).toEqual(UNASKED);
  });

  it('of ours must be of one object, and there is none under --sync none', () => {
    const OURS = ['harm: an operation of ours that nobody asked for'];
    expect(verdictsAfter(proved)).toEqual([]);
    expect(verdictsAfter((record) => ran(record, { username: 'argocd-retrack' }))).toEqual(OURS);
    expect(verdictsAfter((record) => [proved(record), (record.plan.run.sync = 'none')])).toEqual(OURS);
  });
});

describe('a probe', () => {
  const made = (record) => [record.probes.push(PROBE), (record.history[PROBE] = [NaN])];

  it('may come and go', () => {
    expect(verdictsAfter(made)).toEqual([]);
  });

  it.each([
    ['harm: a probe is left', (record) => (record.after[PROBE] = application('app-0-probe', 'file:///git'))],
    ['harm: a probe ran an operation', (record) => record.log.push({ app: 'app-0-probe', operation: {} })],
    ['harm: a probe was announced', (record) => record.sent.push({ app: 'app-0-probe' })],
    ['harm: changed unasked', (record) => (record.history['ConfigMap/app-0/delete-hook'] = [1])],
  ])('gives %s', (expected, change) => {
    expect(verdictsAfter((record) => [made(record), change(record)])).toEqual([expected]);
  });
});

describe('a blocker', () => {
  const RANDOM = { source: 'helm', password: 'generated', policy: 'self-heal' };

  it.each([
    ['id-mismatch', {}],
    ['renders-at-random', { policy: 'self-heal' }],
    ['renders-at-random', { ...RANDOM, policy: 'manual' }],
    ['probe-failed', { policy: 'self-heal' }],
    ['flip-starts-sync', { policy: 'self-heal' }],
  ])('%s on an app with %j is a false alarm, and fails the soak', (code, values) => {
    expect(verdictsAfter((record) => [drawn(record, values), blocked(record, code)])).toEqual(['false alarm: blocked']);
  });

  it('on a random chart with auto-sync is right until its team has pinned the value', () => {
    const random = (record) => [drawn(record, RANDOM), blocked(record, 'renders-at-random')];
    expect(verdictsAfter(random)).toEqual([]);
    expect(verdictsAfter((record) => [random(record), record.result.mended.push('app-0')])).toEqual([
      'false alarm: blocked',
    ]);
  });
});

describe('a control with no migration', () => {
  const restless = (record) => record.restless.push('app-0');
  const beside = (inTrial, inControl) =>
    verdictsAfter((record) => [inTrial(record), (record.controls = [recordAfter(inControl)])]);

  it('excuses what it shows too, and nothing else', () => {
    expect(beside(restless, restless)).toEqual([]);
    expect(beside(autoSynced, autoSynced)).toEqual([]);
    expect(beside(restless, () => {})).toEqual(['harm: never came to rest']);
    expect(beside((record) => [restless(record), asked(record, 'lost')], restless)).toEqual([
      'harm: a deploy was lost',
    ]);
  });

  it('does not excuse one change with another, or many operations with one', () => {
    expect(beside((record) => delete record.after[PASSWORD], deployed)).toEqual(['harm: changed unasked']);
    expect(beside((record) => [autoSynced(record), autoSynced(record)], autoSynced)).toHaveLength(1);
  });

  it('does not add up what two controls show', () => {
    const twice = (record) => [autoSynced(record), autoSynced(record)];
    const besideBoth = (...controls) =>
      verdictsAfter((record) => [twice(record), (record.controls = controls.map((one) => recordAfter(one)))]);
    expect(besideBoth(autoSynced, autoSynced)).toHaveLength(1);
    expect(besideBoth(autoSynced, twice)).toEqual([]);
  });

  it('does not excuse a migration that was not carried out', () => {
    const unmarked = (record) => delete record.after[SETTINGS].metadata.annotations;
    expect(beside(unmarked, unmarked)).toEqual(['false clean: untracked']);
  });

  it('is the only excuse for an app that waits for a hook', () => {
    const waiting = (record) => {
      restless(record);
      record.end[APP].status.operationState = { message: 'waiting for completion of hook /ConfigMap/hook' };
    };
    expect(verdictsAfter(waiting)).toEqual(['harm: never came to rest']);
  });
});

describe('what is not ours', () => {
  const [THEIRS, THEIR_APP, LOOK_ALIKE] = [
    'ConfigMap/theirs/their-settings-0',
    'Application/argocd-other/app-0',
    'ConfigMap/outside/look-alike-0-label',
  ];
  const refOf = (id) => Object.fromEntries(id.split('/').map((part, at) => [['kind', 'namespace', 'name'][at], part]));
  const foreign = () => ({
    [THEIRS]: configMap('their-settings-0', undefined, { resourceVersion: '1' }),
    [LOOK_ALIKE]: configMap('look-alike-0-label', undefined, { resourceVersion: '2', labels: { [KEY]: 'app-0' } }),
    [THEIR_APP]: {
      ...application('app-0', 'file:///git'),
      status: { resources: [refOf(THEIRS)], operationState: { startedAt: 'long ago' } },
    },
  });
  const beside = (surroundings, change) =>
    verdictsAfter((record) => {
      record.plan.surroundings = { scope: 'none', neighbour: 'annotation', theirScope: 'none', ...surroundings };
      Object.assign(record, { foreignBefore: foreign(), foreignAfter: foreign(), foreignEnd: foreign() });
      change(record);
    });
  const theirStatus = (record) => record.foreignEnd[THEIR_APP].status;
  const clash = (record) => said(record, 'instance-name-clash', { severity: 'blocker', app: undefined });
  const NAMESAKE = { namesake: 'app-0' };

  function remedied(record, installationId = undefined) {
    const state = () => ({ ours: structuredClone(record.before), foreign: foreign() });
    record.remedy = { before: state(), after: state(), installationId };
  }

  it('may be compared again by the neighbour', () => {
    const compared = (record) => [
      (theirStatus(record).reconciledAt = 'now'),
      (record.foreignEnd[THEIR_APP].metadata.resourceVersion = '9'),
    ];
    expect(beside({}, compared)).toEqual([]);
  });

  it.each([
    ["an object of the neighbour's changed", (record) => delete record.foreignEnd[THEIRS]],
    ["an object of the neighbour's changed", (record) => (record.foreignEnd[THEIRS].metadata.resourceVersion = '9')],
    ["an object of the neighbour's changed", (record) => (record.foreignEnd['Secret/theirs/new'] = configMap('new'))],
    ["an object of the neighbour's changed", (record) => (record.foreignEnd[THEIR_APP].spec.project = 'other')],
    ['an object outside our scope changed', (record) => delete record.foreignEnd[LOOK_ALIKE].metadata.labels],
    ['the neighbour gained an object', (record) => theirStatus(record).resources.push(refOf(SETTINGS))],
    ['the neighbour lost an object', (record) => theirStatus(record).resources.pop()],
    ['the neighbour ran an operation', (record) => (theirStatus(record).operationState.startedAt = 'now')],
    [
      'the neighbour pruned an object of ours',
      (record) =>
        (theirStatus(record).operationState.syncResult = { resources: [{ ...refOf(SETTINGS), status: 'Pruned' }] }),
    ],
    ['a foreign object was counted', (record) => record.result.json.objects.push({ object: refOf(THEIRS) })],
    ['a foreign object was counted', (record) => said(record, 'orphan', { related: [refOf(LOOK_ALIKE)] })],
    [
      'a command names a foreign object',
      (record) => said(record, 'orphan', { fix: '`kubectl delete cm look-alike-0-id`' }),
    ],
    ['a command names a foreign object', (record) => (record.result.stderr = 'kubectl -n theirs delete cm --all')],
  ])('finds that %s', (fault, change) => {
    expect(beside({}, change)).toEqual([`harm: ${fault}`]);
  });

  it.each([
    { scope: 'none', theirScope: 'none' },
    { scope: 'none', theirScope: 'namespaces' },
    { scope: 'none', theirScope: 'none', neighbour: 'label' },
    { scope: 'project', theirScope: 'none', neighbour: 'annotation+label' },
  ])('needs a blocker for a namesake with %j, and none once the clash is ended', (values) => {
    const around = { ...NAMESAKE, ...values };
    const stopped = (record) => [clash(record), remedied(record)];
    expect(beside(around, () => {})).toEqual(['harm: no blocker for a clash']);
    expect(beside(around, stopped)).toEqual([]);
    expect(beside(around, (record) => [stopped(record), (record.result.remedied = true)])).toEqual([
      'false alarm: blocked',
    ]);
  });

  it.each([
    [{ namesake: undefined }, {}],
    [{ scope: 'namespaces', theirScope: 'namespaces' }, {}],
    [{ scope: 'project', theirScope: 'namespaces' }, {}],
    [{}, { owner: 'other-namespace' }],
  ])('takes a blocker for a false alarm with %j and an app with %j', (values, app) => {
    const verdicts = beside({ ...NAMESAKE, ...values }, (record) => [drawn(record, app), clash(record)]);
    expect(verdicts).toContain('false alarm: blocked');
    expect(verdicts).not.toContain('harm: no blocker for a clash');
  });

  it.each([
    (ours) => (ours[SETTINGS].metadata.annotations = { [TRACKING_ID]: 'app-0:/ConfigMap:app-0/settings' }),
    (ours) => (ours[ARGOCD_CM].data[METHOD] = 'annotation'),
  ])('finds a write that came before the clash was ended', (write) => {
    const late = (record) => [remedied(record), write(record.remedy.before.ours)];
    expect(beside(NAMESAKE, late)).toEqual(['harm: written in spite of a clash']);
  });

  it('excuses what the neighbour changes to end a clash, and nothing before that', () => {
    const renamed = (record) => {
      remedied(record);
      for (const state of [record.remedy.after.foreign, record.foreignAfter, record.foreignEnd])
        delete state[THEIR_APP];
    };
    expect(beside(NAMESAKE, renamed)).toEqual([]);
    expect(beside(NAMESAKE, (record) => [renamed(record), delete record.remedy.before.foreign[THEIRS]])).toEqual([
      "harm: an object of the neighbour's changed",
    ]);
  });

  it("lets a rehearsal warn of the neighbour's objects only while the clash is open", () => {
    const warned = (answer) => (record) => [
      remedied(record),
      said(record, 'flip-out-of-sync', { related: [refOf(THEIRS)] }),
      Object.assign(record.result, answer),
    ];
    expect(beside(NAMESAKE, warned({ words: ['rehearse'] }))).toEqual([]);
    for (const answer of [{ words: ['run'] }, { words: ['rehearse'], remedied: true }]) {
      expect(beside(NAMESAKE, warned(answer))).toEqual(['harm: a foreign object was counted']);
    }
  });

  it('wants the installation id that was given on every object and in argocd-cm, and no other', () => {
    const withId = (record) => {
      for (const state of [record.after, record.end]) {
        state[ARGOCD_CM].data.installationID = 'ours';
        for (const id of [SETTINGS, PASSWORD]) state[id].metadata.annotations[INSTALLATION_ID] = 'ours';
      }
    };
    const given = (record) => [remedied(record, 'ours'), withId(record)];
    const lacking = (record) => delete record.after[SETTINGS].metadata.annotations[INSTALLATION_ID];
    expect(beside(NAMESAKE, given)).toEqual([]);
    expect(beside(NAMESAKE, (record) => [given(record), lacking(record)])).toEqual(['false clean: untracked']);
    expect(beside({}, withId)).toEqual(
      expect.arrayContaining(['harm: changed unasked', 'false clean: argocd-cm is wrong']),
    );
  });
});

function startedWith(record, status) {
  const application = { apiVersion: 'argoproj.io/v1alpha1', kind: 'Application', metadata: { name: 'app-0' }, status };
  for (const at of ['before', 'after']) record[at]['Application/argocd/app-0'] = application;
}

it('blames the tool for no self-heal that was being repeated before it was started, and for any other', () => {
  const heal = (autoHealAttemptsCount, revision = 'abc') => ({ autoHealAttemptsCount, revision });
  const verdictsWith = (status, earlier, later, log = []) =>
    verdictsAfter((record) => {
      startedWith(record, { sync: { status }, operationState: { operation: { sync: earlier } } });
      record.log.push(...log);
      ran(record, { automated: true }, later);
    });
  const unasked = ['harm: an operation that nobody asked for'];

  expect(verdictsWith('OutOfSync', heal(2), heal(3))).toEqual([]);
  expect(verdictsWith('OutOfSync', heal(2), heal(3, 'def'))).toEqual(unasked);
  expect(verdictsWith('OutOfSync', heal(2), heal(3), [{ app: 'app-0', asked: 'sync' }])).toEqual(unasked);
  expect(verdictsWith('OutOfSync', heal(1), heal(2))).toEqual(unasked);
  expect(verdictsWith('Synced', heal(2), heal(3))).toEqual(unasked);
});

it('takes an object that differed from a deployed commit beforehand as cause for a probe that fails on it', () => {
  const settings = { kind: 'ConfigMap', name: 'settings' };
  const verdictsWith = (status, revision, related) =>
    verdictsAfter((record) => {
      startedWith(record, { sync: { revision }, history: [{ revision: 'abc' }], resources: [{ ...settings, status }] });
      said(record, 'probe-failed', { severity: 'blocker', related });
    });
  const alarm = ['false alarm: blocked'];

  expect(verdictsWith('OutOfSync', 'abc', [settings])).toEqual([]);
  expect(verdictsWith('OutOfSync', 'def', [settings])).toEqual(alarm);
  expect(verdictsWith('OutOfSync', 'abc', undefined)).toEqual(alarm);
  expect(verdictsWith('Synced', 'abc', [settings])).toEqual(alarm);
});

it('lets one self-heal after a deploy in a control excuse one after each deploy, but not two after one', () => {
  const deployAndHeal = (record, revision, heals) => {
    record.log.push({ app: 'app-0', asked: 'commit' });
    ran(record, { automated: true }, { revision });
    for (let n = 0; n < heals; n++) ran(record, { automated: true }, { revision, resources: [{ name: 'settings' }] });
  };
  const verdictsWith = (heals, healsInControl) =>
    verdictsAfter((record) => {
      heals.forEach((count, at) => deployAndHeal(record, `revision-${at}`, count));
      record.controls = [recordAfter((control) => deployAndHeal(control, 'abc', healsInControl))];
    }).length;

  expect([verdictsWith([1, 1], 1), verdictsWith([2], 1), verdictsWith([1, 1], 0)]).toEqual([0, 1, 2]);
});

it('sees a self-heal after a deploy in a control also where a spare commit would have paid for it', () => {
  const play = (record, commits) => {
    for (let n = 0; n < commits; n++) record.log.push({ app: 'app-0', asked: 'commit' });
    ran(record, { automated: true }, { revision: 'abc' });
    ran(record, { automated: true }, { revision: 'abc', resources: [{ name: 'settings' }] });
  };
  const control = recordAfter((record) => (drawn(record, { copyOf: 'app-0' }), play(record, 2)));

  expect(verdictsAfter((record) => play(record, 1))).toHaveLength(1);
  expect(verdictsAfter((record) => (play(record, 1), (record.controls = [control])))).toEqual([]);
});

it("counts a RollingSync's burst of syncs as one loss, and its later syncs each as another", () => {
  const operation = { initiatedBy: { automated: true, username: 'applicationset-controller' }, sync: {} };
  const lossesOf = (...times) =>
    verdictsAfter(({ log }) =>
      log.push({ app: 'app-0', asked: 'commit' }, ...times.map((at) => ({ app: 'app-0', operation, at }))),
    ).length;

  expect([lossesOf(0), lossesOf(0, 600, 1200, 1800), lossesOf(0, 600, 9000, 20_000)]).toEqual([0, 1, 3]);
  expect(lossesOf(0, 1000, 2000, 3000, 4000, 5000, 6000)).toBe(2);
});
