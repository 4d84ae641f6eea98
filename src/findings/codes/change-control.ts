import type { Entry } from './entry.ts';

/** Findings about an approved plan, and stages. */
export const CHANGE_CONTROL = {} satisfies Record<string, Entry>;
