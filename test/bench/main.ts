import { cpus, totalmem } from 'node:os';
import { argoVersion, missing } from '../lab/available.ts';
import { fleet } from './fleet.ts';
import { scale } from './scale.ts';

// `npm run bench` runs both parts. `-- fleet` or `-- scale` runs one, and `-- fleet run canary` only those trials.
const [part, ...trials] = process.argv.slice(2);
if (missing.argoCd.length > 0) {
  console.error(`The benchmark needs ${missing.argoCd.join(', ')}. See docs/development.md.`);
  process.exit(1);
}
console.log(
  `Argo CD ${argoVersion}, Node.js ${process.version}, ${cpus().length} cores, ${Math.round(totalmem() / 2 ** 30)} GiB`,
);
if (part !== 'scale') await fleet(trials.length > 0 ? trials : undefined);
if (part !== 'fleet') await scale();
