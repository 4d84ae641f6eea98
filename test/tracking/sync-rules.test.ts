import { describe, expect } from 'vitest';
import { APP_RULES, APPLY_RULES, type Circumstances, OBJECT_RULES } from '../../src/apps/sync/rules.ts';
import { App } from '../../src/tracking/app.ts';
import { ClassifiedObject } from '../../src/tracking/classify.ts';
import { LAST_APPLIED } from '../../src/tracking/id.ts';
import { readMarks } from '../../src/tracking/marks.ts';
import { appWith, KEY, marksWith, OBJECT, SETTINGS, SYNCED, testRules } from './rule-rows.ts';

const says = (words: string) => expect.stringContaining(words);
const SERVER_SIDE = ['ServerSideApply=true'];

describe('an app', () => {
  const factsOf = (input: Partial<App & Circumstances>) => {
    const {
      closed = false,
      notifies = false,
      inUse,
      mayBeUpgraded,
      declinedBy,
      version = versionOf(3, 4),
      ...app
    } = input;
    return { app: appWith(app), closed, notifies, inUse, mayBeUpgraded, declinedBy, version };
  };
  const versionOf = (major, minor) => ({ major, minor, patch: 0 });
  const last = (changes) => ({
    lastOperation: {
      failed: false,
      fromSpec: true,
      atThisRevision: true,
      aheadOfStatus: false,
      local: false,
      ...changes,
    },
  });

  testRules(APP_RULES, factsOf, [
    ['none', 'Synced and idle', {}],
    ['declined', 'outranks a window', { declinedBy: '--exclude', closed: true }, says('--exclude')],
    ['deleting', 'with a finalizer', { deleting: true }, says('deleted')],
    ['paused', 'by skip-reconcile', { paused: true }, says('not to reconcile')],
    ['not-compared', 'it does not render', { compared: false }, says('cannot render')],
    ['window-closed', 'in its project', { closed: true }, says('window')],
    ['in-use', 'deployed meanwhile', { inUse: true }, says('since this migration began')],
    ['patched', 'by its shape', last({ askedBy: 'patch' }), says('by a patch')],
    ['patched', 'with no source, on 3.4', last({ askedBy: 'older-api' }), says('by a patch')],
    ['none', 'with no source, on 3.1', { ...last({ askedBy: 'older-api' }), version: versionOf(3, 1) }],
    ['none', 'with no source, after an upgrade', { ...last({ askedBy: 'older-api' }), mayBeUpgraded: true }],
    ['busy', 'with a sync', { busy: true }, says('another operation')],
    ['unread-version', 'too old', { version: versionOf(2, 11) }, says('version')],
    ['unread-version', 'too new', { version: versionOf(3, 7) }, says('version')],
    ['out-of-sync', 'even without auto-sync', { syncStatus: 'OutOfSync' }, says('OutOfSync')],
    ['last-sync-failed', 'at any revision', last({ failed: true, atThisRevision: false }), says('failed')],
    ['unfamiliar', 'with its reason', { unfamiliar: 'it is odd' }, 'it is odd'],
    ['stale', 'after an edit', { stale: true }, says('since')],
    ['stale', 'just after a deploy', last({ aheadOfStatus: true }), says('since')],
    ['other-sources', 'as after a rollback', last({ fromSpec: false }), says('other sources')],
    ['would-announce', 'with a subscriber', { ...last({ atThisRevision: false }), notifies: true }, says('announce')],
    ['none', 'a commit that changed nothing, and no subscriber', last({ atThisRevision: false })],
    ['none', 'a subscriber who has heard of this commit', { ...last({}), notifies: true }],
  ]);
});

