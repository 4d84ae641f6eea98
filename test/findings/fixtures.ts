import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { addApp, byHand, commit, LABEL_KEY, manifest } from '../../src/demo/builder.ts';
import { RetrackError } from '../../src/errors.ts';
import { World } from '../../src/rehearsal/world.ts';
import { configMap, estate, everyRoute, labelled, plainApp, secret, SELF_HEAL, setMethod } from '../memory/estates.ts';
import { inMemory, rehearseOn } from '../memory/harness.ts';

const ID = 'argocd.argoproj.io/tracking-id';
const SHARED = 'app.kubernetes.io/instance';
const METHOD = 'application.resourceTrackingMethod';
const LONG = 'a'.repeat(64);

const shop = (more = undefined, settings = undefined, version = undefined) =>
  estate((argo) => (plainApp(argo, 'shop'), more?.(argo)), settings, version);
const audit = (site, options = undefined) => site.perform('audit', options);
const run = (site, options = undefined) => site.perform('run', options);
const add = (object) => (argo) => byHand(argo, object);
const settingsWith = (metadata) => add(manifest('v1', 'ConfigMap', 'argocd/argocd-cm', {}, metadata));

const service = manifest('v1', 'Service', 'web/web');
const monitor = (key, value) =>
  manifest('monitoring.coreos.com/v1', 'ServiceMonitor', 'web/web', {
    spec: { selector: { matchLabels: { [key]: value } } },
  });
const monitored =
  (key, value = 'web') =>
  (argo) =>
    addApp(argo, 'web', { manifests: [service, monitor(key, value)] });
const renamedRelease = (argo) => {
  const chart = manifest(
    'v1',
    'Service',
    'web/web',
    { spec: { selector: { [LABEL_KEY]: 'release' } } },
    labelled('release'),
  );
  addApp(argo, 'web', { manifests: [chart, monitor(LABEL_KEY, 'release')] });
};
const longName = (argo) => plainApp(argo, LONG, { spec: SELF_HEAL });
const stranger = add(configMap('shop/theirs', undefined, labelled('shop')));
const leftGit = (argo) => (commit(argo, 'shop', () => [configMap('shop/new')]), setMethod(argo, 'annotation'));

const isStamp = ({ name, args }) => name === 'patch' && args[0].name === 'settings';
/** Lets `change(answer, call)` rewrite the answer to each call that `fits`. */
const rewriting = (fits, change) => ({
  intercept: async (call, proceed) => (fits(call) ? change(await proceed(), call) : proceed()),
});
const failing = (fits, fault) => ({
  intercept: (call, proceed) => (fits(call) ? Promise.reject(new RetrackError('No.', 'Ask.', fault)) : proceed()),
});
const listing =
  (kind) =>
  ({ name, args }) =>
    name === 'list' && args[0].kind === kind;

/** A hub with one app on a second cluster, for which the operator has no context. */
export function withSpoke(manifests, { connected = true, more = undefined } = {}) {
  const hub = shop();
  const edge = { name: 'edge', server: 'https://edge.example.com', connected: true, kinds: [], gaps: [], objects: [] };
  const state = hub.world.toState();
  const site = inMemory(new World({ ...state, clusters: [...state.clusters, edge] }));
  addApp(site.argo, 'spoke', { manifests, spec: { destination: { name: 'edge', namespace: 'spoke' } } });
  more?.(site);
  edge.connected = connected;
  return site;
}

function script(text) {
  const file = join(mkdtempSync(join(tmpdir(), 'grep-')), 'deploy.sh');
  writeFileSync(file, text);
  return { grep: [file] };
}

async function after(site, first, then, options = undefined) {
  await site.perform(first);
  await then?.(site.argo);
  return (intent) => site.perform(intent, options);
}

