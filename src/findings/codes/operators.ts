import type { Entry } from './entry.ts';

/** Findings about what known operators will do in answer to our writes. */
export const OPERATORS = {} satisfies Record<string, Entry>;
