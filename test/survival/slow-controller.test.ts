import { describe, expect, it } from 'vitest';
import { addApp, LABEL_KEY, manifest } from '../../src/cli/demo/builder.ts';
import { add, movesSettings, unanswered, withSpoke } from '../findings/sites.ts';
import { configMap, estate, labelled, plainApp, SELF_HEAL } from '../memory/estates.ts';
import { codesOf } from '../memory/harness.ts';
import { apiServerRestart, striking } from '../memory/outages.ts';
import { judge } from '../oracle/judge.ts';
import { watchPromises } from './promises.ts';
import { wipeable } from './trials.ts';

const labelOf = (site, id) => site.get(id).metadata.labels?.[LABEL_KEY];
const inStep = (step) => (call) => call.run.step === step;

it("reads each app's manifests once after the flip, and few more to see that the controller has switched", async () => {
  const site = estate((argo) => [...'abcdefgh'].forEach((name) => plainApp(argo, name)));
  const read = [];
  const intercept = ({ name, args, run }, proceed) => (
    name === 'manifests' && read.push([run.step, args[0]]),
    proceed()
  );

  const result = await site.perform('run', { intercept });

  const reviewed = read.filter(([step]) => step === 'review').map(([, app]) => app);
  expect([result.exitCode, reviewed.length, new Set(reviewed).size]).toEqual([0, 8, 8]);
  expect(read.filter(([step]) => step === 'flip')).toHaveLength(2);
});

it('waits for a slow app, and finishes it once it is compared', async () => {
  const site = estate((argo) => ['quick', 'slow'].forEach((name) => wipeable(argo, name)));
  const [before, broken, began] = [site.state(), watchPromises(site), site.ports.clock.now()];
  const slow = unanswered('slow', movesSettings, () => site.ports.clock.now() > began + 40_000);

  const result = await site.perform('run', { intercept: slow.intercept });

  expect([slow.felt(), result.exitCode, broken(), judge(before, site.state())]).toEqual([true, 0, [], []]);
});

it.each(['flip', 'review'])(
  "finishes the other clusters when one's controller dies in the %s, and that one on resume",
  async (step) => {
    const site = withSpoke([configMap('spoke/settings')]);
    const dead = unanswered('spoke', inStep(step));

    const result = await site.perform('run', { intercept: dead.intercept });

    expect([dead.felt(), result.exitCode, labelOf(site, 'ConfigMap/shop/settings')]).toEqual([true, 3, undefined]);
    expect(result.findings.filter(({ code }) => code === 'app-unreviewed')).toMatchObject([{ app: 'argocd/spoke' }]);
    expect(codesOf(result)).toContain('ignore-rule-in');

    const resumed = codesOf(await site.perform('resume'));

    expect(resumed.filter((code) => ['app-unreviewed', 'ignore-rule-in'].includes(code))).toEqual([]);
  },
);

it('sends no patch that its own earlier writes have made stale', async () => {
  const site = estate((argo) => wipeable(argo));
  const refused = [];
  const intercept = async ({ args }, proceed) =>
    proceed().catch((error) => (refused.push(`${args[0].name}: ${error.message}`), Promise.reject(error)));

  await site.perform('run', { intercept });

  expect([site.method(), refused]).toEqual(['annotation', []]);
});

it.each([
  ['in the stamp', inStep('stamp'), {}],
  ['in the stamp, and calls hang', inStep('stamp'), { hangs: true }],
  ['at the first write of argocd-cm', movesSettings, {}],
])('starts no sync when the API server restarts %s', async (_when, fits, how) => {
  const site = estate((argo) => wipeable(argo));
  const [outage, broken] = [apiServerRestart(site, how), watchPromises(site)];

  const result = await site.perform('run', { intercept: striking(outage, fits) });

  expect([outage.felt(), result.exitCode, broken()]).toEqual([true, 0, []]);
});

describe('a value that Git declares for the label, which only the review can see', () => {
  const start = (more = undefined) =>
    estate((argo) => {
      plainApp(argo, 'first');
      const manifests = [manifest('v1', 'Service', 'web/web', {}, labelled('other')), configMap('web/settings')];
      addApp(argo, 'web', { manifests, spec: SELF_HEAL });
      more?.(argo);
    });

  it('is written, and reported', async () => {
    const site = start();
    expect(codesOf(await site.perform('run'))).toContain('label-changes-value');
    expect([labelOf(site, 'Service/web/web'), site.selfSynced()]).toEqual(['other', []]);
  });

  it('is kept from the object until the selector that it breaks is accepted', async () => {
    const selector = { matchExpressions: [{ key: LABEL_KEY, operator: 'NotIn', values: ['other'] }] };
    const site = start(add(manifest('monitoring.coreos.com/v1', 'ServiceMonitor', 'web/web', { spec: { selector } })));
    const result = await site.perform('run');
    site.argo.refreshAll();

    expect([result.exitCode, labelOf(site, 'Service/web/web')]).toEqual([2, 'web']);
    const { code } = result.findings.find(({ severity }) => severity === 'blocker');
    expect([(await site.perform('resume')).exitCode, labelOf(site, 'Service/web/web')]).toEqual([2, 'web']);

    const accepted = await site.perform('run', { to: 'annotation', accepted: [code] });
    expect([accepted.exitCode, labelOf(site, 'Service/web/web'), site.selfSynced()]).toEqual([0, 'other', []]);
  });
});
