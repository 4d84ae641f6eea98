// npm run test:soak -- VERSION --seed N --minutes M [--sync none] [--handover yes|no] [--scope S] [--neighbour N]
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inspect, parseArgs } from 'node:util';
import { argoVersion, missing } from '../lab/available.ts';
import { dimensionsOf } from './dimensions.ts';
import { createDraw, cutDown } from './draw.ts';
import { foretold, judgeTrial, lossesIn, uncountedIn } from './judge.ts';
import { wasKilled } from './operator.ts';
import { hasClash, NEIGHBOURS, SCOPES } from './surroundings.ts';
import { runWithControl } from './trial.ts';

const text = (fallback = undefined) => ({ type: 'string', ...(fallback && { default: fallback }) });
const { values: given } = parseArgs({
  options: {
    seed: text(String(Date.now() % 1e6)),
    minutes: text('10'),
    apps: text('72'),
    installations: text('Infinity'),
    only: text(),
    without: text(),
    to: text(),
    sync: text(),
    handover: text(),
    scope: text(),
    neighbour: text(),
    'cut-down': text('0'),
    keep: text(),
  },
});

function fail(message) {
  console.error(message);
  process.exit(1);
}
const number = (name) => (Number(given[name]) >= 0 ? Number(given[name]) : fail(`--${name} needs a number.`));
const [seed, minutes, size, most] = ['seed', 'minutes', 'apps', 'installations'].map(number);
if (missing.argoCd.length > 0) fail(`The soak needs ${missing.argoCd.join(', ')}. Start it with npm run test:soak.`);

const asTyped = (values) => Object.fromEntries(values.map((value) => [value, value]));
const CHOICES = {
  to: asTyped(['annotation', 'annotation+label']),
  sync: asTyped(['all', 'canary', 'none']),
  handover: { yes: true, no: false },
  scope: asTyped(SCOPES),
  neighbour: asTyped(NEIGHBOURS),
};
/** What the command line sets in every run, whatever was drawn. */
const forced = {};
for (const [name, values] of Object.entries(CHOICES).filter(([one]) => given[one] !== undefined)) {
  if (!Object.hasOwn(values, given[name])) fail(`--${name} takes one of: ${Object.keys(values).join(', ')}.`);
  forced[name] = values[given[name]];
}

const without = given.without?.split(',').map((pair) => pair.split(/=(.*)/)) ?? [];
for (const [name, value] of without) {
  if (!dimensionsOf(argoVersion).app[name]?.includes(value))
    fail(`--without: no app has ${name}=${value}. See test/soak/dimensions.ts.`);
}

const draw = createDraw(argoVersion, seed, size);
const total = { installations: 0, broken: 0, apps: 0, deploys: 0, kills: 0, verdicts: [], states: [] };
const isDrawn = (subject) => /^(app|project)-\d+$/.test(subject);
let cutsLeft = number('cut-down');

function describe(plan, { sort, subject, fault, detail }) {
  const { apps, projects } = isDrawn(subject) ? cutDown(plan, subject) : { apps: [], projects: [] };
  const values = [...apps, ...projects]
    .map(
      (row) =>
        `\n      ${Object.entries(row)
          .map((pair) => pair.join('='))
          .join(' ')}`,
    )
    .join('');
  return `  ${sort}: ${subject ?? 'the installation'}: ${fault}${detail ? ` (${detail})` : ''}${values}`;
}

/** Runs the installation again with one app alone, and says whether that shows the fault too. */
async function reduce(plan, { subject, fault }) {
  const small = cutDown(plan, subject);
  const shows = judgeTrial(await runWithControl(small)).some((one) => one.fault === fault);
  console.log(`  With ${small.apps[0].name} alone, "${fault}" ${shows ? 'shows too' : 'did not show'}.`);
  if (shows) console.log(`  For test/e2e/soak.test.ts: ${JSON.stringify(small)}`);
}

