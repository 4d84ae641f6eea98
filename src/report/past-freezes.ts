import type { FreezePeriod } from '../common/result.ts';
import { dig } from '../common/values.ts';
import type { JournalledWrite, PastInvocation } from '../state/history.ts';
import { isFreeze, type SyncWindow } from '../tracking/windows.ts';

export interface PastFreeze extends FreezePeriod {
  /** Its end is the write that removed the window, which may have expired before that. */
  atMost?: boolean;
  /** On the timeline of one invocation, it began before that or ended after it. */
  reachesBeyond?: boolean;
}

/** The sync windows that a write gave a project, and those that it replaced. Any other write has none. */
export function windowsWritten({ project, windows = [], replaced, outcome }: JournalledWrite) {
  const before = dig(replaced, 'spec', 'syncWindows');
  if (project === undefined || outcome === 'failed') return undefined;
  return { project, after: windows, before: Array.isArray(before) ? (before as SyncWindow[]) : [] };
}

/** The freezes as the runs timed them. The journal supplies what a run did not live to note, or what `release` did. */
export function pastFreezes(invocations: PastInvocation[]): PastFreeze[] {
  const ofRun = new Map(invocations.filter(({ heldLease }) => heldLease).map(({ runId, freezes }) => [runId, freezes]));
  const timed = inTimeOrder([...ofRun.values()].flat());
  const spans = journalledSpans(invocations);
  const overlap = (one: FreezePeriod, span: FreezePeriod): boolean =>
    (!one.to || one.to >= span.from) && (!span.to || span.to >= one.from);
  const closed = timed.map((period, index): PastFreeze => {
    if (period.to) return period;
    const lifted = spans.find(({ to }) => to === undefined || to >= period.from)?.to;
    const [to] = [lifted, timed[index + 1]?.from].filter(Boolean).sort();
    return to ? { ...period, to, atMost: true } : period;
  });
  return inTimeOrder([...closed, ...spans.filter((span) => !closed.some((period) => overlap(period, span)))]);
}

const inTimeOrder = <T extends FreezePeriod>(periods: T[]): T[] =>
  periods.toSorted((one, other) => one.from.localeCompare(other.from));

/** From each write that froze a first project to that which thawed the last. */
function journalledSpans(invocations: PastInvocation[]): PastFreeze[] {
  const spans: PastFreeze[] = [];
  const frozen = new Set<string>();
  for (const write of invocations.flatMap(({ writes }) => writes)) {
    const { project, after } = windowsWritten(write) ?? {};
    if (project === undefined) continue;
    if (after?.some(isFreeze)) {
      if (frozen.size === 0) spans.push({ stopped: 'all-syncs', from: write.at });
      frozen.add(project);
    } else if (frozen.delete(project) && frozen.size === 0) {
      Object.assign(spans.at(-1) ?? {}, { to: write.at, atMost: true });
    }
  }
  return spans;
}
