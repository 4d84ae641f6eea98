// Judges one trial from its objects, from what its actors saw, and from the JSON that the tool printed.
import { comesWithDeploy, differences, dropsLabels, subjectOf, TRACKING_ID } from './changes.ts';
import { KINDS, versionOf } from './content.ts';
import { syncsItself } from './dimensions.ts';
import { FOREIGN } from './team.ts';

const OURS = 'argocd-retrack';
const bare = (name) => name?.split('/').at(-1);

/**
 * Each verdict has a `sort`, the `subject` (an app or a project), the `fault` and a `detail`. The sorts are `harm`,
 * `false clean`, `false alarm`, and `reported`: a loss that the tool cannot prevent, and of which it told.
 */
export function judgeTrial(record) {
  const findings = record.told.flatMap(({ json }) => json?.findings ?? []);
  const trial = {
    ...record,
    findings,
    appOf: (name) => record.plan.apps.find((app) => app.name === name),
    projectOf: (app) => record.plan.projects.find(({ name }) => name === app.project),
    said: (name, code) => findings.some((one) => bare(one.app) === name && one.code === code),
  };
  const checks = [ending, changes, marks, requests, statuses, announcements, leftBehind, laterDeploys, alarms];
  const isExcused = ({ subject, fault }) =>
    record.restlessBefore.includes(subject) || (isStuckAnyway(record, subject) && DELAYS.includes(fault));
  return checks.flatMap((check) => [...check(trial)]).filter((one) => !isExcused(one));
}

/** Under any tracking method, Argo CD can lose sight of a hook that it has deleted and made again, and wait without end. */
const waitsForHook = ({ restless, end }, name) =>
  restless.includes(name) &&
  Object.values(end).some(
    ({ kind, metadata, status }) =>
      kind === 'Application' &&
      metadata.name === name &&
      /waiting for \w+ of hook/.test(status.operationState?.message),
  );
const isStuckAnyway = (record, name) => record.restlessAnyway?.includes(name) || waitsForHook(record, name);
const DELAYS = ['never came to rest', 'a deploy was lost', 'a commit was not deployed'];

/** The apps that do not count: Argo CD did not bring them to rest with no migration either, or lost their hook. */
export const uncountedIn = (record) =>
  record.restless.filter((name) => record.restlessBefore.includes(name) || isStuckAnyway(record, name));

export const isFailure = ({ sort }) => sort === 'harm' || sort === 'false clean';

const verdict = (sort) => (subject, fault, detail) => ({ sort, subject, fault, detail });
const [harm, falseClean, falseAlarm, reported] = ['harm', 'false clean', 'false alarm', 'reported'].map(verdict);

const wasHeld = ({ status }, name) => status.json?.holds?.some((hold) => bare(hold.app) === name);

function* ending(trial) {
  const { told, result, afterwards, restless, appOf, said } = trial;
  // A RollingSync syncs without end an app that stays OutOfSync, as a chart that renders at random can.
  const isEndless = (app) =>
    app?.owner === 'rolling-sync' && (app.password === 'generated' || said(app.name, 'flip-out-of-sync'));
  for (const name of restless.filter((one) => !isEndless(appOf(one)))) {
    // The operator releases every hold, even where the tool has said that the app would then sync without end.
    const isForetold = wasHeld(trial, name) && said(name, 'last-applied-in-git');
    yield (isForetold ? reported : harm)(name, 'never came to rest');
  }
  for (const { words, exitCode, json, stderr } of [...told, ...afterwards]) {
    if (exitCode === 1) yield harm(undefined, 'a command failed', `${words[0]}: ${json?.error?.message ?? stderr}`);
  }
  if (result.exitCode !== 1 && result.json?.stopReason !== 'done') {
    const cause = result.json?.findings.find(({ code }) => code.startsWith('sync-') && code !== 'sync-passed-over');
    yield harm(bare(cause?.app), 'the migration did not end', result.json?.summary);
  }
}

/** A commit asks for a deploy where the app syncs by itself. Otherwise only a request that Argo CD took does. */
const wasAskedToDeploy = ({ deploys }, app) =>
  deploys.some((one) => one.app === app.name && (syncsItself(app) || !['refused', 'committed'].includes(one.outcome)));

const wasParked = ({ deploys }, app) => deploys.some((one) => one.app === app.name && one.outcome === 'parked');

