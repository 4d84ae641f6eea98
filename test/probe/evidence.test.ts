import { describe, expect, it } from 'vitest';
import { mayBeRandom, unsettledApps } from '../../src/apps/probe/evidence.ts';
import { summarise } from '../../src/tracking/app.ts';
import { parseVersion } from '../../src/tracking/settings.ts';
import { patched } from './applications.ts';

const DAYS_LATER = { status: { reconciledAt: '2026-01-04T00:00:00Z' } };
const MOVED_ON = { status: { sync: { revision: 'second' } } };
const annotated = (key, value) => ({ metadata: { annotations: { [`argocd.argoproj.io/${key}`]: value } } });

const workload = (name, container = {}) => ({
  metadata: { name },
  spec: { template: { spec: { containers: [container] } } },
});
const controller = (container = {}) => workload('argocd-application-controller', container);
const repoServer = (container = {}) => workload('argocd-repo-server', container);

const serverAt = (text, versionAssumed = false) => ({ version: parseVersion(text), versionAssumed });

async function messagesFor(
  patches,
  workloads = [controller(), repoServer()],
  parameters = {},
  server = serverAt('3.4.3'),
) {
  const kube = {
    list: async ({ kind }) => ({ items: kind === 'Deployment' ? workloads : [] }),
    get: async () => ({ data: parameters }),
  };
  const apps = [summarise(patched(...patches), 'argocd', 'in-cluster')];
  return (await unsettledApps({ kube, namespace: 'argocd', ...server }, apps))
    .map(mayBeRandom)
    .map(({ message }) => message);
}

describe('the status of an auto-sync app', () => {
  const chartAndValues = (revisions) => ({
    spec: { source: null, sources: [{ chart: 'db' }, { ref: 'values' }] },
    status: {
      sourceTypes: ['Helm', ''],
      sync: { revisions },
      operationState: { syncResult: { revisions: ['1.0.0', 'first'] } },
    },
  });

  it.each([
    ['plain manifests', [{ status: { sourceType: 'Directory' } }]],
    ['no auto-sync', [{ spec: { syncPolicy: null } }]],
    ['a source hydrator', [{ spec: { sourceHydrator: {} } }]],
    ['a later revision', [MOVED_ON]],
    ['a later version of its chart', [chartAndValues(['1.0.1', 'first'])]],
    ['three days without a sync', [DAYS_LATER]],
    [
      'a later revision and a pending prune',
      [MOVED_ON, { status: { resources: [{ status: 'OutOfSync', requiresPruning: true }] } }],
    ],
  ])('settles it with %s', async (_, patches) => expect(await messagesFor(patches)).toEqual([]));

  it.each([
    ['the revision that it was synced at', []],
    ['Kustomize, which can inflate a chart', [{ status: { sourceType: 'Kustomize' } }]],
    ['empty directory options on a chart', [{ spec: { source: { directory: { recurse: false } } } }]],
    ['a revision that an earlier sync deployed', [MOVED_ON, { status: { history: [{ revision: 'second' }] } }]],
    ['a later revision of another source only', [chartAndValues(['1.0.0', 'second'])]],
    ['manifest-generate-paths', [MOVED_ON, DAYS_LATER, annotated('manifest-generate-paths', '.')]],
    ['a server-side diff', [DAYS_LATER, annotated('compare-options', 'ServerSideDiff=true')]],
    ['an object that is OutOfSync', [MOVED_ON, DAYS_LATER, { status: { resources: [{ status: 'OutOfSync' }] } }]],
    ['an operation under way', [MOVED_ON, { operation: { sync: {} } }]],
    ['no record of a sync', [MOVED_ON, DAYS_LATER, { status: { operationState: null } }]],
    ['a failed render', [MOVED_ON, { status: { sourceType: null, sync: { status: 'Unknown' } } }]],
  ])('leaves it open with %s', async (_, patches) => expect(await messagesFor(patches)).toHaveLength(1));

  it('names the Secret that it last healed', async () => {
    const operation = { initiatedBy: { automated: true }, sync: { resources: [{ kind: 'Secret', name: 'redis' }] } };
    expect(await messagesFor([{ status: { operationState: { operation } } }])).toEqual([
      expect.stringContaining('to heal the Secret redis'),
    ]);
  });
});

describe('three days without a sync', () => {
  const fromMap = (name, key) => ({ env: [{ name, valueFrom: { configMapKeyRef: { name: 'parameters', key } } }] });
  const stock = [
    controller(fromMap('ARGOCD_APPLICATION_CONTROLLER_SERVER_SIDE_DIFF', 'diff')),
    repoServer(fromMap('ARGOCD_REPO_CACHE_EXPIRATION', 'expiry')),
  ];

  it.each([
    ['nothing is set', stock, {}, 0],
    ['the cache lasts two days', stock, { diff: 'false', expiry: '48h0m0s' }, 0],
    ['the cache lasts a week', stock, { expiry: '168h' }, 1],
    ['the expiry is not understood', stock, { expiry: '1 day' }, 1],
    ['a flag sets the expiry', [controller(), repoServer({ args: ['--repo-cache-expiration', '168h'] })], {}, 1],
    ['the controller diffs on the server', stock, { diff: 'true' }, 1],
    ['a flag has it do so', [controller({ args: ['--server-side-diff-enabled'] }), repoServer()], {}, 1],
    ['its variables come from elsewhere', [controller({ envFrom: [{}] }), repoServer()], {}, 1],
    ['the controller cannot be seen', [repoServer()], {}, 1],
  ])('where %s', async (_, workloads, parameters, open) => {
    expect(await messagesFor([DAYS_LATER], workloads, parameters)).toHaveLength(open);
  });

  const APPLIES = { spec: { syncPolicy: { syncOptions: ['ServerSideApply=true'] } } };
  const REFUSES = annotated('compare-options', 'ServerSideDiff=false');

  it.each([
    ['on 3.5', [APPLIES], serverAt('3.5.1'), 0],
    ['on 3.6, which then diffs on the server', [APPLIES], serverAt('3.6.0'), 1],
    ['on 3.6 that refuses that diff', [APPLIES, REFUSES], serverAt('3.6.0'), 0],
    ['on a version that is not known', [APPLIES], serverAt('3.0.0', true), 1],
  ])('of an app with server-side apply %s', async (_, patches, server, open) => {
    expect(await messagesFor([DAYS_LATER, ...patches], undefined, undefined, server)).toHaveLength(open);
  });
});

it("changes the mark of an app's operation at each turn that it takes", () => {
  const running = (resources) => ({
    operation: { sync: {} },
    status: { operationState: { phase: 'Running', startedAt: 'later', syncResult: { resources } } },
  });
  const ended = { operation: null, status: { operationState: { phase: 'Succeeded' } } };
  const one = [{ kind: 'Secret', name: 'one' }];
  const two = [...one, { kind: 'Secret', name: 'two' }];
  const turns = [[], [{ operation: { sync: {} } }], [running(one)], [running(two)], [running(two), ended]];
  const markOf = (patches) => summarise(patched(...patches), 'argocd', '').operation.mark;

  expect(new Set(turns.map(markOf)).size).toBe(turns.length);
  expect(markOf([DAYS_LATER])).toBe(markOf([]));
});
