import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { World } from '../../src/rehearsal/world.ts';
import { inMemory } from '../memory/harness.ts';
import { NEVER } from '../scenarios/manifests.ts';
import { shop, run, withProject } from './sites.ts';

/** A stored file. The password of the random chart is put in the words in which the model now renders it. */
export function stored(path) {
  const text = readFileSync(join(import.meta.dirname, '../fixtures/stored', path), 'utf8');
  return JSON.parse(text.replaceAll(btoa('rendered for label'), btoa('rendered for label 1')));
}

const owning = (manager, operation, field) => ({ manager, operation, fieldsV1: { 'f:spec': { [`f:${field}`]: {} } } });

/** The installation as a release left it, once its Lease has expired. */
export function leftBy(name) {
  const state = stored(`${name}/installation.json`);
  return inMemory(new World({ ...state, takenAt: new Date(Date.parse(state.takenAt) + 5 * 60_000).toISOString() }));
}

/** The freeze of a flip, and a hold, as version 0.3.0 wrote them. */
export const [FREEZE] = stored('0.3.0/projects/freeze.json').spec.syncWindows;
export const holdOn = (app, reason = 'flip') => ({
  ...stored('0.3.0/projects/hold.json').spec.syncWindows[0],
  applications: [app, `argocd-retrack:hold:${reason}:argocd/${app}:1700000000`],
});

/** Version 0.2.0 left the windows in its name, with no note of who had them. */
const withoutNote = (site, syncWindows) =>
  withProject(site, { syncWindows }, [
    owning('kubectl', 'Apply', 'sourceRepos'),
    owning('argocd-retrack', 'Update', 'syncWindows'),
  ]);

export const RELEASED = {
  'freeze-left': () => leftBy('0.3.0/frozen').perform('verify'),
  'flip-starts-sync': () => run(leftBy('0.3.0/flipped')),
  'app-held': () => leftBy('0.3.0/finished-held').perform('verify'),
  'windows-still-ours': async () => {
    const site = shop();
    await run(site);
    return withoutNote(site, [NEVER]).perform('verify');
  },
};
