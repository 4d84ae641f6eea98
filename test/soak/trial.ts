import pLimit from 'p-limit';
import { startApplicationSets } from '../lab/application-sets.ts';
import { argoVersion } from '../lab/available.ts';
import { syncableCrd } from '../lab/crds.ts';
import { startLab } from '../lab/lab.ts';
import { startNotifications } from '../lab/notifications.ts';
import { namespace, SELF_HEAL } from '../scenarios/manifests.ts';
import { startActors } from './actors.ts';
import { dice } from './dice.ts';
import { controlOf, copiesOfEach } from './draw.ts';
import { lossesIn } from './judge.ts';
import { settleNeighbour } from './neighbour.ts';
import { observe } from './observer.ts';
import { createBystander, createOperator } from './operator.ts';
import { createPlatformApp, createProjectWriter, WINDOWS } from './projects.ts';
import { startRecording } from './recorder.ts';
import { createLookAlikes, limitCluster, tuningFor } from './scope.ts';
import { createTeam } from './team.ts';

/** As in the manifests of 3.x, a parent is not compared again each time that one of its apps is refreshed or synced. */
const QUIET_PARENTS = {
  'resource.ignoreResourceUpdatesEnabled': 'true',
  'resource.customizations.ignoreResourceUpdates.argoproj.io_Application': JSON.stringify({
    jsonPointers: [
      ...['/status', '/operation', '/metadata/annotations/argocd.argoproj.io~1refresh'],
      '/metadata/annotations/notified.notifications.argoproj.io',
    ],
  }),
};

/** The user's own rule for every kind, which must stay in force and come back with its comment and its layout. */
const OWN_RULES = {
  none: {},
  'same-key': {
    'resource.customizations.ignoreDifferences.all': '# The autoscaler sets this.\njsonPointers:  [ /data/scaled ]\n',
  },
  'older-key': {
    'resource.customizations': "'*/*':\n  ignoreDifferences: |\n    jsonPointers:\n    - /data/scaled\n",
  },
};

const all = (items, work) => Promise.all(items.map(work));

/**
 * Runs a trial. If it shows losses, a control shows which of them happen with no migration too. The suspects share its
 * copies, so those that it does not clear get a second control, if that gives each more copies than it had.
 */
export async function runWithControl(plan) {
  const record = { ...(await runTrial(plan)), controls: [] };
  const suspects = () => [...new Set(lossesIn(record).map(({ subject }) => subject))];
  async function addControl(subjects) {
    const control = controlOf(plan, subjects);
    if (control.apps.length > 0) record.controls.push(await runTrial(control, createBystander(record)));
  }
  const first = suspects();
  await addControl(first);
  if (copiesOfEach(suspects()) > copiesOfEach(first)) await addControl(suspects());
  return record;
}

/** Builds an installation, migrates it among its actors, deploys every app, and returns all that the judge needs. */
async function runTrial(plan, hire = createOperator) {
  const method = plan.run.method === 'unset' && argoVersion.startsWith('2.') ? '' : 'label';
  const tuning = tuningFor(plan.surroundings);
  // The servers spend much of their time on collecting garbage, unless they may take more memory.
  const lab = await startLab({
    method,
    labelKey: plan.settings.labelKey,
    settings: { ...QUIET_PARENTS, ...OWN_RULES[plan.run.rule], ...tuning.settings },
    env: { GOGC: '400', ARGOCD_ENABLE_K8S_EVENT: 'none', ...tuning.env },
  });
  let notifications;
  try {
    await lab.api.define(syncableCrd('example.com', 'Widget'));
    await lab.api.create(namespace('team-a'));
    const has = (test) => plan.apps.some(test);
    if (has(({ owner, content }) => [owner, content].includes('application-set') || owner === 'rolling-sync')) {
      // A RollingSync that waits for an app rewrites its own status as fast as it may.
      await startApplicationSets(lab, { ARGOCD_K8S_CLIENT_QPS: '6', ARGOCD_K8S_CLIENT_BURST: '150' });
    }
    const everybody = plan.settings.subscribed === 'everybody';
    if (everybody || has(({ annotation }) => annotation === 'subscribe')) {
      notifications = await startNotifications(lab, { everybody });
    }
    const sent = notifications?.sent ?? [];
    const world = { lab, plan, hire, sent, deploys: [], parents: {}, observer: await observe(lab.api) };
    const seconds = {};
    const timed = async (phase) => {
      const start = Date.now();
      const result = await phase(world);
      seconds[phase.name] = Math.round((Date.now() - start) / 1000);
      return result;
    };
    await timed(build);
    const restlessBefore = [...world.observer.restless];
    const record = { plan, version: argoVersion, ...(await timed(migrate)), ...(await timed(carryOn)), seconds };
    return { ...record, restlessBefore, restless: [...world.observer.restless] };
  } finally {
    await notifications?.stop();
    await lab.stop();
  }
}