/** For each finding code, something that raises it. */
export const FIXTURES = {
  'selector-breaks': () => audit(shop(monitored(LABEL_KEY))),
  'selector-may-break': () =>
    audit(
      shop(
        add(
          manifest('example.com/v1', 'Gadget', 'shop/g', {
            spec: { selector: { matchLabels: labelled('shop').labels } },
          }),
        ),
      ),
    ),
  'legacy-label-key': () =>
    audit(shop(undefined, { 'application.instanceLabelKey': 'applications.argoproj.io/app-name' })),
  'leftover-id': () =>
    audit(shop(add(configMap('shop/old', undefined, { annotations: { [ID]: 'shop:/ConfigMap:shop/old' } })))),
  'stamp-refused': () => run(shop(), failing(isStamp, 'refused')),
  'stamp-mutated': () =>
    run(
      shop(),
      rewriting(isStamp, (object) => ({ ...object, data: { colour: 'red' } })),
    ),
  'wipe-not-defused': () => {
    const addLabel = ({ world }) => {
      const [live] = world.list('edge', '', 'Secret');
      world.put('edge', {
        ...live,
        metadata: { ...live.metadata, labels: { ...live.metadata.labels, backup: 'daily' } },
      });
    };
    return audit(withSpoke([secret('spoke/key')], { more: addLabel }));
  },
  'unreadable-objects': () => audit(shop(), failing(listing('ConfigMap'), 'forbidden')),
  'cluster-unreachable': () => audit(withSpoke([configMap('spoke/settings')], { connected: false })),
  'instance-name-clash': () =>
    audit(
      shop((argo) => {
        byHand(argo, configMap('other/argocd-cm', { 'application.instanceLabelKey': 'other.example.com/app' }));
        byHand(argo, manifest('argoproj.io/v1alpha1', 'Application', 'other/shop', { spec: {} }));
      }),
    ),
  'settings-owned-by-helm': () => audit(shop(settingsWith({ annotations: { 'meta.helm.sh/release-name': 'argo' } }))),
  'settings-owned-elsewhere': () =>
    audit(shop(settingsWith({ managedFields: [{ manager: 'kustomize-controller', operation: 'Apply' }] }))),
  'windows-owned-elsewhere': () => {
    const spec = { syncWindows: [{ kind: 'allow', schedule: '* * * * *', duration: '1h', applications: ['*'] }] };
    const managedFields = [{ manager: 'kustomize-controller', operation: 'Apply' }];
    return audit(shop(add(manifest('argoproj.io/v1alpha1', 'AppProject', 'argocd/team', { spec }, { managedFields }))));
  },
  'relabel-refused': () =>
    run(
      shop(),
      failing((call) => isStamp(call) && call.args[1].metadata.labels, 'refused'),
    ),
  'flip-refused': () =>
    run(
      shop(),
      failing(({ name, args }) => name === 'patch' && args[0].name === 'argocd-cm', 'refused'),
    ),
  'freeze-refused': () =>
    run(
      shop(),
      failing(({ name, args }) => name === 'patch' && args[0].kind.kind === 'AppProject', 'refused'),
    ),
  'app-unreviewed': () => {
    const site = shop((argo) => plainApp(argo, 'other'));
    const isFlip = ({ writes, args }) => writes && args[0].name === 'argocd-cm';
    return run(
      site,
      rewriting(isFlip, () => void (site.world.state.repositories['argocd/shop'].manifests = undefined)),
    );
  },
  'id-mismatch': () => {
    const otherFormat = (manifests) =>
      manifests.map((one) => ({ ...one, metadata: { ...one.metadata, annotations: { [ID]: 'v2|shop' } } }));
    return run(
      shop(),
      rewriting(({ name }) => name === 'manifests', otherFormat),
    );
  },
  'rollback-prunes': async () => (await after(shop(stranger), 'run'))('rollback'),
  'rollback-name-too-long': async () => (await after(shop(longName), 'run'))('rollback'),
  'script-selects-apps': () => audit(shop(), script(`argocd app list -l ${LABEL_KEY}=shop\n`)),

  'selector-unsettled': () => audit(shop(monitored(SHARED), { 'application.instanceLabelKey': SHARED })),
  'selector-starts-matching': () => audit(shop(renamedRelease)),
  'rollback-changes-selector': async () => (await after(shop(renamedRelease), 'run'))('rollback'),
  'label-changes-value': () => audit(shop(renamedRelease)),
  'key-mentioned': () =>
    audit(
      shop(add(configMap('shop/rules', { alert: 'kube_service_labels{label_argocd_argoproj_io_instance="shop"}' }))),
    ),
  'label-copied': () =>
    audit(
      shop((argo) => {
        addApp(argo, 'db', { manifests: [manifest('example.com/v1', 'Database', 'db/db')] });
        const ownerReferences = [{ apiVersion: 'example.com/v1', kind: 'Database', name: 'db' }];
        const spec = { template: { metadata: labelled('db') } };
        byHand(argo, manifest('apps/v1', 'StatefulSet', 'db/db', { spec }, { ownerReferences }));
      }),
    ),
  'annotations-copied': () =>
    audit(
      shop((argo) => {
        const annotations = { team: 'data' };
        addApp(argo, 'db', { manifests: [manifest('example.com/v1', 'Database', 'db/db', {}, { annotations })] });
        const ownerReferences = [{ apiVersion: 'example.com/v1', kind: 'Database', name: 'db' }];
        byHand(
          argo,
          manifest(
            'apps/v1',
            'StatefulSet',
            'db/db',
            { spec: { template: { metadata: { annotations }, spec: { containers: [] } } } },
            { ownerReferences },
          ),
        );
      }),
    ),
  stranger: () => audit(shop(stranger)),
  orphan: () => shop(leftGit).perform('verify'),
  unmigrated: () => shop((argo) => setMethod(argo, 'annotation')).perform('verify'),
  'wrong-id': async () =>
    (
      await after(
        shop(),
        'run',
        add(configMap('shop/settings', undefined, { annotations: { [ID]: 'gone:/ConfigMap:shop/settings' } })),
      )
    )('verify'),
  'still-label-tracking': () => shop().perform('verify'),
  'rollback-unfinished': async () => {
    const swallowed = {
      intercept: (call, proceed) => (call.run.step === 'unstamp' && isStamp(call) ? { metadata: {} } : proceed()),
    };
    return (await after(shop(), 'run', undefined, swallowed))('rollback');
  },
  'id-overwritten': () => {
    const site = shop();
    const overwrite = (answer) => {
      byHand(site.argo, configMap('shop/settings', undefined, { annotations: { [ID]: 'theirs' } }));
      return answer;
    };
    return run(
      site,
      rewriting((call) => isStamp(call) && call.writes, overwrite),
    );
  },
  'shared-object': () =>
    audit(shop((argo) => addApp(argo, 'rival', { manifests: [configMap('shop/settings')], synced: false }))),
  'render-failed': () => audit(shop((argo) => commit(argo, 'shop', () => undefined))),
  'manifests-unreadable': () =>
    run(
      shop(),
      failing(({ name }) => name === 'manifests', 'forbidden'),
    ),
  'hold-expected': () => audit(shop(longName)),
  'app-held': () => run(everyRoute()),
  'hold-ambiguous': () => {
    const namesake = manifest('argoproj.io/v1alpha1', 'Application', `team/${LONG}`, {
      spec: { destination: { name: 'in-cluster' } },
      status: { controllerNamespace: 'argocd' },
    });
    return run(shop((argo) => (longName(argo), byHand(argo, namesake)), undefined, 'v2.14.21'));
  },
  'freeze-left': () => run(shop(), { until: 'flip' }),
  'sync-failed': () =>
    run(
      shop(),
      failing(({ name }) => name === 'sync', 'forbidden'),
    ),
  'sync-changed-object': () => {
    const site = shop();
    const revert = () =>
      site.world.put('in-cluster', { ...site.get('ConfigMap/shop/settings'), data: { colour: 'red' } });
    return run(
      site,
      rewriting(
        ({ name }) => name === 'sync',
        () => (site.argo.settle(), revert()),
      ),
    );
  },
  'settings-owned-by-app': () =>
    audit(shop((argo) => addApp(argo, 'argo', { manifests: [configMap('argocd/argocd-cm', { [METHOD]: 'label' })] }))),
  'settings-owned-by-operator': () =>
    audit(
      shop(settingsWith({ ownerReferences: [{ apiVersion: 'argoproj.io/v1beta1', kind: 'ArgoCD', name: 'main' }] })),
    ),
  'settings-reverted': () => {
    const site = shop((argo) => plainApp(argo, 'other'));
    return run(
      site,
      rewriting(
        ({ name }) => name === 'sync',
        () => setMethod(site.argo, 'label'),
      ),
    );
  },
  'method-misspelled': () => audit(shop(undefined, { [METHOD]: 'Label' })),
  'upgrade-will-flip': () => audit(shop(undefined, { [METHOD]: '' }, 'v2.14.21')),
  'untested-version': () => audit(shop(undefined, undefined, 'v3.1.4')),
  'scan-gap': () => audit(shop(), failing(listing('Namespace'), 'transient')),
  'spoke-through-argocd': () => audit(withSpoke([configMap('spoke/settings')])),

  'selector-safe': () => audit(shop(monitored(LABEL_KEY, 'nobody'))),
  'apply-out-of-sync-only': () =>
    audit(
      shop((argo) => plainApp(argo, 'lazy', { spec: { syncPolicy: { syncOptions: ['ApplyOutOfSyncOnly=true'] } } })),
    ),
  'sync-passed-over': () => audit(everyRoute()),
  'label-wipe': () => audit(everyRoute()),
  'notifications-fire': () =>
    audit(
      shop((argo) =>
        plainApp(argo, 'loud', {
          annotations: { 'notifications.argoproj.io/subscribe.on-sync-succeeded.slack': 'ops' },
        }),
      ),
    ),
  'cures-prunable-copy': () => audit(shop(stranger)),
  'cures-long-name': () => audit(shop(longName)),
  'cures-overwritten-label': () => audit(shop(renamedRelease)),
  'rehearsal-limit': async () => rehearseOn(await shop().snapshot()),
};
