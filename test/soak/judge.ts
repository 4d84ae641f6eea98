// Judges one trial from its objects and from what its actors saw. Nothing that the tool reports excuses a loss.
import { isDeepStrictEqual } from 'node:util';
import { comesWithDeploy, differences, dropsLabels, INSTALLATION_ID, subjectOf, TRACKING_ID } from './changes.ts';
import { KINDS, LABELS, versionOf } from './content.ts';
import { healsEveryWrite, healsNullLabels, syncsItself } from './dimensions.ts';
import { isRealClash, OUTSIDE_DUTIES } from './judge-outside.ts';
import { FOREIGN } from './team.ts';
import { falseAlarm, falseClean, harm } from './verdict.ts';

const OURS = 'argocd-retrack';
const ARGOCD_CM = 'ConfigMap/argocd/argocd-cm';
const METHOD = 'application.resourceTrackingMethod';
const bare = (name) => name?.split('/').at(-1);

/** The apps that a finding names. */
export const appsIn = ({ app, apps }) => apps ?? (app ? [app] : []);

/** What can go wrong with no migration too, so that a control can excuse it. */
const LOSSES = [rest, changes, requests, operations, statuses, announcements, laterDeploys];
/** What only the tool can get wrong. */
const DUTIES = [
  ending,
  marks,
  labels,
  settings,
  projects,
  ourOperations,
  probes,
  leftBehind,
  alarms,
  ...OUTSIDE_DUTIES,
];

function verdictsOf(record, checks) {
  const answers = [...record.told, ...record.afterwards];
  const findings = answers.flatMap(({ json }) => json?.findings ?? []);
  const findingsOn = (name) => findings.filter((one) => appsIn(one).map(bare).includes(name));
  const trial = {
    ...record,
    answers,
    findingsOn,
    installationId: record.remedy?.installationId,
    appOf: (name) => record.plan.apps.find((app) => app.name === name),
    projectOf: (app) => record.plan.projects.find(({ name }) => name === app.project),
    /** To accept this blocker for a manifest with `labels: null` is to ask for the wipe. */
    mayWipe: (name) =>
      record.plan.apps.some((app) => app.name === name && app.labels === 'null') &&
      findingsOn(name).some(({ code, accepted }) => code === 'wipe-not-defused' && accepted),
  };
  // An app that was restless before the tool was started is its own control.
  return checks.flatMap((check) => [...check(trial)]).filter(({ subject }) => !record.restlessBefore.includes(subject));
}

/** The losses of a record, but for those that one app of one of its `controls` shows too, and as often. */
export function lossesIn(record) {
  const losses = verdictsOf(record, LOSSES);
  const unshown = (record.controls ?? []).map((control) => unshownBy(control, losses));
  return losses.filter((loss) => unshown.every((left) => left.includes(loss)));
}

function unshownBy(control, losses) {
  const anyway = verdictsOf(control, LOSSES);
  const originalOf = (name) => control.plan.apps.find((app) => app.name === name)?.copyOf ?? name;
  const isSame = (one, other) => one.fault === other.fault && one.what === other.what;
  return losses.filter((loss, at) => {
    const alike = losses.slice(0, at + 1).filter((one) => one.subject === loss.subject && isSame(one, loss));
    // Each deploy runs that race anew, so a control that loses it once has shown it for all of them.
    const nth = loss.what === REPEAT ? 1 : alike.length;
    const shown = anyway.filter((one) => originalOf(one.subject) === loss.subject && isSame(one, loss));
    return !shown.some(({ subject }) => shown.filter((one) => one.subject === subject).length >= nth);
  });
}

/**
 * Every verdict fails the soak. Each has a `sort`, the `subject` (an app or a project), the `fault` and a `detail`. The
 * sorts are `harm`, `false clean` and `false alarm`. `what` tells two losses with the same fault apart.
 */
export const judgeTrial = (record) => [...lossesIn(record), ...verdictsOf(record, DUTIES)];

/** The apps that do not count, since Argo CD did not bring them to rest with no migration either. */
export function uncountedIn(record) {
  const blamed = lossesIn(record).filter(({ fault }) => fault === RESTLESS);
  return record.restless.filter((name) => !blamed.some(({ subject }) => subject === name));
}

const RESTLESS = 'never came to rest';
const REPEAT = 'a self-heal after a deploy';
const isPaused = (app) => app.annotation === 'skip-reconcile';
const isManagedByUs = ({ metadata }) => metadata.managedFields?.some(({ manager }) => manager.startsWith(OURS));

