import { expect, it } from 'vitest';
import { addApp, byHand, manifest } from '../../src/demo/builder.ts';
import { selfManaged } from '../findings/installation-sites.ts';
import { estate, everyRoute } from '../memory/estates.ts';
import { rehearseOn } from '../memory/harness.ts';

const relabelled = ({ writes }) => writes.flatMap(({ command }) => / label (\S+)/.exec(command)?.[1] ?? []);

it('lists a write once, although it was refused for a conflict and repeated', async () => {
  const result = await rehearseOn(await selfManaged().snapshot());

  expect(relabelled(result).filter((name) => name === 'configmaps/argocd-cm')).toHaveLength(1);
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

it('does not ask for the commit yet, since only the copy has been flipped', async () => {
  const { findings } = await rehearseOn(await selfManaged().snapshot());

  expect(findings.find(({ code }) => code === 'settings-owned-by-app').fix).toContain('not before');
});

it('has the time at which each step began on the copy, as version 0.1.0 had', async () => {
  const { steps } = await rehearseOn(await everyRoute().snapshot());

  expect(steps.filter(({ startedAt }) => Number.isNaN(Date.parse(startedAt)))).toEqual([]);
});
