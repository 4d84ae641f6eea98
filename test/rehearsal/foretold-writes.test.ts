import { expect, it } from 'vitest';
import { addApp, byHand, manifest } from '../../src/cli/demo/builder.ts';
import { estate, everyRoute, withChildren } from '../memory/estates.ts';
import { codesOf, rehearseOn } from '../memory/harness.ts';
import { selfManaged } from '../memory/self-managed.ts';

const relabelled = ({ writes }) => writes.flatMap(({ command }) => / label (\S+)/.exec(command)?.[1] ?? []);

it("foretells no write to an argocd-cm that its owner's commits have relabelled", async () => {
  const result = await rehearseOn(await selfManaged().snapshot());

  expect(relabelled(result)).not.toContain('configmaps/argocd-cm');
  expect(result.objects.map(({ state }) => state)).toEqual(Array(3).fill('migrated'));
});

it('foretells that a server-side apply leaves the label on a Role', async () => {
  const role = (metadata = {}) => manifest('rbac.authorization.k8s.io/v1', 'Role', 'shop/reader', {}, metadata);
  const site = estate((argo) => {
    const spec = { syncPolicy: { syncOptions: ['ServerSideApply=true'] } };
    addApp(argo, 'shop', { manifests: [role()], spec });
  });
  // Argo CD 3.4.3 leaves this entry, from the `kubectl auth reconcile` that goes before its apply.
  const reconciled = { manager: 'argocd-application-controller', operation: 'Update' };
  byHand(site.argo, role({ managedFields: [...site.get('Role/shop/reader').metadata.managedFields, reconciled] }));

  expect(relabelled(await rehearseOn(await site.snapshot()))).toEqual([expect.stringMatching(/^roles.*\/reader$/)]);
});

it('has the time at which each step began on the copy, as version 0.1.0 had', async () => {
  const { steps } = await rehearseOn(await everyRoute().snapshot());

  expect(steps.filter(({ status, startedAt }) => status !== 'skipped' && Number.isNaN(Date.parse(startedAt)))).toEqual(
    [],
  );
});

it('doubts no sync of a child while its parent rewrites hundreds of Applications', async () => {
  const result = await rehearseOn(await estate(withChildren(300)).snapshot(), 'run', { concurrency: 16 });

  expect(codesOf(result)).not.toContain('sync-request-met');
  expect(result.exitCode).toBe(0);
});
