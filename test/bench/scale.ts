import pMap from 'p-map';
import { startLab } from '../lab/lab.ts';
import { application, configMap, deployment, namespace, object } from '../scenarios/manifests.ts';
import { asApplied, createAsArgo, measured, median, METADATA, range, ratio, row, timed } from './seed.ts';

const APPS = Number(process.env.BENCH_SCALE_APPS ?? 5000);
const OLD = process.env.RETRACK_OLD_BIN;
const NAMESPACES = 100;

function manifestsOf(app, home) {
  const own = { namespace: home, labels: { app } };
  const data = { 'app.properties': 'setting=value\n'.repeat(20) };
  const { spec } = deployment(app, 0);
  return [
    object('apps/v1', 'StatefulSet', app, { spec }, own),
    object('v1', 'Service', app, { spec: { clusterIP: 'None', selector: { app } } }, own),
    ...range(2).map((number) => object('v1', 'ServiceAccount', `${app}-${number}`, {}, own)),
    ...range(2).map((number) => object('v1', 'Secret', `${app}-${number}`, { data: { key: 'dmFsdWU=' } }, own)),
    ...range(14).map((number) => configMap(`${app}-${number}`, data, own)),
  ];
}

/** `audit` and `verify` against the bare listing, at a tenth of the size and then at the whole. No controller runs. */
export async function scale() {
  const lab = await startLab({ controller: false });
  try {
    await lab.processes.stop('controllers-lab');
    for (const number of range(NAMESPACES)) await lab.api.create(namespace(`team${number}`));
    await seed(lab, range(APPS / 10));
    const tenth = await measure(lab, APPS / 10);
    await seed(lab, range(APPS * 0.9, APPS / 10));
    const whole = await measure(lab, APPS);
    for (const command of ['audit', 'verify']) {
      ratio(`${command} / bare listing`, whole[command].seconds / whole[command].bare, 1.35);
      row(`${command}, peak memory in MB`, whole[command].megabytes.toFixed(0), 400, whole[command].megabytes);
      ratio(`${command}, time at the whole / at a tenth`, whole[command].seconds / tenth[command].seconds, 10);
      ratio(`${command}, memory at the whole / at a tenth`, whole[command].megabytes / tenth[command].megabytes, 10);
    }
    if (OLD) await besideOld(lab);
    if (process.env.BENCH_HOLD) await holdOpen(lab);
  } finally {
    await lab.stop();
  }
}

/** For profiling: keeps the filled cluster up until Enter, and says how to reach it. */
async function holdOpen(lab) {
  console.log(`Holding the lab open. Its environment: ${JSON.stringify(lab.env)}`);
  await new Promise((resolve) => process.stdin.once('data', resolve));
  process.stdin.pause();
}

function seed(lab, numbers) {
  const create = async (number) => {
    const [app, home] = [`app-${number}`, `team${number % NAMESPACES}`];
    const manifests = manifestsOf(app, home);
    for (const manifest of manifests) await createAsArgo(lab.api, asApplied(manifest, app));
    const resources = manifests.map(({ apiVersion, kind, metadata }) => ({
      ...(apiVersion === 'apps/v1' && { group: 'apps' }),
      ...{ version: 'v1', kind, namespace: home, name: metadata.name, status: 'Synced' },
    }));
    const status = { controllerNamespace: 'argocd', sync: { status: 'Synced', revision: 'f'.repeat(40) }, resources };
    await lab.api.create({ ...application(app, 'file:///unused', { into: home }), status });
  };
  return pMap(numbers, create, { concurrency: 16 });
}

async function costOf(lab, command, apps, executable = undefined) {
  const { result: value, ...cost } = await measured(lab, [command], executable);
  if (value.json?.objects.length !== apps * 20)
    throw new Error(`${command} did not see every object:\n${value.stderr}`);
  return cost;
}

async function measure(lab, apps) {
  const results = {};
  for (const command of ['audit', 'verify']) {
    // Only under annotation tracking does `verify` look for damage, and so read bodies.
    await lab.setMethod(command === 'audit' ? 'label' : 'annotation');
    const turns = [];
    while (turns.length < 5) {
      const { seconds: bare } = await timed(() => listEverything(lab.api));
      turns.push({ bare, ...(await costOf(lab, command, apps)) });
    }
    const [seconds, bare, megabytes] = ['seconds', 'bare', 'megabytes'].map((name) =>
      median(turns.map((turn) => turn[name])),
    );
    results[command] = { seconds, bare, megabytes };
    row(
      `${command}, ${apps} apps`,
      `${seconds.toFixed(1)} s, ${megabytes.toFixed(0)} MB; bare listing ${bare.toFixed(1)} s`,
    );
  }
  return results;
}

/** The audit of this build and of an earlier release, in three turns. */
async function besideOld(lab) {
  await lab.setMethod('label');
  const turns = [];
  while (turns.length < 3) turns.push([await costOf(lab, 'audit', APPS), await costOf(lab, 'audit', APPS, OLD)]);
  for (const unit of ['seconds', 'megabytes']) {
    const [ours, old] = [0, 1].map((side) => median(turns.map((turn) => turn[side][unit])));
    ratio(`audit / earlier release, in ${unit} (${ours.toFixed(1)} and ${old.toFixed(1)})`, ours / old, 1.1);
  }
}

/** Pages through every kind straight from the API server, and parses each page only to throw it away. */
async function listEverything(api) {
  for (const kind of api.kinds()) {
    const whole = !['Secret', 'CustomResourceDefinition'].includes(kind);
    let token = '';
    do {
      const path = `${await api.pathOf(kind)}?limit=500&continue=${encodeURIComponent(token)}`;
      token = (await api.send('GET', path, undefined, whole ? {} : { accept: METADATA })).metadata.continue;
    } while (token);
  }
}
