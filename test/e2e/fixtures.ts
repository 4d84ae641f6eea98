import { copyFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { argoVersion, hasArgoCd } from '../lab/available.ts';

/** With RECORD_FIXTURES=1, what a real Argo CD did is kept, so that the in-memory model can be held to it. */
export const recording = process.env.RECORD_FIXTURES === '1' && hasArgoCd;

export function recordFixture(scenario, snapshotFile, name, content) {
  if (!recording) return;
  const folder = join(import.meta.dirname, '../fixtures/real', argoVersion, scenario);
  mkdirSync(folder, { recursive: true });
  copyFileSync(snapshotFile, join(folder, 'snapshot.json'));
  writeFileSync(join(folder, name), `${JSON.stringify(content)}\n`);
}
