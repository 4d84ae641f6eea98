import { defineConfig } from 'vitest/config';
import { scramble } from './test/golden/scramble.ts';

const SCRAMBLED = 'test/golden/scrambled.test.ts';
const MINUTE = 60_000;

export default defineConfig({
  test: {
    // Each cluster suite starts a control plane of its own and waits for it much of the time, so more files run side by
    // side than there are cores on a small machine.
    maxWorkers: 4,
    // Outside CI, vitest would record a missing trace and pass the test. Only `-u` may record one.
    update: 'none',
    projects: [
      {
        test: {
          name: 'e2e',
          include: ['test/e2e/**/*.test.ts'],
          testTimeout: 15 * MINUTE,
          hookTimeout: 15 * MINUTE,
        },
      },
      {
        test: {
          name: 'unit',
          include: ['test/**/*.test.ts'],
          exclude: ['test/e2e/**', SCRAMBLED],
          testTimeout: 15 * MINUTE,
          hookTimeout: MINUTE,
        },
      },
      { plugins: [scramble], test: { name: 'scrambled', include: [SCRAMBLED], testTimeout: MINUTE } },
    ],
  },
});
