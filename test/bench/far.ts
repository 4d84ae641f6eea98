import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import pMap from 'p-map';
import { PART_OF } from '../lab/installation.ts';
import { startLab } from '../lab/lab.ts';
import { listen, LOOPBACK, until } from '../lab/processes.ts';
import { AUTO, configMap, crd, deployment, namespace, object, service } from '../scenarios/manifests.ts';
import { median, range, ratio, row, timed } from './seed.ts';

const ROUND_TRIP_MS = 120;
const KINDS = 300;
const GROUPS = 60;
const FLEET = 50;

/**
 * Clusters that are 120 ms away, each with 300 custom kinds. All are addresses of one API server, each behind a relay of
 * its own, and so is Argo CD's API. `only` may name some of the trials: `audit`, `run` and `fleet`.
 */
export async function far(only = undefined) {
  const wanted = (name) => !only || only.includes(name);
  // The exclusion spares Argo CD a watch on every kind. The scan reads those kinds all the same.
  const exclusions = JSON.stringify([{ apiGroups: ['*.far.example'], kinds: ['*'], clusters: ['*'] }]);
  const lab = await startLab({ settings: { 'resource.exclusions': exclusions } });
  const relays = createRelays();
  try {
    await lab.processes.stop('controllers-lab');
    await seed(lab);
    const site = await farSite(lab, relays);
    await site.deploy('in-cluster');
    const one = wanted('audit') && (await timeAudit(site, 1));
    for (const number of range(3, 1)) await site.deploy(await site.addCluster(number));
    if (one) ratio('audit of four clusters / of one', (await timeAudit(site, 4)) / one, 1.5);
    if (wanted('run')) await measureRun(site);
    if (!wanted('fleet')) return;
    await lab.argoCd().stopComponent('argocd-application-controller');
    for (const number of range(FLEET - 4, 4)) await site.addCluster(number);
    await measureFleet(site);
  } finally {
    relays.close();
    await lab.stop();
  }
}

/** The custom kinds, and enough ConfigMaps that every cluster has full pages to read. */
async function seed({ api }) {
  const crds = range(KINDS).map((number) => crd(`g${number % GROUPS}.far.example`, `Thing${number}`));
  await pMap(crds, api.create, { concurrency: 4 });
  // The server sets a kind up at its first request.
  const warm = ({ spec }) =>
    until(spec.names.kind, () => api.send('GET', `/apis/${spec.group}/v1/${spec.names.plural}`));
  await pMap(crds, warm, { concurrency: 16 });
  await api.create(namespace('filler'));
  const fill = (number) => api.create(configMap(`c${number}`, { text: 'x'.repeat(4000) }, { namespace: 'filler' }));
  await pMap(range(500), fill, { concurrency: 4 });
}

/** TCP relays on loopback that hold every packet back for half a round trip in each direction. */
function createRelays() {
  const open = new Set<{ destroy(): void }>();
  const later = (action) => setTimeout(action, ROUND_TRIP_MS / 2);
  const pass = (from, to) => {
    open.add(from.setNoDelay());
    from.on('data', (data) => later(() => to.write(data))).on('error', () => {});
    from.on('close', () => (open.delete(from), later(() => to.end())));
  };
  return {
    async before(port) {
      const server = createServer((near) => {
        const distant = connect(Number(port), LOOPBACK);
        pass(near, distant);
        pass(distant, near);
      });
      open.add({ destroy: () => server.close() });
      return `${LOOPBACK}:${await listen(server)}`;
    },
    close: () => open.forEach((one) => one.destroy()),
  };
}

