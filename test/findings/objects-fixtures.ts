import { addApp, byHand, commit } from '../../src/cli/demo/builder.ts';
import { ID_FIELDS } from '../../src/rehearsal/redact.ts';
import { configMap, everyRoute, secret, setMethod } from '../memory/estates.ts';
import {
  ID,
  shop,
  audit,
  run,
  add,
  stranger,
  leftGit,
  isStamp,
  rewriting,
  failing,
  withSpoke,
  after,
} from './sites.ts';

export const OBJECTS = {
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
  'relabel-refused': () =>
    run(
      shop(),
      failing((call) => isStamp(call) && call.args[1].metadata.labels, 'refused'),
    ),
  'rollback-prunes': async () => (await after(shop(stranger), 'run'))('rollback'),
  stranger: () => audit(shop(stranger)),
  orphan: () => shop(leftGit).perform('verify'),
  'owner-unknown': () => {
    const theirs = configMap('shop/theirs', undefined, {
      annotations: { [ID]: 'theirs:/ConfigMap:shop/theirs' },
      managedFields: [{ manager: 'argocd-controller', fieldsV1: ID_FIELDS }],
    });
    return shop(add(theirs)).perform('verify');
  },
  unmigrated: () => shop((argo) => setMethod(argo, 'annotation')).perform('verify'),
  'wrong-id': async () =>
    (
      await after(
        shop(),
        'run',
        add(configMap('shop/settings', undefined, { annotations: { [ID]: 'gone:/ConfigMap:shop/settings' } })),
      )
    )('verify'),
  'stamps-left': () => run(shop(), { until: 'stamp' }),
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
  'wipe-not-defused.unrendered': () =>
    audit(
      shop((argo) => {
        byHand(argo, configMap('shop/settings', undefined, { labels: { backup: 'daily' } }));
        commit(argo, 'shop', () => undefined);
      }),
    ),
  'label-wipe': () => audit(everyRoute()),
  'cured.prunable-copy': () => audit(shop(stranger)),
};
