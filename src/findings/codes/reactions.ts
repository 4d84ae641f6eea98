import type { Entry } from './entry.ts';

/** Findings about what operators were seen to do in answer to our writes. */
export const REACTIONS = {} satisfies Record<string, Entry>;
