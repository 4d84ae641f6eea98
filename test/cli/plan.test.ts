import { operatorAt, parse } from './operator.ts';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { addApp, byHand, commit, LABEL_KEY, manifest } from '../../src/cli/demo/builder.ts';
import { Interrupted, RetrackError } from '../../src/common/errors.ts';
import { World } from '../../src/rehearsal/world.ts';
import { resultSchema } from '../../src/state/output.ts';
import { FIXTURES } from '../findings/fixtures.ts';
import { leftBy } from '../findings/released-fixtures.ts';
import { METHOD, monitor, monitored, service, SHARED, shop } from '../findings/sites.ts';
import { addProject, configMap, estate, labelled, plainApp, SELF_HEAL, setMethod } from '../memory/estates.ts';
import { appStates, inMemory, startsSync } from '../memory/harness.ts';
import { ANSWERS, operate, WATCHES, widgets } from '../reactions/operator.ts';
import { judge } from '../oracle/judge.ts';

const label = (argo, app, labels) =>
  byHand(argo, manifest('argoproj.io/v1alpha1', 'Application', `argocd/${app}`, {}, { labels }));
const gadget = (name) =>
  manifest('example.com/v1', 'Gadget', `cart/${name}`, {
    spec: { selector: { matchLabels: labelled('cart').labels } },
  });

/** The project `shop` has the apps `cart` and `till`, `web` has `site`, and `default` has `tools`. */
const teams = (more = undefined) =>
  estate((argo) => {
    for (const name of ['shop', 'web']) {
      addProject(argo, name);
    }
    for (const [name, project, tier] of [
      ['cart', 'shop', 'front'],
      ['till', 'shop', 'back'],
      ['site', 'web', 'front'],
      ['tools', 'default'],
    ]) {
      plainApp(argo, name, { spec: { project } });
      if (tier) label(argo, name, { tier });
    }
    more?.(argo);
  });

/** An operator whose results also list the calls that wrote, those to the Lease included. */
function at(site) {
  const operator = operatorAt(site);
  const type = async (line, { before = undefined, ...more } = {}) => {
    const written = [];
    const intercept = async (call, proceed) => {
      const writes = ['patch', 'create', 'remove', 'patchResource'].includes(call.name) && !call.args[2]?.dryRun;
      await before?.({ ...call, writes });
      if (writes) written.push(call.args[0].kind?.kind ?? call.name);
      return proceed();
    };
    const result = await operator.type(line.replace(/^(?!argocd-retrack )/, 'argocd-retrack '), { intercept, ...more });
    resultSchema.parse(result);
    return { ...result, written };
  };
  const save = async (line, name = 'plan.json') => {
    const { said, closing, written, ...result } = await type(line);
    writeFileSync(join(operator.home, name), JSON.stringify(result));
    return result;
  };
  return { ...operator, type, save, file: join(operator.home, 'plan.json') };
}

/** The apps whose object has lost the tracking label. */
const finished = (site) =>
  ['cart', 'till', 'site', 'tools'].filter(
    (app) => !site.get(`ConfigMap/${app}/settings`).metadata.labels?.[LABEL_KEY],
  );
const differences = ({ findings }) =>
  findings.flatMap(({ code, message }) => (code === 'plan-differs' ? message : [])).join('\n');

