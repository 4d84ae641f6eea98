import { afterAll, beforeAll, describe } from 'vitest';
import { missing } from './available.ts';
import { startLab } from './lab.ts';

/** Like `describe`, but skipped with one line of explanation where the machine lacks what it needs. */
export function suite(needs: keyof typeof missing, title, body) {
  const lacking = missing[needs];
  if (lacking.length > 0) process.stderr.write(`Skipping "${title}": needs ${lacking.join(', ')}\n`);
  describe.skipIf(lacking.length > 0)(title, body);
}

/** The lab's servers and CLIs are written in Go, and spend much of their time collecting garbage unless told otherwise. */
const LESS_COLLECTING = { GOGC: '400', GOMEMLIMIT: '1GiB' };

/**
 * The controller takes the event of its own write for a periodic refresh, and from 3.0 puts that off by up to a minute. It
 * then writes an app that a test has seen at rest. The soak and the benchmarks keep that default.
 */
const NO_LATE_WORK = { ARGOCD_RECONCILIATION_JITTER: '0s' };

/** A lab that lives as long as the enclosing suite. The returned object is filled before the first test. */
export function useLab(options = {}) {
  const lab = {} as Awaited<ReturnType<typeof startLab>>;
  beforeAll(async () => {
    Object.assign(lab, await startLab({ ...options, env: { ...LESS_COLLECTING, ...NO_LATE_WORK, ...options.env } }));
  });
  afterAll(() => lab.stop?.());
  return lab;
}