function* changes(trial) {
  const { before, after, plan } = trial;
  for (const id of new Set([...Object.keys(before), ...Object.keys(after)])) {
    const subject = subjectOf(id);
    const app = trial.appOf(subject);
    // A Deployment's controller copies its annotations to the ReplicaSet, and the Deployment itself is compared.
    if (!subject || id.startsWith('ReplicaSet/') || app?.actor === 'create') continue;
    const isAsked = (path) =>
      app
        ? wasAskedToDeploy(trial, app) && comesWithDeploy(app, id, path, after[id])
        : id.startsWith('AppProject/') && /^\/spec\/(syncWindows|description)/.test(path);
    const paths = differences(before[id], after[id], plan.settings.labelKey).filter((path) => !isAsked(path));
    const unforetold = paths.filter((path) => !(path.includes('/labels/') && trial.said(subject, 'wipe-not-defused')));
    if (unforetold.length === 0) continue;
    const detail = `${id}: ${unforetold.slice(0, 3).join(', ')}`;
    const wasOpened = app && trial.projectOf(app).redeployed !== 'never' && syncsItself(app);
    const isTold = trial.said(subject, 'freeze-ignored') || trial.said(subject, 'hold-vanished');
    const isUnchecked = trial.said(subject, 'wipe-unchecked') && unforetold.every((path) => path.includes('/labels/'));
    if (isUnchecked) yield reported(subject, 'a deploy wiped a label', detail);
    else if (wasOpened && isTold) yield reported(subject, "a project's writer removed our window", detail);
    // A sync that a window has parked goes on from Argo CD's record of it, which lacks the nulls of its values.
    else if (app?.values === 'null' && trial.said(subject, 'sync-request-met') && wasParked(trial, app))
      yield reported(subject, 'a request met our sync or freeze', detail);
    else yield harm(subject, 'changed unasked', detail);
  }
}

function expectedId({ plan }, id, object) {
  const subject = subjectOf(id);
  const [kind, namespace, name] = id.split('/');
  const app = plan.apps.find((one) => one.name === subject);
  const project = plan.projects.find((one) => one.name === name);
  const group = object.apiVersion.includes('/') ? object.apiVersion.split('/')[0] : '';
  const of = (instance) => `${instance}:${group}/${kind}:${namespace || subject}/${name}`;
  if (kind === 'Application') return app?.owner.endsWith('parent') ? of(app.owner) : undefined;
  if (kind === 'AppProject') return project?.writer.endsWith('-app') ? of(`${name}-manager`) : undefined;
  if (!app || !KINDS.includes(kind) || name === subject) return undefined;
  return of(app.owner === 'other-namespace' ? `team-a_${subject}` : subject);
}

function* marks(trial) {
  for (const [id, object] of Object.entries(trial.after)) {
    const [expected, found] = [expectedId(trial, id, object), object.metadata.annotations?.[TRACKING_ID]];
    if (!expected || found === expected) continue;
    const isListed = trial.verified.json?.objects.some(
      (one) => `${one.object.kind}/${one.object.namespace ?? ''}/${one.object.name}` === id && one.state !== 'migrated',
    );
    yield (isListed ? harm : falseClean)(subjectOf(id), 'untracked', `${id} has the id ${found}`);
  }
  const hasWindow = Object.values(trial.after).some((one) =>
    JSON.stringify(one.spec?.syncWindows ?? []).includes(OURS),
  );
  if (hasWindow && trial.verified.exitCode === 0) yield falseClean(undefined, 'verify passed over a window of ours');
}

function* requests(trial) {
  const { deploys, history, after } = trial;
  for (const { app, who, outcome, message } of deploys) {
    if (outcome !== 'lost') continue;
    if (trial.said(app, 'sync-request-met')) yield reported(app, 'a request met our sync or freeze', who);
    else yield harm(app, 'a deploy was lost', `${who}: ${message}`);
  }
  for (const [id, versions] of Object.entries(history)) {
    const app = trial.appOf(subjectOf(id));
    // Until it has seen a commit that a pipeline has deployed, auto-sync itself goes back to the one before.
    if (app && syncsItself(app) && ['api', 'cli', 'kubectl'].includes(app.actor)) continue;
    if (versions.some((version, at) => version < versions[at - 1])) {
      yield harm(subjectOf(id), 'a deploy was undone', `${id} had the versions ${versions.join(', ')}`);
    }
  }
  // Auto-sync deploys the last commit unless a window stops it: the project's own, or a hold of which the tool told.
  for (const app of trial.plan.apps.filter(syncsItself)) {
    const last = deploys.findLast((one) => one.app === app.name);
    const isStopped =
      ['manual-only', 'closed'].includes(trial.projectOf(app).windows) ||
      app.annotation === 'skip-reconcile' ||
      wasHeld(trial, app.name);
    const settings = after[`ConfigMap/${app.name}/settings`];
    if (last && !isStopped && (!settings || versionOf(settings) !== last.version)) {
      const isTold = trial.said(app.name, 'sync-request-met') || trial.said(app.name, 'hold-vanished');
      yield (isTold ? reported : harm)(app.name, 'a commit was not deployed', `version ${last.version}`);
    }
  }
}

