import { expect } from 'vitest';
import { versionsOf } from '../lab/lab.ts';
import { nameOf, TRACKING_ID } from '../oracle/tracked.ts';

export function expectExit(result, ...codes) {
  expect(codes, `${result.stderr}\n${result.stdout.slice(0, 6000)}`).toContain(result.exitCode);
  return result;
}

/** Runs the CLI and requires this exit code. */
export const exits = async (code, lab, args, options = {}) => expectExit(await lab.cli(args, options), code);

export const appStates = ({ json }) => Object.fromEntries(json.apps.map(({ name, state }) => [name, state]));
export const objectStates = ({ json }) =>
  Object.fromEntries(json.objects.map(({ object, state }) => [nameOf(object), state]));

/** The findings with this code, each with its object as `Kind/namespace/name`. */
export const findings = ({ json }, code) =>
  json.findings
    .filter((found) => found.code === code)
    .map((found) => ({ ...found, object: found.object && nameOf(found.object) }));

export const blockers = ({ json }) => json.findings.filter(({ severity }) => severity === 'blocker');

export const trackingId = (object) => object.metadata.annotations?.[TRACKING_ID];

/** Whether an Application's present or last operation has our tag. */
export const hasOurTag = (app) =>
  (app.operation ?? app.status?.operationState?.operation)?.info?.some(({ name }) => name === 'argocd-retrack') ??
  false;

/**
 * Whether we are syncing an Application, or have put its last operation's record back, which makes us a field manager
 * of that record. The next sync removes this evidence, and an app that had never been synced keeps none.
 */
export const syncedByUs = (app) =>
  hasOurTag(app) ||
  (app.metadata.managedFields ?? []).some(
    ({ manager, fieldsV1 }) => manager === 'argocd-retrack' && fieldsV1?.['f:status']?.['f:operationState'],
  );

/** Awaits `action`, requires that no object was written meanwhile, and returns what it gave. */
export async function withoutWrites(lab, action) {
  const before = versionsOf(await lab.settle());
  const result = await action();
  expect(versionsOf(await lab.state())).toEqual(before);
  return result;
}

/** Requires that `run --yes` stops at the gate for a blocker with this code. Returns those findings. */
export async function expectBlocked(lab, code, args = []) {
  await lab.refreshAll();
  const result = await withoutWrites(lab, () => exits(2, lab, ['run', '--yes', ...args]));
  expect(blockers(result).map((found) => found.code)).toContain(code);
  return findings(result, code);
}
