import { createCipheriv, publicEncrypt, randomBytes } from 'node:crypto';
import { copyFileSync, mkdtempSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { flags, freePort, LOOPBACK, until } from './processes.ts';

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

/** Starts the real Sealed Secrets. `seal` encrypts a value for one Secret, and `restart` has all unsealed again. */
export async function startSealedSecrets(lab) {
  await installCrds(lab, process.env.SEALED_SECRETS_CRDS, /\.yaml$/);
  const options = { 'listen-addr': `${LOOPBACK}:0`, 'listen-metrics-addr': `${LOOPBACK}:0`, 'key-size': 2048 };
  const env = { ...lab.env, POD_NAMESPACE: 'kube-system' };
  const start = () => lab.processes.start('sealed-secrets', process.env.SEALED_SECRETS_BIN, flags(options), env);
  start();
  const certificate = await until(
    'the key',
    async () => (await lab.api.list('Secret', 'kube-system'))[0]?.data['tls.crt'],
  );

  function seal(path, value) {
    const key = randomBytes(32);
    const wrapped = publicEncrypt({ key: atob(certificate), oaepHash: 'sha256', oaepLabel: Buffer.from(path) }, key);
    const cipher = createCipheriv('aes-256-gcm', key, Buffer.alloc(12));
    const length = Buffer.from([wrapped.length >> 8, wrapped.length & 255]);
    return Buffer.concat([length, wrapped, cipher.update(value), cipher.final(), cipher.getAuthTag()]).toString(
      'base64',
    );
  }
  return { seal, restart: () => lab.processes.stop('sealed-secrets').then(start) };
}

/** The same for KEDA's operator, which insists on a certificate for its one listener. */
export async function startKeda(lab) {
  await installCrds(lab, process.env.KEDA_CRDS, /\.yaml$/);
  const folder = mkdtempSync(join(lab.dir, 'keda-'));
  for (const [name, source] of Object.entries({ 'ca.crt': 'crt', 'tls.crt': 'crt', 'tls.key': 'key' })) {
    copyFileSync(join(lab.dir, 'certificates-lab', `apiserver.${source}`), join(folder, name));
  }
  const options = {
    'enable-prometheus-metrics': false,
    'health-probe-bind-address': 0,
    'metrics-service-bind-address': `${LOOPBACK}:0`,
    'cert-dir': folder,
  };
  const env = { ...lab.env, WATCH_NAMESPACE: '', POD_NAMESPACE: 'default', KEDA_CLUSTER_OBJECT_NAMESPACE: 'default' };
  lab.processes.start('keda', process.env.KEDA_BIN, flags(options), env);
}
