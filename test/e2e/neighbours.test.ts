import { beforeEach, describe, expect, it, onTestFinished } from 'vitest';
import { argoVersion, heedsOurId, lacksIds, missing, versionOf } from '../lab/available.ts';
import { DEFAULT_LABEL_KEY } from '../lab/installation.ts';
import { limitTo, startNeighbour } from '../lab/neighbour.ts';
import { suite, useLab } from '../lab/suite.ts';
import { configMap, namespace, service } from '../scenarios/manifests.ts';
import { exits, expectBlocked, findings, objectStates, trackingId } from './results.ts';

const OLD = process.env.ARGOCD_OLD_BIN;
const hasOld = missing.upgrade.length === 0 && lacksIds(versionOf(OLD));
const ANNOTATION = { method: 'annotation', labelKey: 'example.com/their-instance' };

suite('argoCd', 'beside a second Argo CD that also has an app named web', () => {
  const lab = useLab({ remote: true });
  beforeEach(() => lab.reset());

  /** Resolves with a check that the neighbour, once it has looked again, has neither lost, gained nor changed an object. */
  async function neighbour(options) {
    const other = await startNeighbour(lab, options);
    onTestFinished(other.stop);
    const app = await other.deploy('web', [configMap('their-settings'), service('their-web')]);
    const look = async () => {
      const { resources, history } = (await app.refresh()).status;
      const state = await lab.settle();
      const objects = Object.values(state).flatMap((all) =>
        all.filter(({ metadata }) => metadata.namespace === 'theirs'),
      );
      return { resources, history, objects };
    };
    const before = await look();
    return async () => expect(await look()).toEqual(before);
  }
  const ours = (options = {}) => lab.deploy('web', [configMap('settings')], options);
  const listed = (result) => Object.keys(objectStates(result));

  describe('where each is limited to its own namespaces', () => {
    async function limited(method) {
      await lab.reset({ method, labelKey: '' });
      await lab.api.create(limitTo('argocd', ['web']));
      await ours();
      await lab.api.create(namespace('theirs'));
      // No app lists this one, so only the limit shows that it is not ours.
      const labels = { [DEFAULT_LABEL_KEY]: 'gone' };
      await lab.kubectl(['create', '--field-manager=argocd-controller', '-f', '-'], {
        input: JSON.stringify(configMap('their-orphan', undefined, { namespace: 'theirs', labels })),
      });
      return neighbour({ method, labelKey: '', namespaces: ['theirs'] });
    }

    it("verify lists none of the other's objects, and prints no command for them", async () => {
      await limited('annotation');
      const result = await exits(0, lab, ['verify']);
      expect(listed(result)).toEqual(['ConfigMap/web/settings']);
      expect(result.stdout).not.toContain('their-');
    });

    it('a rehearsal and a run leave them alone', async () => {
      const isUntouched = await limited('label');
      for (const command of [['rehearse'], ['run', '--yes']]) {
        const result = await exits(0, lab, command);
        expect(listed(result)).toEqual(['ConfigMap/web/settings']);
      }
      await isUntouched();
    });
  });

  it('a repair stops before any stamp, since the other would prune what we stamp', async () => {
    await ours();
    await lab.setMethod('annotation');
    const isUntouched = await neighbour(ANNOTATION);
    expect(await expectBlocked(lab, 'instance-name-clash')).toHaveLength(1);
    await isUntouched();
  });

  it("does not offer to strip the other's ids because our app does not render", async () => {
    const app = await ours();
    await app.patch({ spec: { source: { path: 'gone' } } });
    expect((await app.refresh()).status.sync.status).toBe('Unknown');
    const isUntouched = await neighbour(ANNOTATION);
    const result = await exits(2, lab, ['run', '--yes']);
    expect(findings(result, 'instance-name-clash')).toHaveLength(1);
    expect(result.stdout).not.toContain('their-');
    await isUntouched();
  });

  it("names a spoke's own Argo CD, and does not offer to strip its ids", async () => {
    await ours({ cluster: 'remote' });
    const isUntouched = await neighbour({ ...ANNOTATION, on: 'remote' });
    const [clash] = await expectBlocked(lab, 'instance-name-clash');
    expect(clash.message).toContain('on remote');
    expect((await exits(2, lab, ['audit'])).stdout).not.toContain('their-');
    await isUntouched();
  });

  it("sees no clash with a spoke's own Argo CD if our app deploys elsewhere", async () => {
    await ours();
    const isUntouched = await neighbour({ ...ANNOTATION, on: 'remote' });
    expect(findings(await exits(0, lab, ['run', '--yes']), 'instance-name-clash')).toEqual([]);
    await isUntouched();
  });

  describe.skipIf(lacksIds(argoVersion))('with --installation-id (from 2.12.7)', () => {
    const WITH_ID = ['--installation-id', 'ours'];

    it.skipIf(heedsOurId(argoVersion))('stops beside one that has no id of its own, from 3.6', async () => {
      await ours();
      const isUntouched = await neighbour(ANNOTATION);
      expect(await expectBlocked(lab, 'instance-name-clash', WITH_ID)).toHaveLength(1);
      await isUntouched();
    });

    it.runIf(heedsOurId(argoVersion))('migrates beside one that honours it, as before 3.6', async () => {
      await ours();
      const isUntouched = await neighbour(ANNOTATION);
      await exits(0, lab, ['rehearse', ...WITH_ID]);
      await exits(0, lab, ['run', '--yes', ...WITH_ID]);
      await isUntouched();
      expect(trackingId(await lab.get('ConfigMap/web/settings'))).toBe('web:/ConfigMap:web/settings');
    });

    it.skipIf(!hasOld)('stops beside one that does not (needs an ARGOCD_OLD_BIN before 2.12.7)', async () => {
      await ours();
      const isUntouched = await neighbour({ ...ANNOTATION, binary: OLD });
      const [clash] = await expectBlocked(lab, 'instance-name-clash', WITH_ID);
      expect(clash.fix).toContain('Upgrade the other Argo CD');
      await isUntouched();
    });
  });
});