describe('run --plan', () => {
  it('takes the options and the accepted blockers of the plan', async () => {
    const operator = at(teams((argo) => byHand(argo, gadget('old'))));
    const { plan } = await operator.save('rehearse --exclude till --canary site --accept selector-may-break');
    const before = structuredClone(operator.site.state());

    const result = await operator.type('run --plan plan.json --yes');

    expect(result).toMatchObject({ exitCode: 0, stopReason: 'done', planId: plan.id });
    expect(result.said).toContain(`held to the plan ${plan.id}`);
    expect(result.apps.filter(({ state }) => state === 'stamped')).toMatchObject([{ name: 'argocd/till' }]);
    expect(judge(before, operator.site.state())).toEqual([]);
    expect(await operator.type('run --plan plan.json --yes')).toMatchObject({ exitCode: 0, written: [] });
  });

  it('is not voided by commits, or by deleted apps that it names', async () => {
    const operator = at(teams());
    const { world, argo } = operator.site;
    await operator.save('rehearse --exclude till --canary tools');
    commit(argo, 'cart', (manifests) => [...manifests, configMap('cart/more')]);
    for (const name of ['till', 'tools']) {
      world.remove(world.applicationRef(`argocd/${name}`));
      world.remove({ cluster: world.hub, group: '', kind: 'ConfigMap', namespace: name, name: 'settings' });
    }

    expect(await operator.type('run --plan plan.json --yes')).toMatchObject({ exitCode: 0, stopReason: 'done' });
  });

  it.each([
    ['a new app', ({ argo }) => plainApp(argo, 'new'), /app argocd\/new is not in the plan/],
    ['another installation', (site) => (site.get('Namespace//argocd').metadata.uid = 'other'), /UID other/],
    ['a new blocker', ({ argo }) => byHand(argo, monitor(LABEL_KEY, 'web')), /does not show selector-breaks/],
    ['a blocker under a wide --accept', ({ argo }) => byHand(argo, gadget('new')), /does not show.*Gadget\/cart\/new/],
    [
      'another installation id',
      ({ argo }) => byHand(argo, configMap('argocd/argocd-cm', { installationID: 'x' })),
      /tracks by label with the installation id x/,
    ],
  ])('refuses %s, and writes nothing', async (_title, change, message) => {
    const operator = at(teams((argo) => (byHand(argo, gadget('old')), addApp(argo, 'web', { manifests: [service] }))));
    await operator.save('rehearse --accept selector-may-break');
    change(operator.site);

    const result = await operator.type('run --plan plan.json --yes');

    expect(result).toMatchObject({ exitCode: 2, stopReason: 'plan-differs', written: [] });
    expect(differences(result)).toMatch(message);
    expect((await operator.type('status')).summary).toMatch(/^There is no checkpoint\./);
  });

  it('goes on from a rung between its two methods, and refuses one beyond them', async () => {
    const [between, beyond] = [at(teams()), at(teams())];
    const { plan } = await between.save('rehearse');
    await beyond.save('rehearse --to annotation+label');
    setMethod(between.site.argo, 'annotation+label');
    setMethod(beyond.site.argo, 'annotation');

    expect(plan).toMatchObject({ version: 3, writes: ['probe', 'stamp', 'flip', 'ignore-rule', 'sync', 'relabel'] });
    expect(await between.type('run --plan plan.json --yes')).toMatchObject({ exitCode: 0, stopReason: 'done' });
    expect(differences(await beyond.type('run --plan plan.json --yes'))).toContain('tracks by annotation;');
  });

  it('refuses a cluster that the plan lacks', async () => {
    const first = at(teams());
    await first.save('rehearse');
    const state = first.site.world.toState();
    const edge = {
      name: 'edge',
      server: 'https://edge.example.com',
      connected: true,
      kinds: [],
      gaps: [],
      objects: [],
    };
    const site = inMemory(new World({ ...state, clusters: [...state.clusters, edge] }));
    const destination = { name: 'edge', server: null };
    byHand(site.argo, manifest('argoproj.io/v1alpha1', 'Application', 'argocd/tools', { spec: { destination } }));

    const result = await at(site).type(`run --plan ${first.file} --yes`);

    expect(result).toMatchObject({ exitCode: 2, written: [] });
    expect(differences(result)).toContain('cluster https://edge.example.com');
  });

  it('refuses a stamp where the plan has only syncs', async () => {
    const operator = at(teams());
    await operator.type('run --yes --project shop');
    const { plan } = await operator.save('rehearse');
    const annotations = { 'argocd.argoproj.io/tracking-id': null };
    byHand(operator.site.argo, manifest('argoproj.io/v1alpha1', 'Application', 'argocd/site', { spec: SELF_HEAL }));
    byHand(operator.site.argo, manifest('v1', 'ConfigMap', 'site/settings', {}, { annotations }));

    const result = await operator.type('run --plan plan.json --yes');

    expect(plan.writes).toEqual(['ignore-rule', 'sync', 'relabel']);
    expect(result).toMatchObject({ exitCode: 2, written: [] });
    expect(differences(result)).toContain('would add tracking ids');
  });

  it('does not flip, or mark an app that appears after the gate', async () => {
    const operator = at(teams());
    await operator.save('rehearse');
    let added = false;
    const before = ({ writes }) => {
      if (writes && !added) plainApp(operator.site.argo, 'late');
      added ||= writes;
    };

    const result = await operator.type('run --plan plan.json --yes', { before });

    expect(result).toMatchObject({ exitCode: 2, stopReason: 'plan-differs' });
    expect([operator.site.method(), operator.site.windows()]).toEqual(['label', []]);
    expect(operator.site.get('ConfigMap/late/settings').metadata.annotations).not.toHaveProperty([
      'argocd.argoproj.io/tracking-id',
    ]);
    expect(await operator.type('resume --yes')).toMatchObject({ stopReason: 'plan-differs', written: [] });
    await operator.save(result.next[0]);
    expect(await operator.type('run --plan plan.json --yes')).toMatchObject({ exitCode: 0 });
  });

  it('goes on although an app has appeared since the flip, and leaves that app alone', async () => {
    const operator = at(teams());
    await operator.save('rehearse');
    await operator.type('run --plan plan.json --yes --until flip');
    plainApp(operator.site.argo, 'late', { synced: false });

    const result = await operator.type('run --plan plan.json --yes');

    expect(result).toMatchObject({ exitCode: 0, stopReason: 'done' });
    expect(operator.site.windows()).toEqual([]);
  });

  it('stops for a blocker that the plan shows but does not accept, and leads to a new plan', async () => {
    const operator = at(teams((argo) => byHand(argo, gadget('old'))));
    await operator.save('rehearse --sync canary');
    const answer = ({ optional }) => (optional ? 'keep' : 'yes');

    const result = await operator.type('run --plan plan.json --until review', { answer });

    expect(result).toMatchObject({ exitCode: 2, stopReason: 'blocker', written: [] });
    expect(result.next.at(-1)).toBe(
      'argocd-retrack rehearse --sync canary --accept selector-may-break=Gadget/cart/old',
    );
    expect((await operator.type('resume --yes --accept selector-may-break')).error.message).toContain('contradict');
  });

  it('does not count what an earlier invocation accepted', async () => {
    const operator = at(teams((argo) => byHand(argo, gadget('old'))));
    await operator.type('run --yes --accept selector-may-break --until stamp');
    await operator.save('rehearse');

    expect(await operator.type('run --plan plan.json --yes')).toMatchObject({ stopReason: 'blocker', written: [] });
  });

  it.each([
    '--to annotation+label',
    '--sync all',
    '--canary cart',
    '--accept orphan',
    '--accept selector-breaks',
    '--installation-id one',
    '--settle 1s',
    '--handover',
    '--project default',
    '--selector tier=back',
  ])('refuses %s, which contradicts the plan', async (flag) => {
    const operator = at(teams());
    await operator.save('rehearse --sync canary --project shop,web -l tier=front');

    const { exitCode, error, written } = await operator.type(`run --plan plan.json --yes ${flag}`);

    expect([exitCode, written]).toEqual([1, []]);
    expect(error.message).toContain(`contradict: ${flag.split(' ')[0]} (the plan has`);
  });

  it('takes flags that repeat or narrow the plan, and prints them again', async () => {
    const operator = at(teams());
    await operator.save('rehearse --settle 5s --exclude till');
    const flags = "--exclude till --project shop -l 'tier in (front)' --settle 5s";

    const asked = await operator.type(`run --plan plan.json ${flags} --context demo`);

    expect(asked).toMatchObject({ exitCode: 2, stopReason: 'declined', written: [] });
    expect((await parse(asked.next[0])).flags).toMatchObject({
      planFile: operator.file,
      settleMs: 5000,
      yes: true,
    });
    expect(await operator.type(asked.next[0])).toMatchObject({ exitCode: 0, stopReason: 'stage-done' });
    expect(finished(operator.site)).toEqual(['cart']);
  });

  it('stops for a reaction that no rehearsal can show, and goes on under a plan that accepts it', async () => {
    const operator = at(widgets(2));
    operate(operator.site, WATCHES.annotations, ANSWERS.rolls);
    await operator.save('rehearse');

    const { stopReason, findings, next } = await operator.type('run --plan plan.json --yes');
    await operator.save(next.at(-1));

    expect(stopReason).toBe('reaction');
    expect(findings.find(({ code }) => code === 'operator-reacted').fix).toContain('held to a plan');
    expect(await operator.type('run --plan plan.json --yes')).toMatchObject({ exitCode: 0, stopReason: 'done' });
    expect(await operator.type('resume --yes --accept side-effect')).toMatchObject({ exitCode: 0 });
  });

  it.each([
    ['--sync canary', 1],
    ['--sync none', 0],
    ['--exclude cart,till', 2],
    ['--accept sync-request-met,sync-changed-object', 4],
  ])('needs no new approval for %s, at its start or on `resume`', async (flag, synced) => {
    for (const lines of [[`run --plan plan.json ${flag}`], ['run --plan plan.json --until review', `resume ${flag}`]]) {
      const operator = at(teams());
      await operator.save('rehearse --canary site');
      let result;
      for (const line of lines) result = await operator.type(`${line} --yes`);
      expect([result.exitCode, result.apps.filter(({ state }) => state === 'synced').length]).toEqual([0, synced]);
    }
  });

  it('goes on to its next stage although an app has been made since the flip, and does not sync that', async () => {
    const operator = at(teams());
    await operator.save('rehearse');
    await operator.type('run --plan plan.json --yes --project shop');
    plainApp(operator.site.argo, 'late');
    const written = [];

    const result = await operator.type('run --plan plan.json --yes', {
      before: ({ writes, args }) => writes && written.push(args[0].name),
    });

    expect(result).toMatchObject({ exitCode: 0, stopReason: 'done' });
    expect([written.includes('site'), written.includes('late')]).toEqual([true, false]);
  });

  it('admits a new app before the flip if it was made to, but not one that raises a blocker', async () => {
    const operator = at(teams());
    await operator.save('rehearse --allow-new-apps');
    plainApp(operator.site.argo, 'new');
    const blocked = at(operator.site.clone());
    monitored(LABEL_KEY)(blocked.site.argo);

    expect(await blocked.type(`run --plan ${operator.file} --yes`)).toMatchObject({
      stopReason: 'plan-differs',
      written: [],
    });
    await operator.type('run --plan plan.json --yes --project shop');
    expect(appStates(await operator.type('run --plan plan.json --yes')).new).toBe('synced');
    expect(operator.site.get('ConfigMap/new/settings').metadata.labels?.[LABEL_KEY]).toBeUndefined();
  });

  it('can be made for a selector that only the review can settle, of which `audit` says the same', async () => {
    const operator = at(shop(monitored(SHARED), { 'application.instanceLabelKey': SHARED }));
    const onSelector = ({ findings }) => findings.filter(({ path }) => path);

    const [audited, rehearsed] = [await operator.type('audit'), await operator.save('rehearse')];

    expect(onSelector(audited)).toMatchObject([{ code: 'selector-unsettled', fix: expect.stringContaining('add it') }]);
    expect([onSelector(rehearsed), rehearsed.exitCode]).toEqual([onSelector(audited), 0]);
    commit(operator.site.argo, 'web', ([, other]) => [
      manifest('v1', 'Service', 'web/web', {}, { labels: { [SHARED]: 'web' } }),
      other,
    ]);
    expect(await operator.type('run --plan plan.json --yes')).toMatchObject({ exitCode: 0 });
  });

  it('has no --accept for a difference', async () => {
    await expect(parse('argocd-retrack rehearse --accept plan-differs')).rejects.toThrow('cannot be accepted');
  });

  const edited = (change) => async (operator) => {
    await operator.save('rehearse');
    writeFileSync(operator.file, change(readFileSync(operator.file, 'utf8')));
  };
  const withoutFields = (text) => JSON.stringify({ ...JSON.parse(text), plan: undefined, stopReason: undefined });
  it.each([
    ['is missing', () => {}, /no plan at/],
    ['is empty', edited(() => ''), /is empty/],
    ['is cut off', edited((text) => text.slice(0, -20)), /cut off/],
    ['was edited', edited((text) => text.replace('"sync":"all"', '"sync":"canary"')), /checksum/],
    ...['findings', 'writes', 'apps', 'objects'].map((field) => [
      `has lost its ${field}`,
      edited((text) => JSON.stringify({ ...JSON.parse(text), [field]: [] })),
      /was edited/,
    ]),
    ['lacks a field', edited((text) => text.replace('"clusters"', '"other"')), /damaged at plan.clusters/],
    ['is from a later version', edited((text) => text.replace('"version":3', '"version":4')), /upgrade/],
    ['is from version 0.1.0', edited(withoutFields), /version 0\.1\.0/],
    ['is an audit', ({ save }) => save('audit'), /output of `audit`/],
    ['is a rollback', ({ save }) => save('rollback --dry-run'), /rollback/],
    ['is a snapshot', ({ type }) => type('snapshot plan.json'), /not an argocd-retrack plan/],
    ['was cut short', ({ save }) => save('rehearse --until review'), /cut short \(paused, at review\)/],
    ['failed', ({ save }) => save('rehearse --exclude nothing'), /rehearsal failed/],
  ])('refuses a file that %s', async (_title, make, message) => {
    const operator = at(teams());
    await make(operator);

    const { exitCode, error, written } = await operator.type('run --plan plan.json --yes');

    expect([exitCode, written]).toEqual([1, []]);
    expect(error.message).toMatch(message);
  });

  it('reads a plan that was made on a snapshot, indented, and saved by PowerShell', async () => {
    const operator = at(teams());
    await operator.type('snapshot copy.json');
    const result = await operator.save('rehearse --snapshot copy.json');
    result.plan.madeAt = result.plan.madeAt.replace('Z', '+00:00');
    writeFileSync(operator.file, Buffer.from(`\ufeff${JSON.stringify(result, null, 2)}\r\n`, 'utf16le'));

    expect(await operator.type('run --plan plan.json --yes')).toMatchObject({ exitCode: 0 });
  });

  it('tells with --dry-run whether the plan still holds', async () => {
    const operator = at(teams());
    await operator.save('rehearse');
    const good = await operator.type('run --plan plan.json --dry-run');
    plainApp(operator.site.argo, 'new');

    const outdated = await operator.type('run --plan plan.json --dry-run');

    expect(good).toMatchObject({ exitCode: 0, plan: undefined, next: [`argocd-retrack run --plan ${operator.file}`] });
    expect([outdated.exitCode, differences(outdated)]).toEqual([2, 'The app argocd/new is not in the plan.']);
  });

  it.each(['the same', 'another'])('goes on after the handover from %s machine', async (machine) => {
    const settings = (method) => [configMap('argocd/argocd-cm', { [METHOD]: method })];
    const first = at(teams((argo) => addApp(argo, 'argo', { manifests: settings('label'), spec: SELF_HEAL })));
    const { plan, handover } = await first.save('rehearse');
    const results = [await first.type('run --plan plan.json --yes')];

    for (const { data } of handover) {
      first.site.merge(data);
      results.push(await (machine === 'another' ? at(first.site) : first).type(`run --plan ${first.file} --yes`));
    }

    expect(plan.writes).toEqual(['probe', 'stamp', 'sync', 'relabel']);
    expect(results.map(({ stopReason }) => stopReason)).toEqual(['handover', 'handover', 'handover', 'done']);
    expect(results.flatMap(({ written }) => written)).not.toContain('AppProject');
    expect([results.at(-1).exitCode, finished(first.site).length]).toEqual([0, 4]);
  });
});