async function soak(plan) {
  console.log(`Seed ${seed}, installation ${plan.number}: ${JSON.stringify({ ...plan.settings, ...plan.run })}`);
  const { scope, neighbour } = plan.surroundings;
  const around = neighbour === 'none' ? { scope, neighbour } : { ...plan.surroundings, clash: hasClash(plan) };
  console.log(`  Around it: ${JSON.stringify(around)}`);
  const record = await runWithControl(plan);
  if (given.keep) {
    mkdirSync(given.keep, { recursive: true });
    writeFileSync(join(given.keep, `${argoVersion}-${seed}-${plan.number}.json`), JSON.stringify(record));
  }
  const verdicts = judgeTrial(record);
  const uncounted = uncountedIn(record);
  const counted = plan.apps.filter(({ name }) => !uncounted.includes(name));
  for (const subject of uncounted)
    console.log(describe(plan, { sort: 'not counted', subject, fault: 'never at rest' }));
  draw.count({ ...plan, apps: counted });
  total.installations++;
  total.apps += counted.length;
  total.deploys += record.deploys.length;
  total.kills += record.told.filter(wasKilled).length;
  total.verdicts.push(...verdicts);
  total.states.push(...foretold(record));

  const exits = record.told.map(({ words, signal, exitCode }) => `${words[0]} ${signal ?? exitCode}`);
  console.log(`  ${exits.join(', ')}. Seconds: ${JSON.stringify(record.seconds)}`);
  for (const [at, { seconds }] of record.controls.entries()) {
    const [open, left] = [at, at + 1].map(
      (end) => lossesIn({ ...record, controls: record.controls.slice(0, end) }).length,
    );
    console.log(`  Control ${at + 1} shows ${open - left} of ${open} losses too. Seconds: ${JSON.stringify(seconds)}`);
  }
  for (const verdict of verdicts) console.log(describe(plan, verdict));
  const failures = verdicts.filter((one) => isDrawn(one.subject));
  const flags = ['without', ...Object.keys(forced)].flatMap((name) => (given[name] ? ` --${name} ${given[name]}` : []));
  if (verdicts.length > 0)
    console.log(`  Again: --seed ${seed} --apps ${size}${flags.join('')} --only ${plan.number}[:APP]`);
  for (const failure of new Map(failures.map((one) => [one.fault, one])).values()) {
    if (plan.apps.length > 1 && cutsLeft-- > 0) await reduce(plan, failure);
  }
}

async function attempt(plan) {
  try {
    const apps = plan.apps.filter((app) => !without.some(([name, value]) => app[name] === value));
    const { scope = plan.surroundings.scope, neighbour = plan.surroundings.neighbour, ...run } = forced;
    const surroundings = { ...plan.surroundings, scope, neighbour };
    await soak({ ...plan, apps, surroundings, run: { ...plan.run, ...run } });
  } catch (error) {
    total.broken++;
    console.log(`  The trial broke off, and counts as a failure: ${inspect(error)}`);
  }
}

if (given.only) {
  const [wanted, app] = given.only.split(':');
  if (!(Number(wanted) >= 1)) fail('--only needs the number of an installation, and perhaps an app, as in 3:app-17.');
  const plan = Array.from({ length: Number(wanted) }, draw.next).at(-1);
  if (app && !plan.apps.some(({ name }) => name === app)) fail(`Installation ${wanted} has no app ${app}.`);
  await attempt(app ? cutDown(plan, app) : plan);
} else {
  const deadline = Date.now() + minutes * 60_000;
  do await attempt(draw.next());
  while (Date.now() < deadline && total.installations + total.broken < most);
}

const count = (sort) => total.verdicts.filter((one) => one.sort === sort).length;
const agreeing = (states) => `${states.filter((one) => one.foretold === one.real).length} of ${states.length}`;
const { covered, possible } = draw.coverage();
console.log(`
Argo CD ${argoVersion}, seed ${seed}: ${total.apps} apps in ${total.installations} installations, with ${total.deploys} deploys and ${total.kills} kills during the migration.
Pairs of values: ${covered} of ${possible}.
The rehearsal foretold the state of ${agreeing(total.states)} untouched apps, and of ${agreeing(total.states.filter(({ app }) => app.password === 'none'))} that render the same each time.
Harm: ${count('harm')}. False "clean": ${count('false clean')}. False alarms: ${count('false alarm')}. Trials that broke off: ${total.broken}.`);
process.exitCode = total.broken > 0 || total.verdicts.length > 0 ? 1 : 0;
