import { expect, it } from 'vitest';
import { dice } from './dice.ts';
import { dimensionsOf, goTogether } from './dimensions.ts';
import { controlOf, createDraw, cutDown, plainPlan } from './draw.ts';
import { ALONE, drawSurroundings, hasClash, NEIGHBOURS, SCOPES, theirLabelKey } from './surroundings.ts';

const rowsOf = ({ settings, projects, apps }) =>
  apps.map((app) => ({ ...settings, ...projects.find(({ name }) => name === app.project), ...app }));

it('draws the same installations from the same seed, and others from another', () => {
  const first = (seed) => createDraw('3.4.3', seed, 16).next();
  expect(first(1)).toEqual(first(1));
  expect(first(1).apps).not.toEqual(first(2).apps);
});

it('covers every pair of values within twelve installations, and draws no app that cannot exist', () => {
  const draw = createDraw('3.4.3', 1, 72);
  const plans = Array.from({ length: 12 }, draw.next);
  expect(draw.coverage().covered).toBe(0);
  plans.forEach(draw.count);

  const names = Object.values(dimensionsOf('3.4.3')).flatMap(Object.keys);
  const pairs = plans.flatMap(rowsOf).flatMap((row) => {
    const entries = names.map((name) => [name, row[name]]);
    return entries.flatMap((one, at) => entries.slice(at + 1).map((other) => [one, other]));
  });
  expect(pairs.filter((pair) => !goTogether(...pair))).toEqual([]);
  const { size } = new Set(pairs.map(String));
  expect(draw.coverage()).toEqual({ covered: size, possible: size });
});

it('cuts an installation down to one app and its project', () => {
  const plan = createDraw('2.12.3', 1, 24).next();
  expect(cutDown(plan, 'app-4')).toEqual({ ...plan, apps: [plan.apps[4]], projects: [plan.projects[1]] });
});

it('makes a control of copies of the apps that are named, with their projects', () => {
  const plan = createDraw('2.12.3', 1, 24).next();
  const { apps, projects } = controlOf(plan, ['app-4', 'app-4', undefined]);
  const lags = [0, 1083, 3167, 4250, 6333, 7417, 9500, 10583, 12667, 13750, 15833, 16917];
  expect(apps).toEqual(lags.map((lagMs, at) => ({ ...plan.apps[4], name: `app-${at}`, copyOf: 'app-4', lagMs })));
  expect(projects).toEqual([plan.projects[1]]);
});

it.each([1, 2, 3, 4, 8])(
  "lets the copies of %i apps act apart, and spreads each app's evenly over a second",
  (count) => {
    const plan = createDraw('2.12.3', 1, 24).next();
    const names = plan.apps.slice(0, count).map(({ name }) => name);
    const { apps } = controlOf(plan, names);
    const gaps = apps.slice(1).map(({ lagMs }, at) => lagMs - apps[at].lagMs);
    expect(Math.min(...gaps)).toBeGreaterThanOrEqual(1000);
    for (const name of names) {
      const parts = apps.filter(({ copyOf }) => copyOf === name).map(({ lagMs }) => lagMs % 1000);
      expect(parts).toEqual(parts.map((_, at) => Math.round((at * 1000) / parts.length)));
    }
  },
);

it('draws every scope with every neighbour, and both ends of a clash', () => {
  const plan = plainPlan();
  const drawn = Array.from({ length: 200 }, (_, seed) => drawSurroundings(dice(seed), plan.apps));
  expect(new Set(drawn.map(({ scope, neighbour }) => `${scope} ${neighbour}`)).size).toBe(
    SCOPES.length * NEIGHBOURS.length,
  );
  const clashes = drawn.filter((surroundings) => hasClash({ ...plan, surroundings }));
  expect(new Set(clashes.map(({ remedy }) => remedy)).size).toBe(2);
});

it('gives the short soak no neighbour and no scope, which would slow it down', () => {
  expect(createDraw('3.4.3', 5, 12).next().surroundings).toMatchObject(ALONE);
});

it('gives a namesake our label key only where neither Argo CD would prune by it', () => {
  const plan = plainPlan();
  const isShared = (scope, neighbour, theirScope) =>
    theirLabelKey({ ...plan, surroundings: { scope, neighbour, theirScope, theirKey: 'ours', namesake: 'app-0' } }) ===
    plan.settings.labelKey;
  expect(isShared('none', 'annotation', 'none')).toBe(true);
  expect(isShared('project', 'label', 'namespaces')).toBe(true);
  expect(isShared('none', 'annotation+label', 'namespaces')).toBe(false);
  expect(isShared('namespaces', 'label', 'none')).toBe(false);
});
