import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { flags, freePort, LOOPBACK } from './processes.ts';

async function installCrds(lab, folder, wanted: RegExp) {
  for (const file of readdirSync(folder).filter((name) => wanted.test(name))) {
    const crd = load(readFileSync(join(folder, file), 'utf8')) as { spec: { names: { kind: string } } };
    await lab.api.create(crd);
    await lab.api.list(crd.spec.names.kind);
  }
}

/** Starts the real External Secrets against a lab's API server, with no listener. It ends with the lab. */
export async function startExternalSecrets(lab) {
  const wanted = /_(externalsecrets|(cluster)?secretstores|pushsecrets|generatorstates|passwords)\.yaml$/;
  await installCrds(lab, process.env.EXTERNAL_SECRETS_CRDS, wanted);
  const options = {
    'metrics-addr': 0,
    'live-addr': 0,
    'enable-cluster-external-secret-reconciler': false,
    'enable-cluster-push-secret-reconciler': false,
  };
  lab.processes.start('external-secrets', process.env.EXTERNAL_SECRETS_BIN, flags(options), lab.env);
}

/** The same for Prometheus Operator, whose one listener is on loopback. */
export async function startPrometheusOperator(lab) {
  await installCrds(lab, process.env.PROMETHEUS_OPERATOR_CRDS, /^(?!.*(agents|rulers|scrapeconfigs)).*\.yaml$/);
  const options = { 'web.listen-address': `${LOOPBACK}:${await freePort()}` };
  lab.processes.start('prometheus-operator', process.env.PROMETHEUS_OPERATOR_BIN, flags(options), lab.env);
}
