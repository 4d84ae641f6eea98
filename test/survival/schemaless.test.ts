import { expect, it } from 'vitest';
import { addApp, byHand, manifest } from '../../src/cli/demo/builder.ts';
import { RetrackError } from '../../src/common/errors.ts';
import { estate } from '../memory/estates.ts';
import { codesOf, rehearseOn } from '../memory/harness.ts';
import { crd, crdWithSchema } from '../scenarios/manifests.ts';

const RESPECTS = ['RespectIgnoreDifferences=true'];
const [BARE, TYPED] = [crd, crdWithSchema].map((make) => make('example.com', 'Widget'));

function widgets(version, definition, syncOptions) {
  const build = (argo) => {
    byHand(argo, definition);
    const manifests = [manifest('example.com/v1', 'Widget', 'shop/one')];
    addApp(argo, 'shop', { manifests, spec: { syncPolicy: { syncOptions } } });
  };
  return estate(build, {}, version);
}

const endOf = (result) => [result.stopReason, codesOf(result).includes('deploys-would-fail')];

it.each([
  ['v3.6.0', 'no schema, under RespectIgnoreDifferences', 'blocker', BARE, RESPECTS],
  ['v3.6.0', 'a schema, under RespectIgnoreDifferences', 'done', TYPED, RESPECTS],
  ['v3.6.0', 'no schema, under no option', 'done', BARE, []],
  ['v3.5.1', 'no schema, under RespectIgnoreDifferences', 'done', BARE, RESPECTS],
])('on %s, a custom resource with %s ends with %s, as rehearsed', async (version, _, stopReason, ...app) => {
  const site = widgets(version, ...app);
  const expected = [stopReason, stopReason === 'blocker'];

  expect(codesOf(await rehearseOn(await site.snapshot())).includes('deploys-would-fail')).toBe(expected[1]);
  expect(endOf(await site.perform('run'))).toEqual(expected);
});

it('does not take a CRD that it may not read for one with a schema', async () => {
  let isRefused = false;
  const intercept = ({ name, args }, proceed) => {
    if (name !== 'get' || args[0].name !== TYPED.metadata.name) return proceed();
    isRefused = true;
    return Promise.reject(new RetrackError('It is forbidden.', 'Ask for it.', 'forbidden'));
  };

  const site = widgets('v3.6.0', TYPED, RESPECTS);

  const rehearsal = await rehearseOn(await site.snapshot({ intercept }));
  const result = await site.perform('run', { intercept });

  expect([isRefused, ...endOf(result)]).toEqual([true, 'blocker', true]);
  for (const { findings } of [rehearsal, result]) {
    expect(findings.find(({ code }) => code === 'deploys-would-fail')).toMatchObject({
      message: expect.stringMatching(/widgets\.example\.com on in-cluster could not be read/),
      fix: expect.stringContaining('--cluster-context'),
    });
  }
});

it('does not stop a run to annotation+label, which adds no ignore rule', async () => {
  const result = await widgets('v3.6.0', BARE, RESPECTS).perform('run', { to: 'annotation+label' });

  expect(endOf(result)).toEqual(['done', false]);
});

it('stops a rollback too, whose rule hides the id', async () => {
  const site = widgets('v3.6.0', BARE, RESPECTS);
  await site.perform('run', { accepted: ['deploys-would-fail'] });

  expect(endOf(await site.perform('rollback'))).toEqual(['blocker', true]);
});
