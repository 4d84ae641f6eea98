import { isDeepStrictEqual } from 'node:util';
import { describe, expect, it, onTestFinished } from 'vitest';
import { argoVersion, isArgoCd2, lacksIds } from '../lab/available.ts';
import { METHOD, PART_OF, SETTINGS, settingsData } from '../lab/installation.ts';
import { suite, useLab } from '../lab/suite.ts';
import { operatorData } from '../memory/self-managed.ts';
import { judge } from '../oracle/judge.ts';
import { plainApps } from '../scenarios/estates.ts';
import { application, configMap, crd, namespace, object, ownedBy } from '../scenarios/manifests.ts';
import { describeMigration } from './migration.ts';
import { exits, expectBlocked, findings, syncedByUs } from './results.ts';

const settings = (options, metadata = {}) =>
  configMap('argocd-cm', settingsData(options), { labels: PART_OF, ...metadata });

suite('argoCd', 'what argocd-cm says, and what else writes it', () => {
  const lab = useLab();

  it("changes an operator's ArgoCD resource, and leaves it as it was but for the method", async () => {
    await plainApps(lab, 2);
    await lab.api.create(crd('argoproj.io', 'ArgoCD', 'v1beta1'));
    const spec = {
      resourceTrackingMethod: 'label',
      resourceIgnoreDifferences: { all: { managedFieldsManagers: ['kube-controller-manager'] } },
    };
    const resource = await lab.api.create(
      object('argoproj.io/v1beta1', 'ArgoCD', 'main', { spec }, { namespace: 'argocd' }),
    );
    await lab.api.patch(SETTINGS, { metadata: ownedBy(resource) });
    const specNow = async () => (await lab.get('ArgoCD/argocd/main')).spec;
    /** Like the operator, it replaces all the data. A write that came between is a conflict, and it looks again. */
    const reconcile = async () => {
      const present = await lab.get(SETTINGS);
      const data = operatorData(await specNow());
      if (!isDeepStrictEqual(data, present.data)) {
        await lab.api.send('PUT', await lab.api.pathOf(SETTINGS), { ...present, data });
      }
    };
    await reconcile();
    const operator = setInterval(() => reconcile().catch((error) => error.status === 409 || console.error(error)), 200);
    onTestFinished(() => clearInterval(operator));
    await lab.refreshAll();
    const before = await lab.settle();

    const result = await exits(0, lab, ['run', '--yes']);

    expect(findings(result, 'settings-owned-by-operator')).not.toEqual([]);
    expect(await specNow()).toEqual({ ...spec, resourceTrackingMethod: 'annotation' });
    expect(judge(before, await lab.settle())).toEqual([{ fault: 'changed', object: 'ArgoCD/argocd/main' }]);

    await exits(0, lab, ['rollback', '--yes']);

    expect(judge(before, await lab.settle(), { method: 'label' })).toEqual([]);
  });

  it('stops syncing when someone reverts the setting', async () => {
    await lab.reset();
    await plainApps(lab, 4);
    const run = await lab.start(['run', '--yes', '--concurrency', '1']);
    await run.pauseAt(/\[review\] done/, () => lab.setMethod('label'));
    const result = await run.result;

    expect(result.exitCode).not.toBe(0);
    expect(findings(result, 'settings-reverted')).not.toEqual([]);
    expect((await lab.api.list('Application')).filter(syncedByUs).length).toBeLessThanOrEqual(1);
  });

  it.each(['Label', 'annotation '])(
    'warns of the method "%s" and says what it means to this version',
    async (method) => {
      await lab.reset({ method });
      const result = await exits(0, lab, ['audit']);
      expect(findings(result, 'method-misspelled')).toMatchObject([{ severity: 'warning' }]);
      expect(result.json.installation.method).toBe(isArgoCd2 ? 'label' : 'annotation');
      expect((await lab.get(SETTINGS)).data[METHOD]).toBe(method);
    },
  );

  describe.skipIf(lacksIds(argoVersion))('a second instance with an app name in common (from 2.12.7)', () => {
    const labelKey = 'example.com/other-instance';

    it('is a blocker without --installation-id', async () => {
      await lab.reset();
      const [{ url }] = await plainApps(lab, 1);
      const theirs = [
        namespace('argocd-other'),
        namespace('theirs'),
        settings({ labelKey }, { namespace: 'argocd-other' }),
        {
          ...application('plain-1', url, { into: 'theirs', metadata: { namespace: 'argocd-other' } }),
          status: { controllerNamespace: 'argocd-other' },
        },
        configMap('settings', undefined, { namespace: 'theirs', labels: { [labelKey]: 'plain-1' } }),
      ];
      for (const manifest of theirs) await lab.api.create(manifest);
      expect(await expectBlocked(lab, 'instance-name-clash')).not.toEqual([]);
    });

    const options = {
      name: 'two-instances',
      reset: false,
      args: ['--installation-id', 'ours'],
      judged: { installationId: 'ours' },
    };
    describeMigration('with it', lab, options, (migration) => {
      it("never writes to the other's objects", () => {
        const theirs = (state) =>
          state['in-cluster'].filter(({ metadata }) => ['theirs', 'argocd-other'].includes(metadata.namespace));
        expect(theirs(migration.after)).toEqual(theirs(migration.before));
      });
    });
  });
});
