/**
 * The answer to a question about the outside world. "Could not read" is neither yes nor no, so it has a shape of its
 * own, and a caller has to say what it does about it before it gets at the value.
 */
export type Reading<T> = { is: 'known'; value: T } | { is: 'not-yet' | 'unknown'; because: string };

export const known = <T>(value: T): Reading<T> => ({ is: 'known', value });

/** The answer is expected to come, as when a server is restarting. Ask again until the deadline. */
export const notYet = (because: string): Reading<never> => ({ is: 'not-yet', because });

/** Waiting will not help. `because` is a clause for the operator, such as "Argo CD cannot render it". */
export const unknown = (because: string): Reading<never> => ({ is: 'unknown', because });