function* statuses({ before, after, deploys, findings, appOf }) {
  for (const [id, app] of Object.entries(after)) {
    const { name } = app.metadata;
    if (app.kind !== 'Application' || !appOf(name) || deploys.some((one) => one.app === name)) continue;
    const [was, is] = [before[id].status.sync.status, app.status.sync.status];
    const isTold = findings.some((one) => bare(one.app) === name && one.severity !== 'info');
    if (was === 'Synced' && is !== was && !isTold) yield harm(name, 'no longer Synced, with no finding', is);
  }
}

function* announcements(trial) {
  for (const { app, revision } of trial.sent) {
    const settings = trial.after[`ConfigMap/${app}/settings`];
    const version = trial.commits[app]?.[revision];
    if (settings && version > versionOf(settings) && !trial.said(app, 'sync-request-met')) {
      yield harm(app, 'announced as deployed', `version ${version}`);
    }
  }
}

function* leftBehind({ end, after, lease }) {
  if (lease) yield harm(undefined, 'our Lease is left');
  for (const [id, { kind, metadata, spec }] of Object.entries(end)) {
    if (kind !== 'AppProject') continue;
    if (spec.syncWindows?.length > 0) yield harm(subjectOf(id), 'a window is left', JSON.stringify(spec.syncWindows));
    const managers = metadata.managedFields.filter(
      ({ manager, fieldsV1 }) => manager.startsWith(OURS) && fieldsV1['f:spec'],
    );
    if (managers.length > 0) yield harm(subjectOf(id), 'a field is left in our name', managers[0].manager);
  }
  for (const [id, { status }] of Object.entries(after)) {
    const isOurs = status?.operationState?.operation.info?.some(({ name }) => name === OURS);
    if (isOurs && status.operationState.operation.sync.resources) yield harm(subjectOf(id), 'our operation is left');
  }
}

function* laterDeploys(trial) {
  const { before, end, undeployed, told, afterwards } = trial;
  const wipes = [...told, ...afterwards]
    .flatMap(({ json }) => json?.findings ?? [])
    .filter(({ code }) => code === 'wipe-not-defused');
  for (const [name, missing] of Object.entries(undeployed)) {
    // Nobody gets to deploy an app that never comes to rest.
    if (trial.restless.includes(name)) continue;
    const app = trial.appOf(name);
    const settings = `ConfigMap/${name}/settings`;
    if (missing.length > 0) yield harm(name, 'a later deploy is incomplete', missing.join(', '));
    for (const spare of app.annotation === 'Prune=false' ? ['leftover'] : ['leftover', 'extra']) {
      if (end[`ConfigMap/${name}/${spare}`]) yield harm(name, 'a later prune left an object', spare);
    }
    const isWiped = before[settings]?.metadata.labels?.[FOREIGN] && !end[settings]?.metadata.labels?.[FOREIGN];
    if (isWiped && !dropsLabels(app) && !wipes.some((one) => bare(one.app) === name)) {
      yield (trial.said(name, 'wipe-unchecked') ? reported : harm)(name, 'a later deploy wiped a label', FOREIGN);
    }
  }
}

/** Only a chart that renders at random, or an app that cannot be compared, needs a hold. Only `labels: null` blocks. */
function* alarms({ plan, result, findings, appOf }) {
  const needsHold = (app) =>
    syncsItself(app) && (app.password === 'generated' || app.git === 'broken' || app.annotation === 'skip-reconcile');
  for (const { name, state, reason } of result.json?.apps ?? []) {
    if (state !== 'held') continue;
    const app = appOf(bare(name));
    const isNeeded = app ? needsHold(app) : plan.apps.some((one) => one.project === subjectOf(name) && needsHold(one));
    if (!isNeeded) yield falseAlarm(app?.name ?? subjectOf(name), 'held', reason);
  }
  const blockers = findings.filter(({ severity, code }) => severity === 'blocker' && code !== 'plan-differs');
  for (const { code, app: name } of new Map(blockers.map((one) => [`${one.code} ${one.app}`, one])).values()) {
    const app = appOf(bare(name));
    if (code !== 'wipe-not-defused' || app?.labels !== 'null') yield falseAlarm(app?.name ?? name, 'blocked', code);
  }
}

/** Of the apps that nobody touched, those whose state the rehearsal foretold, and the others. */
export function foretold({ plan, rehearsal, result }) {
  const stateIn = ({ json }, name) => json?.apps.find((app) => bare(app.name) === name)?.state;
  return plan.apps
    .filter(({ actor }) => actor === 'none')
    .map((app) => ({ app, foretold: stateIn(rehearsal, app.name), real: stateIn(result, app.name) }));
}
