import { dice } from './dice.ts';
import { dimensionsOf } from './dimensions.ts';
import { createPairs } from './pairs.ts';
import { ALONE, drawSurroundings } from './surroundings.ts';

const APPS_IN_A_PROJECT = 8;
/** This share of the apps is drawn for the pairs that are still wanted, and the rest are mostly plain. */
const COVERING = 3 / 8;
export const STEPS = ['probe', 'stamp', 'flip', 'review', 'sync', 'verify'];
/** A control has many copies of each app, since most of what Argo CD gets wrong by itself is a race. */
export const copiesOfEach = (apps) => Math.max(3, Math.min(12, Math.floor(24 / apps.length)));
/** Copies that act at the same instant crowd the controller and all fare alike, so each lags behind the one before. */
const LAG_SECONDS = 1.5;

/** How the operator goes about it. */
function drawRun(throws) {
  const kill = () => ({
    step: throws.lean(['flip', ...STEPS]),
    afterMs: throws.below(1500),
    signal: throws.lean(['SIGKILL', 'SIGINT', 'SIGTERM', 'SIGHUP']),
  });
  return {
    to: throws.lean(['annotation', 'annotation', 'annotation+label']),
    sync: throws.lean(['all', 'all', 'canary', 'none']),
    course: throws.pick(['straight', 'stages', 'pauses', 'plan']),
    /** An unset method means label on 2.x alone, so a later version has it set all the same. */
    method: throws.pick(['label', 'unset']),
    /** Whether the operator accepts `labels: null` at the outset, or only once a blocker has stopped the run. */
    accepts: throws.lean(['beforehand', 'when stopped']),
    kills: Array.from({ length: 1 + throws.below(3) }, kill),
    /** The second step at which a course with pauses stops. */
    pause: throws.pick(['flip', 'review']),
    handover: throws.below(3) === 0,
    /** Where argocd-cm already has a rule of the user's for every kind. */
    rule: throws.pick(['none', 'same-key', 'older-key']),
  };
}

/** The installations of a seed, one after another. Each is plain data, and the same every time. */
export function createDraw(version, seed, size) {
  const { installation, project, app } = dimensionsOf(version);
  const pairs = createPairs({ ...installation, ...project, ...app });
  let number = 0;

  function next() {
    const throws = dice(seed, ++number);
    const settings = pairs.complete({}, Object.keys(installation), throws);
    // Most projects are open, since a window of their own would hide what the migration does to their apps.
    const anyProject = () => ({
      writer: throws.pick(project.writer),
      windows: throws.lean(project.windows),
      redeployed: throws.pick(project.redeployed),
    });
    const projects = Array.from({ length: Math.ceil(size / APPS_IN_A_PROJECT) }, (_, at) =>
      at % 4 === 3 ? pairs.complete(settings, Object.keys(project), throws) : anyProject(),
    );
    const apps = Array.from({ length: size }, (_, at) => {
      const home = at % projects.length;
      const fill = at < size * COVERING ? pairs.complete : pairs.sprinkle;
      return {
        name: `app-${at}`,
        project: `project-${home}`,
        ...fill({ ...settings, ...projects[home] }, Object.keys(app), throws),
      };
    });
    return {
      ...{ seed, number, settings, apps, run: drawRun(throws) },
      surroundings: drawSurroundings(dice(seed, number, 'surroundings'), apps),
      projects: projects.map((one, at) => ({ name: `project-${at}`, ...one })),
    };
  }

  function count({ settings, projects, apps }) {
    for (const one of apps) pairs.count({ ...settings, ...projects.find(({ name }) => name === one.project), ...one });
  }

  return { next, count, coverage: pairs.coverage };
}

/** The same installation with one app, and its project, alone. */
export function cutDown(plan, name) {
  const app = plan.apps.find((one) => one.name === name || one.project === name);
  return { ...plan, apps: [app], projects: plan.projects.filter((one) => one.name === app.project) };
}

/**
 * The installation for a control: copies of the apps behind these subjects, which act as their originals did, one after another. It has no
 * neighbour, so that it excuses nothing that a neighbour has done.
 */
export function controlOf(plan, subjects) {
  const behind = (name) => plan.apps.find((app) => [app.name, app.project, app.owner].includes(name));
  const originals = [...new Set(subjects.map(behind))].filter(Boolean);
  const copies = copiesOfEach(originals);
  // Argo CD keeps times in whole seconds, so a race can turn on how much of the second is left. A RollingSync, for one,
  // syncs again and again until a sync starts in a later second. So each copy of an app acts in another part of a second.
  const lagOf = (at) => Math.round(1000 * (Math.floor(at * LAG_SECONDS) + Math.floor(at / originals.length) / copies));
  const apps = Array.from({ length: copies }, () => originals)
    .flat()
    .map((app, at) => ({ ...app, name: `app-${at}`, copyOf: app.name, lagMs: lagOf(at) }));
  const projects = plan.projects.filter(({ name }) => apps.some((app) => app.project === name));
  return { ...plan, apps, projects, surroundings: { ...plan.surroundings, neighbour: 'none' } };
}

/** An installation with a project for each of the cases, in which every value is the plain one unless its case says otherwise. */
export function plainPlan(cases = [{}]) {
  const plain = (dimensions, given = {}) =>
    Object.fromEntries(Object.entries(dimensions).map(([name, [first]]) => [name, given[name] ?? first]));
  const { installation, project, app } = dimensionsOf('3.4.3');
  return {
    ...{ seed: 0, number: 1, settings: plain(installation), surroundings: { ...ALONE } },
    apps: cases.map((one, at) => ({ name: `app-${at}`, project: `project-${at}`, ...plain(app, one) })),
    projects: cases.map((one, at) => ({ name: `project-${at}`, ...plain(project, one) })),
    run: {
      to: 'annotation',
      sync: 'all',
      course: 'straight',
      method: 'label',
      accepts: 'when stopped',
      kills: [],
      pause: 'flip',
      handover: false,
      rule: 'none',
    },
  };
}