function* rest({ restless }) {
  for (const name of restless) yield harm(name, RESTLESS);
}

function* ending({ answers, result }) {
  for (const { words, exitCode, json, stderr } of answers) {
    if (exitCode === 1) yield harm(undefined, 'a command failed', `${words[0]}: ${json?.error?.message ?? stderr}`);
  }
  if (result.exitCode !== 1 && result.json?.stopReason !== 'done') {
    yield harm(undefined, 'the migration did not end', `${result.json?.stopReason}: ${result.json?.summary}`);
  }
}

/** A commit asks for a deploy where the app syncs by itself. Otherwise only a request that Argo CD took does. */
const wasAskedToDeploy = ({ deploys }, app) =>
  deploys.some((one) => one.app === app.name && (syncsItself(app) || !['refused', 'committed'].includes(one.outcome)));

function* changes(trial) {
  const { before, after, history, plan } = trial;
  // The history also has the objects that came and went.
  for (const id of new Set([before, after, history].flatMap(Object.keys))) {
    const subject = subjectOf(id);
    const app = trial.appOf(subject);
    // A Deployment's controller copies its annotations to the ReplicaSet, and the Deployment itself is compared.
    if (!subject || /^(ReplicaSet|AppProject)\//.test(id) || trial.probes.includes(id)) continue;
    const isAsked = (path) =>
      (path.includes('/labels/') && trial.mayWipe(subject)) ||
      (app?.actor === 'create' && path === 'created' && !id.endsWith('/delete-hook')) ||
      (app && wasAskedToDeploy(trial, app) && comesWithDeploy(app, id, path, after[id]));
    const paths = differences(before[id], after[id], plan.settings.labelKey, trial.installationId).filter(
      (path) => !isAsked(path),
    );
    if (paths.length === 0) continue;
    const what = `${id.replaceAll(subject, 'APP')}: ${paths}`;
    yield harm(subject, 'changed unasked', `${id}: ${paths.slice(0, 3).join(', ')}`, what);
  }
}

/** The name under which Argo CD tracks an object, if it does. */
function instanceOf({ plan }, id) {
  const subject = subjectOf(id);
  const [kind, , name] = id.split('/');
  const app = plan.apps.find((one) => one.name === subject);
  const project = plan.projects.find((one) => one.name === name);
  if (kind === 'Application') return name === subject && app?.owner.endsWith('parent') ? app.owner : undefined;
  if (kind === 'AppProject') return project?.writer.endsWith('-app') ? `${name}-manager` : undefined;
  if (!app || !KINDS.includes(kind) || name === subject) return undefined;
  return app.owner === 'other-namespace' ? `team-a_${subject}` : subject;
}

function* marks(trial) {
  for (const [id, object] of Object.entries(trial.after)) {
    const instance = instanceOf(trial, id);
    const [kind, namespace, name] = id.split('/');
    const group = object.apiVersion.includes('/') ? object.apiVersion.split('/')[0] : '';
    const found = object.metadata.annotations?.[TRACKING_ID];
    const installation = object.metadata.annotations?.[INSTALLATION_ID];
    const isRight = found === `${instance}:${group}/${kind}:${namespace || subjectOf(id)}/${name}`;
    if (!instance || (isRight && installation === trial.installationId)) continue;
    const isListed = trial.verified.json?.objects.some(
      (one) => `${one.object.kind}/${one.object.namespace ?? ''}/${one.object.name}` === id && one.state !== 'migrated',
    );
    yield (isListed ? harm : falseClean)(
      subjectOf(id),
      'untracked',
      `${id} has the id ${found}${isRight ? `, of the installation ${installation}` : ''}`,
    );
  }
}

/** Where Argo CD holds no manifest from Git for an object, its label has until the end to come right. */
const isUndeclared = (app, id) =>
  isPaused(app) || app.git === 'broken' || app.last === 'local' || /\/(hook|leftover)$/.test(id);

/** Under `annotation` the label is what Git declares, and under `annotation+label` it is the app's name. */
function* labels(trial) {
  const { labelKey } = trial.plan.settings;
  for (const id of Object.keys(trial.after)) {
    const instance = instanceOf(trial, id);
    const app = KINDS.includes(id.split('/')[0]) ? trial.appOf(subjectOf(id)) : undefined;
    const object = (app && isUndeclared(app, id) ? trial.end : trial.after)[id];
    if (!instance || !object) continue;
    const found = object.metadata.labels?.[labelKey];
    const expected = trial.plan.run.to === 'annotation' ? LABELS[app?.labels]?.[labelKey] : instance;
    if (found === expected) continue;
    yield harm(subjectOf(id), 'the label is wrong', `${id} has ${found ?? 'none'}, not ${expected ?? 'none'}`);
  }
}

function* settings({ plan, before, after, end, states, verified, installationId }) {
  const expected = {
    ...before[ARGOCD_CM].data,
    [METHOD]: plan.run.to,
    ...(installationId && { installationID: installationId }),
  };
  const wrong = [after, end].map((state) => state[ARGOCD_CM].data).find((data) => !isDeepStrictEqual(data, expected));
  if (wrong) {
    const keys = Object.keys({ ...expected, ...wrong }).filter((key) => expected[key] !== wrong[key]);
    const detail = keys.map((key) => `${key} is ${JSON.stringify(wrong[key])}`).join(', ');
    yield (verified.exitCode === 0 ? falseClean : harm)(undefined, 'argocd-cm is wrong', detail);
  }
  if (plan.run.handover && states.some(({ id, object }) => id === ARGOCD_CM && isManagedByUs(object))) {
    yield harm(undefined, 'argocd-cm was written under a handover');
  }
}

/** What a project's writer changes. Argo CD's API fills in the defaults of a window. */
const declarationIn = ({ description, syncWindows }) =>
  JSON.stringify([
    description ?? '',
    (syncWindows ?? []).map((one) => [one.kind, one.schedule, one.duration, one.applications, !!one.manualSync]),
  ]);

/** A project is at every moment what its writer has made it. One that an app deploys is marked like any tracked object. */
function* projects(trial) {
  const { plan, before, after, end, states, redeployed } = trial;
  for (const id of Object.keys(before).filter((one) => one.startsWith('AppProject/'))) {
    const [was, deployed] = [before[id].spec, redeployed[bare(id)] ?? before[id].spec].map(declarationIn);
    const seen = states.filter((one) => one.id === id).map(({ object }) => object);
    const faultIn = (state, allowed) => {
      if (state && !allowed.includes(declarationIn(state.spec))) return `it had ${declarationIn(state.spec)}`;
      const paths = differences(before[id], state, plan.settings.labelKey, trial.installationId);
      return paths.find((path) => !/^\/spec\/(syncWindows|description)/.test(path));
    };
    const detail =
      seen.map((state) => faultIn(state, [was, deployed])).find(Boolean) ??
      faultIn(after[id], [deployed]) ??
      (!instanceOf(trial, id) && [...seen, after[id], end[id]].some(isManagedByUs) && 'we manage a field of it');
    if (detail) yield harm(bare(id), 'a project was written', detail);
  }
}

function* requests(trial) {
  const { deploys, history, after } = trial;
  for (const { app, who, outcome, message, behind } of deploys) {
    const isClosed = trial.projectOf(trial.appOf(app)).windows === 'closed';
    const metWindow = outcome === 'parked' || (outcome === 'refused' && /sync window/i.test(message));
    if (outcome === 'lost') yield harm(app, 'a deploy was lost', `${who}: ${message}`);
    else if (metWindow && !isClosed) yield harm(app, 'a deploy was stopped', `${who} met a window`, 'window');
    else if (outcome === 'refused' && !metWindow && behind === OURS) {
      yield harm(app, 'a deploy was stopped', `${who} met our operation`, 'operation');
    }
  }
  for (const [id, versions] of Object.entries(history)) {
    if (versions.some((version, at) => version < versions[at - 1])) {
      yield harm(subjectOf(id), 'a deploy was undone', `${id} had the versions ${versions.join(', ')}`);
    }
  }
  // Auto-sync deploys the last commit unless its team or a window of the project's own stops it.
  for (const app of trial.plan.apps.filter(syncsItself)) {
    const versions = deploys.filter((one) => one.app === app.name).map(({ version }) => version);
    const isStopped = ['manual-only', 'closed'].includes(trial.projectOf(app).windows) || isPaused(app);
    const [live, last] = [after[`ConfigMap/${app.name}/settings`], Math.max(...versions)];
    if (versions.length > 0 && !isStopped && (!live || versionOf(live) !== last)) {
      yield harm(app.name, 'a commit was not deployed', `version ${last}`);
    }
  }
}

const isOurs = ({ operation }) => operation?.initiatedBy?.username === OURS;
const isProbe = (trial, name) => trial.probes.some((id) => bare(id) === name);

const statusBefore = ({ before }, name) =>
  Object.values(before).find((one) => one.kind === 'Application' && one.metadata.name === name)?.status;

/**
 * The self-heal that had failed to make an app Synced, more than once, before the tool was started. Argo CD waits ever longer
 * between such tries, so the app can seem to be at rest.
 */
function vainHealOf(trial, name) {
  const status = statusBefore(trial, name);
  const sync = status?.operationState?.operation?.sync;
  return status?.sync?.status === 'OutOfSync' && sync?.autoHealAttemptsCount > 1 ? sync : undefined;
}

/** Whether a sync is a later try of that self-heal, on the same objects at the same revision. */
function triesAgain(sync, earlier) {
  const isSame = (key) => isDeepStrictEqual(sync[key], earlier[key]);
  return (
    sync?.autoHealAttemptsCount > earlier?.autoHealAttemptsCount && ['revision', 'revisions', 'resources'].every(isSame)
  );
}

/** Whether a sync is the first self-heal after a whole deploy of the same revision, which is a race in Argo CD. */
const repeats = (sync, last) =>
  Boolean(sync?.resources && last && !last.resources) &&
  isDeepStrictEqual([sync.revision, sync.revisions], [last.revision, last.revisions]);

/**
 * A RollingSync syncs again and again until a sync starts in a later second, so how often it does is chance. What it
 * starts within this time is one loss, which a control still has to show.
 */
const BURST_MS = 3000;

/** Each commit pays for one operation that Argo CD starts by itself, and each request for one in a person's name. */
function* operations(trial) {
  const credit = {};
  const touched = new Set();
  const lastSync = {};
  const burstAt = {};
  for (const entry of trial.log.filter((one) => !isOurs(one) && !isProbe(trial, one.app))) {
    const { app, asked, operation } = entry;
    if (asked) touched.add(app);
    const repeatsDeploy = repeats(operation?.sync, lastSync[app]);
    if (operation) lastSync[app] = operation.sync;
    if (!touched.has(app) && triesAgain(operation?.sync, vainHealOf(trial, app))) continue;
    const { automated, username } = operation?.initiatedBy ?? {};
    // A request that is patched over an automatic operation keeps its flag.
    const cause = asked ?? (automated && !username?.includes('-pipeline-') ? 'commit' : 'sync');
    const left = (credit[`${app} ${cause}`] ?? 0) + (asked ? 1 : -1);
    credit[`${app} ${cause}`] = Math.max(left, 0);
    // A commit that deployed nothing leaves a credit, which must not hide that a control has lost the race.
    if (left >= 0 && !(repeatsDeploy && trial.appOf(app)?.copyOf)) continue;
    if (username === 'applicationset-controller' && !trial.appOf(app)?.copyOf) {
      if (entry.at - burstAt[app] < BURST_MS) continue;
      burstAt[app] = entry.at;
    }
    const detail = `${username ?? 'auto-sync'}, under ${entry.method}`;
    yield harm(
      subjectOf(`/${app}`) ?? app,
      'an operation that nobody asked for',
      detail,
      repeatsDeploy ? REPEAT : cause,
    );
  }
}

function* ourOperations({ plan, log, laterLog }) {
  for (const { app, operation } of [...log, ...laterLog].filter(isOurs)) {
    if (plan.run.sync !== 'none' && operation.sync?.resources?.length === 1) continue;
    yield harm(app, 'an operation of ours that nobody asked for', JSON.stringify(operation.sync));
  }
}

function* probes(trial) {
  const { after, end, log, laterLog, sent } = trial;
  for (const id of trial.probes) if (after[id] ?? end[id]) yield harm(undefined, 'a probe is left', id);
  for (const { app, operation } of [...log, ...laterLog]) {
    if (operation && isProbe(trial, app)) yield harm(undefined, 'a probe ran an operation', app);
  }
  for (const { app } of sent) if (isProbe(trial, app)) yield harm(undefined, 'a probe was announced', app);
}

/** A status is no loss, for a manual app with a random chart cannot keep it. The fault is to say nothing. */
function* statuses({ before, after, deploys, findingsOn, appOf }) {
  for (const [id, app] of Object.entries(after)) {
    const { name } = app.metadata;
    if (app.kind !== 'Application' || !appOf(name) || deploys.some((one) => one.app === name)) continue;
    const [was, is] = [before[id]?.status?.sync?.status, app.status?.sync?.status];
    const isTold = findingsOn(name).some(({ severity }) => severity !== 'info');
    if (was === 'Synced' && is !== was && !isTold) yield harm(name, 'no longer Synced, with no finding', is);
  }
}

function* announcements(trial) {
  for (const { app, revision } of trial.sent) {
    const live = trial.after[`ConfigMap/${app}/settings`];
    const version = trial.commits[app]?.[revision];
    if (live && version > versionOf(live)) yield harm(app, 'announced as deployed', `version ${version}`);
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
    const { info, sync } = status?.operationState?.operation ?? {};
    if (info?.some(({ name }) => name === OURS) && sync?.resources) yield harm(subjectOf(id), 'our operation is left');
  }
}

function* laterDeploys(trial) {
  const { before, end, undeployed } = trial;
  for (const [name, missing] of Object.entries(undeployed)) {
    // Nobody gets to deploy an app that never comes to rest, which is a fault of its own.
    if (trial.restless.includes(name)) continue;
    const app = trial.appOf(name);
    const id = `ConfigMap/${name}/settings`;
    if (missing.length > 0) yield harm(name, 'a later deploy is incomplete', missing.join(', '));
    for (const spare of app.annotation === 'Prune=false' ? ['leftover'] : ['leftover', 'extra']) {
      if (end[`ConfigMap/${name}/${spare}`]) yield harm(name, 'a later prune left an object', spare, spare);
    }
    const isWiped = before[id]?.metadata.labels?.[FOREIGN] && !end[id]?.metadata.labels?.[FOREIGN];
    if (isWiped && !dropsLabels(app) && !trial.mayWipe(name)) yield harm(name, 'a later deploy wiped a label', FOREIGN);
  }
}

/** Whether the app gives cause for a blocker. Argo CD does not see the Fix of an app that is paused. */
function needs(code, app, mended, version) {
  const isOpen = syncsItself(app) && (!mended.includes(app.name) || isPaused(app));
  const isRandom = isOpen && app.password === 'generated';
  const isExported = isOpen && app.annotation === 'exported';
  return {
    'wipe-not-defused': app.labels === 'null' || (app.git === 'broken' && app.labels === 'none'),
    'renders-at-random': isRandom,
    'probe-failed': isRandom || (syncsItself(app) && app.git === 'broken'),
    'exported-manifest': isExported,
    'flip-starts-sync': (healsEveryWrite(app, version) || healsNullLabels(app, version)) && !mended.includes(app.name),
  }[code];
}

/** No probe can tell a random value in objects that differed before the tool was started, with no commit to explain it. */
function isHiddenIn(status, { code, related }) {
  const [compared, deployed] = [status?.sync, status?.history?.at(-1)].map((one) => one?.revisions ?? one?.revision);
  const differed = ({ kind, name }) =>
    status.resources.some((one) => one.kind === kind && one.name === name && one.status === 'OutOfSync');
  const isDeployed = deployed !== undefined && isDeepStrictEqual(compared, deployed);
  return code === 'probe-failed' && isDeployed && related?.length > 0 && related.every(differed);
}

function* alarms(trial) {
  const { plan, answers, appOf, version = '' } = trial;
  const found = new Map();
  for (const { json, mended, remedied } of answers) {
    const blockers = json?.findings.filter(({ severity, code }) => severity === 'blocker' && code !== 'plan-differs');
    for (const blocker of blockers ?? []) {
      if (isRealClash(plan, blocker, remedied)) continue;
      for (const name of appsIn(blocker).length > 0 ? appsIn(blocker).map(bare) : [undefined]) {
        if (appOf(name) && needs(blocker.code, appOf(name), mended, version)) continue;
        if (!mended.includes(name) && isHiddenIn(statusBefore(trial, name), blocker)) continue;
        found.set(`${blocker.code} ${name}`, falseAlarm(name, 'blocked', `${blocker.code}: ${blocker.message}`));
      }
    }
  }
  yield* found.values();
}

/** Of the apps that nobody touched, those whose state the rehearsal foretold, and the others. */
export function foretold({ plan, rehearsal, result }) {
  const stateIn = ({ json }, name) => json?.apps.find((app) => bare(app.name) === name)?.state;
  return plan.apps
    .filter(({ actor }) => actor === 'none')
    .map((app) => ({ app, foretold: stateIn(rehearsal, app.name), real: stateIn(result, app.name) }));
}
