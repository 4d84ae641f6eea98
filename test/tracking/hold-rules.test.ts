import { expect, it } from 'vitest';
import type { App } from '../../src/tracking/app.ts';
import { HOLD_RULES, type HoldFacts, holdReasonOf } from '../../src/holds/rules.ts';
import { takeBaseline } from '../../src/tracking/auto-sync.ts';
import { appWith, SYNCED, testRules } from './rule-rows.ts';

const AUTO = { automated: { prune: false, selfHeal: false }, resources: [SYNCED] };
const DRIFTED = { syncStatus: 'OutOfSync', resources: [{ ...SYNCED, status: 'OutOfSync' }] };
const PROJECT = { resources: [{ group: 'argoproj.io', kind: 'AppProject', name: 'shop', status: 'OutOfSync' }] };
const SKIPPING = { ...DRIFTED, skipsCommits: true };
const REFERRING = { ...DRIFTED, hasRef: true, lastOperation: { atThisRevision: true } };
const on = (minor) => ({ major: 3, minor, patch: 6 });
const LONG = { instance: 'x'.repeat(64), syncStatus: 'OutOfSync' };

type Input = Partial<HoldFacts> & { before?: Partial<App>; now?: Partial<App> };

/** An auto-sync app just after a flip from label to annotation. */
const factsOf = ({ before, now, ...facts }: Input): HoldFacts & { app: App } => ({
  app: appWith({ ...AUTO, ...now }),
  baseline: takeBaseline([appWith({ ...AUTO, ...before })]),
  cutOff: false,
  earlier: undefined,
  version: on(3),
  originalMethod: 'label',
  method: 'annotation',
  flipped: true,
  unreviewed: false,
  renderFailure: undefined,
  ...facts,
});

testRules(HOLD_RULES, factsOf, [
  ['none', 'Synced before and after', {}],
  ['cluster-unreachable', 'outranks an earlier hold', { cutOff: true, earlier: 'flip', now: DRIFTED }, 'unreachable'],
  ['long-name', 'not Synced yet', { earlier: 'name', now: LONG }, 'name'],
  ['none', 'a long name after a rollback', { earlier: 'name', now: LONG, method: 'label' }],
  ['earlier-hold', 'the cluster is back', { earlier: 'unreachable', now: DRIFTED }, 'doubt'],
  ['earlier-hold', 'auto-sync would still act', { earlier: 'flip', now: DRIFTED }, 'flip'],
  ['earlier-hold', 'it does not render', { earlier: 'doubt', now: { compared: false } }, 'doubt'],
  ['none', 'an earlier hold on an app that is Synced now', { earlier: 'flip' }],
  ['none', 'an earlier hold on the manager of argocd-cm', { earlier: 'settings', before: DRIFTED, now: DRIFTED }],
  ['long-name', 'its first sync could succeed', { now: LONG }, 'name'],
  ['none', 'a long name that was not tracked by label', { now: LONG, originalMethod: 'annotation+label' }],
  ['no-standing', 'auto-sync would act', { baseline: undefined, now: DRIFTED }, 'doubt'],
  ['none', 'only an AppProject differs', { baseline: undefined, now: PROJECT }],
  ['no-standing', 'auto-sync would act', { before: { compared: false }, now: DRIFTED }, 'doubt'],
  ['skipped-commit', 'OutOfSync at the same revision', { before: DRIFTED, now: SKIPPING }, 'doubt'],
  [
    'none',
    'it skips commits, but heals itself',
    { before: DRIFTED, now: { ...SKIPPING, automated: { prune: false, selfHeal: true } } },
  ],
  ['none', 'it skips commits, but is syncing', { before: DRIFTED, now: { ...SKIPPING, busy: true } }],
  ['none', 'it skips commits, and has a new one', { before: DRIFTED, now: { ...SKIPPING, revision: 'two' } }],
  ['none', 'it skips commits, and has a new spec', { before: DRIFTED, now: { ...SKIPPING, specDigest: 'new' } }],
  ['two-renders', 'OutOfSync before, on 3.3', { before: DRIFTED, now: REFERRING }, 'doubt'],
  ['two-renders', 'OutOfSync before, on 3.2', { before: DRIFTED, now: REFERRING, version: on(2) }, 'doubt'],
  ['none', 'a ref source on 3.1', { before: DRIFTED, now: REFERRING, version: on(1) }],
  ['none', 'a ref source on 3.4', { before: DRIFTED, now: REFERRING, version: on(4) }],
  [
    'none',
    'a ref source, and a commit to deploy',
    { before: DRIFTED, now: { ...REFERRING, lastOperation: undefined } },
  ],
  ['turned-out-of-sync', 'it skips commits, and was Synced', { now: SKIPPING }, 'flip'],
  ['turned-out-of-sync', 'Synced before', { now: DRIFTED }, 'flip'],
  [
    'turned-out-of-sync',
    'its last sync was at this revision',
    { now: { ...DRIFTED, lastOperation: { atThisRevision: true } } },
    'flip',
  ],
  ['none', 'OutOfSync before', { before: DRIFTED, now: DRIFTED }],
  ['none', 'a commit explains the difference', { now: { ...DRIFTED, revision: 'two' } }],
  ['effect-unseen', 'after the flip', { unreviewed: true }, 'doubt'],
  ['none', 'unreviewed at another stage', { unreviewed: true, flipped: false }],
  ['none', 'unreviewed without auto-sync', { unreviewed: true, now: { automated: undefined } }],
  ['effect-unseen', 'after the flip', { now: { paused: true } }, 'doubt'],
  ['effect-unseen', 'Git does not answer', { renderFailure: 'out-of-reach' }, 'doubt'],
  [
    'none',
    'its Git never rendered',
    { renderFailure: 'content', before: { compared: false }, now: { compared: false } },
  ],
  ['effect-unseen', 'it rendered before', { renderFailure: 'content', now: { compared: false } }, 'doubt'],
]);

it('gives the reason of the rule that decided', () => {
  const { app, ...facts } = factsOf({ now: DRIFTED });

  expect([holdReasonOf(app, facts), holdReasonOf(appWith(), facts)]).toEqual(['flip', undefined]);
});
