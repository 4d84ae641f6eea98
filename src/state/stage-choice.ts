import type { App } from '../tracking/app.ts';
import type { RunRecord } from './record.ts';

/** Whether this invocation is to finish the app. */
export function isChosen(_record: RunRecord, _app: App): boolean {
  return true;
}

/** Whether apps are left for a later invocation to finish. */
export function hasAppsLeft(_record: RunRecord, _apps: App[]): boolean {
  return false;
}
