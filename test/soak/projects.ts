import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { toYaml } from '../lab/git.ts';
import { ALWAYS, application, AUTO, NEVER, project } from '../scenarios/manifests.ts';
import { createRequests } from './requests.ts';
import { projectLimits } from './scope.ts';

const everyApp = { ...ALWAYS, applications: ['*'] };
export const WINDOWS = {
  none: undefined,
  dormant: [NEVER],
  allow: [{ kind: 'allow', ...everyApp }],
  'manual-only': [{ kind: 'deny', ...everyApp, manualSync: true }],
  closed: [{ kind: 'deny', ...everyApp }],
};

/** An app of the platform team's, which deploys Applications or an AppProject. The result deploys new manifests. */
export function createPlatformApp({ lab, observer }, name, syncPolicy) {
  const id = `Application/argocd/${name}`;
  let repository;
  return async (manifests) => {
    observer.log.push({ app: name, asked: syncPolicy?.automated ? 'commit' : 'sync' });
    if (repository) await repository.commit(manifests);
    else {
      repository = await lab.repository(manifests);
      await lab.api.create(application(name, repository.url, { into: 'argocd', syncPolicy }));
    }
    await observer.rested(id, ({ status }) => status?.sync);
    if (syncPolicy?.automated) await observer.refresh(id);
    else await createRequests(lab, 'argocd', name).api();
    await observer.rested(id);
  };
}

/** The function that deploys a drawn project, with the given fields of its spec, in the way of its writer. */
export function createProjectWriter(world, { name, writer }) {
  const { lab } = world;
  function fileWith(manifest) {
    const file = join(mkdtempSync(join(lab.dir, 'project-')), 'project.yaml');
    writeFileSync(file, toYaml(manifest));
    return file;
  }
  const byApp = (syncPolicy) => {
    const deploy = createPlatformApp(world, `${name}-manager`, syncPolicy);
    return (manifest) => deploy([manifest]);
  };

  let declared = [];
  /** As with `kubectl edit`, the windows that others have written stay. */
  async function edit(manifest) {
    const id = `AppProject/argocd/${name}`;
    const live = (await lab.get(id)) ?? (await lab.api.create(manifest));
    const others = (live.spec.syncWindows ?? []).filter((one) => !declared.some((own) => isSameWindow(own, one)));
    const windows = [...(manifest.spec.syncWindows ?? []), ...others];
    const spec = { ...manifest.spec, syncWindows: windows.length > 0 ? windows : null };
    try {
      await lab.api.patch(id, { metadata: { resourceVersion: live.metadata.resourceVersion }, spec });
    } catch (error) {
      if (error.status === 409) return edit(manifest);
      throw error;
    }
    declared = manifest.spec.syncWindows ?? [];
  }

  const write = {
    edit,
    apply: (manifest) => lab.kubectl(['apply', '-f', fileWith(manifest)]),
    // A conflict is a refusal, which the judge sees in the windows that stay.
    'server-side': (manifest) => lab.kubectl(['apply', '--server-side', '-f', fileWith(manifest)], { reject: false }),
    api: (manifest) => lab.argocd(['proj', 'create', '--upsert', '-f', fileWith(manifest)]),
    'manual-app': byApp(undefined),
    'server-side-app': byApp({ syncOptions: ['ServerSideApply=true'] }),
    'auto-app': byApp(AUTO),
  }[writer];
  return (spec = {}) => write(project(name, { ...projectLimits(world.plan.surroundings), ...spec }));
}

const isSameWindow = (one, other) => one.kind === other.kind && String(one.applications) === String(other.applications);