describe('a stage', () => {
  it.each([
    ['--project shop', ['cart', 'till']],
    ['--project shop --project web', ['cart', 'till', 'site']],
    ['-l tier=front', ['cart', 'site']],
    ["-l 'tier notin (front)'", ['till', 'tools']],
    ["-l tier -l 'tier!=front'", ['till']],
    ['--project shop -l tier=front', ['cart']],
  ])('%s finishes %j, as rehearsed, and stamps all', async (flags, apps) => {
    const operator = at(teams());
    const rehearsed = await operator.type(`rehearse ${flags}`);

    const result = await operator.type(`run --yes ${flags}`);

    expect(result).toMatchObject({ exitCode: 0, stopReason: 'stage-done', left: rehearsed.left });
    expect(appStates(result)).toEqual(appStates(rehearsed));
    expect(finished(operator.site)).toEqual(apps);
    expect(result.objects.map(({ state }) => state)).toEqual(Array(4).fill('migrated'));
  });

  it.each([
    ['--project shop,wbe', /no app is in a project "wbe"/],
    ['-l tier=side', /No app matches --selector tier=side/],
    ['--project web -l tier=back', /No app matches/],
    ['--project web --canary cart', /canary argocd\/cart is not in this stage/],
  ])('%s is an error before any write', async (flags, message) => {
    const operator = at(teams());
    for (const command of ['rehearse', 'run --yes']) {
      const { exitCode, error, written } = await operator.type(`${command} ${flags}`);
      expect([exitCode, written]).toEqual([1, []]);
      expect(error.message).toMatch(message);
    }
  });

  it.each(["'tier in (front'", "''", 'a=b=c'])('-l %s is refused', async (text) => {
    await expect(parse(`argocd-retrack run -l ${text}`)).rejects.toThrow(/as for kubectl|empty/);
  });

  it('shows in status what is left, and the printed commands finish it', async () => {
    const operator = at(teams());
    const before = structuredClone(operator.site.state());
    const first = await operator.type('run --yes --project web --exclude till');

    const status = await operator.type('status');
    const asked = await operator.type(first.next[0]);
    const rest = await operator.type(asked.next[0]);

    expect(status.left).toEqual([
      { project: 'default', apps: ['argocd/tools'] },
      { project: 'shop', apps: ['argocd/cart', 'argocd/till'] },
    ]);
    expect(status.said).toContain('shop: 2 apps (argocd/cart, argocd/till)');
    expect([first.next[0], ...status.next]).toEqual(Array(2).fill('argocd-retrack run --exclude argocd/till'));
    expect(asked.said).toMatch(/up to 3 apps/);
    expect(rest).toMatchObject({ exitCode: 0, stopReason: 'done' });
    expect(rest.written).not.toContain('AppProject');
    expect(judge(before, operator.site.state())).toEqual([]);
    expect(await operator.type('status')).toMatchObject({ left: [], run: { stage: 'finished' } });
  });

  it('is followed by others from machines with no checkpoint', async () => {
    const site = teams();
    const before = structuredClone(site.state());
    await at(site).type('run --yes --project web');

    const second = await at(site).type('run --yes --project shop');
    const halfway = finished(site);
    const third = await at(site).type('run --yes --project default');

    expect(second).toMatchObject({ exitCode: 0, left: [{ project: 'default', apps: ['argocd/tools'] }] });
    expect(halfway).toEqual(['cart', 'till', 'site']);
    expect(third).toMatchObject({ exitCode: 0, stopReason: 'done' });
    expect([...second.written, ...third.written]).not.toContain('AppProject');
    expect(judge(before, site.state())).toEqual([]);
  });

  it('resumes as that stage, however often', async () => {
    const operator = at(teams());
    const control = new AbortController();
    const before = (call) => startsSync(call) && control.abort(new Interrupted());
    const first = await operator.type('run --yes --project shop', { before, signal: control.signal });

    const { next } = await operator.type('status');
    const resumed = [await operator.type('resume --yes'), await operator.type('resume --yes')];

    expect([first.stopReason, next]).toEqual(['interrupted', ['argocd-retrack resume']]);
    expect(resumed.map(({ stopReason }) => stopReason)).toEqual(['stage-done', 'stage-done']);
    expect(finished(operator.site)).toEqual(['cart', 'till']);
    await operator.type('resume --yes -l tier=front');
    expect(finished(operator.site)).toEqual(['cart', 'till', 'site']);
  });

  it('of a whole plan leads to the rest of that plan', async () => {
    const operator = at(teams());
    await operator.save('rehearse');

    const { next } = await operator.type('run --plan plan.json --yes --project shop');

    expect([next[0], (await operator.type('status')).next[0]]).toEqual(
      Array(2).fill(`argocd-retrack run --plan ${operator.file}`),
    );
    expect(await operator.type(`${next[0]} --yes`)).toMatchObject({ exitCode: 0, stopReason: 'done' });
  });

  it('that was planned alone takes in no other app, and leads to the next plan', async () => {
    const operator = at(teams());
    await operator.save('rehearse -l tier=front');
    label(operator.site.argo, 'tools', { tier: 'front' });
    const refused = await operator.type('run --plan plan.json --yes');
    label(operator.site.argo, 'tools', { tier: null });

    const { next } = await operator.type('run --plan plan.json --yes');

    expect(differences(refused)).toContain('argocd/tools is in this stage now');
    expect([next[0], finished(operator.site)]).toEqual(['argocd-retrack rehearse', ['cart', 'site']]);
    await operator.save(next[0]);
    expect(await operator.type('run --plan plan.json --yes')).toMatchObject({ exitCode: 0, stopReason: 'done' });
  });
});