async function build(world) {
  const { plan, observer } = world;
  world.writers = Object.fromEntries(plan.projects.map((one) => [one.name, createProjectWriter(world, one)]));
  world.teams = await all(plan.apps, (app) => createTeam(world, app));
  const present = world.teams.filter(({ app }) => app.actor !== 'create');

  await limitCluster(world);
  world.neighbour = await settleNeighbour(world);
  await all(plan.projects, ({ name }) => world.writers[name]());
  await all(present, (team) => team.create());
  await all(Object.entries({ parent: undefined, 'self-healing-parent': SELF_HEAL }), async ([name, syncPolicy]) => {
    const children = present.filter(({ app }) => app.owner === name).map(({ manifest }) => manifest);
    const deploy = createPlatformApp(world, name, syncPolicy);
    const inTurn = pLimit(1);
    world.parents[name] = () => inTurn(() => deploy(children));
    if (children.length > 0) await world.parents[name]();
  });
  await all(present, (team) => team.deployFirst());
  await observer.rest();
  await all(plan.projects, ({ name, windows }) => world.writers[name]({ syncWindows: WINDOWS[windows] }));
  await all(present, (team) => observer.restless.has(team.app.name) || team.age());
  await createLookAlikes(world);
  await observer.rest();
  // An app that Argo CD itself has not deployed and brought to rest stays in the installation, but nobody works on it.
  world.teams = world.teams.filter(({ app }) => !observer.restless.has(app.name));
}

async function migrate(world) {
  const { observer, sent, teams, neighbour } = world;
  const operator = (world.operator = world.hire(world));
  const { ours: before, foreign: foreignBefore } = await neighbour.look();
  const sentBefore = sent.length;
  const endRecording = startRecording(observer);
  const rehearsal = await operator.rehearse();

  const actors = startActors(world);
  const result = await operator.migrate(actors.reached);
  const acts = await actors.finish();
  // A real Argo CD compares every app again within minutes.
  await observer.refreshAll();
  const [verified] = await all(['verify', 'status'], (command) => operator.invoke([command]));
  const { ours: after, foreign: foreignAfter } = await neighbour.look();
  return {
    ...{ rehearsal, before, result, verified, ...structuredClone(acts) },
    ...{ after, foreignBefore, foreignAfter, remedy: neighbour.remedy },
    ...endRecording(),
    sent: sent.slice(sentBefore),
    commits: Object.fromEntries(teams.map(({ app, commits }) => [app.name, { ...commits }])),
    mended: [...operator.mended],
    course: [...operator.course, ...actors.rungs].sort((one, other) => one.at - other.at),
    told: operator.told.splice(0),
  };
}

/** Life goes on: paused apps are compared again, the projects lose their windows, and every app is deployed and pruned. */
async function carryOn(world) {
  const { lab, plan, observer, operator, teams, writers, neighbour } = world;
  const paused = teams.filter(({ app }) => app.annotation === 'skip-reconcile');
  await all(paused, (team) => team.unpause().then(team.webhook));
  await all(plan.projects, ({ name }) => writers[name]({ description: 'Open' }));
  await observer.rest();
  const projects = await lab.api.list('AppProject');
  const isOpen = (name) => !projects.find(({ metadata }) => metadata.name === name).spec.syncWindows?.length;
  // A window that has stayed is a fault of its own, and would keep these apps from deploying.
  const open = teams.filter(({ app }) => isOpen(app.project));

  await all(open, async (team) => {
    if (observer.live.get(team.id).operation) await observer.refresh(team.id);
    await team.deploy(dice(plan.seed, plan.number, team.app.copyOf ?? team.app.name, 'afterwards'));
  });
  await observer.rest();
  const undeployed = Object.fromEntries(await all(open, async (team) => [team.app.name, await team.missing()]));
  // The run has said to come back once Argo CD compares these apps again, and they render.
  if (paused.length > 0 || teams.some(({ app }) => app.git === 'broken')) await operator.catchUp();
  // A RollingSync that does not prune would sync without end, and overwrite the request that does.
  await lab.processes.stop('argocd-applicationset-controller');
  await all(open, (team) => team.prune());
  await observer.rest();
  const { ours: end, foreign: foreignEnd } = await neighbour.look();
  return {
    ...{ afterwards: operator.told, undeployed, laterLog: observer.log, end, foreignEnd },
    lease: await lab.get('Lease/argocd/argocd-retrack'),
  };
}
