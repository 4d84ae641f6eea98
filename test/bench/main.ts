import { cpus, totalmem } from 'node:os';
import { argoVersion, missing } from '../lab/available.ts';
import { far } from './far.ts';
import { fleet } from './fleet.ts';
import { flip } from './flip.ts';
import { heal } from './heal.ts';
import { probe } from './probe.ts';
import { rehearse } from './rehearse.ts';
import { scale } from './scale.ts';

// `npm run bench` runs every part. `-- fleet` runs that one, and `-- fleet run old` only those of its trials.
const PARTS = { fleet, flip, heal, probe, far, rehearse, scale };
const [part, ...trials] = process.argv.slice(2);
if (part && !Object.hasOwn(PARTS, part)) {
  console.error(`The benchmark has no part "${part}". Name one of ${Object.keys(PARTS).join(', ')}, or none for all.`);
  process.exit(1);
}
if (part !== 'rehearse' && missing.argoCd.length > 0) {
  console.error(`The benchmark needs ${missing.argoCd.join(', ')}. See docs/development.md.`);
  process.exit(1);
}
const machine = `Node.js ${process.version}, ${cpus().length} cores, ${Math.round(totalmem() / 2 ** 30)} GiB`;
console.log(argoVersion ? `Argo CD ${argoVersion}, ${machine}` : machine);
for (const measure of part ? [PARTS[part]] : Object.values(PARTS))
  await measure(trials.length > 0 ? trials : undefined);
