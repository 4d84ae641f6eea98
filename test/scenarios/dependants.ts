import { PART_OF } from '../lab/installation.ts';
import { toYaml } from '../lab/git.ts';
import { application, configMap, namespace, object } from './manifests.ts';

// What finds child Applications by the tracking label.

export const subscriptionTo = (selector) =>
  configMap(
    'argocd-notifications-cm',
    { subscriptions: toYaml([{ recipients: ['chat'], triggers: ['on-deployed'], selector }]) },
    { namespace: 'argocd', labels: PART_OF },
  );

/** A CronJob that syncs the apps which the selector chooses. */
export function nightlySync(selector, metadata = {}) {
  const command = ['argocd', 'app', 'sync', '-l', selector];
  const pod = { restartPolicy: 'Never', containers: [{ name: 'cli', image: 'example.invalid/cli:1', command }] };
  const spec = { schedule: '0 3 * * *', jobTemplate: { spec: { template: { spec: pod } } } };
  return object('batch/v1', 'CronJob', 'nightly', { spec }, metadata);
}

/** The manifest of an Application for a parent to deploy, and the repository of that child. */
export async function childApplication(lab, name, metadata = {}) {
  const repository = await lab.repository([configMap('settings', undefined, { labels: { tier: 'web' } })]);
  await lab.api.ensure(namespace(name));
  return { repository, manifest: application(name, repository.url, { metadata }) };
}
