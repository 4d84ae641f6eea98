import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { beforeAll, expect, it } from 'vitest';
import { isIdle } from '../lab/apps.ts';
import { toYaml } from '../lab/git.ts';
import { suite, useLab } from '../lab/suite.ts';
import { randomChart } from '../scenarios/charts.ts';
import { AUTO, NEVER, project, SELF_HEAL } from '../scenarios/manifests.ts';
import { exits, findings, marksIn, ourWindows } from './results.ts';

const all = (items, work) => Promise.all(items.map(work));
const ownersOf = ({ metadata }) =>
  metadata.managedFields
    .map(({ manager, operation, fieldsV1 }) => [manager, operation, Object.keys(fieldsV1['f:spec'] ?? {}).sort()])
    .filter(([, , fields]) => fields.length > 0)
    .sort();

suite('argoCd', 'every way to write a project', () => {
  const lab = useLab();
  const apps = new Map();

  function folderWith(manifest) {
    const folder = mkdtempSync(join(lab.dir, 'project-'));
    mkdirSync(join(folder, 'templates'));
    writeFileSync(join(folder, 'Chart.yaml'), toYaml({ apiVersion: 'v2', name: 'project', version: '1.0.0' }));
    writeFileSync(join(folder, 'templates/project.yaml'), toYaml(manifest));
    return folder;
  }
  const fileWith = (manifest) => join(folderWith(manifest), 'templates/project.yaml');
  const kubectl =
    (...words) =>
    (manifest) =>
      lab.kubectl([...words, '-f', fileWith(manifest)], { reject: false });

  const byApp = (syncPolicy) => async (manifest) => {
    const name = `${manifest.metadata.name}-parent`;
    const app = apps.get(name);
    if (!app) return void apps.set(name, await lab.deploy(name, [manifest], { into: 'argocd', syncPolicy }));
    await app.commit([manifest]);
    await app.refresh();
    if (!syncPolicy.automated) await lab.argocd(['app', 'sync', name, '--async'], { reject: false });
  };
  const OPTIONS = { client: [], server: ['ServerSideApply=true'], replace: ['Replace=true'] };
  const WRITERS = {
    apply: kubectl('apply'),
    'server-side': kubectl('apply', '--server-side'),
    replace: async (manifest) =>
      kubectl((await lab.get(`AppProject/argocd/${manifest.metadata.name}`)) ? 'replace' : 'create')(manifest),
    helm: (manifest) =>
      execa('helm', ['upgrade', '--install', manifest.metadata.name, folderWith(manifest)], {
        env: lab.env,
        extendEnv: false,
        reject: false,
      }),
    api: (manifest) => lab.argocd(['proj', 'create', '--upsert', '-f', fileWith(manifest)]),
    ...Object.fromEntries(
      Object.entries(OPTIONS).flatMap(([name, syncOptions]) => [
        [`manual-${name}`, byApp({ syncOptions })],
        [`auto-${name}`, byApp({ ...AUTO, syncOptions })],
      ]),
    ),
  };
  const CASES = Object.keys(WRITERS).flatMap((writer) => [
    { name: `${writer}-own`, writer, syncWindows: [NEVER] },
    { name: `${writer}-none`, writer },
  ]);
  const projectOf = (name) => lab.get(`AppProject/argocd/${name}`);
  const password = async (name) => (await lab.get(`Secret/${name}/password`)).data.password;
  const rest = () => lab.refreshAll().then(() => lab.settle());

  beforeAll(async () => {
    await all(CASES, async ({ name, writer, syncWindows }) => {
      await WRITERS[writer](project(name, { syncWindows }));
      await lab.deploy(name, randomChart(), { project: name, syncPolicy: SELF_HEAL });
    });
    await lab.settle();
  });

  it('leaves each project as it was after the last hold, with its field managers', async () => {
    const before = await all(CASES, ({ name }) => projectOf(name));
    await exits(2, lab, ['run', '--yes', '--sync', 'canary']);
    for (const { name } of CASES) expect(marksIn(await projectOf(name)), name).toHaveLength(1);

    await exits(0, lab, ['release', '--all', '--yes']);

    const gist = (one) => ({ name: one.metadata.name, spec: one.spec, owners: ownersOf(one) });
    expect(await ourWindows(lab)).toEqual([]);
    expect((await all(CASES, ({ name }) => projectOf(name))).map(gist)).toEqual(before.map(gist));
  });

  it('lets a held password survive the next write, or warns of the writer and then reports the loss', async () => {
    await rest();
    await all(CASES, ({ name }) => lab.app(name).synced());
    const before = await all(CASES, ({ name }) => password(name));
    const result = await exits(2, lab, ['run', '--yes', '--sync', 'canary', '--to', 'annotation+label']);

    await all(CASES, ({ name, writer }) =>
      WRITERS[writer](project(name, { description: 'New', syncWindows: [NEVER] })),
    );
    await rest();
    await rest();

    const after = await all(CASES, ({ name }) => password(name));
    const lost = CASES.filter((_, at) => after[at] !== before[at]).map(({ name }) => `argocd/${name}`);
    const appsOf = (found) => found.map(({ app }) => app);
    expect(lost).toEqual(expect.arrayContaining(['argocd/api-own', 'argocd/auto-client-none']));
    expect(lost.filter((name) => /(manual|auto)-(\w+-own|replace)/.test(name))).toEqual([]);
    expect(appsOf(findings(result, 'hold-at-risk'))).toEqual(expect.arrayContaining(lost));
    const vanished = findings(await exits(2, lab, ['status']), 'hold-vanished');
    expect(appsOf(vanished).sort()).toEqual(lost.sort());
    for (const { message } of vanished) expect(message).toContain('It has synced since');
  });

  async function takeWindowOutOfGit(name) {
    await apps.get(`${name}-parent`).commit([project(name)]);
    await lab.app(`${name}-parent`).waitFor('idle', isIdle);
    await lab.app(`${name}-parent`).sync();
    return (await projectOf(name)).spec.syncWindows;
  }

  it('lets a server-side apply take a window away afterwards', async () => {
    await exits(0, lab, ['release', '--all', '--yes']);
    expect(await takeWindowOutOfGit('manual-server-own')).toBeUndefined();
    const { failed } = await WRITERS['server-side'](
      project('server-side-own', { syncWindows: [{ ...NEVER, duration: '2m' }] }),
    );
    expect(failed).toBe(false);
  });

  it('repairs the projects that version 0.2.0 has left in its name, with no freeze', async () => {
    await lab.reset();
    apps.clear();
    for (const writer of ['manual-server', 'server-side'])
      await WRITERS[writer](project(writer, { syncWindows: [NEVER] }));
    await exits(0, lab, ['run', '--yes'], { executable: process.env.RETRACK_OLD_BIN });
    // These are the writes by which that version froze and thawed a project.
    for (const syncWindows of [[NEVER, { ...NEVER, duration: '2m' }], [NEVER]]) {
      for (const name of ['manual-server', 'server-side']) {
        await lab.api.patch(`AppProject/argocd/${name}`, { spec: { syncWindows } }, '?fieldManager=argocd-retrack');
      }
    }
    await rest();
    expect(findings(await exits(2, lab, ['verify']), 'windows-still-ours')).toHaveLength(2);

    const result = await exits(0, lab, ['run', '--yes']);

    expect(result.json.steps.find(({ name }) => name === 'freeze').status).toBe('skipped');
    expect(findings(result, 'windows-unowned').map(({ message }) => message)).toEqual([
      expect.stringContaining('AppProject server-side'),
    ]);
    expect(await takeWindowOutOfGit('manual-server')).toBeUndefined();
    await exits(0, lab, ['verify']);
  });
});