describe('for a pipeline', () => {
  const failing = ({ name }) => name === 'manifests' && Promise.reject(new RetrackError('No.', 'Ask.'));

  it.each([
    ['paused', shop, 'run --yes --until stamp'],
    ['declined', shop, 'run'],
    ['blocker', () => shop(monitored(LABEL_KEY)), 'run --yes'],
    ['error', shop, 'run --yes', failing],
    ['error', shop, 'run --yes --plan nothing.json'],
  ])('the JSON says %s', async (reason, build, line, before = undefined) => {
    expect((await at(build()).type(line, { before })).stopReason).toBe(reason);
  });

  it.each([['reaction', 'operator-reacted']])('the JSON says %s after %s', async (reason, code) => {
    expect((await FIXTURES[code]()).stopReason).toBe(reason);
  });

  it('the JSON says label-kept when the review finds that the label is needed, and `run` goes on after the fix', async () => {
    const operator = at(shop(monitored(SHARED), { 'application.instanceLabelKey': SHARED }));

    const kept = await operator.type('run --yes');
    const status = await operator.type('status');
    commit(operator.site.argo, 'web', ([, other]) => [
      manifest('v1', 'Service', 'web/web', {}, { labels: { [SHARED]: 'web' } }),
      other,
    ]);

    expect(kept).toMatchObject({ exitCode: 2, stopReason: 'label-kept', installation: { method: 'annotation+label' } });
    expect([kept.next[0], status.next[0]]).toEqual(Array(2).fill('argocd-retrack run --to annotation'));
    expect(await operator.type(`${kept.next[0]} --yes`)).toMatchObject({
      exitCode: 0,
      installation: { method: 'annotation' },
    });
  });

  it.each([
    ['a restart', ANSWERS.rolls, true],
    ['lost data', ANSWERS.rewrites, false],
  ])('after %s, --accept is suggested or not', async (_title, answer, isSuggested) => {
    const site = widgets(2);
    operate(site, WATCHES.annotations, answer);

    const { stopReason, next } = await at(site).type('run --yes');

    expect(stopReason).toBe('reaction');
    expect(next.some((line) => line.includes('--accept operator-reacted=Widget/'))).toBe(isSuggested);
  });

  it('status gives the age of each hold', async () => {
    const operator = at(leftBy('0.3.0/finished-held'));
    await operator.site.ports.clock.sleep(3 * 3600_000, new AbortController().signal);

    const { holds, said } = await operator.type('status');

    expect(holds).toMatchObject([{ app: 'argocd/random', reason: 'flip', since: expect.any(String) }]);
    expect(Math.round(holds[0].ageSeconds / 3600)).toBe(3);
    expect(said).toMatch(/argocd\/random: for 3 h/);
  });

  it('status says that a hold of version 0.1.0 has no known age', async () => {
    const { holds, said } = await at(leftBy('format-1-finished')).type('status');

    expect(holds).toEqual([{ app: 'argocd/random', reason: 'flip' }]);
    expect(said).toContain('argocd/random: of unknown age');
  });
});
