import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { idOf } from '../lab/api.ts';
import { toYaml } from '../lab/git.ts';
import { argoVersion } from '../lab/available.ts';
import { gitRepository, namespace } from '../scenarios/manifests.ts';
import { applicationOf, homeOf, setOf } from './application.ts';
import { filesOf, LAST_APPLIED, objectsOf, versionOf } from './content.ts';
import { healsEveryWrite, healsNullLabels, syncsItself, takesPatchedRequests } from './dimensions.ts';
import { isParked } from './observer.ts';
import { createRequests } from './requests.ts';

const COMPARE_OPTIONS = 'argocd.argoproj.io/compare-options';
export const FOREIGN = 'example.com/backup';

/** The people who own one app: its repository, and all that they do with it. */
export async function createTeam({ lab, observer, plan, deploys, parents }, app) {
  const id = `Application/${homeOf(app)}/${app.name}`;
  const settings = `ConfigMap/${app.name}/settings`;
  const git = {
    version: 1,
    spare: app.git === 'removed' ? ['extra', 'leftover'] : ['extra'],
    namespaced: plan.surroundings.scope === 'namespaces',
  };
  const repository = await lab.repository({ README: app.name });
  const manifest = applicationOf(app, repository.url);
  const request = createRequests(lab, homeOf(app), app.name);
  /** For each commit, the version of the ConfigMap `settings` in it. */
  const commits = {};
  let [revision, written] = [undefined, {}];

  // The pipeline and whoever mends a blocker share one working tree.
  let committing = Promise.resolve();
  function commit(changes = {}, given = undefined) {
    Object.assign(git, changes);
    const [files, version] = [given ?? filesOf(app, git), git.edit ?? git.version];
    return (committing = committing.then(async () => {
      const gone = Object.fromEntries(Object.keys(written).map((name) => [name, null]));
      observer.log.push({ app: app.name, asked: 'commit' });
      revision = await repository.commit({ ...gone, ...files });
      written = files;
      commits[revision] = version;
    }));
  }

  /** Commits a new version of every object. Whoever does that also drops an exported annotation. */
  const release = (changes = {}) =>
    commit({ version: (git.edit ?? git.version) + 1, edit: undefined, exported: undefined, ...changes });
  const rested = (test = undefined) => observer.rested(id, test);
  const webhook = () => observer.refresh(id).then(() => rested());
  const idsInGit = () =>
    objectsOf(app, git).map(({ kind, metadata }) =>
      idOf({ kind, metadata: { namespace: kind === 'ClusterRole' ? '' : app.name, ...metadata } }),
    );

  /** The objects of the newest commit that are not live at its version. */
  async function missing() {
    // Argo CD deletes a hook and makes it again, and can lose track of it on the way.
    const ids = idsInGit().filter((one) => !one.endsWith('hook'));
    const objects = await Promise.all(ids.map((one) => lab.get(one)));
    return ids.filter((_, at) => !objects[at] || versionOf(objects[at]) !== git.version);
  }

  const hasEndlessNull = healsNullLabels(app, argoVersion);
  const needsCommit = app.password === 'generated' || app.annotation === 'exported' || hasEndlessNull;
  const isDeployed = () => observer.live.has(settings) && versionOf(observer.live.get(settings)) === git.version;
  // An object that has left Git keeps the label, so one that no prune removes stays in Git until Argo CD has shown it.
  const isKeptUnseen = app.annotation === 'Prune=false' && (app.git === 'broken' || app.last === 'local');
  const prunesApart = app.owner === 'rolling-sync' || app.policy === 'automated' || isKeptUnseen;

  /** Asks until Argo CD takes the request, and waits for its end. */
  async function sync(route, more = {}) {
    await rested();
    const isTaken = () => observer.restless.has(app.name) || request[route]({ revision, ...more });
    await observer.outwait(async () => ((await isTaken()) ? [] : [app.name]));
    return rested();
  }

  async function create() {
    observer.log.push({ app: app.name, asked: 'commit' });
    // Argo CD 3.4 sees no change in any commit of a repository whose type it has not been told.
    if (app.annotation === 'generate-paths') await lab.api.create(gitRepository(app.name, repository.url));
    if (!manifest.spec.syncPolicy?.syncOptions?.includes('CreateNamespace=true')) {
      await lab.api.create(namespace(app.name));
    }
    if (['application-set', 'rolling-sync'].includes(app.owner)) await lab.api.create(setOf(app, manifest));
    else if (!app.owner.endsWith('parent')) await lab.api.create(manifest);
  }

  /**
   * The Fix of a blocker: Git gets the live password in place of the generated one, and loses an exported annotation and
   * a `labels: null` that would be healed without end.
   */
  async function mend() {
    if (observer.live.has(id)) await rested();
    if (healsEveryWrite(app, argoVersion)) await dropServerSideDiff();
    if (!needsCommit) return;
    const pinned = observer.live.get(`Secret/${app.name}/password`)?.data.password ?? btoa('pinned');
    Object.assign(git, { pinned, exported: undefined, unlabelled: hasEndlessNull });
    // A repository that is empty gets the Fix with its next commit.
    await committing;
    if (Object.keys(written).length === 0) return;
    deploys.push({ app: app.name, version: git.edit ?? git.version, who: `${app.name}-fix`, outcome: 'committed' });
    await commit();
    if (observer.live.has(id)) await webhook();
  }

  /** Edits the Application where its owner keeps it. */
  async function dropServerSideDiff() {
    const annotations = { [COMPARE_OPTIONS]: 'ServerSideDiff=false' };
    manifest.metadata.annotations = annotations;
    if (app.owner.endsWith('parent')) await parents[app.owner]();
    else if (['application-set', 'rolling-sync'].includes(app.owner)) {
      await lab.api.patch(`ApplicationSet/argocd/${app.name}`, { spec: { template: { metadata: { annotations } } } });
    } else await lab.api.patch(id, { metadata: { annotations } });
    await rested(({ metadata }) => metadata.annotations?.[COMPARE_OPTIONS] === annotations[COMPARE_OPTIONS]);
  }

  async function hotfix() {
    const folder = mkdtempSync(join(lab.dir, 'local-'));
    const objects = objectsOf(app, git);
    objects[0].data.tuned = 'locally';
    writeFileSync(join(folder, 'all.yaml'), objects.map(toYaml).join('---\n'));
    await sync('cli', { more: ['--local', folder, '--local-repo-root', folder] });
  }

  const LAST = {
    first: () => {},
    api: () => sync('api'),
    kubectl: () => sync('kubectl'),
    local: hotfix,
    partial: () => sync('api', { resources: [{ kind: 'ConfigMap', name: 'settings', namespace: app.name }] }),
    'dry-run': () => sync('api', { dryRun: true }),
    async failed() {
      const { sources } = manifest.spec;
      const pinned = sources ? { revisions: sources.map(() => 'no-such-branch') } : { revision: 'no-such-branch' };
      await lab.api.patch(id, { operation: { sync: pinned }, status: { operationState: null } });
      await rested();
    },
    async rollback() {
      await release();
      await sync('api');
      await sync('rollBack');
    },
  };

  const tune = () => lab.api.patch(settings, { data: { tuned: 'by hand' } });
  const GIT = {
    deployed: () => {},
    ahead: () => commit({ edit: git.version + 1, exported: undefined }),
    removed: () => commit({ spare: ['extra'] }),
    broken: () => commit({}, {}),
    drifted: tune,
    'ignored-drift': tune,
  };

  await commit();
  return {
    ...{ app, id, manifest, git, commits, release, webhook, rested, missing, create, mend, refusal: request.refusal },
    hasEndlessNull,
    hasFix: needsCommit || healsEveryWrite(app, argoVersion),

    ask(route, who) {
      observer.log.push({ app: app.name, asked: 'sync' });
      return request[route]({ revision, who });
    },

    /** Deploys the app, and gives it its last operation. */
    async deployFirst() {
      await rested(({ status }) => status?.sync && (!syncsItself(app) || status.operationState));
      if (app.last === 'never') return;
      if (!syncsItself(app)) await sync('api');
      if ((await missing()).length > 0) return observer.restless.add(app.name);
      if (app.annotation === 'exported') {
        await commit({ exported: (await lab.get(settings)).metadata.annotations[LAST_APPLIED] });
        await webhook();
      }
      await LAST[app.last]();
    },

    /** What has happened since: a backup tool has labelled an object, a webhook has come, and Git has moved on. */
    async age() {
      if (app.last !== 'never') {
        // Only the user's own rule in argocd-cm keeps this drift from being healed.
        const data = plan.run.rule === 'none' ? undefined : { scaled: 'by hand' };
        await lab.api.patch(settings, { metadata: { labels: { [FOREIGN]: 'daily' } }, data });
        if (app.content === 'application-set') {
          const annotations = { 'argocd.argoproj.io/application-set-refresh': 'true' };
          await lab.api.patch(`ApplicationSet/argocd/${app.name}-sets`, { metadata: { annotations } });
        }
      }
      const lastStart = observer.live.get(id).status?.operationState?.startedAt;
      await GIT[app.git]();
      if (app.git !== 'deployed') await webhook();
      // The ApplicationSet controller may take long to roll a commit out, and the app seems to be at rest meanwhile.
      if (app.owner === 'rolling-sync' && app.git === 'ahead') {
        await rested((live) => isParked(live) || live.status.operationState?.startedAt !== lastStart);
      }
      if (app.annotation === 'skip-reconcile') {
        await lab.api.patch(id, { metadata: { annotations: { 'argocd.argoproj.io/skip-reconcile': 'true' } } });
      }
    },

    unpause: () => lab.api.patch(id, { metadata: { annotations: { 'argocd.argoproj.io/skip-reconcile': null } } }),

    /** An ordinary deploy, by whatever deploys this app. Where that can prune, the commit takes the spare objects away. */
    async deploy(throws) {
      await rested((live) => !isParked(live));
      await release(prunesApart ? {} : { spare: [] });
      if (syncsItself(app)) await webhook().then(() => rested(isDeployed));
      else await sync(takesPatchedRequests(app) ? throws.pick(['api', 'kubectl']) : 'api', { prune: true });
    },

    async prune() {
      if (!prunesApart) return;
      await commit({ spare: [] });
      await webhook();
      await sync('api', { prune: true });
    },
  };
}
