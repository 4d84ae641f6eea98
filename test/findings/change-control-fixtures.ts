import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { readPlan } from '../../src/approval/plan-file.ts';
import { underPlan } from '../../src/state/options/run-options.ts';
import { plainApp } from '../memory/estates.ts';
import { DEFAULTS, rehearseOn } from '../memory/harness.ts';
import { run, shop } from './sites.ts';

export const CHANGE_CONTROL = {
  'plan-differs': async () => {
    const site = shop();
    const file = join(mkdtempSync(join(tmpdir(), 'plan-')), 'plan.json');
    writeFileSync(file, JSON.stringify(await rehearseOn(await site.snapshot())));
    plainApp(site.argo, 'new');
    return run(site, underPlan({ intent: 'run', ...DEFAULTS }, readPlan(file)));
  },
};
