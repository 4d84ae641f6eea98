import { describe, expect, it } from 'vitest';
// This comes first, since it puts its own guard in place.
import { followsTheTraces } from './traces.ts';
import { shop } from '../findings/sites.ts';

describe('with all wording scrambled', () => {
  it('no sentence can be read', async () => {
    const { summary, steps, findings, apps } = await shop().perform('run');

    expect(JSON.stringify([summary, steps, findings, apps])).not.toMatch(/ (the|of|and|by|is|to be) /);
  });

  describe('the writes, findings and exit code are as recorded', followsTheTraces);
});
