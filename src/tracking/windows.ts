import { CronExpressionParser } from 'cron-parser';
import type { App } from './app.ts';
import { matchesGlob } from './glob.ts';
import { withGlobalProjects, type Project, type SyncWindow } from './project.ts';

const MINUTE = 60_000;

export const windowsOf = (project: Project): SyncWindow[] => project.spec?.syncWindows ?? [];

/** A project's windows, and those of every global project that selects it. */
export const withGlobalWindows = (...which: Parameters<typeof withGlobalProjects>): SyncWindow[] =>
  withGlobalProjects(...which).flatMap(windowsOf);

/**
 * An app with both names of its cluster. 2.x fills in the one that the spec leaves out before it matches a window,
 * though not in every release for both; 3.x goes by the spec alone.
 */
export type PlacedApp = App & { clusterAliases?: string[] };

/** Whether a window applies to an app, or may do so by the other name of its cluster. */
export function appliesTo(window: SyncWindow, app: PlacedApp): boolean {
  const { name, server, namespace = '' } = app.destination;
  const tests = [
    [window.applications, [app.shortName]],
    [window.clusters, [name || undefined, server || undefined, ...(app.clusterAliases ?? [])]],
    [window.namespaces, [namespace]],
  ] as const;
  const results = tests.flatMap(([patterns, texts]) =>
    patterns?.length
      ? patterns.some((glob) => texts.some((text) => text !== undefined && matchesGlob(glob, text)))
      : [],
  );
  return results.length > 0 && (window.andOperator ? results.every(Boolean) : results.some(Boolean));
}

/** Whether these windows stop an automatic sync now. A migration is no reason to use their `manualSync` exception. */
export function isClosed(windows: SyncWindow[], app: PlacedApp, now: number): boolean {
  // Check without the aliases too, so that an allow window that matches only an alias cannot permit a sync.
  if (app.clusterAliases && isClosed(windows, { ...app, clusterAliases: undefined }, now)) return true;
  const matching = windows.filter((window) => appliesTo(window, app));
  const allows = matching.filter((window) => window.kind === 'allow');
  if (matching.some((window) => window.kind === 'deny' && isActive(window, now) !== false)) return true;
  return allows.length > 0 && !allows.some((window) => isActive(window, now) === true);
}

/** Undefined for a window that cannot be read, which Argo CD also takes as a reason not to sync. */
export function isActive({ schedule, duration, timeZone }: SyncWindow, now: number): boolean | undefined {
  const length = parseDuration(duration ?? '');
  if (!schedule || length === undefined) return undefined;
  try {
    const cron = CronExpressionParser.parse(schedule, { currentDate: new Date(now - length), tz: timeZone || 'UTC' });
    return cron.next().getTime() <= now;
  } catch {
    return undefined;
  }
}

/** A Go duration such as `1h30m`, in milliseconds. */
export function parseDuration(text: string): number | undefined {
  const units: Record<string, number> = { ms: 1, s: 1000, m: MINUTE, h: 60 * MINUTE };
  if (!/^(\d+(\.\d+)?(ms|s|m|h))+$/.test(text)) return undefined;
  const parts = [...text.matchAll(/([\d.]+)(ms|s|m|h)/g)];
  return parts.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (units[unit] ?? 0), 0);
}
