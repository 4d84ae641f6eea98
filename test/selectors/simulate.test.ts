import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { simulate } from '../../src/audit/selectors/simulate.ts';
import { keyOf, nameOf, refOf } from '../../src/common/kube-object.ts';
import { matches } from '../../src/common/label-selector.ts';
import { labelSets, selectors, values } from './arbitraries.ts';
import { changeOf, CLUSTER, KEY, make, on, ownedBy, surveyOf, workloadSpec } from './builders.ts';
import { cases, changes, estate, globalProjects, unlabelled } from './fixtures.ts';

const verdicts = simulate(surveyOf(estate), changes);

describe('simulate', () => {
  test.each(cases)('$verdict: $title', ({ object, verdict, stops, starts }) => {
    const found = verdicts
      .filter(({ holder }) => keyOf(holder) === keyOf(refOf(CLUSTER, object)))
      .map((each) => ({ verdict: each.verdict, stops: each.stops.map(nameOf), starts: each.starts.map(nameOf) }));
    expect(found).toEqual([{ verdict, stops, starts }]);
  });

  test('beyond those, only the tracked Service and Deployment get a verdict: they choose pods', () => {
    const listed = new Set(cases.map(({ object }) => keyOf(refOf(CLUSTER, object))));
    expect(verdicts.filter(({ holder }) => !listed.has(keyOf(holder)))).toMatchObject([
      { holder: { kind: 'Service' }, path: 'spec.selector', selector: `${KEY}=shop`, verdict: 'safe' },
      { holder: { kind: 'Deployment' }, path: 'spec.selector', selector: `${KEY}=shop`, verdict: 'safe' },
    ]);
  });

  test('a reason names three objects at most', () => {
    expect(verdicts.find(({ stops }) => stops.length > 3)?.reason).toContain(
      'stops matching Namespace/shop, Service/shop/web, Deployment/shop/web and 1 more',
    );
  });

  test('the order of objects and changes makes no difference', () => {
    expect(simulate(surveyOf(estate.toReversed()), changes.toReversed())).toEqual(verdicts);
  });

  test('changes on another cluster break nothing, though an unknown kind may reach them', () => {
    const elsewhere = unlabelled.map((object) => changeOf(object, undefined, 'edge'));
    const found = new Set(simulate(surveyOf(estate), elsewhere).map(({ verdict }) => verdict));
    expect(found).toEqual(new Set(['safe', 'unknown']));
  });

  test('a global project chooses AppProjects, not Applications', () => {
    const survey = surveyOf([globalProjects]);
    const team = make('argoproj.io/v1alpha1', 'AppProject', 'argocd/team', {}, { labels: { [KEY]: 'parent' } });
    expect(simulate(survey, [...changes, changeOf(team)])).toMatchObject([
      { path: 'data.globalProjects[0].labelSelector', verdict: 'breaks', stops: [{ name: 'team' }] },
    ]);
    expect(survey.mentions).toEqual([]);
  });

  test('owners that form a ring are followed once', () => {
    const first = make('example.com/v1', 'Ring', 'a/first');
    const workload = make('apps/v1', 'Deployment', 'a/w', workloadSpec('x'), ownedBy(first));
    const ring = [workload, make('example.com/v1', 'Ring', 'a/first', {}, ownedBy(workload))];
    expect(simulate(surveyOf(ring), changes)).toMatchObject([{ verdict: 'safe' }]);
  });

  test('the index finds what trying every change finds', () => {
    const change = fc.record({ labels: labelSets, after: fc.option(values, { nil: undefined }) });
    fc.assert(
      fc.property(selectors, fc.array(change), (selector, generated) => {
        fc.pre(selector.some(({ key }) => key === KEY));
        const all = generated.map(({ labels, after }, index) =>
          changeOf(make('v1', 'Service', `a/s${index}`, {}, { labels }), after),
        );
        const differing = (before: boolean) =>
          all
            .filter(({ labels, after }) => {
              const { [KEY]: removed, ...rest } = labels;
              const later = after === undefined ? rest : { ...rest, [KEY]: after };
              return matches(selector, labels) === before && matches(selector, later) !== before;
            })
            .map(({ ref }) => ref.name)
            .sort();
        const holder = make('monitoring.coreos.com/v1', 'ServiceMonitor', 'a/w', {
          spec: { selector: { matchExpressions: selector } },
        });
        const [verdict] = simulate(surveyOf([holder]), all);
        expect(verdict?.stops.map(({ name }) => name)).toEqual(differing(true));
        expect(verdict?.starts.map(({ name }) => name)).toEqual(differing(false));
      }),
      { seed: 1, numRuns: 500 },
    );
  });

  test("a selector is not tried on other apps' objects", () => {
    const apps = Array.from({ length: 200 }, (_, index) => `app-${index}`);
    let reads = 0;
    const counted = apps.map((app) => {
      const labels = {
        get [KEY]() {
          reads++;
          return app;
        },
      };
      return changeOf(make('v1', 'Service', `a/${app}`, {}, { labels }));
    });
    const holders = apps.map((app) => make('example.com/v1', 'Widget', `a/${app}`, { spec: { selector: on(app) } }));
    expect(simulate(surveyOf(holders), counted).map(({ stops }) => stops.length)).toEqual(apps.map(() => 1));
    expect(reads).toBeLessThan(apps.length * 10);
  });
});