/** The lab as an operator sees it from far away. */
async function farSite(lab, relays) {
  const config = { ...JSON.parse(readFileSync(lab.env.KUBECONFIG, 'utf8')), clusters: [], contexts: [] };
  const env = {
    KUBECONFIG: join(lab.dir, 'far-kubeconfig'),
    ARGOCD_SERVER: await relays.before(lab.env.ARGOCD_SERVER.split(':')[1]),
  };
  async function addContext(name) {
    const server = `https://${await relays.before(new URL(lab.api.server).port)}`;
    config.clusters.push({ name, cluster: { server, 'insecure-skip-tls-verify': true } });
    config.contexts.push({ name, context: { cluster: name, user: 'admin', namespace: 'argocd' } });
    writeFileSync(env.KUBECONFIG, JSON.stringify(config), { mode: 0o600 });
    return server;
  }
  await addContext('lab');
  return {
    start: (args) => lab.start(args, { env }),
    async addCluster(number) {
      const name = `spoke-${number}`;
      const access = JSON.stringify({ bearerToken: lab.tokens.admin, tlsClientConfig: { insecure: true } });
      const stringData = { name, server: await addContext(name), config: access };
      const labels = { ...PART_OF, 'argocd.argoproj.io/secret-type': 'cluster' };
      await lab.api.create(object('v1', 'Secret', name, { stringData }, { namespace: 'argocd', labels }));
      return name;
    },
    /** An auto-sync app. No controller runs that would make a Deployment healthy, and none needs to be. */
    deploy: (cluster) =>
      lab.deploy(`app-${cluster}`, [deployment('web'), service('web'), configMap('settings')], {
        syncPolicy: AUTO,
        cluster: cluster === 'in-cluster' ? undefined : cluster,
      }),
  };
}

/** The result of a command that succeeded, and that read this many clusters itself and in full. */
async function checked(run, clusters) {
  const { exitCode, json, stdout, stderr } = await run.result;
  const summary = json?.steps.find(({ name }) => name === 'inventory')?.summary;
  const hasGaps = json?.findings.some(({ code }) => ['scan-gap', 'spoke-through-argocd'].includes(code));
  if (exitCode === 0 && !hasGaps && summary.includes(` on ${clusters} cluster`)) return json;
  throw new Error(`The command did not read ${clusters} clusters and succeed:\n${stderr}\n${stdout.slice(0, 6000)}`);
}

async function timeAudit(site, clusters) {
  const audit = async () => (await timed(async () => checked(await site.start(['audit']), clusters))).seconds;
  const seconds = median(await pMap(range(3), audit, { concurrency: 1 }));
  row(`audit of ${clusters}, median of three`, `${seconds.toFixed(1)} s`);
  return seconds;
}

async function measureRun(site) {
  const { seconds, value } = await timed(async () => checked(await site.start(['run', '--yes']), 4));
  row('a whole run on four clusters', `${seconds.toFixed(1)} s`);
  console.log(`  ${value.steps.map((step) => `${step.name} ${step.seconds}`).join(', ')}`);
}

async function measureFleet(site) {
  const run = await site.start(['audit']);
  const peak = { megabytes: 0, processes: 0 };
  const timer = setInterval(() => {
    for (const [what, value] of Object.entries(usageOfGroup(run.pid))) peak[what] = Math.max(peak[what], value);
  }, 200);
  const { seconds } = await timed(() => checked(run, FLEET)).finally(() => clearInterval(timer));
  row(`audit of ${FLEET}`, `${seconds.toFixed(1)} s, at most ${peak.processes} processes`);
  row(`audit of ${FLEET}, peak MB with children`, peak.megabytes.toFixed(0), 512, peak.megabytes);
}

/** Each process's own resident memory, and each program's file once, since its processes share that. Linux only. */
function usageOfGroup(group) {
  const files = new Map();
  let [kilobytes, processes] = [0, 0];
  for (const pid of readdirSync('/proc').filter((name) => /^\d+$/.test(name))) {
    try {
      if (readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ')[2] !== String(group)) continue;
      const status = readFileSync(`/proc/${pid}/status`, 'utf8');
      const field = (name) => new RegExp(`^${name}:\\s+(\\S+)`, 'm').exec(status)[1];
      kilobytes += Number(field('RssAnon'));
      files.set(field('Name'), Math.max(files.get(field('Name')) ?? 0, Number(field('RssFile'))));
      processes++;
    } catch {
      // It has ended meanwhile.
    }
  }
  return { megabytes: [...files.values()].reduce((sum, size) => sum + size, kilobytes) / 1024, processes };
}
