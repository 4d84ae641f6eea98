/**
 * The kinds of failure that callers tell apart. A `conflict` or `transient` failure is worth another try. `refused`
 * concerns one object or app only, as when an admission policy denies a patch. The others are not retried as they are.
 */
export type Fault = 'conflict' | 'transient' | 'expired' | 'forbidden' | 'refused' | 'missing' | 'terminal';

/** An error for the operator: the message names the cause, and `remedy` what to do about it. */
export class RetrackError extends Error {
  override readonly name = 'RetrackError';

  constructor(
    message: string,
    readonly remedy: string,
    readonly fault: Fault = 'terminal',
    /** How long the server asked us to stay away. */
    readonly retryAfterMs?: number,
  ) {
    super(message);
  }

  /** Records the error that led to this one, for `-v` to show. */
  because(cause: unknown): this {
    this.cause = cause;
    return this;
  }
}

/** The operator pressed Ctrl-C, or the process was told to end. */
export class Interrupted extends Error {
  override readonly name = 'Interrupted';

  constructor() {
    super('Interrupted.');
  }
}

const BUG = 'This is a bug in argocd-retrack. Please report it, with the output of -v.';

/** The `error` field of a result. Its `cause` is not enumerable, so that no stack can reach the JSON or a copy. */
export function describeError(error: unknown): { message: string; remedy: string } {
  const described = { message: messageOf(error), remedy: error instanceof RetrackError ? error.remedy : BUG };
  return Object.defineProperty(described, 'cause', { value: error });
}

export function hasFault(error: unknown, ...faults: Fault[]): error is RetrackError {
  return error instanceof RetrackError && faults.includes(error.fault);
}

/** For `catch`: an error with one of these faults gives undefined, and any other is thrown on. */
export function tolerate(...faults: Fault[]): (error: unknown) => undefined {
  return (error) => {
    if (!hasFault(error, ...faults)) throw error;
  };
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The `code` of a Node.js system error, such as ENOENT. */
export function systemCode(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined;
}
