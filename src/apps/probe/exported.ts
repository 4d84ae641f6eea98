import { keyOf, nameOf } from '../../common/kube-object.ts';
import type { Finding } from '../../common/result.ts';
import { finding } from '../../findings/catalogue.ts';
import type { Migration } from '../../installation/inventory/inventory.ts';
import { itemsByApp, trackedItems } from '../../installation/inventory/items.ts';
import { objectFinding } from '../../installation/inventory/objects.ts';
import { GONE } from '../../installation/manifests.ts';
import { readOrRefillManifests } from '../../marks/manifest-cache.ts';
import { showsGit, type App } from '../../tracking/app.ts';
import { isExported, isServerSide } from '../../tracking/apply.ts';

/**
 * Finds the last-applied annotation in the Git of those of these apps that would sync themselves over it. Only the
 * manifests show it: an apply leaves it out of the text that it writes, so the live object is like any other.
 */
export async function exportFindings(migration: Migration, apps: App[]): Promise<Finding[]> {
  const { installation, record, inventory } = migration;
  const items = itemsByApp(
    trackedItems(inventory).filter(
      ({ app, inGit, hasLastApplied, lastAppliedLocked, syncOptions }) =>
        app && inGit && (hasLastApplied || lastAppliedLocked) && !isServerSide(app, syncOptions),
    ),
  );
  const exposed = apps.filter(
    (app) =>
      app.automated &&
      (app.automated.selfHeal || !app.lastOperation?.atThisRevision) &&
      showsGit(app) &&
      items.has(app.name) &&
      !record.accepts({ code: 'exported-manifest', app: app.name }),
  );
  const found = new Map<App, Finding[]>();
  const read = async (app: App): Promise<void> => {
    const rendered = await readOrRefillManifests(migration, app);
    if (rendered.is === 'known') {
      const exported = (items.get(app.name) ?? []).flatMap((item) => {
        const manifest = rendered.value.get(keyOf(item.ref));
        const message = `${nameOf(item.ref)} has the last-applied annotation in Git, and ${app.name} has auto-sync.`;
        return manifest && isExported(app, manifest) ? objectFinding(item, 'exported-manifest', message) : [];
      });
      found.set(app, exported);
    } else if (rendered !== GONE) {
      const message = `The manifests of ${app.name} cannot be read: ${rendered.because.replace(/\.$/, '')}.`;
      found.set(app, [finding('export-unchecked', message, { app: app.name })]);
    }
  };
  await installation.session.forEach(exposed, read, 'apps read');
  return exposed.flatMap((app) => found.get(app) ?? []);
}
