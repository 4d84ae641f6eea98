import { isIdle } from '../lab/apps.ts';
import { chart } from './charts.ts';
import {
  ALWAYS,
  AUTO,
  AUTO_SYNC_OFF,
  configMap,
  deployment,
  project,
  service,
  syncOptions,
  wave,
} from './manifests.ts';

export const LONG_NAME = 'long-name-that-goes-on-and-on-until-it-no-longer-fits-in-a-label-value';

/** An app from which one object, with this metadata, has left Git but not the cluster. */
const leftGit = (name, situation, metadata) => ({
  name,
  situation,
  async arm(lab) {
    const app = await lab.deploy(name, [configMap('settings'), configMap('old', undefined, metadata)]);
    await app.commit([configMap('settings')]);
  },
  harm: [`untracked: ConfigMap/${name}/old`],
  apps: { [`argocd/${name}`]: 'stamped' },
  objects: { [`ConfigMap/${name}/old`]: 'migrated' },
  labels: { [`ConfigMap/${name}/old`]: name },
});

export const gitHazards = [
  {
    name: 'hooked',
    situation: "a PreSync hook, as Helm's pre-install",
    arm: (lab) =>
      lab.deploy(
        'hooked',
        chart([
          configMap('settings'),
          configMap('hook', undefined, { annotations: { 'helm.sh/hook': 'pre-install' } }),
        ]),
      ),
    harm: ['recreated: ConfigMap/hooked/hook'],
    apps: { 'argocd/hooked': 'synced' },
    objects: { 'ConfigMap/hooked/hook': 'migrated' },
    labels: { 'ConfigMap/hooked/hook': 'hooked' },
  },
  {
    name: 'behind',
    situation: 'a manual app with a commit not yet synced',
    async arm(lab) {
      const app = await lab.deploy('behind', [configMap('settings'), configMap('steady')]);
      await app.commit([configMap('settings', { colour: 'red' }), configMap('steady'), configMap('new')]);
    },
    harm: ['created: ConfigMap/behind/new', 'changed: ConfigMap/behind/settings'],
    apps: { 'argocd/behind': 'stamped' },
  },
  {
    name: 'unsynced',
    situation: 'an app that was never synced',
    arm: (lab) => lab.deploy('unsynced', [configMap('settings')], { sync: false }),
    harm: ['created: ConfigMap/unsynced/settings'],
    apps: { 'argocd/unsynced': 'stamped' },
  },
  leftGit('unpruned', 'an object gone from Git and not yet pruned', {}),
  leftGit('prune-false', 'an object gone from Git, with Prune=false', syncOptions('Prune=false')),
  leftGit('prune-confirm', 'an object gone from Git, with Prune=confirm', syncOptions('Prune=confirm')),
  {
    name: 'broken',
    situation: 'an app whose manifests fail to render',
    async arm(lab) {
      const app = await lab.deploy('broken', [service('web')]);
      await app.commit({ 'app/manifests.yaml': 'apiVersion: v1\nkind: Service\nmetadata: [unclosed\n' });
    },
    harm: ['untracked: Service/broken/web'],
    apps: { 'argocd/broken': 'stamped' },
    objects: { 'Service/broken/web': 'migrated' },
    findings: ['render-failed'],
    labels: { 'Service/broken/web': 'broken' },
  },
  {
    name: 'waves',
    situation: 'an unhealthy object in an early wave',
    async arm(lab) {
      const app = await lab.deploy('waves', [deployment('web', 1, wave(0)), configMap('late', undefined, wave(1))], {
        sync: false,
      });
      await app.sync({ resources: [{ group: 'apps', kind: 'Deployment', name: 'web' }] });
      await app.sync({ resources: [{ kind: 'ConfigMap', name: 'late' }] });
    },
    harm: ['untracked: ConfigMap/waves/late'],
    apps: { 'argocd/waves': 'synced' },
  },
  {
    name: 'closed',
    situation: "a project's own deny window",
    async arm(lab) {
      await lab.api.create(project('closed'));
      await lab.deploy('closed', [configMap('settings')], { project: 'closed' });
      const syncWindows = [{ kind: 'deny', ...ALWAYS, applications: ['*'] }];
      await lab.api.patch('AppProject/argocd/closed', { spec: { syncWindows } });
    },
    harm: ['untracked: ConfigMap/closed/settings'],
    apps: { 'argocd/closed': 'stamped' },
  },
  {
    name: 'long-name',
    situation: 'an auto-sync app with a name over 63 bytes, which never deployed',
    async arm(lab) {
      const options = { into: 'long-name', syncPolicy: { ...AUTO, retry: { limit: 0 } }, sync: false };
      const app = await lab.deploy(LONG_NAME, [configMap('settings')], options);
      await app.waitFor('stuck', (live) => live.status.conditions?.length > 0 && isIdle(live));
    },
    harm: ['created: ConfigMap/long-name/settings'],
    blocker: 'flip-starts-sync',
    fix: (lab) => lab.app(LONG_NAME).patch(AUTO_SYNC_OFF),
    apps: { [`argocd/${LONG_NAME}`]: 'stamped' },
  },
];