describe('an object', () => {
  const factsOf = ({ app, ...item }: Partial<Omit<ClassifiedObject, 'app'>> & { app?: Partial<App> }) => ({
    app: appWith(app),
    item: { ...marksWith(), state: 'unmigrated' as const, tracked: true, inGit: true, resource: SYNCED, ...item },
    settings: SETTINGS,
  });
  const ofKind = (group, kind) => ({ ref: { ...marksWith().ref, group, kind } });

  testRules(OBJECT_RULES, factsOf, [
    ['none', 'in Git and Synced', {}],
    ['hook', 'outranks Git', { resource: { ...SYNCED, hook: true }, inGit: false }, says('hook')],
    ['not-in-git', 'waiting to be pruned', { inGit: false }, 'not in Git'],
    ['kind', 'a project', ofKind('argoproj.io', 'AppProject'), says('kind')],
    ['kind', 'a Secret', ofKind('', 'Secret'), says('kind')],
    ['kind', 'a Namespace', ofKind('', 'Namespace'), says('kind')],
    ['kind', 'a workload', ofKind('apps', 'Deployment'), says('kind')],
    ['kind', "another group's Service", ofKind('serving.knative.dev', 'Service'), says('kind')],
    ['ignored-fields', 'of its kind', { app: { ignoreRules: [{ kind: 'Config*' }] } }, says('ignoreDifferences')],
    ['none', 'ignored fields of another object', { app: { ignoreRules: [{ kind: 'ConfigMap', name: 'other' }] } }],
    ['unfamiliar', 'Replace', { syncOptions: ['Replace=true'] }, says('Replace=true')],
    ['unfamiliar', 'Force', { syncOptions: ['Force=true'] }, says('Force=true')],
    ['unfamiliar', 'a new option', { syncOptions: ['Rollout=true'] }, says('Rollout=true')],
    ['none', 'always applied server-side', { syncOptions: SERVER_SIDE }],
  ]);
});

describe('a manifest', () => {
  type Input = { git?: object; body?: object; metadata?: object; options?: string[]; labelKey?: string };
  const factsOf = ({ git, body, metadata, options = [], labelKey = KEY }: Input) => {
    const live = { ...OBJECT, ...body, metadata: { ...OBJECT.metadata, ...metadata } };
    const marks = readMarks('in-cluster', live, labelKey);
    return { app: appWith({ syncOptions: options }), manifest: { ...OBJECT, ...git }, live, marks, labelKey };
  };
  const applied = (fields: object) => ({ annotations: { [LAST_APPLIED]: JSON.stringify({ ...OBJECT, ...fields }) } });
  const labelOnly = applied({ metadata: { ...OBJECT.metadata, labels: { [KEY]: 'shop' } } });
  const annotated = (name, value) => ({ metadata: { annotations: { [`argocd.argoproj.io/${name}`]: value } } });
  const data = { colour: 'red' };

  testRules(APPLY_RULES, factsOf, [
    ['none', 'equal to the object', { git: { data }, body: { data } }],
    ['unfamiliar', 'Replace in Git alone', { git: annotated('sync-options', 'Replace=true') }, says('Replace=true')],
    ['unfamiliar', 'Force on the live object', annotated('sync-options', 'Force=true'), says('Force=true')],
    ['unfamiliar', 'a new annotation', { git: annotated('apply-twice', 'yes') }, says('apply-twice')],
    ['exported', 'with last-applied in Git', { git: { metadata: applied({}) } }, says('last-applied')],
    [
      'first-server-side-apply',
      'with last-applied',
      { options: SERVER_SIDE, metadata: applied({}) },
      says('field manager'),
    ],
    [
      'first-server-side-apply',
      'with the manager that Argo CD takes over',
      { options: SERVER_SIDE, metadata: { managedFields: [{ manager: 'kubectl-client-side-apply' }] } },
      says('field manager'),
    ],
    ['deleting', 'with a finalizer', { metadata: { deletionTimestamp: 'now' } }, says('deleted')],
    ['aggregated-role', 'in Git', { git: { aggregationRule: {} } }, says('aggregated')],
    [
      'label-wipe',
      'with another label',
      { metadata: { ...labelOnly, labels: { [KEY]: 'shop', team: 'a' } } },
      says('wipe'),
    ],
    ['none', 'no other label to lose', { metadata: { ...labelOnly, labels: { [KEY]: 'shop' } } }],
    ['dropped-field', 'still live', { body: { data }, metadata: applied({ data }) }, says('no longer has')],
    ['differs', 'in its data', { git: { data } }, says('differs')],
  ]);
});
