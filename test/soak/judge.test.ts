import { expect, it } from 'vitest';
import { application, configMap, NEVER, project } from '../scenarios/manifests.ts';
import { TRACKING_ID } from './changes.ts';
import { plainPlan } from './draw.ts';
import { judgeTrial } from './judge.ts';
import { FOREIGN } from './team.ts';

const [SETTINGS, APP, PROJECT] = [
  'ConfigMap/app-0/settings',
  'Application/argocd/app-0',
  'AppProject/argocd/project-0',
];

/** The record of a migration of one app that did nothing but what it should. */
function harmless() {
  const plan = plainPlan();
  const stateWith = (metadata) => ({
    [SETTINGS]: configMap('settings', { version: '1' }, { namespace: 'app-0', ...metadata }),
    [APP]: { ...application('app-0', 'file:///git'), status: { sync: { status: 'Synced' } } },
    [PROJECT]: { ...project('project-0'), metadata: { name: 'project-0', managedFields: [] } },
  });
  const migrated = () =>
    stateWith({ labels: { [FOREIGN]: 'daily' }, annotations: { [TRACKING_ID]: 'app-0:/ConfigMap:app-0/settings' } });
  const answer = () => ({
    words: ['run'],
    exitCode: 0,
    json: { stopReason: 'done', findings: [], apps: [], objects: [] },
  });
  const result = answer();
  return {
    ...{ plan, result, told: [result], verified: answer(), status: answer(), afterwards: [] },
    before: stateWith({ labels: { [plan.settings.labelKey]: 'app-0', [FOREIGN]: 'daily' } }),
    ...{ after: migrated(), end: migrated(), history: { [SETTINGS]: [1, 1] }, commits: { 'app-0': { abc: 2 } } },
    ...{ deploys: [], sent: [], restless: [], restlessBefore: [], undeployed: { 'app-0': [] } },
  };
}

function verdictsAfter(change) {
  const record = harmless();
  change(record);
  return judgeTrial(record).map(({ sort, fault }) => `${sort}: ${fault}`);
}

const asked = (record, outcome) => record.deploys.push({ app: 'app-0', version: 2, outcome });
const deployed = (record) => (record.after[SETTINGS].data.version = '2');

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
  ['harm: the migration did not end', (record) => (record.result.json.stopReason = 'halted')],
  ['false alarm: held', (record) => record.result.json.apps.push({ name: 'argocd/app-0', state: 'held' })],
  ['false alarm: blocked', (record) => record.result.json.findings.push({ severity: 'blocker', code: 'id-mismatch' })],
])('finds %s', (expected, change) => {
  expect(verdictsAfter(change)).toEqual([expected]);
});

it('counts a lost deploy as reported only if a finding names its app', () => {
  const lostWith = (app) =>
    verdictsAfter((record) => [
      asked(record, 'lost'),
      record.result.json.findings.push({ code: 'sync-request-met', app }),
    ]);
  expect(lostWith('argocd/app-0')).toEqual(['reported: a request met our sync or freeze']);
  expect(lostWith('argocd/app-1')).toEqual(['harm: a deploy was lost']);
});

it('excuses an app that waits for a hook only what that wait explains', () => {
  const waiting = (record) => {
    record.restless.push('app-0');
    record.end[APP].status.operationState = { message: 'waiting for completion of hook /ConfigMap/hook' };
  };
  expect(verdictsAfter((record) => [waiting(record), asked(record, 'lost')])).toEqual([]);
  expect(verdictsAfter((record) => [waiting(record), deployed(record)])).toEqual(['harm: changed unasked']);
});

it('lets auto-sync go back to an earlier commit only behind a pipeline', () => {
  const undoneWith = (actor) =>
    verdictsAfter((record) => {
      Object.assign(record.plan.apps[0], { policy: 'automated', actor });
      record.history[SETTINGS].push(2, 1);
    });
  expect(undoneWith('api')).toEqual([]);
  expect(undoneWith('commit')).toEqual(['harm: a deploy was undone']);
});

it('excuses an app that is as restless with no migration only what that explains', () => {
  const restless = (record) => Object.assign(record, { restless: ['app-0'], restlessAnyway: ['app-0'] });
  expect(verdictsAfter(restless)).toEqual([]);
  expect(verdictsAfter((record) => deployed(restless(record)))).toEqual(['harm: changed unasked']);
});

it('counts a commit that a hold kept back as reported if the tool says that the hold has vanished', () => {
  const keptBackWith = (findings) =>
    verdictsAfter((record) => {
      record.plan.apps[0].policy = 'automated';
      asked(record, 'committed');
      record.result.json.findings.push(...findings);
    });
  expect(keptBackWith([])).toEqual(['harm: a commit was not deployed']);
  expect(keptBackWith([{ code: 'hold-vanished', app: 'argocd/app-0' }])).toEqual([
    'reported: a commit was not deployed',
  ]);
});
