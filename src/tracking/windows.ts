import { CronExpressionParser } from 'cron-parser';
import { fromLabelSelector, matches } from '../kube/label-selector.ts';
import type { KubeObject } from '../kube/object.ts';
import type { App } from './app.ts';
import { matchesGlob } from './glob.ts';
import { TOOL } from './id.ts';
import type { Settings } from './settings.ts';

export interface SyncWindow {
  kind?: string;
  schedule?: string;
  duration?: string;
  timeZone?: string;
  applications?: string[];
  namespaces?: string[];
  clusters?: string[];
  andOperator?: boolean;
  manualSync?: boolean;
  description?: string;
}

export interface Project extends KubeObject {
  spec?: { syncWindows?: SyncWindow[] };
}

/** The words by which a hold's window says why it is there. holds/sorts.ts says what each means. */
export const HOLD_REASONS = ['flip', 'name', 'doubt', 'settings', 'project', 'unreachable'] as const;
export type HoldReason = (typeof HOLD_REASONS)[number];

export interface Hold {
  app: string;
  reason: HoldReason;
  /** When it was made, in milliseconds since 1970. A hold of version 0.1.0 does not say. */
  since?: number;
  /** It stops manual syncs too. */
  closed?: boolean;
}

// Windows have no description before 3.1, so ours are known by an entry in `applications` that no app can match.
const FREEZE = `${TOOL}:freeze`;
const HOLD = `${TOOL}:hold:`;
const ALWAYS = { schedule: '* * * * *', duration: '59m' };
const MINUTE = 60_000;
export const FREEZE_MINUTES = 30;
/** The freeze is backdated by this much, in case the controller's clock is behind the API server's. */
const SKEW_MINUTES = 5;

/**
 * The deny window that stops all syncs in a project, or `only` those of some apps. Given the API server's time it
 * expires; otherwise it is permanent. 2.x refuses two windows of one duration, so the second sort has another.
 */
export function freezeWindow(serverTime?: number, only?: string[]): SyncWindow {
  const window = { kind: 'deny', applications: [...(only ?? ['*']), FREEZE], timeZone: 'UTC' };
  if (serverTime === undefined) return { ...window, ...ALWAYS, ...(only && { duration: '57m' }) };
  const start = new Date(serverTime - SKEW_MINUTES * MINUTE);
  const schedule = `${start.getUTCMinutes()} ${start.getUTCHours()} ${start.getUTCDate()} ${start.getUTCMonth() + 1} *`;
  return { ...window, schedule, duration: `${FREEZE_MINUTES + SKEW_MINUTES}m${only ? '1s' : ''}` };
}

/** The apps to which a window of the freeze is limited, if it is. */
export const onlyIn = ({ applications = [] }: SyncWindow): string[] | undefined =>
  applications.includes('*') ? undefined : applications.filter((name) => name !== FREEZE);

/** The deny window that holds one app. `narrow` also matches its destination, to spare apps of the same name. */
export function holdWindow(
  app: App,
  { reason, since, closed }: Required<Omit<Hold, 'app'>>,
  narrow: boolean,
): SyncWindow {
  const { namespace, name, server } = app.destination;
  return {
    kind: 'deny',
    ...ALWAYS,
    timeZone: 'UTC',
    applications: [app.shortName, `${HOLD}${reason}:${app.name}:${Math.floor(since / 1000)}`],
    ...(!closed && { manualSync: true }),
    ...(narrow && { andOperator: true, clusters: [name || server || '*'], namespaces: [namespace || '*'] }),
  };
}

/**
 * Whether a manual sync does harm under a window that allows it. After one, Argo CD takes the next sync of a RollingSync
 * for manual too. And it stops each for a moment, which costs the app the nulls in its values (controller/sync.go,
 * syncWindowPreventsSync).
 */
export const needsClosedWindow = ({ rolling, hasNull }: App): boolean => Boolean(rolling ?? hasNull);

/** A deny window with `manualSync` overrules allow windows, so it would permit manual syncs that such a one forbids. */
export function isGuarded(app: App, own: SyncWindow[]): boolean {
  return own.some((window) => window.kind === 'allow' && !window.manualSync && appliesTo(window, app));
}

/**
 * 2.x refuses to edit a project with two windows of equal kind, schedule and duration, so each hold's duration differs.
 */
export function withHolds(own: SyncWindow[], holds: SyncWindow[]): SyncWindow[] {
  return [...own, ...holds.map((hold, index) => ({ ...hold, duration: `${3601 + index}s` }))];
}

export const windowsOf = (project: Project): SyncWindow[] => project.spec?.syncWindows ?? [];

/** A project's windows, and those of every global project that selects it. */
export function withGlobalWindows(
  name: string,
  projects: Project[],
  { globalProjects }: Pick<Settings, 'globalProjects'>,
): SyncWindow[] {
  const named = (wanted: string): Project[] => projects.filter(({ metadata }) => metadata.name === wanted);
  const labels = named(name)[0]?.metadata.labels ?? {};
  const globals = globalProjects.filter(({ labelSelector }) => matches(fromLabelSelector(labelSelector) ?? [], labels));
  return [name, ...globals.map(({ projectName }) => projectName)].flatMap(named).flatMap(windowsOf);
}

export const isFreeze = (window: SyncWindow): boolean => Boolean(window.applications?.includes(FREEZE));

export const isPermanent = (window: SyncWindow): boolean => window.schedule === ALWAYS.schedule;

export const isOurs = (window: SyncWindow): boolean => isFreeze(window) || holdOf(window) !== undefined;

export function hasPermanentFreeze(projects: Project[]): boolean {
  return projects.flatMap(windowsOf).some((window) => isFreeze(window) && isPermanent(window));
}

export function holdOf(window: SyncWindow): Hold | undefined {
  const [reason = '', app = '', seconds] =
    window.applications
      ?.find((entry) => entry.startsWith(HOLD))
      ?.slice(HOLD.length)
      .split(':') ?? [];
  if (!app) return undefined;
  const since = Number(seconds) * 1000;
  return {
    app,
    reason: HOLD_REASONS.find((known) => known === reason) ?? 'doubt',
    ...(since > 0 && { since }),
    ...(!window.manualSync && { closed: true }),
  };
}

export function holdsIn(projects: Project[]): Hold[] {
  return projects.flatMap(windowsOf).flatMap((window) => holdOf(window) ?? []);
}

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
