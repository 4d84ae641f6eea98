import { copyFileSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { beforeAll, describe, expect, it } from 'vitest';
import { which } from '../lab/available.ts';
import { EXECUTABLE } from '../lab/cli.ts';
import { DEFAULT_LABEL_KEY, LABEL_KEY, SETTINGS } from '../lab/installation.ts';
import { suite, useLab } from '../lab/suite.ts';
import { damageBetween, scraped } from '../oracle/damage.ts';
import { deployChart, publicCharts, stockChart } from '../scenarios/charts.ts';
import { AUTO, configMap, namespace, service, SERVICE_MONITOR_CRD, serviceMonitor } from '../scenarios/manifests.ts';
import { watchConduct } from './conduct.ts';
import { exits, findings, trackingId } from './results.ts';

const all = (items, work) => Promise.all(items.map(work));
const three = (name) => [1, 2, 3].map((number) => `${name}-${number}`);
const objectsOf = (result, code) =>
  findings(result, code)
    .flatMap(({ object }) => object ?? [])
    .sort();
/** The suite runs on any version, also on one that the tool warns of. */
const warnings = ({ json }) =>
  json.findings.filter(({ severity, code }) => severity !== 'info' && code !== 'untested-version');
const wordsOf = (line) => line.split(' ').slice(1);

const monitored = (key, name, labels = { tier: 'web' }) => [
  service('web', { labels }),
  serviceMonitor('web', { [key]: name }),
];

for (const [key, way] of [
  [LABEL_KEY, 'its one command'],
  [DEFAULT_LABEL_KEY, 'the fix in Git'],
]) {
  suite('upgrade', `an installation with the key ${key} that was upgraded and then deployed to`, () => {
    const lab = useLab({ binary: process.env.ARGOCD_OLD_BIN, method: '', labelKey: key === LABEL_KEY ? key : '' });
    const apps = {};
    let before, damage, verified;

    beforeAll(async () => {
      await lab.api.create(SERVICE_MONITOR_CRD);
      const deploy = async (name, ...rest) => (apps[name] = await lab.deploy(name, ...rest));
      await Promise.all([
        all(three('monitored'), (name) => deploy(name, monitored(key, name))),
        all(three('mesh'), (name) => deploy(name, [namespace(name), configMap('settings')])),
        all(three('shrinking'), (name) => deploy(name, [configMap('settings'), configMap('old')])),
        all(three('chart'), (name) => deploy(name, stockChart({ monitor: true }))),
        all(three('plain'), (name) => deploy(name, [configMap('settings')])),
        all(publicCharts().slice(0, 4), (name) => deployChart(lab, name)),
      ]);
      await all(three('mesh'), (name) =>
        lab.api.patch(`Namespace//${name}`, { metadata: { labels: { 'istio-injection': 'enabled' } } }),
      );
      await lab.refreshAll();
      before = await lab.settle();

      await lab.restartArgoCd(process.env.ARGOCD_BIN);
      await all(three('shrinking').slice(0, 2), (name) => apps[name].commit([configMap('settings')]));
      const synced = ['monitored', 'mesh', 'shrinking', 'chart'].flatMap((name) => three(name).slice(0, 2));
      await all(synced, (name) => apps[name].sync({ prune: true }));
      await lab.refreshAll();
      damage = damageBetween(before, await lab.settle(), key);
      verified = await lab.cli(['verify']);
    });

    it('has every orphan, broken selector and wiped Namespace named by `verify`', () => {
      expect(Object.values(damage).map(({ length }) => length)).toEqual([2, 2, 2]);
      expect({
        orphans: objectsOf(verified, 'orphan'),
        selectors: objectsOf(verified, 'selector-broken'),
        namespaces: objectsOf(verified, 'labels-maybe-lost'),
      }).toEqual(damage);
      expect([verified.exitCode, verified.json.diagnosis.state]).toEqual([2, 'harmed']);
    });

    it('is told what the next syncs will break', () => {
      expect(objectsOf(verified, 'selector-breaks')).toEqual(['ServiceMonitor/monitored-3/web']);
      expect(objectsOf(verified, 'label-wipe-pending')).toEqual(['Namespace//mesh-3']);
    });

    it('gets no all-clear from `audit` or `status`', async () => {
      const [audit, status] = [await exits(2, lab, ['audit']), await exits(0, lab, ['status'])];
      expect(audit.json.summary).toContain(verified.json.diagnosis.verdict);
      expect(objectsOf(audit, 'selector-safe').filter((one) => damage.selectors.includes(one))).toEqual([]);
      expect([status.json.diagnosis.state, status.json.next]).toEqual(['unknown', ['argocd-retrack verify']]);
    });

    it(`is sound, and scraped as before, after ${way}`, async () => {
      for (const { commands } of findings(verified, 'orphan')) await lab.kubectl(wordsOf(commands[0]));
      for (const { app, fix } of key === LABEL_KEY ? [] : verified.json.findings.filter(({ path }) => path)) {
        const name = app.split('/')[1];
        expect(fix).toMatch(
          new RegExp(`add the label .${key}: ${name}. to Service/${name}/web|Declare ${key} with its present value`),
        );
        await apps[name].commit(monitored(key, name, { tier: 'web', [key]: name }));
        await apps[name].sync();
      }
      const { next } = (await exits(2, lab, ['verify'])).json;
      expect(next).toEqual([`argocd-retrack run${key === LABEL_KEY ? ' --to annotation+label' : ''}`]);

      await exits(0, lab, [...wordsOf(next[0]), '--yes']);

      // Nobody has put back the labels that the Namespaces lost.
      const stateWith = async (...flags) => (await exits(0, lab, ['verify', ...flags])).json.diagnosis.state;
      expect([await stateWith(), await stateWith('--accept', 'past-unknown')]).toEqual(['unknown', 'sound']);
      await all(['monitored-3', 'mesh-3'], (name) => apps[name].sync());
      const after = await lab.settle();
      expect(scraped(after)).toEqual(scraped(before));
      expect(damageBetween(before, after, key).namespaces).toEqual(damage.namespaces);
    });
  });
}

suite('argoCd', 'an installation that tracks by annotation', () => {
  const lab = useLab({ core: true });

  it.skipIf(!which('jq'))(
    "gets one line from the manual's loop, as does a context with no login (needs jq)",
    async () => {
      await lab.reset({ method: 'annotation' });
      await lab.deploy('shop', [configMap('settings')]);
      const [loop] = /^for context in[^]*?^done/m.exec(
        readFileSync(join(import.meta.dirname, '../../docs/situations.md'), 'utf8'),
      );
      const env = { ...lab.env, KUBECONFIG: join(lab.dir, 'two-contexts') };
      copyFileSync(lab.env.KUBECONFIG, env.KUBECONFIG);
      await lab.kubectl(['config', 'set-context', 'nobody', '--cluster', 'lab'], { env });
      symlinkSync(EXECUTABLE, join(lab.bin, 'argocd-retrack'));

      const { stdout } = await execa('bash', ['-c', loop], { env, extendEnv: false, stdin: 'ignore' });

      expect(stdout.split('\n').map((line) => line.split('\t').slice(0, 2))).toEqual([
        ['lab', 'sound'],
        ['nobody', 'error'],
      ]);
    },
  );

  async function deployTwice(key) {
    await lab.api.create(SERVICE_MONITOR_CRD);
    const content = (colour) => [
      namespace('shop', { annotations: { colour } }),
      configMap('settings', { colour }),
      ...monitored(key, 'shop'),
    ];
    const app = await lab.deploy('shop', content('blue'));
    await lab.settle();
    return () => app.commit(content('red')).then(() => app.sync());
  }

  describe.each([LABEL_KEY, DEFAULT_LABEL_KEY])('with the key %s', (labelKey) => {
    it('names only the selector that matches nothing if it has always done so, and blames no change', async () => {
      await lab.reset({ method: 'annotation', labelKey });
      await (
        await deployTwice(labelKey)
      )();
      const result = await exits(2, lab, ['verify']);
      expect(warnings(result)).toMatchObject([
        { code: 'selector-broken', object: { kind: 'ServiceMonitor', name: 'web' } },
      ]);
      expect(result.json.diagnosis.done).toEqual([]);
    });

    it('raises none if we migrated it, with a selector that was accepted', async () => {
      await lab.reset({ labelKey });
      const again = await deployTwice(labelKey);
      await exits(0, lab, ['run', '--yes', '--accept', 'selector-breaks']);
      await again();
      await exits(0, lab, ['run', '--yes']);
      expect(warnings(await exits(0, lab, ['verify']))).toEqual([]);
      lab.forgetRuns();
      expect(objectsOf(await exits(2, lab, ['verify']), 'selector-broken')).toEqual(['ServiceMonitor/shop/web']);
    });
  });

  it('gives an orphan back to an auto-sync app, with no write of a project or of argocd-cm', async () => {
    await lab.reset();
    await lab.deploy('shop', [configMap('settings')], { syncPolicy: AUTO });
    await exits(0, lab, ['run', '--yes']);
    const orphan = configMap('old', undefined, { labels: { [LABEL_KEY]: 'shop' } });
    await lab.api.send('POST', '/api/v1/namespaces/shop/configmaps?fieldManager=argocd-controller', orphan);
    const [settings, conduct] = [await lab.get(SETTINGS), await watchConduct(lab)];

    await exits(0, lab, ['run', '--yes', '--accept', 'orphan']);

    await exits(0, lab, ['verify']);
    expect(trackingId(await lab.get('ConfigMap/shop/old'))).toBe('shop:/ConfigMap:shop/old');
    expect([await lab.get(SETTINGS), await conduct()]).toEqual([settings, []]);
  });
});
