import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { configMap, object } from '../scenarios/manifests.ts';
import { toYaml } from './git.ts';
import { PART_OF } from './installation.ts';
import { flags, freePort, listen, LOOPBACK } from './processes.ts';

const NAME = 'argocd-notifications';
const REVISION = 'app.status.operationState?.syncResult?.revision';

/**
 * Starts the real notifications controller, by default with everybody subscribed to a trigger that works as the catalogue's
 * `on-deployed` does: once for each revision that is synced and healthy. A `selector` narrows that to some apps. `sent` collects the messages.
 */
export async function startNotifications(lab, { everybody = true, selector = undefined } = {}) {
  const sent = [];
  const server = createServer(async (request, response) => {
    sent.push(await json(request));
    response.end();
  });
  const when = "app.status.operationState?.phase == 'Succeeded' && app.status.health.status == 'Healthy'";
  const body = '{"app": "{{.app.metadata.name}}", "revision": "{{.app.status.operationState.syncResult.revision}}"}';
  const data = {
    'service.webhook.chat': toYaml({ url: `http://${LOOPBACK}:${await listen(server)}` }),
    'template.deployed': toYaml({ webhook: { chat: { method: 'POST', body } } }),
    'trigger.on-deployed': toYaml([{ when, oncePer: REVISION, send: ['deployed'] }]),
    ...(everybody && { subscriptions: toYaml([{ recipients: ['chat'], triggers: ['on-deployed'], selector }]) }),
  };
  const metadata = { namespace: 'argocd', labels: PART_OF };
  await lab.api.ensure(configMap(`${NAME}-cm`, {}, metadata));
  await lab.api.patch(`ConfigMap/argocd/${NAME}-cm`, { data });
  await lab.api.create(object('v1', 'Secret', `${NAME}-secret`, {}, metadata));

  const { program, env, repoServer } = lab.argoCd().server;
  const options = { namespace: 'argocd', 'argocd-repo-server': repoServer, 'metrics-port': await freePort() };
  lab.processes.start(NAME, program, flags(options), { ...env, ARGOCD_BINARY_NAME: NAME });
  return { sent, stop: () => lab.processes.stop(NAME).then(() => server.close()) };
}
