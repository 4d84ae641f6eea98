import { inspect, parseArgs } from 'node:util';
import pMap from 'p-map';
import { argoVersion, missing } from '../../lab/available.ts';
import { drawInstallation, HISTORIES } from './draw.ts';
import { faultsOf, truthOf } from './judge.ts';
import { runVerdictTrial } from './trial.ts';

// npm run test:soak -- VERSION verdicts --seed N --installations N [--history upgraded] [--only N]
const { values: given } = parseArgs({
  options: {
    seed: { type: 'string', default: String(Date.now() % 1e6) },
    installations: { type: 'string', default: '30' },
    history: { type: 'string' },
    only: { type: 'string' },
  },
});
const seed = Number(given.seed);
const numbers =
  given.only?.split(',').map(Number) ?? Array.from({ length: Number(given.installations) }, (_, at) => at + 1);
const mistake = [
  missing.upgrade.length > 0 && `This soak needs ${missing.upgrade.join(', ')}. Start it with npm run test:soak.`,
  !(seed >= 0 && numbers.length > 0 && numbers.every(Boolean)) && '--seed, --installations and --only need numbers.',
  given.history && !HISTORIES.includes(given.history) && `--history takes one of: ${HISTORIES.join(', ')}.`,
].find(Boolean);
if (mistake) {
  console.error(mistake);
  process.exit(1);
}

const tally = {};
let failed = 0;

async function attempt(number) {
  const plan = drawInstallation(seed, number, given.history);
  try {
    const record = await runVerdictTrial(plan);
    const faults = faultsOf(record);
    const outcome = `${plan.history}, ${truthOf(record).state}: verify says ${record.verified.json?.diagnosis?.state}`;
    tally[outcome] = (tally[outcome] ?? 0) + 1;
    console.log(`${number}. ${outcome}`);
    if (faults.length === 0) return;
    console.log(
      [...faults, JSON.stringify(record.verified.json?.diagnosis), JSON.stringify(plan)]
        .map((line) => `  ${line}`)
        .join('\n'),
    );
  } catch (error) {
    console.log(
      `${number}. The trial broke off, and counts as a failure: ${inspect(error)}\n  ${JSON.stringify(plan)}`,
    );
  }
  failed++;
}

await pMap(numbers, attempt, { concurrency: 3 });
console.log(`\nArgo CD ${argoVersion}, seed ${seed}:`);
for (const outcome of Object.keys(tally).sort()) console.log(`${String(tally[outcome]).padStart(4)}  ${outcome}`);
console.log(`${numbers.length - failed} installations passed, ${failed} failed.`);
process.exitCode = failed > 0 ? 1 : 0;
